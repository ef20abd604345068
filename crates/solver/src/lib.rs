//! Answers queries along one path, with stages that run from cheap to dear.
//!
//! The caller gives a [`Solver`] an assignment and then, in order, the constraints that it
//! satisfies. A query asks for a small change to the assignment that makes a goal true and keeps a
//! prefix of those constraints.

mod answer;
mod config;
mod path;
mod problem;
mod query;
mod reuse;
mod sets;
mod smt;
mod solver;
mod stages;
mod statistics;
pub mod strings;
mod tape;
mod trial;

pub use answer::{Answer, Budget, Patch, Relaxation, Verdict};
pub use config::{Config, installed_smt_solvers};
pub use path::Mark;
pub use query::{MAX_QUERY_BYTES, Query, QueryError};
pub use sets::ByteSet;
pub use solver::Solver;
pub use statistics::{Counts, Stage, Statistics};
