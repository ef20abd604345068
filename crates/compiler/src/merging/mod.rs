//! Merges paths in the labels, so that what a branch chose is a term and not a constant.
//!
//! The traced body still takes the real branch. Before it, a copy of the region computes each
//! result for every way through. After it, a result takes the label of that copy if the two
//! values agree. So the program behaves as it did, and the runtime can switch each region off.

mod cycles;
mod linear;
mod loops;
mod melding;
mod powers;
mod regions;
mod rounds;
mod shapes;
mod speculation;

use crate::{
    bodies::Copies,
    counters::OWN_MARK,
    llvm::{Block, Builder, IntPredicate, Module, Opcode, Type, Value},
    runtime::Runtime,
    survey::SITE_MARK,
};
use rustc_hash::{FxHashMap, FxHashSet};
use speculation::Cell;
use unmaze_abi::{hooks::Hook, table::Merged, trace::EventKind};

/// The metadata on a store that only gives memory a label, and is then removed.
pub const LABEL_ONLY_MARK: &str = "unmaze.label_only";

/// What the tracer must know of the merged regions of one function.
#[derive(Default)]
pub struct Merges {
    /// The sites of the regions, by their first counters. The last entry for a site holds.
    pub listed: Vec<(u32, Merged)>,
    /// The calls of hooks, each with the value whose label is to be its second argument.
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
    /// The sites that need no region of their own, since they are merged whenever they have a label.
    covered: FxHashSet<Value>,
}

/// The optional block that computes a region's results early.
struct Detour {
    is_taken: Value,
    before: Block,
    /// The last one is where it ends.
    blocks: Vec<Block>,
    after: Block,
}

/// Rewrites the traced body. `blocks` has each block before those that it dominates.
pub fn merge(runtime: &Runtime, copies: &Copies, blocks: &[Block]) -> Merges {
    let module = runtime.module;
    let mut merger = Merger {
        runtime,
        module,
        copies,
        builder: Builder::new(module),
        merges: Merges::default(),
        covered: FxHashSet::default(),
    };
    let sites: Vec<Value> =
        blocks.iter().map(|block| block.terminator()).filter(|&site| module.is_marked(site, SITE_MARK)).collect();
    for site in sites {
        if merger.covered.contains(&site) {
            continue;
        }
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

    fn is_own(&self, value: Value) -> bool {
        value.opcode().is_some() && self.module.is_marked(value, OWN_MARK)
    }

    /// The program's own instructions of a block, without its phis and its terminator.
    fn body_of(&self, block: Block) -> Vec<Value> {
        let terminator = block.terminator();
        let is_body = |value: &Value| !value.is(Opcode::LLVMPHI) && *value != terminator && !self.is_own(*value);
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
        Detour { is_taken, before, blocks: vec![block], after }
    }

    /// Ends a detour that has computed `results`, and returns what stands for them after it.
    fn close_detour(&self, detour: &Detour, results: &[Value]) -> Vec<Value> {
        let results: Vec<Value> = results.iter().map(|&result| self.builder.freeze(result)).collect();
        self.builder.jump(detour.after);
        let carry = |result: Value| {
            let phi = self.builder.at_top(detour.after).phi(result.ty());
            phi.add_incoming(result.ty().zero(), detour.before);
            phi.add_incoming(result, detour.blocks[detour.blocks.len() - 1]);
            phi
        };
        let carried = results.into_iter().map(carry).collect();
        // What no result needs would get hooks all the same, and no later pass removes those.
        for block in detour.blocks.iter().rev() {
            let instructions = block.instructions().into_iter().rev().skip(1);
            instructions.filter(|value| value.users().next().is_none()).for_each(Value::erase);
        }
        carried
    }

    /// Makes the sites of the region that begins at `head` no constraints while it is merged.
    fn release(&mut self, detour: &Detour, head: Value, others: &[Value]) {
        let within = Merged::Within { region: self.counter_of(head) };
        for &site in others {
            self.merges.listed.push((self.counter_of(site), within));
        }
        self.merges.released.extend(others.iter().chain([&head]).map(|&site| (site, detour.is_taken)));
    }

    /// Records before `next` that the path depends on the `number` of the exit. That comes after
    /// the region's own sites, so that their other sides stay in reach.
    fn note_exit(&mut self, next: Value, number: Value) {
        let arguments = [EventKind::Exit as u8, 0].map(|argument| self.runtime.number(argument));
        let note = self.own(self.runtime.call(self.builder.before(next), Hook::Note, &arguments));
        self.merges.questions.insert(note, number);
    }

    /// A value that equals `actual`, and has the label of `merged` if that is right.
    fn adopt(&self, detour: &Detour, merged: Value, actual: Value) -> Value {
        let bits = |value: Value| if value.ty().is_integer() { value } else { self.own(self.builder.bits(value)) };
        let agrees = self.own(self.builder.compare(IntPredicate::LLVMIntEQ, bits(merged), bits(actual)));
        let is_right =
            self.own(self.builder.binary(Opcode::LLVMAnd, detour.is_taken, self.own(self.builder.freeze(agrees))));
        self.builder.select(is_right, merged, actual)
    }

    /// Has the `users` of `actual` use the merged label, which it gets before each of `places`.
    /// Every way from `actual` to a user must pass one of those.
    fn relabel_value(&self, detour: &Detour, places: &[Value], (actual, merged): (Value, Value), users: &[Value]) {
        let adopt = |&next: &Value| {
            self.builder.before(next);
            self.adopt(detour, merged, actual)
        };
        actual.replace_in(users, &places.iter().map(adopt).collect::<Vec<_>>());
    }

    /// Gives cells of memory their merged labels before `next`, in a block that other traces skip.
    fn relabel_cells(&self, detour: &Detour, next: Value, cells: &[Cell], merged: &[Value]) {
        if cells.is_empty() {
            return;
        }
        let before = next.block();
        let (after, block) = (next.split_block_before(), self.copies.traced.append_block());
        before.terminator().erase();
        self.module.mark_unlikely(self.builder.at_end(before).locate_at(next).branch(detour.is_taken, block, after));
        self.builder.at_end(block);
        for (cell, &merged) in cells.iter().zip(merged) {
            let address = cell.address(&self.builder);
            let adopted = self.adopt(detour, merged, self.builder.load(cell.ty, address));
            self.module.mark(self.builder.store(adopted, address), LABEL_ONLY_MARK, &[]);
        }
        self.builder.jump(after);
    }
}
