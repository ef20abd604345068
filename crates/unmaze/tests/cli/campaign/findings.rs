//! Crashes, hangs and excesses of memory: how they are grouped, confirmed, shown and replayed.

use super::{Subject, Way, findings};
use crate::support::{Finished, UNMAZE};
use std::path::Path;

const CRASHES: [&str; 3] =
    ["open, crash, SIGABRT, give_up", "open, crash, SIGSEGV, write_to_null", "open, crash, stack-overflow, recurse"];

#[test]
fn each_bug_is_one_finding_in_every_way_of_giving_input() {
    for way in [Way::Harness, Way::File, Way::StandardInput] {
        let subject = Subject::new("bugs", way, &[]).with("BUGS", "asr");
        let status = subject.fuzz("--runs 3000").expect_status(1).json();
        assert_eq!(findings(&status), CRASHES, "{way:?}");
        let mut firsts: Vec<u8> = subject.contents("crashes").iter().map(|input| input[0]).collect();
        firsts.sort_unstable();
        assert_eq!(firsts, b"ars");
        assert!(status["events"]["crashes"].as_u64().unwrap() > 3);
    }
}

#[test]
fn a_crash_is_shown_with_its_lines_and_a_command_that_replays_it() {
    let subject = Subject::new("bugs", Way::File, &[]).with("BUGS", "a");
    let run = subject.fuzz("--runs 100000000 --stop-on-crash").expect_status(1);
    assert!(run.stderr.contains("SIGABRT in give_up at ") && run.stderr.contains("bugs.c:8"), "{run}");
    assert!(run.stderr.contains(r"| giving \u{1b}[2Jup") && !run.stderr.contains('\x1b'), "{run}");

    let line = run.stderr.lines().find_map(|line| line.trim().strip_prefix("replay: ")).unwrap();
    let path = format!("{}:/usr/bin:/bin", Path::new(UNMAZE).parent().unwrap().display());
    let replay = Finished::of(subject.scratch.command("sh").args(["-c", line]).env("PATH", path).env("BUGS", "a"));
    assert!(replay.expect_status(1).stdout.contains("crash: SIGABRT in give_up"));

    let replayed = Finished::of(&mut subject.command("replay --json out/unmaze/crashes")).expect_status(1).json();
    assert_eq!(replayed["inputs"][0]["finding"]["id"], run.json()["findings"][0]["id"]);
    Finished::of(&mut subject.command("replay out/unmaze/queue")).expect_status(0);
    Finished::of(&mut subject.command("replay nothing")).expect_refusal(&["cannot read nothing"]);
}

#[test]
fn status_says_what_the_campaign_said() {
    let subject = Subject::new("bugs", Way::Harness, &[]).with("BUGS", "s");
    let last = subject.fuzz("--runs 2000").expect_status(1).json();
    let read = subject.scratch.unmaze(&["status", "--json", "out"]).expect_status(1).json();
    for key in ["executions", "edges", "corpus", "funnel", "running"] {
        assert!(!last[key].is_null() && last[key] == read[key], "{key}");
    }
    assert_eq!(findings(&read), findings(&last));
    assert!(Path::new(read["findings"][0]["input"].as_str().unwrap()).is_file());
    let admitted = read["techniques"].as_object().unwrap().values().map(|it| it["admitted"].as_u64().unwrap());
    assert_eq!(admitted.sum::<u64>(), subject.contents("queue").len() as u64);
    assert!(subject.scratch.unmaze(&["status", "out"]).stdout.contains("open crash: SIGSEGV in write_to_null"));
}

#[test]
fn a_hang_is_confirmed_once_and_does_not_fail_the_campaign() {
    for flags in ["--runs 1500", "--runs 20000 --jobs 2"] {
        let subject = Subject::new("bugs", Way::Harness, &[]).with("BUGS", "h");
        let run = subject.fuzz(&format!("--timeout 30ms {flags}")).expect_status(0);
        assert_eq!(findings(&run.json()), ["open, timeout, ran past its time limit, spin"]);
        assert!(run.stderr.contains("unmaze replay --timeout 30ms "));
        assert_eq!((subject.contents("hangs")[0][0], subject.contents("crashes").len()), (b'h', 0));
        subject.scratch.unmaze(&["status", "out", "--fail-on", "timeout"]).expect_status(1);
    }
}

#[test]
fn seeds_that_crash_hang_or_eat_memory_are_findings_and_the_campaign_goes_on() {
    let subject = Subject::new("bugs", Way::File, &[]).with("BUGS", "ahm");
    for seed in ["a", "h", "m"] {
        subject.scratch.write(&format!("seeds/{seed}"), seed);
    }
    let status = subject.fuzz("-i seeds --runs 40 --timeout 500ms --memory 32M").expect_status(1).json();
    let stalls =
        ["open, oom, used more than its memory limit, eat_memory", "open, timeout, ran past its time limit, spin"];
    assert_eq!(findings(&status), [CRASHES[0], stalls[0], stalls[1]]);
    assert!(status["corpus"].as_u64().unwrap() > 0 && status["executions"].as_u64().unwrap() >= 40);
}

#[test]
fn a_harness_with_a_process_for_each_input_keeps_no_state() {
    let subject = Subject::new("moody", Way::Harness, &[]).with("MOOD", "counting");
    subject.fuzz("--runs 1200 --isolate").expect_status(0);
}

#[test]
fn a_sanitizer_names_its_finding() {
    let subject = Subject::new("bugs", Way::Harness, &["-fsanitize=address"]).with("BUGS", "o");
    let status = subject.fuzz("--runs 100000 --stop-on-crash").expect_status(1).json();
    assert_eq!(findings(&status), ["open, sanitizer, heap-buffer-overflow, overflow"]);
}
