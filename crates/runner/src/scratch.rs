//! The folder that holds a runner's input, and whatever a confined program writes.

use crate::RunnerError;
use std::{
    collections::HashSet,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

/// The memory file system that most systems have, where writing an input costs least.
const FAST_FOLDER: &str = "/dev/shm";

pub struct Scratch {
    folder: TempDir,
    pub input: PathBuf,
    /// Whether it has had no server but confined ones.
    pub is_confined: bool,
    /// What the program's start-up made, which each of its runs may need.
    kept: HashSet<PathBuf>,
}

impl Scratch {
    pub fn new(is_confined: bool, input_name: &str) -> Result<Self, RunnerError> {
        let mut builder = tempfile::Builder::new();
        let builder = builder.prefix("unmaze-");
        // A confined program writes its own files there too, which must not fill memory.
        let fast = (!is_confined).then(|| builder.tempdir_in(FAST_FOLDER).ok()).flatten();
        let folder = fast.map_or_else(|| builder.tempdir(), Ok);
        let folder = folder.map_err(RunnerError::system("make a temporary folder for inputs"))?;
        Ok(Self { input: folder.path().join(input_name), folder, is_confined, kept: HashSet::new() })
    }

    /// Removes also what the last start-up made, before another.
    pub fn reset(&mut self) {
        self.kept.clear();
        self.tidy();
    }

    /// Spares what it holds now, until the next [`Self::reset`].
    pub fn keep_contents(&mut self) {
        self.kept = self.strays().into_iter().collect();
    }

    /// Removes what runs have left, and tells whether there was any. What will not go is left.
    pub fn tidy(&self) -> bool {
        let mut strays = self.strays();
        // The server can replace anything else that it finds in the input's place.
        if is_folder(&self.input) && is_folder(self.folder.path()) {
            strays.push(self.input.clone());
        }
        strays.iter().for_each(|path| remove(path));
        !strays.is_empty()
    }

    /// An unconfined program has no business here, and could have put a link in the folder's place.
    fn strays(&self) -> Vec<PathBuf> {
        if !self.is_confined {
            return Vec::new();
        }
        children(self.folder.path()).filter(|path| *path != self.input && !self.kept.contains(path)).collect()
    }
}

/// A link to a folder is none.
fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|facts| facts.is_dir())
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
}

fn remove(path: &Path) {
    if !is_folder(path) {
        _ = fs::remove_file(path);
    } else if fs::remove_dir_all(path).is_err() {
        // Programs that unpack archives make folders that even their owner may not change.
        let mut pending = vec![path.to_owned()];
        while let Some(folder) = pending.pop() {
            _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
            pending.extend(children(&folder).filter(|child| is_folder(child)));
        }
        _ = fs::remove_dir_all(path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_runs_leave_goes_and_what_start_up_made_stays() {
        let (mut scratch, outside) = (Scratch::new(true, "input").unwrap(), tempfile::tempdir().unwrap());
        let [early, late, link] = ["early", "late", "link"].map(|name| scratch.input.with_file_name(name));
        let precious = outside.path().join("precious");
        [&early, &precious, &scratch.input].into_iter().for_each(|path| fs::write(path, "x").unwrap());
        scratch.keep_contents();
        assert!(!scratch.tidy());

        fs::create_dir_all(late.join("inner")).unwrap();
        fs::set_permissions(&late, Permissions::from_mode(0o500)).unwrap();
        std::os::unix::fs::symlink(outside.path(), &link).unwrap();
        assert!(scratch.tidy());
        assert!(!late.exists() && !link.exists() && early.exists() && precious.exists() && scratch.input.exists());
        scratch.reset();
        assert!(!early.exists());
    }

    #[test]
    fn a_folder_in_the_place_of_the_input_goes_without_confinement_too() {
        let scratch = Scratch::new(false, "input").unwrap();
        fs::create_dir_all(scratch.input.join("inner")).unwrap();
        assert!(scratch.tidy() && !scratch.input.exists());
    }
}
