//! Expands LLVM's intrinsics, with no branch.

use super::{
    Leaves, Lowered, calls::VA_LIST_BYTES, control::SELECTOR_WIDTH, floats::Format, function::Lowering, unsupported,
};
use crate::llvm::Value;
use unmaze_ir::{
    ADDRESS_WIDTH,
    BinaryOp::{self, *},
    Operand, UnaryOp, names,
};

fn counting(name: &str) -> Option<UnaryOp> {
    Some(match name {
        "ctpop" => UnaryOp::CountOnes,
        "ctlz" => UnaryOp::LeadingZeros,
        "cttz" => UnaryOp::TrailingZeros,
        "bswap" => UnaryOp::SwapBytes,
        "bitreverse" => UnaryOp::ReverseBits,
        _ => return None,
    })
}

fn combining(name: &str) -> Option<BinaryOp> {
    Some(match name {
        "add" | "sadd" | "uadd" => Add,
        "sub" | "ssub" | "usub" => Sub,
        "mul" | "smul" | "umul" => Mul,
        "and" => And,
        "or" => Or,
        "xor" => Xor,
        _ => return None,
    })
}

fn less_than(name: &str) -> BinaryOp {
    if name.starts_with('s') { Slt } else { Ult }
}

impl Lowering<'_> {
    pub fn intrinsic(&mut self, call: Value, name: &str) -> Lowered<Leaves> {
        let (words, arguments): (Vec<&str>, _) = (name.split('.').skip(1).collect(), call.arguments());
        if let Some(done) = self.bookkeeping(call, &words, &arguments)? {
            return Ok(done);
        }
        let format = arguments.first().and_then(|first| Format::of(first.ty()).ok());
        let lowered = match (&words[..], format) {
            (["x86", rest @ ..], _) => self.x86_intrinsic(call, rest).map(Ok),
            (["vector", "reduce", name, ..], _) => self.reduce(name, &arguments, format),
            (_, Some(format)) => self.float_intrinsic(call, &words, format),
            (_, None) => self.integer_intrinsic(call, &words, &arguments),
        };
        lowered.unwrap_or_else(|| unsupported(format!("the intrinsic {name}")))
    }

    /// Hints, and what the executor has built in. None if it is something else.
    fn bookkeeping(&mut self, call: Value, words: &[&str], arguments: &[Value]) -> Lowered<Option<Leaves>> {
        let nothing = Ok(Some(Vec::new()));
        let result = match (words, arguments) {
            (["lifetime", end, ..], &[.., slot]) => return self.mark_lifetime(slot, *end == "start").map(Some),
            (["assume" | "dbg" | "donothing" | "fake" | "prefetch" | "sideeffect" | "va_end" | "var", ..], _)
            | (["experimental", "noalias", ..] | ["invariant" | "instrprof" | "pseudoprobe" | "clear_cache", ..], _) => {
                return nothing;
            }
            (["expect" | "launder" | "strip" | "ssa" | "annotation" | "ptr" | "arithmetic", ..], &[a, ..]) => {
                return self.leaves(a).map(Some);
            }
            (&[name @ ("memcpy" | "memmove" | "memset"), ..], &[to, from, size, ..]) => {
                let (to, from, size) = (self.pointer(to)?, self.scalar(from)?, self.scalar(size)?);
                let size = self.code.resize(size, false, ADDRESS_WIDTH);
                let builtin = match name {
                    "memcpy" => names::COPY,
                    "memmove" => names::MOVE,
                    _ => names::FILL,
                };
                self.perform(builtin, &[to, from, size]);
                return nothing;
            }
            (["va_start", ..], &[list]) => {
                return self.pointer(list).map(|list| self.start_variadic(list)).and(nothing);
            }
            (["va_copy", ..], &[to, from]) => {
                let arguments = [self.pointer(to)?, self.pointer(from)?, self.code.word(VA_LIST_BYTES)];
                self.perform(names::COPY, &arguments);
                return nothing;
            }
            (&[name @ ("stackrestore" | "trap" | "debugtrap" | "ubsantrap"), ..], _) => {
                let builtin = match name {
                    "stackrestore" => names::STACK_RESTORE,
                    "ubsantrap" => names::FAILED_CHECK,
                    _ => names::TRAP,
                };
                return self.leaves_of_all(arguments).map(|arguments| self.perform(builtin, &arguments)).and(nothing);
            }
            (["stacksave", ..], _) => self.ask(names::STACK_SAVE, &[], ADDRESS_WIDTH),
            (["threadlocal", "address", ..], &[variable]) => {
                let variable = self.scalar(variable)?;
                self.ask(names::THREAD_LOCAL, &[variable], ADDRESS_WIDTH)
            }
            (["eh", "typeid", ..], &[ty]) => {
                let ty = self.scalar(ty)?;
                self.ask(names::TYPE_ID, &[ty], SELECTOR_WIDTH)
            }
            (["is", "constant", ..], _) => self.code.zero(1),
            // Each check is on, and floats round to nearest.
            (["allow", "ubsan" | "runtime", ..] | ["get", "rounding"], _) => {
                self.code.number(self.lane_width(call.ty()), 1u8)
            }
            // The size is unknown, so its bounds are the least and the greatest.
            (["objectsize", ..], &[_, wants_least, ..]) => {
                self.code.number(self.lane_width(call.ty()), if wants_least.is_zero() { u64::MAX } else { 0 })
            }
            (["load", "relative", ..], &[table, offset]) => {
                let (table, offset) = (self.pointer(table)?, self.scalar(offset)?);
                let offset = self.code.resize(offset, true, ADDRESS_WIDTH);
                let entry = self.code.offset(table, offset, 1);
                let distance = self.read(entry, self.unit.source.int(32), None)?[0];
                let distance = self.code.resize(distance, true, ADDRESS_WIDTH);
                self.code.binary(Add, table, distance)
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![result]))
    }

    fn integer_intrinsic(&mut self, call: Value, words: &[&str], arguments: &[Value]) -> Option<Lowered<Leaves>> {
        Some(match (words, arguments) {
            (&[name, ..], &[a, ..]) if let Some(op) = counting(name) => {
                self.each_lane([a], |this, [a]| this.code.unary(op, a, this.code.width(a)))
            }
            (["ptrmask", ..], &[a, b]) => self.each_lane([a, b], |this, [a, b]| this.code.binary(And, a, b)),
            (["abs", ..], &[a, is_lowest_poison]) => {
                self.each_lane([a], |this, [a]| this.absolute(a, !is_lowest_poison.is_zero()))
            }
            (&[name @ ("smin" | "smax" | "umin" | "umax"), ..], &[a, b]) => {
                self.each_lane([a, b], |this, [a, b]| this.extreme(name, a, b))
            }
            (&[name @ ("scmp" | "ucmp"), ..], &[a, b]) => self.each_lane([a, b], |this, [a, b]| {
                let [above, below] = [(b, a), (a, b)].map(|(low, high)| {
                    let holds = this.code.binary(less_than(name), low, high);
                    this.code.resize(holds, false, this.lane_width(call.ty()))
                });
                this.code.binary(Sub, above, below)
            }),
            (&[name @ ("fshl" | "fshr"), ..], &[a, b, count]) => {
                self.each_lane([a, b, count], |this, operands| this.funnel_shift(name == "fshl", operands))
            }
            (&[name, "with", "overflow", ..], &[a, b]) => {
                let (op, is_signed) = (combining(name)?, name.starts_with('s'));
                self.each_lane([a, b], |this, [a, b]| this.code.binary(op, a, b)).and_then(|wrapped| {
                    Ok([wrapped, self.each_lane([a, b], |this, [a, b]| this.code.overflows(op, is_signed, a, b))?]
                        .concat())
                })
            }
            (&[name @ ("sadd" | "uadd" | "ssub" | "usub"), "sat", ..], &[a, b]) => {
                let op = combining(name)?;
                self.each_lane([a, b], |this, [a, b]| this.saturate(op, name.starts_with('s'), a, b))
            }
            _ => return None,
        })
    }

    fn absolute(&mut self, a: Operand, is_lowest_poison: bool) -> Operand {
        let promises = unmaze_ir::Promises { no_signed_wrap: is_lowest_poison, ..Default::default() };
        let (is_negative, zero) = (self.code.is_negative(a), self.code.zero(self.code.width(a)));
        let negated = self.code.promising(Sub, promises, zero, a);
        self.code.select(is_negative, negated, a)
    }

    /// `smin`, `smax`, `umin` or `umax`.
    pub fn extreme(&mut self, name: &str, a: Operand, b: Operand) -> Operand {
        let is_less = self.code.binary(less_than(name), a, b);
        if name.ends_with("min") { self.code.select(is_less, a, b) } else { self.code.select(is_less, b, a) }
    }

    pub fn funnel_shift(&mut self, leftwards: bool, [high, low, count]: [Operand; 3]) -> Operand {
        let width = self.code.width(high);
        let (along, against, kept, entering) = if leftwards { (Shl, LShr, high, low) } else { (LShr, Shl, low, high) };
        let known = self.code.as_number(count).map(|count| count % u64::from(width));
        let (kept, entering) = match known {
            _ if width == 1 || known == Some(0) => return kept,
            Some(count) => {
                (self.code.with(along, kept, count), self.code.with(against, entering, u64::from(width) - count))
            }
            None => {
                let count = if width.is_power_of_two() {
                    self.code.with(And, count, width - 1)
                } else {
                    self.code.with(URem, count, width)
                };
                // The other half moves in two steps, as no one shift may be by the whole width.
                let (last, entering) = (self.code.number(width, width - 1), self.code.with(against, entering, 1u8));
                let rest = self.code.binary(Sub, last, count);
                (self.code.binary(along, kept, count), self.code.binary(against, entering, rest))
            }
        };
        self.code.binary(Or, kept, entering)
    }

    pub fn saturate(&mut self, op: BinaryOp, is_signed: bool, a: Operand, b: Operand) -> Operand {
        let width = self.code.width(a);
        let (wrapped, overflows) = (self.code.binary(op, a, b), self.code.overflows(op, is_signed, a, b));
        let limit = if is_signed {
            let (least, most) = (self.code.sign_bit(width), self.code.low_ones(width, width - 1));
            let is_negative = self.code.is_negative(a);
            self.code.select(is_negative, least, most)
        } else {
            self.code.low_ones(width, if op == Add { width } else { 0 })
        };
        self.code.select(overflows, limit, wrapped)
    }

    /// A sum or a product of floats has its start as the first argument.
    fn reduce(&mut self, name: &str, arguments: &[Value], format: Option<Format>) -> Option<Lowered<Leaves>> {
        let combine = |this: &mut Self, a, b| {
            Some(match (name, format) {
                ("smin" | "smax" | "umin" | "umax", _) => this.extreme(name, a, b),
                ("fadd", Some(format)) => this.float_binary(FloatAdd, format, a, b),
                ("fmul", Some(format)) => this.float_binary(FloatMul, format, a, b),
                ("fmin" | "fmax", Some(format)) => this.float_extreme(&format!("{}num", &name[1..]), format, a, b),
                ("fminimum" | "fmaximum", Some(format)) => this.float_extreme(&name[1..], format, a, b),
                _ => this.code.binary(combining(name)?, a, b),
            })
        };
        let lanes = self.leaves_of_all(arguments).ok()?;
        let (&first, rest) = lanes.split_first()?;
        Some(Ok(vec![rest.iter().try_fold(first, |total, &lane| combine(self, total, lane))?]))
    }
}
