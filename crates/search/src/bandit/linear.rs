//! Ridge regression of a technique's yield on features, with LinUCB's confidence width.
//!
//! A yield is relative: gain, over the gain that the same time would have brought at the campaign's recent
//! rate. That rate falls by orders of magnitude, and the ratio does not. Gains are counts, whose variance is
//! their mean, so each step weighs as much as the gain that was expected of it.

use super::context::{FEATURES, Features};

const SIZE: usize = FEATURES.len();
/// The prior weighs as much as this many expected finds, for the bias and for each other feature.
const BIAS_FIRMNESS: f64 = 1.0;
const FEATURE_FIRMNESS: f64 = 8.0;

/// Only the lower triangle is used.
type Matrix = [Features; SIZE];

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

/// The sums that a fit needs, which have the same size after any number of steps.
#[derive(Default)]
pub(super) struct Evidence {
    products: Matrix,
    gains: Features,
}

impl Evidence {
    pub fn add(&mut self, features: &Features, expected: f64, gain: f64) {
        for (row, feature) in features.iter().enumerate() {
            self.gains[row] += gain * feature;
            let products = self.products[row][..=row].iter_mut();
            products.zip(features).for_each(|(sum, other)| *sum += expected * feature * other);
        }
    }

    /// Adds a gain that belongs to no one step, as if the mean step had brought it.
    pub fn add_to_mean(&mut self, gain: f64) {
        let weight = self.products[0][0];
        self.gains[0] += gain;
        for (sum, products) in self.gains.iter_mut().zip(&self.products).skip(1) {
            *sum += gain * products[0] / (weight + BIAS_FIRMNESS);
        }
    }

    pub fn fade(&mut self, kept: f64) {
        // Sums that are left to shrink would become subnormal, and slow.
        let sums = self.products.iter_mut().flatten().chain(&mut self.gains);
        sums.for_each(|sum| *sum = if sum.abs() < 1e-30 { 0.0 } else { *sum * kept });
    }

    /// With no evidence, the weights are those of `prior`.
    pub fn fit(&self, prior: &Features) -> Fit {
        let (mut fit, mut targets) = (Fit::default(), self.gains);
        for (row, products) in self.products.iter().enumerate() {
            let firmness = if row == 0 { BIAS_FIRMNESS } else { FEATURE_FIRMNESS };
            targets[row] += firmness * prior[row];
            for (column, product) in products.iter().enumerate().take(row) {
                let rest = product - dot(&fit.root[row][..column], &fit.root[column]);
                fit.root[row][column] = rest * fit.root[column][column];
            }
            let rest = products[row] - dot(&fit.root[row][..row], &fit.root[row]);
            fit.root[row][row] = (rest.max(0.0) + firmness).sqrt().recip();
        }
        fit.whitened_weights = fit.whiten(&targets);
        fit
    }
}

#[derive(Default)]
pub(super) struct Fit {
    /// The Cholesky factor of the products and the prior, with reciprocals on its diagonal.
    root: Matrix,
    whitened_weights: Features,
}

impl Fit {
    fn whiten(&self, features: &Features) -> Features {
        let mut whitened = *features;
        for (row, root) in self.root.iter().enumerate() {
            whitened[row] = (whitened[row] - dot(&root[..row], &whitened)) * root[row];
        }
        whitened
    }

    /// The yield to expect, and the width of its confidence interval.
    pub fn predict(&self, features: &Features) -> (f64, f64) {
        let whitened = self.whiten(features);
        (dot(&whitened, &self.whitened_weights), dot(&whitened, &whitened).sqrt())
    }

    pub fn weights(&self) -> Features {
        std::array::from_fn(|feature| self.predict(&std::array::from_fn(|other| f64::from(other == feature))).0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn evidence_moves_the_weights_from_the_prior_to_the_truth_and_fades_back(
            truth in prop::array::uniform10(-2.0..2.0), prior in prop::array::uniform10(-2.0..2.0), seed: u64,
        ) {
            let (mut evidence, mut random) = (Evidence::default(), fastrand::Rng::with_seed(seed));
            let is_near = |fit: Fit, wanted: Features| fit.weights().iter().zip(wanted).all(|(a, b)| (a - b).abs() < 0.05);
            let first_width = evidence.fit(&prior).predict(&[1.0; SIZE]).1;
            prop_assert!(is_near(evidence.fit(&prior), prior));
            for _ in 0..500 {
                let features = std::array::from_fn(|_| random.f64() * 2.0 - 0.7);
                evidence.add(&features, 50.0, 50.0 * dot(&features, &truth));
            }
            prop_assert!(is_near(evidence.fit(&prior), truth));
            prop_assert!(evidence.fit(&prior).predict(&[1.0; SIZE]).1 < first_width / 20.0);
            evidence.fade(1e-8);
            prop_assert!(is_near(evidence.fit(&prior), prior));
        }
    }
}
