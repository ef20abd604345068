//! Reads and writes at symbolic offsets.

use super::{Contents, Kind, ObjectId, PAGE_BYTES, contents::Write, page::Cell};
use crate::{
    Executor,
    value::{Cause, Rich, Value},
};
use std::ops::Range;
use unmaze_term::{BinaryOp, Table, Term, Terms};

/// A read that may reach further than this asks the solver whether it really does.
const SMALL_WINDOW: u64 = 1 << 12;
/// One that does reach further than this forks, by halves.
pub const MAX_WINDOW: u64 = 1 << 16;
/// Each time that an object has this many more writes, they go into its pages if they can.
const WRITES_PER_ROUND: usize = 64;
/// They cannot if that would take more choices than this.
const MAX_SETTLED_PLACES: u64 = 1 << 15;

/// The bytes that an access can touch in an object of at most `size`.
fn reach(terms: &Terms, offset: Term, bytes: u32, size: u64) -> Range<u64> {
    let facts = terms.facts(offset);
    facts.min.min(size)..facts.max.saturating_add(bytes.into()).min(size)
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// The greatest power of two that surely divides `offset`.
fn alignment(terms: &Terms, offset: Term) -> u64 {
    1 << terms.facts(offset).possible.trailing_zeros().min(32)
}

impl Write {
    fn bytes(self, terms: &Terms) -> u32 {
        terms.width(self.value.bits) / 8
    }

    fn reach(self, terms: &Terms) -> Range<u64> {
        reach(terms, self.offset, self.bytes(terms), u64::MAX)
    }

    /// What a read at `offset` gives after this write, if it gave `before` without it.
    fn over(self, terms: &mut Terms, offset: Term, before: Rich) -> Rich {
        let (bytes, written) = (terms.width(before.bits) / 8, self.bytes(terms));
        let is_aligned = |offset| alignment(terms, offset).is_multiple_of(bytes.into());
        if bytes == written && is_aligned(offset) && is_aligned(self.offset) {
            let is_same = terms.equal(offset, self.offset);
            return Rich::choose(terms, is_same, self.value, before);
        }
        let distance = terms.binary(BinaryOp::Sub, offset, self.offset);
        let mut after = None;
        for index in 0..bytes {
            let mut byte = before.extract(terms, 8 * index, 8);
            for source in 0..written {
                let lands = terms.binary_constant(BinaryOp::Eq, distance, u64::from(source).wrapping_sub(index.into()));
                let new = self.value.extract(terms, 8 * source, 8);
                byte = Rich::choose(terms, lands, new, byte);
            }
            after = Some(after.map_or(byte, |low| Rich::concat(terms, byte, low)));
        }
        after.unwrap_or(before)
    }
}

impl Contents {
    /// The part of `window` that pages hold.
    fn paged(&self, window: Range<u64>) -> Range<u64> {
        let page = PAGE_BYTES as u64;
        let pages = self.pages.indices().into_iter().map(|index| index * page..(index + 1) * page);
        let held = pages.filter(|page| overlap(page, &window)).reduce(|first, last| first.start..last.end);
        held.map_or(window.start..window.start, |held| held.start.max(window.start)..held.end.min(window.end))
    }

    /// The bits of a range, and its undefined bits with their cause if it has any.
    fn tables(&self, terms: &mut Terms, window: Range<u64>) -> (Table, Option<(Table, Cause)>) {
        let plain = |at| if let Cell::Plain(byte) = self.cell(at) { Some(byte) } else { None };
        if let Some(bytes) = window.clone().map(plain).collect::<Option<Vec<u8>>>() {
            return (terms.table_of_bytes(&bytes), None);
        }
        let cells: Vec<Rich> = window.map(|at| self.cell(at).rich(terms)).collect();
        let undefined = cells.iter().find(|cell| !cell.is_defined()).map(|first| {
            let masks: Vec<Term> = cells.iter().map(|cell| cell.mask(terms)).collect();
            (terms.table(&masks), first.cause)
        });
        (terms.table(&cells.iter().map(|cell| cell.bits).collect::<Vec<_>>()), undefined)
    }

    /// Moves the writes into the pages, unless they can land in too many places.
    pub fn settle(&mut self, terms: &mut Terms, size: u64) -> bool {
        let places = |terms: &Terms, write: &Write| {
            let (reach, step) = (reach(terms, write.offset, write.bytes(terms), size), alignment(terms, write.offset));
            (reach.start.next_multiple_of(step)..(reach.end + 1).saturating_sub(write.bytes(terms).into()), step)
        };
        let count = |(range, step): (Range<u64>, u64)| range.end.saturating_sub(range.start) / step;
        let total = self.writes.iter().fold(0u64, |total, write| total.saturating_add(count(places(terms, write))));
        if size == u64::MAX || total > MAX_SETTLED_PLACES {
            return self.writes.is_empty();
        }
        for write in std::mem::take(&mut self.writes).since(0) {
            let ((range, step), bytes) = (places(terms, write), write.bytes(terms));
            for at in range.step_by(step as usize) {
                let before = self.read(terms, at, bytes).rich(terms, 8 * bytes);
                let is_here = terms.binary_constant(BinaryOp::Eq, write.offset, at);
                let after = Rich::choose(terms, is_here, write.value, before).settled(terms);
                self.write(terms, at, bytes, after);
            }
        }
        true
    }

    /// Whether a write may have touched these bytes.
    pub fn may_be_overwritten(&self, terms: &Terms, range: &Range<u64>) -> bool {
        self.writes.iter().any(|write| overlap(&write.reach(terms), range))
    }
}

impl Executor<'_> {
    /// The most bytes that an object can have.
    pub(crate) fn most_bytes(&self, id: ObjectId) -> u64 {
        let object = self.state.memory.object(id);
        object.symbolic_size.map_or(object.size, |size| self.terms.facts(size).max)
    }

    /// The access must be in bounds. This can fork.
    pub(crate) fn read_at(&mut self, id: ObjectId, offset: Term, bytes: u32) -> Value {
        let window = reach(&self.terms, offset, bytes, self.most_bytes(id));
        let (mut later, mut exact) = (Vec::new(), None);
        for &write in self.state.memory.object(id).contents.writes.iter() {
            if write.offset == offset && write.bytes(&self.terms) == bytes {
                exact = Some(write.value);
                break;
            } else if overlap(&write.reach(&self.terms), &window) {
                later.push(write);
            }
        }
        let first = exact.unwrap_or_else(|| self.read_pages(id, offset, bytes, window));
        later.into_iter().rfold(first, |before, write| write.over(&mut self.terms, offset, before)).settled(&self.terms)
    }

    fn read_pages(&mut self, id: ObjectId, offset: Term, bytes: u32, mut window: Range<u64>) -> Rich {
        let (terms, object) = (&mut self.terms, self.state.memory.object(id));
        if let Some(offset) = terms.as_constant(offset) {
            return object.contents.read(terms, offset, bytes).rich(terms, 8 * bytes);
        } else if object.kind == Kind::Constant && object.size <= MAX_WINDOW {
            let table = *self.tables.entry(id).or_insert_with(|| object.contents.tables(terms, 0..object.size).0);
            return Rich::defined(terms.lookup(table, offset, bytes));
        }
        let (contents, spare) = (object.contents.clone(), u64::from(bytes) - 1);
        // With the bytes around the pages, a read lies either in the table or wholly outside the pages.
        let tabled = |window: &Range<u64>| match contents.paged(window.clone()) {
            paged if paged.is_empty() => paged,
            paged => {
                paged.start.saturating_sub(spare).max(window.start)..paged.end.saturating_add(spare).min(window.end)
            }
        };
        let mut held = if window.end - window.start <= SMALL_WINDOW { window.clone() } else { tabled(&window) };
        while held.end - held.start > SMALL_WINDOW + 2 * spare {
            let middle = held.start + (held.end - held.start) / 2;
            let is_low = self.terms.binary_constant(BinaryOp::Ult, offset, middle);
            let agrees = if self.holds(is_low) { is_low } else { self.terms.not(is_low) };
            if held.end - held.start <= MAX_WINDOW && !self.must_hold(agrees) {
                break;
            }
            window = if self.decide(is_low) { window.start..middle + spare } else { middle..window.end };
            held = tabled(&window);
        }
        let terms = &mut self.terms;
        let (bits, undefined) = contents.tables(terms, held.clone());
        let inside = terms.binary_constant(BinaryOp::Sub, offset, held.start);
        let mut value = Rich::defined(terms.lookup(bits, inside, bytes));
        if let Some((masks, cause)) = undefined {
            let undefined = terms.lookup(masks, inside, bytes);
            value = Rich::masked(terms, value.bits, undefined, cause);
        }
        if held == window {
            return value;
        }
        let is_held = terms.binary_constant(BinaryOp::Ult, inside, (held.end - held.start).saturating_sub(spare));
        let absent = Contents::filled(contents.fill).read(terms, 0, bytes).rich(terms, 8 * bytes);
        Rich::choose(terms, is_held, value, absent)
    }

    /// The access must be in bounds.
    pub(crate) fn write_at(&mut self, id: ObjectId, offset: Term, bytes: u32, value: Value) {
        let size = self.most_bytes(id);
        let (terms, contents) = (&mut self.terms, &mut self.state.memory.object_mut(id).contents);
        match terms.as_constant(offset) {
            Some(at) if !contents.may_be_overwritten(terms, &(at..at + u64::from(bytes))) => {
                contents.write(terms, at, bytes, value);
            }
            _ => {
                contents.writes.push(Write { offset, value: value.rich(terms, 8 * bytes) });
                if contents.writes.len().is_multiple_of(WRITES_PER_ROUND) {
                    contents.settle(terms, size);
                }
            }
        }
    }
}
