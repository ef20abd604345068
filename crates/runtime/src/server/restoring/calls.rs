//! Makes the program's system calls for it: those that leave no trace in the process, and those that can be undone.

use super::{
    Restorer, descriptors, end_execution,
    gate::{Trap, call},
    restorer,
};
use crate::kernel;
use core::ffi::c_int;
use libc::*;

/// Each call costs a signal, so an execution with more is cheaper in a forked child.
const MOST_CALLS: u32 = 512;
const INSTRUCTION_BYTES: i64 = 2;

/// What became of a call.
pub enum Handled {
    /// It was made, with this result.
    Done(isize),
    /// The same, but it cannot be undone.
    Lasting(isize),
    /// It was not made.
    Refused,
}

pub extern "C" fn on_system_call(signal: c_int, trap: &Trap, context: &mut ucontext_t) {
    if !trap.is_dispatched() {
        restorer().let_go();
        c!(kernel::raise(signal));
        return;
    }
    let registers = &context.uc_mcontext.gregs;
    let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9].map(|name| registers[name as usize] as usize);
    let number = registers[REG_RAX as usize];
    let handled = if trap.is_native() { restorer().handle(number, arguments, context) } else { Handled::Refused };
    let registers = &mut context.uc_mcontext.gregs;
    match handled {
        Handled::Done(result) | Handled::Lasting(result) => registers[REG_RAX as usize] = result as i64,
        Handled::Refused => registers[REG_RIP as usize] -= INSTRUCTION_BYTES,
    }
    if !matches!(handled, Handled::Done(_)) {
        restorer().let_go();
    }
}

impl Restorer {
    /// What a call does to files outlives a forked child too, so it is simply made.
    #[allow(non_upper_case_globals)]
    fn handle(&mut self, number: i64, arguments: [usize; 6], context: &mut ucontext_t) -> Handled {
        let [first, second, third, ..] = arguments;
        let made = || Handled::Done(call(number, arguments));
        self.system_calls += 1;
        match number {
            _ if self.system_calls > MOST_CALLS => Handled::Refused,
            SYS_exit_group | SYS_exit => end_execution(first as c_int),

            SYS_getpid
            | SYS_getppid
            | SYS_gettid
            | SYS_getuid
            | SYS_geteuid
            | SYS_getgid
            | SYS_getegid
            | SYS_getgroups
            | SYS_getpgrp
            | SYS_uname
            | SYS_sysinfo
            | SYS_getcwd
            | SYS_getrandom
            | SYS_getrlimit
            | SYS_getrusage
            | SYS_sched_getaffinity
            | SYS_sched_yield
            | SYS_futex
            | SYS_time
            | SYS_times
            | SYS_gettimeofday
            | SYS_clock_gettime
            | SYS_clock_getres
            | SYS_nanosleep
            | SYS_clock_nanosleep
            | SYS_poll
            | SYS_stat
            | SYS_lstat
            | SYS_statfs
            | SYS_access
            | SYS_readlink
            | SYS_unlink
            | SYS_rename
            | SYS_link
            | SYS_symlink
            | SYS_mkdir
            | SYS_rmdir
            | SYS_chmod
            | SYS_chown
            | SYS_truncate
            | SYS_utime
            | SYS_utimes => made(),
            SYS_prlimit64 if third == 0 => made(),

            SYS_brk => self.heap.set_break(first).map_or(Handled::Refused, |end| Handled::Done(end as isize)),
            SYS_mmap if !descriptors::is_ours(arguments[4]) => self.mappings.map(arguments),
            SYS_munmap | SYS_mremap | SYS_mprotect | SYS_madvise => self.mappings.change(number, arguments),

            SYS_rt_sigaction => self.signals.set_action(arguments),
            SYS_rt_sigprocmask => self.signals.set_mask(arguments, context),
            SYS_alarm => self.signals.set_alarm(first),

            SYS_open | SYS_creat | SYS_memfd_create => self.descriptors.note_opened(call(number, arguments)),
            // The first argument of all that follow is a descriptor.
            _ if descriptors::is_ours(first) => Handled::Refused,
            SYS_read | SYS_write | SYS_pread64 | SYS_pwrite64 | SYS_readv | SYS_writev | SYS_lseek | SYS_fstat
            | SYS_newfstatat | SYS_statx | SYS_fstatfs | SYS_faccessat | SYS_faccessat2 | SYS_readlinkat
            | SYS_getdents64 | SYS_fadvise64 | SYS_ftruncate | SYS_fsync | SYS_fdatasync | SYS_fchmod
            | SYS_fchmodat | SYS_fchown | SYS_fchownat | SYS_utimensat | SYS_unlinkat | SYS_mkdirat | SYS_renameat
            | SYS_renameat2 => made(),
            SYS_ioctl if matches!(second as Ioctl, TCGETS | TIOCGWINSZ | FIONREAD) => made(),
            SYS_openat | SYS_dup => self.descriptors.note_opened(call(number, arguments)),
            SYS_close => self.descriptors.close(first),
            SYS_dup2 | SYS_dup3 => self.descriptors.duplicate(number, arguments),
            SYS_fcntl => self.descriptors.control(arguments),
            _ => Handled::Refused,
        }
    }
}
