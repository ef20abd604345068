//! The folder that holds what this build of unmaze unpacks or compiles once.

use crate::ToolchainError;
use std::{
    env,
    fs::{self, DirBuilder, Permissions},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    time::Duration,
};

const FOLDER_PREFIX: &str = "kit-";
/// Other builds' folders are removed at this age. One that is still in use fills its folder again.
const KEPT_FOR: Duration = Duration::from_secs(30 * 86400);

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// Opens the user's cache, or a private temporary folder if that cannot be written.
    pub fn open() -> Result<Self, ToolchainError> {
        let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        if let Some(cache) = home.and_then(|home| Self::open_in(&home.join("unmaze")).ok()) {
            return Ok(cache);
        }
        // SAFETY: `geteuid` has no preconditions.
        let user = unsafe { libc::geteuid() };
        let path = env::temp_dir().join(format!("unmaze-{user}"));
        make_private(&path, user)
            .and_then(|()| Self::open_in(&path))
            .map_err(|error| ToolchainError::CannotCache { path, error })
    }

    fn open_in(root: &Path) -> io::Result<Self> {
        let folder = root.join(format!("{FOLDER_PREFIX}{}", env!("UNMAZE_KIT_HASH")));
        if !folder.is_dir() {
            fs::create_dir_all(&folder)?;
            remove_old_folders(root);
        }
        let name = std::ffi::CString::new(folder.as_os_str().as_bytes())?;
        // SAFETY: `name` ends in a NUL and outlives the call.
        if unsafe { libc::access(name.as_ptr(), libc::W_OK) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { folder })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The path of a file with `content`, which is written if need be. It appears whole, by rename.
    pub fn file(&self, name: &str, content: &[u8]) -> Result<PathBuf, ToolchainError> {
        let path = self.folder.join(name);
        if fs::metadata(&path).is_ok_and(|found| found.len() == content.len() as u64) {
            return Ok(path);
        }
        let write = || {
            let mut file =
                tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(&self.folder)?;
            file.write_all(content)?;
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|error| self.failure(error))?;
        Ok(path)
    }

    pub fn failure(&self, error: io::Error) -> ToolchainError {
        ToolchainError::CannotCache { path: self.folder.clone(), error }
    }
}

/// Clang loads code from here, so in a shared place nobody else may have made the folder.
fn make_private(folder: &Path, user: u32) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    if found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0 {
        return Ok(());
    }
    Err(io::Error::other("other users can change it"))
}

fn remove_old_folders(root: &Path) {
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        if entry.file_name().as_bytes().starts_with(FOLDER_PREFIX.as_bytes()) && age.is_some_and(|age| age > KEPT_FOR) {
            // It only takes up room, so a failure is no reason to stop a build.
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
