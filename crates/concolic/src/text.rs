//! Lowers the nodes of string functions to choices over the bytes of their snapshots.

use crate::{Recording, lowering::Lowering, recording::Snapshot};
use unmaze_abi::trace::{Node, TextOp};
use unmaze_term::{BinaryOp, Term, Terms};

/// A snapshot longer than this is not the runtime's.
const MAX_TEXT_BYTES: usize = 1 << 12;

pub fn lower(lowering: &mut Lowering, recording: &Recording, node: &Node) -> Option<Term> {
    let snapshot = |label| recording.snapshot(label).filter(|snapshot| snapshot.values.len() <= MAX_TEXT_BYTES);
    let text = cells(lowering, &snapshot(node.a)?);
    Some(match TextOp::from_code(node.op)? {
        TextOp::StringLength => length(&mut lowering.terms, &text),
        op => {
            let other = cells(lowering, &snapshot(node.b())?);
            compare(&mut lowering.terms, op, &text, &other, (node.value as i32).unsigned_abs().max(1))
        }
    })
}

fn cells(lowering: &mut Lowering, snapshot: &Snapshot) -> Vec<Term> {
    (0..snapshot.values.len()).map(|index| lowering.cell(snapshot, index)).collect()
}

fn length(terms: &mut Terms, text: &[Term]) -> Term {
    let unterminated = terms.constant(text.len() as u64, 64);
    text.iter().enumerate().rfold(unterminated, |later, (index, &byte)| {
        let (ends, here) = (terms.binary_constant(BinaryOp::Eq, byte, 0), terms.constant(index as u64, 64));
        terms.ite(ends, here, later)
    })
}

fn lower_case(terms: &mut Terms, byte: Term) -> Term {
    let rank = terms.binary_constant(BinaryOp::Sub, byte, b'A'.into());
    let (is_upper, lowered) =
        (terms.binary_constant(BinaryOp::Ult, rank, 26), terms.binary_constant(BinaryOp::Or, byte, 0x20));
    terms.ite(is_upper, lowered, byte)
}

/// Equality is kept apart from order, so that a test against zero is a plain conjunction.
fn compare(terms: &mut Terms, op: TextOp, left: &[Term], right: &[Term], magnitude: u32) -> Term {
    let (mut is_equal, mut is_less) = (Term::TRUE, Term::FALSE);
    for (&a, &b) in left.iter().zip(right).rev() {
        let (a, b) =
            if op == TextOp::CompareStringsFolded { (lower_case(terms, a), lower_case(terms, b)) } else { (a, b) };
        let (is_same, is_below) = (terms.equal(a, b), terms.binary(BinaryOp::Ult, a, b));
        if op != TextOp::CompareBytes {
            // Where the two are the same, either tells whether they end; a constant tells it sooner.
            let ends = terms.binary_constant(BinaryOp::Eq, if terms.is_constant(b) { b } else { a }, 0);
            let goes_on = terms.not(ends);
            (is_equal, is_less) = (terms.or(ends, is_equal), terms.and(goes_on, is_less));
        }
        (is_equal, is_less) = (terms.and(is_same, is_equal), terms.ite(is_same, is_less, is_below));
    }
    let [zero, below, above] = [0, magnitude.wrapping_neg(), magnitude].map(|value| terms.constant(value.into(), 32));
    let signed = terms.ite(is_less, below, above);
    terms.ite(is_equal, zero, signed)
}
