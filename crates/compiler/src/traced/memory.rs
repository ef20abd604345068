//! Follows values into memory and out of it.

use super::{Tracer, nodes::Labelled};
use crate::{
    llvm::{AtomicOp, Builder, Opcode, Value},
    merging::LABEL_ONLY_MARK,
};
use unmaze_abi::{
    hooks::Hook,
    op::BinaryOp,
    trace::{EventKind, LossCause},
};

/// Cuts `bytes` bytes into accesses that have a hook: an offset and a size each.
fn pieces(bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        let size = 1 << (bytes - offset).min(8).checked_ilog2()?;
        offset += size;
        Some((offset - size, size))
    })
}

fn hook_for(hooks: [Hook; 4], bytes: u32) -> Hook {
    hooks[bytes.ilog2() as usize]
}

fn lifetime_marker(user: Value) -> Option<String> {
    let name = user.is_call().then(|| user.callee().as_function())??.name();
    name.starts_with("llvm.lifetime.").then_some(name)
}

/// Whether a slot is only ever loaded and stored whole, so that nothing else can see it.
fn is_plain_variable(slot: Value) -> bool {
    let ty = slot.allocated_type();
    let is_plain = |user: Value| match user.opcode() {
        // It may have to survive a `longjmp`, which a label's slot need not do once LTO has optimised it.
        Some(Opcode::LLVMLoad | Opcode::LLVMStore) if user.is_volatile() => false,
        Some(Opcode::LLVMLoad) => user.ty() == ty,
        Some(Opcode::LLVMStore) => user.operand(0) != slot && user.operand(0).ty() == ty,
        _ => lifetime_marker(user).is_some(),
    };
    slot.operand(0).as_unsigned() == Some(1) && slot.users().all(is_plain)
}

impl Tracer<'_> {
    /// A new slot of the frame, of `words` times eight bytes.
    pub(super) fn scratch(&self, words: u64) -> Value {
        Builder::new(self.module).at_top(self.copies.traced.entry()).alloca(self.module.int(64).array(words))
    }

    /// Readies the labels of the frame's slots, before `start`. A plain variable's label has a slot
    /// of its own, which spares unoptimised code most of its hooks.
    pub(super) fn prepare_slots(&mut self, entry: &[Value], start: Value) {
        for &slot in entry.iter().take_while(|&&value| value != start) {
            if self.layouts.of(slot.allocated_type()).len() == 1 && is_plain_variable(slot) {
                let label_slot = self.scratch(1);
                self.main.before(start).store(self.concrete, label_slot);
                self.label_slots.insert(slot, label_slot);
            } else if !slot.users().filter_map(lifetime_marker).any(|name| name.contains("start")) {
                self.begin_object(slot, start);
            }
        }
    }

    /// Follows an `alloca` that is not part of the frame.
    pub(super) fn follow_alloca(&mut self, next: Value) {
        let (slot, count) = (self.current, self.current.operand(0));
        if slot.block() == self.copies.traced.entry() && count.is_constant() {
            return;
        }
        if self.may_be_labelled(count) {
            let label = self.group_input(self.label_of(count, 0));
            self.runtime.call(&self.slow, Hook::Note, &[self.runtime.number(EventKind::Size as u8), label]);
        }
        self.begin_object(slot, next);
    }

    pub(super) fn follow_lifetime_start(&mut self, slot: Value, next: Value) {
        if slot.is(Opcode::LLVMAlloca) && !self.label_slots.contains_key(&slot) {
            self.begin_object(slot, next);
        }
    }

    fn begin_object(&mut self, slot: Value, next: Value) {
        let count = self.main.before(next).resize(slot.operand(0), 64);
        let bytes =
            self.main.binary(Opcode::LLVMMul, count, self.runtime.number(self.module.size_of(slot.allocated_type())));
        self.runtime.call(&self.main, Hook::StackObject, &[slot, bytes]);
    }

    pub(super) fn follow_load(&mut self, next: Value) {
        let (load, address) = (self.current, self.current.operand(0));
        if let Some(&slot) = self.label_slots.get(&address) {
            let label = self.main.before(load).load(self.concrete.ty(), slot);
            return self.set_labels(load, vec![label]);
        }
        let leaves = self.layouts.of(load.ty());
        if !address.ty().is_flat_pointer() || address.is_constant_global() {
            return;
        }
        if leaves.is_empty() || leaves.iter().any(|leaf| leaf.offset.is_none()) {
            return self.lose(LossCause::Unsupported);
        }
        self.settle(&[address], next);
        let labels = leaves.iter().map(|leaf| {
            let bits = leaf.bits(self.main.before(next).locate_at(load), load);
            self.load_leaf(address, leaf.offset.unwrap_or(0), bits).label
        });
        let labels = labels.collect();
        self.set_labels(load, labels);
    }

    /// Gives a label to `bits`, which were just read `offset` bytes past `address`.
    fn load_leaf(&mut self, address: Value, offset: u64, bits: Value) -> Labelled {
        let (width, address_label) = (bits.ty().width(), self.label_of(address, 0));
        let stored = self.main.resize(bits, width.next_multiple_of(8));
        let parts: Vec<Labelled> = pieces(width.div_ceil(8))
            .map(|(start, bytes)| {
                let bits = self.part_of(stored, start, bytes);
                let hook = hook_for([Hook::Load1, Hook::Load2, Hook::Load4, Hook::Load8], bytes);
                let place = self.main.offset(address, offset + u64::from(start));
                Labelled { bits, label: self.runtime.call(&self.main, hook, &[place, address_label, bits]) }
            })
            .collect();
        if parts[0].width() == width {
            return parts[0];
        }
        parts.iter().for_each(|part| _ = self.group_input(part.label));
        let whole = self.join_giving(&parts, stored);
        self.extract_giving(whole, 0, bits)
    }

    fn part_of(&self, whole: Value, start: u32, bytes: u32) -> Value {
        let shifted = if start == 0 {
            whole
        } else {
            self.main.binary(Opcode::LLVMLShr, whole, whole.ty().constant(u64::from(start) * 8))
        };
        self.main.resize(shifted, bytes * 8)
    }

    pub(super) fn follow_store(&mut self) {
        let (store, value, address) = (self.current, self.current.operand(0), self.current.operand(1));
        self.settle(&[value, address], store);
        if let Some(&slot) = self.label_slots.get(&address) {
            self.main.before(store).store(self.label_of(value, 0), slot);
        } else if address.ty().is_flat_pointer() {
            self.store_labels(value, address, store);
            if !self.module.is_marked(store, LABEL_ONLY_MARK) {
                self.end_write(address, store.next());
            }
        } else {
            self.lose(LossCause::Unsupported);
        }
    }

    /// Gives the scheduler of threads its chance to end a turn. After a load, that one's own hook does.
    fn end_write(&mut self, address: Value, next: Value) {
        self.runtime.call(self.main.before(next).locate_at(self.current), Hook::Stored, &[address]);
    }

    /// Labels the memory at `address` as holding `value`, before `next`. Both must be settled.
    pub(super) fn store_labels(&mut self, value: Value, address: Value, next: Value) {
        let leaves = self.layouts.of(value.ty());
        let has_places = !leaves.is_empty() && leaves.iter().all(|leaf| leaf.offset.is_some());
        if !has_places || leaves.len() > 1 && !self.may_be_labelled(value) {
            let bytes = self.module.bits_of(value.ty()).div_ceil(8);
            self.main.before(next);
            self.copy_labels(address, self.module.pointer().zero(), bytes);
            if self.may_be_labelled(value) {
                self.lose(LossCause::Unsupported);
            }
            return;
        }
        for (index, leaf) in leaves.iter().enumerate() {
            let stored =
                Labelled { bits: leaf.bits(self.main.before(next), value), label: self.label_of(value, index) };
            self.store_leaf(stored, (address, self.label_of(address, 0)), leaf.offset.unwrap_or(0), next);
        }
    }

    fn store_leaf(&mut self, value: Labelled, (address, address_label): (Value, Value), offset: u64, next: Value) {
        let parts: Vec<(u32, u32)> = pieces(value.width().div_ceil(8)).collect();
        let stored_width = value.width().next_multiple_of(8);
        let mut labels = vec![value.label; parts.len()];
        if parts[0].1 * 8 != value.width() && value.label != self.concrete {
            self.group_input(value.label);
            let stored = self.resize(value, false, stored_width);
            labels = parts.iter().map(|&(start, bytes)| self.extract(stored, start * 8, bytes * 8).label).collect();
            labels = self.close_group_giving(next, &labels);
        }
        let stored = self.main.before(next).locate_at(self.current).resize(value.bits, stored_width);
        for ((start, bytes), label) in parts.into_iter().zip(labels) {
            let hook = hook_for([Hook::Store1, Hook::Store2, Hook::Store4, Hook::Store8], bytes);
            let place = self.main.offset(address, offset + u64::from(start));
            self.runtime.call(&self.main, hook, &[place, address_label, self.part_of(stored, start, bytes), label]);
        }
    }

    /// Copies the labels of a fixed number of bytes, or clears them if `from` is null.
    pub(super) fn copy_labels(&self, to: Value, from: Value, bytes: u64) {
        let none = self.concrete;
        self.runtime.call(&self.main, Hook::Copy, &[to, from, self.runtime.number(bytes), none, none, none]);
    }

    pub(super) fn follow_copy(&mut self, arguments: &[Value]) {
        self.follow_bulk(Hook::Copy, arguments);
    }

    pub(super) fn follow_fill(&mut self, arguments: &[Value]) {
        self.follow_bulk(Hook::Fill, arguments);
    }

    fn follow_bulk(&mut self, hook: Hook, arguments: &[Value]) {
        let &[to, source, bytes, ..] = arguments else { return };
        if !to.ty().is_flat_pointer() || source.ty().is_pointer() && !source.ty().is_flat_pointer() {
            return self.lose(LossCause::Unsupported);
        }
        self.settle(arguments, self.current);
        let labels = [to, source, bytes].map(|value| self.label_of(value, 0));
        self.runtime.call(self.main.before(self.current), hook, &[[to, source, bytes], labels].concat());
        if self.current.is(Opcode::LLVMCall) && !self.current.is_required_tail_call() {
            self.end_write(to, self.current.next());
        }
    }

    /// Labels what an atomic operation found, which is leaf 0 of its result, and opens a group.
    fn load_atomically(&mut self, next: Value) -> Option<Labelled> {
        let (atomic, address) = (self.current, self.current.operand(0));
        let leaves = self.layouts.of(atomic.ty());
        if !address.ty().is_flat_pointer() || leaves.is_empty() || atomic.operand(1).ty().is_vector() {
            self.lose(LossCause::Unsupported);
            return None;
        }
        self.close_group(atomic);
        self.runtime.call(self.main.before(atomic), Hook::Updating, &[]);
        // Memory has changed by now, so it must not be taken for a table.
        let address_labels = self.labels.remove(&address);
        let bits = leaves[0].bits(self.main.before(next).locate_at(atomic), atomic);
        let old = self.load_leaf(address, 0, bits);
        self.labels.extend(address_labels.map(|labels| (address, labels)));
        self.group_input(old.label);
        Some(old)
    }

    /// Gives the current atomic operation its labels, and memory that of `new`.
    fn store_atomically(&mut self, labels: Vec<Value>, new: Labelled, next: Value) {
        // The bits matter only to a store at a labelled address, and may not exist past the group.
        let bits = new.bits.ty().zero();
        self.set_labels(self.current, labels);
        let label = self.close_group_giving(next, &[new.label])[0];
        let address = (self.current.operand(0), self.concrete);
        if new.width() <= super::nodes::WORD_BITS {
            self.store_leaf(Labelled { bits, label }, address, 0, next);
        } else {
            self.store_leaf(self.unlabelled(bits), address, 0, next);
            self.runtime.call(&self.main, Hook::Lose, &[self.runtime.number(LossCause::TooLarge as u8), label]);
        }
        self.end_write(address.0, next);
    }

    pub(super) fn follow_update(&mut self, next: Value) {
        use {AtomicOp::*, BinaryOp::*};
        let Some(old) = self.load_atomically(next) else { return };
        let operand = self.leaf(self.current.operand(1), 0);
        let extreme = |this: &mut Self, name| {
            let keeps_old = this.prefers_first(name, old, operand);
            this.choose(keeps_old, old, operand)
        };
        let new = match self.current.atomic_op() {
            LLVMAtomicRMWBinOpXchg => operand,
            LLVMAtomicRMWBinOpAdd => self.binary(Add, old, operand),
            LLVMAtomicRMWBinOpSub => self.binary(Sub, old, operand),
            LLVMAtomicRMWBinOpAnd => self.binary(And, old, operand),
            LLVMAtomicRMWBinOpOr => self.binary(Or, old, operand),
            LLVMAtomicRMWBinOpXor => self.binary(Xor, old, operand),
            LLVMAtomicRMWBinOpNand => {
                let both = self.binary(And, old, operand);
                self.binary(Xor, both, self.all_ones(both))
            }
            LLVMAtomicRMWBinOpMax => extreme(self, "smax"),
            LLVMAtomicRMWBinOpMin => extreme(self, "smin"),
            LLVMAtomicRMWBinOpUMax => extreme(self, "umax"),
            LLVMAtomicRMWBinOpUMin => extreme(self, "umin"),
            _ => {
                self.lose(LossCause::Unsupported);
                self.unlabelled(old.bits)
            }
        };
        self.store_atomically(vec![old.label], new, next);
    }

    pub(super) fn follow_exchange(&mut self, next: Value) {
        let Some(old) = self.load_atomically(next) else { return };
        let (expected, wanted) = (self.leaf(self.current.operand(1), 0), self.leaf(self.current.operand(2), 0));
        let succeeded = self.leaf(self.current, 1).bits;
        let succeeded = self.binary_giving(BinaryOp::Eq, old, expected, succeeded);
        let new = self.choose(succeeded, wanted, old);
        self.store_atomically(vec![old.label, succeeded.label], new, next);
    }
}
