//! Concolic work in a campaign: which input is traced next, and which of its goals are solved.
//!
//! `concolic` traces each admitted input, and solves the sides that no one has covered with the
//! cheap stages. `paths` follows solutions that flipped their branch and brought no coverage.
//! `merging` looks for goals that depend on the input only through earlier branches. What they
//! leave goes to `retry`, `focus` and `sampling`, which have files of their own.

use crate::{
    Technique,
    campaign::{Campaign, lock},
    error::Halt,
    jobs::{Job, Sameness},
    recording,
    solutions::Proposal,
    tuning::Knob,
    worker::Worker,
};
use rustc_hash::FxHashMap;
use std::{collections::BTreeSet, time::Duration};
use unmaze_abi::{control::Hit, trace::TraceFeatures};
use unmaze_concolic::{Aim, Explorer, Goal, Recording, Solution, goals};
use unmaze_runner::{Limits, Outcome, Trace, TraceOptions};
use unmaze_search::{Acquaintance, Attempt};
use unmaze_solver::{Budget, Query, Verdict};

/// The nodes of a first trace, and of a second one for an input that needs more.
const NODE_LIMITS: [usize; 2] = [1 << 18, 1 << 22];
/// A trace may take this many times as long as the input's run, and at least the floor.
const TRACE_SLOWDOWN: u32 = 100;
const TRACE_FLOOR: Duration = Duration::from_millis(250);
/// What a counted clock takes one query to cost.
const NOMINAL_QUERY: Duration = Duration::from_micros(30);
pub(crate) const CLAIM_TIME: Duration = Duration::from_secs(30);

/// An open goal is tried at its visits in one trace until this many are solved.
const SOLUTIONS_OF_AN_OPEN_GOAL: u32 = 2;
const DENSE_VISITS: u32 = 6;

/// Where a goal was seen.
#[derive(Clone)]
pub(crate) struct Witness {
    pub job: Job,
    pub goal: Goal,
}

/// Whether no run has done what a goal aims at. A fault is never covered; its claims back off. A goal that leads to a
/// finding is given up.
pub(crate) fn is_open(campaign: &Campaign, goal: &Goal) -> bool {
    match goal.aim {
        _ if campaign.strikes.is_given_up(goal, true) => false,
        Aim::Side { edge, .. } => campaign.coverage.known(edge) == 0,
        Aim::Fault => campaign.config.switches.seeks_faults,
        Aim::Change => false,
    }
}

/// What became of one claimed goal in one trace.
#[derive(Default)]
pub(crate) struct Progress {
    solved: u32,
    too_hard: Option<Goal>,
}

impl Progress {
    fn keep_for_retry(&mut self, goal: &Goal) {
        self.too_hard = self.too_hard.or(Some(*goal).filter(|_| self.solved == 0));
    }
}

impl Worker<'_> {
    pub fn has_solving_work(&self, technique: Technique) -> bool {
        let jobs = &self.jobs;
        self.campaign.config.uses(technique)
            && self.may_trace()
            && match technique {
                Technique::Concolic => !jobs.follow_ups.is_empty() || !jobs.to_trace.is_empty(),
                Technique::Retry => self.has_retry_work(),
                Technique::Focus => !jobs.surveys.is_empty() || !jobs.focused.is_empty(),
                Technique::Sampling => !jobs.to_sample.is_empty(),
                Technique::Merging => !jobs.to_merge.is_empty(),
                _ => jobs.has_variant(),
            }
    }

    /// A slice of `concolic`.
    pub fn solve_next_entry(&mut self) -> Result<(), Halt> {
        let job = self.jobs.follow_ups.pop().or_else(|| {
            let untraced = std::iter::from_fn(|| self.jobs.to_trace.pop())
                .find(|&index| self.entries[index.0 as usize].claim_trace());
            Some(Job::of(self.entries[untraced?.0 as usize].clone(), 0))
        });
        job.map_or(Ok(()), |job| self.solve_path(Technique::Concolic, &job))
    }

    /// A slice of `paths`.
    pub fn solve_next_variant(&mut self) -> Result<(), Halt> {
        let job = self.jobs.next_variant(&self.entries);
        job.map_or(Ok(()), |job| self.solve_path(Technique::Paths, &job))
    }

    /// A slice of `merging`.
    pub fn solve_next_merged(&mut self) -> Result<(), Halt> {
        let entry = self.jobs.to_merge.pop().map(|index| self.entries[index.0 as usize].clone());
        entry.map_or(Ok(()), |entry| self.solve_path(Technique::Merging, &Job { is_merged: true, ..Job::of(entry, 0) }))
    }

    /// The limits of a job's traces.
    pub fn trace_limits(&self, job: &Job) -> (TraceOptions, Limits) {
        let config = &self.campaign.config;
        let (max_nodes, features) = (
            NODE_LIMITS[usize::from(job.is_long)],
            config.switches.trace_features | if job.is_merged { TraceFeatures::MERGING } else { 0 },
        );
        let options = TraceOptions {
            focus: job.focus.to_vec(),
            denied_regions: if job.is_merged {
                lock(&self.campaign.denylist).edges(&self.campaign.program)
            } else {
                Vec::new()
            },
            ..TraceOptions::with_nodes(max_nodes, features)
        };
        let timeout = (job.entry.duration * TRACE_SLOWDOWN).max(TRACE_FLOOR).min(config.long_timeout());
        (
            options,
            self.campaign.limits(if self.clock.is_counted() || job.is_long { config.long_timeout() } else { timeout }),
        )
    }

    pub fn trace(&mut self, job: &Job) -> Result<Trace, Halt> {
        let (options, limits) = self.trace_limits(job);
        self.runner.invoke(&job.entry.invocation);
        let trace = self.runner.trace(job.input(), &options, &limits)?;
        self.count_executions(1);
        self.catch_up()?;
        self.tally.events.add("traces", 1);
        self.tally.events.add("truncated_traces", trace.is_truncated().into());
        // The input has ended well in the fast body, so this is our fault and no finding.
        self.tally.events.add("crashed_traces", matches!(trace.outcome, Outcome::Crashed(_)).into());
        Ok(trace)
    }

    /// Traces an input, and solves its goals with the cheap stages.
    pub fn solve_path(&mut self, technique: Technique, job: &Job) -> Result<(), Halt> {
        let (campaign, trace) = (self.campaign, self.trace(job)?);
        let recording = recording(job.input(), &trace);
        if trace.is_truncated()
            && technique == Technique::Concolic
            && job.sameness == Sameness::Context
            && job.entry.novelty.edges > 0
        {
            self.jobs.long.push(Job { is_long: true, ..job.clone() });
            if campaign.config.uses(Technique::Focus) {
                self.plan_survey(job, &recording, &trace.hits);
            }
        }
        let (goals, claimed) = self.choose_goals(job, &recording);
        if goals.is_empty() {
            return Ok(());
        }
        if self.claims_first() {
            self.park((technique, job), (&recording, &trace.hits), goals, claimed);
            return Ok(());
        }
        self.solve_chosen((technique, job), (&recording, &trace.hits), &goals, claimed)
    }

    /// Solves some goals of a trace, whose run had these hits, and settles the open ones that were `claimed`.
    pub fn solve_chosen(
        &mut self,
        (technique, job): (Technique, &Job),
        (recording, hits): (&Recording, &[Hit]),
        goals: &[Goal],
        mut claimed: FxHashMap<u64, Progress>,
    ) -> Result<(), Halt> {
        let campaign = self.campaign;
        self.explorer.begin(recording);
        let time = Duration::from_millis(self.knob(Knob::PassMillis) as u64);
        let deadline = self.clock.now() + if job.is_long { time * 8 } else { time };
        let (mut proposals, mut late) = (Vec::new(), Vec::new());
        for goal in goals {
            let (progress, is_late) = (claimed.get_mut(&goal.key), self.clock.now() > deadline);
            late.extend((is_late && progress.is_some()).then_some(*goal));
            if is_late
                || campaign.stop.is_raised()
                || progress.as_ref().is_some_and(|progress| progress.solved >= SOLUTIONS_OF_AN_OPEN_GOAL)
                || self.backs_off(goal)
            {
                self.tally.funnel.add("skipped_for_budget", 1);
                // Late goals would otherwise be passed over in every trace of a long path.
                progress.into_iter().for_each(|progress| progress.keep_for_retry(goal));
                continue;
            }
            let budget = if progress.is_some() { Budget::CHEAP } else { Budget::CHEAP.exact_only() };
            let solution = self.solve_goal(job, recording, goal, budget, &mut proposals)?;
            match solution.verdict {
                Verdict::Sat => self.jobs.back_off.note_solution(goal.key),
                Verdict::Unknown if solution.wants_more_time && solution.patch.is_none() => {
                    self.jobs.back_off.note_failure(goal.key)
                }
                _ => {}
            }
            match (solution.verdict, progress) {
                (Verdict::Sat, Some(progress)) => progress.solved += 1,
                (Verdict::Unknown, Some(progress)) if solution.wants_more_time => progress.keep_for_retry(goal),
                _ => {}
            }
        }
        self.find_regions(job, recording, &mut proposals);
        let parts = self.split_trace(job, recording, &late);
        let reached = self.run_solutions(technique, job, hits, proposals)?;
        let mut claimed: Vec<_> = claimed.into_iter().collect();
        // The frontier takes the newest first, and a goal early in the path has the smallest query.
        claimed.sort_by_key(|(key, progress)| std::cmp::Reverse((progress.too_hard.map(|goal| goal.event), *key)));
        let attempt = |(key, progress): (u64, Progress)| match progress
            .too_hard
            .filter(|_| campaign.config.uses(Technique::Retry))
        {
            _ if reached.contains(&key) => (key, Attempt::Reached),
            Some(goal) => (key, Attempt::TooHard(Witness { job: job.clone(), goal }, self.rank_of(&goal, hits))),
            None => (key, Attempt::Missed),
        };
        let attempts: Vec<_> = claimed.into_iter().map(attempt).collect();
        let mut frontier = lock(&campaign.frontier);
        attempts.into_iter().for_each(|(key, attempt)| frontier.settle(key, attempt));
        drop(frontier);
        self.hand_out(parts);
        Ok(())
    }

    /// Whether a goal is passed over this time, since it has come to nothing too often.
    fn backs_off(&mut self, goal: &Goal) -> bool {
        if !self.campaign.config.switches.backs_off {
            return false;
        }
        let skips = self.jobs.back_off.skips(goal.key);
        self.tally.part("back-off").add("passed_over", skips.into());
        skips
    }

    /// The goals to solve, in the order of their events, and the open ones among them, now claimed.
    fn choose_goals(&mut self, job: &Job, recording: &Recording) -> (Vec<Goal>, FxHashMap<u64, Progress>) {
        let campaign = self.campaign;
        let (mut chosen, mut visits) = (Vec::new(), FxHashMap::<u64, u32>::default());
        let (mut seen, mut covered) = (0, 0);
        let (most_visits, most_covered) = (self.knob(Knob::Visits) as u32, self.knob(Knob::CoveredGoals));
        let most_covered = self.covered_goals_to_choose(most_covered);
        goals::each(recording, &campaign.program, |mut goal| {
            // What is out of reach on one path may be in reach on merged ones, so they back off apart.
            goal.key = if job.is_merged { !goal.key } else { goal.key };
            if goal.event < job.first_event {
                return;
            }
            seen += 1;
            if is_open(campaign, &goal) {
                let count = visits.entry(goal.key).or_default();
                if *count < most_visits && (*count == 0 || goal.is_sampled(DENSE_VISITS)) {
                    *count += 1;
                    chosen.push(goal);
                }
            } else if covered < most_covered
                && goal.aim != Aim::Fault
                && ![true, false].iter().any(|&is_open| campaign.strikes.is_given_up(&goal, is_open))
                && job.is_plain()
                && job.sameness.key(&goal).is_some_and(|key| campaign.tried.insert(key))
            {
                covered += 1;
                chosen.push(goal);
            }
        });
        let (wanted, now) = (chosen.len(), campaign.age());
        let forgiven = self.drop_repeats(job, &mut chosen, |goal| visits.contains_key(&goal.key));
        let open: BTreeSet<u64> = chosen.iter().map(|goal| goal.key).filter(|key| visits.contains_key(key)).collect();
        let mut frontier = lock(&campaign.frontier);
        forgiven.into_iter().for_each(|key| frontier.forgive(key));
        let claimed: FxHashMap<u64, Progress> = open
            .into_iter()
            .filter(|&key| frontier.claim(key, now, now + CLAIM_TIME))
            .map(|key| (key, Progress::default()))
            .collect();
        drop(frontier);
        // A goal that has backed off still gets one try on each path that was made on purpose.
        let is_new_here =
            |goal: &Goal| job.solution.is_some() && goal.visit == 0 && campaign.tried.insert(goal.key_on_path());
        chosen.retain(|goal| claimed.contains_key(&goal.key) || !visits.contains_key(&goal.key) || is_new_here(goal));
        self.tally.funnel.add("seen", seen);
        self.tally.funnel.add("skipped_as_covered", seen - wanted);
        self.tally.funnel.add("skipped_for_budget", 0);
        self.tally.funnel.add("skipped_as_claimed", wanted - chosen.len());
        (chosen, claimed)
    }

    fn tells_prefixes(&self, job: &Job) -> bool {
        job.focus.is_empty() && self.campaign.config.uses(Technique::Prefixes)
    }

    /// Drops the open goals that have been tried under their prefix. Returns the keys of those that
    /// must not back off, since they have new callers or lie on a route to a target.
    fn drop_repeats(&mut self, job: &Job, goals: &mut Vec<Goal>, is_open: impl Fn(&Goal) -> bool) -> Vec<u64> {
        let (prefixes, before) = (self.tells_prefixes(job).then(|| lock(&self.campaign.prefixes)), goals.len());
        let (mut forgiven, mut new_contexts) = (Vec::new(), 0);
        goals.retain(|goal| {
            let known = prefixes.as_ref().filter(|_| is_open(goal));
            let acquaintance =
                known.map(|known| known.acquaintance(goal.key, job.prefix_of(goal), goal.context.into()));
            let is_new = acquaintance == Some(Acquaintance::NewContext);
            new_contexts += usize::from(is_new);
            let is_on_route = is_open(goal) && goal.edge().is_some_and(|edge| self.outlook.pull(edge) > 0.0);
            forgiven.extend((is_new || is_on_route).then_some(goal.key));
            acquaintance != Some(Acquaintance::SamePrefix)
        });
        if prefixes.is_some() {
            self.tally.part("prefixes").add("repeats_skipped", before - goals.len());
            self.tally.part("prefixes").add("new_contexts", new_contexts);
        }
        forgiven
    }

    pub fn solve_goal(
        &mut self,
        job: &Job,
        recording: &Recording,
        goal: &Goal,
        budget: Budget,
        proposals: &mut Vec<Proposal>,
    ) -> Result<Solution, Halt> {
        let mut solution = self.explorer.solve(recording, &self.campaign.program, goal, budget);
        self.clock.charge(NOMINAL_QUERY);
        self.note_query(job, goal);
        let parts = solution.parts;
        self.tally.count_query(solution.verdict, !solution.inputs.is_empty());
        self.tally.count_parts(parts.without_stages(), "queried", 1);
        let (is_exact, is_open) = (solution.verdict == Verdict::Sat, is_open(self.campaign, goal));
        if is_open && self.tells_prefixes(job) {
            lock(&self.campaign.prefixes).note_try(goal.key, job.prefix_of(goal), goal.context.into());
        }
        // With other bytes held still, a refutation says little of the goal.
        let is_telling = job.focus.is_empty() || solution.verdict != Verdict::Unsat;
        if let Some(edge) = goal.edge().filter(|_| is_open && is_telling) {
            self.campaign.answers.note(edge, solution.verdict, job.entry.id);
        }
        if is_open {
            self.note_hole(job, recording, goal, &solution);
        }
        proposals.extend(
            solution.inputs.drain(..).map(|input| Proposal { parts, ..Proposal::new(*goal, input, is_exact, is_open) }),
        );
        let program = &self.campaign.program;
        self.dump_query(solution.verdict, |explorer| explorer.export(recording, program, goal))?;
        Ok(solution)
    }

    /// Writes a query that got this verdict, if the campaign dumps such ones.
    pub fn dump_query(
        &mut self,
        verdict: Verdict,
        export: impl FnOnce(&mut Explorer) -> Option<Query>,
    ) -> Result<(), Halt> {
        if let Some(dump) = self.campaign.dump.as_ref().filter(|dump| dump.wants(verdict))
            && let Some(query) = export(&mut self.explorer)
        {
            self.tally.events.add("queries_dumped", dump.write(&query)?.into());
        }
        Ok(())
    }
}
