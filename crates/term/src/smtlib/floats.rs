//! The operators of SMT-LIB's theory of floats that terms have.

use super::operators::{Operator, fresh};
use super::{Sort, Value};
use crate::BinaryOp::*;
use crate::UnaryOp::*;
use crate::semantics::{encode_float, sign_bit};
use crate::{Term, Terms, UnaryOp, check};

/// A rounding mode, as the operation that rounds to an integral value with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rounding(UnaryOp);

const NEAREST: Option<Rounding> = Some(Rounding(FloatRoundEven));

impl Rounding {
    pub fn from_name(name: &str) -> Option<Self> {
        Some(Self(match name {
            "RNE" | "roundNearestTiesToEven" => FloatRoundEven,
            "RNA" | "roundNearestTiesToAway" => FloatRound,
            "RTP" | "roundTowardPositive" => FloatCeil,
            "RTN" | "roundTowardNegative" => FloatFloor,
            "RTZ" | "roundTowardZero" => FloatTrunc,
            _ => return None,
        }))
    }
}

/// SMT-LIB's `=`, to which all floats that are not numbers are one.
pub fn identical(terms: &mut Terms, a: Term, b: Term) -> Term {
    let [x, y] = [a, b].map(|float| terms.binary(FloatUnordered, float, float));
    let (neither_a_number, same_bits) = (terms.and(x, y), terms.equal(a, b));
    terms.or(same_bits, neither_a_number)
}

pub fn apply(terms: &mut Terms, operator: &Operator, arguments: &[Value]) -> Option<Value> {
    let &Operator { name, rounding, .. } = operator;
    let &Value { term: a, sort } = arguments.first()?;
    let from = terms.width(a);
    let (term, sort) = match (name, &operator.indices[..], &arguments[1..]) {
        ("to_fp" | "to_fp_unsigned", format @ ([8, 24] | [11, 53]), []) => {
            let width = format[0] + format[1];
            let op = match (name, sort, rounding) {
                ("to_fp", Sort::Bits, None) if from == width => ZeroExtend,
                ("to_fp", Sort::Float, NEAREST) => FloatToFloat,
                ("to_fp", Sort::Bits, NEAREST) => SignedToFloat,
                (_, Sort::Bits, NEAREST) => UnsignedToFloat,
                _ => return None,
            };
            (check::unary(op, from, width).then(|| terms.unary(op, a, width))?, Sort::Float)
        }
        _ if sort != Sort::Float => return None,
        ("fp.to_sbv" | "fp.to_ubv", &[width], []) => {
            let rounded = terms.unary(rounding?.0, a, from);
            (to_integer(terms, rounded, name == "fp.to_sbv", width)?, Sort::Bits)
        }
        (_, [], []) => match (name, rounding) {
            ("fp.isNaN", None) => (terms.binary(FloatUnordered, a, a), Sort::Bool),
            ("fp.isZero", None) => (terms.binary_constant(FloatEq, a, 0), Sort::Bool),
            ("fp.neg", None) => (terms.binary_constant(Xor, a, sign_bit(from)), sort),
            ("fp.abs", None) => (terms.binary_constant(And, a, sign_bit(from) - 1), sort),
            ("fp.sqrt", NEAREST) => (terms.unary(FloatSqrt, a, from), sort),
            ("fp.roundToIntegral", Some(Rounding(op))) => (terms.unary(op, a, from), sort),
            _ => return None,
        },
        (_, [], &[Value { term: b, sort: Sort::Float }]) if terms.width(b) == from => match (name, rounding) {
            ("fp.add", NEAREST) => (terms.binary(FloatAdd, a, b), sort),
            ("fp.sub", NEAREST) => (terms.binary(FloatSub, a, b), sort),
            ("fp.mul", NEAREST) => (terms.binary(FloatMul, a, b), sort),
            ("fp.div", NEAREST) => (terms.binary(FloatDiv, a, b), sort),
            ("fp.eq", None) => (terms.binary(FloatEq, a, b), Sort::Bool),
            ("fp.lt", None) => (terms.binary(FloatLt, a, b), Sort::Bool),
            ("fp.leq", None) => (terms.binary(FloatLe, a, b), Sort::Bool),
            ("fp.gt", None) => (terms.binary(FloatLt, b, a), Sort::Bool),
            ("fp.geq", None) => (terms.binary(FloatLe, b, a), Sort::Bool),
            _ => return None,
        },
        _ => return None,
    };
    Some(Value { term, sort })
}

/// An integral float as an integer. Where it does not fit, the standard allows any result.
fn to_integer(terms: &mut Terms, float: Term, signed: bool, width: u32) -> Option<Term> {
    let (op, from) = (if signed { FloatToSigned } else { FloatToUnsigned }, terms.width(float));
    let converted = check::unary(op, from, width).then(|| terms.unary(op, float, width))?;
    let limit = 2f64.powi((width - u32::from(signed)) as i32);
    let [floor, limit] =
        [if signed { -limit } else { 0.0 }, limit].map(|bound| terms.constant(encode_float(bound, from), from));
    let (above, below) = (terms.binary(FloatLe, floor, float), terms.binary(FloatLt, float, limit));
    let (fits, (_, anything)) = (terms.and(above, below), fresh(terms, width));
    Some(terms.ite(fits, converted, anything))
}
