//! The functions of libm that are operations on terms, or that the host computes.

use crate::{Executor, outcome::Flow, value::Value};
use unmaze_ir::SymbolId;
use unmaze_term::{BinaryOp, UnaryOp, semantics};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Meaning {
    Operation(UnaryOp),
    Magnitude,
    /// An index into [`HOSTED`].
    Hosted(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Function {
    meaning: Meaning,
    width: u8,
}

/// A name, how many arguments it takes, and the function of doubles and of singles.
type Hosted = (&'static str, usize, fn([f64; 3]) -> f64, fn([f32; 3]) -> f32);

macro_rules! hosted {
    ($($name:literal => $method:ident($($index:literal),*),)*) => {
        &[$(($name, 1 + <[usize]>::len(&[$($index),*]), |x| x[0].$method($(x[$index]),*), |x| x[0].$method($(x[$index]),*)),)*]
    };
}

/// Rust calls the system's own library for these, so they give what a native run would.
const HOSTED: &[Hosted] = {
    use std::ops::Rem;
    hosted! {
        "sin" => sin(), "cos" => cos(), "tan" => tan(), "asin" => asin(), "acos" => acos(), "atan" => atan(),
        "atan2" => atan2(1), "sinh" => sinh(), "cosh" => cosh(), "tanh" => tanh(), "asinh" => asinh(),
        "acosh" => acosh(), "atanh" => atanh(), "exp" => exp(), "exp2" => exp2(), "expm1" => exp_m1(), "log" => ln(),
        "log2" => log2(), "log10" => log10(), "log1p" => ln_1p(), "pow" => powf(1), "cbrt" => cbrt(),
        "hypot" => hypot(1), "fmod" => rem(1), "fma" => mul_add(1, 2),
    }
};

pub fn find(name: &str) -> Option<Function> {
    let meaning = |name: &str| match name {
        "sqrt" => Some(Meaning::Operation(UnaryOp::FloatSqrt)),
        "floor" => Some(Meaning::Operation(UnaryOp::FloatFloor)),
        "ceil" => Some(Meaning::Operation(UnaryOp::FloatCeil)),
        "trunc" => Some(Meaning::Operation(UnaryOp::FloatTrunc)),
        "round" => Some(Meaning::Operation(UnaryOp::FloatRound)),
        "rint" | "nearbyint" | "roundeven" => Some(Meaning::Operation(UnaryOp::FloatRoundEven)),
        "fabs" => Some(Meaning::Magnitude),
        _ => HOSTED.iter().position(|hosted| hosted.0 == name).map(|index| Meaning::Hosted(index as u8)),
    };
    let (meaning, width) =
        meaning(name).map(|meaning| (meaning, 64)).or_else(|| Some((meaning(name.strip_suffix('f')?)?, 32)))?;
    Some(Function { meaning, width })
}

impl Executor<'_> {
    pub(super) fn mathematics(&mut self, function: Function, symbol: SymbolId, given: &[Value]) -> Flow<Value> {
        let width = u32::from(function.width);
        let first = self.nth(given, 0, width);
        let (_, count, of_doubles, of_singles) = match function.meaning {
            Meaning::Operation(op) => return Ok(self.unary(op, first, width, width)),
            Meaning::Magnitude => {
                return self.binary(
                    BinaryOp::And,
                    Default::default(),
                    first,
                    Value::Plain(semantics::mask(width - 1)),
                    width,
                );
            }
            Meaning::Hosted(index) => HOSTED[usize::from(index)],
        };
        let mut bits = [0; 3];
        for (index, bits) in bits.iter_mut().enumerate().take(count) {
            *bits = match self.nth(given, index, width) {
                Value::Plain(bits) => bits,
                argument => {
                    self.fix(argument, &format!("an argument of `{}`", self.code.module.symbol(symbol).name))?
                }
            };
        }
        Ok(Value::Plain(match width {
            32 => of_singles(bits.map(|bits| f32::from_bits(bits as u32))).to_bits().into(),
            _ => of_doubles(bits.map(f64::from_bits)).to_bits(),
        }))
    }
}
