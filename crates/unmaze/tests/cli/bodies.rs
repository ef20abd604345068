//! Each of the three bodies computes what clang's build does.

use crate::support::{Scratch, program_source};
use std::{fs, sync::Arc, time::Duration};
use unmaze_runner::{Batch, Limits, Outcome, Report, Runner, Stop, Target};

const LIMITS: Limits = Limits { timeout: Duration::from_secs(120), memory: 8 << 30, isolate: false };

/// Runs `program INPUT OUTPUT` alone and in each body, on the file `input`, and expects `want` in
/// OUTPUT every time. Returns the number of nodes that were checked.
pub fn check_bodies(scratch: &Scratch, program: &str, want: &str, what: &str) -> u64 {
    let output = scratch.path("output");
    let expect_output = |body: &str| {
        assert_eq!(fs::read_to_string(&output).ok().as_deref(), Some(want), "{what}, {body}");
        fs::remove_file(&output).unwrap();
    };
    scratch.run(program, &["input", "output"]).expect_status(0);
    expect_output("alone");

    let input = fs::read(scratch.path("input")).unwrap();
    let target = Target::new(&scratch.path(program), &["@@".into(), output.clone().into()]).unwrap();
    let mut runner = Runner::start(&Arc::new(target), Stop::new(None)).unwrap();
    let mut batch = Batch::default();
    batch.push(&input);
    let executions = runner.run(&batch, Report::AllHits, &LIMITS, LIMITS.timeout).unwrap();
    assert!(matches!(executions.get(0).outcome, Outcome::Exited(0)), "{what}");
    expect_output("fast");
    runner.probe(&input, &LIMITS).unwrap();
    expect_output("probing");

    check_trace(scratch, program, &[], want, what)
}

/// The same for the traced body alone, with more `flags`.
pub fn check_trace(scratch: &Scratch, program: &str, flags: &[&str], want: &str, what: &str) -> u64 {
    let trace = scratch
        .unmaze(&[&["trace", "--json", "--check", "-i", "input"], flags, &["--", program, "@@", "output"]].concat());
    assert_eq!(trace.json()["mismatches"], 0, "{what}: {}", trace.stderr);
    assert_eq!(fs::read_to_string(scratch.path("output")).ok().as_deref(), Some(want), "{what}, traced");
    fs::remove_file(scratch.path("output")).unwrap();
    trace.json()["nodes"].as_u64().unwrap()
}

fn check_program(name: &str, common_flags: &[&str], variants: &[&str]) {
    let scratch = Scratch::default();
    let source = program_source(name);
    scratch.write("input", "The five boxing wizards jump quickly; so do 12 of their 345 frogs!");
    scratch.run(&scratch.build_plain(&source, common_flags), &["input", "want"]).expect_status(0);
    let want = fs::read_to_string(scratch.path("want")).unwrap();
    for variant in variants {
        let flags = [common_flags, &variant.split(' ').collect::<Vec<_>>()].concat();
        let built = scratch.build(&source, &flags);
        assert!(check_bodies(&scratch, &built, &want, variant) > 100);
        check_trace(&scratch, &built, &["--with", "merging"], &want, &format!("{variant}, merged"));
    }
}

#[test]
fn the_corners_of_c() {
    check_program(
        "building/corners.c",
        &["-w", "-lm"],
        &["-O0", "-O2", "-Os -g -fPIC -fstack-protector-all", "-O2 -flto"],
    );
}

#[test]
fn the_corners_of_cxx() {
    let variants = ["-O0", "-O2", "-O1 -fsanitize=address,undefined"];
    check_program("building/classes.cpp", &["-std=c++20"], &variants);
}
