//! The host's side of the memory that it shares with a target.

use std::{
    ffi::c_void,
    fs::File,
    io,
    os::fd::{AsRawFd, FromRawFd},
    ptr,
};
use unmaze_abi::control::Shared;

/// Enough address space to hold the memory at its alignment.
const ROOM_BYTES: usize = size_of::<Shared>() + align_of::<Shared>();

/// Everything in it is plain integers, so the worst that a target can do is to make them wrong.
/// Callers check each count and index that they read.
pub struct Memory {
    file: File,
    room: *mut c_void,
    shared: *mut Shared,
}

// SAFETY: the mapping belongs to no thread, and holds only plain data.
unsafe impl Send for Memory {}
// SAFETY: as above; a racing write can give a wrong number, which readers must expect anyway.
unsafe impl Sync for Memory {}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn mapped(start: *mut c_void) -> io::Result<*mut c_void> {
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start) }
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
        let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping, at an address that the system chooses.
        let room = mapped(unsafe { libc::mmap(ptr::null_mut(), ROOM_BYTES, libc::PROT_NONE, private, -1, 0) })?;
        let this =
            Self { file, room, shared: room.map_addr(|address| address.next_multiple_of(align_of::<Shared>())).cast() };
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        // SAFETY: it replaces a part of the room that was just reserved for it.
        mapped(unsafe { libc::mmap(this.shared.cast(), size_of::<Shared>(), access, kind, descriptor, 0) })?;
        Ok(this)
    }

    pub fn descriptor(&self) -> i32 {
        self.file.as_raw_fd()
    }

    /// For use between requests, while no child of the server runs.
    #[inline]
    pub fn read(&self) -> &Shared {
        // SAFETY: the mapping lives as long as `self`, and any bytes are a valid `Shared`.
        unsafe { &*self.shared }
    }

    /// For the runner that owns the server, between requests.
    #[inline]
    pub fn write<R>(&self, change: impl FnOnce(&mut Shared) -> R) -> R {
        // SAFETY: as in `read`. The only other reader is a `Trace`, which the runner's own thread
        // reads through copies, and not during this call.
        change(unsafe { &mut *self.shared })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: our own mapping, to which no reference is left.
        unsafe { libc::munmap(self.room, ROOM_BYTES) };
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
