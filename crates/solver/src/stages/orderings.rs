//! Refuting a comparison of two terms by a chain of earlier comparisons.

use unmaze_term::semantics::mask;
use unmaze_term::{BinaryOp, Node, Term, Terms};

use crate::Verdict;
use crate::problem::Problem;
use crate::sets::ValueSet;

/// The most terms on the chains that are followed, and the most comparisons of each.
const MAX_REACHED: usize = 32;
const MAX_COMPARISONS: usize = 64;

/// What an atom says of two terms.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    Equal,
    Unequal,
    Below { strictly: bool, signed: bool },
}

fn relation(terms: &Terms, term: Term, values: &ValueSet) -> Option<(Term, Relation, Term)> {
    use BinaryOp::*;
    let (Node::Binary(op, a, b), truth) = (terms.node(term), values.single()? == 1) else { return None };
    let below = Relation::Below { strictly: matches!(op, Ult | Slt) == truth, signed: matches!(op, Slt | Sle) };
    match op {
        Eq | Ne => Some((a, if truth == (op == Eq) { Relation::Equal } else { Relation::Unequal }, b)),
        Ult | Ule | Slt | Sle => Some(if truth { (a, below, b) } else { (b, below, a) }),
        _ => None,
    }
}

impl Problem<'_> {
    pub fn refute_by_order(&mut self) -> Verdict {
        for index in 0..self.notes.goal_atoms {
            let atom = &self.notes.atoms[index];
            let Some((a, wanted, b)) = relation(self.terms, atom.term, &atom.values) else { continue };
            let refuted = match wanted {
                Relation::Below { strictly: true, signed: false } if self.never_shrinks(a, b) => true,
                Relation::Below { strictly, signed } => {
                    self.chain(b, a, signed).is_some_and(|strict| strict || strictly)
                }
                Relation::Equal => {
                    self.relations_of(a).iter().any(|&(x, found, y)| found == Relation::Unequal && (x == b || y == b))
                        || [false, true].into_iter().any(|signed| {
                            self.chain(a, b, signed) == Some(true) || self.chain(b, a, signed) == Some(true)
                        })
                }
                Relation::Unequal => [false, true]
                    .into_iter()
                    .any(|signed| self.chain(a, b, signed).is_some() && self.chain(b, a, signed).is_some()),
            };
            if refuted {
                return Verdict::Unsat;
            }
        }
        Verdict::Unknown
    }

    /// Whether `grown` is a sum or a multiple of `part` that cannot wrap around. Programs test for
    /// overflow by comparing the two.
    fn never_shrinks(&mut self, grown: Term, part: Term) -> bool {
        let Node::Binary(op, a, b) = self.terms.node(grown) else { return false };
        if !self.terms.is_narrow(grown) || (a != part && (b != part || op == BinaryOp::Shl)) {
            return false;
        }
        let (own, other) = (self.bounds(part), self.bounds(if a == part { b } else { a }));
        let largest = match op {
            BinaryOp::Add => own.max.checked_add(other.max),
            BinaryOp::Mul if other.min > 0 => own.max.checked_mul(other.max),
            BinaryOp::Shl if other.max < 64 => own.max.checked_mul(1 << other.max),
            _ => None,
        };
        largest.is_some_and(|largest| largest <= mask(self.terms.width(grown)))
    }

    /// The latest comparisons in scope that `term` is an operand of.
    fn relations_of(&mut self, term: Term) -> Vec<(Term, Relation, Term)> {
        let (terms, ids) = (self.terms, self.path.comparisons_of(self.terms, term, self.scope.prefix.end));
        let ids = ids[ids.len().saturating_sub(MAX_COMPARISONS)..].to_vec();
        self.spend(ids.len() as u64);
        ids.into_iter().filter_map(|id| relation(terms, self.path.subject_term(id), self.subject_values(id)?)).collect()
    }

    /// Whether `low` is strictly below `high`, if the prefix says that it is not above it.
    fn chain(&mut self, low: Term, high: Term, signed: bool) -> Option<bool> {
        let (mut reached, mut next) = (vec![(low, false)], 0);
        while let Some(&(from, strict)) = reached.get(next).filter(|_| next < MAX_REACHED && self.spend(1)) {
            next += 1;
            for (a, found, b) in self.relations_of(from) {
                let step = match found {
                    Relation::Equal => (if a == from { b } else { a }, strict),
                    Relation::Below { strictly, signed: kind } if a == from && kind == signed => {
                        (b, strict || strictly)
                    }
                    _ => continue,
                };
                if !reached.contains(&step) {
                    reached.push(step);
                }
            }
        }
        reached.iter().filter(|&&(term, _)| term == high).map(|&(_, strict)| strict).max()
    }
}
