//! `unmaze explore` on programs with threads.

mod random;

use super::{explore, list};
use crate::support::{Scratch, UNMAZE, program_source};
use serde_json::Value;
use std::{fs, process::Stdio, time::Duration};

/// Each program has several cases, of which a macro chooses one.
fn explore_case(scratch: &Scratch, file: &str, case: &str, flags: &[&str]) -> Value {
    explore(scratch, &[&[program_source(&format!("threads/{file}")).as_str(), &format!("-D{case}")], flags].concat())
}

/// With that many executions, if it is given.
fn expect_safe(file: &str, cases: &[(&str, Option<u64>)]) {
    for &(case, executions) in cases {
        let answer = explore_case(&Scratch::default(), file, case, &[]);
        assert_eq!(answer["verdict"], "safe", "{case}: {answer}");
        assert!(executions.is_none_or(|count| answer["executions"] == count), "{case}: {}", answer["executions"]);
    }
}

/// With the native tool that sees the bug too.
fn expect_bugs(file: &str, cases: &[(&str, &str, Option<&str>)]) {
    for &(case, kind, tool) in cases {
        let answer = explore_case(&Scratch::default(), file, case, &[]);
        let bugs = list(&answer, "bugs");
        assert!(!bugs.is_empty() && bugs.iter().all(|bug| bug["kind"] == kind), "{case}: {answer}");
        assert_eq!(
            (bugs[0]["confirmed_by"].as_str(), list(&answer, "incomplete").len()),
            (tool, 0),
            "{case}: {answer}"
        );
    }
}

const NATIVE: Option<&str> = Some("a native run");
const RACES: Option<&str> = Some("ThreadSanitizer");

#[test]
fn locks_give_one_execution_for_each_order_that_matters() {
    let cases =
        [("MUTEX", 90), ("READERS", 8), ("BARRIER", 1), ("SERIAL", 3), ("ONCE", 3), ("SEMAPHORE", 1), ("RECURSIVE", 2)];
    expect_safe("locks.c", &cases.map(|(case, executions)| (case, Some(executions))));
}

#[test]
fn waiting_is_no_progress() {
    let cases = [
        ("FLAG", Some(1)),
        ("TEST_AND_SET", Some(6)),
        ("POLLING", Some(1)),
        ("QUEUE", None),
        ("COUNTED", None),
        ("TIMED", None),
    ];
    expect_safe("waiting.c", &cases);
}

#[test]
fn polling_that_another_thread_can_count_is_not_safe() {
    let answer = explore_case(&Scratch::default(), "waiting.c", "WATCHED", &[]);
    assert!(answer["verdict"] == "unknown" && answer["incomplete"].to_string().contains("polled"), "{answer}");
}

#[test]
fn waiting_for_ever_is_a_deadlock() {
    let cases =
        [("NEVER_SET", "deadlock", NATIVE), ("ONE_SIGNAL", "deadlock", NATIVE), ("NO_LOOP", "assertion", NATIVE)];
    expect_bugs("waiting.c", &cases);
    expect_bugs(
        "locks.c",
        &[("TWO_ORDERS", "deadlock", NATIVE), ("TRY", "assertion", NATIVE), ("FOREIGN", "thread-misuse", None)],
    );
}

#[test]
fn threads_have_their_own_variables_and_ends() {
    expect_safe(
        "lives.c",
        &[("LOCAL", Some(1)), ("KEYS", Some(1)), ("CANCEL", None), ("STANDARD", Some(2)), ("ALONE", Some(1))],
    );
}

#[test]
fn races_are_found_by_the_byte() {
    expect_safe("races.c", &[("NEIGHBOURS", Some(1)), ("REUSE", Some(4)), ("OTHER_INDEX", Some(1))]);
    expect_bugs(
        "races.c",
        &[("COPY", "data-race", RACES), ("SAME_INDEX", "data-race", RACES), ("BUSY_FLAG", "data-race", RACES)],
    );
}

#[test]
fn only_rc11_heeds_the_stated_orders() {
    for (model, verdict) in [("sc", "safe"), ("tso", "safe"), ("ra", "unsafe")] {
        let answer = explore_case(&Scratch::default(), "races.c", "RELAXED", &["--memory-model", model]);
        assert_eq!((&answer["verdict"], &answer["scope"]["memory_model"]), (&verdict.into(), &model.into()));
        for bug in list(&answer, "bugs") {
            let other = &bug["interleaving"]["others"][0];
            assert!(bug["kind"] == "data-race" && other["thread"] != bug["interleaving"]["thread"], "{bug}");
            assert_ne!(other["stack"][0]["function"], bug["function"]);
        }
    }
}

#[test]
fn the_threads_of_cxx_work() {
    expect_safe("standard.cpp", &[("CONDITION", None), ("STATIC", None), ("FUTURE", None), ("BOTH_LOCKS", None)]);
    expect_bugs("standard.cpp", &[("LOST_UPDATE", "assertion", NATIVE)]);
}

#[test]
fn a_bound_that_is_hit_makes_the_verdict_unknown() {
    for flag in ["--max-events=4", "--max-threads=2", "--max-preemptions=0"] {
        let answer = explore_case(&Scratch::default(), "locks.c", "MUTEX", &[flag]);
        let reason = answer["incomplete"][0].as_str().unwrap_or_default();
        assert!(reason.starts_with("bound: ") && reason.contains(flag.split('=').next().unwrap()), "{answer}");
    }
}

#[test]
fn a_test_replays_with_its_input_and_its_schedule() {
    for (case, model, ending) in
        [("BOTH", "sc", "in the executor, and by a native run"), ("BUFFERED", "tso", "in the executor")]
    {
        let (scratch, program) = (Scratch::default(), program_source("threads/inputs.c"));
        let answer = explore_case(&scratch, "inputs.c", case, &["--memory-model", model, "-o", "out"]);
        let (test, flag) = (answer["bugs"][0]["test"].as_str().unwrap(), format!("-D{case}"));
        let said = scratch.unmaze(&["replay", test, "--", &program, &flag]).expect_status(1).stdout;
        assert!(
            said.contains("assertion at") && said.contains("loads 0 from `") && said.trim_end().ends_with(ending),
            "{said}"
        );
        scratch.unmaze(&["replay", test, "--", &program, "-DMANY"]).expect_refusal(&["does not fit"]);
    }
}

#[test]
fn workers_share_schedules_and_a_killed_run_loses_none() {
    let (scratch, program) = (Scratch::default(), program_source("threads/inputs.c"));
    let flags = ["-DMANY", "--jobs", "2", "-o", "out", &program];
    let mut child = scratch.command(UNMAZE).arg("explore").args(flags).stdout(Stdio::null()).spawn().unwrap();
    while !fs::exists(scratch.path("out/explore/checkpoint")).unwrap() {
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let answer = explore(&scratch, &flags);
    assert_eq!((&answer["verdict"], &answer["executions"]), (&"safe".into(), &(2 * 5040).into()));
}
