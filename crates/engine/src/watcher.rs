//! Finds the files that another fuzzer adds to a folder.

use crate::OUR_NAME;
use std::{collections::HashMap, ffi::OsString, fs, path::PathBuf};

/// Files past this many in one folder are not seen.
const MAX_FILES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum File {
    /// Fuzzers write in place, so it may not be whole at this length.
    Fresh(u64),
    Settled,
}

pub(crate) struct Watcher {
    folder: PathBuf,
    files: HashMap<OsString, File>,
}

/// Whether a name is not that of an input, or that of one that came from us.
fn is_passed_over(name: &str) -> bool {
    let is_ours = |field: &str| {
        let seed = field.strip_prefix("orig:").unwrap_or(field).strip_prefix(OUR_NAME);
        field.strip_prefix("sync:") == Some(OUR_NAME) || seed.is_some_and(|rest| rest.starts_with('-'))
    };
    name.starts_with('.') || name == "README.txt" || name.split(',').any(is_ours)
}

impl Watcher {
    /// The folder need not exist yet.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, files: HashMap::new() }
    }

    /// The regular files that are new since the last look, and those that were new then and have grown, by name.
    pub fn look(&mut self) -> Vec<PathBuf> {
        let (mut files, mut news) = (HashMap::with_capacity(self.files.len()), Vec::new());
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten().take(MAX_FILES) {
            let name = entry.file_name();
            let before = self.files.get(&name).copied();
            let is_open = before != Some(File::Settled) && !is_passed_over(&name.to_string_lossy());
            let facts = is_open.then(|| fs::metadata(entry.path()).ok()).flatten().filter(fs::Metadata::is_file);
            let fresh = facts.map(|facts| File::Fresh(facts.len())).filter(|&now| Some(now) != before);
            news.extend(fresh.map(|_| entry.path()));
            files.insert(name, fresh.unwrap_or(File::Settled));
        }
        self.files = files;
        news.sort_unstable();
        news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_news_until_it_has_stopped_growing() {
        let folder = tempfile::tempdir().unwrap();
        let (mut watcher, path) = (Watcher::new(folder.path().into()), folder.path().join("id:000001,op:havoc"));
        for name in [".state", "README.txt", "id:000002,sync:unmaze,src:000004", "id:0,orig:unmaze-000001", "unmaze-7"]
        {
            fs::write(folder.path().join(name), "x").unwrap();
        }
        fs::create_dir(folder.path().join("inner")).unwrap();
        for (content, is_news) in [("", true), ("half", true), ("half", false), ("trimmed later", false)] {
            fs::write(&path, content).unwrap();
            assert_eq!(watcher.look(), Vec::from_iter(is_news.then(|| path.clone())), "{content}");
        }
    }
}
