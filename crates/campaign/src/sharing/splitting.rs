//! `splitting`: the open goals that a pass over a long trace has no time for become focused traces for idle workers.

use super::{SPLITTING, chores::Chore};
use crate::{
    Technique,
    focusing::{MOST_NODES_OF_A_GOAL, ranges},
    jobs::Job,
    worker::Worker,
};
use rustc_hash::FxHashSet;
use std::{collections::BTreeSet, ops::Range};
use unmaze_abi::trace::MAX_FOCUS_RANGES;
use unmaze_concolic::{Goal, Recording, dependence};

/// A part is worth a trace of its own with this many goals.
const LEAST_GOALS_OF_A_PART: usize = 8;
const MOST_PARTS: usize = 32;
/// The goals whose bytes are looked up.
const MOST_GOALS: usize = 4096;

/// Cuts goals, each given by its bytes in order, into parts with equal numbers of them. Neighbours in the input stay
/// together, so that the parts share few bytes.
fn split(mut goals: Vec<Vec<usize>>, parts: usize) -> Vec<Vec<Range<u32>>> {
    goals.sort_unstable();
    let (parts, count) = (parts.min(goals.len() / LEAST_GOALS_OF_A_PART), goals.len());
    let bytes = |part| goals[part * count / parts..(part + 1) * count / parts].iter().flatten().copied();
    let mut parts: Vec<_> = (0..parts).map(|part| fewer(ranges(bytes(part).collect::<BTreeSet<_>>()))).collect();
    parts.dedup();
    parts
}

/// Closes the smallest gaps, until a trace can take the ranges.
fn fewer(mut ranges: Vec<Range<u32>>) -> Vec<Range<u32>> {
    let mut gaps: Vec<u32> = ranges.windows(2).map(|pair| pair[1].start - pair[0].end).collect();
    gaps.sort_unstable();
    if let Some(&widest) = gaps.iter().nth_back(MAX_FOCUS_RANGES - 1) {
        ranges.dedup_by(|next, last| (next.start - last.end <= widest).then(|| last.end = next.end).is_some());
    }
    ranges
}

impl Worker<'_> {
    /// One part for this worker, and one for each idle one that it knows of. `late` are the goals that were left.
    pub fn split_trace(&mut self, job: &Job, recording: &Recording, late: &[Goal]) -> Vec<Job> {
        let (sharing, config) = (&self.campaign.sharing, &self.campaign.config);
        let is_on = config.scheduling.shares(SPLITTING) && config.uses(Technique::Focus) && !sharing.is_alone();
        if !is_on || job.is_merged || late.len() < 2 * LEAST_GOALS_OF_A_PART {
            return Vec::new();
        }
        let idle @ 1.. = self.idle_others() else { return Vec::new() };
        let mut keys = FxHashSet::default();
        let firsts = late.iter().filter(|goal| keys.insert(goal.key)).take(MOST_GOALS);
        let goals = firsts.filter_map(|goal| dependence::bytes_of(recording, goal, MOST_NODES_OF_A_GOAL));
        let mut parts = split(goals.filter(|bytes| !bytes.is_empty()).collect(), MOST_PARTS.min(1 + idle));
        // Parts are split again if need be, which ends since each labels fewer bytes than the last.
        let size = |focus: &[Range<u32>]| focus.iter().map(Range::len).sum::<usize>();
        parts.retain(|focus| size(focus) < if job.focus.is_empty() { job.input().len() } else { size(&job.focus) });
        self.tally.part(SPLITTING.name).add("traces_split", (!parts.is_empty()).into());
        self.tally.part(SPLITTING.name).add("parts", parts.len());
        parts.into_iter().map(|focus| Job { focus: focus.into(), first_event: 0, ..job.clone() }).collect()
    }

    /// Call it once the claims on their goals have ended.
    pub fn hand_out(&self, parts: Vec<Job>) {
        parts.into_iter().for_each(|job| self.campaign.sharing.shelf.give(Chore::Focus(job)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_have_equal_numbers_of_goals_and_are_finer_for_more_workers() {
        // Half of the goals test the first four bytes, and each of the others a byte of its own.
        let goals: Vec<Vec<usize>> = (0..64).map(|goal| vec![if goal < 32 { goal / 8 } else { goal }]).rev().collect();
        let ends = |parts| split(goals.clone(), parts).concat().iter().map(|it| (it.start, it.end)).collect::<Vec<_>>();
        assert_eq!(ends(2), [(0, 4), (32, 64)]);
        assert_eq!(ends(4), [(0, 2), (2, 4), (32, 48), (48, 64)]);
        assert_eq!(ends(100).len(), 64 / LEAST_GOALS_OF_A_PART);
    }

    #[test]
    fn scattered_bytes_fit_a_trace() {
        let bytes: Vec<usize> = (0..3000).map(|step| step * step).collect();
        let focus = fewer(ranges(bytes.iter().copied()));
        assert_eq!(focus.len(), MAX_FOCUS_RANGES);
        assert!(bytes.iter().all(|&byte| focus.iter().any(|range| range.contains(&(byte as u32)))));
    }
}
