//! The inputs that a process must run before one that then fails: the files of `.earlier/NAME` in that one's folder.
//!
//! They are plain files in the order of their names, so `./harness .earlier/NAME/* NAME` shows the failure.

use crate::{Case, read_at_most};
use std::{
    fs, io,
    path::{Path, PathBuf},
};

pub const MAX_INPUTS: usize = 100_000;
const MAX_BYTES: usize = 1 << 27;

/// A case, and what its process runs before it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reproducer {
    pub earlier: Vec<Vec<u8>>,
    pub case: Case,
}

impl From<Case> for Reproducer {
    fn from(case: Case) -> Self {
        Self { earlier: Vec::new(), case }
    }
}

impl Reproducer {
    /// Reads a file of at most `limit` bytes, with all that is kept beside it.
    pub fn read(path: &Path, limit: usize) -> io::Result<Self> {
        let (case, mut left) = (Case::read(path, limit)?, MAX_BYTES);
        let read = |file: PathBuf| read_at_most(&file, left.min(limit)).inspect(|bytes| left -= bytes.len());
        let earlier = files(path).and_then(|files| files.into_iter().map(read).collect()).map_err(|cause| {
            io::Error::other(format!("its earlier inputs in {} are of no use: {cause}", folder_for(path).display()))
        })?;
        Ok(Self { earlier, case })
    }
}

pub fn folder_for(input: &Path) -> PathBuf {
    input.with_file_name(".earlier").join(input.file_name().unwrap_or_default())
}

/// Where [`write`] puts one of them.
pub fn file_for(input: &Path, number: usize) -> PathBuf {
    folder_for(input).join(format!("{number:06}"))
}

/// The files that run before the input at a path, in order.
pub fn files(input: &Path) -> io::Result<Vec<PathBuf>> {
    let folder = folder_for(input);
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder)?.take(MAX_INPUTS + 1);
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    if files.len() > MAX_INPUTS {
        return Err(io::Error::other(format!("there are more than {MAX_INPUTS}")));
    }
    files.retain(|file| file.is_file());
    files.sort_unstable();
    Ok(files)
}

/// Gives the input at a path these earlier ones, in place of any that it had.
pub fn write(input: &Path, earlier: &[Vec<u8>]) -> io::Result<()> {
    let folder = folder_for(input);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    if !earlier.is_empty() {
        fs::create_dir_all(&folder)?;
    }
    earlier.iter().enumerate().try_for_each(|(number, bytes)| fs::write(file_for(input, number), bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn earlier_inputs_come_back_in_order_and_replace_the_old() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("input");
        fs::write(&path, "last").unwrap();
        for count in [12, 2, 0] {
            let earlier: Vec<_> = (0..count).map(|number| vec![number; number.into()]).collect();
            write(&path, &earlier).unwrap();
            assert_eq!(Reproducer::read(&path, 64).unwrap().earlier, earlier);
        }
    }
}
