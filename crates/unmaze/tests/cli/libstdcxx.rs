//! The instrumented strings and streams behave as the library's, and keep hold of the input.

use crate::support::{Finished, Scratch, UNMAZE, program_source};
use std::fs::File;

#[test]
fn extractions_give_what_the_librarys_give() {
    let scratch = Scratch::default();
    let source = program_source("building/streams.cpp");
    let want = scratch.run(&scratch.build_plain(&source, &[]), &[]).expect_status(0).stdout;
    scratch.unmaze(&["c++", "-c", &source]).expect_status(0);
    for flag in ["-fuse-ld=bfd", "-fuse-ld=lld", "-static-libstdc++", "-Wl,--exclude-libs,ALL", "-fsanitize=address"] {
        scratch.unmaze(&["c++", "streams.o", flag]).expect_status(0);
        assert_eq!(scratch.run("./a.out", &[]).expect_status(0).stdout, want, "{flag}");
    }
}

/// Whether solving one path finds the number behind a line and a word, all read from `stream`.
fn finds_the_number(stream: &str, plain_library: &str) -> bool {
    let scratch = Scratch::default();
    let source = format!(
        "#include <cstdlib>\n#include <fstream>\n#include <iostream>\n#include <sstream>
        int main(int, char **argv) {{
          {stream};
          std::string line, word;
          unsigned number = 0;
          std::getline(in, line) >> word >> number;
          if (number * 2654435761u + line.substr(1)[0] * word[1] == 7319 * 2654435761u + 'b' * 'd') abort();
        }}"
    );
    scratch.write("read.cpp", source);
    scratch.write("input", "ab\ncd 1111\n");
    let mut build = scratch.command(UNMAZE);
    Finished::of(build.args(["c++", "-O1", "read.cpp"]).env("UNMAZE_PLAIN_LIBSTDCXX", plain_library)).expect_status(0);
    let path: &[&str] = if stream.contains("argv") { &["@@"] } else { &[] };
    scratch.unmaze(&[&["solve", "-i", "input", "-o", "solved", "--", "./a.out"], path].concat());
    let aborts = |input: &std::path::PathBuf| {
        Finished::of(scratch.command("./a.out").arg(input).stdin(File::open(input).unwrap())).aborted()
    };
    scratch.path("solved").exists() && scratch.files("solved").iter().any(aborts)
}

#[test]
fn the_input_is_followed_through_each_kind_of_stream() {
    for stream in [
        "std::ios::sync_with_stdio(false); std::istream &in = std::cin",
        "std::istream &in = std::cin",
        "std::ifstream in(argv[1])",
        "std::stringstream in; in << std::ifstream(argv[1]).rdbuf()",
    ] {
        assert!(finds_the_number(stream, ""), "{stream}");
    }
}

#[test]
fn with_the_plain_library_it_is_lost() {
    assert!(!finds_the_number("std::ifstream in(argv[1])", "1"));
}
