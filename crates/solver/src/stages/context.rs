//! Incremental contexts: the constraints that queries on a path have needed stay asserted in the SMT solver.

use unmaze_term::smtlib::Formula;

use super::Excerpt;
use crate::path::{Atom, SubjectId};
use crate::problem::Problem;
use crate::sets::ByteSet;
use crate::smt::Features;

/// A context that has grown past this starts again.
const MAX_CONSTRAINTS: usize = 24;

/// Constraints of the current path, in the order of the solver's stack.
#[derive(Default)]
pub struct Context(Vec<SubjectId>);

impl Context {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Makes those that are in the query's prefix active, and forgets the others.
    pub fn enter(&mut self, problem: &mut Problem) {
        if self.0.len() > MAX_CONSTRAINTS {
            self.clear();
        }
        self.0.retain(|&id| problem.subject_values(id).is_some());
        self.0.iter().for_each(|&id| problem.activate(id));
    }

    /// A frame for each active constraint, and then the goal. A frame's text depends on the prefix
    /// alone, which is how a solver's session knows that it holds it already. `None` if the query is
    /// too large, or has floats, on which no solver is incremental.
    pub fn formula(&mut self, problem: &mut Problem, excerpt: &mut Excerpt) -> Option<(Formula, Features)> {
        let (goal, active) = problem.notes.atoms.split_at(problem.notes.goal_atoms);
        let (goal, active) = (goal.to_vec(), active.to_vec());
        for id in active.iter().filter_map(|atom| problem.path.subject_of(atom.term)) {
            if !self.0.contains(&id) {
                self.0.push(id);
            }
        }
        let (terms, mut formula, mut features) = (problem.terms, Formula::default(), Features::default());
        for &id in &self.0 {
            let atom = Atom { term: problem.path.subject_term(id), values: problem.subject_values(id)?.clone() };
            let pinned = |var| {
                // This notes that the answer may rest on the byte.
                problem.byte_values(var);
                Some(problem.path_values(var)).filter(|values| values.len() == 1).unwrap_or(ByteSet::ALL)
            };
            excerpt.clear();
            excerpt.assert(terms, &atom, pinned).then_some(())?;
            let (frame, own) = excerpt.formula();
            formula.push(frame)?;
            features = features.with(own);
        }
        excerpt.clear();
        formula.vars.iter().for_each(|&var| excerpt.confine(var, problem.byte_values(var)));
        goal.iter().all(|atom| excerpt.assert(terms, atom, |var| problem.byte_values(var))).then_some(())?;
        let (top, own) = excerpt.formula();
        formula.push(top)?;
        Some((formula, features.with(own)))
    }
}
