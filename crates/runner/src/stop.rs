//! The wish to end a run, from a deadline or from any thread.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// Its clones are raised together.
#[derive(Clone, Default)]
pub struct Stop {
    raised: Arc<AtomicBool>,
    deadline: Option<Instant>,
    /// The flag of the longer run that this one is a part of.
    outer: Option<Arc<AtomicBool>>,
}

impl Stop {
    pub fn new(deadline: Option<Instant>) -> Self {
        Self { raised: Arc::default(), deadline, outer: None }
    }

    /// For a part of this run, which can end earlier without ending the rest.
    pub fn part(&self, time: Option<Duration>) -> Self {
        let deadline = time.map(|time| Instant::now() + time).into_iter().chain(self.deadline).min();
        Self { outer: Some(self.flag()), ..Self::new(deadline) }
    }

    /// A clone that also ends at `deadline`.
    pub fn until(&self, deadline: Instant) -> Self {
        Self { deadline: Some(self.deadline.map_or(deadline, |own| own.min(deadline))), ..self.clone() }
    }

    /// A signal handler may call this.
    pub fn raise(&self) {
        self.raised.store(true, Ordering::Relaxed);
    }

    /// The flag that [`Self::raise`] sets, for libraries that handle signals.
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.raised.clone()
    }

    pub fn is_raised(&self) -> bool {
        self.outer.iter().chain([&self.raised]).any(|flag| flag.load(Ordering::Relaxed))
            || self.time_left().is_some_and(|left| left.is_zero())
    }

    /// The time until the deadline, if there is one.
    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }
}
