//! Harnesses as they are, runs in CI, and campaigns that are large.

mod afl;
mod beside;
mod building;
mod doctor;
mod driven;
mod large;
mod pull_requests;

use crate::support::{Finished, Scratch, UNMAZE};

/// Builds `./NAME` from the statements of a harness, which has `data` and `size`.
fn harness(scratch: &Scratch, name: &str, statements: &str, flags: &[&str]) {
    let source = format!(
        "#include <stdint.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\nvolatile int sink;
        int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {{\n{statements}\nreturn 0; }}"
    );
    scratch.write(&format!("{name}.c"), source);
    scratch
        .unmaze(&[&["cc", "-O1", "-fsanitize=fuzzer", &format!("{name}.c"), "-o", name], flags].concat())
        .expect_status(0);
}

fn unmaze(scratch: &Scratch, line: &str) -> Finished {
    Finished::of(scratch.command(UNMAZE).args(line.split_whitespace()))
}

/// A repeatable campaign.
fn fuzz(scratch: &Scratch, line: &str) -> Finished {
    unmaze(scratch, &format!("fuzz --json --seed 1 --jobs 1 {line}"))
}
