//! `safe` is earned, and `unknown` says why.

use super::{explore, explore_text, list, source};
use crate::support::Scratch;

const LOOP: &str = "int main(void) { while (__VERIFIER_nondet_int()) {} }";

#[test]
fn all_that_is_left_out_is_a_reason() {
    let factors =
        "int main(void) { unsigned long p, q; klee_make_symbolic(&p, 8, \"p\"); klee_make_symbolic(&q, 8, \"q\");
        assert((unsigned __int128)p * q != (unsigned __int128)18446744073709551557u * 18446744073709551533u); }";
    let cases: [(&str, &[&str], &str); 9] = [
        (LOOP, &["--time", "2s"], "time: "),
        (LOOP, &["--max-depth", "5"], "depth: "),
        ("int main(void) { char all[9 << 20]; return all[0] = 0; }", &[], "depth: the stack can grow"),
        (
            "int main(void) { char some[(__VERIFIER_nondet_int() & 0xffffff) + 1]; return some[0] = 0; }",
            &[],
            "depth: the stack can grow",
        ),
        (factors, &["--solver-time", "50ms"], "solver: a branch may or may not be feasible, at "),
        (
            "int sensor(void); int main(void) { return sensor(); }",
            &[],
            "no-model: `sensor` has no definition and no model, at ",
        ),
        (
            "int main(void) { if (__VERIFIER_nondet_int()) __asm__(\"rdtsc\" ::: \"eax\", \"edx\"); }",
            &[],
            "unsupported: ",
        ),
        ("double sin(double); int main(void) { return sin(__VERIFIER_nondet_int()) > 2; }", &[], "concretisation: "),
        (
            "int main(void) { int x = __VERIFIER_nondet_int(); klee_assume(x > 3); klee_assume(x < 2); }",
            &[],
            "assumptions: ",
        ),
    ];
    for (text, flags, reason) in cases {
        let answer = explore_text(&Scratch::default(), text, flags);
        assert_eq!(answer["verdict"], "unknown", "{answer}");
        assert!(
            list(&answer, "incomplete").iter().any(|found| found.as_str().unwrap().starts_with(reason)),
            "{reason}: {answer}"
        );
    }
}

#[test]
fn an_unsupported_operation_that_no_path_reaches_does_no_harm() {
    let text = "int main(void) { int x = __VERIFIER_nondet_int(); if (x > 5 && x < 3) __asm__(\"rdtsc\" ::: \"eax\", \"edx\"); }";
    assert_eq!(explore_text(&Scratch::default(), text, &[])["verdict"], "safe");
}

#[test]
fn safe_states_its_scope() {
    let text =
        "int main(void) { int x = __VERIFIER_nondet_int();\nassert(x != x + 0u + 1);\nif (x > 5 && x < 3) assert(x); }";
    let scope = &explore_text(&Scratch::default(), text, &[])["scope"];
    assert_eq!(scope["inputs"], serde_json::json!([{ "name": "int", "max_bytes": 4 }]));
    assert_eq!(list(scope, "unreached_assertions").iter().map(|place| &place["line"]).collect::<Vec<_>>(), [7]);
    assert!(list(scope, "checked").contains(&"out-of-bounds".into()));
}

#[test]
fn a_bug_beside_an_endless_loop_is_found() {
    let text = "int main(void) { int rounds = 0; while (!__VERIFIER_nondet_int()) rounds++; assert(rounds != 7); }";
    assert_eq!(
        explore_text(&Scratch::default(), text, &["--stop-on-crash", "-o", "out"])["bugs"][0]["kind"],
        "assertion"
    );
}

#[test]
fn in_a_verification_task_abort_drops_inputs_and_reach_error_is_the_bug() {
    let text = "void reach_error(void) {} int main(void) { int x = __VERIFIER_nondet_int(); if (x < 10) abort(); if (x < LOW) reach_error(); }";
    assert_eq!(explore_text(&Scratch::default(), text, &["-DLOW=10"])["verdict"], "safe");
    assert_eq!(
        explore_text(&Scratch::default(), text, &["-DLOW=11", "-o", "out"])["bugs"][0]["example"][0]["hex"],
        "0a000000"
    );
}

#[test]
fn every_length_up_to_the_most_is_covered() {
    let scratch = Scratch::default();
    assert_eq!(explore(&scratch, &["--max-len", "3", &source("record.c")])["verdict"], "safe");
    let answer = explore(&scratch, &["--max-len", "4", "-o", "out", &source("record.c")]);
    assert_eq!(answer["bugs"][0]["function"], "describe");
    let counted = explore(&scratch, &["--max-len", "2", "--count", &source("record.c")]);
    assert_eq!(counted["path_list"][0]["inputs"], 1 + 256 + 256 * 256);
}

#[test]
fn arguments_can_be_symbolic() {
    let text = "int main(int count, char **words) { assert(!(words[1][0] == 'f' && words[2][0] == '-' && words[2][1] == 'v')); }";
    let answer = explore_text(&Scratch::default(), text, &["--symbolic-arg", "2", "-o", "out", "--", "fixed"]);
    assert_eq!(answer["bugs"][0]["example"][0]["hex"], "2d76");
    assert!(answer["bugs"][0]["confirmed_by"].is_string());
}

#[test]
fn a_witness_is_followed_to_its_release_and_proves_nothing() {
    let (scratch, program) = (Scratch::default(), source("record.c"));
    scratch.write("inside", "Rabc");
    scratch.write("outside", "Rxbc");
    let alone = explore(&scratch, &["--witness", "inside", &program]);
    assert_eq!((&alone["verdict"], &alone["paths"]), (&"unknown".into(), &1.into()));
    for (out, release) in [("a", "describe"), ("b", "record.c:8")] {
        let answer =
            explore(&scratch, &["--witness", "inside", "--release", release, "--show-paths", "-o", out, &program]);
        assert_eq!(answer["verdict"], "unsafe");
        assert!(
            list(&answer, "path_list").iter().all(|path| path["example"][0]["hex"].as_str().unwrap().starts_with("52"))
        );
    }
    let missed = explore(&scratch, &["--witness", "outside", "--release", "describe", &program]);
    assert!(missed["incomplete"].to_string().contains("ends before its point of release"));
    scratch
        .unmaze(&["explore", "--witness", "inside", "--release", "nowhere", &program])
        .expect_refusal(&["no function `nowhere`"]);
}

#[test]
fn a_campaign_in_the_same_folder_admits_what_was_found() {
    let scratch = Scratch::default();
    let program = scratch.build(&source("record.c"), &["-fsanitize=fuzzer,address"]);
    explore(&scratch, &["-o", "out", &program]);
    let campaign = scratch
        .unmaze(&["fuzz", "--json", "--jobs", "1", "--runs", "0", "-o", "out", "--", &program])
        .expect_status(1)
        .json();
    assert!(campaign["corpus"].as_u64().unwrap() >= 4, "{campaign}");
}
