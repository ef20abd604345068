//! Answers questions about a path: from the allowed values of one byte, or a list of all solutions, if it can, and else with the solver.

mod bounds;
mod elimination;
mod lanes;
mod linear;
mod rows;
#[cfg(test)]
mod tests;

pub use rows::Rows;

use crate::path::Path;
use rows::Lister;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::time::Duration;
use unmaze_solver::{Budget, ByteSet, Config, Patch, Solver, Stage, Statistics, Verdict};
use unmaze_term::{BinaryOp, Copier, Node, Term, Terms, UnaryOp, Var, Walker};

/// In evaluations of a term: for the values of one byte, for a list that is cheap, and for one that saves SMT.
const BYTE_WORK: u64 = 1 << 17;
const LIST_WORK: u64 = 1 << 19;
const NEW_LIST_WORK: u64 = 1 << 24;
/// The work of the solver's stages at its first look.
const GLANCE_WORK: u64 = 1_500;
/// The solver evaluates its whole arena for each new example, so that may hold only this many terms beyond twice its need.
const SPARE_TERMS: usize = 1 << 9;
/// The most alternatives of a goal that are tried one by one, before an SMT solver gets the whole.
const MAX_ALTERNATIVES: usize = 64;
/// The most parts of one condition that narrow single bytes.
const MAX_PARTS: usize = 64;
/// Cheap stages get their usual work for each such time that SMT solvers get.
const TIME_PER_WORK: Duration = Duration::from_millis(200);

pub enum Solution {
    /// This change to the path's example meets the goal.
    Found(Patch),
    Impossible,
    Unknown,
}

pub struct Oracle {
    solver: Solver,
    /// The solver's arena, which holds little more than one path.
    own: Terms,
    copier: Copier,
    /// The size of that arena when it held just one.
    needed: usize,
    /// The example that the solver has, and how many of its conditions.
    known: (u64, usize),
    examples: u64,
    /// For a condition on one byte, the values that meet it.
    truths: FxHashMap<Term, Option<ByteSet>>,
    walker: Walker,
    /// The conditions that the solver has, in its arena.
    conditions: Vec<Term>,
    lister: Lister,
    pub answered: Answered,
}

/// The questions that needed no solver, by what answered them.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Answered {
    pub by_bytes: u64,
    pub by_lists: u64,
    pub by_elimination: u64,
}

/// The value of a term that is small as a tree, by its [weight](Terms::weight).
fn evaluate(terms: &Terms, term: Term, var: &impl Fn(Var) -> u8) -> u64 {
    terms.step(term, var, |operand| evaluate(terms, operand, var))
}

/// The value of a small term whose bytes all have just one value left.
#[inline]
pub fn pinned_value(terms: &Terms, path: &Path, term: Term) -> Option<u64> {
    const MAX_SPAN: u32 = 16;
    if let Node::Var(var) = terms.node(term) {
        return path.pinned(var).map(u64::from);
    }
    let support = terms.support(term);
    let is_pinned =
        support.span() <= MAX_SPAN && (support.first.0..=support.last.0).all(|var| path.is_pinned(Var(var)));
    (is_pinned && terms.weight(term) < u8::MAX).then(|| evaluate(terms, term, &|var| path.value(var)))
}

/// Whether `term` is just input bytes side by side, so that its value tells each of them.
pub fn is_word(terms: &Terms, term: Term) -> bool {
    terms.weight(term) < u8::MAX
        && match terms.node(term) {
            Node::Var(_) => true,
            Node::Unary(UnaryOp::ZeroExtend | UnaryOp::SignExtend, inner) => is_word(terms, inner),
            Node::Binary(BinaryOp::Concat, high, low) => is_word(terms, high) && is_word(terms, low),
            _ => false,
        }
}

impl Oracle {
    pub fn new(mut config: Config) -> Self {
        // It gives up early on queries like those that it has failed on, and here each must be answered.
        config.disabled.push(Stage::Patience);
        Self {
            solver: Solver::new(config),
            own: Terms::new(),
            copier: Copier::default(),
            needed: 0,
            known: (0, 0),
            examples: 0,
            truths: FxHashMap::default(),
            walker: Walker::default(),
            conditions: Vec::new(),
            lister: Lister::default(),
            answered: Answered::default(),
        }
    }

    /// For when the executor's arena was cleared.
    pub fn forget_terms(&mut self) {
        self.own.clear();
        self.copier.reset();
        self.truths.clear();
        self.lister = Lister::default();
        self.known = (0, 0);
    }

    pub fn take_statistics(&mut self) -> Statistics {
        self.solver.take_statistics()
    }

    /// The byte that `condition` is about, and the values that meet it.
    #[inline]
    pub fn on_one_byte(&mut self, terms: &Terms, condition: Term) -> Option<(Var, ByteSet)> {
        let var = terms.support(condition).single()?;
        let tabulate = || {
            let matches =
                self.lister.lanes.matches(terms, condition, (256, |_| |row| row as u8), &mut { BYTE_WORK })?;
            Some(ByteSet::from_fn(|byte| matches[usize::from(byte)]))
        };
        Some((var, (*self.truths.entry(condition).or_insert_with(tabulate))?))
    }

    /// Adds to a path a condition that its example meets.
    pub fn add(&mut self, terms: &Terms, path: &mut Path, condition: Term) {
        let (mut parts, mut seen, mut says_more) = (SmallVec::<[Term; 4]>::from_elem(condition, 1), 0, false);
        while let Some(part) = parts.pop() {
            seen += 1;
            if let Some((var, values)) = self.on_one_byte(terms, part) {
                says_more |= path.narrow(var, values);
                continue;
            }
            match terms.node(part) {
                Node::Constant(_) => {}
                Node::Binary(BinaryOp::And, a, b) if seen < MAX_PARTS => parts.extend([a, b]),
                Node::Binary(BinaryOp::Eq, word, constant) if terms.is_constant(constant) && is_word(terms, word) => {
                    for var in self.walker.vars(terms, &[word]) {
                        let value = path.value(var);
                        says_more |= path.narrow(var, ByteSet::from_fn(|other| other == value));
                    }
                }
                _ => {
                    path.tie(terms.support(part));
                    says_more = true;
                }
            }
        }
        if says_more {
            path.conditions.push(condition);
        }
    }

    /// The low 64 bits of `term` for the path's example.
    pub fn value(&mut self, terms: &Terms, path: &mut Path, term: Term) -> u64 {
        if terms.weight(term) < u8::MAX {
            return evaluate(terms, term, &|var| path.value(var));
        }
        let copy = self.present(terms, path, term);
        self.solver.values(&self.own).value(copy)
    }

    /// Looks for inputs that take the path and meet `goal`, with at most about `time` of SMT.
    pub fn solve(&mut self, terms: &Terms, path: &mut Path, goal: Term, time: Duration) -> Solution {
        if let Some(solution) = self.solve_by_bytes(terms, path, goal) {
            self.answered.by_bytes += 1;
            return solution;
        } else if let Some(solution) = self.list(terms, path, goal, false, LIST_WORK) {
            return solution;
        }
        let (copy, mut open) = (self.present(terms, path, goal), Vec::new());
        for alternative in alternatives(&mut self.own, copy) {
            match self.ask(alternative, Budget::CHEAP.exact_only().with_work(GLANCE_WORK)) {
                Solution::Impossible => {}
                Solution::Unknown => open.push(alternative),
                found => return found,
            }
        }
        let scale = (time.as_millis() / TIME_PER_WORK.as_millis()).clamp(1, 1 << 8) as u64;
        if open.is_empty() {
            return Solution::Impossible;
        } else if let Some(solution) = self.list(terms, path, goal, true, LIST_WORK / 4) {
            return solution;
        }
        let (cheap, mut rest) = (Budget::CHEAP.exact_only().with_work(Budget::CHEAP.work * scale), Term::FALSE);
        for alternative in open {
            match self.eliminate(alternative, cheap) {
                Solution::Impossible => {}
                Solution::Unknown => rest = self.own.or(rest, alternative),
                found => return found,
            }
        }
        let listed = (rest != Term::FALSE).then(|| self.list(terms, path, goal, true, NEW_LIST_WORK * scale)).flatten();
        listed.unwrap_or_else(|| self.ask(rest, cheap.with_smt(time)))
    }

    fn list(&mut self, terms: &Terms, path: &mut Path, goal: Term, may_start: bool, work: u64) -> Option<Solution> {
        self.lister.solve(terms, path, goal, may_start, work).inspect(|_| self.answered.by_lists += 1)
    }

    /// The solver checks and completes what elimination proposes.
    fn eliminate(&mut self, goal: Term, budget: Budget) -> Solution {
        let solution = match linear::examine(&self.own, self.solver.values(&self.own), &self.conditions, goal) {
            linear::Finding::Nothing => return Solution::Unknown,
            linear::Finding::Refuted => Solution::Impossible,
            linear::Finding::Proposal(values) => {
                let pinned = values.into_iter().fold(goal, |all, (term, value)| {
                    let has_it = self.own.binary_constant(BinaryOp::Eq, term, value);
                    self.own.and(all, has_it)
                });
                let Solution::Found(patch) = self.ask(pinned, budget) else { return Solution::Unknown };
                Solution::Found(patch)
            }
        };
        self.answered.by_elimination += 1;
        solution
    }

    fn solve_by_bytes(&mut self, terms: &Terms, path: &Path, goal: Term) -> Option<Solution> {
        let Some((var, meeting)) = self.on_one_byte(terms, goal) else {
            let holds = pinned_value(terms, path, goal)? == 1;
            return Some(if holds { Solution::Found(Patch::default()) } else { Solution::Impossible });
        };
        match (path.allowed(var) & meeting).nearest(path.value(var)) {
            None => Some(Solution::Impossible),
            Some(_) if path.is_tied(var) => None,
            Some(value) => Some(Solution::Found(Patch::of(var, value))),
        }
    }

    fn ask(&mut self, goal: Term, budget: Budget) -> Solution {
        if goal == Term::FALSE {
            return Solution::Impossible;
        }
        let answer = self.solver.solve(&self.own, goal, budget);
        match (answer.verdict, answer.patch) {
            (Verdict::Sat, Some(patch)) => Solution::Found(patch),
            (Verdict::Unsat, _) => Solution::Impossible,
            _ => Solution::Unknown,
        }
    }

    /// Gives the solver the path, or what it lacks of it, and returns `term` in its arena.
    fn present(&mut self, terms: &Terms, path: &mut Path, term: Term) -> Term {
        let mut is_fresh = false;
        if path.example_id == 0 || path.example_id != self.known.0 {
            is_fresh = self.own.count() > 2 * self.needed + SPARE_TERMS;
            if is_fresh {
                self.own.clear();
                self.copier.reset();
            }
            self.examples += 1;
            self.conditions.clear();
            (path.example_id, self.known) = (self.examples, (self.examples, 0));
            self.solver.begin(&path.example());
        }
        for &condition in path.conditions.since(self.known.1) {
            let copy = self.copy(terms, condition);
            self.conditions.push(copy);
            let holds = self.solver.assume(&self.own, copy);
            debug_assert!(holds, "a path's example meets its conditions");
        }
        self.known.1 = path.conditions.len();
        let copy = self.copy(terms, term);
        if is_fresh {
            self.needed = self.own.count();
        }
        copy
    }

    fn copy(&mut self, terms: &Terms, term: Term) -> Term {
        self.copier.copy(terms, term, &mut self.own, usize::MAX, Terms::var).expect("a copy with no limit succeeds")
    }
}

/// Conditions of which `goal` says that at least one holds.
fn alternatives(terms: &mut Terms, goal: Term) -> Vec<Term> {
    let (mut found, mut pending) = (Vec::new(), vec![(goal, true)]);
    while let Some((term, truth)) = pending.pop() {
        match (terms.node(term), truth) {
            (Node::Binary(BinaryOp::Xor, inner, Term::TRUE), _) => pending.push((inner, !truth)),
            (Node::Binary(BinaryOp::Or, a, b), true) | (Node::Binary(BinaryOp::And, a, b), false) => {
                pending.extend([(a, truth), (b, truth)]);
            }
            _ => found.push(if truth { term } else { terms.not(term) }),
        }
        if found.len() + pending.len() > MAX_ALTERNATIVES {
            return vec![goal];
        }
    }
    found
}
