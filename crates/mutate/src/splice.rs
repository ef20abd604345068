//! The one replacement that turns an input into another.

use std::ops::Range;

/// `removed` bytes at `at` gave way to `added` others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Splice {
    pub at: usize,
    pub removed: usize,
    pub added: usize,
}

/// How many pairs are equal before the first that is not. Whole words are compared while they last.
fn equal_run<'a>(
    words: impl Iterator<Item = (&'a [u8], &'a [u8])>,
    bytes: impl Iterator<Item = (&'a u8, &'a u8)>,
) -> usize {
    let by_words = 8 * words.take_while(|(one, other)| one[..8] == other[..8]).count();
    by_words + bytes.skip(by_words).take_while(|(one, other)| one == other).count()
}

impl Splice {
    /// The smallest one. Where bytes repeat, it lies as late as it can.
    pub fn between(before: &[u8], after: &[u8]) -> Self {
        let at = equal_run(before.chunks_exact(8).zip(after.chunks_exact(8)), before.iter().zip(after));
        let (before, after) = (&before[at..], &after[at..]);
        let words = before.rchunks_exact(8).zip(after.rchunks_exact(8));
        let kept = equal_run(words, before.iter().rev().zip(after.iter().rev()));
        Self { at, removed: before.len() - kept, added: after.len() - kept }
    }

    pub fn before(self) -> Range<usize> {
        self.at..self.at + self.removed
    }

    pub fn after(self) -> Range<usize> {
        self.at..self.at + self.added
    }

    /// Where the bytes of `range` are afterwards, unless it cuts into them.
    pub fn moved(self, range: Range<usize>) -> Option<usize> {
        if range.end <= self.at || self.removed == self.added {
            Some(range.start)
        } else {
            (range.start >= self.before().end).then(|| range.start + self.added - self.removed)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_turns_one_input_into_the_other(parts in prop::array::uniform4(prop::collection::vec(0..2u8, 0..30))) {
            let [head, old, new, tail] = parts.each_ref().map(Vec::as_slice);
            let (mut before, after) = ([head, old, tail].concat(), [head, new, tail].concat());
            let splice = Splice::between(&before, &after);
            prop_assert!(splice.removed <= old.len() && splice.added <= new.len());
            before.splice(splice.before(), after[splice.after()].iter().copied());
            prop_assert_eq!(before, after);
        }
    }
}
