//! `restore`: a program with `main` is put back as it was after each input, or else forked.

use super::{Subject, Way, findings};
use crate::support::Finished;
use serde_json::Value;
use std::fs;

fn subject(way: Way, flags: &[&str]) -> Subject {
    let subject = Subject::new("habits", way, &[&["-w", "-lm", "-pthread"], flags].concat());
    fs::create_dir(subject.scratch.path("numbers")).unwrap();
    subject
}

/// The status of a new campaign that finds nothing, and its corpus.
#[track_caller]
fn campaign(subject: &Subject, flags: &str) -> (Value, Vec<Vec<u8>>) {
    _ = fs::remove_dir_all(subject.scratch.path("out"));
    let status = subject.fuzz(&format!("--timeout 20s --without concolic {flags}")).expect_status(0).json();
    (status, subject.contents("queue"))
}

/// How many executions were restored, how many ended their process, and how many checks found a difference.
fn counts(status: &Value) -> [u64; 3] {
    ["restored", "processes_ended", "differences"].map(|name| status["parts"]["restore"][name].as_u64().unwrap_or(0))
}

#[test]
fn a_campaign_is_the_same_with_and_without_it_but_for_the_forks() {
    for (way, flags) in [(Way::File, &[][..]), (Way::StandardInput, &["-static"])] {
        let subject = subject(way, flags).with("HABIT", "none");
        let [(with, corpus), (without, forked_corpus)] =
            ["", "--without restore"].map(|switch| campaign(&subject, &format!("--runs 1500 {switch}")));
        assert!(corpus == forked_corpus && corpus.len() > 4 && with["edges"] == without["edges"], "{with}\n{without}");
        assert!(matches!(counts(&with), [(1400..), ..10, 0]) && counts(&without) == [0; 3], "{way:?}: {with}");
    }
}

#[test]
fn what_cannot_be_undone_ends_its_process_and_a_program_that_always_does_it_is_forked() {
    let mut subject = subject(Way::File, &[]);
    for habit in ["Thread", "Fork", "Signal", "Change", "unlink"] {
        subject = subject.with("HABIT", habit);
        let (status, _) = campaign(&subject, "--runs 600");
        let [restored, ended, differences] = counts(&status);
        assert!(restored > 300 && (ended > 0) == (habit != "unlink") && differences == 0, "{habit}: {status}");
    }
    let (status, _) = campaign(&subject.with("HABIT", "thread"), "--runs 1500");
    assert!(matches!(counts(&status), [0, 1..700, 0]), "{status}");
}

#[test]
fn a_program_that_can_tell_is_forked_and_what_only_a_restored_one_does_is_not_kept() {
    let mut subject = subject(Way::File, &[]);
    for habit in ["pid", "quiet"] {
        subject = subject.with("HABIT", habit);
        let (status, _) = campaign(&subject, "--runs 600");
        assert!(matches!(counts(&status), [..100, _, (1..)]) && status["varying_edges"] == 0, "{habit}: {status}");
    }
}

#[test]
fn a_crash_repeats_alone_with_or_without_a_sanitizer() {
    for (flags, is_restored) in [(&[][..], true), (&["-fsanitize=undefined"], true), (&["-fsanitize=address"], false)] {
        let subject = Subject::new("beside", Way::File, flags);
        subject.scratch.write("tokens", "\"boom!!\"\n");
        let status = subject.fuzz("-x tokens --runs 50000 --stop-on-crash --without concolic").expect_status(1).json();
        assert_eq!(findings(&status), ["open, crash, SIGABRT, LLVMFuzzerTestOneInput"]);
        assert_eq!(counts(&status)[0] > 0, is_restored, "{status}");
        let input = status["findings"][0]["input"].as_str().unwrap();
        assert!(Finished::of(subject.scratch.command(&subject.words[0]).arg(input)).aborted());
    }
}
