//! Finds what a campaign has not covered, and why.
//!
//! The store says which edges are covered, and the program's graph which open sides stand before the
//! rest. Each of those is then examined by running, tracing and solving. Nothing here writes to OUT.

mod concrete;
mod coverage;
mod examination;
mod gates;
mod inquiry;
mod lab;
mod smallest;
mod sources;
mod steering;
mod symbolic;
mod totals;

pub use inquiry::{Inquiry, Request, stored_answer};

use std::path::PathBuf;
use unmaze_program::{PlaceError, ProgramError};
use unmaze_runner::RunnerError;

#[derive(Debug, thiserror::Error)]
pub enum WhyError {
    #[error("its database does not name a program; resume it with `unmaze fuzz`, or name the program after `--`")]
    NoProgram,
    #[error("its program {0} is gone; build it again, or name it after `--` if it has moved")]
    Gone(PathBuf),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Runner(#[from] RunnerError),
    #[error(transparent)]
    Place(#[from] PlaceError),
}

/// None if a stop cut the work short, which is no more an error than the end of the time is.
fn unless_stopped<T>(done: Result<T, impl Into<WhyError>>) -> Result<Option<T>, WhyError> {
    match done.map_err(Into::into) {
        Err(WhyError::Runner(RunnerError::Stopped)) => Ok(None),
        done => done.map(Some),
    }
}
