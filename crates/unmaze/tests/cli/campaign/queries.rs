//! Hard queries wait in the store, across restarts and rebuilds, and any query can be dumped.

use super::{Running, Subject, Way, findings, wait_until};
use crate::support::Finished;
use serde_json::Value;
use std::{fs, os::unix::fs::PermissionsExt, process::Stdio};

const SOLVER_ALONE: &str = "-i seed --without mutate,paths,merging";

/// A campaign that was killed while its one hard query waited, since its SMT solver never answered.
fn killed_with_a_waiting_query() -> Subject {
    let subject = Subject::new("wide", Way::File, &[]);
    subject.scratch.write("seed", "7 ");
    let silent = subject.scratch.write("silent/z3", "#!/bin/sh\nwhile read -r line; do :; done\n");
    fs::set_permissions(&silent, fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = subject.command(&format!("fuzz -o out --jobs 1 --seed 1 --time 5m {SOLVER_ALONE}"));
    command.env("PATH", silent.parent().unwrap()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let running = Running(Some(command.spawn().unwrap()));
    wait_until(|| {
        let status = subject.scratch.unmaze(&["status", "--json", "out"]);
        status.status.success() && count(&status.json(), "solver", "store.waiting") > 0
    });
    running.signal("KILL");
    running.wait();
    subject
}

fn count(status: &Value, group: &str, name: &str) -> u64 {
    status[group][name].as_u64().unwrap_or(0)
}

#[test]
fn a_waiting_query_and_then_its_answer_outlast_the_process() {
    let subject = killed_with_a_waiting_query();
    assert!(count(&subject.fuzz("--runs 0").expect_status(0).json(), "solver", "store.waiting") > 0);
    let solved = subject.fuzz(&format!("--runs 1000 {SOLVER_ALONE}")).expect_status(1).json();
    assert_eq!(findings(&solved), ["open, crash, SIGABRT, main"]);
    assert!(count(&solved, "events", "leased_queries_answered") > 0, "{solved}");
    assert_eq!(count(&solved, "solver", "store.waiting"), 0);
    assert!(subject.scratch.unmaze(&["status", "out"]).stdout.contains("0 waiting"));

    // The stored answer finds the crash again, and no SMT solver is asked.
    subject.scratch.files("out/unmaze/crashes").iter().for_each(|crash| fs::remove_file(crash).unwrap());
    let again = subject.fuzz(&format!("--runs 1000 {SOLVER_ALONE}")).expect_status(1).json();
    assert!(count(&again, "events", "stored_answers_reused") > count(&solved, "events", "stored_answers_reused"));
    assert_eq!(count(&again, "solver", "smt.sat"), count(&solved, "solver", "smt.sat"));
}

#[test]
fn the_queries_of_a_branch_that_is_gone_are_dropped_unsolved() {
    let mut subject = killed_with_a_waiting_query();
    subject.build("wide", Way::File, &["-DMENDED"]);
    let status = subject.fuzz(&format!("--runs 1000 {SOLVER_ALONE}")).expect_status(0).json();
    assert_eq!([count(&status, "solver", "store.waiting"), count(&status, "solver", "smt.sat")], [0, 0]);
}

#[test]
fn dumped_queries_can_be_solved_and_stop_at_the_limit() {
    let subject = Subject::new("wide", Way::File, &[]);
    subject.scratch.write("seed", "7 ");
    let dump = |folder: &str| subject.fuzz(&format!("--runs 1000 {SOLVER_ALONE} --dump-queries {folder}"));
    let (status, files) = (dump("queries").expect_status(1).json(), subject.scratch.files("queries"));
    assert!(files.len() >= 2 && files.len() as u64 == count(&status, "events", "queries_dumped"), "{status}");
    for file in files {
        let answer = Finished::of(subject.scratch.command("z3").arg(file));
        assert!(answer.stdout.starts_with("sat") || answer.stdout.starts_with("unsat"), "{answer}");
    }
    fs::File::create(subject.scratch.write("full/large", "")).unwrap().set_len(256 << 20).unwrap();
    dump("full").expect_status(1);
    assert_eq!(subject.scratch.files("full").len(), 1);
    dump("seed").expect_refusal(&["cannot write queries to seed"]);
}
