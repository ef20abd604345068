//! Modules: their data layout, their globals and their metadata.

use super::*;
use llvm_sys::{
    LLVMVisibility, analysis::*, bit_writer::LLVMWriteBitcodeToMemoryBuffer, comdat::*, core::*, target::*,
};
use std::ffi::{CStr, CString};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Module(pub(super) LLVMModuleRef);

/// A global variable or a function.
#[derive(Clone, Copy)]
pub struct Global(pub Value);

pub(super) fn c_string(name: &str) -> CString {
    CString::new(name.replace('\0', "")).unwrap_or_default()
}

impl Module {
    pub(super) fn context(self) -> LLVMContextRef {
        ffi!(LLVMGetModuleContext(self.0))
    }

    fn layout(self) -> LLVMTargetDataRef {
        ffi!(LLVMGetModuleDataLayout(self.0))
    }

    pub fn triple(self) -> String {
        ffi!(CStr::from_ptr(LLVMGetTarget(self.0))).to_string_lossy().into_owned()
    }

    pub fn source_path(self) -> String {
        let mut length = 0;
        text(ffi!(LLVMGetSourceFileName(self.0, &mut length)), length)
    }

    pub fn functions(self) -> Vec<Function> {
        let all = linked(ffi!(LLVMGetFirstFunction(self.0)), |function| ffi!(LLVMGetNextFunction(function)));
        all.map(|function| Function(Value(function))).collect()
    }

    /// Its variables.
    pub fn globals(self) -> Vec<Global> {
        let all = linked(ffi!(LLVMGetFirstGlobal(self.0)), |global| ffi!(LLVMGetNextGlobal(global)));
        all.map(|global| Global(Value(global))).collect()
    }

    pub fn bitcode(self) -> Vec<u8> {
        let buffer = ffi!(LLVMWriteBitcodeToMemoryBuffer(self.0));
        let bytes =
            ffi!(std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer))).to_vec();
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        bytes
    }

    /// Ends the process, with a report, if the module is malformed.
    pub fn verify(self) {
        ffi!(LLVMVerifyModule(self.0, LLVMVerifierFailureAction::LLVMAbortProcessAction, std::ptr::null_mut()));
    }

    /// Has clang print an error, and fail.
    pub fn fail(self, message: &str) {
        ffi!(unmaze_fail(self.0, c_string(message).as_ptr()));
    }

    /// Spares the code generator a pass, unless the module describes its variables for a debugger.
    pub fn skip_variable_tracking(self) {
        ffi!(unmaze_skip_variable_tracking(self.0));
    }

    /// Removes the local functions and variables that nothing leads to. Handles on them are then invalid.
    pub fn drop_unused(self) {
        use llvm_sys::transforms::pass_builder::*;
        let options = ffi!(LLVMCreatePassBuilderOptions());
        ffi!(LLVMRunPasses(self.0, c"globaldce".as_ptr(), std::ptr::null_mut(), options));
        ffi!(LLVMDisposePassBuilderOptions(options));
    }

    pub fn int(self, width: u32) -> Type {
        Type(ffi!(LLVMIntTypeInContext(self.context(), width)))
    }

    pub fn pointer(self) -> Type {
        Type(ffi!(LLVMPointerTypeInContext(self.context(), 0)))
    }

    pub fn void(self) -> Type {
        Type(ffi!(LLVMVoidTypeInContext(self.context())))
    }

    /// The bits of a value of a sized type.
    pub fn bits_of(self, ty: Type) -> u64 {
        ffi!(LLVMSizeOfTypeInBits(self.layout(), ty.0))
    }

    /// The distance between two of a sized type in an array.
    pub fn size_of(self, ty: Type) -> u64 {
        ffi!(LLVMABISizeOfType(self.layout(), ty.0))
    }

    pub fn alignment_of(self, ty: Type) -> u64 {
        ffi!(LLVMABIAlignmentOfType(self.layout(), ty.0)).into()
    }

    pub fn field_offset(self, structure: Type, field: u32) -> u64 {
        ffi!(LLVMOffsetOfElement(self.layout(), structure.0, field))
    }

    pub fn bytes(self, bytes: &[u8]) -> Value {
        Value(ffi!(LLVMConstStringInContext2(self.context(), bytes.as_ptr().cast(), bytes.len(), 1)))
    }

    /// A constant structure with no padding.
    pub fn packed(self, fields: &[Value]) -> Value {
        Value(ffi!(LLVMConstStructInContext(self.context(), fields.as_ptr().cast_mut().cast(), fields.len() as u32, 1)))
    }

    /// The constant 32-bit distance from one global to another.
    pub fn distance(self, from: Global, to: Global) -> Value {
        let address = |global: Global| ffi!(LLVMConstPtrToInt(global.0.0, self.int(64).0));
        Value(ffi!(LLVMConstTrunc(LLVMConstSub(address(to), address(from)), self.int(32).0)))
    }

    pub fn find_global(self, name: &str) -> Option<Global> {
        Value::maybe(ffi!(LLVMGetNamedGlobal(self.0, c_string(name).as_ptr()))).map(Global)
    }

    pub fn find_function(self, name: &str) -> Option<Function> {
        Value::maybe(ffi!(LLVMGetNamedFunction(self.0, c_string(name).as_ptr()))).map(Function)
    }

    pub fn add_global(self, name: &str, ty: Type, linkage: Linkage) -> Global {
        let global = Global(Value(ffi!(LLVMAddGlobal(self.0, ty.0, c_string(name).as_ptr()))));
        global.set_linkage(linkage);
        global
    }

    /// The function of that name, declared first if the module lacks it.
    pub fn function(self, name: &str, ty: Type, linkage: Linkage) -> Function {
        let name = c_string(name);
        Function(Value::maybe(ffi!(LLVMGetNamedFunction(self.0, name.as_ptr()))).unwrap_or_else(|| {
            let function = Value(ffi!(LLVMAddFunction(self.0, name.as_ptr(), ty.0)));
            Global(function).set_linkage(linkage);
            function
        }))
    }

    /// Keeps the optimiser from removing globals that nothing refers to.
    pub fn keep_from_optimiser(self, globals: &[Global]) {
        self.retain(globals, false);
    }

    /// Keeps the linker from removing them, too.
    pub fn keep_from_linker(self, globals: &[Global]) {
        self.retain(globals, true);
    }

    fn retain(self, globals: &[Global], from_linker_too: bool) {
        let raw: Vec<_> = globals.iter().map(|global| global.0.0).collect();
        ffi!(unmaze_retain(self.0, raw.as_ptr(), raw.len(), from_linker_too));
    }

    fn metadata_kind(self, name: &str) -> u32 {
        ffi!(LLVMGetMDKindIDInContext(self.context(), name.as_ptr().cast(), name.len() as u32))
    }

    fn node(self, prefix: Option<&str>, values: &[Value]) -> LLVMMetadataRef {
        let prefix = prefix.map(|text| ffi!(LLVMMDStringInContext2(self.context(), text.as_ptr().cast(), text.len())));
        let values = values.iter().map(|value| ffi!(LLVMValueAsMetadata(value.0)));
        let mut operands: Vec<_> = prefix.into_iter().chain(values).collect();
        ffi!(LLVMMDNodeInContext2(self.context(), operands.as_mut_ptr(), operands.len()))
    }

    fn attach(self, instruction: Value, kind: &str, node: LLVMMetadataRef) {
        ffi!(LLVMSetMetadata(instruction.0, self.metadata_kind(kind), LLVMMetadataAsValue(self.context(), node)));
    }

    /// Attaches metadata with these constants to an instruction. Copies of it have that too.
    pub fn mark(self, instruction: Value, kind: &str, values: &[Value]) {
        self.attach(instruction, kind, self.node(None, values));
    }

    /// The first constant of that metadata.
    pub fn marked_number(self, instruction: Value, kind: &str) -> Option<u64> {
        Value::maybe(ffi!(LLVMGetMetadata(instruction.0, self.metadata_kind(kind))))?.operand(0).as_unsigned()
    }

    pub fn is_marked(self, instruction: Value, kind: &str) -> bool {
        !ffi!(LLVMGetMetadata(instruction.0, self.metadata_kind(kind))).is_null()
    }

    /// Tells the code generator that a conditional branch is seldom true.
    pub fn mark_unlikely(self, branch: Value) {
        let weights = [1, 1000].map(|weight| self.int(32).constant(weight));
        self.attach(branch, "prof", self.node(Some("branch_weights"), &weights));
    }

    /// Has the linker keep `global` exactly when it keeps `owner`.
    pub fn associate(self, global: Global, owner: Global) {
        ffi!(LLVMGlobalSetMetadata(global.0.0, self.metadata_kind("associated"), self.node(None, &[owner.0])));
    }

    /// Puts a global into the comdat of that name.
    pub fn set_comdat(self, global: Global, name: &str) {
        ffi!(LLVMSetComdat(global.0.0, LLVMGetOrInsertComdat(self.0, c_string(name).as_ptr())));
    }
}

impl Global {
    pub fn linkage(self) -> Linkage {
        ffi!(LLVMGetLinkage(self.0.0))
    }

    pub fn set_linkage(self, linkage: Linkage) {
        ffi!(LLVMSetLinkage(self.0.0, linkage));
    }

    pub fn is_local(self) -> bool {
        matches!(self.linkage(), Linkage::LLVMInternalLinkage | Linkage::LLVMPrivateLinkage)
    }

    pub fn is_external(self) -> bool {
        self.linkage() == Linkage::LLVMExternalLinkage
    }

    pub fn content_type(self) -> Type {
        Type(ffi!(LLVMGlobalGetValueType(self.0.0)))
    }

    /// Of a variable: whether it is defined here, once for all threads, in no special place.
    pub fn is_ordinary_definition(self) -> bool {
        let has_section = ffi!(LLVMGetSection(self.0.0).as_ref()).is_some_and(|&first| first != 0);
        ffi!(LLVMIsDeclaration(self.0.0) | LLVMIsThreadLocal(self.0.0)) == 0
            && !has_section
            && self.0.ty().is_flat_pointer()
    }

    /// Gives it an address that no other global shares.
    pub fn keep_distinct(self) {
        ffi!(LLVMSetUnnamedAddress(self.0.0, llvm_sys::LLVMUnnamedAddr::LLVMNoUnnamedAddr));
    }

    pub fn rename(self, name: &str) {
        ffi!(LLVMSetValueName2(self.0.0, name.as_ptr().cast(), name.len()));
    }

    pub fn hide(self) {
        ffi!(LLVMSetVisibility(self.0.0, LLVMVisibility::LLVMHiddenVisibility));
    }

    /// Puts it into the comdat of `owner`, if that has one.
    pub fn join_comdat_of(self, owner: Self) {
        ffi!(LLVMSetComdat(self.0.0, LLVMGetComdat(owner.0.0)));
    }

    pub fn place(self, section: &str, alignment: u32) {
        ffi!(LLVMSetSection(self.0.0, c_string(section).as_ptr()));
        self.align(alignment);
    }

    pub fn align(self, alignment: u32) {
        ffi!(LLVMSetAlignment(self.0.0, alignment));
    }

    /// Of a variable.
    pub fn initialise(self, value: Value) {
        ffi!(LLVMSetInitializer(self.0.0, value.0));
    }

    /// Of a variable.
    pub fn initialise_constant(self, value: Value) {
        self.initialise(value);
        ffi!(LLVMSetGlobalConstant(self.0.0, 1));
    }
}
