//! `--reach` and `--reach-diff`.

use super::{Subject, Way};
use crate::support::program_source;
use serde_json::Value;
use std::fs;

fn routes() -> Subject {
    let subject = Subject::new("routes", Way::Harness, &[]);
    subject.scratch.write("seed", [b'.'; 32]);
    subject
}

fn line_of(text: &str) -> usize {
    let source = fs::read_to_string(program_source("campaign/routes.c")).unwrap();
    1 + source.lines().position(|line| line.contains(text)).unwrap()
}

/// What the program prints for the input that reached a target.
fn replay(subject: &Subject, target: &Value) -> String {
    subject.scratch.run(&subject.words[0], &[target["input"].as_str().unwrap()]).stdout
}

#[test]
fn a_function_is_reached_through_a_pointer_though_the_nearest_route_is_closed() {
    let subject = routes();
    let flags = "-i seed --without concolic,compare,data --runs 400000";
    let directed = subject.fuzz(&format!("{flags} --reach vault --stop-on-reach")).expect_status(0).json();
    assert!(replay(&subject, &directed["targets"][0]).contains("in the vault"), "{directed}");

    fs::remove_dir_all(subject.scratch.path("out")).unwrap();
    let runs = 2 * directed["executions"].as_u64().unwrap();
    subject.fuzz(&flags.replace("400000", &runs.to_string())).expect_status(0);
    let queue = subject.scratch.files("out/unmaze/queue");
    let queue: Vec<&str> = queue.iter().map(|path| path.to_str().unwrap()).collect();
    assert!(!subject.scratch.run(&subject.words[0], &queue).stdout.contains("in the vault"));
}

#[test]
fn several_targets_are_reported_with_their_inputs_and_stay_so_after_a_resume() {
    let subject = routes();
    let flags =
        format!("-i seed --runs 200000 --reach corridor --reach routes.c:{} --stop-on-reach", line_of("// crash"));
    let run = subject.fuzz(&flags).expect_status(1);
    let targets = run.json()["targets"].clone();
    assert!(
        targets[0]["seconds"].as_f64() <= targets[1]["seconds"].as_f64() && run.stderr.contains("reached corridor"),
        "{run}"
    );
    assert_eq!(fs::read(targets[1]["input"].as_str().unwrap()).unwrap()[20], b'X');
    assert_eq!(subject.fuzz(&flags).json()["targets"], targets);
    assert!(subject.scratch.unmaze(&["status", "out"]).stdout.contains("corridor"));
}

#[test]
fn an_unknown_target_gets_the_nearest_names_and_no_folder() {
    let subject = routes();
    assert!(subject.fuzz("--reach coridor").expect_status(2).stderr.contains("nearest: corridor"));
    assert!(subject.fuzz("--reach route.c:3").expect_status(2).stderr.contains("routes.c"));
    assert!(!subject.scratch.path("out").exists());
}

#[test]
fn a_patch_gives_targets_or_else_an_undirected_run() {
    let subject = routes();
    let patch = |file: &str, line| format!("--- a/{file}\n+++ b/{file}\n@@ -{line} +{line} @@\n-old\n+new\n");
    subject.scratch.write("code.diff", patch("campaign/routes.c", line_of("in the vault")));
    let status = subject.fuzz("-i seed --runs 200000 --reach-diff code.diff --stop-on-reach").json();
    assert!(replay(&subject, &status["targets"][0]).contains("in the vault"), "{status}");

    fs::remove_dir_all(subject.scratch.path("out")).unwrap();
    subject.scratch.write("words.diff", patch("README", 1) + &patch("campaign/routes.c", 1));
    let run = subject.fuzz("-i seed --runs 2000 --reach-diff words.diff").expect_status(0);
    assert!(run.stderr.contains("gives no target") && run.json()["corpus"].as_u64() > Some(5), "{run}");

    subject.scratch.write("broken.diff", "+++ b/x.c\n@@ nonsense\n");
    assert!(subject.fuzz("--reach-diff broken.diff").expect_status(2).stderr.contains("line 2"));
}
