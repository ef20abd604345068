//! The result of a triage, as Markdown that can go into a bug report and as JSON.

use crate::{counted, finding::own_part, headline, invoked_command};
use serde::Serialize;
use std::fmt::Write;
use unmaze_case::{Reproducer, earlier};
use unmaze_store::{Finding, Severity, StackFrame};

/// Inputs of up to this many bytes in all stand in the text, as commands that make them.
const MOST_INLINE_BYTES: usize = 4096;
const MOST_LISTED_INPUTS: usize = 100;
const SHOWN_FRAMES: usize = 24;

#[derive(Serialize)]
pub struct TriageReport {
    pub format: &'static str,
    pub version: u32,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// How many files there were.
    pub inputs: usize,
    /// The most severe first.
    pub groups: Vec<TriageGroup>,
    pub passed: Vec<String>,
    pub unreadable: Vec<String>,
    pub not_run: usize,
    /// Source files under this folder are named from there.
    #[serde(skip)]
    pub root: String,
}

#[derive(Serialize)]
pub struct TriageGroup {
    pub id: String,
    pub kind: String,
    pub severity: Severity,
    pub summary: String,
    pub title: String,
    pub signal: Option<i32>,
    pub stack: Vec<StackFrame>,
    pub output: String,
    /// The path of the small input, and of the file that it was made from.
    pub input: String,
    pub original: String,
    pub bytes: usize,
    pub earlier_inputs: usize,
    pub minimal: bool,
    pub replay: String,
    pub count: usize,
    pub inputs: Vec<String>,
    #[serde(skip)]
    pub reproducer: Reproducer,
    #[serde(skip)]
    pub direct: DirectRun,
}

/// How to see a fault with the program alone.
#[derive(Default)]
pub struct DirectRun {
    /// The names for the earlier inputs and then for the input. None if they are too many to list.
    pub files: Vec<String>,
    /// The program, and arguments that name those.
    pub words: Vec<String>,
    pub reads_standard_input: bool,
}

impl DirectRun {
    pub const MOST_EARLIER_INPUTS: usize = 16;
}

impl TriageGroup {
    /// `finding.input` is where the reproducer has been written.
    pub fn new(finding: Finding, reproducer: Reproducer, replay: String, inputs: Vec<String>) -> Self {
        let title = headline(&finding);
        let Finding { id, kind, summary, signal, stack, output, input, evidence, .. } = finding;
        let (bytes, earlier_inputs, count) = (reproducer.case.bytes.len(), reproducer.earlier.len(), inputs.len());
        let (severity, original, minimal) = (evidence.severity, String::new(), false);
        Self {
            id,
            kind,
            severity,
            summary,
            title,
            signal,
            stack,
            output,
            input,
            original,
            bytes,
            earlier_inputs,
            minimal,
            replay,
            count,
            inputs,
            reproducer,
            direct: DirectRun::default(),
        }
    }

    /// Shell commands that make its files, and run the program on them.
    fn script(&self) -> Option<String> {
        let (Reproducer { earlier, case }, DirectRun { files, words, .. }) = (&self.reproducer, &self.direct);
        let (name, line) = (files.last()?, |words: &[String]| invoked_command(words, &Default::default()));
        let contents = earlier.iter().chain([&case.bytes]);
        let making: String = if contents.clone().map(Vec::len).sum::<usize>() <= MOST_INLINE_BYTES {
            contents.zip(files).map(|(bytes, name)| printf(bytes, name)).collect()
        } else {
            let paths = (0..earlier.len()).map(|number| earlier::file_for(self.input.as_ref(), number));
            let paths = paths.map(|path| path.to_string_lossy().into_owned()).chain([self.input.clone()]);
            paths.zip(files).map(|(path, name)| line(&["cp".into(), path, name.clone()]) + "\n").collect()
        };
        let redirection = if self.direct.reads_standard_input { format!(" < {name}") } else { String::new() };
        // Words of its own stand in the line that follows.
        Some(if case.invocation.is_plain() { making + &line(words) + &redirection } else { making })
    }
}

impl TriageReport {
    pub const FORMAT: &str = "unmaze triage";
    pub const VERSION: u32 = 1;

    /// How many inputs fail, in how many ways.
    pub fn sentence(&self) -> String {
        let failing: usize = self.groups.iter().map(|group| group.count).sum();
        let (inputs, groups) = (counted(self.inputs as u64, "input"), counted(self.groups.len() as u64, "group"));
        format!("{failing} of {inputs} failed, in {groups}")
    }

    /// A line for each group. It is the target's text, as it is.
    pub fn table(&self) -> String {
        let row = |it: &TriageGroup| {
            let (id, severity, title) = (&it.id, it.severity.name(), self.short(&it.title));
            format!("{id:<12}{severity:<8}{:>6}  {}: {title}\n", it.count, it.kind)
        };
        let heading = format!("{:<12}{:<8}{:>6}  finding\n", "id", "", "inputs");
        if self.groups.is_empty() {
            String::new()
        } else {
            self.groups.iter().map(row).fold(heading, |all, row| all + &row)
        }
    }

    /// A table of the groups, and then the report of each.
    pub fn markdown(&self) -> String {
        let command = invoked_command(&self.command, &Default::default());
        let mut text = format!("# Triage of {}\n\n{}.\n", plain(&command), self.sentence());
        if !self.groups.is_empty() {
            text += "\n| Id | Severity | Kind | Finding | Inputs |\n|---|---|---|---|--:|\n";
        }
        for it in &self.groups {
            let (severity, title) = (it.severity.name(), plain(&self.short(&it.title)));
            _ = writeln!(text, "| {} | {severity} | {} | {title} | {} |", it.id, it.kind, it.count);
        }
        text.extend(self.groups.iter().map(|group| format!("\n{}", self.bug_report(group, 2))));
        for (heading, paths) in [("Inputs that did not fail", &self.passed), ("Unreadable inputs", &self.unreadable)] {
            text.extend((!paths.is_empty()).then(|| format!("\n## {heading}\n\n")));
            text.extend(paths.iter().take(MOST_LISTED_INPUTS).map(|path| format!("- {}\n", plain(path))));
            if let more @ 1.. = paths.len().saturating_sub(MOST_LISTED_INPUTS) {
                _ = writeln!(text, "- and {more} more, which triage.json lists");
            }
        }
        text
    }

    /// All about one group, under a heading of this level.
    pub fn bug_report(&self, group: &TriageGroup, level: usize) -> String {
        let (hashes, Reproducer { earlier, case }) = ("#".repeat(level), &group.reproducer);
        let mut text = format!("{hashes} {}\n\n", plain(&self.short(&group.title)));
        _ = writeln!(text, "- Kind: {}, of {} severity", group.kind, group.severity.name());
        _ = writeln!(text, "- Id: {}, shown by {}", group.id, counted(group.count as u64, "input"));
        let alike = self.groups.iter().filter(|other| other.title == group.title && other.id != group.id);
        if let ids @ [_, ..] = &alike.map(|other| other.id.as_str()).collect::<Vec<_>>()[..] {
            _ = writeln!(
                text,
                "- The same place fails under other callers, perhaps by the same bug: {}",
                ids.join(", ")
            );
        }
        let (size, state) = (counted(group.bytes as u64, "byte"), if group.minimal { "minimised" } else { "made" });
        _ = writeln!(text, "- Input: {}, {size}, {state} from {}", plain(&group.input), plain(&group.original));
        if !earlier.is_empty() {
            let (folder, count) = (earlier::folder_for(group.input.as_ref()), counted(earlier.len() as u64, "input"));
            _ = writeln!(text, "- The same process must first run the {count} in {}", plain(&folder.to_string_lossy()));
        }
        _ = write!(text, "\n{hashes}# To reproduce\n\n{}", fenced("sh", &group.replay));
        if let Some(script) = group.script() {
            _ = write!(text, "\nWithout unmaze:\n\n{}", fenced("sh", &script));
        }
        if case.invocation.changes_command() {
            _ = write!(text, "\nIt runs as:\n\n{}", fenced("sh", &invoked_command(&self.command, &case.invocation)));
        }
        let frames = own_part(&group.stack).iter().take(SHOWN_FRAMES).enumerate();
        let stack: String = frames.map(|(number, frame)| format!("#{number:<2} {frame}\n")).collect();
        // The map of shadow memory is long, and says little to a maintainer.
        let output = group.output.split("Shadow bytes around").next().unwrap_or_default();
        for (heading, body) in [("Stack", stack.as_str()), ("Output", output.trim_matches('\n'))] {
            if !body.trim().is_empty() {
                _ = write!(text, "\n{hashes}# {heading}\n\n{}", fenced("", &self.short(body)));
            }
        }
        text
    }

    fn short(&self, text: &str) -> String {
        if self.root.len() > 1 { text.replace(&format!(" {}/", self.root), " ") } else { text.into() }
    }
}

/// A command that writes these bytes to a file.
fn printf(bytes: &[u8], name: &str) -> String {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && !b"'\\%-".contains(&byte);
    let letter = |&byte: &u8| if is_plain(byte) { char::from(byte).into() } else { format!("\\{byte:03o}") };
    format!("printf '{}' > {name}\n", bytes.iter().map(letter).collect::<String>())
}

/// Whether a terminal would act on a letter, or an editor reorder the text for it.
fn is_unsafe(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text that stays text in a heading, a list or a table.
fn plain(text: &str) -> String {
    let (mut escaped, letters): (_, Vec<_>) = (String::new(), text.chars().collect());
    let is_word = |at: usize| letters.get(at).is_some_and(|letter| letter.is_alphanumeric());
    for (at, &letter) in letters.iter().enumerate() {
        match letter {
            '_' if is_word(at.wrapping_sub(1)) && is_word(at + 1) => escaped.push(letter),
            _ if "\\`*_[]<>|~&#!$".contains(letter) => escaped.extend(['\\', letter]),
            _ if is_unsafe(letter) => escaped.extend(letter.escape_default()),
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// A block of code that its content cannot end.
fn fenced(language: &str, body: &str) -> String {
    let longest = body.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let (fence, mut shown) = ("`".repeat(longest.max(2) + 1), String::new());
    for letter in body.trim_end_matches('\n').chars() {
        if is_unsafe(letter) && !"\n\t".contains(letter) {
            shown.extend(letter.escape_default())
        } else {
            shown.push(letter)
        }
    }
    format!("{fence}{language}\n{shown}\n{fence}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_targets_text_stays_text() {
        assert_eq!(plain("a_b(<i>, _x|[y](z))\n"), r"a_b(\<i\>, \_x\|\[y\](z))\n");
        assert_eq!(fenced("", "````\n# \x1b[2J\n"), "`````\n````\n# \\u{1b}[2J\n`````\n");
        assert_eq!(printf(b"-a'%\\\n\xff1", "input"), "printf '\\055a\\047\\045\\134\\012\\3771' > input\n");
    }
}
