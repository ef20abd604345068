//! `unmaze why`: what a campaign has not covered, and what to do about it.

use crate::{
    Status, flags,
    inspection::{Inspection, OtherProgram},
    terminal::{self, safe},
};
use anyhow::bail;
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

const DEFAULT_TIME: Duration = Duration::from_secs(15);
const RANKED: u16 = 5;
const BEFORE_A_PLACE: u16 = 2;

/// Explain why a line has not run, or rank the branches that hide the most code
#[derive(clap::Args)]
#[command(mut_arg("time", |time| time.help("The time for running and solving [default: 15s]")))]
pub struct Arguments {
    /// The folder that `unmaze fuzz -o` was given
    #[arg(value_name = "OUT")]
    out: PathBuf,
    /// A line, by the end of its file's path, or a function
    #[arg(value_name = "FILE:LINE|FUNCTION")]
    place: Option<String>,
    /// How many blockers to show [default: 5, or 2 before a line]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    top: Option<u16>,
    #[command(flatten)]
    time: flags::Time,
    #[command(flatten)]
    json: flags::Json,
    #[command(flatten)]
    _idle: flags::Idle,
    #[command(flatten)]
    program: OtherProgram,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let deadline = arguments.time.deadline().unwrap_or(Instant::now() + DEFAULT_TIME);
    let inspection = Inspection::open(&arguments.out)?;
    let count = |default| usize::from(arguments.top.unwrap_or(default));
    let answer = match (inspection.inquire(&arguments.program, deadline)?, &arguments.place) {
        (Ok(mut inquiry), Some(place)) => inquiry.explain(place, count(BEFORE_A_PLACE))?,
        (Ok(mut inquiry), None) => inquiry.rank(count(RANKED))?,
        (Err(error), None) if !inspection.status.blockers.is_empty() => {
            unmaze_why::stored_answer(&inspection.status, &error, count(RANKED))
        }
        (Err(error), _) => bail!("cannot examine the campaign in {}: {error}", arguments.out.display()),
    };
    answer.notices.iter().for_each(|notice| warning!("{}", safe(notice)));
    if arguments.json.json {
        terminal::print_json(&answer)?;
    } else {
        answer.lines(|path| inspection.short(path)).iter().for_each(|line| say!("{}", safe(line)));
    }
    Ok(Status::Clean)
}
