//! Finds the inputs that the user names, and writes results so that no half of one is ever seen.

use crate::MinimizeError;
use std::{
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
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
    let is_instance =
        |folder: &Path| unmaze_store::instance_folder(folder).map(|root| root.is_some_and(|root| root == folder));
    let absolute = std::path::absolute(out).unwrap_or_else(|_| out.into());
    let is_within = absolute.ancestors().any(|folder| is_instance(folder).unwrap_or(false));
    if is_within || unmaze_store::instance_folder(out)?.is_some() {
        Err(MinimizeError::InCampaign(out.into()))
    } else {
        Ok(())
    }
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
