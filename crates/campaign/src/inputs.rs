//! Finds and reads the files that the user gives: seeds, inputs to replay, and dictionaries.

use crate::CampaignError;
use std::{
    collections::HashSet,
    ffi::OsStr,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};
pub use unmaze_case::read_at_most as read;
use unmaze_mutate::dictionary::{self, MAX_TOKEN_BYTES};

const MAX_DICTIONARY_BYTES: usize = 16 << 20;

/// The regular files at or under some paths.
#[derive(Default)]
pub struct Files {
    /// With their sizes.
    pub found: Vec<(PathBuf, u64)>,
    /// What was passed over, and why.
    pub warnings: Vec<String>,
    /// The files and folders that could not be looked into, with the cause. Each has a warning too.
    pub unreadable: Vec<(PathBuf, io::Error)>,
    /// Links may lead to a folder twice, or back up.
    visited: HashSet<(u64, u64)>,
}

impl Files {
    /// Keeps later searches out of a folder.
    pub(crate) fn exclude(&mut self, folder: &Path) {
        self.visited.extend(fs::metadata(folder).map(|facts| (facts.dev(), facts.ino())));
    }

    /// Adds a file, or the files at any depth in a folder, by name. Hidden folders within it, such
    /// as those of version control, are left out.
    pub fn add(&mut self, path: &Path) -> io::Result<()> {
        let facts = fs::metadata(path)?;
        if facts.is_file() {
            self.found.push((path.into(), facts.len()));
        } else if !facts.is_dir() {
            return Err(io::Error::other("it is not a regular file or a folder"));
        } else if self.visited.insert((facts.dev(), facts.ino())) {
            let mut children = fs::read_dir(path)?.map(|child| Ok(child?.path())).collect::<io::Result<Vec<_>>>()?;
            children.sort_unstable();
            let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"."));
            for child in children.iter().filter(|child| !(is_hidden(child) && child.is_dir())) {
                if let Err(cause) = self.add(child) {
                    self.warnings.push(format!("skipped {}: {cause}", child.display()));
                    self.unreadable.push((child.clone(), cause));
                }
            }
        }
        Ok(())
    }
}

/// The seeds at `paths`, the smallest first. `out` may lie among them, and is left out.
pub(crate) fn seeds(paths: &[PathBuf], out: &Path) -> Result<Files, CampaignError> {
    let mut files = Files::default();
    files.exclude(&out.join("unmaze"));
    for path in paths {
        files.add(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => CampaignError::MissingSeeds(path.clone()),
            _ => CampaignError::Unreadable { path: path.clone(), cause },
        })?;
    }
    files.found.sort_by_key(|&(_, size)| size);
    Ok(files)
}

/// The tokens of the dictionary that one `-x` names.
pub(crate) fn tokens(name: &Path) -> Result<Vec<Vec<u8>>, CampaignError> {
    let (path, level) = if name.exists() { (name, 0) } else { with_level(name).unwrap_or((name, 0)) };
    let unreadable = |path: &Path, cause: io::Error| match cause.kind() {
        io::ErrorKind::NotFound => CampaignError::MissingDictionary(name.into()),
        _ => CampaignError::Unreadable { path: path.into(), cause },
    };
    if path.is_dir() {
        let mut files = Files::default();
        files.add(path).map_err(|cause| unreadable(path, cause))?;
        let token = |(path, _): &(PathBuf, u64)| read(path, MAX_TOKEN_BYTES).map_err(|cause| unreadable(path, cause));
        return files.found.iter().map(token).collect();
    }
    let text = read(path, MAX_DICTIONARY_BYTES).map_err(|cause| unreadable(path, cause))?;
    dictionary::parse(&text, level).map_err(|cause| CampaignError::Dictionary { path: path.into(), cause })
}

fn with_level(name: &Path) -> Option<(&Path, u32)> {
    let bytes = name.as_os_str().as_bytes();
    let at = bytes.iter().rposition(|&byte| byte == b'@')?;
    Some((Path::new(OsStr::from_bytes(&bytes[..at])), str::from_utf8(&bytes[at + 1..]).ok()?.parse().ok()?))
}
