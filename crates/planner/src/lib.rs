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

/// Reads the bytes as a planner's reply, and as a state. Either may be refused, but a state that is read is written the same.
#[cfg(feature = "fuzzing")]
pub fn read_as_anything(bytes: &[u8]) {
    for plan in advice::Advice::read(bytes, 64).into_iter().flat_map(|advice| advice.plans) {
        _ = (admission::check_shape(&plan), plan.id(1), plan.invocation(&Default::default()));
    }
    let written = |bytes: &[u8]| state::State::read(bytes, Default::default()).ok().map(|state| state.bytes());
    if let Some(first) = written(bytes) {
        assert_eq!(written(&first).as_ref(), Some(&first));
    }
}
