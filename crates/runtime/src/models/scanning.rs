//! The `scanf` family. After the real call, the format is walked over the text to label what was stored.

use super::{
    Call,
    numbers::{self, Number, is_space},
    streams::Stream,
    variadic::{Arguments, Format},
};
use crate::{
    sys::Guarded,
    trace::{
        events::{self, lose},
        expression::Labelled,
        input,
        memory::{self, byte_at},
        objects, shadow, snapshot,
        text::{self, Pattern, Text, string_length},
    },
};
use unmaze_abi::{
    number::{NumberKind, Syntax},
    trace::{ByteLabel, EventKind, Label, LossCause, TextOp},
};

/// How much of a stream one call is followed over, and how far past what it took.
const MAX_STREAM_BYTES: usize = 1 << 14;
const LOOKAHEAD: usize = 64;
const MAX_SAMPLE_BYTES: usize = 128;

/// A copy of the part of the input that a call on a stream passed, as a string.
static STREAM_TEXT: Guarded<[u8; MAX_STREAM_BYTES + 1]> = Guarded::new([0; MAX_STREAM_BYTES + 1]);

/// One bit for each byte.
#[derive(Clone, Copy, Default)]
struct ByteSet([u64; 4]);

impl ByteSet {
    fn of(is_member: impl Fn(u8) -> bool) -> Self {
        let mut set = Self::default();
        (1..=u8::MAX).filter(|&byte| is_member(byte)).for_each(|byte| set.add(byte));
        set
    }

    fn add(&mut self, byte: u8) {
        self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
    }

    fn has(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 != 0
    }

    /// Reads what follows `%[`.
    fn parse(format: &mut Format) -> Self {
        let (is_negated, mut listed) = (format.take_if(b'^'), Self::default());
        let mut last = format.take();
        listed.add(last);
        loop {
            match format.take() {
                0 | b']' => return Self::of(|byte| listed.has(byte) != is_negated),
                b'-' if format.peek() != b']' && format.peek() >= last => {
                    (last..format.peek()).for_each(|byte| listed.add(byte))
                }
                byte => {
                    listed.add(byte);
                    last = byte;
                }
            }
        }
    }
}

enum Conversion {
    /// With the bytes that it stores.
    Number(Syntax, usize),
    /// `%s` or `%[`.
    Run {
        set: ByteSet,
        skips_spaces: bool,
    },
    Characters,
    Count(usize),
}

enum Directive {
    Spaces,
    Literal(u8),
    Field {
        conversion: Conversion,
        width: Option<usize>,
        is_stored: bool,
        is_allocated: bool,
    },
    /// Wide characters, numbered arguments and the like.
    Unknown,
}

fn next_directive(format: &mut Format) -> Option<Directive> {
    match format.take() {
        0 => return None,
        byte if is_space(byte) => return Some(Directive::Spaces),
        b'%' if !format.take_if(b'%') => {}
        byte => return Some(Directive::Literal(byte)),
    }
    let is_stored = !format.take_if(b'*');
    let width = Some(format.number()).filter(|&width| width != 0);
    let (is_allocated, length) = (format.take_if(b'm'), format.length());
    let syntax =
        |kind, base| Syntax { kind, base, max_bytes: width.and_then(|width| width.try_into().ok()).unwrap_or(0) };
    let integer = |kind, base| Conversion::Number(syntax(kind, base), length.unwrap_or(4).min(8));
    let conversion = match (format.take(), length) {
        (b'd', _) => integer(NumberKind::Signed, 10),
        (b'i', _) => integer(NumberKind::Signed, 0),
        (b'u', _) => integer(NumberKind::Unsigned, 10),
        (b'o', _) => integer(NumberKind::Unsigned, 8),
        (b'x' | b'X', _) => integer(NumberKind::Unsigned, 16),
        (b'e' | b'E' | b'f' | b'F' | b'g' | b'G', None | Some(8)) => {
            Conversion::Number(syntax(NumberKind::Float, 0), length.unwrap_or(4))
        }
        (b's', None) => Conversion::Run { set: ByteSet::of(|byte| !is_space(byte)), skips_spaces: true },
        (b'[', None) => Conversion::Run { set: ByteSet::parse(format), skips_spaces: false },
        (b'c', None) => Conversion::Characters,
        (b'n', _) => Conversion::Count(length.unwrap_or(4).min(8)),
        _ => return Some(Directive::Unknown),
    };
    Some(Directive::Field { conversion, width, is_stored, is_allocated })
}

/// Why a walk ended before its format did.
enum Stop {
    /// The text does not fit the directive, so the real call stopped here too.
    Mismatch,
    /// We can no longer tell what the real call did.
    Lost,
}

struct Walk {
    /// The next byte of the text, which is a string.
    next: usize,
    arguments: Arguments,
    /// The fields that the real call stored and that we have not come to.
    left: usize,
    /// That the format's own bytes have been found so far.
    literals_match: Labelled,
}

impl Walk {
    fn step(&mut self, directive: &Directive) -> Result<(), Stop> {
        match *directive {
            Directive::Spaces => self.next = numbers::skip_spaces(self.next),
            Directive::Literal(expected) => {
                if expected == b'%' {
                    self.next = numbers::skip_spaces(self.next);
                }
                let byte = memory::read(self.next, 1);
                if byte.value != expected.into() {
                    return Err(Stop::Mismatch);
                }
                let matches = byte.equals(byte.like(byte.value));
                if !matches.label.is_concrete() {
                    self.literals_match = self.literals_match.and(matches);
                }
                self.next += 1;
            }
            Directive::Field { conversion: Conversion::Count(bytes), is_stored, .. } => {
                is_stored.then(|| shadow::clear(self.arguments.pointer(), bytes));
            }
            Directive::Field { ref conversion, width, is_stored, is_allocated } => {
                if matches!(conversion, Conversion::Number(..) | Conversion::Run { skips_spaces: true, .. }) {
                    self.next = numbers::skip_spaces(self.next);
                }
                if is_stored && self.left == 0 {
                    return Err(Stop::Mismatch);
                }
                self.left -= usize::from(is_stored);
                let to = is_stored.then(|| self.arguments.pointer());
                self.field(conversion, width, if is_allocated { to.map(memory::written_pointer) } else { to })?;
            }
            Directive::Unknown => return Err(Stop::Lost),
        }
        Ok(())
    }

    fn field(&mut self, conversion: &Conversion, width: Option<usize>, to: Option<usize>) -> Result<(), Stop> {
        let taken = match *conversion {
            Conversion::Number(syntax, bytes) => {
                let number = Number::at(self.next, usize::MAX, syntax);
                to.into_iter().for_each(|to| shadow::clear(to, bytes));
                if number.is_doubtful() {
                    return Err(Stop::Lost);
                }
                if let Some(to) = to.filter(|_| number.numeral.end != 0)
                    && let Some((label, _)) = number.follow(memory::read(to, bytes).value, 8 * bytes as u32)
                {
                    memory::set_label(to, bytes, label);
                }
                number.numeral.end
            }
            Conversion::Run { ref set, .. } => self.run(set, width.unwrap_or(usize::MAX), to),
            _ => {
                let length = string_length(self.next, width.unwrap_or(1));
                to.into_iter().for_each(|to| shadow::copy(to, self.next, length));
                length
            }
        };
        self.next += taken;
        match (taken, to) {
            (0, Some(_)) => Err(Stop::Lost),
            (0, None) => Err(Stop::Mismatch),
            _ => Ok(()),
        }
    }

    /// Follows a run of at most `limit` members of `set`, and gives its length.
    fn run(&self, set: &ByteSet, limit: usize, to: Option<usize>) -> usize {
        let length = (0..limit).find(|&offset| !set.has(byte_at(self.next + offset))).unwrap_or(limit);
        let is_mostly_in = set.0.iter().map(|word| word.count_ones()).sum::<u32>() > 128;
        let (mut listed, mut count) = ([0; 128], 0);
        for (slot, byte) in listed.iter_mut().zip((1..=u8::MAX).filter(|&byte| set.has(byte) != is_mostly_in)) {
            (*slot, count) = (byte, count + 1);
        }
        let op = if is_mostly_in { TextOp::SpanOutside } else { TextOp::SpanInside };
        let text = Text { start: self.next, limit, is_string: true };
        let span = text.search(op, Pattern::Fixed(&listed[..count]), Some(length)).offset;
        if let Some(to) = to.filter(|_| length != 0) {
            if objects::find(to).is_some_and(|object| limit >= object.end - to) {
                objects::note_bounds(to, Label::CONCRETE, span.plus(span.like(1)));
            }
            shadow::copy(to, self.next, length);
            shadow::clear(to + length, 1);
        }
        events::note_always(EventKind::Size, span.label);
        length
    }
}

/// A text that all of `format` would accept, with its length and the fields that it would store.
fn sample(mut format: Format) -> Option<([u8; MAX_SAMPLE_BYTES], usize, u64)> {
    let (mut text, mut length, mut fields) = ([0; MAX_SAMPLE_BYTES], 0, 0);
    let mut is_open = false;
    while let Some(directive) = next_directive(&mut format) {
        let (byte, count, skips_spaces) = match directive {
            Directive::Spaces => (b' ', 1, false),
            Directive::Literal(byte) => (byte, 1, false),
            Directive::Field { conversion: Conversion::Count(_), .. } => continue,
            Directive::Field { conversion, width, is_stored, .. } => {
                fields += u64::from(is_stored);
                match conversion {
                    Conversion::Run { set, skips_spaces } => (
                        (b'a'..=b'z').chain(b'!'..=u8::MAX).chain(1..b'!').find(|&byte| set.has(byte))?,
                        1,
                        skips_spaces,
                    ),
                    Conversion::Characters => (b'a', width.unwrap_or(1), false),
                    _ => (b'1', 1, true),
                }
            }
            Directive::Unknown => return None,
        };
        // A field would run on into the next one.
        for byte in (is_open && skips_spaces).then_some(b' ').into_iter().chain(core::iter::repeat_n(byte, count)) {
            *text.get_mut(length)? = byte;
            length += 1;
        }
        is_open = skips_spaces;
    }
    Some((text, length, fields))
}

/// The label of a count of `stored`, which the text from `start` on cut short at `format`.
fn cut_short(start: usize, format: Format, stored: i32) -> Option<Label> {
    let (sample, length, fields) = sample(format)?;
    let bytes = Text::string(start).reach(1, length + LOOKAHEAD);
    if fields == 0 || !shadow::has_labels(start, bytes) {
        return None;
    }
    let same = (0..length.min(bytes)).find(|&offset| byte_at(start + offset) != sample[offset])?;
    let gap = i32::from(byte_at(start + same)) - i32::from(sample[same]);
    let operands = [snapshot::of(start..start + bytes), snapshot::of_bytes(&sample[..length], |_| ByteLabel(0))];
    let order = text::node(TextOp::CompareBytes, operands, gap as u64, 32);
    Some(order.equals(order.like(0)).choose(order.like(stored.max(0) as u64 + fields), order.like(stored as u64)).label)
}

/// Labels what a call stored from the string `start`, and gives the label of its count.
fn follow(start: usize, mut format: Format, arguments: Arguments, stored: i32) -> Label {
    let literals_match = Labelled::new(Label::CONCRETE, 1, 1);
    let mut walk = Walk { next: start, arguments, left: stored.max(0) as usize, literals_match };
    let (stop, rest) = loop {
        let rest = format;
        match next_directive(&mut format).map(|directive| walk.step(&directive)) {
            Some(Ok(())) => {}
            end => break (end, rest),
        }
    };
    events::assume(walk.literals_match);
    match stop {
        Some(Err(Stop::Mismatch)) if walk.left == 0 => return cut_short(walk.next, rest, stored).unwrap_or_default(),
        Some(_) if shadow::has_labels(walk.next, string_length(walk.next, LOOKAHEAD)) => lose(LossCause::ForeignCall),
        _ => {}
    }
    Label::CONCRETE
}

fn scan_stream(call: &mut Call, stream: Stream, format: usize, list: usize, scan: impl FnOnce() -> i32) -> i32 {
    let arguments = Arguments::of(list);
    let (stored, passed) = stream.read(|_| None, scan);
    let Some(passed) = passed else { return stored };
    let end = input::length().value.min(passed.end + LOOKAHEAD as u64);
    let bytes = end.saturating_sub(passed.start) as usize;
    let followed = STREAM_TEXT.with(|copy| {
        let copy = copy.get_mut(..=bytes)?;
        copy.iter_mut().zip(passed.start..).for_each(|(byte, offset)| *byte = input::original(offset));
        copy[bytes] = 0;
        let start = copy.as_ptr() as usize;
        input::label_memory(start, passed.start, bytes);
        shadow::clear(start + bytes, 1);
        Some(follow(start, Format(format), arguments, stored))
    });
    call.result = followed.flatten().unwrap_or_else(|| {
        lose(LossCause::TooLarge);
        Label::CONCRETE
    });
    stored
}

pub fn register() {
    model!("vsscanf" | "__isoc99_vsscanf" | "__isoc23_vsscanf", |call,
                                                                 real,
                                                                 start: usize,
                                                                 format: usize,
                                                                 list: usize|
     -> i32 {
        let arguments = Arguments::of(list);
        let stored = real(start, format, list);
        call.pin_pointer(0);
        call.result = follow(start, Format(format), arguments, stored);
        stored
    });
    model!("vfscanf" | "__isoc99_vfscanf" | "__isoc23_vfscanf", |call,
                                                                 real,
                                                                 stream: usize,
                                                                 format: usize,
                                                                 list: usize|
     -> i32 {
        scan_stream(call, Stream(stream), format, list, || real(stream, format, list))
    });
    model!("vscanf" | "__isoc99_vscanf" | "__isoc23_vscanf", |call, real, format: usize, list: usize| -> i32 {
        scan_stream(call, Stream::standard_input(), format, list, || real(format, list))
    });
    variadic! {
        "sscanf" (usize, usize) => "vsscanf";
        "__isoc99_sscanf" (usize, usize) => "__isoc99_vsscanf";
        "__isoc23_sscanf" (usize, usize) => "__isoc23_vsscanf";
        "fscanf" (usize, usize) => "vfscanf";
        "__isoc99_fscanf" (usize, usize) => "__isoc99_vfscanf";
        "__isoc23_fscanf" (usize, usize) => "__isoc23_vfscanf";
        "scanf" (usize) => "vscanf";
        "__isoc99_scanf" (usize) => "__isoc99_vscanf";
        "__isoc23_scanf" (usize) => "__isoc23_vscanf";
    }
}
