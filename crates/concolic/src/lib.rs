//! Turns a trace into queries, and models into candidates.
//!
//! [`goals`] lists what a trace could have done otherwise, without building any term. An
//! [`Explorer`] then builds the path's constraints as far as the goals that it is asked to solve.

mod bounds;
mod check;
mod checksums;
pub mod dependence;
mod describe;
mod explorer;
pub mod fields;
pub mod goals;
pub mod looks;
mod lowering;
mod parts;
mod recording;
mod reroutes;
mod resize;
mod switches;
mod text;
mod variables;

pub use check::{Mismatch, mismatches};
pub use describe::{Condition, Describer};
pub use explorer::{Explorer, Orders, Reordering, Solution, ThreadedPath};
pub use goals::{Aim, Goal};
pub use parts::Parts;
pub use recording::Recording;
pub use reroutes::Reroutes;
pub use switches::{Switch, Switches};
pub use variables::checker;

/// Work on a long trace asks whether to stop after this many nodes or events.
const STEPS_BETWEEN_STOPS: u32 = 1 << 12;
