//! Hands one input over to GDB.

use anyhow::{Context, ensure};
use std::{
    ffi::{OsStr, OsString},
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        process::CommandExt,
    },
    path::Path,
    process::Command,
};
use unmaze_case::{earlier, side_file};
use unmaze_program::Binary;
use unmaze_runner::Target;

/// Becomes GDB, with the program running on the input. It returns only an error.
pub fn debug(target: &Target, input: &Path) -> anyhow::Result<crate::Status> {
    let unreadable = || format!("cannot read {}", input.display());
    // A harness takes a name that starts with a dash for a flag.
    let input = std::path::absolute(input).with_context(unreadable)?;
    let invocation = side_file::read(&input).with_context(unreadable)?;
    ensure!(!target.is_confined(), "GDB cannot run confined; leave --confine out");
    if !invocation.is_plain() {
        warning!("the input has arguments or variables of its own, and under GDB the program is not confined");
    }
    let (is_harness, _) = Binary::open(target.program()).driver_and_leak_sanitizer();
    let arguments =
        target.arguments_alone(&earlier::files(&input).with_context(unreadable)?, &input, &invocation, is_harness);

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
    let error = gdb.arg("-ex").arg(run).arg(target.program()).exec();
    Err(error).context("cannot start gdb (on Debian: apt install gdb)")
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
