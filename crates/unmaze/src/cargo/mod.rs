//! `cargo unmaze`: builds a target of a cargo-fuzz project, and gives it to one of unmaze's commands.

mod project;

use crate::{Status, terminal::safe};
use anyhow::Context;
use project::{Build, Project};
use std::{ffi::OsString, os::unix::process::CommandExt, path::PathBuf, process};

/// Fuzz the targets of a cargo-fuzz project with unmaze, on stable Rust
#[derive(clap::Parser)]
#[command(name = "cargo-unmaze", bin_name = "cargo unmaze", version, arg_required_else_help = true)]
pub struct CommandLine {
    /// The folder of the project's fuzz targets [default: the nearest `fuzz`]
    #[arg(long, value_name = "DIR", global = true)]
    fuzz_dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Build a target and fuzz it, from fuzz/corpus/TARGET into fuzz/artifacts/TARGET
    Fuzz(Handed),
    /// Build a target, and run inputs or findings on it
    Replay(Handed),
    /// Build a target, and reduce a corpus or a crash with it
    Minimize(Handed),
    /// Build a target, and group its crashes
    Triage(Handed),
    /// Build a target, or all of them, and print the path of each
    Build {
        #[command(flatten)]
        build: Build,
        /// The name of a fuzz target [default: all]
        target: Option<String>,
    },
    /// Print the names of the targets
    List,
}

#[derive(clap::Args)]
struct Handed {
    #[command(flatten)]
    build: Build,
    /// The name of a fuzz target
    target: String,
    /// What unmaze's command of that name takes, without the program
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "ARGS")]
    arguments: Vec<OsString>,
}

impl CommandLine {
    pub fn run(self) -> anyhow::Result<Status> {
        let project = Project::find(self.fuzz_dir)?;
        let paths = match self.command {
            Command::Fuzz(handed) => return hand_over(&project, "fuzz", with_folders(&project, handed)),
            Command::Replay(handed) => return hand_over(&project, "replay", handed),
            Command::Minimize(handed) => return hand_over(&project, "minimize", handed),
            Command::Triage(handed) => return hand_over(&project, "triage", handed),
            Command::Build { build, target: Some(target) } => project.build(&[target], &build)?,
            Command::Build { build, target: None } => project.build(&project.targets, &build)?,
            Command::List => project.targets.iter().map(PathBuf::from).collect(),
        };
        paths.iter().for_each(|path| say!("{}", safe(&path.to_string_lossy())));
        Ok(Status::Clean)
    }
}

/// The corpus that cargo-fuzz keeps is among the seeds. The campaign goes where that keeps crashes, which Git ignores.
fn with_folders(project: &Project, mut handed: Handed) -> Handed {
    let folder = |kind| project.folder.join(kind).join(&handed.target);
    let mut defaults: Vec<OsString> = Vec::new();
    if folder("corpus").read_dir().is_ok_and(|mut files| files.next().is_some()) {
        defaults.extend(["-i".into(), folder("corpus").into()]);
    }
    if !handed.arguments.iter().any(|argument| argument.as_encoded_bytes().starts_with(b"-o")) {
        defaults.extend(["-o".into(), folder("artifacts").into()]);
    }
    handed.arguments.splice(..0, defaults);
    handed
}

/// Becomes `unmaze`, and so returns only on failure.
fn hand_over(project: &Project, command: &str, handed: Handed) -> anyhow::Result<Status> {
    let program = project.build(&[handed.target], &handed.build)?;
    let unmaze = std::env::current_exe()?.with_file_name("unmaze");
    let mut call = process::Command::new(&unmaze);
    // Rust's own backtraces take long enough to pass for hangs, and each finding gets a stack from us.
    let failure = call.arg(command).args(handed.arguments).arg("--").args(program).env("RUST_BACKTRACE", "0").exec();
    Err(failure).with_context(|| format!("cannot run {}", unmaze.display()))
}
