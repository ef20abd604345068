//! `unmaze lower`: prints the form of a program that `explore` runs.

use crate::{Status, flags};
use std::{ffi::OsString, path::PathBuf};
use unmaze_frontend::Subject;

/// Print a program in the form that `explore` runs
#[derive(clap::Args)]
pub struct Arguments {
    /// A program that `unmaze cc` has built, or C and C++ source files
    #[arg(value_name = "PROG|FILE.c", required = true)]
    paths: Vec<PathBuf>,
    /// Also print the models of the system's libraries that it uses
    #[arg(long)]
    models: bool,
    #[command(flatten)]
    time: flags::Time,
    #[command(flatten)]
    idle: flags::Idle,
    /// Flags for the compiler
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let stays_missing = |name: &str| !arguments.models || unmaze_executor::is_builtin(name);
    let (module, _) =
        Subject::of(&arguments.paths, arguments.flags)?.load(&stays_missing, arguments.time.deadline())?;
    crate::terminal::write_output(format_args!("{module}"));
    Ok(Status::Clean)
}
