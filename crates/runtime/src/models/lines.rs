//! Reading the input a line at a time.

use super::{
    Call, allocation,
    streams::{Stream, unless_longer},
};
use crate::trace::{
    events,
    expression::Labelled,
    input,
    memory::{self, byte_at},
    objects, shadow,
    text::{Pattern, Text, string_length},
};
use core::ops::Range;
use unmaze_abi::trace::{EventKind, TextOp};

/// How many of the buffered bytes a line of at most `limit` takes, if it ends among them.
fn foresee(unread: Range<usize>, delimiter: u8, limit: usize) -> Option<usize> {
    let delimited = unread.clone().take(limit).position(|address| byte_at(address) == delimiter);
    delimited.map(|offset| offset + 1).or((limit <= unread.len()).then_some(limit))
}

/// Labels the line at `to`, which was read from the input, and gives its length.
fn follow_line(to: usize, passed: Range<u64>, delimiter: u8) -> Labelled {
    let bytes = (passed.end - passed.start) as usize;
    events::note(EventKind::Address, input::position(passed.start).label);
    input::label_memory(to, passed.start, bytes);
    shadow::clear(to + bytes, 1);
    let end = bytes.checked_sub(1).filter(|&last| byte_at(to + last) == delimiter);
    let found = Text::block(to, bytes).search(TextOp::FindInBytes, Pattern::Fixed(&[delimiter]), end);
    // Without its delimiter, a line would go on; how far is for the run to tell.
    let longer = Labelled::fixed(bytes + usize::from(end.is_some()));
    let length = found.is_missing.choose(longer, found.offset.plus(longer.like(1)));
    events::note_always(EventKind::Size, length.label);
    length
}

/// Follows `fgets`.
fn read_bounded(call: &mut Call, to: usize, room: i32, stream: usize, read: impl FnOnce() -> usize) -> usize {
    let limit = room.max(1) as usize - 1;
    match Stream(stream).read(|unread| foresee(unread, b'\n', limit), read) {
        (0, None) => 0,
        (0, Some(passed)) => {
            call.result = unless_longer(passed.start, Labelled::fixed(0), Labelled::fixed(to));
            0
        }
        (line, passed) => {
            match passed {
                Some(passed) => _ = follow_line(to, passed.start..passed.end.min(passed.start + limit as u64), b'\n'),
                None => shadow::clear(to, string_length(to, limit) + 1),
            }
            line
        }
    }
}

/// Follows `getdelim`. `line` and `capacity` point to the variables that it updates.
fn read_whole(
    call: &mut Call,
    [line, capacity, stream]: [usize; 3],
    delimiter: u8,
    read: impl FnOnce() -> isize,
) -> isize {
    if line == 0 || capacity == 0 {
        return read();
    }
    let old = memory::read(line, size_of::<usize>()).value as usize;
    let (length, passed) = Stream(stream).read(|unread| foresee(unread, delimiter, usize::MAX), read);
    let [block, capacity] = [line, capacity].map(memory::written_pointer);
    if block != old {
        allocation::remove(old);
    }
    if block != 0 {
        objects::add_block(block, capacity);
    }
    match (usize::try_from(length), passed) {
        (Ok(bytes), Some(passed)) => {
            let passed = passed.start..passed.start + bytes as u64;
            call.result = follow_line(block, passed, delimiter).label_if(bytes as u64);
        }
        (Ok(bytes), None) => shadow::clear(block, bytes + 1),
        (Err(_), Some(passed)) => {
            let added = input::length().minus(Labelled::fixed(passed.start as usize));
            call.result = unless_longer(passed.start, Labelled::fixed(length as usize), added);
        }
        (Err(_), None) => {}
    }
    length
}

pub fn register() {
    model!("fgets" | "fgets_unlocked", |call, real, to: usize, room: i32, stream: usize| -> usize {
        read_bounded(call, to, room, stream, || real(to, room, stream))
    });
    model!("__fgets_chk" | "__fgets_unlocked_chk", |call,
                                                    real,
                                                    to: usize,
                                                    size: usize,
                                                    room: i32,
                                                    stream: usize|
     -> usize {
        read_bounded(call, to, room, stream, || real(to, size, room, stream))
    });
    model!("getline", |call, real, line: usize, capacity: usize, stream: usize| -> isize {
        read_whole(call, [line, capacity, stream], b'\n', || real(line, capacity, stream))
    });
    model!("getdelim" | "__getdelim", |call, real, line: usize, capacity: usize, stop: i32, stream: usize| -> isize {
        read_whole(call, [line, capacity, stream], stop as u8, || real(line, capacity, stop, stream))
    });
}
