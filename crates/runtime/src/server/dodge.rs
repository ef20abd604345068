//! Lets a harness's child go on to the next input after a fatal signal. Its memory may be in any state by then, so
//! the host takes what it shows for no more than a proposal.

use crate::{harness::TestOne, kernel, sanitizers, sys::ProcessWide};
use core::{arch::naked_asm, ffi::c_int};

/// A child is replaced after this many crashes, each of which leaves its allocations behind.
const MOST_CRASHES: u32 = 4096;

static HARNESS: ProcessWide<Option<TestOne>> = ProcessWide::new(None);
/// The stack pointer to come back to, while the harness runs, and the thread that runs it.
static LANDING: ProcessWide<usize> = ProcessWide::new(0);
static THREAD: ProcessWide<libc::pid_t> = ProcessWide::new(0);
static SIGNAL: ProcessWide<Option<c_int>> = ProcessWide::new(None);
static CRASHES: ProcessWide<u32> = ProcessWide::new(0);

/// A harness that calls `test_one`, and also returns if that crashes.
pub fn guard(test_one: TestOne) -> TestOne {
    if HARNESS.get().replace(test_one).is_none() {
        *THREAD.get() = c!(kernel::gettid());
        if sanitizers::trap_checks() {
            super::crash::take_fatal_signals();
        }
    }
    guarded
}

/// The signal that the last call of a guarded harness came back from.
#[inline]
pub fn take_signal() -> Option<c_int> {
    SIGNAL.get().take()
}

/// In the handler of a fatal signal: whether [`land`] may be called.
pub fn is_possible() -> bool {
    *LANDING.get() != 0
        && *THREAD.get() == c!(kernel::gettid())
        && *CRASHES.get() < MOST_CRASHES
        && !sanitizers::is_dying()
}

/// Has the handler return to the guarded harness's caller.
pub fn land(signal: c_int, context: &mut libc::ucontext_t) {
    sanitizers::abandon_frames();
    (*SIGNAL.get(), *CRASHES.get()) = (Some(signal), *CRASHES.get() + 1);
    let registers = &mut context.uc_mcontext.gregs;
    registers[libc::REG_RSP as usize] = *LANDING.get() as i64;
    registers[libc::REG_RIP as usize] = leave as *const () as i64;
    registers[libc::REG_RAX as usize] = 0;
}

/// Saves the registers that a callee must keep, where [`leave`] finds them.
#[unsafe(naked)]
unsafe extern "C" fn guarded(_data: *const u8, _size: usize) -> c_int {
    naked_asm!(
        "push rbx; push rbp; push r12; push r13; push r14; push r15; push rax",
        "mov qword ptr [rip + {landing}], rsp",
        "call qword ptr [rip + {harness}]",
        "jmp {leave}",
        landing = sym LANDING,
        harness = sym HARNESS,
        leave = sym leave,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn leave() {
    naked_asm!(
        "mov qword ptr [rip + {landing}], 0",
        "pop rcx; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx",
        "ret",
        landing = sym LANDING,
    )
}
