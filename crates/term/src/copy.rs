//! Copying terms from one arena to another.

use rustc_hash::FxHashMap;

use crate::{Node, Table, Term, Terms, Var, Walker};

/// Copies terms between one pair of arenas, and remembers what it has copied.
#[derive(Default)]
pub struct Copier {
    copies: FxHashMap<Term, Term>,
    tables: FxHashMap<Table, Table>,
    walker: Walker,
}

impl Copier {
    /// Forgets the copies, as is needed when either arena is cleared.
    pub fn reset(&mut self) {
        self.copies.clear();
        self.tables.clear();
    }

    /// The number of terms that were copied.
    pub fn copied(&self) -> usize {
        self.copies.len()
    }

    /// Rebuilds `root` in `to`, with the byte-wide term that `var` gives in place of each variable.
    /// It gives up if more than about `limit` terms are new.
    pub fn copy(
        &mut self,
        from: &Terms,
        root: Term,
        to: &mut Terms,
        limit: usize,
        mut var: impl FnMut(&mut Terms, Var) -> Term,
    ) -> Option<Term> {
        let Self { copies, tables, walker } = self;
        for &term in walker.post_order_within(from, &[root], limit, |term| !copies.contains_key(&term))? {
            let width = from.width(term);
            let copy = match from.node(term) {
                Node::Constant(value) => to.constant(value, width),
                Node::WideConstant(id) => to.big_constant(from.wide_value(id), width),
                Node::Var(id) => var(to, id),
                Node::Unary(op, a) => to.unary(op, copies[&a], width),
                Node::Binary(op, a, b) => to.binary(op, copies[&a], copies[&b]),
                Node::Extract(a, low) => to.extract(copies[&a], low, width),
                Node::Ite(c, a, b) => to.ite(copies[&c], copies[&a], copies[&b]),
                Node::Lookup(table, offset) => {
                    let table = *tables.entry(table).or_insert_with(|| match from.table_bytes(table) {
                        Some(bytes) => to.table_of_bytes(bytes),
                        None => to.table(&from.table_cells(table).iter().map(|cell| copies[cell]).collect::<Vec<_>>()),
                    });
                    to.lookup(table, copies[&offset], width / 8)
                }
            };
            copies.insert(term, copy);
        }
        Some(copies[&root])
    }
}
