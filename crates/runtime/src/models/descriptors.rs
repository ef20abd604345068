//! Reading the input through a file descriptor, seeking in it, and asking for its size.

use super::Call;
use crate::trace::{
    events,
    expression::Labelled,
    input::{self, FileIdentity},
    memory, objects, shadow,
};
use core::mem::offset_of;
use unmaze_abi::trace::{EventKind, Label};

/// Follows a read that gave `got` of `wanted` bytes: from `position` in the input, or from another file.
pub fn follow_read(to: usize, position: Option<Labelled>, wanted: Labelled, got: usize) -> Labelled {
    if !wanted.label.is_concrete() {
        objects::note_bounds(to, Label::CONCRETE, wanted);
        events::note(EventKind::Size, wanted.label);
    }
    let Some(position) = position else {
        shadow::clear(to, got);
        return wanted.like(got as u64);
    };
    events::note(EventKind::Address, position.label);
    input::label_memory(to, position.value, got);
    input::available(position, wanted)
}

fn position_of(descriptor: i32) -> Option<Labelled> {
    input::position_of(descriptor).map(input::position)
}

/// The position that the fourth argument gives, if `descriptor` is open on the input.
fn given_position(call: &Call, descriptor: i32, offset: usize) -> Option<Labelled> {
    input::is_input_descriptor(descriptor).then(|| call.word(3, offset))
}

fn read(call: &mut Call, to: usize, position: Option<Labelled>, wanted: usize, got: isize) -> isize {
    if let Ok(bytes) = usize::try_from(got) {
        call.result = follow_read(to, position, call.word(2, wanted), bytes).label_if(bytes as u64);
    }
    got
}

/// Follows a read into the `count` buffers that the array `parts` of `struct iovec` describes.
fn scatter(call: &mut Call, parts: usize, count: i32, position: Option<Labelled>, got: isize) -> isize {
    let Ok(bytes) = usize::try_from(got) else { return got };
    let (mut wanted, mut done) = (Labelled::fixed(0), 0);
    for part in (0..count as usize).map(|index| parts + index * size_of::<libc::iovec>()) {
        let [to, room] = [offset_of!(libc::iovec, iov_base), offset_of!(libc::iovec, iov_len)]
            .map(|field| memory::read(part + field, size_of::<usize>()));
        let filled = (bytes - done).min(room.value as usize);
        events::note(EventKind::Size, room.label);
        match position {
            Some(position) => input::label_memory(to.value as usize, position.value + done as u64, filled),
            None => shadow::clear(to.value as usize, filled),
        }
        (wanted, done) = (wanted.plus(room), done + filled);
    }
    if let Some(position) = position {
        events::note(EventKind::Address, position.label);
        call.result = input::available(position, wanted).label_if(bytes as u64);
    }
    got
}

/// Follows a seek in the input that ended at `arrival`, and gives that its label.
pub fn follow_seek(offset: Labelled, whence: i32, arrival: u64) -> Label {
    let origin = match whence {
        libc::SEEK_END => input::length(),
        libc::SEEK_CUR => input::position(arrival.wrapping_sub(offset.value)),
        _ => offset.like(0),
    };
    let position = if origin.label.is_concrete() { offset.plus(origin) } else { origin.plus(offset) };
    let label = position.label_if(arrival);
    input::note_seek(Labelled::word(label, arrival));
    label
}

fn describe(status: usize, error: i32) -> i32 {
    if error == 0 {
        shadow::clear(status, size_of::<libc::stat>());
        // SAFETY: the C library has just filled this structure.
        let filled = unsafe { &*(status as *const libc::stat) };
        if input::is_input(filled) {
            let length = input::length().label_if(filled.st_size as u64);
            memory::set_label(status + offset_of!(libc::stat, st_size), size_of::<u64>(), length);
        }
    }
    error
}

fn describe_extended(status: usize, error: i32) -> i32 {
    if error == 0 {
        shadow::clear(status, size_of::<libc::statx>());
        // SAFETY: the C library has just filled this structure.
        let filled = unsafe { &*(status as *const libc::statx) };
        let device = libc::makedev(filled.stx_dev_major, filled.stx_dev_minor);
        if input::is_file(FileIdentity { device, inode: filled.stx_ino }) {
            let length = input::length().label_if(filled.stx_size);
            memory::set_label(status + offset_of!(libc::statx, stx_size), size_of::<u64>(), length);
        }
    }
    error
}

fn register_reads() {
    model!("read", |call, real, file: i32, to: usize, wanted: usize| -> isize {
        let position = position_of(file);
        read(call, to, position, wanted, real(file, to, wanted))
    });
    model!("__read_chk", |call, real, file: i32, to: usize, wanted: usize, room: usize| -> isize {
        let position = position_of(file);
        read(call, to, position, wanted, real(file, to, wanted, room))
    });
    model!("pread" | "pread64", |call, real, file: i32, to: usize, wanted: usize, offset: usize| -> isize {
        read(call, to, given_position(call, file, offset), wanted, real(file, to, wanted, offset))
    });
    model!("__pread_chk" | "__pread64_chk", |call,
                                             real,
                                             file: i32,
                                             to: usize,
                                             wanted: usize,
                                             offset: usize,
                                             room: usize|
     -> isize {
        read(call, to, given_position(call, file, offset), wanted, real(file, to, wanted, offset, room))
    });
    model!("readv", |call, real, file: i32, parts: usize, count: i32| -> isize {
        let position = position_of(file);
        scatter(call, parts, count, position, real(file, parts, count))
    });
    model!("preadv" | "preadv64", |call, real, file: i32, parts: usize, count: i32, offset: usize| -> isize {
        scatter(call, parts, count, given_position(call, file, offset), real(file, parts, count, offset))
    });
    model!("preadv2" | "preadv64v2", |call,
                                      real,
                                      file: i32,
                                      parts: usize,
                                      count: i32,
                                      offset: usize,
                                      flags: i32|
     -> isize {
        let position = if offset == usize::MAX { position_of(file) } else { given_position(call, file, offset) };
        scatter(call, parts, count, position, real(file, parts, count, offset, flags))
    });
}

pub fn register() {
    register_reads();
    model!("write", |call, real, file: i32, from: usize, bytes: usize| -> isize {
        let written = real(file, from, bytes);
        if written == bytes as isize {
            input::note_written(file, from, bytes);
            call.result = call.label(2);
        }
        written
    });
    model!("lseek" | "lseek64", |call, real, file: i32, offset: usize, whence: i32| -> i64 {
        let arrival = real(file, offset, whence);
        if arrival >= 0 && input::is_input_descriptor(file) {
            call.result = follow_seek(call.word(1, offset), whence, arrival as u64);
        }
        arrival
    });
    model!("fstat" | "fstat64", |call, real, file: i32, status: usize| -> i32 { describe(status, real(file, status)) });
    model!("stat" | "stat64" | "lstat" | "lstat64", |call, real, path: usize, status: usize| -> i32 {
        describe(status, real(path, status))
    });
    model!("fstatat" | "fstatat64", |call, real, folder: i32, path: usize, status: usize, flags: i32| -> i32 {
        describe(status, real(folder, path, status, flags))
    });
    model!("statx", |call, real, folder: i32, path: usize, flags: i32, fields: u32, status: usize| -> i32 {
        describe_extended(status, real(folder, path, flags, fields, status))
    });
    // Before glibc 2.33, the headers turn those into these.
    model!("__fxstat" | "__fxstat64", |call, real, version: i32, file: i32, status: usize| -> i32 {
        describe(status, real(version, file, status))
    });
    model!("__xstat" | "__xstat64" | "__lxstat" | "__lxstat64", |call,
                                                                 real,
                                                                 version: i32,
                                                                 path: usize,
                                                                 status: usize|
     -> i32 {
        describe(status, real(version, path, status))
    });
}
