//! Rewrites of sums, products and quotients of at most 64 bits.

use crate::BinaryOp::{self, *};
use crate::semantics::{mask, sign_bit};
use crate::{Node, Term, Terms, UnaryOp};

impl Terms {
    #[inline]
    pub(super) fn rewrite_arithmetic(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        let natural = |term| self.facts(term).max < sign_bit(self.width(term));
        match (op, self.as_constant(b)) {
            (Add, Some(constant)) => self.add_constant(a, constant),
            (Add, None) => self.add_terms(a, b),
            (Sub, Some(constant)) => Some(self.binary_constant(Add, a, constant.wrapping_neg())),
            (Sub, None) => self.subtract(a, b),
            (Mul, Some(0)) => Some(b),
            (Mul, Some(factor)) if factor.is_power_of_two() => {
                Some(self.binary_constant(Shl, a, factor.ilog2().into()))
            }
            (Mul, Some(factor)) => {
                let (inner, first) = self.with_constant(Mul, a)?;
                Some(self.binary_constant(Mul, inner, first.wrapping_mul(factor)))
            }
            (UDiv, Some(divisor)) if divisor.is_power_of_two() => {
                Some(self.binary_constant(LShr, a, divisor.ilog2().into()))
            }
            (URem, Some(divisor)) if divisor.is_power_of_two() => Some(self.binary_constant(And, a, divisor - 1)),
            (URem, _) if self.facts(a).max < self.facts(b).min => Some(a),
            (UDiv | URem, Some(divisor @ 1..)) => {
                // A narrow divider is far cheaper for an SMT solver.
                let Node::Unary(UnaryOp::ZeroExtend, inner) = self.node(a) else { return None };
                (divisor <= mask(self.width(inner))).then(|| {
                    let narrow = self.binary_constant(op, inner, divisor);
                    self.zero_extend(narrow, self.width(a))
                })
            }
            (SDiv, _) if natural(a) && natural(b) => Some(self.binary(UDiv, a, b)),
            (SRem, _) if natural(a) && natural(b) => Some(self.binary(URem, a, b)),
            _ => None,
        }
    }

    #[inline]
    fn add_constant(&mut self, a: Term, constant: u64) -> Option<Term> {
        if constant == 0 {
            return Some(a);
        }
        if let Some((inner, first)) = self.with_constant(Add, a) {
            return Some(self.binary_constant(Add, inner, first.wrapping_add(constant)));
        }
        let (minuend, inner) = self.as_constant_minus(a)?;
        Some(self.constant_minus(minuend.wrapping_add(constant), inner))
    }

    #[inline]
    fn add_terms(&mut self, a: Term, b: Term) -> Option<Term> {
        if self.facts(a).possible & self.facts(b).possible == 0 {
            return Some(self.or(a, b));
        }
        for (this, other) in [(a, b), (b, a)] {
            let (sum, constant) = match self.node(this) {
                Node::Binary(Sub, minuend, subtrahend) if subtrahend == other => return Some(minuend),
                Node::Binary(Sub, minuend, inner) if let Some(constant) = self.as_constant(minuend) => {
                    (self.binary(Sub, other, inner), constant)
                }
                Node::Binary(Add, inner, added) if let Some(constant) = self.as_constant(added) => {
                    (self.binary(Add, inner, other), constant)
                }
                _ => continue,
            };
            return Some(self.binary_constant(Add, sum, constant));
        }
        None
    }

    fn subtract(&mut self, a: Term, b: Term) -> Option<Term> {
        if a == b {
            return Some(self.constant(0, self.width(a)));
        }
        let (difference, constant) = if let Some((inner, constant)) = self.with_constant(Add, b) {
            (self.binary(Sub, a, inner), constant.wrapping_neg())
        } else if let Some((inner, constant)) = self.with_constant(Add, a) {
            (self.binary(Sub, inner, b), constant)
        } else if let Some((constant, inner)) = self.as_constant_minus(b) {
            (self.binary(Add, a, inner), constant.wrapping_neg())
        } else {
            return match (self.node(a), self.node(b)) {
                (Node::Binary(Add, x, y), _) if x == b => Some(y),
                (Node::Binary(Add, x, y), _) if y == b => Some(x),
                (_, Node::Binary(Sub, x, y)) if x == a => Some(y),
                (_, Node::Binary(Add, x, y)) if x == a => Some(self.constant_minus(0, y)),
                (Node::Binary(Add, x, y), Node::Binary(Add, u, v)) if x == u => Some(self.binary(Sub, y, v)),
                _ => None,
            };
        };
        Some(self.binary_constant(Add, difference, constant))
    }

    pub(super) fn as_constant_minus(&self, term: Term) -> Option<(u64, Term)> {
        match self.node(term) {
            Node::Binary(Sub, minuend, inner) => Some((self.as_constant(minuend)?, inner)),
            _ => None,
        }
    }

    fn constant_minus(&mut self, minuend: u64, term: Term) -> Term {
        let minuend = self.constant(minuend, self.width(term));
        self.binary(Sub, minuend, term)
    }
}
