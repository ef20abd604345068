//! The probabilities of rules: a Dirichlet posterior for each context, whose prior is that of the next simpler one.

use crate::{
    Grammar, Nonterminal, chance,
    forest::{Tree, Weighed},
    rules::{RuleId, Slot},
};
use rustc_hash::FxHashMap;
use unmaze_mutate::Random;

/// How many samples a context's prior is worth.
const CONCENTRATION: f64 = 4.0;
const LEAST_SAMPLES: f64 = 3.0;
/// Evidence is halved when it reaches this.
const MOST_SAMPLES: f64 = 512.0;
/// A context backs off when its log loss has come to exceed its prior's by this much: odds of 20 to 1.
const WORSE: f64 = 3.0;
/// The part of all probability that is spread evenly, so that no rule has none.
const FLOOR: f64 = 0.04;
const MAX_CONTEXTS: usize = 1 << 15;
/// One input counts as at most this many uses of a nonterminal, or long ones would decide all.
const MOST_USES: f64 = 8.0;
const REDRAWS: usize = 4;

/// Where a nonterminal stands. The default is nowhere in particular.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    /// Its parent's rule, which also says what its siblings are.
    pub slot: Option<Slot>,
    pub grandparent: Option<RuleId>,
    /// The rule of the sibling before it.
    pub sibling: Option<RuleId>,
}

impl Place {
    /// Its contexts, the simplest first.
    fn contexts(self) -> impl DoubleEndedIterator<Item = Self> {
        let nowhere = Self::default();
        [
            Some(nowhere),
            self.slot.map(|_| Self { slot: self.slot, ..nowhere }),
            self.grandparent.map(|_| Self { sibling: None, ..self }),
            self.sibling.map(|_| self),
        ]
        .into_iter()
        .flatten()
    }
}

#[derive(Clone, Default)]
struct Evidence {
    counts: Vec<(RuleId, f64)>,
    total: f64,
    /// Page's cumulative sum of its log loss less its prior's.
    excess_loss: f64,
    is_backed_off: bool,
}

impl Evidence {
    fn is_trusted(&self) -> bool {
        self.total >= LEAST_SAMPLES && !self.is_backed_off
    }

    fn posterior(&self, rule: RuleId, prior: f64) -> f64 {
        let count = self.counts.iter().find(|(other, _)| *other == rule).map_or(0.0, |(_, count)| *count);
        (count + CONCENTRATION * prior) / (self.total + CONCENTRATION)
    }

    fn add(&mut self, rule: RuleId, amount: f64) {
        match self.counts.iter_mut().find(|(other, _)| *other == rule) {
            Some((_, count)) => *count += amount,
            None => self.counts.push((rule, amount)),
        }
        self.total += amount;
        if self.total >= MOST_SAMPLES {
            self.counts.iter_mut().for_each(|(_, count)| *count /= 2.0);
            self.total /= 2.0;
        }
    }

    /// Scores its prediction of a use before it learns of it. It is trusted again once it has made up the loss.
    fn test(&mut self, rule: RuleId, prior: f64, amount: f64) {
        let excess = amount * (prior / self.posterior(rule, prior)).ln();
        self.excess_loss = (self.excess_loss + excess).clamp(0.0, 2.0 * WORSE);
        self.is_backed_off = if self.is_backed_off { self.excess_loss > 0.0 } else { self.excess_loss > WORSE };
    }
}

#[derive(Clone, Default)]
pub struct Weights {
    evidence: FxHashMap<(Nonterminal, Place), Evidence>,
}

fn total_prior(grammar: &Grammar, owner: Nonterminal) -> f64 {
    grammar.rules_of(owner).iter().map(|&rule| grammar.rule(rule).prior).sum()
}

fn prior(grammar: &Grammar, rule: RuleId) -> f64 {
    grammar.rule(rule).prior / total_prior(grammar, grammar.rule(rule).owner)
}

impl Weights {
    fn trusted(&self, owner: Nonterminal, place: Place) -> impl DoubleEndedIterator<Item = &Evidence> {
        place.contexts().filter_map(move |context| self.evidence.get(&(owner, context))).filter(|it| it.is_trusted())
    }

    pub(crate) fn probability(&self, grammar: &Grammar, rule: RuleId, place: Place) -> f64 {
        let owner = grammar.rule(rule).owner;
        let learned = self.trusted(owner, place).fold(prior(grammar, rule), |prior, it| it.posterior(rule, prior));
        (1.0 - FLOOR) * learned + FLOOR / grammar.rules_of(owner).len() as f64
    }

    /// What is known of some rules of one nonterminal, in no context and with no floor. Given back as priors, it stays the same.
    pub(crate) fn shares(&self, grammar: &Grammar, rules: &[RuleId]) -> Vec<(RuleId, f64)> {
        let Some(owner) = rules.first().map(|&rule| grammar.rule(rule).owner) else { return Vec::new() };
        let (total, evidence) = (total_prior(grammar, owner), self.trusted(owner, Place::default()).next());
        let share = |&rule: &RuleId| {
            let prior = grammar.rule(rule).prior / total;
            (rule, evidence.map_or(prior, |evidence| evidence.posterior(rule, prior)))
        };
        rules.iter().map(share).collect()
    }

    /// A rule by its probability, or evenly with the further chance `boldness`.
    pub(crate) fn draw(
        &self,
        grammar: &Grammar,
        (owner, place): (Nonterminal, Place),
        boldness: f64,
        random: &mut Random,
    ) -> Option<RuleId> {
        let rules = grammar.rules_of(owner);
        let draw = |_| {
            if chance::fraction(random) < FLOOR + boldness {
                return random.pick(rules).copied();
            }
            for evidence in self.trusted(owner, place).rev() {
                if chance::fraction(random) * (evidence.total + CONCENTRATION) < evidence.total {
                    return chance::weighted(random, evidence.counts.iter().copied());
                }
            }
            chance::weighted(random, rules.iter().map(|&rule| (rule, grammar.rule(rule).prior)))
        };
        let is_usable = |rule: &RuleId| grammar.allows(place.slot, *rule) && grammar.facts().is_productive(*rule);
        (0..REDRAWS).filter_map(draw).find(is_usable).or_else(|| grammar.cheapest(owner, place.slot))
    }

    /// Learns from an input that the program accepted. The context-free counts are exact expectations.
    /// Those in contexts come from `tree`, whose branches have the same expectation.
    pub(crate) fn learn(&mut self, grammar: &Grammar, weighed: &Weighed, tree: &Tree) {
        let (uses, mut totals) = (weighed.expected_uses(), FxHashMap::<Nonterminal, f64>::default());
        uses.iter().for_each(|(&rule, count)| *totals.entry(grammar.rule(rule).owner).or_default() += count);
        let scale = |owner: Nonterminal| totals.get(&owner).map_or(1.0, |total| (MOST_USES / total).min(1.0));
        for branch in tree {
            self.observe(grammar, branch.rule, branch.place, scale(branch.nonterminal));
        }
        for (rule, count) in uses {
            let owner = grammar.rule(rule).owner;
            self.evidence.entry((owner, Place::default())).or_default().add(rule, count * scale(owner));
        }
    }

    /// Counts a use in all its contexts but the simplest.
    fn observe(&mut self, grammar: &Grammar, rule: RuleId, place: Place, amount: f64) {
        let (owner, mut expected) = (grammar.rule(rule).owner, self.probability(grammar, rule, Place::default()));
        for context in place.contexts().skip(1) {
            if self.evidence.len() >= MAX_CONTEXTS && !self.evidence.contains_key(&(owner, context)) {
                return;
            }
            let evidence = self.evidence.entry((owner, context)).or_default();
            let own = evidence.is_trusted().then(|| evidence.posterior(rule, expected));
            evidence.test(rule, expected, amount);
            evidence.add(rule, amount);
            expected = own.unwrap_or(expected);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Forest, notation};

    fn learn(weights: &mut Weights, grammar: &Grammar, input: &[u8], times: usize) -> Tree {
        let forest = Forest::of(grammar, input);
        let mut once = |_| {
            let weighed = Weighed::new(grammar, weights, &forest).unwrap();
            let tree = weighed.tree(&mut Random::new(1)).unwrap();
            weights.learn(grammar, &weighed, &tree);
            tree
        };
        (0..times).map(&mut once).reduce(|_, last| last).unwrap()
    }

    #[test]
    fn a_context_has_its_own_odds_and_no_rule_loses_all() {
        let (grammar, mut weights) = (notation::parse(b"start = x x\nx = 'a' | 'b'").unwrap(), Weights::default());
        let tree = learn(&mut weights, &grammar, b"ab", 2000);
        let (a, [first, second]) = (tree[1].rule, [tree[1].place, tree[2].place]);
        assert!(weights.probability(&grammar, a, first) > 0.95);
        assert!((0.015..0.05).contains(&weights.probability(&grammar, a, second)));
        assert!((weights.probability(&grammar, a, Place::default()) - 0.5).abs() < 0.01);
    }

    #[test]
    fn a_context_backs_off_while_it_predicts_worse_and_its_old_evidence_fades() {
        let (grammar, mut weights) = (notation::parse(b"start = x x\nx = 'a' | 'b'").unwrap(), Weights::default());
        let tree = learn(&mut weights, &grammar, b"ab", 1);
        let in_first = |weights: &Weights| weights.probability(&grammar, tree[1].rule, tree[1].place);
        assert_eq!(in_first(&weights), 0.5, "too few samples");
        learn(&mut weights, &grammar, b"ab", 3000);
        learn(&mut weights, &grammar, b"ba", 3);
        assert!((in_first(&weights) - 0.5).abs() < 0.01, "backed off");
        learn(&mut weights, &grammar, b"ba", 1500);
        assert!(in_first(&weights) < 0.1, "trusted again");
    }
}
