//! What merging asks of LLVM: which instructions can run early, and where pointers point.

use super::*;
use llvm_sys::{LLVMAtomicOrdering, core::*};

unsafe extern "C" {
    fn unmaze_can_run_early(instruction: LLVMValueRef) -> bool;
    fn unmaze_strip_offsets(pointer: LLVMValueRef, access: LLVMValueRef, offset: *mut i64) -> LLVMValueRef;
    fn unmaze_is_always_readable(access: LLVMValueRef) -> bool;
    fn unmaze_gather_edges(to: LLVMBasicBlockRef, from: *const LLVMBasicBlockRef, count: usize) -> LLVMBasicBlockRef;
}

/// Operations on instructions.
impl Value {
    /// Whether it touches no memory and cannot trap, whatever its operands are.
    pub fn can_run_early(self) -> bool {
        ffi!(unmaze_can_run_early(self.0))
    }

    /// The address and the type of a load or a store that is not atomic.
    pub fn plain_access(self) -> Option<(Self, Type)> {
        let access = match self.opcode()? {
            Opcode::LLVMLoad => (self.operand(0), self.ty()),
            Opcode::LLVMStore => (self.operand(1), self.operand(0).ty()),
            _ => return None,
        };
        (ffi!(LLVMGetOrdering(self.0)) == LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic).then_some(access)
    }

    /// Of a load or a store: its `address`, as a pointer and a constant distance from that.
    pub fn base_and_offset(self, address: Self) -> (Self, i64) {
        let mut offset = 0;
        (Self(ffi!(unmaze_strip_offsets(address.0, self.0, &mut offset))), offset)
    }

    /// Of a load or a store: whether its bytes can be read anywhere in its function.
    pub fn is_always_readable(self) -> bool {
        ffi!(unmaze_is_always_readable(self.0))
    }

    /// Whether it is a global variable or a stack slot, and so overlaps no other such.
    pub fn is_own_object(self) -> bool {
        self.is(Opcode::LLVMAlloca) || !ffi!(LLVMIsAGlobalVariable(self.0)).is_null()
    }
}

impl Block {
    /// One for each edge into it.
    pub fn predecessors(self) -> Vec<Self> {
        let uses = Value(ffi!(LLVMBasicBlockAsValue(self.0))).users();
        uses.filter(|user| user.opcode().is_some()).map(Value::block).collect()
    }

    /// Leads the edges from `sources` through a new block, which gets their part of each phi.
    pub fn gather_edges(self, sources: &[Self]) -> Option<Self> {
        let raw: Vec<_> = sources.iter().map(|source| source.0).collect();
        Some(Self(ffi!(unmaze_gather_edges(self.0, raw.as_ptr(), raw.len())))).filter(|block| !block.0.is_null())
    }
}

impl Builder {
    /// Writes a copy of an instruction, without the metadata `dropped`.
    pub fn copy(&self, instruction: Value, dropped: &str) -> Value {
        let copy = ffi!(LLVMInstructionClone(instruction.0));
        ffi!(LLVMInsertIntoBuilder(self.raw, copy));
        let kind = ffi!(LLVMGetMDKindIDInContext(self.module.context(), dropped.as_ptr().cast(), dropped.len() as u32));
        ffi!(LLVMSetMetadata(copy, kind, std::ptr::null_mut()));
        Value(copy)
    }
}
