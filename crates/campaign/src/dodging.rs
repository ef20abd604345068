//! `dodge`: keeps a known crash from taking the search's time.
//!
//! While crashes are frequent, most batches run in a process that goes on after one, and only what is new there is run
//! for real. And the solver gives up a goal whose solutions keep ending in a finding.

use crate::{
    Technique,
    campaign::lock,
    corpus::{Entry, Observation, Origin},
    error::Halt,
    registry::RawStack,
    running::{Notable, Results},
    solutions::Proposal,
    worker::Worker,
};
use rustc_hash::FxHashSet;
use std::{
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    time::Duration,
};
use unmaze_abi::control::Hit;
use unmaze_concolic::Goal;
use unmaze_runner::{Batch, Crash, Executions, Outcome, Report};

/// Rates are of about this many of the latest runs.
const WINDOW: f64 = 4096.0;
/// Batches dodge while this part of the runs crash, and at least this many.
const LEAST_PART: f64 = 0.01;
const LEAST_CRASHES: f64 = 24.0;
/// Real batches keep this part of the time, since only they show a crash that needs earlier inputs.
const REAL_SHARE: f64 = 0.2;
/// It shrinks by this part of the rate of crashes, since a process then lives for few inputs anyway.
const REAL_SHARE_PER_RATE: f64 = 0.18;
/// What an input that was dodged earns, and what a failure costs that only a spoilt process has. A program that cannot
/// go on after its crash, say for a lock that it holds, runs out of credit.
const SPOILT_COST: i64 = 16;
const MOST_CREDIT: i64 = 1024;
/// A goal is given up when this many of its solutions have ended in a finding.
const STRIKES: u8 = 2;
/// At this rate of crashes, only one in so many counts.
const SWAMPING_RATE: f64 = 0.75;
const STRIKES_ONE_IN: usize = 8;
const SLOTS: usize = 1 << 18;

/// By a hash of the goal, how many of its solutions have ended in a finding.
pub(crate) struct Strikes(Box<[AtomicU8]>);

impl Default for Strikes {
    fn default() -> Self {
        Self((0..SLOTS).map(|_| AtomicU8::new(0)).collect())
    }
}

impl Strikes {
    /// A covered side leads to a finding only under some callers, so it is counted for each apart.
    fn of(&self, goal: &Goal, is_open: bool) -> &AtomicU8 {
        let key = if is_open { goal.edge().map_or(goal.key, u64::from) } else { goal.key_in_context() };
        &self.0[key as usize % SLOTS]
    }

    pub fn is_given_up(&self, goal: &Goal, is_open: bool) -> bool {
        self.of(goal, is_open).load(Relaxed) >= STRIKES
    }

    /// Gives each goal one more try, since another input may take its side and live.
    pub fn forgive(&self) {
        self.0.iter().filter(|it| it.load(Relaxed) >= STRIKES).for_each(|it| it.store(STRIKES - 1, Relaxed));
    }
}

#[derive(Default)]
pub(crate) struct Dodging {
    runs: f64,
    crashes: f64,
    /// The time of real batches and of the others, while crashes are frequent.
    spent: [Duration; 2],
    credit: i64,
    /// The edges that no entry takes, and that a dodged crash has.
    fatal_edges: FxHashSet<u32>,
    /// The latest real crash that belongs to an open finding.
    pub usual: Option<Outcome>,
}

/// A candidate that did not end well, with its hits if its crash was dodged.
pub(crate) struct Failure {
    pub outcome: Outcome,
    pub hits: Vec<Hit>,
}

fn bare(run: Result<Observation, Outcome>) -> Result<Observation, Failure> {
    run.map_err(|outcome| Failure { outcome, hits: Vec::new() })
}

/// The runtime gives no stack to a crash at a place where its batch has had one.
fn is_repeat(crash: &Crash) -> bool {
    crash.frames.is_empty() && crash.report.0.is_empty()
}

impl Dodging {
    /// The part of the latest candidates that crashed.
    pub fn crash_rate(&self) -> f64 {
        self.crashes / self.runs.max(1.0)
    }

    /// Whether so many crash that one crash says little of its input.
    pub fn is_swamped(&self) -> bool {
        self.crash_rate() >= SWAMPING_RATE && self.crashes >= LEAST_CRASHES
    }

    fn is_called_for(&self) -> bool {
        self.crashes >= LEAST_CRASHES.max(LEAST_PART * self.runs) && self.credit > -MOST_CREDIT
    }

    pub fn note_batch(&mut self, results: &Results, time: Duration) {
        if self.is_called_for() {
            self.spent[usize::from(results.is_dodged)] += time;
        }
        let kept = (-(results.costs.len() as f64) / WINDOW).exp();
        let crashes = results.notables.iter().filter(|notable| matches!(notable.outcome, Outcome::Crashed(_))).count();
        self.crashes = self.crashes * kept + crashes as f64;
        self.runs = self.runs * kept + results.costs.len() as f64;
    }
}

impl Worker<'_> {
    /// Whether a process that may be spoilt anyway should go on after a crash.
    pub fn may_dodge(&self) -> bool {
        let config = &self.campaign.config;
        self.dodging.is_called_for() && self.runner.is_harness() && !config.isolate && config.uses(Technique::Dodge)
    }

    /// Whether the next batch of candidates should run in such a process.
    pub fn should_dodge(&self) -> bool {
        let [real, dodged] = self.dodging.spent;
        let share = REAL_SHARE - REAL_SHARE_PER_RATE * self.dodging.crash_rate().min(1.0);
        self.may_dodge() && real >= (real + dodged).mul_f64(share) && self.campaign.loading.is_done()
    }

    pub fn run_dodging(&mut self, batch: &Batch, timeout: Duration, time: Duration) -> Result<Executions, Halt> {
        let limits = self.campaign.limits(timeout);
        let executions = self.lenient_runner()?.run(batch, Report::News, &limits, time)?;
        self.tally.part(Technique::Dodge.name()).add("runs", executions.len());
        Ok(executions)
    }

    /// As [`Self::observe`], for candidates. While crashes are frequent, only those with news run for real.
    pub fn observe_candidates(
        &mut self,
        inputs: &[impl AsRef<[u8]>],
        timeout: Duration,
    ) -> Result<Vec<Result<Observation, Failure>>, Halt> {
        let (limits, time) = (self.campaign.limits(timeout), timeout * 4);
        let Some(usual) = self.should_dodge().then(|| self.dodging.usual.clone()).flatten() else {
            return Ok(self.observe(inputs, &limits, time)?.into_iter().map(bare).collect());
        };
        let (batch, time) = (self.fill_batch(inputs), self.batch_time(time));
        let executions = self.lenient_runner()?.run(&batch, Report::AllHits, &limits, time)?;
        self.batch = batch;
        self.count_executions(executions.len());
        self.tally.part(Technique::Dodge.name()).add("runs", executions.len());
        let mut observations = Vec::new();
        for (input, run) in inputs.iter().zip(executions.iter()) {
            match self.observation_of(run) {
                Err(outcome) if self.is_known_crash(&outcome, run.hits) => {
                    observations.push(Err(Failure { outcome: usual.clone(), hits: run.hits.to_vec() }))
                }
                Err(Outcome::Crashed(_)) => {
                    observations.extend(self.observe(&[input], &limits, time)?.into_iter().map(bare))
                }
                Err(outcome @ (Outcome::TimedOut | Outcome::OutOfMemory)) => {
                    // A suspect is confirmed by real runs.
                    self.dodging.credit -= SPOILT_COST;
                    observations.push(bare(Err(outcome)));
                }
                Ok(run) if run.hits.iter().any(|&hit| self.campaign.coverage.is_news(hit)) => {
                    observations.extend(self.observe(&[input], &limits, time)?.into_iter().map(bare))
                }
                other => observations.push(bare(other)),
            }
        }
        Ok(observations)
    }

    /// Deals with a run that is no more than a proposal, if it ended in a known crash. Returns whether it did.
    pub fn settle_known_crash(&mut self, input: &[u8], seen: &Notable, origin: &Origin) -> bool {
        if self.may_dodge() && matches!(seen.outcome, Outcome::Crashed(_)) {
            self.note_casualty(input, &seen.news, origin);
        }
        self.is_known_crash(&seen.outcome, &seen.news)
    }

    /// Counts such a run if it is one. Another bug may end at the same place, so a repeat with a new edge is not.
    fn is_known_crash(&mut self, outcome: &Outcome, hits: &[Hit]) -> bool {
        let (campaign, Outcome::Crashed(crash), true) = (self.campaign, outcome, self.may_dodge()) else {
            return false;
        };
        let uncovered = hits.iter().map(|hit| hit.edge()).filter(|&edge| campaign.coverage.known(edge) == 0);
        let new_edges = uncovered.filter(|&edge| self.dodging.fatal_edges.insert(edge)).count();
        let is_known =
            if is_repeat(crash) { new_edges == 0 } else { campaign.knows_crash(outcome, RawStack::of(crash)) };
        if is_known {
            // No process outlives a sanitizer's report.
            let is_dodged = crash.report.0.is_empty();
            self.dodging.credit = MOST_CREDIT.min(self.dodging.credit + if is_dodged { 1 } else { -1 });
            match is_dodged {
                true => self.tally.part(Technique::Dodge.name()).add("crashes_dodged", 1),
                false => self.tally.events.add("crashes", 1),
            }
        }
        is_known
    }

    /// Runs for real what a process that has dodged crashes has shown.
    pub fn settle_dodged(
        &mut self,
        input: &[u8],
        seen: &Notable,
        timeout: Duration,
        origin: &Origin,
    ) -> Result<Option<Arc<Entry>>, Halt> {
        let is_fault = !seen.outcome.is_normal() && seen.outcome != Outcome::Rejected;
        if !is_fault && !seen.news.iter().any(|&hit| self.campaign.coverage.is_news(hit)) {
            return Ok(None);
        }
        let (admitted, has_failed) = self.run_for_real(input, timeout, origin)?;
        if let (Outcome::Crashed(crash), true) = (&seen.outcome, has_failed) {
            // A sanitizer's check fails by another signal there, so only the real run tells what this stack is.
            if !is_repeat(crash) {
                lock(&self.campaign.findings).settle(RawStack::of(crash));
            }
        } else if is_fault && !has_failed {
            self.dodging.credit -= SPOILT_COST;
            self.tally.part(Technique::Dodge.name()).add("spoilt_processes", 1);
            self.lenient_runner()?.recycle();
        }
        Ok(admitted)
    }

    /// Holds it against a goal if its solution has ended in a finding.
    pub fn strike(&mut self, proposal: &Proposal, outcome: &Outcome) {
        let (campaign, Outcome::Crashed(crash)) = (self.campaign, outcome) else { return };
        // A relaxed solution may have crashed on any other path.
        if proposal.is_exact
            && (!self.dodging.is_swamped() || self.random.one_in(STRIKES_ONE_IN))
            && campaign.config.uses(Technique::Dodge)
            && !campaign.strikes.is_given_up(&proposal.goal, proposal.is_open)
            && lock(&campaign.findings).is_settled(RawStack::of(crash))
        {
            let strikes = campaign.strikes.of(&proposal.goal, proposal.is_open).fetch_add(1, Relaxed) + 1;
            self.tally.part(Technique::Dodge.name()).add("goals_given_up", (strikes == STRIKES).into());
        }
    }
}
