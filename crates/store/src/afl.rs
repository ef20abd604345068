//! The status files that AFL++'s tools read: `fuzzer_stats`, `fuzzer_setup` and `plot_data`.

use crate::{Finding, Status};
use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) const PLOT_HEADER: &str = "# relative_time, cycles_done, cur_item, corpus_count, pending_total, \
    pending_favs, map_size, saved_crashes, saved_hangs, max_depth, execs_per_sec, total_execs, edges_found\n";

pub(crate) fn stats(status: &Status, executions_per_second: f64) -> String {
    let figures = &status.telemetry;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    // A resumed campaign is shown as if it had run without a break.
    let epoch = |seconds: f64| (now - figures.seconds + seconds) as u64;
    let last = |hangs: bool| findings(status, hangs).map(|finding| epoch(finding.seconds)).max().unwrap_or(0);
    let program = status.session.command.first().and_then(|path| path.rsplit('/').next()).unwrap_or("");
    let lines = [
        ("start_time", epoch(0.0).to_string()),
        ("last_update", (now as u64).to_string()),
        ("run_time", (figures.seconds as u64).to_string()),
        ("fuzzer_pid", std::process::id().to_string()),
        ("cycles_done", "0".into()),
        ("cycles_wo_finds", "0".into()),
        // Scripts divide by this and by `corpus_count`.
        ("execs_done", figures.executions.max(1).to_string()),
        ("execs_per_sec", format!("{:.2}", figures.executions as f64 / figures.seconds.max(0.001))),
        ("execs_ps_last_min", format!("{executions_per_second:.2}")),
        ("corpus_count", status.corpus.max(1).to_string()),
        ("max_depth", figures.depth.to_string()),
        ("cur_item", "0".into()),
        ("pending_favs", "0".into()),
        ("pending_total", "0".into()),
        ("bitmap_cvg", coverage(status)),
        ("stability", format!("{:.2}%", 100.0 * figures.stability.unwrap_or(1.0))),
        ("saved_crashes", findings(status, false).count().to_string()),
        ("saved_hangs", findings(status, true).count().to_string()),
        ("last_find", epoch(status.last_admission_seconds).to_string()),
        ("last_crash", last(false).to_string()),
        ("last_hang", last(true).to_string()),
        ("exec_timeout", status.session.timeout_millis.to_string()),
        ("edges_found", figures.edges.to_string()),
        ("total_edges", figures.total_edges.to_string()),
        ("afl_banner", inert(program)),
        ("afl_version", concat!("unmaze-", env!("CARGO_PKG_VERSION")).into()),
    ];
    lines.iter().map(|(key, value)| format!("{key:<18}: {value}\n")).collect()
}

pub(crate) fn setup(status: &Status) -> String {
    let words: Vec<_> = status.session.command.iter().map(|word| inert(word)).collect();
    format!("# command line:\nunmaze fuzz -- {}\n", words.join(" "))
}

pub(crate) fn plot_row(status: &Status, executions_per_second: f64) -> String {
    let figures = &status.telemetry;
    format!(
        "{}, 0, 0, {}, 0, 0, {}, {}, {}, {}, {executions_per_second:.2}, {}, {}\n",
        figures.seconds as u64,
        status.corpus,
        coverage(status),
        findings(status, false).count(),
        findings(status, true).count(),
        figures.depth,
        figures.executions,
        figures.edges,
    )
}

fn findings(status: &Status, hangs: bool) -> impl Iterator<Item = &Finding> {
    status.findings.iter().filter(move |finding| finding.is_hang() == hangs)
}

fn coverage(status: &Status) -> String {
    format!("{:.2}%", 100.0 * status.telemetry.edges as f64 / status.telemetry.total_edges.max(1) as f64)
}

/// `afl-whatsup` runs these files as shell scripts, so a word keeps only what no shell acts on.
fn inert(word: &str) -> String {
    word.chars()
        .map(|letter| if letter.is_ascii_alphanumeric() || "._-+/@".contains(letter) { letter } else { '_' })
        .collect()
}
