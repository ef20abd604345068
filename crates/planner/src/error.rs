//! What ends a planned campaign with an error.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum PlannerError {
    #[error("the plans in {} {fault}; move that folder away to plan anew", folder.display())]
    State { folder: PathBuf, fault: crate::state::Fault },
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot start a thread of the planner: {0}")]
    Thread(io::Error),
    #[error(transparent)]
    Campaign(#[from] unmaze_campaign::CampaignError),
    #[error(transparent)]
    Program(#[from] unmaze_program::ProgramError),
    #[error(transparent)]
    Runner(#[from] unmaze_runner::RunnerError),
    #[error(transparent)]
    Store(#[from] unmaze_store::StoreError),
}

impl PlannerError {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }
}
