//! What the status says of a cluster, and how its ranks tell whether they share a folder.

use crate::{StoreError, folder};
use serde::{Deserialize, Serialize};
use std::{fs, path::Path};

const MARK: &str = ".start";

/// All of it is of the last start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterStatus {
    pub workers: usize,
    pub active_workers: usize,
    pub cpu_seconds: f64,
    /// The part of the queries that another rank had made too, by a sample.
    pub repeated_queries: Option<f64>,
    pub ranks: Vec<RankStatus>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RankState {
    /// It has not reported yet.
    #[default]
    Starting,
    Running,
    Idle,
    Stalled,
    Ended,
}

impl RankState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Idle => "idle",
            Self::Stalled => "stalled",
            Self::Ended => "ended",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RankStatus {
    pub rank: u32,
    pub host: String,
    pub state: RankState,
    pub workers: usize,
    pub active_workers: usize,
    /// Of the rank and of all processes that it has started.
    pub cpu_seconds: f64,
    pub executions: u64,
    /// Those that it covers, and those that it was the first of all ranks to bring.
    pub edges: u64,
    pub credited_edges: u64,
    /// How often it has been found stalled.
    pub stalls: u32,
    /// Sent and received.
    pub packets: u64,
    pub bytes_sent: u64,
    /// Of the leases that it has given.
    pub leases_expired: u64,
    pub results_rejected: u64,
    /// The longest time from another rank's sending a new input to this one's having run it, by their two clocks.
    pub slowest_delivery_seconds: f64,
}

/// Leaves a mark in the campaign in `out`, by which others know that folder for the same, whatever they call it.
pub fn leave_mark(out: &Path, mark: &str) -> Result<(), StoreError> {
    let path = folder::find(out)?.join(MARK);
    fs::write(&path, mark).map_err(|cause| StoreError::writing(&path, cause))
}

pub fn has_mark(out: &Path, mark: &str) -> bool {
    folder::find(out).is_ok_and(|root| fs::read(root.join(MARK)).is_ok_and(|found| found == mark.as_bytes()))
}
