//! Which input bytes the nodes of a trace come from, found without building a term.

use crate::{Goal, Recording};
use rustc_hash::FxHashSet;
use std::ops::Range;
use unmaze_abi::trace::{Label, NodeKind};

/// The bytes that a label stands for, if it is a piece of the input.
fn offsets(recording: &Recording, label: Label) -> Option<Range<usize>> {
    let (_, node) = recording.node(label).filter(|&(kind, _)| kind == NodeKind::Input)?;
    let end = node.rest.saturating_add(u64::from(node.width / 8)).min(recording.input.len() as u64);
    Some(node.rest.min(end) as usize..end as usize)
}

/// The offsets that a goal depends on, ascending, unless it takes more than `most_nodes` to tell.
pub fn bytes_of(recording: &Recording, goal: &Goal, most_nodes: usize) -> Option<Vec<usize>> {
    let root = recording.event(goal.event as usize)?.1.label;
    let (mut pending, mut seen, mut bytes) = (vec![root], FxHashSet::default(), Vec::new());
    while let Some(label) = pending.pop() {
        bytes.extend(offsets(recording, label).into_iter().flatten());
        recording.each_operand(label, |operand| pending.extend(seen.insert(operand).then_some(operand)));
        if seen.len() > most_nodes {
            return None;
        }
    }
    bytes.sort_unstable();
    bytes.dedup();
    Some(bytes)
}

/// For each byte of the input, how much of the trace is owed to it. Each event and each computed
/// node costs one, and a node passes all its cost on to its operands in equal parts.
pub fn costs(recording: &Recording) -> Vec<f32> {
    let (mut of_nodes, mut of_bytes) = (vec![0f32; recording.nodes.len()], vec![0f32; recording.input.len()]);
    for (_, event, _) in (0..recording.events.len()).filter_map(|index| recording.event(index)) {
        of_nodes[event.label.0 as usize] += 1.0;
    }
    let mut operands = Vec::new();
    for index in (1..recording.nodes.len()).rev() {
        let (label, cost) = (Label(index as u32), of_nodes[index]);
        if let Some(offsets) = offsets(recording, label) {
            let part = cost / offsets.len() as f32;
            of_bytes[offsets].iter_mut().for_each(|own| *own += part);
        }
        operands.clear();
        recording.each_operand(label, |operand| operands.push(operand));
        operands.iter().for_each(|operand| of_nodes[operand.0 as usize] += (cost + 1.0) / operands.len() as f32);
    }
    of_bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use unmaze_abi::trace::Node;

    #[test]
    fn a_long_chain_is_owed_to_the_bytes_that_feed_it() {
        let node = |kind: NodeKind, a, rest| Node { kind: kind as u8, width: 8, a: Label(a), rest, ..Node::default() };
        let mut nodes = vec![Node::default()];
        nodes.extend([0, 1, 2, u64::MAX].map(|offset| node(NodeKind::Input, 0, offset)));
        nodes.push(node(NodeKind::BinaryWithRight, 3, 0));
        nodes.push(node(NodeKind::BinaryWithRight, 1, 0));
        nodes.extend((6..1006).map(|last| node(NodeKind::Binary, last, 1 + u64::from(last % 2))));
        let costs = costs(&Recording { input: &[0; 4], nodes: &nodes, events: &[], arena: &[] });
        assert!(costs[..2].iter().all(|cost| (490.0..510.0).contains(cost)), "{costs:?}");
        assert_eq!(costs[2..], [1.0, 0.0]);
    }
}
