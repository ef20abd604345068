//! LLVM's intrinsics on floats.

use super::{
    Leaves, Lowered,
    floats::{Format, INT},
    function::Lowering,
};
use crate::llvm::Value;
use unmaze_ir::{BinaryOp::*, Operand, UnaryOp};

/// Those that are called as libm's function of the same name.
#[rustfmt::skip]
const IN_LIBM: &[&str] = &[
    "acos", "asin", "atan", "atan2", "ceil", "cos", "cosh", "exp", "exp10", "exp2", "floor", "fma", "log", "log10", "log2",
    "nearbyint", "pow", "rint", "round", "roundeven", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
];

fn operation(name: &str) -> Option<UnaryOp> {
    Some(match name {
        "sqrt" => UnaryOp::FloatSqrt,
        "floor" => UnaryOp::FloatFloor,
        "ceil" => UnaryOp::FloatCeil,
        "trunc" => UnaryOp::FloatTrunc,
        "round" => UnaryOp::FloatRound,
        "rint" | "nearbyint" | "roundeven" => UnaryOp::FloatRoundEven,
        _ => return None,
    })
}

impl Lowering<'_> {
    /// An intrinsic whose first argument has `format`. None if it is not known.
    pub fn float_intrinsic(&mut self, call: Value, words: &[&str], format: Format) -> Option<Lowered<Leaves>> {
        let (width, arguments) = (format.width(), call.arguments());
        Some(match (words, &arguments[..]) {
            (["fabs", ..], &[a]) => self.each_lane([a], |this, [a]| this.magnitude(a)),
            (["copysign", ..], &[a, b]) => self.each_lane([a, b], |this, [a, b]| {
                let (sign, rest) = (this.code.is_negative(b), this.code.extract(a, 0, width - 1));
                this.code.concat(sign, rest)
            }),
            (["canonicalize", ..], &[a]) => self.leaves(a),
            (["fmuladd", ..], &[a, b, c]) => self.each_lane([a, b, c], |this, [a, b, c]| {
                let product = this.float_binary(FloatMul, format, a, b);
                this.float_binary(FloatAdd, format, product, c)
            }),
            (&[name @ ("minnum" | "maxnum" | "minimum" | "maximum" | "minimumnum" | "maximumnum"), ..], &[a, b]) => {
                self.each_lane([a, b], |this, [a, b]| this.float_extreme(name, format, a, b))
            }
            (["is", "fpclass", ..], &[a, classes]) => {
                self.each_lane([a], |this, [a]| this.is_in_classes(a, format, classes.low_bits()))
            }
            (&[name, ..], &[a]) if let Some(op) = operation(name).filter(|_| format.has_operations()) => {
                self.each_lane([a], |this, [a]| this.code.unary(op, a, width))
            }
            (&[name, ..], &[a]) if IN_LIBM.contains(&name) => {
                self.each_lane([a], |this, all| this.libm(name, format, &all))
            }
            (&[name, ..], &[a, b]) if IN_LIBM.contains(&name) => {
                self.each_lane([a, b], |this, all| this.libm(name, format, &all))
            }
            (["fma", ..], &[a, b, c]) => self.each_lane([a, b, c], |this, all| this.libm("fma", format, &all)),
            _ if format != format.promoted() => return None,
            (&[name @ ("lround" | "llround" | "lrint" | "llrint"), ..], &[a]) => {
                let result = self.lane_width(call.ty());
                self.each_lane([a], |this, [a]| this.ask(&format.name_of(name), &[a], result))
            }
            (&[name @ ("ldexp" | "powi"), ..], &[a, exponent]) => {
                self.each_lane([a, exponent], |this, [a, exponent]| {
                    let name = if name == "powi" { format!("__powi{}2", format.mode()) } else { format.name_of(name) };
                    let exponent = this.code.resize(exponent, true, INT);
                    this.ask(&name, &[a, exponent], width)
                })
            }
            (&[name @ ("frexp" | "modf"), ..], &[a]) if !a.ty().is_vector() => {
                let second = call.ty().member(1);
                self.with_scratch(self.unit.source.size_of(second), |this, slot| {
                    let a = this.scalar(a)?;
                    let first = this.ask(&format.name_of(name), &[a, slot], width);
                    Ok([vec![first], this.read(slot, second, None)?].concat())
                })
            }
            (["sincos", ..], &[a]) => self.leaves(a).map(|lanes| {
                let all = ["sin", "cos"].into_iter().flat_map(|name| lanes.iter().map(move |&lane| (name, lane)));
                all.map(|(name, lane)| self.libm(name, format, &[lane])).collect()
            }),
            _ => return None,
        })
    }

    fn magnitude(&mut self, a: Operand) -> Operand {
        let width = self.code.width(a);
        let rest = self.code.low_ones(width, width - 1);
        self.code.binary(And, a, rest)
    }

    /// `minimum` and `maximum` pass a NaN on, and the others pass it over. Only `minnum` and `maxnum` take both zeros for one.
    pub fn float_extreme(&mut self, name: &str, format: Format, a: Operand, b: Operand) -> Operand {
        let (low, high) = if name.starts_with("min") { (b, a) } else { (a, b) };
        let mut takes_second = self.float_binary(FloatLt, format, low, high);
        if name.contains("imum") {
            let (are_equal, is_negative) = (self.float_binary(FloatEq, format, a, b), self.code.is_negative(low));
            takes_second = self.code.select(are_equal, is_negative, takes_second);
        }
        let tested = if name.ends_with("num") { a } else { b };
        let is_nan = self.float_binary(FloatUnordered, format, tested, tested);
        let takes_second = self.code.binary(Or, takes_second, is_nan);
        self.code.select(takes_second, b, a)
    }

    /// `classes` has a bit each for signalling and quiet NaNs, and then for all the others from negative infinity up.
    fn is_in_classes(&mut self, a: Operand, format: Format, classes: u64) -> Operand {
        let below = format.significand_width();
        // x87's format spells out the leading bit.
        let leading = u128::from(format == Format::Extended) << (below - 1);
        let quiet = 1 << (below - if leading == 0 { 1 } else { 2 });
        let (infinity, least_normal) = (((1 << (format.width() - 1)) - (1 << below)) | leading, 1u128 << below);
        let largest = (1 << (format.width() - 1)) - 1;
        // Each class of magnitudes, with its bits for the negative and the positive sign.
        let ranges = [
            (0, 0, [5, 6]),
            (1, least_normal - 1, [4, 7]),
            (least_normal, infinity - 1, [3, 8]),
            (infinity, infinity, [2, 9]),
            (infinity + 1, (infinity | quiet) - 1, [0, 0]),
            (infinity | quiet, largest, [1, 1]),
        ];
        let (magnitude, is_negative, mut found) = (self.magnitude(a), self.code.is_negative(a), self.code.zero(1));
        for (first, last, bits) in ranges {
            let wanted = bits.map(|bit| classes >> bit & 1);
            if wanted == [0, 0] {
                continue;
            }
            let distance = self.code.with(Sub, magnitude, first);
            let mut is_in = self.code.with(Ule, distance, last - first);
            if wanted != [1, 1] {
                let has_sign = self.code.with(Eq, is_negative, wanted[0]);
                is_in = self.code.binary(And, is_in, has_sign);
            }
            found = self.code.binary(Or, found, is_in);
        }
        found
    }
}
