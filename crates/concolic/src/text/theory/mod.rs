//! Puts a path to the theory of strings, in which what a search finds may move.
//!
//! Terms are over the bytes where they lie now. Here the input has a gap wherever a search stopped,
//! each offset, length and pointer is a sum of the lengths of stretches, and what is known of single
//! bytes is kept by letting those bytes move but not change.

mod calls;
mod numbers;

use crate::{Aim, Goal, Recording, goals::Branch, lowering::Lowering, variables};
use calls::Call;
use rustc_hash::{FxHashMap, FxHashSet};
use unmaze_abi::{
    table::SiteKind,
    trace::{EventKind, Label, Node, NodeKind},
};
use unmaze_program::Program;
use unmaze_solver::strings::{Expr, Op, Place, StringQuery};
use unmaze_term::BinaryOp;

/// A path whose conditions have more nodes than this is left alone.
const MAX_NODES: usize = 1 << 17;
/// A goal's condition is searched for a string function through this many nodes.
const MAX_NODES_OF_A_GOAL: usize = 48;

/// Whether a goal, whose term has been built, rests on a string function of the input as it is.
pub fn applies_to(lowering: &mut Lowering, recording: &Recording, goal: &Goal) -> bool {
    let Some((kind, event, _)) = recording.event(goal.event as usize) else { return false };
    let mut pending = Vec::from_iter(matches!(kind, EventKind::Site | EventKind::InBounds).then_some(event.label));
    for _ in 0..MAX_NODES_OF_A_GOAL {
        let Some(label) = pending.pop() else { break };
        match recording.node(label) {
            Some((NodeKind::Text, node)) if Call::of(lowering, recording, &node).is_some() => return true,
            Some((NodeKind::Text | NodeKind::Lookup, _)) => {}
            _ => recording.each_operand(label, |operand| pending.push(operand)),
        }
    }
    false
}

/// The path before a goal, whose terms have been built, and the goal's condition.
pub fn query<'a>(
    lowering: &mut Lowering,
    recording: &Recording<'a>,
    program: &Program,
    goal: &Goal,
    max_length: usize,
) -> Option<(StringQuery<'a>, Expr)> {
    let constrains = |&index: &usize| match Branch::at(recording, program, index) {
        Some(branch) => !branch.is_merged && matches!(branch.site.kind(), SiteKind::Branch | SiteKind::Switch { .. }),
        None => recording.event(index).is_some_and(|(kind, ..)| kind == EventKind::Assumption),
    };
    let (prefix, last): (Vec<usize>, _) = ((0..goal.event as usize).filter(constrains).collect(), goal.event as usize);
    let mut translation = Translation {
        recording,
        query: StringQuery::new(recording.input),
        calls: FxHashMap::default(),
        meanings: FxHashMap::default(),
    };
    let roots = prefix.iter().chain([&last]).map(|&index| recording.events[index].label).collect();
    translation.survey(lowering, roots)?.into_iter().for_each(|label| translation.translate(label));
    for index in prefix {
        let side = Branch::at(recording, program, index).map_or(1, |branch| branch.side);
        if let Some(held) = translation.condition(program, index, side) {
            translation.query.assume(held, is_bound(recording, recording.events[index].label));
        }
    }
    let (length, too_long) = (translation.length(), translation.number(max_length as i128 + 1));
    let fits = translation.query.make(Op::Less(length, too_long));
    translation.query.assume(fits, false);
    let wanted = translation.condition(program, last, if let Aim::Side { side, .. } = goal.aim { side } else { 0 })?;
    Some((translation.query, wanted))
}

/// Whether a condition only orders two numbers. Most such are a container's capacity, which a longer text may pass.
fn is_bound(recording: &Recording, label: Label) -> bool {
    use {BinaryOp::*, NodeKind::*};
    recording.node(label).is_some_and(|(kind, node)| {
        matches!(kind, Binary | BinaryWithLeft | BinaryWithRight)
            && matches!(BinaryOp::from_code(node.op), Some(Ult | Ule | Slt | Sle))
    })
}

/// What a node is, if that depends on the gaps.
#[derive(Clone, Copy)]
struct Meaning {
    /// Signed, unless it is a truth value.
    value: Expr,
    /// Whether it depends on more than the input's length.
    reads_text: bool,
}

struct Translation<'a, 'r> {
    recording: &'r Recording<'a>,
    query: StringQuery<'a>,
    calls: FxHashMap<Label, Call>,
    meanings: FxHashMap<Label, Meaning>,
}

impl Translation<'_, '_> {
    /// The nodes under `pending`, ascending. The bytes that they read outside string functions are pinned.
    fn survey(&mut self, lowering: &mut Lowering, mut pending: Vec<Label>) -> Option<Vec<Label>> {
        let (recording, mut seen) = (self.recording, FxHashSet::default());
        while let Some(label) = pending.pop() {
            let Some((kind, node)) = recording.node(label).filter(|_| seen.insert(label)) else { continue };
            match kind {
                _ if seen.len() > MAX_NODES => return None,
                NodeKind::Input => {
                    let first = node.rest.min(recording.input.len() as u64) as usize;
                    self.query.pin(first..first + usize::from(node.width / 8));
                }
                NodeKind::Text if let Some(call) = Call::of(lowering, recording, &node) => {
                    pending.push(call.pointer);
                    self.calls.insert(label, call);
                }
                NodeKind::Lookup => {
                    self.pin_looked_up(lowering, &node);
                    pending.push(node.b());
                }
                _ => recording.each_operand(label, |operand| pending.push(operand)),
            }
        }
        let mut labels = Vec::from_iter(seen);
        labels.sort_unstable();
        Some(labels)
    }

    fn pin_looked_up(&mut self, lowering: &mut Lowering, node: &Node) -> Option<()> {
        let (table, first) = (self.recording.snapshot(node.a)?, self.recording.node(node.b())?.1.value as usize);
        for index in (first..table.values.len()).take(usize::from(node.width / 8)) {
            let cell = lowering.cell(&table, index);
            let offset = lowering.terms.support(cell).single().and_then(variables::offset_of)? as usize;
            self.query.pin(offset..offset + 1);
        }
        Some(())
    }

    /// Gives a node its meaning, once its operands have theirs.
    fn translate(&mut self, label: Label) {
        let Some((kind, node)) = self.recording.node(label) else { return };
        let mut operands = Vec::new();
        self.recording.each_operand(label, |operand| operands.extend(self.meanings.get(&operand).copied()));
        let value = match kind {
            NodeKind::Length => Some(self.length()),
            NodeKind::Text if self.calls.contains_key(&label) => self.call(label),
            // A byte that is read through a pointer moves with it.
            NodeKind::Lookup | NodeKind::Text => return,
            _ if operands.is_empty() => return,
            _ => self.arithmetic(kind, &node),
        };
        if let Some(value) = value.filter(|&value| Some(self.query.present(value)) == numbers::signed(&node)) {
            let reads_text = kind == NodeKind::Text || operands.iter().any(|operand| operand.reads_text);
            self.meanings.insert(label, Meaning { value, reads_text });
            return;
        }
        // What cannot be said keeps its value as long as its operands do.
        for Meaning { value, .. } in operands.into_iter().filter(|operand| operand.reads_text) {
            let present = self.number(self.query.present(value));
            let is_kept = self.query.make(Op::Same(value, present));
            self.query.assume(is_kept, true);
        }
    }

    /// The condition that the event at `index` takes `side`, if that depends on the gaps.
    fn condition(&mut self, program: &Program, index: usize, side: u32) -> Option<Expr> {
        let (_, event, node) = self.recording.event(index)?;
        let decider = self.meanings.get(&event.label)?.value;
        let site = Branch::at(self.recording, program, index).map(|branch| branch.site);
        let Some(SiteKind::Switch { cases, .. }) = site.as_ref().map(|site| site.kind()) else {
            return (node.width == 1).then(|| if side == 0 { self.query.make(Op::Not(decider)) } else { decider });
        };
        let mut is_default = self.number(1);
        for (case, &value) in (1..).zip(cases.iter()) {
            let value = self.number(numbers::signed(&Node { value, ..node })?);
            let is_taken = self.query.make(Op::Same(decider, value));
            if case == side {
                return Some(is_taken);
            }
            let is_passed = self.query.make(Op::Not(is_taken));
            is_default = self.query.make(Op::Both(is_default, is_passed));
        }
        Some(is_default)
    }

    fn length(&mut self) -> Expr {
        self.query.make(Op::Length(Place::before_gap(0)..Place::past_gap(self.recording.input.len())))
    }

    fn number(&mut self, value: i128) -> Expr {
        self.query.make(Op::Number(value))
    }
}
