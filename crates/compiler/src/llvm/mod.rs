//! Copyable handles on LLVM's objects, with just the operations that the plugin needs.
//!
//! All `unsafe` of the plugin is here. A handle is valid while clang runs our pass on its module;
//! an operation that is meant for one kind of value says so, and callers test the kind first.

/// Calls LLVM.
macro_rules! ffi {
    ($call:expr) => {{
        // SAFETY: the arguments are handles of the module that clang lent us, of the kinds that
        // the function expects, or pointers to live Rust values with their lengths.
        unsafe { $call }
    }};
}

mod analysis;
mod builder;
mod function;
mod module;
mod reading;
mod special_cases;
mod types;
mod value;

pub use builder::Builder;
pub use function::{Block, Function};
pub use llvm_sys::{
    LLVMAtomicOrdering as AtomicOrdering, LLVMAtomicRMWBinOp as AtomicOp, LLVMIntPredicate as IntPredicate,
    LLVMLinkage as Linkage, LLVMOpcode as Opcode, LLVMRealPredicate as FloatPredicate, LLVMTypeKind as TypeKind,
    LLVMValueKind as ValueKind,
};
pub use module::{Global, Module};
pub use reading::{DebugLocation, DebugScope, leave_clang};
pub use special_cases::SpecialCases;
pub use types::Type;
pub use value::Value;

use llvm_sys::prelude::*;
use std::ffi::{c_char, c_void};

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo([*const c_void; 5]);

pub type ModuleAction = extern "C" fn(Module);

/// Describes a plugin that runs `at_start` before the optimiser and `at_end` after it.
pub fn plugin_info(at_start: ModuleAction, at_end: ModuleAction) -> PluginInfo {
    let mut info = PluginInfo([std::ptr::null(); 5]);
    ffi!(unmaze_plugin_info(&mut info, at_start, at_end));
    info
}

unsafe extern "C" {
    fn unmaze_plugin_info(info: *mut PluginInfo, at_start: ModuleAction, at_end: ModuleAction);
    fn unmaze_clone_function(function: LLVMValueRef) -> LLVMValueRef;
    fn unmaze_split_before(instruction: LLVMValueRef) -> LLVMBasicBlockRef;
    fn unmaze_split_edge(terminator: LLVMValueRef, successor: u32) -> LLVMBasicBlockRef;
    fn unmaze_has_one_predecessor(block: LLVMBasicBlockRef) -> bool;
    fn unmaze_is_address_taken(block: LLVMBasicBlockRef) -> bool;
    fn unmaze_first_insertion_point(block: LLVMBasicBlockRef) -> LLVMValueRef;
    fn unmaze_move_before(instruction: LLVMValueRef, next: LLVMValueRef);
    fn unmaze_drop_poison_flags(instruction: LLVMValueRef);
    fn unmaze_binds_locally(global: LLVMValueRef) -> bool;
    fn unmaze_forward(block: LLVMBasicBlockRef, callee: LLVMValueRef);
    fn unmaze_retain(module: LLVMModuleRef, globals: *const LLVMValueRef, count: usize, from_linker_too: bool);
    fn unmaze_add_constructor(function: LLVMValueRef, priority: i32);
    fn unmaze_skip_variable_tracking(module: LLVMModuleRef);
    fn unmaze_locate_entry(function: LLVMValueRef);
    fn unmaze_unit_path(function: LLVMValueRef, length: *mut usize) -> *const c_char;
    fn unmaze_mark_cold_section(function: LLVMValueRef);
    fn unmaze_fail(module: LLVMModuleRef, message: *const c_char);
    fn unmaze_make_resumable(calls: *const LLVMValueRef, count: usize) -> LLVMValueRef;
}

const UNNAMED: *const c_char = c"".as_ptr();

/// Copies a string that LLVM owns.
fn text(start: *const c_char, length: usize) -> String {
    if start.is_null() {
        return String::new();
    }
    String::from_utf8_lossy(ffi!(std::slice::from_raw_parts(start.cast(), length))).into_owned()
}

/// Walks one of LLVM's linked lists, which end in null.
fn linked<T>(first: *mut T, next: impl Fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |node: *mut T| (!node.is_null()).then_some(node);
    std::iter::successors(present(first), move |&node| present(next(node)))
}
