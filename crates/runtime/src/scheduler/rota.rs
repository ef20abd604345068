//! Decides which thread runs next: by the listed turns, and after those in a circle.

use unmaze_abi::turns::{MAX_THREADS, StepKind, Turn};

/// Past the list, a thread gives way after this many steps, or this many loads in a row: it may be spinning.
const LONGEST_TURN: u32 = 1024;
const MOST_LOADS: u32 = 64;
/// The time that a step takes. A thread that gives way is likely to be waiting, and takes longer.
const STEP_NANOS: u64 = 100;
const GIVING_WAY_NANOS: u64 = 100_000;
/// A listed turn ends a wait whose limit is no further off than this, as a busy machine might.
const LONGEST_DELAY_NANOS: u64 = 100_000_000;

/// In the order in which they tell most of a deadlock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    Lock,
    Semaphore,
    Condition,
    Barrier,
    Thread,
    Time,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Wait {
    pub awaited: Awaited,
    /// For a thread, its number.
    pub address: usize,
    /// In the rota's time.
    pub deadline: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ended,
    Ready,
    /// With the number of steps that had been made when it began.
    Waiting(Wait, u64),
    /// It has lost its turn in a call that we do not know, and runs beside the others until its next step.
    Away,
}

pub struct Rota {
    pub states: [State; MAX_THREADS],
    pub threads: usize,
    /// The steps of all threads.
    pub steps: u64,
    /// Nanoseconds, which pass with steps, and at once when every thread waits.
    pub time: u64,
    schedule: &'static [u8],
    /// The steps that the turn still has, and whether it is a listed one.
    left: u32,
    is_listed: bool,
    loads: u32,
}

impl Rota {
    pub const fn new(schedule: &'static [u8]) -> Self {
        Self {
            states: [State::Ended; MAX_THREADS],
            threads: 0,
            steps: 0,
            time: 0,
            schedule,
            left: 0,
            is_listed: false,
            loads: 0,
        }
    }

    /// Gives a new thread the next number, or when those have run out, that of one that has ended.
    pub fn add(&mut self) -> Option<usize> {
        let is_free = |&thread: &usize| self.states[thread] == State::Ended;
        let number = (self.threads..MAX_THREADS).chain(1..MAX_THREADS).find(is_free)?;
        (self.states[number], self.threads) = (State::Ready, self.threads.max(number + 1));
        Some(number)
    }

    /// Counts a step of the thread whose turn it is.
    pub fn count(&mut self, kind: StepKind) {
        let is_turn_listed = self.is_listed || self.steps == 0;
        (self.steps, self.time) = (self.steps + 1, self.time.saturating_add(STEP_NANOS));
        self.left = self.left.saturating_sub(1);
        self.loads = if kind == StepKind::Load { self.loads + 1 } else { 0 };
        if is_turn_listed && self.left == 0 && self.schedule.is_empty() {
            self.begin_turn(None);
        } else if !is_turn_listed && (kind == StepKind::Pause || self.loads >= MOST_LOADS) {
            self.left = 0;
        }
    }

    fn begin_turn(&mut self, listed: Option<Turn>) {
        (self.left, self.is_listed, self.loads) = (listed.map_or(LONGEST_TURN, |turn| turn.steps), listed.is_some(), 0);
    }

    /// The thread that runs after `last`, which may be the same. One that waits is chosen only so that its time runs out.
    pub fn choose(&mut self, last: usize) -> Option<usize> {
        if self.states[last] == State::Ready {
            if self.left > 0 {
                return Some(last);
            }
            self.time = self.time.saturating_add(if self.is_listed { 0 } else { GIVING_WAY_NANOS });
        }
        let heir = self.next_listed().or_else(|| self.next_in_circle(last))?;
        self.time = self.deadline_of(heir).map_or(self.time, |deadline| deadline.max(self.time));
        Some(heir)
    }

    fn deadline_of(&self, thread: usize) -> Option<u64> {
        if let State::Waiting(wait, _) = self.states[thread] { wait.deadline } else { None }
    }

    fn next_listed(&mut self) -> Option<usize> {
        while let Some(turn) = (self.steps > 0).then(|| Turn::take(&mut self.schedule)).flatten() {
            let may_run = match self.states.get(turn.thread as usize) {
                Some(State::Waiting(Wait { awaited, deadline: Some(deadline), .. }, _)) => {
                    let is_near = deadline.saturating_sub(self.time) <= LONGEST_DELAY_NANOS;
                    is_near || *awaited == Awaited::Time || !self.states.contains(&State::Ready)
                }
                state => state == Some(&State::Ready),
            };
            if may_run && turn.steps > 0 {
                self.begin_turn(Some(turn));
                return Some(turn.thread as usize);
            }
        }
        None
    }

    fn next_in_circle(&mut self, last: usize) -> Option<usize> {
        if self.steps > 0 {
            self.begin_turn(None);
        }
        let is_due = |thread| self.deadline_of(thread).is_some_and(|deadline| deadline <= self.time);
        let mut circle = (1..=self.threads).map(|distance| (last + distance) % self.threads);
        circle.find(|&thread| self.states[thread] == State::Ready || is_due(thread)).or_else(|| {
            // One that is away works in real time, so no more than that may pass.
            let may_skip = !self.states.contains(&State::Away);
            let deadlines = self.waiters().filter_map(|(thread, wait, _)| Some((wait.deadline?, thread)));
            deadlines.min().filter(|_| may_skip).map(|(_, thread)| thread)
        })
    }

    /// Those that wait, with what for and since when.
    pub fn waiters(&self) -> impl Iterator<Item = (usize, Wait, u64)> {
        self.states[..self.threads].iter().enumerate().filter_map(|(thread, state)| match *state {
            State::Waiting(wait, since) => Some((thread, wait, since)),
            _ => None,
        })
    }

    /// Readies up to `most` of the threads whose wait `is_over`, those first that have waited longest.
    pub fn wake(&mut self, most: usize, is_over: impl Fn(usize, Wait) -> bool) {
        for _ in 0..most {
            let over = self.waiters().filter(|&(thread, wait, _)| is_over(thread, wait));
            let Some((thread, ..)) = over.min_by_key(|&(.., since)| since) else { return };
            self.states[thread] = State::Ready;
        }
    }
}
