//! What the scheduler asks of the system. None of it changes `errno`.

use crate::{kernel, sys};
use core::sync::atomic::AtomicU32;

/// A static program has only the thread functions that it calls itself.
pub fn has_thread_library() -> bool {
    c!(libc::getauxval(libc::AT_BASE)) != 0 && !weak_symbol!("pthread_mutex_timedlock").is_null()
}

pub fn ring(bell: &AtomicU32) {
    let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
    sys::keeping_errno(|| c!(kernel::futex(bell.as_ptr(), operation, 1, core::ptr::null())));
}

/// Returns at once unless the bell's count is still `rung`.
pub fn sleep_until_rung(bell: &AtomicU32, rung: u32, most_nanos: i64) {
    let (operation, limit) =
        (libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, libc::timespec { tv_sec: 0, tv_nsec: most_nanos });
    sys::keeping_errno(|| c!(kernel::futex(bell.as_ptr(), operation, rung, &limit)));
}

/// Whether the thread with the kernel's id `thread` waits for something to happen.
pub fn sleeps(thread: i32) -> bool {
    let mut buffer = [0; 128];
    sys::keeping_errno(|| sys::words_in(format_args!("/proc/self/task/{thread}/stat"), &mut buffer).next() == Some("S"))
}

pub fn threads() -> usize {
    sys::keeping_errno(sys::thread_count).map_or(usize::MAX, |count| count as usize)
}
