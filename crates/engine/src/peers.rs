//! The fuzzers that share an output folder with us, each as an AFL++ instance folder.

use crate::{OUR_NAME, watcher::Watcher};
use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

/// Later ones are not seen.
const MAX_PEERS: usize = 4096;

pub struct Peers {
    out: PathBuf,
    watchers: BTreeMap<OsString, [Watcher; 2]>,
}

impl Peers {
    pub fn new(out: &Path) -> Self {
        Self { out: out.into(), watchers: BTreeMap::new() }
    }

    /// How many have been seen.
    pub fn count(&self) -> usize {
        self.watchers.len()
    }

    /// The inputs and crashes that are new since the last look, but for those that a peer has from us.
    pub fn look(&mut self) -> Vec<PathBuf> {
        for entry in fs::read_dir(&self.out).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            let is_new =
                name != OUR_NAME && !name.as_encoded_bytes().starts_with(b".") && !self.watchers.contains_key(&name);
            if is_new && self.watchers.len() < MAX_PEERS && path.join("queue").is_dir() {
                self.watchers.insert(name, ["queue", "crashes"].map(|folder| Watcher::new(path.join(folder))));
            }
        }
        self.watchers.values_mut().flatten().flat_map(Watcher::look).collect()
    }
}
