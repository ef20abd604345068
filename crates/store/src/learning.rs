//! The files of what a campaign has learned: its scheduler's log of decisions and prior, and its grammar.

use crate::{
    StoreError,
    folder::{self, Folder},
};
use std::{
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

pub(crate) const DECISIONS: &str = "decisions.jsonl";
pub(crate) const PRIOR: &str = "prior.json";
pub(crate) const GRAMMAR: &str = "grammar.txt";
/// A log that would pass this size loses every second decision.
pub const MAX_DECISION_BYTES: u64 = 16 << 20;

/// Where the campaign in `out` logs its decisions.
pub fn decisions_file(out: &Path) -> Result<PathBuf, StoreError> {
    Ok(folder::find(out)?.join(DECISIONS))
}

/// Where it saves its prior.
pub fn prior_file(out: &Path) -> Result<PathBuf, StoreError> {
    Ok(folder::find(out)?.join(PRIOR))
}

/// Where it saves the grammar of its inputs.
pub fn grammar_file(out: &Path) -> Result<PathBuf, StoreError> {
    Ok(folder::find(out)?.join(GRAMMAR))
}

/// Keeps a copy of a saved grammar that is about to be replaced, and returns its path.
pub fn keep_old_grammar(saved: &Path) -> Result<PathBuf, StoreError> {
    let copy = saved.with_extension("old.txt");
    std::fs::copy(saved, &copy).map_err(|cause| StoreError::writing(&copy, cause)).map(|_| copy)
}

/// Adds whole `lines` to the log. One that does not start with the line `header` is replaced.
pub(crate) fn append(folder: &Folder, header: &str, lines: &str, limit: u64) -> Result<(), StoreError> {
    let path = folder.path(DECISIONS);
    let failed = |cause| StoreError::writing(&path, cause);
    let mut file = File::options().read(true).append(true).create(true).open(&path).map_err(failed)?;
    let length = file.metadata().map_err(failed)?.len();
    let (mut first, mut last) = (vec![0; header.len()], [0]);
    let is_ours = file.read_exact(&mut first).is_ok() && first == header.as_bytes();
    let is_whole = is_ours && file.read_exact_at(&mut last, length - 1).is_ok() && last == *b"\n";
    if is_whole && length + lines.len() as u64 <= limit {
        return file.write_all(lines.as_bytes()).inspect_err(|_| drop(file.set_len(length))).map_err(failed);
    }
    let earlier = if is_ours { fs::read(&path).map_err(failed)? } else { Vec::new() };
    let whole = earlier.split_inclusive(|&byte| byte == b'\n').skip(1).filter(|line| line.ends_with(b"\n"));
    let all: Vec<&[u8]> = whole.chain(lines.split_inclusive('\n').map(str::as_bytes)).collect();
    let step = (earlier.len().max(header.len()) + lines.len()).div_ceil(limit as usize);
    let kept: Vec<&[u8]> = [header.as_bytes()].into_iter().chain(all.into_iter().step_by(step)).collect();
    folder.write(DECISIONS, &kept.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_stays_whole_and_under_its_limit() {
        let out = tempfile::tempdir().unwrap();
        let folder = Folder::claim(out.path(), false).unwrap();
        let path = decisions_file(out.path()).unwrap();
        let after =
            |header, lines| append(&folder, header, lines, 12).map(|()| fs::read_to_string(&path).unwrap()).unwrap();
        assert_eq!(after("h\n", "1\n2\n"), "h\n1\n2\n");
        assert_eq!(after("h\n", "3\n"), "h\n1\n2\n3\n");
        fs::write(&path, "h\n1\n2\n3").unwrap();
        assert_eq!(after("h\n", "4\n"), "h\n1\n2\n4\n");
        assert_eq!(after("h\n", "5\n6\n7\n"), "h\n1\n4\n6\n");
        assert_eq!(after("H\n", "8\n"), "H\n8\n");
    }
}
