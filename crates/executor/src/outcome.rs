//! What running a state gives: how it ended, the bugs on its way, and what was left out.

use crate::{Example, Interleaving};
use serde::{Deserialize, Serialize};

/// Stops a state where it is.
pub type Flow<T = ()> = Result<T, End>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The program ran to its end.
    Exited,
    Faulted,
    /// No input that comes this way meets an assumption.
    Excluded,
    /// It cannot be followed further, and a [`Cut`] says why.
    Cut,
    /// It was no path of its own: other states hold its inputs.
    Replaced,
    /// A thread has waited in vain, and other schedules do all that this one could.
    Redundant,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StackFrame {
    pub function: String,
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bug {
    pub kind: String,
    pub message: String,
    /// The innermost frame of the user's own code.
    pub place: StackFrame,
    /// From the inside out.
    pub stack: Vec<StackFrame>,
    pub example: Example,
    /// If the program has threads.
    pub interleaving: Option<Interleaving>,
}

/// Something that keeps a verdict from being `safe`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cut {
    pub reason: Reason,
    pub detail: String,
    pub place: Option<StackFrame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    Time,
    Depth,
    Memory,
    Solver,
    Concretisation,
    NoModel,
    Unsupported,
    Assumptions,
    Witness,
    Checkpoint,
    Replay,
    Stopped,
    Bound,
}

impl Reason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Depth => "depth",
            Self::Memory => "memory",
            Self::Solver => "solver",
            Self::Concretisation => "concretisation",
            Self::NoModel => "no-model",
            Self::Unsupported => "unsupported",
            Self::Assumptions => "assumptions",
            Self::Witness => "witness",
            Self::Checkpoint => "checkpoint",
            Self::Replay => "replay",
            Self::Stopped => "stopped",
            Self::Bound => "bound",
        }
    }
}

impl Cut {
    /// One that no line is to blame for.
    pub fn general(reason: Reason, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into(), place: None }
    }
}

impl std::fmt::Display for Cut {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}: {}", self.reason.name(), self.detail)?;
        self.place.iter().try_for_each(|place| write!(out, ", at {place}"))
    }
}

impl std::fmt::Display for StackFrame {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.file.is_empty() {
            return write!(out, "{}", self.function);
        }
        write!(out, "{}:{} in {}", self.file, self.line, self.function)
    }
}
