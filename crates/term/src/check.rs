//! Which widths each operation accepts.
//!
//! The constructors of [`Terms`](crate::Terms) take these for granted, so widths that come from
//! outside go through here first.

use crate::{BinaryOp, MAX_WIDTH, UnaryOp};

/// The widest integer that converts to or from a float.
pub const MAX_CONVERTED_WIDTH: u32 = 128;

pub fn width(width: u32) -> bool {
    (1..=MAX_WIDTH).contains(&width)
}

fn is_float(width: u32) -> bool {
    matches!(width, 32 | 64)
}

/// Whether `op` takes `from` bits to `to` bits. The counts of bits keep their operand's width.
pub fn unary(op: UnaryOp, from: u32, to: u32) -> bool {
    use UnaryOp::*;
    width(from)
        && width(to)
        && match op {
            ZeroExtend | SignExtend => to >= from,
            CountOnes | LeadingZeros | TrailingZeros | ReverseBits => to == from,
            SwapBytes => to == from && from.is_multiple_of(8),
            FloatSqrt | FloatFloor | FloatCeil | FloatTrunc | FloatRound | FloatRoundEven => {
                to == from && is_float(from)
            }
            FloatToFloat => is_float(from) && is_float(to),
            FloatToSigned | FloatToUnsigned => is_float(from) && to <= MAX_CONVERTED_WIDTH,
            SignedToFloat | UnsignedToFloat => from <= MAX_CONVERTED_WIDTH && is_float(to),
        }
}

/// The width of the result, if `op` takes operands of these widths.
#[inline]
pub fn binary(op: BinaryOp, left: u32, right: u32) -> Option<u32> {
    if !width(left) || !width(right) {
        None
    } else if op == BinaryOp::Concat {
        Some(left + right).filter(|&sum| width(sum))
    } else if left != right || (takes_floats(op) && !is_float(left)) {
        None
    } else {
        Some(if op.is_comparison() { 1 } else { left })
    }
}

/// Whether a value of `from` bits has `bits` bits from bit `low` up.
pub fn extract(from: u32, low: u64, bits: u32) -> bool {
    width(from) && width(bits) && low.saturating_add(bits.into()) <= from.into()
}

pub fn ite(condition: u32, then: u32, otherwise: u32) -> bool {
    condition == 1 && width(then) && then == otherwise
}

/// Whether a look-up at an offset of `offset` bits can give `bits` bits.
pub fn lookup(offset: u32, bits: u32) -> bool {
    offset == 64 && width(bits) && bits.is_multiple_of(8)
}

/// Whether the operands of `op` are floats.
#[inline]
pub fn takes_floats(op: BinaryOp) -> bool {
    use BinaryOp::*;
    op.is_float_arithmetic() || matches!(op, FloatEq | FloatLt | FloatLe | FloatUnordered)
}
