//! What holds for the command line as a whole.

use crate::support::Scratch;

#[test]
fn wrong_use_has_status_2() {
    let scratch = Scratch::default();
    scratch.unmaze(&[]).expect_refusal(&["Usage"]);
    scratch.unmaze(&["frobnicate"]).expect_refusal(&["frobnicate"]);
}

#[test]
fn cargo_unmaze_names_what_is_missing() {
    let (scratch, cargo_unmaze) = (Scratch::default(), env!("CARGO_BIN_EXE_cargo-unmaze"));
    scratch.run(cargo_unmaze, &["unmaze", "list"]).expect_refusal(&["there is no fuzz/Cargo.toml"]);
    let folder = concat!("--fuzz-dir=", env!("CARGO_MANIFEST_DIR"), "/../../examples/rust/fuzz");
    scratch
        .run(cargo_unmaze, &[folder, "fuzz", "lime"])
        .expect_refusal(&["no target `lime`; choose from line, record"]);
}

#[test]
fn the_version_is_the_packages() {
    let printed = Scratch::default().unmaze(&["--version"]).expect_status(0).stdout;
    assert_eq!(printed.trim(), concat!("unmaze ", env!("CARGO_PKG_VERSION")));
}
