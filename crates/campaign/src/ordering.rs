//! `orders`: solves the open goals of a threaded run for an input and a schedule together.

use crate::{Technique, error::Halt, interleaving::Trial, jobs::Job, recording, solving::is_open, worker::Worker};
use rustc_hash::FxHashSet;
use std::time::Duration;
use unmaze_abi::trace::TraceFeatures;
use unmaze_concolic::{Aim, Goal, Orders, Recording, goals};
use unmaze_interleave::{Run, Window};
use unmaze_solver::{Budget, Verdict};

/// One run has this many goals solved, each at its first few visits.
const MOST_GOALS: usize = 16;
const VISITS_OF_A_GOAL: u32 = 4;
/// A goal is solved in this many runs, and from then on ever more rarely.
const FREE_TRIES: u32 = 2;
/// One that runs out of time is asked about again with twice as much, so many times.
const SMT_TIME: Duration = Duration::from_millis(250);
const MOST_TIMEOUTS: u32 = 7;
const NOMINAL_QUERY: Duration = Duration::from_millis(1);

/// How a goal has fared.
#[derive(Default)]
pub(crate) struct Attempts {
    offers: u32,
    /// In a row.
    timeouts: u32,
}

impl Attempts {
    fn wants_more_time(&self) -> bool {
        (1..=MOST_TIMEOUTS).contains(&self.timeouts)
    }

    fn is_due(&self) -> bool {
        self.offers <= FREE_TRIES || self.offers.is_power_of_two() || self.wants_more_time()
    }
}

impl Worker<'_> {
    /// A slice of `orders`.
    pub fn solve_orders(&mut self) -> Result<(), Halt> {
        let Some(trial) = self.interleaving.to_aim.pop_front() else { return Ok(()) };
        let (entry, invocation) = &trial;
        let window = Window::of(&self.try_threads(Technique::Orders, &entry.bytes, &trial)?);
        if window.reads.is_empty() {
            return Ok(());
        }
        let (mut options, limits) = self.trace_limits(&Job::of(entry.clone(), 0));
        // The length would be taken for that of the whole assignment, and a table's snapshot holds for one order only.
        options.features &= TraceFeatures::FLOATS;
        let watched: Vec<u32> = window.reads.iter().map(|read| read.0).collect();
        self.runner.invoke(invocation);
        let (trace, steps) = self.runner.trace_watching(&entry.bytes, &watched, &options, &limits)?;
        self.count_executions(1);
        let run = Run::new(&steps);
        let traced = Window::of(&run);
        if traced.reads != window.reads {
            self.tally.events.add("unrepeated_schedules", 1);
            return Ok(());
        }
        let orders = Orders::new(&entry.bytes, &run, &traced);
        for (input, schedule) in self.reorder_for_goals(&recording(orders.bytes(), &trace), &orders, &trial)? {
            let solved: Trial = (entry.clone(), invocation.with_schedule(schedule.as_bytes()));
            self.try_threads(Technique::Orders, &input, &solved)?;
        }
        Ok(())
    }

    fn goals_among(&mut self, recording: &Recording, orders: &Orders) -> Vec<Goal> {
        let (campaign, mut chosen, mut offered) = (self.campaign, Vec::new(), FxHashSet::default());
        goals::each(recording, &campaign.program, |goal| {
            let is_wanted = goal.aim != Aim::Change && is_open(campaign, &goal);
            if is_wanted && goal.visit < VISITS_OF_A_GOAL && orders.covers(goal.event) {
                let attempts = self.interleaving.attempts.entry(goal.key).or_default();
                attempts.offers += u32::from(offered.insert(goal.key));
                chosen.extend(attempts.is_due().then_some(goal));
            }
        });
        chosen
    }

    fn reorder_for_goals(
        &mut self,
        recording: &Recording,
        orders: &Orders,
        trial: &Trial,
    ) -> Result<Vec<(Vec<u8>, String)>, Halt> {
        let (campaign, goals) = (self.campaign, self.goals_among(recording, orders));
        if goals.is_empty() {
            return Ok(Vec::new());
        }
        let path = self.explorer.begin_orders(recording, &campaign.program, orders);
        let (mut cases, mut solved, mut queries) = (Vec::new(), FxHashSet::default(), 0);
        let mut is_unfinished = false;
        for goal in goals {
            self.check_stop()?;
            let attempts = self.interleaving.attempts.entry(goal.key).or_default();
            let budget = Budget::CHEAP.with_smt(SMT_TIME * (1 << attempts.timeouts.min(MOST_TIMEOUTS)));
            let is_due = queries < MOST_GOALS && !solved.contains(&goal.key);
            let Some(answer) = is_due.then(|| self.explorer.reorder(&path, &goal, budget)).flatten() else {
                continue;
            };
            queries += 1;
            attempts.timeouts = if answer.verdict == Verdict::Unknown { attempts.timeouts + 1 } else { 0 };
            is_unfinished |= attempts.wants_more_time() && self.explorer.has_smt();
            self.clock.charge(NOMINAL_QUERY);
            self.tally.events.add("order_queries", 1);
            self.tally.events.add("orders_solved", answer.case.is_some().into());
            solved.extend(answer.case.is_some().then_some(goal.key));
            cases.extend(answer.case);
            self.dump_query(answer.verdict, |explorer| explorer.export_order(&path, &goal))?;
        }
        self.interleaving.to_aim.extend(is_unfinished.then(|| trial.clone()));
        Ok(cases)
    }
}
