//! Bounds that flow up from the bytes, and wanted values that flow down from the atoms.

use unmaze_term::semantics;
use unmaze_term::{BinaryOp, Facts, Node, Term, UnaryOp, check};

use crate::Verdict;
use crate::path::atom::{self, Atom};
use crate::problem::Problem;
use crate::sets::preimage::{self, Operand, Side};
use crate::sets::{FloatRange, ValueSet};

/// Below this depth, and past this many terms, the bounds that hold on every path have to do.
const MAX_BOUNDS_DEPTH: u32 = 96;
const MAX_BOUNDED_TERMS: usize = 512;

/// The deductions that one round of propagation may make.
const MAX_DEDUCTIONS: usize = 256;

/// The most entries of a table that a deduction looks through.
const MAX_TABLE_SCAN: u64 = 1 << 10;

impl Problem<'_> {
    /// Bounds on the value that any model gives `term`, which is at most 64 bits wide.
    pub fn bounds(&mut self, term: Term) -> Facts {
        self.bounds_at(term, 0)
    }

    fn bounds_at(&mut self, term: Term, depth: u32) -> Facts {
        let (terms, always) = (self.terms, self.terms.facts(term));
        if always.min == always.max || !self.propagates {
            return always;
        } else if let Some(&known) = self.notes.bounds.get(&term) {
            return known;
        }
        let descend = depth < MAX_BOUNDS_DEPTH && self.notes.bounds.len() < MAX_BOUNDED_TERMS && terms.is_narrow(term);
        let derived = if descend && self.spend(4) { self.derive_bounds(term, depth + 1) } else { always };
        let mut bounds = meet(derived, always);
        if let Some(allowed) = self.allowed(term).map(|allowed| allowed.within(bounds)).filter(|left| !left.is_empty())
        {
            bounds = allowed.facts();
        }
        self.notes.bounds.insert(term, bounds);
        bounds
    }

    fn derive_bounds(&mut self, term: Term, depth: u32) -> Facts {
        let (terms, width) = (self.terms, self.terms.width(term));
        let fixed = |facts: Facts| (facts.min == facts.max).then_some(facts.min);
        match (terms.node(term), atom::sole_byte(terms, term)) {
            (Node::Var(var), _) => self.byte_values(var).facts(),
            (Node::Lookup(..) | Node::Ite(..), Some(var)) | (Node::Unary(UnaryOp::SignExtend, _), Some(var))
                if terms.weight(term) > 2 =>
            {
                let bytes = self.byte_values(var);
                self.spend(40 * u64::from(terms.weight(term)));
                let lanes = atom::tabulate(terms, term, &mut self.notes.tape);
                let values = bytes.iter().map(|byte| Facts::exactly(lanes[usize::from(byte)]));
                values.reduce(Facts::join).unwrap_or(Facts::any(width))
            }
            (Node::Unary(op, a), _) => match self.bounds_at(a, depth) {
                bounds if let Some(value) = fixed(bounds) => {
                    Facts::exactly(semantics::unary(op, value, terms.width(a), width))
                }
                _ if op >= UnaryOp::FloatSqrt => self.float_bounds(term, depth).unwrap_or(Facts::any(width)),
                bounds => Facts::unary(op, bounds, terms.width(a), width),
            },
            (Node::Extract(a, low), _) => Facts::extract(self.bounds_at(a, depth), low, width),
            (Node::Binary(op, a, b), _) => match (self.bounds_at(a, depth), self.bounds_at(b, depth)) {
                (x, y) if let Some((x, y)) = fixed(x).zip(fixed(y)) => {
                    Facts::exactly(semantics::binary(op, x, y, terms.width(b)))
                }
                _ if check::takes_floats(op) => self.float_bounds(term, depth).unwrap_or(Facts::any(width)),
                (x, y) => Facts::binary(as_unsigned(op, x, y, terms.width(b)), x, y, terms.width(b), width),
            },
            (Node::Ite(condition, a, b), _) => match fixed(self.bounds_at(condition, depth)) {
                Some(truth) => self.bounds_at(if truth == 1 { a } else { b }, depth),
                None => self.bounds_at(a, depth).join(self.bounds_at(b, depth)),
            },
            (Node::Lookup(table, offset), _) if terms.table_bytes(table).is_some() => {
                let at = fixed(self.bounds_at(offset, depth));
                at.map_or(Facts::any(width), |at| Facts::exactly(terms.read_table(table, at, width / 8, |_| 0)))
            }
            _ => Facts::any(width),
        }
    }

    /// The bounds of an operation on floats, or to or from them.
    fn float_bounds(&mut self, term: Term, depth: u32) -> Option<Facts> {
        use UnaryOp::*;
        let (terms, width) = (self.terms, self.terms.width(term));
        let mut range_of = |float| {
            let bits = self.bounds_at(float, depth);
            FloatRange::of_bits(bits, terms.width(float)).or(self.notes.float_ranges.get(&float).copied())
        };
        let range = match terms.node(term) {
            Node::Unary(op @ (SignedToFloat | UnsignedToFloat), a) => {
                FloatRange::of_integers(op, self.bounds_at(a, depth), terms.width(a), width)?
            }
            Node::Unary(op @ (FloatToSigned | FloatToUnsigned), a) => {
                return Some(range_of(a)?.integers(op, terms.width(a), width));
            }
            Node::Unary(op, a) => range_of(a)?.unary(op, terms.width(a), width)?,
            Node::Binary(op, a, b) if op.is_float_arithmetic() => range_of(a)?.binary(op, range_of(b)?, width)?,
            Node::Binary(op, a, b) => return Some(range_of(a)?.compare(op, range_of(b)?, terms.width(a))),
            _ => return None,
        };
        self.notes.float_ranges.insert(term, range);
        Some(range.bits(width))
    }

    /// Draws the consequences of the atoms that are new. It is `Unsat` if a term has no value left.
    pub fn propagate(&mut self) -> Verdict {
        if !self.propagates || self.notes.propagated == self.notes.atoms.len() {
            return Verdict::Unknown;
        }
        let mut pending = self.notes.atoms[self.notes.propagated..].to_vec();
        self.notes.propagated = self.notes.atoms.len();
        for next in 0..pending.len() + MAX_DEDUCTIONS {
            let Some(Atom { term, values }) = pending.get(next).cloned() else { break };
            if !self.spend(8) {
                break;
            } else if !self.narrow(term, values, &mut pending) {
                return Verdict::Unsat;
            }
        }
        Verdict::Unknown
    }

    /// Notes that `term` has one of `values`, queues what follows for its operands, and says
    /// whether any value is left.
    fn narrow(&mut self, term: Term, values: ValueSet, pending: &mut Vec<Atom>) -> bool {
        let terms = self.terms;
        if let Some(var) = atom::sole_byte(terms, term) {
            self.notes.bounds.remove(&term);
            return self.narrow_byte(var, term, &values);
        }
        let mut want = values.within(self.bounds(term));
        if let Some(allowed) = self.allowed(term) {
            want = want.intersect(&allowed);
        }
        if want.is_empty() {
            return false;
        } else if self.notes.values.get(&term) == Some(&want) {
            return true;
        }
        self.notes.bounds.insert(term, want.facts());
        let mut follows = |problem: &mut Self, term, values: ValueSet| {
            if !values.covers(problem.bounds(term)) {
                pending.push(Atom { term, values });
            }
        };
        match terms.node(term) {
            _ if !terms.is_narrow(term) => {}
            Node::Unary(op, a) => follows(self, a, preimage::unary(op, &want, terms.width(a)).values),
            Node::Extract(a, low) => {
                let values = preimage::extract(&want, low, terms.width(a), self.bounds(a)).values;
                follows(self, a, values);
            }
            Node::Binary(op, left, right) => {
                for side in [Side::Left, Side::Right] {
                    let (own, other) = side.order(left, right);
                    if !terms.is_constant(own) {
                        let operand = Operand {
                            side,
                            width: terms.width(own),
                            bounds: self.bounds(own),
                            other: self.bounds(other),
                        };
                        follows(self, own, preimage::binary(op, &want, operand).values);
                    }
                }
            }
            Node::Ite(condition, then, otherwise) => {
                let chosen = self.bounds(condition);
                let mut is_out = |arm, truth| !chosen.admit(truth) || want.within(self.bounds(arm)).is_empty();
                let only =
                    if is_out(then, 1) { Some((0, otherwise)) } else { is_out(otherwise, 0).then_some((1, then)) };
                if let Some((truth, arm)) = only {
                    follows(self, condition, ValueSet::only(truth, 1));
                    follows(self, arm, want.clone());
                }
            }
            Node::Lookup(table, offset) if terms.table_bytes(table).is_some() => {
                let found = preimage::lookup(terms, (table, offset), &want, self.bounds(offset), MAX_TABLE_SCAN, |_| 0);
                if let Some((offsets, tried)) = found {
                    self.spend(tried);
                    follows(self, offset, offsets);
                }
            }
            _ => {}
        }
        self.notes.values.insert(term, want);
        true
    }
}

/// The unsigned operation that gives the same as `op` within these bounds, since more is known of those.
fn as_unsigned(op: BinaryOp, a: Facts, b: Facts, width: u32) -> BinaryOp {
    use BinaryOp::*;
    let sign = semantics::sign_bit(width);
    match op {
        AShr if a.max < sign => LShr,
        SDiv if a.max < sign && b.max < sign => UDiv,
        SRem if a.max < sign && b.max < sign => URem,
        Slt if a.min >= sign && b.min >= sign => Ult,
        Sle if a.min >= sign && b.min >= sign => Ule,
        _ => op,
    }
}

/// Bounds within both. If there are none there is no model either, and any bounds are true.
fn meet(a: Facts, b: Facts) -> Facts {
    let both = Facts::new(a.min.max(b.min), a.max.min(b.max), a.possible & b.possible);
    match both.min.cmp(&both.max) {
        std::cmp::Ordering::Less => both,
        std::cmp::Ordering::Equal => Facts::exactly(both.min),
        std::cmp::Ordering::Greater => b,
    }
}
