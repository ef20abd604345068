//! Writes queries to a folder as SMT-LIB, each named by its digest.

use crate::{CampaignError, campaign::lock};
use std::{
    fs,
    hash::BuildHasher,
    path::{Path, PathBuf},
    sync::Mutex,
};
use unmaze_solver::{Query, Verdict};

/// A campaign's limits, which count what the folder held before.
const MAX_FILES: u64 = 10_000;
const MAX_BYTES: u64 = 256 << 20;

pub struct QueryDump {
    folder: PathBuf,
    /// The files in the folder, and their bytes.
    used: Mutex<(u64, u64)>,
}

impl QueryDump {
    /// Keeps a script on which SMT solvers disagreed in the folder `disputes` of `parent`, and returns the warning.
    pub fn save_dispute(parent: &Path, script: &str) -> String {
        let folder = parent.join("disputes");
        let path = folder.join(format!("{:016x}.smt2", rustc_hash::FxBuildHasher.hash_one(script)));
        let fate = match fs::create_dir_all(&folder).and_then(|()| fs::write(&path, script)) {
            Ok(()) => format!("it is saved as {}", path.display()),
            Err(cause) => format!("it cannot be saved as {}: {cause}", path.display()),
        };
        format!("two SMT solvers disagree on a query, so its answer is unknown; {fate}")
    }

    /// Makes the folder if it is not there.
    pub fn open(folder: &Path) -> Result<Self, CampaignError> {
        let failed = |cause| CampaignError::Dump { path: folder.into(), cause };
        let files = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder)).map_err(failed)?;
        let sizes = files.flatten().flat_map(|file| file.metadata()).map(|about| about.len());
        let used = sizes.fold((0, 0), |(files, bytes), size| (files + 1, bytes + size));
        Ok(Self { folder: folder.into(), used: Mutex::new(used) })
    }

    /// Whether a campaign writes a query that got this verdict. Easy ones would soon fill the
    /// folder, so the second half of it is kept for those that stayed unknown.
    pub(crate) fn wants(&self, verdict: Verdict) -> bool {
        let (parts, (files, bytes)) = (if verdict == Verdict::Unknown { 1 } else { 2 }, *lock(&self.used));
        files < MAX_FILES / parts && bytes < MAX_BYTES / parts
    }

    /// Returns whether the query was new there.
    pub fn write(&self, query: &Query) -> Result<bool, CampaignError> {
        let name: String = query.digest().iter().take(12).map(|byte| format!("{byte:02x}")).collect();
        let path = self.folder.join(name + ".smt2");
        if path.exists() {
            return Ok(false);
        }
        let script = query.to_smtlib();
        fs::write(&path, &script).map_err(|cause| CampaignError::Dump { path, cause })?;
        let mut used = lock(&self.used);
        *used = (used.0 + 1, used.1 + script.len() as u64);
        Ok(true)
    }
}
