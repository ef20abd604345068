//! Runs a copy of some instructions early, with their stores kept in values.

use super::is_scalar;
use crate::{
    llvm::{Block, Builder, Module, Opcode, Type, Value},
    survey::SITE_MARK,
};
use rustc_hash::FxHashMap;

/// A place in memory that a region loads or stores, which is the same all through it.
#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    base: Value,
    offset: i64,
    pub ty: Type,
}

impl Cell {
    pub fn of(access: Value) -> Option<Self> {
        let (address, ty) =
            access.plain_access().filter(|(address, ty)| address.ty().is_flat_pointer() && is_scalar(*ty))?;
        let (base, offset) = access.base_and_offset(address);
        Some(Self { base, offset, ty })
    }

    pub fn at(address: Value, ty: Type) -> Self {
        Self { base: address, offset: 0, ty }
    }

    /// The cell of an access in `blocks`, if it can be read before them. The accesses of `proven`
    /// are sure to be made on the way through.
    pub fn fixed(access: Value, blocks: &[Block], proven: &[Value]) -> Option<Self> {
        let cell =
            Self::of(access).filter(|cell| cell.base.opcode().is_none() || !blocks.contains(&cell.base.block()))?;
        (access.is_always_readable() || proven.iter().any(|&access| Self::of(access) == Some(cell))).then_some(cell)
    }

    /// Whether no access at a computed `address` can touch it.
    pub fn is_out_of_reach(&self, address: Value) -> bool {
        let is_direct = |user: Value| {
            user.plain_access().is_some() && !(user.is(Opcode::LLVMStore) && user.operand(0) == self.base)
        };
        let object = address.underlying_object();
        self.base.is(Opcode::LLVMAlloca) && self.base.users().all(is_direct)
            || self.base.is_own_object() && object.is_own_object() && object != self.base
    }

    pub fn address(&self, builder: &Builder) -> Value {
        builder.offset(self.base, self.offset as u64)
    }

    fn is_apart_from(&self, other: &Self, module: Module) -> bool {
        let end = |cell: &Self| cell.offset.saturating_add(module.size_of(cell.ty) as i64);
        if self.base == other.base {
            return end(self) <= other.offset || end(other) <= self.offset;
        }
        self.base.is_own_object() && other.base.is_own_object()
    }
}

/// The cells that `body` stores to, if all of it can run early. It lies in `blocks`, and the
/// accesses of `proven` are sure to be made on the way through those.
pub fn stored_cells(module: Module, blocks: &[Block], body: &[Value], proven: &[Value]) -> Option<Vec<Cell>> {
    let (mut stored, mut accessed) = (Vec::new(), Vec::new());
    for &instruction in body {
        if instruction.can_run_early() {
            continue;
        }
        let cell = Cell::fixed(instruction, blocks, proven)?;
        accessed.push(cell);
        if instruction.is(Opcode::LLVMStore) && !stored.contains(&cell) {
            stored.push(cell);
        }
    }
    let is_distinct = |cell: &Cell| accessed.iter().all(|other| other == cell || other.is_apart_from(cell, module));
    stored.iter().all(is_distinct).then_some(stored)
}

pub struct Speculation<'a> {
    builder: &'a Builder,
    cells: &'a [Cell],
    /// What each of the cells would hold by now.
    pub contents: Vec<Value>,
    copies: FxHashMap<Value, Value>,
}

impl<'a> Speculation<'a> {
    pub fn new(builder: &'a Builder, cells: &'a [Cell]) -> Self {
        let contents = cells.iter().map(|cell| builder.load(cell.ty, cell.address(builder))).collect();
        Self { builder, cells, contents, copies: FxHashMap::default() }
    }

    /// What stands for a value in the copy.
    pub fn value(&self, original: Value) -> Value {
        self.copies.get(&original).copied().unwrap_or(original)
    }

    pub fn define(&mut self, original: Value, copy: Value) {
        self.copies.insert(original, copy);
    }

    /// Gives `value` to the cell that a store writes.
    pub fn overwrite(&mut self, store: Value, value: Value) {
        let cell = Cell::of(store);
        if let Some(index) = self.cells.iter().position(|&known| Some(known) == cell) {
            self.contents[index] = value;
        }
    }

    /// Writes a copy of an instruction that touches no memory, with other operands.
    pub fn copy_with(&self, instruction: Value, operands: &[Value]) -> Value {
        let copy = self.builder.copy(instruction, SITE_MARK);
        operands.iter().zip(0..).for_each(|(&operand, index)| copy.set_operand(index, operand));
        copy
    }

    /// Copies an instruction that runs if `condition` holds, or always.
    pub fn run(&mut self, instruction: Value, condition: Option<Value>) {
        let cell = Cell::of(instruction);
        let stored = self.cells.iter().position(|&known| Some(known) == cell);
        let copy = match (cell, stored) {
            (_, Some(index)) if instruction.is(Opcode::LLVMStore) => {
                let (new, old) = (self.value(instruction.operand(0)), self.contents[index]);
                self.contents[index] = condition.map_or(new, |condition| self.builder.select(condition, new, old));
                return;
            }
            (_, Some(index)) => self.contents[index],
            (Some(cell), None) => self.builder.load(cell.ty, cell.address(self.builder)),
            (None, None) => self
                .copy_with(instruction, &instruction.operands().map(|operand| self.value(operand)).collect::<Vec<_>>()),
        };
        self.define(instruction, copy);
    }
}
