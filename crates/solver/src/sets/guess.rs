//! Values of an operand that should give a wanted result, where no exact preimage is known.
//!
//! These sets leave out values that would do as well, so they prove nothing.

use unmaze_term::semantics::{self, encode_float, mask, sign_bit, sign_extend};
use unmaze_term::{BinaryOp, UnaryOp};

use super::preimage::Side;
use super::{Ranges, ValueSet};

/// How the bits of a value are ordered.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Unsigned,
    Signed,
    Float,
}

impl Order {
    fn key(self, value: u64, width: u32) -> i128 {
        match self {
            Self::Signed => sign_extend(value, width).into(),
            Self::Float if value >= sign_bit(width) => -1 - i128::from(value - sign_bit(width)),
            _ => value.into(),
        }
    }
}

/// The operand, which is now `current` and must stay in `allowed`.
pub struct Sought<'a> {
    pub current: u64,
    pub allowed: &'a ValueSet,
}

pub fn unary(op: UnaryOp, want: &ValueSet, sought: Sought) -> Option<ValueSet> {
    use UnaryOp::*;
    let from = sought.allowed.width();
    let (input, output) = match op {
        CountOnes => return with_ones(want.nearest(sought.current.count_ones().into())?, sought),
        FloatToSigned => (Order::Float, Order::Signed),
        FloatToUnsigned => (Order::Float, Order::Unsigned),
        SignedToFloat | UnsignedToFloat => (Order::Signed, Order::Float),
        _ if op >= FloatSqrt => (Order::Float, Order::Float),
        _ => return None,
    };
    monotonic(want, from, input, output, |value| semantics::unary(op, value, from, want.width()))
}

/// An allowed value with `count` ones, made by flipping free bits from the low end.
fn with_ones(count: u64, sought: Sought) -> Option<ValueSet> {
    let (mut value, width) = (sought.allowed.nearest(sought.current)?, sought.allowed.width());
    let too_many = u64::from(value.count_ones()) > count;
    let mut flippable = !sought.allowed.mask() & mask(width) & if too_many { value } else { !value };
    while u64::from(value.count_ones()) != count && flippable != 0 {
        value ^= 1 << flippable.trailing_zeros();
        flippable &= flippable - 1;
    }
    Some(ValueSet::only(value, width))
}

pub fn binary(op: BinaryOp, side: Side, other: u64, want: &ValueSet, sought: Sought) -> Option<ValueSet> {
    use BinaryOp::*;
    let width = sought.allowed.width();
    let apply = |value| {
        let (left, right) = side.order(value, other);
        semantics::binary(op, left, right, width)
    };
    let among = |candidates: &mut dyn Iterator<Item = u64>| {
        let fitting = candidates.map(|value| value & mask(width)).filter(|&value| want.contains(apply(value)));
        Some(ValueSet::new(width, fitting.map(|value| (value, value)).collect(), 0, 0))
    };
    match op {
        Shl | LShr | AShr if side == Side::Right => among(&mut (0..=u64::from(width))),
        FloatUnordered => among(&mut [0, encode_float(f64::NAN, width)].into_iter()),
        URem | SRem => {
            let target = want.nearest(apply(sought.current))?;
            if side == Side::Right {
                let excess = other.wrapping_sub(target);
                return among(&mut (1..=16).map(|times| excess / times).chain([other.wrapping_add(1)]));
            }
            // The dividend moves to the wanted remainder in its own period, or in one nearby.
            let near = sought.allowed.nearest(sought.current)?;
            let bases = [near, near.wrapping_neg()].map(|value| value.wrapping_sub(apply(value & mask(width))));
            let periods = |base: u64| [0, other, other.wrapping_neg()].map(|period| base.wrapping_add(period));
            among(&mut bases.into_iter().flat_map(periods).chain([0]).map(|base| base.wrapping_add(target)))
        }
        UDiv => monotonic(want, width, Order::Unsigned, Order::Unsigned, apply),
        SDiv => monotonic(want, width, Order::Signed, Order::Signed, apply),

        _ if op.is_float_arithmetic() => monotonic(want, width, Order::Float, Order::Float, apply),
        _ => None,
    }
}

/// Inverts a function that is monotonic on the positive values and on the negative ones, by
/// bisection. Of floats, it considers the finite ones.
fn monotonic(want: &ValueSet, from: u32, input: Order, output: Order, apply: impl Fn(u64) -> u64) -> Option<ValueSet> {
    const MAX_RANGES: usize = 8;
    if want.loose_mask() != 0 {
        return None;
    }
    let key = |value| output.key(value, want.width());
    let (sign, mut ranges) = (sign_bit(from), Ranges::new());
    let largest = if input == Order::Float { encode_float(f64::INFINITY, from) - 1 } else { sign - 1 };
    // Zero stands alone, since dividing by it breaks the order.
    for (first, last) in [(0, 0), (1, largest), (sign, sign + largest)] {
        let direction = if key(apply(first)) <= key(apply(last)) { 1 } else { -1 };
        let first_reaching = |bound: i128| {
            let (mut low, mut high) = (u128::from(first), u128::from(last) + 1);
            while low < high {
                let middle = (low + high) / 2;
                if direction * key(apply(middle as u64)) >= bound { high = middle } else { low = middle + 1 }
            }
            low
        };
        for (low, high) in want.ranges_by_sign().take(MAX_RANGES) {
            let (a, b) = (direction * key(low), direction * key(high));
            let (start, end) = (first_reaching(a.min(b)), first_reaching(a.max(b) + 1));
            if start < end {
                ranges.push((start as u64, (end - 1) as u64));
            }
        }
    }
    Some(ValueSet::new(from, ranges, 0, 0))
}
