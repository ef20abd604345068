//! The table of mutations, and those of them that LibAFL does not have.

use crate::{
    Hints, Random, Shelf,
    encoding::occurrences,
    records,
    toolkit::{self, State, apply, cross},
};
use libafl::mutators as lib;
use std::{io::Write, ops::Range};

/// What a mutation needs besides the input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Nothing,
    Tokens(Shelf),
    Hints,
}

pub(crate) struct Operator {
    /// Its weight before anything is learned.
    pub prior: f64,
    pub source: Source,
    /// Tells whether it did anything.
    pub apply: Apply,
}

type Apply = fn(&mut State, &mut Vec<u8>, &Hints) -> bool;

const fn plain(prior: f64, apply: Apply) -> Operator {
    Operator { prior, source: Source::Nothing, apply }
}

const fn with_tokens(shelf: Shelf, prior: f64) -> Operator {
    Operator { prior, source: Source::Tokens(shelf), apply: |state, input, _| use_token(state, input) }
}

pub(crate) const OPERATORS: &[Operator] = &[
    plain(5.0, |state, input, _| apply(lib::BitFlipMutator, state, input)),
    plain(0.5, |state, input, _| apply(lib::ByteFlipMutator, state, input)),
    plain(1.0, |state, input, _| apply(lib::ByteIncMutator, state, input)),
    plain(1.0, |state, input, _| apply(lib::ByteDecMutator, state, input)),
    plain(0.5, |state, input, _| apply(lib::ByteNegMutator, state, input)),
    plain(6.0, |state, input, _| apply(lib::ByteRandMutator, state, input)),
    plain(3.0, |state, input, _| apply(lib::ByteAddMutator, state, input)),
    plain(1.0, |state, input, _| apply(lib::WordAddMutator, state, input)),
    plain(1.0, |state, input, _| apply(lib::DwordAddMutator, state, input)),
    plain(0.5, |state, input, _| apply(lib::QwordAddMutator, state, input)),
    plain(3.0, |state, input, _| apply(lib::ByteInterestingMutator, state, input)),
    plain(2.0, |state, input, _| apply(lib::WordInterestingMutator, state, input)),
    plain(2.0, |state, input, _| apply(lib::DwordInterestingMutator, state, input)),
    plain(2.0, |state, input, _| apply(lib::BytesDeleteMutator, state, input)),
    plain(1.0, |state, input, _| apply(lib::BytesExpandMutator, state, input)),
    plain(1.0, |state, input, _| apply(lib::BytesInsertMutator, state, input)),
    plain(1.0, |state, input, _| apply(lib::BytesRandInsertMutator, state, input)),
    plain(1.0, |state, input, _| apply(lib::BytesSetMutator, state, input)),
    plain(1.0, |state, input, _| apply(lib::BytesRandSetMutator, state, input)),
    plain(1.0, |state, input, _| apply(lib::BytesCopyMutator, state, input)),
    plain(2.0, |state, input, _| toolkit::insert_copy(state, input)),
    plain(1.0, |state, input, _| toolkit::swap(state, input)),
    plain(3.0, |state, input, _| cross(lib::CrossoverInsertMutator, state, input)),
    plain(2.0, |state, input, _| cross(lib::CrossoverReplaceMutator, state, input)),
    plain(1.0, |state, input, _| cross(lib::SpliceMutator, state, input)),
    plain(4.0, |state, input, _| erase_few(&mut state.random, input)),
    plain(5.0, |state, input, _| insert_byte(state, input)),
    plain(3.0, |state, input, _| set_byte(&mut state.random, input, printable)),
    plain(2.0, |state, input, _| set_byte(&mut state.random, input, |random| random.length(32) as u8 - 1)),
    plain(1.0, |state, input, _| insert_repeated_byte(state, input)),
    plain(1.0, |state, input, _| repeat_part(state, input)),
    plain(2.0, |state, input, _| insert_part(state, input)),
    plain(2.0, |state, input, _| overwrite_with_part(&mut state.random, input)),
    plain(1.0, |state, input, _| shuffle_few(&mut state.random, input)),
    plain(1.5, |state, input, _| change_ascii_integer(&mut state.random, input)),
    plain(0.5, |state, input, _| append_random(state, input)),
    plain(5.0, |state, input, _| borrow_novel_part(state, input)),
    plain(1.5, |state, input, _| borrow_aligned_part(state, input)),
    plain(2.5, |state, input, _| records::resize(state, input)),
    plain(1.5, |state, input, _| records::borrow(state, input)),
    plain(0.5, |state, input, _| records::remove(&mut state.random, input)),
    with_tokens(Shelf::Given, 10.0),
    with_tokens(Shelf::Mined, 5.0),
    with_tokens(Shelf::Strings, 4.0),
    Operator { prior: 7.0, source: Source::Hints, apply: replace_operand },
    Operator { prior: 3.0, source: Source::Hints, apply: place_operand },
];

/// Puts `bytes` in the place of `range`. Unlike `Vec::splice`, it never allocates within the capacity.
pub(crate) fn replace(input: &mut Vec<u8>, range: Range<usize>, bytes: &[u8]) {
    let start = range.start;
    resize_range(input, range, bytes.len());
    input[start..start + bytes.len()].copy_from_slice(bytes);
}

/// Makes `range` `size` bytes long, by moving what follows it.
pub(crate) fn resize_range(input: &mut Vec<u8>, range: Range<usize>, size: usize) {
    let length = input.len();
    if size != range.len() {
        input.resize(length + size.saturating_sub(range.len()), 0);
        input.copy_within(range.end..length, range.start + size);
        input.truncate(length + size - range.len());
    }
}

/// Inserts `bytes` at a random place, or writes them over what is there.
fn place(random: &mut Random, input: &mut Vec<u8>, bytes: &[u8]) -> bool {
    let at = random.below(input.len() + 1);
    let end = if random.one_in(2) { at } else { input.len().min(at + bytes.len()) };
    replace(input, at..end, bytes);
    !bytes.is_empty()
}

pub(crate) fn room(state: &State, input: &[u8]) -> usize {
    state.max_size.saturating_sub(input.len())
}

fn printable(random: &mut Random) -> u8 {
    const SPACING: &[u8] = b"\t\n\r";
    let index = random.below(95 + SPACING.len());
    SPACING.get(index).copied().unwrap_or_else(|| b' ' + (index - SPACING.len()) as u8)
}

fn erase_few(random: &mut Random, input: &mut Vec<u8>) -> bool {
    let range = random.piece(input.len(), 16);
    input.drain(range).len() > 0
}

fn insert_byte(state: &mut State, input: &mut Vec<u8>) -> bool {
    let has_room = room(state, input) > 0;
    let random = &mut state.random;
    if has_room {
        let byte = if random.one_in(2) { random.byte() } else { printable(random) };
        input.insert(random.below(input.len() + 1), byte);
    }
    has_room
}

fn set_byte(random: &mut Random, input: &mut [u8], choose: fn(&mut Random) -> u8) -> bool {
    let (at, new) = (random.below(input.len()), choose(random));
    input.get_mut(at).is_some_and(|byte| std::mem::replace(byte, new) != new)
}

fn insert_repeated_byte(state: &mut State, input: &mut Vec<u8>) -> bool {
    let room = room(state, input);
    let random = &mut state.random;
    let (at, count) = (random.below(input.len() + 1), random.length(room.min(512)));
    let byte = [0, 0xff, random.byte(), printable(random)][random.below(4)];
    resize_range(input, at..at, count);
    input[at..at + count].fill(byte);
    count > 0
}

/// Repeats a few bytes many times, which reaches limits on nesting and on counts.
fn repeat_part(state: &mut State, input: &mut Vec<u8>) -> bool {
    let part = state.random.piece(input.len(), 32);
    let times = state.random.length((room(state, input).min(4096) / part.len().max(1)).min(512));
    resize_range(input, part.end..part.end, times * part.len());
    for time in 0..times {
        input.copy_within(part.clone(), part.end + time * part.len());
    }
    times > 0 && !part.is_empty()
}

fn insert_part(state: &mut State, input: &mut Vec<u8>) -> bool {
    let part = state.random.piece(input.len(), room(state, input));
    let (at, size) = (state.random.below(input.len() + 1), part.len());
    input.extend_from_within(part);
    input[at..].rotate_right(size);
    size > 0
}

fn overwrite_with_part(random: &mut Random, input: &mut [u8]) -> bool {
    let part = random.piece(input.len(), 64);
    let to = random.below(input.len() - part.len() + 1);
    input.copy_within(part.clone(), to);
    to != part.start
}

fn shuffle_few(random: &mut Random, input: &mut [u8]) -> bool {
    let range = random.piece(input.len(), 8);
    let part = &mut input[range];
    for last in 1..part.len() {
        part.swap(last, random.below(last));
    }
    part.len() > 1
}

fn change_ascii_integer(random: &mut Random, input: &mut Vec<u8>) -> bool {
    let from = random.below(input.len());
    let Some(start) = input[from..].iter().take(256).position(u8::is_ascii_digit).map(|offset| from + offset) else {
        return false;
    };
    let digits = input[start..].iter().take(19).take_while(|byte| byte.is_ascii_digit()).count();
    let value = input[start..start + digits].iter().fold(0, |value, digit| value * 10 + i128::from(digit - b'0'));
    let changed = match random.below(8) {
        0 => value + 1,
        1 => value - 1,
        2 => value * 2,
        3 => value / 2,
        4 => -value,
        5 => (1 << (8 << random.below(4))) / (1 + random.below(2) as i128) - random.below(2) as i128,
        _ => (random.bits() >> (64 - random.length(64))).into(),
    };
    let mut text = [0; 24];
    let mut rest = &mut text[..];
    let _ = write!(rest, "{changed}");
    let length = 24 - rest.len();
    replace(input, start..start + digits, &text[..length]);
    true
}

fn append_random(state: &mut State, input: &mut Vec<u8>) -> bool {
    let count = state.random.length(room(state, input).min(256));
    input.extend((0..count).map(|_| state.random.byte()));
    count > 0
}

/// Takes the bytes around the change that got another input admitted: they are likely to mean something.
fn borrow_novel_part(state: &mut State, input: &mut Vec<u8>) -> bool {
    let Some((donor, focus, random)) = state.donor() else { return false };
    let start = focus.min(donor.len()).saturating_sub(random.length(16) - 1);
    let end = donor.len().min(focus + random.length(32));
    place(random, input, &donor[start..end])
}

/// Takes bytes from the same offset of another input, which keeps the fields of a header whole.
fn borrow_aligned_part(state: &mut State, input: &mut [u8]) -> bool {
    let Some((donor, _, random)) = state.donor() else { return false };
    let range = random.piece(donor.len().min(input.len()), 256);
    let differs = input[range.clone()] != donor[range.clone()];
    input[range.clone()].copy_from_slice(&donor[range]);
    differs
}

fn use_token(state: &mut State, input: &mut Vec<u8>) -> bool {
    match state.random.below(3) {
        0 => apply(lib::TokenInsert, state, input),
        1 => apply(lib::TokenReplace, state, input),
        _ => replace_word(state, input),
    }
}

/// Puts a token in the place of a run of letters, as a keyword would stand.
fn replace_word(state: &mut State, input: &mut Vec<u8>) -> bool {
    let (tokens, random) = state.tokens();
    let Some(token) = random.pick(tokens) else { return false };
    let at = random.below(input.len() + 1);
    let is_letter = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    let before = input[..at].iter().rev().take(32).take_while(is_letter).count();
    let after = input[at..].iter().take(32).take_while(is_letter).count();
    replace(input, at - before..at + after, token);
    true
}

/// Replaces one operand of a comparison that the parent made with the other.
fn replace_operand(state: &mut State, input: &mut Vec<u8>, hints: &Hints) -> bool {
    let Some((have, want)) = hints.pick(&mut state.random) else { return false };
    let from = state.random.below(input.len());
    let later = occurrences(&input[from..], have).next().map(|offset| from + offset);
    let found = later.or_else(|| occurrences(input, have).next());
    found.inspect(|&at| replace(input, at..at + have.len(), want)).is_some()
}

fn place_operand(state: &mut State, input: &mut Vec<u8>, hints: &Hints) -> bool {
    hints.pick(&mut state.random).is_some_and(|(_, want)| place(&mut state.random, input, want))
}
