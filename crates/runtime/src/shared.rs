//! The memory that this process shares with the host.

use crate::{kernel, sys::ProcessWide};
use core::{ptr, sync::atomic::AtomicU32};
use unmaze_abi::control::{MEMORY_FD, PathBytes, Shared};

static MEMORY: ProcessWide<*mut Shared> = ProcessWide::new(ptr::null_mut());

/// Maps the memory. Returns whether that worked.
pub fn attach() -> bool {
    let is_mapped = map(0, MEMORY_FD);
    if is_mapped {
        c!(kernel::close(MEMORY_FD));
    }
    is_mapped
}

/// The same for a server with no host, which shares it only with its children.
pub fn make_own() -> bool {
    map(libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1)
}

fn map(flags: i32, file: i32) -> bool {
    let (bytes, alignment) = (size_of::<Shared>(), align_of::<Shared>());
    let room = c!(libc::mmap(
        ptr::null_mut(),
        bytes + alignment,
        libc::PROT_NONE,
        libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        -1,
        0
    ));
    if room == libc::MAP_FAILED {
        return false;
    }
    let (aligned, access) =
        (room.map_addr(|address| address.next_multiple_of(alignment)), libc::PROT_READ | libc::PROT_WRITE);
    let start = c!(libc::mmap(aligned, bytes, access, libc::MAP_SHARED | libc::MAP_FIXED | flags, file, 0));
    if start == libc::MAP_FAILED {
        return false;
    }
    *MEMORY.get() = start.cast();
    true
}

pub fn is_attached() -> bool {
    !MEMORY.get().is_null()
}

/// Only under a host. The program can overwrite all of it, so indices from it are checked.
#[inline(always)]
pub fn shared() -> &'static mut Shared {
    // SAFETY: every path here starts at the server, which attaches first. The host, the server and
    // a child take turns, with a system call between them.
    unsafe { &mut **MEMORY.get() }
}

/// A counter that threads, or processes that run at once, use together.
#[inline(always)]
pub fn atomic(counter: &mut u32) -> &AtomicU32 {
    // SAFETY: the reference is aligned, and valid for as long as the result.
    unsafe { AtomicU32::from_ptr(counter) }
}

pub fn path_bytes(path: &[u8]) -> PathBytes {
    core::array::from_fn(|index| path.get(index).copied().unwrap_or(0))
}
