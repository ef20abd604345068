//! Runs a program's states symbolically, and forks them.
//!
//! A [`State`] holds an example: values of the inputs that take its path. It always follows that, so
//! a branch needs one query, for the other side. A fork in the middle of an instruction copies the
//! state as it was before it, and the copy runs the instruction again with its own example. So an
//! instruction makes all its decisions before it changes anything.

mod builtins;
mod calls;
mod code;
mod compute;
mod count;
mod entry;
mod executor;
mod faults;
mod forking;
mod inputs;
mod interpret;
mod list;
mod memory;
mod merge;
mod oracle;
mod outcome;
mod path;
pub mod persist;
mod start;
mod state;
mod story;
mod threads;
mod tree;
mod value;

pub use builtins::is_builtin;
pub use code::{Code, CodeError, Coverage, EdgeId, Release};
pub use count::Count;
pub use entry::shapes;
pub use executor::{Executor, Options, Pause};
pub use faults::KINDS;
pub use inputs::{Example, INPUT_PATH, MAX_INPUT_BYTES};
pub use oracle::Answered;
pub use outcome::{Bug, Cut, End, Reason, StackFrame};
pub use state::State;
pub use story::{Story, Turn};
pub use threads::{Interleaving, MAX_THREADS, MemoryModel, Move, Party, ThreadOptions};
