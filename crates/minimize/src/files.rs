//! Finds the inputs that the user names, and writes results so that no half of one is ever seen.

use crate::MinimizeError;
use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};
use unmaze_campaign::inputs::Files;
use unmaze_case::{Case, side_file};

/// Which of its inputs a campaign's folder stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Folders {
    Queue,
    QueueAndFindings,
}

/// The files at or under `paths`. Of a campaign, only its inputs count, and a damaged one is refused.
pub fn list_inputs(paths: &[PathBuf], folders: Folders) -> Result<Files, MinimizeError> {
    let mut files = Files::default();
    let mut add = |path: &Path| files.add(path).map_err(|cause| MinimizeError::Unreadable { path: path.into(), cause });
    for path in paths {
        let Some(root) = unmaze_store::instance_folder(path)? else {
            add(path)?;
            continue;
        };
        unmaze_store::read_status(path)?;
        let names = if folders == Folders::Queue { &["queue"][..] } else { &["queue", "crashes", "hangs"] };
        names
            .iter()
            .map(|name| root.join(name))
            .filter(|folder| folder.exists())
            .try_for_each(|folder| add(&folder))?;
    }
    Ok(files)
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
