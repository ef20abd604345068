//! Follows the instructions that only compute.

use super::{Tracer, addresses::only_widens_index, nodes::Labelled};
use crate::llvm::{FloatPredicate, IntPredicate, Opcode, Type, Value};
use unmaze_abi::op::{BinaryOp, UnaryOp};

fn binary_op(opcode: Opcode) -> Option<BinaryOp> {
    use {BinaryOp::*, Opcode::*};
    Some(match opcode {
        LLVMAdd => Add,
        LLVMSub => Sub,
        LLVMMul => Mul,
        LLVMUDiv => UDiv,
        LLVMSDiv => SDiv,
        LLVMURem => URem,
        LLVMSRem => SRem,
        LLVMAnd => And,
        LLVMOr => Or,
        LLVMXor => Xor,
        LLVMShl => Shl,
        LLVMLShr => LShr,
        LLVMAShr => AShr,
        LLVMFAdd => FloatAdd,
        LLVMFSub => FloatSub,
        LLVMFMul => FloatMul,
        LLVMFDiv => FloatDiv,
        _ => return None,
    })
}

fn float_conversion(opcode: Opcode) -> Option<UnaryOp> {
    use {Opcode::*, UnaryOp::*};
    Some(match opcode {
        LLVMFPTrunc | LLVMFPExt => FloatToFloat,
        LLVMFPToSI => FloatToSigned,
        LLVMFPToUI => FloatToUnsigned,
        LLVMSIToFP => SignedToFloat,
        LLVMUIToFP => UnsignedToFloat,
        _ => return None,
    })
}

/// Whether terms can compute with the type: other floats are only moved about.
pub fn is_computable(ty: Type) -> bool {
    let scalar = ty.scalar();
    scalar.is_integer() || scalar.is_pointer() || scalar.is_ordinary_float()
}

impl Tracer<'_> {
    /// The labels of the current instruction, or `None` if it is not followed.
    pub(super) fn compute(&mut self, opcode: Opcode) -> Option<Vec<Value>> {
        use Opcode::*;
        let instruction = self.current;
        let operand = |index| instruction.operand(index);
        let computable = is_computable(instruction.ty()) && is_computable(operand(0).ty());
        if let Some(op) = binary_op(opcode).filter(|_| computable) {
            return self.each_lane([operand(0), operand(1)], |this, [a, b], out| this.binary_giving(op, a, b, out));
        }
        if let Some(op) = float_conversion(opcode).filter(|_| computable) {
            return self.each_lane([operand(0)], |this, [a], out| this.unary_giving(op, a, out));
        }
        match opcode {
            LLVMICmp => self.each_lane([operand(0), operand(1)], Self::compare_integers),
            LLVMFCmp if computable => self.each_lane([operand(0), operand(1)], Self::compare_floats),
            LLVMFNeg => self.each_lane([operand(0)], |this, [a], out| {
                this.binary_giving(BinaryOp::Xor, a, this.signed_limits(a).0, out)
            }),
            LLVMTrunc | LLVMZExt | LLVMSExt | LLVMPtrToInt | LLVMPtrToAddr | LLVMIntToPtr | LLVMAddrSpaceCast => {
                if self.module.bits_of(instruction.ty()) == self.module.bits_of(operand(0).ty())
                    || only_widens_index(instruction)
                {
                    return Some(self.labels_of(operand(0)));
                }
                self.each_lane([operand(0)], |this, [a], out| this.resize_giving(a, opcode == LLVMSExt, out))
            }
            LLVMFreeze => Some(self.labels_of(operand(0))),
            LLVMSelect => self.each_lane([operand(0), operand(1), operand(2)], |this, [condition, a, b], out| {
                this.choose_giving(condition, a, b, out)
            }),
            LLVMGetElementPtr => self.follow_address(),
            _ => self.rearrange(opcode),
        }
    }

    fn compare_integers(&mut self, [a, b]: [Labelled; 2], out: Value) -> Labelled {
        use {BinaryOp::*, IntPredicate::*};
        let (op, left, right) = match self.current.int_predicate() {
            LLVMIntEQ => (Eq, a, b),
            LLVMIntNE => (Ne, a, b),
            LLVMIntULT => (Ult, a, b),
            LLVMIntULE => (Ule, a, b),
            LLVMIntUGT => (Ult, b, a),
            LLVMIntUGE => (Ule, b, a),
            LLVMIntSLT => (Slt, a, b),
            LLVMIntSLE => (Sle, a, b),
            LLVMIntSGT => (Slt, b, a),
            LLVMIntSGE => (Sle, b, a),
        };
        self.binary_giving(op, left, right, out)
    }

    fn compare_floats(&mut self, [a, b]: [Labelled; 2], out: Value) -> Labelled {
        use {BinaryOp::*, FloatPredicate::*};
        let predicate = self.current.float_predicate();
        let negated = matches!(
            predicate,
            LLVMRealORD | LLVMRealUEQ | LLVMRealUNE | LLVMRealULT | LLVMRealULE | LLVMRealUGT | LLVMRealUGE
        );
        let truth = self.unlabelled(out.ty().all_ones());
        let plain = if negated { self.slow.binary(Opcode::LLVMXor, out, truth.bits) } else { out };
        let ordered = match predicate {
            LLVMRealPredicateFalse | LLVMRealPredicateTrue => return self.unlabelled(out),
            LLVMRealOEQ | LLVMRealUNE => self.binary_giving(FloatEq, a, b, plain),
            LLVMRealOLT | LLVMRealUGE => self.binary_giving(FloatLt, a, b, plain),
            LLVMRealOLE | LLVMRealUGT => self.binary_giving(FloatLe, a, b, plain),
            LLVMRealOGT | LLVMRealULE => self.binary_giving(FloatLt, b, a, plain),
            LLVMRealOGE | LLVMRealULT => self.binary_giving(FloatLe, b, a, plain),
            LLVMRealUNO | LLVMRealORD => self.binary_giving(FloatUnordered, a, b, plain),
            LLVMRealONE | LLVMRealUEQ => {
                let float = self.current.operand(0).ty().scalar();
                let (below, above) = (self.float_less(float, a, b), self.float_less(float, b, a));
                self.binary_giving(Or, below, above, plain)
            }
        };
        if negated { self.binary_giving(Xor, ordered, truth, out) } else { ordered }
    }

    pub(super) fn float_less(&mut self, float: Type, a: Labelled, b: Labelled) -> Labelled {
        let [left, right] = [a, b].map(|value| self.slow.cast(Opcode::LLVMBitCast, value.bits, float));
        let bits = self.slow.compare_floats(FloatPredicate::LLVMRealOLT, left, right);
        self.binary_giving(BinaryOp::FloatLt, a, b, bits)
    }
}
