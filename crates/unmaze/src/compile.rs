//! `unmaze cc` and `unmaze c++`. Their arguments are clang's, so they never pass through clap.

use crate::Status;
use anyhow::Context;
use std::{
    ffi::OsString,
    io,
    os::unix::{fs::symlink, process::CommandExt},
    path::PathBuf,
};
use unmaze_toolchain::{Language, clang_command};

/// Becomes clang, and so returns only on failure.
pub fn run(language: Language, arguments: &[OsString]) -> anyhow::Result<Status> {
    // `unmaze doctor` reports a failure. It does not concern this compilation.
    let _ = provide_cxx_link();
    let mut clang = clang_command(language, arguments)?;
    Err(clang.exec()).with_context(|| format!("cannot run {}", clang.get_program().display()))
}

/// Makes `unmaze-c++` beside `unmaze-cc`, since `cargo install` cannot install that name.
pub fn provide_cxx_link() -> io::Result<PathBuf> {
    let link = std::env::current_exe()?.with_file_name("unmaze-c++");
    if !link.exists() {
        link.with_file_name("unmaze-cc").metadata()?;
        symlink("unmaze-cc", &link)?;
    }
    Ok(link)
}
