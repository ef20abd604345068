//! Instructions on integers and addresses.

use super::{Leaves, Lowered, function::Lowering, unsupported};
use crate::llvm::{IntPredicate, Opcode, Value};
use unmaze_ir::{BinaryOp, Op, Promises};

fn binary_op(opcode: Opcode) -> Option<BinaryOp> {
    use {BinaryOp::*, Opcode::*};
    let table = [
        (LLVMAdd, Add),
        (LLVMSub, Sub),
        (LLVMMul, Mul),
        (LLVMUDiv, UDiv),
        (LLVMSDiv, SDiv),
        (LLVMURem, URem),
        (LLVMSRem, SRem),
        (LLVMAnd, And),
        (LLVMOr, Or),
        (LLVMXor, Xor),
        (LLVMShl, Shl),
        (LLVMLShr, LShr),
        (LLVMAShr, AShr),
    ];
    table.into_iter().find_map(|(known, op)| (known == opcode).then_some(op))
}

fn promises(op: BinaryOp, value: Value) -> Promises {
    use BinaryOp::*;
    match op {
        _ if value.is_constant() => Promises::default(),
        Add | Sub | Mul | Shl => {
            let [no_signed_wrap, no_unsigned_wrap] = value.wrap_flags();
            Promises { no_signed_wrap, no_unsigned_wrap, exact: false }
        }
        UDiv | SDiv | LShr | AShr => Promises { exact: value.is_exact(), ..Promises::default() },
        _ => Promises::default(),
    }
}

/// The operation, and the order in which it takes the operands.
fn comparison(predicate: IntPredicate) -> (BinaryOp, [u32; 2]) {
    use {BinaryOp::*, IntPredicate::*};
    match predicate {
        LLVMIntEQ => (Eq, [0, 1]),
        LLVMIntNE => (Ne, [0, 1]),
        LLVMIntULT => (Ult, [0, 1]),
        LLVMIntULE => (Ule, [0, 1]),
        LLVMIntSLT => (Slt, [0, 1]),
        LLVMIntSLE => (Sle, [0, 1]),
        LLVMIntUGT => (Ult, [1, 0]),
        LLVMIntUGE => (Ule, [1, 0]),
        LLVMIntSGT => (Slt, [1, 0]),
        LLVMIntSGE => (Sle, [1, 0]),
    }
}

impl Lowering<'_> {
    pub fn integer_instruction(&mut self, value: Value) -> Lowered<Leaves> {
        use Opcode::*;
        let (opcode, operand) = (value.operation(), |index| value.operand(index));
        if let Some(op) = binary_op(opcode) {
            let promises = promises(op, value);
            return self.each_lane([0, 1].map(operand), |this, [a, b]| this.code.promising(op, promises, a, b));
        }
        match opcode {
            LLVMICmp => {
                let (op, order) = comparison(value.int_predicate());
                self.each_lane(order.map(operand), |this, [a, b]| this.code.binary(op, a, b))
            }
            LLVMTrunc | LLVMZExt | LLVMSExt | LLVMPtrToInt | LLVMPtrToAddr | LLVMIntToPtr | LLVMAddrSpaceCast => {
                let width = self.lane_width(value.ty());
                self.each_lane([operand(0)], |this, [a]| this.code.resize(a, opcode == LLVMSExt, width))
            }
            LLVMSelect => self.each_lane([0, 1, 2].map(operand), |this, [test, a, b]| this.code.select(test, a, b)),
            LLVMFreeze => self
                .each_lane([operand(0)], |this, [a]| this.code.compute(this.code.width(a), |to| Op::Freeze { to, a })),
            _ => unsupported(format!("the instruction {}", format!("{opcode:?}").trim_start_matches("LLVM"))),
        }
    }
}
