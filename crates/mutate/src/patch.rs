//! The few bytes that a solution changed. They are protected while their neighbours mutate, and tried on other inputs.

use crate::{encoding::occurrences, operators::replace, splice::Splice};

const MAX_BYTES: usize = 48;
/// A patch fits where it finds what it replaced, with this many of the bytes before that.
const CONTEXT_BYTES: usize = 3;

#[derive(Clone, Debug)]
pub struct Patch {
    /// Where the context starts.
    offset: usize,
    /// Both begin with the context.
    old: Box<[u8]>,
    new: Box<[u8]>,
}

impl Patch {
    /// None if the two differ in nothing, or in too much.
    pub fn between(parent: &[u8], solution: &[u8]) -> Option<Self> {
        let splice = Splice::between(parent, solution);
        let offset = splice.at.saturating_sub(CONTEXT_BYTES);
        (1..=MAX_BYTES).contains(&splice.removed.max(splice.added)).then(|| Self {
            offset,
            old: parent[offset..splice.before().end].into(),
            new: solution[offset..splice.after().end].into(),
        })
    }

    /// Puts the solved bytes back into a mutant that is as long as the solution. Returns whether any had changed.
    pub(crate) fn protect(&self, mutant: &mut [u8]) -> bool {
        let mut has_changed = false;
        for (index, (byte, &solved)) in mutant.iter_mut().skip(self.offset).zip(&self.new).enumerate() {
            if self.old.get(index) != Some(&solved) {
                has_changed |= std::mem::replace(byte, solved) != solved;
            }
        }
        has_changed
    }

    /// Another input with the same change, at the same offset if it fits there.
    pub fn apply(&self, other: &[u8]) -> Option<Vec<u8>> {
        let fits_in_place = other.get(self.offset..).is_some_and(|rest| rest.starts_with(&self.old));
        let at = if fits_in_place { self.offset } else { occurrences(other, &self.old).next()? };
        let mut patched = other.to_vec();
        replace(&mut patched, at..at + self.old.len(), &self.new);
        Some(patched)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_solved_bytes_are_put_back() {
        let patch = Patch::between(b"head a-b tail", b"head X-Y tail").unwrap();
        let mut mutant = *b"HEAD???? TAIL";
        assert!(patch.protect(&mut mutant));
        assert_eq!(&mutant, b"HEAD?X?Y TAIL");
        assert!(!patch.protect(&mut mutant));
    }

    #[test]
    fn it_fits_where_its_context_is() {
        let patch = Patch::between(b"type=old;", b"type=newer;").unwrap();
        assert_eq!(patch.apply(b"name=old;type=old").unwrap(), b"name=old;type=newer");
        assert_eq!(patch.apply(b"name=old"), None);
        assert!(Patch::between(b"same", b"same").is_none());
    }
}
