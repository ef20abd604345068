//! Writes instructions. Operations on constants fold, so a result may be no instruction.

use super::*;
use llvm_sys::{core::*, debuginfo::LLVMInstructionGetDebugLoc};

pub struct Builder {
    pub(super) raw: LLVMBuilderRef,
    pub(super) module: Module,
}

impl Drop for Builder {
    fn drop(&mut self) {
        ffi!(LLVMDisposeBuilder(self.raw));
    }
}

impl Builder {
    pub fn new(module: Module) -> Self {
        Self { raw: ffi!(LLVMCreateBuilderInContext(module.context())), module }
    }

    /// Writes before `instruction`, with its source location.
    pub fn before(&self, instruction: Value) -> &Self {
        ffi!(LLVMPositionBuilderBefore(self.raw, instruction.0));
        self.locate_at(instruction)
    }

    pub fn at_end(&self, block: Block) -> &Self {
        ffi!(LLVMPositionBuilderAtEnd(self.raw, block.0));
        self
    }

    /// Writes before all else in `block`, as a phi needs.
    pub fn at_top(&self, block: Block) -> &Self {
        ffi!(LLVMPositionBuilderBeforeInstrAndDbgRecords(self.raw, LLVMGetFirstInstruction(block.0)));
        self
    }

    /// Gives what is written next the source location of `instruction`.
    pub fn locate_at(&self, instruction: Value) -> &Self {
        ffi!(LLVMSetCurrentDebugLocation2(self.raw, LLVMInstructionGetDebugLoc(instruction.0)));
        self
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        Value(ffi!(LLVMBuildBinOp(self.raw, opcode, left.0, right.0, UNNAMED)))
    }

    pub fn compare(&self, predicate: IntPredicate, left: Value, right: Value) -> Value {
        Value(ffi!(LLVMBuildICmp(self.raw, predicate, left.0, right.0, UNNAMED)))
    }

    pub fn compare_floats(&self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        Value(ffi!(LLVMBuildFCmp(self.raw, predicate, left.0, right.0, UNNAMED)))
    }

    pub fn is_not_zero(&self, value: Value) -> Value {
        self.compare(IntPredicate::LLVMIntNE, value, value.ty().zero())
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(ffi!(LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED)))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(ffi!(LLVMBuildFreeze(self.raw, value.0, UNNAMED)))
    }

    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        Value(ffi!(LLVMBuildCast(self.raw, opcode, value.0, to.0, UNNAMED)))
    }

    /// Truncates or zero-extends an integer.
    pub fn resize(&self, value: Value, width: u32) -> Value {
        Value(ffi!(LLVMBuildIntCast2(self.raw, value.0, self.module.int(width).0, 0, UNNAMED)))
    }

    /// Truncates or sign-extends an integer.
    pub fn resize_signed(&self, value: Value, width: u32) -> Value {
        Value(ffi!(LLVMBuildIntCast2(self.raw, value.0, self.module.int(width).0, 1, UNNAMED)))
    }

    /// An integer, a pointer or a float, as the integer with its bits.
    pub fn bits(&self, value: Value) -> Value {
        let opcode = if value.ty().is_pointer() { Opcode::LLVMPtrToInt } else { Opcode::LLVMBitCast };
        self.cast(opcode, value, self.module.int(self.module.bits_of(value.ty()) as u32))
    }

    /// One member of a vector, an array or a structure.
    pub fn member(&self, whole: Value, index: u32) -> Value {
        if whole.ty().is_vector() {
            let index = self.module.int(32).constant(index.into());
            Value(ffi!(LLVMBuildExtractElement(self.raw, whole.0, index.0, UNNAMED)))
        } else {
            Value(ffi!(LLVMBuildExtractValue(self.raw, whole.0, index, UNNAMED)))
        }
    }

    /// The address `bytes` past `base`.
    pub fn advance(&self, base: Value, mut bytes: Value) -> Value {
        if bytes.is_zero() {
            return base;
        }
        Value(ffi!(LLVMBuildGEP2(self.raw, self.module.int(8).0, base.0, &mut bytes.0, 1, UNNAMED)))
    }

    pub fn offset(&self, base: Value, bytes: u64) -> Value {
        self.advance(base, self.module.int(64).constant(bytes))
    }

    pub fn alloca(&self, ty: Type) -> Value {
        Value(ffi!(LLVMBuildAlloca(self.raw, ty.0, UNNAMED)))
    }

    /// A load that the sanitizers leave alone.
    pub fn load(&self, ty: Type, address: Value) -> Value {
        self.unsanitized(Value(ffi!(LLVMBuildLoad2(self.raw, ty.0, address.0, UNNAMED))))
    }

    /// A store that the sanitizers leave alone.
    pub fn store(&self, value: Value, address: Value) -> Value {
        self.unsanitized(Value(ffi!(LLVMBuildStore(self.raw, value.0, address.0))))
    }

    fn unsanitized(&self, access: Value) -> Value {
        self.module.mark(access, "nosanitize", &[]);
        if ffi!(LLVMGetAlignment(access.0)) > 8 {
            ffi!(LLVMSetAlignment(access.0, 8));
        }
        access
    }

    pub fn call(&self, function: Function, arguments: &[Value]) -> Value {
        let (start, count) = (arguments.as_ptr().cast_mut().cast(), arguments.len() as u32);
        Value(ffi!(LLVMBuildCall2(self.raw, function.ty().0, function.0.0, start, count, UNNAMED)))
    }

    pub fn phi(&self, ty: Type) -> Value {
        Value(ffi!(LLVMBuildPhi(self.raw, ty.0, UNNAMED)))
    }

    pub fn jump(&self, to: Block) {
        ffi!(LLVMBuildBr(self.raw, to.0));
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(ffi!(LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0)))
    }

    pub fn return_void(&self) {
        ffi!(LLVMBuildRetVoid(self.raw));
    }

    pub fn unreachable(&self) {
        ffi!(LLVMBuildUnreachable(self.raw));
    }
}
