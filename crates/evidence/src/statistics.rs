//! Medians, bootstrap intervals, effect sizes and tests. Samples must not be empty, or hold NaN.

use crate::random::Random;
use serde::Serialize;

/// The chance of a false claim that we accept. Intervals cover the rest.
pub const SIGNIFICANCE: f64 = 0.05;
const RESAMPLES: usize = 10_000;
/// With more pairs than this, a test draws as many signings as these have, instead of trying all.
const MAX_EXACT_PAIRS: usize = 16;

/// A figure with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// `change` must keep the order of numbers.
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { value: change(self.value), low: change(self.low), high: change(self.high) }
    }

    pub fn includes(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

pub fn mean(sample: &[f64]) -> f64 {
    sample.iter().sum::<f64>() / sample.len() as f64
}

pub fn median(sample: &[f64]) -> f64 {
    quantile(&sorted(sample.to_vec()), 0.5)
}

/// The highest value that more than half of the sample reaches.
pub fn lower_median(sample: &[f64]) -> f64 {
    sorted(sample.to_vec())[(sample.len() - 1) / 2]
}

fn sorted(mut sample: Vec<f64>) -> Vec<f64> {
    sample.sort_unstable_by(f64::total_cmp);
    sample
}

/// Interpolates between the two nearest values, but not towards infinity, which stands for "never".
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    if below == above || above.is_infinite() { below } else { below + (above - below) * position.fract() }
}

/// `statistic` of the sample, with its percentile bootstrap interval. The same sample always gives the same interval.
pub fn bootstrap(sample: &[f64], statistic: fn(&[f64]) -> f64) -> Estimate {
    let (mut random, mut drawn) = (Random::new(0), sample.to_vec());
    let resample = |_| {
        drawn.fill_with(|| sample[random.below(sample.len())]);
        statistic(&drawn)
    };
    let values = sorted((0..RESAMPLES).map(resample).collect());
    let (low, high) = (quantile(&values, SIGNIFICANCE / 2.0), quantile(&values, 1.0 - SIGNIFICANCE / 2.0));
    Estimate { value: statistic(sample), low, high }
}

/// Vargha and Delaney's A12: the chance that a value of `first` exceeds one of `second`. A tie counts half.
pub fn a12(first: &[f64], second: &[f64]) -> f64 {
    let score = |one: f64, other: f64| if one == other { 0.5 } else { f64::from(one > other) };
    let wins: f64 = first.iter().flat_map(|&one| second.iter().map(move |&other| score(one, other))).sum();
    wins / (first.len() * second.len()) as f64
}

/// The two-sided p-value of the paired randomisation test: if the arms are alike, each pair's difference could as
/// well have had the other sign, so how many signings give a sum as far from 0 as ours?
pub fn paired_p_value(differences: &[f64]) -> f64 {
    // Sums that differ only by rounding are ties.
    let slack = 1e-12 * differences.iter().map(|difference| difference.abs()).sum::<f64>();
    let threshold = differences.iter().sum::<f64>().abs() - slack;
    let is_as_far = |is_flipped: &mut dyn FnMut(usize) -> bool| {
        let signed = differences.iter().enumerate().map(|(pair, &it)| if is_flipped(pair) { -it } else { it });
        signed.sum::<f64>().abs() >= threshold
    };
    let signings = 1usize << differences.len().min(MAX_EXACT_PAIRS);
    if differences.len() <= MAX_EXACT_PAIRS {
        let as_far = (0..signings).filter(|signs| is_as_far(&mut |pair| signs >> pair & 1 == 1)).count();
        return as_far as f64 / signings as f64;
    }
    let mut random = Random::new(0);
    let as_far = (0..signings).filter(|_| is_as_far(&mut |_| random.next() & 1 == 1)).count();
    // Ours is one of the signings.
    (as_far + 1) as f64 / (signings + 1) as f64
}

/// Holm's correction: p-values that hold for the tests taken together.
pub fn holm<const N: usize>(p_values: [f64; N]) -> [f64; N] {
    let mut order: [usize; N] = std::array::from_fn(|test| test);
    order.sort_by(|&one, &other| p_values[one].total_cmp(&p_values[other]));
    let (mut corrected, mut highest) = ([0.0; N], 0.0f64);
    for (rank, test) in order.into_iter().enumerate() {
        highest = highest.max((N - rank) as f64 * p_values[test]).min(1.0);
        corrected[test] = highest;
    }
    corrected
}
