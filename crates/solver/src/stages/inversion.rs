//! Solving by undoing operations, from an atom down to its bytes, and by repairing what that breaks.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use unmaze_term::semantics;
use unmaze_term::{BinaryOp, Facts, Node, Table, Term, Var};

use crate::Verdict;
use crate::path::atom::{self, Atom};
use crate::problem::{Check, Problem};
use crate::sets::ValueSet;
use crate::sets::guess::{self, Sought};
use crate::sets::preimage::{self, Operand, Preimage, Side};

/// The first attempt takes the nearest values, and the others random ones.
const ATTEMPTS: u32 = 4;

/// The rounds of repair in one attempt.
const MAX_ROUNDS: u32 = 12;

/// How far below an atom an inversion goes, which bounds its recursion.
const MAX_DEPTH: u32 = 192;

/// The single results that are tried where a set of them cannot be inverted as a whole.
const MAX_TARGETS: u32 = 3;

/// The work of inverting float arithmetic.
const BISECTION_STEPS: u64 = 400;

/// The most entries of a table that are looked through.
const MAX_TABLE_SCAN: u64 = 1 << 16;

impl Problem<'_> {
    pub fn invert(&mut self) -> Verdict {
        for attempt in 0..ATTEMPTS {
            self.restart();
            let verdict = self.repair(attempt > 0);
            if verdict != Verdict::Unknown || !self.spend(1) {
                return verdict;
            }
        }
        Verdict::Unknown
    }

    /// Goes on from the trial as it is, until it satisfies everything or an atom resists.
    pub fn repair(&mut self, randomly: bool) -> Verdict {
        for _ in 0..MAX_ROUNDS {
            let mut changed = false;
            for index in 0..self.notes.atoms.len() {
                if !self.holds(index) {
                    let atom = self.notes.atoms[index].clone();
                    if !self.mend(index, &atom, randomly) {
                        return Verdict::Unknown;
                    }
                    changed = true;
                }
            }
            if changed && !self.holds_so_far() {
                continue;
            }
            match self.check() {
                Check::Satisfied => return Verdict::Sat,
                Check::Rejected => break,
                Check::Activated if self.propagate() == Verdict::Unsat => return Verdict::Unsat,
                Check::Activated => self.settle_bytes(),
            }
        }
        Verdict::Unknown
    }

    /// Satisfies atom `index`, if it can by bytes that the other atoms do not depend on.
    fn mend(&mut self, index: usize, atom: &Atom, randomly: bool) -> bool {
        /// The most operands of the active constraints that are searched for their bytes.
        const MAX_OPERANDS: usize = 256;
        let (goal_atoms, changed) = (self.notes.goal_atoms, self.trial.changed().collect::<Vec<_>>());
        let constraints = if index < goal_atoms { self.atom_terms().split_off(goal_atoms) } else { Vec::new() };
        let constrained = self.vars_of(&constraints, MAX_OPERANDS).unwrap_or_default();
        [constrained, changed].iter().any(|frozen| !frozen.is_empty() && self.satisfy(atom, frozen, randomly))
            || self.satisfy(atom, &[], randomly)
    }

    /// Changes bytes other than `frozen`, which ascend, so that `atom` holds. Or changes nothing.
    pub fn satisfy(&mut self, atom: &Atom, frozen: &[Var], randomly: bool) -> bool {
        self.notes.dead_ends.clear();
        Inverter { problem: self, frozen, randomly, depth: 0 }.achieve(atom.term, &atom.values)
    }
}

pub struct Inverter<'a, 'b> {
    pub problem: &'a mut Problem<'b>,
    frozen: &'a [Var],
    randomly: bool,
    depth: u32,
}

impl Inverter<'_, '_> {
    /// Changes the trial so that `term` has a value in `want`, or changes nothing.
    pub fn achieve(&mut self, term: Term, want: &ValueSet) -> bool {
        if self.problem.is_overdrawn() {
            return false;
        } else if want.contains(self.problem.value(term)) {
            return true;
        } else if want.is_empty() || self.depth == MAX_DEPTH || !self.problem.spend(20) || self.is_frozen(term) {
            return false;
        } else if let Some(var) = atom::sole_byte(self.problem.terms, term) {
            let (values, problem) = (self.problem.satisfying_bytes(var, term, want), &mut *self.problem);
            let chosen =
                if self.randomly { values.random(&mut problem.rng) } else { values.nearest(problem.trial.byte(var)) };
            return chosen.map(|value| problem.trial.set(var, value)).is_some();
        }
        let mut want = want.within(self.problem.bounds(term));
        if let Some(allowed) = self.problem.allowed(term) {
            want = want.intersect(&allowed);
        }
        let dead_end = (term, FxBuildHasher.hash_one(&want));
        if want.is_empty() || !self.problem.terms.is_narrow(term) || self.problem.notes.dead_ends.contains(&dead_end) {
            return false;
        }
        self.depth += 1;
        let achieved = self.undo_operation(term, &want);
        self.depth -= 1;
        if !achieved {
            self.problem.notes.dead_ends.insert(dead_end);
        }
        achieved
    }

    /// Whether no byte of `term` may change.
    pub fn is_frozen(&self, term: Term) -> bool {
        let support = self.problem.terms.support(term);
        let first = self.frozen.partition_point(|&var| var < support.first);
        support.is_empty() || self.frozen.get(first + support.span() as usize - 1) == Some(&support.last)
    }

    /// Keeps the changes that `change` makes only if they give `term` a value in `want`.
    pub fn attempt(&mut self, term: Term, want: &ValueSet, change: impl FnOnce(&mut Self) -> bool) -> bool {
        let checkpoint = self.problem.trial.checkpoint();
        let achieved = change(self) && want.contains(self.problem.value(term));
        if !achieved {
            self.problem.trial.undo(checkpoint);
        }
        achieved
    }

    fn undo_operation(&mut self, term: Term, want: &ValueSet) -> bool {
        let terms = self.problem.terms;
        match terms.node(term) {
            Node::Unary(op, a) => self.through(term, want, a, |want, sought| {
                exactly(preimage::unary(op, want, terms.width(a))).or_else(|| guess::unary(op, want, sought))
            }),
            Node::Extract(a, low) => {
                let bounds = self.problem.bounds(a);
                self.through(term, want, a, |want, _| exactly(preimage::extract(want, low, terms.width(a), bounds)))
            }
            Node::Binary(op, a, b) => self.undo_binary(term, want, op, a, b),
            Node::Ite(condition, then, otherwise) => {
                let truth = self.problem.value(condition);
                let (taken, other) = if truth == 1 { (then, otherwise) } else { (otherwise, then) };
                let stay = |this: &mut Self| this.attempt(term, want, |this| this.achieve(taken, want));
                let flip = |this: &mut Self| {
                    let flipped = ValueSet::only(1 - truth, 1);
                    !want.within(this.problem.bounds(other)).is_empty()
                        && this
                            .attempt(term, want, |this| this.achieve(condition, &flipped) && this.achieve(other, want))
                };
                let flip_first = want.contains(self.problem.value(other)) || self.tosses_heads();
                (flip_first && flip(self)) || stay(self) || (!flip_first && flip(self))
            }
            Node::Lookup(table, offset) => self.undo_lookup(term, want, table, offset),
            Node::Constant(_) | Node::WideConstant(_) | Node::Var(_) => false,
        }
    }

    fn tosses_heads(&mut self) -> bool {
        self.randomly && self.problem.rng.bool()
    }

    /// One member of `want`, for the given try.
    pub fn target(&mut self, term: Term, want: &ValueSet, tries: u32) -> Option<u64> {
        match tries {
            _ if self.problem.is_overdrawn() => None,
            0 if !self.randomly => want.nearest(self.problem.value(term)),
            0 => want.random(&mut self.problem.rng),
            _ => want.single().is_none().then(|| want.random(&mut self.problem.rng))?,
        }
    }

    /// Changes `operand` alone. `sources` gives values of it that lead to a set of results.
    fn through(
        &mut self,
        term: Term,
        want: &ValueSet,
        operand: Term,
        sources: impl Fn(&ValueSet, Sought) -> Option<ValueSet>,
    ) -> bool {
        let current = self.problem.value(operand);
        let allowed = self.problem.allowed(operand).unwrap_or_else(|| ValueSet::all(self.problem.terms.width(operand)));
        let sources = |want: &ValueSet| sources(want, Sought { current, allowed: &allowed });
        if matches!(self.problem.terms.node(term), Node::Binary(op, ..) if op.is_float_arithmetic()) {
            self.problem.spend(BISECTION_STEPS);
        }
        if let Some(values) = sources(want) {
            return self.attempt(term, want, |this| this.achieve(operand, &values));
        }
        (0..MAX_TARGETS).any(|tries| {
            let values =
                self.target(term, want, tries).and_then(|target| sources(&ValueSet::only(target, want.width())));
            values.is_some_and(|values| self.attempt(term, want, |this| this.achieve(operand, &values)))
        })
    }

    fn undo_binary(&mut self, term: Term, want: &ValueSet, op: BinaryOp, left: Term, right: Term) -> bool {
        let terms = self.problem.terms;
        let entangled = terms.support(left).overlaps(terms.support(right));
        if entangled && matches!(op, BinaryOp::Xor | BinaryOp::Or) && want.width() > 1 && self.eliminate(term, want) {
            return true;
        }
        // The simpler operand goes first: a stored sum and not the computed one, a low byte and not a high one.
        let left_first = (op != BinaryOp::Concat && terms.weight(left) <= terms.weight(right)) != self.tosses_heads();
        let sides = if left_first { [Side::Left, Side::Right] } else { [Side::Right, Side::Left] };
        if sides.into_iter().any(|side| self.change_one(term, want, op, side, side.order(left, right))) {
            return true;
        } else if self.is_frozen(left) || self.is_frozen(right) {
            return false;
        }
        // Neither can do it alone. One moves to where the other has a chance, which then finishes.
        [(sides[1], sides[0]), (sides[0], sides[1])].into_iter().any(|(first, second)| {
            if self.problem.is_overdrawn() {
                return false;
            }
            let (own, other) = first.order(left, right);
            let (width, bounds) = (terms.width(own), self.problem.bounds(own));
            let operand = Operand { side: first, width, bounds, other: self.problem.bounds(other) };
            let mut chances = preimage::binary(op, want, operand).values.within(bounds);
            if let Some(allowed) = self.problem.allowed(own) {
                chances = chances.intersect(&allowed);
            }
            if chances.contains(self.problem.value(own)) {
                // It is there already, so only another value can help.
                let other_value = self.randomly.then(|| chances.random(&mut self.problem.rng)).flatten();
                let Some(value) = other_value else { return false };
                chances = ValueSet::only(value, width);
            }
            self.attempt(term, want, |this| {
                this.achieve(own, &chances)
                    && (want.contains(this.problem.value(term))
                        || this.change_one(term, want, op, second, (other, own)))
            })
        })
    }

    /// Changes `own`, on `side`, and takes `other` at its current value.
    fn change_one(
        &mut self,
        term: Term,
        want: &ValueSet,
        op: BinaryOp,
        side: Side,
        (own, other): (Term, Term),
    ) -> bool {
        /// An operand with at most this many values is simply tried with each.
        const FEW_VALUES: u64 = 256;
        if self.is_frozen(own) || self.problem.is_overdrawn() {
            return false;
        }
        let (width, bounds, fixed) =
            (self.problem.terms.width(own), self.problem.bounds(own), self.problem.value(other));
        let operand = Operand { side, width, bounds, other: Facts::exactly(fixed) };
        let try_each = |want: &ValueSet| {
            let fits = |&value: &u64| {
                let (left, right) = side.order(value, fixed);
                want.contains(semantics::binary(op, left, right, width))
            };
            ValueSet::new(width, (bounds.min..=bounds.max).filter(fits).map(|value| (value, value)).collect(), 0, 0)
        };
        self.through(term, want, own, |want, sought| {
            exactly(preimage::binary(op, want, operand))
                .or_else(|| (bounds.max - bounds.min < FEW_VALUES).then(|| try_each(want)))
                .or_else(|| guess::binary(op, side, fixed, want, sought))
        })
    }

    fn undo_lookup(&mut self, term: Term, want: &ValueSet, table: Table, offset: Term) -> bool {
        let (terms, cells) = (self.problem.terms, self.problem.terms.table_cells(table));
        let window = terms.table_window(table, self.problem.value(offset), want.width() / 8);
        if let Some(cells) = window.and_then(|window| cells.get(window)) {
            let rewritten = (0..MAX_TARGETS).any(|tries| {
                let Some(target) = self.target(term, want, tries) else { return false };
                let bytes = cells.iter().zip(target.to_le_bytes());
                let achieve =
                    |this: &mut Self, (&cell, byte): (&Term, u8)| this.achieve(cell, &ValueSet::only(byte.into(), 8));
                self.attempt(term, want, |this| bytes.into_iter().all(|pair| achieve(this, pair)))
            });
            if rewritten {
                return true;
            }
        }
        if self.problem.is_overdrawn() {
            return false;
        }
        let bounds = self.problem.bounds(offset);
        let found =
            preimage::lookup(terms, (table, offset), want, bounds, MAX_TABLE_SCAN, |cell| self.problem.value(cell));
        let Some((offsets, tried)) = found else { return false };
        self.problem.spend(tried);
        // An offset outside the table also gives zero, but the program would not.
        let inside =
            offsets.within(Facts::new(0, (terms.table_len(table) - want.width() as usize / 8) as u64, u64::MAX));
        [inside, offsets].iter().any(|offsets| self.attempt(term, want, |this| this.achieve(offset, offsets)))
    }
}

fn exactly(preimage: Preimage) -> Option<ValueSet> {
    preimage.exact.then_some(preimage.values)
}
