//! Ranks that are stopped, killed or told to end: nothing that was stored is lost, and nothing is counted twice.

use super::{column, finish, states};
use crate::campaign::{Subject, Way};
use std::fs;

#[test]
fn a_stopped_rank_is_passed_over_and_catches_up_when_it_wakes() {
    let subject = Subject::new("paths", Way::File, &[]);
    let running = subject.start_job(3, "");
    subject.scratch.signal_rank(1, "STOP");
    subject.wait_for(|status| states(status)[1] == "stalled" && status["cluster"]["active_workers"] == 2);
    subject.scratch.signal_rank(1, "CONT");
    subject.wait_for(|status| states(status) == ["running"; 3] && status["parts"]["call-regions"].is_object());

    // Slurm signals each rank. One is enough.
    subject.scratch.signal_rank(2, "TERM");
    let status = running.wait().expect_status(0).json();
    assert!(states(&status) == ["ended"; 3] && column(&status, "stalls")[1] >= 1, "{status}");
    assert_eq!(column(&status, "edges"), [status["edges"].as_u64().unwrap(); 3]);
    subject.assert_counted_once(&status, 0);
    assert_eq!(subject.processes(), 0);
}

#[test]
fn a_rank_that_never_wakes_does_not_hold_up_the_end() {
    let subject = Subject::new("paths", Way::File, &[]);
    let running = subject.start_job(2, "");
    subject.scratch.signal_rank(1, "STOP");
    subject.scratch.signal_rank(0, "TERM");
    let ended = running.wait().expect_status(0);
    assert!(
        ended.stderr.contains("rank 1 did not end in time") && states(&ended.json()) == ["ended", "stalled"],
        "{ended}"
    );
}

#[test]
fn after_a_rank_is_killed_another_number_of_ranks_resume() {
    let subject = Subject::new("paths", Way::File, &[]);
    let running = subject.start_job(3, "");
    subject.scratch.signal_rank(2, "KILL");
    assert!(!running.wait().status.success());
    let (corpus, before) = (subject.contents("queue"), subject.scratch.unmaze(&["status", "--json", "out"]).json());

    let resumed = finish(subject.job(2, "--runs 1000")).expect_status(0);
    assert!(resumed.stderr.contains(&format!("resuming with {} inputs", corpus.len())), "{resumed}");
    let status = resumed.json();
    assert!(subject.contents("queue").starts_with(&corpus) && status["edges"].as_u64() >= before["edges"].as_u64());
    assert_eq!(column(&status, "edges"), [status["edges"].as_u64().unwrap(); 2]);
    subject.assert_counted_once(&status, before["executions"].as_u64().unwrap());
    assert!(subject.fuzz("--runs 0").expect_status(0).json().get("cluster").is_none());
}

#[test]
fn a_snapshot_resumes_the_campaign_on_another_machine() {
    let subject = Subject::new("bugs", Way::Harness, &[]).with("BUGS", "a");
    let before = finish(subject.job(2, "--runs 10000 --snapshot shared")).expect_status(1).json();
    let files = [subject.contents("queue"), subject.contents("crashes")];
    fs::remove_dir_all(subject.scratch.path("out")).unwrap();

    let resumed = subject.fuzz("--runs 0 --snapshot shared").expect_status(1);
    assert!(resumed.stderr.contains("restored the campaign from shared"), "{resumed}");
    assert_eq!([subject.contents("queue"), subject.contents("crashes")], files);
    let status = resumed.json();
    assert!(status["findings"] == before["findings"] && status["executions"].as_u64() > before["executions"].as_u64());
    assert!(!subject.fuzz("--runs 0 --snapshot shared").expect_status(1).stderr.contains("restored"));
    fs::remove_dir_all(subject.scratch.path("out")).unwrap();
    subject.fuzz("--runs 0").expect_status(0);
    subject.fuzz("--runs 0 --snapshot shared").expect_refusal(&["it holds another campaign"]);
    subject.fuzz("--runs 0 --snapshot out/inner").expect_refusal(&["must not lie in each other"]);
    subject.scratch.write("papers/thesis", "");
    subject.fuzz("--runs 0 --snapshot papers").expect_refusal(&["cannot keep a snapshot in papers"]);
}
