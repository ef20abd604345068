//! Reading the input through a `FILE`: its buffer, its position, and reads of bytes and blocks.
//!
//! The inlined `getc_unlocked` loads straight from the buffer. So each model that may refill it
//! labels it, and then the labels also tell the position without a system call.

use super::{
    Call,
    descriptors::{follow_read, follow_seek},
};
use crate::{
    sys::{self, ProcessWide},
    trace::{events, expression::Labelled, input, memory, shadow},
};
use core::ops::Range;
use unmaze_abi::trace::{EventKind, Label};

/// The start of glibc's `FILE`, which its headers make public for the inlined `getc`.
#[repr(C)]
struct Fields {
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

const HAS_USERS_BUFFER: i32 = 0x1;
const IS_READING_PUSHED_BACK: i32 = 0x100;

const MAX_MEMORY_STREAMS: usize = 16;

/// The open streams that `fmemopen` made of a stretch of the input, each with the offset of that.
static MEMORY_STREAMS: ProcessWide<[(usize, u64); MAX_MEMORY_STREAMS]> = ProcessWide::new([(0, 0); MAX_MEMORY_STREAMS]);

unsafe extern "C" {
    static stdin: usize;
}

/// The address of a `FILE` that the program is giving to the C library.
#[derive(Clone, Copy)]
pub struct Stream(pub usize);

impl Stream {
    pub fn standard_input() -> Self {
        Self(c!(stdin))
    }

    fn fields(self) -> &'static Fields {
        // SAFETY: the C library reads the same. No reference is kept across a call that changes them.
        unsafe { &*(self.0 as *const Fields) }
    }

    /// The bytes that can be read with no refill.
    fn unread(self) -> Range<usize> {
        let fields = self.fields();
        fields.read_next..fields.read_end.max(fields.read_next)
    }

    fn is_reading_pushed_back(self) -> bool {
        self.fields().flags & IS_READING_PUSHED_BACK != 0
    }

    /// The offset of the next byte, if the stream is open on the input.
    pub fn position(self) -> Option<u64> {
        let unread = self.unread();
        let told =
            if unread.is_empty() || self.is_reading_pushed_back() { None } else { input::offset_at(unread.start) };
        told.or_else(|| self.ask_position())
    }

    /// The offset of the input that is just past what the stream has buffered. `ahead` bytes of that are unread.
    fn buffered_end(self, ahead: usize) -> Option<u64> {
        match MEMORY_STREAMS.get().iter().find(|(stream, _)| *stream == self.0) {
            Some(&(_, origin)) => {
                let told = u64::try_from(sys::keeping_errno(|| c!(libc::ftello(self.0 as *mut _)))).ok()?;
                Some(origin + told + ahead as u64)
            }
            None => input::position_of(self.fields().descriptor),
        }
    }

    /// As [`Self::position`], when the buffer's labels may be out of date. This brings them up to date.
    pub fn ask_position(self) -> Option<u64> {
        let &Fields { read_start, read_end, saved_start, saved_end, .. } = self.fields();
        let is_pushed_back = self.is_reading_pushed_back();
        let ahead = self.unread().len() + if is_pushed_back { saved_end.saturating_sub(saved_start) } else { 0 };
        let (end, bytes) = (self.buffered_end(ahead)?, read_end.saturating_sub(read_start));
        if let Some(first) = end.checked_sub(bytes as u64)
            && !is_pushed_back
            && input::stretch_at(read_start, bytes) != Some(first)
        {
            input::label_memory(read_start, first, bytes);
        }
        end.checked_sub(ahead as u64)
    }

    /// Makes a call that reads, and gives the offsets of the input that it passed. `foresee` gets the
    /// buffered bytes, and says how many of them the call will take if it needs no more.
    pub fn read<R>(
        self,
        foresee: impl FnOnce(Range<usize>) -> Option<usize>,
        read: impl FnOnce() -> R,
    ) -> (R, Option<Range<u64>>) {
        let Some(before) = self.position() else { return (read(), None) };
        let foreseen = foresee(self.unread());
        let result = read();
        let after = foreseen.map(|bytes| before + bytes as u64).or_else(|| self.ask_position());
        (result, after.map(|after| before..after.max(before)))
    }
}

/// `at_end` if the input ends at `position`, as it does; with a longer one, `otherwise`.
pub fn unless_longer(position: u64, at_end: Labelled, otherwise: Labelled) -> Label {
    input::length().at_most(input::position(position)).choose(at_end, otherwise).label_if(at_end.value)
}

/// Follows `fread`, whose arguments for the size and the count start at `first`.
fn read_items(
    call: &mut Call,
    [to, first, size, count]: [usize; 4],
    stream: usize,
    read: impl FnOnce() -> usize,
) -> usize {
    let wanted = size.wrapping_mul(count);
    let (items, passed) = Stream(stream).read(|unread| (wanted <= unread.len()).then_some(wanted), read);
    if size != 0 {
        // Part of an item may have been read too.
        let got = passed.as_ref().map_or(items * size, |passed| wanted.min((passed.end - passed.start) as usize));
        let (size, position) = (call.word(first, size), passed.map(|passed| input::position(passed.start)));
        let bytes = follow_read(to, position, size.times(call.word(first + 1, count)), got);
        call.result = bytes.over(size).label_if(items as u64);
    }
    items
}

#[inline]
fn read_byte(call: &mut Call, stream: Stream, read: impl FnOnce() -> i32) -> i32 {
    let unread = stream.unread();
    if !unread.is_empty() {
        if let Some(offset) = input::offset_at(unread.start) {
            events::note(EventKind::Address, input::position(offset).label);
        }
        let (byte, result) = (memory::read(unread.start, 1), read());
        call.result = byte.resized(32, false).label_if(result as u64);
        return result;
    }
    let (result, passed) = stream.read(|_| None, read);
    call.result = passed.map_or(Label::CONCRETE, |passed| byte_label(passed.start, result));
    result
}

/// The label of what `getc` gave at `position`.
fn byte_label(position: u64, result: i32) -> Label {
    let Ok(byte) = u8::try_from(result) else {
        // A longer input would have a byte here, and inputs grow by zeros.
        let end = Labelled::new(Label::CONCRETE, result as u64, 32);
        return unless_longer(position, end, end.like(0));
    };
    events::note(EventKind::Address, input::position(position).label);
    input::byte(position, byte).resized(32, false).label
}

fn seek(call: &Call, stream: usize, offset: usize, whence: i32, error: i32) -> i32 {
    if let Some(arrival) = Stream(stream).ask_position().filter(|_| error == 0) {
        follow_seek(call.word(1, offset), whence, arrival);
    }
    error
}

fn register_reads() {
    model!("fread" | "fread_unlocked", |call, real, to: usize, size: usize, count: usize, stream: usize| -> usize {
        read_items(call, [to, 1, size, count], stream, || real(to, size, count, stream))
    });
    model!("__fread_chk" | "__fread_unlocked_chk", |call,
                                                    real,
                                                    to: usize,
                                                    room: usize,
                                                    size: usize,
                                                    count: usize,
                                                    stream: usize|
     -> usize {
        read_items(call, [to, 2, size, count], stream, || real(to, room, size, count, stream))
    });
    model!("getc" | "fgetc" | "_IO_getc" | "getc_unlocked" | "fgetc_unlocked" | "__uflow", |call,
                                                                                            real,
                                                                                            stream: usize|
     -> i32 {
        read_byte(call, Stream(stream), || real(stream))
    });
    model!("getchar" | "getchar_unlocked", |call, real| -> i32 { read_byte(call, Stream::standard_input(), real) });
    model!("__underflow", |call, real, stream: usize| -> i32 {
        let result = real(stream);
        if let Some(position) = Stream(stream).ask_position() {
            call.result = byte_label(position, result);
        }
        result
    });
    model!("getw", |call, real, stream: usize| -> i32 {
        let (word, passed) = Stream(stream).read(|_| None, || real(stream));
        if let Some(passed) = passed.filter(|passed| passed.end - passed.start == size_of::<i32>() as u64) {
            let (address, bytes) = (&raw const word as usize, size_of::<i32>());
            input::label_memory(address, passed.start, bytes);
            call.result = memory::read(address, bytes).label;
            shadow::clear(address, bytes);
        }
        word
    });
    model!("ungetc", |call, real, byte: i32, stream: usize| -> i32 {
        let result = real(byte, stream);
        if result != libc::EOF {
            let byte = call.int(0, byte).resized(8, false);
            // Where the stream only stepped back, the byte keeps the label that it had.
            if Stream(stream).is_reading_pushed_back() {
                memory::set_label(Stream(stream).unread().start, 1, byte.label);
            }
            call.result = byte.resized(32, false).label_if(result as u64);
        }
        result
    });
}

pub fn register() {
    register_reads();
    model!("fseek" | "fseeko" | "fseeko64", |call, real, stream: usize, offset: usize, whence: i32| -> i32 {
        seek(call, stream, offset, whence, real(stream, offset, whence))
    });
    model!("fsetpos" | "fsetpos64", |call, real, stream: usize, position: usize| -> i32 {
        let error = real(stream, position);
        Stream(stream).ask_position().into_iter().for_each(|at| input::note_seek(Labelled::fixed(at as usize)));
        error
    });
    model!("rewind", |call, real, stream: usize| -> () {
        real(stream);
        seek(call, stream, 0, libc::SEEK_SET, 0);
    });
    model!("ftell" | "ftello" | "ftello64", |call, real, stream: usize| -> u64 {
        let offset = real(stream);
        let position = input::position(offset);
        if !position.label.is_concrete() && Stream(stream).position().is_some() {
            call.result = position.label;
        }
        offset
    });
    model!("feof" | "feof_unlocked" | "_IO_feof", |call, real, stream: usize| -> i32 {
        let result = real(stream);
        if let Some(position) = (result != 0).then(|| Stream(stream).position()).flatten() {
            let at_end = Labelled::new(Label::CONCRETE, result as u64, 32);
            call.result = unless_longer(position, at_end, at_end.like(0));
        }
        result
    });
    model!("fmemopen", |call, real, start: usize, bytes: usize, mode: usize| -> usize {
        let stream = real(start, bytes, mode);
        let free = MEMORY_STREAMS.get().iter_mut().find(|(stream, _)| *stream == 0);
        if let Some((free, origin)) = free.zip(input::stretch_at(start, bytes)) {
            *free = (stream, origin);
        }
        stream
    });
    model!("fwrite" | "fwrite_unlocked", |call,
                                          real,
                                          from: usize,
                                          size: usize,
                                          count: usize,
                                          stream: usize|
     -> usize {
        let items = real(from, size, count, stream);
        if items == count {
            input::note_written(Stream(stream).fields().descriptor, from, size.wrapping_mul(count));
            call.result = call.label(2);
        }
        items
    });
    model!("fclose", |call, real, stream: usize| -> i32 {
        MEMORY_STREAMS.get().iter_mut().filter(|(open, _)| *open == stream).for_each(|(open, _)| *open = 0);
        // The C library frees the buffer where we cannot see it.
        if let Some(&Fields { flags, buffer: [start, end], .. }) = (stream != 0).then(|| Stream(stream).fields())
            && flags & HAS_USERS_BUFFER == 0
        {
            shadow::clear(start, end.saturating_sub(start));
        }
        real(stream)
    });
}
