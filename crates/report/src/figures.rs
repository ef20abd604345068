//! Figures that the screen and the plain text both derive from a status.

use unmaze_store::{FindingState, Status, TechniqueCounts};

/// The speed of a running campaign is that of at least its last so many seconds.
const RECENT_SECONDS: f64 = 2.5;

pub(crate) fn open_findings(status: &Status) -> u64 {
    status.findings.iter().filter(|finding| finding.state != FindingState::Fixed).count() as u64
}

/// Executions per second: of late while the campaign runs, and of all of it afterwards.
pub(crate) fn recent_speed(status: &Status) -> f64 {
    let now = status.sample();
    let then = status.curve.iter().rfind(|sample| status.running && sample.seconds <= now.seconds - RECENT_SECONDS);
    let then = then.copied().unwrap_or_default();
    now.executions.saturating_sub(then.executions) as f64 / (now.seconds - then.seconds).max(0.001)
}

/// The techniques that have done anything, those that admitted most first.
pub(crate) fn techniques_by_yield(status: &Status) -> Vec<(&str, &TechniqueCounts)> {
    let all = status.telemetry.techniques.iter().map(|(name, counts)| (name.as_str(), counts));
    let mut used: Vec<_> = all.filter(|(_, it)| it.cpu_seconds > 0.0 || it.proposed > 0 || it.admitted > 0).collect();
    used.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.admitted));
    used
}
