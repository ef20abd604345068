//! The ranks of a cluster, as plain text.

use crate::numbers::{count, counted, time};
use std::fmt::Write;
use unmaze_store::{RankState, Status};

const SHOWN_RANKS: usize = 16;
const HOST_COLUMNS: usize = 18;

/// One line, if the last start was that of a cluster.
pub(crate) fn overview(status: &Status) -> Option<String> {
    let cluster = status.telemetry.cluster.as_ref()?;
    let stalled = cluster.ranks.iter().filter(|rank| rank.state == RankState::Stalled).count();
    let stalled = if stalled > 0 { format!(" ({stalled} stalled)") } else { String::new() };
    let workers = counted(cluster.workers as u64, "worker");
    let workers = if status.running { format!("{} of {workers} active", cluster.active_workers) } else { workers };
    Some(format!(
        "{}{stalled}, {workers}, {} of CPU",
        counted(cluster.ranks.len() as u64, "rank"),
        time(cluster.cpu_seconds)
    ))
}

/// A row for each of the first ranks, the stalled ones first, after a blank line.
pub(crate) fn table(status: &Status) -> String {
    let Some(cluster) = &status.telemetry.cluster else { return String::new() };
    let mut text = String::from("\n");
    let mut row = |[rank, host, state, workers, cpu, executions, edges, credited]: [&str; 8]| {
        let host: String = host.chars().take(HOST_COLUMNS - 1).collect();
        _ = writeln!(
            text,
            "{rank:<6}{host:<HOST_COLUMNS$}{state:<9}{workers:>7}{cpu:>8}{executions:>15}{edges:>8}{credited:>9}"
        );
    };
    row(["rank", "host", "state", "workers", "cpu", "executions", "edges", "credited"]);
    let mut ranks: Vec<_> = cluster.ranks.iter().collect();
    ranks.sort_by_key(|rank| rank.state != RankState::Stalled);
    for it in ranks.iter().take(SHOWN_RANKS) {
        // A campaign that was killed had no time to say so.
        let state = if status.running || it.state == RankState::Stalled { it.state } else { RankState::Ended };
        let [workers, executions, edges, credited] =
            [it.workers as u64, it.executions, it.edges, it.credited_edges].map(count);
        row([
            &it.rank.to_string(),
            &it.host,
            state.name(),
            &workers,
            &time(it.cpu_seconds),
            &executions,
            &edges,
            &credited,
        ]);
    }
    if let Some(more @ 1..) = ranks.len().checked_sub(SHOWN_RANKS) {
        _ = writeln!(text, "and {more} more, which --json lists");
    }
    text
}
