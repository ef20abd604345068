//! Has a function mark where its counters lie, so that only those of a large program need be read.

use crate::llvm::{Builder, Module, Opcode, Value};
use unmaze_abi::control::EDGES_PER_MARK;

/// The marks of one function.
pub struct Marks {
    /// The address of its ELF object's `mark_base`.
    pub base: Value,
    pub counters: Value,
    pub count: u32,
}

impl Marks {
    /// Writes the code that sets them. It must run only under a host, which gives `base` its value.
    pub fn set(&self, module: Module, builder: &Builder) {
        let (base, shift) = (builder.load(module.pointer(), self.base), EDGES_PER_MARK.ilog2());
        let mark_of = |counter: u64| {
            let address = builder.bits(builder.offset(self.counters, counter));
            builder.advance(base, builder.binary(Opcode::LLVMLShr, address, module.int(64).constant(shift.into())))
        };
        let set = |mark| _ = builder.store(module.int(8).constant(1), mark);
        let (first, last_counter) = (mark_of(0), u64::from(self.count - 1));
        (0..=last_counter >> shift).for_each(|step| set(builder.offset(first, step)));
        // Only the linker knows whether the rest reaches into one more stretch.
        if !last_counter.is_multiple_of(EDGES_PER_MARK as u64) {
            set(mark_of(last_counter));
        }
    }
}
