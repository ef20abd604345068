//! A schedule as bytes, and a run that follows one.
//!
//! The bytes are little-endian numbers of 32 bits: the version, the memory model, the most threads, and then three
//! for each event. Those are its thread, and either the thread and the index of a write, or a mark and a number.

use super::{MAX_THREADS, MemoryModel, Status, Threads};
use crate::{Executor, Reason, State, outcome::Flow};
use std::rc::Rc;
use unmaze_schedules::{EventId, Label, Pick, Reaction, ThreadId};

const VERSION: u32 = 1;
/// Marks the way of a choice or the id of a new thread, and the initial value of a word.
const WAY: u32 = u32::MAX;
const INITIAL: u32 = u32::MAX - 1;

pub struct Recording {
    pub model: MemoryModel,
    pub max_threads: u32,
    events: Vec<(ThreadId, Pick)>,
}

impl Recording {
    fn decode(bytes: &[u8]) -> Option<Self> {
        let (numbers, []) = bytes.as_chunks() else { return None };
        let numbers: Vec<u32> = numbers.iter().map(|&number| u32::from_le_bytes(number)).collect();
        let (&[[VERSION, model, max_threads @ 1..=MAX_THREADS], ref events @ ..], []) = numbers.as_chunks() else {
            return None;
        };
        let event = |&[thread, other, index]: &[u32; 3]| match other {
            WAY => (ThreadId(thread), Pick::Way(index)),
            _ => (
                ThreadId(thread),
                Pick::Write((other != INITIAL).then_some(EventId { thread: ThreadId(other), index })),
            ),
        };
        Some(Self {
            model: *MemoryModel::ALL.get(model as usize)?,
            max_threads,
            events: events.iter().map(event).collect(),
        })
    }
}

impl State {
    /// That of the events that have run, if it has threads.
    pub(crate) fn schedule(&self) -> Option<Vec<u8>> {
        let Threads { machine, search } = self.threads.as_deref()?;
        let events = search.graph.steps().take(machine.history.len()).map(|step| match (&step.label, step.pick) {
            (Label::Spawn(child), _) => [step.thread.0, WAY, child.0],
            (_, Pick::Way(way)) => [step.thread.0, WAY, way],
            (_, Pick::Write(None)) => [step.thread.0, INITIAL, 0],
            (_, Pick::Write(Some(write))) => [step.thread.0, write.thread.0, write.index],
        });
        let header = [VERSION, search.graph.model() as u32, search.max_threads];
        Some(std::iter::once(header).chain(events).flatten().flat_map(u32::to_le_bytes).collect())
    }
}

impl Executor<'_> {
    /// A witness that is released goes through every schedule, as does one that has none.
    pub(super) fn witness_recording(&mut self) -> Flow<Option<Recording>> {
        let bytes = self.options.witness.as_ref().and_then(|witness| witness.schedule.as_ref());
        let Some(bytes) = bytes.filter(|_| self.options.is_concrete) else { return Ok(None) };
        let detail = "its schedule is damaged, or from a later version of unmaze";
        Recording::decode(bytes).map(Some).ok_or_else(|| self.cut(Reason::Witness, detail))
    }

    /// Adds the next event of the witness's schedule, if there is one.
    pub(super) fn follow_recording(&mut self) -> Option<Flow> {
        let Threads { machine, search } = self.state.threads_mut();
        let (thread, mut pick) = *search.recording.as_ref()?.events.get(machine.history.len())?;
        let child = || {
            let child = if let Pick::Way(child) = pick { child } else { 0 };
            pick = Pick::Way(0);
            ThreadId(child)
        };
        let fits = machine.label(thread, child).is_some_and(|label| {
            let graph = Rc::make_mut(&mut search.graph);
            let is_free = |child: ThreadId| {
                child.0 < search.max_threads
                    && machine.threads.get(child.index()).is_none_or(|it| matches!(it.status, Status::Absent))
            };
            !matches!(label, Label::Spawn(child) if !is_free(child))
                && graph.follow(thread, label, pick)
                && machine.reaction(thread, graph.source(graph.len() - 1)) != Reaction::Waits
        });
        Some(if fits { Ok(()) } else { Err(self.cut(Reason::Witness, "its schedule does not fit the program")) })
    }
}
