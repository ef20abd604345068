//! Terms as blobs. The children of one are its operands, and for a look-up its table last.

use super::{Damaged, Digest, Field, Loaded, Reader, Writer};
use unmaze_term::{BinaryOp, Node, Table, Term, UnaryOp, Var, check};

const CONSTANT: u64 = 0;
const VAR: u64 = 1;
const UNARY: u64 = 2;
const BINARY: u64 = 3;
const EXTRACT: u64 = 4;
const ITE: u64 = 5;
const LOOKUP: u64 = 6;
const TABLE: u64 = 7;

impl Field for Term {
    fn write(&self, writer: &mut Writer) {
        if !writer.memo.term_digests.contains_key(self) {
            let known = &writer.memo.term_digests;
            let order = writer
                .memo
                .walker
                .post_order_within(writer.terms, &[*self], usize::MAX, |term| !known.contains_key(&term));
            for term in order.unwrap_or_default().to_vec() {
                let digest = writer.blob(|writer| writer.node(term));
                writer.memo.term_digests.insert(term, digest);
            }
        }
        writer.child(writer.memo.term_digests[self]);
    }

    /// Operands first, with a stack of its own, since terms can be very deep.
    fn read(reader: &mut Reader) -> Loaded<Self> {
        let root = reader.child()?;
        let mut pending = vec![(root, None)];
        while let Some((digest, blob)) = pending.pop() {
            if reader.memo.terms.contains_key(&digest) || reader.memo.tables.contains_key(&digest) {
            } else if let Some(blob) = blob {
                reader.within(blob, |reader| reader.node(digest))?;
            } else {
                let blob = reader.fetch(digest)?;
                let children = blob.children.clone();
                pending.push((digest, Some(blob)));
                pending.extend(children.map(|child| (child, None)));
            }
        }
        reader.memo.terms.get(&root).copied().ok_or(Damaged)
    }
}

impl Writer<'_> {
    /// Its operands have been written.
    fn node(&mut self, term: Term) {
        let (tag, detail, operands) = match self.terms.node(term) {
            Node::Constant(_) | Node::WideConstant(_) => (CONSTANT, 0, vec![]),
            Node::Var(var) => (VAR, var.0, vec![]),
            Node::Unary(op, a) => (UNARY, op as u32, vec![a]),
            Node::Binary(op, a, b) => (BINARY, op as u32, vec![a, b]),
            Node::Extract(a, low) => (EXTRACT, low, vec![a]),
            Node::Ite(condition, a, b) => (ITE, 0, vec![condition, a, b]),
            Node::Lookup(_, offset) => (LOOKUP, 0, vec![offset]),
        };
        [tag, self.terms.width(term).into(), detail.into()].into_iter().for_each(|number| self.number(number));
        operands.iter().for_each(|operand| operand.write(self));
        if let Some(value) = self.terms.as_big_constant(term) {
            self.bytes(&value.to_bytes_le());
        } else if let Node::Lookup(table, _) = self.terms.node(term) {
            let digest = self.table(table);
            self.child(digest);
        }
    }

    fn table(&mut self, table: Table) -> Digest {
        if let Some(&digest) = self.memo.table_digests.get(&table) {
            return digest;
        }
        let digest = self.blob(|writer| {
            writer.number(TABLE);
            writer.bytes(writer.terms.table_bytes(table).unwrap_or_default());
            writer.terms.table_cells(table).iter().for_each(|cell| cell.write(writer));
        });
        *self.memo.table_digests.entry(table).or_insert(digest)
    }
}

impl Reader<'_> {
    /// Builds the term or the table of the current blob, whose children have been built.
    fn node(&mut self, digest: Digest) -> Loaded<()> {
        let (tag, children) = (self.number()?, std::mem::take(&mut self.rest.children));
        let operands: Vec<Term> = children.clone().filter_map(|child| self.memo.terms.get(&child).copied()).collect();
        let widths: Vec<u32> = operands.iter().map(|&operand| self.terms.width(operand)).collect();
        if tag == TABLE {
            let bytes = self.bytes()?;
            widths.iter().all(|&width| width == 8).then_some(()).ok_or(Damaged)?;
            let table =
                if operands.is_empty() { self.terms.table_of_bytes(&bytes) } else { self.terms.table(&operands) };
            self.memo.tables.insert(digest, table);
            return Ok(());
        }
        let (width, detail) = (u32::read(self)?, u32::read(self)?);
        let (unary, binary) = (UnaryOp::from_code(detail as u8), BinaryOp::from_code(detail as u8));
        let table = children.last().and_then(|child| self.memo.tables.get(&child).copied());
        let term = match (tag, &operands[..], &widths[..]) {
            (CONSTANT, [], _) if check::width(width) => {
                let bytes = self.bytes()?;
                self.terms.constant_from_bytes(&bytes, width)
            }
            (VAR, [], _) if detail < crate::MAX_INPUT_BYTES => self.terms.var(Var(detail)),
            (UNARY, &[a], &[from]) if let Some(op) = unary.filter(|&op| check::unary(op, from, width)) => {
                self.terms.unary(op, a, width)
            }
            (BINARY, &[a, b], &[left, right])
                if let Some(op) = binary.filter(|&op| check::binary(op, left, right).is_some()) =>
            {
                self.terms.binary(op, a, b)
            }
            (EXTRACT, &[a], &[from]) if check::extract(from, detail.into(), width) => {
                self.terms.extract(a, detail, width)
            }
            (ITE, &[c, a, b], &[x, y, z]) if check::ite(x, y, z) => self.terms.ite(c, a, b),
            (LOOKUP, &[offset], &[from]) if let Some(table) = table.filter(|_| check::lookup(from, width)) => {
                self.terms.lookup(table, offset, width / 8)
            }
            _ => return Err(Damaged),
        };
        self.memo.terms.insert(digest, term);
        self.memo.term_digests.entry(term).or_insert(digest);
        Ok(())
    }
}
