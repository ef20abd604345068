//! Flattens a type into its scalars: vector lanes, array elements and structure fields.

use crate::llvm::{Builder, Module, Type, TypeKind, Value};
use rustc_hash::FxHashMap;
use std::{ops::Range, rc::Rc};

/// A value with more scalars than this is not followed.
const MAX_LEAVES: usize = 256;
/// Nor is an integer that is wider than a node can say.
const MAX_WIDTH: u64 = u16::MAX as u64;

pub struct Leaf {
    /// The members to take, from the outside in.
    path: Vec<u32>,
    pub width: u32,
    /// Where it lies in memory, in bytes. Lanes that are packed within bytes have no such place.
    pub offset: Option<u64>,
}

impl Leaf {
    /// This leaf of `whole`, as an integer.
    pub fn bits(&self, builder: &Builder, whole: Value) -> Value {
        builder.bits(self.path.iter().fold(whole, |value, &index| builder.member(value, index)))
    }
}

pub struct Layouts {
    module: Module,
    known: FxHashMap<Type, Rc<[Leaf]>>,
}

impl Layouts {
    pub fn new(module: Module) -> Self {
        Self { module, known: FxHashMap::default() }
    }

    /// The leaves of a type. One that is not followed has none.
    pub fn of(&mut self, ty: Type) -> Rc<[Leaf]> {
        let module = self.module;
        let flatten = || {
            let mut leaves = Vec::new();
            if collect(module, ty, &mut Vec::new(), Some(0), &mut leaves).is_none() {
                leaves.clear();
            }
            leaves.into()
        };
        self.known.entry(ty).or_insert_with(flatten).clone()
    }

    /// Which of the leaves of `ty` belong to the member at `path`.
    pub fn within(&mut self, ty: Type, path: &[u32]) -> Range<usize> {
        let leaves = self.of(ty);
        let first = leaves.partition_point(|leaf| leaf.path.as_slice() < path);
        first..first + leaves[first..].iter().take_while(|leaf| leaf.path.starts_with(path)).count()
    }

    pub fn widths(&mut self, types: &[Type]) -> Vec<u32> {
        types.iter().flat_map(|&ty| self.of(ty).iter().map(|leaf| leaf.width).collect::<Vec<_>>()).collect()
    }
}

fn collect(module: Module, ty: Type, path: &mut Vec<u32>, offset: Option<u64>, leaves: &mut Vec<Leaf>) -> Option<()> {
    use TypeKind::*;
    match ty.kind() {
        LLVMIntegerTypeKind | LLVMPointerTypeKind | LLVMHalfTypeKind | LLVMBFloatTypeKind | LLVMFloatTypeKind
        | LLVMDoubleTypeKind | LLVMX86_FP80TypeKind | LLVMFP128TypeKind => {
            let width = module.bits_of(ty);
            leaves.push(Leaf { path: path.clone(), width: width as u32, offset });
            (leaves.len() <= MAX_LEAVES && width <= MAX_WIDTH).then_some(())
        }
        LLVMVectorTypeKind | LLVMArrayTypeKind | LLVMStructTypeKind if ty.members() <= MAX_LEAVES as u64 => {
            for index in 0..ty.members() as u32 {
                let member = ty.member(index);
                let place = match ty.kind() {
                    LLVMStructTypeKind => Some(module.field_offset(ty, index)),
                    LLVMArrayTypeKind => Some(module.size_of(member) * u64::from(index)),
                    _ => Some(module.bits_of(member))
                        .filter(|bits| bits % 8 == 0)
                        .map(|bits| bits / 8 * u64::from(index)),
                };
                path.push(index);
                collect(module, member, path, offset.zip(place).map(|(outer, inner)| outer + inner), leaves)?;
                path.pop();
            }
            Some(())
        }
        _ => None,
    }
}
