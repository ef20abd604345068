//! `unmaze why` and `unmaze report`.

mod formats;
mod why;

use crate::support::{Scratch, program_source};
use std::fs;

/// Runs a short campaign in `out`, on the folder `seeds`, that solves nothing.
fn fuzz(scratch: &Scratch, program: &str, status: i32) {
    let flags = "fuzz -i seeds -o out --jobs 1 --seed 1 --runs 400 --without concolic,compare,dictionary,strings --";
    scratch.unmaze(&flags.split(' ').chain([program]).collect::<Vec<_>>()).expect_status(status);
}

/// A copy of `gates.c`, with its campaign.
struct Gates {
    scratch: Scratch,
    source: String,
}

impl Gates {
    fn new(level: &str) -> Self {
        let (scratch, source) = (Scratch::default(), fs::read_to_string(program_source("why/gates.c")).unwrap());
        scratch.write("foreign.c", "int foreign_negate(int value) { return -value; }");
        scratch.build_plain("foreign.c", &["-c"]);
        scratch.write("seeds/one", [b'a'; 40]);
        let gates = Self { scratch, source };
        gates.build(level);
        fuzz(&gates.scratch, "./gates", 0);
        gates
    }

    fn build(&self, level: &str) {
        self.scratch.write("gates.c", &self.source);
        self.scratch.build("gates.c", &[level, "-fsanitize=fuzzer", "foreign.plain"]);
    }

    fn line(&self, name: &str) -> usize {
        self.source.lines().position(|line| line.contains(&format!("@{name} "))).unwrap() + 1
    }

    fn place(&self, name: &str) -> String {
        format!("gates.c:{}", self.line(name))
    }
}
