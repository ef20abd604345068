//! What the runtime tells the sanitizers that a program may have, and what it asks of them.

use crate::{
    kernel,
    shared::{atomic, shared},
    sys::{ProcessWide, Text, overwrite_code},
};
use core::{
    ffi::{CStr, c_char, c_int},
    sync::atomic::Ordering::Relaxed,
};
use unmaze_abi::control::{CAPTURE_FD, SERVE_VARIABLE};

/// Calls a function of a sanitizer's interface if the program has it, and tells whether it has.
macro_rules! ask {
    ($name:literal $(, $argument:expr)*) => {
        call_if_present(weak_symbol!($name), &[$($argument as usize),*])
    };
}

fn call_if_present(function: *const (), arguments: &[usize]) -> bool {
    if function.is_null() {
        return false;
    }
    let [first, second] = [0, 1].map(|index| arguments.get(index).copied().unwrap_or(0));
    // SAFETY: each such function takes at most two integers or pointers, and its result is not used.
    unsafe { core::mem::transmute::<*const (), unsafe extern "C" fn(usize, usize)>(function)(first, second) };
    true
}

/// The thread on which LeakSanitizer is ignoring allocations, or 0.
static STARTING_THREAD: ProcessWide<libc::pid_t> = ProcessWide::new(0);
/// Whether this process sends the sanitizers' reports to the host.
static SENDS_REPORTS: ProcessWide<bool> = ProcessWide::new(false);
static IS_DYING: ProcessWide<bool> = ProcessWide::new(false);

/// Runs before any constructor. What start-up leaks is no input's doing.
#[used]
#[unsafe(link_section = ".preinit_array")]
static EXCUSE_START_UP: extern "C" fn(c_int, *const *const c_char, *const *const c_char) = excuse_start_up;

extern "C" fn excuse_start_up(_count: c_int, _arguments: *const *const c_char, environment: *const *const c_char) {
    if weak_symbol!("__lsan_disable").is_null() {
        return;
    }
    // `getenv` does not work yet.
    let is_ours = |variable| c!(CStr::from_ptr(variable)).to_bytes().starts_with(SERVE_VARIABLE.to_bytes());
    if crate::invocation::items(environment).any(is_ours) && ask!("__lsan_disable") {
        *STARTING_THREAD.get() = c!(kernel::gettid());
    }
}

/// In the server: from now on leaks count, and each execution tells how many heap blocks it has kept.
pub fn watch_heap() {
    extern "C" fn note_allocation() {
        atomic(&mut shared().progress.kept_blocks).fetch_add(1, Relaxed);
    }
    extern "C" fn note_release() {
        atomic(&mut shared().progress.kept_blocks).fetch_sub(1, Relaxed);
    }
    if *STARTING_THREAD.get() == c!(kernel::gettid()) {
        ask!("__lsan_enable");
    }
    if !weak_symbol!("__lsan_do_leak_check").is_null() {
        ask!("__sanitizer_install_malloc_and_free_hooks", note_allocation as *const (), note_release as *const ());
    }
}

/// Whether the program has a sanitizer that replaces `malloc`, as all but UndefinedBehaviorSanitizer do.
pub fn has_own_allocator() -> bool {
    !weak_symbol!("__sanitizer_get_allocated_size").is_null()
}

/// The blocks that were allocated since the last call, less those that were freed.
#[inline]
pub fn take_kept_blocks() -> u32 {
    (core::mem::take(&mut shared().progress.kept_blocks) as i32).max(0) as u32
}

/// Aborts with a report if LeakSanitizer is switched on and finds a leak.
#[inline(never)]
pub fn check_leaks() {
    /// A pointer that the program left below the stack's top would hide its block from the check's own frames.
    #[inline(never)]
    fn wipe_stack() {
        core::hint::black_box(&mut [0u8; 1 << 15]);
    }
    wipe_stack();
    ask!("__lsan_do_leak_check");
}

/// In a child whose standard error is not kept: has reports go to the host all the same. Returns whether they will.
pub fn send_reports() -> bool {
    // A process that the program forks would otherwise open a file for its own.
    extern "C" fn stop_sending() {
        *SENDS_REPORTS.get() = !ask!("__sanitizer_set_report_fd", libc::STDERR_FILENO);
    }
    *SENDS_REPORTS.get() = ask!("__sanitizer_set_report_fd", CAPTURE_FD);
    if *SENDS_REPORTS.get() {
        c!(libc::pthread_atfork(None, None, Some(stop_sending)));
    }
    *SENDS_REPORTS.get()
}

/// Tells the host which entry the last report belongs to.
pub fn sign_report(entry: u32) {
    if *SENDS_REPORTS.get() {
        let number = Text::<16>::format(format_args!("{entry}"));
        let (digits, mut mark) = (number.as_c_str().to_bytes(), [0; 18]);
        mark[1..=digits.len()].copy_from_slice(digits);
        c!(kernel::write(CAPTURE_FD, mark.as_ptr().cast(), digits.len() + 2));
    }
}

/// For a process that is to outlive its faults: has a failed check raise SIGILL, where the sanitizer would take locks
/// for a report, and has [`is_dying`] tell of the other reports. Returns whether there is a sanitizer.
pub fn trap_checks() -> bool {
    macro_rules! functions {
        ($($start:literal: $($end:literal)*;)*) => { [$($(weak_symbol!($start, $end),)*)*] };
    }
    const UNDEFINED_INSTRUCTION: [u8; 2] = [0x0f, 0x0b];
    extern "C" fn note_death() {
        *IS_DYING.get() = true;
    }
    let reporters = functions! {
        "__asan_report_load": "1" "2" "4" "8" "16" "_n";
        "__asan_report_store": "1" "2" "4" "8" "16" "_n";
        "__msan_warning": "_noreturn" "_with_origin_noreturn";
        "__ubsan_handle_": "add_overflow" "sub_overflow" "mul_overflow" "shift_out_of_bounds" "type_mismatch_v1";
        "__ubsan_handle_": "add_overflow_abort" "sub_overflow_abort" "mul_overflow_abort";
        "__ubsan_handle_": "shift_out_of_bounds_abort" "type_mismatch_v1_abort";
    };
    reporters.into_iter().for_each(|function| overwrite_code(function, &[&UNDEFINED_INSTRUCTION]));
    ask!("__sanitizer_set_death_callback", note_death as *const ())
}

/// Whether a sanitizer has made its report, after which it cannot make another.
pub fn is_dying() -> bool {
    *IS_DYING.get()
}

/// Call it before frames are left without a return.
pub fn abandon_frames() {
    ask!("__asan_handle_no_return");
}

/// MemorySanitizer does not see what the runtime or the kernel writes.
#[inline]
pub fn mark_initialised(start: *const u8, bytes: usize) {
    if ask!("__msan_unpoison", start, bytes) {
        // As many as any function of libFuzzer's interface has.
        ask!("__msan_unpoison_param", 7);
    }
}

/// Whether MemorySanitizer checks this thread's calls of the C library. Its idea of our own stack is stale, so it must
/// not while the runtime's code runs. Calls nest.
#[inline]
pub fn check_library_calls(is_on: bool) {
    if is_on {
        ask!("__msan_scoped_enable_interceptor_checks");
    } else {
        ask!("__msan_scoped_disable_interceptor_checks");
    }
}

/// Runs code of the runtime in the midst of the program's.
#[inline]
pub fn unchecked<R>(action: impl FnOnce() -> R) -> R {
    check_library_calls(false);
    let result = action();
    check_library_calls(true);
    result
}

/// Runs code of the program in the midst of the runtime's.
#[inline]
pub fn checked<R>(action: impl FnOnce() -> R) -> R {
    check_library_calls(true);
    let result = action();
    check_library_calls(false);
    result
}
