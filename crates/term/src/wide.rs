//! What each operation means when an operand or the result has more than 64 bits.

use num_bigint::BigUint;

use crate::{BinaryOp, UnaryOp, semantics};

pub fn low_word(value: &BigUint) -> u64 {
    value.iter_u64_digits().next().unwrap_or(0)
}

pub fn ones(width: u32) -> BigUint {
    (BigUint::from(1u8) << width) - 1u8
}

pub fn truncate(value: &BigUint, width: u32) -> BigUint {
    if value.bits() <= width.into() { value.clone() } else { value & ones(width) }
}

fn is_negative(value: &BigUint, width: u32) -> bool {
    value.bit((width - 1).into())
}

fn negate_if(negate: bool, value: BigUint, width: u32) -> BigUint {
    if negate { truncate(&((value ^ ones(width)) + 1u8), width) } else { value }
}

pub fn unary(op: UnaryOp, a: &BigUint, from: u32, width: u32) -> BigUint {
    use UnaryOp::*;
    let bytes = || {
        let mut bytes = a.to_bytes_le();
        bytes.resize(from.div_ceil(8) as usize, 0);
        bytes
    };
    match op {
        SignExtend if is_negative(a, from) => a | (ones(width) ^ ones(from)),
        ZeroExtend | SignExtend => a.clone(),
        CountOnes => a.count_ones().into(),
        LeadingZeros => (u64::from(from) - a.bits()).into(),
        TrailingZeros => a.trailing_zeros().unwrap_or(from.into()).into(),
        SwapBytes => BigUint::from_bytes_be(&bytes()),
        ReverseBits => {
            let reversed: Vec<u8> = bytes().into_iter().map(u8::reverse_bits).collect();
            BigUint::from_bytes_be(&reversed) >> (from.next_multiple_of(8) - from)
        }
        _ => {
            let a = u128::from(low_word(&(a >> 64u32))) << 64 | u128::from(low_word(a));
            semantics::float_unary(op, a, from, width).into()
        }
    }
}

/// `op` of two values, of which the right one has `width` bits.
pub fn binary(op: BinaryOp, a: &BigUint, b: &BigUint, width: u32) -> BigUint {
    use BinaryOp::*;
    let shift = || u32::try_from(b).map_or(width, |by| by.min(width));
    let negative = |value| is_negative(value, width);
    let magnitude = |value| negate_if(negative(value), BigUint::clone(value), width);
    let signed_order = || (!negative(a), a).cmp(&(!negative(b), b));
    match op {
        Add => truncate(&(a + b), width),
        Sub => truncate(&(a + negate_if(true, b.clone(), width)), width),
        Mul => truncate(&(a * b), width),
        UDiv if b.bits() == 0 => ones(width),
        URem if b.bits() == 0 => a.clone(),
        UDiv => a / b,
        URem => a % b,
        SDiv => negate_if(negative(a) != negative(b), binary(UDiv, &magnitude(a), &magnitude(b), width), width),
        SRem => negate_if(negative(a), binary(URem, &magnitude(a), &magnitude(b), width), width),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => truncate(&(a << shift()), width),
        AShr if negative(a) => ((a ^ ones(width)) >> shift()) ^ ones(width),
        LShr | AShr => a >> shift(),
        Concat => a << width | b,
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        Ult => (a < b).into(),
        Ule => (a <= b).into(),
        Slt => signed_order().is_lt().into(),
        Sle => signed_order().is_le().into(),
        _ => semantics::binary(op, low_word(a), low_word(b), width).into(),
    }
}
