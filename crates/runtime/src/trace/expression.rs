//! Small computations on labelled values, for the steps inside a model or a hook.

use super::nodes::{self, mask, sign_extend};
use unmaze_abi::{
    op::{BinaryOp, UnaryOp},
    trace::Label,
};

/// A value of at most 64 bits, with its label.
#[derive(Clone, Copy)]
pub struct Labelled {
    pub label: Label,
    pub value: u64,
    pub width: u32,
}

impl Labelled {
    pub fn new(label: Label, value: u64, width: u32) -> Self {
        Self { label, value: value & mask(width), width }
    }

    /// A 64-bit value.
    pub fn word(label: Label, value: u64) -> Self {
        Self { label, value, width: 64 }
    }

    /// A concrete 64-bit value.
    pub fn fixed(value: usize) -> Self {
        Self::word(Label::CONCRETE, value as u64)
    }

    /// A concrete value of the same width.
    pub fn like(self, value: u64) -> Self {
        Self::new(Label::CONCRETE, value, self.width)
    }

    fn pair(self) -> (Label, u64) {
        (self.label, self.value)
    }

    /// The caller gives the result's value.
    pub fn binary(self, op: BinaryOp, other: Self, value: u64) -> Self {
        let width = if op.is_comparison() { 1 } else { self.width };
        let value = value & mask(width);
        Self { label: nodes::binary(op, width, self.pair(), other.pair(), value), value, width }
    }

    pub fn plus(self, other: Self) -> Self {
        if other.pair() == (Label::CONCRETE, 0) {
            self
        } else {
            self.binary(BinaryOp::Add, other, self.value.wrapping_add(other.value))
        }
    }

    pub fn minus(self, other: Self) -> Self {
        if other.pair() == (Label::CONCRETE, 0) {
            self
        } else {
            self.binary(BinaryOp::Sub, other, self.value.wrapping_sub(other.value))
        }
    }

    pub fn times(self, other: Self) -> Self {
        match (self.pair(), other.pair()) {
            ((Label::CONCRETE, 1), _) => other,
            (_, (Label::CONCRETE, 1)) => self,
            _ => self.binary(BinaryOp::Mul, other, self.value.wrapping_mul(other.value)),
        }
    }

    /// Unsigned. `other` must not be zero.
    pub fn over(self, other: Self) -> Self {
        if other.pair() == (Label::CONCRETE, 1) {
            self
        } else {
            self.binary(BinaryOp::UDiv, other, self.value / other.value.max(1))
        }
    }

    pub fn equals(self, other: Self) -> Self {
        self.binary(BinaryOp::Eq, other, (self.value == other.value).into())
    }

    /// Unsigned.
    pub fn below(self, other: Self) -> Self {
        self.binary(BinaryOp::Ult, other, (self.value < other.value).into())
    }

    /// Unsigned.
    pub fn at_most(self, other: Self) -> Self {
        self.binary(BinaryOp::Ule, other, (self.value <= other.value).into())
    }

    pub fn is_negative(self) -> Self {
        self.binary(BinaryOp::Slt, self.like(0), (sign_extend(self.value, self.width) < 0).into())
    }

    pub fn and(self, other: Self) -> Self {
        self.binary(BinaryOp::And, other, self.value & other.value)
    }

    pub fn or(self, other: Self) -> Self {
        self.binary(BinaryOp::Or, other, self.value | other.value)
    }

    /// Of a truth value: `then` if it is true, or else `otherwise`.
    pub fn choose(self, then: Self, otherwise: Self) -> Self {
        let chosen = if self.value != 0 { then } else { otherwise };
        if self.label.is_concrete() {
            return chosen;
        }
        Self { label: nodes::choose(self.label, then.width, then.pair(), otherwise.pair(), chosen.value), ..chosen }
    }

    /// Truncated or extended.
    pub fn resized(self, width: u32, signed: bool) -> Self {
        let value = if signed { sign_extend(self.value, self.width) as u64 } else { self.value } & mask(width);
        let op = if signed { UnaryOp::SignExtend } else { UnaryOp::ZeroExtend };
        let label = if width > self.width {
            nodes::unary(op, width, self.label, value)
        } else {
            nodes::extract(self.label, 0, width, value)
        };
        Self { label, value, width }
    }

    /// The label, if the value is what the real function gave: a model does not cover its errors.
    pub fn label_if(self, actual: u64) -> Label {
        if self.value == actual & mask(self.width) { self.label } else { Label::CONCRETE }
    }
}
