//! A context-free grammar over bytes. It only grows, so its indices stay valid.

use crate::{ByteSet, facts::Facts};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::OnceLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nonterminal(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId(pub(crate) u32);

/// One of the symbols of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot {
    pub rule: RuleId,
    pub position: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Literal(Box<[u8]>),
    /// Any one of these bytes.
    Class(ByteSet),
    Phrase(Nonterminal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Count {
    AtMostOne,
    Any,
    AtLeastOne,
}

impl Count {
    pub(crate) fn sign(self) -> &'static str {
        match self {
            Self::AtMostOne => "?",
            Self::Any => "*",
            Self::AtLeastOne => "+",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Named(String),
    Repeat(Symbol, Count),
}

#[derive(Clone)]
pub(crate) struct Rule {
    pub owner: Nonterminal,
    pub symbols: Box<[Symbol]>,
    /// Its weight among its owner's rules before there is any evidence.
    pub prior: f64,
    /// It is no longer drawn or printed. It still parses, or it would be learned again.
    pub is_withdrawn: bool,
}

#[derive(Clone)]
pub struct Grammar {
    definitions: Vec<(Form, Vec<RuleId>)>,
    rules: Vec<Rule>,
    by_form: FxHashMap<Form, Nonterminal>,
    by_symbols: FxHashMap<(Nonterminal, Box<[Symbol]>), RuleId>,
    /// Rules that are not drawn in one slot. That splits their owner by context.
    barred: FxHashSet<(Slot, RuleId)>,
    facts: OnceLock<Facts>,
}

impl Default for Grammar {
    /// It has a start, and no sentence.
    fn default() -> Self {
        let form = Form::Named(Self::START_NAME.into());
        Self {
            definitions: vec![(form.clone(), Vec::new())],
            rules: Vec::new(),
            by_form: [(form, Self::START)].into_iter().collect(),
            by_symbols: FxHashMap::default(),
            barred: FxHashSet::default(),
            facts: OnceLock::new(),
        }
    }
}

impl Grammar {
    pub const START: Nonterminal = Nonterminal(0);
    pub(crate) const START_NAME: &str = "start";

    /// The nonterminal of this name, which is made if there is none.
    pub fn named(&mut self, name: &str) -> Nonterminal {
        self.define(Form::Named(name.into()))
    }

    /// A new nonterminal, whose name is `stem` with a number if need be.
    pub(crate) fn fresh(&mut self, stem: &str) -> Nonterminal {
        let mut names = std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}_{number}")));
        let name = names.find(|name| !self.has_name(name)).unwrap_or_default();
        self.named(&name)
    }

    pub(crate) fn has_name(&self, name: &str) -> bool {
        self.by_form.contains_key(&Form::Named(name.into()))
    }

    /// The symbol for so many of `item`. Its rules recurse on the left, which an Earley parser does in linear time.
    pub fn repeat(&mut self, item: Symbol, count: Count) -> Symbol {
        let list = self.define(Form::Repeat(item.clone(), count));
        let (one, more) = (vec![item.clone()], vec![Symbol::Phrase(list), item]);
        let rules = match count {
            Count::AtMostOne => [Vec::new(), one],
            Count::Any => [Vec::new(), more],
            Count::AtLeastOne => [one, more],
        };
        rules.into_iter().for_each(|symbols| _ = self.add(list, symbols));
        Symbol::Phrase(list)
    }

    fn define(&mut self, form: Form) -> Nonterminal {
        *self.by_form.entry(form).or_insert_with_key(|form| {
            self.facts.take();
            self.definitions.push((form.clone(), Vec::new()));
            Nonterminal(self.definitions.len() as u32 - 1)
        })
    }

    /// Adds a rule unless its owner has it. Literals that follow one another become one.
    pub fn add(&mut self, owner: Nonterminal, symbols: impl IntoIterator<Item = Symbol>) -> RuleId {
        let mut joined: Vec<Symbol> = Vec::new();
        for symbol in symbols {
            match (joined.last_mut(), symbol) {
                (_, Symbol::Literal(bytes)) if bytes.is_empty() => {}
                (Some(Symbol::Literal(last)), Symbol::Literal(bytes)) => *last = [&last[..], &bytes].concat().into(),
                (_, symbol) => joined.push(symbol),
            }
        }
        *self.by_symbols.entry((owner, joined.into())).or_insert_with_key(|(_, symbols)| {
            self.facts.take();
            let id = RuleId(self.rules.len() as u32);
            self.rules.push(Rule { owner, symbols: symbols.clone(), prior: 1.0, is_withdrawn: false });
            self.definitions[owner.0 as usize].1.push(id);
            id
        })
    }

    pub(crate) fn set_prior(&mut self, rule: RuleId, prior: f64) {
        self.rules[rule.0 as usize].prior = prior;
    }

    /// Withdraws a rule, unless its owner would have no sentence left.
    pub(crate) fn withdraw(&mut self, rule: RuleId) -> bool {
        self.rules[rule.0 as usize].is_withdrawn = true;
        self.facts.take();
        let is_harmless = self.derives_something(self.rule(rule).owner);
        if !is_harmless {
            self.rules[rule.0 as usize].is_withdrawn = false;
            self.facts.take();
        }
        is_harmless
    }

    /// Bars a rule from a slot, unless derivations might then have no way to end.
    pub(crate) fn bar(&mut self, slot: Slot, rule: RuleId) -> bool {
        let is_cheapest = |rule: RuleId| self.cheapest(self.rule(rule).owner, None) == Some(rule);
        let is_needed = is_cheapest(rule) && is_cheapest(slot.rule);
        let has_other = self.allowed(self.rule(rule).owner, Some(slot)).any(|other| other != rule);
        !is_needed && has_other && self.barred.insert((slot, rule))
    }

    #[inline]
    pub(crate) fn allows(&self, slot: Option<Slot>, rule: RuleId) -> bool {
        !self.rule(rule).is_withdrawn && slot.is_none_or(|slot| !self.barred.contains(&(slot, rule)))
    }

    /// The rules of `owner` that may be drawn in a slot.
    pub(crate) fn allowed(&self, owner: Nonterminal, slot: Option<Slot>) -> impl Iterator<Item = RuleId> + Clone {
        self.rules_of(owner).iter().copied().filter(move |&rule| self.allows(slot, rule))
    }

    /// The one among those that has the smallest derivation.
    pub(crate) fn cheapest(&self, owner: Nonterminal, slot: Option<Slot>) -> Option<RuleId> {
        let facts = self.facts();
        let best = facts.cheapest(owner)?;
        if self.allows(slot, best) {
            return Some(best);
        }
        self.allowed(owner, slot).min_by_key(|&rule| facts.cost(rule))
    }

    /// Whether it has a derivation of a size that can be drawn.
    pub fn derives_something(&self, nonterminal: Nonterminal) -> bool {
        self.facts().cheapest(nonterminal).is_some()
    }

    #[inline]
    pub(crate) fn rule(&self, rule: RuleId) -> &Rule {
        &self.rules[rule.0 as usize]
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        &self.rules
    }

    #[inline]
    pub(crate) fn rules_of(&self, owner: Nonterminal) -> &[RuleId] {
        &self.definitions[owner.0 as usize].1
    }

    pub(crate) fn form(&self, nonterminal: Nonterminal) -> &Form {
        &self.definitions[nonterminal.0 as usize].0
    }

    pub(crate) fn is_named(&self, nonterminal: Nonterminal) -> bool {
        matches!(self.form(nonterminal), Form::Named(_))
    }

    /// The class and the count of a nonterminal that only repeats a class. Trees do not look inside one.
    pub(crate) fn as_run(&self, nonterminal: Nonterminal) -> Option<(ByteSet, Count)> {
        if let Form::Repeat(Symbol::Class(class), count) = *self.form(nonterminal) {
            Some((class, count))
        } else {
            None
        }
    }

    pub(crate) fn nonterminal_count(&self) -> usize {
        self.definitions.len()
    }

    pub fn rule_count(&self) -> usize {
        self.rules.len()
    }

    pub(crate) fn facts(&self) -> &Facts {
        self.facts.get_or_init(|| Facts::of(self))
    }
}
