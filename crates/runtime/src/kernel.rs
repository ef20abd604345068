//! System calls, with the signatures of their C functions but not through their symbols.
//!
//! A program may define a `send` or a `poll` of its own, and harnesses often replace `open`, `read`
//! and `clock_gettime`. None of that may reach the server.

use crate::sys::ProcessWide;
use core::ffi::{c_char, c_int, c_void};
use libc::{mode_t, pid_t, pollfd, rusage, siginfo_t, sigset_t, stat, timespec};

/// Makes a system call. A failure gives -1 and sets `errno`.
#[inline]
unsafe fn call(number: i64, given: &[usize]) -> isize {
    let argument = |index: usize| given.get(index).copied().unwrap_or(0);
    let result: isize;
    // SAFETY: the caller's arguments are those that the call expects.
    unsafe {
        core::arch::asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    if (-4095..0).contains(&result) {
        c!(*libc::__errno_location() = -result as c_int);
        return -1;
    }
    result
}

macro_rules! system_calls {
    ($($number:ident: fn $name:ident($($argument:ident: $ty:ty),* $(; $extra:expr)?) -> $result:ty;)*) => {$(
        #[inline]
        pub unsafe fn $name($($argument: $ty),*) -> $result {
            // SAFETY: as for the C function of this name.
            unsafe { call(libc::$number, &[$($argument as usize,)* $($extra)?]) as $result }
        }
    )*};
}

system_calls! {
    SYS_open: fn open(path: *const c_char, flags: c_int, mode: mode_t) -> c_int;
    SYS_close: fn close(file: c_int) -> c_int;
    SYS_close_range: fn close_range(first: c_int, last: c_int) -> c_int;
    SYS_dup2: fn dup2(from: c_int, to: c_int) -> c_int;
    SYS_read: fn read(file: c_int, to: *mut c_void, bytes: usize) -> isize;
    SYS_write: fn write(file: c_int, from: *const c_void, bytes: usize) -> isize;
    SYS_pwrite64: fn pwrite(file: c_int, from: *const c_void, bytes: usize, offset: i64) -> isize;
    SYS_pread64: fn pread(file: c_int, to: *mut c_void, bytes: usize, offset: u64) -> isize;
    SYS_mprotect: fn mprotect(start: *mut c_void, bytes: usize, access: c_int) -> c_int;
    SYS_munmap: fn munmap(start: *mut c_void, bytes: usize) -> c_int;
    SYS_lseek: fn lseek(file: c_int, offset: i64, from: c_int) -> i64;
    SYS_ftruncate: fn ftruncate(file: c_int, bytes: i64) -> c_int;
    SYS_fchmod: fn fchmod(file: c_int, mode: mode_t) -> c_int;
    SYS_fstat: fn fstat(file: c_int, status: *mut stat) -> c_int;
    SYS_lstat: fn lstat(path: *const c_char, status: *mut stat) -> c_int;
    SYS_mkdir: fn mkdir(path: *const c_char, mode: mode_t) -> c_int;
    SYS_rmdir: fn rmdir(path: *const c_char) -> c_int;
    SYS_unlink: fn unlink(path: *const c_char) -> c_int;
    SYS_shmat: fn shmat(id: c_int) -> isize;
    SYS_shmctl: fn shmctl(id: c_int, command: c_int, facts: *mut libc::shmid_ds) -> c_int;
    SYS_sendto: fn send(socket: c_int, from: *const c_void, bytes: usize, flags: c_int) -> isize;
    SYS_recvfrom: fn recv(socket: c_int, to: *mut c_void, bytes: usize, flags: c_int) -> isize;
    SYS_poll: fn poll(files: *mut pollfd, count: u64, millis: c_int) -> c_int;
    SYS_getpid: fn getpid() -> pid_t;
    SYS_gettid: fn gettid() -> pid_t;
    SYS_kill: fn kill(process: pid_t, signal: c_int) -> c_int;
    SYS_tgkill: fn tgkill(process: pid_t, thread: pid_t, signal: c_int) -> c_int;
    SYS_wait4: fn wait4(process: pid_t, status: *mut c_int, options: c_int, usage: *mut rusage) -> pid_t;
    SYS_waitid: fn waitid(kind: u32, id: u32, info: *mut siginfo_t, options: c_int) -> c_int;
    SYS_rt_sigtimedwait: fn sigtimedwait(signals: *const sigset_t, info: *mut siginfo_t, time: *const timespec; 8) -> c_int;
    SYS_prctl: fn prctl(option: c_int, value: c_int) -> c_int;
    SYS_getrusage: fn getrusage(whose: c_int, usage: *mut rusage) -> c_int;
    SYS_clock_gettime: fn slow_clock(clock: c_int, time: *mut timespec) -> c_int;
    SYS_nanosleep: fn nanosleep(time: *const timespec, left: *mut timespec) -> c_int;
    SYS_sched_yield: fn sched_yield() -> c_int;
    SYS_futex: fn futex(word: *mut u32, operation: c_int, value: u32, limit: *const timespec) -> c_int;
    SYS_exit_group: fn exit_group(status: c_int) -> c_int;
}

/// Sends a signal to the calling thread.
pub unsafe fn raise(signal: c_int) -> c_int {
    c!(tgkill(getpid(), gettid(), signal))
}

type Clock = unsafe extern "C" fn(c_int, *mut timespec) -> c_int;

static FAST_CLOCK: ProcessWide<Option<Clock>> = ProcessWide::new(None);

/// Finds the C library's own `clock_gettime`, which needs no system call.
pub fn find_clock() {
    // A static program has no loader to ask, and makes the system call.
    if c!(libc::getauxval(libc::AT_BASE)) == 0 {
        return;
    }
    let clock = c!(libc::dlvsym(libc::RTLD_NEXT, c"clock_gettime".as_ptr(), c"GLIBC_2.17".as_ptr()));
    // SAFETY: it is null, or the C library's function of that name.
    *FAST_CLOCK.get() = unsafe { core::mem::transmute::<*mut c_void, Option<Clock>>(clock) };
}

#[inline]
pub unsafe fn clock_gettime(clock: c_int, time: *mut timespec) -> c_int {
    match *FAST_CLOCK.get() {
        Some(fast) => c!(fast(clock, time)),
        None => c!(slow_clock(clock, time)),
    }
}
