//! A campaign as one HTML page, with no script and nothing to fetch.

mod curve;
mod plans;
mod source;

use crate::{
    Answer, Explanation, SourceFile,
    counters::funnel_position,
    explanation::brief,
    headline,
    numbers::{count, counted, time},
    replay_command,
};
use source::Anchors;
use std::fmt::{self, Display, Write};
use unmaze_store::{Finding, FindingState, Status};

const SHOWN_INPUT_BYTES: usize = 256;
const BYTES_IN_A_ROW: usize = 16;
/// A larger input is not put into the page.
const MAX_EMBEDDED_BYTES: usize = 64 << 10;
/// Nor are inputs beyond this sum. Each byte takes three in the page.
const MAX_EMBEDDED_TOTAL: usize = 4 << 20;
const SHOWN_FRAMES: usize = 32;

pub struct Page<'a> {
    pub status: &'a Status,
    pub answer: &'a Answer,
    pub files: &'a [SourceFile],
    /// For each of the status's findings. None if its file cannot be read.
    pub inputs: &'a [Option<FindingInput>],
    /// May shorten a path.
    pub short: &'a dyn Fn(&str) -> String,
}

/// The smallest input that is known to give a finding.
pub struct FindingInput {
    /// Only the start of one that is too large for the page.
    bytes: Vec<u8>,
    length: usize,
    /// The length of the finding's own file.
    stored_length: usize,
}

impl FindingInput {
    pub fn stored(bytes: &[u8]) -> Self {
        let kept = if bytes.len() <= MAX_EMBEDDED_BYTES { bytes } else { &bytes[..SHOWN_INPUT_BYTES] };
        Self { bytes: kept.into(), length: bytes.len(), stored_length: bytes.len() }
    }

    pub fn shrink_to(&mut self, bytes: &[u8]) {
        *self = Self { stored_length: self.stored_length, ..Self::stored(bytes) };
    }
}

/// Text from anywhere, which stays text in an element or a quoted attribute, and cannot reorder its neighbours.
struct Text<'a>(&'a str);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' | '<' | '>' | '"' | '\'' => write!(out, "&#{};", u32::from(character)),
            '\n' | '\t' => out.write_char(character),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => write!(out, "{}", character.escape_default()),
            _ if character.is_control() => write!(out, "{}", character.escape_default()),
            _ => out.write_char(character),
        })
    }
}

impl Display for Page<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (command, anchors) = (self.status.session.command.join(" "), Anchors::of(self.files));
        write!(
            out,
            "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n\
             <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
             <title>unmaze: {command}</title>\n<style>\n{}</style>\n\
             <header><h1>unmaze <code>{command}</code></h1>\n<nav><a href=#findings>Findings</a> \
             <a href=#blockers>Blockers</a> <a href=#curve>Coverage</a> <a href=#funnel>Funnel</a> \
             {plans}<a href=#source>Source</a></nav></header>\n<main>\n",
            include_str!("page.css"),
            command = Text(&command),
            plans = if self.status.planning.is_some() { "<a href=#plans>Plans</a> " } else { "" },
        )?;
        self.answer
            .notices
            .iter()
            .try_for_each(|notice| writeln!(out, "<p class=notice>Note: {}.</p>", Text(notice)))?;
        self.figures(out)?;

        writeln!(out, "<h2 id=findings>Findings</h2>")?;
        if self.status.findings.is_empty() {
            writeln!(out, "<p>None so far.</p>")?;
        }
        let mut room = MAX_EMBEDDED_TOTAL;
        for (index, finding) in self.status.findings.iter().enumerate() {
            self.finding(out, finding, self.inputs.get(index).and_then(Option::as_ref), &mut room, &anchors)?;
        }

        writeln!(out, "<h2 id=blockers>What is not covered, and why</h2>")?;
        if self.answer.blockers.is_empty() {
            writeln!(out, "<p>No branch is known to hide code that has not run.</p>")?;
        }
        for (blocker, number) in self.answer.blockers.iter().zip(1..) {
            self.blocker(out, blocker, number, &anchors)?;
        }
        let unreachable = self.answer.coverage.as_ref().and_then(|totals| totals.unreachable_sentence());
        unreachable.iter().try_for_each(|sentence| writeln!(out, "<p>{}</p>", Text(sentence)))?;

        writeln!(out, "<h2 id=curve>Edges over time</h2>")?;
        curve::write(out, self.status)?;
        self.funnel(out)?;
        self.status.planning.iter().try_for_each(|planning| plans::write(out, self, planning, &anchors))?;
        writeln!(out, "<h2 id=source>Source</h2>")?;
        source::write(out, self, &anchors)?;
        writeln!(out, "</main>\n</html>")
    }
}

impl Page<'_> {
    fn figures(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (status, figures) = (self.status, &self.status.telemetry);
        let open = status.findings.iter().filter(|finding| finding.state != FindingState::Fixed).count() as u64;
        let lines = self.answer.coverage.as_ref().map(|totals| totals.lines);
        let tiles = [
            Some((count(open), if open == 1 { "finding" } else { "findings" }.into())),
            lines.map(|lines| (format!("{:.1}%", lines.percent()), format!("of {}", counted(lines.total, "line")))),
            Some((count(figures.edges), format!("of {}", counted(figures.total_edges, "edge")))),
            Some((count(status.corpus), format!("inputs, the last after {}", time(status.last_admission_seconds)))),
            Some((count(figures.executions), "executions".into())),
            Some((time(figures.seconds), if status.running { "and still running" } else { "of fuzzing" }.into())),
        ];
        write!(out, "<ul class=figures>")?;
        tiles.iter().flatten().try_for_each(|(figure, label)| write!(out, "<li><b>{figure}</b> {label}"))?;
        writeln!(out, "</ul>")
    }

    /// A link to the line, if the page has it.
    fn place(&self, file: &str, line: u32, anchors: &Anchors) -> String {
        let name = if line == 0 { (self.short)(file) } else { format!("{}:{line}", (self.short)(file)) };
        match anchors.of_line(file, line) {
            Some(anchor) => format!("<a href=#{anchor}>{}</a>", Text(&name)),
            None => Text(&name).to_string(),
        }
    }

    fn finding(
        &self,
        out: &mut fmt::Formatter,
        finding: &Finding,
        input: Option<&FindingInput>,
        room: &mut usize,
        anchors: &Anchors,
    ) -> fmt::Result {
        let (state, frame) = (finding.state.name(), finding.stack.iter().find(|frame| frame.in_project));
        let title = frame.map_or_else(|| headline(finding), |it| format!("{} in {}", finding.summary, it.function));
        writeln!(out, "<article class=\"finding {state}\"><h3>{}</h3><dl>", Text(&title))?;
        let (kind, id, technique) = (Text(&finding.kind), Text(&finding.id), Text(&finding.technique));
        writeln!(out, "<dt>state<dd>{state} {kind} {id}, found by {technique} after {}", time(finding.seconds))?;
        crate::finding::remarks(finding).iter().try_for_each(|remark| writeln!(out, "<dd>{}", Text(remark)))?;
        write!(out, "<dt>stack<dd><ol start=0>")?;
        for frame in finding.stack.iter().take(SHOWN_FRAMES) {
            let (class, place) =
                (if frame.in_project { "own" } else { "system" }, self.place(&frame.file, frame.line, anchors));
            write!(out, "<li class={class}><code>{}</code> {place}", Text(&frame.function))?;
        }
        writeln!(out, "</ol>")?;
        if finding.stack.len() > SHOWN_FRAMES {
            writeln!(out, "and {} more", finding.stack.len() - SHOWN_FRAMES)?;
        }
        input.iter().try_for_each(|input| write_input(out, input, &finding.id, room))?;
        writeln!(
            out,
            "<dt>replay<dd><code class=command>{}</code>",
            Text(&replay_command(finding, &self.status.session))
        )?;
        if !finding.output.trim().is_empty() {
            let output = Text(&finding.output);
            writeln!(out, "<dt>output<dd><details><summary>Standard error</summary><pre>\n{output}</pre></details>")?;
        }
        writeln!(out, "</dl></article>")
    }

    fn blocker(&self, out: &mut fmt::Formatter, it: &Explanation, number: usize, anchors: &Anchors) -> fmt::Result {
        let (place, function) = (self.place(&it.blocker.file, it.blocker.line, anchors), Text(&it.blocker.function));
        writeln!(
            out,
            "<article class=blocker id=b{number}><h3>{number}. {place} in {function} never goes {}</h3><dl>",
            Text(&it.blocker.side)
        )?;
        it.source.iter().try_for_each(|source| writeln!(out, "<dt>source<dd><code>{}</code>", Text(&brief(source))))?;
        writeln!(out, "<dt>hides<dd>{}", Text(&it.behind()))?;
        let colon = if it.detail.is_empty() { "" } else { ": " };
        writeln!(out, "<dt>cause<dd><b>{}</b>{colon}{}", it.blocker.cause.phrase(), Text(&it.detail))?;
        for spot in &it.related {
            let source = brief(spot.source.as_deref().unwrap_or(&spot.function));
            writeln!(out, "<dt>see<dd>{} <code>{}</code>", self.place(&spot.file, spot.line, anchors), Text(&source))?;
        }
        it.facts(&self.short).iter().try_for_each(|(label, value)| writeln!(out, "<dt>{label}<dd>{}", Text(value)))?;
        writeln!(out, "</dl></article>")
    }

    fn funnel(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let figures = &self.status.telemetry;
        writeln!(out, "<h2 id=funnel>Where the work went</h2>\n<div class=tables>")?;
        let mut steps: Vec<(&String, &u64)> = figures.funnel.iter().filter(|(_, number)| **number > 0).collect();
        steps.sort_by_key(|(name, _)| funnel_position(name));
        let most = figures.funnel.values().copied().max().unwrap_or(0);
        write!(out, "<table><tr><th>Goals and solutions<th>Count<th>")?;
        for (name, &number) in steps {
            let name = name.replace('_', " ");
            write!(out, "<tr><td>{}<td>{}<td>{}", Text(&name), count(number), bar(number, most))?;
        }
        write!(out, "</table>\n<table><tr><th>Technique<th>CPU<th>Proposed<th>Admitted")?;
        for (name, it) in figures.techniques.iter().filter(|(_, counts)| **counts != Default::default()) {
            let cells = [time(it.cpu_seconds.max(0.0)), count(it.proposed), count(it.admitted)].join("<td>");
            write!(out, "<tr><td>{}<td>{cells}", Text(name))?;
        }
        writeln!(out, "</table></div>")
    }
}

fn bar(part: u64, whole: u64) -> String {
    format!("<span class=bar><span style=\"width:{:.1}%\"></span></span>", 100.0 * part as f64 / whole.max(1) as f64)
}

/// `room` is the number of bytes that the page may still embed.
fn write_input(
    out: &mut fmt::Formatter,
    FindingInput { bytes, length, stored_length }: &FindingInput,
    id: &str,
    room: &mut usize,
) -> fmt::Result {
    write!(out, "<dt>input<dd>{}", counted(*length as u64, "byte"))?;
    if length < stored_length {
        write!(out, ", shrunk from {}", count(*stored_length as u64))?;
    }
    if *length <= MAX_EMBEDDED_BYTES.min(*room) {
        *room -= length;
        write!(out, " <a download=\"finding-{}\" href=\"data:application/octet-stream,", Text(id))?;
        bytes.iter().try_for_each(|byte| write!(out, "%{byte:02x}"))?;
        write!(out, "\">save</a>")?;
    }
    write!(out, "<pre>")?;
    for (row, offset) in bytes.chunks(BYTES_IN_A_ROW).zip((0..SHOWN_INPUT_BYTES).step_by(BYTES_IN_A_ROW)) {
        let digits: Vec<String> = row.iter().map(|byte| format!("{byte:02x}")).collect();
        let letters: String =
            row.iter().map(|&byte| if (b' '..=b'~').contains(&byte) { byte.into() } else { '.' }).collect();
        writeln!(out, "{offset:04x}  {:<1$} {2}", digits.join(" "), 3 * BYTES_IN_A_ROW, Text(&letters))?;
    }
    writeln!(out, "{}</pre>", if *length > SHOWN_INPUT_BYTES { "…" } else { "" })
}
