//! Programs that misbehave can neither stop a campaign nor corrupt it, and nothing of them outlives it.

use super::{Subject, Way, wait_until};
use std::fs;

fn unruly(mischief: &str, way: Way) -> Subject {
    let subject = Subject::new("unruly", way, &[]).with("MISCHIEF", mischief);
    // The seed that misbehaves is the smaller, so it runs first.
    subject.scratch.write("seeds/unruly", "0123456789abcdefXg");
    subject.scratch.write("seeds/mild", "0123456789abcdefghij");
    subject
}

#[track_caller]
fn assert_finds_the_bug(mischief: &str, ways: &[Way]) {
    for &way in ways {
        let subject = unruly(mischief, way);
        let run = subject.fuzz("-i seeds --runs 200000 --stop-on-crash").expect_status(1);
        let status = run.json();
        let [finding] = &status["findings"].as_array().unwrap()[..] else { panic!("{way:?}: {run}") };
        assert_eq!(finding["state"], "open", "{way:?}: {run}");
        let input = fs::read(finding["input"].as_str().unwrap()).unwrap();
        assert_eq!(input[..12], [0x1badb002u32, 0xfeedface, 0x8badf00d].map(u32::to_le_bytes).concat());
        assert_eq!(status["corpus"], subject.contents("queue").len());
        assert_eq!(subject.processes(), 0, "{way:?}");
    }
}

const ALL_WAYS: &[Way] = &[Way::Harness, Way::File, Way::StandardInput];

#[test]
fn one_that_forks() {
    assert_finds_the_bug("fork", ALL_WAYS);
}

#[test]
fn one_that_exits() {
    assert_finds_the_bug("exit", ALL_WAYS);
}

#[test]
fn one_that_catches_its_own_faults() {
    assert_finds_the_bug("catch", ALL_WAYS);
}

#[test]
fn one_that_closes_every_descriptor() {
    assert_finds_the_bug("close", ALL_WAYS);
}

#[test]
fn one_that_deletes_its_input() {
    assert_finds_the_bug("delete", &[Way::File]);
}

#[test]
fn one_that_floods_its_output() {
    assert_finds_the_bug("flood", &[Way::Harness, Way::File]);
}

#[test]
fn one_that_fills_the_trace() {
    assert_finds_the_bug("trace", &[Way::Harness]);
}

#[test]
fn one_that_scribbles_on_shared_memory() {
    assert_finds_the_bug("scribble", &[Way::Harness, Way::File]);
}

#[test]
fn one_that_takes_half_a_minute_to_start() {
    assert_finds_the_bug("slow-start", &[Way::File]);
}

#[test]
fn the_time_limit_covers_a_slow_start() {
    let subject = unruly("slow-start", Way::File);
    let run = subject.fuzz("-i seeds --time 300ms").expect_status(0);
    assert!(run.stderr.contains("2 inputs not yet run") && run.json()["executions"] == 0, "{run}");
    assert_eq!(subject.processes(), 0);
}

#[test]
fn no_child_outlives_a_campaign_that_is_killed() {
    let subject = unruly("fork", Way::Harness);
    let running = subject.start("-i seeds");
    assert!(subject.processes() > 0);
    running.signal("KILL");
    running.wait();
    wait_until(|| subject.processes() == 0);
}

#[test]
fn one_that_is_confined_writes_only_to_its_scratch_folder_and_has_no_tcp() {
    let scratch = crate::support::Scratch::default();
    let built = scratch.build(&crate::support::program_source("campaign/wanderer.c"), &[]);
    scratch.write("precious", "kept");
    let fuzz = |flags: &[&str]| {
        let words = [&["fuzz", "--json", "-i", "precious", "--runs", "1"], flags, &["--", &built]].concat();
        crate::support::Finished::of(
            scratch.command(crate::support::UNMAZE).args(words).env("TMPDIR", scratch.path("")),
        )
    };
    let said = |run: crate::support::Finished| {
        run.expect_status(1).json()["findings"][0]["output"].as_str().unwrap().trim().to_owned()
    };
    assert_eq!(said(fuzz(&["-o", "free"])), "reads 1 scratch 1 null 1 writes 1 binds 1");
    let confined = fuzz(&["-o", "confined", "--confine"]);
    if !confined.could_not_confine() {
        assert!(confined.stderr.contains("unmaze replay --confine "), "{confined}");
        assert_eq!(said(confined), "reads 1 scratch 1 null 1 writes 0 binds 0");
    }
}
