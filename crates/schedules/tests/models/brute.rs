//! Every execution of a program, by trying all and judging each by the published axioms.

use super::program::{Execution, Next, Op, Program, Thread};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{BitAnd, BitOr, Mul},
};
use unmaze_schedules::{EventId, Label, Model, Order, Reaction, Reading, ThreadId};

const MOST_EVENTS: usize = 32;

/// `*` composes.
#[derive(Clone, Copy, PartialEq)]
struct Relation([u32; MOST_EVENTS]);

impl BitOr for Relation {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|row| self.0[row] | other.0[row]))
    }
}

impl BitAnd for Relation {
    type Output = Self;
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|row| self.0[row] & other.0[row]))
    }
}

impl Mul for Relation {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self(self.0.map(|mut row| {
            let mut reached = 0;
            while row != 0 {
                reached |= other.0[row.trailing_zeros() as usize];
                row &= row - 1;
            }
            reached
        }))
    }
}

impl Relation {
    fn closure(self) -> Self {
        let longer = self | (self * self);
        if longer == self { self } else { longer.closure() }
    }

    fn is_irreflexive(self) -> bool {
        (0..MOST_EVENTS).all(|at| self.0[at] >> at & 1 == 0)
    }

    fn is_acyclic(self) -> bool {
        self.closure().is_irreflexive()
    }
}

#[derive(Clone)]
struct Event {
    id: EventId,
    label: Label,
    value: u8,
    source: Option<usize>,
}

#[derive(Clone)]
struct Partial {
    threads: Vec<Thread>,
    events: Vec<Event>,
    /// The writes of each address, in order.
    writes: BTreeMap<u64, Vec<usize>>,
}

impl Partial {
    fn relation(&self, holds: impl Fn(usize, usize) -> bool) -> Relation {
        let count = self.events.len();
        let row = |a| (0..count).filter(|&b| a < count && holds(a, b)).map(|b| 1 << b).sum();
        Relation(std::array::from_fn(row))
    }

    fn set(&self, holds: impl Fn(&Label) -> bool) -> Relation {
        self.relation(|a, b| a == b && holds(&self.events[a].label))
    }

    fn is_allowed(&self, model: Model) -> bool {
        use {Label::*, Order::*};
        let events = &self.events;
        let order = |label: &Label| match *label {
            Read { order, .. } | Write { order, .. } | Fence(order) => order,
            _ => Relaxed,
        };
        let rank = |write: Option<usize>| {
            write.and_then(|write| self.writes.values().find_map(|all| all.iter().position(|&at| at == write)))
        };
        let is_write = |at: usize| matches!(events[at].label, Write { .. });
        let is_read = |at: usize| matches!(events[at].label, Read { .. });
        let is_alike =
            |a: usize, b: usize| events[a].label.location().is_some_and(|at| events[b].label.location() == Some(at));
        let is_own = |a: usize, b: usize| events[a].id.thread == events[b].id.thread;
        let (same, other) = (self.relation(is_alike), self.relation(|a, b| !is_alike(a, b)));
        let po = self.relation(|a, b| is_own(a, b) && a < b);
        let rf = self.relation(|a, b| events[b].source == Some(a));
        let co = same & self.relation(|a, b| is_write(a) && is_write(b) && rank(Some(a)) < rank(Some(b)));
        let fr = same & self.relation(|a, b| is_read(a) && is_write(b) && rank(events[a].source) < rank(Some(b)));
        let is_update = |at: usize| matches!(events[at].label, Write { is_update: true, .. });
        let rmw = self.relation(|a, b| is_own(a, b) && events[a].id.index + 1 == events[b].id.index && is_update(b));
        let (all, reads, writes) =
            (self.set(|_| true), self.set(|it| matches!(it, Read { .. })), self.set(|it| matches!(it, Write { .. })));
        let (fences, sequential) = (self.set(|it| matches!(it, Fence(_))), self.set(|it| order(it) == Sequential));
        if (rmw & (fr * co)).0 != [0; MOST_EVENTS] {
            return false;
        }
        match model {
            Model::Sc => (po | rf | co | fr).is_acyclic(),
            Model::Tso => {
                let locked = self.set(|it| match *it {
                    Read { reading, .. } => reading != Reading::Load,
                    Write { is_update, order, .. } => is_update || matches!(order, AcquireRelease | Sequential),
                    _ => *it == Fence(Sequential),
                });
                let kept = ((reads | locked) * po * (reads | writes | locked)) | (writes * po * (writes | locked));
                let external = rf & self.relation(|a, b| !is_own(a, b));
                ((po & same) | rf | co | fr).is_acyclic() && (kept | external | co | fr).is_acyclic()
            }
            Model::Ra => {
                let releases = self.set(|it| matches!(order(it), Release | AcquireRelease | Sequential));
                let acquires = self.set(|it| matches!(order(it), Acquire | AcquireRelease | Sequential));
                let sequence = writes * (all | (po & same)) * writes * (all | (rf * rmw).closure());
                let sw = releases * (all | (fences * po)) * sequence * rf * (all | rmw | (po * fences)) * acquires;
                let (hb, eco, fences) = ((po | sw).closure(), (rf | co | fr).closure(), fences & sequential);
                let scb = po | ((po & other) * hb * (po & other)) | (hb & same) | co | fr;
                let base = (sequential | (fences * hb)) * scb * (sequential | (hb * fences));
                (hb * eco).is_irreflexive() && (base | (fences * (hb | (hb * eco * hb)) * fences)).is_acyclic()
            }
        }
    }

    fn execution(&self) -> Execution {
        let mut links: BTreeMap<_, _> =
            self.events.iter().map(|event| (event.id, event.source.map(|at| self.events[at].id))).collect();
        for pair in self.writes.values().flat_map(|writes| writes.windows(2)) {
            links.insert(self.events[pair[1]].id, Some(self.events[pair[0]].id));
        }
        Execution { seen: self.threads.iter().map(|thread| thread.seen.clone()).collect(), links }
    }
}

struct Enumeration<'a> {
    program: &'a Program,
    model: Model,
    input: u8,
    visited: BTreeSet<Execution>,
    found: &'a mut BTreeSet<Execution>,
}

/// The executions that no thread can add to: each has ended, or waits at the last write.
pub fn enumerate(program: &Program, model: Model) -> BTreeSet<Execution> {
    let mut found = BTreeSet::new();
    let has_input = program.iter().flatten().any(|op| matches!(op, Op::TestInput(_)));
    for input in 0..if has_input { 4 } else { 1 } {
        let start =
            Partial { threads: vec![Thread::default(); program.len()], events: Vec::new(), writes: BTreeMap::new() };
        Enumeration { program, model, input, visited: BTreeSet::new(), found: &mut found }.visit(start);
    }
    found
}

impl Enumeration<'_> {
    fn visit(&mut self, mut partial: Partial) {
        let mut pending = Vec::new();
        for (number, (thread, code)) in partial.threads.iter_mut().zip(self.program).enumerate() {
            while let Next::Test(set) = thread.next(code) {
                thread.advance(code, set >> self.input & 1);
            }
            if let Next::Event(label, value) = thread.next(code) {
                pending.push((number, label, value));
            }
        }
        if !self.visited.insert(partial.execution()) || !partial.is_allowed(self.model) {
            return;
        }
        // The halves of an update come one after the other.
        if let Some(update) = pending.iter().find(|next| matches!(next.1, Label::Write { is_update: true, .. })) {
            pending = vec![update.clone()];
        }
        let mut is_over = true;
        for (number, label, written) in pending {
            let (thread, code) = (ThreadId(number as u32), &self.program[number]);
            let id = EventId {
                thread,
                index: partial.events.iter().filter(|event| event.id.thread == thread).count() as u32,
            };
            let address = label.location().map_or(0, |location| location.address);
            let writes = partial.writes.get(&address).cloned().unwrap_or_default();
            let ways = if let Label::Choice(ways) = label {
                ways as usize
            } else {
                label.location().map_or(1, |_| writes.len() + 1)
            };
            for way in 0..ways {
                let (mut next, mut event) =
                    (partial.clone(), Event { id, label: label.clone(), value: way as u8, source: None });
                match label {
                    Label::Read { .. } => {
                        event.source = way.checked_sub(1).map(|way| writes[way]);
                        event.value = event.source.map_or(0, |write| partial.events[write].value);
                        if partial.threads[number].reaction(code, event.value) == Reaction::Waits {
                            continue;
                        }
                    }
                    Label::Write { .. } => {
                        event.value = written;
                        next.writes.entry(address).or_default().insert(way, partial.events.len());
                    }
                    _ => {}
                }
                is_over &= way + 1 < ways;
                next.threads[number].advance(code, event.value);
                next.events.push(event);
                self.visit(next);
            }
        }
        if is_over {
            self.found.insert(partial.execution());
        }
    }
}
