//! Runs a child process within bounds of time and memory, and leaves nothing of it behind.

use std::{
    fs, io,
    process::{Child, Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};
use unmaze_child::Leading;

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
const MAX_DESCENDANTS: usize = 4096;
const PAGE_BYTES: u64 = unmaze_abi::control::PAGE_BYTES as u64;

pub(crate) struct Bounds {
    pub time: Duration,
    /// The private resident bytes of it and all its descendants.
    pub memory: Option<u64>,
    /// The time between SIGTERM and SIGKILL.
    pub grace: Duration,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Ended(ExitStatus),
    Time,
    Memory,
    CalledOff,
}

pub(crate) fn run(command: &mut Command, bounds: &Bounds, is_called_off: &dyn Fn() -> bool) -> io::Result<Exit> {
    let mut child = unmaze_child::spawn(command, Leading::Session)?;
    let breach = watch(&child, bounds.time, || match bounds.memory {
        _ if is_called_off() => Some(Exit::CalledOff),
        Some(limit) if resident_bytes(child.id()) > limit => Some(Exit::Memory),
        _ => None,
    });
    if matches!(breach, Some(Exit::Time | Exit::CalledOff)) {
        unmaze_child::signal_group(&child, libc::SIGTERM);
        watch(&child, bounds.grace, || None);
    }
    let status = unmaze_child::end(&mut child)?;
    Ok(breach.unwrap_or(Exit::Ended(status)))
}

/// None if the child ends first.
fn watch(child: &Child, time: Duration, breach: impl Fn() -> Option<Exit>) -> Option<Exit> {
    let started = Instant::now();
    while !has_ended(child) {
        if let Some(breach) = breach().or((started.elapsed() >= time).then_some(Exit::Time)) {
            return Some(breach);
        }
        thread::sleep((started.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
    None
}

/// It is not reaped, so the number of its group stays ours.
fn has_ended(child: &Child) -> bool {
    // SAFETY: zeros are a value of the structure, and the call writes only to it.
    unsafe {
        let mut facts = std::mem::zeroed::<libc::siginfo_t>();
        let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        libc::waitid(libc::P_PID, child.id(), &mut facts, flags) != 0 || facts.si_pid() != 0
    }
}

fn resident_bytes(root: u32) -> u64 {
    let numbers = |text: io::Result<String>| -> Vec<u64> {
        text.unwrap_or_default().split_whitespace().filter_map(|word| word.parse().ok()).collect()
    };
    let (mut waiting, mut pages) = (vec![u64::from(root)], 0);
    for _ in 0..MAX_DESCENDANTS {
        let Some(id) = waiting.pop() else { break };
        if let [_, resident, shared, ..] = numbers(fs::read_to_string(format!("/proc/{id}/statm")))[..] {
            pages += resident.saturating_sub(shared);
        }
        for task in fs::read_dir(format!("/proc/{id}/task")).into_iter().flatten().flatten() {
            waiting.extend(numbers(fs::read_to_string(task.path().join("children"))));
        }
    }
    pages * PAGE_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exit_of(script: &str, time: Duration, memory: Option<u64>) -> Exit {
        let bounds = Bounds { time, memory, grace: Duration::ZERO };
        run(Command::new("sh").args(["-c", script]), &bounds, &|| false).unwrap()
    }

    #[test]
    fn time_and_the_memory_of_descendants_are_enforced() {
        let long = Duration::from_secs(120);
        assert!(matches!(exit_of("exit 3", long, None), Exit::Ended(status) if status.code() == Some(3)));
        assert_eq!(exit_of("trap '' TERM; sleep 600", Duration::from_millis(20), None), Exit::Time);
        let hoarder = "(head -c 32000000 /dev/zero; sleep 600) | tail -c 32000000";
        assert_eq!(exit_of(hoarder, long, Some(16 << 20)), Exit::Memory);
    }
}
