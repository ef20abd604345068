//! `unmaze fuzz --vary`, and the commands that take up its test cases.

use crate::support::{Finished, Scratch, program_source};
use serde_json::{Value, json};
use std::{fs, path::Path};

/// One of the programs under `programs/varying`, with the user's arguments.
struct Subject {
    scratch: Scratch,
    words: String,
}

impl Subject {
    /// `None` on a kernel that cannot confine a program, once `--vary` has been seen to say so.
    fn new(name: &str, flags: &[&str], arguments: &str) -> Option<Self> {
        let scratch = Scratch::default();
        let built = scratch.build(&program_source(&format!("varying/{name}.c")), flags);
        let subject = Self { scratch, words: format!("{built} {arguments}") };
        let first = subject.unmaze("fuzz -o first --vary env --runs 1 --jobs 1");
        (!first.could_not_confine()).then_some(subject)
    }

    fn unmaze(&self, line: &str) -> Finished {
        self.scratch.unmaze(&format!("{line} -- {}", self.words).split_whitespace().collect::<Vec<_>>())
    }

    fn fuzz(&self, flags: &str) -> Finished {
        self.unmaze(&format!("fuzz -o out --json --seed 1 --jobs 1 {flags}"))
    }

    /// The last finding of a campaign, which is an abort that the printed command repeats.
    #[track_caller]
    fn find(&self, flags: &str) -> Value {
        let run = self.fuzz(&format!("--runs 20000 --stop-on-crash {flags}")).expect_status(1);
        let finding = run.json()["findings"].as_array().unwrap().last().unwrap().clone();
        assert_eq!((&finding["summary"], &finding["state"]), (&json!("SIGABRT"), &json!("open")), "{run}");
        let printed = run.stderr.lines().find_map(|line| line.trim().strip_prefix("replay: unmaze ")).unwrap();
        let replayed = self.scratch.unmaze(&printed.split(' ').collect::<Vec<_>>()).expect_status(1);
        assert!(replayed.stdout.contains("SIGABRT") && run.stderr.contains("    as: "), "{run}\n{replayed}");
        finding
    }
}

fn has(finding: &Value, place: &str, word: &str) -> bool {
    finding["invocation"][place].as_array().unwrap().contains(&json!(word))
}

#[test]
fn short_options_are_mined_and_a_value_is_solved_beside_the_users_arguments() {
    let Some(subject) = Subject::new("short", &["-O1"], "fixed @@") else { return };
    let finding = subject.find("--vary args");
    assert!(has(&finding, "before", "-Q"), "{finding}");
    let input = finding["input"].as_str().unwrap();
    assert!(fs::read(input).unwrap().starts_with(b"sesame"));
    // The bytes alone do not do it, and a trace takes the arguments along.
    fs::copy(input, subject.scratch.path("alone")).unwrap();
    subject.unmaze("replay alone").expect_status(0);
    assert!(subject.unmaze(&format!("trace --json -i {input}")).json()["input_bytes_read"].as_u64() >= Some(6));
}

#[test]
fn the_values_of_long_options_follow_comparisons_without_a_solver() {
    let Some(subject) = Subject::new("long", &[], "") else { return };
    let finding = subject.find("--vary args --without concolic");
    assert!(has(&finding, "before", "--format=hexadecimal"), "{finding}");
}

#[test]
fn arguments_that_are_parsed_by_hand_are_found_in_a_static_program() {
    let Some(subject) = Subject::new("by_hand", &["-O2", "-static"], "") else { return };
    subject.fuzz("--vary args --stop-on-crash").expect_status(1);
    let finding = subject.find("--vary args");
    let words = finding["invocation"].to_string();
    assert!(["unpack", "--overwrite", "--owner", "operator"].iter().all(|word| words.contains(word)), "{words}");
}

#[test]
fn the_tables_of_argp_are_mined_under_a_sanitizer() {
    let Some(subject) = Subject::new("argp", &["-fsanitize=address"], "") else { return };
    assert_eq!(subject.fuzz("--vary args --without vary --runs 200").expect_status(0).json()["corpus"], 1);
    assert!(subject.find("--vary args")["invocation"].to_string().contains("--depth"));
}

#[test]
fn variables_are_mined_but_never_the_reserved_ones() {
    let Some(subject) = Subject::new("variables", &["-O1"], "") else { return };
    let finding = subject.find("--vary env");
    assert!(has(&finding, "environment", "APP_MODE=debugging"), "{finding}");
    assert_eq!(finding["invocation"]["before"], json!([]));
}

#[test]
fn cases_stay_confined_and_outlive_the_database_and_the_flag() {
    let Some(subject) = Subject::new("writer", &[], "") else { return };
    let precious = subject.scratch.write("precious", "kept");
    let finding = subject.find("--vary args,env");
    let before = subject.fuzz("--vary args,env --runs 600").expect_status(1).json();
    assert_eq!(before["confined"], true);

    fs::remove_file(subject.scratch.path("out/unmaze/campaign.db")).unwrap();
    let after = subject.fuzz("--runs 300").expect_status(1).json();
    assert_eq!(after["edges"], before["edges"]);
    assert_eq!(after["findings"][0]["invocation"], finding["invocation"]);
    assert_eq!(subject.scratch.unmaze(&["status", "--json", "out"]).json()["findings"], after["findings"]);
    subject.unmaze("replay out/unmaze/crashes").expect_status(1);
    // As seeds they keep their arguments too.
    subject.unmaze("fuzz -i out/unmaze/crashes -o again --jobs 1 --runs 1").expect_status(1);
    assert_eq!(fs::read(precious).unwrap(), b"kept");

    let input = Path::new(finding["input"].as_str().unwrap());
    let side_file = input.with_file_name(".invocations").join(input.file_name().unwrap());
    fs::write(side_file, "unmaze invocation 1\nenvironment \"LD_PRELOAD=x\"\n").unwrap();
    subject.unmaze("replay out/unmaze/crashes").expect_refusal(&["side file", "line 2"]);
}

#[test]
fn a_harness_has_nothing_to_vary() {
    let scratch = Scratch::default();
    let built = scratch.build(&program_source("campaign/locks.c"), &["-DHARNESS", "-fsanitize=fuzzer"]);
    let refused =
        scratch.unmaze(&["fuzz", "-o", "out", "--vary", "args", "--runs", "9", "--", &built]).expect_status(2);
    assert!(refused.stderr.contains("leave --vary out") || refused.could_not_confine(), "{refused}");
    scratch.unmaze(&["fuzz", "-o", "out", "--vary", "files", "--", &built]).expect_refusal(&["args, env"]);
}
