//! Finds the parts of an input that can be cut out, or changed, without the program minding.
//!
//! Both searches are given a judge, which runs a batch of inputs and tells for each whether it is
//! still good. It may answer for fewer than it was given: the rest count as bad.

use crate::Random;
use std::ops::Range;

/// The most ranges that one batch tries.
const BREADTH: usize = 32;

pub struct Trimmed {
    pub bytes: Vec<u8>,
    /// Where the offset that [`trim`] was given has moved to.
    pub focus: usize,
}

/// Cuts out as much as about `runs` runs can show to be needless.
pub fn trim<E>(
    input: &[u8],
    focus: usize,
    runs: usize,
    judge: impl FnMut(&[Vec<u8>]) -> Result<Vec<bool>, E>,
) -> Result<Trimmed, E> {
    let without = |cuts: &[Range<usize>]| {
        let mut cuts = cuts.to_vec();
        cuts.sort_unstable_by_key(|cut| cut.start);
        let (mut kept, mut from) = (Vec::with_capacity(input.len()), 0);
        for cut in cuts {
            kept.extend_from_slice(&input[from..cut.start]);
            from = cut.end;
        }
        kept.extend_from_slice(&input[from..]);
        kept
    };
    let cuts = harmless_ranges(input.len(), runs, without, judge)?;
    let moved: usize = cuts.iter().map(|cut| cut.end.min(focus).saturating_sub(cut.start)).sum();
    Ok(Trimmed { bytes: without(&cuts), focus: focus - moved })
}

/// Gives other values to as many bytes as about `runs` runs allow. An operand that is copied from
/// the input then changes with its own bytes, which tells them from others of the same value.
pub fn colourise<E>(
    input: &[u8],
    random: &mut Random,
    runs: usize,
    judge: impl FnMut(&[Vec<u8>]) -> Result<Vec<bool>, E>,
) -> Result<Vec<u8>, E> {
    let colours: Vec<u8> = input.iter().map(|&byte| another_like(byte, random)).collect();
    let painted = |ranges: &[Range<usize>]| {
        let mut bytes = input.to_vec();
        ranges.iter().for_each(|range| bytes[range.clone()].copy_from_slice(&colours[range.clone()]));
        bytes
    };
    Ok(painted(&harmless_ranges(input.len(), runs, painted, judge)?))
}

/// A different byte, of the same class if parsers are likely to test for that.
fn another_like(byte: u8, random: &mut Random) -> u8 {
    let (first, count) = match byte {
        b'0'..=b'9' => (b'0', 10),
        b'a'..=b'z' => (b'a', 26),
        b'A'..=b'Z' => (b'A', 26),
        _ => return byte ^ (1 + random.below(255) as u8),
    };
    first + (byte - first + 1 + random.below(usize::from(count) - 1) as u8) % count
}

/// Bisects the input, wide ranges first, for disjoint ranges that can all be edited at once.
pub(crate) fn harmless_ranges<E>(
    length: usize,
    mut runs: usize,
    edit: impl Fn(&[Range<usize>]) -> Vec<u8>,
    mut judge: impl FnMut(&[Vec<u8>]) -> Result<Vec<bool>, E>,
) -> Result<Vec<Range<usize>>, E> {
    let mut accepted: Vec<Range<usize>> = Vec::new();
    let mut pending: Vec<Range<usize>> = halves(0..length).collect();
    while runs > 0 && !pending.is_empty() {
        let tried: Vec<_> = pending.drain(..pending.len().min(runs).min(BREADTH)).collect();
        let with = |more: &[Range<usize>]| edit(&[&accepted, more].concat());
        let verdicts = judge(&tried.chunks(1).map(with).collect::<Vec<_>>())?;
        runs -= tried.len();
        let mut good = Vec::new();
        for (index, range) in tried.into_iter().enumerate() {
            if verdicts.get(index) == Some(&true) {
                good.push(range);
            } else if range.len() > 1 {
                pending.extend(halves(range));
            }
        }
        // Edits that are harmless alone may not be together. Take all, or else half, and so on.
        let counts: Vec<_> = std::iter::successors(Some(good.len()), |n| Some(n / 2)).take_while(|&n| n > 1).collect();
        let mut taken = good.len().min(1);
        if !counts.is_empty() {
            let verdicts = judge(&counts.iter().map(|&count| with(&good[..count])).collect::<Vec<_>>())?;
            runs = runs.saturating_sub(counts.len());
            taken = counts.iter().zip(verdicts).find(|(_, is_good)| *is_good).map_or(1, |(&count, _)| count);
        }
        pending.splice(..0, good.drain(taken..));
        accepted.append(&mut good);
    }
    Ok(accepted)
}

/// The later half comes first, since the end of an input is what a program most often ignores.
fn halves(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let middle = range.start + range.len().next_power_of_two() / 2;
    [middle..range.end, range.start..middle].into_iter().filter(|half| !half.is_empty())
}
