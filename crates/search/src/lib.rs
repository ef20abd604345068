//! Decides what a campaign does next: which technique gets the CPU, and which input it mutates.
//!
//! It does no I/O and reads no clock. Time and randomness come in as values.

mod coverage;
mod frontier;
mod schedule;
mod shares;
mod standing;
mod weights;

pub use coverage::{Coverage, CoverageLog, Novelty};
pub use frontier::{Attempt, Frontier, Lease, Tried};
pub use schedule::{EntryIndex, Schedule};
pub use shares::{Share, Shares};
pub use standing::{Favourites, Standing};
