//! Decides what a campaign does next: which technique gets the CPU, and which input it mutates.
//!
//! It does no I/O and reads no clock. Time and randomness come in as values.

mod bandit;
mod coverage;
mod covers;
mod frontier;
mod power;
mod prefixes;
mod prior;
mod recent;
mod schedule;
mod shares;
mod standing;
mod tuner;
mod weights;
mod winners;

pub use bandit::{Bandit, BanditSettings, Choice, Contender, Decision, LogHeader, Offer, Stance};
pub use coverage::{Coverage, CoverageLog, Novelty};
pub use covers::{MAX_COVERED_BLOCKS, PathCovers};
pub use frontier::{Attempt, Frontier, Lease, Tried};
pub use power::{Power, Traits};
pub use prefixes::{Acquaintance, PrefixGraph};
pub use prior::Prior;
pub use schedule::{EntryIndex, Schedule};
pub use shares::{Share, Shares};
pub use standing::{Favourites, Standing};
pub use tuner::{Parameter, Tuner};
pub use winners::Winners;
