//! The list of a folder's files with their SHA-256, as `sha256sum` writes and checks it.

use crate::digest;
use anyhow::{Context, Result};
use std::{
    collections::BTreeMap,
    path::{Component, Path},
};

#[derive(Default)]
pub(crate) struct Seal {
    digests: BTreeMap<String, String>,
}

impl Seal {
    pub fn parse(text: &str) -> Result<Self> {
        let entry = |line: &str| {
            let (digest, name) = line.split_once("  ")?;
            let stays_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
            (digest.len() == 64 && stays_inside).then(|| (name.to_owned(), digest.to_owned()))
        };
        let entries = text.lines().enumerate().map(|(index, line)| {
            entry(line).with_context(|| format!("line {} of the seal is not a digest and a name", index + 1))
        });
        Ok(Self { digests: entries.collect::<Result<_>>()? })
    }

    pub fn text(&self) -> String {
        self.digests.iter().map(|(name, digest)| format!("{digest}  {name}\n")).collect()
    }

    /// The one number that stands for all the files.
    pub fn digest(&self) -> String {
        digest::of_bytes(self.text().as_bytes())
    }

    pub fn add(&mut self, name: String, digest: String) {
        self.digests.insert(name, digest);
    }

    pub fn has(&self, name: &str) -> bool {
        self.digests.contains_key(name)
    }

    /// A sentence for each file under `root` that is not as it was sealed.
    pub fn changes(&self, root: &Path) -> Vec<String> {
        let change = |(name, sealed): (&String, &String)| {
            let path = root.join(name);
            match path.is_file().then(|| digest::of_file(&path)) {
                None => Some(format!("{name} is missing")),
                Some(Ok(found)) => (found != *sealed).then(|| format!("{name} has changed")),
                Some(Err(error)) => Some(format!("{error:#}")),
            }
        };
        self.digests.iter().filter_map(change).collect()
    }
}
