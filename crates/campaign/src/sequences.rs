//! Finds which of the inputs that a process ran before it crashed are needed for the crash.

use crate::{builds::Depth, error::Halt, findings::SURE_REPEATS, worker::Worker};
use unmaze_case::earlier;
use unmaze_runner::Crash;
use unmaze_store::Finding;

/// The end of a history is tried first, and then this many times as much.
const GROWTH: usize = 8;
/// Dropping inputs may take this many runs of an input for each that there was, and this many more.
const RUNS_PER_INPUT: usize = 8;
const SPARE_RUNS: usize = 50_000;
/// A new process is taken to cost as much as this many runs.
const RUNS_PER_PROCESS: usize = 100;

/// Drops items while `holds`, in ever smaller pieces, until none can go or the budget is spent. After an error,
/// `items` is the best so far.
pub fn drop_needless<T: Copy, E>(items: &mut Vec<T>, mut holds: impl FnMut(&[T]) -> Result<bool, E>) -> Result<(), E> {
    let (mut size, mut budget) = (items.len().div_ceil(2), RUNS_PER_INPUT * items.len() + SPARE_RUNS);
    while size > 0 {
        let (mut start, before) = (0, items.len());
        while start < items.len() {
            let fewer = [&items[..start], &items[items.len().min(start + size)..]].concat();
            let Some(left) = budget.checked_sub(fewer.len() + RUNS_PER_PROCESS) else { return Ok(()) };
            budget = left;
            if holds(&fewer)? { *items = fewer } else { start += size }
        }
        // One item may have been needed only for another that has gone since.
        size = if size == 1 { usize::from(items.len() < before) } else { size.div_ceil(2) };
    }
    Ok(())
}

impl Worker<'_> {
    /// Sets `found` if the input crashes every time after some of those that its process ran before it.
    pub fn find_sequence(&mut self, input: &[u8], crash: &Crash, found: &mut Option<Finding>) -> Result<(), Halt> {
        let history = self.runner.inputs_before(crash);
        let all: Vec<&[u8]> = history.iter().map(Vec::as_slice).collect();
        let (mut length, mut first) = (0, None);
        while first.is_none() && length < all.len() {
            length = (length * GROWTH).clamp(1, all.len());
            first = self.crash_after(&all[all.len() - length..], input, Depth::Faults)?;
        }
        let Some(mut finding) = first else {
            if (all.len() as u64) < crash.earlier.end - crash.earlier.start {
                self.runner.keep_whole_histories();
            }
            return Ok(());
        };
        let (mut needed, signature) = (all[all.len() - length..].to_vec(), finding.signature.clone());
        let mut repeats = |earlier: &[&[u8]], depth| -> Result<_, Halt> {
            Ok(self.crash_after(earlier, input, depth)?.filter(|fault| fault.signature == signature))
        };
        let dropped = drop_needless(&mut needed, |fewer| Ok(repeats(fewer, Depth::Faults)?.is_some()));
        // If the campaign is ending, what has crashed once will do.
        for round in (0..SURE_REPEATS).filter(|_| dropped.is_ok()) {
            match repeats(&needed, if round == 0 { Depth::Full } else { Depth::Faults }) {
                Ok(Some(again)) if round == 0 => finding = again,
                Ok(Some(_)) | Err(_) => {}
                Ok(None) => return Ok(()),
            }
        }
        if (1..=earlier::MAX_INPUTS).contains(&needed.len()) {
            finding.evidence.earlier_inputs = needed.len();
            finding.evidence.earlier = needed.into_iter().map(Vec::from).collect();
            *found = Some(finding);
        }
        dropped
    }

    /// The earlier inputs are no part of the budget of executions, which one long history would use up.
    fn crash_after(&mut self, earlier: &[&[u8]], input: &[u8], depth: Depth) -> Result<Option<Finding>, Halt> {
        self.tally.events.add("earlier_inputs_replayed", earlier.len());
        let run = self.diagnose(earlier, input, depth)?;
        Ok(run.fault().filter(|fault| fault.signal.is_some() && !run.has_ended_early).cloned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_needed_is_left() {
        let mut random = unmaze_mutate::Random::new(1);
        for _ in 0..50 {
            let mut items: Vec<usize> = (0..1 + random.below(3000)).collect();
            let mut needed: Vec<usize> = (0..random.below(4)).map(|_| random.below(items.len())).collect();
            needed.sort_unstable();
            needed.dedup();
            drop_needless::<_, ()>(&mut items, |fewer| Ok(needed.iter().all(|item| fewer.contains(item)))).unwrap();
            assert_eq!(items, needed);
        }
    }

    #[test]
    fn the_budget_ends_a_search_that_drops_nothing() {
        let (mut items, mut runs) = (vec![0; 5000], 0);
        let mut is_enough = |fewer: &[u8]| {
            runs += fewer.len();
            Ok::<_, ()>(fewer.len() == 5000)
        };
        drop_needless(&mut items, &mut is_enough).unwrap();
        assert!(items.len() == 5000 && runs <= RUNS_PER_INPUT * 5000 + SPARE_RUNS);
    }
}
