//! What `explore` prints for a reader.

use super::{Context, entry::GRAPH};
use crate::terminal::safe;
use unmaze_executor::{Bug, Example};
use unmaze_explore::{Found, Outcome, PathRecord, Progress, Settings, Verdict};
use unmaze_report::counted;

/// More than this of a list, or of an object's bytes, is left to the JSON and the tests.
const MAX_LISTED: usize = 20;
const MAX_SHOWN_BYTES: usize = 64;

pub fn print_progress(progress: &Progress) {
    let Progress { paths, states, edges, bugs } = *progress;
    let parts = [(paths, "path"), (states as u64, "waiting state"), (edges.into(), "edge"), (bugs as u64, "bug")];
    note!("{}", parts.map(|(count, noun)| counted(count, noun)).join(", "));
}

pub fn print(outcome: &Outcome, settings: &Settings, context: &Context) {
    let tally = &outcome.tally;
    (1..).zip(&tally.records).for_each(|(number, record)| print_path(outcome, number, record, settings.counts));
    tally.bugs.iter().for_each(|found| print_bug(outcome, found, context));
    let bugs =
        if tally.bugs.is_empty() { String::new() } else { format!("{}, ", counted(tally.bugs.len() as u64, "bug")) };
    say!(
        "{}: {bugs}{} to the end, {} of {} edges",
        outcome.verdict().name(),
        counted(tally.counters.paths, "path"),
        outcome.edges.0,
        outcome.edges.1
    );
    if let Some(start) = &context.entry {
        print_line("started at", &format!("{}, by itself", start.plan.name));
    }
    print_list("left out", super::reasons(outcome));
    if outcome.verdict() == Verdict::Safe {
        let size = |(name, &bytes): (&String, &u64)| format!("{name}, up to {}", counted(bytes, "byte"));
        print_list("inputs", tally.sizes.iter().map(size).chain(tally.sizes.is_empty().then(|| "none".into())));
        print_list("checked", super::checked(context.abort_is_bug).chunks(5).map(|kinds| kinds.join(", ")));
        print_list("not reached", outcome.unreached_assertions.iter().map(|place| format!("the assertion at {place}")));
    }
    if tally.counters.excluded > 0 {
        print_line("assumed away", &counted(tally.counters.excluded, "path"));
    }
    if let (Some(out), false) = (&settings.out, tally.tests.is_empty()) {
        print_line("tests", &format!("{} in {}", tally.tests.end - tally.tests.start, out.display()));
    }
    if settings.out.is_some() && outcome.states > 0 {
        print_line("to go on", "run the same command again");
    }
}

pub(super) fn print_line(label: &str, text: &str) {
    say!("  {label:<13}{}", safe(&shortened(text)));
}

/// With the paths that are under the current folder made relative.
fn shortened(text: &str) -> String {
    let here = std::env::current_dir().ok().filter(|here| here.parent().is_some());
    here.map_or(text.into(), |here| text.replace(&format!("{}/", here.display()), ""))
}

pub(super) fn print_list(label: &str, items: impl Iterator<Item = String>) {
    let items: Vec<String> = items.collect();
    for (index, item) in items.iter().take(MAX_LISTED).enumerate() {
        print_line(if index == 0 { label } else { "" }, item);
    }
    if items.len() > MAX_LISTED {
        print_line("", &format!("and {} more, which --json lists", items.len() - MAX_LISTED));
    }
}

fn print_bug(outcome: &Outcome, Found { bug, test, confirmed_by }: &Found, context: &Context) {
    print_fault("", bug, confirmed_by.as_deref());
    let path = outcome.test_path(*test);
    match &context.entry {
        Some(start) => {
            let standing =
                start.upgrades.get(test).map(|finding| format!("a bug of the whole program, by {}", finding.input));
            print_line(
                "standing",
                &standing.unwrap_or_else(|| format!("under-constrained, {}", start.describe_assumptions(bug))),
            );
            print_line("graph", &path.with_extension(GRAPH).to_string_lossy());
            print_line("harness", &start.harness_path(&path).to_string_lossy());
        }
        None => print_line("test", &path.to_string_lossy()),
    }
    say!("");
}

pub(super) fn print_fault(prefix: &str, bug: &Bug, confirmed_by: Option<&str>) {
    say!("{}", safe(&shortened(&format!("{prefix}{} at {}: {}", bug.kind, bug.place, bug.message))));
    print_list("stack", bug.stack.iter().map(ToString::to_string));
    bug.interleaving.iter().for_each(super::threads::print);
    print_list("example", example(&bug.example));
    let tool = confirmed_by.map_or(String::new(), |tool| format!(", and by {tool}"));
    print_line("replayed", &format!("in the executor{tool}"));
}

fn print_path(outcome: &Outcome, number: usize, record: &PathRecord, counts: bool) {
    let story = &record.story;
    say!("path {number}");
    print_list(
        "branches",
        story.turns.iter().map(|turn| format!("{}:{} {}", turn.place.file, turn.place.line, turn.side)),
    );
    print_list("condition", story.conditions.iter().cloned().chain(story.conditions.is_empty().then(|| "true".into())));
    print_line(
        "result",
        &story.status.as_ref().map_or(record.result.clone(), |(formula, _)| format!("exit {formula}")),
    );
    print_list("example", example(&record.example));
    print_list("output", story.output.iter().map(|(stream, bytes)| format!("{stream}: {}", quoted(bytes))));
    if counts {
        print_line("inputs", record.inputs.as_deref().unwrap_or("too many to count"));
    }
    print_list("test", record.test.iter().map(|&test| outcome.test_path(test).to_string_lossy().into()));
    say!("");
}

fn quoted(bytes: &[u8]) -> String {
    let shown = &bytes[..bytes.len().min(MAX_SHOWN_BYTES)];
    format!(
        "\"{}\"{}",
        shown.escape_ascii(),
        if shown.len() < bytes.len() { format!(" ... ({} bytes)", bytes.len()) } else { String::new() }
    )
}

/// An object of a number's size is shown as a signed one too.
fn example(example: &Example) -> impl Iterator<Item = String> {
    let object = |(name, bytes): &(String, Vec<u8>)| {
        let unsigned = || bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
        match 64usize.checked_sub(8 * bytes.len()) {
            Some(spare @ (0 | 32 | 48 | 56)) => {
                format!("{name} = {} ({:#x})", (unsigned() << spare) as i64 >> spare, unsigned())
            }
            _ => format!("{name} = {}", quoted(bytes)),
        }
    };
    let input = example.input.iter().map(|bytes| format!("the input = {}", quoted(bytes)));
    let arguments = example.arguments.iter().map(|bytes| format!("an argument = {}", quoted(bytes)));
    example.objects.iter().map(object).chain(input).chain(arguments)
}
