//! The primitive operations, written into the open group: each gives a value and its label.
//!
//! An operation whose name ends in `_giving` takes the value that the program computed. The others
//! are steps inside one instruction, and compute their values with instructions of their own.

use super::Tracer;
use crate::llvm::{IntPredicate, Opcode, Value};
use unmaze_abi::{
    hooks::{Hook, Shape},
    op::{BinaryOp, UnaryOp},
    trace::NodeKind,
};

/// The widest value that a hook takes in a register.
pub const WORD_BITS: u32 = 64;

/// A scalar's bits, as an integer, and its label.
#[derive(Clone, Copy)]
pub struct Labelled {
    pub bits: Value,
    pub label: Value,
}

impl Labelled {
    pub fn width(self) -> u32 {
        self.bits.ty().width()
    }
}

impl Tracer<'_> {
    /// One leaf of one of the program's values.
    pub(super) fn leaf(&mut self, value: Value, index: usize) -> Labelled {
        let label = self.group_input(self.label_of(value, index));
        Labelled { bits: self.layouts.of(value.ty())[index].bits(&self.slow, value), label }
    }

    pub(super) fn leaves(&mut self, value: Value) -> Vec<Labelled> {
        (0..self.layouts.of(value.ty()).len()).map(|index| self.leaf(value, index)).collect()
    }

    pub(super) fn unlabelled(&self, bits: Value) -> Labelled {
        Labelled { bits, label: self.concrete }
    }

    /// A constant as wide as `like`.
    pub(super) fn constant(&self, like: Labelled, value: u64) -> Labelled {
        self.unlabelled(like.bits.ty().constant(value))
    }

    pub(super) fn all_ones(&self, like: Labelled) -> Labelled {
        self.unlabelled(like.bits.ty().all_ones())
    }

    /// The constant that has only the highest bit, and the one that has all the others.
    pub(super) fn signed_limits(&self, like: Labelled) -> (Labelled, Labelled) {
        let ty = like.bits.ty();
        let least = self.slow.binary(Opcode::LLVMShl, ty.constant(1), ty.constant(u64::from(like.width()) - 1));
        (self.unlabelled(least), self.unlabelled(self.slow.binary(Opcode::LLVMXor, least, ty.all_ones())))
    }

    fn shape(&self, op: u8, result: Value) -> Value {
        self.runtime.number(Shape::new(op, result.ty().width()).0)
    }

    /// Makes a node: by `narrow` if all its values fit in registers, or else through memory.
    fn node(
        &mut self,
        (kind, op): (NodeKind, u32),
        operands: &[Labelled],
        bits: Value,
        narrow: impl FnOnce(&Self) -> Value,
    ) -> Labelled {
        if operands.iter().all(|operand| operand.label == self.concrete)
            || operands.iter().any(|operand| operand.bits.is_undefined())
        {
            return self.unlabelled(bits);
        }
        let all = || [self.unlabelled(bits)].into_iter().chain(operands.iter().copied());
        if all().all(|value| value.width() <= WORD_BITS) {
            return Labelled { bits, label: narrow(self) };
        }
        let words = |value: Labelled| u64::from(value.width().div_ceil(WORD_BITS));
        let buffer = self.scratch(all().map(|value| 1 + words(value)).sum());
        let mut offset = 0;
        for value in all() {
            self.slow.store(value.label, self.slow.offset(buffer, offset));
            self.slow.store(self.module.int(32).constant(value.width().into()), self.slow.offset(buffer, offset + 4));
            let padded = self.slow.resize(value.bits, value.width().next_multiple_of(WORD_BITS));
            self.slow.store(padded, self.slow.offset(buffer, offset + 8));
            offset += 8 * (1 + words(value));
        }
        let [kind, op, count] = [kind as u32, op, operands.len() as u32].map(|number| self.runtime.number(number));
        Labelled { bits, label: self.runtime.call(&self.slow, Hook::Wide, &[kind, op, count, buffer]) }
    }

    pub(super) fn unary_giving(&mut self, op: UnaryOp, a: Labelled, bits: Value) -> Labelled {
        self.node((NodeKind::Unary, op as u32), &[a], bits, |this| {
            let hook = if matches!(op, UnaryOp::ZeroExtend | UnaryOp::SignExtend) { Hook::Extend } else { Hook::Unary };
            this.runtime.call(&this.slow, hook, &[this.shape(op as u8, bits), a.label, bits])
        })
    }

    pub(super) fn binary_giving(&mut self, op: BinaryOp, a: Labelled, b: Labelled, bits: Value) -> Labelled {
        self.node((NodeKind::Binary, op as u32), &[a, b], bits, |this| {
            this.runtime.call(
                &this.slow,
                if op == BinaryOp::Add { Hook::Add } else { Hook::Binary },
                &[this.shape(op as u8, bits), a.label, b.label, a.bits, b.bits, bits],
            )
        })
    }

    pub(super) fn extract_giving(&mut self, a: Labelled, lowest: u32, bits: Value) -> Labelled {
        if bits.ty().width() == a.width() {
            return a;
        }
        self.node((NodeKind::Extract, lowest), &[a], bits, |this| {
            this.runtime.call(&this.slow, Hook::Extract, &[this.shape(lowest as u8, bits), a.label, bits])
        })
    }

    pub(super) fn choose_giving(
        &mut self,
        condition: Labelled,
        then: Labelled,
        otherwise: Labelled,
        bits: Value,
    ) -> Labelled {
        if condition.label == self.concrete && then.label != otherwise.label {
            return Labelled { bits, label: self.slow.select(condition.bits, then.label, otherwise.label) };
        }
        self.node((NodeKind::IfThenElse, 0), &[condition, then, otherwise], bits, |this| {
            let shape = this.slow.binary(Opcode::LLVMOr, this.shape(0, bits), this.slow.resize(condition.bits, 64));
            let spurned = this.slow.select(condition.bits, otherwise.bits, then.bits);
            this.runtime.call(
                &this.slow,
                Hook::Choose,
                &[shape, condition.label, then.label, otherwise.label, bits, spurned],
            )
        })
    }

    /// Truncates or extends `a` to the width of `bits`.
    pub(super) fn resize_giving(&mut self, a: Labelled, signed: bool, bits: Value) -> Labelled {
        if bits.ty().width() <= a.width() {
            return self.extract_giving(a, 0, bits);
        }
        self.unary_giving(if signed { UnaryOp::SignExtend } else { UnaryOp::ZeroExtend }, a, bits)
    }

    pub(super) fn resize(&mut self, a: Labelled, signed: bool, width: u32) -> Labelled {
        let bits = if signed { self.slow.resize_signed(a.bits, width) } else { self.slow.resize(a.bits, width) };
        self.resize_giving(a, signed, bits)
    }

    pub(super) fn extract(&mut self, a: Labelled, lowest: u32, width: u32) -> Labelled {
        let bits = self.bits_within(a.bits, lowest, width);
        self.extract_giving(a, lowest, bits)
    }

    fn bits_within(&self, whole: Value, lowest: u32, width: u32) -> Value {
        self.slow.resize(self.slow.binary(Opcode::LLVMLShr, whole, whole.ty().constant(lowest.into())), width)
    }

    pub(super) fn choose(&mut self, condition: Labelled, then: Labelled, otherwise: Labelled) -> Labelled {
        let bits = self.slow.select(condition.bits, then.bits, otherwise.bits);
        self.choose_giving(condition, then, otherwise, bits)
    }

    /// An integer operation that cannot trap.
    pub(super) fn binary(&mut self, op: BinaryOp, a: Labelled, b: Labelled) -> Labelled {
        use {BinaryOp::*, IntPredicate::*, Opcode::*};
        let compute = |opcode| self.slow.binary(opcode, a.bits, b.bits);
        let compare = |predicate| self.slow.compare(predicate, a.bits, b.bits);
        let bits = match op {
            Add => compute(LLVMAdd),
            Sub => compute(LLVMSub),
            Mul => compute(LLVMMul),
            URem => compute(LLVMURem),
            And => compute(LLVMAnd),
            Or => compute(LLVMOr),
            Xor => compute(LLVMXor),
            Shl => compute(LLVMShl),
            LShr => compute(LLVMLShr),
            Eq => compare(LLVMIntEQ),
            Ne => compare(LLVMIntNE),
            Ult => compare(LLVMIntULT),
            Slt => compare(LLVMIntSLT),
            _ => unreachable!("no instruction is lowered to a step of {op:?}"),
        };
        self.binary_giving(op, a, b, bits)
    }

    /// Joins `pieces`, the lowest first, into `bits`.
    pub(super) fn join_giving(&mut self, pieces: &[Labelled], bits: Value) -> Labelled {
        let mut joined = pieces[0];
        for &piece in &pieces[1..] {
            let so_far = self.slow.resize(bits, joined.width() + piece.width());
            joined = self.binary_giving(BinaryOp::Concat, piece, joined, so_far);
        }
        joined
    }

    /// The label of `computed`, where its value is the program's `bits`. It serves operations that
    /// differ from their lowering only in corner cases.
    pub(super) fn where_equal(&mut self, computed: Labelled, bits: Value) -> Labelled {
        if computed.label == self.concrete {
            return self.unlabelled(bits);
        }
        let agrees = self.slow.compare(IntPredicate::LLVMIntEQ, computed.bits, bits);
        Labelled { bits, label: self.runtime.call(&self.slow, Hook::KeepIfDefined, &[computed.label, agrees]) }
    }

    /// Applies `lane` to each leaf of the current instruction's result and the leaves of `operands`
    /// in the same place. An operand with one leaf serves every place.
    pub(super) fn each_lane<const N: usize>(
        &mut self,
        operands: [Value; N],
        mut lane: impl FnMut(&mut Self, [Labelled; N], Value) -> Labelled,
    ) -> Option<Vec<Value>> {
        let lanes = self.layouts.of(self.current.ty()).len();
        let counts = operands.map(|operand| self.layouts.of(operand.ty()).len());
        if lanes == 0 || counts.iter().any(|&count| count != lanes && count != 1) {
            return None;
        }
        let one = |index: usize| {
            let inputs = std::array::from_fn(|position| self.leaf(operands[position], index % counts[position]));
            let result = self.leaf(self.current, index).bits;
            lane(self, inputs, result).label
        };
        Some((0..lanes).map(one).collect())
    }
}
