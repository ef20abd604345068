//! The constructors, which fold constants and rewrite as they build.
//!
//! The normal forms: a constant stands on the right of an operation that commutes, and outermost
//! in a sum; `not` is `Xor` with ones; an order with a constant is strict; zeros in front are a
//! `ZeroExtend`; and words that are assembled with shifts become `Concat`.

mod arithmetic;
mod bitwise;
mod compare;
mod fields;

use rustc_hash::FxHashMap;

use crate::{BinaryOp, Node, Term, Terms, UnaryOp, check, semantics, wide};

/// The rewrites that one call from outside may set off. This bounds both time and recursion.
const FUEL: u32 = 96;

#[derive(Default)]
pub(crate) struct Rewriting {
    active: bool,
    fuel: u32,
    /// The comparisons that were pushed down a chain of `Ite`, so that a chain that grows in a loop
    /// is not walked again.
    chains: FxHashMap<(BinaryOp, Term, Term), Term>,
}

impl Rewriting {
    pub fn clear(&mut self) {
        self.chains.clear();
    }
}

impl Terms {
    /// Builds `node`, or what `rules` make of it while there is fuel.
    #[inline]
    fn rewrite(&mut self, node: Node, width: u32, rules: impl FnOnce(&mut Self) -> Option<Term>) -> Term {
        let outermost = !std::mem::replace(&mut self.rewriting.active, true);
        self.rewriting.fuel = if outermost { FUEL } else { self.rewriting.fuel.saturating_sub(1) };
        let rewritten = if self.rewriting.fuel > 0 { rules(self) } else { None };
        self.rewriting.active = !outermost;
        debug_assert!(rewritten.is_none_or(|term| self.width(term) == width), "{node:?} changed its width");
        rewritten.unwrap_or_else(|| self.intern(node, width))
    }

    /// `op` of `a`, with a result of `width` bits. The widths must pass [`check::unary`].
    pub fn unary(&mut self, op: UnaryOp, a: Term, width: u32) -> Term {
        let from = self.width(a);
        debug_assert!(check::unary(op, from, width), "{op:?} from {from} to {width} bits");
        match self.node(a) {
            _ if from == width && matches!(op, UnaryOp::ZeroExtend | UnaryOp::SignExtend) => a,
            Node::Constant(value) if width <= 64 => self.constant(semantics::unary(op, value, from, width), width),
            Node::Constant(value) => self.big_constant(&wide::unary(op, &value.into(), from, width), width),
            Node::WideConstant(id) => self.big_constant(&wide::unary(op, self.wide_value(id), from, width), width),
            _ => self.rewrite(Node::Unary(op, a), width, |terms| terms.rewrite_unary(op, a, width)),
        }
    }

    /// `op` of `a` and `b`. The widths must pass [`check::binary`].
    pub fn binary(&mut self, op: BinaryOp, mut a: Term, mut b: Term) -> Term {
        use BinaryOp::*;
        let (left, right) = (self.width(a), self.width(b));
        debug_assert!(check::binary(op, left, right).is_some(), "{op:?} of {left} and {right} bits");
        let width = match op {
            Concat => left + right,
            _ if op.is_comparison() => 1,
            _ => left,
        };
        if self.is_constant(a) {
            if let (Some(x), Some(y), true) = (self.as_constant(a), self.as_constant(b), width <= 64) {
                return self.constant(semantics::binary(op, x, y, right), width);
            } else if self.is_constant(b)
                && let (Some(x), Some(y)) = (self.as_big_constant(a), self.as_big_constant(b))
            {
                return self.big_constant(&wide::binary(op, &x, &y, right), width);
            } else if matches!(op, Add | Mul | And | Or | Xor | Eq | Ne) {
                (a, b) = (b, a);
            }
        }
        self.rewrite(Node::Binary(op, a, b), width, |terms| match op {
            Concat => terms.rewrite_concat(a, b),
            _ if left > 64 => terms.rewrite_wide(op, a, b),
            Eq | Ne | Ult | Ule | Slt | Sle => terms.rewrite_comparison(op, a, b),
            _ => terms.push_into_choice(op, a, b).or_else(|| match op {
                Add | Sub | Mul | UDiv | SDiv | URem | SRem => terms.rewrite_arithmetic(op, a, b),
                And | Or | Xor => terms.rewrite_bitwise(op, a, b),
                Shl | LShr | AShr => terms.rewrite_shift(op, a, b),
                _ => None,
            }),
        })
    }

    /// `op` of `a` and a constant of the same width.
    #[inline]
    pub fn binary_constant(&mut self, op: BinaryOp, a: Term, constant: u64) -> Term {
        let b = self.constant(constant, self.width(a));
        self.binary(op, a, b)
    }

    /// `width` bits of `a`, from bit `low` up. The widths must pass [`check::extract`].
    pub fn extract(&mut self, a: Term, low: u32, width: u32) -> Term {
        debug_assert!(check::extract(self.width(a), low.into(), width));
        let (a, low) = self.innermost_source(a, low, width);
        match self.node(a) {
            _ if width == self.width(a) => a,
            Node::Constant(value) => self.constant(value >> low, width),
            Node::WideConstant(id) => self.big_constant(&(self.wide_value(id) >> low), width),
            _ => self.rewrite(Node::Extract(a, low), width, |terms| terms.rewrite_extract(a, low, width)),
        }
    }

    /// `then` if the 1-bit `condition` holds, or else `otherwise`, which has the same width.
    pub fn ite(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        let width = self.width(then);
        debug_assert!(check::ite(self.width(condition), width, self.width(otherwise)));
        if condition == Term::TRUE || then == otherwise {
            return then;
        } else if condition == Term::FALSE {
            return otherwise;
        }
        self.rewrite(Node::Ite(condition, then, otherwise), width, |terms| match (then, otherwise) {
            (Term::TRUE, _) => Some(terms.or(condition, otherwise)),
            (_, Term::FALSE) => Some(terms.and(condition, then)),
            (Term::FALSE, _) | (_, Term::TRUE) => {
                let negated = terms.not(condition);
                Some(terms.ite(negated, otherwise, then))
            }
            _ => match (terms.node(then), terms.node(otherwise)) {
                (Node::Ite(inner, a, _), _) if inner == condition => Some(terms.ite(condition, a, otherwise)),
                (_, Node::Ite(inner, _, b)) if inner == condition => Some(terms.ite(condition, then, b)),
                (Node::Constant(1), Node::Constant(0)) => Some(terms.zero_extend(condition, width)),
                _ => terms.meld(condition, then, otherwise),
            },
        })
    }

    /// Turns a choice between a value and that value with a constant step into the value with a
    /// choice of steps. A counter in merged branches is then one flat sum, with a narrow range.
    fn meld(&mut self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        [BinaryOp::Add, BinaryOp::Or, BinaryOp::Xor].into_iter().find_map(|op| {
            let split = |term: Term| self.with_constant(op, term).unwrap_or((term, 0));
            let ((base, first), (other, second)) = (split(then), split(otherwise));
            (base == other).then(|| {
                let [first, second] = [first, second].map(|step| self.constant(step, self.width(base)));
                let step = self.ite(condition, first, second);
                self.binary(op, base, step)
            })
        })
    }

    /// Flips every bit, which negates a truth value.
    pub fn not(&mut self, a: Term) -> Term {
        let width = self.width(a);
        let ones = match width {
            1 => Term::TRUE,
            2..=64 => self.constant(u64::MAX, width),
            _ => self.big_constant(&wide::ones(width), width),
        };
        self.binary(BinaryOp::Xor, a, ones)
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        self.binary(BinaryOp::And, a, b)
    }

    pub fn or(&mut self, a: Term, b: Term) -> Term {
        self.binary(BinaryOp::Or, a, b)
    }

    pub fn equal(&mut self, a: Term, b: Term) -> Term {
        self.binary(BinaryOp::Eq, a, b)
    }

    pub fn concat(&mut self, high: Term, low: Term) -> Term {
        self.binary(BinaryOp::Concat, high, low)
    }

    pub fn zero_extend(&mut self, a: Term, width: u32) -> Term {
        self.unary(UnaryOp::ZeroExtend, a, width)
    }

    pub fn sign_extend(&mut self, a: Term, width: u32) -> Term {
        self.unary(UnaryOp::SignExtend, a, width)
    }

    /// `a`, cut or zero-extended to `width` bits.
    pub fn resize(&mut self, a: Term, width: u32) -> Term {
        if width < self.width(a) { self.extract(a, 0, width) } else { self.zero_extend(a, width) }
    }

    /// The left operand and the constant, if `term` is `op` with a narrow constant on the right.
    #[inline]
    pub fn with_constant(&self, op: BinaryOp, term: Term) -> Option<(Term, u64)> {
        match self.node(term) {
            Node::Binary(found, a, b) if found == op => Some((a, self.as_constant(b)?)),
            _ => None,
        }
    }

    /// The condition and the arms, if `term` chooses between two constants.
    #[inline]
    fn as_choice(&self, term: Term) -> Option<(Term, Term, Term)> {
        match self.node(term) {
            Node::Ite(condition, a, b) if self.is_constant(a) && self.is_constant(b) => Some((condition, a, b)),
            _ => None,
        }
    }

    /// Applies `operation` to both arms of a choice between constants.
    #[inline]
    fn map_choice(&mut self, term: Term, operation: impl Fn(&mut Self, Term) -> Term) -> Option<Term> {
        let (condition, then, otherwise) = self.as_choice(term)?;
        let (then, otherwise) = (operation(self, then), operation(self, otherwise));
        Some(self.ite(condition, then, otherwise))
    }

    /// Folds `op` of a constant and a choice between constants.
    #[inline]
    fn push_into_choice(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        if self.is_constant(b) {
            self.map_choice(a, |terms, arm| terms.binary(op, arm, b))
        } else if self.is_constant(a) {
            self.map_choice(b, |terms, arm| terms.binary(op, a, arm))
        } else {
            None
        }
    }
}
