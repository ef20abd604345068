//! The traced body: computes a label beside each value that may depend on the input.
//!
//! The program's own instructions stay as they are. A value of any type is a list of scalar
//! [`leaves`], each with a label. Labels are moved inline, and made by the runtime's hooks.

mod addresses;
mod arithmetic;
mod calls;
mod groups;
mod intrinsics;
pub mod leaves;
mod memory;
mod nodes;
mod variadic;
mod vectors;

use crate::{
    bodies::{Bodies, Copies},
    counters::OWN_MARK,
    llvm::{Block, Builder, Function, Module, Opcode, Value},
    merging::{self, LABEL_ONLY_MARK, Merges},
    runtime::Runtime,
    survey::{self, SITE_MARK},
};
use groups::Group;
use leaves::Layouts;
use rustc_hash::{FxHashMap, FxHashSet};
use unmaze_abi::{hooks::Hook, table::Merged, trace::LossCause};

/// The code generator's time grows faster than a function does, so a larger one's traced body gets
/// its quick mode.
const MOST_OPTIMISED_INSTRUCTIONS: usize = 6000;

struct Tracer<'a> {
    runtime: &'a Runtime,
    module: Module,
    bodies: &'a Bodies,
    copies: &'a Copies,
    layouts: Layouts,
    /// Writes the code that always runs.
    main: Builder,
    /// Writes the code of the open group.
    slow: Builder,
    group: Option<Group>,
    /// The instruction that is being followed.
    current: Value,
    /// The label of each leaf. A value that is absent is concrete.
    labels: FxHashMap<Value, Vec<Value>>,
    /// The slots that hold the labels of plain local variables.
    label_slots: FxHashMap<Value, Value>,
    /// The phis that carry labels out of groups, of which many are never used.
    group_exits: Vec<Value>,
    /// The thread's `Frame`.
    frame: Value,
    context: Value,
    /// The label 0.
    concrete: Value,
    calls_seen: u64,
    merges: Merges,
}

/// Returns the regions that it merged, by the first counter of their sites.
pub fn instrument(runtime: &Runtime, bodies: &Bodies, copies: &Copies) -> Vec<(u32, Merged)> {
    let (module, function) = (runtime.module, copies.traced);
    let own: Option<FxHashSet<Value>> =
        function.has_attribute("sanitize_memory").then(|| function.instructions().into_iter().collect());
    let merges = merging::merge(runtime, copies, &reverse_postorder(function));
    if function.instructions().len() > MOST_OPTIMISED_INSTRUCTIONS {
        ["optsize", "minsize", "optdebug", "optforfuzzing"].iter().for_each(|name| function.remove_attribute(name));
        function.add_attribute("optnone");
    }
    make_values_definite(function);
    let blocks: Vec<Vec<Value>> = reverse_postorder(function).into_iter().map(Block::instructions).collect();
    let concrete = module.int(32).zero();
    let mut tracer = Tracer {
        runtime,
        module,
        bodies,
        copies,
        layouts: Layouts::new(module),
        main: Builder::new(module),
        slow: Builder::new(module),
        group: None,
        current: concrete,
        labels: FxHashMap::default(),
        label_slots: FxHashMap::default(),
        group_exits: Vec::new(),
        frame: concrete,
        context: concrete,
        concrete,
        calls_seen: 0,
        merges,
    };
    let phis = tracer.add_label_phis(&blocks);
    let start = crate::bodies::after_allocas(function);
    tracer.enter(start);
    tracer.prepare_slots(&blocks[0], start);
    for instructions in &blocks {
        for (index, &instruction) in instructions.iter().enumerate() {
            tracer.follow(instruction, instructions.get(index + 1).copied());
        }
    }
    tracer.fill_label_phis(&phis);
    tracer.remove_unused_exits();
    // A label may depend on a value that is not initialised, and that the program itself never looks at.
    if let Some(own) = own {
        let is_added = |value: &Value| !own.contains(value) && !value.is(Opcode::LLVMPHI);
        function.instructions().into_iter().filter(is_added).for_each(|added| module.mark(added, "nosanitize", &[]));
    }
    tracer.merges.listed
}

/// Gives undefined values one meaning, so that a node's value is what its operands' give.
fn make_values_definite(function: Function) {
    for instruction in function.instructions() {
        instruction.drop_poison_flags();
        for (operand, index) in instruction.operands().zip(0..) {
            if operand.is_undefined() {
                instruction.set_operand(index, operand.ty().zero());
            }
        }
        // The labels of a result are fetched on the edge, before any phi can want them.
        if instruction.is(Opcode::LLVMInvoke) {
            instruction.split_edge(0);
        }
    }
}

/// The reachable blocks, each after those that dominate it.
fn reverse_postorder(function: Function) -> Vec<Block> {
    let mut order = Vec::new();
    let mut seen = FxHashSet::from_iter([function.entry()]);
    let mut stack = vec![(function.entry(), function.entry().terminator().successors())];
    while let Some((block, successors)) = stack.last_mut() {
        match successors.pop() {
            Some(next) if seen.insert(next) => stack.push((next, next.terminator().successors())),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Tracer<'_> {
    /// Adds empty label phis for the phis that the input can reach, and returns those phis.
    fn add_label_phis(&mut self, blocks: &[Vec<Value>]) -> Vec<Value> {
        let is_source = |value: &Value| {
            use Opcode::*;
            value.is_call() || matches!(value.opcode(), Some(LLVMLoad | LLVMAtomicRMW | LLVMAtomicCmpXchg))
        };
        let mut pending = self.copies.traced.parameters();
        pending.extend(blocks.iter().flatten().copied().filter(is_source));
        let mut reached: FxHashSet<Value> = pending.iter().copied().collect();
        while let Some(value) = pending.pop() {
            pending.extend(value.users().filter(|&user| reached.insert(user)));
        }
        let phis: Vec<Value> = blocks
            .iter()
            .flatten()
            .copied()
            .filter(|value| value.is(Opcode::LLVMPHI) && reached.contains(value))
            .collect();
        for &phi in &phis {
            let count = self.layouts.of(phi.ty()).len();
            let labels = (0..count).map(|_| self.main.at_top(phi.block()).phi(self.concrete.ty())).collect();
            self.labels.insert(phi, labels);
        }
        phis
    }

    fn fill_label_phis(&mut self, phis: &[Value]) {
        for &phi in phis {
            let label_phis = self.labels_of(phi);
            for (value, block) in phi.incoming() {
                for (label_phi, label) in label_phis.iter().zip(self.labels_of(value)) {
                    label_phi.add_incoming(label, block);
                }
            }
        }
    }

    fn labels_of(&mut self, value: Value) -> Vec<Value> {
        match self.labels.get(&value) {
            Some(labels) => labels.clone(),
            None => vec![self.concrete; self.layouts.of(value.ty()).len()],
        }
    }

    /// The label of one leaf.
    fn label_of(&self, value: Value, leaf: usize) -> Value {
        self.labels.get(&value).and_then(|labels| labels.get(leaf)).copied().unwrap_or(self.concrete)
    }

    fn may_be_labelled(&self, value: Value) -> bool {
        self.labels.contains_key(&value)
    }

    fn set_labels(&mut self, value: Value, labels: Vec<Value>) {
        if labels.iter().all(|&label| label == self.concrete) || labels.len() != self.layouts.of(value.ty()).len() {
            return;
        }
        if let Some(group) = &mut self.group {
            group.note_output(value, &labels);
        }
        self.labels.insert(value, labels);
    }

    /// Adds what follows one instruction. `next` comes after it, unless it is a terminator.
    fn follow(&mut self, instruction: Value, next: Option<Value>) {
        use Opcode::*;
        let Some(opcode) = instruction.opcode() else { return };
        if let Some(&decider) = self.merges.questions.get(&instruction) {
            self.settle(&[decider], instruction);
            instruction.set_operand(1, self.label_of(decider, 0));
        }
        if self.module.is_marked(instruction, OWN_MARK) {
            return;
        }
        self.current = instruction;
        self.slow.locate_at(instruction);
        let is_comparison = instruction.is_comparison();
        if !is_comparison {
            self.record_site();
        }
        match (opcode, next) {
            (LLVMCall | LLVMInvoke | LLVMCallBr, _) => self.follow_call(next),
            (LLVMRet, _) => self.follow_return(),
            (_, None) | (LLVMPHI | LLVMLandingPad | LLVMFence, _) => {}
            (LLVMAlloca, Some(next)) => self.follow_alloca(next),
            (LLVMLoad, Some(next)) => self.follow_load(next),
            (LLVMStore, _) if self.module.is_marked(instruction, LABEL_ONLY_MARK) => {
                self.follow_store();
                return instruction.erase();
            }
            (LLVMStore, _) => self.follow_store(),
            (LLVMAtomicRMW, Some(next)) => self.follow_update(next),
            (LLVMAtomicCmpXchg, Some(next)) => self.follow_exchange(next),
            _ if instruction.operands().any(|operand| self.may_be_labelled(operand)) => match self.compute(opcode) {
                Some(labels) => self.set_labels(instruction, labels),
                None => self.lose(LossCause::Unsupported),
            },
            _ => {}
        }
        if is_comparison {
            self.record_site();
        }
        if next.is_none() {
            self.close_group(instruction);
        }
    }

    /// Records an event if the current instruction is a site that the input decides.
    fn record_site(&mut self) {
        let Some(counter) = self.module.marked_number(self.current, SITE_MARK) else { return };
        let Some(decider) = survey::decider(self.current).filter(|&value| self.may_be_labelled(value)) else { return };
        let label = self.group_input(self.label_of(decider, 0));
        let site = self.slow.offset(self.copies.counters, counter);
        let is_merged = self.merges.released.get(&self.current).copied().unwrap_or(self.concrete);
        self.runtime.call(&self.slow, Hook::Site, &[site, label, self.context, is_merged]);
    }

    /// Counts a loss if an operand of the current instruction has a label.
    fn lose(&mut self, cause: LossCause) {
        let labels: Vec<Value> =
            self.current.operands().filter_map(|operand| self.labels.get(&operand)).flatten().copied().collect();
        if labels.is_empty() {
            return;
        }
        let labels: Vec<Value> = labels.into_iter().map(|label| self.group_input(label)).collect();
        let any = self.union(&self.slow, &labels);
        self.runtime.call(&self.slow, Hook::Lose, &[self.runtime.number(cause as u8), any]);
    }

    /// A value that is 0 exactly when all the labels are.
    fn union(&self, builder: &Builder, labels: &[Value]) -> Value {
        let labelled = labels.iter().copied().filter(|&label| label != self.concrete);
        labelled.reduce(|all, label| builder.binary(Opcode::LLVMOr, all, label)).unwrap_or(self.concrete)
    }
}
