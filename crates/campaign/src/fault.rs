//! Describes one crash, hang or excess of memory, and says which others are the same.

use std::collections::BTreeMap;
use unmaze_abi::control::Hit;
use unmaze_program::{EdgeIndex, Origin, Program, Symbolizer};
use unmaze_runner::{Crash, Outcome, signal_name};
use unmaze_search::Coverage;
use unmaze_store::{Finding, StackFrame};

/// How many of the program's own frames tell one crash from another.
const GROUPING_FRAMES: usize = 3;
const MAX_OUTPUT_BYTES: usize = 16 << 10;
const STACK_OVERFLOW: &str = "stack-overflow";

/// What it takes to put faults into words.
pub struct Describer<'a> {
    pub program: &'a Program,
    pub symbolizer: &'a Symbolizer,
    /// What inputs that end well have covered, if that is known.
    pub coverage: Option<&'a Coverage>,
}

impl Describer<'_> {
    /// The fault of a run that printed `stderr`, or None if it had none. Only the fields that the
    /// run decides are set, and the id is the one to give it if that is not taken.
    pub fn describe(&self, outcome: &Outcome, hits: &[Hit], stderr: &[u8]) -> Option<Finding> {
        let output = String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(MAX_OUTPUT_BYTES)..]).into_owned();
        let mut finding = match outcome {
            Outcome::Crashed(crash) => self.crash(crash, &output),
            Outcome::TimedOut => self.stall(Finding::TIMEOUT, "ran past its time limit", hits),
            Outcome::OutOfMemory => self.stall("oom", "used more than its memory limit", hits),
            Outcome::Finished | Outcome::Rejected | Outcome::Exited(_) => return None,
        };
        // Without its lines, the signature is the same after an edit elsewhere in the file.
        let lasting = finding.signature.split('\n').next().unwrap_or_default();
        finding.id = blake3::hash(lasting.as_bytes()).to_hex()[..8].into();
        Some(Finding { output, ..finding })
    }

    fn crash(&self, crash: &Crash, output: &str) -> Finding {
        let (mut stack, mut is_in_sanitizer) = (Vec::new(), false);
        for frame in &crash.frames {
            for source in self.symbolizer.resolve(&frame.object, frame.address) {
                is_in_sanitizer |= source.origin == Origin::Sanitizer;
                if !matches!(source.origin, Origin::Runtime | Origin::Sanitizer) {
                    stack.push(StackFrame {
                        function: source.function.unwrap_or_else(|| format!("{:#x}", frame.address)),
                        file: source.file.unwrap_or_else(|| frame.object.to_string_lossy().into_owned()),
                        line: source.line.unwrap_or(0),
                        column: source.column.unwrap_or(0),
                        in_project: source.origin == Origin::Project,
                    });
                }
            }
        }
        let report = sanitizer_summary(output).filter(|_| is_in_sanitizer || crash.frames.is_empty());
        let summary = match report {
            Some(report) => report.into(),
            None if crash.is_stack_overflow => STACK_OVERFLOW.into(),
            None => signal_name(crash.signal),
        };
        let kind = if is_in_sanitizer || report.is_some() { "sanitizer" } else { "crash" };
        let place = if summary == STACK_OVERFLOW { recursion(&stack) } else { top_frames(&stack) };
        let signature = format!("{kind} {} {place}", crash.signal);
        Finding { kind: kind.into(), summary, signal: Some(crash.signal), stack, signature, ..Finding::default() }
    }

    /// A run that is killed leaves no stack, so its place is that of its hottest edge. One that no
    /// good input takes goes first.
    fn stall(&self, kind: &str, summary: &str, hits: &[Hit]) -> Finding {
        let is_new = |hit: &Hit| self.coverage.is_some_and(|coverage| !coverage.is_covered(hit.edge()));
        let hottest = hits.iter().max_by_key(|hit| (is_new(hit) && hit.count() > 1, hit.count(), is_new(hit)));
        let frame = hottest.and_then(|hit| self.program.edge(EdgeIndex(hit.edge()))).map(|edge| {
            let location = edge.location().or_else(|| edge.function.location());
            let (file, line, column) = location.map_or(("", 0, 0), |at| (at.file, at.line, at.column));
            StackFrame { function: edge.function.name(), file: file.into(), line, column, in_project: true }
        });
        let signature = format!("{kind} {}", frame.as_ref().map_or("", |frame| &frame.function));
        let stack = frame.into_iter().collect();
        Finding { kind: kind.into(), summary: summary.into(), stack, signature, ..Finding::default() }
    }
}

/// The innermost functions of the program, with direct recursion folded, and then the line in the first.
fn top_frames(stack: &[StackFrame]) -> String {
    let has_own = stack.iter().any(|frame| frame.in_project);
    let mut frames: Vec<_> = stack.iter().filter(|frame| frame.in_project || !has_own).collect();
    frames.dedup_by_key(|frame| &frame.function);
    let functions: Vec<_> = frames.iter().take(GROUPING_FRAMES).map(|frame| frame.function.as_str()).collect();
    format!("{}\n{}", functions.join(" < "), frames.first().map_or(0, |frame| frame.line))
}

/// Where a stack ends is chance, so an overflow is known by the first, by name, of the functions that fill it.
fn recursion(stack: &[StackFrame]) -> String {
    let mut counts = BTreeMap::<&str, usize>::new();
    stack.iter().filter(|frame| frame.in_project).for_each(|frame| *counts.entry(&frame.function).or_default() += 1);
    let most = counts.values().copied().max().unwrap_or(0);
    let function = counts.into_iter().find(|&(_, count)| count * 2 > most).map_or("", |(function, _)| function);
    format!("{STACK_OVERFLOW} {function}")
}

/// The word after the tool's name in a sanitizer's last summary line.
fn sanitizer_summary(output: &str) -> Option<&str> {
    let summary = output.lines().rev().find_map(|line| line.strip_prefix("SUMMARY: ")?.split_once("Sanitizer: "))?.1;
    // A leak's summary starts with its size.
    if summary.contains(" leaked in ") { Some("leak") } else { summary.split_whitespace().next() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stack(functions: &str) -> Vec<StackFrame> {
        let frame = |(function, line): (&str, u32)| StackFrame {
            function: function.into(),
            line,
            in_project: function != "abort",
            ..StackFrame::default()
        };
        functions.split(' ').zip(1..).map(frame).collect()
    }

    #[test]
    fn grouping_skips_the_system_and_folds_recursion() {
        assert_eq!(top_frames(&stack("abort check walk walk walk parse main")), "check < walk < parse\n2");
        assert_eq!(recursion(&stack("leaf b a b a b a b")), recursion(&stack("a b a b a b a")));
    }

    #[test]
    fn a_sanitizer_names_the_fault() {
        let report = "==1==ERROR: ...\nSUMMARY: AddressSanitizer: heap-buffer-overflow a.c:3 in f\nShadow bytes";
        assert_eq!(sanitizer_summary(report), Some("heap-buffer-overflow"));
        assert_eq!(sanitizer_summary("SUMMARY: all is well"), None);
    }
}
