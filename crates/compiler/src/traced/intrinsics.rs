//! Lowers LLVM's intrinsics to the primitive operations.

use super::{Tracer, arithmetic::is_computable, nodes::Labelled};
use crate::llvm::{Opcode, Value};
use unmaze_abi::{
    op::{
        BinaryOp::{self, *},
        UnaryOp,
    },
    trace::LossCause,
};

/// Hints and bookkeeping, whose operands steer nothing.
const WITHOUT_DATA: &[&str] = &[
    "assume",
    "dbg",
    "experimental",
    "fake",
    "invariant",
    "is.constant",
    "lifetime",
    "objectsize",
    "prefetch",
    "stackrestore",
    "va_copy",
    "va_end",
    "va_start",
    "var",
];

/// Whether `name` is `family`, or starts with it and a dot.
fn is_in(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Tracer<'_> {
    /// Follows a call of the intrinsic `llvm.NAME`.
    pub(super) fn follow_intrinsic(&mut self, name: &str, next: Option<Value>) {
        let (call, arguments) = (self.current, self.current.arguments());
        let words: Vec<&str> = name.split('.').collect();
        match (words.as_slice(), next) {
            (["memcpy" | "memmove", ..], _) => return self.follow_copy(&arguments),
            (["memset", ..], _) => return self.follow_fill(&arguments),
            (["lifetime", "start", ..], Some(next)) => return self.follow_lifetime_start(arguments[0], next),
            // With this flag, the result for one operand would be poison.
            (["ctlz" | "cttz" | "abs", ..], _) => call.set_operand(1, arguments[1].ty().zero()),
            _ => {}
        }
        if WITHOUT_DATA.iter().any(|family| is_in(name, family))
            || !arguments.iter().any(|&value| self.may_be_labelled(value))
        {
            return;
        }
        match next.and_then(|_| self.lower(&words, &arguments)) {
            Some(labels) => self.set_labels(call, labels),
            None => self.lose(LossCause::Unsupported),
        }
    }

    fn lower(&mut self, words: &[&str], arguments: &[Value]) -> Option<Vec<Value>> {
        match (words, arguments) {
            (["expect" | "launder" | "strip" | "ssa" | "annotation" | "ptr" | "arithmetic", ..], &[a, ..]) => {
                Some(self.labels_of(a))
            }
            (["fabs", ..], &[a]) => {
                self.each_lane([a], |this, [a], out| this.binary_giving(And, a, this.signed_limits(a).1, out))
            }
            (["copysign", ..], &[a, b]) => self.each_lane([a, b], |this, [a, b], out| {
                let (sign, rest) = this.signed_limits(a);
                let (magnitude, sign) = (this.binary(And, a, rest), this.binary(And, b, sign));
                this.binary_giving(Or, magnitude, sign, out)
            }),
            (_, &[first, ..]) if !is_computable(first.ty()) => None,
            (["ptrmask", ..], &[a, b]) => {
                self.each_lane([a, b], |this, [a, b], out| this.binary_giving(And, a, b, out))
            }
            (["abs", ..], &[a, _]) => self.each_lane([a], |this, [a], out| {
                let (is_negative, negated) = (this.is_negative(a), this.binary(Sub, this.constant(a, 0), a));
                this.choose_giving(is_negative, negated, a, out)
            }),
            (&[name @ ("smin" | "smax" | "umin" | "umax"), ..], &[a, b]) => {
                self.each_lane([a, b], |this, [a, b], out| {
                    let takes_first = this.prefers_first(name, a, b);
                    this.choose_giving(takes_first, a, b, out)
                })
            }
            (&[name @ ("scmp" | "ucmp"), ..], &[a, b]) => self.each_lane([a, b], |this, [a, b], out| {
                let less = if name == "scmp" { Slt } else { Ult };
                let (below, above, result) = (this.binary(less, a, b), this.binary(less, b, a), this.unlabelled(out));
                let at_least = this.choose(above, this.constant(result, 1), this.constant(result, 0));
                this.choose_giving(below, this.all_ones(result), at_least, out)
            }),
            (&[name @ ("fshl" | "fshr"), ..], &[a, b, c]) if a.ty().scalar().width() > 1 => {
                self.each_lane([a, b, c], |this, operands, out| this.funnel_shift(name == "fshl", operands, out))
            }
            (&[name, "with", "overflow", ..], &[a, b]) => self.with_overflow(name, a, b),
            (&[name @ ("uadd" | "usub" | "sadd" | "ssub"), "sat", ..], &[a, b]) => {
                self.each_lane([a, b], |this, [a, b], out| this.saturate(name, a, b, out))
            }
            (&["vector", "reduce", name, ..], &[vector]) => self.reduce(name, vector),
            (&["x86", _, name, ..], _) => self.lower_x86(name, arguments),
            (&[name, ..], _) => self.lower_unary_or_float(name, arguments),
            _ => None,
        }
    }

    fn lower_unary_or_float(&mut self, name: &str, arguments: &[Value]) -> Option<Vec<Value>> {
        let float = arguments[0].ty().scalar();
        let op = match (name, arguments) {
            ("ctpop", _) => UnaryOp::CountOnes,
            ("ctlz", _) => UnaryOp::LeadingZeros,
            ("cttz", _) => UnaryOp::TrailingZeros,
            ("bswap", _) => UnaryOp::SwapBytes,
            ("bitreverse", _) => UnaryOp::ReverseBits,
            ("sqrt", _) => UnaryOp::FloatSqrt,
            ("floor", _) => UnaryOp::FloatFloor,
            ("ceil", _) => UnaryOp::FloatCeil,
            ("trunc", _) => UnaryOp::FloatTrunc,
            ("round", _) => UnaryOp::FloatRound,
            ("rint" | "nearbyint" | "roundeven", _) => UnaryOp::FloatRoundEven,
            // Where the processor fuses the two steps, they can round differently.
            ("fmuladd" | "fma", &[a, b, c]) => {
                return self.each_lane([a, b, c], |this, [a, b, c], out| {
                    let step = |this: &mut Self, op, opcode, left: Labelled, right: Labelled| {
                        let [x, y] = [left, right].map(|value| this.slow.cast(Opcode::LLVMBitCast, value.bits, float));
                        let bits = this.slow.bits(this.slow.binary(opcode, x, y));
                        this.binary_giving(op, left, right, bits)
                    };
                    let product = step(this, FloatMul, Opcode::LLVMFMul, a, b);
                    let sum = step(this, FloatAdd, Opcode::LLVMFAdd, product, c);
                    this.where_equal(sum, out)
                });
            }
            ("minnum" | "maxnum" | "minimum" | "maximum", &[a, b]) => {
                return self.each_lane([a, b], |this, [a, b], out| {
                    let is_less = this.float_less(float, a, b);
                    let chosen =
                        if name.starts_with("min") { this.choose(is_less, a, b) } else { this.choose(is_less, b, a) };
                    this.where_equal(chosen, out)
                });
            }
            _ => return None,
        };
        self.each_lane([arguments[0]], |this, [a], out| this.unary_giving(op, a, out))
    }

    /// The SSE and AVX operations that stay intrinsics in unoptimised code.
    fn lower_x86(&mut self, name: &str, arguments: &[Value]) -> Option<Vec<Value>> {
        match (name, arguments) {
            ("pmovmskb" | "movmsk", &[vector]) => {
                let signs: Vec<Labelled> =
                    self.leaves(vector).into_iter().map(|lane| self.extract(lane, lane.width() - 1, 1)).collect();
                let out = self.leaf(self.current, 0).bits;
                let mask = self.join_giving(&signs, out);
                Some(vec![self.resize_giving(mask, false, out).label])
            }
            ("pslli" | "psrli" | "psrai", &[vector, count]) => {
                let op = [("pslli", Shl), ("psrli", LShr)]
                    .iter()
                    .find(|(known, _)| *known == name)
                    .map_or(AShr, |found| found.1);
                self.each_lane([vector, count], |this, [lane, count], out| {
                    // The runtime drops shifts by the width or more, so a large count must stay so.
                    let limit = this.constant(count, lane.width().into());
                    let is_small = this.binary(Ult, count, limit);
                    let count = this.choose(is_small, count, limit);
                    let count = this.resize(count, false, lane.width());
                    this.binary_giving(op, lane, count, out)
                })
            }
            _ => None,
        }
    }

    fn is_negative(&mut self, a: Labelled) -> Labelled {
        self.binary(Slt, a, self.constant(a, 0))
    }

    /// Whether `smin`, `smax`, `umin` or `umax` gives its first operand.
    pub(super) fn prefers_first(&mut self, name: &str, a: Labelled, b: Labelled) -> Labelled {
        let less = if name.starts_with('s') { Slt } else { Ult };
        if name.ends_with("min") { self.binary(less, a, b) } else { self.binary(less, b, a) }
    }

    fn funnel_shift(&mut self, leftwards: bool, [high, low, count]: [Labelled; 3], out: Value) -> Labelled {
        let width = u64::from(high.width());
        let count = if width.is_power_of_two() {
            self.binary(And, count, self.constant(count, width - 1))
        } else {
            self.binary(URem, count, self.constant(count, width))
        };
        // The other half moves by the width less the count: in two steps, as that can be the width.
        let rest = self.binary(Sub, self.constant(count, width - 1), count);
        let (along, against, kept, entering) = if leftwards { (Shl, LShr, high, low) } else { (LShr, Shl, low, high) };
        let kept = self.binary(along, kept, count);
        let entering = self.binary(against, entering, self.constant(count, 1));
        let entering = self.binary(against, entering, rest);
        self.binary_giving(Or, kept, entering, out)
    }

    /// Whether `a` and `b` overflow in the operation `name`, whose wrapped result is `wrapped`.
    fn overflows(&mut self, name: &str, [a, b, wrapped]: [Labelled; 3]) -> Labelled {
        match name {
            "uadd" => self.binary(Ult, wrapped, a),
            "usub" => self.binary(Ult, a, b),
            "sadd" | "ssub" => {
                let changed_sign = self.binary(Xor, wrapped, a);
                let should_not = if name == "sadd" { self.binary(Xor, wrapped, b) } else { self.binary(Xor, a, b) };
                let both = self.binary(And, changed_sign, should_not);
                self.is_negative(both)
            }
            _ => {
                let [a, b, wrapped] =
                    [a, b, wrapped].map(|value| self.resize(value, name == "smul", 2 * value.width()));
                let product = self.binary(Mul, a, b);
                self.binary(Ne, product, wrapped)
            }
        }
    }

    fn with_overflow(&mut self, name: &str, a: Value, b: Value) -> Option<Vec<Value>> {
        let op = wrapping_op(name)?;
        let lanes = self.layouts.of(self.current.ty()).len() / 2;
        if lanes == 0 || a.ty().scalar().width() > u32::from(u16::MAX / 2) {
            return None;
        }
        let mut labels = vec![self.concrete; 2 * lanes];
        for lane in 0..lanes {
            let (a, b) = (self.leaf(a, lane), self.leaf(b, lane));
            let (result, flag) = (self.leaf(self.current, lane).bits, self.leaf(self.current, lanes + lane).bits);
            let wrapped = self.binary_giving(op, a, b, result);
            let overflowed = self.overflows(name, [a, b, wrapped]);
            (labels[lane], labels[lanes + lane]) = (wrapped.label, self.where_equal(overflowed, flag).label);
        }
        Some(labels)
    }

    fn saturate(&mut self, name: &str, a: Labelled, b: Labelled, out: Value) -> Labelled {
        let wrapped = self.binary(if name.ends_with("add") { Add } else { Sub }, a, b);
        let overflowed = self.overflows(name, [a, b, wrapped]);
        let limit = match name {
            "uadd" => self.all_ones(a),
            "usub" => self.constant(a, 0),
            _ => {
                let ((least, most), is_negative) = (self.signed_limits(a), self.is_negative(a));
                self.choose(is_negative, least, most)
            }
        };
        self.choose_giving(overflowed, limit, wrapped, out)
    }

    fn reduce(&mut self, name: &str, vector: Value) -> Option<Vec<Value>> {
        let op = match name {
            "smin" | "smax" | "umin" | "umax" => None,
            "add" => Some(Add),
            "mul" => Some(Mul),
            "and" => Some(And),
            "or" => Some(Or),
            "xor" => Some(Xor),
            _ => return None,
        };
        let total = self.leaves(vector).into_iter().reduce(|a, b| match op {
            Some(op) => self.binary(op, a, b),
            None => {
                let takes_first = self.prefers_first(name, a, b);
                self.choose(takes_first, a, b)
            }
        })?;
        let out = self.leaf(self.current, 0).bits;
        Some(vec![self.where_equal(total, out).label])
    }
}

fn wrapping_op(name: &str) -> Option<BinaryOp> {
    match name {
        "uadd" | "sadd" => Some(Add),
        "usub" | "ssub" => Some(Sub),
        "umul" | "smul" => Some(Mul),
        _ => None,
    }
}
