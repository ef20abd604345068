//! Copies of a program and of its instrumented libraries, which no rebuild can change.
//!
//! A copy is a file with no name in its original's folder. So `$ORIGIN` and the folder of `/proc/self/exe` stay what
//! they were, and no copy outlives us. It is reached through a link in a temporary folder to its descriptor, which
//! has the same number here and in the target.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File, Permissions},
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::{
            ffi::OsStrExt,
            fs::{PermissionsExt, symlink},
        },
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::SystemTime,
};
use tempfile::TempDir;

/// Above the descriptors that a server is given.
const FIRST_DESCRIPTOR: i32 = 256;
/// A library may look for files beside itself, so this many of those are linked beside its copy.
const MOST_NEIGHBOURS: usize = 4096;
const SEARCH_PATH: &str = "LD_LIBRARY_PATH";

pub(crate) struct PrivateCopy {
    folder: TempDir,
    pub executable: PathBuf,
    /// Each link to a copy, with its original.
    links: Vec<(PathBuf, PathBuf)>,
    descriptors: Vec<OwnedFd>,
    /// The variable that leads the loader to the libraries' copies.
    pub search_path: Option<(&'static str, OsString)>,
    stamp: Option<(u64, SystemTime)>,
}

fn stamp_of(path: &Path) -> Option<(u64, SystemTime)> {
    fs::metadata(path).and_then(|facts| Ok((facts.len(), facts.modified()?))).ok()
}

impl PrivateCopy {
    /// `is_wanted` chooses among the libraries that the program is linked with. A static program has none.
    pub fn of(program: &Path, is_wanted: Option<fn(&Path) -> bool>) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("unmaze-").tempdir()?;
        let executable = folder.path().join("program").join(program.file_name().unwrap_or_default());
        let (links, descriptors, search_path) = Default::default();
        let mut this = Self { folder, executable, links, descriptors, search_path, stamp: stamp_of(program) };
        this.add(program, this.executable.clone(), libc::F_DUPFD_CLOEXEC)?;
        if let Some(is_wanted) = is_wanted {
            this.add_libraries(is_wanted)?;
        }
        Ok(this)
    }

    fn add(&mut self, original: &Path, link: PathBuf, duplication: i32) -> io::Result<()> {
        // Where we cannot write, the file is only held open, which is enough if a rebuild replaces it.
        let file = nameless_copy(&original.canonicalize()?).or_else(|_| File::open(original))?;
        // SAFETY: a plain call on an open descriptor.
        let descriptor = unsafe { libc::fcntl(file.as_raw_fd(), duplication, FIRST_DESCRIPTOR) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and ours alone.
        self.descriptors.push(unsafe { OwnedFd::from_raw_fd(descriptor) });
        link.parent().map_or(Ok(()), fs::create_dir_all)?;
        symlink(format!("/proc/self/fd/{descriptor}"), &link)?;
        self.links.push((link, original.into()));
        Ok(())
    }

    fn add_libraries(&mut self, is_wanted: fn(&Path) -> bool) -> io::Result<()> {
        let (before, mut homes) = (self.libraries()?, Vec::new());
        for library in before.iter().filter(|library| is_wanted(library)) {
            let (Some(home), Some(name)) = (library.parent(), library.file_name()) else { continue };
            let number = homes.iter().position(|known| *known == home).unwrap_or(homes.len());
            homes.extend((number == homes.len()).then_some(home));
            self.add(library, self.mirror(number).join(name), libc::F_DUPFD)?;
        }
        if homes.is_empty() {
            return Ok(());
        }
        for (number, home) in homes.iter().enumerate() {
            for neighbour in fs::read_dir(std::path::absolute(home)?)?.flatten().take(MOST_NEIGHBOURS) {
                // The names of the copies are taken.
                _ = symlink(neighbour.path(), self.mirror(number).join(neighbour.file_name()));
            }
        }
        let given = env::var_os(SEARCH_PATH).filter(|given| !given.is_empty());
        let folders = (0..homes.len()).map(|number| self.mirror(number)).chain(given.iter().flat_map(env::split_paths));
        self.search_path = env::join_paths(folders).ok().map(|folders| (SEARCH_PATH, folders));
        // The originals serve if the loader would now find other libraries, or miss some.
        let real = |path: &PathBuf| self.original_of(path).canonicalize().ok();
        if !self.libraries()?.iter().map(real).eq(before.iter().map(real)) {
            self.search_path = None;
        }
        Ok(())
    }

    fn mirror(&self, number: usize) -> PathBuf {
        self.folder.path().join(number.to_string())
    }

    fn libraries(&self) -> io::Result<Vec<PathBuf>> {
        libraries_of(Command::new(&self.executable).envs(self.search_path.clone()))
    }

    /// The user's file that a path stands for.
    pub fn original_of<'a>(&'a self, path: &'a Path) -> &'a Path {
        self.links.iter().find(|(link, _)| link == path).map_or(path, |(_, original)| original)
    }

    /// Whether `program` is still what was copied.
    pub fn is_current(&self, program: &Path) -> bool {
        stamp_of(program) == self.stamp
    }
}

/// It is open only for reading, since a file that can be written cannot be run.
fn nameless_copy(original: &Path) -> io::Result<File> {
    let mut copy = tempfile::tempfile_in(original.parent().unwrap_or(original))?;
    io::copy(&mut File::open(original)?, &mut copy)?;
    copy.set_permissions(Permissions::from_mode(fs::metadata(original)?.permissions().mode() & 0o777 | 0o400))?;
    File::open(format!("/proc/self/fd/{}", copy.as_raw_fd()))
}

/// What the loader finds by a search, for a program that is linked dynamically. It runs no code of the program.
pub fn libraries_of(program: &mut Command) -> io::Result<Vec<PathBuf>> {
    program.env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null());
    let path_in = |line: &[u8]| {
        let found = &line[line.windows(4).position(|arrow| arrow == b" => ")? + 4..];
        Some(OsStr::from_bytes(&found[..found.windows(4).rposition(|address| address == b" (0x")?]).into())
    };
    Ok(program.output()?.stdout.split(|&byte| byte == b'\n').filter_map(path_in).collect())
}
