//! What holds for the command line as a whole.

use crate::support::Scratch;

#[test]
fn wrong_use_has_status_2() {
    let scratch = Scratch::default();
    scratch.unmaze(&[]).expect_refusal(&["Usage"]);
    scratch.unmaze(&["frobnicate"]).expect_refusal(&["frobnicate"]);
}

#[test]
fn the_version_is_the_packages() {
    let printed = Scratch::default().unmaze(&["--version"]).expect_status(0).stdout;
    assert_eq!(printed.trim(), concat!("unmaze ", env!("CARGO_PKG_VERSION")));
}
