//! Adding an event in its default way, and the other ways that the search must come back to.
//!
//! By default a read takes the last write, a write goes last, and a choice goes its first way. A new write may also
//! *revisit* a read that it does not depend on. That drops the events which came since, but for those that the write
//! depends on. Many graphs would leave the same one, so only that one revisits in which all that is dropped has its
//! default way. Thus no graph comes twice, and none has to be remembered.

use crate::{Clock, Graph, Label, Model, Pick, Position, Step, ThreadId, graph::Event};
use serde::{Deserialize, Serialize};

/// What a read does with the value of some write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    Waits,
    Updates,
    /// Anything but wait.
    Unknown,
}

/// Another way to go on from the first events of a graph.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alternative {
    length: usize,
    step: Step,
    /// The read that this step's write revisits.
    revisited: Option<Position>,
}

/// The graph that an alternative leads to.
pub struct Branch {
    pub graph: Graph,
    /// How many of its first events are those of the graph that it came from.
    pub shared: usize,
    /// How many of its first events that graph had too. One more is new, or else a write and the read that it revisits.
    pub kept: usize,
    pub is_revisit: bool,
}

impl Graph {
    /// Adds a thread's next event. A read must not wait at the last write. `reaction` gets `None` for the initial value.
    ///
    /// Says whether the event could be added. If not, the graph is no execution, and only its alternatives count.
    pub fn extend(
        &mut self,
        thread: ThreadId,
        label: Label,
        reaction: impl FnMut(Option<Position>) -> Reaction,
        others: &mut Vec<Alternative>,
    ) -> bool {
        let mut step = self.new_step(thread, label);
        match step.label {
            Label::Read { location, .. } => {
                self.offer(thread, step.label.clone(), reaction, others);
                step.pick = self.pick_of(self.writes(location).last().copied());
            }
            Label::Write { location, is_update, .. } => {
                let line = self.line_number(location);
                let last = self.lines[line].writes.len();
                let own = if is_update { self.rank_updated(thread) } else { last };
                let ranks = if is_update { own } else { self.floor(self.last_of(thread), line) }..own + 1;
                for rank in ranks.start..own {
                    if self.has_room(line, rank, |_| true) {
                        self.consider(
                            Step { pick: self.pick_of(self.lines[line].write(rank)), ..step.clone() },
                            others,
                        );
                    }
                }
                self.revisit(&step, line, ranks, others);
                step.pick = self.pick_of(self.lines[line].write(own));
                // An update is as consistent as its read, unless it is the stronger of the two.
                let needs_check = own != last && self.model == Model::Ra;
                if !self.has_room(line, own, |_| true) || (needs_check && !self.allows(step.clone())) {
                    return false;
                }
            }
            Label::Choice(ways) => {
                let way = |way| Step { pick: Pick::Way(way), ..step.clone() };
                others.extend((1..ways).map(way).map(|step| Alternative { length: self.len(), step, revisited: None }));
            }
            _ => {}
        }
        self.push(step);
        true
    }

    /// Finds the writes before the last that a thread's next event, a read, can take.
    pub fn offer(
        &mut self,
        thread: ThreadId,
        label: Label,
        mut reaction: impl FnMut(Option<Position>) -> Reaction,
        others: &mut Vec<Alternative>,
    ) {
        let Some(line) = label.location().map(|location| self.line_number(location)) else { return };
        for rank in self.floor(self.last_of(thread), line)..self.lines[line].writes.len() {
            let (write, next) = (self.lines[line].write(rank), self.lines[line].writes[rank]);
            let is_of_use = match reaction(write) {
                Reaction::Waits => false,
                Reaction::Updates if self.events[next].is_update() => self.can_displace(thread, write, next),
                _ => true,
            };
            if is_of_use {
                self.consider(Step { pick: self.pick_of(write), ..self.new_step(thread, label.clone()) }, others);
            }
        }
    }

    /// Adds an event as a recorded execution had it. Says whether it can be so.
    pub fn follow(&mut self, thread: ThreadId, label: Label, pick: Pick) -> bool {
        let fits = match (&label, label.location(), pick) {
            (_, Some(location), Pick::Write(id)) => {
                let (line, write) = (self.line_number(location), id.and_then(|id| self.position(id)));
                let (is_write, rank) = (matches!(label, Label::Write { .. }), self.rank(write));
                write.is_some() == id.is_some()
                    && write.is_none_or(|write| self.lines[line].writes.contains(&write))
                    && rank >= self.floor(self.last_of(thread), line)
                    && (!is_write || self.has_room(line, rank, |_| true))
                    && (!label.is_urgent() || rank == self.rank_updated(thread))
            }
            (&Label::Choice(ways), _, Pick::Way(way)) => way < ways,
            (_, location, pick) => location.is_none() && pick == Pick::Way(0),
        };
        let step = Step { pick, ..self.new_step(thread, label) };
        let is_last = step.label.location().is_none_or(|at| pick == self.pick_of(self.writes(at).last().copied()));
        let fits = fits && (is_last || self.allows(step.clone()));
        if fits {
            self.push(step);
        }
        fits
    }

    /// Takes back the last event: a read that was just revisited, and that waits at its new value.
    pub fn retract(&mut self) {
        self.pop();
    }

    /// `None` if the model does not allow it. The alternative must be one of this graph, which may have grown since.
    pub fn branch(&self, Alternative { length, step, revisited }: Alternative) -> Option<Branch> {
        let Some(read) = revisited.map(|read| &self.events[read]) else {
            let mut graph = self.clone();
            while graph.len() > length {
                graph.pop();
            }
            graph.push(step);
            return Some(Branch { graph, shared: length, kept: length, is_revisit: false });
        };
        let earlier = self.threads[step.thread.index()].iter().copied().rfind(|&at| at < length);
        let causes = earlier.map(|at| self.causes(at).clone()).unwrap_or_default();
        let is_kept = |event: &Event| survives(event, read, &causes);
        let mut graph = self.restricted(length, is_kept);
        let (shared, kept) = (self.events.iter().take_while(|event| is_kept(event)).count(), graph.len());
        graph.push(step);
        graph.push(Step { pick: Pick::Write(Some(graph.id(kept))), ..read.step.clone() });
        let is_allowed = graph.later_writes(kept).is_empty() || graph.is_consistent();
        is_allowed.then_some(Branch { graph, shared, kept, is_revisit: true })
    }

    /// Whether no revisit will change or drop a read, since it has passed over a write that `is_wanted`.
    pub fn has_passed_over(&self, read: Position, mut is_wanted: impl FnMut(Position) -> bool) -> bool {
        self.later_writes(read).iter().any(|&write| self.step(write).stamp < self.step(read).stamp && is_wanted(write))
    }

    fn new_step(&self, thread: ThreadId, label: Label) -> Step {
        Step { thread, label, pick: Pick::Way(0), stamp: self.last_stamp + 1, has_revisited: false }
    }

    fn pick_of(&self, write: Option<Position>) -> Pick {
        Pick::Write(write.map(|write| self.id(write)))
    }

    /// The rank of the write that a thread's last read took.
    fn rank_updated(&self, thread: ThreadId) -> usize {
        let read = self.threads[thread.index()].iter().rfind(|&&at| self.events[at].is_read());
        self.rank_seen(*read.expect("an update starts with a read"))
    }

    /// The rank of the latest write of a line that is seen by `last` or by what happens before it.
    fn floor(&self, last: Option<Position>, line: usize) -> usize {
        let (line, is_known) =
            (&self.lines[line], |at: &&Position| last.is_some_and(|last| self.before(last).has(self.id(**at))));
        let mut floor = self.rank(line.writes.iter().rfind(is_known).copied());
        if floor < line.writes.len() {
            floor = line.reads.iter().filter(is_known).map(|&read| self.rank_seen(read)).fold(floor, usize::max);
        }
        floor
    }

    /// Whether a write can go just after the one of that rank, without parting it from an update that is kept.
    fn has_room(&self, line: usize, rank: usize, is_kept: impl Fn(&Event) -> bool) -> bool {
        let mut later = self.lines[line].writes[rank..].iter().map(|&write| &self.events[write]);
        !later.find(|write| is_kept(write)).is_some_and(Event::is_update)
    }

    fn allows(&mut self, step: Step) -> bool {
        self.push(step);
        let is_consistent = self.is_consistent();
        self.pop();
        is_consistent
    }

    fn consider(&mut self, step: Step, others: &mut Vec<Alternative>) {
        if self.allows(step.clone()) {
            others.push(Alternative { length: self.len(), step, revisited: None });
        }
    }

    /// Whether a thread's update of `write` could revisit a read so as to drop `rival`, which has updated it already.
    fn can_displace(&self, thread: ThreadId, write: Option<Position>, rival: Position) -> bool {
        let mut causes = Clock::default();
        self.last_of(thread).into_iter().chain(write).for_each(|at| causes.join(self.causes(at)));
        let rival = &self.events[rival];
        !causes.has(rival.id)
            && !rival.step.has_revisited
            && self.revisitable(rival.line, &causes).any(|read| self.step(read).stamp < rival.step.stamp)
    }

    /// `ranks` are those of the writes that the new one may follow.
    fn revisit(&self, write: &Step, line: usize, ranks: std::ops::Range<usize>, others: &mut Vec<Alternative>) {
        let causes = self.last_of(write.thread).map(|at| self.causes(at).clone()).unwrap_or_default();
        for read in self.revisitable(line, &causes) {
            let is_kept = |event: &Event| survives(event, &self.events[read], &causes);
            for rank in ranks.start.max(self.floor(self.events[read].previous, line))..ranks.end {
                let follows = self.lines[line].write(rank);
                if follows.is_none_or(|at| is_kept(&self.events[at])) && self.has_room(line, rank, is_kept) {
                    let step = Step { pick: self.pick_of(follows), has_revisited: true, ..write.clone() };
                    others.push(Alternative { length: self.len(), step, revisited: Some(read) });
                }
            }
        }
    }

    /// The reads of a line that a write with these causes may revisit.
    fn revisitable<'a>(&'a self, line: usize, causes: &'a Clock) -> impl Iterator<Item = Position> + 'a {
        let independent = self.lines[line].reads.iter().copied().filter(|&read| !causes.has(self.id(read)));
        let horizon = if independent.clone().next().is_some() { self.horizon(causes) } else { 0 };
        independent.filter(move |&read| self.step(read).stamp > horizon)
    }

    /// The latest stamp of an event outside `causes` that would not go its way by default, if it came again after
    /// those and after the ones with earlier stamps.
    fn horizon(&self, causes: &Clock) -> u32 {
        // For each write, and for each initial value: the first stamp from which a later write is there.
        let (mut overwritten, mut initial) = (vec![u32::MAX; self.len()], Vec::with_capacity(self.lines.len()));
        for line in &self.lines {
            initial.push(line.writes.iter().rfold(u32::MAX, |first, &write| {
                overwritten[write] = first;
                if causes.has(self.id(write)) { 0 } else { first.min(self.step(write).stamp) }
            }));
        }
        let deviates = |&(at, event): &(Position, &Event)| match event.step.pick {
            Pick::Way(way) => way != 0,
            Pick::Write(_) if event.is_write() => event.step.has_revisited || overwritten[at] < event.step.stamp,
            Pick::Write(_) => event.source.map_or(initial[event.line], |write| overwritten[write]) < event.step.stamp,
        };
        let outside = self.events.iter().enumerate().filter(|(_, event)| !causes.has(event.id));
        outside.filter(deviates).map(|(_, event)| event.step.stamp).max().unwrap_or(0)
    }
}

/// Whether an event stays as it is when a write with these causes revisits `read`.
fn survives(event: &Event, read: &Event, causes: &Clock) -> bool {
    event.step.stamp < read.step.stamp || causes.has(event.id)
}
