//! One point of one path.

use crate::{
    EdgeId,
    entry::Nodes,
    inputs::Inputs,
    list::List,
    memory::{Memory, ObjectId},
    path::Path,
    story::{Output, Passage},
    threads::Threads,
    value::Value,
};
use unmaze_ir::{BlockId, SymbolId};
use unmaze_term::Term;

#[derive(Clone, Default)]
pub struct Frame {
    pub function: SymbolId,
    pub block: BlockId,
    /// The instruction that is running. In a caller, that is the call.
    pub at: u32,
    pub registers: Vec<Value>,
    /// What it has allocated.
    pub objects: Vec<ObjectId>,
    /// The address of its variadic arguments.
    pub variadic: u64,
    /// The least that its objects and those of its callers take.
    pub stack_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Forking,
    /// It goes where the witness does, until the point of release.
    Following,
    /// It exists to show one fault, and ends with its block.
    Probing,
}

/// Its terms belong to the executor that made or loaded it.
#[derive(Clone, Default)]
pub struct State {
    pub(crate) frame: Frame,
    pub(crate) callers: List<Frame>,
    pub(crate) memory: Memory,
    pub(crate) path: Path,
    pub(crate) inputs: Inputs,
    pub(crate) nodes: Nodes,
    pub(crate) mode: Mode,
    /// The condition under which it exists, if no solver has yet said whether that can hold.
    pub(crate) doubt: Option<Term>,
    /// The edge that it was forked onto, if it has not run since.
    pub(crate) heading: Option<EdgeId>,
    pub(crate) forks: u32,
    pub(crate) covers_new: bool,
    /// The exception that is on its way, or the status that it exited with.
    pub(crate) carried: Option<Value>,
    pub(crate) passages: List<Passage>,
    pub(crate) output: List<Output>,
    /// `None` until the program first needs them. The frames above are then those of the current one.
    pub(crate) threads: Option<Box<Threads>>,
}

impl State {
    /// How often its path has forked.
    pub fn depth(&self) -> u32 {
        self.forks
    }

    /// Whether it was the first to take some edge.
    pub fn covers_new(&self) -> bool {
        self.covers_new
    }

    /// Whether it must be [settled](crate::Executor::settle) before it can run.
    pub fn is_in_doubt(&self) -> bool {
        self.doubt.is_some()
    }

    /// Whether it is about to show a fault.
    pub fn is_urgent(&self) -> bool {
        self.mode == Mode::Probing
    }

    /// Whether it still follows the witness.
    pub fn is_following(&self) -> bool {
        self.mode == Mode::Following
    }

    pub fn heading(&self) -> Option<EdgeId> {
        self.heading
    }

    /// Where each frame is, from the inside out.
    pub fn positions(&self) -> impl Iterator<Item = (SymbolId, BlockId)> {
        self.frames().map(|frame| (frame.function, frame.block))
    }

    pub(crate) fn frames(&self) -> impl Iterator<Item = &Frame> {
        std::iter::once(&self.frame).chain(self.callers.iter())
    }
}
