//! The functions of numbers that are an operation or two: byte order, magnitudes, quotients, rounding.

use super::{Call, Scalar};
use crate::trace::{arithmetic, events, expression::Labelled, nodes, thread};
use unmaze_abi::{
    hooks::Shape,
    op::{BinaryOp, UnaryOp},
    trace::{EventKind, Label},
};

/// `ldiv_t`, which comes back in two registers.
#[repr(C)]
struct Division {
    quotient: i64,
    remainder: i64,
}

impl Scalar for Division {
    const WIDTHS: &[u32] = &[64, 64];
}

/// The label of `op` on the first argument, which gave the `width` bits of `result`.
fn unary(call: &Call, op: UnaryOp, result: u64, width: u32) -> Label {
    arithmetic::unary(Shape::new(op as u8, width), call.label(0), result)
}

fn magnitude(value: Labelled) -> Labelled {
    value.is_negative().choose(value.like(0).minus(value), value)
}

/// The quotient and the remainder, given their values.
fn divide(dividend: Labelled, divisor: Labelled, values: [u64; 2]) -> [Labelled; 2] {
    events::note(EventKind::Divisor, divisor.label);
    [dividend.binary(BinaryOp::SDiv, divisor, values[0]), dividend.binary(BinaryOp::SRem, divisor, values[1])]
}

/// The bits of a float other than its sign.
fn unsigned_part(float: Labelled) -> Labelled {
    float.and(float.like(nodes::mask(float.width - 1)))
}

fn register_integers() {
    model!("ntohl" | "htonl", |call, real, value: u32| -> u32 {
        let result = real(value);
        call.result = unary(call, UnaryOp::SwapBytes, result.into(), 32);
        result
    });
    model!("ntohs" | "htons", |call, real, value: u16| -> u16 {
        let result = real(value);
        call.result = unary(call, UnaryOp::SwapBytes, result.into(), 16);
        result
    });
    model!("abs", |call, real, value: i32| -> i32 {
        let result = real(value);
        call.result = magnitude(call.int(0, value)).label_if(result as u64);
        result
    });
    model!("labs" | "llabs" | "imaxabs", |call, real, value: usize| -> u64 {
        let result = real(value);
        call.result = magnitude(call.word(0, value)).label_if(result);
        result
    });
    model!("ffs", |call, real, value: i32| -> i32 {
        let (result, value) = (real(value), call.int(0, value));
        let zeros = u64::from((value.value as u32).trailing_zeros());
        let position = Labelled::new(unary(call, UnaryOp::TrailingZeros, zeros, 32), zeros, 32).plus(value.like(1));
        call.result = value.equals(value.like(0)).choose(value.like(0), position).label_if(result as u64);
        result
    });
    model!("div", |call, real, dividend: i32, divisor: i32| -> u64 {
        let both = real(dividend, divisor);
        let [low, high] = divide(call.int(0, dividend), call.int(1, divisor), [both, both >> 32]);
        call.result = nodes::binary(BinaryOp::Concat, 64, (high.label, high.value), (low.label, low.value), both);
        both
    });
    model!("ldiv" | "lldiv" | "imaxdiv", |call, real, dividend: usize, divisor: usize| -> Division {
        let both = real(dividend, divisor);
        let values = [both.quotient as u64, both.remainder as u64];
        let [quotient, remainder] = divide(call.word(0, dividend), call.word(1, divisor), values);
        (call.result, thread::current().frame.labels[1]) = (quotient.label, remainder.label);
        both
    });
}

/// Registers the functions of one type of float, whose names come in the order of their operations.
macro_rules! floats {
    ($float:ty, $($name:literal = $op:ident),*; $fabs:literal, $copysign:literal, $fmin:literal, $fmax:literal;
     $($($rounder:literal)|+ = $rounding:ident),*) => {{
        const WIDTH: u32 = <$float>::WIDTHS[0];
        fn argument(call: &Call, index: usize, value: $float) -> Labelled {
            Labelled::new(call.label(index), value.to_bits().into(), WIDTH)
        }
        /// The first of two arguments if it is the less of them exactly when `wants_less`.
        fn pick(call: &mut Call, [a, b, result]: [$float; 3], wants_less: bool) -> $float {
            let (first, second) = (argument(call, 0, a), argument(call, 1, b));
            if first.label.0 | second.label.0 != 0 && arithmetic::follows_float(!a.is_nan() && !b.is_nan()) {
                let is_less = first.binary(BinaryOp::FloatLt, second, (a < b).into());
                let chosen = if wants_less { is_less.choose(first, second) } else { is_less.choose(second, first) };
                call.result = chosen.label_if(result.to_bits().into());
            }
            result
        }
        $(model!($name, |call, real, value: $float| -> $float {
            let result = real(value);
            call.result = unary(call, UnaryOp::$op, result.to_bits().into(), WIDTH);
            result
        });)*
        model!($fabs, |call, real, value: $float| -> $float {
            let result = real(value);
            call.result = unsigned_part(argument(call, 0, value)).label_if(result.to_bits().into());
            result
        });
        model!($copysign, |call, real, value: $float, sign: $float| -> $float {
            let (result, sign) = (real(value, sign), argument(call, 1, sign));
            let joined = unsigned_part(argument(call, 0, value)).or(sign.and(sign.like(1 << (WIDTH - 1))));
            call.result = joined.label_if(result.to_bits().into());
            result
        });
        model!($fmin, |call, real, a: $float, b: $float| -> $float { pick(call, [a, b, real(a, b)], true) });
        model!($fmax, |call, real, a: $float, b: $float| -> $float { pick(call, [a, b, real(a, b)], false) });
        $(model!($($rounder)|+, |call, real, value: $float| -> i64 {
            let result = real(value);
            // The least value also stands for what does not fit.
            if !call.label(0).is_concrete() && arithmetic::follows_float(result != i64::MIN) {
                let sign = argument(call, 0, value).value & 1 << (WIDTH - 1);
                let rounded = unary(call, UnaryOp::$rounding, u64::from((result as $float).to_bits()) | sign, WIDTH);
                call.result = nodes::unary(UnaryOp::FloatToSigned, 64, rounded, result as u64);
            }
            result
        });)*
    }};
}

pub fn register() {
    register_integers();
    floats!(f64, "sqrt" = FloatSqrt, "floor" = FloatFloor, "ceil" = FloatCeil, "trunc" = FloatTrunc,
        "round" = FloatRound, "rint" = FloatRoundEven, "nearbyint" = FloatRoundEven, "roundeven" = FloatRoundEven;
        "fabs", "copysign", "fmin", "fmax"; "lround" | "llround" = FloatRound, "lrint" | "llrint" = FloatRoundEven);
    floats!(f32, "sqrtf" = FloatSqrt, "floorf" = FloatFloor, "ceilf" = FloatCeil, "truncf" = FloatTrunc,
        "roundf" = FloatRound, "rintf" = FloatRoundEven, "nearbyintf" = FloatRoundEven, "roundevenf" = FloatRoundEven;
        "fabsf", "copysignf", "fminf", "fmaxf"; "lroundf" | "llroundf" = FloatRound, "lrintf" | "llrintf" = FloatRoundEven);
}
