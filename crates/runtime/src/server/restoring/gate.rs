//! Syscall user dispatch: while the gate is closed, each system call but those made here raises SIGSYS instead.

use super::signals::Action;
use core::{
    arch::{asm, naked_asm},
    ffi::c_int,
};

const PR_SET_SYSCALL_USER_DISPATCH: usize = 59;
const SA_RESTORER: u64 = 0x0400_0000;
/// The bytes of [`passage`].
const PASSAGE_BYTES: usize = 3;

/// What the kernel says of a SIGSYS.
#[repr(C)]
pub struct Trap {
    _signal_and_error: [c_int; 2],
    code: c_int,
    _address: usize,
    _number: c_int,
    architecture: u32,
}

impl Trap {
    /// Whether it stands for a system call, and was not sent for another reason.
    pub fn is_dispatched(&self) -> bool {
        const SYS_USER_DISPATCH: c_int = 2;
        self.code == SYS_USER_DISPATCH
    }

    /// `int 0x80` numbers the calls in another way.
    pub fn is_native(&self) -> bool {
        const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;
        self.architecture == AUDIT_ARCH_X86_64
    }
}

pub type Handler = extern "C" fn(c_int, &Trap, &mut libc::ucontext_t);

#[unsafe(naked)]
unsafe extern "C" fn passage() {
    naked_asm!("syscall", "ret")
}

#[unsafe(naked)]
unsafe extern "C" fn return_from_handler() {
    naked_asm!("mov eax, {}", "jmp {}", const libc::SYS_rt_sigreturn, sym passage)
}

/// Makes a system call, whether the gate is closed or not. A failure is a negative error, and `errno` stays.
#[inline]
pub fn call<const N: usize>(number: i64, given: [usize; N]) -> isize {
    let argument = |index: usize| given.get(index).copied().unwrap_or(0);
    let result: isize;
    // SAFETY: the arguments are the program's own for this call, plain values, or the addresses of our live buffers.
    unsafe {
        asm!(
            "call {}",
            sym passage,
            inlateout("rax") number as isize => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
        );
    }
    result
}

/// The result of a call that has succeeded.
pub fn success(result: isize) -> Option<usize> {
    result.try_into().ok()
}

pub struct Gate {
    /// The kernel reads it at each system call.
    selector: u8,
}

impl Gate {
    /// It is open at first. Linux before 5.11 refuses it.
    pub fn install(&mut self, handler: Handler) -> Option<()> {
        let exempt = passage as *const () as usize;
        let selector = &raw const self.selector as usize;
        success(call(libc::SYS_prctl, [PR_SET_SYSCALL_USER_DISPATCH, 1, exempt, PASSAGE_BYTES, selector]))?;
        // The program's own handlers may interrupt a call that we make for it, and make calls themselves.
        let flags = (libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER) as u64 | SA_RESTORER;
        let restorer = return_from_handler as *const () as usize;
        Action { handler: handler as usize, flags, restorer, mask: 0 }.install(libc::SIGSYS);
        Some(())
    }

    pub fn set_closed(&mut self, is_closed: bool) {
        // SAFETY: it is our own byte.
        unsafe { (&raw mut self.selector).write_volatile(is_closed.into()) };
    }

    pub fn remove(&mut self) {
        call(libc::SYS_prctl, [PR_SET_SYSCALL_USER_DISPATCH]);
    }
}
