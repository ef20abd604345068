//! What a release has written still opens. The folders under `tests/stored` are never made again: a change of format adds a migration.

use crate::{
    explore::explore,
    support::{Scratch, program_source},
};
use std::fs;

fn copy_of(name: &str) -> Scratch {
    let (scratch, stored) = (Scratch::default(), format!("{}/tests/stored/{name}/.", env!("CARGO_MANIFEST_DIR")));
    scratch.run("cp", &["-r", &stored, "."]).expect_status(0);
    scratch
}

#[test]
fn a_campaign_of_0_1_opens_whole_and_resumes() {
    let scratch = copy_of("0.1/campaign");
    let then: serde_json::Value = serde_json::from_slice(&fs::read(scratch.path("status.json")).unwrap()).unwrap();
    let now = scratch.unmaze(&["status", "out", "--json"]).json();
    for key in ["corpus", "edges", "executions", "seconds", "command", "techniques", "plans", "planning", "blockers"] {
        assert!(!then[key].is_null() && is_within(&then[key], &now[key]), "{key}: {} is now {}", then[key], now[key]);
    }
    for key in ["id", "kind", "state", "summary", "stack", "invocation"] {
        assert!(!then["findings"][0][key].is_null() && then["findings"][0][key] == now["findings"][0][key], "{key}");
    }

    let program = scratch.build(&program_source("planning/options.c"), &["-O1"]);
    let resumed = scratch.unmaze(&["fuzz", "-o", "out", "--json", "--jobs", "1", "--runs", "500", "--", &program]);
    if !resumed.could_not_confine() {
        let resumed = resumed.expect_status(1).json();
        assert!(["corpus", "edges"].iter().all(|&key| resumed[key].as_u64() >= then[key].as_u64()), "{resumed}");
        assert_eq!(resumed["findings"][0]["id"], then["findings"][0]["id"]);
    }
}

/// Whether `new` is `old` but for added keys.
fn is_within(old: &serde_json::Value, new: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Object};
    match (old, new) {
        (Object(old), Object(_)) => old.iter().all(|(key, value)| is_within(value, &new[key])),
        (Array(old), Array(new)) => old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new)),
        _ => old == new,
    }
}

/// Its models differ from today's, as they will after any upgrade.
#[test]
fn an_exploration_of_0_1_goes_on_to_its_verdict() {
    let scratch = copy_of("0.1/exploration");
    let arguments = ["--cflags=-fdebug-compilation-dir=.", "letters.c"];
    let resumed = explore(&scratch, &[&arguments[..], &["-o", "out"]].concat());
    let whole = explore(&scratch, &arguments);
    assert_eq!((&resumed["paths"], &resumed["verdict"]), (&whole["paths"], &"unsafe".into()), "{resumed}");
    assert!(resumed["bugs"].as_array().unwrap().len() == 1 && whole["paths"].as_u64() > Some(6000), "{resumed}");
}
