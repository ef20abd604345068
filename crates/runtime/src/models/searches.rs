//! The functions that search memory and strings, and those that cut strings into tokens.

use super::Call;
use crate::trace::{
    events,
    expression::Labelled,
    memory, nodes, shadow,
    text::{Pattern, Text, string_at, string_length},
};
use unmaze_abi::trace::TextOp::{self, *};

/// Follows a search that gave `pointer`, which is null if it found nothing.
fn find(call: &mut Call, op: TextOp, text: Text, pattern: Pattern, pointer: usize) -> usize {
    call.pin_pointer(0);
    let found = text.search_at(call.label(0), op, pattern, (pointer != 0).then(|| pointer - text.start));
    let address = found.offset.plus(Labelled::fixed(text.start));
    call.result = found.is_missing.choose(address.like(0), address).label_if(pointer as u64);
    pointer
}

/// Follows a search that always stops, and did so at `offset`.
fn span(call: &Call, op: TextOp, text: Text, pattern: Pattern, offset: usize) -> Labelled {
    call.pin_pointer(0);
    text.search_at(call.label(0), op, pattern, Some(offset)).offset
}

/// The second argument, as the byte that is sought.
fn byte(call: &Call, value: i32) -> Pattern<'static> {
    Pattern::Byte(call.int(1, value).resized(8, false))
}

/// The second argument, as the string that is sought or whose bytes are.
fn string(call: &Call, start: usize) -> Pattern<'static> {
    call.pin_pointer(1);
    Pattern::Memory(string_at(start))
}

/// Follows the cutting of `token`, after which a zero has taken the place of any delimiter.
fn cut(token: usize, delimiters: usize) -> usize {
    if token == 0 {
        return token;
    }
    let (length, delimiters) = (string_length(token, usize::MAX), Pattern::Memory(string_at(delimiters)));
    events::assume(Text::block(token, length).search(SpanOutside, delimiters, None).is_missing);
    let label = shadow::get(token + length);
    if label.0 != 0 && !memory::is_current(label, 0) {
        let whole = nodes::get(label.label());
        if whole.width == 8 {
            let delimiter = Labelled::new(label.label(), whole.value, 8);
            events::assume(delimiter.equals(delimiter.like(whole.value)));
        }
        shadow::clear(token + length, 1);
    }
    token
}

pub fn register() {
    model!("memchr", |call, real, start: usize, sought: i32, bytes: usize| -> usize {
        call.pin_size(2);
        find(call, FindInBytes, Text::block(start, bytes), byte(call, sought), real(start, sought, bytes))
    });
    model!("memrchr", |call, real, start: usize, sought: i32, bytes: usize| -> usize {
        call.pin_size(2);
        find(call, FindLastInBytes, Text::block(start, bytes), byte(call, sought), real(start, sought, bytes))
    });
    model!("rawmemchr" | "__rawmemchr", |call, real, start: usize, sought: i32| -> usize {
        let pointer = real(start, sought);
        let offset = span(call, FindInBytes, Text::block(start, usize::MAX), byte(call, sought), pointer - start);
        call.result = offset.plus(Labelled::fixed(start)).label;
        pointer
    });
    model!("strchr" | "index", |call, real, start: usize, sought: i32| -> usize {
        find(call, FindInString, Text::string(start), byte(call, sought), real(start, sought))
    });
    model!("strrchr" | "rindex", |call, real, start: usize, sought: i32| -> usize {
        find(call, FindLastInString, Text::string(start), byte(call, sought), real(start, sought))
    });
    model!("strchrnul", |call, real, start: usize, sought: i32| -> usize {
        let pointer = real(start, sought);
        let offset = span(call, SpanOutside, Text::string(start), byte(call, sought), pointer - start);
        call.result = offset.plus(Labelled::fixed(start)).label;
        pointer
    });
    model!("strpbrk", |call, real, start: usize, set: usize| -> usize {
        let pointer = real(start, set);
        find(call, FindInString, Text::string(start), string(call, set), pointer)
    });
    model!("strspn", |call, real, start: usize, set: usize| -> usize {
        let length = real(start, set);
        call.result = span(call, SpanInside, Text::string(start), string(call, set), length).label;
        length
    });
    model!("strcspn", |call, real, start: usize, set: usize| -> usize {
        let length = real(start, set);
        call.result = span(call, SpanOutside, Text::string(start), string(call, set), length).label;
        length
    });
    model!("strstr", |call, real, start: usize, sought: usize| -> usize {
        let pointer = real(start, sought);
        find(call, FindString, Text::string(start), string(call, sought), pointer)
    });
    model!("strcasestr", |call, real, start: usize, sought: usize| -> usize {
        let pointer = real(start, sought);
        find(call, FindStringFolded, Text::string(start), string(call, sought), pointer)
    });
    model!("memmem", |call, real, start: usize, bytes: usize, sought: usize, length: usize| -> usize {
        let pointer = real(start, bytes, sought, length);
        [1, 3].into_iter().for_each(|index| call.pin_size(index));
        find(call, FindBytes, Text::block(start, bytes), Pattern::Memory(sought..sought + length), pointer)
    });

    model!("strtok", |call, real, start: usize, delimiters: usize| -> usize {
        call.pin_pointer(0);
        cut(real(start, delimiters), delimiters)
    });
    model!("strtok_r" | "__strtok_r", |call, real, start: usize, delimiters: usize, rest: usize| -> usize {
        call.pin_pointer(0);
        let token = real(start, delimiters, rest);
        shadow::clear(rest, size_of::<usize>());
        cut(token, delimiters)
    });
    model!("strsep", |call, real, rest: usize, delimiters: usize| -> usize {
        let token = real(rest, delimiters);
        shadow::clear(rest, size_of::<usize>());
        cut(token, delimiters)
    });
}
