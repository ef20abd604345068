//! Why a campaign cannot start or go on. Each message names the cause and the cure.

use std::{io, path::PathBuf};
use unmaze_mutate::dictionary::SyntaxError;
use unmaze_program::ProgramError;
use unmaze_runner::RunnerError;
use unmaze_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum CampaignError {
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Runner(#[from] RunnerError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the seeds {0} do not exist; give -i a file or a folder of inputs, or leave it out to start from nothing")]
    MissingSeeds(PathBuf),
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("the seeds in {path} are refused, since {cause}")]
    Archive { path: PathBuf, cause: crate::archive::ArchiveError },
    #[error(
        "{path}, line {line}: expected a finding's id of eight hex digits, as `unmaze status` shows it, or a # comment"
    )]
    KnownFindings { path: PathBuf, line: usize },
    #[error("the dictionary {0} does not exist; give -x a file, FILE@LEVEL, or a folder with a token in each file")]
    MissingDictionary(PathBuf),
    #[error("{path}, {cause}")]
    Dictionary { path: PathBuf, cause: SyntaxError },
    #[error("{path}, {cause}")]
    Grammar { path: PathBuf, cause: unmaze_grammar::notation::SyntaxError },
    #[error(transparent)]
    Judge(#[from] unmaze_judge::JudgeError),
    #[error(
        "{0} never reads its standard input; if it takes a file, put @@ where the file's name goes, as in `-- {0} @@`"
    )]
    StandardInputUnread(PathBuf),
    #[error(
        "{0} never opens the file that @@ names; check its other arguments, add an extension that it needs as in @@.png, or leave @@ out if it reads standard input"
    )]
    InputFileUnread(PathBuf),
    #[error("cannot write queries to {path}: {cause}; give --dump-queries a folder that you may write to")]
    Dump { path: PathBuf, cause: io::Error },
    #[error(
        "{0} is a harness, which has no arguments or environment of its own to vary; leave --vary out, or build the program with its own main"
    )]
    NothingToVary(PathBuf),
    #[error(
        "{0} takes its arguments before __AFL_INIT or __AFL_LOOP; leave --vary out, or build it with UNMAZE_AFL_MACROS=0"
    )]
    VariedTooLate(PathBuf),
    #[error("cannot aim at that: {0}")]
    Place(#[from] unmaze_program::PlaceError),
    #[error("cannot read the patch {0}: {1}")]
    Patch(PathBuf, crate::diff::DiffError),
    #[error("there are {0} targets, and a run can have {1}; give a smaller patch")]
    TooManyTargets(usize, usize),
    #[error("{path} is no prior: {cause}; a campaign saves one as OUT/unmaze/prior.json")]
    Prior { path: PathBuf, cause: String },
    #[error("`{0}` and `{1}` are both power schedules; choose one")]
    TwoPowers(&'static str, &'static str),
    #[error("{0} has loaded other instrumented libraries than rank 0; give all ranks copies of one build")]
    OtherLibraries(unmaze_cluster::Rank),
    #[error("rank 0 has not answered the end of the campaign; the same command resumes with all that it had stored")]
    RootLost,
    #[error("the other ranks cannot be reached: {0}; the same command resumes")]
    Link(io::Error),
    #[error("a worker failed, which is a bug in unmaze; all that was found is kept, and the same command resumes")]
    Panic,
    #[error("cannot start a worker: {0}; ask for fewer --jobs")]
    Thread(io::Error),
}

/// Why a worker leaves what it is doing.
pub(crate) enum Halt {
    /// The campaign is ending.
    Stopped,
    Failed(CampaignError),
}

impl<E: Into<CampaignError>> From<E> for Halt {
    fn from(error: E) -> Self {
        match error.into() {
            CampaignError::Runner(RunnerError::Stopped) => Self::Stopped,
            error => Self::Failed(error),
        }
    }
}
