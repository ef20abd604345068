//! Mutations for binary formats whose records carry their own length. Plain insertion or deletion
//! would leave such a length wrong, and the rest of the input unread.
//!
//! They guess the layout, and most guesses are wrong. That costs one run each.

use crate::{
    Random,
    operators::{replace, resize_range, room},
    toolkit::State,
};
use std::ops::Range;

/// How far a search for a length goes.
const REACH: usize = 256;
/// Usual numbers of bytes in a record before the low byte of its length, and of bytes that its length leaves out.
const LEAD_INS: [usize; 6] = [0, 1, 3, 3, 3, 4];
const OVERHEADS: [usize; 8] = [0, 2, 2, 3, 4, 8, 8, 12];

/// The offset of what may be the low byte of a wider length: a zero is beside it, and that many bytes follow.
fn find_length(random: &mut Random, input: &[u8]) -> Option<usize> {
    let from = random.below(input.len());
    (from..input.len().min(from + REACH)).find(|&at| {
        let has_zero_beside = input.get(at + 1) == Some(&0) || (at > 0 && input[at - 1] == 0);
        input[at] != 0 && has_zero_beside && usize::from(input[at]) <= input.len() - at
    })
}

/// A record whose length comes `lead_in` bytes after its start.
fn find_record(random: &mut Random, input: &[u8], lead_in: usize) -> Option<Range<usize>> {
    let at = find_length(random, input)?;
    let start = at.checked_sub(lead_in)?;
    Some(start..input.len().min(start + usize::from(input[at]) + random.pick(&OVERHEADS)?))
}

/// Changes a length, and adds or drops as many bytes near the end of what it counts.
pub(crate) fn resize(state: &mut State, input: &mut Vec<u8>) -> bool {
    let room = room(state, input);
    let random = &mut state.random;
    let Some(at) = find_length(random, input) else { return false };
    let old = usize::from(input[at]);
    let new = match random.below(4) {
        0 => old.saturating_sub(random.length(8)),
        1 => old + random.length(8),
        _ => random.length(255),
    };
    // The counted bytes may start right after the length, or after a few more of the header.
    let end = input.len().min(at + 1 + old + [0, 4, 4][random.below(3)]).saturating_sub(random.below(3)).max(at + 1);
    let (added, dropped) = (new.saturating_sub(old), old.saturating_sub(new));
    if new == old || new > 0xff || added > room || dropped > end - at - 1 {
        return false;
    }
    input[at] = new as u8;
    resize_range(input, end - dropped..end, added);
    let filling = random.below(3);
    input[end - dropped..][..added].fill_with(|| [0, random.byte(), random.length(16) as u8 - 1][filling]);
    true
}

/// Puts a record of another input before one of this input's.
pub(crate) fn borrow(state: &mut State, input: &mut Vec<u8>) -> bool {
    let mut insert = || {
        let (donor, _, random) = state.donor()?;
        let lead_in = *random.pick(&LEAD_INS)?;
        let (record, at) = (find_record(random, &donor, lead_in)?, find_length(random, input)?.checked_sub(lead_in)?);
        replace(input, at..at, &donor[record]);
        Some(())
    };
    insert().is_some()
}

pub(crate) fn remove(random: &mut Random, input: &mut Vec<u8>) -> bool {
    let lead_in = LEAD_INS[random.below(LEAD_INS.len())];
    find_record(random, input, lead_in).is_some_and(|record| input.drain(record).len() > 0)
}
