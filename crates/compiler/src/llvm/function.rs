//! Functions and their basic blocks.

use super::{value::attribute_kind, *};
use llvm_sys::{LLVMAttributeFunctionIndex as WHOLE_FUNCTION, comdat::LLVMGetComdat, core::*};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Function(pub Value);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(pub(super) LLVMBasicBlockRef);

impl Function {
    fn raw(self) -> LLVMValueRef {
        self.0.0
    }

    fn context(self) -> LLVMContextRef {
        ffi!(LLVMGetTypeContext(self.0.ty().0))
    }

    pub fn global(self) -> Global {
        Global(self.0)
    }

    pub fn name(self) -> String {
        self.0.name()
    }

    /// The main source of the unit that it was compiled in. Empty with no debug information.
    pub fn unit_path(self) -> String {
        let mut length = 0;
        text(ffi!(unmaze_unit_path(self.raw(), &mut length)), length)
    }

    pub fn ty(self) -> Type {
        Type(ffi!(LLVMGlobalGetValueType(self.raw())))
    }

    pub fn is_intrinsic(self) -> bool {
        ffi!(LLVMGetIntrinsicID(self.raw())) != 0
    }

    /// Whether this module emits code for it.
    pub fn is_emitted(self) -> bool {
        ffi!(LLVMIsDeclaration(self.raw())) == 0 && self.global().linkage() != Linkage::LLVMAvailableExternallyLinkage
    }

    /// Whether a call from `caller` is sure to reach this very definition, and may name a symbol
    /// that is local to this function's comdat.
    pub fn is_certain_from(self, caller: Self) -> bool {
        let comdat = ffi!(LLVMGetComdat(self.raw()));
        self == caller && !comdat.is_null()
            || ffi!(unmaze_binds_locally(self.raw()))
                && (comdat.is_null() || comdat == ffi!(LLVMGetComdat(caller.raw())))
    }

    pub fn parameters(self) -> Vec<Value> {
        (0..ffi!(LLVMCountParams(self.raw()))).map(|index| Value(ffi!(LLVMGetParam(self.raw(), index)))).collect()
    }

    /// The structure that parameter `index` receives by value.
    pub fn by_value_parameter(self, index: usize) -> Option<Type> {
        let attribute = ffi!(LLVMGetEnumAttributeAtIndex(self.raw(), index as u32 + 1, attribute_kind("byval")));
        (!attribute.is_null()).then(|| Type(ffi!(LLVMGetTypeAttributeValue(attribute))))
    }

    /// Whether it uses the System V calling convention of C.
    pub fn has_c_convention(self) -> bool {
        ffi!(LLVMGetFunctionCallConv(self.raw())) == 0
    }

    pub fn blocks(self) -> Vec<Block> {
        linked(ffi!(LLVMGetFirstBasicBlock(self.raw())), |block| ffi!(LLVMGetNextBasicBlock(block)))
            .map(Block)
            .collect()
    }

    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    pub fn entry(self) -> Block {
        Block(ffi!(LLVMGetEntryBasicBlock(self.raw())))
    }

    pub fn append_block(self) -> Block {
        Block(ffi!(LLVMAppendBasicBlockInContext(self.context(), self.raw(), UNNAMED)))
    }

    /// A copy in the same module.
    pub fn duplicate(self) -> Self {
        Self(Value(ffi!(unmaze_clone_function(self.raw()))))
    }

    /// Moves the code of the function that has `calls` into a new one, which it enters again after each of
    /// them. Returns that, or None if the code needs one frame throughout.
    pub fn resuming_after(calls: &[Value]) -> Option<Self> {
        let raw: Vec<_> = calls.iter().map(|call| call.0).collect();
        Value::maybe(ffi!(unmaze_make_resumable(raw.as_ptr(), raw.len()))).map(Self)
    }

    /// Gives the function's own line to the instructions of its entry block that have none.
    pub fn locate_entry(self) {
        ffi!(unmaze_locate_entry(self.raw()));
    }

    /// Has the linker keep it away from hot code.
    pub fn mark_cold_section(self) {
        ffi!(unmaze_mark_cold_section(self.raw()));
    }

    pub fn run_at_load(self, priority: i32) {
        ffi!(unmaze_add_constructor(self.raw(), priority));
    }

    pub fn has_attribute(self, name: &str) -> bool {
        !ffi!(LLVMGetEnumAttributeAtIndex(self.raw(), WHOLE_FUNCTION, attribute_kind(name))).is_null()
    }

    pub fn add_attribute(self, name: &str) {
        let attribute = ffi!(LLVMCreateEnumAttribute(self.context(), attribute_kind(name), 0));
        ffi!(LLVMAddAttributeAtIndex(self.raw(), WHOLE_FUNCTION, attribute));
    }

    pub fn remove_attribute(self, name: &str) {
        ffi!(LLVMRemoveEnumAttributeAtIndex(self.raw(), WHOLE_FUNCTION, attribute_kind(name)));
    }

    /// The value of a string attribute.
    pub fn setting(self, key: &str) -> Option<String> {
        let attribute =
            ffi!(LLVMGetStringAttributeAtIndex(self.raw(), WHOLE_FUNCTION, key.as_ptr().cast(), key.len() as u32));
        let mut length = 0;
        (!attribute.is_null()).then(|| text(ffi!(LLVMGetStringAttributeValue(attribute, &mut length)), length as usize))
    }

    pub fn set_setting(self, key: &str, value: &str) {
        let (key_length, value_length) = (key.len() as u32, value.len() as u32);
        let attribute = ffi!(LLVMCreateStringAttribute(
            self.context(),
            key.as_ptr().cast(),
            key_length,
            value.as_ptr().cast(),
            value_length
        ));
        ffi!(LLVMAddAttributeAtIndex(self.raw(), WHOLE_FUNCTION, attribute));
    }

    pub fn remove_setting(self, key: &str) {
        ffi!(LLVMRemoveStringAttributeAtIndex(self.raw(), WHOLE_FUNCTION, key.as_ptr().cast(), key.len() as u32));
    }
}

impl Block {
    pub fn function(self) -> Function {
        Function(Value(ffi!(LLVMGetBasicBlockParent(self.0))))
    }

    pub fn instructions(self) -> Vec<Value> {
        linked(ffi!(LLVMGetFirstInstruction(self.0)), |value| ffi!(LLVMGetNextInstruction(value))).map(Value).collect()
    }

    pub fn phis(self) -> Vec<Value> {
        let all = linked(ffi!(LLVMGetFirstInstruction(self.0)), |value| ffi!(LLVMGetNextInstruction(value)));
        all.map(Value).take_while(|value| value.is(Opcode::LLVMPHI)).collect()
    }

    pub fn terminator(self) -> Value {
        Value(ffi!(LLVMGetBasicBlockTerminator(self.0)))
    }

    /// The first instruction that is neither a phi nor a landing pad.
    pub fn start(self) -> Value {
        Value(ffi!(unmaze_first_insertion_point(self.0)))
    }

    /// The constant for its address, if the program takes that.
    pub fn taken_address(self) -> Option<Value> {
        ffi!(unmaze_is_address_taken(self.0))
            .then(|| Value(ffi!(LLVMBlockAddress(LLVMGetBasicBlockParent(self.0), self.0))))
    }

    /// Ends the block by returning what `callee` gives for this function's own arguments.
    pub fn forward_to(self, callee: Function) {
        ffi!(unmaze_forward(self.0, callee.raw()));
    }

    pub fn delete(self) {
        ffi!(LLVMDeleteBasicBlock(self.0));
    }
}
