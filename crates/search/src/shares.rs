//! Gives slices of CPU to techniques, by the new coverage per second that each has lately brought.

use crate::recent;
use std::time::Duration;

/// Each technique counts as having brought this much at the rate of all together.
const PRIOR_GAIN: f64 = 1.0;

/// The bounds on a technique's part of the CPU, while it and others have work.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    pub floor: f64,
    pub ceiling: f64,
}

struct Arm<T> {
    technique: T,
    share: Share,
    gain: f64,
    seconds: f64,
    /// The time that it has had, divided by its part. The arm with the least goes next.
    pass: f64,
    has_work: bool,
}

pub struct Shares<T> {
    arms: Vec<Arm<T>>,
    seconds: f64,
    /// The pass of the arm that was chosen last.
    pass: f64,
}

impl<T: Copy + PartialEq> Shares<T> {
    /// Among equals, the earlier technique goes first. Every floor must be above 0.
    pub fn new(techniques: impl IntoIterator<Item = (T, Share)>) -> Self {
        let arm = |(technique, share)| Arm { technique, share, gain: 0.0, seconds: 0.0, pass: 0.0, has_work: false };
        Self { arms: techniques.into_iter().map(arm).collect(), seconds: 0.0, pass: 0.0 }
    }

    /// The technique that is owed the next slice, among those that have work.
    pub fn choose(&mut self, mut has_work: impl FnMut(T) -> bool) -> Option<T> {
        for arm in &mut self.arms {
            // Time that was not used is not saved up.
            (arm.pass, arm.has_work) = (arm.pass.max(self.pass), has_work(arm.technique));
        }
        let arm = self.arms.iter().filter(|arm| arm.has_work).min_by(|one, other| one.pass.total_cmp(&other.pass))?;
        self.pass = arm.pass;
        Some(arm.technique)
    }

    /// Records a slice, and the gain that it brought.
    pub fn charge(&mut self, technique: T, time: Duration, gain: f64) {
        let seconds = time.as_secs_f64().max(1e-6);
        self.seconds += seconds;
        let kept = recent::kept(seconds, self.seconds);
        for arm in &mut self.arms {
            (arm.gain, arm.seconds) = (arm.gain * kept, arm.seconds * kept);
        }
        let Some(index) = self.arms.iter().position(|arm| arm.technique == technique) else { return };
        self.arms[index].gain += gain;
        self.arms[index].seconds += seconds;
        self.arms[index].pass += seconds / self.part(&self.arms[index]);
    }

    /// Credits a technique with a gain that came outside its slices, such as from descendants of its inputs.
    pub fn credit(&mut self, technique: T, gain: f64) {
        self.arms.iter_mut().filter(|arm| arm.technique == technique).for_each(|arm| arm.gain += gain);
    }

    fn part(&self, arm: &Arm<T>) -> f64 {
        let working = || self.arms.iter().filter(|other| other.has_work || other.technique == arm.technique);
        let (gain, seconds) = working().fold((0.0, 0.0), |sum, arm| (sum.0 + arm.gain, sum.1 + arm.seconds));
        // With no gain at all, the parts tend to the proportions of the floors.
        let prior_seconds = PRIOR_GAIN * seconds / (gain + 1e-3);
        let claim = |arm: &Arm<T>| arm.share.floor * (arm.gain + PRIOR_GAIN) / (arm.seconds + prior_seconds);
        (claim(arm) / working().map(claim).sum::<f64>()).clamp(arm.share.floor, arm.share.ceiling)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The part of the slices that the second technique gets, when each slice brings these gains.
    fn second_part(shares: &mut Shares<usize>, gains: [f64; 2]) -> f64 {
        let mut slices = 0;
        for _ in 0..10_000 {
            let chosen = shares.choose(|_| true).unwrap();
            shares.charge(chosen, Duration::from_millis(2), gains[chosen]);
            slices += chosen;
        }
        slices as f64 / 10_000.0
    }

    fn two() -> Shares<usize> {
        Shares::new([(0, Share { floor: 0.3, ceiling: 1.0 }), (1, Share { floor: 0.05, ceiling: 0.6 })])
    }

    #[test]
    fn time_follows_yield_within_the_bounds() {
        let mut shares = two();
        assert!((0.04..0.07).contains(&second_part(&mut shares, [1.0, 0.0])));
        // It takes a while to forget.
        second_part(&mut shares, [0.0, 1.0]);
        assert!((0.5..0.7).contains(&second_part(&mut shares, [0.0, 1.0])));
    }

    #[test]
    fn a_technique_without_work_is_passed_over_and_saves_nothing_up() {
        let mut shares = two();
        assert_eq!(shares.choose(|_| false), None);
        for _ in 0..10_000 {
            assert_eq!(shares.choose(|technique| technique == 0), Some(0));
            shares.charge(0, Duration::from_millis(2), 1.0);
        }
        assert!(second_part(&mut shares, [1.0, 0.0]) < 0.07);
    }
}
