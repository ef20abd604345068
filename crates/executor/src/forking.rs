//! Decisions: following the example, and leaving a copy of the state for each other way.

use crate::{End, Executor, Reason, State, oracle::Solution, outcome::Flow, state::Mode, value::Value};
use std::time::Duration;
use unmaze_solver::Verdict;
use unmaze_term::{BinaryOp, Term};

/// The SMT time of a query's first try. What is still open then becomes a state in doubt.
pub const FIRST_TRY: Duration = Duration::from_millis(200);

/// A copy that runs an instruction again finds the decisions that made it among this many conditions.
const RECENT_CONDITIONS: usize = 4;

impl Executor<'_> {
    /// The low 64 bits of `term` for the current example.
    pub(crate) fn example_of(&mut self, term: Term) -> u64 {
        self.oracle.value(&self.terms, &mut self.state.path, term)
    }

    pub(crate) fn holds(&mut self, condition: Term) -> bool {
        self.example_of(condition) == 1
    }

    pub(crate) fn solve(&mut self, goal: Term) -> Solution {
        self.oracle.solve(&self.terms, &mut self.state.path, goal, FIRST_TRY)
    }

    /// Whether every input of the path is proved to meet `condition`.
    pub(crate) fn must_hold(&mut self, condition: Term) -> bool {
        if self.terms.is_constant(condition) {
            return condition == Term::TRUE;
        }
        let opposite = self.terms.not(condition);
        self.holds(condition) && matches!(self.solve(opposite), Solution::Impossible)
    }

    /// As [`must_hold`](Self::must_hold), whatever other threads have learnt of the input.
    pub(crate) fn holds_for_good(&mut self, condition: Term) -> bool {
        if self.state.has_threads() { condition == Term::TRUE } else { self.must_hold(condition) }
    }

    /// Adds a condition that the example meets.
    pub(crate) fn constrain(&mut self, condition: Term) {
        self.oracle.add(&self.terms, &mut self.state.path, condition);
    }

    /// As [`constrain`](Self::constrain), where no state may be left to go on with the other inputs.
    pub(crate) fn keep_only(&mut self, condition: Term) {
        self.has_dropped_inputs = true;
        self.constrain(condition);
    }

    /// Leaves a copy for the inputs that meet `goal`, which the example does not. Says whether there may be any.
    pub(crate) fn fork(&mut self, goal: Term, prepare: impl FnOnce(&mut State)) -> bool {
        if goal == Term::FALSE || self.state.mode != Mode::Forking || self.state.is_replaying() {
            return goal != Term::FALSE;
        }
        let solution = self.solve(goal);
        if matches!(solution, Solution::Impossible) {
            return false;
        }
        let mut copy = self.state.clone();
        (copy.path.example_id, copy.covers_new, copy.forks) = (0, false, copy.forks + 1);
        match solution {
            Solution::Found(patch) => {
                copy.path.apply(&patch);
                self.oracle.add(&self.terms, &mut copy.path, goal);
            }
            _ => copy.doubt = Some(goal),
        }
        prepare(&mut copy);
        self.state.part_from(&mut copy, goal);
        self.forks.push(copy);
        true
    }

    /// Asks again whether a state in doubt exists, with `time` for SMT. If it does, it can then run.
    pub fn settle(&mut self, state: &mut State, time: Duration) -> Verdict {
        let Some(goal) = state.doubt else { return Verdict::Sat };
        match self.oracle.solve(&self.terms, &mut state.path, goal, time) {
            Solution::Found(patch) => {
                state.path.apply(&patch);
                self.oracle.add(&self.terms, &mut state.path, goal);
                state.doubt = None;
                Verdict::Sat
            }
            Solution::Impossible => Verdict::Unsat,
            Solution::Unknown => Verdict::Unknown,
        }
    }

    /// Whether one of the latest conditions says just this.
    pub(crate) fn was_just_decided(&self, condition: Term) -> bool {
        self.state.path.conditions.iter().take(RECENT_CONDITIONS).any(|&known| known == condition)
    }

    /// Goes on with the inputs that agree with the example on `condition`, and forks for the others.
    pub(crate) fn decide(&mut self, condition: Term) -> bool {
        self.decide_and(condition, |_, _| {})
    }

    /// As [`decide`](Self::decide). `prepare` gets the copy, and the truth that it stands for.
    #[inline]
    pub(crate) fn decide_and(&mut self, condition: Term, prepare: impl FnOnce(&mut State, bool)) -> bool {
        if let Some((var, meeting)) = self.oracle.on_one_byte(&self.terms, condition) {
            let allowed = self.state.path.allowed(var);
            if allowed & meeting == allowed || (allowed & meeting).is_empty() {
                return allowed & meeting == allowed;
            }
        }
        let (holds, opposite) = (self.holds(condition), self.terms.not(condition));
        let (taken, other) = if holds { (condition, opposite) } else { (opposite, condition) };
        if !self.was_just_decided(taken) && self.fork(other, |copy| prepare(copy, !holds)) {
            self.constrain(taken);
            self.state.forks += u32::from(self.state.mode == Mode::Forking);
        }
        holds
    }

    /// Goes on with the inputs that meet `condition`, and drops the others.
    pub(crate) fn assume(&mut self, condition: Term) -> Flow {
        // With the other inputs, the other threads go on: they may yet change what this one reads.
        if self.state.has_threads() {
            return if self.decide(condition) { Ok(()) } else { Err(End::Excluded) };
        } else if self.holds(condition) {
            self.keep_only(condition);
            return Ok(());
        }
        let covers_new = self.state.covers_new;
        let goes_on = self.state.mode == Mode::Forking
            && self.fork(condition, |copy| (copy.covers_new, copy.forks) = (covers_new, copy.forks - 1));
        Err(if goes_on { End::Replaced } else { End::Excluded })
    }

    /// Goes on with the inputs that meet `condition`, and notes that the others are left out.
    pub(crate) fn bound(&mut self, condition: Term, detail: &str) -> Flow {
        if self.must_hold(condition) {
            return Ok(());
        }
        self.cut(Reason::Depth, detail);
        self.assume(condition).map_err(|end| if end == End::Excluded { End::Cut } else { end })
    }

    /// One value of `term`, of at most 64 bits. Copies take each of its others.
    pub(crate) fn each(&mut self, term: Term) -> u64 {
        let value = self.example_of(term);
        let is_that = self.terms.binary_constant(BinaryOp::Eq, term, value);
        self.decide(is_that);
        value
    }

    /// As [`each`](Self::each), for a value that must be defined.
    #[inline]
    pub(crate) fn each_value(&mut self, value: Value) -> Flow<u64> {
        Ok(match self.used(value)? {
            Value::Plain(bits) => bits,
            Value::Rich(rich) => self.each(rich.bits),
        })
    }

    /// One value of `value`. If it has others, they are left out, on account of `purpose`.
    pub(crate) fn fix(&mut self, value: Value, purpose: &str) -> Flow<u64> {
        let bits = match self.used(value)? {
            Value::Plain(bits) => return Ok(bits),
            Value::Rich(rich) => rich.bits,
        };
        let example = self.example_of(bits);
        let is_that = self.terms.binary_constant(BinaryOp::Eq, bits, example);
        if !self.must_hold(is_that) {
            self.cut(Reason::Concretisation, format!("one value was taken for {purpose}"));
            self.keep_only(is_that);
        }
        Ok(example)
    }
}
