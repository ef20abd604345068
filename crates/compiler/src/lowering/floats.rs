//! Instructions on floats. Only `float` and `double` have operations; the others call what compiler-rt would.

use super::{Leaves, Lowered, function::Lowering, unsupported};
use crate::llvm::{FloatPredicate, Opcode, Type, TypeKind, Value};
use unmaze_ir::{
    BinaryOp::{self, *},
    Operand, UnaryOp, Width,
};

/// The width of C's `int`.
pub const INT: Width = 32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Format {
    Brain,
    Half,
    Single,
    Double,
    Extended,
    Quad,
}

impl Format {
    /// Of a float, or of a vector's lanes.
    pub fn of(ty: Type) -> Lowered<Self> {
        Ok(match ty.scalar().kind() {
            TypeKind::LLVMBFloatTypeKind => Self::Brain,
            TypeKind::LLVMHalfTypeKind => Self::Half,
            TypeKind::LLVMFloatTypeKind => Self::Single,
            TypeKind::LLVMDoubleTypeKind => Self::Double,
            TypeKind::LLVMX86_FP80TypeKind => Self::Extended,
            TypeKind::LLVMFP128TypeKind => Self::Quad,
            _ => return unsupported("a float of a special format"),
        })
    }

    pub fn width(self) -> Width {
        [16, 16, 32, 64, 80, 128][self as usize]
    }

    /// The bits below the exponent.
    pub fn significand_width(self) -> Width {
        [7, 10, 23, 52, 64, 112][self as usize]
    }

    /// Its letters in compiler-rt's names.
    pub fn mode(self) -> &'static str {
        ["bf", "hf", "sf", "df", "xf", "tf"][self as usize]
    }

    /// The format in which it is computed with.
    pub fn promoted(self) -> Self {
        self.max(Self::Single)
    }

    /// The name of libm's function for it.
    pub fn name_of(self, function: &str) -> String {
        function.to_owned() + ["f", "f", "f", "", "l", "f128"][self as usize]
    }

    pub fn has_operations(self) -> bool {
        matches!(self, Self::Single | Self::Double)
    }
}

/// The letters of an integer in compiler-rt's names.
fn integer_mode(width: Width) -> (&'static str, Width) {
    if width <= 64 { ("di", 64) } else { ("ti", 128) }
}

impl Lowering<'_> {
    pub fn float_instruction(&mut self, value: Value) -> Lowered<Leaves> {
        use Opcode::*;
        let (opcode, a) = (value.operation(), value.operand(0));
        let (from, width) = (self.lane_width(a.ty()), self.lane_width(value.ty()));
        if from.max(width) > 128 {
            return unsupported("a conversion between a float and an integer of more than 128 bits");
        }
        let format = Format::of(if matches!(opcode, LLVMSIToFP | LLVMUIToFP) { value.ty() } else { a.ty() })?;
        let mut arithmetic =
            |op| self.each_lane([a, value.operand(1)], |this, [a, b]| this.float_binary(op, format, a, b));
        match opcode {
            LLVMFAdd => arithmetic(FloatAdd),
            LLVMFSub => arithmetic(FloatSub),
            LLVMFMul => arithmetic(FloatMul),
            LLVMFDiv => arithmetic(FloatDiv),
            LLVMFRem => self.each_lane([a, value.operand(1)], |this, both| this.libm("fmod", format, &both)),
            LLVMFNeg => self.each_lane([a], |this, [a]| {
                let sign = this.code.sign_bit(width);
                this.code.binary(Xor, a, sign)
            }),
            LLVMFCmp => {
                let predicate = value.float_predicate();
                self.each_lane([a, value.operand(1)], |this, [a, b]| this.compare_floats(predicate, format, a, b))
            }
            LLVMFPToSI | LLVMFPToUI => {
                self.each_lane([a], |this, [a]| this.float_to_integer(a, format, opcode == LLVMFPToSI, width))
            }
            LLVMSIToFP | LLVMUIToFP => {
                self.each_lane([a], |this, [a]| this.integer_to_float(a, opcode == LLVMSIToFP, format))
            }
            _ => {
                let to = Format::of(value.ty())?;
                self.each_lane([a], |this, [a]| this.convert(a, format, to))
            }
        }
    }

    pub fn convert(&mut self, a: Operand, from: Format, to: Format) -> Operand {
        let promoted = match from {
            _ if from == to => return a,
            Format::Brain => {
                let low = self.code.zero(16);
                self.code.concat(a, low)
            }
            Format::Half => self.ask("__extendhfsf2", &[a], Format::Single.width()),
            _ if from.has_operations() && to.has_operations() => {
                return self.code.unary(UnaryOp::FloatToFloat, a, to.width());
            }
            _ => {
                let direction = if from < to { "extend" } else { "trunc" };
                return self.ask(&format!("__{direction}{}{}2", from.mode(), to.mode()), &[a], to.width());
            }
        };
        self.convert(promoted, Format::Single, to)
    }

    /// Calls libm's `function` of floats, whose result is a float too.
    pub fn libm(&mut self, function: &str, format: Format, arguments: &[Operand]) -> Operand {
        let promoted = format.promoted();
        let arguments: Vec<_> = arguments.iter().map(|&each| self.convert(each, format, promoted)).collect();
        let result = self.ask(&format.name_of(function), &arguments, promoted.width());
        self.convert(result, promoted, format)
    }

    /// Arithmetic, or a comparison.
    pub fn float_binary(&mut self, op: BinaryOp, given: Format, a: Operand, b: Operand) -> Operand {
        let format = given.promoted();
        let [a, b] = [a, b].map(|each| self.convert(each, given, format));
        // A comparison's routine gives a number to compare with zero.
        let (name, test) = match op {
            FloatAdd => ("add", None),
            FloatSub => ("sub", None),
            FloatMul => ("mul", None),
            FloatDiv => ("div", None),
            FloatEq => ("eq", Some(Eq)),
            FloatLt => ("lt", Some(Slt)),
            FloatLe => ("le", Some(Sle)),
            _ => ("unord", Some(Ne)),
        };
        let result = match test {
            _ if format.has_operations() => self.code.binary(op, a, b),
            None => self.ask(&format!("__{name}{}3", format.mode()), &[a, b], format.width()),
            Some(test) => {
                let order = self.ask(&format!("__{name}{}2", format.mode()), &[a, b], INT);
                self.code.with(test, order, 0u8)
            }
        };
        if test.is_some() { result } else { self.convert(result, format, given) }
    }

    fn compare_floats(&mut self, predicate: FloatPredicate, format: Format, a: Operand, b: Operand) -> Operand {
        use FloatPredicate::*;
        let mut test = |op, a, b| self.float_binary(op, format, a, b);
        let plain = match predicate {
            LLVMRealPredicateFalse | LLVMRealPredicateTrue => self.code.zero(1),
            LLVMRealOEQ | LLVMRealUNE => test(FloatEq, a, b),
            LLVMRealOLT | LLVMRealUGE => test(FloatLt, a, b),
            LLVMRealOLE | LLVMRealUGT => test(FloatLe, a, b),
            LLVMRealOGT | LLVMRealULE => test(FloatLt, b, a),
            LLVMRealOGE | LLVMRealULT => test(FloatLe, b, a),
            LLVMRealUNO | LLVMRealORD => test(FloatUnordered, a, b),
            LLVMRealONE | LLVMRealUEQ => {
                let (below, above) = (test(FloatLt, a, b), test(FloatLt, b, a));
                self.code.binary(Or, below, above)
            }
        };
        let opposites = [
            LLVMRealPredicateTrue,
            LLVMRealUNE,
            LLVMRealUGE,
            LLVMRealUGT,
            LLVMRealULE,
            LLVMRealULT,
            LLVMRealORD,
            LLVMRealUEQ,
        ];
        if opposites.contains(&predicate) { self.code.not(plain) } else { plain }
    }

    /// A value that does not fit gives what x86's code for the conversion does.
    pub fn float_to_integer(&mut self, a: Operand, given: Format, is_signed: bool, width: Width) -> Operand {
        let format = given.promoted();
        let a = self.convert(a, given, format);
        let signed_width = width + Width::from(!is_signed);
        let whole = if !format.has_operations() {
            let ((mode, wide), sign) = (integer_mode(width), if is_signed || width < 64 { "" } else { "uns" });
            self.ask(&format!("__fix{sign}{}{mode}", format.mode()), &[a], wide)
        } else if signed_width <= 64 {
            self.code.unary(UnaryOp::FloatToSigned, a, if signed_width <= 32 { 32 } else { 64 })
        } else if width > 64 {
            self.code.unary(if is_signed { UnaryOp::FloatToSigned } else { UnaryOp::FloatToUnsigned }, a, 128)
        } else {
            let half_range = 2f64.powi(63);
            let bits =
                if format == Format::Single { (half_range as f32).to_bits().into() } else { half_range.to_bits() };
            let rest = self.code.with(FloatSub, a, bits);
            let [low, high] = [a, rest].map(|each| self.code.unary(UnaryOp::FloatToSigned, each, 64));
            let is_large = self.code.with(AShr, low, 63u8);
            let high = self.code.binary(And, high, is_large);
            self.code.binary(Or, low, high)
        };
        self.code.extract(whole, 0, width)
    }

    pub fn integer_to_float(&mut self, a: Operand, is_signed: bool, wanted: Format) -> Operand {
        let (format, from) = (wanted.promoted(), self.code.width(a));
        let result = if format.has_operations() {
            let a = self.code.resize(a, is_signed, from.next_power_of_two().max(INT));
            self.code.unary(
                if is_signed { UnaryOp::SignedToFloat } else { UnaryOp::UnsignedToFloat },
                a,
                format.width(),
            )
        } else {
            let (mode, wide) = integer_mode(from);
            let a = self.code.resize(a, is_signed, wide);
            self.ask(
                &format!("__float{}{mode}{}", if is_signed { "" } else { "un" }, format.mode()),
                &[a],
                format.width(),
            )
        };
        self.convert(result, format, wanted)
    }
}
