//! Stacks of random mutations. It learns which mutations, how many, and in which part of an input pay.

use crate::{
    Hints, Layout, Patch, Random, Shelf,
    odds::Odds,
    operators::{OPERATORS, Source, replace},
    swarms::Swarms,
    toolkit::State,
};
use std::ops::RangeInclusive;

/// How many mutations are stacked, with prior weights.
const DEPTHS: [(RangeInclusive<usize>, f64); 6] =
    [(1..=1, 28.0), (2..=2, 28.0), (3..=4, 24.0), (5..=8, 12.0), (9..=16, 6.0), (17..=64, 2.0)];

/// The part of the input that a stack works on.
#[derive(Clone, Copy)]
enum Scope {
    Whole,
    /// A few bytes around the change that got the parent admitted.
    Focus,
    /// A few bytes anywhere.
    Spot,
}

const SCOPES: [(Scope, f64); 3] = [(Scope::Whole, 6.0), (Scope::Focus, 2.5), (Scope::Spot, 1.5)];
const MUTANTS_PER_LESSON: u32 = 4096;
/// Mutants without a find before the length limit grows by a few bytes.
const PATIENCE: u32 = 1024;
/// After this many such steps in a row, the limit doubles.
const STEPS_PER_JUMP: u32 = 16;
const FIRST_LENGTH_LIMIT: usize = 64;
/// One mutant in this many keeps its wrong sizes and its changes to solved bytes, since those find bugs too.
const RAW_MUTANTS: usize = 4;

/// An input to mutate.
#[derive(Clone, Copy)]
pub struct Parent<'a> {
    pub bytes: &'a [u8],
    /// The offset of the change that got it admitted.
    pub focus: usize,
    pub hints: &'a Hints,
    pub layout: &'a Layout,
    /// What a solver changed to make it.
    pub patch: Option<&'a Patch>,
}

impl<'a> Parent<'a> {
    /// One of whose fields nothing is known.
    pub fn new(bytes: &'a [u8], focus: usize, hints: &'a Hints) -> Self {
        Self { bytes, focus, hints, layout: Layout::EMPTY, patch: None }
    }
}

/// How a mutant was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recipe {
    /// A bit for each operator that changed something.
    operators: u64,
    depth: u8,
    scope: u8,
    shelf: Option<Shelf>,
    /// Whether sizes were put right after it.
    pub is_repaired: bool,
    /// Whether solved bytes were put back after it.
    pub is_protected: bool,
}

impl Recipe {
    /// Where the last token in it came from. The operands that the parent compared count as mined.
    pub fn shelf(self) -> Option<Shelf> {
        self.shelf
    }
}

pub struct Havoc {
    state: State,
    operators: Odds,
    depths: Odds,
    scopes: Odds,
    mutant: Vec<u8>,
    window: Vec<u8>,
    length_limit: usize,
    max_length: usize,
    since_lesson: u32,
    since_find: u32,
}

impl Havoc {
    /// No mutant is longer than `max_length`, but short ones come first.
    pub fn new(seed: u64, max_length: usize) -> Self {
        const { assert!(OPERATORS.len() <= u64::BITS as usize) };
        let priors = OPERATORS.iter().map(|it| if it.source == Source::Nothing { it.prior } else { 0.0 });
        Self {
            state: State::new(seed),
            operators: Odds::new(priors),
            depths: Odds::new(DEPTHS.iter().map(|depth| depth.1)),
            scopes: Odds::new(SCOPES.iter().map(|scope| scope.1)),
            mutant: Vec::new(),
            window: Vec::new(),
            length_limit: FIRST_LENGTH_LIMIT.min(max_length),
            max_length,
            since_lesson: 0,
            since_find: 0,
        }
    }

    pub fn add_tokens(&mut self, shelf: Shelf, tokens: &[impl AsRef<[u8]>]) {
        if !tokens.is_empty() {
            tokens.iter().for_each(|token| self.state.add_token(shelf, token.as_ref()));
            self.enable(Source::Tokens(shelf));
        }
    }

    /// Lets mutations use the hints of parents.
    pub fn use_hints(&mut self) {
        self.enable(Source::Hints);
    }

    /// Has MOpt choose the operators.
    pub fn use_swarms(&mut self) {
        self.operators.swarms = Some(Box::new(Swarms::new(OPERATORS.len(), Random::new(self.state.random.bits()))));
        self.operators.learn();
    }

    /// How often its swarms have moved, if it has any.
    pub fn swarm_moves(&self) -> Option<usize> {
        self.operators.swarms.as_ref().map(|swarms| swarms.moves)
    }

    fn enable(&mut self, source: Source) {
        for (index, operator) in OPERATORS.iter().enumerate().filter(|(_, it)| it.source == source) {
            self.operators.set_prior(index, operator.prior);
        }
        self.operators.learn();
    }

    /// Learns of an admitted input: mutants may borrow from it, and may be as long.
    pub fn add_donor(&mut self, bytes: &[u8], focus: usize) {
        self.state.add_donor(bytes, focus);
        self.length_limit = self.length_limit.max(bytes.len()).min(self.max_length);
    }

    /// Makes one mutant, in a buffer that the next call uses again.
    pub fn mutate(&mut self, parent: Parent) -> (&[u8], Recipe) {
        self.count_mutant();
        let bytes = &parent.bytes[..parent.bytes.len().min(self.max_length)];
        let limit = self.length_limit.max(bytes.len());
        let random = &mut self.state.random;
        let (depth, scope) = (self.depths.draw(random), self.scopes.draw(random));
        let mut recipe = Recipe { depth: depth as u8, scope: scope as u8, ..Recipe::default() };
        let counts = &DEPTHS[depth].0;
        let count = counts.start() + random.below(counts.end() - counts.start() + 1);
        let centre = match SCOPES[scope].0 {
            Scope::Whole => None,
            Scope::Focus => Some(parent.focus.min(bytes.len())),
            Scope::Spot => Some(random.below(bytes.len() + 1)),
        };

        self.mutant.clear();
        self.mutant.extend_from_slice(bytes);
        if let Some(centre) = centre {
            let range = centre.saturating_sub(random.length(16))..bytes.len().min(centre + 1 + random.length(32));
            self.window.clear();
            self.window.extend_from_slice(&bytes[range.clone()]);
            self.state.max_size = limit - (bytes.len() - range.len());
            stack(&mut self.state, &mut self.operators, &mut self.window, parent.hints, count, &mut recipe);
            replace(&mut self.mutant, range, &self.window);
        } else {
            self.state.max_size = limit;
            stack(&mut self.state, &mut self.operators, &mut self.mutant, parent.hints, count, &mut recipe);
        }
        if self.mutant.len() == bytes.len() {
            let patch = parent.patch.filter(|_| !self.state.random.one_in(RAW_MUTANTS));
            recipe.is_protected = patch.is_some_and(|patch| patch.protect(&mut self.mutant));
        } else if !parent.layout.is_empty() && !self.state.random.one_in(RAW_MUTANTS) {
            recipe.is_repaired = parent.layout.repair(bytes, &mut self.mutant, &mut self.state.random);
        }
        // A token may overshoot the slowly growing limit, since half of one is of no use.
        self.mutant.truncate(self.max_length);
        (&self.mutant, recipe)
    }

    /// Learns that a mutant was admitted. `gain` is 1 for a new edge, and less for lesser news.
    pub fn reward(&mut self, recipe: Recipe, gain: f64) {
        let share = gain / f64::from(recipe.operators.count_ones().max(1));
        for operator in (0..OPERATORS.len()).filter(|operator| recipe.operators >> operator & 1 != 0) {
            self.operators.reward(operator, share);
        }
        self.depths.reward(recipe.depth.into(), gain);
        self.scopes.reward(recipe.scope.into(), gain);
        self.since_find = 0;
    }

    #[inline]
    fn count_mutant(&mut self) {
        self.since_lesson += 1;
        if self.since_lesson == MUTANTS_PER_LESSON {
            self.since_lesson = 0;
            [&mut self.operators, &mut self.depths, &mut self.scopes].into_iter().for_each(Odds::learn);
        }
        self.since_find = self.since_find.wrapping_add(1);
        if self.since_find.is_multiple_of(PATIENCE) {
            let jumps = self.since_find.is_multiple_of(PATIENCE * STEPS_PER_JUMP);
            let growth = if jumps { self.length_limit } else { (self.length_limit | 2).ilog2() as usize };
            self.length_limit = (self.length_limit + growth).min(self.max_length);
        }
    }
}

/// Applies `count` mutations. One that finds nothing to do is drawn again, a bounded number of times.
fn stack(state: &mut State, odds: &mut Odds, input: &mut Vec<u8>, hints: &Hints, count: usize, recipe: &mut Recipe) {
    let mut left = count;
    for _ in 0..count + 16 {
        let index = odds.draw(&mut state.random);
        let operator = &OPERATORS[index];
        if let Source::Tokens(shelf) = operator.source {
            state.shelf = shelf;
        }
        if (operator.apply)(state, input, hints) {
            recipe.operators |= 1 << index;
            match operator.source {
                Source::Nothing => {}
                Source::Tokens(shelf) => recipe.shelf = Some(shelf),
                Source::Hints => recipe.shelf = Some(Shelf::Mined),
            }
            left -= 1;
            if left == 0 {
                break;
            }
        }
    }
}
