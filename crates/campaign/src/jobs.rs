//! The inputs that wait for a worker to trace them.

use crate::{
    corpus::{Backlog, Entry},
    focusing::Survey,
    retrying::Retrying,
    sampling::Solved,
};
use std::{collections::VecDeque, ops::Range, sync::Arc};

/// The pool holds this many bytes, counting this much more for each input.
const POOL_BYTES: usize = 16 << 20;
const JOB_OVERHEAD_BYTES: usize = 1 << 10;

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
}

impl Job {
    pub fn of(entry: Arc<Entry>, first_event: u32) -> Self {
        Self { entry, solution: None, first_event, is_long: false, is_merged: false, focus: Arc::default() }
    }

    /// Whether its events are numbered as in a plain trace of its input.
    pub fn is_plain(&self) -> bool {
        !self.is_merged && self.focus.is_empty()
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
    pub to_merge: Backlog,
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
            self.to_merge.push(entry);
        }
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

    pub fn take(&mut self) -> Option<Job> {
        self.jobs.pop_back().inspect(|job| self.bytes -= job.input().len() + JOB_OVERHEAD_BYTES)
    }
}
