//! The host's side of the memory that it shares with a target.

use std::{
    fs::File,
    io,
    os::fd::{AsRawFd, FromRawFd},
    ptr::{self, NonNull},
};
use unmaze_abi::control::Shared;

/// Everything in it is plain integers, so the worst that a target can do is to make them wrong.
/// Callers check each count and index that they read.
pub struct Memory {
    file: File,
    shared: NonNull<Shared>,
}

// SAFETY: the mapping belongs to no thread, and holds only plain data.
unsafe impl Send for Memory {}
// SAFETY: as above; a racing write can give a wrong number, which readers must expect anyway.
unsafe impl Sync for Memory {}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

impl Memory {
    pub fn new() -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor =
            checked(unsafe { libc::memfd_create(c"unmaze".as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING) })?;
        // SAFETY: the descriptor is new, and ours alone.
        let file = unsafe { File::from_raw_fd(descriptor) };
        file.set_len(size_of::<Shared>() as u64)?;
        // A target that cut the file short would make our reads fault.
        // SAFETY: a plain call on an open descriptor.
        checked(unsafe { libc::fcntl(descriptor, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK | libc::F_SEAL_SEAL) })?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping of the whole file, at an address that the system chooses.
        let start =
            unsafe { libc::mmap(ptr::null_mut(), size_of::<Shared>(), access, libc::MAP_SHARED, descriptor, 0) };
        let shared =
            NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).ok_or_else(io::Error::last_os_error)?;
        Ok(Self { file, shared })
    }

    pub fn descriptor(&self) -> i32 {
        self.file.as_raw_fd()
    }

    /// For use between requests, while no child of the server runs.
    #[inline]
    pub fn read(&self) -> &Shared {
        // SAFETY: the mapping lives as long as `self`, and any bytes are a valid `Shared`.
        unsafe { self.shared.as_ref() }
    }

    /// For the runner that owns the server, between requests.
    #[inline]
    pub fn write<R>(&self, change: impl FnOnce(&mut Shared) -> R) -> R {
        // SAFETY: as in `read`. The only other reader is a `Trace`, which the runner's own thread
        // reads through copies, and not during this call.
        change(unsafe { &mut *self.shared.as_ptr() })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: our own mapping, to which no reference is left.
        unsafe { libc::munmap(self.shared.as_ptr().cast(), size_of::<Shared>()) };
    }
}

/// The first `count` of `items`, or all of them if the count is too large to be true.
pub fn first<T>(items: &[T], count: u32) -> &[T] {
    &items[..items.len().min(count as usize)]
}

/// A path without its padding.
pub fn unpadded(path: &[u8]) -> &[u8] {
    path.split(|&byte| byte == 0).next().unwrap_or_default()
}
