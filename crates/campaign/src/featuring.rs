//! A slice of mutation under finer feedback than edges, from the probing body.
//!
//! A mutant that beats the best score on a feature joins a bounded pool, and is mutated in its turn.
//! Only a new edge, in the fast body, takes one into the corpus.

use crate::{
    Technique,
    campaign::lock,
    corpus::{Entry, Origin, first_difference},
    error::Halt,
    jobs::Job,
    running::Results,
    worker::Worker,
};
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};
use unmaze_abi::probing::FeatureKind;
use unmaze_mutate::Parent;
use unmaze_runner::{Batch, Executions, Runner};
use unmaze_search::Winners;

/// How many times slower than the fast body the probing body may be.
pub(crate) const PROBING_SLOWDOWN: u32 = 4;
const BATCH_TIME: Duration = Duration::from_millis(3);
const BATCH_BYTES: usize = 256 << 10;
/// The time that one parent's mutants would take in the fast body, and the most of them.
const TURN_TIME: Duration = Duration::from_micros(100);
const MOST_MUTANTS_OF_A_TURN: usize = 64;
const ENTRIES_PER_CLAIM: usize = 64;
/// One parent in this many comes from the corpus, and the others from the pool.
const CORPUS_TURNS: usize = 4;

/// A member of a pool.
#[derive(Clone)]
pub(crate) struct Winner {
    pub bytes: Arc<[u8]>,
    /// The nearest admitted input that it comes from.
    pub ancestor: Arc<Entry>,
    focus: usize,
    duration: Duration,
}

/// The pools of a campaign, by kind of feature.
#[derive(Default)]
pub(crate) struct Pools([Mutex<Winners<Winner>>; FeatureKind::ALL.len()]);

impl Pools {
    pub fn of(&self, kind: FeatureKind) -> &Mutex<Winners<Winner>> {
        &self.0[kind as usize]
    }

    /// Notes the features that each pool knows, and the inputs that it holds now.
    pub fn count_into(&self, counters: &mut BTreeMap<String, u64>) {
        for (name, kind) in Technique::all().filter_map(|it| Some((it.name(), it.feature_kind()?))) {
            let pool = lock(self.of(kind));
            if pool.features() > 0 {
                counters.insert(format!("{name}_features"), pool.features() as u64);
                counters.insert(format!("{name}_pool"), pool.members() as u64);
            }
        }
    }
}

impl Technique {
    /// The feedback that it searches by, if that is not edges.
    pub(crate) fn feature_kind(self) -> Option<FeatureKind> {
        match self {
            Self::Data => Some(FeatureKind::Data),
            Self::Callers => Some(FeatureKind::Context),
            Self::Ngrams => Some(FeatureKind::Ngram),
            Self::Splits => Some(FeatureKind::Split),
            _ => None,
        }
    }
}

impl Worker<'_> {
    pub fn mutate_for_features(&mut self, technique: Technique) -> Result<(), Halt> {
        let Some(kind) = technique.feature_kind() else { return Ok(()) };
        self.catch_up()?;
        if self.entries_with_features[kind as usize] < self.entries.len() {
            self.claim_features(kind)?;
        }
        if self.campaign.runs_left() == 0 {
            return Ok(());
        }
        let mut batch = std::mem::take(&mut self.batch);
        let parents = self.make_probed_mutants(kind, &mut batch);
        let parent_of = |index: usize| &parents[parents.partition_point(|(end, _)| *end <= index)].1;
        let slowest = parents.iter().map(|(_, parent)| parent.duration).max().unwrap_or_default();
        let timeout = self.short_timeout(slowest * PROBING_SLOWDOWN);
        let is_dodged = self.should_dodge();
        let executions = self.run_for_features(&batch, kind, timeout, is_dodged)?;
        self.tally.of(technique).proposed += executions.len() as u64;

        let focus = |index: usize| first_difference(&parent_of(index).bytes, batch.get(index));
        let origin =
            |index| Origin { focus: Some(focus(index)), ..Origin::new(technique, Some(&parent_of(index).ancestor)) };
        let results = Results { is_dodged, ..Results::of(&executions, timeout) };
        let admitted = self.settle(&batch, results, origin)?;
        let mut pool = lock(self.campaign.pools.of(kind));
        for (index, run) in executions.iter().enumerate().filter(|(_, run)| !run.features.is_empty()) {
            if !run.outcome.is_normal() {
                // An input that ends well must still be able to win these.
                let runner = self.runner_for(is_dodged)?;
                run.features.iter().for_each(|&feature| runner.set_score(feature, pool.best_score(feature)));
            } else if admitted.iter().any(|(place, _)| *place == index) {
                pool.claim(run.features);
            } else {
                let winner = || Winner {
                    bytes: batch.get(index).into(),
                    ancestor: parent_of(index).ancestor.clone(),
                    focus: focus(index),
                    duration: self.clock.execution(run.duration / 2),
                };
                if pool.offer(run.features, batch.get(index).len(), winner)
                    && self.campaign.config.uses(Technique::Paths)
                {
                    let job = Job::of(parent_of(index).ancestor.clone(), 0);
                    self.jobs.winners.keep(Job { solution: Some(batch.get(index).into()), ..job });
                }
            }
        }
        self.batch = batch;
        Ok(())
    }

    /// Runs entries for their features, so that no mutant wins what the corpus has. A slow one is left to one worker.
    fn claim_features(&mut self, kind: FeatureKind) -> Result<(), Halt> {
        let waiting = self.entries[self.entries_with_features[kind as usize]..].iter();
        let mut waiting = waiting.filter(|entry| !entry.is_slow() || self.is_dealt(entry));
        let count = ENTRIES_PER_CLAIM.min(self.campaign.runs_left());
        let entries: Vec<_> = waiting.by_ref().take(count).cloned().collect();
        let place = |entry: &Arc<Entry>| entry.index.0 as usize;
        let after_all = waiting.next().map_or(self.entries.len(), place);
        if entries.is_empty() {
            self.entries_with_features[kind as usize] = after_all;
            return Ok(());
        }
        let slowest = entries.iter().map(|entry| entry.duration).max().unwrap_or_default();
        let mut batch = self.fill_batch(&entries.iter().map(|entry| &entry.bytes).collect::<Vec<_>>());
        (0..batch.len()).for_each(|index| batch.invoke(index..index + 1, &entries[index].invocation));
        let executions = self.run_for_features(&batch, kind, self.short_timeout(slowest * PROBING_SLOWDOWN), false)?;
        let mut pool = lock(self.campaign.pools.of(kind));
        executions.iter().for_each(|run| pool.claim(run.features));
        self.entries_with_features[kind as usize] = entries.get(executions.len()).map_or(after_all, place);
        self.batch = batch;
        Ok(())
    }

    fn runner_for(&mut self, is_dodged: bool) -> Result<&mut Runner, Halt> {
        if is_dodged { self.lenient_runner() } else { Ok(&mut self.runner) }
    }

    fn run_for_features(
        &mut self,
        batch: &Batch,
        kind: FeatureKind,
        timeout: Duration,
        is_dodged: bool,
    ) -> Result<Executions, Halt> {
        let (limits, time) = (self.campaign.limits(timeout), self.batch_time(BATCH_TIME * 4));
        let executions = self.runner_for(is_dodged)?.run_for_features(batch, kind, &limits, time)?;
        self.count_executions(executions.len());
        Ok(executions)
    }

    /// Returns the parents, each with the end of its mutants in the batch.
    fn make_probed_mutants(&mut self, kind: FeatureKind, batch: &mut Batch) -> Vec<(usize, Winner)> {
        let (mut parents, mut planned, runs_left) = (Vec::new(), Duration::ZERO, self.campaign.runs_left());
        batch.clear();
        while planned < BATCH_TIME
            && batch.total_bytes() < BATCH_BYTES
            && batch.len() < runs_left.min(Batch::MAX_INPUTS)
        {
            let Some(winner) = self.next_probed_parent(kind) else { break };
            let cost = winner.duration + Duration::from_micros(1);
            let count = (TURN_TIME.div_duration_f64(cost) as usize).clamp(1, MOST_MUTANTS_OF_A_TURN);
            let parent = Parent::new(&winner.bytes, winner.focus, winner.ancestor.hints());
            let first = batch.len();
            for _ in 0..count.min(runs_left - batch.len()) {
                batch.push(self.havoc.mutate(parent).0);
            }
            batch.invoke(first..batch.len(), &winner.ancestor.invocation);
            planned += cost * 2 * count as u32;
            parents.push((batch.len(), winner));
        }
        parents
    }

    fn next_probed_parent(&mut self, kind: FeatureKind) -> Option<Winner> {
        let (leaning, random) = (self.leaning(), &mut self.random);
        let pooled = (leaning.is_none() && !random.one_in(CORPUS_TURNS))
            .then(|| lock(self.campaign.pools.of(kind)).pick(|n| random.below(n)));
        pooled.flatten().or_else(|| {
            let entry = leaning.or_else(|| Some(self.entries[self.schedule.next_turn()?.0.0 as usize].clone()))?;
            let Parent { bytes, focus, .. } = entry.as_parent(true, |limit| self.random.below(limit));
            Some(Winner { bytes: bytes.into(), focus, duration: entry.duration, ancestor: entry.clone() })
        })
    }
}
