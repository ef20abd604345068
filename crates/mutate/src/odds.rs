//! A weighted choice that learns which of its options bring new coverage.

use crate::{Random, swarms::Swarms};
use std::mem::take;

const SLOTS: usize = 512;
/// How many finds an option must be ahead or behind before its weight moves much.
const DOUBT: f64 = 2.0;
/// No option moves further than this factor from its prior weight.
const REACH: f64 = 5.0;
/// Evidence fades once there is more than this many finds' worth of it.
const MEMORY: f64 = 300.0;

pub(crate) struct Odds {
    options: Vec<Record>,
    /// Each option has slots in proportion to its weight, so that a choice is one look-up.
    slots: [u8; SLOTS],
    /// If there are any, they set the weights, and a prior only tells whether its option can be drawn.
    pub swarms: Option<Box<Swarms>>,
}

#[derive(Clone, Copy)]
struct Record {
    prior: f64,
    uses: f64,
    gain: f64,
}

impl Odds {
    /// An option whose prior weight is 0 is never drawn. At least one must have more.
    pub fn new(priors: impl IntoIterator<Item = f64>) -> Self {
        let options = priors.into_iter().map(|prior| Record { prior, uses: 0.0, gain: 0.0 }).collect();
        let mut odds = Self { options, slots: [0; SLOTS], swarms: None };
        odds.learn();
        odds
    }

    pub fn set_prior(&mut self, option: usize, prior: f64) {
        self.options[option].prior = prior;
    }

    #[inline]
    pub fn draw(&mut self, random: &mut Random) -> usize {
        let option = usize::from(self.slots[random.below(SLOTS)]);
        self.options[option].uses += 1.0;
        option
    }

    pub fn reward(&mut self, option: usize, gain: f64) {
        self.options[option].gain += gain;
    }

    /// Sets the weights by how each option's gain compares with what its uses should have brought.
    pub fn learn(&mut self) {
        if let Some(swarms) = &mut self.swarms {
            swarms.learn(self.options.iter_mut().map(|record| (take(&mut record.uses), take(&mut record.gain))));
        }
        let total = |field: fn(&Record) -> f64| self.options.iter().map(field).sum::<f64>();
        let gain = total(|record| record.gain);
        let rate = gain / total(|record| record.uses).max(1.0);
        let weight = |(option, record): (usize, &Record)| match &self.swarms {
            Some(swarms) if record.prior > 0.0 => swarms.weight(option),
            _ => record.prior * ((record.gain + DOUBT) / (record.uses * rate + DOUBT)).clamp(1.0 / REACH, REACH),
        };
        let per_slot = self.options.iter().enumerate().map(weight).sum::<f64>() / SLOTS as f64;
        let (mut reached, mut start) = (0.0, 0);
        for (option, record) in self.options.iter().enumerate().filter(|(_, record)| record.prior > 0.0) {
            self.slots[start..].fill(option as u8);
            reached += weight((option, record));
            start = ((reached / per_slot).round() as usize).min(SLOTS);
        }
        let kept = (MEMORY / gain).min(0.998);
        for record in &mut self.options {
            (record.uses, record.gain) = (record.uses * kept, record.gain * kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_pays_is_drawn_more_and_the_rest_is_not_dropped() {
        let (mut odds, mut random) = (Odds::new([1.0, 1.0, 0.0]), Random::new(1));
        for _ in 0..100 {
            if odds.draw(&mut random) == 1 {
                odds.reward(1, 1.0);
            }
        }
        odds.learn();
        let share = |option| odds.slots.iter().filter(|&&slot| slot == option).count();
        assert!(share(1) > 5 * share(0) && share(0) > 0);
        assert_eq!(share(2), 0);
    }
}
