//! Native builds whose threads take turns as a list says. `native/scheduler.c` does that.

use crate::{FrontendError, tools::Tools};
use std::{ffi::OsString, fs, path::Path};

const SCHEDULER: &str = include_str!("../native/scheduler.c");
/// With this the program's path is that of the list.
pub const EXTENSION: &str = "turns";
/// What the scheduler says of a deadlock.
pub const STANDSTILL: &str = "no thread goes on";

/// One atomic operation or call of a thread function, from the first thread's creation on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    pub thread: u32,
    /// The thread that it starts, or 1 if a wait runs out or a barrier makes it the serial thread.
    pub outcome: u32,
}

pub fn encode(turns: &[Turn]) -> Vec<u8> {
    turns.iter().flat_map(|turn| [turn.thread, turn.outcome]).flat_map(u32::to_ne_bytes).collect()
}

/// If the program `sees_races`, it has ThreadSanitizer's runtime, which the scheduler then calls.
pub fn compile(tools: &Tools, sees_races: bool, object: &Path) -> Result<(), FrontendError> {
    let (source, mut clang) = (object.with_file_name("scheduler.c"), tools.command());
    fs::write(&source, SCHEDULER).map_err(FrontendError::Scratch)?;
    clang.args(sees_races.then_some("-DSEES_RACES")).args(["-w", "-fexceptions", "-c", "-o"]).arg(object).arg(source);
    tools.run(&mut clang, "build the scheduler")
}

/// With these, ThreadSanitizer's pass makes calls of atomic operations, and of nothing else.
pub fn atomics_flags() -> impl Iterator<Item = String> {
    let unwanted = ["memory-accesses", "func-entry-exit", "memintrinsics"];
    let switched_off = unwanted.into_iter().flat_map(|what| ["-mllvm".into(), format!("-tsan-instrument-{what}=0")]);
    ["-Xclang".into(), "-fsanitize=thread".into()].into_iter().chain(switched_off)
}

/// Sends the program's calls, and those of the C++ library, to each wrapper in the scheduler's `object`.
pub fn link_flags(object: &[u8]) -> impl Iterator<Item = OsString> {
    let wrapped = object.split(|&byte| byte == 0).filter_map(|name| str::from_utf8(name).ok()?.strip_prefix("__wrap_"));
    wrapped.map(|name| format!("-Wl,--wrap={name}").into()).chain(["-static-libstdc++".into()])
}
