//! Reading the input through a file descriptor, and asking for its size.

use super::Call;
use crate::trace::{events, expression::Labelled, input, memory, shadow};
use core::mem::offset_of;
use unmaze_abi::trace::EventKind;

/// Follows a read that gave `got` of `wanted` bytes: from `position` in the input, or from another file.
pub fn follow_read(to: usize, position: Option<u64>, wanted: Labelled, got: usize) -> Labelled {
    events::note(EventKind::Size, wanted.label);
    let Some(position) = position else {
        shadow::clear(to, got);
        return wanted.like(got as u64);
    };
    input::label_memory(to, position, got);
    input::available(position, wanted)
}

fn read(call: &mut Call, to: usize, position: Option<u64>, wanted: usize, got: isize) -> isize {
    if let Ok(bytes) = usize::try_from(got) {
        call.result = follow_read(to, position, call.word(2, wanted), bytes).label_if(bytes as u64);
    }
    got
}

fn describe(status: usize, error: i32) -> i32 {
    if error == 0 {
        shadow::clear(status, size_of::<libc::stat>());
        // SAFETY: the C library has just filled this structure.
        let filled = unsafe { &*(status as *const libc::stat) };
        if input::is_input(filled) {
            memory::set_label(
                status + offset_of!(libc::stat, st_size),
                8,
                input::length().label_if(filled.st_size as u64),
            );
        }
    }
    error
}

pub fn register() {
    model!("read", |call, real, descriptor: i32, to: usize, wanted: usize| -> isize {
        let position = input::position_of(descriptor);
        read(call, to, position, wanted, real(descriptor, to, wanted))
    });
    model!("__read_chk", |call, real, descriptor: i32, to: usize, wanted: usize, room: usize| -> isize {
        let position = input::position_of(descriptor);
        read(call, to, position, wanted, real(descriptor, to, wanted, room))
    });
    model!("pread" | "pread64", |call, real, descriptor: i32, to: usize, wanted: usize, offset: u64| -> isize {
        events::note(EventKind::Address, call.label(3));
        read(
            call,
            to,
            input::is_input_descriptor(descriptor).then_some(offset),
            wanted,
            real(descriptor, to, wanted, offset),
        )
    });
    model!("fstat" | "fstat64", |call, real, descriptor: i32, status: usize| -> i32 {
        describe(status, real(descriptor, status))
    });
    model!("stat" | "stat64" | "lstat" | "lstat64", |call, real, path: usize, status: usize| -> i32 {
        describe(status, real(path, status))
    });
}
