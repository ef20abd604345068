//! The raw figures of one run. They are whole numbers, so that they are read back exactly.

use crate::schedule::RunId;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub(crate) type Records = BTreeMap<RunId, Record>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    pub seed: u32,
    pub cores: Vec<usize>,
    /// Since 1970.
    pub started_seconds: u64,
    pub command: Vec<String>,
    /// More than 1 for a fuzzer that was started again.
    pub starts: u32,
    /// Of the fuzzer and of all that it started.
    pub cpu_millis: u64,
    /// The inputs of the final corpus that are not seeds.
    pub admitted: u64,
    /// Absent if the run failed.
    pub coverage: Option<Coverage>,
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Coverage {
    /// Those covered at each of the experiment's samples.
    pub branches: Vec<u64>,
    /// The first sample at which the line of the target's goal had run.
    pub line_millis: Option<u64>,
    /// The inputs that count for nothing, because the meter crashed or hung on them.
    pub unmetered: u64,
}
