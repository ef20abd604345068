//! The folder `OUT/unmaze`: recognising it, locking it, and writing whole files into it.

use crate::{StoreError, database};
use std::{
    fs::{self, File, TryLockError},
    io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};
use unmaze_case::{Invocation, earlier, side_file};

pub(crate) const QUEUE: &str = "queue";
pub(crate) const CRASHES: &str = "crashes";
pub(crate) const HANGS: &str = "hangs";

const INSTANCE: &str = "unmaze";
const MARKER: &str = "format";
const MARKER_PREFIX: &str = "unmaze campaign ";
/// The version of the folder's layout. The database has one of its own.
const VERSION: u32 = 1;
const LOCK: &str = ".lock";
pub(crate) const PARTIAL: &str = ".partial";
const RESERVE: &str = ".reserve";
/// Disk space that is held back, so that a full disk still has room for what was already admitted.
const RESERVE_BYTES: i64 = 4 << 20;

/// An instance folder that this process has locked.
pub(crate) struct Folder {
    root: PathBuf,
    /// The kernel releases it however the process ends.
    _lock: File,
}

impl Folder {
    /// Locks the campaign in `out`, and makes one there if `out` is new, empty, or one that `is_shared`.
    pub fn claim(out: &Path, is_shared: bool) -> Result<Self, StoreError> {
        let root = std::path::absolute(out.join(INSTANCE)).map_err(|cause| StoreError::writing(out, cause))?;
        let is_campaign = has_marker(&root, out)?;
        if !is_campaign && !is_vacant(out, &root, is_shared) {
            return Err(StoreError::Foreign(out.into()));
        }
        let refused = |cause| StoreError::writing(out, cause);
        fs::create_dir_all(&root).map_err(refused)?;
        let lock = File::options().append(true).create(true).open(root.join(LOCK)).map_err(refused)?;
        take_lock(&lock, out)?;
        let folder = Self { root, _lock: lock };
        if !is_campaign {
            folder.write(MARKER, format!("{MARKER_PREFIX}{VERSION}\n").as_bytes())?;
        }
        for name in [QUEUE, CRASHES, HANGS] {
            fs::create_dir_all(folder.path(name)).map_err(refused)?;
        }
        Ok(folder)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Makes the file `name` appear, or change, only once it is whole.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        let (partial, path) = (self.path(PARTIAL), self.path(name));
        fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, &path)).map_err(|cause| {
            let _ = fs::remove_file(&partial);
            StoreError::writing(&path, cause)
        })
    }

    /// Writes an input. Its side file comes first, so that the input never appears without it.
    pub fn write_case(&self, name: &str, bytes: &[u8], invocation: &Invocation) -> Result<(), StoreError> {
        let path = self.path(name);
        side_file::write(&path, invocation).map_err(|cause| StoreError::writing(&side_file::path_for(&path), cause))?;
        self.write(name, bytes)
    }

    /// Writes the inputs that must run before the one that is about to get this name.
    pub fn write_earlier(&self, name: &str, inputs: &[Vec<u8>]) -> Result<(), StoreError> {
        let path = self.path(name);
        earlier::write(&path, inputs).map_err(|cause| StoreError::writing(&earlier::folder_for(&path), cause))
    }

    /// The names of the visible files in one of its folders, sorted.
    pub fn list(&self, name: &str) -> Result<Vec<String>, StoreError> {
        let path = self.path(name);
        let mut names = Vec::new();
        for entry in fs::read_dir(&path).map_err(|cause| StoreError::reading(&path, cause))? {
            let entry = entry.map_err(|cause| StoreError::reading(&path, cause))?;
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            names.extend(entry.file_name().into_string().ok().filter(|name| !is_folder && !name.starts_with('.')));
        }
        names.sort_unstable();
        Ok(names)
    }

    /// Holds some disk space back, if the file system can do that and has it.
    pub fn reserve_space(&self) {
        let Ok(file) = File::create(self.path(RESERVE)) else { return };
        // SAFETY: the descriptor is open, and the call touches no memory of ours.
        if unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, RESERVE_BYTES) } != 0 {
            self.release_space();
        }
    }

    /// Gives up the reserved space, and tells whether there was any.
    pub fn release_space(&self) -> bool {
        fs::remove_file(self.path(RESERVE)).is_ok()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.release_space();
    }
}

/// Finds the instance folder for a reader, who may also have named that folder itself.
pub(crate) fn find(out: &Path) -> Result<PathBuf, StoreError> {
    for root in possible_roots(out) {
        if has_marker(&root, out)? {
            return std::path::absolute(&root).map_err(|cause| StoreError::reading(&root, cause));
        }
    }
    Err(StoreError::NoCampaign(out.into()))
}

pub(crate) fn possible_roots(out: &Path) -> [PathBuf; 2] {
    [out.join(INSTANCE), out.into()]
}

/// Whether `root` is the folder that has a campaign's `queue/`, even if that campaign is damaged or too new.
pub fn is_instance(root: &Path) -> bool {
    matches!(has_marker(root, root), Ok(true) | Err(StoreError::TooNew(_)))
        || (root.join(database::FILE).is_file() && root.join(QUEUE).is_dir())
}

pub(crate) fn is_locked(root: &Path) -> bool {
    File::open(root.join(LOCK)).is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub(crate) fn take_lock(lock: &File, out: &Path) -> Result<(), StoreError> {
    // A reader holds the lock for a moment, and so does a campaign that was just killed.
    for _ in 0..25 {
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(10)),
            // Some network file systems have no locks. A campaign must still run there.
            Ok(()) | Err(TryLockError::Error(_)) => return Ok(()),
        }
    }
    Err(StoreError::InUse(out.into()))
}

fn has_marker(root: &Path, out: &Path) -> Result<bool, StoreError> {
    let path = root.join(MARKER);
    let text = match path.is_file().then(|| fs::read_to_string(&path)) {
        Some(Ok(text)) => text,
        Some(Err(cause)) if cause.kind() == io::ErrorKind::PermissionDenied => {
            return Err(StoreError::reading(&path, cause));
        }
        _ => return Ok(false),
    };
    match text.strip_prefix(MARKER_PREFIX).and_then(|version| version.trim().parse::<u32>().ok()) {
        Some(version) if version > VERSION => Err(StoreError::TooNew(out.into())),
        version => Ok(version.is_some()),
    }
}

/// Whether `out` holds nothing, or only an exploration and what a campaign leaves that is killed before it has a marker.
fn is_vacant(out: &Path, root: &Path, is_shared: bool) -> bool {
    let holds_only = |folder: &Path, is_expected: &dyn Fn(&str) -> bool| match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().all(|entry| entry.file_name().to_str().is_some_and(is_expected)),
        Err(_) => !folder.exists() || folder.is_dir(),
    };
    let is_ours = |name: &str| [INSTANCE, "lost+found", "explore"].contains(&name) || name.ends_with(".ktest");
    (is_shared && out.is_dir() || holds_only(out, &is_ours))
        && holds_only(root, &|name| [LOCK, PARTIAL].contains(&name))
}
