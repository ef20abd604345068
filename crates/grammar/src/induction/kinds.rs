//! The evidence for each nonterminal: places where it stands, and phrases that it derives.
//!
//! A span is of a kind if the program takes it in all those places, and takes all those phrases in its place.

use crate::{
    ByteSet, Grammar, Nonterminal, Stopped, Symbol, chance,
    forest::Tree,
    oracle::Oracle,
    tokens::{self, Class, replaced},
};
use rustc_hash::FxHashMap;
use std::{cmp::Reverse, ops::Range, sync::Arc};
use unmaze_mutate::Random;

/// The name of the nonterminal for any identifier.
pub const NAME: &str = "identifier";
const MOST_KINDS: usize = 400;
const MOST_HOMES: usize = 6;
const MOST_EXAMPLES: usize = 5;
const LONGEST_EXAMPLE: usize = 48;
/// A span is tried as this many of the kinds that have been found most often, and as this many that have its neighbours.
const COMMON: usize = 4;
const SIMILAR: usize = 5;
const MOST_SENTENCES: usize = 3;

/// The bytes on each side of a place, with all letters as one and all digits as one.
pub type Neighbours = [Option<u8>; 2];

/// A place in an input that the program accepts.
#[derive(Clone)]
pub struct Home {
    input: Arc<[u8]>,
    span: Range<usize>,
}

fn sort_of(byte: Option<&u8>) -> Option<u8> {
    byte.map(|&byte| match tokens::class_of(byte) {
        Class::Word => b'a',
        Class::Number => b'0',
        Class::Foreign => 0,
        _ => byte,
    })
}

impl Home {
    pub fn new(input: &Arc<[u8]>, span: Range<usize>) -> Self {
        Self { input: input.clone(), span }
    }

    fn text(&self) -> &[u8] {
        &self.input[self.span.clone()]
    }

    fn with(&self, text: &[u8]) -> Vec<u8> {
        replaced(&self.input, self.span.clone(), text)
    }

    pub fn neighbours(&self) -> Neighbours {
        [self.input[..self.span.start].last(), self.input.get(self.span.end)].map(sort_of)
    }
}

struct Kind {
    nonterminal: Nonterminal,
    /// In both lists, what has last refuted a span comes first.
    homes: Vec<Home>,
    examples: Vec<Box<[u8]>>,
    finds: usize,
}

impl Kind {
    fn likeness(&self, place: &Home) -> usize {
        let ([before, after], text) = (place.neighbours(), place.text());
        let sides = self
            .homes
            .iter()
            .map(Home::neighbours)
            .map(|it| usize::from(it[0] == before) + usize::from(it[1] == after));
        let starts =
            self.examples.iter().map(|it| if **it == *text { 3 } else { usize::from(it.first() == text.first()) });
        sides.max().unwrap_or(0) + starts.max().unwrap_or(0)
    }

    /// A new example must differ from the others in how it starts or ends, or it would refute nothing that they do not.
    fn add(&mut self, place: Home, random: &mut Random) {
        let ends = |text: &[u8]| [text.first(), text.last()].map(sort_of);
        if place.text().len() <= LONGEST_EXAMPLE && self.examples.iter().all(|it| ends(it) != ends(place.text())) {
            keep_late(random, &mut self.examples, MOST_EXAMPLES, place.text().into());
        }
        self.add_home(place, random);
    }

    fn add_home(&mut self, place: Home, random: &mut Random) {
        if self.homes.iter().all(|home| home.neighbours() != place.neighbours()) {
            keep_late(random, &mut self.homes, MOST_HOMES, place);
        }
    }
}

/// Adds an item to a short list, if need be in place of one in its later half.
fn keep_late<T>(random: &mut Random, list: &mut Vec<T>, most: usize, item: T) {
    if list.len() == most {
        list.remove(most - 1 - random.below(most / 2));
    }
    list.push(item);
}

#[derive(Default)]
pub struct Kinds {
    all: Vec<Kind>,
    /// Short inputs that the program accepts. A recursive language takes them within others.
    sentences: Vec<Box<[u8]>>,
    pub text_classes: FxHashMap<Neighbours, ByteSet>,
    texts: FxHashMap<ByteSet, Nonterminal>,
}

impl Kinds {
    pub fn has_room(&self) -> bool {
        self.all.len() < MOST_KINDS
    }

    pub fn add(&mut self, nonterminal: Nonterminal, home: Home, other: Option<&[u8]>) {
        let examples = other.into_iter().chain([home.text()]).map(Box::from).collect();
        self.all.push(Kind { nonterminal, homes: vec![home], examples, finds: 0 });
    }

    pub fn add_home(&mut self, nonterminal: Nonterminal, home: Home, random: &mut Random) {
        if let Some(kind) = self.all.iter_mut().find(|kind| kind.nonterminal == nonterminal) {
            kind.finds += 1;
            kind.add_home(home, random);
        }
    }

    /// The nonterminal for one item of a text that has these bytes, and whether it is new.
    pub fn of_text(&mut self, grammar: &mut Grammar, class: ByteSet) -> (Nonterminal, bool) {
        let is_new = !self.texts.contains_key(&class);
        let item = *self.texts.entry(class).or_insert_with(|| {
            let named = (0..grammar.nonterminal_count() as u32).map(Nonterminal).filter(|&it| grammar.is_named(it));
            let has_class = |it: &Nonterminal| {
                grammar.rules_of(*it).iter().any(|&rule| *grammar.rule(rule).symbols == [Symbol::Class(class)])
            };
            named.into_iter().find(has_class).unwrap_or_else(|| grammar.fresh("text"))
        });
        grammar.add(item, [Symbol::Class(class)]);
        (item, is_new)
    }

    pub fn add_sentence(&mut self, input: &[u8]) {
        if input.len() <= LONGEST_EXAMPLE && !input.trim_ascii().is_empty() {
            self.sentences.push(input.into());
            self.sentences.sort_by_key(|sentence| sentence.len());
            self.sentences.truncate(MOST_SENTENCES);
        }
    }

    pub fn sentences(&self) -> impl Iterator<Item = &[u8]> {
        self.sentences.iter().map(|sentence| &sentence[..])
    }

    /// Takes evidence from a tree for the first `given` nonterminals, which came from a file and so have none.
    pub fn adopt(&mut self, grammar: &Grammar, given: usize, input: &[u8], tree: &Tree, random: &mut Random) {
        let input = Arc::from(input);
        let is_given = |it: Nonterminal| (1..given).contains(&(it.0 as usize)) && grammar.is_named(it);
        for branch in
            tree.iter().filter(|it| is_given(it.nonterminal) && (1..=LONGEST_EXAMPLE).contains(&it.span.len()))
        {
            let home = Home::new(&input, branch.span.clone());
            let has_room = self.all.len() < MOST_KINDS / 2;
            match self.all.iter_mut().find(|kind| kind.nonterminal == branch.nonterminal) {
                Some(kind) => kind.add(home, random),
                None if has_room => self.add(branch.nonterminal, home, None),
                None => {}
            }
        }
    }

    /// The kind of the span at a place. One that has no other example than this span counts only if `takes_own`.
    pub fn find(
        &mut self,
        oracle: &mut Oracle,
        place: &Home,
        takes_own: bool,
        random: &mut Random,
    ) -> Result<Option<Nonterminal>, Stopped> {
        let mut likely = self.likely(place, random);
        likely.retain(|&it| takes_own || self.all[it].examples.iter().any(|example| **example != *place.text()));
        // One question each rules out most.
        let sieves: [fn(&Kind, &Home) -> Vec<u8>; 2] =
            [|kind, place| kind.homes[0].with(place.text()), |kind, place| place.with(&kind.examples[0])];
        for sieve in sieves {
            let questions: Vec<_> = likely.iter().map(|&index| sieve(&self.all[index], place)).collect();
            let mut answers = oracle.ask(&questions)?.into_iter();
            likely.retain(|_| answers.next() == Some(true));
        }
        for index in likely {
            let kind = &mut self.all[index];
            let in_homes = kind.homes.iter().map(|home| home.with(place.text()));
            let questions: Vec<_> = in_homes.chain(kind.examples.iter().map(|it| place.with(it))).collect();
            match oracle.ask(&questions)?.iter().position(|is_accepted| !is_accepted) {
                Some(home) if home < kind.homes.len() => kind.homes[..=home].rotate_right(1),
                Some(example) => kind.examples[..=example - kind.homes.len()].rotate_right(1),
                None => {
                    kind.finds += 1;
                    kind.add(place.clone(), random);
                    return Ok(Some(kind.nonterminal));
                }
            }
        }
        Ok(None)
    }

    /// The kinds that are worth asking about, those that have been found most often first.
    fn likely(&self, place: &Home, random: &mut Random) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.all.len()).collect();
        order.sort_by_key(|&index| Reverse(self.all[index].finds));
        let mut rest = order.split_off(COMMON.min(order.len()));
        rest.sort_by_cached_key(|&index| Reverse(self.all[index].likeness(place)));
        let stray = chance::weighted(random, rest.iter().skip(SIMILAR).map(|&index| (index, 1.0)));
        order.extend(rest.into_iter().take(SIMILAR).chain(stray));
        order.sort_by_key(|&index| Reverse(self.all[index].finds));
        order
    }
}
