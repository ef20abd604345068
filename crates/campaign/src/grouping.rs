//! Tells which faults are one bug, within a build and across builds.

use std::collections::BTreeMap;
use unmaze_store::{Finding, StackFrame};

pub const STACK_OVERFLOW: &str = "stack-overflow";
/// How many of the program's own frames tell one crash from another.
const GROUPING_FRAMES: usize = 3;
/// What calls this is an engine's or a wrapper's code, which differs between builds of one harness.
const HARNESS_ENTRY: &str = "LLVMFuzzerTestOneInput";

/// Gives a finding the signature of its group in this build, and an id that has no line in it.
pub fn identify(finding: Finding) -> Finding {
    let frames = own_frames(&finding.stack);
    let names: Vec<_> = frames.iter().take(GROUPING_FRAMES).map(|frame| bare_name(&frame.function)).collect();
    let (kind, signal) = (finding.kind.as_str(), finding.signal.unwrap_or(0));
    let (lasting, line) = match kind {
        // How long a loop takes is up to the input.
        Finding::TIMEOUT | Finding::SLOW => (format!("{} {}", Finding::TIMEOUT, top_function(&finding)), None),
        Finding::OOM => (format!("{kind} {}", top_function(&finding)), None),
        _ if finding.summary == STACK_OVERFLOW => {
            (format!("{kind} {signal} {STACK_OVERFLOW} {}", recursion(&finding.stack)), None)
        }
        _ => (format!("{kind} {signal} {}", names.join(" < ")), frames.first().map(|frame| frame.line)),
    };
    let id = blake3::Hasher::new().update(lasting.as_bytes()).update(class(&finding).as_bytes()).finalize();
    Finding { id: id.to_hex()[..8].into(), signature: format!("{lasting}\n{}", line.unwrap_or(0)), ..finding }
}

/// Whether what a finding's input shows in another build is still that finding.
pub fn is_same_bug(old: &Finding, new: &Finding) -> bool {
    let is_stall = |it: &Finding| it.is_hang() || it.kind == Finding::OOM;
    let is_crash = |it: &Finding| [Finding::CRASH, Finding::SANITIZER].contains(&it.kind.as_str());
    let has_frame = |one: &Finding, other: &Finding| {
        one.stack.iter().any(|frame| bare_name(&frame.function) == top_function(other))
    };
    match old.kind == new.kind || old.is_hang() && new.is_hang() {
        _ if old.base_id() == new.id => true,
        // The place of a loop is sampled, and may be a function that it calls.
        true if is_stall(old) => has_frame(old, new) || has_frame(new, old),
        // Most programs allocate through a function of their own.
        true if old.kind == Finding::LEAK => own_names(old).take(2).eq(own_names(new).take(2)),
        true => top_function(old) == top_function(new) && class(old) == class(new) && old.signal == new.signal,
        false => top_function(old) == top_function(new) && is_crash(old) && is_crash(new),
    }
}

/// What sets a sanitizer's finding apart from others in its function. Where a stray access lands is chance.
fn class(finding: &Finding) -> &str {
    const STRAY: [&str; 6] = ["SEGV", "BUS", "unknown-crash", "use-after-poison", "container-overflow", STACK_OVERFLOW];
    let summary = finding.summary.as_str();
    let is_stray = STRAY.contains(&summary) || summary.contains("-buffer-");
    if finding.kind == Finding::SANITIZER && !is_stray { summary } else { "" }
}

fn top_function(finding: &Finding) -> &str {
    own_names(finding).next().unwrap_or_default()
}

fn own_names(finding: &Finding) -> impl Iterator<Item = &str> {
    own_frames(&finding.stack).into_iter().map(|frame| bare_name(&frame.function))
}

/// The frames in the project, innermost first, without the calls between a function's outermost and innermost one.
fn own_frames(stack: &[StackFrame]) -> Vec<&StackFrame> {
    let end = stack.iter().position(|frame| frame.function == HARNESS_ENTRY).map_or(stack.len(), |entry| entry + 1);
    let has_own = stack.iter().any(|frame| frame.in_project);
    let mut folded: Vec<&StackFrame> = Vec::new();
    for frame in stack[..end].iter().rev().filter(|frame| frame.in_project || !has_own) {
        let is_same = |outer: &&StackFrame| (&outer.function, &outer.file) == (&frame.function, &frame.file);
        folded.truncate(folded.iter().position(is_same).unwrap_or(folded.len()));
        folded.push(frame);
    }
    folded.reverse();
    folded
}

/// Where a stack ends is chance, so an overflow is known by the first, by name, of the functions that fill it.
fn recursion(stack: &[StackFrame]) -> &str {
    let mut counts = BTreeMap::<&str, usize>::new();
    let own = stack.iter().filter(|frame| frame.in_project);
    own.for_each(|frame| *counts.entry(bare_name(&frame.function)).or_default() += 1);
    let most = counts.values().copied().max().unwrap_or(0);
    counts.into_iter().find(|&(_, count)| count * 2 > most).map_or("", |(function, _)| function)
}

/// Without its scope, template arguments and parameters, which line tables lack for an inlined function.
fn bare_name(function: &str) -> &str {
    let (mut depth, mut name) = (0usize, 0..0);
    for (at, letter) in function.char_indices() {
        match letter {
            _ if depth == 0 && &function[name.clone()] == "operator" && !letter.is_alphanumeric() && letter != '_' => {
                break;
            }
            '(' | '<' | '{' | '[' => depth += 1,
            ')' | '>' | '}' | ']' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            // Qualifiers follow the parameters, and a compiler's suffixes a dot.
            ' ' if function[..at].ends_with(')') && !function[at..].contains("::") => break,
            '.' => break,
            ':' | ' ' | '*' | '&' => name = at + 1..at + 1,
            _ => name.end = at + letter.len_utf8(),
        }
    }
    if name.is_empty() { function } else { &function[name] }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first frame of the project has the line that is given.
    fn finding(summary: &str, functions: &str, line: u32) -> Finding {
        let frame = |function: &str| StackFrame {
            function: function.into(),
            line,
            in_project: function != "abort",
            ..StackFrame::default()
        };
        let (kind, stack) = (Finding::SANITIZER.into(), functions.split(' ').map(frame).collect());
        identify(Finding { kind, summary: summary.into(), stack, ..Finding::default() })
    }

    #[test]
    fn grouping_skips_the_system_and_folds_recursion() {
        let signature = |functions| finding("SEGV", functions, 7).signature;
        assert_eq!(signature("abort check walk walk walk parse main"), "sanitizer 0 check < walk < parse\n7");
        assert_eq!(signature("check value list value map value main"), signature("check value main"));
        assert_eq!(signature("f LLVMFuzzerTestOneInput run main"), signature("f LLVMFuzzerTestOneInput"));
        let overflow = |functions| finding(STACK_OVERFLOW, functions, 1).id;
        assert_eq!(overflow("leaf b a b a b a b"), overflow("a b a b a b a"));
    }

    #[test]
    fn an_id_survives_moved_lines_and_a_bug_other_callers() {
        let old = finding("heap-buffer-overflow", "copy parse main", 10);
        let moved = finding("SEGV", "copy parse main", 20);
        assert!(old.id == moved.id && old.signature != moved.signature);
        assert!(is_same_bug(&old, &finding("SEGV", "copy helper parse", 10)));
        assert!(!is_same_bug(&old, &finding("heap-use-after-free", "copy parse main", 10)));
        assert!(!is_same_bug(&old, &finding("heap-buffer-overflow", "finish parse main", 10)));
    }

    #[test]
    fn a_name_is_the_same_inlined_or_not() {
        for (full, bare) in [
            ("png_read_row", "png_read_row"),
            ("inflate.part.0", "inflate"),
            ("json::Parser<std::pair<a, b> >::value(int (*)(char), a::b const&) const &", "value"),
            ("unsigned int const* (anonymous namespace)::read<int>(char const*)", "read"),
            ("Buffer::operator<(Buffer const&) const", "operator"),
            ("operator[]", "operator"),
            ("a::operator_table()", "operator_table"),
            ("a::~a()", "~a"),
            ("(?)", "(?)"),
        ] {
            assert_eq!(bare_name(full), bare);
        }
    }
}
