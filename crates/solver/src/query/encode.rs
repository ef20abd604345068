//! Writing the bytes of a query.

use rustc_hash::FxHashMap;
use unmaze_term::{Node, Table, Term, Terms, Walker};

use super::{BLOCK_CONSTRAINTS, HEADER, MAX_QUERY_BYTES, MAX_VARS, Query, slice, tag};
use crate::path::Path;
use crate::trial::Trial;
use crate::{Config, Mark};

/// The query for `goal` under the constraints before `end`, unless it is over the limits or told to stop.
pub fn export(terms: &Terms, path: &mut Path, trial: &Trial, end: Mark, goal: Term, config: &Config) -> Option<Query> {
    let (numbers, tables, walker) = Default::default();
    let mut encoder = Encoder { terms, trial, bytes: HEADER.into(), numbers, tables, walker };
    let mut block_ends = Vec::new();
    for (index, at) in slice(terms, path, end, goal, |_| !config.is_stopped())?.atoms.into_iter().enumerate() {
        let (atom, soft) = path.atom(at);
        let (term, values) = (encoder.term(atom.term)?, &atom.values);
        let known = values.loose_mask();
        encoder
            .record(tag::CONSTRAINT, &[soft.into(), term, known, values.bits() & known, values.ranges().len() as u64]);
        values.ranges().iter().for_each(|&(low, high)| encoder.numbers(&[low, high - low]));
        if (index + 1).is_multiple_of(BLOCK_CONSTRAINTS) {
            block_ends.push(encoder.bytes.len());
            (!config.is_stopped()).then_some(())?;
        }
    }
    let goal = encoder.term(goal)?;
    encoder.record(tag::GOAL, &[goal]);
    block_ends.push(encoder.bytes.len());
    (encoder.bytes.len() <= MAX_QUERY_BYTES).then_some(Query { bytes: encoder.bytes, block_ends })
}

struct Encoder<'a> {
    terms: &'a Terms,
    trial: &'a Trial,
    bytes: Vec<u8>,
    numbers: FxHashMap<Term, u64>,
    tables: FxHashMap<Table, u64>,
    walker: Walker,
}

impl Encoder<'_> {
    fn numbers(&mut self, numbers: &[u64]) {
        for &(mut number) in numbers {
            while number >= 0x80 {
                self.bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.bytes.push(number as u8);
        }
    }

    fn record(&mut self, tag: u8, numbers: &[u64]) {
        self.bytes.push(tag);
        self.numbers(numbers);
    }

    fn counted_bytes(&mut self, bytes: &[u8]) {
        self.numbers(&[bytes.len() as u64]);
        self.bytes.extend_from_slice(bytes);
    }

    fn distance(&self, term: Term) -> u64 {
        self.numbers.len() as u64 - self.numbers[&term]
    }

    /// Writes what is new of `root`, and returns its distance back.
    fn term(&mut self, root: Term) -> Option<u64> {
        let (terms, numbers) = (self.terms, &self.numbers);
        let new =
            self.walker.post_order_within(terms, &[root], MAX_QUERY_BYTES, |term| !numbers.contains_key(&term))?;
        for term in Vec::from(new) {
            let width = terms.width(term).into();
            match terms.node(term) {
                Node::Constant(_) | Node::WideConstant(_) => {
                    self.record(tag::CONSTANT, &[width]);
                    self.counted_bytes(&terms.as_big_constant(term)?.to_bytes_le());
                }
                Node::Var(var) if u64::from(var.0) >= MAX_VARS => return None,
                Node::Var(var) => self.record(tag::VAR, &[var.0.into(), self.trial.original(var).into()]),
                Node::Unary(op, a) => self.record(tag::UNARY, &[op as u64, width, self.distance(a)]),
                Node::Binary(op, a, b) => self.record(tag::BINARY, &[op as u64, self.distance(a), self.distance(b)]),
                Node::Extract(a, low) => self.record(tag::EXTRACT, &[low.into(), width, self.distance(a)]),
                Node::Ite(c, a, b) => self.record(tag::ITE, &[c, a, b].map(|operand| self.distance(operand))),
                Node::Lookup(table, offset) => {
                    let table = self.table(table);
                    self.record(tag::LOOKUP, &[table, width, self.distance(offset)]);
                }
            }
            self.numbers.insert(term, self.numbers.len() as u64);
            if self.bytes.len() > MAX_QUERY_BYTES {
                return None;
            }
        }
        Some(self.distance(root))
    }

    fn table(&mut self, table: Table) -> u64 {
        if !self.tables.contains_key(&table) {
            if let Some(bytes) = self.terms.table_bytes(table) {
                self.record(tag::CONSTANT_TABLE, &[]);
                self.counted_bytes(bytes);
            } else {
                let cells: Vec<u64> = self.terms.table_cells(table).iter().map(|&cell| self.distance(cell)).collect();
                self.record(tag::TABLE, &[cells.len() as u64]);
                self.numbers(&cells);
            }
            self.tables.insert(table, self.tables.len() as u64);
        }
        self.tables[&table]
    }
}
