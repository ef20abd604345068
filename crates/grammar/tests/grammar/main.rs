//! Grammars, through their interface. The learner is tested on real programs, with the command line.

mod notation;
mod parsing;

use proptest::prelude::*;
use unmaze_grammar::{Grammar, Nonterminal, Symbol};

fn seeded() -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    ProptestConfig { cases: 300, rng_seed, failure_persistence: None, ..Default::default() }
}

const NAMES: [&str; 4] = ["start", "x", "y", "z"];

/// A symbol, in terms that owe nothing to the crate.
#[derive(Clone, Debug)]
enum Piece {
    Text(&'static str),
    AnyOf(&'static str),
    Name(usize),
}

/// Each with the index of its name. They may be empty, ambiguous, cyclic, or of no use.
type Rules = Vec<(usize, Vec<Piece>)>;

fn any_rules() -> impl Strategy<Value = Rules> {
    let piece = prop_oneof![
        3 => prop::sample::select(&["a", "b", "ab", "bba"]).prop_map(Piece::Text),
        1 => Just(Piece::AnyOf("ab")),
        4 => (0..NAMES.len()).prop_map(Piece::Name),
    ];
    prop::collection::vec((0..NAMES.len(), prop::collection::vec(piece, 0..4)), 3..12)
}

fn grammar_of(rules: &Rules) -> Grammar {
    let mut grammar = Grammar::default();
    let names: [Nonterminal; 4] = NAMES.map(|name| grammar.named(name));
    for (owner, pieces) in rules {
        let symbol = |piece: &Piece| match *piece {
            Piece::Text(text) => Symbol::Literal(text.as_bytes().into()),
            Piece::AnyOf(bytes) => Symbol::Class(bytes.bytes().collect()),
            Piece::Name(name) => Symbol::Phrase(names[name]),
        };
        grammar.add(names[*owner], pieces.iter().map(symbol));
    }
    grammar
}

/// All strings of `a` and `b` up to a length.
fn short_strings(longest: usize) -> impl Iterator<Item = String> {
    let spell = |length, bits: usize| (0..length).map(|bit| if bits >> bit & 1 == 0 { 'a' } else { 'b' }).collect();
    (0..=longest).flat_map(move |length| (0..1 << length).map(move |bits| spell(length, bits)))
}
