//! Compares the reference with another arm, pair by pair, and decides what may be claimed.

use super::{measures::Measures, rounded};
use crate::statistics::{self, Estimate, SIGNIFICANCE};
use serde::Serialize;
use std::ops::RangeInclusive;

/// With fewer pairs, not even the same sign in all of them is rare enough.
pub(super) const FEWEST_PAIRS: usize = 7;

/// The reference's run and the other arm's, of one trial on one target.
pub(super) type Pair = (Measures, Measures);

#[derive(Serialize)]
pub(super) struct Comparison {
    /// A target, a group, or all targets.
    pub scope: String,
    pub arm: String,
    pub pairs: usize,
    pub branches: Claim,
    pub area: Claim,
    pub time_to_goal: Claim,
}

#[derive(Serialize)]
pub(super) struct Claim {
    /// The geometric mean of the reference's figure over the other arm's.
    pub ratio: Estimate,
    /// The chance that a run of the reference has the higher figure, as a mean over targets.
    pub a12: f64,
    /// Corrected for the three claims of a comparison.
    pub p: f64,
    pub verdict: Verdict,
}

/// What the reference's figure is, beside the other arm's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Higher,
    Lower,
    Undecided,
}

impl Comparison {
    /// `resolved` are the times that samples can tell apart. A time outside counts as the nearest of them, which can
    /// only make a difference seem smaller. Gives nothing if there is no pair.
    pub fn of(scope: &str, arm: &str, by_target: &[Vec<Pair>], resolved: &RangeInclusive<f64>) -> Option<Self> {
        let pairs = Some(by_target.iter().map(Vec::len).sum()).filter(|&pairs| pairs > 0)?;
        let figures: [&dyn Fn(&Measures) -> f64; 3] =
            [&|run| run.branches.max(1.0), &|run| run.area.max(1.0), &|run| {
                run.seconds_to_goal.clamp(*resolved.start(), *resolved.end())
            }];
        let log_ratios = figures.map(|figure| -> Vec<f64> {
            by_target.iter().flatten().map(|(ours, theirs)| figure(ours).ln() - figure(theirs).ln()).collect()
        });
        let p_values = statistics::holm(log_ratios.each_ref().map(|it| statistics::paired_p_value(it)));
        let claim = |index: usize| {
            let a12 = |pairs: &Vec<Pair>| {
                let (ours, theirs): (Vec<_>, Vec<_>) =
                    pairs.iter().map(|(ours, theirs)| (figures[index](ours), figures[index](theirs))).unzip();
                statistics::a12(&ours, &theirs)
            };
            let a12s: Vec<f64> = by_target.iter().filter(|pairs| !pairs.is_empty()).map(a12).collect();
            let ratio = statistics::bootstrap(&log_ratios[index], statistics::mean).map(|it| rounded(it.exp()));
            // A bootstrap interval of a few pairs is too narrow, so the test must agree.
            let verdict = match ratio.value {
                _ if ratio.includes(1.0) || p_values[index] > SIGNIFICANCE => Verdict::Undecided,
                ..1.0 => Verdict::Lower,
                _ => Verdict::Higher,
            };
            Claim { ratio, a12: rounded(statistics::mean(&a12s)), p: rounded(p_values[index]), verdict }
        };
        let (scope, arm) = (scope.into(), arm.into());
        Some(Self { scope, arm, pairs, branches: claim(0), area: claim(1), time_to_goal: claim(2) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    /// The verdicts on two arms whose runs scatter by a tenth, where the first is `gain` times as good.
    fn verdicts(random: &mut Random, pairs: usize, gain: f64) -> [Verdict; 3] {
        let mut run = |gain: f64| {
            let mut noisy = |figure: f64| figure * (1.0 + random.below(1000) as f64 / 1e4);
            let (branches, area, seconds_to_goal) = (noisy(900.0 * gain), noisy(800.0 * gain), noisy(9.0 / gain));
            Measures { branches, area, seconds_to_goal, admitted_per_cpu_hour: 0.0, cpu_seconds: 0.0 }
        };
        let pairs = (0..pairs).map(|_| (run(gain), run(1.0))).collect();
        let found = Comparison::of("", "", &[pairs], &(0.1..=60.0)).unwrap();
        [found.branches.verdict, found.area.verdict, found.time_to_goal.verdict]
    }

    #[test]
    fn equal_arms_are_told_apart_no_more_often_than_promised() {
        let mut random = Random::new(1);
        let false_claims = (0..40).filter(|_| verdicts(&mut random, 8, 1.0) != [Verdict::Undecided; 3]).count();
        // 2 are expected at most, and a count above 5 has a chance of about 1%.
        assert!(false_claims <= 5, "{false_claims}");
    }

    #[test]
    fn a_clear_gain_is_claimed_once_there_are_enough_pairs() {
        let mut random = Random::new(1);
        assert_eq!(verdicts(&mut random, FEWEST_PAIRS - 1, 1.3), [Verdict::Undecided; 3]);
        assert_eq!(verdicts(&mut random, FEWEST_PAIRS, 1.3), [Verdict::Higher, Verdict::Higher, Verdict::Lower]);
    }
}
