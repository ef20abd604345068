//! The executor: what one worker needs to run states.

use crate::{
    Bug, Code, Coverage, Cut, EdgeId, End, Example, State,
    compute::SignedRanges,
    entry,
    memory::ObjectId,
    merge::Joins,
    oracle::{Answered, Oracle},
    state::Mode,
    threads::{Shapes, ThreadOptions},
    value::Value,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{collections::BTreeMap, rc::Rc};
use unmaze_ir::{Constant, PlaceId};
use unmaze_solver::{Config, Statistics};
use unmaze_term::{Table, Term, Terms, Walker};

#[derive(Clone, Default)]
pub struct Options {
    /// The program's name and its fixed arguments.
    pub arguments: Vec<Vec<u8>>,
    /// The most bytes of each further argument.
    pub symbolic_arguments: Vec<u32>,
    /// The most bytes of the input.
    pub max_length: u32,
    /// The inputs to follow, up to the code's point of release.
    pub witness: Option<Example>,
    /// Whether the witness is all that runs, with nothing symbolic.
    pub is_concrete: bool,
    /// Whether states keep their branches and their output.
    pub keeps_story: bool,
    /// Whether states that meet again after a branch become one.
    pub merges: bool,
    pub threads: ThreadOptions,
}

/// Why a state stopped running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It has forked, or has had its steps.
    Waiting,
    Ended(End),
}

pub struct Executor<'a> {
    pub(crate) code: &'a Code,
    pub(crate) options: &'a Options,
    pub(crate) coverage: &'a Coverage,
    pub(crate) terms: Terms,
    pub(crate) oracle: Oracle,
    pub(crate) walker: Walker,
    /// The state that is running.
    pub(crate) state: State,
    /// The constants of all functions, and where those of the running one start.
    pub(crate) constants: Vec<Value>,
    pub(crate) first_constant: usize,
    pub(crate) ranges: SignedRanges,
    pub(crate) joins: Joins,
    pub(crate) shapes: Shapes,
    /// Set while another worker has nothing to do.
    pub is_wanted: bool,
    /// Set when a state goes on without some of its inputs, and no copy takes them.
    pub(crate) has_dropped_inputs: bool,
    /// The condition of each side of a switch, by its first edge and its value.
    pub(crate) sides: FxHashMap<(EdgeId, Term), Rc<[Term]>>,
    /// The contents of constant variables that were read at a symbolic offset.
    pub(crate) tables: FxHashMap<ObjectId, Table>,
    pub(crate) reported: FxHashSet<(PlaceId, String)>,
    /// What runs have left for the caller to take.
    pub forks: Vec<State>,
    pub bugs: Vec<Bug>,
    pub cuts: Vec<Cut>,
    /// The most bytes that were symbolic under each name.
    pub sizes: BTreeMap<String, u64>,
    /// The instructions that were run, and the states that were merged into others.
    pub steps: u64,
    pub merged: u64,
}

impl<'a> Executor<'a> {
    pub fn new(code: &'a Code, options: &'a Options, coverage: &'a Coverage, solver: Config) -> Self {
        let mut executor = Self {
            code,
            options,
            coverage,
            terms: Terms::new(),
            oracle: Oracle::new(solver),
            walker: Walker::default(),
            state: State::default(),
            constants: Vec::new(),
            first_constant: 0,
            ranges: SignedRanges::default(),
            joins: Joins::default(),
            shapes: Shapes::default(),
            is_wanted: false,
            has_dropped_inputs: false,
            sides: FxHashMap::default(),
            tables: FxHashMap::default(),
            reported: FxHashSet::default(),
            forks: Vec::new(),
            bugs: Vec::new(),
            cuts: Vec::new(),
            sizes: BTreeMap::new(),
            steps: 0,
            merged: 0,
        };
        executor.forget_terms();
        executor
    }

    /// Runs a state that is not in doubt until it forks or ends, or for about `steps` instructions.
    pub fn run(&mut self, state: &mut State, steps: u64) -> Pause {
        debug_assert!(!state.is_in_doubt());
        std::mem::swap(&mut self.state, state);
        let first_step = self.steps;
        let mut flow = match self.code.entry {
            None if self.state.has_threads() => Ok(()),
            None => self.interpret(first_step + steps, None),
            Some(_) => (self.check_bounds(0))
                .and_then(|()| self.interpret(first_step + steps.min(entry::SLICE_STEPS), None))
                .and_then(|()| self.check_bounds(self.steps - first_step)),
        };
        if self.state.has_threads() {
            flow = self.run_threads(first_step + steps);
        }
        std::mem::swap(&mut self.state, state);
        match flow {
            _ if state.mode == Mode::Probing => Pause::Ended(End::Replaced),
            Ok(()) => Pause::Waiting,
            Err(end) => Pause::Ended(end),
        }
    }

    /// Inputs that take a state's path.
    pub fn example(&self, state: &State) -> Example {
        Example { schedule: state.schedule(), ..self.example_on(state, &state.path) }
    }

    pub fn term_count(&self) -> usize {
        self.terms.count()
    }

    /// Starts again with no terms. Its states are then void, but for those that were saved.
    pub fn forget_terms(&mut self) {
        self.terms = Terms::new();
        self.oracle.forget_terms();
        (self.ranges, self.sides, self.tables) = Default::default();
        let (code, terms) = (self.code, &mut self.terms);
        let functions = code.module.symbol_ids().filter_map(|id| code.module.function(id));
        let value = |constant: &Constant| match *constant {
            Constant::Bits(_, bits) => Value::Plain(bits),
            Constant::Wide(width, ref bytes) => {
                let bits = terms.constant_from_bytes(bytes, width.into());
                Value::of(terms, bits)
            }
            Constant::Undefined(width) => Value::undefined(terms, width.into()),
            Constant::Address(symbol, offset) => code.object_of(symbol).pointer(terms, offset),
        };
        self.constants = functions.flat_map(|function| &function.constants).map(value).collect();
    }

    /// Since the last call: the questions that needed no solver, and the solver's counters.
    pub fn take_statistics(&mut self) -> (Answered, Statistics) {
        (std::mem::take(&mut self.oracle.answered), self.oracle.take_statistics())
    }
}
