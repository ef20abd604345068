//! Inputs that ran out of time or memory. Those that may be worth it get longer limits, within a
//! small share of the CPU, until they end or are confirmed as findings.

use crate::{
    Technique, builds::Depth, campaign::lock, corpus::Origin, error::Halt, running::UNHURRIED, worker::Worker,
};
use rustc_hash::FxHashSet;
use std::time::Duration;
use unmaze_abi::control::Hit;
use unmaze_case::Invocation;
use unmaze_runner::{Outcome, Report};
use unmaze_store::Finding;

/// The part of a worker's time that goes to suspects with new edges, and to others.
const SHARE: f64 = 0.05;
const SHARE_IF_PLAIN: f64 = 0.01;
/// What they may take before the share applies.
const ALLOWANCE: Duration = Duration::from_millis(300);
/// The first new limit is this many times the old, which is enough when only the machine was slow.
const FIRST_STEP: u32 = 8;
const MAX_WAITING: usize = 64;
/// How many are still examined once a budget of executions is spent.
const MAX_AT_THE_END: usize = 4;

struct Suspect {
    input: Vec<u8>,
    invocation: Invocation,
    origin: Origin,
    /// The limit of its next run. Past the user's, that run is the one that confirms it.
    timeout: Duration,
    has_new_edge: bool,
}

#[derive(Default)]
pub(crate) struct Suspects {
    waiting: Vec<Suspect>,
    /// The new edges of every suspect so far. Each is worth only one.
    edges: FxHashSet<u32>,
    spent: Duration,
}

impl Suspects {
    /// The place of the most promising one, and among those the quickest to decide.
    fn first(&self) -> Option<usize> {
        (0..self.waiting.len()).min_by_key(|&index| (!self.waiting[index].has_new_edge, self.waiting[index].timeout))
    }

    fn is_due(&self, suspect: &Suspect, now: Duration) -> bool {
        let share = if suspect.has_new_edge { SHARE } else { SHARE_IF_PLAIN };
        // No single run may take longer than the worker has lived, but for a short one.
        self.spent <= ALLOWANCE + now.mul_f64(share) && suspect.timeout <= ALLOWANCE + now
    }
}

impl Worker<'_> {
    /// Takes note of an input that ran past `timeout`, or out of memory.
    pub fn suspect(
        &mut self,
        input: &[u8],
        outcome: &Outcome,
        news: &[Hit],
        timeout: Duration,
        origin: &Origin,
    ) -> Result<(), Halt> {
        let (campaign, is_slow) = (self.campaign, matches!(outcome, Outcome::TimedOut));
        self.tally.events.add(if is_slow { "timeouts" } else { "out_of_memory" }, 1);
        let registry = lock(&campaign.findings);
        let is_new = |edge: &u32| {
            campaign.coverage.known(*edge) == 0
                && !registry.stalled_edges.contains(edge)
                && !self.suspects.edges.contains(edge)
        };
        let edges: Vec<u32> = news.iter().map(|hit| hit.edge()).filter(is_new).collect();
        let is_first =
            !registry.is_open(|finding| finding.kind == if is_slow { Finding::TIMEOUT } else { Finding::OOM });
        drop(registry);

        let limit = campaign.config.timeout;
        let timeout = if is_slow && timeout < limit { limit.min(timeout * FIRST_STEP) } else { Duration::MAX };
        let suspect = || Suspect {
            input: input.into(),
            invocation: self.runner.invocation().clone(),
            origin: origin.clone(),
            timeout: timeout.min(campaign.config.long_timeout()),
            has_new_edge: !edges.is_empty(),
        };
        let is_given = origin.technique == Technique::Seed || origin.stored_as.is_some();
        let waiting = &mut self.suspects.waiting;
        if edges.is_empty() && !(is_first && (is_given || waiting.iter().all(|other| other.has_new_edge))) {
            Ok(())
        } else if is_given || self.clock.is_counted() {
            self.suspects.edges.extend(&edges);
            self.confirm(&suspect())
        } else {
            if waiting.len() < MAX_WAITING {
                waiting.push(suspect());
                self.suspects.edges.extend(&edges);
            }
            Ok(())
        }
    }

    pub fn examine_due_suspect(&mut self) -> Result<(), Halt> {
        let started = self.clock.now();
        let suspects = &mut self.suspects;
        let Some(index) = suspects.first().filter(|&index| suspects.is_due(&suspects.waiting[index], started)) else {
            return Ok(());
        };
        let suspect = suspects.waiting.remove(index);
        let examined = self.examine(suspect);
        self.suspects.spent += self.clock.now() - started;
        examined
    }

    pub fn examine_last_suspects(&mut self) -> Result<(), Halt> {
        for _ in 0..MAX_AT_THE_END {
            let Some(index) = self.suspects.first() else { break };
            let suspect = self.suspects.waiting.remove(index);
            self.examine(Suspect { timeout: suspect.timeout.max(self.campaign.config.timeout), ..suspect })?;
        }
        Ok(())
    }

    fn examine(&mut self, suspect: Suspect) -> Result<(), Halt> {
        let (campaign, limit) = (self.campaign, self.campaign.config.timeout);
        self.runner.invoke(&suspect.invocation);
        if suspect.timeout > limit {
            return self.confirm(&suspect);
        }
        let batch = self.fill_batch(&[&suspect.input]);
        let executions = self.runner.run(&batch, Report::AllHits, &campaign.limits(suspect.timeout), UNHURRIED)?;
        let ran = executions.iter().next().map(|run| (run.outcome.clone(), run.hits.to_vec(), run.duration));
        self.batch = batch;
        self.count_executions(1);
        let Some((outcome, hits, duration)) = ran else { return Ok(()) };
        let is_known = |fault: Finding| lock(&campaign.findings).has(&fault);
        match outcome {
            _ if outcome.is_normal() => match self.consider(&suspect.input, &hits, &suspect.origin)? {
                Some(_) => Ok(()),
                None => self.note_duration(&suspect.input, duration, &suspect.origin),
            },
            Outcome::TimedOut if suspect.timeout < limit => {
                self.suspects.waiting.push(Suspect { timeout: limit, ..suspect });
                Ok(())
            }
            Outcome::TimedOut | Outcome::OutOfMemory => {
                let is_repeat = campaign.describer().describe_sighting(&outcome, &hits).is_some_and(is_known);
                if is_repeat { Ok(()) } else { self.confirm(&suspect) }
            }
            _ => self.handle_fault(&suspect.input, &outcome, &[], suspect.timeout, &suspect.origin),
        }
    }

    /// Gives a suspect the longer limit in a fresh process. If it ends now, the machine was slow, or it is.
    fn confirm(&mut self, suspect: &Suspect) -> Result<(), Halt> {
        let run = self.diagnose(&[], &suspect.input, Depth::Faults)?;
        if let Some(finding) = run.fault() {
            return self.report(finding.clone(), &suspect.input, &suspect.origin);
        }
        self.note_duration(&suspect.input, run.duration, &suspect.origin)?;
        let limits = self.campaign.limits(self.campaign.config.long_timeout());
        if suspect.has_new_edge
            && let Some(Ok(run)) = self.observe(&[&suspect.input], &limits, UNHURRIED)?.pop()
        {
            self.consider(&suspect.input, &run.hits, &suspect.origin)?;
        }
        Ok(())
    }
}
