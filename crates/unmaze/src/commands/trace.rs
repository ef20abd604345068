//! `unmaze trace`: records one whole path, and shows what depends on the input.

use crate::{
    Status, losses,
    subject::{self, Subject},
    terminal::{self, safe},
};
use anyhow::Context;
use serde_json::json;
use std::fmt::Write;
use unmaze_abi::table::{Merged, SiteKind};
use unmaze_campaign::recording;
use unmaze_concolic::{Condition, Describer, Recording, goals::Branch};
use unmaze_runner::Outcome;

const MAX_CONDITION_CHARS: usize = 160;
const MAX_RANGES_SHOWN: usize = 8;
const MISMATCHES_SHOWN: usize = 10;
/// Lines are printed in pieces of about this size.
const PIECE_BYTES: usize = 1 << 14;

/// Record one input's whole path, and show each branch that depends on the input
#[derive(clap::Args)]
#[command(override_usage = "unmaze trace [OPTIONS] -i INPUT -- PROG [ARGS]")]
pub struct Arguments {
    /// Test that each recorded value is what its term gives on the input
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    subject: subject::Arguments,
    #[command(flatten)]
    _idle: crate::flags::Idle,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let mut subject = Subject::start(&arguments.subject)?;
    let trace = subject.trace()?;
    let recording = recording(&subject.input, &trace);
    let check = || unmaze_concolic::mismatches(&recording, MISMATCHES_SHOWN, || subject.stop.is_raised());
    let mismatches = arguments.check.then(|| check().context("stopped before every node was checked")).transpose()?;
    for mismatch in mismatches.iter().flat_map(|(_, first)| first) {
        warning!("node {}: {}", mismatch.label.0, mismatch.description);
    }
    let mismatches = mismatches.map(|(count, _)| count);
    let (nodes, branches, lost) =
        (recording.nodes.len().saturating_sub(1), recording.branch_count(), losses::of(&trace));

    if arguments.subject.json.json {
        let mut result = json!({
            "outcome": trace.outcome.to_string(),
            "input_bytes_read": trace.input_bytes_read(),
            "nodes": nodes,
            "branches": branches,
            "lost": lost,
            "truncated": trace.is_truncated(),
        });
        mismatches.into_iter().for_each(|count| result["mismatches"] = count.into());
        terminal::print_json(&result)?;
    } else {
        show_branches(&recording, &subject);
        if !lost.is_empty() {
            say!("\nThe input was no longer followed at:");
            lost.iter().for_each(|loss| say!("{loss}"));
        }
        let (read, length) = (trace.input_bytes_read(), subject.input.len());
        say!(
            "\nThe program {}. It read {read} of {length} bytes; branches on them: {branches}; nodes: {nodes}.",
            trace.outcome
        );
        if trace.is_truncated() {
            say!("The trace hit a limit and is not whole: --focus makes it smaller, and --timeout gives it longer.");
        }
        mismatches.into_iter().for_each(|count| say!("Mismatches: {count}."));
    }
    anyhow::ensure!(mismatches.unwrap_or(0) == 0, "the trace disagrees with the program, which is a bug in unmaze");
    Ok(if matches!(trace.outcome, Outcome::Crashed(_)) { Status::Finding } else { Status::Clean })
}

fn show_branches(recording: &Recording, subject: &Subject) {
    let (mut describer, mut piece) = (Describer::default(), String::new());
    for branch in (0..recording.events.len()).filter_map(|index| Branch::at(recording, &subject.program, index)) {
        let Some(condition) = describer.condition(recording, &branch, MAX_CONDITION_CHARS) else { continue };
        let place =
            branch.site.location().map_or_else(|| branch.site.function().name(), |location| location.to_string());
        let region = branch.site.region().and_then(|region| region.record().merged);
        let kind = match branch.site.kind() {
            _ if branch.is_merged && matches!(region, Some(Merged::Loop { .. } | Merged::AffineLoop { .. })) => {
                "merged loop"
            }
            _ if branch.is_merged => "merged branch",
            SiteKind::Switch { .. } => "switch",
            SiteKind::Select => "select",
            SiteKind::IndirectCall => "call",
            _ => "branch",
        };
        _ = writeln!(piece, "{}: {kind} {}  [{}]", safe(&place), condition.text, sources(&condition));
        if piece.len() >= PIECE_BYTES {
            terminal::write_output(format_args!("{}", std::mem::take(&mut piece)));
            if subject.stop.is_raised() {
                return warning!("stopped before all branches were shown");
            }
        }
    }
    terminal::write_output(format_args!("{piece}"));
}

/// What a condition reads: `bytes 0..4, 9; length`.
fn sources(condition: &Condition) -> String {
    let range =
        |range: &std::ops::Range<u32>| if range.len() == 1 { range.start.to_string() } else { format!("{range:?}") };
    let mut ranges: Vec<String> = condition.bytes.iter().take(MAX_RANGES_SHOWN).map(range).collect();
    ranges.extend((condition.bytes.len() > MAX_RANGES_SHOWN).then(|| "…".to_string()));
    let bytes = (!ranges.is_empty()).then(|| format!("bytes {}", ranges.join(", ")));
    let parts: Vec<String> = bytes.into_iter().chain(condition.reads_length.then(|| "length".into())).collect();
    if parts.is_empty() { "always".into() } else { parts.join("; ") }
}
