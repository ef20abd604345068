//! `sampling`: makes many solutions of one that took a new side.
//!
//! Mutation breaks a relation between bytes, and so leaves the side again. Samples keep it, and
//! differ in the values that the code behind the branch goes on to test.

use crate::{Technique, error::Halt, jobs::Job, recording, tuning::Knob, worker::Worker};
use std::sync::Arc;
use unmaze_concolic::Goal;
use unmaze_solver::Budget;

/// One trace serves this many goals, and this many traces wait. The oldest is dropped.
const MOST_GOALS: usize = 16;
const MOST_WAITING: usize = 256;

/// A job, and those of its goals whose exact solution took a new side.
pub(crate) struct Solved {
    pub job: Job,
    goals: Vec<Goal>,
}

impl Worker<'_> {
    pub fn plan_sampling(&mut self, job: &Job, goal: &Goal) {
        let waiting = &mut self.jobs.to_sample;
        let has_same_trace = |other: &Job| {
            Arc::ptr_eq(&other.entry, &job.entry)
                && (&other.solution, &other.focus, other.is_long, other.is_merged)
                    == (&job.solution, &job.focus, job.is_long, job.is_merged)
        };
        match waiting.last_mut().filter(|last| has_same_trace(&last.job) && last.goals.len() < MOST_GOALS) {
            Some(last) => last.goals.push(*goal),
            None => {
                waiting.drain(..(waiting.len() + 1).saturating_sub(MOST_WAITING));
                waiting.push(Solved { job: job.clone(), goals: vec![*goal] });
            }
        }
    }

    /// A slice of `sampling`.
    pub fn sample(&mut self) -> Result<(), Halt> {
        let Some(Solved { job, goals }) = self.jobs.to_sample.pop() else { return Ok(()) };
        let trace = self.trace(&job)?;
        let (recording, mut proposals) = (recording(job.input(), &trace), Vec::new());
        self.explorer.begin(&recording);
        for goal in &goals {
            self.tally.funnel.add("seen", 1);
            let before = proposals.len();
            self.explorer.variations = self.knob(Knob::Samples);
            self.solve_goal(&job, &recording, goal, Budget::CHEAP.exact_only(), &mut proposals)?;
            self.explorer.variations = 0;
            self.tally.events.add("sampled_goals", usize::from(proposals.len() > before + 1));
        }
        // Like the solutions that they come from, they need their checksums put right.
        proposals.iter_mut().for_each(|proposal| proposal.is_open = true);
        self.run_solutions(Technique::Sampling, &job, &trace.hits, proposals).map(drop)
    }
}
