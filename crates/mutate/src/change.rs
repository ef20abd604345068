//! The changes to an input that would grant a wish.

use crate::{
    encoding::{Bytes, Encoding},
    operators::replace,
    wishes::{Operands, Wish},
};
use std::ops::Range;

/// The most bytes that are added or dropped to suit a length field.
const MAX_GROWTH: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Change {
    Replace(Range<usize>, Bytes),
    Resize(usize),
    /// Gives a length field other bytes, and makes the range that it counts that much longer or shorter.
    Stretch {
        field: usize,
        bytes: Bytes,
        end: usize,
        growth: isize,
    },
}

impl Change {
    /// Applies it to the input that it was made for.
    pub fn apply(&self, input: &mut Vec<u8>) {
        match *self {
            Self::Replace(ref range, bytes) => replace(input, range.clone(), &bytes),
            Self::Resize(length) => input.resize(length, input.last().copied().unwrap_or(0)),
            Self::Stretch { field, bytes, end, growth } => {
                replace(input, field..field + bytes.len(), &bytes);
                let start = end.min(end.saturating_add_signed(growth));
                replace(input, start..end, &vec![0; growth.max(0) as usize]);
            }
        }
    }
}

pub(crate) fn steps(wish: &Wish) -> &'static [i64] {
    if wish.has_neighbours { &[0, 1, -1] } else { &[0] }
}

/// The changes that would grant a wish, if its value comes from `range`.
pub(crate) fn changes(
    wish: &Wish,
    encoding: Encoding,
    range: Range<usize>,
    input: &[u8],
) -> impl Iterator<Item = Change> {
    let mut changes = Vec::new();
    for &step in steps(wish) {
        let Some(want) = encoding.spell_wanted(&wish.operands, step) else { continue };
        changes.push(Change::Replace(range.clone(), want));
        if want.len() != range.len() {
            // The bytes that follow may have to stay where they are.
            let over = |bytes: Bytes| Change::Replace(range.start..input.len().min(range.start + bytes.len()), bytes);
            changes.extend([over(want), over(want.terminated())]);
        }
        if let (Operands::Numbers { have, want: wanted, is_float: false, .. }, Encoding::Binary { bytes: 2.., .. }) =
            (wish.operands, encoding)
            && (wish.is_open || wish.is_bound)
            && have <= input.len() as u64
            && (1..=MAX_GROWTH as u64).contains(&have.abs_diff(wanted))
        {
            // The value may count the bytes that follow it, at once or after a tag.
            let ends = [0, 4].map(|tag| range.end + tag + have as usize).into_iter().filter(|&end| end <= input.len());
            let growth = (wanted as isize - have as isize + step as isize).max(-(have as isize));
            changes.extend(ends.map(|end| Change::Stretch { field: range.start, bytes: want, end, growth }));
        }
    }
    changes.into_iter()
}

/// Drops what a change leaves as it was, so that equal changes look equal. A change of nothing, or
/// one that makes the input too long, is dropped whole.
pub(crate) fn narrowed(change: Change, input: &[u8], max_length: usize) -> Option<Change> {
    let (range, bytes) = match change {
        Change::Replace(range, bytes) => (range, bytes),
        Change::Resize(length) => return (length != input.len() && length <= max_length).then_some(change),
        Change::Stretch { growth, .. } => {
            return (input.len().saturating_add_signed(growth) <= max_length).then_some(change);
        }
    };
    let old = &input[range.clone()];
    let front = old.iter().zip(bytes.iter()).take_while(|(old, new)| old == new).count();
    let back = old[front..].iter().rev().zip(bytes[front..].iter().rev()).take_while(|(old, new)| old == new).count();
    (old != &bytes[..] && input.len() - old.len() + bytes.len() <= max_length)
        .then(|| Change::Replace(range.start + front..range.end - back, Bytes::new(&bytes[front..bytes.len() - back])))
}
