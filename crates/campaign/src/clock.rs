//! The time that a worker's choices go by.

use std::time::{Duration, Instant};

/// What a counted clock takes every execution to cost.
const NOMINAL_EXECUTION: Duration = Duration::from_micros(20);

/// Past this, news would come so late that ranks repeat each other.
const MOST_SLOWNESS_OF_TALK: u32 = 4;

/// How many workers share each core. Budgets of time and periodic chores are made for a worker with a core of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crowding(u32);

impl Crowding {
    pub(crate) const NONE: Self = Self(1);

    pub fn new(workers: u64, cores: u64) -> Self {
        Self((workers / cores.max(1)).clamp(1, u16::MAX.into()) as u32)
    }

    /// How many times less often a rank polls and sends, so that this takes no larger a part of its CPU time.
    pub fn slowness_of_talk(self) -> u32 {
        self.0.min(MOST_SLOWNESS_OF_TALK)
    }
}

pub(crate) enum Clock {
    /// It shows the worker's share of the time that has passed.
    Real(Instant, Crowding),
    /// It moves only with executions and with what is charged to it, so a campaign can be repeated.
    Counted(Duration),
}

impl Clock {
    pub fn new(is_counted: bool, crowding: Crowding) -> Self {
        if is_counted { Self::Counted(Duration::ZERO) } else { Self::Real(Instant::now(), crowding) }
    }

    pub fn is_counted(&self) -> bool {
        matches!(self, Self::Counted(_))
    }

    pub fn now(&self) -> Duration {
        match *self {
            Self::Real(start, _) => self.share_of(start.elapsed()),
            Self::Counted(now) => now,
        }
    }

    fn crowding(&self) -> u32 {
        if let Self::Real(_, Crowding(workers)) = *self { workers } else { 1 }
    }

    /// How far it moves while `passed` passes.
    pub fn share_of(&self, passed: Duration) -> Duration {
        passed / self.crowding()
    }

    /// How much time passes while it moves by `share`.
    pub fn time_for(&self, share: Duration) -> Duration {
        share.saturating_mul(self.crowding())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_on_a_crowded_core_counts_only_its_share_of_the_time() {
        let (second, clock) = (Duration::from_secs(1), |workers| Clock::new(false, Crowding::new(workers, 2)));
        assert_eq!([1, 3, 12].map(|workers| clock(workers).share_of(second * 6)), [second * 6, second * 6, second]);
        assert_eq!(clock(12).time_for(second), second * 6);
        assert_eq!(Clock::new(true, Crowding::new(12, 2)).share_of(second), second);
    }
}
