//! The program to explore.

use crate::{FrontendError, Native, binary, models, sources, tools::Tools};
use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    time::Instant,
};
use unmaze_ir::Module;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// With the flags for their compiler.
    Sources { files: Vec<PathBuf>, flags: Vec<OsString> },
    /// One that `unmaze cc` has built.
    Binary(PathBuf),
}

/// Whether a file has the extension of a source file, and is no executable.
fn is_source(path: &Path) -> io::Result<bool> {
    // Opening a FIFO would block, so look first.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut start = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut start)?;
    Ok(sources::is_source(path) && start != b"\x7fELF")
}

impl Subject {
    pub fn of(paths: &[PathBuf], flags: Vec<OsString>) -> Result<Self, FrontendError> {
        for path in paths {
            match is_source(path).map_err(|error| FrontendError::Unreadable { path: path.clone(), error })? {
                true => {}
                false if paths.len() > 1 => return Err(FrontendError::NotSource(path.clone())),
                false if !flags.is_empty() => return Err(FrontendError::FlagsForBinary(path.clone())),
                false => return Ok(Self::Binary(path.clone())),
            }
        }
        if paths.is_empty() { Err(FrontendError::NoSubject) } else { Ok(Self::Sources { files: paths.into(), flags }) }
    }

    /// The sources that a compiler's command line names, if it starts with one. All its other words are flags.
    pub fn of_sources(words: &[OsString]) -> Option<Self> {
        let count = words.iter().take_while(|word| is_source(word.as_ref()).unwrap_or(false)).count();
        let (files, flags) = words.split_at(count);
        (count > 0).then(|| Self::Sources { files: files.iter().map(PathBuf::from).collect(), flags: flags.into() })
    }

    /// One linked, verified module, with just the models that it needs, and a digest of what it is without them.
    pub fn load(
        &self,
        is_builtin: &dyn Fn(&str) -> bool,
        deadline: Option<Instant>,
    ) -> Result<(Module, [u8; 32]), FrontendError> {
        let tools = Tools::new(deadline)?;
        let mut linker = match self {
            Self::Sources { files, flags } => sources::link(&tools, files, flags)?,
            Self::Binary(path) => binary::link(&tools, path)?,
        };
        let digest = blake3::hash(&unmaze_ir::encode(std::slice::from_ref(linker.module())));
        models::add(&tools, &mut linker, is_builtin)?;
        let module = linker.finish();
        unmaze_ir::verify(&module)?;
        Ok((module, digest.into()))
    }

    /// Nothing is built until it is needed.
    pub fn native(&self) -> Native {
        Native::new(self.clone())
    }
}
