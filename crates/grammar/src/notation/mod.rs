//! The text form of a grammar, which users read and write.

mod read;
mod words;
mod write;

pub use read::{parse, parse_into};
pub use write::{quoted, write};

/// The most bytes of a grammar's file.
pub const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_RULES: usize = 1 << 15;
const MAX_SYMBOLS: usize = 1 << 11;
const MAX_NESTING: usize = 64;
const WEIGHTS: std::ops::RangeInclusive<f64> = 1e-6..=1e6;

/// A first line of this and a number gives the version. Without one it is 1.
const HEADER: &str = "# unmaze grammar ";
const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct SyntaxError {
    pub line: usize,
    pub problem: Problem,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the file is over the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("this grammar is from a newer version of unmaze")]
    TooNew,
    #[error("there is no rule; write one as name = \"text\" other_name | [a-z]+")]
    NoRule,
    #[error("expected the start of a rule, as in name = \"text\"")]
    NoName,
    #[error("unexpected `{0}`; text goes in straight quotes, and a comment after #")]
    Unexpected(String),
    #[error("there is no closing {0} on this line")]
    Unclosed(char),
    #[error("this ( is never closed")]
    OpenGroup,
    #[error("unknown escape; write \\n, \\r, \\t, \\xNN, or \\ before a sign")]
    BadEscape,
    #[error("a class holds bytes, and ranges from low to high; write those past ASCII as \\xNN")]
    BadClass,
    #[error("a weight is @ and a number from 0.000001 to 1000000, at the end of an alternative")]
    BadWeight,
    #[error("`{0}` has no rule")]
    Undefined(String),
    #[error("`{0}` derives no text, or none under 64 KiB; give it an alternative that ends the recursion")]
    Endless(String),
    #[error("groups are nested more than {MAX_NESTING} deep")]
    TooDeep,
    #[error("a grammar can have {MAX_RULES} alternatives of {MAX_SYMBOLS} symbols each")]
    TooMany,
}
