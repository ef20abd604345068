//! Explores every path of a program, to a verdict.
//!
//! Each worker holds a lease on some states. It commits the states that are left together with what
//! the others gave, so the ledger always accounts for every input, and any moment of it is a checkpoint.

mod checkpoint;
mod folder;
mod ledger;
mod outcome;
mod pool;
mod program;
mod ranks;
mod search;
mod shelf;
mod supervisor;
mod tally;
mod tests;
mod worker;

pub use checkpoint::identity;
pub use folder::QUEUE_FOLDER;
pub use outcome::{Outcome, Verdict};
pub use program::Program;
pub use ranks::{Lending, Membership, assist};
pub use search::Strategy;
pub use supervisor::{Observer, Progress, explore, explore_in};
pub use tally::{Counters, Found, PathRecord, Tally};
pub use tests::{example_from, ktest_of};

use std::{io, path::PathBuf, time::Duration};
use unmaze_executor::Options;
use unmaze_runner::Stop;

/// The paths that get a test. A bug always gets one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tests {
    All,
    /// Those that add coverage.
    New,
    None,
}

#[derive(Clone)]
pub struct Settings {
    pub options: Options,
    /// The folder for tests and checkpoints. Without one nothing can be resumed.
    pub out: Option<PathBuf>,
    /// With the options, it is what a checkpoint is bound to.
    pub program: Program,
    pub strategy: Strategy,
    pub jobs: usize,
    pub solver: unmaze_solver::Config,
    pub tests: Tests,
    /// Whether each path's inputs are counted, if its story is kept.
    pub counts: bool,
    /// The most forks of one path.
    pub max_depth: Option<u32>,
    /// The most time for one try at one query.
    pub solver_time: Duration,
    /// The cap on resident memory.
    pub memory: u64,
    pub stops_at_bug: bool,
    pub stop: Stop,
}

#[derive(Debug, thiserror::Error)]
pub enum ExploreError {
    #[error("cannot write to {}: {error}", path.display())]
    CannotWrite { path: PathBuf, error: io::Error },
    #[error("cannot read {}: {error}", path.display())]
    CannotRead { path: PathBuf, error: io::Error },
    #[error("another `unmaze explore` is using {}", .0.display())]
    Busy(PathBuf),
    #[error("{} holds an exploration of another program, or one with other inputs or another clang; name a new folder, or remove that one", .0.display())]
    OtherProgram(PathBuf),
    #[error("{} was written by a later version of unmaze", .0.display())]
    LaterVersion(PathBuf),
    #[error("cannot start a worker: {0}")]
    NoThread(io::Error),
    #[error("the other ranks cannot be reached: {0}")]
    Link(io::Error),
    #[error("rank 0 has not answered the end of the exploration")]
    RootLost,
    #[error("the states of a lease are damaged")]
    Lease,
    #[error("a worker failed; this is a bug in unmaze")]
    WorkerFailed,
}
