//! The words of one line.

use super::keyword;
use std::{fmt::Debug, str::FromStr};

/// A result, or what was wrong with the line.
pub type Parsed<T> = Result<T, String>;

/// What is left of the line. Spaces and commas part words, and a semicolon starts a comment.
#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a str);

fn is_gap(letter: char) -> bool {
    letter.is_whitespace() || letter == ','
}

pub fn unescape(text: &str) -> Parsed<Vec<u8>> {
    let mut pieces = text.split('\\');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let byte = piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.ok_or("a backslash needs two hexadecimal digits")?);
        bytes.extend(&piece.as_bytes()[2..]);
    }
    Ok(bytes)
}

pub fn utf8(bytes: Vec<u8>) -> Parsed<String> {
    String::from_utf8(bytes).map_err(|_| "a name or a text is not UTF-8".into())
}

impl<'a> Words<'a> {
    /// The next word, which is empty at the end.
    pub fn take(&mut self) -> &'a str {
        let rest = self.0.trim_start_matches(is_gap);
        let end = match rest.strip_prefix('"') {
            Some(inside) => inside.find('"').map(|end| end + 2),
            None => rest.find(|letter| is_gap(letter) || letter == ';'),
        };
        let word;
        (word, self.0) = rest.split_at(end.unwrap_or(rest.len()));
        word
    }

    pub fn peek(mut self) -> &'a str {
        self.take()
    }

    /// Takes the next word if `read` makes something of it.
    pub fn maybe<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        read(self.peek()).inspect(|_| _ = self.take())
    }

    pub fn expect<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        self.maybe(read).ok_or_else(|| match self.peek() {
            "" => format!("expected {what}, but the line ends"),
            word => format!("expected {what}, but found `{}`", word.escape_debug()),
        })
    }

    pub fn has(&mut self, wanted: &str) -> bool {
        self.maybe(|word| (word == wanted).then_some(())).is_some()
    }

    pub fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.expect("a number that is not too large", |word| word.parse().ok())
    }

    /// A number behind a letter, as that of a register, a block or a place.
    pub fn maybe_numbered(&mut self, prefix: char) -> Option<u32> {
        self.maybe(|word| word.strip_prefix(prefix)?.parse().ok())
    }

    pub fn numbered(&mut self, prefix: char) -> Parsed<u32> {
        self.expect(&format!("{prefix} and a number"), |word| word.strip_prefix(prefix)?.parse().ok())
    }

    pub fn maybe_one_of<T: Copy + Debug>(&mut self, all: &[T]) -> Option<T> {
        self.maybe(|word| all.iter().copied().find(|&each| keyword(each) == word))
    }

    pub fn one_of<T: Copy + Debug>(&mut self, what: &str, all: &[T]) -> Parsed<T> {
        self.maybe_one_of(all).map_or_else(|| self.expect(what, |_| None), Ok)
    }

    pub fn string(&mut self) -> Parsed<Vec<u8>> {
        unescape(self.expect("a string", |word| word.strip_prefix('"')?.strip_suffix('"'))?)
    }

    pub fn end(&mut self) -> Parsed<()> {
        self.expect("the end of the line", |word| word.is_empty().then_some(()))
    }
}
