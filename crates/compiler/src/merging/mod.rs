//! Merges paths in the labels, so that what a branch chose is a term and not a constant.
//!
//! The traced body still takes the real branch. Before it, a copy of the region computes each
//! result for every way through. After it, a result takes the label of that copy if the two
//! values agree. So the program behaves as it did, and the runtime can switch each region off.

mod loops;
mod regions;
mod speculation;

use crate::{
    bodies::Copies,
    counters::OWN_MARK,
    llvm::{Block, Builder, IntPredicate, Module, Opcode, Type, Value},
    runtime::Runtime,
    survey::SITE_MARK,
};
use rustc_hash::FxHashMap;
use speculation::Cell;
use unmaze_abi::{hooks::Hook, table::Merged};

/// The metadata on a store that only gives memory a label, and is then removed.
pub const LABEL_ONLY_MARK: &str = "unmaze.label_only";

/// What the tracer must know of the merged regions of one function.
#[derive(Default)]
pub struct Merges {
    /// Each region, by the first counter of the site that begins it.
    pub listed: Vec<(u32, Merged)>,
    /// The calls that ask the runtime whether to merge, each with the value whose label it needs.
    pub questions: FxHashMap<Value, Value>,
    /// The sites that a merge makes no constraint, each with the runtime's answer.
    pub released: FxHashMap<Value, Value>,
}

struct Merger<'a> {
    runtime: &'a Runtime,
    module: Module,
    copies: &'a Copies,
    builder: Builder,
    merges: Merges,
}

/// The optional block that computes a region's results early.
struct Detour {
    is_taken: Value,
    before: Block,
    block: Block,
    after: Block,
}

/// Rewrites the traced body. `blocks` has each block before those that it dominates.
pub fn merge(runtime: &Runtime, copies: &Copies, blocks: &[Block]) -> Merges {
    let module = runtime.module;
    let mut merger = Merger { runtime, module, copies, builder: Builder::new(module), merges: Merges::default() };
    let sites: Vec<Value> =
        blocks.iter().map(|block| block.terminator()).filter(|&site| module.is_marked(site, SITE_MARK)).collect();
    for site in sites {
        let merged = merger.merge_loop(site).or_else(|| merger.merge_region(site));
        merger.merges.listed.extend(merged.map(|merged| (merger.counter_of(site), merged)));
    }
    merger.merges
}

/// Whether a type's values can be merged.
fn is_scalar(ty: Type) -> bool {
    ty.is_integer() && ty.width() <= 64 || ty.is_flat_pointer() || ty.is_ordinary_float()
}

impl Merger<'_> {
    fn counter_of(&self, site: Value) -> u32 {
        self.module.marked_number(site, SITE_MARK).unwrap_or(0) as u32
    }

    /// Hides an instruction from the tracer.
    fn own(&self, value: Value) -> Value {
        if value.opcode().is_some() {
            self.module.mark(value, OWN_MARK, &[]);
        }
        value
    }

    /// The program's own instructions of a block, without its phis and its terminator.
    fn body_of(&self, block: Block) -> Vec<Value> {
        let is_body = |value: &Value| {
            !value.is(Opcode::LLVMPHI) && *value != block.terminator() && !self.module.is_marked(*value, OWN_MARK)
        };
        block.instructions().into_iter().filter(is_body).collect()
    }

    /// Adds a detour before the terminator `next`, and leaves the builder in it. With no
    /// `decider`, it is taken whether or not anything has a label.
    fn open_detour(&mut self, site: Value, next: Value, decider: Option<Value>) -> Detour {
        let before = next.block();
        let (after, block) = (next.split_block_before(), self.copies.traced.append_block());
        before.terminator().erase();
        let place =
            self.builder.at_end(before).locate_at(site).offset(self.copies.counters, self.counter_of(site).into());
        let question =
            self.own(self.runtime.call(&self.builder, Hook::Merge, &[place, self.runtime.number(decider.is_none())]));
        self.merges.questions.extend(decider.map(|decider| (question, decider)));
        let is_taken = self.own(self.builder.is_not_zero(question));
        self.module.mark_unlikely(self.builder.branch(is_taken, block, after));
        self.builder.at_end(block);
        Detour { is_taken, before, block, after }
    }

    /// Ends a detour that has computed `results`, and returns what stands for them after it.
    fn close_detour(&self, detour: &Detour, results: &[Value]) -> Vec<Value> {
        let results: Vec<Value> = results.iter().map(|&result| self.builder.freeze(result)).collect();
        self.builder.jump(detour.after);
        let carry = |result: Value| {
            let phi = self.builder.at_top(detour.after).phi(result.ty());
            phi.add_incoming(result.ty().zero(), detour.before);
            phi.add_incoming(result, detour.block);
            phi
        };
        results.into_iter().map(carry).collect()
    }

    /// A value that equals `actual`, and has the label of `merged` if that is right.
    fn adopt(&self, detour: &Detour, merged: Value, actual: Value) -> Value {
        let bits = |value: Value| if value.ty().is_integer() { value } else { self.own(self.builder.bits(value)) };
        let agrees = self.own(self.builder.compare(IntPredicate::LLVMIntEQ, bits(merged), bits(actual)));
        let is_right =
            self.own(self.builder.binary(Opcode::LLVMAnd, detour.is_taken, self.own(self.builder.freeze(agrees))));
        self.builder.select(is_right, merged, actual)
    }

    /// Has the users of `actual` that `is_outside` the region use the merged label, from `next` on.
    fn relabel_value(
        &self,
        detour: &Detour,
        next: Value,
        (actual, merged): (Value, Value),
        is_outside: impl Fn(Value) -> bool,
    ) {
        let users: Vec<Value> = actual.users().filter(|&user| is_outside(user)).collect();
        self.builder.before(next);
        let adopted = self.adopt(detour, merged, actual);
        for user in users {
            (0..user.operand_count())
                .filter(|&index| user.operand(index) == actual)
                .for_each(|index| user.set_operand(index, adopted));
        }
    }

    /// Gives a cell of memory the merged label, before `next`.
    fn relabel_cell(&self, detour: &Detour, next: Value, cell: &Cell, merged: Value) {
        let address = cell.address(self.builder.before(next));
        let adopted = self.adopt(detour, merged, self.builder.load(cell.ty, address));
        self.module.mark(self.builder.store(adopted, address), LABEL_ONLY_MARK, &[]);
    }
}
