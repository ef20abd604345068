//! Makes bytes shorter and plainer while some property of them holds.

use std::ops::Range;

/// What a byte whose value does not matter becomes.
const FILLER: u8 = b'0';
/// An input is not divided into more pieces than this, so one that must stay large still ends soon.
const MOST_PIECES: usize = 1 << 12;
/// Up to this length, every stretch of up to so many bytes is cut out in turn.
const SHORT_INPUT: usize = 128;
const LONGEST_STRETCH: usize = 12;
/// The bytes of a field that may hold a length, and whether it is big-endian.
const FIELDS: [(usize, bool); 5] = [(4, false), (4, true), (2, false), (2, true), (1, false)];
/// A length is lowered by itself, by a half, by a quarter and by 1, each at the start and at the end of its record.
const CUTS_PER_FIELD: usize = 8;

/// Shrinks `input` until no edit keeps the property. `judge` gets up to `breadth` candidates, and gives the index
/// of the first that has it; the result is the same for every breadth. After an error, `input` is the best so far.
pub fn shrink<E>(
    input: &mut Vec<u8>,
    breadth: usize,
    judge: impl FnMut(&[Vec<u8>]) -> Result<Option<usize>, E>,
) -> Result<(), E> {
    let mut shrinker = Shrinker { input, breadth: breadth.max(1), judge };
    // The dearer edits wait until the cheaper ones are spent.
    while shrinker.by_halving(cut)?
        || shrinker.by_halving(blank)?
        || shrinker.cut_records()?
        || shrinker.cut_stretches()?
    {}
    Ok(())
}

struct Shrinker<'a, J> {
    input: &'a mut Vec<u8>,
    breadth: usize,
    judge: J,
}

impl<E, J: FnMut(&[Vec<u8>]) -> Result<Option<usize>, E>> Shrinker<'_, J> {
    /// Edits ever smaller pieces, from the end.
    fn by_halving(&mut self, edit: fn(&[u8], Range<usize>) -> Option<Vec<u8>>) -> Result<bool, E> {
        let (mut size, mut has_changed) = (self.input.len().next_power_of_two(), false);
        while size > 0 && self.input.len() / size <= MOST_PIECES {
            has_changed |= self.sweep(
                |length| length.div_ceil(size),
                |input, step| {
                    let end = input.len() - step * size;
                    edit(input, end.saturating_sub(size)..end)
                },
            )?;
            size /= 2;
        }
        Ok(has_changed)
    }

    /// Cuts what the pieces of halving do not line up with.
    fn cut_stretches(&mut self) -> Result<bool, E> {
        let mut has_changed = false;
        for size in (2..=LONGEST_STRETCH).rev() {
            let steps = |length: usize| if length <= SHORT_INPUT { (length + 1).saturating_sub(size) } else { 0 };
            has_changed |= self.sweep(steps, |input, start| cut(input, start..start + size))?;
        }
        Ok(has_changed)
    }

    /// Cuts bytes out of what may be a record, and lowers its length with them.
    fn cut_records(&mut self) -> Result<bool, E> {
        let mut has_changed = false;
        for field in FIELDS {
            // In a long input, nearly every narrow field would pass for a length.
            let steps = |length: usize| if length <= MOST_PIECES || field.0 == 4 { length * CUTS_PER_FIELD } else { 0 };
            has_changed |= self
                .sweep(steps, |input, step| cut_record(input, step / CUTS_PER_FIELD, field, step % CUTS_PER_FIELD))?;
        }
        Ok(has_changed)
    }

    /// Tries the edit of each step in order, and a step again after it has worked.
    fn sweep(
        &mut self,
        steps: impl Fn(usize) -> usize,
        edit: impl Fn(&[u8], usize) -> Option<Vec<u8>>,
    ) -> Result<bool, E> {
        let (mut first, mut has_changed) = (0, false);
        loop {
            let edits = (first..steps(self.input.len())).filter_map(|step| Some((step, edit(self.input, step)?)));
            let (tried, mut candidates): (Vec<_>, Vec<_>) = edits.take(self.breadth).unzip();
            let Some(last) = tried.last() else { return Ok(has_changed) };
            first = last + 1;
            if let Some(index) = (self.judge)(&candidates)? {
                (*self.input, first, has_changed) = (candidates.swap_remove(index), tried[index], true);
            }
        }
    }
}

fn cut(input: &[u8], range: Range<usize>) -> Option<Vec<u8>> {
    Some([&input[..range.start], &input[range.end..]].concat())
}

fn blank(input: &[u8], range: Range<usize>) -> Option<Vec<u8>> {
    input[range.clone()].iter().any(|&byte| byte != FILLER).then(|| {
        let mut blanked = input.to_vec();
        blanked[range].fill(FILLER);
        blanked
    })
}

fn cut_record(input: &[u8], at: usize, (width, is_big_endian): (usize, bool), choice: usize) -> Option<Vec<u8>> {
    let (start, field) = (at + width, input.get(at..at + width)?);
    let place = |index: usize| 8 * if is_big_endian { width - 1 - index } else { index };
    let length: usize = field.iter().enumerate().map(|(index, &byte)| usize::from(byte) << place(index)).sum();
    let count = [length, length / 2, length / 4, 1][choice / 2];
    // A length may count its header too.
    if count == 0
        || count > length.min(input.len() - start)
        || length > input.len()
        || field.iter().all(|&byte| byte == FILLER)
    {
        return None;
    }
    let from = if choice.is_multiple_of(2) { input.len().min(start + length) - count } else { start };
    let mut shorter = cut(input, from..from + count)?;
    (0..width).for_each(|index| shorter[at + index] = ((length - count) >> place(index)) as u8);
    Some(shorter)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    fn shrunk(input: &[u8], breadth: usize, holds: impl Fn(&[u8]) -> bool) -> Vec<u8> {
        let mut input = input.to_vec();
        shrink::<()>(&mut input, breadth, |candidates| Ok(candidates.iter().position(|it| holds(it)))).unwrap();
        input
    }

    #[test]
    fn a_record_shrinks_with_its_length() {
        let holds = |input: &[u8]| match input {
            [b'R', high, low, rest @ ..] => rest.get(usize::from(u16::from_be_bytes([*high, *low]))) == Some(&b'!'),
            _ => false,
        };
        assert_eq!(shrunk(&[&b"R\x03\xe8"[..], &[b'x'; 1000], b"!tail"].concat(), 1, holds), b"R\0\0!");
    }

    #[test]
    fn an_input_that_must_stay_large_is_blanked_in_few_runs() {
        let runs = std::cell::Cell::new(0);
        let holds = |input: &[u8]| {
            runs.update(|runs| runs + 1);
            input.len() >= 40_000 && input[0] == b'x'
        };
        let result = shrunk(&[b'x'; 50_000], 1, holds);
        assert!(result.len() < 40_020 && result[100..].iter().all(|&byte| byte == FILLER) && runs.get() < 40_000);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn only_what_is_needed_is_left_at_any_breadth(input in vec(any::<u8>(), 0..600), every in 40..200usize, breadth in 1..6usize) {
            let needed: Vec<u8> = input.iter().copied().step_by(every).collect();
            let holds = |candidate: &[u8]| {
                let mut bytes = candidate.iter();
                needed.iter().all(|wanted| bytes.any(|byte| byte == wanted))
            };
            prop_assert_eq!(&shrunk(&input, breadth, holds), &needed);
        }
    }
}
