//! Asks a parser of the user's what it makes of an input: a tree-sitter grammar, or any command.

mod command;
mod host;
mod library;

pub use host::{HOST_COMMAND, serve};

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// For one input.
const TIME_LIMIT: Duration = Duration::from_secs(5);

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

/// Why a parser gave no verdict. It is not to be asked again.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("gave no answer in {} s", TIME_LIMIT.as_secs())]
    Late,
    #[error("has crashed")]
    Died,
    #[error("cannot be run: {0}")]
    Unrunnable(io::Error),
}

enum Parser {
    Library(host::Host),
    Command(command::Command),
}

pub struct Judge {
    parser: Parser,
    /// How many inputs it rejected before it first accepted one. None since then.
    first_rejections: Option<usize>,
}

impl Judge {
    /// `name` is the path of a shared library, or a line for the shell. The calling thread must outlive the judge.
    pub fn open(name: &OsStr) -> Result<Self, JudgeError> {
        let (path, deadline) = (Path::new(name), Instant::now() + TIME_LIMIT);
        let parser = match library::is_meant(path) {
            true => Parser::Library(
                host::Host::start(path, || Instant::now() >= deadline)
                    .map_err(|why| JudgeError::Library(path.into(), why))?,
            ),
            false => Parser::Command(command::Command::open(name)?),
        };
        Ok(Self { parser, first_rejections: Some(0) })
    }

    /// It is also late once `should_stop`.
    pub fn judge(&mut self, input: &[u8], should_stop: impl Fn() -> bool) -> Result<Verdict, Failure> {
        let deadline = Instant::now() + TIME_LIMIT;
        let is_late = || Instant::now() >= deadline || should_stop();
        let verdict = match &mut self.parser {
            Parser::Library(host) => host.parse(input, is_late)?,
            Parser::Command(command) => {
                let status = command.run(input, is_late).map_err(Failure::Unrunnable)?.ok_or(Failure::Late)?;
                Verdict { is_accepted: status.success(), boundaries: None }
            }
        };
        self.first_rejections = self.first_rejections.filter(|_| !verdict.is_accepted).map(|count| count + 1);
        Ok(verdict)
    }

    /// A warning, if it has been asked just `count` times and has accepted nothing: a broken parser looks like a strict one.
    pub fn doubt_after(&self, count: usize) -> Option<String> {
        (count > 0 && self.first_rejections == Some(count)).then(|| {
            let words = match &self.parser {
                Parser::Command(command) => command.last_words().map(|line| format!("; it last said: {line}")),
                Parser::Library(_) => None,
            };
            format!("the parser has rejected all of {count} inputs{}", words.unwrap_or_default())
        })
    }
}
