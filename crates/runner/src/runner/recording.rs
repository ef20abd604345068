//! Runs an input under its schedule, and takes back the steps that its threads made.

use super::{Mode, Runner};
use crate::{Diagnosis, Limits, RunnerError, Trace, TraceOptions, memory::first};
use unmaze_abi::turns::{MAX_WATCHED, Step};

impl Runner {
    /// An ordinary run. It has no steps unless the invocation has a schedule and the program creates a thread.
    pub fn record(&mut self, input: &[u8], limits: &Limits) -> Result<(Diagnosis, Vec<Step>), RunnerError> {
        let (executions, steps) = self.recording(&[], |runner| runner.execute_one(input, Mode::FAST, 0, limits))?;
        Ok((self.diagnosis(&executions, 0), steps))
    }

    /// A trace in which the loads with so many steps before them get labels, as if what they read followed the input.
    pub fn trace_watching(
        &mut self,
        input: &[u8],
        watched: &[u32],
        options: &TraceOptions,
        limits: &Limits,
    ) -> Result<(Trace, Vec<Step>), RunnerError> {
        self.recording(watched, |runner| runner.trace(input, options, limits))
    }

    fn recording<T>(
        &mut self,
        watched: &[u32],
        run: impl FnOnce(&mut Self) -> Result<T, RunnerError>,
    ) -> Result<(T, Vec<Step>), RunnerError> {
        self.watched = Some(watched[..watched.len().min(MAX_WATCHED)].into());
        let result = run(self);
        self.watched = None;
        let log = &self.memory.read().steps;
        Ok((result?, first(&log.steps, log.count).to_vec()))
    }
}
