//! What a thread does that another can notice.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Model {
    /// Sequential consistency: threads take turns.
    #[default]
    Sc,
    /// That of x86: a store waits in its thread's buffer, unless it is locked or sequential.
    Tso,
    /// RC11, with each access at its stated order.
    Ra,
}

impl Model {
    pub const ALL: [Self; 3] = [Self::Sc, Self::Tso, Self::Ra];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sc => "sc",
            Self::Tso => "tso",
            Self::Ra => "ra",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ThreadId(pub u32);

impl ThreadId {
    pub const MAIN: Self = Self(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Names an event in every graph that has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EventId {
    pub thread: ThreadId,
    /// How many events of that thread come before it.
    pub index: u32,
}

/// How many events of one graph come before an event. Each comes after all that it depends on.
pub type Position = usize;

/// Locations do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub address: u64,
    /// Tells apart the uses of one address, each of which starts from a value of its own.
    pub era: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    /// Under TSO, a store of this order is a locked one.
    AcquireRelease,
    Sequential,
}

impl Order {
    pub(crate) fn acquires(self) -> bool {
        !matches!(self, Self::Relaxed | Self::Release)
    }

    pub(crate) fn releases(self) -> bool {
        !matches!(self, Self::Relaxed | Self::Acquire)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reading {
    Load,
    /// The first half of an atomic update, which may still fail. Its order is that of a failure.
    Update,
    /// As an update, but some values make it wait. Every write but the last must be one that it would wait at or
    /// that a wait has updated, as for a lock.
    Wait,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Label {
    Read {
        location: Location,
        order: Order,
        reading: Reading,
    },
    /// An update completes its thread's last read, and has the order of the whole.
    Write {
        location: Location,
        order: Order,
        is_update: bool,
    },
    Fence(Order),
    /// One of this many ways.
    Choice(u32),
    Spawn(ThreadId),
    /// It waits for these events, which may be none: the start or the end of a thread, a join or a barrier.
    After(Vec<EventId>),
}

impl Label {
    /// Whether it must be added before any that is not, since it may be the middle of an update.
    pub fn is_urgent(&self) -> bool {
        matches!(self, Self::Choice(_) | Self::Write { is_update: true, .. })
    }

    pub fn location(&self) -> Option<Location> {
        match *self {
            Self::Read { location, .. } | Self::Write { location, .. } => Some(location),
            _ => None,
        }
    }

    pub(crate) fn order(&self) -> Option<Order> {
        match *self {
            Self::Read { order, .. } | Self::Write { order, .. } | Self::Fence(order) => Some(order),
            _ => None,
        }
    }
}

/// What the search has decided about an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pick {
    /// The way of a choice. It is zero for an event that has nothing to decide.
    Way(u32),
    /// The write that a read takes, or that a write was put just after. `None` is the initial value.
    Write(Option<EventId>),
}

/// All that is needed to add an event to a graph again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub thread: ThreadId,
    pub label: Label,
    pub pick: Pick,
    /// When the search added it, from 1. A read that is given a later write keeps its own.
    pub(crate) stamp: u32,
    /// Whether it is such a write. Then it stays for good, with all that it depends on.
    pub(crate) has_revisited: bool,
}
