//! Summaries that each term carries: the values it can have, and the variables it reads.

use crate::semantics::{mask, sign_bit, sign_extend};
use crate::{BinaryOp, Node, Terms, UnaryOp, Var};

/// Bounds on a term's unsigned value that hold under every assignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub min: u64,
    pub max: u64,
    /// The bits that can be one.
    pub possible: u64,
}

impl Facts {
    #[inline]
    pub fn any(width: u32) -> Self {
        Self { min: 0, max: mask(width), possible: mask(width) }
    }

    #[inline]
    pub fn exactly(value: u64) -> Self {
        Self { min: value, max: value, possible: value }
    }

    /// Whether the term could be `value`.
    #[inline]
    pub fn admit(self, value: u64) -> bool {
        self.min <= value && value <= self.max && value & !self.possible == 0
    }

    /// Tightens each of the range and the bits by the other.
    #[inline]
    pub fn new(min: u64, max: u64, possible: u64) -> Self {
        let below_max = u64::MAX.checked_shr(max.leading_zeros()).unwrap_or(0);
        let possible = possible & below_max;
        Self { min, max: max.min(possible), possible }
    }

    #[inline]
    pub fn join(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max), possible: self.possible | other.possible }
    }

    /// The facts of `op` on a value of `from` bits. Both widths are at most 64.
    #[inline]
    pub fn unary(op: UnaryOp, a: Self, from: u32, width: u32) -> Self {
        use UnaryOp::*;
        match op {
            ZeroExtend => a,
            SignExtend if a.max < sign_bit(from) => a,
            SignExtend => {
                let extend = |value| sign_extend(value, from) as u64 & mask(width);
                Self::new(extend(a.min), extend(a.max), extend(a.possible))
            }
            CountOnes => Self::new(0, a.possible.count_ones().into(), u64::MAX),
            LeadingZeros | TrailingZeros => Self::new(0, from.into(), u64::MAX),
            _ => Self::any(width),
        }
    }

    #[inline]
    pub fn extract(a: Self, low: u32, width: u32) -> Self {
        let (min, max, all) = (a.min >> low, a.max >> low, mask(width));
        let possible = a.possible >> low & all;
        if min & !all == max & !all { Self::new(min & all, max & all, possible) } else { Self::new(0, all, possible) }
    }

    /// The facts of `op`, whose right operand has `right_width` bits. No width is over 64.
    #[inline]
    pub fn binary(op: BinaryOp, a: Self, b: Self, right_width: u32, width: u32) -> Self {
        use BinaryOp::*;
        let all = mask(width);
        let above = |zeros: u32| all.checked_shl(zeros).unwrap_or(0) & all;
        let natural = |facts: Self| facts.max < sign_bit(right_width);
        let shift = (b.min == b.max && b.min < u64::from(width)).then_some(b.min as u32);
        match op {
            Add | Sub => {
                let (low, high) = if op == Add {
                    (i128::from(a.min) + i128::from(b.min), i128::from(a.max) + i128::from(b.max))
                } else {
                    (i128::from(a.min) - i128::from(b.max), i128::from(a.max) - i128::from(b.min))
                };
                let possible = above((a.possible | b.possible).trailing_zeros());
                if low >> width == high >> width {
                    Self::new(low as u64 & all, high as u64 & all, possible)
                } else {
                    Self::new(0, all, possible)
                }
            }
            Mul => {
                let possible = above(a.possible.trailing_zeros() + b.possible.trailing_zeros());
                match a.max.checked_mul(b.max) {
                    Some(max) if max <= all => Self::new(a.min * b.min, max, possible),
                    _ => Self::new(0, all, possible),
                }
            }
            UDiv if b.min > 0 => Self::new(a.min / b.max, a.max / b.min, all),
            URem => Self::new(0, if b.min > 0 { a.max.min(b.max - 1) } else { a.max }, all),
            And => Self::new(0, a.max.min(b.max), a.possible & b.possible),
            Or => Self::new(a.min.max(b.min), a.max.saturating_add(b.max), a.possible | b.possible),
            Xor => Self::new(0, a.max.saturating_add(b.max), a.possible | b.possible),
            Shl => match shift {
                Some(by) if a.max <= all >> by => Self::new(a.min << by, a.max << by, a.possible << by),
                Some(by) => Self::new(0, all, a.possible << by & all),
                None if b.max < u64::from(width) && a.max <= all >> b.max => {
                    Self::new(a.min << b.min, a.max << b.max, all)
                }
                None => Self::any(width),
            },
            LShr => match shift {
                Some(by) => Self::new(a.min >> by, a.max >> by, a.possible >> by),
                None => Self::new(0, a.max, all),
            },
            Concat => {
                let join = |high: u64, low: u64| high << right_width | low;
                Self::new(join(a.min, b.min), join(a.max, b.max), join(a.possible, b.possible))
            }
            Eq | Ne if a.max < b.min || b.max < a.min || a.excludes(b) || b.excludes(a) => {
                Self::exactly((op == Ne).into())
            }
            Eq | Ne if a.min == a.max && b.min == b.max => Self::exactly((op == Eq).into()),
            Slt | Sle if !natural(a) || !natural(b) => Self::any(1),
            Ult | Slt if a.max < b.min || a.min >= b.max => Self::exactly((a.max < b.min).into()),
            Ule | Sle if a.max <= b.min || a.min > b.max => Self::exactly((a.max <= b.min).into()),
            _ => Self::any(width),
        }
    }

    /// Whether `other` is one value, with a bit that this cannot have.
    #[inline]
    fn excludes(self, other: Self) -> bool {
        other.min == other.max && other.min & !self.possible != 0
    }
}

impl Terms {
    #[inline]
    pub(crate) fn derive_facts(&mut self, node: Node, width: u32) -> Facts {
        if width > 64 {
            return Facts::any(64);
        }
        match node {
            Node::Unary(op, a) if self.width(a) <= 64 => Facts::unary(op, self.facts(a), self.width(a), width),
            Node::Extract(a, low) if self.width(a) <= 64 => Facts::extract(self.facts(a), low, width),
            Node::Binary(op, a, b) if self.width(a) <= 64 => {
                Facts::binary(op, self.facts(a), self.facts(b), self.width(b), width)
            }
            Node::Ite(_, a, b) => self.facts(a).join(self.facts(b)),
            Node::Lookup(table, offset) => self.lookup_facts(table, offset, width / 8),
            _ => Facts::any(width),
        }
    }
}

/// The smallest range that holds the variables that a term reads. It reads both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Support {
    pub first: Var,
    pub last: Var,
}

impl Support {
    pub const NONE: Self = Self { first: Var(u32::MAX), last: Var(0) };

    #[inline]
    pub fn of(var: Var) -> Self {
        Self { first: var, last: var }
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.first > self.last
    }

    /// The variable, if there is exactly one.
    #[inline]
    pub fn single(self) -> Option<Var> {
        (self.first == self.last).then_some(self.first)
    }

    /// The number of variables in the range.
    #[inline]
    pub fn span(self) -> u32 {
        if self.is_empty() { 0 } else { self.last.0 - self.first.0 + 1 }
    }

    #[inline]
    pub fn contains(self, var: Var) -> bool {
        self.first <= var && var <= self.last
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.first.max(other.first) <= self.last.min(other.last)
    }

    #[inline]
    pub fn join(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}
