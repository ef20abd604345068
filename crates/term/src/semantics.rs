//! What each operation means on values of at most 64 bits, which are kept zero-extended.
//!
//! Integers follow SMT-LIB, division by zero included. Where IEEE 754 leaves a choice, a result
//! that is not a number is the positive quiet one, and a conversion to an integer saturates, with
//! zero for what is not a number.

use crate::{BinaryOp, UnaryOp};

/// The low `width` bits, or all 64. `width` is not zero.
#[inline]
pub fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width.min(64))
}

#[inline]
pub fn sign_bit(width: u32) -> u64 {
    1 << (width - 1)
}

#[inline]
pub fn sign_extend(value: u64, width: u32) -> i64 {
    (value << (64 - width)) as i64 >> (64 - width)
}

/// The float of `width` bits that `bits` encode, which a double holds exactly.
#[inline]
pub fn decode_float(bits: u64, width: u32) -> f64 {
    if width == 32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// The bits of the float of `width` bits that is nearest to `value`.
#[inline]
pub fn encode_float(value: f64, width: u32) -> u64 {
    match (width, value.is_nan()) {
        (32, true) => 0x7fc0_0000,
        (32, false) => (value as f32).to_bits().into(),
        (_, true) => 0x7ff8 << 48,
        (_, false) => value.to_bits(),
    }
}

/// `op` of a value of `from` bits, with a result of `width` bits.
#[inline]
pub fn unary(op: UnaryOp, a: u64, from: u32, width: u32) -> u64 {
    use UnaryOp::*;
    match op {
        ZeroExtend => a,
        SignExtend => sign_extend(a, from) as u64 & mask(width),
        CountOnes => a.count_ones().into(),
        LeadingZeros => (a.leading_zeros() - (64 - from)).into(),
        TrailingZeros => a.trailing_zeros().min(from).into(),
        SwapBytes => a.swap_bytes() >> (64 - from),
        ReverseBits => a.reverse_bits() >> (64 - from),
        _ => float_unary(op, a.into(), from, width) as u64,
    }
}

/// A unary operation from or to a float. Its integer side has at most 128 bits.
pub(crate) fn float_unary(op: UnaryOp, a: u128, from: u32, width: u32) -> u128 {
    use UnaryOp::*;
    let float = decode_float(a as u64, from);
    let all = u128::MAX >> (128 - width);
    let signed = (a << (128 - from)) as i128 >> (128 - from);
    let result = match op {
        FloatToSigned => return (float as i128).clamp(!((all >> 1) as i128), (all >> 1) as i128) as u128 & all,
        FloatToUnsigned => return (float as u128).min(all),
        // Going through a double would round twice.
        SignedToFloat if width == 32 => (signed as f32).into(),
        UnsignedToFloat if width == 32 => (a as f32).into(),
        SignedToFloat => signed as f64,
        UnsignedToFloat => a as f64,
        FloatSqrt => float.sqrt(),
        FloatFloor => float.floor(),
        FloatCeil => float.ceil(),
        FloatTrunc => float.trunc(),
        FloatRound => float.round(),
        FloatRoundEven => float.round_ties_even(),
        _ => float,
    };
    encode_float(result, width).into()
}

/// `op` of two values, of which the right one has `width` bits.
#[inline]
pub fn binary(op: BinaryOp, a: u64, b: u64, width: u32) -> u64 {
    use BinaryOp::*;
    let all = mask(width);
    let signed = |value| sign_extend(value, width);
    let float = |value| decode_float(value, width);
    match op {
        Add => a.wrapping_add(b) & all,
        Sub => a.wrapping_sub(b) & all,
        Mul => a.wrapping_mul(b) & all,
        UDiv => a.checked_div(b).unwrap_or(all),
        URem => a.checked_rem(b).unwrap_or(a),
        SDiv if b == 0 && signed(a) < 0 => 1,
        SDiv if b == 0 => all,
        SDiv => signed(a).wrapping_div(signed(b)) as u64 & all,
        SRem if b == 0 => a,
        SRem => signed(a).wrapping_rem(signed(b)) as u64 & all,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl | LShr if b >= u64::from(width) => 0,
        Shl => a << b & all,
        LShr => a >> b,
        AShr => (signed(a) >> b.min(63)) as u64 & all,
        Concat => a << width | b,
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        Ult => (a < b).into(),
        Ule => (a <= b).into(),
        Slt => (signed(a) < signed(b)).into(),
        Sle => (signed(a) <= signed(b)).into(),
        // A double has more than twice the digits of a single, so rounding twice changes nothing.
        FloatAdd => encode_float(float(a) + float(b), width),
        FloatSub => encode_float(float(a) - float(b), width),
        FloatMul => encode_float(float(a) * float(b), width),
        FloatDiv => encode_float(float(a) / float(b), width),
        FloatEq => (float(a) == float(b)).into(),
        FloatLt => (float(a) < float(b)).into(),
        FloatLe => (float(a) <= float(b)).into(),
        FloatUnordered => (float(a).is_nan() || float(b).is_nan()).into(),
    }
}
