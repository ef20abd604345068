//! Sources of tokens: dictionaries in the format of AFL++ and libFuzzer, and a program's read-only data.

use rustc_hash::FxHashSet;

pub const MAX_TOKEN_BYTES: usize = 128;
const MAX_STRINGS: usize = 8192;
const MAX_STRING_BYTES: usize = 32;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct SyntaxError {
    pub line: usize,
    pub problem: Problem,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("expected \"value\" or name=\"value\", in straight double quotes")]
    NoValue,
    #[error("the value has no closing quote at the end of the line")]
    Unclosed,
    #[error("the level after @ must be a number")]
    BadLevel,
    #[error("unknown escape; write \\\\, \\\" or \\xNN")]
    BadEscape,
    #[error("the token has {0} bytes, and at most {MAX_TOKEN_BYTES} are allowed")]
    TooLong(usize),
}

/// Reads the tokens of a dictionary whose level is at most `level`.
pub fn parse(file: &[u8], level: u32) -> Result<Vec<Vec<u8>>, SyntaxError> {
    let mut tokens = Vec::new();
    for (number, line) in unmaze_case::text::lines(file).into_iter().filter(|(_, line)| !line.starts_with(b"#")) {
        let (own_level, token) = entry(&line).map_err(|problem| SyntaxError { line: number, problem })?;
        tokens.extend(Some(token).filter(|token| own_level <= level && !token.is_empty()));
    }
    Ok(tokens)
}

fn entry(line: &[u8]) -> Result<(u32, Vec<u8>), Problem> {
    let quote = line.iter().position(|&byte| byte == b'"').ok_or(Problem::NoValue)?;
    let label = line[..quote].trim_ascii_end();
    let name = label.strip_suffix(b"=").unwrap_or(label).trim_ascii_end();
    let level = match name.iter().position(|&byte| byte == b'@') {
        Some(at) => str::from_utf8(&name[at + 1..]).ok().and_then(|it| it.parse().ok()).ok_or(Problem::BadLevel)?,
        None => 0,
    };
    let token = value(&line[quote + 1..])?;
    if token.len() > MAX_TOKEN_BYTES { Err(Problem::TooLong(token.len())) } else { Ok((level, token)) }
}

/// Reads up to the quote that only a comment, or nothing, follows. As in the other fuzzers, any
/// earlier quote stands for itself.
fn value(mut rest: &[u8]) -> Result<Vec<u8>, Problem> {
    let mut token = Vec::new();
    let digit = |byte: u8| char::from(byte).to_digit(16).ok_or(Problem::BadEscape);
    loop {
        let (byte, length) = match *rest {
            [] => return Err(Problem::Unclosed),
            [b'"'] | [b'"', b' ' | b'\t', ..] if matches!(rest[1..].trim_ascii(), [] | [b'#', ..]) => return Ok(token),
            [b'\\', escaped @ (b'\\' | b'"'), ..] => (escaped, 2),
            [b'\\', b'x', high, low, ..] => ((digit(high)? << 4 | digit(low)?) as u8, 4),
            [b'\\', ..] => return Err(Problem::BadEscape),
            [byte, ..] => (byte, 1),
        };
        token.push(byte);
        rest = &rest[length..];
    }
}

/// The strings in read-only data that look like words of an input: short, and not messages or file names.
pub fn strings(data: &[u8]) -> Vec<Vec<u8>> {
    let is_word = |text: &&[u8]| {
        (3..=MAX_STRING_BYTES).contains(&text.len())
            && text.iter().all(|&byte| byte.is_ascii_graphic() && byte != b'%')
            && text.iter().filter(|byte| byte.is_ascii_alphabetic()).count() * 2 >= text.len()
            && ![".c", ".cc", ".cpp", ".h", ".rs"].iter().any(|ending| text.ends_with(ending.as_bytes()))
    };
    let mut seen = FxHashSet::default();
    let words = data.split(|&byte| byte == 0).filter(is_word).filter(|word| seen.insert(*word));
    words.take(MAX_STRINGS).map(<[u8]>::to_vec).collect()
}
