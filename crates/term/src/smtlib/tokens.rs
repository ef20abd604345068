//! A script cut into tokens, with its parentheses matched.

use super::{MAX_NESTING, MAX_SCRIPT_BYTES, ScriptError};

/// An s-expression, as the index of its first token.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Expr(u32);

struct Token {
    start: u32,
    /// For a word, the offset of its end. For a list, the index of the token after its last.
    end: u32,
}

pub struct Tokens<'a> {
    text: &'a str,
    tokens: Vec<Token>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Result<Self, ScriptError> {
        if text.len() > MAX_SCRIPT_BYTES {
            return Err(error_at(text, 0, format!("the script is over the limit of {} MiB", MAX_SCRIPT_BYTES >> 20)));
        }
        let (bytes, mut tokens, mut open) = (text.as_bytes(), Vec::<Token>::new(), Vec::new());
        let find = |from: usize, stop: &dyn Fn(u8) -> bool| {
            bytes[from..].iter().position(|&byte| stop(byte)).map(|at| from + at)
        };
        let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
        while let Some(&first) = bytes.get(start) {
            let fail = |message: &str| error_at(text, start, message.into());
            let mut end = start + 1;
            match first {
                b';' => end = find(start, &|byte| byte == b'\n').unwrap_or(text.len()),
                b'(' if open.len() == MAX_NESTING => {
                    return Err(fail(&format!("the nesting is over the limit of {MAX_NESTING}")));
                }
                b'(' => {
                    open.push(tokens.len());
                    tokens.push(Token { start: start as u32, end: 0 });
                }
                b')' => {
                    let list = open.pop().ok_or_else(|| fail("this `)` closes nothing"))?;
                    tokens[list].end = tokens.len() as u32;
                }
                _ if first.is_ascii_whitespace() => {}
                _ => {
                    // A doubled quote inside a string reads as two strings, which only attributes hold.
                    end = match first {
                        b'|' | b'"' => {
                            1 + find(end, &|byte| byte == first).ok_or_else(|| fail("this quotation never ends"))?
                        }
                        _ => find(end, &|byte| byte.is_ascii_whitespace() || b"();\"|".contains(&byte))
                            .unwrap_or(text.len()),
                    };
                    tokens.push(Token { start: start as u32, end: end as u32 });
                }
            }
            start = end;
        }
        match open.first() {
            Some(&list) => Err(error_at(text, tokens[list].start as usize, "this `(` is never closed".into())),
            None => Ok(Self { text, tokens }),
        }
    }

    /// The text of a word, without the bars of a quoted symbol. A list has none.
    pub fn word(&self, expr: Expr) -> Option<&'a str> {
        let Token { start, end } = self.tokens[expr.0 as usize];
        (self.text.as_bytes()[start as usize] != b'(')
            .then(|| self.text[start as usize..end as usize].trim_matches('|'))
    }

    fn siblings(&self, first: u32, end: u32) -> Vec<Expr> {
        let next = |&index: &u32| {
            let after = if self.word(Expr(index)).is_some() { index + 1 } else { self.tokens[index as usize].end };
            (after < end).then_some(after)
        };
        std::iter::successors((first < end).then_some(first), next).map(Expr).collect()
    }

    pub fn top_level(&self) -> Vec<Expr> {
        self.siblings(0, self.tokens.len() as u32)
    }

    /// The items of a list.
    pub fn list(&self, expr: Expr) -> Result<Vec<Expr>, ScriptError> {
        match self.word(expr) {
            Some(word) => Err(self.error(expr, format!("expected a list, but found `{}`", shorten(word)))),
            None => Ok(self.siblings(expr.0 + 1, self.tokens[expr.0 as usize].end)),
        }
    }

    /// The name and the other item of a list of two.
    pub fn named(&self, expr: Expr) -> Result<(&'a str, Expr), ScriptError> {
        match self.list(expr)?[..] {
            [name, item] => Ok((self.symbol(name)?, item)),
            _ => Err(self.error(expr, "expected a name and one thing after it")),
        }
    }

    pub fn symbol(&self, expr: Expr) -> Result<&'a str, ScriptError> {
        self.word(expr).ok_or_else(|| self.error(expr, "expected a name, but found a list"))
    }

    pub fn numeral(&self, expr: Expr) -> Result<u32, ScriptError> {
        self.word(expr)
            .and_then(|word| word.parse().ok())
            .ok_or_else(|| self.error(expr, "expected a number below 2^32"))
    }

    pub fn error(&self, expr: Expr, message: impl Into<String>) -> ScriptError {
        error_at(self.text, self.tokens[expr.0 as usize].start as usize, message.into())
    }
}

fn error_at(text: &str, offset: usize, message: String) -> ScriptError {
    ScriptError { line: 1 + text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count(), message }
}

/// As much of a word as belongs in a message.
pub fn shorten(word: &str) -> &str {
    &word[..word.floor_char_boundary(60)]
}
