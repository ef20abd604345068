//! The settings of an experiment. The manifest stores them as they are here.

mod file;
mod selection;
mod syntax;
pub(crate) mod template;

pub use file::ExperimentFile;
pub use selection::{Ablation, Selection, Technique};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, ops::RangeInclusive};

const MILLIS: RangeInclusive<u64> = 100..=365 * 86_400_000;
const TRIALS: RangeInclusive<u64> = 1..=1000;
const SAMPLES: RangeInclusive<u64> = 1..=1000;
const CORES: RangeInclusive<u64> = 1..=1024;
const MAX_RUNS: usize = 100_000;

/// Variables, whose values may hold placeholders.
pub(crate) type Environment = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Experiment {
    /// The length of one run.
    pub(crate) millis: u64,
    pub(crate) trials: u32,
    pub(crate) seed: u64,
    /// The cores of one run.
    pub(crate) cores: usize,
    /// How often a run's coverage is taken, after the seeds'.
    pub(crate) samples: usize,
    pub(crate) targets: Vec<Target>,
    pub(crate) builds: Vec<Build>,
    /// The first is the reference, with which each other is compared.
    pub(crate) arms: Vec<Arm>,
    pub(crate) meter: Meter,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub name: String,
    pub group: Option<String>,
    pub seeds: String,
    pub goal: Option<Goal>,
    pub variables: BTreeMap<String, String>,
}

/// What the time to a goal waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Goal {
    Branches(u64),
    Line { file: String, line: u32 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Build {
    pub name: String,
    pub command: Vec<String>,
    pub env: Environment,
    /// The files, folders and programs whose change calls for a new build.
    pub reads: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Arm {
    pub name: String,
    pub tool: Tool,
    pub env: Environment,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tool {
    Unmaze { flags: Vec<String>, program: Vec<String> },
    Other(Fuzzer),
}

/// How any fuzzer is run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fuzzer {
    pub command: Vec<String>,
    pub corpus: String,
    /// The exit statuses with which it may end before its time.
    pub statuses: Vec<i32>,
    /// Whether it is started again when it does.
    pub restart: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Meter {
    pub command: Vec<String>,
    pub env: Environment,
    /// A regular expression for the source files that do not count.
    pub ignore: Option<String>,
    pub llvm_cov: String,
    pub llvm_profdata: String,
}

impl Experiment {
    /// The moments at which coverage is taken, from 0 to the end. They are densest early, where it grows fastest.
    pub(crate) fn sample_millis(&self) -> Vec<u64> {
        let last = self.samples as u64;
        (0..=last).map(|sample| self.millis * sample * sample / (last * last)).collect()
    }

    pub(crate) fn run_count(&self) -> usize {
        self.targets.len().saturating_mul(self.arms.len()).saturating_mul(self.trials as usize)
    }

    /// Holds for every experiment that may be run or analysed, wherever its settings came from.
    pub(crate) fn check_limits(&self) -> Result<()> {
        ensure!(MILLIS.contains(&self.millis), "the time of a run must be from 100ms to 365d");
        within("trials", self.trials.into(), TRIALS)?;
        within("samples", self.samples as u64, SAMPLES)?;
        within("cores", self.cores as u64, CORES)?;
        let runs = self.run_count();
        ensure!((1..=MAX_RUNS).contains(&runs), "an experiment must have from 1 to {MAX_RUNS} runs, not {runs}");
        let targets = self.targets.iter().flat_map(|target| [&target.name].into_iter().chain(&target.group));
        targets.chain(self.arms.iter().map(|arm| &arm.name)).try_for_each(|name| check_name(name))
    }
}

fn within(what: &str, value: u64, range: RangeInclusive<u64>) -> Result<u64> {
    ensure!(range.contains(&value), "{what} must be from {} to {}, not {value}", range.start(), range.end());
    Ok(value)
}

/// Names become folders, and cells of tables.
fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-_.".contains(letter));
    ensure!(
        is_plain && name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.len() <= 64,
        "`{name}` cannot be a name: use up to 64 ASCII letters, digits and + - _ . and start with a letter or digit"
    );
    Ok(())
}

/// Whether one of `words` is `flag`, alone or with its value.
fn has_flag(words: &[String], flag: &str) -> bool {
    let mut rests = words.iter().filter_map(|word| word.strip_prefix(flag));
    rests.any(|rest| rest.is_empty() || rest.starts_with('=') || !flag.starts_with("--"))
}

/// Refuses the flags of `fuzz` that would give an arm other terms than its rivals have.
fn check_flags(flags: &[String]) -> Result<()> {
    for (flag, reason) in [
        ("--time", "the experiment's `time` holds for all arms"),
        ("-i", "the target's `seeds` hold for all arms"),
        ("-o", "each run gets a folder of its own"),
    ] {
        ensure!(!has_flag(flags, flag), "`flags` cannot hold {flag}: {reason}");
    }
    Ok(())
}

impl Arm {
    pub fn fuzzer(&self) -> Fuzzer {
        match &self.tool {
            Tool::Other(fuzzer) => fuzzer.clone(),
            Tool::Unmaze { flags, program } => {
                let start = "{unmaze} fuzz -i {seeds} -o {out} --time {seconds}s";
                let mut command: Vec<String> = start.split(' ').map(String::from).collect();
                for (spellings, value) in [(&["--jobs", "-j"][..], "{cores}"), (&["--seed"][..], "{seed}")] {
                    if !spellings.iter().any(|flag| has_flag(flags, flag)) {
                        command.extend([spellings[0], value].map(String::from));
                    }
                }
                command.extend(flags.iter().cloned().chain(["--".into()]));
                // A run has a folder of its own, so a relative path would be lost.
                let is_relative = |path: &str| path.contains('/') && !path.starts_with(['/', '{']);
                command.extend(program.iter().enumerate().map(|(index, word)| match index == 0 && is_relative(word) {
                    true => format!("{{here}}/{}", word.trim_start_matches("./")),
                    false => word.clone(),
                }));
                // Status 1 says that there is a finding.
                Fuzzer { command, corpus: "{out}/unmaze/queue".into(), statuses: vec![0, 1], restart: false }
            }
        }
    }
}
