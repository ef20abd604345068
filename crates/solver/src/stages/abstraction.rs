//! Refuting a goal by the top of its terms. What lies below is taken for any value within its bounds.
//!
//! A goal deep in a decoder rests on all that was decoded before, yet what refutes it is often the
//! check just before it. An SMT solver sees that at once in the outline, and drowns in the whole.

use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};
use unmaze_term::{Node, Term, Terms, UnaryOp, Var, check};

use super::Excerpt;
use crate::Verdict;
use crate::path::Atom;
use crate::problem::Problem;
use crate::sets::ValueSet;
use crate::smt::{Outcome, Portfolio};

/// The operations that are kept of the goal, and of each constraint that comes near them.
const GOAL_OPERATIONS: usize = 64;
const CONSTRAINT_OPERATIONS: usize = 16;

/// The latest constraints on the goal's bytes that are looked at, and how many of them are kept.
const MAX_CANDIDATES: usize = 512;
const MAX_CONSTRAINTS: usize = 48;

const MAX_OPERANDS: usize = 1 << 14;

/// Whether an operation is cheap enough for an SMT solver to be kept.
fn is_plain(terms: &Terms, term: Term) -> bool {
    terms.is_narrow(term)
        && match terms.node(term) {
            Node::Unary(op, _) => op < UnaryOp::FloatSqrt,
            Node::Binary(op, ..) => !check::takes_floats(op),
            Node::Extract(..) | Node::Ite(..) => true,
            Node::Constant(_) | Node::WideConstant(_) | Node::Var(_) | Node::Lookup(..) => false,
        }
}

/// Up to `limit` plain operations at the top of `roots` that are not `known`, breadth first, and
/// whether they reach one that is.
fn top(terms: &Terms, roots: &[Term], limit: usize, known: &FxHashSet<Term>) -> (Vec<Term>, bool) {
    let (mut queue, mut kept, mut next, mut reaches) = (roots.to_vec(), Vec::new(), 0, false);
    while let Some(&term) = queue.get(next) {
        next += 1;
        if known.contains(&term) {
            reaches = true;
        } else if kept.len() < limit && is_plain(terms, term) && !kept.contains(&term) {
            kept.push(term);
            terms.for_each_operand(term, |operand| queue.push(operand));
        }
    }
    (kept, reaches)
}

impl Problem<'_> {
    /// `Unsat` if the outline has no model. A model of it says nothing.
    pub fn refute_outline(&mut self, portfolio: &mut Portfolio, excerpt: &mut Excerpt, deadline: Instant) -> Verdict {
        let Some((atoms, kept)) = self.outline() else { return Verdict::Unknown };
        let (terms, roots) = (self.terms, atoms.iter().map(|atom| atom.term).collect::<Vec<_>>());
        let mut leaves = Vec::new();
        let order = self.notes.walker.post_order_within(terms, &roots, usize::MAX, |term| {
            kept.contains(&term) || {
                leaves.push(term);
                false
            }
        });
        let order = Vec::from(order.unwrap_or_default());
        if leaves.iter().any(|&leaf| terms.width(leaf) > 64) {
            return Verdict::Unknown;
        }
        excerpt.clear();
        let (to, assertions) = excerpt.parts();
        let mut copies = FxHashMap::default();
        for (number, leaf) in (0..).zip(leaves) {
            let (width, values) = (terms.width(leaf), self.values_of_leaf(leaf));
            let copy = if let Some(value) = values.single() {
                to.constant(value, width)
            } else {
                let word = to.word(Var(8 * number), width.div_ceil(8));
                to.extract(word, 0, width)
            };
            assertions.push(values.membership(to, copy));
            copies.insert(leaf, copy);
        }
        for term in order {
            let copy = match terms.node(term) {
                Node::Unary(op, a) => to.unary(op, copies[&a], terms.width(term)),
                Node::Binary(op, a, b) => to.binary(op, copies[&a], copies[&b]),
                Node::Extract(a, low) => to.extract(copies[&a], low, terms.width(term)),
                Node::Ite(c, a, b) => to.ite(copies[&c], copies[&a], copies[&b]),
                _ => unreachable!("only plain operations are kept"),
            };
            copies.insert(term, copy);
        }
        assertions.extend(atoms.iter().map(|atom| atom.values.membership(to, copies[&atom.term])));
        if excerpt.solve(portfolio, deadline) == Outcome::Unsat { Verdict::Unsat } else { Verdict::Unknown }
    }

    /// The goal's atoms, the constraints near them, and the operations that are kept of both.
    fn outline(&mut self) -> Option<(Vec<Atom>, FxHashSet<Term>)> {
        let (terms, mut kept, mut readers) = (self.terms, FxHashSet::default(), Vec::new());
        let mut atoms = self.notes.atoms[..self.notes.goal_atoms].to_vec();
        let roots: Vec<Term> = atoms.iter().map(|atom| atom.term).collect();
        let vars = self.vars_of(&roots, MAX_OPERANDS).filter(|vars| !vars.is_empty())?;
        kept.extend(top(terms, &roots, GOAL_OPERATIONS, &kept).0);
        let of_goal = kept.clone();
        self.path.readers_of(terms, &vars, self.scope.prefix.end, &mut readers);
        for &id in readers.iter().rev().take(MAX_CANDIDATES) {
            let term = self.path.subject_term(id);
            let (more, is_near) = top(terms, &[term], CONSTRAINT_OPERATIONS, &of_goal);
            if is_near
                && atoms.len() < roots.len() + MAX_CONSTRAINTS
                && let Some(values) = self.subject_values(id).cloned()
            {
                self.rely_on(id);
                atoms.push(Atom { term, values });
                kept.extend(more);
            }
        }
        Some((atoms, kept))
    }

    fn values_of_leaf(&mut self, leaf: Term) -> ValueSet {
        match self.terms.node(leaf) {
            Node::Var(var) => self.byte_values(var).to_values(),
            _ => {
                let bounds = self.bounds(leaf);
                self.allowed(leaf).unwrap_or_else(|| ValueSet::all(self.terms.width(leaf))).within(bounds)
            }
        }
    }
}
