//! Compiles the user's source files.

use crate::{
    FrontendError,
    tools::{Tools, decode_verified, in_parallel},
};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};
use unmaze_ir::{Duplicates, Linker};
use unmaze_toolchain::{SOURCE_EXTENSIONS, symbolic};

/// Programs for verifiers are often older than the clang that made errors of these.
const TOLERATED: [&str; 5] = [
    "implicit-function-declaration",
    "implicit-int",
    "int-conversion",
    "incompatible-pointer-types",
    "return-mismatch",
];

fn extension(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

pub fn is_source(path: &Path) -> bool {
    SOURCE_EXTENSIONS.contains(&extension(path))
}

pub fn is_c(path: &Path) -> bool {
    matches!(extension(path), "c" | "i")
}

/// What lowering and a native build have in common, so that both see one program.
pub fn command(tools: &Tools, file: &Path, flags: &[OsString]) -> Result<Command, FrontendError> {
    // With files of both languages, a standard is for those of its own.
    let applies = |flag: &&OsString| {
        flag.to_str().and_then(|flag| flag.strip_prefix("-std=")).is_none_or(|name| name.contains("++") != is_c(file))
    };
    let mut clang = tools.command();
    clang.args(["-O0", "-gline-tables-only"]).args(TOLERATED.map(|warning| format!("-Wno-{warning}")));
    clang.args(flags.iter().filter(applies)).args(symbolic::include_flags(&tools.cache)?);
    let looks_like_flag = matches!(file.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
    clang.arg("-fno-sanitize=fuzzer,fuzzer-no-link").arg(Path::new(if looks_like_flag { "." } else { "" }).join(file));
    Ok(clang)
}

pub fn link(tools: &Tools, files: &[PathBuf], flags: &[OsString]) -> Result<Linker, FrontendError> {
    let lowered = in_parallel(files, |file| {
        let mut clang = command(tools, file, flags)?;
        // With this, clang marks where variables go out of scope.
        clang.args(["-Xclang", "-fsanitize-address-use-after-scope", "-fno-vectorize", "-fno-slp-vectorize"]);
        decode_verified(&tools.lower(&mut clang, &format!("compile {}", file.display()))?)
    })?;
    let mut linker = Linker::default();
    for (path, units) in files.iter().zip(lowered) {
        let added = units.into_iter().try_for_each(|unit| linker.add(unit, Duplicates::Refuse));
        added.map_err(|duplicate| FrontendError::Duplicate { path: path.clone(), duplicate })?;
    }
    Ok(linker)
}
