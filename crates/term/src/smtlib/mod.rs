//! SMT-LIB 2, in and out.

mod expression;
mod floats;
mod operators;
mod script;
mod tokens;
mod write;

pub use script::{Check, Script};
pub use write::Formula;

/// The longest script that is read, in bytes.
pub const MAX_SCRIPT_BYTES: usize = 64 << 20;

/// The most parentheses that may be open at once.
pub const MAX_NESTING: usize = 1 << 20;

/// The attribute that gives constants the values to start from. Other tools ignore it.
const STARTING_VALUES: &str = ":starting-values";

/// Why a script was refused.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ScriptError {
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sort {
    Bool,
    Bits,
    Float,
}

/// A term, and how SMT-LIB sees it.
#[derive(Clone, Copy)]
struct Value {
    term: crate::Term,
    sort: Sort,
}
