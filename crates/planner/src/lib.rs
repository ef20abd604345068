//! Plans bounded runs at what a campaign has not reached, and judges them by native replay.
//!
//! The modules at the top are logic without I/O. `edge` runs rounds and workers, and `outside` asks other planners.

mod admission;
mod advice;
mod builtin;
mod edge;
mod error;
mod frontier;
mod ledger;
mod names;
mod outcome;
mod outside;
mod pace;
mod plan;
mod snapshot;
mod state;
mod strict;
mod summary;
#[cfg(test)]
mod tests;

pub use edge::{News, Settings, WORKER_COMMAND, run, work};
pub use error::PlannerError;
pub use outside::{Endpoint, Outside};
