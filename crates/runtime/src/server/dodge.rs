//! Lets a harness's child go on to the next input after a fatal signal. Its memory may be in any state by then, so
//! the host takes what it shows for no more than a proposal.
//!
//! Unwinding costs more than most executions do. So in each batch only the first crash at a place gets a stack, and a
//! repeated `abort` does not even get a signal.

use super::child::peak_bytes;
use crate::{
    harness::TestOne,
    kernel, sanitizers,
    sys::{self, ProcessWide},
};
use core::{arch::naked_asm, ffi::c_int};

/// A crash leaves its allocations behind. After each so many, a child that has grown by this much is replaced.
const CRASHES_PER_CHECK: u32 = 1024;
const MOST_GROWTH: u64 = 32 << 20;
const MOST_PLACES: usize = 8;

/// An instruction or a return address, and the stack pointer there.
pub type Place = [usize; 2];

static HARNESS: ProcessWide<Option<TestOne>> = ProcessWide::new(None);
/// The stack pointer to come back to, while the harness runs, and the thread that runs it.
static LANDING: ProcessWide<usize> = ProcessWide::new(0);
static THREAD: ProcessWide<libc::pid_t> = ProcessWide::new(0);
static SIGNAL: ProcessWide<Option<c_int>> = ProcessWide::new(None);
static CRASHES: ProcessWide<u32> = ProcessWide::new(0);
static FIRST_BYTES: ProcessWide<u64> = ProcessWide::new(0);
static IS_SPENT: ProcessWide<bool> = ProcessWide::new(false);
/// Where this batch has crashed, the latest first.
static PLACES: ProcessWide<[Place; MOST_PLACES]> = ProcessWide::new([[0; 2]; MOST_PLACES]);
/// Where the `abort` was called whose signal is on its way.
static ABORTED_AT: ProcessWide<Option<Place>> = ProcessWide::new(None);

/// A harness that calls `test_one`, and also returns if that crashes. Call it for each batch.
pub fn guard(test_one: TestOne) -> TestOne {
    *PLACES.get() = [[0; 2]; MOST_PLACES];
    if HARNESS.get().replace(test_one).is_none() {
        *THREAD.get() = c!(kernel::gettid());
        *FIRST_BYTES.get() = peak_bytes();
        if sanitizers::trap_checks() {
            super::crash::take_fatal_signals();
        } else {
            // `mov rax, ADDRESS; jmp rax`. A sanitizer's own entry to these functions has no room for that.
            let jump = [&[0x48, 0xb8][..], &(aborting as *const () as usize).to_le_bytes(), &[0xff, 0xe0]];
            sys::overwrite_code(libc::abort as *const (), &jump);
            sys::overwrite_code(weak_symbol!("__assert_fail"), &jump);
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
    *LANDING.get() != 0 && !*IS_SPENT.get() && !sanitizers::is_dying() && *THREAD.get() == c!(kernel::gettid())
}

/// In that handler: notes the place of the crash, and tells whether this batch has had one there.
pub fn is_repeat(signal: c_int, context: &libc::ucontext_t) -> bool {
    let [at, stack] = [libc::REG_RIP, libc::REG_RSP].map(|name| context.uc_mcontext.gregs[name as usize] as usize);
    // SAFETY: a sanitizer's failed check traps on entry to a function, with the return address on top of the stack.
    let at = if signal == libc::SIGILL { at ^ unsafe { (stack as *const usize).read_volatile() } } else { at };
    let (place, places) = (ABORTED_AT.get().take().unwrap_or([at, stack]), PLACES.get());
    let is_known = places.contains(&place);
    if !is_known {
        places.rotate_right(1);
        places[0] = place;
    }
    is_known
}

fn count(signal: c_int) {
    sanitizers::abandon_frames();
    (*SIGNAL.get(), *CRASHES.get()) = (Some(signal), CRASHES.get().wrapping_add(1));
    if CRASHES.get().is_multiple_of(CRASHES_PER_CHECK) {
        *IS_SPENT.get() = peak_bytes() > *FIRST_BYTES.get() + MOST_GROWTH;
    }
}

/// Takes the place of `abort`, which jumps here.
#[unsafe(naked)]
unsafe extern "C" fn aborting() {
    naked_asm!("mov rdi, qword ptr [rsp]; mov rsi, rsp", "jmp {abort_at}", abort_at = sym abort_at)
}

extern "C" fn abort_at(caller: usize, stack: usize) -> ! {
    if is_possible() && PLACES.get().contains(&[caller, stack]) {
        count(libc::SIGABRT);
        // SAFETY: this thread is inside `guarded`, whose frame is still there.
        unsafe { leave() };
    }
    *ABORTED_AT.get() = Some([caller, stack]);
    c!(kernel::raise(libc::SIGABRT));
    // The program's own handler has returned, or it blocks the signal.
    c!(libc::signal(libc::SIGABRT, libc::SIG_DFL));
    c!(kernel::raise(libc::SIGABRT));
    c!(kernel::raise(libc::SIGKILL));
    sys::exit_now(0)
}

/// Has the handler return to the guarded harness's caller.
pub fn land(signal: c_int, context: &mut libc::ucontext_t) {
    count(signal);
    let registers = &mut context.uc_mcontext.gregs;
    registers[libc::REG_RSP as usize] = *LANDING.get() as i64;
    registers[libc::REG_RIP as usize] = leave as *const () as i64;
}

/// Saves the registers that a callee must keep, where [`restore`] finds them.
#[unsafe(naked)]
unsafe extern "C" fn guarded(_data: *const u8, _size: usize) -> c_int {
    naked_asm!(
        "push rbx; push rbp; push r12; push r13; push r14; push r15; push rax",
        "mov qword ptr [rip + {landing}], rsp",
        "call qword ptr [rip + {harness}]",
        "jmp {restore}",
        landing = sym LANDING,
        harness = sym HARNESS,
        restore = sym restore,
    )
}

/// Returns 0 from `guarded`, at any depth below it.
#[unsafe(naked)]
unsafe extern "C" fn leave() {
    naked_asm!(
        "mov rsp, qword ptr [rip + {landing}]; xor eax, eax",
        "jmp {restore}",
        landing = sym LANDING,
        restore = sym restore,
    )
}

#[unsafe(naked)]
unsafe extern "C" fn restore() {
    naked_asm!(
        "mov qword ptr [rip + {landing}], 0",
        "pop rcx; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx",
        "ret",
        landing = sym LANDING,
    )
}
