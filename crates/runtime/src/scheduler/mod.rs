//! Lets a program's threads run one at a time, in the turns that its test case lists.
//!
//! Only the traced body tells of each access, so that one runs, with labels or without. A turn can end after any step.

pub mod accesses;
mod process;
pub mod rota;

use crate::{
    invocation, kernel,
    shared::{atomic, shared},
    sys::{self, ProcessWide},
    trace::thread,
};
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use rota::{Awaited, Rota, State, Wait};
use unmaze_abi::{
    control::{Request, RequestFlags},
    link::Body,
    turns::{MAX_THREADS, Step, StepKind},
};

/// A thread that waits looks this often at the one whose turn it is.
const LOOK_NANOS: i64 = 4_000_000;
/// That one loses its turn after so many looks with no step, if it sleeps in the kernel, and if it does not.
const LOOKS_AT_A_SLEEPER: u32 = 2;
const LOOKS_AT_A_RUNNER: u32 = 100;

struct Scheduler {
    rota: Rota,
    /// The thread whose turn it is.
    holder: Option<usize>,
    /// Counts all that the holders do.
    progress: u64,
    /// The kernel's id of each thread that has begun.
    ids: [i32; MAX_THREADS],
    /// Whether the holder is in a call that waits only for the system.
    is_excused: bool,
    /// Whether another process, or a thread that the server left behind, may be what a thread waits for.
    has_outsiders: bool,
    /// The steps at which all that wait for a lock have last tried again.
    retried_at: Option<u64>,
    is_recording: bool,
}

static SCHEDULER: ProcessWide<Scheduler> = ProcessWide::new(Scheduler {
    rota: Rota::new(&[]),
    holder: None,
    progress: 0,
    ids: [0; MAX_THREADS],
    is_excused: false,
    has_outsiders: false,
    retried_at: None,
    is_recording: false,
});
static IS_LOCKED: AtomicBool = AtomicBool::new(false);
/// Each thread sleeps on its own, which is raised when it gets the turn.
static BELLS: [AtomicU32; MAX_THREADS] = [const { AtomicU32::new(0) }; MAX_THREADS];
static IS_ON: ProcessWide<bool> = ProcessWide::new(false);
/// Whether it is on, and a thread has been created.
static COUNTS_STEPS: ProcessWide<bool> = ProcessWide::new(false);
/// Whether the crash of this process is its report of a deadlock.
pub static IS_DEADLOCKED: ProcessWide<bool> = ProcessWide::new(false);

/// In the server: does once what the children that take turns will need.
pub fn prepare() {
    static IS_DONE: ProcessWide<bool> = ProcessWide::new(false);
    crate::trace::prepare();
    if !core::mem::replace(IS_DONE.get(), true) {
        crate::models::prepare_threads();
    }
}

/// In a child: starts on the schedule of its entry, if that has one and `body` can follow it. Returns whether it did.
pub fn begin(request: &Request, body: Body) -> bool {
    let is_wanted = request.flags & RequestFlags::SCHEDULE != 0 && body != Body::Probing && request.mutant_bytes == 0;
    let Some(schedule) = is_wanted.then(invocation::schedule).flatten().filter(|_| process::has_thread_library())
    else {
        return false;
    };
    let scheduler = SCHEDULER.get();
    scheduler.rota = Rota::new(schedule);
    (scheduler.holder, scheduler.ids[0]) = (scheduler.rota.add(), c!(kernel::gettid()));
    scheduler.is_recording = request.flags & RequestFlags::RECORD != 0;
    thread::current().member = Some(Member(0));
    c!(libc::pthread_atfork(None, Some(note_outsiders), Some(stop)));
    *IS_ON.get() = true;
    true
}

/// For a process that has forked, or whose start-up left threads running that its children will not have.
pub extern "C" fn note_outsiders() {
    SCHEDULER.get().has_outsiders = true;
}

/// For a process that has been forked or is ending: the calling thread runs on, and takes no more turns.
pub extern "C" fn stop() {
    (*IS_ON.get(), *COUNTS_STEPS.get()) = (false, false);
}

/// The nanoseconds by which the program's clocks are ahead.
pub fn time() -> u64 {
    SCHEDULER.get().rota.time
}

/// A signal's handler that interrupts this finds its thread no member.
fn locked<R>(action: impl FnOnce(&mut Scheduler) -> R) -> R {
    let member = thread::current().member.take();
    while IS_LOCKED.swap(true, Ordering::Acquire) {
        c!(kernel::sched_yield());
    }
    let result = action(SCHEDULER.get());
    IS_LOCKED.store(false, Ordering::Release);
    thread::current().member = member;
    result
}

/// Ends up to `most` of the waits for the object at `address`. Any thread may call it.
pub fn wake(address: usize, most: usize) {
    if *IS_ON.get() {
        locked(|it| it.rota.wake(most, |_, wait| wait.address == address && wait.awaited < Awaited::Thread));
    }
}

impl Scheduler {
    fn record(&self, step: Step) {
        let (log, events) = (&mut shared().steps, shared().trace.header.events);
        if let Some(slot) = log.steps.get_mut(log.count as usize).filter(|_| self.is_recording) {
            *slot = Step { events, ..step };
            atomic(&mut log.count).fetch_add(1, Ordering::Release);
        }
    }

    /// Gives the turn to the thread that comes after `last`.
    fn hand_on(&mut self, last: usize) {
        let heir = self.rota.choose(last).or_else(|| self.retry(last)).or_else(|| self.deadlocked());
        self.progress += u64::from(heir.is_some());
        if let Some(heir) = heir.filter(|&heir| Some(heir) != self.holder) {
            self.record(Step { thread: heir as u16, ..Step::new(StepKind::Resume, 0) });
            BELLS[heir].fetch_add(1, Ordering::Release);
            process::ring(&BELLS[heir]);
        }
        self.holder = heir;
    }

    /// A release may have gone unseen, as when an exception leaves `pthread_once`.
    fn retry(&mut self, last: usize) -> Option<usize> {
        if self.retried_at.replace(self.rota.steps) == Some(self.rota.steps) {
            return None;
        }
        self.rota.wake(MAX_THREADS, |_, wait| wait.awaited <= Awaited::Semaphore);
        self.rota.choose(last)
    }

    /// With no thread to choose: the one that is to report it, if nothing outside the rota can end a wait either.
    fn deadlocked(&self) -> Option<usize> {
        let states = &self.rota.states[..self.rota.threads];
        // The kernel counts the first thread until the process ends.
        let known = self.rota.waiters().count() + usize::from(states[0] == State::Ended);
        let is_hopeless = !self.has_outsiders && !states.contains(&State::Away) && process::threads() <= known;
        let (reporter, ..) = self.rota.waiters().min_by_key(|(_, wait, _)| wait.awaited).filter(|_| is_hopeless)?;
        *IS_DEADLOCKED.get() = true;
        Some(reporter)
    }

    /// Called when `looks` in a row have seen no progress.
    fn intervene(&mut self, looks: u32) {
        match self.holder {
            None => {
                let last_kind = if self.has_outsiders { Awaited::Condition } else { Awaited::Semaphore };
                self.rota.wake(MAX_THREADS, |_, wait| wait.awaited <= last_kind);
                self.rota.time = self.rota.time.saturating_add(LOOK_NANOS as u64);
                self.hand_on(0);
            }
            Some(holder) if !self.is_excused && self.rota.states[holder] == State::Ready => {
                if looks >= LOOKS_AT_A_RUNNER || looks >= LOOKS_AT_A_SLEEPER && process::sleeps(self.ids[holder]) {
                    self.rota.states[holder] = State::Away;
                    self.hand_on(holder);
                }
            }
            Some(_) => {}
        }
    }

    fn report_deadlock(&self) {
        for (thread, wait, _) in self.rota.waiters() {
            let what = match wait.awaited {
                Awaited::Lock => "for a lock",
                Awaited::Semaphore => "for a semaphore",
                Awaited::Condition => "on a condition",
                Awaited::Barrier => "at a barrier",
                Awaited::Thread => "for another to end",
                Awaited::Time => "for a while",
            };
            sys::report(format_args!("unmaze: deadlock: thread {thread} waits {what}"));
        }
    }
}

/// A thread that takes turns, by its number. Its methods are for that thread alone.
#[derive(Clone, Copy)]
pub struct Member(pub usize);

impl Member {
    /// The calling thread, once it has the turn.
    pub fn current() -> Option<Self> {
        let member = IS_ON.get().then(|| thread::current().member).flatten()?;
        let is_holder = locked(|it| {
            if it.rota.states[member.0] == State::Away {
                it.rota.states[member.0] = State::Ready;
                it.holder.is_none().then(|| it.hand_on(member.0));
            }
            it.holder == Some(member.0)
        });
        if !is_holder {
            member.await_turn();
        }
        Some(member)
    }

    /// In a new thread: waits for its first turn.
    pub fn enter(self) {
        locked(|it| it.ids[self.0] = c!(kernel::gettid()));
        thread::current().member = Some(self);
        self.await_turn();
        self.step(StepKind::Begin, 0);
    }

    /// Enrols a thread that is about to be created.
    pub fn recruit(self) -> Option<Self> {
        locked(|it| it.rota.add()).map(Self)
    }

    /// Takes back a thread that could not be created.
    pub fn dismiss(self, recruit: Self) {
        locked(|it| it.rota.states[recruit.0] = State::Ended);
    }

    /// It may have been cancelled in the midst of waiting for its turn.
    pub fn leave(self) {
        thread::current().member = Some(self);
        if Self::current().is_none() {
            return;
        }
        self.note(Step::new(StepKind::End, 0));
        thread::current().member = None;
        locked(|it| {
            it.rota.states[self.0] = State::Ended;
            it.rota.wake(MAX_THREADS, |_, wait| wait.awaited == Awaited::Thread && wait.address == self.0);
            it.hand_on(self.0);
        });
    }

    /// Counts a step that has been made, and keeps the turn for now.
    pub fn note(self, step: Step) {
        let Some(kind) = StepKind::from_code(step.kind) else { return };
        *COUNTS_STEPS.get() |= kind == StepKind::Create;
        if *COUNTS_STEPS.get() {
            locked(|it| {
                it.record(Step { thread: self.0 as u16, place: thread::return_address(), ..step });
                it.rota.count(kind);
            });
        }
    }

    /// Goes on when it is this thread's turn, which may be at once. Returns false if its wait has run out of time.
    pub fn proceed(self) -> bool {
        let is_ready = |it: &mut Scheduler| {
            it.hand_on(self.0);
            it.holder == Some(self.0) && it.rota.states[self.0] == State::Ready
        };
        locked(is_ready) || self.await_turn()
    }

    pub fn step(self, kind: StepKind, address: usize) {
        self.note(Step::new(kind, address));
        self.proceed();
    }

    /// Has the next [`Self::proceed`] wait.
    pub fn stand_by(self, wait: Wait) {
        locked(|it| it.rota.states[self.0] = State::Waiting(wait, it.rota.steps));
    }

    /// Makes a call that may sleep, but not for another thread's turn.
    pub fn excused<R>(self, call: impl FnOnce() -> R) -> R {
        locked(|it| it.is_excused = true);
        let result = call();
        locked(|it| it.is_excused = false);
        result
    }

    /// Reads the rota, or changes who is ready.
    pub fn with_rota<R>(self, action: impl FnOnce(&mut Rota) -> R) -> R {
        locked(|it| action(&mut it.rota))
    }

    /// Returns false if it was chosen while it was waiting.
    fn await_turn(self) -> bool {
        let (member, place) = (thread::current().member.take(), thread::return_address());
        let (mut seen, mut looks) = (0, 0);
        let was_ready = loop {
            let rung = BELLS[self.0].load(Ordering::Acquire);
            let state = locked(|it| {
                looks = if core::mem::replace(&mut seen, it.progress) == it.progress { looks + 1 } else { 0 };
                if looks > 0 && it.holder != Some(self.0) {
                    it.intervene(looks);
                }
                (it.holder == Some(self.0)).then(|| match *IS_DEADLOCKED.get() {
                    true => it.rota.states[self.0],
                    false => core::mem::replace(&mut it.rota.states[self.0], State::Ready),
                })
            });
            match state {
                Some(state) => break state == State::Ready,
                None => process::sleep_until_rung(&BELLS[self.0], rung, LOOK_NANOS),
            }
        };
        if *IS_DEADLOCKED.get() {
            locked(|it| it.report_deadlock());
            c!(libc::abort());
        }
        thread::current().member = member;
        thread::set_return_address(place);
        was_ready
    }
}
