//! The fast body's instrumentation, which the other two inherit: one counter for each edge.

use crate::{
    bodies,
    llvm::{Builder, Function, Module, Opcode, Value},
    survey::{self, Survey},
};
use unmaze_abi::table::SiteKind;

/// The metadata on the instructions that count, which the traced body does not follow.
pub const OWN_MARK: &str = "unmaze.own";

pub fn count_edges(module: Module, function: Function, survey: &Survey, counters: Value) {
    let builder = Builder::new(module);
    let own = |value: Value| {
        module.mark(value, OWN_MARK, &[]);
        value
    };
    let increment = |address: Value| {
        let count = own(builder.load(module.int(8), address));
        own(builder.store(own(builder.binary(Opcode::LLVMAdd, count, module.int(8).constant(1))), address));
    };
    let count_before = |next: Value, counter: u32| increment(builder.before(next).offset(counters, counter.into()));

    for (site, &instruction) in survey.record.sites.iter().zip(&survey.instructions) {
        let sides = || survey::successors_by_side(instruction).into_iter().zip(site.first_counter..);
        match site.kind {
            SiteKind::Branch | SiteKind::Switch { .. } => {
                sides()
                    .for_each(|(successor, counter)| count_before(instruction.edge_block(successor).start(), counter));
            }
            // These edges cannot be split, so their destinations stand for them.
            SiteKind::Jump { .. } => {
                sides()
                    .for_each(|(successor, counter)| count_before(instruction.successor(successor).start(), counter));
            }
            SiteKind::CompareCall | SiteKind::IndirectCall => count_before(instruction, site.first_counter),
            SiteKind::Select => {
                let Some(condition) = survey::decider(instruction) else { continue };
                // The optimiser may have moved the condition to where it is poison.
                let condition = own(builder.before(instruction.next()).freeze(condition));
                let side = own(builder.resize(condition, 64));
                increment(own(builder.advance(builder.offset(counters, site.first_counter.into()), side)));
            }
        }
    }
    count_before(bodies::after_allocas(function), 0);
}
