//! Records the stack of a child that a signal is about to end, or that has passed a limit.

use super::dodge;
use crate::{
    kernel, modules, sanitizers, scheduler,
    shared::{atomic, shared},
    sys::{self, ProcessWide},
};
use core::{
    ffi::{c_int, c_void},
    ptr,
    sync::atomic::Ordering,
};
use unmaze_abi::control::{Crash, MAX_FRAMES, OUTER_FRAMES, SAMPLE_SIGNAL, STACK_SAMPLES};

const FATAL_SIGNALS: [c_int; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS];
const HANDLER_STACK_BYTES: usize = 1 << 17;
/// How far a stack is unwound in search of its outer frames.
const DEEPEST: usize = 2048;
/// In a page fault's error code.
const WRITE_BIT: u64 = 2;
const SAMPLE_PAUSE_NANOS: i64 = 100_000;
const MOST_SAMPLING_NANOS: u64 = 500_000_000;

/// The inputs that this process has run to their end.
pub static EARLIER_INPUTS: ProcessWide<u32> = ProcessWide::new(0);
/// Too large for the signal stack that a program or a sanitizer may have set up.
static UNWOUND: ProcessWide<[*mut c_void; DEEPEST]> = ProcessWide::new([ptr::null_mut(); DEEPEST]);

/// Handles the signals that neither the program nor a sanitizer does. Children inherit this.
pub fn install_handlers() {
    // The first call loads the unwinder, which a process with a broken heap could not do.
    c!(libc::backtrace(&mut ptr::null_mut(), 1));
    let mut stack: libc::stack_t = sys::blank();
    c!(libc::sigaltstack(ptr::null(), &mut stack));
    if stack.ss_flags & libc::SS_DISABLE != 0 {
        let memory = sys::zeroed::<u8>(HANDLER_STACK_BYTES);
        stack = libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
        c!(libc::sigaltstack(&stack, ptr::null_mut()));
    }
    let is_free = |&signal: &c_int| {
        let mut action: libc::sigaction = sys::blank();
        c!(libc::sigaction(signal, ptr::null(), &mut action));
        action.sa_sigaction == libc::SIG_DFL
    };
    FATAL_SIGNALS.into_iter().chain([SAMPLE_SIGNAL]).filter(is_free).for_each(handle);
}

/// Handles them in a sanitizer's place too.
pub fn take_fatal_signals() {
    FATAL_SIGNALS.into_iter().for_each(handle);
}

/// Whether a handler is the one that records a crash, after which the process ends.
pub fn is_fatal_handler(address: usize) -> bool {
    address == on_fatal_signal as *const () as usize
}

fn handle(signal: c_int) {
    let mut action: libc::sigaction = sys::blank();
    (action.sa_sigaction, action.sa_flags) = match signal {
        SAMPLE_SIGNAL => (on_sample_signal as *const () as usize, 0),
        _ => (on_fatal_signal as *const () as usize, libc::SA_RESETHAND),
    };
    action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
    c!(libc::sigaction(signal, &action, ptr::null_mut()));
}

extern "C" fn on_fatal_signal(signal: c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    // The unwinder calls thread functions.
    scheduler::stop();
    sanitizers::unchecked(|| {
        if dodge::is_possible() {
            if !dodge::is_repeat(signal, context) {
                record(signal, info, context);
            }
            handle(signal);
            return dodge::land(signal, context);
        }
        // Pending while we run, it ends the process as soon as we return, or if unwinding faults.
        c!(kernel::raise(signal));
        modules::publish_private_counters();
        sanitizers::sign_report(shared().progress.current);
        record(signal, info, context);
        modules::describe_objects();
    })
}

extern "C" fn on_sample_signal(signal: c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    if shared().progress.is_sampling == 0 {
        return;
    }
    scheduler::stop();
    sanitizers::unchecked(|| {
        if shared().progress.crashes == 0 {
            modules::publish_private_counters();
            modules::describe_objects();
        }
        record(signal, info, context);
    });
    // It was waiting in a system call, and would now go on to other code.
    if context.uc_mcontext.gregs[libc::REG_RAX as usize] == -i64::from(libc::EINTR) {
        sys::exit_now(0);
    }
    atomic(&mut shared().progress.is_sampling).store(0, Ordering::Release);
}

/// In the server: has a child that is about to be killed record where it is, several times.
pub fn sample_stacks(child: libc::pid_t) {
    let (deadline, is_sampling) = (sys::now_nanos() + MOST_SAMPLING_NANOS, atomic(&mut shared().progress.is_sampling));
    let pause = libc::timespec { tv_sec: 0, tv_nsec: SAMPLE_PAUSE_NANOS };
    let has_ended = || {
        let (mut info, options) = (sys::blank::<libc::siginfo_t>(), libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        c!(kernel::waitid(libc::P_PID, child as u32, &mut info, options)) != 0 || c!(info.si_pid()) != 0
    };
    for _ in 0..STACK_SAMPLES {
        is_sampling.store(1, Ordering::Release);
        c!(kernel::kill(child, SAMPLE_SIGNAL));
        let mut has_answered = false;
        // The pause after the answer lets it get somewhere else.
        while !has_answered {
            has_answered = is_sampling.load(Ordering::Acquire) == 0;
            c!(kernel::nanosleep(&pause, ptr::null_mut()));
            if sys::now_nanos() > deadline || has_ended() {
                return;
            }
        }
    }
}

fn record(signal: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    let memory = shared();
    let index = atomic(&mut memory.progress.crashes).fetch_add(1, Ordering::Relaxed);
    let Some(crash) = memory.crashes.get_mut(index as usize) else { return };
    let register = |name: c_int| context.uc_mcontext.gregs[name as usize] as u64;
    let (interrupted, is_from_kernel) = (register(libc::REG_RIP), info.si_code > 0);
    *crash = Crash {
        entry: memory.progress.current,
        signal: signal as u32,
        earlier_inputs: *EARLIER_INPUTS.get(),
        is_write: (is_from_kernel && signal == libc::SIGSEGV && register(libc::REG_ERR) & WRITE_BIT != 0).into(),
        is_deadlock: (*scheduler::IS_DEADLOCKED.get()).into(),
        fault_address: if is_from_kernel { c!(info.si_addr()) as u64 } else { 0 },
        stack_pointer: register(libc::REG_RSP),
        depth: 1,
        frames: [0; MAX_FRAMES],
    };
    crash.frames[0] = interrupted;

    // A call through a wild pointer leaves nothing to unwind from but its return address.
    if signal == libc::SIGSEGV && crash.fault_address == interrupted {
        // SAFETY: if the stack is unreadable too, the fault ends the process with the same signal.
        crash.frames[1] = unsafe { (crash.stack_pointer as *const u64).read_volatile() };
        crash.depth = 2;
        return;
    }
    let frames = UNWOUND.get();
    let count = c!(libc::backtrace(frames.as_mut_ptr(), DEEPEST as c_int)).max(0) as usize;
    let first = frames[..count].iter().position(|&frame| frame as u64 == interrupted).map_or(count, |own| own + 1);
    let callers = &frames[first..count];
    let (inner, outer) = callers.split_at(callers.len().min(MAX_FRAMES - OUTER_FRAMES - 1));
    let outermost = &outer[outer.len().saturating_sub(OUTER_FRAMES)..];
    for (slot, &frame) in crash.frames[1..].iter_mut().zip(inner.iter().chain(outermost)) {
        *slot = frame as u64;
        crash.depth += 1;
    }
}
