//! Runs batches of candidates, and passes each result that matters to where it belongs.

use crate::{
    Technique,
    corpus::{Entry, Observation, Origin},
    dodging::Failure,
    error::Halt,
    worker::Worker,
};
use std::{sync::Arc, time::Duration};
use unmaze_abi::control::Hit;
use unmaze_runner::{Batch, Execution, Executions, Limits, Outcome, Report};

/// A candidate may take this many times as long as its parent, and at least the floor, before it
/// is set aside as a suspect. The floor is higher where each input has a process.
const SLOWDOWN: u32 = 5;
const FLOOR: Duration = Duration::from_millis(12);
const FLOOR_IF_FORKED: Duration = Duration::from_millis(25);
/// How long a batch may take when nothing says otherwise. A stop ends it sooner.
pub(crate) const UNHURRIED: Duration = Duration::from_secs(60);
const CANDIDATES_PER_BATCH: usize = 256;
/// A list of candidates stops after this many of them have run out of time.
const MAX_TIMEOUTS_PER_LIST: usize = 16;

/// An execution that showed news, or did not end well.
pub(crate) struct Notable {
    pub index: usize,
    pub outcome: Outcome,
    /// The hits whose buckets the target did not know.
    pub news: Vec<Hit>,
    pub may_leak: bool,
}

/// What a batch showed.
pub(crate) struct Results {
    /// For each input that was run, its time and whether its process had to be replaced.
    pub costs: Vec<(Duration, bool)>,
    pub notables: Vec<Notable>,
    pub timeout: Duration,
    /// Whether checksums were waived, so that nothing in it is real yet.
    pub is_waived: bool,
    /// The same, because its process went on after crashes.
    pub is_dodged: bool,
}

impl Results {
    pub fn of(executions: &Executions, timeout: Duration) -> Self {
        let (mut costs, mut notables) = (Vec::with_capacity(executions.len()), Vec::new());
        for (index, execution) in executions.iter().enumerate() {
            let is_fault = !execution.outcome.is_normal() && !matches!(execution.outcome, Outcome::Rejected);
            costs.push((execution.duration, is_fault));
            if is_fault || (!execution.hits.is_empty() && execution.outcome.is_normal()) {
                notables.push(Notable {
                    index,
                    outcome: execution.outcome.clone(),
                    news: execution.hits.to_vec(),
                    may_leak: false,
                });
            }
        }
        Self { costs, notables, timeout, is_waived: false, is_dodged: false }
    }
}

/// What became of a list of candidates.
#[derive(Default)]
pub(crate) struct Tried {
    pub ran: usize,
    pub admitted: Vec<Arc<Entry>>,
}

impl Worker<'_> {
    /// The time limit for candidates whose parent takes `duration`.
    pub fn short_timeout(&self, duration: Duration) -> Duration {
        let config = &self.campaign.config;
        let is_forked = !self.runner.is_harness() || config.isolate || config.uses(Technique::Schedules);
        let floor = if is_forked { FLOOR_IF_FORKED } else { FLOOR };
        if self.clock.is_counted() { config.timeout } else { (duration * SLOWDOWN).max(floor).min(config.timeout) }
    }

    /// Runs the candidates that a technique made from `parent`, but for those that are too long or
    /// were run before. It admits what is new, and reports what crashes or hangs.
    pub fn try_candidates(
        &mut self,
        technique: Technique,
        parent: &Arc<Entry>,
        candidates: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Result<Tried, Halt> {
        let (campaign, timeout) = (self.campaign, self.short_timeout(parent.duration));
        let (mut tried, mut timeouts) = (Tried::default(), 0);
        let mut candidates = candidates.into_iter().filter(|it| it.as_ref().len() <= campaign.config.max_length);
        self.runner.invoke(&parent.invocation);
        let (mut waiting, mut duplicates, proposer) = (Vec::new(), Vec::new(), self.proposer());
        while timeouts < MAX_TIMEOUTS_PER_LIST {
            let room = CANDIDATES_PER_BATCH.min(campaign.runs_left()).saturating_sub(waiting.len());
            let is_new = |candidate: &_| {
                campaign.seen.propose(AsRef::as_ref(candidate), proposer).map(|kind| duplicates.push(kind)).is_none()
            };
            waiting.extend(candidates.by_ref().filter(is_new).take(room));
            let account = self.tally.of(technique);
            account.proposed += duplicates.len() as u64;
            account.funnel.add_duplicates(&duplicates);
            self.tally.events.add("duplicate_candidates", duplicates.len());
            duplicates.clear();
            if waiting.is_empty() {
                break;
            }
            let batch = self.fill_batch(&waiting);
            let results = self.run_for_news(&batch, timeout, timeout * 4)?;
            timeouts += results.notables.iter().filter(|it| matches!(it.outcome, Outcome::TimedOut)).count();
            let ran = waiting.drain(..results.costs.len().max(1)).len();
            tried.ran += ran;
            self.tally.of(technique).proposed += ran as u64;
            let admitted = self.settle(&batch, results, |_| Origin::new(technique, Some(parent)))?;
            tried.admitted.extend(admitted.into_iter().map(|(_, entry)| entry));
            self.batch = batch;
        }
        Ok(tried)
    }

    /// Takes the spare batch, with as many of `inputs` as fit. Put it back after use.
    pub fn fill_batch(&mut self, inputs: &[impl AsRef<[u8]>]) -> Batch {
        let mut batch = std::mem::take(&mut self.batch);
        batch.clear();
        inputs.iter().take_while(|input| batch.push(input.as_ref())).for_each(drop);
        batch
    }

    /// Runs a batch, or as much of it as `time` allows.
    pub fn run_for_news(&mut self, batch: &Batch, timeout: Duration, time: Duration) -> Result<Results, Halt> {
        self.catch_up()?;
        let (time, is_waived) = (self.batch_time(time), self.should_waive());
        let (started, is_dodged) = (self.clock.now(), !is_waived && self.should_dodge());
        let executions = match is_waived {
            true => self.run_waived(batch, Report::News, timeout, time)?,
            false if is_dodged => self.run_dodging(batch, timeout, time)?,
            false => self.runner.run(batch, Report::News, &self.campaign.limits(timeout), time)?,
        };
        self.count_executions(executions.len());
        let mut results = Results { is_waived, is_dodged, ..Results::of(&executions, timeout) };
        self.dodging.note_batch(&results, self.clock.now() - started);
        self.add_leak_suspects(&executions, &mut results);
        Ok(results)
    }

    /// How long a batch may go on. A repeatable campaign always runs all of it.
    pub fn batch_time(&self, wanted: Duration) -> Duration {
        if self.clock.is_counted() { UNHURRIED } else { self.clock.time_for(wanted) }
    }

    /// Deals with all that was notable in a batch, and returns what it admitted, with its place in the batch.
    pub fn settle(
        &mut self,
        batch: &Batch,
        results: Results,
        origin: impl Fn(usize) -> Origin,
    ) -> Result<Vec<(usize, Arc<Entry>)>, Halt> {
        let (mut admitted, usual) = (Vec::new(), self.runner.invocation().clone());
        for notable in &results.notables {
            let Notable { index, ref outcome, ref news, may_leak } = *notable;
            let input = batch.get(index);
            self.runner.invoke(batch.invocation(index).unwrap_or(&usual));
            if may_leak {
                self.check_leaks(input, &origin(index))?;
            }
            if (results.is_waived || results.is_dodged) && self.settle_known_crash(input, notable, &origin(index)) {
                continue;
            }
            if results.is_dodged {
                admitted
                    .extend(self.settle_dodged(input, notable, results.timeout, &origin(index))?.map(|it| (index, it)));
            } else if results.is_waived {
                admitted
                    .extend(self.settle_waived(input, notable, results.timeout, &origin(index))?.map(|it| (index, it)));
            } else if outcome.is_normal() {
                // The target now takes these hits for known, whatever becomes of the input.
                self.known_is_due = Duration::ZERO;
                admitted.extend(self.consider(input, news, &origin(index))?.map(|entry| (index, entry)));
            } else {
                self.handle_fault(input, outcome, news, results.timeout, &origin(index))?;
            }
        }
        self.runner.invoke(&usual);
        Ok(admitted)
    }

    /// Runs inputs for all their hits. One that does not end well gives its outcome instead, and the
    /// list is shorter than `inputs` if `time` runs out.
    pub fn observe(
        &mut self,
        inputs: &[impl AsRef<[u8]>],
        limits: &Limits,
        time: Duration,
    ) -> Result<Vec<Result<Observation, Outcome>>, Halt> {
        let batch = self.fill_batch(inputs);
        let time = self.batch_time(time);
        let executions = self.runner.run(&batch, Report::AllHits, limits, time)?;
        let observations: Vec<_> = executions.iter().map(|run| self.observation_of(run)).collect();
        self.batch = batch;
        self.count_executions(observations.len());
        Ok(observations)
    }

    pub fn observation_of(&self, run: Execution) -> Result<Observation, Outcome> {
        if !run.outcome.is_normal() {
            return Err(run.outcome.clone());
        }
        let duration = self.clock.execution(run.duration);
        Ok(Observation { hits: run.hits.to_vec(), duration, kept_blocks: run.kept_blocks })
    }

    /// Runs variants of an entry, and tells for each whether it ends well with hits that are `good`.
    /// Like any other candidate, one that has news is admitted, and one that crashes is reported.
    pub fn judge(
        &mut self,
        technique: Technique,
        entry: &Arc<Entry>,
        variants: &[Vec<u8>],
        good: impl Fn(&[Hit]) -> bool,
    ) -> Result<Vec<bool>, Halt> {
        let (campaign, timeout) = (self.campaign, self.short_timeout(entry.duration));
        let variants = &variants[..variants.len().min(campaign.runs_left())];
        if variants.is_empty() {
            return Ok(Vec::new());
        }
        self.runner.invoke(&entry.invocation);
        let observations = self.observe_candidates(variants, timeout)?;
        self.tally.of(technique).proposed += observations.len() as u64;
        let origin = Origin::new(technique, Some(entry));
        let verdict = |(variant, observation): (&Vec<u8>, Result<Observation, Failure>)| match observation {
            Ok(Observation { hits, .. }) => {
                self.consider(variant, &self.news_to_worker(&hits), &origin)?;
                Ok(good(&hits))
            }
            Err(Failure { outcome, hits }) => {
                self.handle_fault(variant, &outcome, &hits, timeout, &origin)?;
                // Its mutants are then as likely to live as any.
                Ok(self.dodging.is_swamped() && !hits.is_empty() && good(&hits))
            }
        };
        variants.iter().zip(observations).map(verdict).collect()
    }
}
