//! What follows from a grammar's rules: how each can start, and the size of its smallest derivation.

use crate::{
    ByteSet, Grammar, Nonterminal, Symbol,
    rules::{Rule, RuleId},
};
use std::collections::VecDeque;

/// A derivation with more bytes and steps than this counts as none.
const MAX_COST: u32 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
struct Summary {
    first: ByteSet,
    may_be_empty: bool,
    cost: u32,
}

const NOTHING: Summary = Summary { first: ByteSet::EMPTY, may_be_empty: false, cost: MAX_COST };

#[derive(Clone)]
pub(crate) struct Facts {
    of_rules: Vec<Summary>,
    cheapest: Vec<Option<RuleId>>,
}

impl Facts {
    pub fn of(grammar: &Grammar) -> Self {
        let (rules, owners) = (grammar.rules(), grammar.nonterminal_count());
        let mut users = vec![Vec::new(); owners];
        for (index, rule) in rules.iter().enumerate() {
            for symbol in &rule.symbols {
                if let Symbol::Phrase(used) = symbol {
                    users[used.0 as usize].push(index);
                }
            }
        }
        let mut facts = Self { of_rules: vec![NOTHING; rules.len()], cheapest: vec![None; owners] };
        let mut of_owners = vec![NOTHING; owners];
        let (mut waiting, mut is_waiting) = (VecDeque::from_iter(0..rules.len()), vec![true; rules.len()]);
        while let Some(index) = waiting.pop_front() {
            is_waiting[index] = false;
            let (own, owner) = (summarise(&rules[index], &of_owners), rules[index].owner.0 as usize);
            let before = of_owners[owner];
            facts.of_rules[index] = own;
            if own.cost < before.cost {
                facts.cheapest[owner] = Some(RuleId(index as u32));
            }
            of_owners[owner] = Summary {
                first: before.first.union(own.first),
                may_be_empty: before.may_be_empty || own.may_be_empty,
                cost: before.cost.min(own.cost),
            };
            if of_owners[owner] != before {
                waiting.extend(users[owner].iter().filter(|&&user| !std::mem::replace(&mut is_waiting[user], true)));
            }
        }
        facts
    }

    /// Whether a rule can derive the start of a text whose first byte is `next`.
    #[inline]
    pub fn fits(&self, rule: RuleId, next: Option<u8>) -> bool {
        let summary = &self.of_rules[rule.0 as usize];
        summary.may_be_empty || next.is_some_and(|byte| summary.first.contains(byte))
    }

    pub fn cost(&self, rule: RuleId) -> u32 {
        self.of_rules[rule.0 as usize].cost
    }

    pub fn is_productive(&self, rule: RuleId) -> bool {
        self.cost(rule) < MAX_COST
    }

    pub fn cheapest(&self, owner: Nonterminal) -> Option<RuleId> {
        self.cheapest[owner.0 as usize]
    }
}

fn summarise(rule: &Rule, of_owners: &[Summary]) -> Summary {
    let empty = Summary { may_be_empty: true, cost: if rule.is_withdrawn { MAX_COST } else { 1 }, ..NOTHING };
    rule.symbols.iter().fold(empty, |sum, symbol| {
        let next = match symbol {
            Symbol::Literal(bytes) => {
                let cost = bytes.len().min(MAX_COST as usize) as u32;
                Summary { first: bytes.iter().take(1).copied().collect(), cost, ..NOTHING }
            }
            Symbol::Class(class) if class.is_empty() => NOTHING,
            Symbol::Class(class) => Summary { first: *class, cost: 1, ..NOTHING },
            Symbol::Phrase(nonterminal) => of_owners[nonterminal.0 as usize],
        };
        Summary {
            first: if sum.may_be_empty { sum.first.union(next.first) } else { sum.first },
            may_be_empty: sum.may_be_empty && next.may_be_empty,
            cost: (sum.cost + next.cost).min(MAX_COST),
        }
    })
}
