//! The campaigns of several harnesses as plain text: a row for each, and then their findings.

use crate::{
    figures::open_findings,
    finding_list,
    numbers::{count, time},
};
use std::collections::BTreeMap;
use unmaze_store::Status;

pub fn harnesses(campaigns: &BTreeMap<String, Status>) -> String {
    let width = campaigns.keys().map(|name| name.chars().count()).fold("harness".len(), usize::max);
    let row =
        |name: &str, cells: [String; 5]| format!("{name:<width$}{}", cells.map(|cell| format!("{cell:>14}")).concat());
    let mut lines = vec![row("harness", ["time", "executions", "edges", "corpus", "findings"].map(String::from))];
    lines.extend(campaigns.iter().map(|(name, status)| {
        let figures = &status.telemetry;
        let [executions, edges, corpus, findings] =
            [figures.executions, figures.edges, status.corpus, open_findings(status)].map(count);
        row(name, [time(figures.seconds), executions, edges, corpus, findings])
    }));
    let with_findings = campaigns.iter().filter(|(_, status)| !status.findings.is_empty());
    lines.extend(with_findings.map(|(name, status)| format!("\n{name}: {}", finding_list(status))));
    lines.join("\n")
}
