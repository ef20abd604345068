//! Decides which thread runs next: by the listed turns, and after those in a circle.

use unmaze_abi::turns::{MAX_THREADS, StepKind, Turn};

/// Past the list, a thread gives way after this many steps, or this many loads in a row: it may be spinning.
const LONGEST_TURN: u32 = 1024;
const MOST_LOADS: u32 = 64;

/// In the order in which they tell most of a deadlock.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    Lock,
    Semaphore,
    Condition,
    Barrier,
    Thread,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Wait {
    pub awaited: Awaited,
    /// For a thread, its number.
    pub address: usize,
    pub is_timed: bool,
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
            schedule,
            left: 0,
            is_listed: false,
            loads: 0,
        }
    }

    /// Gives a new thread its number, if there is one left.
    pub fn add(&mut self) -> Option<usize> {
        *self.states.get_mut(self.threads)? = State::Ready;
        self.threads += 1;
        Some(self.threads - 1)
    }

    /// Counts a step of the thread whose turn it is.
    pub fn count(&mut self, kind: StepKind) {
        let is_turn_listed = self.is_listed || self.steps == 0;
        self.steps += 1;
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
        let is_timed = |state| matches!(state, State::Waiting(wait, _) if wait.is_timed);
        if self.left > 0 && self.states[last] == State::Ready {
            return Some(last);
        }
        while let Some(turn) = (self.steps > 0).then(|| Turn::take(&mut self.schedule)).flatten() {
            let state = self.states.get(turn.thread as usize).copied().unwrap_or(State::Ended);
            if turn.steps > 0 && (state == State::Ready || is_timed(state)) {
                self.begin_turn(Some(turn));
                return Some(turn.thread as usize);
            }
        }
        if self.steps > 0 {
            self.begin_turn(None);
        }
        let circle = || (1..=self.threads).map(|distance| (last + distance) % self.threads);
        // Time passes while a thread polls, too.
        let is_next = |&thread: &usize| thread != last && self.states[thread] == State::Ready;
        let may_run = |&thread: &usize| self.states[thread] == State::Ready || is_timed(self.states[thread]);
        circle().find(is_next).or_else(|| circle().find(may_run))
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
