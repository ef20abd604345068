//! Runs experiments that compare fuzzers, and keeps their results checkable.
//!
//! An [`Experiment`] is read from a file and narrowed by a [`Selection`]. [`conduct`] builds its programs, runs its
//! arms and meters their corpora into a sealed folder. Every table is a pure function of that folder's raw data,
//! which is what lets [`verify`] make them again.

mod archive;
mod builds;
mod conduct;
mod digest;
mod estimators;
mod experiment;
mod files;
mod host;
mod meter;
mod policy;
mod preparation;
mod random;
mod record;
mod results;
mod running;
mod schedule;
pub mod statistics;
mod verify;

pub use conduct::{build_all, conduct};
pub use estimators::Estimates;
pub use experiment::{Ablation, Experiment, ExperimentFile, Selection, Technique};
pub use host::Host;
pub use policy::{Judgement, Policy, judge};
pub use results::Summary;
pub use running::keep;
pub use verify::{Verification, verify};
