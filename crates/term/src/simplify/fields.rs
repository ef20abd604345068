//! Rewrites that cut words into fields and put them together again.

use crate::BinaryOp::*;
use crate::UnaryOp::{self, *};
use crate::semantics::{mask, sign_bit};
use crate::{Node, Term, Terms};

/// How far down an extraction looks for the term that its bits come from.
const MAX_DESCENT: usize = 1 << 13;

impl Terms {
    pub(super) fn rewrite_unary(&mut self, op: UnaryOp, a: Term, width: u32) -> Option<Term> {
        let from = self.width(a);
        match (op, self.node(a)) {
            (ZeroExtend | SignExtend, Node::Unary(ZeroExtend, inner)) => Some(self.zero_extend(inner, width)),
            (SignExtend, Node::Unary(SignExtend, inner)) => Some(self.sign_extend(inner, width)),
            (SignExtend, _) if from <= 64 && self.facts(a).max < sign_bit(from) => Some(self.zero_extend(a, width)),
            (ZeroExtend, Node::Extract(source, 0))
                if self.width(source) <= 64 && self.facts(source).max <= mask(from) =>
            {
                Some(self.resize(source, width))
            }
            (SwapBytes, _) if from == 8 => Some(a),
            (SwapBytes | ReverseBits, Node::Unary(inner_op, inner)) if inner_op == op => Some(inner),
            (SwapBytes, Node::Binary(Concat, ..) | Node::Unary(ZeroExtend, _)) if width <= 64 => {
                let mut swapped = self.extract(a, 0, 8);
                for low in (8..width).step_by(8) {
                    let byte = self.extract(a, low, 8);
                    swapped = self.concat(swapped, byte);
                }
                Some(swapped)
            }
            _ => self.map_choice(a, |terms, arm| terms.unary(op, arm, width)),
        }
    }

    /// Follows `width` bits of `term`, from bit `low` up, to the deepest term that has all of them.
    #[inline]
    pub(super) fn innermost_source(&self, mut term: Term, mut low: u32, width: u32) -> (Term, u32) {
        for _ in 0..MAX_DESCENT {
            let (end, whole) = (low + width, self.width(term));
            let silent = |other| whole <= 64 && self.facts(other).possible >> low & mask(width) == 0;
            let shift = |by| self.as_constant(by).filter(|&by| by < whole.into()).map(|by| by as u32);
            (term, low) = match self.node(term) {
                _ if width == whole => break,
                Node::Extract(inner, start) => (inner, start + low),
                Node::Unary(ZeroExtend | SignExtend, inner) if end <= self.width(inner) => (inner, low),
                Node::Binary(Concat, _, right) if end <= self.width(right) => (right, low),
                Node::Binary(Concat, left, right) if low >= self.width(right) => (left, low - self.width(right)),
                Node::Binary(Shl, inner, by)
                    if let Some(by) = shift(by)
                        && low >= by =>
                {
                    (inner, low - by)
                }
                Node::Binary(LShr | AShr, inner, by)
                    if let Some(by) = shift(by)
                        && end + by <= whole =>
                {
                    (inner, low + by)
                }
                Node::Binary(Or | Xor, left, right) if silent(left) => (right, low),
                Node::Binary(Or | Xor, left, right) if silent(right) => (left, low),
                Node::Binary(And, inner, bits)
                    if self.as_constant(bits).is_some_and(|k| !k >> low & mask(width) == 0) =>
                {
                    (inner, low)
                }
                _ => break,
            };
        }
        (term, low)
    }

    pub(super) fn rewrite_extract(&mut self, a: Term, low: u32, width: u32) -> Option<Term> {
        let end = low + width;
        match self.node(a) {
            Node::Binary(Concat, left, right) if (low + 1..end).contains(&self.width(right)) => {
                let seam = self.width(right);
                let (high, rest) = (self.extract(left, 0, end - seam), self.extract(right, low, seam - low));
                Some(self.concat(high, rest))
            }
            Node::Unary(ZeroExtend, inner) if low >= self.width(inner) => Some(self.constant(0, width)),
            Node::Unary(ZeroExtend, inner) if end > self.width(inner) => {
                let rest = self.extract(inner, low, self.width(inner) - low);
                Some(self.zero_extend(rest, width))
            }
            Node::Unary(SignExtend, inner) if low == 0 && end > self.width(inner) => {
                Some(self.sign_extend(inner, width))
            }
            Node::Binary(op @ (Add | Sub | Mul | And | Or | Xor), x, y)
                if low == 0 && self.is_cheap_to_cut(x, width) && self.is_cheap_to_cut(y, width) =>
            {
                let (x, y) = (self.extract(x, 0, width), self.extract(y, 0, width));
                Some(self.binary(op, x, y))
            }
            Node::Binary(op @ (And | Or | Xor), x, y) if self.width(a) > 64 && width <= 64 => {
                let (x, y) = (self.extract(x, low, width), self.extract(y, low, width));
                Some(self.binary(op, x, y))
            }
            _ => self.map_choice(a, |terms, arm| terms.extract(arm, low, width)),
        }
    }

    /// Whether the low `width` bits of `term` are no larger a term than it is.
    fn is_cheap_to_cut(&self, term: Term, width: u32) -> bool {
        match self.node(term) {
            Node::Unary(ZeroExtend | SignExtend, inner) => self.width(inner) <= width,
            node => matches!(node, Node::Constant(_) | Node::WideConstant(_) | Node::Binary(Concat, ..)),
        }
    }

    pub(super) fn rewrite_concat(&mut self, high: Term, low: Term) -> Option<Term> {
        let width = self.width(high) + self.width(low);
        if let Some(fused) = self.fuse(high, low) {
            return Some(fused);
        }
        match (self.node(high), self.node(low)) {
            (Node::Constant(0), _) => Some(self.zero_extend(low, width)),
            (Node::WideConstant(id), _) if self.wide_value(id).bits() == 0 => Some(self.zero_extend(low, width)),
            (Node::Unary(ZeroExtend, inner), _) => {
                let joined = self.concat(inner, low);
                Some(self.zero_extend(joined, width))
            }
            (_, Node::Binary(Concat, middle, rest)) if let Some(fused) = self.fuse(high, middle) => {
                Some(self.concat(fused, rest))
            }
            (Node::Binary(Concat, top, middle), _) if let Some(fused) = self.fuse(middle, low) => {
                Some(self.concat(top, fused))
            }
            _ => None,
        }
    }

    /// One term for two constants, or for neighbouring fields of one source.
    #[inline]
    fn fuse(&mut self, high: Term, low: Term) -> Option<Term> {
        let bits = self.width(low);
        match self.node(high) {
            Node::Constant(_) if self.is_constant(low) => Some(self.concat(high, low)),
            Node::Extract(source, start) if start >= bits && self.support(source).overlaps(self.support(low)) => {
                (self.extract(source, start - bits, bits) == low)
                    .then(|| self.extract(source, start - bits, bits + self.width(high)))
            }
            _ => None,
        }
    }

    /// `field` at bit `low` of a word of `width` bits that is otherwise zero.
    pub(super) fn place(&mut self, field: Term, low: u32, width: u32) -> Term {
        let extended = self.zero_extend(field, width);
        self.binary_constant(Shl, extended, low.into())
    }

    /// The field and its lowest bit, if `term` is as [`place`](Self::place) makes it.
    fn as_placed(&mut self, term: Term) -> Option<(Term, u32)> {
        let unextended = |terms: &Self, term| match terms.node(term) {
            Node::Unary(ZeroExtend, inner) => inner,
            _ => term,
        };
        let shifted = unextended(self, term);
        let Some((inner, by)) = self.with_constant(Shl, shifted) else {
            return (shifted != term).then_some((shifted, 0));
        };
        let room = u64::from(self.width(shifted)).checked_sub(by).filter(|&room| room > 0)? as u32;
        let field = unextended(self, inner);
        if self.width(field) <= room {
            Some((field, by as u32))
        } else {
            matches!(self.node(field), Node::Binary(Concat, ..)).then(|| (self.extract(field, 0, room), by as u32))
        }
    }

    /// The `Or` of two terms that share no bit, with neighbouring fields concatenated.
    pub(super) fn join_fields(&mut self, a: Term, b: Term) -> Option<Term> {
        if let Some(joined) = self.join_neighbours(a, b) {
            return Some(joined);
        }
        for (pair, single) in [(a, b), (b, a)] {
            let Node::Binary(Or, x, y) = self.node(pair) else { continue };
            for (near, far) in [(x, y), (y, x)] {
                if let Some(joined) = self.join_neighbours(near, single) {
                    return Some(self.or(joined, far));
                }
            }
        }
        None
    }

    fn join_neighbours(&mut self, a: Term, b: Term) -> Option<Term> {
        let (first, second) = (self.as_placed(a)?, self.as_placed(b)?);
        let ((high, seam), (low, start)) = if first.1 > second.1 { (first, second) } else { (second, first) };
        (start + self.width(low) == seam).then(|| {
            let joined = self.concat(high, low);
            self.place(joined, start, self.width(a))
        })
    }
}
