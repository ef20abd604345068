//! Finds the fields of an input that a trace uses like sizes, and the sites that test checksums.

use crate::{Recording, checksums};
use std::ops::Range;
use unmaze_abi::{
    op::{BinaryOp, UnaryOp},
    trace::{EventKind, Label, Node, NodeKind},
};

const MAX_USES: usize = 1024;
const MAX_FIELD_BYTES: usize = 8;

/// The sites at which the trace compares a stored sum with a computed one, each by the edge of its side 0.
pub fn checksum_sites(recording: &Recording) -> Vec<u32> {
    let events = (0..recording.events.len()).filter_map(|index| recording.event(index));
    let tests = events
        .filter(|(kind, event, _)| *kind == EventKind::Site && checksums::comparison(recording, event.label).is_some());
    let mut sites: Vec<u32> = tests.filter_map(|(_, event, _)| event.place.try_into().ok()).collect();
    sites.sort_unstable();
    sites.dedup();
    sites
}

/// The runs of input bytes that go, by sums and products alone, into an address, a size or a bound.
/// Each comes with the first place that uses it so.
pub fn size_uses(recording: &Recording) -> Vec<(u64, Range<usize>)> {
    let (mut uses, mut is_visited) = (Vec::new(), vec![false; recording.nodes.len()]);
    let (mut pending, mut offsets) = (Vec::new(), Vec::new());
    for (kind, event, node) in (0..recording.events.len()).filter_map(|index| recording.event(index)) {
        match kind {
            EventKind::Address | EventKind::Size => pending.push(event.label),
            EventKind::Site | EventKind::InBounds | EventKind::Assumption if is_bound(recording, &node) => {
                recording.each_operand(event.label, |operand| pending.push(operand));
            }
            _ => continue,
        }
        while let Some(label) = pending.pop() {
            if is_visited.get_mut(label.0 as usize).is_some_and(|visited| !std::mem::replace(visited, true)) {
                follow(recording, label, &mut pending, &mut offsets);
            }
        }
        offsets.sort_unstable();
        offsets.dedup();
        let runs = offsets.chunk_by(|one, next| one + 1 == *next).filter(|run| run.len() <= MAX_FIELD_BYTES);
        uses.extend(runs.map(|run| (event.place, run[0]..run[0] + run.len())));
        offsets.clear();
        if uses.len() >= MAX_USES {
            break;
        }
    }
    uses
}

fn binary_op(node: &Node) -> Option<(NodeKind, BinaryOp)> {
    use NodeKind::*;
    let kind =
        NodeKind::from_code(node.kind).filter(|kind| matches!(kind, Binary | BinaryWithLeft | BinaryWithRight))?;
    Some((kind, BinaryOp::from_code(node.op)?))
}

/// Whether a condition may end a loop or guard an access. Equality with a constant is a test of a tag,
/// unless the value is being counted down.
fn is_bound(recording: &Recording, condition: &Node) -> bool {
    use BinaryOp::*;
    match binary_op(condition) {
        Some((_, Ult | Ule | Slt | Sle) | (NodeKind::Binary, Eq | Ne)) => true,
        Some((_, Eq | Ne)) => {
            let operand = recording.node(condition.a).and_then(|(_, node)| binary_op(&node));
            matches!(operand, Some((_, Add | Sub)))
        }
        _ => false,
    }
}

/// Takes one step towards the input, through the operations that put a number together or scale it.
fn follow(recording: &Recording, label: Label, pending: &mut Vec<Label>, offsets: &mut Vec<usize>) {
    use BinaryOp::*;
    let Some((kind, node)) = recording.node(label) else { return };
    let bytes = usize::from(node.width).div_ceil(8).min(MAX_FIELD_BYTES + 1);
    let mut take = |whole: Label, part: Range<usize>| match recording.node(whole) {
        Some((NodeKind::Input, input)) => offsets.extend(part.map(|byte| input.rest as u32 as usize + byte)),
        _ => pending.extend((whole < label).then_some(whole)),
    };
    match kind {
        NodeKind::Input => take(label, 0..bytes),
        NodeKind::Extract => take(node.a, node.rest as u16 as usize / 8..node.rest as u16 as usize / 8 + bytes),
        // A field that follows a length is itself read at an address from the input.
        NodeKind::Lookup => {
            let (Some(snapshot), Some((_, offset))) = (recording.snapshot(node.a), recording.node(node.b())) else {
                return;
            };
            for byte in (0..bytes).map(|index| snapshot.label(offset.value as u32 as usize + index)) {
                take(byte.label(), byte.index() as usize..byte.index() as usize + 1);
            }
        }
        NodeKind::IfThenElse => pending.extend([node.b(), node.c()].into_iter().filter(|&arm| arm < label)),
        _ => {
            let keeps_number = [UnaryOp::ZeroExtend, UnaryOp::SignExtend, UnaryOp::SwapBytes].map(|op| op as u8);
            let is_arithmetic = matches!(binary_op(&node), Some((_, Add | Sub | Mul | Shl | LShr | Or | And | Concat)));
            if is_arithmetic || kind == NodeKind::Unary && keeps_number.contains(&node.op) {
                recording.each_operand(label, |operand| pending.push(operand));
            }
        }
    }
}
