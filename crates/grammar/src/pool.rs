//! Inputs with their tokens, and a bounded pool of those that are the smallest with some rule or shape.

use crate::{
    Source,
    tokens::{self, Token},
};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use unmaze_mutate::Random;

const MOST_MEMBERS: usize = 1024;
const MOST_FEATURES: usize = 1 << 17;
/// When it is full, the member with the fewest features among this many leaves.
const RIVALS: usize = 8;

pub struct Sample {
    pub bytes: Box<[u8]>,
    pub tokens: Vec<Token>,
    pub source: Source,
    /// The token at which it differs from what it was made of.
    pub focus: Option<usize>,
}

impl Sample {
    pub fn new(bytes: &[u8], source: Source, focus: Option<usize>) -> Self {
        let tokens = tokens::split(bytes);
        let focus = focus.map(|offset| tokens.partition_point(|token| token.end as usize <= offset));
        Self { bytes: bytes.into(), tokens, source, focus }
    }
}

struct Member {
    sample: Arc<Sample>,
    number: u64,
    /// The features for which it is the smallest input.
    wins: usize,
}

#[derive(Default)]
pub struct Pool {
    members: Vec<Member>,
    /// For each feature, the length of the smallest input with it, and that input's place and number.
    best: FxHashMap<u64, (usize, usize, u64)>,
    numbers: u64,
}

impl Pool {
    pub fn has_seen(&self, feature: u64) -> bool {
        self.best.len() >= MOST_FEATURES || self.best.contains_key(&feature)
    }

    /// Takes an input that has a new feature, or is clearly the smallest with some. Tells whether it did.
    pub fn offer(&mut self, sample: &Arc<Sample>, features: &[u64], random: &mut Random) -> bool {
        let length = sample.bytes.len();
        let beats = |feature: &u64| match self.best.get(feature) {
            Some(&(least, ..)) => length + length / 4 < least,
            None => !self.has_seen(*feature),
        };
        let won: Vec<u64> = features.iter().copied().filter(beats).collect();
        if won.is_empty() {
            return false;
        }
        let weakest = (0..RIVALS).map(|_| random.below(self.members.len()));
        let weakest = weakest.filter_map(|place| Some((self.members.get(place)?.wins, place))).min();
        let leaving = weakest.filter(|&(wins, _)| wins == 0 || self.members.len() == MOST_MEMBERS);
        let place = leaving.map_or(self.members.len(), |(_, place)| place);
        self.numbers += 1;
        let member = Member { sample: sample.clone(), number: self.numbers, wins: won.len() };
        match self.members.get_mut(place) {
            Some(earlier) => *earlier = member,
            None => self.members.push(member),
        }
        for feature in won {
            if let Some((_, place, number)) = self.best.insert(feature, (length, place, self.numbers)) {
                self.members[place].wins -= usize::from(self.members[place].number == number);
            }
        }
        true
    }

    /// Of two members, the one that has more features for its size.
    pub fn pick(&self, random: &mut Random) -> Option<&Arc<Sample>> {
        let merit = |member: &Member| member.wins as f64 / (member.sample.bytes.len() + 1) as f64;
        let (one, other) = (random.pick(&self.members)?, random.pick(&self.members)?);
        Some(if merit(one) >= merit(other) { &one.sample } else { &other.sample })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_what_is_new_or_smaller_and_stays_bounded() {
        let (mut pool, mut random) = (Pool::default(), Random::new(1));
        let mut offer = |text: &str, features: &[u64]| {
            pool.offer(&Arc::new(Sample::new(text.as_bytes(), Source(0), None)), features, &mut random)
        };
        assert!(offer("long input", &[1, 2, 2]) && !offer("other input", &[2]) && offer("short", &[2]));
        assert!((3..5000).all(|feature| offer("a", &[1, 2, feature])));
        assert_eq!(pool.members.len(), MOST_MEMBERS);
    }
}
