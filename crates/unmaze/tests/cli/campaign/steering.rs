//! The techniques that only decide what others work on: each has a bug that it finds sooner.

use super::{Subject, Way, findings};
use std::fs;

/// Only the first pass of solving.
const CONCOLIC_ALONE: &str = "--without mutate,paths,merging,retry";
/// A long goal of two bytes is then a hard one, by a measure of work and not of time.
const ENUMERATION_ALONE: &str =
    "--without mutate,paths,merging,inversion,local-search,meet-in-the-middle,model-reuse,optimistic,abstraction,smt";

struct Outcome {
    /// The executions up to the bug.
    found_after: Option<u64>,
    chances: u64,
}

/// A campaign with `technique`, and one without it.
fn compare(technique: &str, lock: &str, seeds: u16, flags: &str) -> [Outcome; 2] {
    let subject = Subject::new("steering", Way::Harness, &[]).with("LOCK", lock);
    for number in 0..seeds {
        subject.scratch.write(&format!("seeds/{number:04}"), [&number.to_le_bytes()[..], b"......"].concat());
    }
    ["--with", "--without"].map(|switch| {
        subject.scratch.write("chances", [0; 8]);
        let status = subject.fuzz(&format!("-i seeds --stop-on-crash {switch} {technique} {flags}")).json();
        fs::remove_dir_all(subject.scratch.path("out")).unwrap();
        Outcome {
            found_after: status["executions"].as_u64().filter(|_| !findings(&status).is_empty()),
            chances: u64::from_le_bytes(fs::read(subject.scratch.path("chances")).unwrap().try_into().unwrap()),
        }
    })
}

#[test]
fn prefixes_try_a_goal_that_has_backed_off_under_a_new_caller() {
    let [with, without] = compare("prefixes", "guarded", 64, &format!("--runs 3000 {CONCOLIC_ALONE}"));
    assert!(with.found_after.is_some() && without.found_after.is_none());
}

#[test]
fn tuning_tries_more_visits_of_a_goal() {
    let [with, without] = compare("tuning", "late", 64, &format!("--runs 3000 {CONCOLIC_ALONE}"));
    assert!(with.found_after.is_some() && without.found_after.is_none());
}

#[test]
fn ranking_and_covers_each_put_the_door_with_most_behind_it_first() {
    // The first ranking is made only once a campaign has run for a while, which the many seeds see to.
    for (technique, rival, seeds) in [("covers", "ranking", 1), ("ranking", "covers", 4000)] {
        let outcomes = compare(technique, "doors", seeds, &format!("--runs 9000 {ENUMERATION_ALONE},{rival}"));
        let [with, without] = outcomes.map(|outcome| outcome.found_after.unwrap() - u64::from(seeds));
        assert!(2 * with < without, "{technique}: {with} {without}");
    }
}

#[test]
fn a_quadratic_power_schedule_stays_with_a_rich_input() {
    let flags = "--runs 60000 --without concolic,compare,data,dictionary,strings,sizes,sums,patches,trim,ranking";
    let [with, without] = compare("power-quad", "hoard", 64, flags);
    assert!(with.chances > 2 * without.chances, "{} {}", with.chances, without.chances);
}

#[test]
fn foresight_solves_a_branch_on_bytes_that_every_survey_leaves_out() {
    let subject = Subject::new("foreseen", Way::Harness, &[]);
    subject.scratch.write("seed", [b'.'; 2048]);
    let [with, without] = ["--with", "--without"].map(|switch| {
        let flags = format!("-i seed --runs 200 --timeout 20s --stop-on-crash {CONCOLIC_ALONE} {switch} foresight");
        let status = subject.fuzz(&flags).json();
        fs::remove_dir_all(subject.scratch.path("out")).unwrap();
        status
    });
    assert!(findings(&with).len() == 1 && with["parts"]["foresight"]["goals"].as_u64() > Some(0), "{with}");
    assert!(findings(&without).is_empty() && without["events"]["focus_passes"].as_u64() > Some(0), "{without}");
}
