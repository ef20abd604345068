//! A campaign's figures: one line while it runs, and a summary at any time.

use crate::{
    headline,
    numbers::{count, counted, time},
};
use std::{collections::BTreeMap, fmt::Write};
use unmaze_store::{FindingState, Status};

const DENIED_REGIONS_SHOWN: usize = 10;

/// One line. `speed` is the executions per second of late.
pub fn progress(status: &Status, speed: f64) -> String {
    let figures = &status.telemetry;
    if figures.total_edges == 0 {
        return format!("{:>6}  waiting for the program to start", time(figures.seconds));
    }
    let findings = status.findings.iter().filter(|finding| finding.state != FindingState::Fixed).count();
    format!(
        "{:>6}  {}  {}  {}/s  {}  last new {} ago",
        time(figures.seconds),
        counted(figures.edges, "edge"),
        counted(status.corpus, "input"),
        count(speed as u64),
        counted(findings as u64, "finding"),
        time((figures.seconds - status.last_admission_seconds).max(0.0)),
    )
}

pub fn summary(status: &Status) -> String {
    let figures = &status.telemetry;
    let speed = figures.executions as f64 / figures.seconds.max(0.001);
    let share = 100.0 * figures.edges as f64 / figures.total_edges.max(1) as f64;
    let mut text = String::new();
    let mut row = |label: &str, value: String| _ = writeln!(text, "{label:<12}{value}");
    row("program", status.session.command.join(" "));
    row("time", format!("{}{}", time(figures.seconds), if status.running { ", and still running" } else { "" }));
    row("executions", format!("{} ({} a second)", count(figures.executions), count(speed as u64)));
    let varying = Some(figures.varying_edges).filter(|&edges| edges > 0);
    let varying =
        varying.map_or_else(String::new, |edges| format!("; {} ignored for varying between runs", count(edges)));
    row("edges", format!("{} of {} ({share:.1}%){varying}", count(figures.edges), count(figures.total_edges)));
    row(
        "corpus",
        format!("{}, the last after {}", counted(status.corpus, "input"), time(status.last_admission_seconds)),
    );
    for (label, counters) in [("funnel", &figures.funnel), ("events", &figures.events)] {
        if let Some(list) = counter_list(counters) {
            row(label, list);
        }
    }
    for (index, region) in figures.denied_regions.iter().enumerate().take(DENIED_REGIONS_SHOWN) {
        let place = if region.line == 0 { "a region".into() } else { format!("{}:{}", region.file, region.line) };
        row(
            if index == 0 { "unmerged" } else { "" },
            format!("{place} in {}: its solutions diverged", region.function),
        );
    }
    if let Some(more @ 1..) = figures.denied_regions.len().checked_sub(DENIED_REGIONS_SHOWN) {
        row("", format!("and {more} more, which --json lists"));
    }
    text.push_str(&solver_table(&figures.solver));

    let _ = writeln!(text, "\n{:<12}{:>9}{:>15}{:>10}", "technique", "cpu", "proposed", "admitted");
    for (name, counts) in figures.techniques.iter().filter(|(_, counts)| **counts != Default::default()) {
        let (cpu, proposed, admitted) =
            (time(counts.cpu_seconds.max(0.0)), count(counts.proposed), count(counts.admitted));
        let _ = writeln!(text, "{name:<12}{cpu:>9}{proposed:>15}{admitted:>10}");
    }

    let _ = write!(text, "\n{}", counted(status.findings.len() as u64, "finding"));
    for finding in &status.findings {
        let (id, state, kind) = (&finding.id, finding.state.name(), &finding.kind);
        let _ = write!(text, "\n{id:<12}{state} {kind}: {}\n{:<12}{}", headline(finding), "", finding.input);
    }
    text
}

/// The solver's answers in all, and by stage. A stage's counters are named `STAGE.COUNTER`.
fn solver_table(figures: &BTreeMap<String, u64>) -> String {
    let figure = |name: &str| figures.get(name).copied().unwrap_or(0);
    if figure("queries") == 0 {
        return String::new();
    }
    let cheap = 100.0 * figure("answered_without_smt") as f64 / figure("queries") as f64;
    let median = figure("median_nanoseconds") as f64 / 1e3;
    let mut text = format!(
        "{:<12}{} asked, {cheap:.0}% answered without SMT, median {median:.0} µs\n",
        "solver",
        count(figure("queries"))
    );
    if figure("store.waiting") + figure("store.answers") > 0 {
        let [waiting, kibibytes, answers] =
            [figure("store.waiting"), figure("store.bytes").div_ceil(1024), figure("store.answers")].map(count);
        _ = writeln!(text, "{:<12}{waiting} waiting in {kibibytes} KiB, {answers} settled", "hard ones");
    }
    let mut row = |[stage, cpu, sat, unsat, unknown]: [&str; 5]| {
        _ = write!(text, "\n{stage:<19}{cpu:>6}{sat:>11}{unsat:>11}{unknown:>11}")
    };
    row(["stage", "cpu", "sat", "unsat", "unknown"]);
    for (stage, micros) in
        figures.iter().filter_map(|(name, micros)| Some((name.strip_suffix(".microseconds")?, *micros)))
    {
        let [sat, unsat, unknown] =
            ["sat", "unsat", "unknown"].map(|answer| count(figure(&format!("{stage}.{answer}"))));
        row([stage, &time(micros as f64 / 1e6), &sat, &unsat, &unknown]);
    }
    text + "\n"
}

/// The counters that are not 0, the largest first, on lines that fit a terminal.
fn counter_list(counters: &BTreeMap<String, u64>) -> Option<String> {
    let mut counters: Vec<_> = counters.iter().filter(|(_, number)| **number > 0).collect();
    counters.sort_by_key(|(_, number)| std::cmp::Reverse(**number));
    let items: Vec<_> =
        counters.iter().map(|(name, number)| format!("{} {}", count(**number), name.replace('_', " "))).collect();
    let lines: Vec<_> = items.chunks(3).map(|items| items.join(", ")).collect();
    (!lines.is_empty()).then(|| lines.join(&format!(",\n{:<12}", "")))
}
