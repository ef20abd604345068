//! What is stored about inputs, findings and the campaign. [`Status`] is also what `--json` prints.

use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, fmt, time::Duration};
use unmaze_case::Invocation;

/// The number of a file in `queue/`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InputId(pub u32);

/// Where an admitted input came from. All of it is also in the file's name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InputRecord {
    pub id: InputId,
    pub parent: Option<InputId>,
    pub technique: String,
    /// How long the campaign had run, in whole milliseconds.
    pub time: Duration,
    /// Whether it was the first to take some edge, and not only to take one a new number of times.
    pub has_new_edge: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingState {
    /// It repeats in a fresh process.
    #[default]
    Open,
    /// It was seen, but does not repeat every time.
    Flaky,
    /// The program was rebuilt, and the input no longer shows it.
    Fixed,
    /// It was fixed, and repeats again.
    Regressed,
}

impl FindingState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Flaky => "flaky",
            Self::Fixed => "fixed",
            Self::Regressed => "regressed",
        }
    }

    /// Whether it shows each time that its input runs.
    pub fn repeats(self) -> bool {
        matches!(self, Self::Open | Self::Regressed)
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Open, Self::Flaky, Self::Fixed, Self::Regressed].into_iter().find(|state| state.name() == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackFrame {
    pub function: String,
    /// The source file, or the ELF object if there is no line.
    pub file: String,
    /// 0 if it is unknown.
    pub line: u32,
    pub column: u32,
    /// Whether it is the program's own code, and not that of the system or a sanitizer.
    pub in_project: bool,
}

impl fmt::Display for StackFrame {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { function, file, line, column, .. } = self;
        match (line, column) {
            (0, _) if file.is_empty() => write!(out, "{function}"),
            (0, _) => write!(out, "{function} ({file})"),
            (_, 0) => write!(out, "{function} at {file}:{line}"),
            _ => write!(out, "{function} at {file}:{line}:{column}"),
        }
    }
}

/// A group of faults that look alike, and the input that first showed one.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Finding {
    /// It never changes once it is given.
    pub id: String,
    /// One of [`Self::KINDS`].
    pub kind: String,
    pub state: FindingState,
    /// What happened, in a few words: `SIGSEGV`, `heap-buffer-overflow`.
    pub summary: String,
    /// The path of the input. It is empty until the finding is stored.
    pub input: String,
    /// What the input's side file holds.
    #[serde(skip_serializing_if = "Invocation::is_plain")]
    pub invocation: Invocation,
    /// The innermost frame is the first.
    pub stack: Vec<StackFrame>,
    pub signal: Option<i32>,
    /// The end of what the program wrote to standard error.
    pub output: String,
    pub technique: String,
    pub parent: Option<u32>,
    /// How long the campaign had run.
    pub seconds: f64,
    #[serde(flatten)]
    pub evidence: crate::Evidence,
    /// What tells this group from others. It holds lines, so it is valid for one build only.
    #[serde(skip)]
    pub signature: String,
}

impl Finding {
    pub const CRASH: &str = "crash";
    pub const SANITIZER: &str = "sanitizer";
    pub const LEAK: &str = "leak";
    pub const OOM: &str = "oom";
    pub const TIMEOUT: &str = "timeout";
    pub const SLOW: &str = "slow";
    pub const KINDS: [&str; 6] = [Self::CRASH, Self::SANITIZER, Self::LEAK, Self::OOM, Self::TIMEOUT, Self::SLOW];

    /// How long an input must take to be slow, given the limit on one execution.
    pub fn slow_time(timeout: Duration) -> Duration {
        (timeout / 2).max(Duration::from_millis(100))
    }

    /// The id without the number that sets it apart within one campaign.
    pub fn base_id(&self) -> &str {
        self.id.split('-').next().unwrap_or_default()
    }

    pub fn is_hang(&self) -> bool {
        self.kind == Self::TIMEOUT || self.kind == Self::SLOW
    }

    /// Whether it gives the campaign exit status 1, if only these kinds count. With none, all but hangs do.
    pub fn fails_on(&self, kinds: &[String]) -> bool {
        let counts = if kinds.is_empty() { !self.is_hang() } else { kinds.contains(&self.kind) };
        counts && self.state != FindingState::Fixed && self.evidence.excused.is_none()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TechniqueCounts {
    pub cpu_seconds: f64,
    pub proposed: u64,
    pub admitted: u64,
    /// The seconds of its slices, by phase.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub phases: BTreeMap<String, f64>,
    /// Those steps of the funnel that it has.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub funnel: BTreeMap<String, u64>,
}

/// A point of a campaign's curve.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub seconds: f64,
    pub executions: u64,
    pub edges: u64,
    pub corpus: u64,
}

/// The figures of a campaign, over all the times that it ran. One that nothing counts is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Telemetry {
    pub seconds: f64,
    pub executions: u64,
    /// The edges that some admitted input takes.
    pub edges: u64,
    pub total_edges: u64,
    /// The edges that are ignored for now, because they vary between runs of one input.
    pub varying_edges: u64,
    /// The part of the edges that were seen since the last start that have never varied, and the lines of the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stability: Option<f64>,
    pub varying_lines: Vec<crate::VaryingLine>,
    /// The seeds and stored inputs that the last start has not run.
    pub not_run: u64,
    /// The longest chain from a seed to its descendants.
    pub depth: u64,
    pub techniques: BTreeMap<String, TechniqueCounts>,
    /// The counters of the switches that have no time of their own, by name.
    pub parts: BTreeMap<String, BTreeMap<String, u64>>,
    /// The seconds of all workers and of the store, by phase.
    pub phases: BTreeMap<String, f64>,
    /// What became of goals and their solutions, step by step.
    pub funnel: BTreeMap<String, u64>,
    /// The solver's answers, by stage.
    pub solver: BTreeMap<String, u64>,
    /// What the last directed run aimed at.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetRecord>,
    /// The ranks, if the last start had `--mpi`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<crate::ClusterStatus>,
    /// All other counters.
    pub events: BTreeMap<String, u64>,
    /// The merged regions that are switched off, the oldest first.
    pub denied_regions: Vec<crate::DeniedRegion>,
}

/// A place that a directed run aims at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TargetRecord {
    pub name: String,
    /// How long the campaign had run when an input first reached it, and that input's path.
    pub seconds: Option<f64>,
    pub input: Option<String>,
    /// While it is open, how far the nearest code that has run is from it, if a way is known.
    pub distance: Option<u32>,
}

/// How the campaign was last started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub seed: u64,
    pub jobs: usize,
    pub timeout_millis: u64,
    pub memory_bytes: u64,
    /// The most bytes of an input. None in a campaign that did not store it.
    pub max_length: Option<usize>,
    pub confined: bool,
    /// Whether other fuzzers may have folders beside its own.
    pub sync: bool,
}

/// All that is known of a campaign at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Status {
    pub running: bool,
    /// The files in `queue/`.
    pub corpus: u64,
    /// How long the campaign had run when it admitted the last of them.
    pub last_admission_seconds: f64,
    #[serde(flatten)]
    pub session: Session,
    #[serde(flatten)]
    pub telemetry: Telemetry,
    pub findings: Vec<Finding>,
    /// In the order of time.
    #[serde(skip)]
    pub curve: Vec<Sample>,
    /// The open sides that hide the most code, the biggest first.
    pub blockers: Vec<crate::Blocker>,
    /// Only if it has run with `--plan`.
    #[serde(flatten)]
    pub planning: Option<crate::Planning>,
}

impl Status {
    /// The point of the curve that it stands at.
    pub fn sample(&self) -> Sample {
        let Telemetry { seconds, executions, edges, .. } = self.telemetry;
        Sample { seconds, executions, edges, corpus: self.corpus }
    }
}
