//! Starts, limits and kills the target; runs batches; returns results and traces.
//!
//! A [`Target`] is shared by all workers. Each has a [`Runner`], which drives one fork server.

mod batch;
mod confinement;
mod error;
mod history;
mod invoking;
mod marking;
mod memory;
mod options;
mod outcome;
mod plain;
mod private_copy;
mod restoring;
mod runner;
mod sanitizers;
mod scratch;
mod server;
mod stop;
mod target;
mod trace;

pub use batch::Batch;
pub use error::RunnerError;
pub use invoking::Vocabulary;
pub use options::{Options, beside};
pub use outcome::{
    Comparisons, Crash, Diagnosis, Execution, Executions, Frame, Mutants, Outcome, SanitizerText, signal_name,
};
pub use plain::PlainRunner;
pub use private_copy::libraries_of;
pub use restoring::Restorations;
pub use runner::{Diagnose, Limits, Report, Runner};
pub use sanitizers::Scrutiny;
pub use stop::Stop;
pub use target::{Module, Target};
pub use trace::{Loss, Trace, TraceOptions};

/// The most bytes that one input can have.
pub const MAX_INPUT_BYTES: usize = unmaze_abi::control::MAX_BATCH_BYTES;
