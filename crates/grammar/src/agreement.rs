//! How a grammar and another parser agree: on what they accept, and on where phrases begin and end.

use crate::{Forest, Grammar, Parse, Weights, forest::Weighed};
use std::collections::BTreeSet;
use unmaze_mutate::Random;

/// What another parser says of an input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Opinion {
    pub is_accepted: bool,
    /// The offsets at which its phrases begin or end, if it tells them.
    pub boundaries: Option<BTreeSet<usize>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Agreement {
    /// Inputs, by who accepts them.
    pub both: usize,
    pub only_grammar: usize,
    pub only_parser: usize,
    pub neither: usize,
    /// Those past the limits of our parser.
    pub unparsed: usize,
    /// The boundaries within the inputs that both accept, by who has them.
    pub shared_boundaries: usize,
    pub grammar_boundaries: usize,
    pub parser_boundaries: usize,
}

impl Agreement {
    pub fn add(&mut self, grammar: &Grammar, input: &[u8], opinion: &Opinion) {
        let forest = Forest::of(grammar, input);
        *match (forest.parse(), opinion.is_accepted) {
            (Parse::Unknown, _) => &mut self.unparsed,
            (Parse::Accepted, true) => &mut self.both,
            (Parse::Accepted, false) => &mut self.only_grammar,
            (Parse::Rejected, true) => &mut self.only_parser,
            (Parse::Rejected, false) => &mut self.neither,
        } += 1;
        let Some(theirs) =
            opinion.boundaries.as_ref().filter(|_| opinion.is_accepted && forest.parse() == Parse::Accepted)
        else {
            return;
        };
        let weighed = Weighed::new(grammar, &Weights::default(), &forest);
        let Some(tree) = weighed.and_then(|weighed| weighed.tree(&mut Random::new(0))) else { return };
        // A byte of a list, as of a string, is no phrase.
        let is_item = |it: &&crate::forest::Branch| it.parent.is_some_and(|up| !grammar.is_named(tree[up].nonterminal));
        let phrases = tree.iter().filter(|it| !is_item(it) || (it.span.len() > 1 && grammar.is_named(it.nonterminal)));
        let is_inside = |offset: &usize| (1..input.len()).contains(offset);
        let ours: BTreeSet<_> = phrases.flat_map(|it| [it.span.start, it.span.end]).filter(is_inside).collect();
        self.shared_boundaries += ours.intersection(theirs).count();
        self.grammar_boundaries += ours.len();
        self.parser_boundaries += theirs.iter().copied().filter(is_inside).count();
    }

    pub fn inputs(&self) -> usize {
        self.both + self.only_grammar + self.only_parser + self.neither + self.unparsed
    }

    /// Its figures, by their names in reports.
    pub fn counts(&self) -> [(&'static str, usize); 8] {
        [
            ("both_accept", self.both),
            ("only_grammar_accepts", self.only_grammar),
            ("only_parser_accepts", self.only_parser),
            ("both_reject", self.neither),
            ("not_parsed", self.unparsed),
            ("shared_boundaries", self.shared_boundaries),
            ("grammar_boundaries", self.grammar_boundaries),
            ("parser_boundaries", self.parser_boundaries),
        ]
    }
}
