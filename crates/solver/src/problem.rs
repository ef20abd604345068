//! One goal under one choice of constraints: what the stages know of it, and the check of a model.
//!
//! The original assignment satisfies the prefix, so a constraint matters only once a trial breaks
//! it. It then becomes *active*, and the stages work on the goal and the active constraints alone.
//! A long path therefore does not make a query slow.

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use unmaze_term::{BinaryOp, Facts, Marks, Node, Support, Term, Terms, Var, Walker};

use crate::path::{Atom, Path, Prefix, SubjectId, atom};
use crate::sets::{ByteSet, FloatRange, ValueSet};
use crate::tape::Tape;
use crate::trial::Trial;
use crate::{Budget, Config, Mark, Patch, Stage, Verdict};

/// The constraints that a model has to satisfy.
#[derive(Clone)]
pub struct Scope {
    pub prefix: Prefix,
    /// Whether constraints on several bytes count.
    pub with_subjects: bool,
    /// Constraints that may read one of these, which ascend, do not count.
    pub released: Vec<Var>,
}

impl Scope {
    /// Every constraint before `end`.
    pub fn whole(end: Mark) -> Self {
        Self { prefix: Prefix { end, with_soft: true }, with_subjects: true, released: Vec::new() }
    }
}

/// What is learned while solving. It is kept between queries only for its memory.
#[derive(Default)]
pub struct Notes {
    /// The atoms of the goal that are not on one byte, and then the active constraints.
    pub atoms: Vec<Atom>,
    pub goal_atoms: usize,
    /// The subjects among `atoms`, and those that a deduction rests on.
    pub used: Vec<SubjectId>,
    is_used: Marks,
    is_active: Marks,
    /// The values that every model gives a byte, for the bytes that were asked about.
    pub bytes: FxHashMap<Var, ByteSet>,
    /// The values that every model gives a term.
    pub values: FxHashMap<Term, ValueSet>,
    pub bounds: FxHashMap<Term, Facts>,
    /// For computed floats among `bounds`, whose bits cannot show a range that spans zero.
    pub float_ranges: FxHashMap<Term, FloatRange>,
    /// How many of `atoms` have been propagated.
    pub propagated: usize,
    /// The inversions that failed, by term and the hash of the wanted values.
    pub dead_ends: FxHashSet<(Term, u64)>,
    /// The latest trial that satisfied the goal and the constraints on single bytes.
    pub near_miss: Option<Patch>,
    pub tape: Tape,
    pub walker: Walker,
    readers: Vec<SubjectId>,
    changed: Vec<Var>,
}

impl Notes {
    /// Whether a soft constraint before `end` took part in the last query.
    pub fn involve_soft(&self, terms: &Terms, path: &mut Path, end: Mark) -> bool {
        let [all, hard] = [true, false].map(|with_soft| Prefix { end, with_soft });
        path.has_soft_before(end)
            && (self.bytes.keys().any(|&var| path.byte_values(terms, var, all) != path.byte_values(terms, var, hard))
                || self
                    .used
                    .iter()
                    .any(|&id| path.subject_values(id, all).cloned().as_ref() != path.subject_values(id, hard)))
    }
}

pub struct Problem<'a> {
    pub terms: &'a Terms,
    pub path: &'a mut Path,
    pub trial: &'a mut Trial,
    pub notes: &'a mut Notes,
    pub scope: Scope,
    pub goal: Term,
    pub rng: Rng,
    /// The steps that a stage may take.
    pub work: u64,
    /// The count of the trial's steps at which the current stage has to stop.
    pub step_limit: u64,
    /// Whether ranges are propagated.
    pub propagates: bool,
}

/// How a trial fares against the goal and the constraints in scope.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Check {
    Satisfied,
    /// It breaks constraints, which are now active.
    Activated,
    /// It breaks something that was known, or there is no work left to check it.
    Rejected,
}

impl<'a> Problem<'a> {
    pub fn new(
        terms: &'a Terms,
        (path, trial, notes): (&'a mut Path, &'a mut Trial, &'a mut Notes),
        scope: Scope,
        goal: Term,
        config: &Config,
        budget: Budget,
    ) -> Self {
        let (rng, propagates) = (Rng::with_seed(config.seed ^ goal.index() as u64), config.enables(Stage::Intervals));
        Self { terms, path, trial, notes, scope, goal, rng, work: budget.work, step_limit: 0, propagates }
    }

    /// Takes the goal apart, and solves it if conditions on single bytes are all that matter.
    pub fn start(&mut self) -> Verdict {
        let (terms, notes) = (self.terms, &mut *self.notes);
        self.trial.reset();
        notes.atoms.clear();
        notes.used.clear();
        notes.is_used.clear();
        notes.is_active.clear();
        notes.bytes.clear();
        notes.values.clear();
        notes.bounds.clear();
        notes.float_ranges.clear();
        notes.propagated = 0;
        notes.near_miss = None;
        if self.trial.base().value(self.goal) == 1 {
            return Verdict::Sat;
        }
        let (mut atoms, mut seen) = (Vec::new(), FxHashSet::default());
        let goal = self.goal;
        Atom::holds(goal).split(
            terms,
            |term, truth| term == goal || seen.insert((term, truth)),
            |atom| atoms.push(atom),
        );
        for atom in atoms {
            let possible = match atom::sole_byte(terms, atom.term) {
                Some(var) => self.narrow_byte(var, atom.term, &atom.values),
                None => !atom.values.within(terms.facts(atom.term)).is_empty(),
            };
            if !possible {
                return Verdict::Unsat;
            } else if atom::sole_byte(terms, atom.term).is_none() {
                self.notes.atoms.push(atom);
            }
        }
        self.notes.goal_atoms = self.notes.atoms.len();
        if self.notes.atoms.is_empty() {
            self.restart();
            if self.check() == Check::Satisfied {
                return Verdict::Sat;
            }
        }
        Verdict::Unknown
    }

    /// Gives the next stage its share of work.
    pub fn refuel(&mut self) {
        self.step_limit = self.trial.steps.saturating_add(self.work);
    }

    /// Counts work, and says whether the stage may go on.
    #[inline]
    pub fn spend(&mut self, steps: u64) -> bool {
        self.trial.steps += steps;
        self.trial.steps <= self.step_limit
    }

    /// Whether the stage has taken twice its work. An evaluation cannot be broken off, and that of a
    /// deep term can take any number of steps, so none is started after this.
    #[inline]
    pub fn is_overdrawn(&self) -> bool {
        self.trial.steps > self.step_limit.saturating_add(self.work)
    }

    #[inline]
    pub fn value(&mut self, term: Term) -> u64 {
        self.trial.value(self.terms, term)
    }

    /// Makes the trial the original assignment, with each byte moved into its set of values.
    pub fn restart(&mut self) {
        self.trial.reset();
        self.settle_bytes();
    }

    /// Moves each byte of the trial into its set of values.
    pub fn settle_bytes(&mut self) {
        for (&var, values) in &self.notes.bytes {
            if let Some(value) = values.nearest(self.trial.byte(var)) {
                self.trial.set(var, value);
            }
        }
    }

    /// The values that the constraints in scope on `var` alone leave it.
    pub fn path_values(&mut self, var: Var) -> ByteSet {
        if self.scope.released.binary_search(&var).is_ok() {
            return ByteSet::ALL;
        }
        self.path.byte_values(self.terms, var, self.scope.prefix)
    }

    /// The values that `var` can have in a model, as far as is known.
    pub fn byte_values(&mut self, var: Var) -> ByteSet {
        if let Some(&values) = self.notes.bytes.get(&var) {
            return values;
        }
        let values = self.path_values(var);
        self.notes.bytes.insert(var, values);
        values
    }

    /// The values of `var`, the sole byte of `term`, that can give it one of `values`.
    pub fn satisfying_bytes(&mut self, var: Var, term: Term, values: &ValueSet) -> ByteSet {
        self.spend(4 * u64::from(self.terms.weight(term)));
        self.byte_values(var) & atom::satisfying_bytes(self.terms, term, values, &mut self.notes.tape)
    }

    /// Notes that every model gives `term` one of `values`, and says whether `var` has any left.
    pub fn narrow_byte(&mut self, var: Var, term: Term, values: &ValueSet) -> bool {
        let left = self.satisfying_bytes(var, term, values);
        self.notes.bytes.insert(var, left);
        !left.is_empty()
    }

    /// The values that the constraints in scope on a subject leave it, if there are any.
    pub fn subject_values(&mut self, id: SubjectId) -> Option<&ValueSet> {
        let released = &self.scope.released;
        let is_released = |range: Support| {
            released.get(released.partition_point(|&var| var < range.first)).is_some_and(|&var| var <= range.last)
        };
        let term = self.path.subject_term(id);
        if !self.scope.with_subjects || (!released.is_empty() && self.path.reads(self.terms, term).any(is_released)) {
            return None;
        }
        self.path.subject_values(id, self.scope.prefix)
    }

    /// Records that the answer may rest on a subject.
    pub fn rely_on(&mut self, id: SubjectId) {
        if self.notes.is_used.insert(id.index()) {
            self.notes.used.push(id);
        }
    }

    /// The values that `term` can have in a model, if something has been said of them.
    pub fn allowed(&mut self, term: Term) -> Option<ValueSet> {
        if let Some(values) = self.notes.values.get(&term) {
            return Some(values.clone());
        }
        let id = self.path.subject_of(term)?;
        let values = self.subject_values(id)?.clone();
        self.rely_on(id);
        Some(values)
    }

    pub fn activate(&mut self, id: SubjectId) {
        if let Some(values) = self.subject_values(id).cloned()
            && self.notes.is_active.insert(id.index())
        {
            self.rely_on(id);
            self.notes.atoms.push(Atom { term: self.path.subject_term(id), values });
        }
    }

    /// Bounds on a float are separate subjects, and mending one alone would overshoot the others.
    fn activate_other_bounds(&mut self, comparison: Term) {
        const MAX_BOUNDS: usize = 4;
        if let Node::Binary(BinaryOp::FloatLt | BinaryOp::FloatLe, a, b) = self.terms.node(comparison) {
            let float = if self.terms.is_constant(a) { b } else { a };
            let bounds = self.path.comparisons_of(self.terms, float, self.scope.prefix.end);
            for id in Vec::from(&bounds[bounds.len().saturating_sub(MAX_BOUNDS)..]) {
                self.activate(id);
            }
        }
    }

    pub fn holds(&mut self, atom: usize) -> bool {
        let value = self.value(self.notes.atoms[atom].term);
        self.notes.atoms[atom].values.contains(value)
    }

    /// Whether the trial satisfies the goal and the active constraints.
    pub fn holds_so_far(&mut self) -> bool {
        self.value(self.goal) == 1 && (self.notes.goal_atoms..self.notes.atoms.len()).all(|atom| self.holds(atom))
    }

    /// Evaluates the goal, and every constraint in scope that reads a changed byte. No patch
    /// leaves the solver unless this was satisfied with it.
    pub fn check(&mut self) -> Check {
        /// How many broken constraints one check may activate, beyond as many as are active.
        const MAX_ACTIVATED: usize = 4;
        let (mut changed, mut readers) =
            (std::mem::take(&mut self.notes.changed), std::mem::take(&mut self.notes.readers));
        changed.clear();
        changed.extend(self.trial.changed());
        let (mut satisfied, active) = (self.value(self.goal) == 1, self.notes.atoms.len());
        satisfied = satisfied && changed.iter().all(|&var| self.byte_values(var).contains(self.trial.byte(var)));
        let is_near = satisfied;
        if satisfied && self.scope.with_subjects {
            let work = self.path.readers_of(self.terms, &changed, self.scope.prefix.end, &mut readers);
            self.spend(work);
            for &id in &readers {
                if !self.spend(1) || self.notes.atoms.len() >= 2 * active + MAX_ACTIVATED {
                    satisfied = false;
                    break;
                }
                let term = self.path.subject_term(id);
                if self.subject_values(id).is_none() {
                    continue;
                }
                let value = self.value(term);
                if value != self.trial.base().value(term)
                    && self.subject_values(id).is_some_and(|set| !set.contains(value))
                {
                    satisfied = false;
                    self.activate(id);
                    self.activate_other_bounds(term);
                }
            }
        }
        (self.notes.changed, self.notes.readers) = (changed, readers);
        if is_near && !satisfied {
            self.notes.near_miss = Some(self.trial.patch());
        }
        match satisfied {
            true => Check::Satisfied,
            false if self.notes.atoms.len() > active => Check::Activated,
            false => Check::Rejected,
        }
    }

    /// Gives changed bytes their original values where the goal and the active constraints allow.
    pub fn revert_needless_changes(&mut self) {
        for var in self.trial.changed().collect::<Vec<_>>() {
            let (checkpoint, original) = (self.trial.checkpoint(), self.trial.original(var));
            if self.spend(1) && self.byte_values(var).contains(original) {
                self.trial.set(var, original);
                if !self.holds_so_far() {
                    self.trial.undo(checkpoint);
                }
            }
        }
    }

    /// The variables that `roots` read, ascending, unless finding them takes over `limit` steps.
    pub fn vars_of(&mut self, roots: &[Term], limit: usize) -> Option<Vec<Var>> {
        let (terms, mut vars) = (self.terms, Vec::new());
        let visited = self.notes.walker.post_order_within(terms, roots, limit, |term| {
            vars.extend(terms.support(term).single());
            terms.support(term).span() > 1
        });
        self.trial.steps += visited.map_or(limit, <[Term]>::len) as u64;
        visited?;
        vars.sort_unstable();
        vars.dedup();
        Some(vars)
    }

    /// The terms of the goal's atoms and of the active constraints.
    pub fn atom_terms(&self) -> Vec<Term> {
        self.notes.atoms.iter().map(|atom| atom.term).collect()
    }
}
