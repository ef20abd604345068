//! Finding, listing and writing files.

use anyhow::{Context, Result, ensure};
use std::{
    env, fs,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

/// Deeper than any corpus or source tree, and so a loop of links.
const MAX_DEPTH: usize = 32;

/// `path` if it is a file, and else the visible files below it, sorted.
pub(crate) fn visible_files(path: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    gather(path, MAX_DEPTH, &mut found)?;
    found.sort();
    Ok(found)
}

fn gather(path: &Path, depth_left: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    let unreadable = || format!("cannot read {}", path.display());
    let kind = fs::metadata(path).with_context(unreadable)?;
    if kind.is_file() {
        found.push(path.into());
    } else if kind.is_dir() {
        ensure!(depth_left > 0, "{} is more than {MAX_DEPTH} folders deep", path.display());
        for entry in fs::read_dir(path).with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?;
            if !is_hidden(&entry) {
                gather(&entry.path(), depth_left - 1, found)?;
            }
        }
    }
    Ok(())
}

pub(crate) fn is_hidden(entry: &fs::DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// The program that `word` names: a path from `here`, or a bare name on PATH.
pub(crate) fn find_program(word: &str, here: &Path) -> Result<PathBuf> {
    if word.contains('/') {
        let path: PathBuf = here.join(word).components().collect();
        ensure!(path.is_file(), "there is no program {}", path.display());
        return Ok(path);
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&folders).map(|folder| folder.join(word)).find(|path| path.is_file());
    let found =
        found.with_context(|| format!("`{word}` is not on PATH; for a file beside the experiment, write ./{word}"))?;
    Ok(std::path::absolute(found)?)
}

/// Makes `path` appear, or change, only once it is whole.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let partial = path.with_file_name(PARTIAL);
    fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, path)).with_context(|| unwritable(path))
}

/// What [`write_whole`] leaves when it is killed.
pub(crate) const PARTIAL: &str = ".partial";

/// Makes an empty folder, in place of any that is there.
pub(crate) fn fresh_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::create_dir_all(path),
    }
    .with_context(|| unwritable(path))
}

pub(crate) fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// The last `most` bytes of a log, or nothing if it cannot be read.
pub(crate) fn tail(log: &Path, most: u64) -> String {
    let read = || -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (fs::File::open(log)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
        file.take(most).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    String::from_utf8_lossy(&read().unwrap_or_default()).into()
}
