//! Hands one input over to GDB.

use anyhow::{Context, ensure};
use signal_hook::consts::SIGINT;
use std::{
    ffi::{OsStr, OsString},
    fs, io,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, atomic::AtomicBool},
};
use tempfile::TempDir;
use unmaze_case::{earlier, side_file};
use unmaze_program::Binary;
use unmaze_runner::Target;

const NO_GDB: &str = "cannot start gdb (on Debian: apt install gdb)";

/// Becomes GDB, with the program running on the input. If that needs another name, it waits for GDB instead.
pub fn debug(target: &Target, input: &Path) -> anyhow::Result<crate::Status> {
    let unreadable = || format!("cannot read {}", input.display());
    // A harness takes a name that starts with a dash for a flag.
    let input = std::path::absolute(input).with_context(unreadable)?;
    let invocation = side_file::read(&input).with_context(unreadable)?;
    ensure!(!target.is_confined(), "GDB cannot run confined; leave --confine out");
    if invocation.changes_command() {
        warning!("the input has arguments or variables of its own, and under GDB the program is not confined");
    }
    let (is_harness, _) = Binary::open(target.program()).driver_and_leak_sanitizer();
    let earlier = earlier::files(&input).with_context(unreadable)?;
    let (input, folder) = with_extension(target, input).context("cannot give the input its extension")?;
    let arguments = target.arguments_alone(&earlier, &input, &invocation, is_harness);

    let mut gdb = Command::new("gdb");
    gdb.arg("-q").envs(target.environment_for_debugger()).env("SHELL", "/bin/sh");
    // The input's variables are for the program alone.
    let variables = invocation.variables().map(|(name, value)| [name, value].join(OsStr::new("=")));
    if let variables @ [_, ..] = &variables.collect::<Vec<_>>()[..] {
        gdb.arg("-ex").arg(shell_line("set exec-wrapper env --", variables));
    }
    let mut run = shell_line("run", &arguments);
    if !target.takes_path() && !is_harness {
        run.push(shell_line(" <", &[input.into()]));
    }
    gdb.arg("-ex").arg(run).arg(target.program());
    if folder.is_none() {
        return Err(gdb.exec()).context(NO_GDB);
    }
    // Ctrl-C is for GDB.
    signal_hook::flag::register(SIGINT, Arc::<AtomicBool>::default()).context("cannot handle signals")?;
    Ok(if gdb.status().context(NO_GDB)?.success() { crate::Status::Clean } else { crate::Status::Failed })
}

/// The input's path if it ends as the program needs, or else that of a copy, with the folder that holds it.
fn with_extension(target: &Target, input: PathBuf) -> io::Result<(PathBuf, Option<TempDir>)> {
    if input.as_os_str().as_bytes().ends_with(target.extension().as_bytes()) {
        return Ok((input, None));
    }
    let folder = tempfile::Builder::new().prefix("unmaze-").tempdir()?;
    let copy = folder.path().join(target.input_name());
    fs::copy(input, &copy).map(|_| (copy, Some(folder)))
}

/// GDB starts the program through a shell, so each word is quoted.
fn shell_line(start: &str, words: &[OsString]) -> OsString {
    let mut line = start.as_bytes().to_vec();
    for word in words {
        let pieces: Vec<_> = word.as_bytes().split(|&byte| byte == b'\'').collect();
        line.extend([b" '", &pieces.join(&br"'\''"[..])[..], b"'"].concat());
    }
    OsString::from_vec(line)
}
