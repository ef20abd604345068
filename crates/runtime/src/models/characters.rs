//! `<ctype.h>` where it is called and not expanded: look-ups in the tables of the current locale.

use super::Call;
use crate::trace::{expression::Labelled, lookup};

/// The tables cover every `char`, signed or not, and `EOF`.
const FIRST: i32 = -128;
const ENTRIES: usize = 384;

unsafe extern "C" {
    fn __ctype_b_loc() -> *const usize;
    fn __ctype_tolower_loc() -> *const usize;
    fn __ctype_toupper_loc() -> *const usize;
}

/// The first argument's entry in a table whose entry for 0 is at `origin`, if it has a label and an entry.
fn entry(call: &Call, character: i32, origin: usize, bytes: usize) -> Option<Labelled> {
    if call.label(0).is_concrete() || !(FIRST..FIRST + ENTRIES as i32).contains(&character) {
        return None;
    }
    let index = call.int(0, character).resized(64, true).minus(Labelled::fixed(FIRST as usize));
    let start = origin - FIRST.unsigned_abs() as usize * bytes;
    Some(lookup::in_table(start..start + ENTRIES * bytes, index.times(Labelled::fixed(bytes)), bytes))
}

/// Follows a test of the class that glibc's `<ctype.h>` numbers `class`.
fn classify(call: &mut Call, character: i32, class: u32, result: i32) -> i32 {
    if let Some(classes) = entry(call, character, c!(*__ctype_b_loc()), size_of::<u16>()) {
        let bit = classes.like((1u16 << class).swap_bytes().into());
        call.result = classes.and(bit).resized(32, false).label_if(result as u64);
    }
    result
}

fn convert(call: &mut Call, character: i32, table: usize, result: i32) -> i32 {
    call.result =
        entry(call, character, table, size_of::<i32>()).map_or(call.label(0), |to| to.label_if(result as u64));
    result
}

pub fn register() {
    macro_rules! classes {
        ($($name:literal = $class:literal),*) => {$(
            model!($name, |call, real, character: i32| -> i32 { classify(call, character, $class, real(character)) });
        )*};
    }
    classes!("isupper" = 0, "islower" = 1, "isalpha" = 2, "isdigit" = 3, "isxdigit" = 4, "isspace" = 5);
    classes!("isprint" = 6, "isgraph" = 7, "isblank" = 8, "iscntrl" = 9, "ispunct" = 10, "isalnum" = 11);
    model!("tolower" | "_tolower", |call, real, character: i32| -> i32 {
        convert(call, character, c!(*__ctype_tolower_loc()), real(character))
    });
    model!("toupper" | "_toupper", |call, real, character: i32| -> i32 {
        convert(call, character, c!(*__ctype_toupper_loc()), real(character))
    });
    model!("isascii", |call, real, character: i32| -> i32 {
        let (result, character) = (real(character), call.int(0, character));
        call.result = character.below(character.like(0x80)).resized(32, false).label_if(result as u64);
        result
    });
    model!("toascii", |call, real, character: i32| -> i32 {
        let (result, character) = (real(character), call.int(0, character));
        call.result = character.and(character.like(0x7f)).label_if(result as u64);
        result
    });
}
