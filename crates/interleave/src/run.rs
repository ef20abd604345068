//! The steps of a run, with happens-before and locksets.

use rustc_hash::FxHashMap;
use std::{fmt::Write, rc::Rc};
use unmaze_abi::turns::{MAX_THREADS, Step, StepKind};

/// A schedule with more would not fit a test case.
const MAX_TURNS: usize = 1000;
/// A thread that holds more locks is taken to hold the latest of them.
const MAX_HELD: usize = 16;

/// The number of steps before one, in the recorded order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepIndex(pub u32);

/// Where in a run an event of its trace lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub thread: u16,
    /// The steps of all threads before it.
    pub steps: u32,
}

struct Facts {
    step: Step,
    kind: StepKind,
    /// How many steps its thread has made with it.
    count: u32,
    /// For each other thread, one past its last step that happens before this one.
    clock: Rc<[u32]>,
    /// The acquisitions of the locks that it holds, without its own.
    held: Rc<[StepIndex]>,
}

#[derive(Clone, Default)]
struct Thread {
    count: u32,
    clock: Rc<[u32]>,
    held: Rc<[StepIndex]>,
}

/// Locks give no order here, since they could be taken the other way round.
#[derive(Default)]
pub struct Run {
    facts: Vec<Facts>,
    /// The steps of one thread that another's had to wait for, each with that one.
    pub(crate) causes: Vec<(StepIndex, StepIndex)>,
    releases: FxHashMap<StepIndex, StepIndex>,
    /// From which event of the trace on each position holds.
    positions: Vec<(u32, Position)>,
}

impl Run {
    /// The target wrote the log, so it counts only as far as it makes sense.
    pub fn new(log: &[Step]) -> Self {
        let (mut run, mut threads) = (Self::default(), vec![Thread::default(); MAX_THREADS]);
        // By the kind of step and its object: those that the next to wait for it will have waited for.
        let mut sources: FxHashMap<(StepKind, u64), Vec<StepIndex>> = FxHashMap::default();
        for &step in log {
            let Some((kind, thread)) = StepKind::from_code(step.kind).zip(threads.get_mut(usize::from(step.thread)))
            else {
                break;
            };
            if kind != StepKind::Resume {
                run.add(step, kind, thread, &mut sources);
            }
            run.positions.push((step.events, Position { thread: step.thread, steps: run.facts.len() as u32 }));
        }
        run
    }

    fn add(
        &mut self,
        step: Step,
        kind: StepKind,
        thread: &mut Thread,
        sources: &mut FxHashMap<(StepKind, u64), Vec<StepIndex>>,
    ) {
        use StepKind::*;
        let index = StepIndex(self.facts.len() as u32);
        let awaited: &[_] = match kind {
            Begin => &[(Create, step.thread.into())],
            Join => &[(End, step.address)],
            Wake => &[(Notify, step.address), (Arrive, step.address)],
            _ => &[],
        };
        for &cause in awaited.iter().filter_map(|key| sources.get(key)).flatten() {
            if self.step(cause).thread != step.thread {
                thread.clock = self.joined(&thread.clock, cause);
                self.causes.push((cause, index));
            }
        }
        thread.count += 1;
        let (count, clock, held) = (thread.count, thread.clock.clone(), thread.held.clone());
        self.facts.push(Facts { step, kind, count, clock, held: held.clone() });
        match kind {
            Create | Notify => _ = sources.insert((kind, step.address), vec![index]),
            End => _ = sources.insert((End, step.thread.into()), vec![index]),
            Arrive => {
                let arrivals = sources.entry((Arrive, step.address)).or_default();
                arrivals.retain(|&earlier| self.step(earlier).thread != step.thread);
                arrivals.push(index);
            }
            Acquire | AcquireShared => {
                thread.held = held[held.len().saturating_sub(MAX_HELD - 1)..].iter().copied().chain([index]).collect();
            }
            Release => {
                let taken = held.iter().copied().rfind(|&taken| self.step(taken).address == step.address);
                self.releases.extend(taken.map(|taken| (taken, index)));
                thread.held = held.iter().copied().filter(|&other| Some(other) != taken).collect();
            }
            _ => {}
        }
    }

    fn joined(&self, clock: &[u32], cause: StepIndex) -> Rc<[u32]> {
        let Facts { step, clock: theirs, .. } = &self.facts[cause.0 as usize];
        let known = |clock: &[u32], thread| clock.get(thread).copied().unwrap_or(0);
        let latest = |thread| {
            let own = if thread == usize::from(step.thread) { cause.0 + 1 } else { known(theirs, thread) };
            own.max(known(clock, thread))
        };
        (0..clock.len().max(theirs.len()).max(usize::from(step.thread) + 1)).map(latest).collect()
    }

    /// It is empty if the program created no thread.
    pub fn is_empty(&self) -> bool {
        self.facts.is_empty()
    }

    pub fn indices(&self) -> impl Iterator<Item = StepIndex> + use<> {
        (0..self.facts.len() as u32).map(StepIndex)
    }

    pub fn step(&self, index: StepIndex) -> &Step {
        &self.facts[index.0 as usize].step
    }

    pub fn kind(&self, index: StepIndex) -> StepKind {
        self.facts[index.0 as usize].kind
    }

    pub(crate) fn held(&self, index: StepIndex) -> &[StepIndex] {
        &self.facts[index.0 as usize].held
    }

    pub(crate) fn release_of(&self, acquisition: StepIndex) -> Option<StepIndex> {
        self.releases.get(&acquisition).copied()
    }

    /// Whether `first` is `second`, or happens before it.
    pub fn leads_to(&self, first: StepIndex, second: StepIndex) -> bool {
        let (thread, later) = (self.step(first).thread, &self.facts[second.0 as usize]);
        let is_known = later.clock.get(usize::from(thread)).is_some_and(|&end| first.0 < end);
        first <= second && (thread == later.step.thread || is_known)
    }

    pub fn position_of(&self, event: u32) -> Position {
        let later = self.positions.partition_point(|&(from, _)| from <= event);
        later.checked_sub(1).map_or(Position { thread: 0, steps: 0 }, |latest| self.positions[latest].1)
    }

    /// The schedule that makes these steps in this order, each with those before it in its thread, and then lets
    /// `last` go on. `None` if that takes too many turns.
    pub fn schedule(&self, order: impl IntoIterator<Item = StepIndex>, last: u16) -> Option<String> {
        let (mut made, mut turns) = ([0; MAX_THREADS], Vec::<(u16, u32)>::new());
        // The turns begin after the first step.
        made[usize::from(self.facts.first()?.step.thread)] = 1;
        let mut give = |thread, steps| match turns.last_mut() {
            Some((holder, so_far)) if *holder == thread => *so_far += steps,
            _ => turns.push((thread, steps)),
        };
        for Facts { step, count, .. } in order.into_iter().map(|index| &self.facts[index.0 as usize]) {
            let made = &mut made[usize::from(step.thread)];
            if *count > *made {
                give(step.thread, count - std::mem::replace(made, *count));
            }
        }
        give(last, 1);
        let text = turns.iter().fold(String::new(), |mut text, (thread, steps)| {
            let _ = write!(text, "{}{thread}:{steps}", if text.is_empty() { "" } else { " " });
            text
        });
        (turns.len() <= MAX_TURNS).then_some(text)
    }
}
