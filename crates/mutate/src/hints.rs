//! The operands that one input was seen to compare, kept for the mutation of that input.

use crate::Random;

/// Pairs of bytes that the input has, and bytes that the program compared them with.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    bytes: Vec<u8>,
    /// The start of each pair in `bytes`, and the lengths of its two parts.
    pairs: Vec<(u16, u8, u8)>,
}

impl Hints {
    /// Adds a pair, unless it is too long or there are too many.
    pub(crate) fn push(&mut self, have: &[u8], want: &[u8]) {
        if let (Ok(start), Ok(first), Ok(second)) =
            (self.bytes.len().try_into(), have.len().try_into(), want.len().try_into())
        {
            self.pairs.push((start, first, second));
            self.bytes.extend(have.iter().chain(want));
        }
    }

    pub(crate) fn pick(&self, random: &mut Random) -> Option<(&[u8], &[u8])> {
        let &(start, first, second) = random.pick(&self.pairs)?;
        let (have, rest) = self.bytes[start.into()..].split_at(first.into());
        Some((have, &rest[..second.into()]))
    }
}
