//! Asks a parser of the user's what it makes of an input: a tree-sitter grammar, or any command.

mod command;
mod library;

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// For one input.
pub const TIME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum JudgeError {
    #[error("{0} is no tree-sitter grammar, since {1}; build one with `cc -shared -fPIC -Isrc src/*.c -o NAME.so`")]
    Library(PathBuf, String),
    #[error("cannot run the parser `{0}`: {1}")]
    Start(String, io::Error),
    #[error("the shell cannot run the parser `{0}`; give --parser a command, or a tree-sitter grammar's library")]
    NotFound(String),
}

pub struct Verdict {
    pub is_accepted: bool,
    /// The offsets at which the nodes of its tree begin or end. A command tells none.
    pub boundaries: Option<BTreeSet<usize>>,
}

enum Parser {
    Library(library::Library),
    Command(command::Command),
}

pub struct Judge(Parser);

impl Judge {
    /// `name` is the path of a shared library, or a line for the shell.
    pub fn open(name: &OsStr) -> Result<Self, JudgeError> {
        let path = Path::new(name);
        Ok(Self(match library::is_meant(path) {
            true => Parser::Library(library::Library::open(path).map_err(|why| JudgeError::Library(path.into(), why))?),
            false => Parser::Command(command::Command::open(name)?),
        }))
    }

    /// None if the parser gives no answer within the limit, or before `should_stop`.
    pub fn judge(&mut self, input: &[u8], should_stop: impl Fn() -> bool) -> Option<Verdict> {
        let deadline = Instant::now() + TIME_LIMIT;
        let is_late = || Instant::now() >= deadline || should_stop();
        match &mut self.0 {
            Parser::Library(library) => library.parse(input, is_late),
            Parser::Command(command) => {
                Some(Verdict { is_accepted: command.run(input, is_late).ok()??.success(), boundaries: None })
            }
        }
    }
}
