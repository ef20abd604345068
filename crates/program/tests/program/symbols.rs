//! Addresses become functions and lines.

use crate::clang;
use std::{path::Path, process::Command};
use unmaze_program::{Origin, SourceFrame, Symbolizer};

/// Prints the file address of a call inside an inlined function.
const SOURCE: &str = r#"#include <stdio.h>
extern char __ehdr_start;
__attribute__((noinline)) void show() { printf("%td", (char *)__builtin_return_address(0) - 1 - &__ehdr_start); }
static inline void inner() { show(); }
namespace outer { __attribute__((noinline)) int call(int n) { inner(); return n + 1; } }
int main(int argc, char **) { return outer::call(argc) - 2; }
"#;

fn frames_with(flag: &str) -> Vec<SourceFrame> {
    let folder = tempfile::tempdir().unwrap();
    let path = clang(folder.path(), "a.cpp", SOURCE, &["-O2", "-pie", "-fPIE", flag]);
    let address = String::from_utf8(Command::new(&path).output().unwrap().stdout).unwrap().parse().unwrap();
    Symbolizer::default().resolve(&path, address)
}

fn summary(frames: &[SourceFrame]) -> Vec<(Option<&str>, Option<u32>, Origin)> {
    frames.iter().map(|frame| (frame.function.as_deref(), frame.line, frame.origin)).collect()
}

#[test]
fn inlined_calls_are_frames() {
    let frames = frames_with("-gline-tables-only");
    let expected = [(Some("inner"), Some(4), Origin::Project), (Some("outer::call(int)"), Some(5), Origin::Project)];
    assert_eq!(summary(&frames), expected);
    assert!(frames[0].file.as_ref().unwrap().ends_with("/a.cpp"));
}

#[test]
fn without_lines_the_symbol_table_names_the_function() {
    assert_eq!(summary(&frames_with("-g0")), [(Some("outer::call(int)"), None, Origin::Project)]);
}

#[test]
fn a_missing_object_still_gives_a_frame() {
    let frames = Symbolizer::default().resolve(Path::new("/nowhere/libc.so.6"), 1);
    assert_eq!(summary(&frames), [(None, None, Origin::System)]);
}
