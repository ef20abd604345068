//! Tells the host which options and variables the program asks the C library for.
//!
//! These models exist only in a trace that follows the invocation.

use crate::{
    shared::{atomic, shared},
    sys::ProcessWide,
};
use core::{
    ffi::{CStr, c_char, c_int},
    sync::atomic::Ordering,
};
use unmaze_abi::invocation::Sought;

const MAX_NAME_BYTES: usize = 128;
const MAX_TABLE_ROWS: usize = 4096;
const MAX_PARSER_DEPTH: usize = 8;
const ARGP_VALUE_IS_OPTIONAL: c_int = 1;
const ARGP_ALIAS: c_int = 4;
const ARGP_DOCUMENTATION: c_int = 8;

/// Hashes of what has been told, since a parser is called once for each argument.
static TOLD: ProcessWide<[u32; 4096]> = ProcessWide::new([0; 4096]);

/// The start of `struct argp`.
#[repr(C)]
struct Parser {
    options: *const ParserOption,
    function_and_help: [usize; 3],
    children: *const ParserChild,
}

#[repr(C)]
struct ParserOption {
    name: *const c_char,
    key: c_int,
    value_name: *const c_char,
    flags: c_int,
    help: *const c_char,
    group: c_int,
}

#[repr(C)]
struct ParserChild {
    parser: *const Parser,
    flags_and_help: [usize; 3],
}

fn text_at(start: *const c_char) -> &'static [u8] {
    if start.is_null() { &[] } else { c!(CStr::from_ptr(start)).to_bytes() }
}

/// The rows of a table that the program has given to the library, before the one that `is_end`.
fn rows<T: 'static>(table: *const T, is_end: impl Fn(&T) -> bool) -> impl Iterator<Item = &'static T> {
    let count = if table.is_null() { 0 } else { MAX_TABLE_ROWS };
    // SAFETY: the library reads the same rows.
    (0..count).map(move |index| unsafe { &*table.add(index) }).take_while(move |row| !is_end(row))
}

fn tell(kind: Sought, dashes: &[u8], name: &[u8]) {
    let code = [kind as u8];
    let record = || code.iter().chain(dashes).chain(name).chain(&[0]).copied();
    let hash = record().fold(0x811c_9dc5u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    if !(1..=MAX_NAME_BYTES).contains(&name.len())
        || core::mem::replace(&mut TOLD.get()[hash as usize >> 20], hash) == hash
    {
        return;
    }
    let (memory, length) = (&mut shared().invocations, record().count());
    let start = atomic(&mut memory.vocabulary_bytes).fetch_add(length as u32, Ordering::Relaxed) as usize;
    let room = memory.vocabulary.get_mut(start..start + length).unwrap_or(&mut []);
    room.iter_mut().zip(record()).for_each(|(slot, byte)| *slot = byte);
}

/// 0 for no value, 1 for one that is needed, and 2 for one that is optional.
fn option_kind(code: usize) -> Sought {
    *[Sought::Flag, Sought::OptionWithValue].get(code).unwrap_or(&Sought::OptionWithOptionalValue)
}

fn tell_letters(letters: usize) {
    let letters = text_at(letters as *const _);
    for (index, &letter) in letters.iter().enumerate() {
        if !(b":;-".contains(&letter) || (index == 0 && letter == b'+')) {
            tell(option_kind(letters[index + 1..].iter().take_while(|&&next| next == b':').count()), b"-", &[letter]);
        }
    }
}

fn tell_parser(parser: *const Parser, depth: usize) {
    // SAFETY: the library reads it too.
    let Some(parser) = unsafe { parser.as_ref() }.filter(|_| depth < MAX_PARSER_DEPTH) else { return };
    let is_end = |row: &ParserOption| row.name.is_null() && row.key == 0 && row.help.is_null() && row.group == 0;
    let mut kind = Sought::Flag;
    for row in rows(parser.options, is_end).filter(|row| row.flags & ARGP_DOCUMENTATION == 0) {
        if row.flags & ARGP_ALIAS == 0 {
            kind = option_kind(usize::from(!row.value_name.is_null()) << (row.flags & ARGP_VALUE_IS_OPTIONAL));
        }
        tell(kind, b"--", text_at(row.name));
        tell(kind, b"-", u8::try_from(row.key).ok().filter(u8::is_ascii_graphic).as_slice());
    }
    rows(parser.children, |child| child.parser.is_null()).for_each(|child| tell_parser(child.parser, depth + 1));
}

pub fn register() {
    model!("getopt" | "__posix_getopt", |call, real, count: i32, words: usize, letters: usize| -> i32 {
        tell_letters(letters);
        real(count, words, letters)
    });
    model!("getopt_long" | "getopt_long_only", |call,
                                                real,
                                                count: i32,
                                                words: usize,
                                                letters: usize,
                                                table: usize,
                                                found: usize|
     -> i32 {
        tell_letters(letters);
        for row in rows(table as *const libc::option, |row| row.name.is_null()) {
            tell(option_kind(row.has_arg as usize), b"--", text_at(row.name));
        }
        real(count, words, letters, table, found)
    });
    model!("argp_parse", |call,
                          real,
                          parser: usize,
                          count: i32,
                          words: usize,
                          flags: u32,
                          rest: usize,
                          data: usize|
     -> i32 {
        tell_parser(parser as *const _, 0);
        real(parser, count, words, flags, rest, data)
    });
    model!("getsubopt", |call, real, cursor: usize, names: usize, value: usize| -> i32 {
        rows(names as *const *const c_char, |name| name.is_null())
            .for_each(|&name| tell(Sought::Value, b"", text_at(name)));
        real(cursor, names, value)
    });
    model!("getenv" | "secure_getenv", |call, real, name: usize| -> usize {
        tell(Sought::Variable, b"", text_at(name as *const _));
        real(name)
    });
}
