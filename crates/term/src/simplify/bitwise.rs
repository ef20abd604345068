//! Rewrites of logic and shifts.

use crate::BinaryOp::{self, *};
use crate::UnaryOp::{SignExtend, ZeroExtend};
use crate::semantics::{self, mask, sign_bit};
use crate::{Node, Term, Terms};

impl Terms {
    #[inline]
    pub(super) fn rewrite_bitwise(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        if let Some(constant) = self.as_constant(b) {
            return self.bitwise_constant(op, a, constant);
        }
        let width = self.width(a);
        if a == b {
            return Some(if op == Xor { self.constant(0, width) } else { a });
        }
        if op != And && self.facts(a).possible & self.facts(b).possible == 0 {
            return if op == Xor { Some(self.or(a, b)) } else { self.join_fields(a, b) };
        }
        match (self.node(a), self.node(b)) {
            (Node::Unary(ZeroExtend, x), Node::Unary(ZeroExtend, y)) if self.width(x) == self.width(y) => {
                let narrow = self.binary(op, x, y);
                Some(self.zero_extend(narrow, width))
            }
            (Node::Binary(Xor, x, y), _) if op == Xor && (x == b || y == b) => Some(if x == b { y } else { x }),
            (_, Node::Binary(Xor, x, y)) if op == Xor && (x == a || y == a) => Some(if x == a { y } else { x }),
            _ => None,
        }
    }

    fn bitwise_constant(&mut self, op: BinaryOp, a: Term, constant: u64) -> Option<Term> {
        let (width, possible) = (self.width(a), self.facts(a).possible);
        match op {
            And if possible & !constant == 0 => return Some(a),
            And if possible & constant == 0 => return Some(self.constant(0, width)),
            Or | Xor if constant == 0 => return Some(a),
            Or if possible & !constant == 0 => return Some(self.constant(constant, width)),
            _ => {}
        }
        match self.node(a) {
            Node::Binary(inner_op, x, y)
                if inner_op == op
                    && let Some(first) = self.as_constant(y) =>
            {
                Some(self.binary_constant(op, x, semantics::binary(op, first, constant, width)))
            }
            Node::Binary(comparison, x, y) if op == Xor && width == 1 => match comparison {
                Eq => Some(self.binary(Ne, x, y)),
                Ne => Some(self.binary(Eq, x, y)),
                Ult => Some(self.binary(Ule, y, x)),
                Ule => Some(self.binary(Ult, y, x)),
                Slt => Some(self.binary(Sle, y, x)),
                Sle => Some(self.binary(Slt, y, x)),
                _ => None,
            },
            Node::Unary(extension @ (ZeroExtend | SignExtend), x) => {
                let fits = constant <= mask(self.width(x));
                let stays_narrow = if extension == ZeroExtend { fits || op == And } else { fits && op == And };
                stays_narrow.then(|| {
                    let narrow = self.binary_constant(op, x, constant);
                    self.zero_extend(narrow, width)
                })
            }
            Node::Binary(Or | Xor, x, y) if op == And && self.facts(x).possible & constant == 0 => {
                Some(self.binary_constant(And, y, constant))
            }
            Node::Binary(Or | Xor, x, y) if op == And && self.facts(y).possible & constant == 0 => {
                Some(self.binary_constant(And, x, constant))
            }
            Node::Binary(Concat, ..) if op == And => {
                // Cutting out the masked field lets go of the bytes beside it.
                let low = constant.trailing_zeros();
                let bits = 64 - constant.leading_zeros() - low;
                (bits < width).then(|| {
                    let field = self.extract(a, low, bits);
                    let masked = self.binary_constant(And, field, constant >> low);
                    self.place(masked, low, width)
                })
            }
            _ => None,
        }
    }

    #[inline]
    pub(super) fn rewrite_shift(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        let width = self.width(a);
        if op == AShr && self.facts(a).max < sign_bit(width) {
            return Some(self.binary(LShr, a, b));
        }
        let by = self.as_constant(b)?;
        if by == 0 {
            return Some(a);
        } else if by >= width.into() {
            return Some(if op == AShr {
                self.binary_constant(op, a, (width - 1).into())
            } else {
                self.constant(0, width)
            });
        }
        match self.node(a) {
            Node::Binary(inner_op, x, y) if inner_op == op => {
                let total = self.as_constant(y)?.saturating_add(by).min(width.into());
                Some(self.binary_constant(op, x, total))
            }
            Node::Unary(ZeroExtend, _) | Node::Binary(Concat, ..) if op == LShr => {
                let high = self.extract(a, by as u32, width - by as u32);
                Some(self.zero_extend(high, width))
            }
            Node::Binary(Shl, _, y) if op != Shl && self.as_constant(y)? <= by => {
                let high = self.extract(a, by as u32, width - by as u32);
                Some(self.unary(if op == LShr { ZeroExtend } else { SignExtend }, high, width))
            }
            Node::Binary(Or | Xor, x, y) if op == LShr && self.facts(x).possible >> by == 0 => {
                Some(self.binary(op, y, b))
            }
            Node::Binary(Or | Xor, x, y) if op == LShr && self.facts(y).possible >> by == 0 => {
                Some(self.binary(op, x, b))
            }
            _ => None,
        }
    }

    /// The few rewrites of operations past 64 bits, which aim to get back under that width.
    pub(super) fn rewrite_wide(&mut self, op: BinaryOp, a: Term, b: Term) -> Option<Term> {
        let width = self.width(a);
        if let (Eq | Ne, Some(cut)) = (op, self.seam(a).or(self.seam(b))) {
            let [low, high] = [(0, cut), (cut, width - cut)].map(|(from, bits)| {
                let (x, y) = (self.extract(a, from, bits), self.extract(b, from, bits));
                self.binary(op, x, y)
            });
            return Some(self.binary(if op == Eq { And } else { Or }, low, high));
        }
        if let (Add | Mul, Some(x), Some(y)) = (op, self.as_word(a), self.as_word(b)) {
            // A check for overflow widens its operands, but small ones cannot overflow.
            let (left, right) = (self.facts(x).max, self.facts(y).max);
            if if op == Add { left.checked_add(right) } else { left.checked_mul(right) }.is_some() {
                let narrow = self.binary(op, x, y);
                return Some(self.zero_extend(narrow, width));
            }
        }
        let constant = u32::try_from(&self.as_big_constant(b)?).ok()?;
        match op {
            Add | Sub | Or | Xor | Shl | LShr | AShr if constant == 0 => Some(a),
            Shl | LShr if constant >= width => Some(self.constant(0, width)),
            Shl => {
                let (kept, zeros) = (self.extract(a, 0, width - constant), self.constant(0, constant));
                Some(self.concat(kept, zeros))
            }
            LShr => {
                let kept = self.extract(a, constant, width - constant);
                Some(self.zero_extend(kept, width))
            }
            _ => None,
        }
    }

    /// A wide term in 64 bits, if it plainly fits.
    fn as_word(&mut self, term: Term) -> Option<Term> {
        let fits = match self.node(term) {
            Node::Unary(ZeroExtend, inner) => self.width(inner) <= 64,
            Node::WideConstant(id) => self.wide_value(id).bits() <= 64,
            _ => false,
        };
        fits.then(|| self.extract(term, 0, 64))
    }

    /// A bit at which a wide term comes apart, near its middle if it is made of many parts.
    fn seam(&self, term: Term) -> Option<u32> {
        match self.node(term) {
            Node::Unary(ZeroExtend, inner) => Some(self.width(inner)),
            Node::Binary(Concat, ..) => Some((self.width(term) / 2).next_multiple_of(64)),
            _ => None,
        }
    }
}
