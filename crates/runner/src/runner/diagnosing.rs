//! Runs an input in a fresh process, alone or after others, and keeps all that tells how it ended.

use super::{Mode, Runner};
use crate::{Batch, Crash, Diagnosis, Executions, Limits, Outcome, RunnerError, Scrutiny, outcome::sampled_stacks};
use std::time::Duration;
use unmaze_abi::control::RequestFlags;
use unmaze_case::Invocation;

/// How long a batch of earlier inputs goes on before the rest are offered again.
const BATCH_TIME: Duration = Duration::from_secs(10);

/// A way to run single inputs, for a program with or without our runtime.
pub trait Diagnose {
    /// Has inputs run with these arguments and variables from now on.
    fn set_invocation(&mut self, invocation: &Invocation);

    /// Runs `input` in a process that has run only `earlier`. Only a harness can be given those.
    fn diagnose_after(
        &mut self,
        earlier: &[&[u8]],
        input: &[u8],
        limits: &Limits,
        scrutiny: Scrutiny,
    ) -> Result<Diagnosis, RunnerError>;
}

impl Diagnose for Runner {
    fn set_invocation(&mut self, invocation: &Invocation) {
        self.invoke(invocation);
    }

    fn diagnose_after(
        &mut self,
        earlier: &[&[u8]],
        input: &[u8],
        limits: &Limits,
        scrutiny: Scrutiny,
    ) -> Result<Diagnosis, RunnerError> {
        if scrutiny != self.scrutiny {
            // A sanitizer reads its options once, so this takes another server.
            let twin = match self.twin.take() {
                Some(twin) => twin,
                None => Box::new(Self::start_with(&self.target, self.stop.clone(), scrutiny)?),
            };
            let twin = self.twin.insert(twin);
            twin.invoke(&self.invocation);
            return twin.diagnose_after(earlier, input, limits, scrutiny);
        }
        if earlier.is_empty() || !self.is_harness {
            return self.diagnose(input, limits);
        }
        self.recycle();
        let diagnosis = self.run_in_a_row(earlier, input, &Limits { isolate: false, ..*limits });
        self.recycle();
        self.send_known();
        diagnosis
    }
}

impl Runner {
    /// Runs one input in the fast body of a process that has run no other.
    pub fn diagnose(&mut self, input: &[u8], limits: &Limits) -> Result<Diagnosis, RunnerError> {
        let executions = self.execute_one(input, Mode::FAST, RequestFlags::ISOLATE | RequestFlags::CAPTURE, limits)?;
        Ok(self.diagnosis(&executions, 0))
    }

    fn run_in_a_row(&mut self, mut earlier: &[&[u8]], input: &[u8], limits: &Limits) -> Result<Diagnosis, RunnerError> {
        let mut batch = Batch::default();
        while let Some(first) = earlier.first() {
            batch.clear();
            if earlier.iter().take_while(|input| batch.push(input)).count() == 0 {
                return Err(RunnerError::InputTooLarge(first.len()));
            }
            let executions = self.execute(&batch, Mode::FAST, RequestFlags::CAPTURE, limits, BATCH_TIME)?;
            let ends_process = |outcome: &Outcome| !matches!(outcome, Outcome::Finished | Outcome::Rejected);
            if let Some(index) = executions.iter().position(|execution| ends_process(execution.outcome)) {
                return Ok(Diagnosis { has_ended_early: true, ..self.diagnosis(&executions, index) });
            }
            earlier = &earlier[executions.len().max(1)..];
        }
        let executions = self.execute_one(input, Mode::FAST, RequestFlags::CAPTURE, limits)?;
        Ok(self.diagnosis(&executions, 0))
    }

    pub(super) fn diagnosis(&mut self, executions: &Executions, index: usize) -> Diagnosis {
        let execution = executions.get(index);
        Diagnosis {
            outcome: execution.outcome.clone(),
            duration: execution.duration,
            hits: execution.hits.to_vec(),
            stderr: self.server.as_mut().map(|server| std::mem::take(&mut server.captured)).unwrap_or_default(),
            stacks: self.server.iter().flat_map(|_| sampled_stacks(self.memory.read(), &self.target)).collect(),
            may_leak: execution.kept_blocks > 0,
            has_ended_early: false,
        }
    }

    /// What the process of one of this runner's crashes had run before. The oldest may have been forgotten.
    pub fn inputs_before(&mut self, crash: &Crash) -> Vec<Vec<u8>> {
        self.history.get(crash.earlier.clone())
    }

    /// From now on a process is replaced before any of its inputs is forgotten.
    pub fn keep_whole_histories(&mut self) {
        self.history.keep_whole();
    }

    /// Whether a harness's process goes on after a fatal signal, which is far cheaper than a new one. All that it
    /// shows afterwards is no more than a proposal.
    pub fn dodge_crashes(&mut self, is_on: bool) {
        self.dodges_crashes = is_on;
    }
}
