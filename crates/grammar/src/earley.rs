//! An Earley parser on bytes. Its items are the nodes of a shared packed forest.

use crate::{
    Grammar, Nonterminal, Symbol,
    rules::{RuleId, Slot},
};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use unmaze_mutate::Random;

/// A longer input is not parsed.
const MAX_BYTES: usize = 1 << 16;
/// Each node and each further derivation of one is a step. So this limits both memory and time.
const MAX_STEPS: usize = 1 << 16;
/// After this many random ways up, a completion takes the shortest.
const MOST_DETOURS: usize = 16;

/// The index of a node or of a family, which may be absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Link(u32);

impl Link {
    pub const NONE: Self = Self(u32::MAX);

    #[inline]
    pub fn get(self) -> Option<usize> {
        (self != Self::NONE).then_some(self.0 as usize)
    }
}

/// One way to derive a node. An item has the item before its last symbol, and that symbol's phrase
/// unless it is a terminal. A phrase has one of its finished items. A prediction has neither.
#[derive(Clone, Copy)]
pub(crate) struct Family {
    pub left: Link,
    pub right: Link,
    next: Link,
}

impl Family {
    fn of(left: Link, right: Link) -> Self {
        Self { left, right, next: Link::NONE }
    }
}

/// An item, which is the symbols of `rule` before `dot`, or a phrase of that rule's owner.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub rule: RuleId,
    pub dot: u32,
    pub start: u32,
    pub end: u32,
    /// It has only older nodes, so following these always ends.
    pub first: Family,
    /// The next item that waits for its turn at this position, and after that, for the same nonterminal.
    next: Link,
}

impl Node {
    const PHRASE: u32 = u32::MAX;

    pub fn is_phrase(&self) -> bool {
        self.dot == Self::PHRASE
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parse {
    Accepted,
    Rejected,
    /// A limit was hit, so nothing is known.
    Unknown,
}

/// The items that wait for a nonterminal at a position.
#[derive(Clone, Copy)]
struct Waiters {
    /// The one for which it was predicted.
    oldest: Link,
    newest: Link,
}

/// All derivations of an input, and of each of its prefixes that a sentence can start with.
#[derive(Default)]
pub struct Forest {
    pub(crate) nodes: Vec<Node>,
    families: Vec<Family>,
    waiters: FxHashMap<(u32, Nonterminal), Waiters>,
    /// The last position that an item reached, and the items there.
    reach: usize,
    frontier: Vec<Link>,
    pub(crate) root: Option<usize>,
    is_cut: bool,
}

impl Forest {
    pub fn of(grammar: &Grammar, input: &[u8]) -> Self {
        if input.len() > MAX_BYTES {
            return Self { is_cut: true, ..Self::default() };
        }
        let (agenda, found) = (vec![Link::NONE; input.len() + 1], Found::default());
        let mut parser = Parser { grammar, input, forest: Self::default(), agenda, position: 0, found };
        parser.forest.waiters.insert((0, Grammar::START), Waiters { oldest: Link::NONE, newest: Link::NONE });
        parser.predict(Grammar::START);
        while parser.position <= input.len() && !parser.forest.is_cut {
            parser.work_at_position();
            parser.position += 1;
        }
        let root = parser.found.phrases.get(&(Grammar::START, 0)).and_then(|root| root.get());
        let is_whole = !parser.forest.is_cut && parser.forest.reach == input.len();
        Self { root: root.filter(|_| is_whole), ..parser.forest }
    }

    pub fn parse(&self) -> Parse {
        match self.root {
            Some(_) => Parse::Accepted,
            None if self.is_cut => Parse::Unknown,
            None => Parse::Rejected,
        }
    }

    pub(crate) fn steps(&self) -> usize {
        self.nodes.len() + self.families.len()
    }

    pub(crate) fn families_of(&self, node: usize) -> impl Iterator<Item = Family> + Clone {
        std::iter::successors(Some(self.nodes[node].first), |family| Some(self.families[family.next.get()?]))
    }

    /// The length of the longest prefix that is whole terminals of some sentence.
    pub(crate) fn reach(&self) -> usize {
        self.reach
    }

    /// A way to make a sentence of that prefix: the slots from which rules are still open, innermost first.
    pub(crate) fn open_rules(&self, grammar: &Grammar, random: &mut Random) -> Option<Vec<Slot>> {
        let (mut item, mut open) = (&self.nodes[random.pick(&self.frontier)?.get()?], Vec::new());
        open.push(Slot { rule: item.rule, position: item.dot });
        loop {
            let waiters = self.waiters.get(&(item.start, grammar.rule(item.rule).owner))?;
            let Some(oldest) = waiters.oldest.get() else { return Some(open) };
            let all = std::iter::successors(waiters.newest.get(), |&waiter| self.nodes[waiter].next.get());
            let detour = (open.len() < MOST_DETOURS).then(|| all.clone().nth(random.below(all.count()))).flatten();
            item = &self.nodes[detour.unwrap_or(oldest)];
            open.push(Slot { rule: item.rule, position: item.dot + 1 });
        }
    }
}

/// The nodes that end at the current position and can be derived in several ways.
#[derive(Default)]
struct Found {
    items: FxHashMap<(RuleId, u32, u32), Link>,
    phrases: FxHashMap<(Nonterminal, u32), Link>,
}

struct Parser<'a> {
    grammar: &'a Grammar,
    input: &'a [u8],
    forest: Forest,
    /// For each position, the items that wait for their turn.
    agenda: Vec<Link>,
    position: usize,
    found: Found,
}

impl Parser<'_> {
    fn work_at_position(&mut self) {
        let (grammar, position) = (self.grammar, self.position);
        if self.agenda[position] == Link::NONE {
            return;
        }
        self.found.items.clear();
        self.found.phrases.clear();
        self.forest.frontier.clear();
        self.forest.reach = position;
        while let Some(index) = self.agenda[position].get().filter(|_| !self.forest.is_cut) {
            let (link, item) = (self.agenda[position], self.forest.nodes[index]);
            self.agenda[position] = item.next;
            self.forest.frontier.push(link);
            let rest = &self.input[position..];
            match grammar.rule(item.rule).symbols.get(item.dot as usize) {
                None => self.complete(link, item),
                Some(Symbol::Phrase(wanted)) => self.wait(link, *wanted),
                Some(Symbol::Literal(bytes)) if rest.starts_with(bytes) => self.scan(link, item, bytes.len()),
                Some(Symbol::Class(class)) if rest.first().is_some_and(|&byte| class.contains(byte)) => {
                    self.scan(link, item, 1)
                }
                Some(_) => {}
            }
            self.forest.is_cut = self.forest.steps() > MAX_STEPS;
        }
    }

    fn push(&mut self, node: Node) -> Link {
        self.forest.nodes.push(node);
        Link(self.forest.nodes.len() as u32 - 1)
    }

    fn schedule(&mut self, item: Node) -> Link {
        let link = self.push(Node { next: self.agenda[item.end as usize], ..item });
        self.agenda[item.end as usize] = link;
        link
    }

    fn add_family(&mut self, node: Link, family: Family) {
        let Forest { nodes, families, .. } = &mut self.forest;
        let next = std::mem::replace(&mut nodes[node.0 as usize].first.next, Link(families.len() as u32));
        families.push(Family { next, ..family });
    }

    fn predict(&mut self, wanted: Nonterminal) {
        let (grammar, at, next) = (self.grammar, self.position as u32, self.input.get(self.position).copied());
        let (facts, first) = (grammar.facts(), Family::of(Link::NONE, Link::NONE));
        for &rule in grammar.rules_of(wanted).iter().filter(|&&rule| facts.fits(rule, next)) {
            self.schedule(Node { rule, dot: 0, start: at, end: at, first, next: Link::NONE });
        }
    }

    fn scan(&mut self, link: Link, item: Node, length: usize) {
        let first = Family::of(link, Link::NONE);
        self.schedule(Node { dot: item.dot + 1, end: item.end + length as u32, first, ..item });
    }

    fn wait(&mut self, item: Link, wanted: Nonterminal) {
        let at = self.position as u32;
        let earlier = match self.forest.waiters.entry((at, wanted)) {
            Entry::Occupied(mut waiters) => std::mem::replace(&mut waiters.get_mut().newest, item),
            Entry::Vacant(place) => {
                place.insert(Waiters { oldest: item, newest: item });
                self.predict(wanted);
                Link::NONE
            }
        };
        self.forest.nodes[item.0 as usize].next = earlier;
        // An empty phrase may have been finished before this item came to wait for it.
        if let Some(&empty) = self.found.phrases.get(&(wanted, at)) {
            self.advance(item, empty);
        }
    }

    fn complete(&mut self, link: Link, item: Node) {
        let (owner, family) = (self.grammar.rule(item.rule).owner, Family::of(link, Link::NONE));
        if let Some(&phrase) = self.found.phrases.get(&(owner, item.start)) {
            return self.add_family(phrase, family);
        }
        let phrase = self.push(Node { dot: Node::PHRASE, first: family, ..item });
        self.found.phrases.insert((owner, item.start), phrase);
        let mut waiter = self.forest.waiters.get(&(item.start, owner)).map_or(Link::NONE, |waiters| waiters.newest);
        while let Some(index) = waiter.get() {
            self.advance(waiter, phrase);
            waiter = self.forest.nodes[index].next;
        }
    }

    fn advance(&mut self, waiter: Link, phrase: Link) {
        let (item, first) = (self.forest.nodes[waiter.0 as usize], Family::of(waiter, phrase));
        let key = (item.rule, item.dot + 1, item.start);
        match self.found.items.get(&key) {
            Some(&known) => self.add_family(known, first),
            None => {
                let link = self.schedule(Node { dot: item.dot + 1, end: self.position as u32, first, ..item });
                self.found.items.insert(key, link);
            }
        }
    }
}
