//! A campaign's figures as plain text: one line while it runs, and a summary at any time.

use crate::{
    cluster,
    counters::{counters, phases},
    figures::{open_findings, techniques_by_yield},
    finding::remarks,
    headline,
    numbers::{count, counted, time},
};
use std::fmt::Write;
use unmaze_store::{Status, TargetRecord};

const SHOWN_BLOCKERS: usize = 5;
const SHOWN_TARGETS: usize = 20;
const SHOWN_VARYING_LINES: usize = 10;

/// One line. `speed` is the executions per second of late.
pub fn progress(status: &Status, speed: f64) -> String {
    let figures = &status.telemetry;
    if figures.total_edges == 0 {
        return format!("{:>6}  waiting for the program to start", time(figures.seconds));
    }
    format!(
        "{:>6}  {}  {}  {}/s  {}  last new {} ago",
        time(figures.seconds),
        counted(figures.edges, "edge"),
        counted(status.corpus, "input"),
        count(speed as u64),
        counted(open_findings(status), "finding"),
        time((figures.seconds - status.last_admission_seconds).max(0.0)),
    )
}

/// What has come of a directed run's target.
pub fn target(TargetRecord { name, seconds, input, distance }: &TargetRecord) -> String {
    match (seconds, distance) {
        (Some(seconds), _) => format!("reached {name} after {}: {}", time(*seconds), input.as_deref().unwrap_or("")),
        (None, Some(distance)) => format!("{name} is still {} away", counted((*distance).into(), "step")),
        (None, None) => format!("{name} is not reached"),
    }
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
    cluster::overview(status).into_iter().for_each(|overview| row("cluster", overview));
    let varying = Some(figures.varying_edges).filter(|&edges| edges > 0);
    let varying =
        varying.map_or_else(String::new, |edges| format!("; {} ignored for varying between runs", count(edges)));
    row("edges", format!("{} of {} ({share:.1}%){varying}", count(figures.edges), count(figures.total_edges)));
    for (index, line) in stability(status).into_iter().enumerate() {
        row(if index == 0 { "stability" } else { "" }, line);
    }
    growth(status).into_iter().for_each(|growth| row("growth", growth));
    row(
        "corpus",
        format!("{}, the last after {}", counted(status.corpus, "input"), time(status.last_admission_seconds)),
    );
    if figures.not_run > 0 {
        row("not run", format!("{} of those given", counted(figures.not_run, "input")));
    }
    phases(&figures.phases).into_iter().for_each(|phases| row("cpu", phases));
    for (index, record) in figures.targets.iter().enumerate().take(SHOWN_TARGETS) {
        row(if index == 0 { "targets" } else { "" }, target(record));
    }
    if let Some(more @ 1..) = figures.targets.len().checked_sub(SHOWN_TARGETS) {
        let reached = figures.targets.iter().filter(|record| record.seconds.is_some()).count();
        row("", format!("and {more} more, which --json lists; {reached} of all are reached"));
    }

    let _ = writeln!(text, "\n{:<12}{:>9}{:>15}{:>10}", "technique", "cpu", "proposed", "admitted");
    for (name, counts) in techniques_by_yield(status) {
        let (cpu, proposed, admitted) =
            (time(counts.cpu_seconds.max(0.0)), count(counts.proposed), count(counts.admitted));
        let _ = writeln!(text, "{name:<12}{cpu:>9}{proposed:>15}{admitted:>10}");
    }
    text += &cluster::table(status);
    text += &counters(figures);
    text.extend(status.planning.iter().map(crate::plans::section));

    if !status.blockers.is_empty() {
        text += "\nblockers, by the lines behind them\n";
    }
    for it in status.blockers.iter().take(SHOWN_BLOCKERS) {
        let (lines, cause) = (count(it.lines), it.cause.phrase());
        let _ = writeln!(text, "{lines:<12}{}:{} in {}, {}: {cause}", it.file, it.line, it.function, it.side);
    }

    text + "\n" + &finding_list(status)
}

/// What the screen has no room for: the time by phase, and the detailed counters.
pub fn details(status: &Status) -> String {
    let phases = phases(&status.telemetry.phases).map(|phases| format!("\n{:<12}{phases}\n", "cpu"));
    let lines = stability(status).join(&format!("\n{:<12}", ""));
    let stability = if lines.is_empty() { lines } else { format!("\n{:<12}{lines}\n", "stability") };
    let plans = status.planning.as_ref().map(crate::plans::section).unwrap_or_default();
    stability + &phases.unwrap_or_default() + &cluster::table(status) + &counters(&status.telemetry) + &plans
}

/// The figure, and then the first lines that vary.
fn stability(status: &Status) -> Vec<String> {
    let (Some(part), lines) = (status.telemetry.stability, &status.telemetry.varying_lines) else { return Vec::new() };
    // Rounding must not hide that something varies.
    let figure = format!("{:.1}% of edges are the same in each run of an input", (part * 1000.0).floor() / 10.0);
    let shown =
        lines.iter().take(SHOWN_VARYING_LINES).map(|it| format!("varies: {}:{} in {}", it.file, it.line, it.function));
    let more = (lines.len() > SHOWN_VARYING_LINES).then(|| "and more, which --json lists".into());
    [figure].into_iter().chain(shown).chain(more).collect()
}

/// Every finding, with the path of its input.
pub fn finding_list(status: &Status) -> String {
    let mut text = counted(status.findings.len() as u64, "finding");
    for finding in &status.findings {
        let (id, state, kind) = (&finding.id, finding.state.name(), &finding.kind);
        let _ = write!(text, "\n{id:<12}{state} {kind}: {}\n{:<12}{}", headline(finding), "", finding.input);
        text.extend(remarks(finding).iter().map(|remark| format!("\n{:<12}{remark}", "")));
    }
    text
}

/// The curve in words: the edges at an eighth, a quarter and half of the campaign's age.
fn growth(status: &Status) -> Option<String> {
    let at = |part: f64| status.curve.iter().rfind(|sample| sample.seconds <= status.telemetry.seconds * part);
    let mut points: Vec<_> = [0.125, 0.25, 0.5].into_iter().filter_map(at).collect();
    points.dedup();
    let points: Vec<_> = points.iter().map(|it| format!("{} after {}", count(it.edges), time(it.seconds))).collect();
    (!points.is_empty()).then(|| points.join(", "))
}
