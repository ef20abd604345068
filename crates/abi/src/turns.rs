//! The scheduler that lets one thread run at a time: the turns that it is given, and the steps that it records.
//!
//! A *step* is an access of memory or a call of a thread function. Steps count from the first creation of a thread,
//! and the turns begin right after that one.

use crate::trace::Label;

/// The threads that take turns at one time. Any more run beside them.
pub const MAX_THREADS: usize = 128;
pub const MAX_STEPS: usize = 1 << 18;
pub const MAX_WATCHED: usize = 256;
/// What a watched load reads counts as this many more bytes of the input.
pub const WATCHED_BYTES: usize = 8;

/// A thread runs until it has made so many steps, or cannot go on. Threads are numbered as they are created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    pub thread: u32,
    pub steps: u32,
}

impl Turn {
    /// Takes the first turn off a schedule, which is written as `0:12 1:3`. The rest follows a space.
    pub fn take(schedule: &mut &[u8]) -> Option<Self> {
        let mut parts = schedule.splitn(2, |&byte| byte == b' ');
        let (thread, steps) = str::from_utf8(parts.next()?).ok()?.split_once(':')?;
        let turn = Self { thread: thread.parse().ok()?, steps: steps.parse().ok()? };
        *schedule = parts.next().unwrap_or_default();
        Some(turn)
    }

    /// Whether some text is nothing but turns.
    pub fn is_schedule(mut text: &[u8]) -> bool {
        while Self::take(&mut text).is_some() {}
        text.is_empty()
    }
}

coded_enum! {
    pub enum StepKind {
        /// No step: its thread has been given the turn.
        Resume,
        Load,
        Store,
        /// An atomic load and store.
        Update,
        /// The `address` of these two is the other thread's number.
        Create,
        Join,
        Begin,
        End,
        Acquire,
        AcquireShared,
        Release,
        /// A signal to a condition, or a post to a semaphore.
        Notify,
        /// An arrival at a barrier.
        Arrive,
        /// The end of a wait for one of those two.
        Wake,
        /// A sleep, a try that failed, or a wait whose time ran out.
        Pause,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Step {
    /// The code of a [`StepKind`].
    pub kind: u8,
    /// The size of an access, or 0 if its values are not recorded.
    pub bytes: u8,
    pub thread: u16,
    /// How many events the trace had by then.
    pub events: u32,
    /// The labels of `before` and `after`.
    pub labels: [Label; 2],
    pub address: u64,
    /// A return address in its instruction's hook or call.
    pub place: u64,
    /// What the memory held before an access, and after it.
    pub before: u64,
    pub after: u64,
}

impl Step {
    pub fn new(kind: StepKind, address: usize) -> Self {
        Self { kind: kind as u8, address: address as u64, ..Self::default() }
    }
}

#[repr(C)]
pub struct StepLog {
    /// How much of `steps` is used. The host resets it.
    pub count: u32,
    pub watched_count: u32,
    /// In a trace, the loads whose values get labels of their own, as if they followed the input. Each is the
    /// number of steps before it, in rising order.
    pub watched: [u32; MAX_WATCHED],
    pub steps: [Step; MAX_STEPS],
}
