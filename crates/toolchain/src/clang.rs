//! Finds the clang that the plugin was built for.

use crate::{Cache, ToolchainError};
use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// The environment variable that names another clang.
pub const CLANG_VARIABLE: &str = "UNMAZE_CLANG";
pub(crate) const MAJOR_VERSION: u32 = 22;

pub struct Clang {
    pub path: PathBuf,
}

impl Clang {
    /// Takes the one that [`CLANG_VARIABLE`] names, or else `clang-22`, or else `clang`.
    pub fn find(cache: &Cache) -> Result<Self, ToolchainError> {
        let path = match env::var_os(CLANG_VARIABLE).filter(|name| !name.is_empty()) {
            Some(name) => find_on_path(name.as_ref()).ok_or(ToolchainError::NoSuchClang(name.into()))?,
            None => [&format!("clang-{MAJOR_VERSION}"), "clang"]
                .iter()
                .find_map(|name| find_on_path(name.as_ref()))
                .ok_or(ToolchainError::NoClang)?,
        };
        let clang = Self { path };
        // Asking for the version takes as long as a small compilation, so a good answer is kept.
        let approval = format!("clang-{:016x}.ok", clang.identity());
        if !cache.folder().join(&approval).exists() {
            clang.check_version()?;
            cache.file(&approval, b"")?;
        }
        Ok(clang)
    }

    /// Changes when the executable is replaced.
    pub fn identity(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let file = fs::metadata(&self.path).ok().map(|found| (found.len(), found.mtime(), found.mtime_nsec()));
        (&self.path, file).hash(&mut hasher);
        hasher.finish()
    }

    /// The first line that `--version` prints.
    pub fn version(&self) -> Result<String, ToolchainError> {
        let output = Command::new(&self.path).arg("--version").stdin(Stdio::null()).output();
        let output = output.map_err(|error| self.failure(error))?;
        Ok(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().into())
    }

    fn check_version(&self) -> Result<(), ToolchainError> {
        let version = self.version()?;
        let found = match version.split_once("clang version ").and_then(|(_, rest)| rest.split('.').next()) {
            Some(major) if major.parse() == Ok(MAJOR_VERSION) => return Ok(()),
            Some(major) => format!("clang {major}"),
            None => "not clang".into(),
        };
        Err(ToolchainError::WrongClang { path: self.path.clone(), found })
    }

    pub fn failure(&self, error: std::io::Error) -> ToolchainError {
        ToolchainError::CannotRun { path: self.path.clone(), error }
    }
}

/// The executable that a shell would run for `name`, unless that is this one under another name.
pub fn find_on_path(name: &Path) -> Option<PathBuf> {
    let identity = |found: &fs::Metadata| (found.dev(), found.ino());
    let own = env::current_exe().and_then(fs::metadata).ok().as_ref().map(identity);
    let is_usable = |path: &PathBuf| {
        fs::metadata(path)
            .is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0 && Some(identity(&found)) != own)
    };
    if name.components().count() > 1 {
        return Some(name.into()).filter(is_usable);
    }
    let folders = env::var_os("PATH").unwrap_or("/usr/bin:/bin".into());
    env::split_paths(&folders).map(|folder| Path::new(".").join(folder).join(name)).find(is_usable)
}
