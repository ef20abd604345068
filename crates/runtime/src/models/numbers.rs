//! `strtol`, `strtod` and their families: a number is one node over its text.

use super::Call;
use crate::{
    sys,
    trace::{
        arithmetic,
        events::{self, lose},
        expression::Labelled,
        input,
        memory::{self, byte_at},
        nodes, shadow, snapshot,
        text::{self, Pattern, Text},
    },
};
use unmaze_abi::{
    number::{NumberKind, Numeral, Syntax},
    trace::{Label, LossCause, TextOp},
};

/// A longer number is not followed.
const MAX_NUMBER_BYTES: usize = 128;
const SPACES: &[u8] = b" \t\n\x0b\x0c\r";

pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// The address after the white space at `start`. Records that what it passed is white space.
pub fn skip_spaces(start: usize) -> usize {
    let count = (0..).take_while(|&offset| is_space(byte_at(start + offset))).count();
    events::assume(Text::block(start, count).search(TextOp::SpanInside, Pattern::Fixed(SPACES), None).is_missing);
    start + count
}

/// The text of a number, or of a place that could have held one.
pub struct Number {
    start: usize,
    syntax: Syntax,
    /// With the byte that ended it, unless the syntax's limit did.
    bytes: usize,
    pub numeral: Numeral,
    /// For an integer, its value and whether that saturated.
    integer: (u64, bool),
}

impl Number {
    /// Reads what starts at `start`, in a string of which at least `readable` bytes or the end can be read.
    pub fn at(start: usize, readable: usize, syntax: Syntax) -> Self {
        let limit = if syntax.max_bytes == 0 { usize::MAX } else { syntax.max_bytes.into() };
        let most = readable.min(limit).min(MAX_NUMBER_BYTES + 1);
        let mut copy = [0; MAX_NUMBER_BYTES + 1];
        let copy = &mut copy[..most.min(text::string_length(start, most) + 1)];
        memory::copy_values(copy.as_mut_ptr() as usize, start, copy.len());
        let numeral = syntax.scan(copy);
        let integer = if syntax.kind == NumberKind::Float { (0, false) } else { numeral.integer(copy, syntax.kind) };
        Self { start, syntax, bytes: copy.len().min(numeral.end + 1), numeral, integer }
    }

    /// Whether the C library may have read it otherwise: as hexadecimal, as infinite, or on past our limit.
    pub fn is_doubtful(&self) -> bool {
        let next = if self.bytes > self.numeral.end { byte_at(self.start + self.numeral.end) | 0x20 } else { 0 };
        let is_lone_zero = self.numeral.digits.len() == 1 && byte_at(self.start + self.numeral.digits.start) == b'0';
        self.numeral.end > MAX_NUMBER_BYTES
            || (is_lone_zero && next == b'x' && matches!(self.syntax.base, 0 | 16))
            || (self.syntax.kind == NumberKind::Float && self.numeral.end != 0 && next == b'e')
    }

    /// Whether the host can build a term for the value. Only input that is used as it is can be
    /// rewritten at will; other text gives a float exactly only if it is short and has no exponent.
    fn is_expressible(&self, width: u32) -> bool {
        let (digits, end) = (self.numeral.digits.clone(), self.numeral.end);
        let is_short = match self.syntax.kind {
            NumberKind::Float => digits.end == end && digits.len() <= if width == 32 { 7 } else { 15 },
            _ => u128::from(self.numeral.base).checked_pow(digits.len() as u32).is_some(),
        };
        let first = input::offset_at(self.start);
        is_short
            || (0..end)
                .all(|at| first.is_some_and(|first| input::offset_at(self.start + at) == Some(first + at as u64)))
    }

    /// The label of the `width` bits that the C library made of it, and whether it was out of range.
    pub fn follow(&self, value: u64, width: u32) -> Option<(Label, Labelled)> {
        let is_float = self.syntax.kind == NumberKind::Float;
        if !shadow::has_labels(self.start, self.bytes) || (is_float && !arithmetic::follows_float(true)) {
            return None;
        } else if self.numeral.end > MAX_NUMBER_BYTES || !self.is_expressible(width) {
            lose(LossCause::TooLarge);
            return None;
        } else if !is_float && (self.integer.0 ^ value) & nodes::mask(width) != 0 {
            lose(LossCause::ForeignCall);
            return None;
        }
        let syntax = nodes::or_constant(Label::CONCRETE, 32, self.syntax.encode().into());
        let operands = [snapshot::of(self.start..self.start + self.bytes), syntax];
        if self.numeral.end != 0 {
            events::assume(text::node(TextOp::NumberShape, operands, 1, 1));
        }
        let overflows = match is_float {
            true => Labelled::new(Label::CONCRETE, 0, 1),
            false => text::node(TextOp::NumberOverflows, operands, self.integer.1.into(), 1),
        };
        Some((text::node(TextOp::Number, operands, value, width).label, overflows))
    }
}

/// What a call read, and what it gave.
struct Parsed {
    start: usize,
    /// The variable that got the number's end, or null.
    end_variable: usize,
    errno_before: i32,
    value: u64,
    width: u32,
}

fn follow(call: &mut Call, syntax: Syntax, parsed: Parsed) {
    call.pin_pointer(0);
    let reported_end = (parsed.end_variable != 0).then(|| memory::written_pointer(parsed.end_variable));
    let start = skip_spaces(parsed.start);
    // The string may be unterminated, so what is safe to read ends with the run of bytes that numbers have.
    let is_part = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
    let room = Text::string(start).reach(1, MAX_NUMBER_BYTES + 1);
    let room = room.max(reported_end.map_or(0, |end| (end + 1).saturating_sub(start)));
    let number =
        Number::at(start, (0..room).find(|&at| !is_part(byte_at(start + at))).map_or(room, |at| at + 1), syntax);
    let has_digits = number.numeral.end != 0;
    let is_as_read = match reported_end {
        Some(end) => end == if has_digits { start + number.numeral.end } else { parsed.start },
        None if has_digits => !number.is_doubtful() && number.numeral.end < room,
        None => parsed.value == 0,
    };
    if !is_as_read {
        if shadow::has_labels(start, number.bytes) {
            lose(LossCause::ForeignCall);
        }
        return;
    }
    let Some((label, overflows)) = number.follow(parsed.value, parsed.width) else { return };
    call.result = label;
    if !overflows.label.is_concrete() && parsed.errno_before != libc::ERANGE {
        let before = Labelled::new(Label::CONCRETE, parsed.errno_before as u64, 32);
        let after = overflows.choose(before.like(libc::ERANGE as u64), before).label_if(sys::errno() as u64);
        memory::set_label(c!(libc::__errno_location()) as usize, size_of::<i32>(), after);
    }
    if reported_end.is_some() && !has_digits {
        // With a digit in the first place, the end would have moved.
        let first = memory::read(start, 1);
        let is_digit = first.minus(first.like(b'0'.into())).below(first.like(number.numeral.base.min(10).into()));
        let end = is_digit.choose(Labelled::fixed(start + 1), Labelled::fixed(parsed.start));
        memory::set_label(parsed.end_variable, size_of::<usize>(), end.label_if(parsed.start as u64));
    }
}

/// Follows a call, made by `parse`, that reads the string `start` and gives the bits of its result.
fn read(
    call: &mut Call,
    syntax: Option<Syntax>,
    [start, end_variable]: [usize; 2],
    width: u32,
    parse: impl FnOnce() -> u64,
) -> u64 {
    let errno_before = sys::errno();
    let value = parse();
    // What the last number left there no longer decides it.
    shadow::clear(c!(libc::__errno_location()) as usize, size_of::<i32>());
    if let Some(syntax) = syntax {
        follow(call, syntax, Parsed { start, end_variable, errno_before, value, width });
    }
    value
}

fn integer(kind: NumberKind, base: i32) -> Option<Syntax> {
    matches!(base, 0 | 2..=36).then(|| Syntax::new(kind, base as u8))
}

/// Its base is left open, since a prefix makes it hexadecimal.
const FLOAT: Option<Syntax> = Some(Syntax { kind: NumberKind::Float, base: 0, max_bytes: 0 });

pub fn register() {
    use NumberKind::{Signed, Unsigned};
    model!("atoi", |call, real, start: usize| -> u32 {
        read(call, integer(Signed, 10), [start, 0], 32, || real(start).into()) as u32
    });
    model!("atol" | "atoll", |call, real, start: usize| -> u64 {
        read(call, integer(Signed, 10), [start, 0], 64, || real(start))
    });
    macro_rules! integers {
        ($kind:ident: $($name:literal)|+; with a locale: $($local:literal)|+) => {
            model!($($name)|+, |call, real, start: usize, end: usize, base: i32| -> u64 {
                read(call, integer($kind, base), [start, end], 64, || real(start, end, base))
            });
            model!($($local)|+, |call, real, start: usize, end: usize, base: i32, locale: usize| -> u64 {
                read(call, integer($kind, base), [start, end], 64, || real(start, end, base, locale))
            });
        };
    }
    integers!(Signed: "strtol" | "strtoll" | "strtoq" | "strtoimax" | "__isoc23_strtol" | "__isoc23_strtoll"
        | "__isoc23_strtoimax"; with a locale: "strtol_l" | "strtoll_l" | "__isoc23_strtol_l" | "__isoc23_strtoll_l");
    integers!(Unsigned: "strtoul" | "strtoull" | "strtouq" | "strtoumax" | "__isoc23_strtoul" | "__isoc23_strtoull"
        | "__isoc23_strtoumax"; with a locale: "strtoul_l" | "strtoull_l" | "__isoc23_strtoul_l" | "__isoc23_strtoull_l");

    model!("atof", |call, real, start: usize| -> f64 {
        f64::from_bits(read(call, FLOAT, [start, 0], 64, || real(start).to_bits()))
    });
    model!("strtod", |call, real, start: usize, end: usize| -> f64 {
        f64::from_bits(read(call, FLOAT, [start, end], 64, || real(start, end).to_bits()))
    });
    model!("strtod_l" | "__strtod_l", |call, real, start: usize, end: usize, locale: usize| -> f64 {
        f64::from_bits(read(call, FLOAT, [start, end], 64, || real(start, end, locale).to_bits()))
    });
    model!("strtof", |call, real, start: usize, end: usize| -> f32 {
        f32::from_bits(read(call, FLOAT, [start, end], 32, || real(start, end).to_bits().into()) as u32)
    });
    model!("strtof_l" | "__strtof_l", |call, real, start: usize, end: usize, locale: usize| -> f32 {
        f32::from_bits(read(call, FLOAT, [start, end], 32, || real(start, end, locale).to_bits().into()) as u32)
    });

    // libstdc++ keeps these two in its shared library: `std::__convert_to_v`, behind `>>` for floats.
    macro_rules! stream_floats {
        ($($name:literal: $bytes:literal),*) => {$(
            model!($name, |call, real, start: usize, to: usize, state: usize, locale: usize| -> () {
                real(start, to, state, locale);
                shadow::clear(to, $bytes);
                // A text that it refuses leaves another value, and says so in the state.
                if memory::read(state, size_of::<i32>()).value == 0 {
                    read(call, FLOAT, [start, 0], 8 * $bytes, || memory::read(to, $bytes).value);
                    memory::set_label(to, $bytes, call.result);
                }
            });
        )*};
    }
    stream_floats!(
        "_ZSt14__convert_to_vIdEvPKcRT_RSt12_Ios_IostateRKP15__locale_struct": 8,
        "_ZSt14__convert_to_vIfEvPKcRT_RSt12_Ios_IostateRKP15__locale_struct": 4
    );
}
