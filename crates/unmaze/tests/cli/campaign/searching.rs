//! What is admitted, and what each technique is needed for.

use super::{Subject, Way, findings};
use crate::support::Scratch;
use std::fs;

#[test]
fn the_same_seed_repeats_a_campaign() {
    let subject = Subject::new("paths", Way::Harness, &[]);
    let [first, second] = [(); 2].map(|()| {
        let executions = subject.fuzz("--runs 30000").expect_status(0).json()["executions"].as_u64().unwrap();
        let corpus = subject.contents("queue");
        fs::remove_dir_all(subject.scratch.path("out")).unwrap();
        (executions, corpus)
    });
    assert!((30_000..30_500).contains(&first.0) && first.1.len() > 20, "{} {}", first.0, first.1.len());
    assert_eq!(first, second);
}

#[test]
fn several_workers_admit_nothing_twice_too_long_or_rejected() {
    let subject = Subject::new("paths", Way::Harness, &[]);
    subject.scratch.write("seed", "!abcdef");
    let status = subject.fuzz("-i seed --runs 100000 --jobs 3 --max-len 24").expect_status(0).json();
    let mut corpus = subject.contents("queue");
    assert!(corpus.iter().all(|input| input.len() <= 24 && input.first() != Some(&b'!')));
    corpus.sort();
    corpus.dedup();
    assert!(corpus.len() > 10 && status["corpus"] == corpus.len());
}

#[test]
fn edges_that_vary_are_masked_and_the_search_goes_on() {
    let subject = Subject::new("moody", Way::Harness, &[]).with("MOOD", "random");
    let status = subject.fuzz("--runs 20000").expect_status(1).json();
    assert!(status["varying_edges"].as_u64().unwrap() > 0 && status["corpus"].as_u64().unwrap() < 12, "{status}");
}

#[test]
fn what_a_process_does_only_once_is_admitted_and_not_masked() {
    let subject = Subject::new("moody", Way::Harness, &[]).with("MOOD", "lazy");
    let status = subject.fuzz("--runs 20000").expect_status(0).json();
    assert!(subject.contents("queue").iter().any(|input| input.first().is_some_and(|byte| byte & 15 == 7)));
    assert_eq!(status["varying_edges"], 0);
}

/// The flag that switches off `names`, and every technique that is not part of mutation.
pub(super) fn without(names: &[&str]) -> String {
    let listed = Scratch::default().unmaze(&["fuzz", "--techniques", "--json"]).expect_status(0).json();
    let others = listed.as_object().unwrap().iter().filter(|(name, it)| *name != "mutate" && it["part_of"] != "mutate");
    let names = others.map(|(name, _)| name.as_str()).chain(names.iter().copied());
    names.map(|name| format!("--without {name} ")).collect()
}

/// The bug behind `technique`'s lock is found with it, and not without it. `rivals` are off in both runs.
#[track_caller]
fn assert_is_needed(technique: &str, rivals: &[&str], seed: &[u8], runs: u32) {
    let subject = Subject::new("locks", Way::Harness, &[]).with("LOCK", technique);
    subject.scratch.write("seed", seed);
    let fuzz = |off: &[&str]| subject.fuzz(&format!("-i seed --runs {runs} --stop-on-crash {}", without(off)));
    let status = fuzz(&[rivals, &[technique]].concat()).expect_status(0).json();
    assert!(status["techniques"][technique].is_null());
    fs::remove_dir_all(subject.scratch.path("out")).unwrap();
    let status = fuzz(rivals).expect_status(1).json();
    assert!(status["techniques"][technique]["proposed"].as_u64().unwrap() > 0);
}

#[test]
fn compare_finds_a_field_among_equal_bytes() {
    assert_is_needed("compare", &["dictionary"], &[0; 2000], 5000);
}

#[test]
fn the_dictionary_carries_an_operand_to_another_place() {
    assert_is_needed("dictionary", &["compare"], b"01234567", 50_000);
}

#[test]
fn strings_give_a_word_that_no_comparison_shows() {
    assert_is_needed("strings", &[], b"01234567", 300_000);
}

#[test]
fn trimming_lets_mutation_hit_the_bytes_that_matter() {
    assert_is_needed("trim", &["compare", "dictionary", "data", "sizes"], &[b'.'; 60_000], 100_000);
}

#[test]
fn a_given_dictionary_is_used_up_to_its_level() {
    let subject = Subject::new("locks", Way::Harness, &[]).with("LOCK", "strings");
    subject.scratch.write("words", "\u{feff}# keys\r\n\r\nother=\"open\"\r\nkey@2=\"ses\\x61me\"\r\n");
    subject.scratch.write("tokens/key", "sesame");
    for (dictionary, found) in [("words", 0), ("words@2", 1), ("tokens", 1)] {
        let run = subject.fuzz(&format!("--runs 30000 -x {dictionary} {}", without(&["strings"])));
        assert_eq!(findings(&run.json()).len(), found, "{dictionary}");
        fs::remove_dir_all(subject.scratch.path("out")).unwrap();
    }
}

#[test]
fn with_no_technique_the_seeds_are_run_and_the_campaign_ends() {
    let run = Subject::new("paths", Way::Harness, &[]).fuzz(&without(&["mutate"])).expect_status(0);
    assert!(run.stderr.contains("nothing left to try") && run.json()["corpus"] == 2, "{run}");
}

#[test]
fn a_custom_mutator_is_called_and_its_own_crashes_are_no_findings() {
    let scratch = Scratch::default();
    let built = scratch.build(&crate::support::program_source("campaign/wrapped.c"), &["-O1", "-fsanitize=fuzzer"]);
    let fuzz = |out: &str, without: &str| {
        let flags = ["--json", "-j1", "--seed", "1", "--runs", "30000", "--without", without];
        scratch.unmaze(&[&["fuzz", "-o", out], &flags[..], &["--", &built]].concat())
    };
    let status = fuzz("with", "concolic").expect_status(1).json();
    assert_eq!(
        (status["findings"].as_array().unwrap().len(), &status["findings"][0]["technique"]),
        (1, &"custom".into())
    );
    assert!(status["events"]["custom_mutator_failures"].as_u64().unwrap() > 0);
    fuzz("without", "concolic,custom").expect_status(0);
}
