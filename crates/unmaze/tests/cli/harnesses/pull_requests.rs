//! Findings that do not fail a run, too few edges, and several harnesses on one budget.

use super::{fuzz, harness, unmaze};
use crate::support::Scratch;
use serde_json::Value;
use std::fs;

const OLD_BUG: &str = "if (size && data[0] == 'o') abort();";
const NEW_BUG: &str = "if (size > 4 && !memcmp(data, \"newer\", 5)) *(volatile int *)(intptr_t)sink = 1;";

/// The summary of each finding, with what excuses it.
fn excuses(status: &Value) -> Vec<String> {
    let describe = |finding: &Value| format!("{} {}", finding["summary"], finding["excused"]).replace('"', "");
    status["findings"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn a_known_finding_neither_fails_the_run_nor_stops_it() {
    let scratch = Scratch::default();
    harness(&scratch, "h", OLD_BUG, &[]);
    scratch.write("seed", "o");
    let first = fuzz(&scratch, "-i seed -o out --runs 9 --stop-on-crash -- ./h").expect_status(1).json();
    let id = first["findings"][0]["id"].as_str().unwrap();
    scratch.write(
        "known",
        format!("\u{feff}# Reported\r\n\r\n\t{}  overflow in parse # soon\r\n0123abcd-2\r\n", id.to_uppercase()),
    );
    unmaze(&scratch, "status out --known known").expect_status(0);
    let resumed = fuzz(&scratch, "-o out --runs 0 --known known -- ./h").expect_status(0).json();
    assert_eq!(excuses(&resumed), ["SIGABRT known"]);
    unmaze(&scratch, "status out").expect_status(0);
    fuzz(&scratch, "-o out --runs 0 -- ./h").expect_status(1);

    harness(&scratch, "h", &format!("\n\n{NEW_BUG}\n{OLD_BUG}"), &[]);
    let status =
        fuzz(&scratch, "-i seed -o new --runs 20000 --stop-on-crash --known known -- ./h").expect_status(1).json();
    assert_eq!(excuses(&status), ["SIGABRT known", "SIGSEGV null"]);
    scratch.write("known", format!("{id}\n\nparse.c:12\n"));
    fuzz(&scratch, "-o new --runs 0 --known known -- ./h").expect_refusal(&["known, line 3"]);
}

#[test]
fn only_what_the_baseline_lacks_fails_the_run() {
    let scratch = Scratch::default();
    harness(&scratch, "old", OLD_BUG, &[]);
    harness(&scratch, "new", &format!("{NEW_BUG}\n{OLD_BUG}"), &[]);
    scratch.write("seed", "o");
    fuzz(&scratch, "-i seed -o out --runs 0 --baseline ./old -- ./new").expect_status(0);
    let status =
        fuzz(&scratch, "-o out --runs 20000 --stop-on-crash --baseline ./old -- ./new").expect_status(1).json();
    assert_eq!(excuses(&status), ["SIGABRT baseline", "SIGSEGV null"]);
    let log = unmaze(&scratch, "report out --format sarif -o -").expect_status(0).json();
    assert_eq!([0, 1].map(|index| log["runs"][0]["results"][index]["level"].clone()), ["note", "error"]);
    fuzz(&scratch, "-o none --runs 0 --baseline ./absent -- ./new").expect_refusal(&["absent"]);
}

#[test]
fn too_few_edges_fail_a_run() {
    let scratch = Scratch::default();
    harness(&scratch, "h", "if (size > 3) sink++;", &[]);
    fuzz(&scratch, "-o out --runs 100 --min-edges 3 -- ./h").expect_status(0);
    fuzz(&scratch, "-o out --runs 100 --min-edges 50 -- ./h").expect_refusal(&["covers 3 edges", "asks for 50"]);
}

#[test]
fn harnesses_share_a_budget_and_one_that_is_broken_stops_no_other() {
    let scratch = Scratch::default();
    scratch.write("built/notes.txt", "no program");
    harness(&scratch, "built/quiet", "sink = size;", &[]);
    harness(&scratch, "built/buggy", OLD_BUG, &[]);
    scratch.write("seeds/buggy/crash", "o");
    let results = fuzz(&scratch, "-i seeds -o out --runs 6000 --harnesses built").expect_status(1).json();
    let [buggy, quiet] = ["buggy", "quiet"].map(|name| results["harnesses"][name]["executions"].as_u64().unwrap());
    assert!(buggy >= 1000 && quiet >= 1000 && (5900..7000).contains(&(buggy + quiet)), "{results}");
    assert!(results["harnesses"]["buggy"]["findings"][0]["technique"] == "seed", "{results}");
    assert!(unmaze(&scratch, "status out").expect_status(1).stdout.contains("buggy: 1 finding"));
    unmaze(&scratch, "report out -o all.sarif").expect_status(0);
    assert!(fs::read_to_string(scratch.path("all.sarif")).unwrap().contains("buggy.c"));
    fuzz(&scratch, "-o out --runs 100 --baseline built --harnesses built").expect_status(0);

    let run = fuzz(&scratch, "-o other --runs 600 --harnesses built/notes.txt built/quiet")
        .expect_refusal(&["notes.txt has failed"]);
    assert!(run.json()["harnesses"]["quiet"]["executions"].as_u64() >= Some(600), "{run}");
    fuzz(&scratch, "-o other --harnesses built").expect_refusal(&["needs a --time"]);
}

#[test]
fn a_known_id_does_not_excuse_a_second_bug_in_its_function() {
    let scratch = Scratch::default();
    harness(&scratch, "h", OLD_BUG, &["-O0"]);
    ["n", "o"].into_iter().for_each(|seed| _ = scratch.write(&format!("seeds/{seed}"), seed));
    let id = fuzz(&scratch, "-i seeds -o old --runs 0 -- ./h").json()["findings"][0]["id"].as_str().unwrap().to_owned();
    scratch.write("known", &id);
    harness(&scratch, "h", &format!("{OLD_BUG}\n{}", OLD_BUG.replace("'o'", "'n'")), &["-O0"]);
    for _ in ["new", "resumed"] {
        let status = fuzz(&scratch, "-i seeds -o out --runs 0 --known known -- ./h").expect_status(1).json();
        assert_eq!(excuses(&status), ["SIGABRT known", "SIGABRT null"]);
    }
    unmaze(&scratch, "status out --known known").expect_status(1);
    scratch.write("known", format!("{id}\n{id}-2\n"));
    fuzz(&scratch, "-i seeds -o both --runs 0 --known known -- ./h").expect_status(0);
}

#[test]
fn an_old_leak_of_the_same_input_does_not_hide_a_new_one() {
    let scratch = Scratch::default();
    let losers = "#include <stdlib.h>\nvoid *volatile last; static void take(void) { last = malloc(9), last = 0; }
        void a(void) { take(); } void m(void) { take(); } void z(void) { take(); }";
    scratch.write("losers.c", losers);
    scratch.write("seed", "x");
    let build = |name, calls| {
        let statements = format!("void a(void), m(void), z(void); {calls}");
        harness(&scratch, name, &statements, &["-O0", "-fsanitize=leak", "losers.c"]);
    };
    build("old", "a(); m();");
    build("new", "a(); m(); z();");
    let resumed = "-i seed -o resumed --runs 0 --baseline ./old --";
    assert_eq!(excuses(&fuzz(&scratch, &format!("{resumed} ./old")).expect_status(0).json()), ["leak baseline"]);
    for line in [resumed, "-i seed -o fresh --runs 0 --baseline ./old --"] {
        let status = fuzz(&scratch, &format!("{line} ./new")).expect_status(1).json();
        let last = status["findings"].as_array().unwrap().last().unwrap();
        assert!(last["excused"].is_null() && last["stack"].to_string().contains("\"z\""), "{status}");
    }
}

#[test]
fn only_a_kind_that_fails_the_run_stops_it() {
    let scratch = Scratch::default();
    harness(&scratch, "h", &format!("{OLD_BUG}\nwhile (size == 2 && data[0] == 'h') sink++;"), &[]);
    ["o", "hh", "the last"].into_iter().for_each(|seed| _ = scratch.write(&format!("seeds/{seed}"), seed));
    let flags = "--runs 500000 --timeout 100ms --stop-on-crash --fail-on timeout";
    let status = fuzz(&scratch, &format!("-i seeds -o out {flags} -- ./h")).expect_status(1).json();
    assert!(excuses(&status).len() == 2 && status["executions"].as_u64() < Some(100), "{status}");
}

#[test]
fn each_harness_has_its_own_other_build() {
    let scratch = Scratch::default();
    scratch.write("checked/notes.txt", "");
    scratch.write("built/seed", "o");
    for (name, statements) in [("built/one", ""), ("built/two", ""), ("checked/one", OLD_BUG), ("checked/two", "")] {
        harness(&scratch, name, statements, &[]);
    }
    let line = |also| format!("-i built/seed -o out --runs 60 --also {also} --harnesses built");
    let results = fuzz(&scratch, &line("checked")).expect_status(1).json();
    assert_eq!(["one", "two"].map(|name| excuses(&results["harnesses"][name]).len()), [1, 0]);
    fuzz(&scratch, &line("checked/one")).expect_refusal(&["--also names a folder"]);
}
