//! A graph's events, and the orders among them that follow from what each reads.

use crate::{Clock, EventId, Label, Location, Model, Order, Pick, Position, Step, ThreadId};
use rustc_hash::FxHashMap;

#[derive(Clone, Debug)]
pub(crate) struct Event {
    pub step: Step,
    pub id: EventId,
    /// The one before it in its thread.
    pub previous: Option<Position>,
    /// The write that its pick names.
    pub source: Option<Position>,
    /// For an access, its index among the lines.
    pub line: usize,
    /// For a write, its place in its line, from 1.
    pub rank: usize,
    /// It and all that it depends on, by the order of threads and by what reads take.
    pub causes: Clock,
    /// It and all that happens before it.
    pub before: Clock,
    /// For a write, what happens before an acquiring read of it.
    pub released: Clock,
    /// The latest releasing fence of its thread.
    pub fence: Option<Position>,
}

impl Event {
    pub fn is_read(&self) -> bool {
        matches!(self.step.label, Label::Read { .. })
    }

    pub fn is_write(&self) -> bool {
        matches!(self.step.label, Label::Write { .. })
    }

    pub fn is_update(&self) -> bool {
        matches!(self.step.label, Label::Write { is_update: true, .. })
    }
}

/// The accesses of one location.
#[derive(Clone, Debug, Default)]
pub(crate) struct Line {
    /// In the order in which every thread sees them.
    pub writes: Vec<Position>,
    pub reads: Vec<Position>,
}

impl Line {
    /// The write of that rank. `None` is the initial value, which has rank 0.
    pub fn write(&self, rank: usize) -> Option<Position> {
        Some(self.writes[rank.checked_sub(1)?])
    }
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(crate) model: Model,
    pub(crate) events: Vec<Event>,
    pub(crate) threads: Vec<Vec<Position>>,
    pub(crate) lines: Vec<Line>,
    line_numbers: FxHashMap<Location, usize>,
    /// No event has a greater stamp.
    pub(crate) last_stamp: u32,
}

impl Graph {
    pub fn new(model: Model) -> Self {
        Self { model, ..Self::default() }
    }

    /// The graph whose [`steps`](Self::steps) these are.
    pub fn of_steps(model: Model, steps: impl IntoIterator<Item = Step>) -> Self {
        let mut graph = Self::new(model);
        steps.into_iter().for_each(|step| graph.push(step));
        graph
    }

    /// The same for steps from a file. None if they are of no graph.
    pub fn of_stored_steps(model: Model, steps: impl IntoIterator<Item = Step>) -> Option<Self> {
        let mut graph = Self::new(model);
        steps.into_iter().try_for_each(|step| graph.can_take(&step).then(|| graph.push(step))).map(|()| graph)
    }

    fn can_take(&self, step: &Step) -> bool {
        const MOST_THREADS: usize = 1 << 16;
        let is_source = |write: &Event| write.is_write() && write.step.label.location() == step.label.location();
        let has_source = match step.pick {
            Pick::Write(Some(write)) => self.position(write).is_some_and(|at| is_source(&self.events[at])),
            _ => true,
        };
        let awaited = if let Label::After(others) = &step.label { &others[..] } else { &[] };
        step.thread.index() < MOST_THREADS && has_source && awaited.iter().all(|&other| self.position(other).is_some())
    }

    pub fn model(&self) -> Model {
        self.model
    }

    pub fn len(&self) -> usize {
        self.events.len()
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.events.iter().map(|event| &event.step)
    }

    pub fn step(&self, at: Position) -> &Step {
        &self.events[at].step
    }

    pub fn id(&self, at: Position) -> EventId {
        self.events[at].id
    }

    pub fn position(&self, id: EventId) -> Option<Position> {
        self.threads.get(id.thread.index())?.get(id.index as usize).copied()
    }

    /// The write that a read takes, unless that is the initial value.
    pub fn source(&self, at: Position) -> Option<Position> {
        self.events[at].source
    }

    /// An event and all that happens before it.
    pub fn before(&self, at: Position) -> &Clock {
        &self.events[at].before
    }

    /// An event and all that it depends on.
    pub fn causes(&self, at: Position) -> &Clock {
        &self.events[at].causes
    }

    /// In the order in which every thread sees them.
    pub fn writes(&self, location: Location) -> &[Position] {
        self.line_numbers.get(&location).map_or(&[], |&line| &self.lines[line].writes)
    }

    /// The writes that come after a write, or after the one that a read takes.
    pub fn later_writes(&self, at: Position) -> &[Position] {
        &self.lines[self.events[at].line].writes[self.rank_seen(at)..]
    }

    /// The lowest id that no thread has.
    pub fn unused_thread(&self) -> ThreadId {
        let spawned = |step: &Step| if let Label::Spawn(thread) = step.label { Some(thread.0) } else { None };
        let mut used: Vec<u32> = self.steps().filter_map(spawned).collect();
        used.sort_unstable();
        ThreadId((1..).zip(&used).find(|(id, used)| id != *used).map_or(used.len() as u32 + 1, |(id, _)| id))
    }

    pub(crate) fn last_of(&self, thread: ThreadId) -> Option<Position> {
        self.threads.get(thread.index())?.last().copied()
    }

    pub(crate) fn rank(&self, write: Option<Position>) -> usize {
        write.map_or(0, |write| self.events[write].rank)
    }

    /// The rank of a write, or of the one that a read takes.
    pub(crate) fn rank_seen(&self, at: Position) -> usize {
        self.rank(if self.events[at].is_write() { Some(at) } else { self.events[at].source })
    }

    pub(crate) fn line_number(&mut self, location: Location) -> usize {
        *self.line_numbers.entry(location).or_insert_with(|| {
            self.lines.push(Line::default());
            self.lines.len() - 1
        })
    }

    /// Only RC11 heeds the stated orders. In the other models every write that is read synchronises.
    fn strength(&self, label: &Label) -> Order {
        if self.model == Model::Ra { label.order().unwrap_or(Order::Relaxed) } else { Order::Sequential }
    }

    fn known(&self, id: EventId) -> Position {
        self.position(id).expect("an event comes after those that it names")
    }

    pub(crate) fn push(&mut self, step: Step) {
        let (at, thread, previous) = (self.len(), step.thread, self.last_of(step.thread));
        self.threads.resize(self.threads.len().max(thread.index() + 1), Vec::new());
        let id = EventId { thread, index: self.threads[thread.index()].len() as u32 };
        let source = if let Pick::Write(Some(write)) = step.pick { Some(self.known(write)) } else { None };
        let line = step.label.location().map_or(usize::MAX, |location| self.line_number(location));
        let (causes, before, fence) = previous.map_or_else(Default::default, |previous| {
            let previous = &self.events[previous];
            (previous.causes.clone(), previous.before.clone(), previous.fence)
        });
        self.last_stamp = self.last_stamp.max(step.stamp);
        let released = Clock::default();
        let mut event = Event { step, id, previous, source, line, rank: 0, causes, before, released, fence };
        event.causes.add(id);
        event.before.add(id);
        self.synchronise(&mut event, at);
        self.threads[thread.index()].push(at);
        let (is_read, is_write) = (event.is_read(), event.is_write());
        self.events.push(event);
        if is_read {
            self.lines[line].reads.push(at);
        } else if is_write {
            let place = self.rank(source);
            self.lines[line].writes.insert(place, at);
            self.renumber(line, place);
        }
    }

    /// Adds to an event's clocks what it learns from other threads, and says what it passes on.
    fn synchronise(&self, event: &mut Event, at: Position) {
        let strength = self.strength(&event.step.label);
        let taken = event.source.filter(|_| event.is_read() || event.is_update()).map(|write| &self.events[write]);
        if let Some(write) = taken {
            event.causes.join(&write.causes);
            if strength.acquires() {
                event.before.join(&write.released);
            }
        }
        match &event.step.label {
            Label::After(others) => {
                for &other in others {
                    let other = &self.events[self.known(other)];
                    event.causes.join(&other.causes);
                    event.before.join(&other.before);
                }
            }
            Label::Fence(_) if self.model == Model::Ra => {
                let earlier = std::iter::successors(event.previous, |&at| self.events[at].previous);
                let has_acquired = |event: &Event| matches!(event.step.label, Label::Fence(order) if order.acquires());
                let since =
                    earlier.map(|at| &self.events[at]).take_while(|at| strength.acquires() && !has_acquired(at));
                for write in since.filter(|earlier| earlier.is_read()).filter_map(|read| read.source) {
                    event.before.join(&self.events[write].released);
                }
                event.fence = if strength.releases() { Some(at) } else { event.fence };
            }
            Label::Write { .. } => {
                if strength.releases() {
                    event.released = event.before.clone();
                } else {
                    // It continues the release sequence of its own thread's last release here.
                    let heads = |&at: &Position| {
                        let write = &self.events[at];
                        write.id.thread == event.id.thread && self.strength(&write.step.label).releases()
                    };
                    let head = self.lines[event.line].writes.iter().copied().rfind(heads);
                    head.into_iter().chain(event.fence).for_each(|at| event.released.join(&self.events[at].before));
                }
                taken.into_iter().for_each(|write| event.released.join(&write.released));
            }
            _ => {}
        }
    }

    fn renumber(&mut self, line: usize, first: usize) {
        for (place, &write) in self.lines[line].writes.iter().enumerate().skip(first) {
            self.events[write].rank = place + 1;
        }
    }

    /// Takes out the last event.
    pub(crate) fn pop(&mut self) -> Option<Step> {
        let event = self.events.pop()?;
        self.threads[event.id.thread.index()].pop();
        if event.is_read() {
            self.lines[event.line].reads.pop();
        } else if event.is_write() {
            self.lines[event.line].writes.remove(event.rank - 1);
            self.renumber(event.line, event.rank - 1);
        }
        Some(event.step)
    }

    /// The graph of the events among the first `length` that `is_kept` takes, which must hold all that they depend on.
    pub(crate) fn restricted(&self, length: usize, is_kept: impl Fn(&Event) -> bool) -> Self {
        let mut graph = Self::new(self.model);
        graph.events.reserve(self.len());
        for (at, event) in self.events[..length].iter().enumerate().filter(|(_, event)| is_kept(event)) {
            let mut step = event.step.clone();
            if event.is_write() {
                let mut earlier = self.lines[event.line].writes[..event.rank - 1].iter();
                let follows = earlier.rfind(|&&other| other < at && is_kept(&self.events[other]));
                step.pick = Pick::Write(follows.map(|&other| self.id(other)));
            }
            graph.push(step);
        }
        graph
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_steps_may_name_only_earlier_events() {
        let after = |others: &[EventId]| {
            let label = Label::After(others.into());
            Step { thread: ThreadId(0), label, pick: Pick::Way(0), stamp: 1, has_revisited: false }
        };
        let first = EventId { thread: ThreadId(0), index: 0 };
        assert!(Graph::of_stored_steps(Model::Ra, [after(&[]), after(&[first])]).is_some());
        assert!(Graph::of_stored_steps(Model::Ra, [after(&[first])]).is_none());
        assert!(Graph::of_stored_steps(Model::Ra, [Step { pick: Pick::Write(Some(first)), ..after(&[]) }]).is_none());
    }
}
