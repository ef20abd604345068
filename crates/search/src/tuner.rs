//! Tunes the parameters of techniques. Each is drawn anew for a step of its technique, and learns from no other.

use crate::{
    Prior,
    recent::{self, Recent},
};
use std::time::Duration;

pub const VALUES: usize = 3;
/// How many finds a value must be ahead or behind before its chance moves much.
const DOUBT: f64 = 8.0;
/// The default is this many times as likely as another value of the same yield.
const DEFAULTS_FAVOUR: f64 = 4.0;
/// A chance goes with this power of the yield, which counts as being within this factor of 1.
const SHARPNESS: i32 = 3;
const REACH: f64 = 4.0;
/// Evidence fades once there is more than this many finds' worth of it.
const MEMORY: f64 = 500.0;

#[derive(Clone, Copy)]
pub struct Parameter<T> {
    pub technique: T,
    pub name: &'static str,
    /// The first is the default.
    pub values: [u32; VALUES],
}

struct Dial<T> {
    parameter: Parameter<T>,
    /// The index of the value that is in force.
    current: usize,
    /// For each value, its gain, and what its time would have brought at the technique's recent rate.
    gains: [f64; VALUES],
    expected: [f64; VALUES],
    priors: [f64; VALUES],
    recent: Recent,
    seconds: f64,
}

impl<T> Dial<T> {
    fn relative_yield(&self, value: usize) -> f64 {
        (self.gains[value] + DOUBT * self.priors[value]) / (self.expected[value] + DOUBT)
    }

    fn weights(&self) -> [f64; VALUES] {
        std::array::from_fn(|value| {
            let favour = if value == 0 { DEFAULTS_FAVOUR } else { 1.0 };
            favour * self.relative_yield(value).clamp(1.0 / REACH, REACH).powi(SHARPNESS)
        })
    }

    fn settle_on_best(&mut self) {
        let weights = self.weights();
        self.current = (0..VALUES).max_by(|&one, &other| weights[one].total_cmp(&weights[other])).unwrap_or(0);
    }
}

pub struct Tuner<T> {
    dials: Vec<Dial<T>>,
    random: fastrand::Rng,
}

impl<T: Copy + PartialEq> Tuner<T> {
    /// Outside a step that is tuned, each parameter has its best value: at first, that of `prior`.
    pub fn new(parameters: impl IntoIterator<Item = Parameter<T>>, seed: u64, prior: &Prior) -> Self {
        let dial = |parameter: Parameter<T>| {
            let row = prior.parameters.get(parameter.name);
            let priors = parameter.values.map(|value| *row.and_then(|row| row.get(&value.to_string())).unwrap_or(&1.0));
            let (gains, expected, recent) = Default::default();
            let mut dial = Dial { parameter, current: 0, gains, expected, priors, recent, seconds: 0.0 };
            dial.settle_on_best();
            dial
        };
        Self { dials: parameters.into_iter().map(dial).collect(), random: fastrand::Rng::with_seed(seed) }
    }

    /// The value of the parameter that was given at this place.
    pub fn value(&self, parameter: usize) -> u32 {
        let dial = &self.dials[parameter];
        dial.parameter.values[dial.current]
    }

    /// Draws the values for a step of `technique`. Returns how many are not the defaults.
    pub fn begin(&mut self, technique: T) -> usize {
        let mut changed = 0;
        for dial in self.dials.iter_mut().filter(|dial| dial.parameter.technique == technique) {
            let weights = dial.weights();
            let mut left = self.random.f64() * weights.iter().sum::<f64>();
            let drawn = weights.iter().position(|weight| {
                left -= weight;
                left < 0.0
            });
            dial.current = drawn.unwrap_or(0);
            changed += usize::from(dial.current != 0);
        }
        changed
    }

    /// Records what that step took and brought.
    pub fn end(&mut self, technique: T, time: Duration, gain: f64) {
        let seconds = time.as_secs_f64();
        for dial in self.dials.iter_mut().filter(|dial| dial.parameter.technique == technique) {
            dial.seconds += seconds;
            dial.recent.fade(recent::kept(seconds, dial.seconds));
            dial.recent.add(seconds, gain);
            dial.gains[dial.current] += gain;
            dial.expected[dial.current] += seconds * dial.recent.rate();
            let kept = (MEMORY / dial.gains.iter().sum::<f64>()).min(1.0);
            dial.gains.iter_mut().chain(&mut dial.expected).for_each(|sum| *sum *= kept);
            dial.settle_on_best();
        }
    }

    /// Notes the yields of the parameters that it has tuned.
    pub fn save(&self, prior: &mut Prior) {
        for dial in self.dials.iter().filter(|dial| dial.seconds > 0.0) {
            // Over a falling rate all values bring less than was expected, so they are set against each other.
            let mean = (0..VALUES).map(|value| dial.relative_yield(value)).sum::<f64>() / VALUES as f64;
            let describe = |index: usize| {
                (dial.parameter.values[index].to_string(), dial.relative_yield(index) / mean.max(f64::MIN_POSITIVE))
            };
            prior.parameters.insert(dial.parameter.name.into(), (0..VALUES).map(describe).collect());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tuner(prior: &Prior) -> Tuner<char> {
        let parameter = |technique, name| Parameter { technique, name, values: [10, 5, 20] };
        Tuner::new([parameter('a', "a.matters"), parameter('a', "a.does_not"), parameter('b', "b.idle")], 1, prior)
    }

    #[test]
    fn it_finds_the_value_that_pays_and_leaves_an_idle_technique_alone() {
        let (mut first, mut random, mut best) = (tuner(&Prior::default()), fastrand::Rng::with_seed(2), 0);
        for _ in 0..5000 {
            first.begin('a');
            assert_eq!(first.value(2), 10);
            best += usize::from(first.value(0) == 20);
            let chance = if first.value(0) == 20 { 0.3 } else { 0.05 };
            first.end('a', Duration::from_millis(3), (random.f64() < chance).into());
        }
        assert!(best > 4000, "{best}");
        let mut prior = Prior::default();
        first.save(&mut prior);
        assert!(prior.parameters.keys().eq(["a.does_not", "a.matters"]));
        assert_eq!([0, 1, 2].map(|parameter| tuner(&prior).value(parameter)), [20, 10, 10]);
    }

    #[test]
    fn a_value_that_doubles_both_time_and_gain_is_no_better() {
        let mut tuner = tuner(&Prior::default());
        for _ in 0..2000 {
            tuner.begin('b');
            tuner.end('b', Duration::from_millis(tuner.value(2).into()), f64::from(tuner.value(2)) / 20.0);
        }
        assert_eq!(tuner.value(2), 10);
    }
}
