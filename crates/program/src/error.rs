//! Why a file cannot be used as a program, and the cure.

use std::{io, path::PathBuf};

#[derive(Debug, thiserror::Error)]
#[error("{} {cause}", path.display())]
pub struct ProgramError {
    pub path: PathBuf,
    pub cause: Cause,
}

/// Each reads as the rest of a sentence that starts with the file's path.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("does not exist; check the path, or build it with `unmaze cc`")]
    Missing,
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("is not a file; name the executable that `unmaze cc` built")]
    NotAFile,
    #[error("is a script; name the executable that it runs, built with `unmaze cc`")]
    Script,
    #[error(
        "is a libtool wrapper script; configure with --disable-shared, or run `libtool --mode=execute unmaze ...`, \
         which names the real executable under .libs"
    )]
    LibtoolWrapper,
    #[error("is not an ELF executable; build the program with `unmaze cc`")]
    NotElf,
    #[error("is not built for x86-64, the one architecture that unmaze supports")]
    OtherArchitecture,
    #[error("is an object file; link it into an executable with `unmaze cc`")]
    ObjectFile,
    #[error("is a shared library; name an executable that uses it, built with `unmaze cc`")]
    SharedLibrary,
    #[error("was not built with `unmaze cc`; build it again with CC=unmaze-cc CXX=unmaze-c++")]
    NotInstrumented,
    #[error("has instrumented code, but was not linked with `unmaze cc`; link it with `unmaze cc` or `unmaze c++`")]
    NoRuntime,
    #[error(
        "was built by another version of unmaze (format {0}, not {expected}); build all of it again with this one",
        expected = unmaze_abi::VERSION
    )]
    OtherVersion(u32),
    #[error("is damaged ({0}); build it again")]
    Damaged(String),
    #[error("is one instrumented library too many; the limit is {}", unmaze_abi::control::MAX_MODULES)]
    TooManyModules,
}

impl Cause {
    pub(crate) fn damaged(what: impl ToString) -> Self {
        Self::Damaged(what.to_string())
    }

    pub(crate) fn of(self, path: impl Into<PathBuf>) -> ProgramError {
        ProgramError { path: path.into(), cause: self }
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::Missing } else { Self::Unreadable(error) }
    }
}

impl From<object::Error> for Cause {
    fn from(error: object::Error) -> Self {
        Self::damaged(error)
    }
}
