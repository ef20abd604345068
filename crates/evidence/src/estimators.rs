//! Off-policy estimates of a mean reward, from draws whose probabilities are known.

use crate::statistics::SIGNIFICANCE;
use serde::Serialize;

/// The parts of its wealth that each gambler of [`lower_bound`] stakes.
const STAKES: [f64; 8] = [0.9, 0.5, 0.2, 0.08, 0.03, 0.01, 0.003, 0.001];
const HALVINGS: usize = 24;

/// One logged draw, as the policy that is judged sees it.
pub(crate) struct Sample {
    /// Its chance of the same draw, over the logged chance.
    pub weight: f64,
    /// Never below 0.
    pub reward: f64,
    /// What a model expected beforehand: of the draw that was made, and of the policy's.
    pub expected: f64,
    pub expected_of_policy: f64,
}

#[derive(Serialize)]
pub struct Estimates {
    /// Inverse propensity scoring, which has no bias.
    pub ips: f64,
    /// The same over the mean weight, which is steadier.
    pub snips: f64,
    /// The model's estimate, with its errors put right by weighting.
    pub doubly_robust: f64,
    pub effective_sample_size: f64,
    /// The mean is above this, with 95% confidence.
    pub lower_bound: f64,
}

impl Estimates {
    pub(crate) fn of(samples: &[Sample]) -> Self {
        let sum = |term: fn(&Sample) -> f64| samples.iter().map(term).sum::<f64>();
        let ratio = |above: f64, below: f64| if below > 0.0 { above / below } else { 0.0 };
        let (count, weights) = (samples.len() as f64, sum(|it| it.weight));
        let terms: Vec<f64> = samples.iter().map(|it| it.weight * it.reward).collect();
        let ips = ratio(terms.iter().sum(), count);
        Self {
            ips,
            snips: ratio(terms.iter().sum(), weights),
            doubly_robust: ratio(sum(|it| it.expected_of_policy + it.weight * (it.reward - it.expected)), count),
            effective_sample_size: ratio(weights * weights, sum(|it| it.weight * it.weight)),
            lower_bound: lower_bound(&terms, ips),
        }
    }
}

/// The highest mean that betting refutes. If the terms' expectations averaged no more than it, gamblers who stake
/// a fixed part of their wealth on each would seldom end rich. That needs no upper limit on a term, and holds
/// though each draw depends on the earlier ones.
fn lower_bound(terms: &[f64], mean: f64) -> f64 {
    let is_refuted = |claim: f64| {
        let wealth = |stake: f64| terms.iter().map(|term| (stake * (term / claim - 1.0)).ln_1p()).sum::<f64>().exp();
        STAKES.map(wealth).iter().sum::<f64>() / STAKES.len() as f64 >= 1.0 / SIGNIFICANCE
    };
    let (mut refuted, mut standing) = (0.0, mean);
    for _ in 0..if mean > 0.0 { HALVINGS } else { 0 } {
        let middle = (refuted + standing) / 2.0;
        *if is_refuted(middle) { &mut refuted } else { &mut standing } = middle;
    }
    refuted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    /// The logged policy takes one of ten arms at random. The judged one takes arm 0, which brings 10 three times in ten.
    fn estimates(seed: u64, count: usize) -> Estimates {
        let mut random = Random::new(seed);
        let sample = |_| {
            let is_best = random.below(10) == 0;
            let (weight, expected) = if is_best { (10.0, 2.0) } else { (0.0, 1.0) };
            let reward = if random.below(10) < if is_best { 3 } else { 1 } { 10.0 } else { 0.0 };
            Sample { weight, reward, expected, expected_of_policy: 2.0 }
        };
        Estimates::of(&(0..count).map(sample).collect::<Vec<_>>())
    }

    #[test]
    fn the_estimates_near_the_truth_though_the_model_is_wrong() {
        let found = estimates(1, 30_000);
        assert!([found.ips, found.snips, found.doubly_robust].iter().all(|estimate| (estimate - 3.0).abs() < 0.3));
        assert!((2800.0..3200.0).contains(&found.effective_sample_size) && (2.4..3.0).contains(&found.lower_bound));
    }

    #[test]
    fn the_lower_bound_is_seldom_above_the_truth() {
        assert!((0..100).filter(|&seed| estimates(seed, 300).lower_bound > 3.0).count() <= 5);
        assert_eq!(lower_bound(&[0.0; 9], 0.0), 0.0);
    }
}
