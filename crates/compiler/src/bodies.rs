//! Copies each function twice, and lets one byte choose among the three at its entry.

use crate::{
    llvm::{Block, Builder, Function, IntPredicate, Linkage, Module, Opcode, Value},
    marks::Marks,
};
use rustc_hash::FxHashMap;
use unmaze_abi::link::{BODY_SUFFIXES, Body, MARKING_FAST_BODY};

/// Claims about effects, which counting makes false.
pub const EFFECT_ATTRIBUTES: [&str; 2] = ["memory", "speculatable"];

/// The bodies of one function.
pub struct Copies {
    /// The function itself, which becomes the fast body.
    pub original: Function,
    pub probing: Function,
    pub traced: Function,
    pub counters: Value,
    /// Whether it can return by a tail call, with another function's result.
    pub forwards_results: bool,
}

impl Copies {
    fn get(&self, body: Body) -> Function {
        match body {
            Body::Fast => self.original,
            Body::Probing => self.probing,
            Body::Traced => self.traced,
        }
    }
}

#[derive(Default)]
pub struct Bodies {
    all: Vec<Copies>,
    by_original: FxHashMap<Function, usize>,
}

impl Bodies {
    pub fn all(&self) -> &[Copies] {
        &self.all
    }

    pub fn of(&self, original: Function) -> Option<&Copies> {
        self.by_original.get(&original).map(|&index| &self.all[index])
    }

    pub fn copy(&mut self, module: Module, original: Function, counters: Value) {
        let [probing, traced] = BODY_SUFFIXES.map(|suffix| {
            let copy = original.duplicate();
            copy.global().set_linkage(Linkage::LLVMInternalLinkage);
            copy.global().rename(&(original.name() + suffix));
            copy.global().join_comdat_of(original.global());
            copy.remove_attribute("alwaysinline");
            copy.add_attribute("noinline");
            copy.mark_cold_section();
            keep_block_addresses(module, original, copy);
            copy
        });
        let forwards_results = original.instructions().into_iter().any(Value::is_required_tail_call);
        self.by_original.insert(original, self.all.len());
        self.all.push(Copies { original, probing, traced, counters, forwards_results });
    }

    /// The bodies that `call`, in a copy of `caller`, may go to without passing their dispatch.
    pub fn direct_target(&self, call: Value, caller: &Copies) -> Option<&Copies> {
        let callee = call.callee().as_function()?;
        let target = self.of(callee)?;
        (callee.is_certain_from(caller.original) && callee.ty() == call.called_type()).then_some(target)
    }

    /// Has one of the copies call its own kind of body wherever it can.
    pub fn link_calls(&self, copies: &Copies, body: Body) {
        for call in copies.get(body).instructions().into_iter().filter(|value| value.is_call()) {
            if let Some(target) = self.direct_target(call, copies) {
                call.set_callee(target.get(body).0);
            }
        }
    }
}

/// Readies a function for instrumentation.
pub fn prepare(function: Function) {
    EFFECT_ATTRIBUTES.iter().for_each(|name| function.remove_attribute(name));
    // A slot is part of the frame only while it stays in the entry block, which gets split.
    let first_other = after_allocas(function);
    let later = function.entry().instructions().into_iter().skip_while(|&value| value != first_other);
    later.filter(|&value| is_fixed_slot(value)).for_each(|slot| slot.move_before(first_other));
}

fn is_fixed_slot(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMAlloca) && instruction.operand(0).is_constant()
}

/// The first instruction after the slots of the frame.
pub fn after_allocas(function: Function) -> Value {
    let mut instruction = function.entry().start();
    while is_fixed_slot(instruction) {
        instruction = instruction.next();
    }
    instruction
}

/// Whether a copy would assemble: inline assembly that defines a name can exist only once.
pub fn can_be_copied(function: Function) -> bool {
    let calls = function.instructions().into_iter().filter(|value| value.is_call());
    !calls.filter_map(|call| call.callee().as_assembly()).any(|(template, _)| defines_name(&template))
}

fn defines_name(template: &str) -> bool {
    template.split(['\n', ';']).map(str::trim).any(|statement| {
        let is_name = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c));
        let is_number = |text: &str| text.chars().all(|c| c.is_ascii_digit());
        // `${:uid}` makes a label unique, and puts a brace before the first colon.
        let has_label = statement.split_once(':').is_some_and(|(label, _)| is_name(label) && !is_number(label));
        has_label || [".macro", ".equiv", ".comm", ".lcomm"].iter().any(|directive| statement.starts_with(directive))
    })
}

/// Tables of labels hold addresses in the original. So the copy takes those addresses too, and a
/// computed `goto` in it finds its own block by comparing.
fn keep_block_addresses(module: Module, original: Function, copy: Function) {
    let mut addresses = FxHashMap::default();
    for (block, copied) in original.blocks().into_iter().zip(copy.blocks()) {
        let Some(address) = block.taken_address() else { continue };
        addresses.insert(copied, address);
        if let Some(copied_address) = copied.taken_address() {
            copied_address.replace_with(address);
        }
    }
    let builder = Builder::new(module);
    for block in copy.blocks() {
        let jump = block.terminator();
        if !jump.is(Opcode::LLVMIndirectBr) {
            continue;
        }
        let (address, destinations) = (jump.operand(0), jump.successors());
        builder.locate_at(jump);
        jump.erase();
        let mut test = block;
        for destination in destinations {
            let next = copy.append_block();
            let wanted = addresses.get(&destination).copied().unwrap_or(address.ty().zero());
            builder.at_end(test).branch(builder.compare(IntPredicate::LLVMIntEQ, address, wanted), destination, next);
            for phi in destination.phis() {
                replace_incoming_block(&builder, phi, block, test);
            }
            test = next;
        }
        builder.at_end(test).unreachable();
    }
}

/// Replaces a phi by one in which an edge from `old` comes from `new`.
fn replace_incoming_block(builder: &Builder, phi: Value, old: Block, new: Block) {
    let mut incoming = phi.incoming();
    if let Some(edge) = incoming.iter_mut().rfind(|(_, from)| *from == old) {
        edge.1 = new;
    }
    let replacement = builder.at_top(phi.block()).phi(phi.ty());
    incoming.into_iter().for_each(|(value, from)| replacement.add_incoming(value, from));
    phi.replace_with(replacement);
    phi.erase();
}

/// Makes a function go on to the body that `body_byte` names. All but the plain fast body set its marks first.
pub fn dispatch(module: Module, function: Function, copies: Option<&Copies>, body_byte: Value, marks: &Marks) {
    let entry = function.entry();
    let fast = after_allocas(function).split_block_before();
    entry.terminator().erase();
    let (builder, marking) = (Builder::new(module), function.append_block());
    marks.set(module, builder.at_end(marking));
    builder.jump(fast);
    // Each block loads the byte for itself, so that the fast path is one compare with memory.
    let is_chosen = |predicate, code: u8| {
        builder.compare(predicate, builder.load(module.int(8), body_byte), module.int(8).constant(code.into()))
    };
    let other = copies.map_or(marking, |copies| {
        let [other, copied, probing, traced] = [(); 4].map(|()| function.append_block());
        builder.at_end(other).branch(is_chosen(IntPredicate::LLVMIntEQ, MARKING_FAST_BODY), marking, copied);
        builder.at_end(copied).branch(is_chosen(IntPredicate::LLVMIntEQ, Body::Probing as u8), probing, traced);
        probing.forward_to(copies.probing);
        traced.forward_to(copies.traced);
        other
    });
    builder.at_end(entry);
    module.mark_unlikely(builder.branch(is_chosen(IntPredicate::LLVMIntNE, Body::Fast as u8), other, fast));
    // After an entry with no line, LLVM refers to a source file that it never declares, and GNU as refuses that.
    function.locate_entry();
    for copy in copies.into_iter().flat_map(|copies| [copies.probing, copies.traced]) {
        marks.set(module, builder.before(after_allocas(copy)));
        copy.locate_entry();
    }
}
