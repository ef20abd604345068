//! Sets of events that hold the first few of each thread.

use crate::{EventId, ThreadId};
use smallvec::SmallVec;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Clock(SmallVec<[u32; 9]>);

impl Clone for Clock {
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Clock {
    #[inline]
    pub fn has(&self, event: EventId) -> bool {
        self.0.get(event.thread.index()).is_some_and(|&count| event.index < count)
    }

    /// Adds an event and those before it in its thread.
    pub(crate) fn add(&mut self, EventId { thread, index }: EventId) {
        self.reach(thread);
        self.0[thread.index()] = self.0[thread.index()].max(index + 1);
    }

    pub(crate) fn join(&mut self, other: &Self) {
        if let Some(last) = other.0.len().checked_sub(1) {
            self.reach(ThreadId(last as u32));
        }
        self.0.iter_mut().zip(&other.0).for_each(|(own, &count)| *own = count.max(*own));
    }

    fn reach(&mut self, thread: ThreadId) {
        if self.0.len() <= thread.index() {
            self.0.resize(thread.index() + 1, 0);
        }
    }
}
