//! What it takes to explore one function by itself: the shapes of its input, from debug types and the
//! user's rules; its object graphs as text; and C harnesses that build them.

mod assumptions;
mod debug;
mod harness;
mod lengths;
mod plan;
mod rules;
mod shaping;
mod text;

pub use assumptions::Assumptions;
pub use plan::Plan;
pub use rules::Rules;

/// The most bytes of a file of rules or of a graph.
pub const MAX_TEXT_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum EntryError {
    #[error("the program has no function `{name}`{}", nearest.as_ref().map_or(String::new(), |other| format!("; did you mean `{other}`?")))]
    NoFunction { name: String, nearest: Option<String> },
    #[error("the debug information has no types for `{0}`; build the program with -g, or name its source files")]
    NoTypes(String),
    #[error(
        "the parameters of `{0}` are not those of its source, since the optimiser has changed them; name its source files"
    )]
    OtherParameters(String),
    #[error("the debug information cannot be read: {0}")]
    Unreadable(String),
    /// In a file of the user's.
    #[error("line {line}: {message}")]
    Wrong { line: usize, message: String },
}

/// An error at that byte of `text`.
fn wrong(text: &str, at: usize, message: impl Into<String>) -> EntryError {
    let line = 1 + text.bytes().take(at).filter(|&byte| byte == b'\n').count();
    EntryError::Wrong { line, message: message.into() }
}

fn parse_toml<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, EntryError> {
    toml::from_str(text).map_err(|error| wrong(text, error.span().map_or(0, |span| span.start), error.message()))
}

fn check_format(text: &str, format: Option<&toml::Spanned<u64>>) -> Result<(), EntryError> {
    match format {
        Some(format) if *format.get_ref() != 1 => {
            Err(wrong(text, format.span().start, "this version of unmaze reads format 1"))
        }
        _ => Ok(()),
    }
}
