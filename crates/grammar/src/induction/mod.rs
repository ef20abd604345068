//! Learns rules from one input that the program accepts, by asking it which spans can replace one another.
//!
//! Tokens are generalised first. Then ever wider spans of siblings are tried, and each that is of some kind, or can be
//! left out or repeated, becomes one unit of the outline. At the end each labelled unit gives a rule.

mod kinds;
mod leaves;
mod outline;
mod reduction;

pub use kinds::Kinds;
pub use reduction::reduce;

use crate::{
    Count, Grammar, Nonterminal, Stopped, Symbol,
    oracle::Oracle,
    reading::Reading,
    tokens::{Class, Token, replaced},
};
use kinds::Home;
use outline::{Outline, UnitId};
use rustc_hash::FxHashSet;
use std::{ops::Range, sync::Arc};
use unmaze_mutate::Random;

/// The most units in a span, without spaces, unless one call consumed it.
const WIDEST: usize = 7;
const MOST_PASSES: usize = 4;
const RUNS_PER_TOKEN: usize = 60;
const MOST_STAND_INS: usize = 8;

pub struct Lesson<'a, 'o> {
    pub grammar: &'a mut Grammar,
    pub kinds: &'a mut Kinds,
    pub oracle: &'a mut Oracle<'o>,
    pub random: &'a mut Random,
    pub input: Arc<[u8]>,
    pub reading: &'a Reading,
}

impl Lesson<'_, '_> {
    /// Adds rules, after which the grammar derives the input.
    pub fn learn(mut self) -> Result<(), Stopped> {
        let tokens = self.reading.tokens(&self.input);
        let leaves = self.generalise(&tokens)?;
        let mut outline = Outline::new(&tokens, leaves);
        let (mut tried, most_runs) = (FxHashSet::default(), self.oracle.runs + RUNS_PER_TOKEN * (tokens.len() + 4));
        for pass in 0..MOST_PASSES {
            let size = outline.len();
            // Much can be left out by chance, and as an option it would cut across a phrase. So phrases come first.
            let seeks_options = pass > 0;
            if pass == 1 {
                tried = outline.labelled_spans().collect();
            }
            for width in 1..=WIDEST + 1 {
                let mut parent = UnitId(0);
                while parent.0 < outline.len() && self.oracle.runs < most_runs {
                    self.try_spans(&mut outline, parent, (width, seeks_options), &mut tried)?;
                    parent.0 += 1;
                }
            }
            if pass > 0 && outline.len() == size {
                break;
            }
        }
        outline.add_rules(self.grammar);
        self.kinds.add_sentence(&self.input);
        Ok(())
    }

    /// Tries the spans of so many of a unit's children. Past the widest, it tries those of calls.
    fn try_spans(
        &mut self,
        outline: &mut Outline,
        parent: UnitId,
        (width, seeks_options): (usize, bool),
        tried: &mut FxHashSet<Range<usize>>,
    ) -> Result<(), Stopped> {
        let mut first = 0;
        while first < outline.child_count(parent) {
            let children = match width {
                ..=WIDEST => outline.children_from(parent, first, width),
                _ => self.reading.calls.iter().find_map(|call| outline.children_within(parent, first, call)),
            };
            if let Some(children) = children.filter(|it| tried.insert(outline.span_of(parent, it.clone()))) {
                let (kind, count) = self.examine(outline, parent, children.clone(), seeks_options)?.unzip();
                kind.into_iter().for_each(|kind| outline.wrap(parent, children.clone(), kind, count.flatten()));
            }
            first += 1;
        }
        Ok(())
    }

    /// The kind of a span, and how many of that may stand there.
    fn examine(
        &mut self,
        outline: &Outline,
        parent: UnitId,
        children: Range<usize>,
        seeks_options: bool,
    ) -> Result<Option<(Nonterminal, Option<Count>)>, Stopped> {
        let span = outline.span_of(parent, children.clone());
        let count = if outline.fill_repeat(parent, children.clone()) { None } else { self.count_of(span.clone())? };
        let home = Home::new(&self.input, span.clone());
        let class = outline.class_of(parent, children.start);
        // A space belongs to what follows it only where both can be left out.
        if class == Some(Class::Space) && count.is_none() {
            return Ok(None);
        }
        let mut kind = self.kinds.find(self.oracle, &home, count.is_some(), self.random)?;
        if kind.is_none() && self.kinds.has_room() {
            let other = if children.len() == 1 && !seeks_options {
                self.stand_in(outline, parent, children.start)?
            } else {
                None
            };
            let is_name = matches!(class, Some(Class::Word | Class::Number)) && children.len() == 1;
            let is_list = count == Some(Count::Any) && !is_name;
            kind =
                (other.is_some() || is_list || (count.is_some() && seeks_options)).then(|| self.new_kind(span.start));
            kind.into_iter().for_each(|kind| self.kinds.add(kind, home.clone(), other.as_deref()));
        }
        Ok(kind.map(|kind| (kind, count)))
    }

    /// How many times a span may stand in its place, unless that is just once.
    fn count_of(&mut self, span: Range<usize>) -> Result<Option<Count>, Stopped> {
        let times = |times| replaced(&self.input, span.clone(), &self.input[span.clone()].repeat(times));
        if !self.oracle.accepts(&times(0))? {
            return Ok(None);
        }
        Ok(Some(if self.oracle.accepts_all(&[times(2), times(3)])? { Count::Any } else { Count::AtMostOne }))
    }

    /// A phrase of another sort that the program takes in the place of one unit.
    fn stand_in(&mut self, outline: &Outline, parent: UnitId, child: usize) -> Result<Option<Vec<u8>>, Stopped> {
        let span = outline.span_of(parent, child..child + 1);
        let mut others = outline.others_than(parent, child, &self.input);
        self.random.sample(&mut others, MOST_STAND_INS);
        if outline.class_of(parent, child) != Some(Class::Mark) {
            others.extend(self.kinds.sentences().chain([&self.input[..]]));
        }
        others.retain(|other| outline.is_of_another_sort(parent, child, &self.input, other));
        let answers =
            self.oracle.ask(&others.iter().map(|it| replaced(&self.input, span.clone(), it)).collect::<Vec<_>>())?;
        Ok(others.into_iter().zip(answers).find(|(_, is_accepted)| *is_accepted).map(|(other, _)| other.into()))
    }

    /// It is named after the function that consumed the byte at `offset`.
    fn new_kind(&mut self, offset: usize) -> Nonterminal {
        const LONGEST: usize = 24;
        let function = self.reading.site_at(offset).and_then(|site| self.oracle.subject.function_at(site));
        let path = function.as_deref().and_then(|name| name.split(['(', '<', '.']).next()).unwrap_or_default();
        let name =
            path.rsplit([':', ' ']).next().unwrap_or_default().trim_start_matches(|it: char| !it.is_alphabetic());
        let name: String = name.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_').take(LONGEST).collect();
        self.grammar.fresh(if name.starts_with(|it: char| it.is_ascii_alphabetic()) { &name } else { "phrase" })
    }

    fn literal(&self, token: &Token) -> Symbol {
        Symbol::Literal(self.input[token.span()].into())
    }
}
