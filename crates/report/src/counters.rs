//! A campaign's detailed counters as plain text: phases, the funnel, the solver's stages, parts and events.

use crate::numbers::{count, time};
use std::{collections::BTreeMap, fmt::Write};
use unmaze_store::Telemetry;

const DENIED_REGIONS_SHOWN: usize = 10;

/// The funnel's steps in order, each with its depth and its words. A step is the sum of those right under it.
const FUNNEL: [(&str, usize, &str); 21] = [
    ("seen", 0, "goals seen"),
    ("skipped_as_covered", 1, "skipped as covered"),
    ("skipped_as_claimed", 1, "skipped as claimed"),
    ("skipped_for_budget", 1, "skipped for budget"),
    ("queried", 1, "queried"),
    ("unsat", 2, "unsat"),
    ("unknown", 2, "unknown"),
    ("solved", 2, "solved"),
    ("proposed", 0, "inputs proposed"),
    ("duplicate", 1, "duplicate"),
    ("duplicate_of_same_job", 2, "of the same job"),
    ("duplicate_of_same_worker", 2, "of the same worker"),
    ("duplicate_of_other_worker", 2, "of another worker"),
    ("dropped", 1, "dropped"),
    ("run", 1, "run"),
    ("failed", 2, "failed"),
    ("diverged", 2, "diverged"),
    ("unjudged", 2, "unjudged"),
    ("flipped", 2, "flipped"),
    ("new_to_worker", 0, "new to the worker"),
    ("admitted", 0, "admitted"),
];

/// The place of a step in the funnel. One that is not known comes last.
pub(crate) fn funnel_position(step: &str) -> usize {
    FUNNEL.iter().take_while(|known| known.0 != step).count()
}

/// Each table that has rows, after a blank line.
pub fn counters(figures: &Telemetry) -> String {
    let events = figures.events.iter().filter(|(_, number)| **number > 0);
    let events =
        list(events).chunks(3).map(|items| items.join(", ")).collect::<Vec<_>>().join(&format!(",\n{:<12}", ""));
    let events = if events.is_empty() { events } else { format!("\n{:<12}{events}\n", "events") };
    funnel(&figures.funnel) + &solver(&figures.solver) + &parts(&figures.parts) + &events + &unmerged(figures)
}

fn unmerged(figures: &Telemetry) -> String {
    let mut text = String::new();
    for region in figures.denied_regions.iter().take(DENIED_REGIONS_SHOWN) {
        let place = if region.line == 0 { "a region".into() } else { format!("{}:{}", region.file, region.line) };
        let label = if text.is_empty() { "unmerged" } else { "" };
        let _ = writeln!(text, "{label:<12}{place} in {}: its solutions diverged", region.function);
    }
    if let Some(more @ 1..) = figures.denied_regions.len().checked_sub(DENIED_REGIONS_SHOWN) {
        let _ = writeln!(text, "{:<12}and {more} more, which --json lists", "");
    }
    text
}

/// The shares of the phases, the largest first.
pub fn phases(phases: &BTreeMap<String, f64>) -> Option<String> {
    let total: f64 = phases.values().sum();
    let mut phases: Vec<_> = phases.iter().collect();
    phases.sort_by(|one, other| other.1.total_cmp(one.1));
    let shares: Vec<_> =
        phases.iter().map(|(name, seconds)| format!("{name} {:.0}%", 100.0 * *seconds / total)).collect();
    (total > 0.0).then(|| shares.join(", "))
}

fn funnel(steps: &BTreeMap<String, u64>) -> String {
    let known = FUNNEL.iter().filter_map(|&(step, depth, words)| Some((depth, words.to_owned(), *steps.get(step)?)));
    let others = steps.iter().filter(|(step, _)| FUNNEL.iter().all(|known| known.0 != *step));
    let mut text = String::new();
    for (depth, words, number) in known.chain(others.map(|(step, &number)| (0, step.replace('_', " "), number))) {
        let label = if text.is_empty() { "\nfunnel      " } else { "            " };
        let _ = writeln!(text, "{label}{:<24}{:>14}", "  ".repeat(depth) + &words, count(number));
    }
    text
}

/// The solver's answers in all, and by stage. A stage's counters are named `STAGE.COUNTER`.
fn solver(figures: &BTreeMap<String, u64>) -> String {
    let figure = |name: &str| figures.get(name).copied().unwrap_or(0);
    if figure("queries") == 0 {
        return String::new();
    }
    let cheap = 100.0 * figure("answered_without_smt") as f64 / figure("queries") as f64;
    let median = figure("median_nanoseconds") as f64 / 1e3;
    let mut text = format!(
        "\n{:<12}{} asked, {cheap:.0}% answered without SMT, median {median:.0} µs\n",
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

/// A row for each part that has fired, and then the names of the others.
fn parts(parts: &BTreeMap<String, BTreeMap<String, u64>>) -> String {
    const COLUMNS: [&str; 3] = ["queried", "proposed", "admitted"];
    let (fired, idle): (Vec<_>, Vec<_>) = parts.iter().partition(|(_, steps)| steps.values().any(|&number| number > 0));
    let mut text = String::new();
    let mut row = |name: &str, [queried, proposed, admitted]: [String; 3], more: Vec<String>| {
        let line = format!("{name:<25}{queried:>11}{proposed:>11}{admitted:>11}  {}", more.join(", "));
        _ = writeln!(text, "{}", line.trim_end());
    };
    if !parts.is_empty() {
        row("part", COLUMNS.map(String::from), Vec::new());
    }
    for (name, steps) in fired {
        let more = list(steps.iter().filter(|(step, _)| !COLUMNS.contains(&step.as_str())));
        row(name, COLUMNS.map(|step| steps.get(step).map_or_else(|| "-".into(), |&number| count(number))), more);
    }
    for (index, names) in idle.chunks(4).enumerate() {
        let names: Vec<_> = names.iter().map(|(name, _)| name.as_str()).collect();
        let _ = writeln!(text, "{:<12}{}", if index == 0 { "never used" } else { "" }, names.join(", "));
    }
    if text.is_empty() { text } else { format!("\n{text}") }
}

/// Counters in words, the largest first.
fn list<'a>(counters: impl Iterator<Item = (&'a String, &'a u64)>) -> Vec<String> {
    let mut counters: Vec<_> = counters.collect();
    counters.sort_by_key(|(_, number)| std::cmp::Reverse(**number));
    counters.iter().map(|(name, number)| format!("{} {}", count(**number), name.replace('_', " "))).collect()
}
