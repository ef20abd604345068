//! The process that stands between an experiment and one fuzzer.
//!
//! It adopts whatever the fuzzer leaves behind. So no process outlives its run and takes CPU from the next, and the
//! time of all of them is counted, also of a fork server that nobody waits for. It stops the fuzzer when its standard
//! input closes, which also happens if the experiment is killed.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::{
    ffi::OsString,
    fs, io,
    os::unix::process::ExitStatusExt,
    process::{self, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

/// The time that a fuzzer has to end by itself once it is asked to.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(super) struct Ending {
    pub status: Option<i32>,
    pub description: String,
    /// Whether it was still running when its time was up.
    pub was_stopped: bool,
    pub cpu_millis: u64,
}

impl Ending {
    pub fn unstarted(description: String) -> Self {
        Self { status: None, description, was_stopped: false, cpu_millis: 0 }
    }
}

/// Runs a command with its output on standard error, and returns the line to print on how it ended. The process must
/// have no other children, and must exit afterwards.
pub fn keep(words: &[OsString]) -> Result<String> {
    static IS_TIME_UP: AtomicBool = AtomicBool::new(false);
    let (program, arguments) = words.split_first().context("there is no command to keep")?;
    // SAFETY: this option takes one number, and touches no memory.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
    let fuzzer = match Command::new(program).args(arguments).stdin(Stdio::null()).stdout(io::stderr()).spawn() {
        Ok(child) => child.id() as i32,
        Err(error) => return Ok(serde_json::to_string(&Ending::unstarted(format!("could not start ({error})")))?),
    };
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        IS_TIME_UP.store(true, Ordering::SeqCst);
        signal_children(libc::SIGTERM);
        thread::sleep(GRACE);
        signal_children(libc::SIGKILL);
    });
    let status = std::iter::from_fn(reap).find(|&(child, _)| child == fuzzer).context("the fuzzer was lost")?.1;
    let was_stopped = IS_TIME_UP.load(Ordering::SeqCst);
    // Each one that ends may hand us children of its own.
    signal_children(libc::SIGKILL);
    while reap().is_some() {
        signal_children(libc::SIGKILL);
    }
    let description = format!("ended early ({status})");
    Ok(serde_json::to_string(&Ending { status: status.code(), description, was_stopped, cpu_millis: cpu_millis() })?)
}

/// Waits for any child. There is none if it gives nothing.
fn reap() -> Option<(i32, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let child = unsafe { libc::wait(&mut status) };
    (child > 0).then(|| (child, ExitStatus::from_raw(status)))
}

fn signal_children(signal: i32) {
    let own = process::id().to_string();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(id) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
        let stat = fs::read(entry.path().join("stat")).unwrap_or_default();
        // After the name, which may hold anything, come the state and the parent.
        let stat = String::from_utf8_lossy(&stat);
        if stat.rsplit_once(')').and_then(|(_, fields)| fields.split_whitespace().nth(1)) == Some(&own) {
            // SAFETY: the call touches no memory.
            unsafe { libc::kill(id, signal) };
        }
    }
}

/// Of all the children that were waited for.
fn cpu_millis() -> u64 {
    // SAFETY: all zeros are a valid `rusage`, and the call writes only to that.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| (time.tv_sec * 1000 + time.tv_usec / 1000) as u64).sum()
}
