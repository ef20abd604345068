//! Checks that a restored process runs an input as a fresh one does.

use super::{Mode, Runner};
use crate::{Batch, Executions, Limits, Outcome, RunnerError};
use std::time::Duration;
use unmaze_abi::{
    control::{Hit, Request, RequestFlags},
    link::Body,
};

/// A difference counts if this many fresh runs are all alike, and half of the restored ones are not like them.
/// So a program that varies by itself is hardly ever taken for one that differs.
const FRESH_RUNS: usize = 32;
const RESTORED_RUNS: usize = 8;

/// How a run ended, in words, and its hits.
type Conduct = (String, Vec<Hit>);

impl Runner {
    /// Whether batches run in a process that is restored after each input.
    pub fn is_restoring(&self) -> bool {
        !self.is_harness && self.restoring.is_on(self.target.restorations())
    }

    /// Whether an input runs another way in a restored process. If so, the program is forked from now on.
    pub fn differs_when_restored(&mut self, input: &[u8], limits: &Limits) -> Result<bool, RunnerError> {
        if !self.restoring.has_restored() {
            return Ok(false);
        }
        let differs = self.differs(input, limits)?;
        self.target.restorations().note_check(differs);
        Ok(differs)
    }

    /// If a check is due, makes it on a batch's first crash or its last input. A failure shows again in the next request.
    pub(super) fn fails_due_check(&mut self, batch: &Batch, executions: &Executions, limits: &Limits) -> bool {
        if !self.is_restoring() || executions.is_empty() || !self.restoring.claim_check() {
            return false;
        }
        let crashed = executions.iter().position(|execution| matches!(execution.outcome, Outcome::Crashed(_)));
        self.differs_when_restored(batch.get(crashed.unwrap_or(executions.len() - 1)), limits).unwrap_or(false)
    }

    pub(super) fn note_restorations(&mut self, request: &Request, executions: &mut Executions) {
        if request.flags & RequestFlags::ISOLATE != 0 || request.body == Body::Traced as u32 {
            return self.restoring.note_forked(executions.len());
        }
        let restored = executions.give_exit_statuses(self.memory.read());
        self.restoring.note(self.target.restorations(), executions.len(), restored);
    }

    fn differs(&mut self, input: &[u8], limits: &Limits) -> Result<bool, RunnerError> {
        let Some(fresh) = self.conduct(input, 1, true, limits)?.pop() else { return Ok(false) };
        let mut unlike = |count, is_fresh| {
            let runs = self.conduct(input, count, is_fresh, limits)?;
            Ok::<_, RunnerError>((runs.len() == count).then(|| runs.iter().filter(|run| **run != fresh).count()))
        };
        // The second run is the first that surely follows another.
        Ok(unlike(2, false)? > Some(0)
            && unlike(2, true)? == Some(0)
            && unlike(RESTORED_RUNS, false)? >= Some(RESTORED_RUNS / 2)
            && unlike(FRESH_RUNS, true)? == Some(0))
    }

    /// Runs an input `count` times. It stops at a run that passes a limit, which shows nothing.
    fn conduct(
        &mut self,
        input: &[u8],
        count: usize,
        is_fresh: bool,
        limits: &Limits,
    ) -> Result<Vec<Conduct>, RunnerError> {
        let (mut batch, mut runs) = (Batch::default(), Vec::new());
        batch.push(input);
        while runs.len() < count {
            let mut request = self.request(&batch, Mode::FAST, RequestFlags::ALL_HITS, limits, Duration::ZERO);
            request.flags = request.flags & !RequestFlags::ISOLATE | if is_fresh { RequestFlags::ISOLATE } else { 0 };
            let executions = self.serve(&batch, request, limits.timeout.saturating_mul(2))?;
            let has_ended = |outcome: &Outcome| !matches!(outcome, Outcome::TimedOut | Outcome::OutOfMemory);
            let Some(run) = executions.iter().next().filter(|run| has_ended(run.outcome)) else { break };
            runs.push((run.outcome.to_string(), run.hits.to_vec()));
        }
        Ok(runs)
    }
}
