//! Types, and the constants of each.

use super::{TypeKind, Value};
use llvm_sys::{core::*, prelude::*};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Type(pub(super) LLVMTypeRef);

impl Type {
    pub fn kind(self) -> TypeKind {
        ffi!(LLVMGetTypeKind(self.0))
    }

    pub fn is_integer(self) -> bool {
        self.kind() == TypeKind::LLVMIntegerTypeKind
    }

    pub fn is_vector(self) -> bool {
        self.kind() == TypeKind::LLVMVectorTypeKind
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == TypeKind::LLVMPointerTypeKind
    }

    /// Whether it is a pointer into ordinary memory, not one relative to a segment.
    pub fn is_flat_pointer(self) -> bool {
        self.is_pointer() && ffi!(LLVMGetPointerAddressSpace(self.0)) == 0
    }

    /// Whether it is `float` or `double`.
    pub fn is_ordinary_float(self) -> bool {
        matches!(self.kind(), TypeKind::LLVMFloatTypeKind | TypeKind::LLVMDoubleTypeKind)
    }

    /// Of an integer type.
    pub fn width(self) -> u32 {
        ffi!(LLVMGetIntTypeWidth(self.0))
    }

    /// Of a vector or an array.
    pub fn element(self) -> Self {
        Self(ffi!(LLVMGetElementType(self.0)))
    }

    /// A vector's element, or the type itself.
    pub fn scalar(self) -> Self {
        if self.is_vector() { self.element() } else { self }
    }

    /// The number of elements or fields of a vector, an array or a structure.
    pub fn members(self) -> u64 {
        match self.kind() {
            TypeKind::LLVMVectorTypeKind => ffi!(LLVMGetVectorSize(self.0)).into(),
            TypeKind::LLVMArrayTypeKind => ffi!(LLVMGetArrayLength2(self.0)),
            TypeKind::LLVMStructTypeKind => ffi!(LLVMCountStructElementTypes(self.0)).into(),
            _ => 0,
        }
    }

    /// The type of one of those members.
    pub fn member(self, index: u32) -> Self {
        match self.kind() {
            TypeKind::LLVMStructTypeKind => Self(ffi!(LLVMStructGetTypeAtIndex(self.0, index))),
            _ => self.element(),
        }
    }

    /// A function type that returns this type.
    pub fn function(self, parameters: &[Self]) -> Self {
        Self(ffi!(LLVMFunctionType(self.0, parameters.as_ptr().cast_mut().cast(), parameters.len() as u32, 0)))
    }

    pub fn array(self, length: u64) -> Self {
        Self(ffi!(LLVMArrayType2(self.0, length)))
    }

    /// Of a function type.
    pub fn result(self) -> Self {
        Self(ffi!(LLVMGetReturnType(self.0)))
    }

    /// The fixed parameters of a function type.
    pub fn parameters(self) -> Vec<Self> {
        let mut parameters = vec![self; ffi!(LLVMCountParamTypes(self.0)) as usize];
        ffi!(LLVMGetParamTypes(self.0, parameters.as_mut_ptr().cast()));
        parameters
    }

    /// Of a function type.
    pub fn is_variadic(self) -> bool {
        ffi!(LLVMIsFunctionVarArg(self.0)) != 0
    }

    pub fn zero(self) -> Value {
        Value(ffi!(LLVMConstNull(self.0)))
    }

    /// Of an integer type.
    pub fn all_ones(self) -> Value {
        Value(ffi!(LLVMConstAllOnes(self.0)))
    }

    /// Of an integer type: as many low bits of `value` as it holds.
    pub fn constant(self, value: u64) -> Value {
        Value(ffi!(LLVMConstIntOfArbitraryPrecision(self.0, 1, &value)))
    }
}
