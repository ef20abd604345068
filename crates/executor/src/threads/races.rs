//! Data races: two accesses of one byte, of which one writes and one is plain, and neither happens before the other.

use super::{DATA_RACE, Site, Threads, Word};
use crate::{
    Executor, Reason,
    memory::{Access, Kind, MAX_OBJECTS, ObjectId},
    tree::Tree,
    value::Value,
};
use std::{ops::Range, rc::Rc};
use unmaze_schedules::{Clock, EventId};
use unmaze_term::{BinaryOp, Term, Terms};

const GRAIN: u64 = 8;
/// A longer access is recorded once, and not for each grain.
const MAX_GRAINED_BYTES: u64 = 256;
/// Parts of the names of the library's functions that lock what they share, and whose order the program cannot notice.
const SELF_LOCKING: [&str; 11] = [
    "printf",
    "put",
    "write",
    "flush",
    "perror",
    "atexit",
    "_ZNSo",
    "_ZStls",
    "_ZSt16__ostream",
    "_ZSt4endl",
    "sync_filebuf",
];

/// The accesses since threads began that a later one may race with, by their object's place.
pub(super) type Shadow = Tree<Accesses>;

#[derive(Clone, Default)]
pub(super) struct Accesses {
    object: ObjectId,
    by_grain: Tree<Vec<Record>>,
    wide: Vec<Record>,
}

#[derive(Clone)]
pub(super) struct Record {
    /// The next event of its thread, or the access itself. What happens after that happens after it.
    pub until: EventId,
    pub access: Access,
    pub is_atomic: bool,
    span: Span,
    pub site: Site,
}

/// Bytes of an object.
#[derive(Clone, PartialEq)]
pub(super) enum Span {
    Known(Range<u64>),
    /// An offset and a size.
    Symbolic(Term, Term),
}

impl Span {
    fn grains(&self) -> Option<Range<u64>> {
        let Self::Known(range) = self else { return None };
        (range.end - range.start <= MAX_GRAINED_BYTES).then(|| range.start / GRAIN..range.end.div_ceil(GRAIN))
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Known(outer), Self::Known(inner)) => outer.start <= inner.start && inner.end <= outer.end,
            _ => self == other,
        }
    }

    fn may_overlap(&self, other: &Self) -> bool {
        !matches!((self, other), (Self::Known(a), Self::Known(b)) if a.start.max(b.start) >= a.end.min(b.end))
    }

    /// The condition under which the two share a byte.
    fn overlap(&self, other: &Self, terms: &mut Terms) -> Term {
        if let (Self::Known(_), Self::Known(_)) = (self, other) {
            return if self.may_overlap(other) { Term::TRUE } else { Term::FALSE };
        }
        let [a, b] = [self, other].map(|span| match *span {
            Self::Known(ref range) => (terms.constant(range.start, 64), terms.constant(range.end, 64)),
            Self::Symbolic(offset, size) => (offset, terms.binary(BinaryOp::Add, offset, size)),
        });
        [(a.0, b.1), (b.0, a.1), (a.0, a.1), (b.0, b.1)].into_iter().fold(Term::TRUE, |all, (start, end)| {
            let is_before = terms.binary(BinaryOp::Ult, start, end);
            terms.and(all, is_before)
        })
    }
}

impl Record {
    fn follows(&self, earlier: &Self, before: &Clock) -> bool {
        earlier.until.thread == self.until.thread || before.has(earlier.until)
    }

    fn conflicts_with(&self, earlier: &Self, before: &Clock) -> bool {
        [self.access, earlier.access].contains(&Access::Write)
            && !(self.is_atomic && earlier.is_atomic)
            && !self.follows(earlier, before)
    }

    /// Whether all that would race with the earlier one races with this too.
    fn replaces(&self, earlier: &Self, before: &Clock) -> bool {
        (self.access == Access::Write || (earlier.access == Access::Read && earlier.until.thread == self.until.thread))
            && (!self.is_atomic || earlier.is_atomic)
            && self.follows(earlier, before)
            && self.span.covers(&earlier.span)
    }

    pub fn describe(&self) -> &'static str {
        match (self.is_atomic, self.access) {
            (false, Access::Read) => "a read",
            (false, Access::Write) => "a write",
            (true, Access::Read) => "an atomic read",
            (true, Access::Write) => "an atomic write",
        }
    }
}

impl Accesses {
    fn near(&self, span: &Span) -> impl Iterator<Item = &Record> {
        let grains = span.grains();
        let all = if grains.is_none() { self.by_grain.indices() } else { Vec::new() };
        let lists = grains.into_iter().flatten().chain(all).filter_map(|grain| self.by_grain.get(grain));
        lists.flat_map(|records| records.iter()).chain(&self.wide)
    }

    fn add(&mut self, record: Record, before: &Clock) {
        let add = |records: &mut Vec<Record>| {
            records.retain(|earlier| !record.replaces(earlier, before));
            records.push(record.clone());
        };
        match record.span.grains() {
            Some(grains) => grains.for_each(|grain| add(self.by_grain.get_mut(grain, Vec::new))),
            None => add(&mut self.wide),
        }
    }
}

impl Threads {
    /// What happens before the running code.
    fn before(&self) -> &Clock {
        let graph = &self.search.graph;
        graph.before(graph.position(self.machine.last_event()).expect("a running thread has had an event"))
    }
}

fn slot(object: ObjectId) -> u64 {
    (object.0 % MAX_OBJECTS).into()
}

impl Executor<'_> {
    /// Notes an access that [`locate`](Self::locate) will not see, and what it stores if that is known.
    #[inline(never)]
    pub(crate) fn watch_direct(&mut self, pointer: Value, bytes: u64, access: Access, stored: Option<Value>) {
        if let Some((id, offset)) =
            self.state.memory.directly(pointer, bytes).map(|(object, offset)| (object.id, offset))
        {
            self.watch(id, Span::Known(offset..offset + bytes), access, stored);
        }
    }

    pub(crate) fn watch_located(&mut self, id: ObjectId, offset: Term, bytes: Term, access: Access) {
        let span = match self.terms.as_constant(offset).zip(self.terms.as_constant(bytes)) {
            _ if self.state.thread().is_locating => return,
            Some((offset, bytes)) => Span::Known(offset..offset + bytes),
            None if access == Access::Write && self.may_hit_a_cell(id, Span::Symbolic(offset, bytes)) => {
                let (offset, bytes) = (self.each(offset), self.each(bytes));
                Span::Known(offset..offset + bytes)
            }
            None => Span::Symbolic(offset, bytes),
        };
        self.watch(id, span, access, None);
    }

    /// The start and the end of an object's life or scope write all of it.
    pub(crate) fn watch_whole(&mut self, id: ObjectId) {
        self.watch(id, Span::Known(0..u32::MAX.into()), Access::Write, None);
    }

    /// Ends a stack or heap object.
    #[inline]
    pub(crate) fn release(&mut self, id: ObjectId) {
        if self.state.has_threads() {
            self.watch_end(id);
        }
        self.state.memory.release(id);
    }

    fn watch_end(&mut self, id: ObjectId) {
        self.watch_whole(id);
        if self.state.memory.object(id).kind == Kind::Heap {
            self.state.thread().loops.note_progress();
        }
    }

    pub(super) fn watch_atomic(&mut self, Word { location, bytes, .. }: Word, access: Access) {
        let id = ObjectId::at(location.address);
        let offset = location.address - id.address();
        self.record(id, Span::Known(offset..offset + u64::from(bytes)), access, true);
    }

    fn may_hit_a_cell(&mut self, id: ObjectId, span: Span) -> bool {
        let mut is_hit = Term::FALSE;
        for word in self.open_cells(id.address()..id.address() + u64::from(u32::MAX)).collect::<Vec<_>>() {
            let offset = word.location.address - id.address();
            let overlap = span.overlap(&Span::Known(offset..offset + u64::from(word.bytes)), &mut self.terms);
            is_hit = self.terms.or(is_hit, overlap);
        }
        let is_missed = self.terms.not(is_hit);
        !self.must_hold(is_missed)
    }

    fn watch(&mut self, id: ObjectId, span: Span, access: Access, stored: Option<Value>) {
        if self.state.memory.object(id).kind == Kind::Constant {
            return;
        }
        let follows_others = self.record(id, span.clone(), access, false);
        if access == Access::Write {
            self.note_write(id, &span, stored, follows_others);
            let Span::Known(range) = span else { return };
            for word in self.open_cells(id.address() + range.start..id.address() + range.end).collect::<Vec<_>>() {
                Rc::make_mut(&mut self.state.machine().cells)
                    .entry(word.location.address)
                    .and_modify(|cell| cell.is_open = false);
            }
        }
    }

    /// Says whether it is a write of what another thread has accessed.
    fn record(&mut self, id: ObjectId, span: Span, access: Access, is_atomic: bool) -> bool {
        let threads = self.state.all_threads();
        let last = threads.machine.last_event();
        let record =
            Record { until: EventId { index: last.index + 1, ..last }, access, is_atomic, span, site: self.site() };
        let earlier = threads.machine.shadow.get(slot(id)).filter(|accesses| accesses.object == id);
        let (before, near) =
            (threads.before().clone(), earlier.into_iter().flat_map(|accesses| accesses.near(&record.span)));
        for rival in near.filter(|earlier| record.conflicts_with(earlier, &before)).cloned().collect::<Vec<_>>() {
            self.look_at_conflict(id, &record, rival);
        }
        let accesses = self.state.machine().shadow.get_mut(slot(id), Accesses::default);
        if accesses.object != id {
            *accesses = Accesses { object: id, ..Accesses::default() };
        }
        let is_foreign =
            |earlier: &Record| earlier.until.thread != last.thread && earlier.span.may_overlap(&record.span);
        let follows_others = access == Access::Write && accesses.near(&record.span).any(is_foreign);
        accesses.add(record, &before);
        follows_others
    }

    fn look_at_conflict(&mut self, id: ObjectId, record: &Record, rival: Record) {
        let overlap = record.span.overlap(&rival.span, &mut self.terms);
        if overlap == Term::FALSE {
            return;
        }
        let module = &self.code.module;
        let calls = [record, &rival].map(|record| {
            let inside = self.frames_of(&record.site).map(|(function, _)| module.symbol(function));
            inside.take_while(|function| function.is_model).last().map(|function| function.name.as_str())
        });
        let locks_itself = |name: &&str| {
            SELF_LOCKING.iter().any(|part| name.contains(part))
                && !name.contains("sprintf")
                && !name.contains("snprintf")
        };
        if self.code.symbol_of(id).is_some_and(|symbol| module.symbol(symbol).is_model) {
            if let Some(name) = calls.into_iter().flatten().find(|name| !locks_itself(name)) {
                self.cut(
                    Reason::Unsupported,
                    format!("threads share the state of `{name}`, and take turns in just one order"),
                );
            }
        } else if !calls.iter().all(|name| name.as_ref().is_some_and(locks_itself)) {
            let (own, other) = (record.until.thread.0, rival.until.thread.0);
            let (what, name) = (record.describe(), self.name_of(id.address()));
            let message = format!("{what} of {name} by thread {own} races with {} by thread {other}", rival.describe());
            let has_raced = self.holds(overlap);
            let machine = self.state.machine();
            (machine.has_raced, machine.rival) = (machine.has_raced || has_raced, Some(rival));
            self.beware_of(overlap, DATA_RACE, &message, None);
            self.state.machine().rival = None;
        }
    }
}
