//! What the user asks of a campaign.

use crate::Scheduling;
use crate::{Technique, Varied};
use std::{ffi::OsString, path::PathBuf, time::Duration};
use unmaze_concolic::Switches;
use unmaze_runner::Stop;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);
pub const DEFAULT_MAX_LENGTH: usize = 1 << 20;
/// The highest limit on an input's length. A batch must have room for a few copies of one.
pub const MAX_LENGTH: usize = unmaze_abi::control::MAX_BATCH_BYTES / 4;

#[derive(Clone)]
pub struct Config {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// Other builds of it, which get each admitted input.
    pub also: Vec<PathBuf>,
    pub out: PathBuf,
    /// Whether other fuzzers share `out`, and what they find is taken in.
    pub sync: bool,
    pub engines: Vec<unmaze_engine::Spec>,
    /// Files, and folders of them.
    pub seeds: Vec<PathBuf>,
    /// Files, files with `@LEVEL` after their name, and folders with a token in each file.
    pub dictionaries: Vec<PathBuf>,
    pub syntax: crate::Syntax,
    /// What a directed run aims at: places, and the files of patches.
    pub reach: Vec<String>,
    pub reach_diffs: Vec<PathBuf>,
    pub jobs: usize,
    pub seed: u64,
    /// Those that are switched on.
    pub techniques: Vec<Technique>,
    /// The parts of tracing and solving that are.
    pub switches: Switches,
    pub scheduling: Scheduling,
    /// The most bytes that the campaign's folder may take.
    pub max_disk: u64,
    pub excuses: crate::excuses::Excuses,
    /// A folder for queries, as SMT-LIB.
    pub dump_queries: Option<PathBuf>,

    /// The deadline, and the way to end the campaign before it.
    pub stop: Stop,
    /// A budget of executions.
    pub runs: Option<u64>,
    pub stop_on_crash: bool,
    pub stop_on_reach: bool,

    /// The limits on one execution.
    pub timeout: Duration,
    pub memory: u64,
    pub max_length: usize,
    /// Whether a harness gets a process for each input.
    pub isolate: bool,
    /// Whether the program may write only to a scratch folder, and has no TCP.
    pub confine: bool,
    /// What test cases hold beside their bytes. Anything there confines the program.
    pub varied: Varied,
    /// Where other threads hand in inputs while the campaign runs.
    pub inbox: crate::Inbox,
    pub sideline: crate::Sideline,
}

impl Config {
    pub(crate) fn uses(&self, technique: Technique) -> bool {
        self.techniques.contains(&technique)
            && (technique != Technique::Vary || self.varied.is_any() || self.sideline.chooses_arguments)
            && (technique != Technique::Reach || self.is_directed())
            && (technique != Technique::Holes || self.uses(Technique::Grammar))
            && !(technique.runs_threads_freely() && self.uses(Technique::Schedules))
            && technique.part_of().is_none_or(|whole| self.uses(whole))
    }

    /// Whether plans may choose arguments that the campaign does not vary from its start.
    pub fn leaves_arguments_to_plans(&self) -> bool {
        self.sideline.chooses_arguments && !self.varied.arguments
    }

    pub(crate) fn is_directed(&self) -> bool {
        !self.reach.is_empty() || !self.reach_diffs.is_empty()
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.confine || self.varied.is_any() || self.sideline.chooses_arguments
    }

    /// Whether no choice may depend on a measured time, so that the campaign can be repeated.
    pub(crate) fn is_repeatable(&self) -> bool {
        self.runs.is_some() && self.jobs == 1
    }

    pub(crate) fn slow_time(&self) -> Duration {
        unmaze_store::Finding::slow_time(self.timeout)
    }

    /// An input is a hang only if it also outlasts this.
    pub(crate) fn long_timeout(&self) -> Duration {
        (self.timeout * 2).max(self.timeout + Duration::from_millis(250))
    }
}
