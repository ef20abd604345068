//! Evaluation: of one term from its operands, and of a whole arena as it grows.

use num_bigint::BigUint;
use rustc_hash::FxHashMap;

use crate::semantics::{self, mask};
use crate::{Node, Table, Term, Terms, Var, wide};

impl Terms {
    /// The value of a [narrow](Self::is_narrow) term, given those of variables and operands. Only
    /// the arm and the cells that are chosen are asked for.
    #[inline]
    pub fn step(&self, term: Term, var: impl FnOnce(Var) -> u8, mut operand: impl FnMut(Term) -> u64) -> u64 {
        match self.node(term) {
            Node::Constant(value) => value,
            Node::WideConstant(id) => wide::low_word(self.wide_value(id)),
            Node::Var(id) => var(id).into(),
            Node::Unary(op, a) => semantics::unary(op, operand(a), self.width(a), self.width(term)),
            Node::Binary(op, a, b) => semantics::binary(op, operand(a), operand(b), self.width(b)),
            Node::Extract(a, low) => operand(a) >> low & mask(self.width(term)),
            Node::Ite(condition, then, otherwise) => {
                let chosen = if operand(condition) != 0 { then } else { otherwise };
                operand(chosen)
            }
            Node::Lookup(table, offset) => self.read_table(table, operand(offset), self.width(term) / 8, operand),
        }
    }

    /// What a look-up of at most 8 bytes gives at `offset`, given the values of cells.
    #[inline]
    pub fn read_table(&self, table: Table, offset: u64, bytes: u32, mut cell: impl FnMut(Term) -> u64) -> u64 {
        let Some(window) = self.table_window(table, offset, bytes) else { return 0 };
        match self.table_bytes(table) {
            Some(constant) => constant[window].iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)),
            None => self.table_cells(table)[window].iter().rfold(0, |value, &term| value << 8 | cell(term)),
        }
    }

    /// As [`step`](Self::step), for a term of any width.
    pub fn big_step(
        &self,
        term: Term,
        var: impl FnOnce(Var) -> u8,
        mut operand: impl FnMut(Term) -> BigUint,
    ) -> BigUint {
        let width = self.width(term);
        match self.node(term) {
            Node::Constant(value) => value.into(),
            Node::WideConstant(id) => self.wide_value(id).clone(),
            Node::Var(id) => var(id).into(),
            Node::Unary(op, a) => wide::unary(op, &operand(a), self.width(a), width),
            Node::Binary(op, a, b) => wide::binary(op, &operand(a), &operand(b), self.width(b)),
            Node::Extract(a, low) => wide::truncate(&(operand(a) >> low), width),
            Node::Ite(condition, then, otherwise) => {
                let chosen = if operand(condition).bit(0) { then } else { otherwise };
                operand(chosen)
            }
            Node::Lookup(table, offset) => {
                let offset = wide::low_word(&operand(offset));
                let Some(window) = self.table_window(table, offset, width / 8) else { return BigUint::ZERO };
                if let Some(constant) = self.table_bytes(table) {
                    return BigUint::from_bytes_le(&constant[window]);
                }
                let cells = self.table_cells(table)[window].iter();
                BigUint::from_bytes_le(&cells.map(|&cell| wide::low_word(&operand(cell)) as u8).collect::<Vec<_>>())
            }
        }
    }
}

/// The values of an arena's terms under one assignment.
#[derive(Default)]
pub struct Evaluator {
    low_words: Vec<u64>,
    wide: FxHashMap<Term, BigUint>,
}

impl Evaluator {
    /// The values of all of `terms`.
    pub fn of(terms: &Terms, assignment: &[u8]) -> Self {
        let mut evaluator = Self::default();
        evaluator.catch_up(terms, assignment);
        evaluator
    }

    /// Forgets the values, as is needed for another assignment or a cleared arena.
    pub fn reset(&mut self) {
        self.low_words.clear();
        self.wide.clear();
    }

    /// Evaluates the terms that were added since the last call.
    #[inline]
    pub fn catch_up(&mut self, terms: &Terms, assignment: &[u8]) {
        for index in self.low_words.len()..terms.count() {
            let term = Term(index as u32);
            let value = if terms.is_narrow(term) {
                terms.step(term, |var| var.value_in(assignment), |operand| self.value(operand))
            } else {
                self.add_wide(terms, term, assignment)
            };
            self.low_words.push(value);
        }
    }

    fn add_wide(&mut self, terms: &Terms, term: Term, assignment: &[u8]) -> u64 {
        let value = terms.big_step(term, |var| var.value_in(assignment), |operand| self.big_value(operand));
        let low_word = wide::low_word(&value);
        if value.bits() > 64 {
            self.wide.insert(term, value);
        }
        low_word
    }

    /// The low 64 bits of a term that [`catch_up`](Self::catch_up) has seen.
    #[inline]
    pub fn value(&self, term: Term) -> u64 {
        self.low_words[term.index()]
    }

    /// The whole value of a term that [`catch_up`](Self::catch_up) has seen.
    pub fn big_value(&self, term: Term) -> BigUint {
        self.wide.get(&term).cloned().unwrap_or_else(|| self.value(term).into())
    }
}
