//! Variables, addresses, loads, stores and atomic operations.

use super::{Leaves, Lowered, function::Lowering, unsupported};
use crate::llvm::{AtomicOp, AtomicOrdering, Opcode, Type, Value};
use unmaze_ir::{ADDRESS_WIDTH, BinaryOp, Op, Operand, Order, Update, Width, names};

/// What `-fsanitize=function` looks for in the code before a function.
const FUNCTION_SIGNATURE: u64 = 0xc105_cafe;

fn order(ordering: AtomicOrdering) -> Option<Order> {
    use AtomicOrdering::*;
    Some(match ordering {
        LLVMAtomicOrderingNotAtomic => return None,
        LLVMAtomicOrderingUnordered | LLVMAtomicOrderingMonotonic => Order::Relaxed,
        LLVMAtomicOrderingAcquire => Order::Acquire,
        LLVMAtomicOrderingRelease => Order::Release,
        LLVMAtomicOrderingAcquireRelease => Order::AcquireRelease,
        LLVMAtomicOrderingSequentiallyConsistent => Order::Sequential,
    })
}

fn update(op: AtomicOp, width: Width) -> Lowered<Update> {
    use AtomicOp::*;
    Ok(match op {
        LLVMAtomicRMWBinOpXchg => Update::Replace,
        LLVMAtomicRMWBinOpAdd => Update::Add,
        LLVMAtomicRMWBinOpSub => Update::Sub,
        LLVMAtomicRMWBinOpAnd => Update::And,
        LLVMAtomicRMWBinOpNand => Update::Nand,
        LLVMAtomicRMWBinOpOr => Update::Or,
        LLVMAtomicRMWBinOpXor => Update::Xor,
        LLVMAtomicRMWBinOpMax => Update::SignedMax,
        LLVMAtomicRMWBinOpMin => Update::SignedMin,
        LLVMAtomicRMWBinOpUMax => Update::UnsignedMax,
        LLVMAtomicRMWBinOpUMin => Update::UnsignedMin,
        LLVMAtomicRMWBinOpFAdd if matches!(width, 32 | 64) => Update::FloatAdd,
        LLVMAtomicRMWBinOpFSub if matches!(width, 32 | 64) => Update::FloatSub,
        _ => {
            return unsupported(format!(
                "the atomic operation {}",
                format!("{op:?}").trim_start_matches("LLVMAtomicRMWBinOp")
            ));
        }
    })
}

fn marks_lifetime(user: Value) -> bool {
    user.is_call() && user.callee().as_function().is_some_and(|callee| callee.name().starts_with("llvm.lifetime."))
}

impl Lowering<'_> {
    pub fn allocate(&mut self, slot: Value) -> Lowered<Leaves> {
        let each = self.unit.source.size_of(slot.allocated_type());
        let count = self.scalar(slot.operand(0))?;
        let Some(count) = self.code.as_number(count) else {
            let count = self.code.resize(count, false, ADDRESS_WIDTH);
            let size = if each == 1 { count } else { self.code.with(BinaryOp::Mul, count, each) };
            return Ok(vec![self.code.compute(ADDRESS_WIDTH, |to| Op::Allocate { to, size })]);
        };
        let bytes = count.saturating_mul(each);
        let Some(registers) = self.only_use(slot, bytes).and_then(|ty| self.registers_for(ty).ok()) else {
            return Ok(vec![self.code.allocate(bytes)]);
        };
        self.variables.insert(slot, registers);
        self.mark_lifetime(slot, true)
    }

    /// The one type as which a slot is loaded and stored, if nothing else is done with its address.
    fn only_use(&self, slot: Value, bytes: u64) -> Option<Type> {
        let mut found = None;
        for user in slot.users().filter(|&user| !marks_lifetime(user)) {
            let ty = match user.opcode()? {
                Opcode::LLVMLoad => user.ty(),
                Opcode::LLVMStore if user.operand(0) != slot => user.operand(0).ty(),
                _ => return None,
            };
            if *found.get_or_insert(ty) != ty || self.unit.source.size_of(ty) > bytes {
                return None;
            }
        }
        found.or(Some(self.unit.source.void()))
    }

    pub fn mark_lifetime(&mut self, slot: Value, begins: bool) -> Lowered<Leaves> {
        if let Some(registers) = self.variables.get(&slot) {
            for &to in registers.iter().filter(|_| begins) {
                let a = self.code.undefined(self.code.width(to.into()));
                self.code.push(Op::Copy { to, a });
            }
        } else if slot.is(Opcode::LLVMAlloca) {
            let address = self.scalar(slot)?;
            self.perform(if begins { names::SCOPE_BEGIN } else { names::SCOPE_END }, &[address]);
        }
        Ok(Vec::new())
    }

    pub fn address(&mut self, value: Value) -> Lowered<Leaves> {
        if self.lane_width(value.ty()) != ADDRESS_WIDTH {
            return unsupported("a narrow pointer");
        }
        let (steps, bases) = (self.unit.steps(value), self.leaves(value.operand(0))?);
        let mut addresses: Leaves = bases.into_iter().cycle().take(value.ty().members().max(1) as usize).collect();
        for (index, scale) in steps.variable {
            for (address, &index) in addresses.iter_mut().zip(self.leaves(index)?.iter().cycle()) {
                let index = self.code.resize(index, true, ADDRESS_WIDTH);
                *address = self.code.offset(*address, index, scale);
            }
        }
        Ok(addresses.into_iter().map(|address| self.code.advance(address, steps.fixed)).collect())
    }

    pub fn pointer(&mut self, value: Value) -> Lowered<Operand> {
        if value.ty().is_flat_pointer() { self.scalar(value) } else { unsupported("an access relative to a segment") }
    }

    /// The offset and the width of each part in which a type lies in memory.
    fn parts(&mut self, ty: Type) -> Lowered<Vec<(u64, Width)>> {
        let leaves = self.unit.leaves(ty)?;
        match leaves.iter().map(|leaf| Some((leaf.offset?, leaf.width as Width))).collect() {
            Some(parts) => Ok(parts),
            None if ty.is_vector() => Ok(vec![(0, self.unit.source.bits_of(ty) as Width)]),
            None => unsupported("an aggregate with a vector of single bits"),
        }
    }

    pub fn load(&mut self, load: Value) -> Lowered<Leaves> {
        if let Some(registers) = self.variables.get(&load.operand(0)) {
            return Ok(registers.iter().map(|&register| self.code.copy(register.into())).collect());
        }
        // Code is no memory here. The check takes a function with no signature for one of the right type.
        let seeks_signature = |user: Value| user.operands().any(|each| each.as_unsigned() == Some(FUNCTION_SIGNATURE));
        if load.ty().is_integer() && self.unit.source.is_marked(load, "nosanitize") && load.users().any(seeks_signature)
        {
            return Ok(vec![self.code.zero(self.lane_width(load.ty()))]);
        }
        let address = self.pointer(load.operand(0))?;
        self.read(address, load.ty(), order(load.ordering()))
    }

    pub fn read(&mut self, start: Operand, ty: Type, order: Option<Order>) -> Lowered<Leaves> {
        let mut parts = Vec::new();
        for (offset, bits) in self.parts(ty)? {
            let (address, width) = (self.code.advance(start, offset), bits.next_multiple_of(8));
            let whole = self.code.compute(width, |to| Op::Load { to, address, width, order });
            parts.push(self.code.extract(whole, 0, bits));
        }
        let widths = self.widths(ty)?;
        Ok(self.regroup(&parts, &widths))
    }

    pub fn store(&mut self, store: Value) -> Lowered<()> {
        let (value, target) = (store.operand(0), store.operand(1));
        let leaves = self.leaves(value)?;
        if let Some(registers) = self.variables.get(&target) {
            registers.iter().zip(leaves).for_each(|(&to, a)| self.code.push(Op::Copy { to, a }));
            return Ok(());
        }
        let address = self.pointer(target)?;
        self.write(address, value.ty(), &leaves, order(store.ordering()))
    }

    pub fn write(&mut self, start: Operand, ty: Type, leaves: &[Operand], order: Option<Order>) -> Lowered<()> {
        let (offsets, widths): (Vec<_>, Vec<_>) = self.parts(ty)?.into_iter().unzip();
        for (part, offset) in self.regroup(leaves, &widths).into_iter().zip(offsets) {
            let (address, width) = (self.code.advance(start, offset), self.code.width(part).next_multiple_of(8));
            let value = self.code.resize(part, false, width);
            self.code.push(Op::Store { address, value, width, order });
        }
        Ok(())
    }

    pub fn atomic(&mut self, instruction: Value) -> Lowered<Leaves> {
        let stated = |ordering| order(ordering).unwrap_or(Order::Relaxed);
        if instruction.is(Opcode::LLVMFence) {
            if !instruction.is_for_signals() {
                self.code.push(Op::Fence(stated(instruction.ordering())));
            }
            return Ok(Vec::new());
        }
        let (address, given) = (self.pointer(instruction.operand(0))?, self.scalar(instruction.operand(1))?);
        let width = self.code.width(given);
        if instruction.is(Opcode::LLVMAtomicRMW) {
            let (update, order) = (update(instruction.atomic_op(), width)?, stated(instruction.ordering()));
            return Ok(vec![self.code.compute(width, |to| Op::Update { update, to, address, value: given, order })]);
        }
        let (value, [order, on_failure]) =
            (self.scalar(instruction.operand(2))?, instruction.exchange_orderings().map(stated));
        let old =
            self.code.compute(width, |to| Op::Exchange { to, address, expected: given, value, order, on_failure });
        Ok(vec![old, self.code.binary(BinaryOp::Eq, old, given)])
    }
}
