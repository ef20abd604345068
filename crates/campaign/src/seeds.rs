//! The seeds that the user gives: files, and the members of archives.

use crate::{CampaignError, archive::Archive, inputs};
use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};
use unmaze_case::Case;

/// What the name of an archive of seeds ends in. Any other zip file is one seed, as for a program that reads those.
pub const ARCHIVE_ENDING: &str = "_seed_corpus.zip";

#[derive(Clone)]
pub struct Seed(Place);

#[derive(Clone)]
enum Place {
    File(PathBuf),
    Member(Arc<Archive>, usize),
}

pub struct Seeds {
    /// The smallest is the first.
    pub found: Vec<Seed>,
    /// What was passed over, and why.
    pub warnings: Vec<String>,
}

impl Seeds {
    /// Those at `paths`. The campaign in `out` may lie among them, and is left out.
    pub fn find(paths: &[PathBuf], out: &Path) -> Result<Self, CampaignError> {
        let ends_in = |path: &Path, ending: &str| {
            path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()) && path.is_file()
        };
        let (archives, others): (Vec<_>, Vec<_>) =
            paths.iter().cloned().partition(|path| ends_in(path, ARCHIVE_ENDING));
        let mut files = inputs::seeds(&others, out)?;
        files.warnings.extend(others.iter().filter(|path| ends_in(path, ".zip")).map(|path| {
            format!("{} is taken as one seed; only a name that ends in {ARCHIVE_ENDING} is unpacked", path.display())
        }));
        let mut found: Vec<_> = files.found.into_iter().map(|(path, size)| (Seed::from(path), size)).collect();
        for path in archives {
            let archive = Arc::new(Archive::open(&path).map_err(|cause| CampaignError::Archive { path, cause })?);
            let sizes = archive.members.iter().map(|member| member.size()).enumerate();
            found.extend(sizes.map(|(index, size)| (Seed(Place::Member(archive.clone(), index)), size)));
        }
        found.sort_by_key(|&(_, size)| size);
        Ok(Self { found: found.into_iter().map(|(seed, _)| seed).collect(), warnings: files.warnings })
    }
}

impl From<PathBuf> for Seed {
    fn from(path: PathBuf) -> Self {
        Self(Place::File(path))
    }
}

impl Seed {
    /// None for a member of an archive.
    pub fn path(&self) -> Option<&Path> {
        match &self.0 {
            Place::File(path) => Some(path),
            Place::Member(..) => None,
        }
    }

    /// The inner error concerns this seed alone. The outer one is an archive that is not what it says.
    pub fn read(&self, limit: usize) -> Result<io::Result<Case>, CampaignError> {
        let (archive, member) = match &self.0 {
            Place::File(path) => return Ok(Case::read(path, limit)),
            Place::Member(archive, index) => (archive, &archive.members[*index]),
        };
        if member.size() > limit as u64 {
            return Ok(Err(unmaze_case::too_large(limit)));
        }
        let bytes =
            archive.unpack(member).map_err(|cause| CampaignError::Archive { path: archive.path.clone(), cause })?;
        Ok(Ok(Case { bytes, ..Case::default() }))
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Place::File(path) => write!(out, "{}", path.display()),
            Place::Member(archive, index) => {
                write!(out, "{} in {}", archive.members[*index].name, archive.path.display())
            }
        }
    }
}
