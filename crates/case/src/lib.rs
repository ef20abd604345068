//! A test case: the bytes that a program gets, and the arguments and environment that go with them.
//!
//! On disk the bytes are a file, and the rest is a side file that only cases with some have.

pub mod earlier;
mod invocation;
pub mod side_file;
pub mod text;

pub use earlier::Reproducer;
pub use invocation::{Invocation, Word, may_vary};
pub use unmaze_abi::invocation::Place;

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Case {
    pub bytes: Vec<u8>,
    pub invocation: Invocation,
}

impl Case {
    /// Reads a file of at most `limit` bytes, and its side file if it has one.
    pub fn read(path: &Path, limit: usize) -> io::Result<Self> {
        Ok(Self { bytes: read_at_most(path, limit)?, invocation: side_file::read(path)? })
    }

    /// Writes a file, and before it a side file if it needs one.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        side_file::write(path, &self.invocation).and_then(|()| fs::write(path, &self.bytes))
    }
}

/// Reads a whole file, unless it has more than `limit` bytes.
pub fn read_at_most(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(too_large(limit));
    }
    Ok(bytes)
}

pub fn too_large(limit: usize) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over the limit of {limit} bytes"))
}
