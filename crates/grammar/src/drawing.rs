//! Draws phrases from a grammar, and notes the rules that made them.

use crate::{
    ByteSet, Count, Forest, Grammar, Nonterminal, Symbol, Weights, chance,
    forest::Tree,
    rules::{RuleId, Slot},
    weights::Place,
};
use rustc_hash::FxHashMap;
use std::ops::Range;
use unmaze_mutate::Random;

/// The most free choices in a sentence. After those, each rule is the one that ends soonest.
pub const SENTENCE_CHOICES: usize = 96;
/// No derivation that a grammar is allowed to need takes more steps.
const MAX_STEPS: usize = 1 << 20;
/// The chance that a piece of a real input stands in for a derivation, unless the drawer is bold.
const QUOTING: f64 = 0.25;
const LONGEST_RUN: usize = 6;
/// One byte in this many of a class may be one that is not printable.
const ODD_BYTES: usize = 32;
const PHRASES_PER_NONTERMINAL: usize = 128;
const LONGEST_PHRASE: usize = 256;

/// An input that has not been run yet, and what made it.
#[derive(Default)]
pub(crate) struct Candidate {
    pub bytes: Vec<u8>,
    /// The bytes that are new.
    pub span: Range<usize>,
    /// The rules that were drawn for those.
    pub uses: Vec<(Option<Slot>, RuleId)>,
}

/// Pieces of real inputs, by the nonterminal that derived them.
#[derive(Default)]
pub(crate) struct Phrases(FxHashMap<Nonterminal, Vec<Box<[u8]>>>);

impl Phrases {
    pub fn learn(&mut self, input: &[u8], tree: &Tree, random: &mut Random) {
        // A lone byte of a long list is next to nothing, and there are many.
        for branch in tree.iter().filter(|it| it.span.len() <= LONGEST_PHRASE) {
            let (known, text) = (self.0.entry(branch.nonterminal).or_default(), &input[branch.span.clone()]);
            if (text.len() > 1 || known.len() < PHRASES_PER_NONTERMINAL / 4) && !known.iter().any(|it| **it == *text) {
                chance::keep(random, known, PHRASES_PER_NONTERMINAL, text.into());
            }
        }
    }

    pub fn pick(&self, nonterminal: Nonterminal, random: &mut Random) -> Option<&[u8]> {
        random.pick(self.0.get(&nonterminal)?).map(|phrase| &phrase[..])
    }
}

pub(crate) struct Drawer<'a> {
    pub grammar: &'a Grammar,
    pub weights: &'a Weights,
    /// Some of these stand in for a derivation.
    pub phrases: &'a Phrases,
    /// The chance that a choice ignores the weights.
    pub boldness: f64,
    pub random: &'a mut Random,
}

impl Drawer<'_> {
    pub fn sentence(&mut self, choices: usize) -> Candidate {
        let mut candidate = Candidate::default();
        self.phrase(Grammar::START, Place::default(), choices, &mut candidate);
        Candidate { span: 0..candidate.bytes.len(), ..candidate }
    }

    /// Adds a phrase to the end of a candidate.
    pub fn phrase(&mut self, nonterminal: Nonterminal, place: Place, mut choices: usize, out: &mut Candidate) {
        if let Some(rule) = self.choose(nonterminal, place, &mut choices, out) {
            let slot = Some(Slot { rule, position: 0 });
            self.finish(vec![Place { slot, grandparent: place.slot.map(|it| it.rule), sibling: None }], choices, out);
        }
    }

    /// A phrase by a rule that recurses to its owner, with `inner` in that place.
    pub fn wrapping(&mut self, owner: Nonterminal, inner: &[u8], choices: usize) -> Option<Candidate> {
        let (grammar, own) = (self.grammar, Symbol::Phrase(owner));
        let recursive = grammar.allowed(owner, None).filter(|&rule| grammar.rule(rule).symbols.contains(&own));
        let rule = chance::weighted(self.random, recursive.map(|rule| (rule, 1.0)))?;
        let symbols = &grammar.rule(rule).symbols;
        let (mut out, hole) = (Candidate::default(), symbols.iter().position(|symbol| *symbol == own)?);
        out.uses.push((None, rule));
        for (position, symbol) in symbols.iter().enumerate() {
            let place = Place { slot: Some(Slot { rule, position: position as u32 }), ..Place::default() };
            match symbol {
                _ if position == hole => out.bytes.extend_from_slice(inner),
                Symbol::Literal(bytes) => out.bytes.extend_from_slice(bytes),
                Symbol::Class(class) => out.bytes.extend(self.byte_of(*class)),
                Symbol::Phrase(other) => self.phrase(*other, place, choices, &mut out),
            }
        }
        Some(out)
    }

    /// The longest prefix of `input` that a sentence can have, and the rest of one such sentence.
    pub fn completion(&mut self, input: &[u8], forest: &Forest, choices: usize) -> Candidate {
        let Some(open) = forest.open_rules(self.grammar, self.random) else { return self.sentence(choices) };
        let mut candidate = Candidate { bytes: input[..forest.reach()].into(), ..Candidate::default() };
        let places = open.into_iter().rev().map(|slot| Place { slot: Some(slot), ..Place::default() });
        self.finish(places.collect(), choices, &mut candidate);
        Candidate { span: forest.reach()..candidate.bytes.len(), ..candidate }
    }

    /// Derives the rest of each open rule, from the last.
    fn finish(&mut self, mut open: Vec<Place>, mut choices: usize, out: &mut Candidate) {
        let grammar = self.grammar;
        for _ in 0..MAX_STEPS {
            let Some(place @ Place { slot: Some(slot), .. }) = open.pop() else { return };
            let Some(symbol) = grammar.rule(slot.rule).symbols.get(slot.position as usize) else { continue };
            let mut rule = None;
            match symbol {
                Symbol::Literal(bytes) => out.bytes.extend_from_slice(bytes),
                Symbol::Class(class) => out.bytes.extend(self.byte_of(*class)),
                Symbol::Phrase(nonterminal) => rule = self.choose_or_quote(*nonterminal, place, &mut choices, out),
            }
            let next = Some(Slot { position: slot.position + 1, ..slot });
            open.push(Place { slot: next, sibling: rule.or(place.sibling), ..place });
            let below =
                |rule| Place { slot: Some(Slot { rule, position: 0 }), grandparent: Some(slot.rule), sibling: None };
            open.extend(rule.map(below));
        }
    }

    /// A nonterminal with one rule is mostly a name, and a real one means more than a drawn one.
    fn choose_or_quote(
        &mut self,
        nonterminal: Nonterminal,
        place: Place,
        choices: &mut usize,
        out: &mut Candidate,
    ) -> Option<RuleId> {
        let has_one_rule = self.grammar.rules_of(nonterminal).len() == 1;
        let quotes = if has_one_rule {
            !self.random.one_in(8)
        } else {
            *choices > 0 && chance::fraction(self.random) < QUOTING * (1.0 - self.boldness)
        };
        match quotes.then(|| self.phrases.pick(nonterminal, self.random)).flatten() {
            Some(phrase) => out.bytes.extend_from_slice(phrase),
            None => return self.choose(nonterminal, place, choices, out),
        }
        None
    }

    /// The rule to go on with, unless the phrase is done already.
    fn choose(&mut self, owner: Nonterminal, place: Place, choices: &mut usize, out: &mut Candidate) -> Option<RuleId> {
        if let Some((class, count)) = self.grammar.as_run(owner) {
            let length = match count {
                Count::AtMostOne => self.random.below(2),
                Count::Any => self.random.length(LONGEST_RUN) - 1,
                Count::AtLeastOne => self.random.length(LONGEST_RUN),
            };
            out.bytes.extend((0..length).filter_map(|_| self.byte_of(class)));
            return None;
        }
        let rule = match *choices {
            0 => self.grammar.cheapest(owner, place.slot)?,
            _ => self.weights.draw(self.grammar, (owner, place), self.boldness, self.random)?,
        };
        *choices = choices.saturating_sub(1);
        out.uses.push((place.slot, rule));
        Some(rule)
    }

    fn byte_of(&mut self, class: ByteSet) -> Option<u8> {
        let plain = class.printable();
        let class = if plain.is_empty() || self.random.one_in(ODD_BYTES) { class } else { plain };
        class.bytes().nth(self.random.below(class.len()))
    }
}

/// Random sentences, by the weights that a grammar was written with.
pub fn sentences(grammar: &Grammar, seed: u64) -> impl Iterator<Item = Vec<u8>> {
    let (weights, phrases, mut random) = (Weights::default(), Phrases::default(), Random::new(seed));
    std::iter::from_fn(move || {
        let mut drawer = Drawer { grammar, weights: &weights, phrases: &phrases, boldness: 0.0, random: &mut random };
        grammar.derives_something(Grammar::START).then(|| drawer.sentence(SENTENCE_CHOICES).bytes)
    })
}
