//! What programs that were written for KLEE or SV-COMP need to build natively: a header, and their input functions.

use crate::{Cache, Clang, ToolchainError};
use std::{
    ffi::OsString,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// A function that only the unit with the native input functions defines.
pub const MARKER: &str = "__unmaze_native_input";
/// How a program exits if the objects of its test are not those that it asks for.
pub const MISFIT_STATUS: i32 = 97;

const HEADER: &str = include_str!("../symbolic/klee.h");
const SOURCE: &str = include_str!("../symbolic/inputs.c");

fn name_for(content: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    format!("symbolic-{:016x}", hasher.finish())
}

/// The flags that let `<klee/klee.h>` be found, unless the user has one.
pub fn include_flags(cache: &Cache) -> Result<[OsString; 2], ToolchainError> {
    let folder = name_for(HEADER);
    cache.file(&format!("{folder}/klee/klee.h"), HEADER.as_bytes())?;
    Ok(["-idirafter".into(), cache.folder().join(folder).into()])
}

/// The arguments with which clang compiles the input functions.
pub fn source_arguments(cache: &Cache) -> Result<Vec<OsString>, ToolchainError> {
    let source = cache.file(&(name_for(SOURCE) + ".c"), SOURCE.as_bytes())?;
    // Stacks then hold a path that is the same everywhere, and plainly not the user's.
    let stable_path =
        [OsString::from("-ffile-prefix-map="), source.clone().into(), "=/usr/include/unmaze/inputs.c".into()];
    let definitions = [format!("-DMARKER={MARKER}"), format!("-DMISFIT_STATUS={MISFIT_STATUS}")].map(OsString::from);
    Ok(definitions.into_iter().chain(["-w".into(), stable_path.into_iter().collect(), source.into()]).collect())
}

/// An archive of them, instrumented so that a trace follows the input through them. None if it cannot be built, which
/// must not fail the links of the programs that have no use for it.
pub(crate) fn archive(
    cache: &Cache,
    clang: &Clang,
    instrumenting: &[OsString],
) -> Result<Option<PathBuf>, ToolchainError> {
    let archive = cache.folder().join(name_for((SOURCE, clang.identity())) + ".a");
    if !archive.exists() {
        let folder = tempfile::tempdir_in(cache.folder()).map_err(|error| cache.failure(error))?;
        let [object, packed] = ["inputs.o", "inputs.a"].map(|name| folder.path().join(name));
        let mut compiler = Command::new(&clang.path);
        compiler.args(["-c", "-O1", "-fPIC", "-gline-tables-only"]).args(instrumenting).args(source_arguments(cache)?);
        if succeeds(compiler.arg("-o"), &[&object]) && succeeds(Command::new("ar").arg("crsD"), &[&packed, &object]) {
            fs::rename(packed, &archive).map_err(|error| cache.failure(error))?;
        }
    }
    Ok(Some(archive).filter(|archive| archive.exists()))
}

/// It runs in silence, because configure scripts take any output for a failure.
fn succeeds(command: &mut Command, paths: &[&Path]) -> bool {
    command.args(paths).stdin(Stdio::null()).output().is_ok_and(|output| output.status.success())
}
