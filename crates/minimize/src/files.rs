//! Finds the inputs that the user names, and writes results so that no half of one is ever seen.

use crate::MinimizeError;
use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};
use unmaze_campaign::inputs::Files;
use unmaze_case::{Case, Reproducer, earlier, side_file};

/// Which of its inputs a campaign's folder stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Folders {
    Queue,
    QueueAndFindings,
    /// The same goes for a folder that AFL++ has written.
    Findings,
}

/// The files at or under `paths`. Of a campaign, only its inputs count, and a damaged one is refused.
pub fn list_inputs(paths: &[PathBuf], folders: Folders) -> Result<Files, MinimizeError> {
    let mut files = Files::default();
    let mut add = |path: &Path| files.add(path).map_err(|cause| MinimizeError::Unreadable { path: path.into(), cause });
    for path in paths {
        let Some(root) = unmaze_store::instance_folder(path)? else {
            match if folders == Folders::Findings { afl_findings(path) } else { Vec::new() }.as_slice() {
                [] => add(path)?,
                own => own.iter().try_for_each(|folder| add(folder))?,
            }
            continue;
        };
        unmaze_store::read_status(path)?;
        let names: &[&str] = match folders {
            Folders::Queue => &["queue"],
            Folders::QueueAndFindings => &["queue", "crashes", "hangs"],
            Folders::Findings => &["crashes", "hangs"],
        };
        names
            .iter()
            .map(|name| root.join(name))
            .filter(|folder| folder.exists())
            .try_for_each(|folder| add(&folder))?;
    }
    if folders == Folders::Findings {
        let is_afl_note = |path: &Path| path.ends_with("README.txt") && path.parent().is_some_and(is_findings_folder);
        files.found.retain(|(path, _)| !is_afl_note(path));
    }
    Ok(files)
}

/// When AFL++ resumes, it adds the date to the names of these folders.
fn is_findings_folder(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    matches!(name.split('.').next(), Some("crashes" | "hangs")) && path.is_dir()
}

/// The folders of crashes and hangs, if `path` is an instance's folder or holds some.
fn afl_findings(path: &Path) -> Vec<PathBuf> {
    let children = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path());
    let instances = [path.to_owned()].into_iter().chain(children(path)).filter(|folder| folder.join("queue").is_dir());
    let mut found: Vec<_> = instances.flat_map(|it| children(&it)).filter(|it| is_findings_folder(it)).collect();
    found.sort_unstable();
    found
}

/// Refuses a path that is a campaign's folder, or lies in one.
pub fn check_is_no_campaign(out: &Path) -> Result<(), MinimizeError> {
    let absolute = std::path::absolute(out).unwrap_or_else(|_| out.into());
    // A last part that is a link is followed for a folder, and replaced for a file.
    let ways = [resolved(&absolute), resolved(absolute.parent().unwrap_or(&absolute)), absolute];
    let is_within = ways.iter().flat_map(|way| way.ancestors()).any(unmaze_store::is_instance);
    if is_within || unmaze_store::instance_folder(&ways[0])?.is_some() {
        Err(MinimizeError::InCampaign(out.into()))
    } else {
        Ok(())
    }
}

/// Where an absolute path leads through its links, once the folders that it lacks have been made.
fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |so_far, part| {
        let next = match part {
            Component::ParentDir => so_far.parent().unwrap_or(&so_far).to_owned(),
            _ => so_far.join(part),
        };
        next.canonicalize().unwrap_or(next)
    })
}

/// As [`write_whole`], with the inputs that must run before it.
pub fn write_reproducer(path: &Path, reproducer: &Reproducer) -> Result<(), MinimizeError> {
    let unwritable = |cause| MinimizeError::Unwritable { path: earlier::folder_for(path), cause };
    earlier::write(path, &reproducer.earlier).map_err(unwritable)?;
    write_whole(path, &reproducer.case)
}

/// Writes a case with its side file, and makes the folders on its way.
pub fn write_whole(path: &Path, case: &Case) -> Result<(), MinimizeError> {
    let write = || -> io::Result<()> {
        // A device or a pipe must not be replaced.
        if fs::metadata(path).is_ok_and(|facts| !facts.is_file()) {
            return fs::write(path, &case.bytes);
        }
        let folder = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut partial = tempfile::Builder::new()
            .prefix(".partial")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        partial.write_all(&case.bytes)?;
        side_file::write(path, &case.invocation)?;
        partial.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().map_err(|cause| MinimizeError::Unwritable { path: path.into(), cause })
}
