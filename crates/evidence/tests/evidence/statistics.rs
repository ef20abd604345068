//! The statistics, against SciPy's on stored samples. `scipy.json` says how its values were made.

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde::Deserialize;
use unmaze_evidence::statistics::{Estimate, a12, bootstrap, holm, mean, median, paired_p_value};

#[derive(Deserialize)]
struct Case {
    name: String,
    first: Vec<f64>,
    second: Vec<f64>,
    median: f64,
    median_interval: [f64; 2],
    ratio: f64,
    ratio_interval: [f64; 2],
    a12: f64,
    p: f64,
}

impl Case {
    fn all() -> Vec<Self> {
        let stored: serde_json::Value = serde_json::from_str(include_str!("scipy.json")).unwrap();
        Vec::deserialize(&stored["cases"]).unwrap()
    }

    fn log_ratios(&self) -> Vec<f64> {
        self.first.iter().zip(&self.second).map(|(one, other)| one.ln() - other.ln()).collect()
    }

    #[track_caller]
    fn expect(&self, ours: f64, scipy: f64, tolerance: f64) {
        assert!((ours - scipy).abs() <= tolerance + 1e-9, "{}: {ours}, and SciPy has {scipy}", self.name);
    }

    /// The two draw different resamples, so the ends agree only to a small part of the width.
    #[track_caller]
    fn expect_interval(&self, ours: Estimate, value: f64, [low, high]: [f64; 2]) {
        self.expect(ours.value, value, 0.0);
        self.expect(ours.low, low, 0.03 * (high - low));
        self.expect(ours.high, high, 0.03 * (high - low));
    }
}

#[test]
fn estimates_and_their_intervals_are_scipys() {
    for case in Case::all() {
        case.expect_interval(bootstrap(&case.first, median), case.median, case.median_interval);
        case.expect_interval(bootstrap(&case.log_ratios(), mean).map(f64::exp), case.ratio, case.ratio_interval);
    }
}

#[test]
fn effect_sizes_and_p_values_are_scipys() {
    for case in Case::all() {
        case.expect(a12(&case.first, &case.second), case.a12, 0.0);
        // Up to 16 pairs, both try every signing.
        case.expect(paired_p_value(&case.log_ratios()), case.p, if case.first.len() <= 16 { 0.0 } else { 0.005 });
    }
}

#[test]
fn holm_keeps_the_order_of_p_values() {
    assert_eq!(holm([0.25, 0.0625, 0.1875]), [0.375, 0.1875, 0.375]);
    assert_eq!(holm([0.5, 0.75, 0.625]), [1.0; 3]);
}

#[test]
fn a_goal_that_is_mostly_missed_has_no_finite_median() {
    let never = f64::INFINITY;
    assert_eq!(
        [median(&[1.0, 3.0, never]), median(&[1.0, never]), median(&[1.0, never, never, never])],
        [3.0, 1.0, never]
    );
    assert_eq!(bootstrap(&[1.0, 3.0, never], median), Estimate { value: 3.0, low: 1.0, high: never });
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn swapping_the_arms_mirrors_every_figure(pairs in vec((0..9u8, 0..9u8), 1..9)) {
        let (first, second): (Vec<f64>, Vec<f64>) = pairs.iter().map(|&(a, b)| (f64::from(a), f64::from(b))).unzip();
        let differences = |one: &[f64], other: &[f64]| one.iter().zip(other).map(|(a, b)| a - b).collect::<Vec<_>>();
        let (forth, back) = (differences(&first, &second), differences(&second, &first));
        prop_assert!((a12(&first, &second) + a12(&second, &first) - 1.0).abs() < 1e-12);
        prop_assert_eq!(paired_p_value(&forth), paired_p_value(&back));
        prop_assert!((bootstrap(&forth, mean).low + bootstrap(&back, mean).high).abs() < 1e-9);
    }
}
