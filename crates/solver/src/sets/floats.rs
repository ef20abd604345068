//! Ranges of floats. Rounding keeps order, so an operation has its extremes where its operands do.

use unmaze_term::semantics::{self, decode_float, encode_float, sign_bit, sign_extend};
use unmaze_term::{BinaryOp, Facts, UnaryOp};

/// The finite floats from `low` to `high`. Either zero stands for both.
#[derive(Clone, Copy, Debug)]
pub struct FloatRange {
    low: f64,
    high: f64,
}

impl FloatRange {
    fn around(values: &[f64]) -> Option<Self> {
        let [low, high] = [f64::min, f64::max].map(|pick| values.iter().copied().fold(values[0], pick));
        values.iter().all(|value| value.is_finite()).then_some(Self { low, high })
    }

    /// The floats whose bits are within `bits`, if those have one sign.
    pub fn of_bits(bits: Facts, width: u32) -> Option<Self> {
        ((bits.min ^ bits.max) & sign_bit(width) == 0).then_some(())?;
        Self::around(&[bits.min, bits.max].map(|end| decode_float(end, width)))
    }

    /// Bounds on their bits, if they have one sign.
    pub fn bits(self, width: u32) -> Facts {
        let [low, high] = [self.low, self.high].map(|end| encode_float(end, width));
        if self.low > 0.0 || self.high < 0.0 {
            Facts::new(low.min(high), low.max(high), u64::MAX)
        } else {
            Facts::any(width)
        }
    }

    /// The results of `SignedToFloat` or `UnsignedToFloat`.
    pub fn of_integers(op: UnaryOp, integers: Facts, from: u32, width: u32) -> Option<Self> {
        let (Facts { min, max, .. }, sign) = (integers, sign_bit(from));
        let ends =
            if op == UnaryOp::SignedToFloat && min < sign && max >= sign { [sign, sign - 1] } else { [min, max] };
        Self::around(&ends.map(|end| decode_float(semantics::unary(op, end, from, width), width)))
    }

    /// The results of an operation from a float to a float.
    pub fn unary(self, op: UnaryOp, from: u32, width: u32) -> Option<Self> {
        Self::around(&self.ends(op, from, width).map(|end| decode_float(end, width)))
    }

    /// The results of `FloatToSigned` or `FloatToUnsigned`.
    pub fn integers(self, op: UnaryOp, from: u32, width: u32) -> Facts {
        let [low, high] = self.ends(op, from, width);
        let crosses_zero = op == UnaryOp::FloatToSigned && sign_extend(low, width) < 0 && sign_extend(high, width) >= 0;
        if crosses_zero { Facts::any(width) } else { Facts::new(low, high, u64::MAX) }
    }

    fn ends(self, op: UnaryOp, from: u32, width: u32) -> [u64; 2] {
        [self.low, self.high].map(|end| semantics::unary(op, encode_float(end, from), from, width))
    }

    fn corners(self, op: BinaryOp, other: Self, width: u32) -> [u64; 4] {
        [(self.low, other.low), (self.low, other.high), (self.high, other.low), (self.high, other.high)]
            .map(|(a, b)| semantics::binary(op, encode_float(a, width), encode_float(b, width), width))
    }

    /// The results of float arithmetic.
    pub fn binary(self, op: BinaryOp, other: Self, width: u32) -> Option<Self> {
        (op != BinaryOp::FloatDiv || other.low > 0.0 || other.high < 0.0).then_some(())?;
        Self::around(&self.corners(op, other, width).map(|corner| decode_float(corner, width)))
    }

    /// The results of a comparison of floats.
    pub fn compare(self, op: BinaryOp, other: Self, width: u32) -> Facts {
        let corners = self.corners(op, other, width);
        let may_meet = op == BinaryOp::FloatEq && self.low <= other.high && other.low <= self.high;
        if may_meet || corners != [corners[0]; 4] { Facts::any(1) } else { Facts::exactly(corners[0]) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use {BinaryOp::*, UnaryOp::*};

    /// A range, and the bits of one of its members.
    fn sample(rng: &mut fastrand::Rng, width: u32) -> Option<(FloatRange, u64)> {
        let mut three = [(); 3].map(|()| match rng.u8(..4) {
            0 => f64::from(rng.i8(-2..3)),
            1 => decode_float(rng.u64(..), width),
            _ => decode_float(encode_float((rng.f64() - 0.3) * 1e4, width), width),
        });
        three.sort_by(f64::total_cmp);
        Some((FloatRange::around(&three)?, encode_float(three[rng.usize(..3)], width)))
    }

    #[test]
    fn every_result_lies_in_its_range() {
        let mut rng = fastrand::Rng::with_seed(1);
        for width in [32, 64].repeat(5000) {
            let (Some((x, a)), Some((y, b))) = (sample(&mut rng, width), sample(&mut rng, width)) else { continue };
            let assert_holds = |range: Option<FloatRange>, bits: u64, width| {
                let holds = |it: FloatRange| (it.low..=it.high).contains(&decode_float(bits, width));
                assert!(range.is_none_or(|it| holds(it) && it.bits(width).admit(bits)), "{x:?} {y:?} {a:x} {b:x}");
            };
            assert_holds(FloatRange::of_bits(Facts::exactly(a).join(Facts::exactly(b)), width), a, width);
            for op in [FloatAdd, FloatSub, FloatMul, FloatDiv] {
                assert_holds(x.binary(op, y, width), semantics::binary(op, a, b, width), width);
            }
            for op in [FloatEq, FloatLt, FloatLe, FloatUnordered] {
                assert!(x.compare(op, y, width).admit(semantics::binary(op, a, b, width)));
            }
            for (op, to) in [(FloatSqrt, width), (FloatFloor, width), (FloatRound, width), (FloatToFloat, 96 - width)] {
                assert_holds(x.unary(op, width, to), semantics::unary(op, a, width, to), to);
            }
            for op in [FloatToSigned, FloatToUnsigned] {
                assert!(x.integers(op, width, 12).admit(semantics::unary(op, a, width, 12)));
            }
            for op in [SignedToFloat, UnsignedToFloat] {
                let range = FloatRange::of_integers(op, Facts::exactly(a).join(Facts::exactly(b)), width, 32);
                assert_holds(range, semantics::unary(op, a, width, 32), 32);
            }
        }
    }
}
