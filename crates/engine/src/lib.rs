//! Other fuzzers and one-path concolic commands: starts, pauses and meters them, and finds the files that they write.
//!
//! An [`Engine`] runs only during the turns that it is given. [`Peers`] are fuzzers that someone else runs.

mod back_off;
mod engine;
mod peers;
mod process;
mod recipe;
mod spec;
mod watcher;

pub use engine::{Ending, Engine, Turn};
pub use peers::Peers;
pub use recipe::Subject;
pub use spec::{Kind, Spec, SpecError};

/// What other fuzzers know us by.
const OUR_NAME: &str = "unmaze";
