//! What can keep a target from running.

use std::{io, path::PathBuf};
use unmaze_abi::control::{MAX_BATCH_BYTES, MAX_EDGES, MAX_MODULES};

#[derive(Debug, thiserror::Error)]
pub enum RunnerError {
    #[error("the run was stopped")]
    Stopped,
    #[error("there is no program {0:?}: give its path after `--`")]
    NotFound(PathBuf),
    #[error("{path}, {problem}")]
    Options { path: PathBuf, problem: String },
    #[error("cannot start {program:?}: {source}")]
    CannotStart { program: PathBuf, source: io::Error },
    /// `output` is the target's own text: make it safe before it goes to a terminal.
    #[error("{program:?} {how} before it took any input: run it alone to see why{}", quoted(output))]
    EndedAtStart { program: PathBuf, how: String, output: String },
    #[error("{program:?} was not ready for input after {seconds} s: run it alone to see what it waits for")]
    NeverReady { program: PathBuf, seconds: u64 },
    #[error("{0:?} was built by another version of unmaze: build it again with `unmaze cc`")]
    OtherVersion(PathBuf),
    #[error("{0:?} has no instrumented code: compile its sources with `unmaze cc`, and not only link them")]
    NotInstrumented(PathBuf),
    #[error("the program has more than {MAX_EDGES} edges or {MAX_MODULES} instrumented libraries")]
    TooLarge,
    #[error("{0:?} changed while it was being run: start again")]
    Changed(PathBuf),
    #[error("an input of {0} bytes is over the limit of {MAX_BATCH_BYTES}")]
    InputTooLarge(usize),
    #[error("cannot confine the program: that needs Landlock, of Linux 6.7 or later, to be enabled ({0})")]
    CannotConfine(String),
    #[error("cannot {action}: {source}")]
    System { action: &'static str, source: io::Error },
}

impl RunnerError {
    pub(crate) fn system(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::System { action, source }
    }
}

fn quoted(output: &str) -> String {
    output.lines().map(|line| format!("\n  | {line}")).collect()
}
