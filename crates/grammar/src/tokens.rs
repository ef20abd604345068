//! Splits text into tokens by the classes of its bytes, and pairs its brackets and quotes.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Word,
    Number,
    Space,
    /// One sign of punctuation.
    Mark,
    /// Bytes that are not printable ASCII.
    Foreign,
    /// What the program matched as a whole. Only a trace shows these.
    Keyword,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub start: u32,
    pub end: u32,
    pub class: Class,
    /// The index of the other end of a pair, or else its own.
    pub partner: u32,
}

impl Token {
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub fn is_wordy(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

pub fn is_plain(byte: &u8) -> bool {
    byte.is_ascii_graphic() || byte.is_ascii_whitespace()
}

/// The part of an input that is plain ASCII or whole characters of UTF-8.
pub fn text_share(input: &[u8]) -> f64 {
    let count = |text: &str| text.bytes().filter(|byte| is_plain(byte) || !byte.is_ascii()).count();
    input.utf8_chunks().map(|chunk| count(chunk.valid())).sum::<usize>() as f64 / input.len().max(1) as f64
}

pub fn class_of(byte: u8) -> Class {
    match byte {
        b'0'..=b'9' => Class::Number,
        _ if is_wordy(&byte) => Class::Word,
        _ if byte.is_ascii_whitespace() => Class::Space,
        _ if byte.is_ascii_graphic() => Class::Mark,
        _ => Class::Foreign,
    }
}

pub fn split(input: &[u8]) -> Vec<Token> {
    split_around(input, &[])
}

/// The same, where some spans are keywords. Those are in order, and apart.
pub fn split_around(input: &[u8], keywords: &[Range<usize>]) -> Vec<Token> {
    let (mut tokens, mut start, mut keywords) = (Vec::with_capacity(input.len() / 2), 0, keywords.iter().peekable());
    while start < input.len() {
        let (class, length) = match keywords.next_if(|keyword| keyword.start == start) {
            Some(keyword) => (Class::Keyword, keyword.len()),
            None => {
                let rest = &input[start + 1..keywords.peek().map_or(input.len(), |next| next.start)];
                let class = class_of(input[start]);
                let more = match class {
                    Class::Mark => 0,
                    _ if input[..start].ends_with(b"\\") => 0,
                    Class::Word => rest.iter().take_while(|byte| is_wordy(byte)).count(),
                    _ => rest.iter().take_while(|&&byte| class_of(byte) == class).count(),
                };
                (class, 1 + more)
            }
        };
        tokens.push(Token { start: start as u32, end: (start + length) as u32, class, partner: tokens.len() as u32 });
        start += length;
    }
    pair(input, &mut tokens);
    tokens
}

fn pair(input: &[u8], tokens: &mut [Token]) {
    let (mut open, mut index) = (Vec::<(usize, u8)>::new(), 0);
    let mark = |token: &Token| (token.class == Class::Mark).then(|| input[token.start as usize]);
    while index < tokens.len() {
        let mut opener = None;
        match mark(&tokens[index]) {
            Some(b'\\') => index += 1,
            Some(quote @ (b'"' | b'\'')) => {
                let mut end = index + 1;
                while let Some(inner) = tokens.get(end).map(mark).filter(|&inner| inner != Some(quote)) {
                    end += if inner == Some(b'\\') { 2 } else { 1 };
                }
                if end < tokens.len() {
                    (opener, index) = (Some(index), end);
                }
            }
            Some(b'(') => open.push((index, b')')),
            Some(b'[') => open.push((index, b']')),
            Some(b'{') => open.push((index, b'}')),
            Some(b'<') => open.push((index, b'>')),
            Some(closer @ (b')' | b']' | b'}' | b'>')) => {
                // A < may have been a comparison.
                while closer != b'>' && open.pop_if(|(_, wanted)| *wanted == b'>').is_some() {}
                opener = open.pop_if(|(_, wanted)| *wanted == closer).map(|(opener, _)| opener);
            }
            _ => {}
        }
        if let Some(opener) = opener {
            (tokens[opener].partner, tokens[index].partner) = (index as u32, opener as u32);
        }
        index += 1;
    }
}

/// The end of up to `units` tokens or whole pairs from `start`, within the pair around them. Spaces do not count.
pub fn end_of_units(tokens: &[Token], start: usize, mut units: usize) -> usize {
    let mut end = start;
    while let Some(token) = tokens.get(end).filter(|token| units > 0 && token.partner as usize >= end) {
        units -= usize::from(token.class != Class::Space);
        end = token.partner as usize + 1;
    }
    end
}

/// The offset at which a token starts, or the input's length after the last.
pub fn offset(tokens: &[Token], index: usize) -> usize {
    tokens.get(index).map_or_else(|| tokens.last().map_or(0, |last| last.end), |token| token.start) as usize
}

pub fn bytes_of(tokens: &[Token], range: Range<usize>) -> Range<usize> {
    offset(tokens, range.start)..offset(tokens, range.end)
}

/// `input` with other bytes in place of a span.
pub fn replaced(input: &[u8], span: Range<usize>, with: &[u8]) -> Vec<u8> {
    [&input[..span.start], with, &input[span.end..]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn quotes_hide_brackets_and_a_comparison_is_no_bracket() {
        let input = br#"f(a1<2, ")\"") x"#;
        let tokens = split(input);
        let unit = |start, units| &input[bytes_of(&tokens, start..end_of_units(&tokens, start, units))];
        assert_eq!(unit(1, 1), br#"(a1<2, ")\"")"#);
        assert_eq!(unit(2, 9), br#"a1<2, ")\"""#);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn tokens_cover_the_input_and_pairs_nest(input in r#"[a1 \\"'()<>\[\]é]{0,24}"#) {
            let tokens = split(input.as_bytes());
            prop_assert!(tokens.iter().flat_map(Token::span).eq(0..input.len()));
            for (index, token) in tokens.iter().enumerate().filter(|(index, it)| it.partner as usize > *index) {
                prop_assert_eq!(end_of_units(&tokens, index + 1, usize::MAX), token.partner as usize);
            }
        }
    }
}
