//! However a campaign ends, the same command resumes it with all that was admitted.

use super::{Subject, Way, findings, wait_until};
use std::{fs, os::unix};

/// Resumes with no search, and checks that the corpus is whole, and numbered without a gap.
#[track_caller]
fn assert_resumes(subject: &Subject) -> serde_json::Value {
    let before = subject.contents("queue");
    let run = subject.fuzz("--runs 0").expect_status(0);
    assert!(run.stderr.contains(&format!("resuming with {} inputs", before.len())), "{run}");
    assert_eq!(subject.contents("queue"), before);
    for (number, path) in subject.scratch.files("out/unmaze/queue").iter().enumerate() {
        assert!(path.file_name().unwrap().to_str().unwrap().starts_with(&format!("id:{number:06},")));
    }
    run.json()
}

#[test]
fn a_signal_ends_a_run_as_its_time_limit_would() {
    for signal in ["INT", "TERM"] {
        let subject = Subject::new("paths", Way::File, &[]);
        let running = subject.start("");
        running.signal(signal);
        let last = running.wait().expect_status(0).json();
        assert_eq!(subject.processes(), 0);
        let resumed = assert_resumes(&subject);
        assert_eq!([&last["corpus"], &last["edges"]], [&resumed["corpus"], &resumed["edges"]]);
        assert!(resumed["executions"].as_u64() > last["executions"].as_u64());
    }
}

#[test]
fn after_being_killed() {
    let subject = Subject::new("paths", Way::Harness, &[]);
    let running = subject.start("");
    running.signal("KILL");
    running.wait();
    assert_eq!(subject.scratch.unmaze(&["status", "--json", "out"]).expect_status(0).json()["running"], false);
    assert_resumes(&subject);
}

#[test]
fn after_a_full_disk() {
    let subject = Subject::new("paths", Way::File, &[]);
    let running = subject.start("");
    // Every file is first written under this name.
    wait_until(|| unix::fs::symlink("/dev/full", subject.scratch.path("out/unmaze/.partial")).is_ok());
    running.wait().expect_refusal(&["no room to write", "free some disk space"]);
    let last = subject.scratch.unmaze(&["status", "--json", "out"]).json();
    let admitted = last["techniques"].as_object().unwrap().values().map(|it| it["admitted"].as_u64().unwrap());
    assert_eq!(assert_resumes(&subject)["corpus"], admitted.sum::<u64>());
}

#[test]
fn with_a_rebuilt_program() {
    let mut subject = Subject::new("paths", Way::Harness, &[]);
    let old = subject.fuzz("--runs 5000").expect_status(0).json();
    let corpus = subject.contents("queue");
    subject.build("paths", Way::Harness, &["-DEXTENDED"]);
    let new = subject.fuzz("--runs 20000").expect_status(0).json();
    assert!(new["edges"].as_u64() > old["edges"].as_u64() && new["total_edges"].as_u64() > old["total_edges"].as_u64());
    assert!(subject.contents("queue").starts_with(&corpus));
}

#[test]
fn a_finding_stays_open_until_it_is_fixed_and_regresses() {
    let mut subject = Subject::new("bugs", Way::Harness, &[]).with("BUGS", "a");
    let id = subject.fuzz("--runs 5000").expect_status(1).json()["findings"][0]["id"].clone();
    for (flags, state, status) in [(None, "open", 1), (Some("-DMENDED"), "fixed", 0), (Some("-O0"), "regressed", 1)] {
        if let Some(flags) = flags {
            subject.build("bugs", Way::Harness, &[flags]);
        }
        let resumed = subject.fuzz("--runs 3000").expect_status(status).json();
        assert_eq!(findings(&resumed), [format!("{state}, crash, SIGABRT, give_up")]);
        assert_eq!((&resumed["findings"][0]["id"], subject.contents("crashes").len()), (&id, 1));
    }
}

#[test]
fn with_a_damaged_database() {
    let subject = Subject::new("bugs", Way::Harness, &[]).with("BUGS", "as");
    let before = subject.fuzz("--runs 5000").expect_status(1).json();
    fs::write(subject.scratch.path("out/unmaze/campaign.db"), [b'?'; 9000]).unwrap();
    subject.scratch.unmaze(&["status", "out"]).expect_refusal(&["is damaged", "rebuilds it"]);
    subject.fuzz("--runs 0").expect_refusal(&["campaign.db is damaged", "move it away"]);
    fs::remove_file(subject.scratch.path("out/unmaze/campaign.db")).unwrap();
    let run = subject.fuzz("--runs 0").expect_status(1);
    assert_eq!((findings(&run.json()), &run.json()["corpus"]), (findings(&before), &before["corpus"]));
    assert_eq!(subject.contents("crashes").len(), 2);
}
