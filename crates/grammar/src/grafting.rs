//! Mutations of a parse tree: they replace, splice, repeat and delete subtrees.

use crate::{
    chance,
    drawing::{Candidate, Drawer},
    forest::{Branch, Tree},
};
use std::ops::Range;

const MOST_CHOICES: usize = 16;
const MOST_COPIES: usize = 8;
/// One repetition in this many goes far, for the program's limits of depth and length.
const FAR_REPETITIONS: usize = 32;
const MOST_FAR_COPIES: usize = 300;
/// The weight of a branch that is one byte of a list. A string has many of those.
const BYTE_WEIGHT: f64 = 0.1;

pub(crate) struct Grafter<'a> {
    pub drawer: Drawer<'a>,
    pub input: &'a [u8],
    pub tree: &'a Tree,
}

impl<'a> Grafter<'a> {
    pub fn mutant(&mut self) -> Option<Candidate> {
        let tree = self.tree;
        let weight = |index: usize| {
            // The branch after one of a list is the list without its last item.
            let shorter = tree.get(index + 1).filter(|it| it.nonterminal == tree[index].nonterminal);
            let own_bytes = tree[index].span.len().abs_diff(shorter.map_or(0, |it| it.span.len()));
            if own_bytes == 1 { BYTE_WEIGHT } else { 1.0 }
        };
        let mut drawn =
            std::iter::repeat_with(|| (self.drawer.random.below(tree.len()), chance::fraction(self.drawer.random)));
        let (index, _) = drawn.find(|&(index, luck)| luck < weight(index))?;
        let branch = &tree[index];
        match self.drawer.random.below(10) {
            0..3 => Some(self.replace(branch)),
            3..5 => self.splice(branch),
            5..7 => Some(self.extend(branch)),
            7 => self.repeat(branch).or_else(|| self.splice(branch)),
            8 => Some(self.delete(branch)),
            _ => Some(self.replace_with_twins(branch)),
        }
    }

    /// The input with other bytes in place of a span.
    fn around(&self, span: Range<usize>, middle: Candidate) -> Candidate {
        let bytes = [&self.input[..span.start], &middle.bytes, &self.input[span.end..]].concat();
        Candidate { bytes, span: span.start..span.start + middle.bytes.len(), uses: middle.uses }
    }

    fn with_bytes(&self, span: Range<usize>, bytes: Vec<u8>) -> Candidate {
        self.around(span, Candidate { bytes, ..Candidate::default() })
    }

    fn drawn(&mut self, branch: &Branch, choices: usize) -> Candidate {
        let mut phrase = Candidate::default();
        self.drawer.phrase(branch.nonterminal, branch.place, choices, &mut phrase);
        phrase
    }

    fn replace(&mut self, branch: &Branch) -> Candidate {
        let choices = self.drawer.random.length(MOST_CHOICES);
        let phrase = self.drawn(branch, choices);
        self.around(branch.span.clone(), phrase)
    }

    fn splice(&mut self, branch: &Branch) -> Option<Candidate> {
        let phrase = self.drawer.phrases.pick(branch.nonterminal, self.drawer.random)?;
        Some(self.with_bytes(branch.span.clone(), phrase.into()))
    }

    /// Puts a branch inside a rule that recurses to its nonterminal: one more item of a list, or one more level.
    fn extend(&mut self, branch: &Branch) -> Candidate {
        let choices = self.drawer.random.length(MOST_CHOICES);
        match self.drawer.wrapping(branch.nonterminal, &self.input[branch.span.clone()], choices) {
            Some(phrase) => self.around(branch.span.clone(), phrase),
            None => self.replace(branch),
        }
    }

    /// The nearest longer branch above one that has its nonterminal.
    fn recursion_above(&self, branch: &'a Branch) -> Option<&'a Branch> {
        let tree = self.tree;
        let mut ancestors = std::iter::successors(Some(branch), |it| Some(&tree[it.parent?]));
        ancestors.find(|it| it.nonterminal == branch.nonterminal && it.span.len() > branch.span.len())
    }

    fn repeat(&mut self, inner: &'a Branch) -> Option<Candidate> {
        let (outer, random) = (self.recursion_above(inner)?, &mut *self.drawer.random);
        let most = if random.one_in(FAR_REPETITIONS) { MOST_FAR_COPIES } else { MOST_COPIES };
        let (copies, input) = (random.length(most), self.input);
        let (before, after) = (&input[outer.span.start..inner.span.start], &input[inner.span.end..outer.span.end]);
        let bytes = [&before.repeat(copies), &input[inner.span.clone()], &after.repeat(copies)].concat();
        Some(self.with_bytes(inner.span.clone(), bytes))
    }

    /// Takes out one level of a recursion, or else leaves the least that the nonterminal derives.
    fn delete(&mut self, branch: &'a Branch) -> Candidate {
        match self.recursion_above(branch) {
            Some(outer) => self.with_bytes(outer.span.clone(), self.input[branch.span.clone()].into()),
            None => {
                let least = self.drawn(branch, 0);
                self.around(branch.span.clone(), least)
            }
        }
    }

    /// Gives all branches with the same text the same new one, as a name and its uses must have.
    fn replace_with_twins(&mut self, branch: &Branch) -> Candidate {
        let choices = self.drawer.random.length(MOST_CHOICES);
        let (phrase, old) = (self.drawn(branch, choices), &self.input[branch.span.clone()]);
        let (mut bytes, mut copied, mut first) = (Vec::new(), 0, branch.span.start);
        for twin in self.tree.iter().filter(|it| !old.is_empty() && self.input[it.span.clone()] == *old) {
            if twin.span.start >= copied {
                bytes.extend(self.input[copied..twin.span.start].iter().chain(&phrase.bytes));
                (copied, first) = (twin.span.end, first.min(twin.span.start));
            }
        }
        bytes.extend_from_slice(&self.input[copied..]);
        Candidate { bytes, span: first..first + phrase.bytes.len(), uses: phrase.uses }
    }
}
