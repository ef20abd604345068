//! Reads small executables that clang links here, with site tables written in assembly.

mod graph;
mod symbols;
mod tables;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

/// Compiles `source`, in the language that its `name` implies, into a file beside it.
fn clang(folder: &Path, name: &str, source: &str, flags: &[&str]) -> PathBuf {
    let (input, output) = (folder.join(name), folder.join(format!("{name}.out")));
    std::fs::write(&input, source).unwrap();
    let status = Command::new("clang-22").args(flags).arg(&input).arg("-o").arg(&output).status().unwrap();
    assert!(status.success());
    output
}
