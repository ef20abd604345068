//! Recognises comparisons of a stored sum with a computed one.
//!
//! Such a constraint would join every byte under the sum into one query. So it is left out of the
//! path, and the stored field is put right afterwards, from a trace of the candidate.

use crate::Recording;
use unmaze_abi::{
    op::BinaryOp,
    trace::{Label, NodeKind},
};

/// A stored field is put together in fewer steps than this, and a sum takes more.
const DIVIDING_STEPS: usize = 40;
const LEAST_FIELD_BYTES: u32 = 1;
const MOST_FIELD_BYTES: u32 = 8;

pub struct Comparison {
    /// What the input says that the sum is.
    pub stored: Label,
    pub computed: u64,
    pub agrees: bool,
}

/// The input bytes that a label is made of, if it takes few steps. Shared nodes count each time.
fn field_bytes(recording: &Recording, label: Label) -> Option<u32> {
    let (mut pending, mut bytes) = (vec![label], 0);
    for _ in 0..DIVIDING_STEPS {
        let Some(next) = pending.pop() else { return Some(bytes) };
        match recording.node(next)? {
            (NodeKind::Input, node) => bytes += u32::from(node.width) / 8,
            (NodeKind::Length | NodeKind::Text, _) => return Some(0),
            (NodeKind::Lookup, node) => pending.extend(Some(node.b()).filter(|&offset| offset < next)),
            _ => recording.each_operand(next, |operand| pending.push(operand)),
        }
    }
    None
}

/// What the condition `label` compares, if it looks like the test of a checksum.
pub fn comparison(recording: &Recording, label: Label) -> Option<Comparison> {
    let (kind, node) = recording.node(label)?;
    if kind != NodeKind::Binary || ![BinaryOp::Eq as u8, BinaryOp::Ne as u8].contains(&node.op) {
        return None;
    }
    let (stored, computed, bytes) = match (field_bytes(recording, node.a), field_bytes(recording, node.b())) {
        (Some(bytes), None) => (node.a, node.b(), bytes),
        (None, Some(bytes)) => (node.b(), node.a, bytes),
        _ => return None,
    };
    let ((_, field), (_, sum)) = (recording.node(stored)?, recording.node(computed)?);
    let is_field = (LEAST_FIELD_BYTES..=MOST_FIELD_BYTES).contains(&bytes) && (8..=64).contains(&field.width);
    is_field.then_some(Comparison { stored, computed: sum.value, agrees: field.value == sum.value })
}
