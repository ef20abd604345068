//! Finds a smaller test case with the same finding.

use crate::{Examined, Examiner, MinimizeError, examiner::AnyRunner, shrink};
use std::{panic, thread, time::Duration};
use unmaze_campaign::{builds::Depth, drop_needless};
use unmaze_case::{Invocation, Reproducer};
use unmaze_store::Finding;

/// A candidate for a crash may take this many times as long as the crash did, and at least the floor.
const SLOWDOWN: u32 = 10;
const FLOOR: Duration = Duration::from_millis(250);
/// The earlier inputs are made smaller too, if there are no more than this.
const MOST_SHRUNK_EARLIER: usize = 16;

#[derive(Debug)]
pub struct Shrunk {
    pub reproducer: Reproducer,
    /// As that shows it.
    pub finding: Finding,
    pub executions: u64,
    /// False if a stop came first. The case is then the smallest so far.
    pub is_complete: bool,
}

/// What of a case may get smaller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shrinking {
    Bytes,
    /// Also its invocation, and the inputs before it.
    All,
}

/// Shrinks a case that fails. Every step is run in a fresh process, and must give a finding of the same group with
/// the same summary and severity. For a case that does not fail, the inner error is how it ended.
pub fn shrink_finding(
    examiner: &Examiner,
    mut reproducer: Reproducer,
    what: Shrinking,
) -> Result<Result<Shrunk, Examined>, MinimizeError> {
    let (mut runners, limit) = (vec![examiner.start()?], examiner.limits.timeout);
    let first = examiner.examine(&mut runners[0], &reproducer, limit, Depth::Full)?;
    let Some(finding) = first.fault().cloned() else { return Ok(Err(first)) };
    let timeout = if finding.is_hang() { limit } else { (first.duration * SLOWDOWN).max(FLOOR).min(limit) };
    let depth = if finding.kind == Finding::LEAK { Depth::Leaks } else { Depth::Faults };
    let mut search = Search { examiner, runners, timeout, depth, finding, executions: 1 };
    let is_complete = match search.shrink(&mut reproducer, what) {
        Err(error) if error.is_stop() => false,
        done => done.map(|()| true)?,
    };
    Ok(Ok(Shrunk { reproducer, finding: search.finding, executions: search.executions, is_complete }))
}

struct Search<'a> {
    examiner: &'a Examiner,
    runners: Vec<AnyRunner>,
    timeout: Duration,
    depth: Depth,
    finding: Finding,
    executions: u64,
}

impl Search<'_> {
    fn shrink(&mut self, best: &mut Reproducer, what: Shrinking) -> Result<(), MinimizeError> {
        while self.runners.len() < self.examiner.jobs {
            self.runners.push(self.examiner.start()?);
        }
        if what == Shrinking::All {
            self.drop_words(best)?;
            self.drop_earlier(best)?;
        }
        self.shrink_part(best, |it| &mut it.case.bytes)?;
        if what == Shrinking::All && best.earlier.len() <= MOST_SHRUNK_EARLIER {
            (0..best.earlier.len()).try_for_each(|index| self.shrink_part(best, |it| &mut it.earlier[index]))?;
        }
        if self.finding.kind == Finding::SANITIZER {
            self.depth = Depth::Full;
            self.first_alike(std::slice::from_ref(best))?;
        }
        Ok(())
    }

    fn drop_words(&mut self, best: &mut Reproducer) -> Result<(), MinimizeError> {
        // The schedule comes last. Without it, a run would fail only by chance.
        let invocation = &best.case.invocation;
        for dropped in (0..invocation.words().count() - usize::from(invocation.schedule().is_some())).rev() {
            let words = best.case.invocation.words().enumerate().filter(|(index, _)| *index != dropped);
            let mut fewer = best.clone();
            fewer.case.invocation = Invocation::new(words.map(|(_, word)| word));
            if self.first_alike(std::slice::from_ref(&fewer))?.is_some() {
                *best = fewer;
            }
        }
        Ok(())
    }

    fn drop_earlier(&mut self, best: &mut Reproducer) -> Result<(), MinimizeError> {
        let all = std::mem::take(&mut best.earlier);
        let mut kept: Vec<&Vec<u8>> = all.iter().collect();
        let dropped = drop_needless(&mut kept, |fewer| {
            let candidate = Reproducer { earlier: fewer.iter().copied().cloned().collect(), case: best.case.clone() };
            self.first_alike(&[candidate]).map(|index| index.is_some())
        });
        best.earlier = kept.into_iter().cloned().collect();
        dropped
    }

    fn shrink_part(
        &mut self,
        best: &mut Reproducer,
        part: impl Fn(&mut Reproducer) -> &mut Vec<u8>,
    ) -> Result<(), MinimizeError> {
        let mut bytes = std::mem::take(part(best));
        let with = |bytes: &Vec<u8>| {
            let mut candidate = best.clone();
            part(&mut candidate).clone_from(bytes);
            candidate
        };
        let shrunk =
            shrink(&mut bytes, self.runners.len(), |all| self.first_alike(&all.iter().map(with).collect::<Vec<_>>()));
        *part(best) = bytes;
        shrunk
    }

    /// Runs each candidate on a runner of its own, and gives the first that has the finding.
    fn first_alike(&mut self, candidates: &[Reproducer]) -> Result<Option<usize>, MinimizeError> {
        let (examiner, timeout, depth) = (self.examiner, self.timeout, self.depth);
        let examine =
            |(runner, candidate): (&mut AnyRunner, &Reproducer)| examiner.examine(runner, candidate, timeout, depth);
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
            let (run, old) = (run?, &self.finding);
            let is_alike = |new: &&Finding| {
                (&new.signature, &new.summary, new.evidence.severity)
                    == (&old.signature, &old.summary, old.evidence.severity)
            };
            if let Some(fault) = run.faults().find(is_alike) {
                self.finding = fault.clone();
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}
