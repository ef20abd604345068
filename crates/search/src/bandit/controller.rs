//! Sets the share of concolic work, by how its yield compares with that of all other work.
//!
//! Finds come in bursts. So it takes more to enter a stance than to stay in it, and each is held for a while.

use crate::recent::{self, Recent};

/// Solving is raised when it yields this many times what the rest does, and lowered at the reciprocal.
const ENTERING_ADVANTAGE: f64 = 3.0;
const STAYING_ADVANTAGE: f64 = 1.5;
/// Each side counts as having brought this much at the rate of both together.
const PRIOR_GAIN: f64 = 2.0;
/// A stance is held for at least this part of the evidence's half-life.
const DWELL: f64 = 0.5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stance {
    Low,
    #[default]
    Even,
    High,
}

impl Stance {
    /// The factor on the odds of solving against other work, and the most that solving may get.
    pub(super) fn terms(self) -> (f64, f64) {
        match self {
            Self::Low => (0.6, 0.15),
            Self::Even => (1.0, 0.6),
            Self::High => (1.5, 0.75),
        }
    }
}

#[derive(Default)]
pub(super) struct Controller {
    pub stance: Stance,
    solving: Recent,
    other: Recent,
    /// The age at which the stance was taken.
    since: f64,
}

impl Controller {
    pub fn record(&mut self, is_solving: bool, seconds: f64, gain: f64, kept: f64) {
        self.solving.fade(kept);
        self.other.fade(kept);
        if is_solving { &mut self.solving } else { &mut self.other }.add(seconds, gain);
    }

    /// When nothing is being found, that solving finds nothing is no reason to keep it low.
    pub fn review(&mut self, age: f64, is_stalled: bool) {
        if age - self.since < DWELL * recent::half_life(age) {
            return;
        }
        let mut both = self.solving;
        both.add(self.other.seconds, self.other.gain);
        let relative = |side: Recent| (side.gain + PRIOR_GAIN) / (side.seconds * both.rate() + PRIOR_GAIN);
        let advantage = relative(self.solving) / relative(self.other);
        let bar = |stance| if self.stance == stance { STAYING_ADVANTAGE } else { ENTERING_ADVANTAGE };
        let stance = if advantage > bar(Stance::High) {
            Stance::High
        } else if advantage * bar(Stance::Low) < 1.0 && !is_stalled {
            Stance::Low
        } else {
            Stance::Even
        };
        if stance != self.stance {
            (self.stance, self.since) = (stance, age);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_advantage_keeps_whichever_stance_came_before_it() {
        let (mut controller, mut age) = (Controller::default(), 0.0);
        let mut stance_at = |advantage: f64, is_stalled| {
            for _ in 0..20 {
                age += recent::half_life(age) / 2.0;
                controller.record(true, 1.0, 100.0 * advantage, 0.5);
                controller.record(false, 1.0, 100.0, 1.0);
                controller.review(age, is_stalled);
            }
            controller.stance
        };
        let stances = [2.0, 4.0, 2.0, 1.2, 0.5, 0.2, 0.5, 0.8].map(|advantage| stance_at(advantage, false));
        use Stance::{Even, High, Low};
        assert_eq!(stances, [Even, High, High, Even, Even, Low, Low, Even]);
        assert_eq!([false, true].map(|is_stalled| stance_at(0.1, is_stalled)), [Low, Even]);
    }

    #[test]
    fn a_stance_is_held_through_a_burst() {
        let mut controller = Controller::default();
        controller.record(false, 1.0, 100.0, 1.0);
        controller.record(true, 1.0, 0.0, 1.0);
        controller.review(2.0, false);
        controller.record(true, 0.01, 1000.0, 1.0);
        controller.review(2.01, false);
        assert_eq!(controller.stance, Stance::Low);
        controller.review(2.3, false);
        assert_eq!(controller.stance, Stance::High);
    }
}
