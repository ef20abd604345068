//! Values: constants, arguments and instructions.

use super::*;
use llvm_sys::{LLVMTailCallKind, core::*};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(super) LLVMValueRef);

/// Where an instruction or a function is in the source.
pub struct SourceLocation {
    pub directory: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl Value {
    pub(super) fn maybe(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub fn ty(self) -> Type {
        Type(ffi!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        let mut length = 0;
        text(ffi!(LLVMGetValueName2(self.0, &mut length)), length)
    }

    pub fn is_constant(self) -> bool {
        ffi!(LLVMIsConstant(self.0)) != 0
    }

    pub fn is_zero(self) -> bool {
        ffi!(LLVMIsNull(self.0)) != 0
    }

    /// Whether it is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        ffi!(LLVMIsUndef(self.0)) != 0
    }

    /// An integer constant of up to 64 bits, zero-extended.
    pub fn as_unsigned(self) -> Option<u64> {
        self.is_small_integer().then(|| ffi!(LLVMConstIntGetZExtValue(self.0)))
    }

    /// An integer constant of up to 64 bits, sign-extended.
    pub fn as_signed(self) -> Option<i64> {
        self.is_small_integer().then(|| ffi!(LLVMConstIntGetSExtValue(self.0)))
    }

    fn is_small_integer(self) -> bool {
        !ffi!(LLVMIsAConstantInt(self.0)).is_null() && self.ty().is_integer() && self.ty().width() <= 64
    }

    /// Of an integer constant: its low 64 bits.
    pub fn low_bits(self) -> u64 {
        let word = Type(ffi!(LLVMInt64TypeInContext(LLVMGetTypeContext(self.ty().0))));
        self.as_unsigned().or_else(|| Self(ffi!(LLVMConstTrunc(self.0, word.0))).as_unsigned()).unwrap_or(0)
    }

    pub fn as_function(self) -> Option<Function> {
        Self::maybe(ffi!(LLVMIsAFunction(self.0))).map(Function)
    }

    /// Whether it is a function that a resolver chooses at load time.
    pub fn is_resolved_function(self) -> bool {
        !ffi!(LLVMIsAGlobalIFunc(self.0)).is_null()
    }

    /// Of a load or a store.
    pub fn is_volatile(self) -> bool {
        ffi!(LLVMGetVolatile(self.0)) != 0
    }

    /// Whether it is a function, a variable or an alias.
    pub fn is_global(self) -> bool {
        !ffi!(LLVMIsAGlobalValue(self.0)).is_null()
    }

    /// Whether it is a variable that another module defines.
    pub fn is_declared_variable(self) -> bool {
        !ffi!(LLVMIsAGlobalVariable(self.0)).is_null() && ffi!(LLVMIsDeclaration(self.0)) != 0
    }

    pub fn is_constant_expression(self) -> bool {
        !ffi!(LLVMIsAConstantExpr(self.0)).is_null()
    }

    pub fn is_constant_global(self) -> bool {
        !ffi!(LLVMIsAGlobalVariable(self.0)).is_null() && ffi!(LLVMIsGlobalConstant(self.0)) != 0
    }

    /// The template and the constraints, if it is inline assembly.
    pub fn as_assembly(self) -> Option<(String, String)> {
        Self::maybe(ffi!(LLVMIsAInlineAsm(self.0)))?;
        let mut length = 0;
        let template = text(ffi!(LLVMGetInlineAsmAsmString(self.0, &mut length)), length);
        Some((template, text(ffi!(LLVMGetInlineAsmConstraintString(self.0, &mut length)), length)))
    }

    /// `None` unless it is an instruction.
    pub fn opcode(self) -> Option<Opcode> {
        Self::maybe(ffi!(LLVMIsAInstruction(self.0))).map(|_| ffi!(LLVMGetInstructionOpcode(self.0)))
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    pub fn is_call(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMCall | Opcode::LLVMInvoke | Opcode::LLVMCallBr))
    }

    pub fn is_comparison(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMICmp | Opcode::LLVMFCmp))
    }

    pub fn users(self) -> impl Iterator<Item = Self> {
        linked(ffi!(LLVMGetFirstUse(self.0)), |link| ffi!(LLVMGetNextUse(link)))
            .map(|link| Self(ffi!(LLVMGetUser(link))))
    }

    pub fn replace_with(self, other: Self) {
        ffi!(LLVMReplaceAllUsesWith(self.0, other.0));
    }
}

/// Operations on instructions.
impl Value {
    pub fn operand_count(self) -> u32 {
        ffi!(LLVMGetNumOperands(self.0)) as u32
    }

    pub fn operand(self, index: u32) -> Self {
        Self(ffi!(LLVMGetOperand(self.0, index)))
    }

    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..self.operand_count()).map(move |index| self.operand(index))
    }

    pub fn set_operand(self, index: u32, value: Self) {
        ffi!(LLVMSetOperand(self.0, index, value.0));
    }

    pub fn block(self) -> Block {
        Block(ffi!(LLVMGetInstructionParent(self.0)))
    }

    /// Of an instruction that is no terminator.
    pub fn next(self) -> Self {
        Self(ffi!(LLVMGetNextInstruction(self.0)))
    }

    pub fn erase(self) {
        ffi!(LLVMInstructionEraseFromParent(self.0));
    }

    pub fn move_before(self, next: Self) {
        ffi!(unmaze_move_before(self.0, next.0));
    }

    /// Moves this instruction and all after it to a new block, to which the old one then jumps.
    pub fn split_block_before(self) -> Block {
        Block(ffi!(unmaze_split_before(self.0)))
    }

    pub fn drop_poison_flags(self) {
        ffi!(unmaze_drop_poison_flags(self.0));
    }

    /// Of an instruction or a function.
    pub fn line(self) -> u32 {
        ffi!(LLVMGetDebugLocLine(self.0))
    }

    /// Of an instruction or a function.
    pub fn location(self) -> SourceLocation {
        let mut length = 0;
        let directory = text(ffi!(LLVMGetDebugLocDirectory(self.0, &mut length)), length as usize);
        let file = text(ffi!(LLVMGetDebugLocFilename(self.0, &mut length)), length as usize);
        let column = if self.opcode().is_some() { ffi!(LLVMGetDebugLocColumn(self.0)) } else { 0 };
        SourceLocation { directory, file, line: self.line(), column }
    }

    /// Of an instruction or a function: equal for those in one source file, and cheap.
    pub fn file_key(self) -> usize {
        ffi!(LLVMGetDebugLocFilename(self.0, &mut 0)) as usize
    }

    pub fn int_predicate(self) -> IntPredicate {
        ffi!(LLVMGetICmpPredicate(self.0))
    }

    pub fn float_predicate(self) -> FloatPredicate {
        ffi!(LLVMGetFCmpPredicate(self.0))
    }

    pub fn atomic_op(self) -> AtomicOp {
        ffi!(LLVMGetAtomicRMWBinOp(self.0))
    }

    /// Of an `alloca`.
    pub fn allocated_type(self) -> Type {
        Type(ffi!(LLVMGetAllocatedType(self.0)))
    }

    /// Of a `getelementptr`.
    pub fn indexed_type(self) -> Type {
        Type(ffi!(LLVMGetGEPSourceElementType(self.0)))
    }

    /// Of an `extractvalue` or an `insertvalue`.
    pub fn indices(self) -> Vec<u32> {
        ffi!(std::slice::from_raw_parts(LLVMGetIndices(self.0), LLVMGetNumIndices(self.0) as usize)).to_vec()
    }

    /// Of a `shufflevector`: where each lane comes from, if it is defined.
    pub fn shuffle_mask(self) -> impl Iterator<Item = Option<usize>> {
        (0..ffi!(LLVMGetNumMaskElements(self.0))).map(move |lane| ffi!(LLVMGetMaskValue(self.0, lane)).try_into().ok())
    }

    /// Of a phi.
    pub fn incoming(self) -> Vec<(Self, Block)> {
        let entry =
            |index| (Self(ffi!(LLVMGetIncomingValue(self.0, index))), Block(ffi!(LLVMGetIncomingBlock(self.0, index))));
        (0..ffi!(LLVMCountIncoming(self.0))).map(entry).collect()
    }

    pub fn add_incoming(self, mut value: Self, mut block: Block) {
        ffi!(LLVMAddIncoming(self.0, &mut value.0, &mut block.0, 1));
    }
}

/// Operations on terminators.
impl Value {
    pub fn successors(self) -> Vec<Block> {
        (0..ffi!(LLVMGetNumSuccessors(self.0))).map(|index| self.successor(index)).collect()
    }

    pub fn successor(self, index: u32) -> Block {
        Block(ffi!(LLVMGetSuccessor(self.0, index)))
    }

    /// A block that runs exactly when the terminator goes to its successor `index`.
    pub fn edge_block(self, index: u32) -> Block {
        let successor = self.successor(index);
        if ffi!(unmaze_has_one_predecessor(successor.0)) { successor } else { self.split_edge(index) }
    }

    /// Puts a new block on the edge to the successor `index`, which must be no landing pad.
    pub fn split_edge(self, index: u32) -> Block {
        Block(ffi!(unmaze_split_edge(self.0, index)))
    }

    /// The condition, if it is a conditional branch.
    pub fn branch_condition(self) -> Option<Self> {
        (self.is(Opcode::LLVMBr) && ffi!(LLVMIsConditional(self.0)) != 0).then(|| Self(ffi!(LLVMGetCondition(self.0))))
    }

    /// Of a switch, in the order of its successors after the default.
    pub fn cases(self) -> Vec<Self> {
        (1..ffi!(LLVMGetNumSuccessors(self.0))).map(|index| Self(ffi!(LLVMGetSwitchCaseValue(self.0, index)))).collect()
    }
}

/// Operations on calls.
impl Value {
    pub fn callee(self) -> Self {
        Self(ffi!(LLVMGetCalledValue(self.0)))
    }

    pub fn set_callee(self, callee: Self) {
        self.set_operand(self.operand_count() - 1, callee);
    }

    pub fn called_type(self) -> Type {
        Type(ffi!(LLVMGetCalledFunctionType(self.0)))
    }

    pub fn arguments(self) -> Vec<Self> {
        (0..ffi!(LLVMGetNumArgOperands(self.0))).map(|index| self.operand(index)).collect()
    }

    pub fn is_required_tail_call(self) -> bool {
        self.is(Opcode::LLVMCall) && ffi!(LLVMGetTailCallKind(self.0)) == LLVMTailCallKind::LLVMTailCallKindMustTail
    }

    /// The structure that argument `index` passes by value, and its alignment if that is given.
    pub fn by_value_argument(self, index: usize) -> Option<(Type, u64)> {
        let find = |name| ffi!(LLVMGetCallSiteEnumAttribute(self.0, index as u32 + 1, attribute_kind(name)));
        let (by_value, alignment) = (find("byval"), find("align"));
        let alignment = if alignment.is_null() { 1 } else { ffi!(LLVMGetEnumAttributeValue(alignment)) };
        (!by_value.is_null()).then(|| (Type(ffi!(LLVMGetTypeAttributeValue(by_value))), alignment))
    }

    pub fn call_has_attribute(self, name: &str) -> bool {
        !ffi!(LLVMGetCallSiteEnumAttribute(self.0, llvm_sys::LLVMAttributeFunctionIndex, attribute_kind(name)))
            .is_null()
            || self.callee().as_function().is_some_and(|function| function.has_attribute(name))
    }

    pub fn remove_call_attribute(self, name: &str) {
        ffi!(LLVMRemoveCallSiteEnumAttribute(self.0, llvm_sys::LLVMAttributeFunctionIndex, attribute_kind(name)));
    }
}

pub(super) fn attribute_kind(name: &str) -> u32 {
    ffi!(LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()))
}
