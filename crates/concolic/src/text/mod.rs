//! Lowers the nodes of string functions to choices over the bytes of their snapshots.

mod compare;
mod number;
mod search;
#[cfg(test)]
mod tests;
pub mod theory;

use crate::{Recording, lowering::Lowering, variables};
use std::ops::Range;
use unmaze_abi::{
    number::Syntax,
    trace::{Label, Node, TextOp},
};
use unmaze_term::{BinaryOp, Term, Terms};

/// A longer snapshot is not the runtime's.
const MAX_TEXT_BYTES: usize = 1 << 11;
const MAX_SEARCH_BYTES: usize = 1 << 9;

/// A snapshot, as a term and a value for each byte.
struct Text<'a> {
    cells: Vec<Term>,
    values: &'a [u8],
}

impl<'a> Text<'a> {
    fn of(lowering: &mut Lowering, recording: &Recording<'a>, label: Label, most: usize) -> Option<Self> {
        let snapshot = recording.snapshot(label).filter(|snapshot| snapshot.values.len() <= most)?;
        let cells = (0..snapshot.values.len()).map(|index| lowering.cell(&snapshot, index)).collect();
        Some(Self { cells, values: snapshot.values })
    }

    /// The longest start of it that is a stretch of the input as it is, by its offsets there.
    fn plain_start(&self, terms: &Terms) -> Option<Range<usize>> {
        let offset = |cell| match terms.node(cell) {
            unmaze_term::Node::Var(var) => variables::offset_of(var).map(|offset| offset as usize),
            _ => None,
        };
        let first = offset(*self.cells.first()?)?;
        let length = self.cells.iter().zip(first..).take_while(|&(&cell, next)| offset(cell) == Some(next)).count();
        Some(first..first + length)
    }

    /// The stretch of the input that it is, if a terminator that the input cannot change comes next.
    fn plain_string(&self, terms: &Terms) -> Option<Range<usize>> {
        self.plain_start(terms).filter(|span| {
            let ends = self.cells.get(span.len()).is_some_and(|&next| terms.as_constant(next) == Some(0));
            ends && !self.values[..span.len()].contains(&0)
        })
    }

    /// Its first `bytes` bytes, if none of them depends on the input.
    fn fixed(&self, terms: &Terms, bytes: usize) -> Option<&'a [u8]> {
        self.cells[..bytes].iter().all(|&cell| terms.is_constant(cell)).then(|| &self.values[..bytes])
    }
}

pub fn lower(lowering: &mut Lowering, recording: &Recording, node: &Node) -> Option<Term> {
    use TextOp::*;
    let op = TextOp::from_code(node.op)?;
    let mut text = |label, most| Text::of(lowering, recording, label, most);
    match op {
        CompareBytes | CompareStrings | CompareStringsFolded => {
            let sides = [text(node.a, MAX_TEXT_BYTES)?, text(node.b(), MAX_TEXT_BYTES)?];
            Some(compare::lower(lowering, op, &sides, (node.value as i32).unsigned_abs().max(1)))
        }
        Number | NumberOverflows | NumberShape => {
            let syntax = Syntax::decode(recording.node(node.b())?.1.value as u32)?;
            let text = text(node.a, MAX_SEARCH_BYTES)?;
            number::lower(lowering, op, &text, syntax, node.width.into())
        }
        _ => {
            let pattern = if op == StringLength {
                Text { cells: Vec::new(), values: &[] }
            } else {
                text(node.b(), MAX_SEARCH_BYTES)?
            };
            let text = text(node.a, MAX_SEARCH_BYTES)?;
            Some(search::lower(lowering, op, &text, &pattern))
        }
    }
}

fn is_between(terms: &mut Terms, byte: Term, first: u8, last: u8) -> Term {
    let rank = terms.binary_constant(BinaryOp::Sub, byte, first.into());
    terms.binary_constant(BinaryOp::Ule, rank, (last - first).into())
}

fn is_zero(terms: &mut Terms, byte: Term) -> Term {
    terms.binary_constant(BinaryOp::Eq, byte, 0)
}

fn lower_case(terms: &mut Terms, byte: Term) -> Term {
    let (is_upper, lowered) = (is_between(terms, byte, b'A', b'Z'), terms.binary_constant(BinaryOp::Or, byte, 0x20));
    terms.ite(is_upper, lowered, byte)
}
