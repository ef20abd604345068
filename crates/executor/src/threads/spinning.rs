//! Finds a thread that has come back to where it was, and has changed nothing.
//!
//! An execution with such a round does all that the one without it does. So the thread stops there, and it is left to
//! other executions that it reads something else.

use super::{Machine, PAUSED, Request, Status, races::Span};
use crate::{
    End, Executor,
    list::List,
    memory::{Memory, ObjectId},
    outcome::Flow,
    state::Frame,
    value::Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::rc::Rc;
use unmaze_ir::{BlockId, Definition, Function, Liveness, Register, SymbolId};
use unmaze_schedules::{EventId, Graph, Label, Position, Reading};

const MAX_MARKS: usize = 16;
/// A loop may repeat itself only every other round, as that of `std::lock` does.
const MARKS_PER_SPOT: usize = 2;
/// A round that does more than this counts as progress.
const MAX_DEEDS: usize = 512;
/// The most bytes of a write, or of a new variable, that are compared.
const MAX_COMPARED_BYTES: u64 = 256;
/// After this many rounds without an event, the other threads get a turn.
const ROUNDS_PER_PAUSE: u32 = 1 << 16;
/// Of a long run of such rounds, the first few are marked, and then one in so many.
const ROUNDS_PER_MARK: u32 = 64;

/// What is known of the code, and was worth keeping.
#[derive(Default)]
pub struct Shapes {
    functions: FxHashMap<SymbolId, Shape>,
    pub(super) uses: FxHashMap<String, u64>,
}

struct Shape {
    /// By block. Every loop has one.
    is_head: Vec<bool>,
    liveness: Liveness,
    /// The registers that may still be read, before an instruction.
    live: FxHashMap<(BlockId, u32), Rc<[Register]>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Landmark {
    LoopHead,
    /// Just after an unlock.
    Rest,
    /// At the start of a wait on a condition.
    Wait,
}

/// A thread as it last passed a landmark.
struct Mark {
    frame: Frame,
    callers: List<Frame>,
    /// For a wait, whose callers may have been made anew.
    memory: Option<Memory>,
    events: u32,
    deeds: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Deed {
    /// A plain write, with the value that the bytes had at the thread's next release.
    Write {
        object: ObjectId,
        offset: u64,
        bytes: u32,
        old: Value,
        new: Option<Value>,
        /// Whether another thread has accessed them since this one last wrote them.
        follows_others: bool,
    },
    /// One that is not followed in detail.
    Spoil(ObjectId),
    /// From here on, other threads may see the writes so far.
    Release,
    Lock {
        address: u64,
        is_taken: bool,
    },
    Choice,
}

#[derive(Clone, Default)]
pub(super) struct Loops {
    marks: Vec<Rc<Mark>>,
    /// Since the oldest mark.
    deeds: Vec<Deed>,
    /// How many came before those.
    forgotten: usize,
    /// The thread's events at the last loop head, and the rounds since that changed.
    events: u32,
    rounds: u32,
}

impl Shape {
    fn of(function: &Function) -> Self {
        let mut is_head = vec![false; function.blocks.len()];
        for (index, block) in function.blocks.iter().enumerate() {
            block.successors().filter(|next| next.index() <= index).for_each(|next| is_head[next.index()] = true);
        }
        Self { is_head, liveness: Liveness::of(function), live: FxHashMap::default() }
    }

    fn live(&mut self, function: &Function, block: BlockId, at: u32) -> Rc<[Register]> {
        let find = || self.liveness.before(function, block, at as usize).into();
        self.live.entry((block, at)).or_insert_with(find).clone()
    }
}

impl Loops {
    pub fn note_progress(&mut self) {
        self.marks.clear();
        self.deeds.clear();
    }

    pub fn note_choice(&mut self) {
        self.note(Deed::Choice);
    }

    pub fn note_lock(&mut self, address: u64, is_taken: bool) {
        self.note(Deed::Lock { address, is_taken });
    }

    fn deeds_since(&self, mark: &Mark) -> &[Deed] {
        &self.deeds[mark.deeds - self.forgotten..]
    }

    fn note(&mut self, deed: Deed) {
        if self.deeds.len() == MAX_DEEDS {
            self.note_progress();
        } else if !self.marks.is_empty() {
            self.deeds.push(deed);
        }
    }

    fn replace(&mut self, old: Option<usize>, mark: Mark) {
        old.or((self.marks.len() == MAX_MARKS).then_some(0)).map(|old| self.marks.remove(old));
        let unneeded = self.marks.first().map_or(self.deeds.len(), |oldest| oldest.deeds - self.forgotten);
        self.deeds.drain(..unneeded);
        self.forgotten += unneeded;
        let deeds = self.forgotten + self.deeds.len();
        self.marks.push(Rc::new(Mark { deeds, ..mark }));
    }
}

impl Machine {
    /// That of the current thread, after its first `since` events.
    pub(super) fn last_read(&self, graph: &Graph, since: u32) -> Option<Position> {
        let last = self.last_event();
        let mut events = (since..=last.index).rev().filter_map(|index| graph.position(EventId { index, ..last }));
        events.find(|&at| matches!(graph.step(at).label, Label::Read { .. }))
    }

    /// Whether a try has failed at a lock that a polling thread held for a moment, and there is another that a further
    /// round could have failed. Threads that only back off from each other do not count.
    pub(super) fn could_tell_rounds_apart(&self, graph: &Graph) -> bool {
        let spins = |thread: &super::Thread| matches!(thread.status, Status::Spinning(_));
        if !self.threads.iter().any(spins) {
            return false;
        }
        let tried = |at: Position| match graph.step(at).label {
            Label::Read { location, reading: Reading::Update, .. } if location.address < super::GHOST => Some(location),
            _ => None,
        };
        let has_failed = |at: Position| {
            let next = graph.position(EventId { index: graph.id(at).index + 1, ..graph.id(at) });
            !next.is_some_and(|next| matches!(graph.step(next).label, Label::Write { is_update: true, .. }))
        };
        let (idle, busy): (Vec<_>, Vec<_>) = (0..graph.len()).partition(|&at| self.is_idle(graph.id(at)));
        let backs_off = |thread| idle.iter().any(|&at| graph.id(at).thread == thread && tried(at).is_some());
        let is_polling = |&write: &Position| self.is_idle(graph.id(write)) && !backs_off(graph.id(write).thread);
        let is_polled = |&at: &Position| tried(at).is_some_and(|lock| graph.writes(lock).iter().any(is_polling));
        let tries: Vec<Position> = busy.into_iter().filter(is_polled).collect();
        tries.len() > 1 && tries.iter().any(|&at| has_failed(at) && graph.source(at).as_ref().is_some_and(is_polling))
    }

    /// Whether the current thread's last load, if it came after its first `since` events, has passed over a new value for good.
    pub(super) fn has_passed_over(&self, graph: &Graph, since: u32) -> bool {
        self.last_read(graph, since).is_some_and(|read| {
            let is_news =
                |write: usize| self.history.get(write).is_some_and(|write| write.value != self.history[read].value);
            !matches!(graph.step(read).label, Label::Read { reading: Reading::Wait, .. })
                && graph.has_passed_over(read, is_news)
        })
    }
}

/// The pieces in which so many bytes are compared.
fn pieces(range: std::ops::Range<u64>) -> impl Iterator<Item = (u64, u32)> {
    range.clone().step_by(8).map(move |offset| (offset, (range.end - offset).min(8) as u32))
}

/// Pairs of objects that are in the same place of an old stack and of the new one.
type Successors = Vec<(ObjectId, ObjectId)>;

fn is_alike(old: Value, new: Value, successors: &Successors) -> bool {
    let moves =
        |old: u64, new: u64| old as u32 == new as u32 && successors.contains(&(ObjectId::at(old), ObjectId::at(new)));
    old == new || matches!((old, new), (Value::Plain(old), Value::Plain(new)) if moves(old, new))
}

impl Executor<'_> {
    fn shape(&mut self, function: SymbolId) -> &mut Shape {
        self.shapes.functions.entry(function).or_insert_with(|| Shape::of(self.code.function(function)))
    }

    /// For when a thread has left a block.
    #[inline(never)]
    pub(crate) fn watch_loop(&mut self) -> Flow {
        let Frame { function, block, at, .. } = self.state.frame;
        if at != 0 || !self.shape(function).is_head[block.index()] {
            return Ok(());
        }
        let thread = self.state.thread();
        let rounds = if thread.loops.events == thread.events { thread.loops.rounds + 1 } else { 0 };
        (thread.loops.events, thread.loops.rounds) = (thread.events, rounds);
        if rounds == ROUNDS_PER_PAUSE {
            return Err(self.wait_for(Request::Pause));
        }
        if rounds < ROUNDS_PER_MARK || rounds % ROUNDS_PER_MARK < 2 { self.pass(Landmark::LoopHead) } else { Ok(()) }
    }

    pub(super) fn pass(&mut self, landmark: Landmark) -> Flow {
        let spot = |frame: &Frame, callers: &List<Frame>| (frame.function, frame.block, frame.at, callers.len());
        let here = spot(&self.state.frame, &self.state.callers);
        let marks = self.state.thread().loops.marks.iter().enumerate();
        let known: SmallVec<[_; MARKS_PER_SPOT]> = marks
            .filter(|(_, mark)| spot(&mark.frame, &mark.callers) == here)
            .map(|(at, mark)| (at, mark.clone()))
            .collect();
        let is_repeated = |(_, mark): &&(usize, Rc<Mark>)| {
            self.compare_stacks(mark).is_some_and(|successors| self.has_changed_nothing(mark, landmark, &successors))
        };
        if let Some((_, mark)) = known.iter().rfind(is_repeated) {
            let thread = self.state.thread();
            // With another choice it might have gone on.
            if landmark == Landmark::Wait || thread.loops.deeds_since(mark).contains(&Deed::Choice) {
                return Err(End::Redundant);
            }
            thread.status = Status::Spinning(mark.events);
            return Err(PAUSED);
        }
        let (frame, callers) = (self.state.frame.clone(), self.state.callers.clone());
        let memory = (landmark == Landmark::Wait).then(|| self.state.memory.clone());
        let thread = self.state.thread();
        let oldest = known.first().map(|&(at, _)| at).filter(|_| known.len() == MARKS_PER_SPOT);
        thread.loops.replace(oldest, Mark { frame, callers, memory, events: thread.events, deeds: 0 });
        Ok(())
    }

    /// `None` unless each frame is as it was, but for the addresses of its objects.
    fn compare_stacks(&mut self, mark: &Mark) -> Option<Successors> {
        let (code, state, mut successors) = (self.code, &self.state, Successors::new());
        let callers = mark.callers.iter().zip(state.callers.iter()).take_while(|(old, new)| !std::ptr::eq(*old, *new));
        let pairs = std::iter::once((&mark.frame, &state.frame)).chain(callers).collect::<SmallVec<[_; 8]>>();
        for &(old, new) in &pairs {
            let spot = |frame: &Frame| (frame.function, frame.block, frame.at, frame.objects.len());
            (spot(old) == spot(new)).then_some(())?;
            successors
                .extend(old.objects.iter().copied().zip(new.objects.iter().copied()).filter(|(old, new)| old != new));
        }
        for (old, new) in pairs {
            let function = code.function(new.function);
            let shape = self.shapes.functions.entry(new.function).or_insert_with(|| Shape::of(function));
            let is_same = |register: &Register| {
                is_alike(old.registers[register.index()], new.registers[register.index()], &successors)
            };
            shape.live(function, new.block, new.at).iter().all(is_same).then_some(())?;
        }
        for &(old, new) in &successors {
            match (mark.memory.as_ref()?.live(old), state.memory.live(new)) {
                (None, None) => {}
                (Some(old), Some(new)) if old.size == new.size && new.size <= MAX_COMPARED_BYTES => {
                    let is_plain = [old, new]
                        .iter()
                        .all(|object| object.symbolic_size.is_none() && object.contents.writes.is_empty());
                    let is_same = |(offset, bytes)| {
                        let [old, new] = [old, new].map(|object| object.contents.read(&mut self.terms, offset, bytes));
                        is_alike(old, new, &successors)
                    };
                    (is_plain && pieces(0..new.size).all(is_same)).then_some(())?;
                }
                _ => return None,
            }
        }
        Some(successors)
    }

    fn has_changed_nothing(&mut self, mark: &Mark, landmark: Landmark, successors: &Successors) -> bool {
        let deeds = self.state.thread().loops.deeds_since(mark).to_vec();
        // For what was written: its first value, its latest, and whether others could see that.
        let mut written = FxHashMap::<_, (Value, Option<Value>, bool)>::default();
        // How often each lock is held beyond what it was.
        let mut holds = FxHashMap::<u64, i32>::default();
        for deed in deeds {
            match deed {
                Deed::Write { object, .. } | Deed::Spoil(object)
                    if self.state.memory.live(object).is_none() || successors.iter().any(|pair| pair.1 == object) => {}
                Deed::Write { object, offset, bytes, old, new, follows_others } => {
                    let (_, latest, was_visible) = written.entry((object, offset, bytes)).or_insert((old, None, false));
                    if std::mem::take(was_visible) && follows_others {
                        return false;
                    }
                    *latest = new.or_else(|| self.peek(object, offset, bytes));
                }
                Deed::Spoil(_) => return false,
                Deed::Release => written.retain(|_, (first, latest, is_visible)| {
                    *is_visible = *latest != Some(*first);
                    *is_visible
                }),
                Deed::Lock { address, is_taken } => {
                    let held = holds.entry(address).or_default();
                    *held += if is_taken { 1 } else { -1 };
                    // Others could get in, and the thread has not yet looked at what they did.
                    if *held < 0 && landmark != Landmark::Wait {
                        return false;
                    }
                }
                Deed::Choice => {}
            }
        }
        holds.values().all(|&held| held == 0) && written.values().all(|&(first, latest, _)| latest == Some(first))
    }

    fn peek(&mut self, object: ObjectId, offset: u64, bytes: u32) -> Option<Value> {
        let (object, offset) = self.state.memory.directly(Value::Plain(object.address() + offset), bytes.into())?;
        Some(object.contents.read(&mut self.terms, offset, bytes))
    }

    /// For a plain write that is about to happen.
    pub(super) fn note_write(&mut self, object: ObjectId, span: &Span, stored: Option<Value>, follows_others: bool) {
        let thread = self.state.thread();
        if thread.loops.marks.is_empty() {
            return;
        }
        let local = thread.locals.iter().find(|local| local.1 == object).map(|local| local.0);
        // Such as `errno` and the clock.
        let is_bookkeeping =
            local.or(self.code.symbol_of(object)).map(|symbol| self.code.module.symbol(symbol)).is_some_and(|symbol| {
                symbol.is_model
                    && matches!(&symbol.definition, Definition::Variable(variable) if variable.is_thread_local)
            });
        match span {
            _ if is_bookkeeping => {}
            Span::Known(range) if range.end - range.start <= MAX_COMPARED_BYTES => {
                let stored = stored.filter(|_| range.end - range.start <= 8);
                for (offset, bytes) in pieces(range.clone()) {
                    match self.peek(object, offset, bytes) {
                        Some(old) if Some(old) == stored && !follows_others => {}
                        Some(old) => self.state.thread().loops.note(Deed::Write {
                            object,
                            offset,
                            bytes,
                            old,
                            new: None,
                            follows_others,
                        }),
                        None => self.state.thread().loops.note(Deed::Spoil(object)),
                    }
                }
            }
            _ => self.state.thread().loops.note(Deed::Spoil(object)),
        }
    }

    /// For an atomic write that is about to happen.
    pub(super) fn note_release(&mut self) {
        let mut deeds = std::mem::take(&mut self.state.thread().loops.deeds);
        for deed in deeds.iter_mut().rev().take_while(|deed| **deed != Deed::Release) {
            if let Deed::Write { object, offset, bytes, ref mut new, .. } = *deed {
                *new = self.peek(object, offset, bytes);
                if new.is_none() {
                    *deed = Deed::Spoil(object);
                }
            }
        }
        let loops = &mut self.state.thread().loops;
        loops.deeds = deeds;
        loops.note(Deed::Release);
    }
}
