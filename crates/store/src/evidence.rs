//! What is known of a finding beyond its stack, and of a program's stability.

use serde::{Deserialize, Serialize};

/// A guess, from the kind of fault, at what an attacker could make of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It stops the program, or wastes time or memory.
    #[default]
    Low,
    /// It can give away memory.
    Medium,
    /// It can change memory, or where the program goes.
    High,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
        }
    }
}

/// How often a flaky finding shows, as of the last time that it was looked into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rate {
    /// The search saw it this many times in this many executions.
    pub sightings: u64,
    pub executions: u64,
    /// Its input failed this many times in this many runs, each in a fresh process.
    pub repeats: u32,
    pub replays: u32,
}

/// Why a finding does not fail its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Excuse {
    Known,
    Baseline,
}

impl Excuse {
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Known => "it is listed as known",
            Self::Baseline => "the baseline has it too",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub severity: Severity,
    /// The build of `--also` that shows it, if that is not the campaign's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// How many inputs its process must run first.
    pub earlier_inputs: usize,
    /// Those inputs, until they are stored.
    #[serde(skip)]
    pub earlier: Vec<Vec<u8>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excused: Option<Excuse>,
}

/// A line with an edge that differs between runs of one input.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct VaryingLine {
    pub file: String,
    pub line: u32,
    pub function: String,
}
