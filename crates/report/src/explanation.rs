//! The answer to "why has this not run?", and its text.

use crate::numbers::{count, counted};
use serde::Serialize;
use std::{fmt::Write, ops::Range};
use unmaze_store::{Attempts, Blocker, Cause};

const SHOWN_RANGES: usize = 6;
const SHOWN_SOURCE_CHARACTERS: usize = 140;

/// A line of the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Spot {
    pub file: String,
    pub line: u32,
    pub function: String,
    /// Its text, if the file can be read.
    pub source: Option<String>,
}

/// Bytes to write over the closest input.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Change {
    /// The length of the result.
    pub length: usize,
    /// Each is an offset, and the bytes from there in hexadecimal.
    pub writes: Vec<(usize, String)>,
}

/// A blocker, and what running and solving have shown of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub blocker: Blocker,
    pub source: Option<String>,
    /// What holds on the closest input, and so keeps it from the side.
    pub condition: Option<String>,
    /// The bytes of the closest input that decide it.
    pub bytes: Vec<Range<u32>>,
    pub reads_length: bool,
    /// The closest input: one that runs the branch.
    pub input: Option<String>,
    /// What makes the closest input take the side, if that was found.
    pub solution: Option<Change>,
    /// The evidence for the cause, as a sentence.
    pub detail: String,
    /// The lines that `detail` speaks of.
    pub related: Vec<Spot>,
    /// Other open sides that lead to some of the same code.
    pub other_ways: Vec<Spot>,
    pub advice: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Share {
    pub covered: u64,
    pub total: u64,
}

/// How much of the project's code has run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Totals {
    pub lines: Share,
    pub functions: Share,
    /// The lines that no way leads to from code that has run.
    pub unreachable_lines: u64,
    /// The functions that nothing calls, each with the lines that a call of it may open. The largest first.
    pub uncalled: Vec<Uncalled>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Uncalled {
    pub function: String,
    pub lines: u64,
}

/// A place that the user asked about.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Asked {
    pub name: String,
    pub covered: bool,
    /// An input that runs it.
    pub input: Option<String>,
}

/// What `unmaze why` prints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Answer {
    /// Absent if the program cannot be read.
    pub coverage: Option<Totals>,
    pub place: Option<Asked>,
    pub blockers: Vec<Explanation>,
    /// What the reader must know to trust the rest.
    pub notices: Vec<String>,
}

impl Share {
    pub(crate) fn percent(self) -> f64 {
        100.0 * self.covered as f64 / self.total.max(1) as f64
    }
}

impl Totals {
    pub(crate) fn sentence(&self) -> String {
        let Self { lines, functions, .. } = self;
        let [covered, total, percent] = [count(lines.covered), count(lines.total), format!("{:.1}", lines.percent())];
        let (called, all) = (count(functions.covered), count(functions.total));
        format!("{covered} of {total} lines ({percent}%) and {called} of {all} functions have run.")
    }

    /// None if every line may yet run.
    pub(crate) fn unreachable_sentence(&self) -> Option<String> {
        let name = |it: &Uncalled| format!("{} ({})", it.function, counted(it.lines, "line"));
        let names: Vec<String> = self.uncalled.iter().map(name).collect();
        let cure = if names.is_empty() { String::new() } else { format!(" Nothing calls {}.", names.join(", ")) };
        let lines = counted(self.unreachable_lines, "line");
        (self.unreachable_lines > 0).then(|| format!("No way leads to {lines} from the code that has run.{cure}"))
    }
}

impl Explanation {
    /// What is behind it: `412 lines, in f, g and 3 more functions`.
    pub(crate) fn behind(&self) -> String {
        let Blocker { lines, functions, leads_to, .. } = &self.blocker;
        let (lines, names) = (counted(*lines, "line"), leads_to.join(", "));
        match functions.saturating_sub(leads_to.len() as u64) {
            _ if leads_to.is_empty() => lines,
            0 => format!("{lines}, with {names}"),
            more => format!("{lines}, with {names} and {}", counted(more, "more function")),
        }
    }

    /// Its facts after the cause and the related lines, each with a label.
    pub(crate) fn facts(&self, short: &impl Fn(&str) -> String) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        let mut add = |label, value: Option<String>| facts.extend(value.map(|value| (label, value)));
        add("holds", self.condition.clone());
        add("bytes", self.deciding_bytes());
        add("input", self.input.as_deref().map(short));
        add("change", self.solution.as_ref().map(change));
        add("queries", queries(&self.blocker.attempts));
        let ways: Vec<String> = self.other_ways.iter().map(|it| format!("{}:{}", short(&it.file), it.line)).collect();
        add("or via", (!ways.is_empty()).then(|| ways.join(", ")));
        add("to do", Some(self.advice.clone()).filter(|advice| !advice.is_empty()));
        facts
    }

    fn deciding_bytes(&self) -> Option<String> {
        let name = |range: &Range<u32>| if range.len() == 1 { range.start.to_string() } else { format!("{range:?}") };
        let mut parts: Vec<String> = self.bytes.iter().take(SHOWN_RANGES).map(name).collect();
        parts.extend((self.bytes.len() > SHOWN_RANGES).then(|| "…".into()));
        parts.extend(self.reads_length.then(|| "the length".into()));
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

fn change(change: &Change) -> String {
    let shown = |(offset, bytes): &(usize, String)| format!("{} at {offset}", brief(bytes));
    let mut parts: Vec<String> = change.writes.iter().take(SHOWN_RANGES).map(shown).collect();
    parts.extend((change.writes.len() > SHOWN_RANGES).then(|| "…".into()));
    parts.push(format!("length {}", change.length));
    parts.join(", ")
}

fn queries(attempts: &Attempts) -> Option<String> {
    let counts = [(attempts.unsat, "unsat"), (attempts.unknown, "undecided"), (attempts.sat, "solved in vain")];
    let parts = counts.iter().filter(|(number, _)| *number > 0);
    let parts: Vec<String> = parts.map(|&(number, word)| format!("{} {word}", count(number.into()))).collect();
    (!parts.is_empty()).then(|| format!("in the campaign: {}", parts.join(", ")))
}

/// The start of a line of source, with its spaces folded.
pub(crate) fn brief(source: &str) -> String {
    let folded = source.split_whitespace().collect::<Vec<_>>().join(" ");
    match folded.char_indices().nth(SHOWN_SOURCE_CHARACTERS) {
        Some((end, _)) => format!("{}…", &folded[..end]),
        None => folded,
    }
}

impl Answer {
    /// The lines of its text. `short` may shorten a path. A line can hold anything, even a line end.
    pub fn lines(&self, short: impl Fn(&str) -> String) -> Vec<String> {
        let mut lines = Vec::new();
        match (&self.place, &self.coverage) {
            (Some(Asked { name, covered: true, input }), _) => {
                let by = input.as_ref().map_or_else(String::new, |input| format!(", on {}", short(input)));
                lines.push(format!("{} has run{by}", short(name)));
            }
            (Some(Asked { name, .. }), _) => lines.push(format!("{} has not run.", short(name))),
            (None, Some(totals)) => lines.push(totals.sentence()),
            (None, None) => {}
        }
        if self.blockers.is_empty() && self.place.is_none() {
            lines.push("No branch is known to hide code that has not run.".into());
        }
        for (explanation, number) in self.blockers.iter().zip(1..) {
            lines.push(String::new());
            explanation.write(number, &short, &mut lines);
        }
        let totals = self.coverage.as_ref().filter(|_| self.place.is_none());
        lines.extend(totals.and_then(Totals::unreachable_sentence).into_iter().flat_map(|it| [String::new(), it]));
        lines
    }
}

impl Explanation {
    fn write(&self, number: usize, short: &impl Fn(&str) -> String, lines: &mut Vec<String>) {
        let Blocker { file, line, function, side, cause, .. } = &self.blocker;
        let mut heading = format!("{number}. {}:{line} in {function}", short(file));
        if !side.is_empty() {
            _ = write!(heading, " never goes {side}");
        }
        lines.push(heading);
        let mut row = |label: &str, value: &str| lines.push(format!("   {label:<9}{value}"));
        self.source.iter().for_each(|source| row("source", &brief(source)));
        if self.blocker.lines > 0 {
            row("hides", &self.behind());
        }
        row("cause", &cause_sentence(*cause, &self.detail));
        for spot in &self.related {
            let source = brief(spot.source.as_deref().unwrap_or(&spot.function));
            row("see", &format!("{}:{}  {source}", short(&spot.file), spot.line));
        }
        self.facts(short).iter().for_each(|(label, value)| row(label, value));
    }
}

fn cause_sentence(cause: Cause, detail: &str) -> String {
    if detail.is_empty() { cause.phrase().into() } else { format!("{}: {detail}", cause.phrase()) }
}
