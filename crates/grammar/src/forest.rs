//! Weighs the derivations in a forest, by inside and outside mass, and draws trees from it.

use crate::{
    Forest, Grammar, Nonterminal, Symbol, Weights, chance,
    earley::Family,
    rules::{RuleId, Slot},
    weights::Place,
};
use rustc_hash::FxHashMap;
use std::ops::Range;
use unmaze_mutate::Random;

/// A larger tree goes on by first derivations, which leave every cycle. At twice the size it is given up.
const MOST_DRAWN_NODES: usize = 1 << 12;
/// A forest with no cycle needs one sweep.
const MOST_SWEEPS: usize = 16;

/// One use of a rule.
pub(crate) struct Branch {
    pub nonterminal: Nonterminal,
    pub rule: RuleId,
    pub span: Range<usize>,
    pub place: Place,
    pub parent: Option<usize>,
}

/// One derivation, with each branch before those below it.
pub(crate) type Tree = Vec<Branch>;

/// A forest with the logarithm of each node's inside mass.
pub(crate) struct Weighed<'a> {
    grammar: &'a Grammar,
    forest: &'a Forest,
    root: usize,
    /// The nodes below the root, each after those below it as far as cycles allow.
    order: Vec<usize>,
    inside: Vec<f64>,
}

fn log_sum(one: f64, other: f64) -> f64 {
    let (high, low) = (one.max(other), one.min(other));
    if low == f64::NEG_INFINITY { high } else { high + (low - high).exp().ln_1p() }
}

fn children(family: Family) -> impl Iterator<Item = usize> {
    [family.left, family.right].into_iter().filter_map(|link| link.get())
}

fn post_order(forest: &Forest, root: usize) -> Vec<usize> {
    let (mut order, mut is_seen, mut pending) = (Vec::new(), vec![false; forest.nodes.len()], vec![(root, false)]);
    while let Some((node, is_done)) = pending.pop() {
        if is_done {
            order.push(node);
        } else if !std::mem::replace(&mut is_seen[node], true) {
            pending.push((node, true));
            pending.extend(forest.families_of(node).flat_map(children).map(|child| (child, false)));
        }
    }
    order
}

impl<'a> Weighed<'a> {
    /// None unless the input was accepted.
    pub fn new(grammar: &'a Grammar, weights: &Weights, forest: &'a Forest) -> Option<Self> {
        let root = forest.root?;
        let (order, inside) = (post_order(forest, root), vec![f64::NEG_INFINITY; forest.nodes.len()]);
        let (mut weighed, mut of_rules) = (Self { grammar, forest, root, order, inside }, FxHashMap::default());
        for _ in 0..MOST_SWEEPS {
            for &index in &weighed.order {
                let node = &forest.nodes[index];
                weighed.inside[index] = if node.dot == 0 {
                    let chance = || weights.probability(grammar, node.rule, Place::default()).ln();
                    *of_rules.entry(node.rule).or_insert_with(chance)
                } else {
                    let masses = forest.families_of(index).map(|family| weighed.mass(index, family));
                    masses.fold(f64::NEG_INFINITY, log_sum)
                };
            }
            if weighed.order.iter().all(|&node| weighed.inside[node].is_finite()) {
                return Some(weighed);
            }
        }
        None
    }

    fn mass(&self, index: usize, family: Family) -> f64 {
        let node = &self.forest.nodes[index];
        let last = self.grammar.rule(node.rule).symbols.get((node.dot as usize).wrapping_sub(1));
        let of_terminal = if let Some(Symbol::Class(class)) = last { -(class.len() as f64).ln() } else { 0.0 };
        of_terminal + children(family).map(|child| self.inside[child]).sum::<f64>()
    }

    /// A node's families, each with its part of the node's mass.
    fn shares(&self, node: usize) -> impl Iterator<Item = (Family, f64)> + Clone {
        self.forest.families_of(node).map(move |it| (it, (self.mass(node, it) - self.inside[node]).exp().min(1.0)))
    }

    /// How often each rule is used, on average over all derivations: inside times outside mass, over the root's.
    pub fn expected_uses(&self) -> FxHashMap<RuleId, f64> {
        let (mut flow, mut uses) = (vec![0.0; self.inside.len()], FxHashMap::default());
        flow[self.root] = 1.0;
        for &index in self.order.iter().rev() {
            let (node, own) = (&self.forest.nodes[index], flow[index]);
            if node.dot == 0 {
                *uses.entry(node.rule).or_default() += own;
            } else {
                for (family, share) in self.shares(index) {
                    children(family).for_each(|child| flow[child] += own * share);
                }
            }
        }
        uses
    }

    /// A derivation, in proportion to its mass.
    pub fn tree(&self, random: &mut Random) -> Option<Tree> {
        let nodes = &self.forest.nodes;
        let (mut tree, mut last_children) = (Tree::new(), Vec::<Option<RuleId>>::new());
        let mut pending = vec![(self.root, None::<usize>, 0)];
        while let Some((phrase, parent, position)) = pending.pop() {
            debug_assert!(nodes[phrase].is_phrase());
            let size = Some(tree.len()).filter(|&size| size < 2 * MOST_DRAWN_NODES)?;
            let mut choose = |node: usize| {
                let is_open = size < MOST_DRAWN_NODES && self.forest.families_of(node).nth(1).is_some();
                is_open.then(|| chance::weighted(random, self.shares(node))).flatten().unwrap_or(nodes[node].first)
            };
            let mut item = choose(phrase).left.get()?;
            let (rule, span) = (nodes[item].rule, nodes[phrase].start as usize..nodes[phrase].end as usize);
            let place = parent.map_or_else(Place::default, |parent| Place {
                slot: Some(Slot { rule: tree[parent].rule, position }),
                grandparent: tree[parent].place.slot.map(|slot| slot.rule),
                sibling: last_children[parent].replace(rule),
            });
            let nonterminal = self.grammar.rule(rule).owner;
            tree.push(Branch { nonterminal, rule, span, place, parent });
            last_children.push(None);
            while nodes[item].dot > 0 && self.grammar.as_run(nonterminal).is_none() {
                let family = choose(item);
                pending.extend(family.right.get().map(|child| (child, Some(size), nodes[item].dot - 1)));
                item = family.left.get()?;
            }
        }
        Some(tree)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::notation;

    #[test]
    fn an_ambiguous_input_shares_its_uses_by_the_weights() {
        let grammar = notation::parse(b"start = a @3 | b\na = 'x'\nb = 'x'").unwrap();
        let forest = Forest::of(&grammar, b"x");
        let weighed = Weighed::new(&grammar, &Weights::default(), &forest).unwrap();
        let (uses, rules) = (weighed.expected_uses(), grammar.rules_of(Grammar::START));
        assert!((uses[&rules[0]] - 0.75).abs() < 0.02 && (uses[&rules[0]] + uses[&rules[1]] - 1.0).abs() < 1e-9);
        let mut random = Random::new(1);
        let firsts = (0..1000).filter(|_| weighed.tree(&mut random).unwrap()[0].rule == rules[0]).count();
        assert!((680..800).contains(&firsts), "{firsts}");
    }

    #[test]
    fn cycles_and_empty_rules_still_give_a_tree() {
        let grammar = notation::parse(b"start = a b start | 'x'\na = b | ''\nb = a | a a").unwrap();
        let forest = Forest::of(&grammar, b"x");
        let weighed = Weighed::new(&grammar, &Weights::default(), &forest).unwrap();
        let mut random = Random::new(1);
        assert!((0..100).all(|_| weighed.tree(&mut random).is_some_and(|tree| tree[0].span == (0..1))));
    }
}
