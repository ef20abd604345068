//! Why a program or a test cannot be used.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum FrontendError {
    #[error("name a program that `unmaze cc` has built, or C and C++ source files")]
    NoSubject,
    #[error("{} is no C or C++ source file; name either source files, or one program that `unmaze cc` has built", .0.display())]
    NotSource(PathBuf),
    #[error("{} is built already, so it takes no compiler flags", .0.display())]
    FlagsForBinary(PathBuf),
    #[error("cannot read {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("cannot use a temporary file: {0}")]
    Scratch(io::Error),
    #[error("clang cannot {task}:\n{messages}")]
    Rejected { task: String, messages: String },
    #[error("cannot link {}: {duplicate}", path.display())]
    Duplicate { path: PathBuf, duplicate: unmaze_ir::Duplicate },
    #[error("the lowered program is malformed, which is a fault of unmaze: {0}")]
    Malformed(#[from] unmaze_ir::Flaw),
    #[error("the time ran out while the program was being compiled")]
    OutOfTime,
    #[error("this is no whole .ktest file: {0}")]
    BadTest(&'static str),
    #[error(transparent)]
    Decode(#[from] unmaze_ir::DecodeError),
    #[error(transparent)]
    Program(#[from] unmaze_program::ProgramError),
    #[error(transparent)]
    Runner(#[from] unmaze_runner::RunnerError),
    #[error(transparent)]
    Toolchain(#[from] unmaze_toolchain::ToolchainError),
}
