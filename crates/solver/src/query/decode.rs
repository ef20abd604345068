//! Reading the bytes of a query, which may be damaged.

use unmaze_term::{BinaryOp, Table, Term, Terms, UnaryOp, Var, check};

use super::{BLOCK_CONSTRAINTS, HEADER, MAX_QUERY_BYTES, MAX_VARS, Opened, QueryError, tag};
use crate::sets::{Ranges, ValueSet};

/// The query, and where its blocks end.
pub fn decode(bytes: &[u8]) -> Result<(Opened, Vec<usize>), QueryError> {
    let rest = bytes.strip_prefix(HEADER).ok_or(QueryError::Foreign)?;
    if bytes.len() > MAX_QUERY_BYTES {
        return Err(QueryError::TooLarge);
    }
    let query = Opened { terms: Terms::new(), assignment: Vec::new(), constraints: Vec::new(), goal: Term::FALSE };
    let (mut decoder, mut block_ends) = (Decoder { rest, query, numbered: Vec::new(), tables: Vec::new() }, Vec::new());
    loop {
        let start = bytes.len() - decoder.rest.len();
        match decoder.record().ok_or(QueryError::Damaged(start))? {
            tag::GOAL => {
                block_ends.push(bytes.len());
                return Ok((decoder.query, block_ends));
            }
            tag::CONSTRAINT if decoder.query.constraints.len().is_multiple_of(BLOCK_CONSTRAINTS) => {
                block_ends.push(bytes.len() - decoder.rest.len());
            }
            _ => {}
        }
    }
}

struct Decoder<'a> {
    rest: &'a [u8],
    query: Opened,
    numbered: Vec<Term>,
    tables: Vec<Table>,
}

impl<'a> Decoder<'a> {
    fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.rest.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number.try_into().ok();
            }
        }
        None
    }

    fn counted_bytes(&mut self) -> Option<&'a [u8]> {
        let count = self.number()?;
        self.rest.split_off(..count)
    }

    /// An earlier term and its width.
    fn operand(&mut self) -> Option<(Term, u32)> {
        let distance = self.number()?;
        let term = *self.numbered.get(self.numbered.len().checked_sub(distance)?)?;
        Some((term, self.query.terms.width(term)))
    }

    /// Reads one record, and returns its tag.
    fn record(&mut self) -> Option<u8> {
        let tag = *self.rest.split_off_first()?;
        match tag {
            tag::CONSTANT_TABLE => {
                let bytes = self.counted_bytes()?;
                self.tables.push(self.query.terms.table_of_bytes(bytes));
            }
            tag::TABLE => {
                let count: usize = self.number()?;
                let cell = |_| self.operand().filter(|&(_, width)| width == 8).map(|(cell, _)| cell);
                let cells: Vec<Term> = (0..count).map(cell).collect::<Option<_>>()?;
                self.tables.push(self.query.terms.table(&cells));
            }
            tag::CONSTRAINT => {
                let (soft, (term, width)) =
                    (self.number::<u8>()? == 1, self.operand().filter(|&(_, width)| width <= 64)?);
                let (known, bits, count) = (self.number()?, self.number()?, self.number::<usize>()?);
                let range = |_| self.number().and_then(|low: u64| Some((low, low.checked_add(self.number()?)?)));
                let ranges: Ranges = (0..count).map(range).collect::<Option<_>>()?;
                let constraint = ValueSet::new(width, ranges, known, bits).membership(&mut self.query.terms, term);
                self.query.constraints.push((constraint, soft));
            }
            tag::GOAL => {
                (self.query.goal, _) = self.operand().filter(|&(_, width)| width == 1 && self.rest.is_empty())?
            }
            _ => {
                let term = self.term(tag)?;
                self.numbered.push(term);
            }
        }
        Some(tag)
    }

    fn term(&mut self, tag: u8) -> Option<Term> {
        match tag {
            tag::CONSTANT => {
                let (width, bytes) = (self.number()?, self.counted_bytes()?);
                check::width(width).then(|| self.query.terms.constant_from_bytes(bytes, width))
            }
            tag::VAR => {
                let (var, value) = (Var(self.number().filter(|&id| u64::from(id) < MAX_VARS)?), self.number()?);
                let assignment = &mut self.query.assignment;
                assignment.resize(assignment.len().max(var.index() + 1), 0);
                assignment[var.index()] = value;
                Some(self.query.terms.var(var))
            }
            tag::UNARY => {
                let (op, width, (a, from)) = (UnaryOp::from_code(self.number()?)?, self.number()?, self.operand()?);
                check::unary(op, from, width).then(|| self.query.terms.unary(op, a, width))
            }
            tag::BINARY => {
                let (op, (a, left), (b, right)) =
                    (BinaryOp::from_code(self.number()?)?, self.operand()?, self.operand()?);
                check::binary(op, left, right).map(|_| self.query.terms.binary(op, a, b))
            }
            tag::EXTRACT => {
                let (low, width, (a, from)) = (self.number::<u32>()?, self.number()?, self.operand()?);
                check::extract(from, low.into(), width).then(|| self.query.terms.extract(a, low, width))
            }
            tag::ITE => {
                let ((c, condition), (a, then), (b, otherwise)) = (self.operand()?, self.operand()?, self.operand()?);
                check::ite(condition, then, otherwise).then(|| self.query.terms.ite(c, a, b))
            }
            tag::LOOKUP => {
                let (table, width, (offset, bits)) = (self.number::<usize>()?, self.number()?, self.operand()?);
                let table = *self.tables.get(table)?;
                check::lookup(bits, width).then(|| self.query.terms.lookup(table, offset, width / 8))
            }
            _ => None,
        }
    }
}
