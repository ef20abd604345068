//! The time that a worker's choices go by.

use std::time::{Duration, Instant};

/// What a counted clock takes every execution to cost.
const NOMINAL_EXECUTION: Duration = Duration::from_micros(20);

pub(crate) enum Clock {
    Real(Instant),
    /// It moves only with executions and with what is charged to it, so a campaign can be repeated.
    Counted(Duration),
}

impl Clock {
    pub fn new(is_counted: bool) -> Self {
        if is_counted { Self::Counted(Duration::ZERO) } else { Self::Real(Instant::now()) }
    }

    pub fn is_counted(&self) -> bool {
        matches!(self, Self::Counted(_))
    }

    pub fn now(&self) -> Duration {
        match *self {
            Self::Real(start) => start.elapsed(),
            Self::Counted(now) => now,
        }
    }

    /// Moves a counted clock on by what some work should cost. A real one has moved by itself.
    pub fn charge(&mut self, nominal: Duration) {
        if let Self::Counted(now) = self {
            *now += nominal;
        }
    }

    pub fn charge_executions(&mut self, count: usize) {
        self.charge(NOMINAL_EXECUTION * count as u32);
    }

    /// What an execution that was measured at `measured` counts as.
    pub fn execution(&self, measured: Duration) -> Duration {
        if self.is_counted() { NOMINAL_EXECUTION } else { measured }
    }
}
