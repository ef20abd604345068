//! A second copy of a campaign, on a file system that is too slow to run it on but that other machines see.
//!
//! A snapshot is a campaign's folder itself. Its files appear whole, and its database is never newer than they are.

use crate::{
    StoreError,
    database::{self, Database, fact},
    folder::{self, Folder},
    read_status,
};
use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

/// The files beside the folders that are worth a copy. A campaign makes the others again.
const FILES: [&str; 4] = ["prior.json", "grammar.txt", "plot_data", "fuzzer_stats"];
const COPIED_DATABASE: &str = ".snapshot.db";

/// It is locked while this lives.
pub struct Snapshot {
    folder: Folder,
    out: PathBuf,
}

impl Snapshot {
    /// Opens or makes the snapshot of `out` in `place`. If that has run longer than `out` has, it is first restored
    /// there, and the result says so. No input that only `out` has is lost by that. It `is_shared` if other
    /// fuzzers have folders in it.
    pub fn open(place: &Path, out: &Path, is_shared: bool) -> Result<(Self, bool), StoreError> {
        let folder = Folder::claim(place, false)?;
        if identity(place).zip(identity(out)).is_some_and(|(one, other)| one != other) {
            return Err(StoreError::OtherCampaign(out.into()));
        }
        let age = |of: &Path| read_status(of).map(|status| status.telemetry.seconds);
        let has_inputs = !folder.list(folder::QUEUE)?.is_empty();
        let is_newer = match age(out) {
            Err(StoreError::NoCampaign(_)) => has_inputs,
            own => has_inputs && age(place).unwrap_or(0.0) > own.unwrap_or(f64::MAX),
        };
        if is_newer {
            let own = Folder::claim(out, is_shared)?;
            copy_campaign(folder.root(), &folder.path(database::FILE), &own)?;
        }
        Ok((Self { folder, out: out.into() }, is_newer))
    }

    /// Copies what is new. The campaign may be running.
    pub fn update(&self) -> Result<(), StoreError> {
        let root = folder::find(&self.out)?;
        // The campaign cannot commit while its database is read, so that is done at the speed of its own disk.
        let copy = root.join(COPIED_DATABASE);
        _ = fs::remove_file(&copy);
        if let Some(database) = Database::open_existing(&root)? {
            database.with(|sql| sql.execute("VACUUM INTO ?", [copy.to_string_lossy()]))?;
        }
        let copied = copy_campaign(&root, &copy, &self.folder);
        _ = fs::remove_file(&copy);
        copied
    }
}

fn identity(out: &Path) -> Option<u64> {
    Database::open_existing(&folder::find(out).ok()?).ok()??.fact(fact::IDENTITY).ok()?
}

fn copy_campaign(root: &Path, database: &Path, to: &Folder) -> Result<(), StoreError> {
    for name in [folder::QUEUE, folder::CRASHES, folder::HANGS, crate::store::REACHED] {
        copy_new_files(&root.join(name), name, to)?;
    }
    // The journal of a killed campaign would be played back into a database that it is not of.
    _ = fs::remove_file(to.path(&format!("{}-journal", database::FILE)));
    let files = FILES.map(|name| (root.join(name), name)).into_iter().chain([(database.into(), database::FILE)]);
    files.filter(|(path, _)| path.is_file()).try_for_each(|(path, name)| copy_file(&path, name, to))
}

/// These files never change. The hidden folders come first, so that no input appears without what belongs to it.
fn copy_new_files(from: &Path, name: &str, to: &Folder) -> Result<(), StoreError> {
    let Ok(entries) = fs::read_dir(from) else { return Ok(()) };
    let mut children: Vec<_> = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    children.sort_unstable();
    fs::create_dir_all(to.path(name)).map_err(|cause| StoreError::writing(&to.path(name), cause))?;
    let present = to.list(name)?;
    children.iter().filter(|child| present.binary_search(child).is_err()).try_for_each(|child| {
        let (path, name) = (from.join(child), format!("{name}/{child}"));
        match fs::symlink_metadata(&path) {
            Ok(facts) if facts.is_dir() => copy_new_files(&path, &name, to),
            Ok(facts) if facts.is_file() && !child.starts_with('.') => copy_file(&path, &name, to),
            _ => Ok(()),
        }
    })
}

/// A snapshot must outlive its machine, so each file is on the disk before it has its name.
fn copy_file(from: &Path, name: &str, to: &Folder) -> Result<(), StoreError> {
    let mut source = File::open(from).map_err(|cause| StoreError::reading(from, cause))?;
    let (partial, path) = (to.path(folder::PARTIAL), to.path(name));
    let copied =
        File::create(&partial).and_then(|mut file| io::copy(&mut source, &mut file).and_then(|_| file.sync_data()));
    copied.and_then(|()| fs::rename(&partial, &path)).map_err(|cause| StoreError::writing(&path, cause))
}
