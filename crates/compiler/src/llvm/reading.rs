//! What only lowering reads: constants, flags, orderings and the scopes of lines.

use super::*;
use llvm_sys::{bit_reader::LLVMParseBitcodeInContext2, core::*, debuginfo::*};
use std::ffi::CStr;

unsafe extern "C" {
    fn unmaze_constant_bytes(constant: LLVMValueRef, bytes: *mut u8);
    fn unmaze_array_data(array: LLVMValueRef, length: *mut usize) -> *const c_char;
    fn unmaze_scope_name(scope: LLVMMetadataRef, length: *mut usize) -> *const c_char;
    safe fn _exit(status: i32) -> !;
}

/// LLVM's scope of atomic operations that only signal handlers can tell from plain ones.
const SINGLE_THREAD: u32 = 0;

/// Ends clang at once, with success.
pub fn leave_clang() -> ! {
    _exit(0)
}

/// A line and column, or the head of a function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DebugLocation {
    pub line: u32,
    pub column: u32,
    pub scope: DebugScope,
    inlined_at: LLVMMetadataRef,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DebugScope(LLVMMetadataRef);

impl DebugLocation {
    fn maybe(raw: LLVMMetadataRef) -> Option<Self> {
        (!raw.is_null()).then(|| Self {
            line: ffi!(LLVMDILocationGetLine(raw)),
            column: ffi!(LLVMDILocationGetColumn(raw)),
            scope: DebugScope(ffi!(LLVMDILocationGetScope(raw))),
            inlined_at: ffi!(LLVMDILocationGetInlinedAt(raw)),
        })
    }

    pub fn inlined_at(self) -> Option<Self> {
        Self::maybe(self.inlined_at)
    }
}

impl DebugScope {
    pub fn function_name(self) -> String {
        let mut length = 0;
        text(ffi!(unmaze_scope_name(self.0, &mut length)), length)
    }

    /// The folder and the name of its file.
    pub fn file(self) -> Option<[String; 2]> {
        let (file, mut length) = (ffi!(LLVMDIScopeGetFile(self.0)), 0);
        (!file.is_null()).then(|| {
            let folder = text(ffi!(LLVMDIFileGetDirectory(file, &mut length)), length as usize);
            [folder, text(ffi!(LLVMDIFileGetFilename(file, &mut length)), length as usize)]
        })
    }
}

impl Module {
    /// Gives `read` the module that `bitcode` holds, which is gone afterwards. LLVM ends the process if it is damaged.
    pub fn with_parsed<T>(bitcode: &[u8], read: impl FnOnce(Self) -> T) -> Option<T> {
        let (context, mut module) = (ffi!(LLVMContextCreate()), std::ptr::null_mut());
        ffi!(LLVMContextSetDiscardValueNames(context, 1));
        let buffer = ffi!(LLVMCreateMemoryBufferWithMemoryRangeCopy(bitcode.as_ptr().cast(), bitcode.len(), UNNAMED));
        let result = (ffi!(LLVMParseBitcodeInContext2(context, buffer, &mut module)) == 0).then(|| read(Self(module)));
        ffi!(LLVMContextDispose(context));
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        result
    }

    /// Its aliases, and the functions that a resolver chooses.
    pub fn indirect_globals(self) -> Vec<Global> {
        let aliases = linked(ffi!(LLVMGetFirstGlobalAlias(self.0)), |alias| ffi!(LLVMGetNextGlobalAlias(alias)));
        let resolved = linked(ffi!(LLVMGetFirstGlobalIFunc(self.0)), |each| ffi!(LLVMGetNextGlobalIFunc(each)));
        aliases.chain(resolved).map(|raw| Global(Value(raw))).collect()
    }
}

impl Global {
    /// Whether this module defines it for the linker.
    pub fn is_defined(self) -> bool {
        ffi!(LLVMIsDeclaration(self.0.0)) == 0 && self.linkage() != Linkage::LLVMAvailableExternallyLinkage
    }

    /// Of a variable.
    pub fn is_thread_local(self) -> bool {
        ffi!(LLVMIsThreadLocal(self.0.0)) != 0
    }

    pub fn section(self) -> String {
        let name = ffi!(LLVMGetSection(self.0.0));
        if name.is_null() { String::new() } else { ffi!(CStr::from_ptr(name)).to_string_lossy().into_owned() }
    }
}

impl Function {
    pub fn debug_location(self) -> Option<DebugLocation> {
        let scope = ffi!(LLVMGetSubprogram(self.0.0));
        let (line, inlined_at) = (|| ffi!(LLVMDISubprogramGetLine(scope)), std::ptr::null_mut());
        (!scope.is_null()).then(|| DebugLocation { line: line(), column: 0, scope: DebugScope(scope), inlined_at })
    }
}

impl Value {
    pub fn kind(self) -> ValueKind {
        ffi!(LLVMGetValueKind(self.0))
    }

    /// Of an instruction or a constant expression.
    pub fn operation(self) -> Opcode {
        self.opcode().unwrap_or_else(|| ffi!(LLVMGetConstOpcode(self.0)))
    }

    /// Of a constant integer or float of `width` bits: its little-endian bytes.
    pub fn constant_bytes(self, width: u16) -> Vec<u8> {
        let mut bytes = vec![0; width.div_ceil(8).into()];
        ffi!(unmaze_constant_bytes(self.0, bytes.as_mut_ptr()));
        bytes
    }

    /// The bytes, if it is a constant array of plain numbers.
    pub fn array_data(&self) -> Option<&[u8]> {
        let mut length = 0;
        (self.kind() == ValueKind::LLVMConstantDataArrayValueKind).then(|| {
            let start = ffi!(unmaze_array_data(self.0, &mut length));
            ffi!(std::slice::from_raw_parts(start.cast(), length))
        })
    }

    /// Of a constant vector, array or structure. None if it is an expression.
    pub fn constant_member(self, index: u32) -> Option<Self> {
        Self::maybe(ffi!(LLVMGetAggregateElement(self.0, index)))
    }

    /// Of a block's address.
    pub fn addressed_block(self) -> Block {
        Block(ffi!(LLVMGetBlockAddressBasicBlock(self.0)))
    }

    /// Of an instruction.
    pub fn debug_location(self) -> Option<DebugLocation> {
        DebugLocation::maybe(ffi!(LLVMInstructionGetDebugLoc(self.0)))
    }

    /// Of an `add`, `sub`, `mul` or `shl`: its `nsw` and `nuw`.
    pub fn wrap_flags(self) -> [bool; 2] {
        [ffi!(LLVMGetNSW(self.0)) != 0, ffi!(LLVMGetNUW(self.0)) != 0]
    }

    /// Of a division or a right shift.
    pub fn is_exact(self) -> bool {
        ffi!(LLVMGetExact(self.0)) != 0
    }

    /// Of a load, a store, a fence or an `atomicrmw`.
    pub fn ordering(self) -> AtomicOrdering {
        ffi!(LLVMGetOrdering(self.0))
    }

    /// Of a `cmpxchg`: those on success and on failure.
    pub fn exchange_orderings(self) -> [AtomicOrdering; 2] {
        [ffi!(LLVMGetCmpXchgSuccessOrdering(self.0)), ffi!(LLVMGetCmpXchgFailureOrdering(self.0))]
    }

    /// Of a fence.
    pub fn is_for_signals(self) -> bool {
        ffi!(LLVMGetAtomicSyncScopeID(self.0)) == SINGLE_THREAD
    }

    /// Of inline assembly.
    pub fn has_intel_syntax(self) -> bool {
        ffi!(LLVMGetInlineAsmDialect(self.0)) == llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectIntel
    }

    /// Of a landing pad.
    pub fn is_cleanup(self) -> bool {
        ffi!(LLVMIsCleanup(self.0)) != 0
    }
}
