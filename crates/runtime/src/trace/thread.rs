//! What each thread of a traced program has for itself.

use super::objects::ObjectList;
use crate::{scheduler::Member, sys};
use core::arch::{asm, global_asm};
use unmaze_abi::{hooks::Frame, turns::Step};

const MAX_STACK_OBJECTS: usize = 1024;

pub struct Thread {
    pub frame: Frame,
    /// The function that the model being entered stands for.
    pub modelled: usize,
    /// The destination, source and length of the last copy that instrumented code announced.
    pub announced_copy: [usize; 3],
    pub stack_objects: ObjectList<MAX_STACK_OBJECTS>,
    /// Who it is to the scheduler, unless it takes no turns or is inside that.
    pub member: Option<Member>,
    /// The store or update that it is in the midst of.
    pub access: Step,
}

// Stable Rust has thread-locals only with its standard library. These take three words of each
// thread's stack, whether it is ever traced or not.
global_asm!(
    ".pushsection .tbss.unmaze,\"awT\",@nobits",
    ".p2align 3",
    "__unmaze.thread: .zero 8",
    "__unmaze.return_address: .zero 8",
    "__unmaze.foreign_target: .zero 8",
    ".popsection",
);

#[inline(always)]
pub fn current() -> &'static mut Thread {
    let thread: *mut Thread;
    // SAFETY: it reads this thread's own word, which is null or was set by `create`.
    unsafe {
        asm!("mov {}, fs:[__unmaze.thread@TPOFF]", out(reg) thread, options(nostack, readonly, preserves_flags));
        thread.as_mut().unwrap_or_else(create)
    }
}

#[cold]
fn create() -> &'static mut Thread {
    // Hooks and models run all through a traced thread. Each model has its real function checked.
    crate::sanitizers::check_library_calls(false);
    let thread = &mut sys::keeping_errno(|| sys::zeroed::<Thread>(1))[0];
    thread.member = None;
    // SAFETY: it writes this thread's own word.
    unsafe { asm!("mov fs:[__unmaze.thread@TPOFF], {}", in(reg) &raw mut *thread, options(nostack, preserves_flags)) };
    thread
}

/// Where the last located hook of this thread was called from.
#[inline]
pub fn return_address() -> u64 {
    let address;
    // SAFETY: it reads this thread's own word.
    unsafe {
        asm!("mov {}, fs:[__unmaze.return_address@TPOFF]", out(reg) address, options(nostack, readonly, preserves_flags))
    };
    address
}

#[inline]
pub fn set_return_address(address: u64) {
    // SAFETY: it writes this thread's own word.
    unsafe { asm!("mov fs:[__unmaze.return_address@TPOFF], {}", in(reg) address, options(nostack, preserves_flags)) };
}

/// If code that is not instrumented is entering a model: the function that it meant to call.
#[inline]
pub fn foreign_target() -> Option<usize> {
    let function: usize;
    // SAFETY: it reads this thread's own word.
    unsafe {
        asm!("mov {}, fs:[__unmaze.foreign_target@TPOFF]", out(reg) function, options(nostack, readonly, preserves_flags))
    };
    (function != 0).then_some(function)
}

#[inline]
pub fn set_foreign_target(function: Option<usize>) {
    let function = function.unwrap_or(0);
    // SAFETY: it writes this thread's own word.
    unsafe { asm!("mov fs:[__unmaze.foreign_target@TPOFF], {}", in(reg) function, options(nostack, preserves_flags)) };
}
