//! Gives out the places of a trace's tables, with a locked instruction only when there may be another writer.

use crate::{shared::atomic, sys::ProcessWide};
use core::{ptr, sync::atomic::Ordering};

/// Points to glibc's byte that says whether the process has only ever had one thread. It is null
/// where there is none, and once the program has forked: its children write the same tables.
static IS_ALONE: ProcessWide<*const u8> = ProcessWide::new(ptr::null());
static HEARS_OF_FORKS: ProcessWide<bool> = ProcessWide::new(false);

type Handler = Option<extern "C" fn()>;
type Register = Option<extern "C" fn(Handler, Handler, Handler, usize) -> i32>;

pub fn prepare() {
    extern "C" fn before_fork() {
        *IS_ALONE.get() = ptr::null();
    }
    let address = weak_symbol!("__register_atfork");
    // SAFETY: this is the type of glibc's function behind `pthread_atfork`, and null becomes None.
    let register = unsafe { core::mem::transmute::<*const (), Register>(address) };
    *HEARS_OF_FORKS.get() = register.is_some_and(|register| register(Some(before_fork), None, None, 0) == 0);
}

pub fn begin() {
    if *HEARS_OF_FORKS.get() {
        *IS_ALONE.get() = weak_symbol!("__libc_single_threaded").cast();
    }
}

/// Raises `count`, and returns what it was.
#[inline(always)]
pub fn next(count: &mut u32) -> u32 {
    // SAFETY: it is null, or points to a variable of the C library.
    if unsafe { IS_ALONE.get().as_ref() }.is_none_or(|&is_alone| is_alone == 0) {
        return atomic(count).fetch_add(1, Ordering::Relaxed);
    }
    let before;
    // SAFETY: it writes only `count`. Being one instruction, it cannot be split by a signal's handler.
    unsafe { core::arch::asm!("xadd [{}], {:e}", in(reg) count, inout(reg) 1u32 => before, options(nostack)) };
    before
}
