//! Why inputs cannot be replayed or minimised. Each message names the cause and the cure.

use std::{io, path::PathBuf};
use unmaze_program::ProgramError;
use unmaze_runner::RunnerError;
use unmaze_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum MinimizeError {
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Runner(#[from] RunnerError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot write to {path}: {cause}")]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("{0} belongs to a campaign, which only `unmaze fuzz` writes to; give -o another folder")]
    InCampaign(PathBuf),
    #[error("cannot start a worker: {0}; ask for fewer --jobs")]
    Thread(io::Error),
}

impl MinimizeError {
    /// Whether it is only that the time is up, or a signal has come.
    pub fn is_stop(&self) -> bool {
        matches!(self, Self::Runner(RunnerError::Stopped))
    }
}
