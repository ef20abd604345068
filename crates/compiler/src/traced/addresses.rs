//! Follows `getelementptr`.

use super::{Tracer, nodes::Labelled};
use crate::llvm::{Opcode, TypeKind, Value};
use unmaze_abi::{hooks::Hook, op::BinaryOp};

/// Whether it is a cell of a table: an address with one variable index, that is only loaded from, and at once.
fn is_cell(address: Value) -> bool {
    address.is(Opcode::LLVMGetElementPtr)
        && address.ty().is_flat_pointer()
        && address.operands().skip(1).filter(|index| index.as_signed().is_none()).count() == 1
        && address.users().all(|user| user.is(Opcode::LLVMLoad) && user.block() == address.block())
}

/// Whether it only widens the index of a cell. That can keep its narrow label, which the cell's hook extends if it has to.
pub fn only_widens_index(value: Value) -> bool {
    (value.is(Opcode::LLVMZExt) || value.is(Opcode::LLVMSExt))
        && value.ty().is_integer()
        && value.ty().width() == 64
        && value.users().all(is_cell)
}

impl Tracer<'_> {
    /// The label of the current address, by the data layout.
    pub(super) fn follow_address(&mut self) -> Option<Vec<Value>> {
        let instruction = self.current;
        if !instruction.ty().is_flat_pointer() {
            return None;
        }
        let (mut steps, mut fixed) = (Vec::new(), 0u64);
        let mut ty = instruction.indexed_type();
        for (position, index) in instruction.operands().skip(1).enumerate() {
            if position > 0 && ty.kind() == TypeKind::LLVMStructTypeKind {
                let field = index.as_unsigned()? as u32;
                fixed = fixed.wrapping_add(self.module.field_offset(ty, field));
                ty = ty.member(field);
                continue;
            }
            ty = if position > 0 { ty.element() } else { ty };
            match index.as_signed() {
                Some(count) => fixed = fixed.wrapping_add((count as u64).wrapping_mul(self.module.size_of(ty))),
                None if index.ty().width() <= 64 => steps.push((index, self.module.size_of(ty))),
                None => return None,
            }
        }
        // A load or a store works out the constant distance from the label's value by itself.
        let is_accessed =
            |user: Value| user.is(Opcode::LLVMLoad) || user.is(Opcode::LLVMStore) && user.operand(0) != instruction;
        let needs_fixed = fixed != 0 && !instruction.users().all(is_accessed);
        if steps.is_empty() && !needs_fixed {
            return Some(self.labels_of(instruction.operand(0)));
        }
        if let [(index, scale)] = steps[..]
            && is_cell(instruction)
        {
            let is_unsigned = self.runtime.number(index.is(Opcode::LLVMZExt));
            let (base, index) = (self.leaf(instruction.operand(0), 0), self.leaf(index, 0));
            let count = self.slow.resize_signed(index.bits, 64);
            let arguments = [base.label, index.label, base.bits, count, self.runtime.number(scale), is_unsigned];
            return Some(vec![self.runtime.call(&self.slow, Hook::Cell, &arguments)]);
        }

        let mut address = self.leaf(instruction.operand(0), 0);
        let result = self.leaf(instruction, 0).bits;
        for (position, &(index, scale)) in steps.iter().enumerate() {
            let index = self.leaf(index, 0);
            let (count, scale) = (self.slow.resize_signed(index.bits, 64), self.runtime.number(scale));
            let bits = if position + 1 == steps.len() && fixed == 0 {
                result
            } else {
                self.slow.binary(Opcode::LLVMAdd, address.bits, self.slow.binary(Opcode::LLVMMul, count, scale))
            };
            address = if address.label == self.concrete && index.label == self.concrete {
                self.unlabelled(bits)
            } else {
                let arguments = [address.label, index.label, address.bits, count, scale, bits];
                Labelled { bits, label: self.runtime.call(&self.slow, Hook::Index, &arguments) }
            };
        }
        if needs_fixed {
            address = self.binary_giving(BinaryOp::Add, address, self.constant(address, fixed), result);
        }
        Some(vec![address.label])
    }
}
