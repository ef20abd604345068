//! Thin wrappers on the system, and storage that needs no allocator.

use crate::kernel;
use core::{
    cell::UnsafeCell,
    ffi::{CStr, c_int},
    fmt::{self, Write},
    ptr,
    sync::atomic::{AtomicBool, Ordering},
};

/// Calls the C library.
macro_rules! c {
    ($call:expr) => {{
        // SAFETY: a C function, given plain values, pointers to our own live buffers with their
        // sizes, or the very arguments with which the program called it.
        unsafe { $call }
    }};
}

/// The address of a symbol that the program may not have, or null.
macro_rules! weak_symbol {
    ($($name:literal),+) => {{
        let address: *const ();
        // SAFETY: it only reads the symbol's entry in the global offset table.
        unsafe {
            core::arch::asm!(
                concat!(".weak ", $($name),+),
                concat!("mov {}, qword ptr [rip + ", $($name),+, "@GOTPCREL]"),
                out(reg) address,
                options(nostack, readonly, pure, preserves_flags),
            );
        }
        address
    }};
}

/// State of the whole process. It is written while one thread runs, or where a race between the
/// program's threads costs no more than a wrong statistic.
#[repr(transparent)]
pub struct ProcessWide<T>(UnsafeCell<T>);

// SAFETY: see the type's description.
unsafe impl<T> Sync for ProcessWide<T> {}

impl<T> ProcessWide<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// Callers use the reference at once, and do not keep it across code that takes another.
    #[inline(always)]
    #[allow(clippy::mut_from_ref)]
    pub fn get(&self) -> &mut T {
        // SAFETY: see the type's description.
        unsafe { &mut *self.0.get() }
    }
}

/// State that threads change. A thread that cannot get it soon goes without: the holder may be a
/// thread that a `fork` left behind, or the one that a signal handler interrupted.
pub struct Guarded<T> {
    held: AtomicBool,
    value: ProcessWide<T>,
}

impl<T> Guarded<T> {
    const ATTEMPTS: u32 = 1000;

    pub const fn new(value: T) -> Self {
        Self { held: AtomicBool::new(false), value: ProcessWide::new(value) }
    }

    #[inline]
    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut attempts = 0;
        while self.held.swap(true, Ordering::Acquire) {
            attempts += 1;
            if attempts > Self::ATTEMPTS {
                return None;
            }
            c!(libc::sched_yield());
        }
        let result = action(self.value.get());
        self.held.store(false, Ordering::Release);
        Some(result)
    }
}

pub fn errno() -> c_int {
    c!(*libc::__errno_location())
}

/// Runs `action` without the program seeing a change of `errno`, or MemorySanitizer taking it for the program's.
#[inline]
pub fn keeping_errno<R>(action: impl FnOnce() -> R) -> R {
    let before = errno();
    let result = crate::sanitizers::unchecked(action);
    c!(*libc::__errno_location() = before);
    result
}

/// Zeroed memory that is never freed, and costs nothing until it is touched. `T` must be plain data.
pub fn zeroed<T>(count: usize) -> &'static mut [T] {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
    let start = c!(libc::mmap(ptr::null_mut(), count.max(1) * size_of::<T>(), access, kind, -1, 0));
    if start == libc::MAP_FAILED {
        report(format_args!("unmaze: the runtime is out of address space"));
        exit_now(70);
    }
    // SAFETY: a new mapping of that size, which nothing else refers to.
    unsafe { core::slice::from_raw_parts_mut(start.cast(), count) }
}

#[inline]
pub fn now_nanos() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    c!(kernel::clock_gettime(libc::CLOCK_MONOTONIC, &mut time));
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// A value of a C structure with every field zero.
pub fn blank<T: Copy>() -> T {
    // SAFETY: used only for C structures, of which zeros are a valid value.
    unsafe { core::mem::zeroed() }
}

/// Saves this stack's place in `from`, and goes on where `to` was saved.
///
/// # Safety
/// `to` was saved by this function or made by [`new_stack`], and has not been used since.
#[unsafe(naked)]
pub unsafe extern "C" fn switch_stacks(from: *mut usize, to: usize) {
    core::arch::naked_asm!(
        "push rbp; push rbx; push r12; push r13; push r14; push r15",
        "mov [rdi], rsp",
        "mov rsp, rsi",
        "pop r15; pop r14; pop r13; pop r12; pop rbx; pop rbp",
        "ret",
    )
}

/// A place for [`switch_stacks`] to go to, where `start` is called on a stack of its own.
pub fn new_stack(start: extern "C" fn() -> !) -> usize {
    const WORDS: usize = 1 << 18;
    start_on(zeroed(WORDS), start)
}

/// The same on a given stack, which is zeroed, and ends at a multiple of 16.
pub fn start_on(stack: &mut [usize], start: extern "C" fn() -> !) -> usize {
    const SAVED_REGISTERS: usize = 6;
    // The word above stands for a return address, which aligns the stack and ends a walk of it.
    let top = stack.len() - 2;
    stack[top] = start as usize;
    &raw const stack[top - SAVED_REGISTERS] as usize
}

pub fn exit_now(status: c_int) -> ! {
    loop {
        c!(kernel::exit_group(status));
    }
}

/// Text of a bounded length, ended by a zero. What does not fit is dropped.
#[derive(Clone)]
pub struct Text<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

impl<const N: usize> Text<N> {
    pub const fn new() -> Self {
        Self { bytes: [0; N], length: 0 }
    }

    pub fn format(arguments: fmt::Arguments) -> Self {
        let mut text = Self::new();
        _ = text.write_fmt(arguments);
        text
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let taken = bytes.len().min(N - 1 - self.length);
        self.bytes[self.length..][..taken].copy_from_slice(&bytes[..taken]);
        self.length += taken;
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

impl<const N: usize> Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

/// Writes a line to standard error.
pub fn report(arguments: fmt::Arguments) {
    let line = Text::<1200>::format(format_args!("{arguments}\n"));
    c!(kernel::write(2, line.bytes.as_ptr().cast(), line.length));
}

/// The words of a small file of `/proc`, each as a number or as 0.
pub fn numbers_in<'a>(path: fmt::Arguments, buffer: &'a mut [u8]) -> impl Iterator<Item = u64> + 'a {
    words_in(path, buffer).map(|word| word.parse().unwrap_or(0))
}

pub fn thread_count() -> Option<u64> {
    numbers_in(format_args!("/proc/self/stat"), &mut [0; 512]).nth(17)
}

pub fn words_in<'a>(path: fmt::Arguments, buffer: &'a mut [u8]) -> impl Iterator<Item = &'a str> + use<'a> {
    let file = c!(kernel::open(Text::<64>::format(path).as_c_str().as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC, 0));
    let length = c!(kernel::read(file, buffer.as_mut_ptr().cast(), buffer.len())).max(0) as usize;
    c!(kernel::close(file));
    // In `stat`, the name in brackets may hold anything.
    let start = buffer[..length].iter().rposition(|&byte| byte == b')').map_or(0, |bracket| bracket + 1);
    core::str::from_utf8(&buffer[start..length]).unwrap_or("").split_ascii_whitespace()
}

/// Writes `pieces` over the start of a function, if the program has it. No thread may be there.
pub fn overwrite_code(function: *const (), pieces: &[&[u8]]) {
    let (start, runnable) = (function as usize, libc::PROT_READ | libc::PROT_EXEC);
    let before = start % unmaze_abi::control::PAGE_BYTES;
    let (page, bytes) = ((start - before) as *mut _, before + pieces.iter().map(|piece| piece.len()).sum::<usize>());
    if start != 0 && c!(kernel::mprotect(page, bytes, runnable | libc::PROT_WRITE)) == 0 {
        for (offset, &byte) in pieces.iter().copied().flatten().enumerate() {
            // SAFETY: the pages are this process's own copies now, and the caller knows that no thread runs this code.
            unsafe { ((start + offset) as *mut u8).write_volatile(byte) };
        }
        c!(kernel::mprotect(page, bytes, runnable));
    }
}
