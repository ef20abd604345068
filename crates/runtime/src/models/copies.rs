//! The functions that copy and fill memory and strings.

use super::{Call, allocation};
use crate::trace::{
    events,
    expression::Labelled,
    memory, objects, shadow,
    text::{self, string_length},
};
use unmaze_abi::trace::{EventKind, Label};

/// Follows a copy whose arguments are, in this order, its destination, source and length.
fn copy_block(call: &Call, to: usize, from: usize, bytes: usize) {
    // The code generator makes most announced copies by a call that looks foreign. Where the two
    // blocks overlap, following it again would move the labels twice.
    if call.identity.is_some()
        || core::mem::take(&mut crate::trace::thread::current().announced_copy) != [to, from, bytes]
    {
        memory::copy(to, from, bytes, call.label(0), call.label(1), call.label(2));
    }
}

/// Follows a copy of a string, with its terminator if that lies within `limit`. Returns the bytes.
fn copy_string(call: &Call, to: usize, from: usize, limit: usize) -> usize {
    let length = text::length(from, limit, string_length(from, limit));
    let bytes = (length.value as usize + 1).min(limit);
    if !length.label.is_concrete() {
        // A longer string may not fit, unless the limit sees to that.
        if objects::find(to).is_some_and(|object| limit > object.end - to) {
            objects::note_bounds(to, Label::CONCRETE, length.plus(length.like(1)));
        }
        events::note(EventKind::Size, length.label);
    }
    memory::copy(to, from, bytes, call.label(0), call.label(1), Label::CONCRETE);
    bytes
}

/// Follows `strncpy`, which pads with zeros.
fn copy_padded(call: &Call, to: usize, from: usize, limit: usize) {
    let bytes = copy_string(call, to, from, limit);
    shadow::clear(to + bytes, limit - bytes);
}

/// Follows `strcat` or `strncat`, before it runs.
fn append(call: &Call, to: usize, from: usize, limit: usize) {
    let end = to + string_length(to, usize::MAX);
    if copy_string(call, end, from, limit) == limit {
        shadow::clear(end + limit, 1);
    }
}

fn duplicate(copy: usize, from: usize, limit: usize) {
    if copy != 0 {
        let length = string_length(copy, limit);
        events::note(EventKind::Size, text::length(from, limit, length).label);
        allocation::add(copy, Labelled::fixed(length + 1));
        shadow::copy(copy, from, (length + 1).min(limit));
    }
}

/// Gives the result the destination's label, if it is the destination.
fn returning(call: &mut Call, to: usize, result: usize) -> usize {
    call.result = if result == to { call.label(0) } else { Label::CONCRETE };
    result
}

pub fn register() {
    model!("memcpy" | "memmove" | "mempcpy" | "__mempcpy", |call,
                                                            real,
                                                            to: usize,
                                                            from: usize,
                                                            bytes: usize|
     -> usize {
        copy_block(call, to, from, bytes);
        returning(call, to, real(to, from, bytes))
    });
    model!("__memcpy_chk" | "__memmove_chk" | "__mempcpy_chk", |call,
                                                                real,
                                                                to: usize,
                                                                from: usize,
                                                                bytes: usize,
                                                                room: usize|
     -> usize {
        copy_block(call, to, from, bytes);
        returning(call, to, real(to, from, bytes, room))
    });
    model!("bcopy", |call, real, from: usize, to: usize, bytes: usize| -> () {
        memory::copy(to, from, bytes, call.label(1), call.label(0), call.label(2));
        real(from, to, bytes)
    });
    model!("memccpy", |call, real, to: usize, from: usize, stop: i32, limit: usize| -> usize {
        let end = real(to, from, stop, limit);
        let bytes = if end == 0 { limit } else { end - to };
        memory::copy(to, from, bytes, call.label(0), call.label(1), call.label(3));
        end
    });
    model!("wmemcpy" | "wmemmove", |call, real, to: usize, from: usize, count: usize| -> usize {
        let bytes = call.word(2, count).times(Labelled::fixed(size_of::<libc::wchar_t>()));
        memory::copy(to, from, bytes.value as usize, call.label(0), call.label(1), bytes.label);
        returning(call, to, real(to, from, count))
    });
    model!("strlcpy", |call, real, to: usize, from: usize, room: usize| -> usize {
        if room != 0 && copy_string(call, to, from, room - 1) == room - 1 {
            shadow::clear(to + room - 1, 1);
        }
        let length = real(to, from, room);
        call.result = text::length(from, usize::MAX, length).label;
        length
    });
    model!("memset", |call, real, to: usize, byte: u32, bytes: usize| -> usize {
        memory::fill(to, byte.into(), bytes, call.label(0), call.label(1), call.label(2));
        returning(call, to, real(to, byte, bytes))
    });
    model!("__memset_chk", |call, real, to: usize, byte: u32, bytes: usize, room: usize| -> usize {
        memory::fill(to, byte.into(), bytes, call.label(0), call.label(1), call.label(2));
        returning(call, to, real(to, byte, bytes, room))
    });
    model!("bzero" | "explicit_bzero", |call, real, to: usize, bytes: usize| -> () {
        memory::copy(to, 0, bytes, call.label(0), Label::CONCRETE, call.label(1));
        real(to, bytes)
    });

    model!("strcpy" | "stpcpy", |call, real, to: usize, from: usize| -> usize {
        copy_string(call, to, from, usize::MAX);
        returning(call, to, real(to, from))
    });
    model!("__strcpy_chk" | "__stpcpy_chk", |call, real, to: usize, from: usize, room: usize| -> usize {
        copy_string(call, to, from, usize::MAX);
        returning(call, to, real(to, from, room))
    });
    model!("strncpy" | "stpncpy", |call, real, to: usize, from: usize, limit: usize| -> usize {
        copy_padded(call, to, from, limit);
        returning(call, to, real(to, from, limit))
    });
    model!("__strncpy_chk" | "__stpncpy_chk", |call,
                                               real,
                                               to: usize,
                                               from: usize,
                                               limit: usize,
                                               room: usize|
     -> usize {
        copy_padded(call, to, from, limit);
        returning(call, to, real(to, from, limit, room))
    });
    model!("strcat", |call, real, to: usize, from: usize| -> usize {
        append(call, to, from, usize::MAX);
        returning(call, to, real(to, from))
    });
    model!("__strcat_chk", |call, real, to: usize, from: usize, room: usize| -> usize {
        append(call, to, from, usize::MAX);
        returning(call, to, real(to, from, room))
    });
    model!("strncat", |call, real, to: usize, from: usize, limit: usize| -> usize {
        append(call, to, from, limit);
        returning(call, to, real(to, from, limit))
    });
    model!("__strncat_chk", |call, real, to: usize, from: usize, limit: usize, room: usize| -> usize {
        append(call, to, from, limit);
        returning(call, to, real(to, from, limit, room))
    });
    model!("strdup" | "__strdup", |call, real, from: usize| -> usize {
        let copy = real(from);
        duplicate(copy, from, usize::MAX);
        copy
    });
    model!("strndup" | "__strndup", |call, real, from: usize, limit: usize| -> usize {
        let copy = real(from, limit);
        duplicate(copy, from, limit);
        copy
    });
}
