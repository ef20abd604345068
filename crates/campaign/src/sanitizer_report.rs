//! Reads the text that a sanitizer prints. Its frames are objects and offsets, as the runner's options ask.

use std::ops::Range;

/// The summary of a report of leaks.
pub const LEAK: &str = "leak";
/// The summaries of a request for more memory than there is, or than is allowed.
const EXCESSES: [&str; 6] = [
    "allocation-size-too-big",
    "out-of-memory",
    "calloc-overflow",
    "reallocarray-overflow",
    "pvalloc-overflow",
    "rss-limit-exceeded",
];
/// ThreadSanitizer names some faults in several words.
const IN_WORDS: [(&str, &str); 6] = [
    ("data race", "data-race"),
    ("thread leak", "thread-leak"),
    ("double lock", "double-lock"),
    ("unlock of", "bad-unlock"),
    ("destroy of", "locked-mutex-destroyed"),
    ("use of an invalid mutex", "invalid-mutex"),
];
/// A stack in a report is cut after this many frames.
const SHOWN_FRAMES: usize = 24;

/// An ELF object's name, and an address in it.
pub type Place<'a> = (&'a str, u64);

/// The word after the tool's name in the last summary line.
pub fn summary(text: &str) -> Option<&str> {
    let after_tool = |line| {
        let (tool, rest) = str::strip_prefix(line, "SUMMARY: ")?.split_once(": ")?;
        (tool.ends_with("Sanitizer") || tool == "libFuzzer" && rest.starts_with("out-of-memory")).then_some(rest)
    };
    let summary = text.lines().rev().find_map(after_tool)?;
    // A leak's summary starts with its size.
    if summary.contains(" leaked in ") {
        return Some(LEAK);
    }
    let in_words = IN_WORDS.iter().find(|(words, _)| summary.starts_with(words));
    in_words.map(|&(_, name)| name).or_else(|| summary.split_whitespace().next())
}

pub fn is_excess_of_memory(summary: &str) -> bool {
    EXCESSES.contains(&summary)
}

pub fn is_write(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("WRITE of size") || line.contains("caused by a WRITE memory access"))
}

pub fn is_near_null(text: &str) -> bool {
    text.contains("address points to the zero page")
}

/// Whether it would say more if the stacks of allocations had been kept.
pub fn tells_of_allocation(text: &str) -> bool {
    text.contains("allocated by thread")
}

/// LeakSanitizer must stop the threads with `ptrace`, which a debugger or a sandbox can forbid.
pub fn has_failed_to_check(text: &str) -> bool {
    text.contains("LeakSanitizer has encountered a fatal error")
}

/// The first `(OBJECT+0xOFFSET)` of a line, and where it stands.
fn place_in(line: &str) -> Option<(Range<usize>, Place<'_>)> {
    let (start, plus) = (line.find('(')?, line.find("+0x")?);
    let digits = line[plus + 3..].split_once(')')?.0;
    let place = (line.get(start + 1..plus)?, u64::from_str_radix(digits, 16).ok()?);
    Some((start..plus + digits.len() + 4, place))
}

fn frame_number(line: &str) -> Option<usize> {
    line.trim_start().strip_prefix('#')?.split_once(" 0x")?.0.parse().ok()
}

/// Each stack, with the line above it.
fn stacks(text: &str) -> Vec<(&str, Vec<Place<'_>>)> {
    let (mut stacks, mut heading) = (Vec::<(_, Vec<_>)>::new(), "");
    for line in text.lines() {
        match frame_number(line) {
            None => heading = line,
            Some(number) => {
                stacks.extend((number == 0).then_some((heading, Vec::new())));
                stacks.last_mut().into_iter().for_each(|(_, stack)| stack.extend(place_in(line).map(|it| it.1)));
            }
        }
    }
    // A sanitizer that names frames itself repeats an address for each call that is inlined there.
    stacks.iter_mut().for_each(|(_, stack)| stack.dedup());
    stacks
}

/// Where the fault was.
pub fn first_stack(text: &str) -> Vec<Place<'_>> {
    stacks(text).into_iter().next().map(|(_, stack)| stack).unwrap_or_default()
}

/// Where the blocks were allocated that nothing points to. If they only point to one another, those of all.
pub fn leaked_stacks(text: &str) -> Vec<Vec<Place<'_>>> {
    let (direct, others): (Vec<_>, Vec<_>) = stacks(text).into_iter().partition(|it| it.0.starts_with("Direct leak"));
    if direct.is_empty() { others } else { direct }.into_iter().map(|(_, stack)| stack).collect()
}

/// The text with each place of a report replaced by what `name` gives for it, innermost first.
pub fn with_names(text: &str, name: impl Fn(Place) -> Vec<String>) -> String {
    let mut named = String::new();
    for line in text.lines() {
        let number = frame_number(line);
        let place = place_in(line).filter(|_| number.is_some() || line.starts_with("SUMMARY: "));
        match (number, place) {
            (Some(SHOWN_FRAMES), _) => named += "    ...\n",
            (Some(SHOWN_FRAMES..), _) => {}
            (Some(number), Some((_, place))) => {
                named.extend(name(place).iter().map(|name| format!("    #{number} {name}\n")));
            }
            (None, Some((extent, place))) => {
                named += &format!("{}in {}\n", &line[..extent.start], name(place).first().map_or("", String::as_str));
            }
            (_, None) => named.extend([line, "\n"]),
        }
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEAKS: &str = "==1==ERROR: LeakSanitizer: detected memory leaks\n\n\
        Direct leak of 7 byte(s) in 1 object(s) allocated from:\n    #0 0x55 (/a b/#1 (deleted)+0x10)\n    #1 0x56 (/c.so+0x2f)\n\n\
        Indirect leak of 4 byte(s) in 1 object(s) allocated from:\n    #0 0x57 (/c.so+0x30)\n\n\
        SUMMARY: AddressSanitizer: 11 byte(s) leaked in 2 allocation(s).\n";

    #[test]
    fn a_sanitizer_names_the_fault() {
        let report = "==1==ERROR: ...\nSUMMARY: AddressSanitizer: heap-buffer-overflow a.c:3 in f\nShadow bytes";
        assert_eq!(summary(report), Some("heap-buffer-overflow"));
        assert_eq!(summary(LEAKS), Some(LEAK));
        assert_eq!(summary("SUMMARY: all is well\nSUMMARY: libFuzzer: deadly signal"), None);
    }

    #[test]
    fn direct_leaks_hide_the_others() {
        assert_eq!(leaked_stacks(LEAKS), [[("/a b/#1 (deleted)", 0x10), ("/c.so", 0x2f)]]);
        assert_eq!(leaked_stacks(&LEAKS.replace("Direct", "Indirect")).len(), 2);
    }

    #[test]
    fn only_places_are_named_whatever_the_program_has_printed() {
        let text = "+0x1) (\n#0 0x1 +0x2)(é\nsaid (x+0x1)\n  #3 0x9 (x+0xa)\nSUMMARY: ASanitizer: SEGV (x+0xb) (Id: 7)";
        let named = with_names(text, |(object, address)| vec![format!("{object}:{address}"), "outer".into()]);
        let expected =
            "+0x1) (\n#0 0x1 +0x2)(é\nsaid (x+0x1)\n    #3 x:10\n    #3 outer\nSUMMARY: ASanitizer: SEGV in x:11\n";
        assert_eq!(named, expected);
    }
}
