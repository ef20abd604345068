//! Tests a trace against the meaning of its operations.

use crate::{Recording, lowering::Lowering, variables};
use unmaze_abi::trace::{Label, NodeKind};
use unmaze_term::{BigUint, Evaluator};

const MAX_TERM_CHARS: usize = 200;

/// A node whose term, evaluated on the input, is not the value that the program saw.
#[derive(Debug)]
pub struct Mismatch {
    pub label: Label,
    pub description: String,
}

/// Evaluates every node. Returns how many are wrong, and the first `described` of those,
/// unless it `should_stop` before the end.
pub fn mismatches(
    recording: &Recording,
    described: usize,
    should_stop: impl Fn() -> bool,
) -> Option<(usize, Vec<Mismatch>)> {
    let (mut lowering, mut evaluator) = (Lowering::default(), Evaluator::default());
    let assignment = variables::assignment(recording.input);
    let (mut count, mut first) = (0, Vec::new());
    for label in (1..recording.nodes.len() as u32).map(Label) {
        if label.0.is_multiple_of(crate::STEPS_BETWEEN_STOPS) && should_stop() {
            return None;
        }
        let Some((kind, node)) = recording.node(label).filter(|&(kind, _)| kind != NodeKind::Bytes) else { continue };
        let term = lowering.term(recording, label);
        lowering.assumptions.clear();
        evaluator.catch_up(&lowering.terms, &assignment);
        let is_right = term.is_some_and(|term| match node.width {
            ..=64 => evaluator.value(term) == node.value,
            _ => recording
                .wide_value(&node)
                .is_some_and(|bytes| evaluator.big_value(term) == BigUint::from_bytes_le(bytes)),
        });
        count += usize::from(!is_right);
        if !is_right && first.len() < described {
            let meaning = term.map_or("malformed".into(), |term| {
                let text = lowering.terms.display(term, MAX_TERM_CHARS, &crate::describe::name);
                format!("{text} gives {:#x}", evaluator.big_value(term))
            });
            let description =
                format!("{kind:?} {} of {} bits was {:#x}, but is {meaning}", node.op, node.width, node.value);
            first.push(Mismatch { label, description });
        }
    }
    Some((count, first))
}
