//! Keeps score of the rules whose sentences get rejected, and splits or withdraws the hopeless ones.

use crate::{
    Grammar,
    rules::{RuleId, Slot},
};
use rustc_hash::{FxHashMap, FxHashSet};

/// A rule is hopeless when it has had this part of the acceptances that were to be expected, with one more granted.
const HOPELESS: f64 = 0.1;
/// The weight of the latest verdict in the overall rate.
const RECENCY: f64 = 1.0 / 256.0;
const MOST_SCORES: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
struct Score {
    accepted: f64,
    expected: f64,
}

impl Score {
    fn is_hopeless(self) -> bool {
        self.accepted + 1.0 < HOPELESS * self.expected
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Remedy {
    Split,
    Withdrawn,
}

/// The verdicts of one judge.
pub struct Review {
    /// By slot, and with none, over all slots.
    scores: FxHashMap<(Option<Slot>, RuleId), Score>,
    rate: f64,
    /// A judge that rejects everything is more likely broken than right.
    has_accepted: bool,
}

impl Default for Review {
    fn default() -> Self {
        Self { scores: FxHashMap::default(), rate: 0.5, has_accepted: false }
    }
}

impl Review {
    /// How near the worst of these rules has come to being hopeless, with no acceptance so far.
    pub fn suspicion(&self, uses: &[(Option<Slot>, RuleId)], fruitful: &FxHashSet<RuleId>) -> f64 {
        let open = uses.iter().filter(|(_, rule)| !fruitful.contains(rule));
        let scores = open.filter_map(|&(_, rule)| self.scores.get(&(None, rule)));
        scores.filter(|it| it.accepted == 0.0 && !it.is_hopeless()).map(|it| it.expected).fold(0.0, f64::max)
    }

    /// Notes the verdict on a candidate, and changes at most one of its rules. Those in `fruitful` have
    /// brought coverage, which no judge overrules.
    pub fn note(
        &mut self,
        grammar: &mut Grammar,
        uses: &[(Option<Slot>, RuleId)],
        is_accepted: bool,
        fruitful: &FxHashSet<RuleId>,
    ) -> Option<Remedy> {
        self.has_accepted |= is_accepted;
        self.has_accepted.then_some(())?;
        let accepted = f64::from(u8::from(is_accepted));
        self.rate += RECENCY * (accepted - self.rate);
        if self.scores.len() > MOST_SCORES {
            self.scores.clear();
        }
        let (mut counted, mut hopeless) = (FxHashSet::default(), None);
        let is_open = |rule: RuleId| grammar.is_named(grammar.rule(rule).owner) && !fruitful.contains(&rule);
        for &(slot, rule) in uses.iter().filter(|(_, rule)| is_open(*rule)) {
            for key in [(slot, rule), (None, rule)].into_iter().filter(|&key| counted.insert(key)) {
                let score = self.scores.entry(key).or_default();
                *score = Score { accepted: score.accepted + accepted, expected: score.expected + self.rate };
                hopeless = hopeless.filter(|_| !score.is_hopeless()).or(score.is_hopeless().then_some(key));
            }
        }
        // The last is the deepest, and the rules above it may only share its guilt.
        let (slot, rule) = hopeless.filter(|_| !is_accepted)?;
        let is_good_elsewhere = self.scores.get(&(None, rule)).is_some_and(|score| score.accepted > 1.0);
        let remedy = match slot.filter(|_| is_good_elsewhere) {
            Some(slot) => grammar.bar(slot, rule).then_some(Remedy::Split),
            None => grammar.withdraw(rule).then_some(Remedy::Withdrawn),
        };
        let pardoned = if remedy.is_some() { counted } else { [(slot, rule)].into_iter().collect() };
        for key in pardoned {
            self.scores.entry(key).and_modify(|score| score.expected = score.expected.min(score.accepted));
        }
        remedy
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Weights,
        drawing::{Drawer, Phrases},
        notation, sentences,
    };
    use std::collections::BTreeSet;
    use unmaze_mutate::Random;

    /// The language after a judge has had its say who wants no `c`, and no `b` before the `=`.
    fn judged(fruitful: &[u32]) -> Vec<String> {
        let mut grammar = notation::parse(b"start = x '=' x\nx = 'a' | 'b' | 'c'").unwrap();
        let (mut review, mut random) = (Review::default(), Random::new(1));
        let (weights, phrases) = (Weights::default(), Phrases::default());
        for _ in 0..2000 {
            let (weights, phrases, random) = (&weights, &phrases, &mut random);
            let drawn = Drawer { grammar: &grammar, weights, phrases, boldness: 0.0, random }.sentence(9);
            let is_accepted = drawn.bytes[0] == b'a' && drawn.bytes[2] != b'c';
            review.note(&mut grammar, &drawn.uses, is_accepted, &fruitful.iter().copied().map(RuleId).collect());
        }
        let written = notation::parse(notation::write(&grammar, &weights).as_bytes()).unwrap();
        let language: BTreeSet<_> = sentences(&written, 1).take(200).flat_map(String::from_utf8).collect();
        language.into_iter().collect()
    }

    #[test]
    fn a_rule_is_split_or_withdrawn_unless_it_has_brought_coverage() {
        assert_eq!(judged(&[]), ["a=a", "a=b"]);
        assert_eq!(judged(&[3]), ["a=a", "a=b", "a=c", "c=a", "c=b", "c=c"]);
    }
}
