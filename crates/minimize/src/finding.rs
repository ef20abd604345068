//! Finds a smaller test case with the same finding.

use crate::{Examined, Examiner, MinimizeError, shrink};
use std::{panic, thread, time::Duration};
use unmaze_case::{Case, Invocation};
use unmaze_runner::Runner;
use unmaze_store::Finding;

/// A candidate for a crash may take this many times as long as the crash did, and at least the floor.
const SLOWDOWN: u32 = 10;
const FLOOR: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub struct Shrunk {
    pub case: Case,
    /// As that case shows it.
    pub finding: Finding,
    pub executions: u64,
    /// False if a stop came first. The case is then the smallest so far.
    pub is_complete: bool,
}

/// What of a case may get smaller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shrinking {
    Bytes,
    BytesAndInvocation,
}

/// Shrinks a case that fails. Every step is run in a fresh process, and must give a finding of the same group with
/// the same summary. For a case that does not fail, the inner error is how it ended.
pub fn shrink_finding(
    examiner: &Examiner,
    case: Case,
    what: Shrinking,
) -> Result<Result<Shrunk, Examined>, MinimizeError> {
    let mut runners = vec![examiner.start()?];
    let first = examiner.examine(&mut runners[0], &case, examiner.limits.timeout)?;
    let Some(finding) = first.fault.clone() else { return Ok(Err(first)) };
    let limit = examiner.limits.timeout;
    let timeout = if finding.is_hang() { limit } else { (first.duration * SLOWDOWN).max(FLOOR).min(limit) };
    let (mut search, mut case) = (Search { examiner, runners, timeout, finding, executions: 1 }, case);
    let is_complete = match search.shrink(&mut case, what) {
        Err(error) if error.is_stop() => false,
        done => done.map(|()| true)?,
    };
    Ok(Ok(Shrunk { case, finding: search.finding, executions: search.executions, is_complete }))
}

struct Search<'a> {
    examiner: &'a Examiner,
    runners: Vec<Runner>,
    timeout: Duration,
    finding: Finding,
    executions: u64,
}

impl Search<'_> {
    fn shrink(&mut self, Case { bytes, invocation }: &mut Case, what: Shrinking) -> Result<(), MinimizeError> {
        while self.runners.len() < self.examiner.jobs {
            self.runners.push(self.examiner.start()?);
        }
        let droppable = if what == Shrinking::Bytes { 0 } else { invocation.words().count() };
        for dropped in (0..droppable).rev() {
            let words = invocation.words().enumerate().filter(|(index, _)| *index != dropped);
            let fewer = Invocation::new(words.map(|(_, word)| word));
            if self.first_alike(std::slice::from_ref(bytes), &fewer)?.is_some() {
                *invocation = fewer;
            }
        }
        shrink(bytes, self.runners.len(), |candidates| self.first_alike(candidates, invocation))
    }

    /// Runs each candidate on a runner of its own, and gives the first that has the finding.
    fn first_alike(&mut self, candidates: &[Vec<u8>], invocation: &Invocation) -> Result<Option<usize>, MinimizeError> {
        let (examiner, timeout) = (self.examiner, self.timeout);
        let examine = |(runner, bytes): (&mut Runner, &Vec<u8>)| {
            examiner.examine(runner, &Case { bytes: bytes.clone(), invocation: invocation.clone() }, timeout)
        };
        let mut pairs = self.runners.iter_mut().zip(candidates);
        let runs: Vec<_> = thread::scope(|scope| {
            let own = pairs.next();
            let others: Vec<_> =
                pairs.map(|pair| thread::Builder::new().spawn_scoped(scope, move || examine(pair))).collect();
            let others = others.into_iter().map(|other| {
                other.map_err(MinimizeError::Thread)?.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
            });
            own.map(examine).into_iter().chain(others).collect()
        });
        self.executions += runs.len() as u64;
        for (index, run) in runs.into_iter().enumerate() {
            let is_alike =
                |fault: &Finding| fault.signature == self.finding.signature && fault.summary == self.finding.summary;
            if let Some(fault) = run?.fault.filter(is_alike) {
                self.finding = fault;
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}
