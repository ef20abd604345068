//! Comparisons of two texts.

use super::{Text, is_zero, lower_case};
use crate::{lowering::Lowering, resize::Edit};
use unmaze_abi::trace::TextOp;
use unmaze_term::{BinaryOp, Term, Terms};

/// Equality is kept apart from order, so that a test against zero is a plain conjunction.
pub fn lower(lowering: &mut Lowering, op: TextOp, [left, right]: &[Text; 2], magnitude: u32) -> Term {
    let Lowering { terms, edits, .. } = lowering;
    let (mut is_equal, is_less) = order(terms, op, &left.cells, &right.cells);
    for (own, other) in [(left, right), (right, left)] {
        let Some(span) = own.plain_string(terms) else { continue };
        edits.note_string(span.clone());
        let end = other.values.iter().position(|&byte| byte == 0 && op != TextOp::CompareBytes);
        // No change of its bytes makes a string equal to a longer one.
        if is_equal == Term::FALSE
            && let Some(wanted) = other.fixed(terms, end.unwrap_or(other.values.len()))
            && wanted.len() > span.len()
        {
            // A line keeps its end.
            let kept = usize::from(own.values[span.len() - 1] == b'\n' && wanted.last() != Some(&b'\n'));
            let edit = Edit::Replace { span: span.start..span.end - kept, text: wanted.to_vec() };
            is_equal = edits.variable(terms, edit, 1).unwrap_or(Term::FALSE);
        }
    }
    let [zero, below, above] = [0, magnitude.wrapping_neg(), magnitude].map(|value| terms.constant(value.into(), 32));
    let signed = terms.ite(is_less, below, above);
    terms.ite(is_equal, zero, signed)
}

/// Whether two texts are equal, and whether the first is less, over the length of the shorter.
fn order(terms: &mut Terms, op: TextOp, left: &[Term], right: &[Term]) -> (Term, Term) {
    let is_folded = op == TextOp::CompareStringsFolded;
    let (mut is_equal, mut is_less) = (Term::TRUE, Term::FALSE);
    for (&a, &b) in left.iter().zip(right).rev() {
        let (a, b) = if is_folded { (lower_case(terms, a), lower_case(terms, b)) } else { (a, b) };
        let (is_same, is_below) = (terms.equal(a, b), terms.binary(BinaryOp::Ult, a, b));
        if op != TextOp::CompareBytes {
            // Where the two are the same, either tells whether they end; a constant tells it sooner.
            let ends = is_zero(terms, if terms.is_constant(b) { b } else { a });
            let goes_on = terms.not(ends);
            (is_equal, is_less) = (terms.or(ends, is_equal), terms.and(goes_on, is_less));
        }
        (is_equal, is_less) = (terms.and(is_same, is_equal), terms.ite(is_same, is_less, is_below));
    }
    (is_equal, is_less)
}
