//! `schedules`: runs the bytes of an entry with its threads in other orders.
//!
//! Each run is recorded. A pair of instructions that no run has shown in that order is tried in three ways, and the
//! schedule that showed it is kept in a bounded pool. With no such pair left, random ones are reordered, several deep.

use crate::{
    Technique,
    corpus::{Backlog, Entry, Origin},
    error::Halt,
    ordering::Attempts,
    worker::Worker,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{collections::VecDeque, sync::Arc};
use unmaze_case::Invocation;
use unmaze_interleave::{Pair, Run, Way, pairs};

const RUNS_PER_SLICE: usize = 16;
/// The pairs of one run that are tried, the trials that wait, and the schedules that are kept.
const MOST_PAIRS: usize = 64;
const MOST_WAITING: usize = 4096;
const MOST_KEPT: usize = 256;
/// When more pairs than this are known, all are forgotten.
const MOST_KNOWN: usize = 1 << 18;
const MOST_RANDOM_CHANGES: usize = 6;

/// The bytes of an entry, with a schedule of its own.
pub(crate) type Trial = (Arc<Entry>, Invocation);

#[derive(Default)]
pub(crate) struct Interleaving {
    to_study: Backlog,
    waiting: VecDeque<Trial>,
    kept: Vec<Trial>,
    known_pairs: FxHashSet<u64>,
    /// The runs with pairs that `orders` has yet to look at, and how it has fared with each goal.
    pub to_aim: VecDeque<Trial>,
    pub attempts: FxHashMap<u64, Attempts>,
}

impl Interleaving {
    pub fn learn_of(&mut self, entry: &Entry) {
        self.to_study.push(entry);
    }

    pub fn has_work(&self) -> bool {
        !(self.to_study.is_empty() && self.waiting.is_empty() && self.kept.is_empty())
    }
}

fn reordered((entry, invocation): &Trial, run: &Run, pair: &Pair, way: Way) -> Option<Trial> {
    Some((entry.clone(), invocation.with_schedule(pair.schedule(run, way)?.as_bytes())))
}

impl Worker<'_> {
    /// A slice of `schedules`.
    pub fn interleave(&mut self) -> Result<(), Halt> {
        if let Some(index) = self.interleaving.to_study.pop() {
            let entry = self.entries[index.0 as usize].clone();
            self.study_threads(&(entry.clone(), entry.invocation.clone()), true)?;
        }
        if self.interleaving.waiting.is_empty() {
            return self.reorder_at_random();
        }
        for _ in 0..RUNS_PER_SLICE.min(self.campaign.runs_left()) {
            let Some(trial) = self.interleaving.waiting.pop_front() else { break };
            self.study_threads(&trial, false)?;
        }
        Ok(())
    }

    fn reorder_at_random(&mut self) -> Result<(), Halt> {
        let mut next = self.random.pick(&self.interleaving.kept).cloned();
        for _ in 0..=MOST_RANDOM_CHANGES {
            let Some(trial) = next.filter(|_| self.campaign.runs_left() > 0) else { break };
            let (run, pairs) = self.study_threads(&trial, false)?;
            let way = Way::ALL[self.random.below(Way::ALL.len())];
            next = self.random.pick(&pairs).and_then(|pair| reordered(&trial, &run, pair, way));
        }
        Ok(())
    }

    /// Runs a trial, and plans those of its pairs that are new. Of an entry's own run, it plans the first of each key.
    fn study_threads(&mut self, trial: &Trial, is_entry: bool) -> Result<(Run, Vec<Pair>), Halt> {
        let run = self.try_threads(Technique::Schedules, &trial.0.bytes, trial)?;
        let (pairs, state, mut keys) = (pairs(&run), &mut self.interleaving, FxHashSet::default());
        if state.known_pairs.len() > MOST_KNOWN {
            state.known_pairs.clear();
        }
        let (new, old): (Vec<&Pair>, Vec<&Pair>) =
            pairs.iter().filter(|pair| keys.insert(pair.key)).partition(|pair| state.known_pairs.insert(pair.key));
        let planned: Vec<_> = new.iter().chain(old.iter().filter(|_| is_entry)).take(MOST_PAIRS).collect();
        let trials = planned.iter().flat_map(|pair| Way::ALL.map(|way| reordered(trial, &run, pair, way))).flatten();
        state.waiting.extend(trials.take(MOST_WAITING.saturating_sub(state.waiting.len())));
        if !planned.is_empty() {
            if state.kept.len() == MOST_KEPT {
                state.kept.swap_remove(self.random.below(MOST_KEPT));
            }
            state.kept.push(trial.clone());
            state.to_aim.drain(..(state.to_aim.len() + 1).saturating_sub(MOST_KEPT));
            state.to_aim.push_back(trial.clone());
        }
        self.tally.events.add("runs_with_threads", usize::from(!run.is_empty()));
        self.tally.events.add("pairs_of_steps", new.len());
        self.tally.events.add("unguarded_pairs", new.iter().filter(|pair| pair.is_unguarded).count());
        Ok((run, pairs))
    }

    /// Runs an input under a trial's schedule, as any candidate is. Gives its steps, if it has ended well.
    pub fn try_threads(
        &mut self,
        technique: Technique,
        input: &[u8],
        (entry, invocation): &Trial,
    ) -> Result<Run, Halt> {
        let (timeout, origin) = (self.short_timeout(entry.duration), Origin::new(technique, Some(entry)));
        self.catch_up()?;
        self.runner.invoke(invocation);
        let (run, steps) = self.runner.record(input, &self.campaign.limits(timeout))?;
        self.count_executions(1);
        self.tally.of(technique).proposed += 1;
        let news = self.news_to_worker(&run.hits);
        if !run.outcome.is_normal() {
            return self.handle_fault(input, &run.outcome, &news, timeout, &origin).map(|()| Run::default());
        }
        self.consider(input, &news, &origin)?;
        Ok(Run::new(&steps))
    }
}
