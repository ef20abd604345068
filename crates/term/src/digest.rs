//! Digests of a term's structure, which are the same in every arena and every process.

use xxhash_rust::xxh3::xxh3_128;

use crate::{Marks, Node, Term, Terms, Walker};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub u128);

/// Computes digests on demand, and remembers them.
#[derive(Default)]
pub struct Digests {
    known: Marks,
    digests: Vec<u128>,
    walker: Walker,
    record: Vec<u8>,
}

impl Digests {
    /// Forgets the digests, as is needed for a cleared arena.
    pub fn reset(&mut self) {
        self.known.clear();
    }

    pub fn of(&mut self, terms: &Terms, root: Term) -> Digest {
        let Self { known, digests, walker, record } = self;
        if digests.len() <= root.index() {
            digests.resize(root.index() + 1, 0);
        }
        let unknown = walker.post_order_within(terms, &[root], usize::MAX, |term| known.insert(term.index()));
        for &term in unknown.unwrap_or_default() {
            record.clear();
            let (kind, detail) = match terms.node(term) {
                Node::Constant(value) => (0, value),
                Node::WideConstant(id) => {
                    record.extend(terms.wide_value(id).to_bytes_le());
                    (1, 0)
                }
                Node::Var(var) => (2, var.0.into()),
                Node::Unary(op, _) => (3, op as u64),
                Node::Binary(op, ..) => (4, op as u64),
                Node::Extract(_, low) => (5, low.into()),
                Node::Ite(..) => (6, 0),
                Node::Lookup(table, _) if terms.table_bytes(table).is_some() => {
                    record.extend(terms.tables.content_hash(table).to_le_bytes());
                    (7, 0)
                }
                Node::Lookup(..) => (8, 0),
            };
            terms.for_each_operand(term, |operand| record.extend(digests[operand.index()].to_le_bytes()));
            record.extend(detail.to_le_bytes());
            record.extend((terms.width(term) << 8 | kind).to_le_bytes());
            digests[term.index()] = xxh3_128(record);
        }
        Digest(digests[root.index()])
    }
}
