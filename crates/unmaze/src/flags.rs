//! The flags that several commands share. A command takes each with `#[command(flatten)]`.

use crate::units;
use anyhow::{bail, ensure};
use std::{
    ffi::OsString,
    hash::{BuildHasher, RandomState},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};
use unmaze_runner::{Limits, RunnerError, Target};
use unmaze_store::Finding;

const MAX_JOBS: i64 = 4096;

#[derive(clap::Args, Clone, Debug)]
pub struct Time {
    /// Stop after this long in all: 250ms, 90s, 10m, 2h, 7d
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    pub time: Option<Duration>,
    #[arg(skip = Instant::now())]
    started: Instant,
}

impl Time {
    /// When the command must end, counted from its start.
    pub fn deadline(&self) -> Option<Instant> {
        self.time.map(|time| self.started + time)
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct Jobs {
    /// Workers to run [default: the cores that this process may use]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_JOBS))]
    jobs: Option<u16>,
}

impl Jobs {
    pub fn is_default(&self) -> bool {
        self.jobs.is_none()
    }

    pub fn count(&self) -> usize {
        self.jobs.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from)
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct Seed {
    /// The seed of random choices [default: a new one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    // Short enough to type again.
    #[arg(skip = RandomState::new().hash_one(()) as u32)]
    drawn: u32,
}

impl Seed {
    pub fn value(&self) -> u64 {
        self.seed.unwrap_or(self.drawn.into())
    }
}

// Shared flags that a script may give to a command that has one job and makes no random choice.
#[derive(clap::Args, Clone, Debug)]
pub struct Idle {
    #[arg(short, long, hide = true)]
    jobs: Option<u16>,
    #[arg(long, hide = true)]
    seed: Option<u64>,
}

#[derive(clap::Args, Clone, Debug)]
pub struct FailOn {
    /// The kinds of finding that give exit status 1 [default: all but timeout and slow]
    #[arg(long, value_name = "KIND,..", value_delimiter = ',', value_parser = Finding::KINDS)]
    pub fail_on: Vec<String>,
}

impl FailOn {
    pub fn counts(&self, finding: &Finding) -> bool {
        finding.fails_on(&self.fail_on)
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct Json {
    /// Print one JSON object, and all else on standard error
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args, Clone, Debug)]
pub struct Techniques {
    /// Switch these techniques on
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    pub with: Vec<String>,
    /// Switch these techniques off
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    pub without: Vec<String>,
}

impl Techniques {
    /// Refuses a name that is not among `known`, or that is switched both ways.
    pub fn check(&self, known: &[&str]) -> anyhow::Result<()> {
        for name in self.with.iter().chain(&self.without) {
            ensure!(known.contains(&name.as_str()), "there is no technique `{name}`; choose from {}", known.join(", "));
        }
        if let Some(name) = self.with.iter().find(|name| self.without.contains(name)) {
            bail!("`{name}` is named by both --with and --without; drop one");
        }
        Ok(())
    }

    pub fn is_on(&self, name: &str, by_default: bool) -> bool {
        let is_in = |names: &[String]| names.iter().any(|given| given == name);
        (by_default || is_in(&self.with)) && !is_in(&self.without)
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct ExecutionLimits {
    /// The time limit of one execution
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    pub timeout: Option<Duration>,
    /// The limit on one execution's resident memory [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    pub memory: Option<u64>,
}

impl ExecutionLimits {
    /// A flag wins over the `.options` file. That can only raise the command's own `timeout`.
    pub fn of(&self, target: &Target, timeout: Duration) -> Limits {
        let options = target.options();
        Limits {
            timeout: self.timeout.unwrap_or(timeout.max(options.timeout.unwrap_or_default())),
            memory: self.memory.or(options.memory).unwrap_or(Limits::default().memory),
            isolate: false,
        }
    }
}

#[derive(clap::Args, Clone, Debug)]
pub struct TargetCommand {
    /// Let the program write only to a scratch folder, which TMPDIR names, and give it no TCP
    #[arg(long)]
    pub confine: bool,
    /// The program and its arguments. `@@` is the input's path; without it, stdin or a buffer
    #[arg(last = true, required = true, value_name = "PROG")]
    pub words: Vec<OsString>,
}

impl TargetCommand {
    pub fn target(&self) -> Result<Arc<Target>, RunnerError> {
        Ok(Arc::new(Target::new(self.program(), self.arguments())?.confined_if(self.confine)))
    }

    pub fn program(&self) -> &Path {
        self.words.first().map_or(Path::new(""), Path::new)
    }

    pub fn arguments(&self) -> &[OsString] {
        self.words.get(1..).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::Parser;

    #[derive(Parser)]
    struct Sample {
        #[command(flatten)]
        techniques: Techniques,
        #[command(flatten)]
        target: TargetCommand,
    }

    fn parse(line: &str) -> Sample {
        Sample::try_parse_from(line.split(' ')).unwrap()
    }

    #[test]
    fn flags_after_the_dashes_are_the_programs() {
        let sample = parse("x --with a,b --without c -- prog --with @@");
        assert_eq!(sample.target.program(), Path::new("prog"));
        assert_eq!(sample.target.arguments(), ["--with", "@@"]);
        assert!(sample.techniques.is_on("b", false) && !sample.techniques.is_on("c", true));
    }

    #[test]
    fn unknown_and_contradictory_techniques_are_refused() {
        assert!(parse("x --with a -- p").techniques.check(&["a"]).is_ok());
        assert!(parse("x --with b -- p").techniques.check(&["a"]).is_err());
        assert!(parse("x --with a --without a -- p").techniques.check(&["a"]).is_err());
    }
}
