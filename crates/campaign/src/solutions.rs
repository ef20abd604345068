//! Runs the solver's candidates, and passes on those that are worth a trace of their own.

use crate::{
    Technique,
    corpus::{Observation, Origin},
    dodging::Failure,
    error::Halt,
    jobs::Job,
    one_path,
    worker::Worker,
};
use rustc_hash::FxHashSet;
use unmaze_abi::control::Hit;
use unmaze_concolic::{Aim, Goal, Parts};
use unmaze_program::SiteIndex;
use unmaze_runner::Outcome;

/// One trace's solutions get this many traces for their checksums.
const MOST_REPAIR_TRACES: usize = 96;
/// The rest of a trace's solutions are dropped after this many have run out of time.
const MOST_TIMEOUTS: usize = 4;
const SOLUTIONS_PER_BATCH: usize = 128;
/// Each solution that is run counts as one of these.
const ENDS: [&str; 4] = ["flipped", "diverged", "unjudged", "failed"];

pub(crate) struct Proposal {
    pub goal: Goal,
    pub input: Vec<u8>,
    /// Whether it satisfies the whole path before the goal.
    pub is_exact: bool,
    /// Whether no run had reached the goal.
    pub is_open: bool,
    pub parts: Parts,
    /// The merged regions that it relies on.
    pub regions: Vec<SiteIndex>,
}

impl Proposal {
    pub fn new(goal: Goal, input: Vec<u8>, is_exact: bool, is_open: bool) -> Self {
        Self { goal, input, is_exact, is_open, parts: Parts::default(), regions: Vec::new() }
    }
}

fn takes(hits: &[Hit], edge: u32) -> bool {
    hits.binary_search_by_key(&edge, |hit| hit.edge()).is_ok()
}

impl Worker<'_> {
    /// Runs the solutions of a job whose own run had `own_hits`. Returns the keys of the goals that
    /// they reached. This ends the job's trace.
    pub fn run_solutions(
        &mut self,
        technique: Technique,
        job: &Job,
        own_hits: &[Hit],
        mut proposals: Vec<Proposal>,
    ) -> Result<FxHashSet<u64>, Halt> {
        self.runner.invoke(&job.entry.invocation);
        let (campaign, proposer, mut duplicates) = (self.campaign, self.proposer(), Vec::new());
        if self.explorer.path_has_checksum() {
            self.repair_checksums(job, &mut proposals)?;
        }
        self.tally.of(technique).proposed += proposals.len() as u64;
        for proposal in &proposals {
            self.tally.count_parts(proposal.parts, "proposed", 1);
            self.tally.count_parts(proposal.parts, "admitted", 0);
        }
        proposals.retain(|it| campaign.seen.propose(&it.input, proposer).map(|kind| duplicates.push(kind)).is_none());
        self.tally.funnel.add_duplicates(&duplicates);

        let (affordable, mut run) = (&proposals[..proposals.len().min(campaign.runs_left())], 0);
        let reached = self.run_fresh_solutions(technique, job, own_hits, affordable, &mut run);
        self.tally.funnel.add("run", run);
        self.tally.funnel.add("dropped", proposals.len() - run);
        ENDS.into_iter().for_each(|end| self.tally.funnel.add(end, 0));
        reached
    }

    /// Counts in `run` the solutions that it gets to, also if the campaign ends in their midst.
    fn run_fresh_solutions(
        &mut self,
        technique: Technique,
        job: &Job,
        own_hits: &[Hit],
        mut waiting: &[Proposal],
        run: &mut usize,
    ) -> Result<FxHashSet<u64>, Halt> {
        let (timeout, origin) = (self.short_timeout(job.entry.duration), Origin::new(technique, Some(&job.entry)));
        let (mut reached, mut timeouts) = (FxHashSet::default(), 0);
        while !waiting.is_empty() && timeouts < MOST_TIMEOUTS {
            let inputs: Vec<&[u8]> =
                waiting.iter().take(SOLUTIONS_PER_BATCH).map(|proposal| proposal.input.as_slice()).collect();
            let observations = self.observe_candidates(&inputs, timeout)?;
            let (ran, rest) = waiting.split_at(observations.len().max(1));
            waiting = rest;
            for (proposal, observation) in ran.iter().zip(observations) {
                *run += 1;
                match observation {
                    Ok(run) => {
                        reached.extend(self.weigh(job, own_hits, proposal, &run, &origin)?.then_some(proposal.goal.key))
                    }
                    Err(Failure { outcome, mut hits }) => {
                        self.tally.funnel.add("failed", 1);
                        timeouts += usize::from(outcome == Outcome::TimedOut);
                        // The side that it aims at may be what is slow, and then it is worth a longer limit.
                        hits.extend(proposal.goal.edge().map(|edge| Hit::new(edge, 1)));
                        self.handle_fault(&proposal.input, &outcome, &hits, timeout, &origin)?;
                        self.strike(proposal, &outcome);
                    }
                }
            }
        }
        Ok(reached)
    }

    /// Repairs the solutions of open goals, while the budget lasts.
    fn repair_checksums(&mut self, job: &Job, proposals: &mut [Proposal]) -> Result<(), Halt> {
        if self.waivers.has_sites() {
            return self.repair_by_probes(job, proposals);
        }
        let ((options, limits), mut left) = (self.trace_limits(job), MOST_REPAIR_TRACES);
        for proposal in proposals.iter_mut().filter(|proposal| proposal.is_open) {
            let (traces, is_changed) =
                one_path::repair(&mut self.explorer, &mut self.runner, &mut proposal.input, (&options, &limits))?;
            self.count_executions(traces);
            self.tally.events.add("checksums_repaired", is_changed.into());
            self.tally.count_parts(Parts::CHECKSUMS, "queried", 1);
            proposal.parts |= Parts::CHECKSUMS.only_if(is_changed);
            left = left.saturating_sub(traces);
            if left == 0 {
                break;
            }
        }
        Ok(())
    }

    /// The same far more cheaply, once the tests of the checksums can be waived.
    fn repair_by_probes(&mut self, job: &Job, proposals: &mut [Proposal]) -> Result<(), Halt> {
        for proposal in proposals.iter_mut().filter(|proposal| proposal.is_open) {
            let repaired = self.repair_sums(&proposal.input, self.short_timeout(job.entry.duration))?;
            self.tally.events.add("checksums_repaired", repaired.is_some().into());
            repaired.into_iter().for_each(|repaired| proposal.input = repaired);
        }
        Ok(())
    }

    /// Admits a solution that has news, or else keeps it for `paths`. Returns whether it took its side.
    fn weigh(
        &mut self,
        job: &Job,
        own_hits: &[Hit],
        proposal: &Proposal,
        run: &Observation,
        origin: &Origin,
    ) -> Result<bool, Halt> {
        let (campaign, goal) = (self.campaign, &proposal.goal);
        let is_flipped = goal.edge().is_some_and(|edge| takes(&run.hits, edge));
        // Only a side that the job's own run never took shows for certain whether a solution flipped it.
        if goal.edge().is_some_and(|edge| !takes(own_hits, edge)) {
            self.tally.funnel.add(if is_flipped { "flipped" } else { "diverged" }, 1);
            self.tally.events.add("exact_solutions_judged", proposal.is_exact.into());
            self.tally.events.add("exact_solutions_flipped", (proposal.is_exact && is_flipped).into());
            self.judge_regions(proposal, is_flipped);
        } else {
            self.tally.funnel.add("unjudged", 1);
        }
        // A relaxed solution may have left the path anywhere, and a merged or focused trace numbers its events otherwise.
        let first_event = if proposal.is_exact && job.is_plain() { goal.event + 1 } else { 0 };
        let is_sample = origin.technique == Technique::Sampling;
        let news = self.news_to_worker(&run.hits);
        if let Some(entry) = self.consider(&proposal.input, &news, origin)? {
            if proposal.is_exact
                && proposal.is_open
                && is_flipped
                && !is_sample
                && campaign.config.uses(Technique::Sampling)
            {
                self.plan_sampling(job, goal);
            }
            self.tally.count_parts(proposal.parts, "admitted", 1);
            if entry.claim_trace() {
                self.jobs.follow_ups.push(Job::of(entry, first_event));
            }
        } else if proposal.is_exact
            && (is_flipped || goal.aim == Aim::Change)
            && !is_sample
            && campaign.config.uses(Technique::Paths)
        {
            let solution = Some(proposal.input.as_slice().into());
            self.jobs.pool.keep(Job { solution, ..Job::of(job.entry.clone(), first_event) });
        }
        Ok(is_flipped)
    }
}
