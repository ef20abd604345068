//! What holds for the command line as a whole.

use crate::support::Scratch;

#[test]
fn wrong_use_has_status_2() {
    let scratch = Scratch::default();
    scratch.unmaze(&[]).expect_refusal(&["Usage"]);
    scratch.unmaze(&["frobnicate"]).expect_refusal(&["frobnicate"]);
}

#[test]
fn the_readmes_first_example_finds_its_crash() {
    let scratch = Scratch::default();
    let program = scratch.build(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/first.c"), &["-O2"]);
    let budget = ["--runs", "20000", "--jobs", "1", "--seed", "1"];
    scratch
        .unmaze(&[&["fuzz", "-o", "out", "--stop-on-crash"], &budget[..], &["--", &program]].concat())
        .expect_status(1);
    let replayed = scratch.unmaze(&["replay", "out/unmaze/crashes", "--", &program]).expect_status(1);
    assert!(replayed.stdout.contains("first.c:10"), "{replayed}");
}

#[test]
fn the_version_is_the_packages() {
    let printed = Scratch::default().unmaze(&["--version"]).expect_status(0).stdout;
    assert_eq!(printed.trim(), concat!("unmaze ", env!("CARGO_PKG_VERSION")));
}
