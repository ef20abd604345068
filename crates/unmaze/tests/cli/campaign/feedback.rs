//! Feedback that is finer than edges, and the repair of sizes and sums: each has a bug that only it finds.

use super::{Subject, Way, searching::without};
use crate::support::Finished;
use serde_json::Value;
use std::fs;

const RIVALS: [&str; 10] =
    ["data", "callers", "ngrams", "splits", "sizes", "sums", "patches", "dictionary", "trim", "compare"];

/// Runs a campaign at the lock of `technique`, with further flags. Of the rivals, only `helpers` are on.
fn campaigns(technique: &str, helpers: &[&str], seeds: &[&[u8]], runs: u32) -> impl Fn(&str) -> Finished + use<> {
    let subject = Subject::new("feedback", Way::Harness, &[]).with("LOCK", technique);
    seeds.iter().enumerate().for_each(|(number, seed)| _ = subject.scratch.write(&format!("seeds/{number}"), seed));
    let rivals: Vec<_> = RIVALS.into_iter().filter(|name| *name != technique && !helpers.contains(name)).collect();
    let rivals = without(&rivals);
    move |flags| {
        let run = subject.fuzz(&format!("-i seeds --runs {runs} --stop-on-crash {flags} {rivals}"));
        fs::remove_dir_all(subject.scratch.path("out")).unwrap();
        run
    }
}

/// The bug is found with `technique`, and not without it. Returns the status of the run that found it.
#[track_caller]
fn assert_is_needed(technique: &str, helpers: &[&str], seeds: &[&[u8]], runs: u32) -> Value {
    let fuzz = campaigns(technique, helpers, seeds, runs);
    fuzz(&format!("--without {technique}")).expect_status(0);
    let status = fuzz(&format!("--with {technique}")).expect_status(1).json();
    assert!(status["techniques"][technique]["proposed"].as_u64().unwrap() > 0, "{status}");
    status
}

#[test]
fn data_coverage_walks_an_automaton_and_keeps_its_pool_out_of_the_corpus() {
    let status = assert_is_needed("data", &[], &[&[b'.'; 8]], 600_000);
    assert!(status["events"]["data_pool"].as_u64() > Some(20) && status["corpus"].as_u64() < Some(5), "{status}");
}

#[test]
fn the_bandit_gives_finer_feedback_more_time_once_edges_stall() {
    let subject = Subject::new("feedback", Way::Harness, &[]).with("LOCK", "data");
    subject.scratch.write("seed", [b'.'; 8]);
    let executions = |switch: &str, seed: u32| {
        let flags = format!("-i seed --runs 900000 --stop-on-crash --seed {seed} --without concolic {switch} bandit");
        let status = subject.fuzz(&flags).expect_status(1).json();
        fs::remove_dir_all(subject.scratch.path("out")).unwrap();
        status["executions"].as_u64().unwrap()
    };
    let [with, without] = ["--with", "--without"].map(|it| (1..=5).map(|seed| executions(it, seed)).sum::<u64>());
    assert!(5 * with < 4 * without, "{with} {without}");
}

#[test]
fn callers_tell_the_calls_of_one_comparison_apart() {
    assert_is_needed("callers", &[], &[&[b'.'; 15]], 600_000);
}

#[test]
fn ngrams_follow_an_order_of_steps() {
    assert_is_needed("ngrams", &[], &[&[b'.'; 10]], 600_000);
}

#[test]
fn splits_match_a_word_byte_by_byte() {
    assert_is_needed("splits", &[], &[b"...."], 1_200_000);
}

#[test]
fn sums_of_an_unknown_kind_are_repaired_one_inside_the_other() {
    let status = assert_is_needed("sums", &[], &[&[b'.'; 40]], 100_000);
    assert_eq!(status["events"]["checksum_sites"], 2);
}

#[test]
fn sizes_let_the_innermost_of_nested_records_grow() {
    let boxed = |inner: Vec<u8>, mark| [&[0, inner.len() as u8][..], &inner, &[mark]].concat();
    assert_is_needed("sizes", &[], &[&b"3210".iter().copied().fold(b"abcd".to_vec(), boxed)], 20_000);
}

#[test]
fn a_patch_carries_a_solution_to_another_input() {
    let seed = |kind: &[u8; 4]| [&kind[..], &[b'-'; 1996], b"abcd", &[b'-'; 1996]].concat();
    let fuzz = campaigns("patches", &["compare"], &[&seed(b"LLLL"), &seed(b"RRRR")], 200);
    let finds =
        |switch| (1..=7).filter(|seed| !fuzz(&format!("--seed {seed} {switch} patches")).status.success()).count();
    // A lucky splice does the same.
    assert!(finds("--with") == 7 && finds("--without") < 4);
}
