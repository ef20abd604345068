//! Splits one line of a grammar's file into words.

use super::{Problem, WEIGHTS};
use crate::{ByteSet, Count, Symbol};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Word {
    Name(String),
    Terminal(Symbol),
    Weight(f64),
    Count(Count),
    Defines,
    /// One of `|`, `(`, `)` and `;`.
    Sign(u8),
}

fn split_while(text: &[u8], holds: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| holds(byte)).count())
}

pub(super) fn of_line(mut rest: &[u8]) -> Result<Vec<Word>, Problem> {
    const NO_BREAK_SPACE: [u8; 2] = [0xc2, 0xa0];
    let mut words = Vec::new();
    loop {
        let word;
        (word, rest) = match rest {
            [] | [b'#', ..] => return Ok(words),
            [space, after @ ..] if space.is_ascii_whitespace() => (None, after),
            _ if rest.starts_with(&NO_BREAK_SPACE) => (None, &rest[NO_BREAK_SPACE.len()..]),
            [b':', b':', b'=', after @ ..] | [b'=' | b':', after @ ..] => (Some(Word::Defines), after),
            [sign @ (b'|' | b'(' | b')' | b';'), after @ ..] => (Some(Word::Sign(*sign)), after),
            [b'?', after @ ..] => (Some(Word::Count(Count::AtMostOne)), after),
            [b'*', after @ ..] => (Some(Word::Count(Count::Any)), after),
            [b'+', after @ ..] => (Some(Word::Count(Count::AtLeastOne)), after),
            [quote @ (b'"' | b'\''), after @ ..] => literal(*quote, after).map(terminal)?,
            [b'[', after @ ..] => class(after).map(terminal)?,
            [b'@', after @ ..] => {
                let (digits, after) = split_while(after, |byte| byte.is_ascii_digit() || *byte == b'.');
                let weight = String::from_utf8_lossy(digits).parse().ok().filter(|weight| WEIGHTS.contains(weight));
                (Some(Word::Weight(weight.ok_or(Problem::BadWeight)?)), after)
            }
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                let (name, after) = split_while(rest, |byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte));
                (Some(Word::Name(String::from_utf8_lossy(name).into())), after)
            }
            _ => {
                let sign = String::from_utf8_lossy(rest).chars().take(1).flat_map(char::escape_debug).collect();
                return Err(Problem::Unexpected(sign));
            }
        };
        words.extend(word);
    }
}

fn terminal((symbol, rest): (Symbol, &[u8])) -> (Option<Word>, &[u8]) {
    (Some(Word::Terminal(symbol)), rest)
}

/// Takes a byte or an escape from the start of a text that `closer` ends.
fn take_byte(rest: &mut &[u8], closer: u8) -> Result<u8, Problem> {
    let digit = |byte: u8| char::from(byte).to_digit(16).ok_or(Problem::BadEscape);
    let (byte, length) = match **rest {
        [] => return Err(Problem::Unclosed(closer.into())),
        [b'\\', b'n', ..] => (b'\n', 2),
        [b'\\', b'r', ..] => (b'\r', 2),
        [b'\\', b't', ..] => (b'\t', 2),
        [b'\\', b'x', high, low, ..] => ((digit(high)? << 4 | digit(low)?) as u8, 4),
        [b'\\', sign, ..] if sign.is_ascii_punctuation() => (sign, 2),
        [b'\\', ..] => return Err(Problem::BadEscape),
        [byte, ..] => (byte, 1),
    };
    *rest = &rest[length..];
    Ok(byte)
}

fn literal(quote: u8, mut rest: &[u8]) -> Result<(Symbol, &[u8]), Problem> {
    let mut bytes = Vec::new();
    while rest.first() != Some(&quote) {
        bytes.push(take_byte(&mut rest, quote)?);
    }
    Ok((Symbol::Literal(bytes.into()), &rest[1..]))
}

fn class(text: &[u8]) -> Result<(Symbol, &[u8]), Problem> {
    let (mut rest, mut class) = (text.strip_prefix(b"^").unwrap_or(text), ByteSet::EMPTY);
    while rest.first() != Some(&b']') {
        let low = take_byte(&mut rest, b']')?;
        let mut high = low;
        if matches!(rest, [b'-', next, ..] if *next != b']') {
            rest = &rest[1..];
            high = take_byte(&mut rest, b']')?;
        }
        class = class.union(Some(low..=high).filter(|it| !it.is_empty()).ok_or(Problem::BadClass)?.collect());
    }
    let class = if text.starts_with(b"^") { class.complement() } else { class };
    // A character of several bytes would fall apart into those.
    if class.is_empty() || !text[..text.len() - rest.len()].is_ascii() {
        return Err(Problem::BadClass);
    }
    Ok((Symbol::Class(class), &rest[1..]))
}
