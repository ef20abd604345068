//! Each kind of fault is found on its line, and not in a twin without it.

use super::{explore, explore_text, list, source};
use crate::support::Scratch;

/// Each case's name, and the kind and the line of its fault.
fn cases() -> Vec<(String, String, usize)> {
    let (text, mut name, mut cases) = (std::fs::read_to_string(source("twins.c")).unwrap(), String::new(), Vec::new());
    for (index, line) in text.lines().enumerate() {
        if let Some(rest) = line.strip_prefix("static void case_") {
            name = format!("case_{}", rest.split('(').next().unwrap());
        } else if let Some((_, kind)) = line.split_once("; // ") {
            cases.push((name.clone(), kind.into(), index + 1));
        }
    }
    assert!(cases.len() > 20);
    cases
}

#[test]
fn each_flaw_is_found_on_its_line_and_shown_natively() {
    let (scratch, mut unconfirmed) = (Scratch::default(), Vec::new());
    for (name, kind, line) in cases() {
        let answer = explore(&scratch, &["-o", &name, "-DFLAW=1", &format!("-DCASE={name}"), &source("twins.c")]);
        let found: Vec<_> =
            list(&answer, "bugs").iter().map(|bug| (bug["kind"].clone(), bug["line"].clone())).collect();
        assert_eq!(found, [(kind.into(), line.into())], "{name}: {answer}");
        assert!(list(&answer, "incomplete").is_empty(), "{name}: {answer}");
        unconfirmed.extend(answer["bugs"][0]["confirmed_by"].is_null().then_some(name));
    }
    // It lands inside another variable, where no sanitizer objects.
    assert_eq!(unconfirmed, ["case_long_step_into_a_neighbour"]);
}

#[test]
fn each_twin_is_safe_with_and_without_merging() {
    let scratch = Scratch::default();
    for (name, ..) in cases() {
        for merging in ["--without", "--with"] {
            let answer =
                explore(&scratch, &[merging, "merge", "-DFLAW=0", &format!("-DCASE={name}"), &source("twins.c")]);
            assert_eq!(answer["verdict"], "safe", "{name} {merging} merge: {answer}");
        }
    }
}

#[test]
fn the_checks_of_the_undefined_behaviour_sanitizer_count_on_request() {
    let scratch = Scratch::default();
    let text = "int main(void) { char bytes[12] = {0}; int *word = (int *)(bytes + (__VERIFIER_nondet_int() & 7)); return *word; }";
    assert_eq!(explore_text(&scratch, text, &[])["verdict"], "safe");
    let answer = explore_text(&scratch, text, &["-fsanitize=undefined", "-o", "out"]);
    assert_eq!(answer["bugs"][0]["kind"], "undefined-behaviour");
}

#[test]
fn optimised_code_may_compute_an_overflow_that_it_does_not_use() {
    let scratch = Scratch::default();
    let text = "int __VERIFIER_nondet_int(void); volatile int sink;
        int main(void) { int x = __VERIFIER_nondet_int(); sink = x < LIMIT ? x + 1000 : 0; if (sink == 5) sink = 6; }";
    scratch.write("sum.c", text);
    for (limit, verdict) in [("-DLIMIT=5000", "safe"), ("-DLIMIT=2147483000", "unsafe")] {
        scratch.unmaze(&["cc", "-O2", limit, "sum.c", "-o", "sum"]).expect_status(0);
        let answer = explore(&scratch, &["-o", verdict, "sum"]);
        assert_eq!(answer["verdict"], verdict, "{answer}");
        assert!(list(&answer, "bugs").iter().all(|bug| bug["kind"] == "signed-overflow"));
    }
}

#[test]
fn a_test_replays_natively() {
    let scratch = Scratch::default();
    let program = scratch.build(&source("record.c"), &["-fsanitize=fuzzer,address"]);
    let answer = explore(&scratch, &["-o", "out", &program]);
    assert_eq!(answer["bugs"][0]["confirmed_by"], "AddressSanitizer", "{answer}");
    let replay =
        scratch.unmaze(&["replay", answer["bugs"][0]["test"].as_str().unwrap(), "--", &program]).expect_status(1);
    assert!(replay.stdout.contains("global-buffer-overflow"), "{replay}");
}
