//! How the threads came to a bug, for a reader.

use super::{DEADLOCK, Site, Status, Threads};
use crate::{
    Executor, StackFrame,
    memory::{Kind, MAX_OBJECTS, ObjectId},
    value::Value,
};
use serde::{Deserialize, Serialize};
use unmaze_schedules::{Graph, Label, Order, Position, ThreadId};

/// A report holds this many frames of a stack.
const MAX_FRAMES: usize = 64;
/// Code from here is the system's, such as that of `std::atomic`.
const SYSTEM_FOLDERS: [&str; 2] = ["/usr/", "/include/c++/"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interleaving {
    /// The thread that has the bug. The main one is 0.
    pub thread: u32,
    /// The other access of a race, or the other threads of a deadlock.
    pub others: Vec<Party>,
    pub moves: Vec<Move>,
    /// Whether each load reads the latest store before it, so that a native run can do the same.
    pub is_sequential: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Party {
    pub thread: u32,
    /// From the inside out.
    pub stack: Vec<StackFrame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    pub thread: u32,
    pub action: String,
    /// For a load or an update, the number of the move whose store it reads. Moves count from 1, and 0 is the word's first value.
    pub reads_from: Option<usize>,
    pub place: StackFrame,
    /// For a native run: the thread that it starts, or what a model says.
    #[serde(skip)]
    pub outcome: u32,
}

impl Move {
    pub fn starts_thread(&self) -> bool {
        self.action.starts_with("starts ")
    }
}

fn order_name(order: Order) -> &'static str {
    match order {
        Order::Relaxed => "relaxed",
        Order::Acquire => "acquire",
        Order::Release => "release",
        Order::AcquireRelease => "acq_rel",
        Order::Sequential => "seq_cst",
    }
}

/// The event before `at` in its thread, or the one after it.
fn neighbour(graph: &Graph, at: Position, distance: i32) -> Option<Position> {
    let id = graph.id(at);
    graph.position(unmaze_schedules::EventId { index: id.index.checked_add_signed(distance)?, ..id })
}

impl Executor<'_> {
    /// For a bug of that kind in the running thread.
    pub(crate) fn interleaving(&mut self, kind: &str) -> Option<Interleaving> {
        let Threads { machine, search } = self.state.threads.as_deref()?.clone();
        let graph = Graph::of_steps(search.graph.model(), search.graph.steps().take(machine.history.len()).cloned());
        let party = |thread: ThreadId, site: &Site| Party {
            thread: thread.0,
            stack: self.stack_of(site).take(MAX_FRAMES).collect(),
        };
        let mut others: Vec<_> = machine.rival.iter().map(|rival| party(rival.until.thread, &rival.site)).collect();
        for (id, thread) in
            (0..).map(ThreadId).zip(&machine.threads).filter(|&(id, _)| kind == DEADLOCK && id != machine.current)
        {
            if !matches!(thread.status, Status::Absent | Status::Finished) {
                others.push(party(id, &self.site_of(&thread.context.frame, &thread.context.callers)));
            }
        }
        let (mut moves, mut numbers, notes) = (Vec::new(), vec![0; graph.len()], machine.notes.since(0));
        for at in graph.interleaving() {
            let (thread, site) = (graph.step(at).thread.0, &machine.history[at].site);
            if let Some((action, read)) = self.action(&graph, at) {
                let reads_from = read.map(|read| graph.source(read).map_or(0, |write| numbers[write]));
                moves.push(Move { thread, action, reads_from, place: self.own_frame(site), outcome: 0 });
            }
            for note in
                notes[notes.partition_point(|note| note.after < at)..].iter().take_while(|note| note.after == at)
            {
                let address = if let Value::Plain(address) = note.subject { address } else { 0 };
                let other = machine.thread_of(address);
                let outcome = other.map_or(u32::from(note.outcome != Value::ZERO), |other| other.0);
                let subject = other.map_or_else(|| self.name_of(address), |it| format!("thread {}", it.0));
                let action = self.load_text(note.text).replace('%', &subject);
                moves.push(Move { thread, action, reads_from: None, place: self.own_frame(&note.site), outcome });
            }
            numbers[at] = moves.len();
        }
        Some(Interleaving { thread: machine.current.0, others, moves, is_sequential: graph.is_sequential() })
    }

    /// What an event of the program's own does, and the read that is part of that.
    fn action(&mut self, graph: &Graph, at: Position) -> Option<(String, Option<Position>)> {
        let history = &self.state.all_threads().machine.history;
        if self.code.module.symbol(history[at].site.function).is_model {
            return None;
        }
        let (value, bytes, old) =
            (history[at].value, history[at].bytes, neighbour(graph, at, -1).map(|read| (read, history[read].value)));
        let (value, label) = (self.show_value(value, bytes), &graph.step(at).label);
        let name = label.location().map(|location| self.name_of(location.address)).unwrap_or_default();
        let is_update = |next| matches!(graph.step(next).label, Label::Write { is_update: true, .. });
        Some(match (label, old) {
            (Label::Read { .. }, _) if neighbour(graph, at, 1).is_some_and(is_update) => return None,
            (&Label::Read { order, .. }, _) => (format!("loads {value} from {name} ({})", order_name(order)), Some(at)),
            (&Label::Write { order, is_update: true, .. }, Some((read, old))) => (
                format!("updates {name} from {} to {value} ({})", self.show_value(old, bytes), order_name(order)),
                Some(read),
            ),
            (&Label::Write { order, .. }, _) => (format!("stores {value} to {name} ({})", order_name(order)), None),
            (&Label::Fence(order), _) if order != Order::Relaxed => (format!("fences ({})", order_name(order)), None),
            _ => return None,
        })
    }

    fn show_value(&mut self, value: Value, bytes: u32) -> String {
        let bits = match value {
            Value::Plain(bits) => bits,
            Value::Rich(rich) if rich.is_defined() => self.example_of(rich.bits),
            Value::Rich(_) => return "an undefined value".into(),
        };
        let spare = 64 - 8 * bytes.clamp(1, 8);
        let is_pointer = bytes == 8 && bits >> 32 != 0 && self.state.memory.occupant(ObjectId::at(bits)).is_some();
        if is_pointer { format!("&{}", self.name_of(bits)) } else { ((bits << spare) as i64 >> spare).to_string() }
    }

    pub(super) fn name_of(&self, address: u64) -> String {
        let id = ObjectId::at(address);
        let name = match (self.code.symbol_of(id), self.state.memory.occupant(id).map(|object| object.kind)) {
            (Some(symbol), _) => self.code.module.symbol(symbol).name.clone(),
            (None, Some(Kind::Heap)) => format!("heap#{}", id.0 % MAX_OBJECTS),
            (None, Some(Kind::Stack)) => format!("stack#{}", id.0 % MAX_OBJECTS),
            _ => format!("object#{}", id.0 % MAX_OBJECTS),
        };
        match address - id.address() {
            0 => format!("`{name}`"),
            offset => format!("`{name}+{offset}`"),
        }
    }

    fn stack_of<'s>(&'s self, site: &'s Site) -> impl Iterator<Item = StackFrame> + 's {
        self.frames_of(site).flat_map(|(function, place)| self.code.frames_at(function, place))
    }

    /// The innermost frame that the user has written.
    fn own_frame(&self, site: &Site) -> StackFrame {
        let own = self.frames_of(site).filter(|&(function, _)| !self.code.module.symbol(function).is_model);
        let frames: Vec<_> =
            own.take(MAX_FRAMES).flat_map(|(function, place)| self.code.frames_at(function, place)).collect();
        let is_written = |frame: &&StackFrame| !SYSTEM_FOLDERS.iter().any(|folder| frame.file.contains(folder));
        frames.iter().find(is_written).or(frames.first()).cloned().unwrap_or_default()
    }
}
