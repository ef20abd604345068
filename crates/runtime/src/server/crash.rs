//! Records the stack of a child that a signal is about to end.

use crate::{
    kernel, modules,
    shared::{atomic, shared},
    sys,
};
use core::{
    ffi::{c_int, c_void},
    ptr,
    sync::atomic::Ordering,
};
use unmaze_abi::control::{Crash, MAX_FRAMES};

const FATAL_SIGNALS: [c_int; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGABRT, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS];
const HANDLER_STACK_BYTES: usize = 1 << 17;
/// The frames of the handler itself, at most.
const OWN_FRAMES: usize = 8;

/// Handles the fatal signals that neither the program nor a sanitizer does. Children inherit this.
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
    for signal in FATAL_SIGNALS {
        let mut action: libc::sigaction = sys::blank();
        c!(libc::sigaction(signal, ptr::null(), &mut action));
        if action.sa_sigaction == libc::SIG_DFL {
            action.sa_sigaction = on_fatal_signal as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESETHAND;
            c!(libc::sigaction(signal, &action, ptr::null_mut()));
        }
    }
}

extern "C" fn on_fatal_signal(signal: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    // Pending while we run, it ends the process as soon as we return, or if unwinding faults.
    c!(kernel::raise(signal));
    modules::publish_private_counters();
    let memory = shared();
    let index = atomic(&mut memory.progress.crashes).fetch_add(1, Ordering::Relaxed);
    let Some(crash) = memory.crashes.get_mut(index as usize) else { return };
    let register = |name: c_int| context.uc_mcontext.gregs[name as usize] as u64;
    let interrupted = register(libc::REG_RIP);
    *crash = Crash {
        entry: memory.progress.current,
        signal: signal as u32,
        // Only a signal from the kernel has an address there.
        fault_address: if info.si_code > 0 { c!(info.si_addr()) as u64 } else { 0 },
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
    let mut frames = [ptr::null_mut::<c_void>(); OWN_FRAMES + MAX_FRAMES];
    let count = c!(libc::backtrace(frames.as_mut_ptr(), frames.len() as c_int)).max(0) as usize;
    let callers = frames[..count].iter().map(|&frame| frame as u64).skip_while(|&frame| frame != interrupted).skip(1);
    for (slot, frame) in crash.frames[1..].iter_mut().zip(callers) {
        *slot = frame;
        crash.depth += 1;
    }
    modules::describe_objects();
}
