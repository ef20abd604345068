//! An engine's process and all that it has started: pausing them, metering them, and ending them.

use libc::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM, c_int, pid_t};
use std::{
    fs, io,
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};
use unmaze_child::Leading;

const POLL_PAUSE: Duration = Duration::from_millis(1);
/// How long a program under test may go on after its fuzzer was paused.
const RUN_OUT: Duration = Duration::from_millis(20);
/// How long an engine gets to clean up. AFL++ has shared memory that outlives it otherwise.
const FAREWELL: Duration = Duration::from_secs(1);
/// `/proc` counts in these on every x86-64 kernel.
const TICK: Duration = Duration::from_millis(10);
const MAX_MEMBERS: usize = 4096;

/// A process, as `/proc` showed it.
#[derive(Clone, Copy)]
struct Member {
    id: pid_t,
    /// Tells it from a later process with its number.
    birth: u64,
    state: char,
    /// With that of the children that it has reaped.
    cpu: Duration,
}

impl Member {
    fn read(id: pid_t) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{id}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let fields: Vec<_> = text.rsplit_once(')')?.1.split_ascii_whitespace().collect();
        let ticks = fields.get(11..15)?.iter().map(|field| field.parse::<u32>().ok()).sum::<Option<u32>>()?;
        Some(Self { id, birth: fields.get(19)?.parse().ok()?, state: fields[0].chars().next()?, cpu: TICK * ticks })
    }

    /// As it is now, if it is still there.
    fn again(&self) -> Option<Self> {
        Self::read(self.id).filter(|now| now.birth == self.birth)
    }

    fn signal(&self, signal: c_int) {
        if self.again().is_some() {
            // SAFETY: a plain system call.
            unsafe { libc::kill(self.id, signal) };
        }
    }

    fn children(&self) -> Vec<Self> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id)).into_iter().flatten().flatten();
        let lists: Vec<_> = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
        lists
            .iter()
            .flat_map(|list| list.split_ascii_whitespace())
            .filter_map(|id| Self::read(id.parse().ok()?))
            .collect()
    }
}

/// It ends with the thread that started it, at the latest.
pub(crate) struct Process {
    /// Also the number of its group, which stays ours until it is reaped.
    id: pid_t,
    /// It and its descendants at the last pause, and those of them that had to be stopped one by one.
    members: Vec<Member>,
    stragglers: Vec<Member>,
    cpu: Duration,
    status: Option<ExitStatus>,
}

impl Process {
    pub fn start(command: &mut Command) -> io::Result<Self> {
        let id = unmaze_child::spawn(command, Leading::Session)?.id() as pid_t;
        Ok(Self { id, members: Vec::new(), stragglers: Vec::new(), cpu: Duration::ZERO, status: None })
    }

    /// What it and its descendants had used by the last pause.
    pub fn cpu(&self) -> Duration {
        self.cpu
    }

    /// Lets it run for `time`, or until it ends or `is_called_off`. Returns how it ended, if it has.
    pub fn run_for(&mut self, time: Duration, is_called_off: impl Fn() -> bool) -> Option<ExitStatus> {
        self.resume();
        wait_until(time, || self.has_ended() || is_called_off());
        if self.has_ended() {
            self.reap();
        } else {
            self.pause();
        }
        self.status
    }

    fn has_ended(&self) -> bool {
        Member::read(self.id).is_none_or(|member| member.state == 'Z')
    }

    fn signal_group(&self, signal: c_int) {
        if self.status.is_none() {
            // SAFETY: a plain system call.
            unsafe { libc::killpg(self.id, signal) };
        }
    }

    /// Fuzzers keep the program under test in another group, and give stop signals to it a meaning of their own. It
    /// comes to rest by itself, unless it hangs.
    fn pause(&mut self) {
        self.signal_group(SIGSTOP);
        wait_until(RUN_OUT, || {
            self.survey();
            self.members.iter().all(|member| member.state != 'R')
        });
        self.stragglers = self.members.iter().filter(|member| member.state == 'R').copied().collect();
        self.stragglers.iter().for_each(|member| member.signal(SIGSTOP));
    }

    fn resume(&mut self) {
        self.stragglers.drain(..).for_each(|member| member.signal(SIGCONT));
        self.signal_group(SIGCONT);
    }

    fn survey(&mut self) {
        self.members = Vec::from_iter(Member::read(self.id));
        let mut next = 0;
        while next < self.members.len().min(MAX_MEMBERS) {
            let children = self.members[next].children();
            self.members.extend(children);
            next += 1;
        }
        self.cpu = self.cpu.max(self.members.iter().map(|member| member.cpu).sum());
    }

    /// Kills whatever is left of it.
    fn reap(&mut self) {
        self.signal_group(SIGKILL);
        self.members.drain(..).for_each(|member| member.signal(SIGKILL));
        // SAFETY: zeros are a value of the structure.
        let (mut status, mut usage) = (0, unsafe { std::mem::zeroed::<libc::rusage>() });
        // SAFETY: both pointers are to live values, and the child is ours.
        while unsafe { libc::wait4(self.id, &mut status, 0, &mut usage) } < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
        let length = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        self.cpu = self.cpu.max(length(usage.ru_utime) + length(usage.ru_stime));
        self.status = Some(ExitStatus::from_raw(status));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.status.is_none() {
            self.survey();
            self.signal_group(SIGTERM);
            self.resume();
            wait_until(FAREWELL, || self.has_ended());
            self.reap();
        }
    }
}

fn wait_until(longest: Duration, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() && started.elapsed() < longest {
        thread::sleep(POLL_PAUSE.max(started.elapsed() / 16));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_descendant_in_another_group_is_metered_paused_and_ended() {
        let script = "setsid sh -c 'while :; do :; done' & wait";
        let mut process = Process::start(Command::new("sh").args(["-c", script])).unwrap();
        while process.cpu() < 5 * TICK {
            assert_eq!(process.run_for(2 * TICK, || false), None);
        }
        let busy = *process.members.iter().max_by_key(|member| member.cpu).unwrap();
        let comes_to = |states: &str| {
            let is_there = || states.contains(busy.again().map_or('Z', |now| now.state));
            wait_until(Duration::from_secs(60), is_there);
            is_there()
        };
        assert!(busy.id != process.id && comes_to("T"));
        drop(process);
        assert!(comes_to("ZX"));
    }
}
