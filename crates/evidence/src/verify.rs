//! Checks an experiment's folder against its seal, and its tables against its raw data.

use crate::{
    ExperimentFile, Summary,
    archive::{self, Archive},
    files,
    results::TABLE_FILES,
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::{fs, path::Path};

#[derive(Default, Serialize)]
pub struct Verification {
    /// A sentence for each. There are none if all is as it was written.
    pub changes: Vec<String>,
    /// Absent if the raw data has changed.
    pub seal: Option<String>,
    pub runs: usize,
    /// The tables that were made again and compared. An experiment that was killed has none.
    pub tables: usize,
}

/// Writes nothing. If `file` is given, it must be the one that the experiment was run from.
pub fn verify(out: &Path, file: Option<&ExperimentFile>) -> Result<Verification> {
    ensure!(archive::is_started(out)?, "{} holds no experiment", out.display());
    let _lock = archive::lock(out)?;
    let archive = match Archive::open(out) {
        Ok(archive) => archive,
        Err(changes) => return Ok(Verification { changes, ..Verification::default() }),
    };
    let mut found =
        Verification { seal: Some(archive.seal.digest()), runs: archive.records.len(), ..Verification::default() };
    if let Some(file) = file
        && fs::read(out.join(archive::EXPERIMENT))? != file.text.as_bytes()
    {
        found.changes.push(format!("{} differs from the experiment file that was named", archive::EXPERIMENT));
    }

    let summary = Summary::of(&archive.manifest, &archive.records, archive.seal.digest());
    if summary.is_complete() || TABLE_FILES.iter().any(|name| out.join(name).exists()) {
        for (name, text) in summary.files()? {
            match out.join(name).is_file().then(|| fs::read(out.join(name))).transpose()? {
                Some(stored) if stored == text.as_bytes() => {}
                Some(_) => found.changes.push(format!("{name} is not what the raw data gives")),
                None => found.changes.push(format!("{name} is missing")),
            }
            found.tables += 1;
        }
    }

    for entry in fs::read_dir(out)?.flatten().filter(|it| it.file_name() != archive::WORK && !files::is_hidden(it)) {
        for path in files::visible_files(&entry.path())? {
            let name = path.strip_prefix(out)?.to_string_lossy();
            if !archive.seal.has(&name) && name != archive::SEAL && !TABLE_FILES.contains(&&*name) {
                found.changes.push(format!("{name} is not in the seal"));
            }
        }
    }
    Ok(found)
}
