//! Puts the hooks of a run of pure operations behind one inline test.
//!
//! A *group* is a block of hook calls that is skipped when every label that enters it is 0. It
//! stays open while instructions only compute, and is spliced in where one of its labels is needed.

use super::Tracer;
use crate::llvm::{Block, Value};
use rustc_hash::FxHashMap;

pub struct Group {
    block: Block,
    /// The labels that it uses and does not make.
    inputs: Vec<Value>,
    /// The program's values that have a label made in it.
    outputs: Vec<Value>,
}

impl Group {
    fn makes(&self, label: Value) -> bool {
        label.opcode().is_some() && label.block() == self.block
    }

    pub fn note_output(&mut self, value: Value, labels: &[Value]) {
        if labels.iter().any(|&label| self.makes(label)) {
            self.outputs.push(value);
        }
    }
}

impl Tracer<'_> {
    /// Opens a group if none is open, and declares that it uses `label`.
    pub(super) fn group_input(&mut self, label: Value) -> Value {
        let group = self.group.get_or_insert_with(|| {
            let block = self.copies.traced.append_block();
            self.slow.at_end(block).locate_at(self.current);
            Group { block, inputs: Vec::new(), outputs: Vec::new() }
        });
        if label != self.concrete && !group.makes(label) && !group.inputs.contains(&label) {
            group.inputs.push(label);
        }
        label
    }

    /// Makes the labels of `values` available before `next`.
    pub(super) fn settle(&mut self, values: &[Value], next: Value) {
        if self.group.as_ref().is_some_and(|group| values.iter().any(|value| group.outputs.contains(value))) {
            self.close_group(next);
        }
    }

    /// Splices the open group in before `next`.
    pub(super) fn close_group(&mut self, next: Value) {
        self.close_group_giving(next, &[]);
    }

    /// The same, for a caller that holds labels of its own. Returns what stands for them now.
    pub(super) fn close_group_giving(&mut self, next: Value, held: &[Value]) -> Vec<Value> {
        let Some(group) = self.group.take() else { return held.to_vec() };
        let makes_labels = !group.outputs.is_empty() || held.iter().any(|&label| group.makes(label));
        if !makes_labels && !group.block.instructions().into_iter().any(Value::is_call) {
            group.block.delete();
            return held.to_vec();
        }
        let head = next.block();
        let tail = next.split_block_before();
        head.terminator().erase();
        self.main.at_end(head).locate_at(next);
        let any = self.union(&self.main, &group.inputs);
        self.module.mark_unlikely(self.main.branch(self.main.is_not_zero(any), group.block, tail));
        self.slow.jump(tail);

        let mut exits = FxHashMap::default();
        let mut leave = |label: Value| {
            if !group.makes(label) {
                return label;
            }
            *exits.entry(label).or_insert_with(|| {
                let exit = self.main.at_top(tail).phi(label.ty());
                exit.add_incoming(self.concrete, head);
                exit.add_incoming(label, group.block);
                self.group_exits.push(exit);
                exit
            })
        };
        for output in &group.outputs {
            self.labels.get_mut(output).into_iter().flatten().for_each(|label| *label = leave(*label));
        }
        held.iter().copied().map(leave).collect()
    }

    pub(super) fn remove_unused_exits(&mut self) {
        self.group_exits.drain(..).filter(|exit| exit.users().next().is_none()).for_each(Value::erase);
    }
}
