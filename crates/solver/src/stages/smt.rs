//! Asking an SMT solver about the goal and the active constraints, and again when its model breaks more.

use std::time::Instant;

use unmaze_term::smtlib::Formula;
use unmaze_term::{Copier, Term, Terms, Var, Walker};

use crate::Verdict;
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
    pub fn clear(&mut self) {
        self.terms.clear();
        self.copier.reset();
        self.assertions.clear();
    }

    /// Asks whether the assertions can all hold.
    fn solve(&mut self, portfolio: &mut Portfolio, deadline: Instant) -> Outcome {
        if self.assertions.contains(&Term::FALSE) {
            return Outcome::Unsat;
        }
        let formula = Formula::new(&self.terms, &self.assertions, &mut self.walker);
        if formula.vars.is_empty() {
            return Outcome::Sat(Vec::new());
        }
        let features =
            Features::of(&self.terms, self.walker.post_order(&self.terms, &self.assertions), formula.uses_floats);
        portfolio.solve(&formula, features, deadline)
    }
}

impl Problem<'_> {
    pub fn ask_smt(&mut self, portfolio: &mut Portfolio, excerpt: &mut Excerpt, deadline: Instant) -> Verdict {
        excerpt.clear();
        let mut asserted = 0;
        loop {
            while asserted < self.notes.atoms.len() {
                if !self.assert_atom(asserted, excerpt) {
                    return Verdict::Unknown;
                }
                asserted += 1;
            }
            let model = match excerpt.solve(portfolio, deadline) {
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
                Check::Activated => {}
            }
            // What the model breaks is often easy to mend, and a round of SMT is not.
            self.refuel();
            match self.repair(false) {
                Verdict::Unknown if Instant::now() < deadline => {}
                verdict => return verdict,
            }
        }
    }

    /// Adds an atom to the excerpt, with the sets of values of its bytes, unless it is too large.
    fn assert_atom(&mut self, index: usize, excerpt: &mut Excerpt) -> bool {
        let Excerpt { terms: arena, copier, assertions, .. } = excerpt;
        let (atom, limit) = (self.notes.atoms[index].clone(), MAX_OPERANDS.saturating_sub(copier.copied()));
        let source = self.terms;
        let byte = |arena: &mut Terms, var: Var| match self.byte_values(var) {
            ByteSet::ALL => arena.var(var),
            values if values.len() == 1 => arena.constant(values.facts().min, 8),
            values => {
                let byte = arena.var(var);
                assertions.push(values.to_values().membership(arena, byte));
                byte
            }
        };
        let Some(copy) = copier.copy(source, atom.term, arena, limit, byte) else { return false };
        assertions.push(atom.values.membership(arena, copy));
        true
    }
}
