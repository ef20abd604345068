//! `unmaze doctor` passes what works, and names the cure for what does not.

use crate::support::{Finished, Scratch, UNMAZE};

const READS_A_FILE: &str = r#"#include <stdio.h>
    #include <stdlib.h>
    int main(int argc, char **argv) { if (argc > 1 && fgetc(fopen(argv[1], "rb")) == '!') abort(); }"#;

/// The level and the detail of the last check of `subject`.
fn check(finished: &Finished, subject: &str) -> String {
    let checks = finished.json()["checks"].as_array().unwrap().clone();
    let found = checks.iter().rfind(|check| check["subject"] == subject);
    let found = found.unwrap_or_else(|| panic!("no {subject} in {finished}"));
    format!("{}: {}", found["level"].as_str().unwrap(), found["detail"].as_str().unwrap())
}

#[test]
fn a_whole_installation_passes() {
    let report = Scratch::default().unmaze(&["doctor", "--json"]).expect_status(0);
    assert!(check(&report, "compiler").contains("clang version 22"));
    for subject in ["sanitizers", "solver", "unmaze-c++"] {
        assert!(check(&report, subject).starts_with("ok"), "{report}");
    }
}

#[test]
fn a_missing_compiler_matters_only_when_there_is_no_program() {
    let scratch = Scratch::default();
    scratch.write("reader.c", READS_A_FILE);
    let program = scratch.build("reader.c", &[]);
    let without_tools = |rest: &[&str]| {
        Finished::of(scratch.command(UNMAZE).args(["doctor", "--json"]).args(rest).env("PATH", "/nowhere"))
    };
    let report = without_tools(&[]).expect_refusal(&["apt install clang-22"]);
    assert!(check(&report, "solver").contains("apt install z3"));
    without_tools(&["--", &program, "@@"]).expect_status(0);
}

#[test]
fn a_program_is_described_and_tried() {
    let scratch = Scratch::default();
    scratch.write("reader.c", READS_A_FILE);
    scratch.write("crash", "!");
    let program = scratch.build("reader.c", &["-fsanitize=address"]);
    let report = scratch.unmaze(&["doctor", "--json", "--", &program, "@@"]).expect_status(0);
    assert_eq!(check(&report, "sanitizer"), "ok: address");
    assert!(check(&report, "program").contains("its own main"));
    // The stream has buffered all of the sample.
    assert_eq!(check(&report, "input"), "ok: 65 of 65 bytes are followed");
    assert!(check(&report, "speed").contains("executions a second"));

    let report = scratch.unmaze(&["doctor", "--json", "-i", "crash", "--", &program, "@@"]).expect_status(0);
    assert!(check(&report, "run").starts_with("warning: it died of SIGABRT"));
}

#[test]
fn a_loss_is_listed_with_its_line() {
    let scratch = Scratch::default();
    scratch.write(
        "lossy.c",
        "#include <stdio.h>\nint main(void) { int c = getchar();\nasm(\"incl %0\" : \"+r\"(c)); return !c; }",
    );
    let report = scratch.unmaze(&["doctor", "--json", "--", &scratch.build("lossy.c", &[])]).expect_status(0);
    assert!(check(&report, "losses").contains("lossy.c:3 in main: inline assembly"), "{report}");
}

#[test]
fn a_program_that_cannot_be_fuzzed_is_an_error() {
    let scratch = Scratch::default();
    scratch.write("reader.c", READS_A_FILE);
    let (built, plain) = (scratch.build("reader.c", &[]), scratch.build_plain("reader.c", &[]));
    scratch.unmaze(&["doctor", "--", &built]).expect_refusal(&["never reads", "@@"]);
    scratch.unmaze(&["doctor", "--", &plain, "@@"]).expect_refusal(&["was not built with `unmaze cc`"]);
}

#[test]
fn a_closed_pipe_is_no_failure_but_a_full_disk_is() {
    let scratch = Scratch::default();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Finished::of(scratch.command(UNMAZE).arg("doctor").stdout(writer)).expect_status(0).stderr, "");
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Finished::of(scratch.command(UNMAZE).arg("doctor").stdout(full))
        .expect_refusal(&["cannot write to standard output"]);
}
