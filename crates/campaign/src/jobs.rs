//! The inputs that wait for a worker to trace them.

use crate::{
    backing_off::BackOff,
    corpus::{Backlog, Entry},
    focusing::Survey,
    retrying::Retrying,
    sampling::Solved,
};
use std::{collections::VecDeque, ops::Range, sync::Arc};
use unmaze_concolic::Goal;

/// The pool holds this many bytes, counting this much more for each input.
const POOL_BYTES: usize = 16 << 20;
const JOB_OVERHEAD_BYTES: usize = 1 << 10;

/// When a goal on a covered side counts as one that has been solved before.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sameness {
    /// Always.
    OpenOnly,
    /// Under the same callers, and in the same bucket of visits.
    Context,
    /// After the same sides, in any order.
    Path,
    /// After the same last side.
    Pair,
    /// In the same round of its loop.
    Round,
}

impl Sameness {
    pub fn key(self, goal: &Goal) -> Option<u64> {
        match self {
            Self::OpenOnly => None,
            Self::Context => Some(goal.key_in_context()),
            Self::Path => Some(goal.key_on_path()),
            Self::Pair => Some(goal.key_in_pair()),
            Self::Round => Some(goal.key_in_round()),
        }
    }
}

/// An input to trace.
#[derive(Clone)]
pub(crate) struct Job {
    /// The input itself, or the nearest admitted one that it comes from.
    pub entry: Arc<Entry>,
    /// The input, unless it is the entry's.
    pub solution: Option<Arc<[u8]>>,
    /// The events before this are those of a path that has been solved.
    pub first_event: u32,
    /// Whether it gets the larger limits of a second trace.
    pub is_long: bool,
    /// Whether its trace merges paths.
    pub is_merged: bool,
    /// The only bytes that its trace labels, if there are any.
    pub focus: Arc<[Range<u32>]>,
    pub sameness: Sameness,
}

impl Job {
    pub fn of(entry: Arc<Entry>, first_event: u32) -> Self {
        Self {
            entry,
            solution: None,
            first_event,
            is_long: false,
            is_merged: false,
            focus: Arc::default(),
            sameness: Sameness::Context,
        }
    }

    /// Whether its events are numbered as in a plain trace of its input.
    pub fn is_plain(&self) -> bool {
        !self.is_merged && self.focus.is_empty()
    }

    /// Names the way to a goal of its trace. A trace has no terms for bytes past the end, so the length is part of that.
    pub fn prefix_of(&self, goal: &Goal) -> u64 {
        goal.prefix.wrapping_add(self.input().len() as u64)
    }

    pub fn input(&self) -> &[u8] {
        self.solution.as_deref().unwrap_or(&self.entry.bytes)
    }
}

#[derive(Default)]
pub(crate) struct Jobs {
    pub to_trace: Backlog,
    /// Admitted solutions, which go before all else.
    pub follow_ups: Vec<Job>,
    /// Inputs whose first trace was cut short.
    pub long: Vec<Job>,
    pub pool: Pool,
    /// The entries that `paths` has yet to start from.
    pub to_vary: Backlog,
    /// What it goes on with when those run dry: the entries once more for each, and the winners of features.
    pub to_pair: Backlog,
    pub to_count: Backlog,
    pub winners: Pool,
    pub to_merge: Backlog,
    pub back_off: BackOff,
    pub retrying: Retrying,
    pub surveys: Vec<Survey>,
    pub focused: Vec<Job>,
    pub to_sample: Vec<Solved>,
}

impl Jobs {
    pub fn learn_of(&mut self, entry: &Entry) {
        self.to_trace.push(entry);
        self.to_vary.push(entry);
        if entry.novelty.edges > 0 {
            [&mut self.to_merge, &mut self.to_pair, &mut self.to_count].into_iter().for_each(|it| it.push(entry));
        }
    }

    pub fn has_variant(&self) -> bool {
        let has_entry = [&self.to_vary, &self.to_pair, &self.to_count].iter().any(|backlog| !backlog.is_empty());
        has_entry || !self.pool.is_empty() || !self.winners.is_empty()
    }

    /// The next job of `paths`.
    pub fn next_variant(&mut self, entries: &[Arc<Entry>]) -> Option<Job> {
        let from = |backlog: &mut Backlog, sameness| {
            Some(Job { sameness, ..Job::of(entries[backlog.pop()?.0 as usize].clone(), 0) })
        };
        (self.pool.take().map(|job| Job { sameness: Sameness::Path, ..job }))
            .or_else(|| from(&mut self.to_vary, Sameness::Path))
            .or_else(|| from(&mut self.to_pair, Sameness::Pair))
            .or_else(|| from(&mut self.to_count, Sameness::Round))
            .or_else(|| self.winners.take())
    }
}

/// Solutions that took their side and brought no coverage. The newest is taken first, and the
/// oldest is dropped.
#[derive(Default)]
pub(crate) struct Pool {
    jobs: VecDeque<Job>,
    bytes: usize,
}

impl Pool {
    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn keep(&mut self, job: Job) {
        self.bytes += job.input().len() + JOB_OVERHEAD_BYTES;
        self.jobs.push_back(job);
        while self.bytes > POOL_BYTES
            && let Some(oldest) = self.jobs.pop_front()
        {
            self.bytes -= oldest.input().len() + JOB_OVERHEAD_BYTES;
        }
    }

    pub fn peek(&self) -> Option<&Job> {
        self.jobs.back()
    }

    pub fn take(&mut self) -> Option<Job> {
        self.jobs.pop_back().inspect(|job| self.bytes -= job.input().len() + JOB_OVERHEAD_BYTES)
    }
}
