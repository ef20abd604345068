//! The flags of `explore` for threads, and how it prints an interleaving and runs it natively.

use super::text::{print_line, print_list};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::{path::Path, time::Instant};
use unmaze_executor::{Bug, Interleaving, MAX_THREADS, MemoryModel, Move, ThreadOptions};
use unmaze_frontend::{Native, Turn};

/// The moves before these last ones are left to the JSON.
const MAX_PRINTED_MOVES: usize = 200;

#[derive(clap::Args)]
#[command(next_help_heading = "For threads")]
#[group(id = "threads")]
pub struct Flags {
    /// What a load may read: sequential consistency, the store buffers of x86, or C11 (RC11) at the stated orders
    #[arg(long, default_value = "sc", value_parser = models())]
    memory_model: MemoryModel,
    /// The most atomic accesses and steps of locks in one thread
    #[arg(long, value_name = "N", default_value_t = ThreadOptions::default().max_events)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    max_events: u32,
    /// The most threads of one execution, with the main one
    #[arg(long, value_name = "N", default_value_t = ThreadOptions::default().max_threads)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_THREADS)))]
    max_threads: u32,
    /// Leave out the schedules that more often switch from a thread which could go on
    #[arg(long, value_name = "N")]
    max_preemptions: Option<u32>,
}

fn models() -> impl TypedValueParser<Value = MemoryModel> {
    let named = |name: String| MemoryModel::ALL.into_iter().find(|model| model.name() == name).unwrap_or_default();
    PossibleValuesParser::new(MemoryModel::ALL.map(MemoryModel::name)).map(named)
}

impl Flags {
    pub fn options(&self) -> ThreadOptions {
        let Self { memory_model: model, max_events, max_threads, max_preemptions } = *self;
        ThreadOptions { model, max_events, max_threads, max_preemptions }
    }
}

/// The native tool that shows a bug too, if one does.
pub fn confirm(native: &mut Native, bug: &Bug, test: &Path, deadline: Option<Instant>) -> Option<String> {
    let moves = match &bug.interleaving {
        Some(interleaving) => &Some(interleaving).filter(|interleaving| interleaving.is_sequential)?.moves[..],
        None => &[],
    };
    let turns: Vec<_> = moves
        .iter()
        .skip_while(|it| !it.starts_thread())
        .map(|it| Turn { thread: it.thread, outcome: it.outcome })
        .collect();
    match turns.as_slice() {
        // It would wait until its time is up.
        [] if bug.kind == "deadlock" => None,
        [] => native.confirm(test, &bug.kind, None, deadline),
        turns => native.confirm(test, &bug.kind, Some(turns), deadline),
    }
}

pub fn print(interleaving: &Interleaving) {
    print_line("in", &format!("thread {}", interleaving.thread));
    for other in &interleaving.others {
        print_list(&format!("thread {}", other.thread), other.stack.iter().map(ToString::to_string));
    }
    let (moves, skipped) = (&interleaving.moves, interleaving.moves.len().saturating_sub(MAX_PRINTED_MOVES));
    let width = moves.len().to_string().len();
    let line = |(number, Move { thread, action, reads_from, place, .. }): (usize, &Move)| {
        let source = match reads_from {
            None => String::new(),
            Some(0) => ", its first value".into(),
            Some(store) => format!(", stored in {store}"),
        };
        let at = if place.file.is_empty() { String::new() } else { format!(", at {}:{}", place.file, place.line) };
        format!("{number:>width$}. thread {thread} {action}{source}{at}")
    };
    let gap = (skipped > 0).then(|| format!("{skipped} earlier moves, which --json lists"));
    for (index, line) in gap.into_iter().chain((1..).zip(moves).skip(skipped).map(line)).enumerate() {
        print_line(if index == 0 { "schedule" } else { "" }, &line);
    }
}
