//! Reading the input through a `FILE`.

use super::{Call, allocation, copies::string_length, descriptors::follow_read};
use crate::trace::{events, expression::Labelled, input, memory, shadow};
use unmaze_abi::trace::{EventKind, Label};

/// The start of glibc's `FILE`, which its headers make public for the inlined `getc`.
#[repr(C)]
struct Stream {
    flags: i32,
    read_next: usize,
    read_end: usize,
    read_start: usize,
    write_area: [usize; 3],
    buffer: [usize; 2],
    /// While pushed-back bytes are read, these are the unread part of the real buffer.
    saved_start: usize,
    backup_start: usize,
    saved_end: usize,
    markers_and_chain: [usize; 2],
    descriptor: i32,
}

const IS_READING_PUSHED_BACK: i32 = 0x100;

/// The offset of the next byte of a stream, if that is open on the input.
fn position_of(stream: usize) -> Option<u64> {
    // SAFETY: the program is about to give this stream to the C library.
    let stream = unsafe { (stream as *const Stream).as_ref() }?;
    let mut unread = stream.read_end - stream.read_next;
    if stream.flags & IS_READING_PUSHED_BACK != 0 {
        unread += stream.saved_end - stream.saved_start;
    }
    input::position_of(stream.descriptor)?.checked_sub(unread as u64)
}

/// Follows `fread`, whose arguments for the size and the count start at `first`.
fn read_items(
    call: &mut Call,
    to: usize,
    (first, size, count): (usize, usize, usize),
    stream: usize,
    read: impl FnOnce() -> usize,
) -> usize {
    let (position, size) = (position_of(stream), call.word(first, size));
    let items = read();
    if size.value != 0 {
        // Part of an item may have been read too.
        let got = position
            .zip(position_of(stream))
            .map_or(items as u64 * size.value, |(before, after)| after.saturating_sub(before));
        let bytes = follow_read(to, position, size.times(call.word(first + 1, count)), got as usize);
        call.result = bytes.over(size).label_if(items as u64);
    }
    items
}

fn read_byte(call: &mut Call, position: Option<u64>, byte: i32) -> i32 {
    let Some(position) = position else { return byte };
    let result = match u8::try_from(byte) {
        Ok(byte) => input::byte(position, byte).resized(32, false),
        // A longer input would have a byte here, and inputs grow by zeros.
        Err(_) => {
            let (length, end) = (input::length(), Labelled::new(Label::CONCRETE, byte as u64, 32));
            length.at_most(length.like(position)).choose(end, end.like(0))
        }
    };
    call.result = result.label_if(byte as u64);
    byte
}

/// Follows the reading of a line of `length` bytes, and records where it has its delimiter.
fn read_line(to: usize, position: Option<u64>, length: usize, delimiter: u8) {
    shadow::clear(to, length + 1);
    let Some(position) = position else { return };
    input::label_memory(to, position, length);
    for address in to..to + length {
        let byte = memory::read(address, 1);
        let delimiter = byte.like(delimiter.into());
        let condition = if byte.value == delimiter.value { byte.equals(delimiter) } else { byte.differs(delimiter) };
        events::note_always(EventKind::Assumption, condition.label);
    }
}

fn read_bounded_line(to: usize, stream: usize, read: impl FnOnce() -> usize) -> usize {
    let position = position_of(stream);
    let line = read();
    if line != 0 {
        let consumed = position.zip(position_of(stream)).map(|(before, after)| after.saturating_sub(before) as usize);
        read_line(to, position, consumed.unwrap_or_else(|| string_length(to, usize::MAX)), b'\n');
    }
    line
}

/// `line` and `capacity` point to the variables that `getline` updates.
fn read_whole_line(line: usize, capacity: usize, delimiter: u8, stream: usize, read: impl FnOnce() -> isize) -> isize {
    let position = position_of(stream);
    let length = read();
    if let Ok(length) = usize::try_from(length) {
        let [block, capacity] = [line, capacity].map(|variable| {
            shadow::clear(variable, size_of::<usize>());
            memory::read(variable, size_of::<usize>())
        });
        allocation::add(block.value as usize, capacity);
        read_line(block.value as usize, position, length, delimiter);
    }
    length
}

unsafe extern "C" {
    static stdin: usize;
}

pub fn register() {
    model!("fread" | "fread_unlocked", |call, real, to: usize, size: usize, count: usize, stream: usize| -> usize {
        read_items(call, to, (1, size, count), stream, || real(to, size, count, stream))
    });
    model!("__fread_chk" | "__fread_unlocked_chk", |call,
                                                    real,
                                                    to: usize,
                                                    room: usize,
                                                    size: usize,
                                                    count: usize,
                                                    stream: usize|
     -> usize {
        read_items(call, to, (2, size, count), stream, || real(to, room, size, count, stream))
    });
    model!("getc" | "fgetc" | "_IO_getc" | "getc_unlocked" | "fgetc_unlocked", |call, real, stream: usize| -> i32 {
        let position = position_of(stream);
        read_byte(call, position, real(stream))
    });
    model!("getchar" | "getchar_unlocked", |call, real| -> i32 {
        let position = position_of(c!(stdin));
        read_byte(call, position, real())
    });
    model!("fgets" | "fgets_unlocked", |call, real, to: usize, limit: i32, stream: usize| -> usize {
        read_bounded_line(to, stream, || real(to, limit, stream))
    });
    model!("__fgets_chk" | "__fgets_unlocked_chk", |call,
                                                    real,
                                                    to: usize,
                                                    room: usize,
                                                    limit: i32,
                                                    stream: usize|
     -> usize {
        read_bounded_line(to, stream, || real(to, room, limit, stream))
    });
    model!("getline", |call, real, line: usize, capacity: usize, stream: usize| -> isize {
        read_whole_line(line, capacity, b'\n', stream, || real(line, capacity, stream))
    });
    model!("getdelim" | "__getdelim", |call,
                                       real,
                                       line: usize,
                                       capacity: usize,
                                       delimiter: i32,
                                       stream: usize|
     -> isize {
        read_whole_line(line, capacity, delimiter as u8, stream, || real(line, capacity, delimiter, stream))
    });
}
