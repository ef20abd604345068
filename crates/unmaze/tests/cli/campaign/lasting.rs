//! Findings over time: rebuilds during and between campaigns, and bugs that stay unfixed.

use super::{Subject, Way, findings, wait_until};
use crate::support::{Scratch, program_source};
use std::fs;

/// Builds the library of `evolving.c`, and overwrites the old one in place.
fn build_library(scratch: &Scratch, flags: &[&str]) {
    let source = program_source("campaign/evolving.c");
    scratch.unmaze(&[&["cc", "-O1", "-shared", "-fPIC", &source, "-o", "new.so"], flags].concat()).expect_status(0);
    scratch.write("lib/libevolving.so", fs::read(scratch.path("new.so")).unwrap());
}

fn evolving() -> Subject {
    let mut subject = Subject { scratch: Scratch::default(), words: Vec::new(), variable: ("UNUSED", String::new()) };
    build_library(&subject.scratch, &[]);
    subject.build("evolving", Way::Harness, &["-w", "-Llib", "-levolving", "-Wl,-rpath,$ORIGIN/lib"]);
    subject
}

#[test]
fn a_finding_keeps_its_id_while_it_moves_is_fixed_and_regresses() {
    let subject = evolving();
    let id = subject.fuzz("--runs 2000").expect_status(1).json()["findings"][0]["id"].clone();
    let rebuilt = |flags: &[&str], status| {
        build_library(&subject.scratch, flags);
        let resumed = subject.fuzz("--runs 1000").expect_status(status).json();
        assert_eq!(resumed["findings"][0]["id"], id);
        resumed
    };
    let moved = rebuilt(&["-DMOVED"], 1);
    assert_eq!(findings(&moved), ["open, crash, SIGABRT, first"]);
    assert!(moved["findings"][0]["stack"].as_array().unwrap().iter().any(|frame| frame["line"].as_u64() == Some(504)));
    let next = rebuilt(&["-DMENDED", "-DNEXT"], 1);
    assert_eq!(findings(&next), ["fixed, crash, SIGABRT, first", "open, crash, SIGABRT, second"]);
    assert_eq!(findings(&rebuilt(&["-DMENDED"], 0)), ["fixed, crash, SIGABRT, first", "fixed, crash, SIGABRT, second"]);
    assert_eq!(findings(&rebuilt(&[], 1)), ["fixed, crash, SIGABRT, second", "regressed, crash, SIGABRT, first"]);
}

#[test]
fn a_rebuild_does_not_reach_a_running_campaign() {
    let subject = evolving();
    let wait = subject.scratch.write("wait", "");
    let running = subject.start("--stop-on-crash");
    build_library(&subject.scratch, &["-DMOVED", "-DMENDED"]);
    subject.scratch.write("evolving", "half a program");
    fs::remove_file(wait).unwrap();
    wait_until(|| !subject.contents("crashes").is_empty());
    let run = running.wait().expect_status(1);
    assert_eq!(findings(&run.json()), ["open, crash, SIGABRT, first"]);
    assert!(run.stderr.contains("evolving.c:34") && run.stderr.contains("LLVMFuzzerTestOneInput at "), "{run}");
}

/// The edges of the reader that a campaign's corpus covers, as the build with no bug counts them.
fn edges_of_the_rest(subject: &Subject, mended: &Subject) -> u64 {
    let (queue, corpus) = (subject.scratch.path("out"), subject.scratch.path("corpus"));
    let words =
        ["minimize", "--json", "-i", queue.to_str().unwrap(), "-o", corpus.to_str().unwrap(), "--", &mended.words[0]];
    mended.scratch.unmaze(&words).expect_status(0).json()["edges"].as_u64().unwrap()
}

#[test]
fn a_bug_that_nine_mutants_in_ten_hit_does_not_starve_the_search() {
    const BUDGET: &str = "--runs 20000";
    let mended = Subject::new("shallow", Way::Harness, &[]);
    let most = mended.fuzz(BUDGET).expect_status(0).json()["edges"].as_u64().unwrap();
    for bug in ["-DEARLY", "-DLATE"] {
        let subject = Subject::new("shallow", Way::Harness, &[bug]);
        let status = subject.fuzz(BUDGET).expect_status(1).json();
        assert_eq!(findings(&status), ["open, crash, SIGABRT, check"]);
        let count = |counter: &serde_json::Value| counter.as_u64().unwrap();
        let (dodged, forked) =
            (count(&status["parts"]["dodge"]["crashes_dodged"]), count(&status["events"]["crashes"]));
        assert!(dodged > forked && (dodged + forked) * 4 > count(&status["executions"]) * 3, "{status}");
        let edges = edges_of_the_rest(&subject, &mended);
        assert!(edges * 10 >= most * 9, "{bug}: {edges} of {most}");
    }
    let unaided = Subject::new("shallow", Way::Harness, &["-DEARLY"]);
    unaided.fuzz(&format!("{BUDGET} --without rescue")).expect_status(1);
    assert!(edges_of_the_rest(&unaided, &mended) * 10 < most * 9);
}

#[test]
fn a_sanitizers_check_is_dodged_too() {
    let subject = Subject::new("shallow", Way::Harness, &["-DEARLY", "-DOVERFLOW", "-fsanitize=address"]);
    let status = subject.fuzz("--runs 600 --without concolic,data,trim").expect_status(1).json();
    assert_eq!(findings(&status), ["open, sanitizer, heap-buffer-overflow, check"]);
    assert!(status["parts"]["dodge"]["crashes_dodged"].as_u64() > Some(100), "{status}");
}

#[test]
fn the_solver_gives_up_a_side_that_only_crashes() {
    let failed = |flags: &str| {
        let subject = Subject::new("shallow", Way::Harness, &["-DDOOR"]);
        let status = subject.fuzz(&format!("--runs 3000 --without mutate{flags}")).expect_status(1).json();
        status["funnel"]["failed"].as_u64().unwrap()
    };
    let (with, without) = (failed(""), failed(",dodge"));
    assert!(without > 5 * with, "{with} and {without}");
}

#[test]
fn another_bug_is_found_among_the_dodged_crashes() {
    let subject = Subject::new("shallow", Way::Harness, &["-DEARLY", "-DDOOR"]);
    let status = subject.fuzz("--runs 20000").expect_status(1).json();
    assert_eq!(findings(&status), ["open, crash, SIGABRT, LLVMFuzzerTestOneInput", "open, crash, SIGABRT, check"]);
    assert!(status["parts"]["dodge"]["crashes_dodged"].as_u64() > Some(10_000), "{status}");
}
