//! Tables of bytes, and look-ups in them at a symbolic offset.

use std::ops::Range;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::{BinaryOp, Facts, Node, Support, Term, Terms, UnaryOp, check};

/// The most offsets at which a table is read to bound a look-up.
const MAX_BOUNDED_OFFSETS: u64 = 1 << 10;

/// A sequence of byte-wide terms in a [`Terms`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table(u32);

struct Layout {
    /// Where its cells are: in `bytes` if all are constant, or else in `cells`.
    range: Range<usize>,
    support: Support,
    possible_bits: u8,
    content_hash: u128,
}

#[derive(Default)]
pub(crate) struct Tables {
    layouts: Vec<Layout>,
    bytes: Vec<u8>,
    cells: Vec<Term>,
    by_content: FxHashMap<(bool, u128), Table>,
    /// What look-ups of some bytes at some offsets can give.
    facts: FxHashMap<(Table, Offsets, u32), Facts>,
}

impl Tables {
    pub fn clear(&mut self) {
        self.layouts.clear();
        self.bytes.clear();
        self.cells.clear();
        self.by_content.clear();
        self.facts.clear();
    }

    fn layout(&self, table: Table) -> &Layout {
        &self.layouts[table.0 as usize]
    }

    pub fn support(&self, table: Table) -> Support {
        self.layout(table).support
    }

    pub fn content_hash(&self, table: Table) -> u128 {
        self.layout(table).content_hash
    }

    fn add(&mut self, layout: Layout) -> Table {
        let table = Table(self.layouts.len() as u32);
        self.by_content.insert((layout.support.is_empty(), layout.content_hash), table);
        self.layouts.push(layout);
        table
    }
}

/// The offsets inside its table that a look-up can have: `count` of them, `step` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Offsets {
    pub first: u64,
    pub step: u64,
    pub count: u64,
}

impl Offsets {
    pub fn iter(self) -> impl Iterator<Item = u64> {
        (0..self.count).map(move |index| self.first + index * self.step)
    }
}

impl Terms {
    /// The table of these bytes. Equal tables are stored once.
    pub fn table_of_bytes(&mut self, bytes: &[u8]) -> Table {
        let (tables, content_hash) = (&mut self.tables, xxh3_128(bytes));
        if let Some(&table) = tables.by_content.get(&(true, content_hash)) {
            return table;
        }
        let range = tables.bytes.len()..tables.bytes.len() + bytes.len();
        tables.bytes.extend_from_slice(bytes);
        let possible_bits = bytes.iter().fold(0, |bits, byte| bits | byte);
        tables.add(Layout { range, support: Support::NONE, possible_bits, content_hash })
    }

    /// The table of these cells, each 8 bits wide. Equal tables are stored once.
    pub fn table(&mut self, cells: &[Term]) -> Table {
        debug_assert!(cells.iter().all(|&cell| self.width(cell) == 8));
        if let Some(bytes) = cells.iter().map(|&cell| Some(self.as_constant(cell)? as u8)).collect::<Option<Vec<_>>>() {
            return self.table_of_bytes(&bytes);
        }
        let mut hasher = Xxh3Default::new();
        cells.iter().for_each(|cell| hasher.update(&cell.0.to_le_bytes()));
        let content_hash = hasher.digest128();
        if let Some(&table) = self.tables.by_content.get(&(false, content_hash)) {
            return table;
        }
        let support = cells.iter().fold(Support::NONE, |support, &cell| support.join(self.support(cell)));
        let possible_bits = cells.iter().fold(0, |bits, &cell| bits | self.facts(cell).possible as u8);
        let range = self.tables.cells.len()..self.tables.cells.len() + cells.len();
        self.tables.cells.extend_from_slice(cells);
        self.tables.add(Layout { range, support, possible_bits, content_hash })
    }

    #[inline]
    pub fn table_len(&self, table: Table) -> usize {
        self.tables.layout(table).range.len()
    }

    /// The bytes of a table whose cells are all constant.
    #[inline]
    pub fn table_bytes(&self, table: Table) -> Option<&[u8]> {
        let layout = self.tables.layout(table);
        layout.support.is_empty().then(|| &self.tables.bytes[layout.range.clone()])
    }

    /// The cells of a table that reads variables. A constant table has none.
    #[inline]
    pub fn table_cells(&self, table: Table) -> &[Term] {
        let layout = self.tables.layout(table);
        if layout.support.is_empty() { &[] } else { &self.tables.cells[layout.range.clone()] }
    }

    /// The cells that `bytes` bytes at `offset` cover, if all of them are in the table.
    #[inline]
    pub fn table_window(&self, table: Table, offset: u64, bytes: u32) -> Option<Range<usize>> {
        let end = offset.checked_add(bytes.into())?;
        (end <= self.table_len(table) as u64).then_some(offset as usize..end as usize)
    }

    /// `bytes` bytes of `table`, little-endian, at the 64-bit `offset`. It is zero unless all of
    /// them lie inside the table.
    pub fn lookup(&mut self, table: Table, offset: Term, bytes: u32) -> Term {
        debug_assert!(check::lookup(self.width(offset), 8 * bytes));
        if self.table_window(table, self.facts(offset).min, bytes).is_none() {
            return self.constant(0, 8 * bytes);
        }
        let Some(start) = self.as_constant(offset) else {
            return self.intern(Node::Lookup(table, offset), 8 * bytes);
        };
        let window = start as usize..start as usize + bytes as usize;
        if let Some(constant) = self.table_bytes(table) {
            let value = num_bigint::BigUint::from_bytes_le(&constant[window]);
            return self.big_constant(&value, 8 * bytes);
        }
        let mut value = self.table_cells(table)[window.start];
        for index in window.skip(1) {
            value = self.concat(self.table_cells(table)[index], value);
        }
        value
    }

    /// A superset of the offsets inside `table` at which a look-up of `bytes` bytes can read.
    pub fn lookup_offsets(&self, table: Table, offset: Term, bytes: u32) -> Offsets {
        let facts = self.facts(offset);
        let (step, residue) = self.stride(offset);
        let first = facts.min.saturating_add((residue + step - facts.min % step) % step);
        let last = (self.table_len(table) as u64).checked_sub(bytes.into()).map(|last| last.min(facts.max));
        let count = last.and_then(|last| last.checked_sub(first)).map_or(0, |span| span / step + 1);
        Offsets { first, step, count }
    }

    /// Bounds on a look-up of at most 8 bytes. In a table of structures, they are those of one field.
    pub(crate) fn lookup_facts(&mut self, table: Table, offset: Term, bytes: u32) -> Facts {
        let offsets = self.lookup_offsets(table, offset, bytes);
        if offsets.count > MAX_BOUNDED_OFFSETS {
            let all = crate::semantics::mask(8 * bytes);
            return Facts::new(
                0,
                all,
                (u64::from(self.tables.layout(table).possible_bits) * 0x0101_0101_0101_0101) & all,
            );
        }
        let inside = self.tables.facts.get(&(table, offsets, bytes)).copied().unwrap_or_else(|| {
            let read = |at, bound: fn(Facts) -> u64| self.read_table(table, at, bytes, |cell| bound(self.facts(cell)));
            let entry = |at| Facts {
                min: read(at, |cell| cell.min),
                max: read(at, |cell| cell.max),
                possible: read(at, |cell| cell.possible),
            };
            offsets.iter().map(entry).reduce(Facts::join).unwrap_or(Facts::exactly(0))
        });
        self.tables.facts.insert((table, offsets, bytes), inside);
        let may_miss = self.table_window(table, self.facts(offset).max, bytes).is_none();
        if may_miss { inside.join(Facts::exactly(0)) } else { inside }
    }

    /// A step of at most 2^32, and what remains when `offset` is divided by it.
    fn stride(&self, offset: Term) -> (u64, u64) {
        let (mut scaled, mut added) = (offset, 0);
        if let Some((inner, constant)) = self.with_constant(BinaryOp::Add, offset) {
            (scaled, added) = (inner, constant);
        }
        if let Node::Unary(UnaryOp::ZeroExtend, inner) = self.node(scaled) {
            scaled = inner;
        }
        if let Some((index, factor)) = self.with_constant(BinaryOp::Mul, scaled)
            && factor < 1 << 32
            && let Some(largest) = self.facts(index).max.checked_mul(factor)
            && largest <= crate::semantics::mask(self.width(scaled))
            && largest.checked_add(added).is_some()
        {
            return (factor.max(1), added % factor.max(1));
        }
        // A power of two divides 2^64, so wrapping around does not disturb it.
        let step = 1 << self.facts(scaled).possible.trailing_zeros().min(32);
        (step, added % step)
    }
}
