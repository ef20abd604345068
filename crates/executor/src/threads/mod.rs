//! Threads: a state that has them runs along an execution graph, one event at a time.
//!
//! Atomic accesses and the builtins for locks are events. An instruction that needs one leaves a request and stops
//! its thread, and runs again once it has the answer. After each event its thread runs on to its next request. Plain
//! accesses go straight to memory: unless they race, which is a bug, their order cannot matter.

mod builtins;
mod driver;
mod events;
mod interleaving;
mod races;
mod recording;
pub(crate) mod search;
mod spinning;

pub use builtins::{Operation, find};
pub use interleaving::{Interleaving, Move, Party};
pub use spinning::Shapes;
pub use unmaze_schedules::Model as MemoryModel;

use crate::{End, Executor, State, list::List, memory::ObjectId, path::Path, state::Frame, value::Value};
use serde::Serialize;
use smallvec::SmallVec;
use std::{collections::BTreeMap, rc::Rc};
use unmaze_ir::{PlaceId, SymbolId};
use unmaze_schedules::{EventId, Label, Location, Position, ThreadId};

pub const DATA_RACE: &str = "data-race";
pub const DEADLOCK: &str = "deadlock";
/// The most that [`ThreadOptions::max_threads`] can be.
pub const MAX_THREADS: u32 = 1 << 10;

/// How a thread leaves the interpreter when it has only to wait.
const PAUSED: End = End::Replaced;
/// An address with this bit names a word of the models that is in no object, and starts as zero.
const GHOST: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct ThreadOptions {
    pub model: MemoryModel,
    /// Of one thread.
    pub max_events: u32,
    /// Of one execution, the main one included.
    pub max_threads: u32,
    pub max_preemptions: Option<u32>,
}

impl Default for ThreadOptions {
    fn default() -> Self {
        Self { model: MemoryModel::Sc, max_events: 10_000, max_threads: 64, max_preemptions: None }
    }
}

#[derive(Clone)]
pub struct Threads {
    pub(crate) machine: Machine,
    pub(crate) search: search::Search,
}

/// All that follows from the events that have run.
#[derive(Clone, Default)]
pub(crate) struct Machine {
    /// By id. The context of the current one is in the state.
    threads: Vec<Thread>,
    current: ThreadId,
    /// For each event that has run.
    history: Vec<Happening>,
    /// What the models say of the event before.
    notes: List<Note>,
    /// The words that were accessed atomically, by address.
    cells: Rc<BTreeMap<u64, Cell>>,
    arrivals: Vec<Arrival>,
    shadow: races::Shadow,
    has_raced: bool,
    /// The other access, while a race is reported.
    rival: Option<races::Record>,
    exit_status: Option<Value>,
    /// The instructions since the last snapshot.
    work: u64,
}

#[derive(Clone, Default)]
struct Thread {
    status: Status,
    /// What the models know it by. The main one has zero.
    handle: u64,
    context: Context,
    /// How many it has had.
    events: u32,
    /// The answers that the running instruction has had, and the word that it accesses.
    answers: SmallVec<[Value; 2]>,
    word: Option<Word>,
    /// Whether that word's address is being checked, which is no plain access.
    is_locating: bool,
    /// How many sources of input it has added since its last event.
    sources: u32,
    /// Its copies of thread-local variables.
    locals: Vec<(SymbolId, ObjectId)>,
    /// While one of these holds, it cannot be said to wait for ever.
    alarms: Vec<Alarm>,
    loops: spinning::Loops,
}

#[derive(Clone, Default)]
struct Context {
    frame: Frame,
    callers: List<Frame>,
    carried: Option<Value>,
    /// Each thread takes its objects from places of its own, so their addresses do not depend on the schedule.
    slots: u32,
    free: [ObjectId; 2],
}

#[derive(Clone, Default)]
enum Status {
    #[default]
    Absent,
    Running,
    Asking(Request),
    Finished,
    /// It has ended the program, or cannot be followed further.
    Ended(End),
    /// In a wait that only an alarm would end.
    Asleep,
    /// It has changed nothing since it had this many events, and has come back to where it was.
    Spinning(u32),
}

#[derive(Clone)]
enum Request {
    Read(Label, Word, Rule),
    Write(Label, Word, Value),
    /// A fence or a choice.
    Other(Label),
    /// Lets others go first, after long work without an event.
    Pause,
    Spawn(SymbolId, u64),
    Start(Option<EventId>),
    Finish,
    Join(ThreadId),
    Arrive(u64),
    /// The barrier, its round, and how many must have come.
    Leave(u64, u32, usize),
}

/// What a read is known to do with a value.
#[derive(Clone, Copy)]
enum Rule {
    Unknown,
    Updates,
    UpdatesIf(Value),
    /// It waits while whether the value is this number is this truth, and else updates.
    WaitsWhile(u64, bool),
}

#[derive(Clone, Copy)]
struct Word {
    location: Location,
    bytes: u32,
    initial: Value,
}

#[derive(Clone, Copy)]
struct Cell {
    word: Word,
    /// A plain write ends its era.
    is_open: bool,
}

#[derive(Clone, Copy)]
struct Arrival {
    barrier: u64,
    round: u32,
    event: EventId,
}

/// Holds if the last value of the word, under the mask, is `value`.
#[derive(Clone, Copy)]
struct Alarm {
    address: u64,
    mask: u64,
    value: u64,
}

#[derive(Clone)]
struct Happening {
    /// What was read or written.
    value: Value,
    bytes: u32,
    site: Site,
}

#[derive(Clone)]
struct Note {
    after: Position,
    text: Value,
    subject: Value,
    outcome: Value,
    site: Site,
}

/// Where a thread was.
#[derive(Clone)]
struct Site {
    function: SymbolId,
    place: PlaceId,
    callers: List<Frame>,
}

impl Machine {
    fn thread(&mut self) -> &mut Thread {
        &mut self.threads[self.current.index()]
    }

    fn thread_of(&self, handle: u64) -> Option<ThreadId> {
        self.threads.iter().position(|thread| thread.handle == handle).map(|index| ThreadId(index as u32))
    }

    /// The event after which the current thread runs.
    fn last_event(&self) -> EventId {
        EventId { thread: self.current, index: self.threads[self.current.index()].events - 1 }
    }
}

impl State {
    #[inline]
    pub(crate) fn has_threads(&self) -> bool {
        self.threads.is_some()
    }

    /// The part of the path that no other schedule will take back.
    #[inline]
    pub(crate) fn lasting_path(&self) -> &Path {
        self.threads.as_ref().map_or(&self.path, |threads| &threads.search.base.path)
    }

    fn all_threads(&self) -> &Threads {
        self.threads.as_deref().expect("only states with threads come here")
    }

    fn threads_mut(&mut self) -> &mut Threads {
        self.threads.as_deref_mut().expect("only states with threads come here")
    }

    fn machine(&mut self) -> &mut Machine {
        &mut self.threads_mut().machine
    }

    fn thread(&mut self) -> &mut Thread {
        self.machine().thread()
    }

    fn switch_to(&mut self, next: ThreadId) {
        let Some(threads) = self.threads.as_deref_mut().filter(|threads| threads.machine.current != next) else {
            return;
        };
        for thread in [std::mem::replace(&mut threads.machine.current, next), next] {
            let context = &mut threads.machine.threads[thread.index()].context;
            std::mem::swap(&mut self.frame, &mut context.frame);
            std::mem::swap(&mut self.callers, &mut context.callers);
            std::mem::swap(&mut self.carried, &mut context.carried);
            std::mem::swap(&mut self.memory.slots, &mut context.slots);
            std::mem::swap(&mut self.memory.free, &mut context.free);
        }
    }
}

impl Executor<'_> {
    fn site(&self) -> Site {
        self.site_of(&self.state.frame, &self.state.callers)
    }

    fn site_of(&self, frame: &Frame, callers: &List<Frame>) -> Site {
        Site { function: frame.function, place: self.place_of(frame), callers: callers.clone() }
    }

    /// From the inside out.
    fn frames_of<'s>(&'s self, site: &'s Site) -> impl Iterator<Item = (SymbolId, PlaceId)> + 's {
        let callers = site.callers.iter().map(|frame| (frame.function, self.place_of(frame)));
        std::iter::once((site.function, site.place))
            .chain(callers)
            .filter(|&(function, _)| !self.code.is_scaffold(function))
    }
}
