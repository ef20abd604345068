//! `unmaze doctor`: checks the installation and a program, and names the cure for each fault.

mod installation;
mod reach;
mod regions;
mod target;

use crate::{
    Status, flags,
    terminal::{self, safe_lines},
};
use serde::Serialize;
use std::{ffi::OsString, path::PathBuf};

/// Check the installation, and whether a program is ready to be fuzzed
#[derive(clap::Args)]
pub struct Arguments {
    /// A typical input, or a folder of seeds; may be repeated [default: the seeds beside the program, or a line of text]
    #[arg(short, value_name = "SEEDS", requires = "words")]
    input: Vec<PathBuf>,
    /// Only list the program's merged regions, and why each qualified
    #[arg(long, requires = "words", conflicts_with = "input")]
    regions: bool,
    #[command(flatten)]
    time: flags::Time,
    #[command(flatten)]
    json: flags::Json,
    /// The program and its arguments, as `unmaze fuzz` would get them
    #[arg(last = true, value_name = "PROG")]
    words: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    /// It works, but less well than it could.
    Warning,
    Error,
}

#[derive(Serialize)]
struct Check {
    level: Level,
    subject: &'static str,
    detail: String,
}

/// The checks so far. Some take a while, so each is printed when it is made.
struct Checks {
    made: Vec<Check>,
    prints: bool,
}

impl Checks {
    fn add(&mut self, level: Level, subject: &'static str, detail: impl Into<String>) {
        let detail = detail.into();
        let label = match level {
            Level::Ok => "ok",
            Level::Warning => "warning",
            Level::Error => "error",
        };
        if self.prints {
            say!("{label:8} {subject:11} {}", safe_lines(&detail).replace('\n', &format!("\n{:21}", "")));
        }
        self.made.push(Check { level, subject, detail });
    }

    /// Adds a check that passed, or one that failed at `level`.
    fn add_result(&mut self, level: Level, subject: &'static str, result: anyhow::Result<String>) {
        match result {
            Ok(detail) => self.add(Level::Ok, subject, detail),
            Err(error) => self.add(level, subject, format!("{error:#}")),
        }
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    if arguments.regions {
        let command = flags::TargetCommand { words: arguments.words, confine: false };
        return regions::list(&command, arguments.time.deadline(), arguments.json.json).map(|()| Status::Clean);
    }
    let mut checks = Checks { made: Vec::new(), prints: !arguments.json.json };
    // A machine that only runs campaigns needs no compiler.
    installation::check(&mut checks, if arguments.words.is_empty() { Level::Error } else { Level::Warning });
    if !arguments.words.is_empty() {
        let command = flags::TargetCommand { words: arguments.words, confine: false };
        if let Err(error) = target::check(&mut checks, &command, &arguments.input, arguments.time.deadline()) {
            checks.add(Level::Error, "program", format!("{error:#}"));
        }
    }
    let first_error = checks.made.iter().find(|check| check.level == Level::Error);
    if arguments.json.json {
        terminal::print_json(&serde_json::json!({ "ok": first_error.is_none(), "checks": checks.made }))?;
    }
    match first_error {
        Some(check) => anyhow::bail!("{}", check.detail),
        None => Ok(Status::Clean),
    }
}
