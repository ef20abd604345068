//! The solver's counters, under the names that `status` gives them.

use std::collections::BTreeMap;
use unmaze_solver::{Stage, Statistics};

/// The one figure that is no sum, and so is not added to that of earlier runs.
pub(crate) const MEDIAN: &str = "median_nanoseconds";

/// A stage that no query has reached is absent.
pub fn solver_figures(statistics: &Statistics) -> BTreeMap<String, u64> {
    let total = statistics.total;
    let whole = [
        ("queries", total.queries()),
        ("sat", total.sat),
        ("unsat", total.unsat),
        ("unknown", total.unknown),
        ("relaxed", statistics.relaxed),
        ("answered_without_smt", statistics.answered_without_smt),
        ("smt_failures", statistics.smt_failures),
        ("smt_disagreements", statistics.smt_disagreements),
    ];
    let median = statistics.latency(0.5).map(|median| (MEDIAN, median.as_nanos() as u64));
    let mut figures: BTreeMap<String, u64> =
        whole.into_iter().chain(median).map(|(name, count)| (name.into(), count)).collect();
    for (stage, counts) in
        Stage::ALL.iter().map(|&stage| (stage, statistics.stage(stage))).filter(|(_, counts)| counts.queries() > 0)
    {
        let parts = [
            ("sat", counts.sat),
            ("unsat", counts.unsat),
            ("unknown", counts.unknown),
            ("microseconds", counts.nanoseconds / 1000),
        ];
        figures.extend(parts.map(|(part, count)| (format!("{}.{part}", stage.name()), count)));
    }
    figures
}

/// Adds the figures of this run to those of earlier ones.
pub(crate) fn add_solver_figures(sums: &mut BTreeMap<String, u64>, statistics: &Statistics) {
    for (name, figure) in solver_figures(statistics).into_iter().filter(|_| statistics.total.queries() > 0) {
        let earlier = if name == MEDIAN { 0 } else { sums.get(&name).copied().unwrap_or(0) };
        sums.insert(name, earlier + figure);
    }
}
