//! What merging asks of LLVM: which instructions can run early, and where pointers point.

use super::*;
use llvm_sys::{LLVMAtomicOrdering, core::*};

unsafe extern "C" {
    fn unmaze_can_run_early(instruction: LLVMValueRef) -> bool;
    fn unmaze_strip_offsets(pointer: LLVMValueRef, access: LLVMValueRef, offset: *mut i64) -> LLVMValueRef;
    fn unmaze_is_always_readable(access: LLVMValueRef) -> bool;
    fn unmaze_underlying_object(pointer: LLVMValueRef) -> LLVMValueRef;
    fn unmaze_can_share_instruction(one: LLVMValueRef, other: LLVMValueRef) -> bool;
    fn unmaze_replace_in(old: LLVMValueRef, users: *const Value, user_count: usize, fresh: *const Value, count: usize);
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

    /// Its opcode, but `add` for an `or` of values that share no bit, which the optimiser prefers.
    pub fn arithmetic_opcode(self) -> Option<Opcode> {
        let is_sum = self.is(Opcode::LLVMOr) && ffi!(LLVMGetIsDisjoint(self.0)) != 0;
        if is_sum { Some(Opcode::LLVMAdd) } else { self.opcode() }
    }

    /// Of a pointer: the one that it was computed from by offsets alone.
    pub fn underlying_object(self) -> Self {
        Self(ffi!(unmaze_underlying_object(self.0)))
    }

    /// Whether one instruction could stand for both, given a choice of operands where theirs differ.
    pub fn can_share_instruction(self, other: Self) -> bool {
        ffi!(unmaze_can_share_instruction(self.0, other.0))
    }

    /// Has `users` use the last of the `fresh` instructions that ran, and adds the phis that this takes.
    pub fn replace_in(self, users: &[Self], fresh: &[Self]) {
        ffi!(unmaze_replace_in(self.0, users.as_ptr(), users.len(), fresh.as_ptr(), fresh.len()));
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
