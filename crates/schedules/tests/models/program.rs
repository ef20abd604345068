//! Small abstract programs. Each thread has one register.

use std::collections::{BTreeMap, BTreeSet};
use unmaze_schedules::{EventId, Label, Location, Order, Reaction, Reading};

/// A set of the inputs 0 to 3.
pub type Inputs = u8;
pub const ALL_INPUTS: Inputs = 0b1111;

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Load(u64, Order),
    Store(u64, u8, Order),
    Add(u64, Order),
    /// Stores the second value if the first is there. Its failure is relaxed.
    Exchange(u64, u8, u8, Order),
    Fence(Order),
    /// Waits until a location holds 0, and stores 1.
    Lock(u64),
    TryLock(u64),
    /// Only by the holder.
    Unlock(u64),
    Choose,
    /// Skips the next operation if the register holds this.
    SkipIf(u8),
    /// Sets the register to whether the input is in this set, turned by the register.
    TestInput(Inputs),
}

pub type Program = Vec<Vec<Op>>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Thread {
    at: usize,
    register: u8,
    is_updating: bool,
    held: BTreeSet<u64>,
    /// What it has read, chosen and learnt of the input.
    pub seen: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Execution {
    /// By thread.
    pub seen: Vec<Vec<u8>>,
    /// The write that each read takes, and that each write follows.
    pub links: BTreeMap<EventId, Option<EventId>>,
}

pub enum Next {
    /// With the value of a write.
    Event(Label, u8),
    Test(Inputs),
    End,
}

pub fn location(address: u64) -> Location {
    Location { address, era: 0 }
}

impl Thread {
    pub fn next(&mut self, code: &[Op]) -> Next {
        let read = |at, order, reading| Next::Event(Label::Read { location: location(at), order, reading }, 0);
        let write =
            |at, value, order, is_update| Next::Event(Label::Write { location: location(at), order, is_update }, value);
        let Some(&op) = code.get(self.at) else { return Next::End };
        match (op, self.is_updating) {
            (Op::Load(at, order), _) => read(at, order, Reading::Load),
            (Op::Store(at, value, order), _) => write(at, value, order, false),
            (Op::Add(at, _) | Op::Exchange(at, ..), false) => read(at, Order::Relaxed, Reading::Update),
            (Op::Add(at, order), true) => write(at, self.register + 1, order, true),
            (Op::Exchange(at, _, value, order), true) => write(at, value, order, true),
            (Op::Fence(order), _) => Next::Event(Label::Fence(order), 0),
            (Op::Lock(at), false) => read(at, Order::Acquire, Reading::Wait),
            (Op::TryLock(at), false) => read(at, Order::Acquire, Reading::Update),
            (Op::Lock(at) | Op::TryLock(at), true) => write(at, 1, Order::Acquire, true),
            (Op::Unlock(at), _) if self.held.contains(&at) => write(at, 0, Order::AcquireRelease, false),
            (Op::Choose, _) => Next::Event(Label::Choice(2), 0),
            (Op::TestInput(set), _) => Next::Test((set << 4 | set) >> (self.register % 4) & ALL_INPUTS),
            (Op::SkipIf(_) | Op::Unlock(_), _) => {
                self.at += 1 + usize::from(matches!(op, Op::SkipIf(value) if value == self.register));
                self.next(code)
            }
        }
    }

    /// To the value that its next event would read.
    pub fn reaction(&self, code: &[Op], value: u8) -> Reaction {
        match code[self.at] {
            Op::Lock(_) if value != 0 => Reaction::Waits,
            Op::Lock(_) | Op::Add(..) => Reaction::Updates,
            Op::Exchange(_, expected, ..) if value == expected => Reaction::Updates,
            _ => Reaction::Unknown,
        }
    }

    /// Does what [`next`](Self::next) said, with the value that was read, chosen or tested.
    pub fn advance(&mut self, code: &[Op], value: u8) {
        let op = code[self.at];
        if !self.is_updating && !matches!(op, Op::Store(..) | Op::Fence(_) | Op::Unlock(_)) {
            self.register = value;
            self.seen.push(value);
        }
        match op {
            Op::Lock(at) | Op::TryLock(at) if self.is_updating => _ = self.held.insert(at),
            Op::Unlock(at) => _ = self.held.remove(&at),
            _ => {}
        }
        self.is_updating = !self.is_updating
            && match op {
                Op::Add(..) | Op::Lock(_) => true,
                Op::TryLock(_) => value == 0,
                Op::Exchange(_, expected, ..) => value == expected,
                _ => false,
            };
        self.at += usize::from(!self.is_updating);
    }
}
