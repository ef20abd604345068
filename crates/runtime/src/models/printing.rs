//! The `printf` family. What is printed to memory is concrete, except that `%s` and `%c` carry their labels.

use super::{
    Call,
    variadic::{Arguments, Format},
};
use crate::{
    sys,
    trace::{
        calls::VariadicList,
        events::{self, lose},
        expression::Labelled,
        memory, objects, shadow,
        text::{self, string_length},
    },
};
use unmaze_abi::trace::{EventKind, Label, LossCause};

/// Labelled strings and characters are followed up to this many in a call, and this far into its format.
const MAX_PIECES: usize = 16;
const MAX_FORMAT_BYTES: usize = 512;

unsafe extern "C" {
    fn vsnprintf(to: *mut u8, room: usize, format: *const u8, list: *mut VariadicList) -> i32;
}

#[derive(Clone, Copy)]
enum Source {
    String { from: usize, length: Labelled },
    Character(Label),
}

/// A labelled part of the output, and its offset there.
#[derive(Clone, Copy)]
struct Piece(usize, Source);

/// How many bytes the format gives up to `end`.
fn printed_before(format: usize, end: Format, mut arguments: Arguments) -> Option<usize> {
    let mut start = [0u8; MAX_FORMAT_BYTES];
    let bytes = Some(end.0 - format).filter(|&bytes| bytes < MAX_FORMAT_BYTES)?;
    memory::copy_values(start.as_mut_ptr() as usize, format, bytes);
    sys::keeping_errno(|| c!(vsnprintf(core::ptr::null_mut(), 0, start.as_ptr(), &mut arguments.0))).try_into().ok()
}

/// Calls `visit` with each labelled piece. Returns `None` at what it cannot follow.
fn each_piece(format: usize, list: usize, mut visit: impl FnMut(Piece) -> Option<()>) -> Option<()> {
    let (mut cursor, mut arguments) = (Format(format), Arguments::of(list));
    let mut has_printed_label = false;
    while cursor.peek() != 0 {
        let directive = cursor;
        if cursor.take() != b'%' {
            continue;
        }
        let mut is_left_aligned = false;
        while matches!(cursor.peek(), b'-' | b'+' | b' ' | b'#' | b'0' | b'\'' | b'I') {
            is_left_aligned |= cursor.take() == b'-';
        }
        // The size of a field, unless an argument gives a negative one. Numbered arguments are not followed.
        let mut size = |cursor: &mut Format| {
            let (is_given, number) = (cursor.take_if(b'*'), cursor.number());
            let size = || if is_given { usize::try_from(arguments.integer(4).value as i32).ok() } else { Some(number) };
            (cursor.peek() != b'$').then(size)
        };
        is_left_aligned |= size(&mut cursor)?.is_none();
        let precision = if cursor.take_if(b'.') { size(&mut cursor)? } else { None };
        let source = match (cursor.length(), cursor.take()) {
            (None, b's') => {
                let (from, limit) = (arguments.pointer(), precision.unwrap_or(usize::MAX));
                let bytes = if from == 0 { 0 } else { string_length(from, limit) };
                shadow::has_labels(from, bytes)
                    .then(|| Source::String { from, length: text::length(from, limit, bytes) })
            }
            (None, b'c') => {
                Some(arguments.integer(1).label).filter(|label| !label.is_concrete()).map(Source::Character)
            }
            (length, b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G') => {
                has_printed_label |= arguments.skip_float(length == Some(16));
                None
            }
            (_, b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'b' | b'B' | b'p' | b'c' | b's' | b'C' | b'S' | b'n') => {
                has_printed_label |= !arguments.integer(1).label.is_concrete();
                None
            }
            (_, b'%' | b'm') => None,
            _ => return Some(()),
        };
        let Some(source) = source else { continue };
        let bytes = if let Source::String { length, .. } = source { length.value as usize } else { 1 };
        let offset = match is_left_aligned {
            true => printed_before(format, directive, Arguments::of(list))?,
            false => printed_before(format, cursor, Arguments::of(list))?.checked_sub(bytes)?,
        };
        visit(Piece(offset, source))?;
    }
    (!has_printed_label).then_some(())
}

/// Follows a call, made by `print`, that gives its count and the buffer of `room` bytes that it printed to.
fn print(call: &mut Call, [format, list, room]: [usize; 3], print: &mut dyn FnMut() -> (i32, usize)) -> i32 {
    let mut pieces = [None; MAX_PIECES];
    let mut free = pieces.iter_mut();
    let is_whole = each_piece(format, list, |piece| free.next().map(|slot| *slot = Some(piece))).is_some();
    if !is_whole || shadow::has_labels(format, string_length(format, usize::MAX)) {
        lose(LossCause::ForeignCall);
    }
    let (count, to) = print();
    let Ok(total) = usize::try_from(count) else { return count };
    let (kept, mut done, mut length) = (total.min(room.saturating_sub(1)), 0, Labelled::fixed(total));
    for Piece(offset, source) in pieces.into_iter().flatten() {
        let start = offset.clamp(done, kept);
        shadow::clear(to + done, start - done);
        done = match source {
            Source::String { from, length: own } => {
                let bytes = (kept - start).min(own.value as usize);
                shadow::copy(to + start, from, bytes);
                length = length.minus(own.like(own.value)).plus(own);
                start + bytes
            }
            Source::Character(label) => {
                memory::set_label(to + start, 1.min(kept - start), label);
                kept.min(start + 1)
            }
        };
    }
    shadow::clear(to + done, room.min(kept + 1) - done);
    if !length.label.is_concrete() {
        if objects::find(to).is_some_and(|object| room > object.end - to) {
            objects::note_bounds(to, Label::CONCRETE, length.plus(length.like(1)));
        }
        events::note(EventKind::Size, length.label);
    }
    call.result = length.resized(32, false).label;
    count
}

/// Follows a call that prints to a new block, whose address it leaves in `variable`.
fn print_to_block(call: &mut Call, variable: usize, format: usize, list: usize, real: impl Fn() -> i32) -> i32 {
    let mut block = 0;
    let count = print(call, [format, list, usize::MAX], &mut || {
        let count = real();
        block = if count < 0 { 0 } else { memory::written_pointer(variable) };
        (count, block)
    });
    if block != 0 {
        objects::add_block(block, count as usize + 1);
    }
    count
}

fn register_sinks() {
    macro_rules! sinks {
        ($($name:literal)*) => { $(super::add_sink(weak_symbol!($name) as usize);)* };
    }
    sinks!("printf" "fprintf" "dprintf" "vprintf" "vfprintf" "vdprintf" "perror" "syslog" "warn" "warnx");
    sinks!("__printf_chk" "__fprintf_chk" "__dprintf_chk" "__vprintf_chk" "__vfprintf_chk" "__vdprintf_chk");
    sinks!("puts" "fputs" "fputs_unlocked" "putchar" "putchar_unlocked" "__overflow");
    sinks!("putc" "fputc" "putc_unlocked" "fputc_unlocked" "_IO_putc");
}

pub fn register() {
    register_sinks();
    model!("vsprintf", |call, real, to: usize, format: usize, list: usize| -> i32 {
        print(call, [format, list, usize::MAX], &mut || (real(to, format, list), to))
    });
    model!("vsnprintf", |call, real, to: usize, room: usize, format: usize, list: usize| -> i32 {
        print(call, [format, list, room], &mut || (real(to, room, format, list), to))
    });
    model!("__vsprintf_chk", |call, real, to: usize, level: i32, size: usize, format: usize, list: usize| -> i32 {
        print(call, [format, list, usize::MAX], &mut || (real(to, level, size, format, list), to))
    });
    model!("__vsnprintf_chk", |call,
                               real,
                               to: usize,
                               room: usize,
                               level: i32,
                               size: usize,
                               format: usize,
                               list: usize|
     -> i32 {
        print(call, [format, list, room], &mut || (real(to, room, level, size, format, list), to))
    });
    model!("vasprintf", |call, real, variable: usize, format: usize, list: usize| -> i32 {
        print_to_block(call, variable, format, list, || real(variable, format, list))
    });
    model!("__vasprintf_chk", |call, real, variable: usize, level: i32, format: usize, list: usize| -> i32 {
        print_to_block(call, variable, format, list, || real(variable, level, format, list))
    });
    variadic! {
        "sprintf" (usize, usize) => "vsprintf";
        "snprintf" (usize, usize, usize) => "vsnprintf";
        "asprintf" (usize, usize) => "vasprintf";
        "__sprintf_chk" (usize, i32, usize, usize) => "__vsprintf_chk";
        "__snprintf_chk" (usize, usize, i32, usize, usize) => "__vsnprintf_chk";
        "__asprintf_chk" (usize, i32, usize) => "__vasprintf_chk";
    }
}
