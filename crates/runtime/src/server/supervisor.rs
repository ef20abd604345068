//! Forks children, holds them to their limits, and leaves no process behind.

use crate::{
    kernel,
    shared::{atomic, shared},
    sys,
};
use core::{ops::Range, ptr, sync::atomic::Ordering};
use libc::pid_t;
use unmaze_abi::{
    control::{Ending, PAGE_BYTES, Request, RequestFlags, SOCKET_FD},
    link::Body,
};

/// A running child is looked at this often, or four times within its time limit.
const LONGEST_TICK_NANOS: u64 = 10_000_000;
/// On a busy machine, a child that is waiting for a core may run this much longer than its limit.
const GRACE_NANOS: u64 = 250_000_000;
/// This many processes that the program started before it became a server are left alone.
const MAX_OWN_HELPERS: usize = 32;

pub enum Fate {
    /// A harness's child has stopped itself after its batch.
    Resting { peak_bytes: u64 },
    /// `started_last` is when its last entry was first seen running, unless that was its first.
    Ended { ending: Ending, detail: i32, started_last: Option<u64> },
}

pub struct Supervisor {
    child_signal: libc::sigset_t,
    /// What the program had set, which each child gets back.
    program_mask: libc::sigset_t,
    program_action: libc::sigaction,
    helpers: [pid_t; MAX_OWN_HELPERS],
}

/// Calls `visit` with each of this process's children.
fn each_child(visit: impl FnMut(pid_t)) {
    sys::numbers_in(format_args!("/proc/thread-self/children"), &mut [0; 4096])
        .map(|id| id as pid_t)
        .filter(|&id| id > 0)
        .for_each(visit);
}

/// Whether this process has a child, running or not yet reaped.
pub fn has_children() -> bool {
    let (mut info, options) = (sys::blank(), libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL);
    c!(kernel::waitid(libc::P_ALL, 0, &mut info, options)) == 0
}

/// Kills and reaps a child.
pub fn end(child: pid_t) {
    c!(kernel::kill(child, libc::SIGKILL));
    while c!(kernel::wait4(child, ptr::null_mut(), libc::__WALL, ptr::null_mut())) < 0 && sys::errno() == libc::EINTR {}
}

/// The bytes that a process has in memory, less those of files and of what it shares with us.
fn resident_bytes(child: pid_t) -> u64 {
    let mut buffer = [0; 128];
    let mut pages = sys::numbers_in(format_args!("/proc/{child}/statm"), &mut buffer).skip(1);
    let (resident, of_files) = (pages.next().unwrap_or(0), pages.next().unwrap_or(0));
    resident.saturating_sub(of_files) * PAGE_BYTES as u64
}

/// The CPU time of all threads of a process.
fn cpu_nanos(child: pid_t) -> u64 {
    // The number that `clock_getcpuclockid` gives.
    let (clock, mut time) = (!child << 3 | 2, sys::blank::<libc::timespec>());
    c!(kernel::slow_clock(clock, &mut time));
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

fn wants_a_core(child: pid_t) -> bool {
    sys::words_in(format_args!("/proc/{child}/stat"), &mut [0; 128]).next() == Some("R")
}

fn is_host_gone() -> bool {
    let mut socket = libc::pollfd { fd: SOCKET_FD, events: libc::POLLRDHUP, revents: 0 };
    c!(kernel::poll(&mut socket, 1, 0)) > 0
}

impl Supervisor {
    pub fn new() -> Self {
        let mut this = Self {
            child_signal: sys::blank(),
            program_mask: sys::blank(),
            program_action: sys::blank(),
            helpers: [0; MAX_OWN_HELPERS],
        };
        c!(libc::sigaddset(&mut this.child_signal, libc::SIGCHLD));
        c!(libc::sigprocmask(libc::SIG_BLOCK, &this.child_signal, &mut this.program_mask));
        c!(libc::sigaction(libc::SIGCHLD, &sys::blank(), &mut this.program_action));
        // Orphans come to us, even those that left the process group.
        c!(kernel::prctl(libc::PR_SET_CHILD_SUBREAPER, 1));
        // From here on we notice the host's end by its socket, and can clean up first.
        c!(kernel::prctl(libc::PR_SET_PDEATHSIG, 0));
        let mut slots = this.helpers.iter_mut();
        each_child(|helper| slots.next().into_iter().for_each(|slot| *slot = helper));
        this
    }

    /// Returns the child, or `None` in the child.
    pub fn fork(&self) -> Result<Option<pid_t>, i32> {
        match c!(libc::fork()) {
            ..0 => Err(sys::errno()),
            0 => {
                c!(kernel::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL));
                if self.program_action.sa_sigaction != libc::SIG_DFL {
                    c!(libc::sigaction(libc::SIGCHLD, &self.program_action, ptr::null_mut()));
                }
                c!(libc::sigprocmask(libc::SIG_SETMASK, &self.program_mask, ptr::null_mut()));
                Ok(None)
            }
            child => Ok(Some(child)),
        }
    }

    /// Waits until `child`, which runs `entries`, rests or ends. `None` means that the host is gone.
    pub fn watch(&self, child: pid_t, request: &Request, entries: Range<u32>) -> Option<Fate> {
        let timeout = u64::from(request.timeout_millis).max(1) * 1_000_000;
        let tick = (timeout / 4).min(LONGEST_TICK_NANOS);
        let pause = libc::timespec { tv_sec: 0, tv_nsec: tick as i64 };
        let (mut entry, mut started_last) = (entries.start, None);
        let (mut spent, mut looked, mut cpu_at_first_look) = (0, sys::now_nanos(), None);
        loop {
            let is_signalled = c!(kernel::sigtimedwait(&self.child_signal, ptr::null_mut(), &pause)) > 0;
            let now = sys::now_nanos();
            let progress = &mut shared().progress;
            let current = atomic(&mut progress.current).load(Ordering::Acquire);
            if current > entry && current < entries.end {
                (entry, started_last, spent, looked, cpu_at_first_look) = (current, Some(now), 0, now, None);
            }
            let ended = |ending, detail| Some(Fate::Ended { ending, detail, started_last });
            let (mut status, mut usage) = (0, sys::blank::<libc::rusage>());
            if c!(kernel::wait4(child, &mut status, libc::WNOHANG | libc::WUNTRACED, &mut usage)) == child {
                let peak_bytes = usage.ru_maxrss as u64 * 1024;
                // A trace's own pages count towards the peak.
                let is_bloated =
                    peak_bytes > request.memory_bytes && request.body != Body::Traced as u32 && progress.resting == 0;
                match status {
                    _ if libc::WIFSTOPPED(status) && progress.resting != 0 => {
                        return Some(Fate::Resting { peak_bytes });
                    }
                    _ if libc::WIFSTOPPED(status) => {}
                    _ if is_bloated => return ended(Ending::OutOfMemory, 0),
                    _ if libc::WIFSIGNALED(status) => return ended(Ending::Signalled, libc::WTERMSIG(status)),
                    _ => return ended(Ending::Exited, libc::WEXITSTATUS(status)),
                }
            }
            if is_signalled && now - looked < tick {
                continue;
            }
            // If we were kept from running for long, the child probably was too.
            spent += (now - looked).min(2 * tick);
            looked = now;
            let earlier_cpu = *cpu_at_first_look.get_or_insert_with(|| cpu_nanos(child));
            let is_starved = || cpu_nanos(child).saturating_sub(earlier_cpu) < timeout / 2 && wants_a_core(child);
            let fate = if is_host_gone() {
                None
            } else if resident_bytes(child) > request.memory_bytes {
                ended(Ending::OutOfMemory, 0)
            } else if spent >= timeout && (spent >= timeout + GRACE_NANOS || !is_starved()) {
                ended(Ending::TimedOut, 0)
            } else {
                continue;
            };
            if fate.is_some() && request.flags & RequestFlags::CAPTURE != 0 {
                super::crash::sample_stacks(child);
            }
            end(child);
            return fate;
        }
    }

    /// Ends the processes that a child left running, and those that they started.
    pub fn end_strays(&self, resting: Option<pid_t>) {
        let mut may_have_children = has_children();
        while core::mem::take(&mut may_have_children) {
            each_child(|child| {
                if Some(child) != resting && !self.helpers.contains(&child) {
                    end(child);
                    may_have_children = true;
                }
            });
        }
    }

    pub fn end_all(&mut self) {
        self.helpers = [0; MAX_OWN_HELPERS];
        self.end_strays(None);
    }
}
