//! The command line, and nothing else: it parses arguments, calls the other crates and prints.

// The standard macros panic on a closed pipe. `say!` and `note!` do not.
#![warn(clippy::print_stdout, clippy::print_stderr)]

#[macro_use]
pub mod terminal;

mod cargo;
mod commands;
mod companions;
mod compile;
mod debugger;
pub mod flags;
mod gate;
pub mod help;
mod inspection;
mod ktests;
mod live;
mod losses;
mod planning;
mod ranks;
mod signals;
mod snapshots;
mod subject;
pub mod units;
mod window;

use clap::{FromArgMatches, Parser};
use std::{ffi::OsString, process::ExitCode};
use unmaze_toolchain::Language;

/// How a command that did its work ends. One that could not returns an error, which is status 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Nothing was found.
    Clean = 0,
    /// There is an open finding.
    Finding = 1,
    /// The command went on after an error that it has printed itself.
    Failed = 2,
    /// `explore` could not decide.
    Undecided = 3,
}

#[derive(Parser)]
#[command(name = "unmaze", version, about, arg_required_else_help = true)]
struct CommandLine {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs the command that `arguments` name. The first of them is the executable's own name.
pub fn run(arguments: Vec<OsString>) -> ExitCode {
    let name = arguments.get(1).and_then(|word| word.to_str());
    // An experiment's arms may plan.
    if name != Some("bench") {
        planning::hide_key();
    }
    conclude(match name {
        Some("cc") => compile::run(Language::C, &arguments[2..]),
        Some("c++") => compile::run(Language::Cxx, &arguments[2..]),
        _ => match CommandLine::from_arg_matches_mut(&mut help::command().get_matches_from(arguments)) {
            Ok(line) => line.command.run(),
            Err(error) => error.exit(),
        },
    })
}

/// Runs `unmaze c++` if the first of `arguments` ends in `++`, and `unmaze cc` otherwise.
pub fn run_compiler(arguments: Vec<OsString>) -> ExitCode {
    let is_cxx = arguments.first().is_some_and(|name| name.as_encoded_bytes().ends_with(b"++"));
    let language = if is_cxx { Language::Cxx } else { Language::C };
    conclude(compile::run(language, arguments.get(1..).unwrap_or_default()))
}

/// Runs `cargo unmaze`. Cargo repeats that second word after the executable's name.
pub fn run_cargo(mut arguments: Vec<OsString>) -> ExitCode {
    if arguments.get(1).is_some_and(|word| word == "unmaze") {
        arguments.remove(1);
    }
    conclude(cargo::CommandLine::parse_from(arguments).run())
}

fn conclude(result: anyhow::Result<Status>) -> ExitCode {
    let status = result.and_then(|status| terminal::check_output().map(|()| status)).unwrap_or_else(|error| {
        terminal::print_error(&error);
        Status::Failed
    });
    ExitCode::from(status as u8)
}
