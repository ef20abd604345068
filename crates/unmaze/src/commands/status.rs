//! `unmaze status`: the figures and findings of a campaign.

use super::harnesses::Results;
use crate::{Status, flags, gate::KnownFindings, terminal, window::Window};
use std::{io, path::PathBuf};

/// Show the figures and findings of a running or finished campaign
#[derive(clap::Args)]
#[command(mut_arg("time", |time| time.hide(true)))]
pub struct Arguments {
    /// The folder that `unmaze fuzz -o` was given
    #[arg(value_name = "OUT")]
    out: PathBuf,
    #[command(flatten)]
    json: flags::Json,
    #[command(flatten)]
    fail_on: flags::FailOn,
    #[command(flatten)]
    known: KnownFindings,
    #[command(flatten)]
    _time: flags::Time,
    #[command(flatten)]
    _idle: flags::Idle,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let (known, mut harnesses) = (arguments.known.read()?, unmaze_store::campaigns_in(&arguments.out)?);
    if !harnesses.is_empty() {
        harnesses.iter_mut().for_each(|(_, status)| known.excuse(&mut status.findings));
        let results = Results { harnesses: harnesses.into_iter().collect(), ..Results::default() };
        return results.print(arguments.json.json, &arguments.fail_on);
    }
    let mut status = unmaze_store::read_status(&arguments.out)?;
    known.excuse(&mut status.findings);
    print(&status, arguments.json.json, Detail::All, &arguments.fail_on)
}

/// How much a terminal gets. A pipe always gets all.
#[derive(PartialEq)]
pub enum Detail {
    Screen,
    All,
}

/// Prints a campaign's status, and returns the exit status that it calls for.
pub fn print(
    status: &unmaze_store::Status,
    as_json: bool,
    detail: Detail,
    fail_on: &flags::FailOn,
) -> anyhow::Result<Status> {
    if as_json {
        terminal::print_json(status)?;
    } else if let Some(window) = Window::of(io::stdout()) {
        say!("{}", unmaze_report::screen(status, (window.columns, u16::MAX), window.looks).join("\n"));
        if detail == Detail::All {
            terminal::write_output(format_args!("{}", terminal::safe_lines(&unmaze_report::details(status))));
        }
        if !status.findings.is_empty() {
            say!("\n{}", terminal::safe_lines(&unmaze_report::finding_list(status)));
        }
    } else {
        say!("{}", terminal::safe_lines(&unmaze_report::summary(status)));
    }
    Ok(if status.findings.iter().any(|finding| fail_on.counts(finding)) { Status::Finding } else { Status::Clean })
}
