//! Asking an SMT solver about the goal and the active constraints, and again when its model breaks more.

use std::time::Instant;

use unmaze_term::smtlib::Formula;
use unmaze_term::{Copier, Term, Terms, Var, Walker};

use super::Context;
use crate::Verdict;
use crate::path::Atom;
use crate::problem::{Check, Problem};
use crate::sets::ByteSet;
use crate::smt::{Features, Outcome, Portfolio};

/// A formula with more operands than this is not worth an SMT solver's time.
const MAX_OPERANDS: usize = 1 << 18;

/// Checking a model may take this many times a cheap stage's work, since it cost far more to find.
const WORK_FACTOR: u64 = 32;

/// An arena for the part of a query that a solver gets to see, with pinned bytes folded away.
#[derive(Default)]
pub struct Excerpt {
    terms: Terms,
    copier: Copier,
    walker: Walker,
    assertions: Vec<Term>,
}

impl Excerpt {
    pub(super) fn clear(&mut self) {
        self.terms.clear();
        self.copier.reset();
        self.assertions.clear();
    }

    /// Its arena and its assertions, for a caller that builds them itself.
    pub(super) fn parts(&mut self) -> (&mut Terms, &mut Vec<Term>) {
        (&mut self.terms, &mut self.assertions)
    }

    /// Whether an SMT solver proves that these atoms and these values of bytes cannot all be had.
    pub fn refutes(
        &mut self,
        source: &Terms,
        atoms: &[Atom],
        bytes: &[(Var, ByteSet)],
        portfolio: &mut Portfolio,
        deadline: Instant,
    ) -> bool {
        self.clear();
        let values_of =
            |var| bytes.iter().find(|&&(known, _)| known == var).map_or(ByteSet::ALL, |&(_, values)| values);
        atoms.iter().all(|atom| self.assert(source, atom, values_of))
            && self.solve(portfolio, deadline) == Outcome::Unsat
    }

    /// Adds an atom, with the sets of values of its bytes, unless it is too large.
    pub(super) fn assert(&mut self, source: &Terms, atom: &Atom, mut values_of: impl FnMut(Var) -> ByteSet) -> bool {
        let Self { terms, copier, assertions, .. } = self;
        let byte = |terms: &mut Terms, var: Var| match values_of(var) {
            ByteSet::ALL => terms.var(var),
            values if values.len() == 1 => terms.constant(values.facts().min, 8),
            values => {
                let byte = terms.var(var);
                assertions.push(values.to_values().membership(terms, byte));
                byte
            }
        };
        let limit = MAX_OPERANDS.saturating_sub(copier.copied());
        let copy = copier.copy(source, atom.term, terms, limit, byte);
        copy.map(|copy| assertions.push(atom.values.membership(terms, copy))).is_some()
    }

    /// Adds that a byte has one of `values`.
    pub(super) fn confine(&mut self, var: Var, values: ByteSet) {
        let byte = self.terms.var(var);
        self.assertions.push(values.to_values().membership(&mut self.terms, byte));
    }

    pub(super) fn formula(&mut self) -> (Formula, Features) {
        let formula = Formula::new(&self.terms, &self.assertions, &mut self.walker);
        let features =
            Features::of(&self.terms, self.walker.post_order(&self.terms, &self.assertions), formula.uses_floats);
        (formula, features)
    }

    /// Asks whether the assertions can all hold.
    pub(super) fn solve(&mut self, portfolio: &mut Portfolio, deadline: Instant) -> Outcome {
        if self.assertions.contains(&Term::FALSE) {
            return Outcome::Unsat;
        }
        let (formula, features) = self.formula();
        if formula.vars.is_empty() { Outcome::Sat(Vec::new()) } else { portfolio.solve(&formula, features, deadline) }
    }
}

impl Problem<'_> {
    /// `on_conflict` sees each model of the goal that breaks other constraints. A `context` that
    /// cannot hold the query is taken away.
    pub fn ask_smt(
        &mut self,
        portfolio: &mut Portfolio,
        excerpt: &mut Excerpt,
        context: &mut Option<&mut Context>,
        deadline: Instant,
        mut on_conflict: impl FnMut(&mut Self),
    ) -> Verdict {
        excerpt.clear();
        let mut asserted = 0;
        context.iter_mut().for_each(|context| context.enter(self));
        loop {
            let framed = context.as_mut().and_then(|context| context.formula(self, excerpt));
            if let Some(unfit) = context.take_if(|_| framed.is_none()) {
                unfit.clear();
                excerpt.clear();
            }
            while framed.is_none() && asserted < self.notes.atoms.len() {
                if !excerpt.assert(self.terms, &self.notes.atoms[asserted].clone(), |var| self.byte_values(var)) {
                    return Verdict::Unknown;
                }
                asserted += 1;
            }
            let outcome = match framed {
                Some((formula, features)) => portfolio.solve(&formula, features, deadline),
                None => excerpt.solve(portfolio, deadline),
            };
            let model = match outcome {
                Outcome::Sat(model) => model,
                Outcome::Unsat => return Verdict::Unsat,
                Outcome::Unknown | Outcome::Failed => return Verdict::Unknown,
            };
            self.restart();
            model.into_iter().for_each(|(var, value)| self.trial.set(var, value));
            if !self.holds_so_far() {
                portfolio.reject_last_model();
                return Verdict::Unknown;
            }
            self.step_limit = self.trial.steps.saturating_add(self.work.saturating_mul(WORK_FACTOR));
            self.revert_needless_changes();
            self.step_limit = self.trial.steps.saturating_add(self.work.saturating_mul(WORK_FACTOR));
            match self.check() {
                Check::Satisfied => return Verdict::Sat,
                Check::Rejected => return Verdict::Unknown,
                Check::Activated => on_conflict(self),
            }
            // What the model breaks is often easy to mend, and a round of SMT is not.
            self.refuel();
            match self.repair(false) {
                Verdict::Unknown if Instant::now() < deadline => {}
                verdict => return verdict,
            }
        }
    }
}
