//! `--with schedules`.

use super::{Subject, Way};
use crate::support::{Finished, program_source};
use serde_json::Value;
use std::fs;

fn subject(way: Way, flags: &[&str]) -> Subject {
    let subject = Subject::new("contention", way, flags);
    subject.scratch.write("seed", "abcdefgh");
    subject
}

fn fuzz_anew(subject: &Subject, flags: &str) -> Finished {
    let _ = fs::remove_dir_all(subject.scratch.path("out"));
    subject.fuzz(&format!("-i seed --with schedules --stop-on-crash --timeout 10s {flags}"))
}

/// Its one finding, which its schedule repeats every time.
fn finding_of(subject: &Subject, status: &Value) -> Value {
    let [finding] = &status["findings"].as_array().unwrap()[..] else { panic!("{status}") };
    assert!(finding["state"] == "open" && finding["invocation"]["schedule"].is_string(), "{finding}");
    for _ in 0..3 {
        Finished::of(&mut subject.command(&format!("replay {}", finding["input"].as_str().unwrap()))).expect_status(1);
    }
    finding.clone()
}

#[test]
fn faults_that_need_an_order_are_found_and_replay() {
    for (way, flags) in [(Way::Harness, &[][..]), (Way::StandardInput, &["-O0", "-fsanitize=address"])] {
        let mut subject = subject(way, flags);
        for (case, summary) in [
            ("lost_update", "SIGABRT"),
            ("store_then_load", "SIGABRT"),
            ("lock_order", "deadlock"),
            ("missed_signal", "deadlock"),
        ] {
            subject = subject.with("CASE", case);
            let status = fuzz_anew(&subject, "--runs 3000 --without orders").expect_status(1).json();
            assert_eq!(finding_of(&subject, &status)["summary"], summary, "{case}");
            assert_eq!(status["confined"], false);
        }
    }
}

#[test]
fn the_standard_librarys_threads_take_turns_too() {
    let mut subject = subject(Way::Harness, &[]);
    subject.words =
        vec![subject.scratch.build(&program_source("campaign/contention.cpp"), &["-O2", "-fsanitize=fuzzer"])];
    let finding = finding_of(&subject, &fuzz_anew(&subject, "--runs 3000").expect_status(1).json());
    let line = format!("minimize -i {} -o small", finding["input"].as_str().unwrap());
    assert!(Finished::of(&mut subject.command(&line)).status.code().is_some_and(|status| status < 2));
    assert_eq!(fs::read(subject.scratch.path("small")).unwrap().len(), 2);
    Finished::of(&mut subject.command("replay small")).expect_status(1);
}

#[test]
fn correct_waits_of_every_kind_end_under_every_schedule() {
    let subject = subject(Way::Harness, &[]).with("CASE", "every_kind_of_wait");
    let status = fuzz_anew(&subject, "--runs 800 --without mutate,concolic").expect_status(0).json();
    assert_eq!(status["findings"], Value::Array(vec![]));
    assert!(status["events"]["runs_with_threads"].as_u64().unwrap() > 500, "{status}");

    let mut subject = subject;
    for (case, runs) in [("limits", 300), ("many_threads", 10), ("unknown_wait", 40)] {
        subject = subject.with("CASE", case);
        let status = fuzz_anew(&subject, &format!("--runs {runs} --without mutate,concolic")).expect_status(0).json();
        assert!(status["findings"] == Value::Array(vec![]) && status["corpus"].as_u64() > Some(0), "{case}: {status}");
    }
}

#[test]
fn one_query_finds_an_input_and_an_order_that_reordering_does_not() {
    let subject = subject(Way::Harness, &[]).with("CASE", "long_history");
    fuzz_anew(&subject, "--runs 1500 --without orders").expect_status(0);
    let status = fuzz_anew(&subject, "--runs 20000 --without concolic --dump-queries dump").expect_status(1).json();
    assert_eq!(finding_of(&subject, &status)["technique"], "orders");
    let dumped = subject.scratch.files("dump");
    let answers: Vec<_> = dumped.iter().map(|it| subject.scratch.run("z3", &[it.to_str().unwrap()]).stdout).collect();
    assert!(answers.iter().any(|answer| answer.starts_with("sat")), "{answers:?}");
}
