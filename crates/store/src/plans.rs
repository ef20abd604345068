//! The folder `plans` of a campaign that has run with `--plan`, and the summary in it that readers show.

use crate::{StoreError, folder};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};
use unmaze_case::{Case, read_at_most, side_file};

pub const PLAN_SUMMARY: &str = "summary.json";
const FOLDER: &str = "plans";
const RUNS: &str = "runs";
const FORMAT: &str = "unmaze plan summary";
const VERSION: u32 = 1;
const MAX_SUMMARY_BYTES: usize = 128 << 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Planning {
    /// Those that were admitted, the oldest first.
    pub plans: Vec<PlanRow>,
    pub rejections: Vec<RejectionRow>,
    pub planning: PlanTotals,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanRow {
    pub id: String,
    pub round: u32,
    pub origin: String,
    /// Of its target.
    pub function: String,
    pub file: String,
    pub line: u32,
    pub mode: String,
    pub profile: String,
    pub rationale: String,
    /// All of it, as a planner would write it.
    pub plan: serde_json::Value,
    /// The name of a class, or `pending`.
    pub outcome: String,
    /// How its run ended, and why if it failed.
    pub ending: Option<String>,
    pub detail: String,
    pub seconds: f64,
    pub outputs: u64,
    pub new_branches: u64,
    pub new_functions: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RejectionRow {
    pub round: u32,
    pub origin: String,
    pub kind: String,
    pub reason: String,
    /// The id of the plan, if it was a worker's report that was rejected.
    pub plan: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanTotals {
    pub rounds: u32,
    /// Why no further round begins.
    pub ended: Option<String>,
    /// The digest of the latest snapshot of coverage, and what that has.
    pub snapshot: String,
    pub branches: u64,
    pub functions: u64,
    pub inputs: u64,
    pub proposed_tokens: u64,
    pub proposed_inputs: u64,
    pub model_tokens: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: String,
    version: u32,
    summary: T,
}

impl Planning {
    pub fn bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&Stored { format: FORMAT.into(), version: VERSION, summary: self }).unwrap_or_default()
    }

    /// It is made anew from the planner's state at each start, so one that cannot be read is passed over.
    pub(crate) fn read(instance: &Path) -> Option<Self> {
        let bytes =
            PlanFolder { root: instance.join(FOLDER), lock: None }.read(PLAN_SUMMARY, MAX_SUMMARY_BYTES).ok()??;
        let stored: Stored<Self> = serde_json::from_slice(&bytes).ok()?;
        (stored.format == FORMAT && stored.version == VERSION).then_some(stored.summary)
    }
}

/// Unlike the rest of a campaign, what is written here is synced to disk.
pub struct PlanFolder {
    root: PathBuf,
    /// Its own, since the planner's last write follows the campaign's.
    lock: Option<File>,
}

impl PlanFolder {
    /// For reading. It need not exist.
    pub fn of(out: &Path) -> Self {
        let [instance, _] = folder::possible_roots(out);
        Self { root: instance.join(FOLDER), lock: None }
    }

    /// Makes this the one writer. The campaign's folder must exist.
    pub fn claim(mut self) -> Result<Self, StoreError> {
        let refused = |cause| StoreError::writing(&self.root, cause);
        let root = std::path::absolute(&self.root).map_err(refused)?;
        let lock = fs::create_dir_all(&root).and_then(|()| File::open(&root)).map_err(refused)?;
        folder::take_lock(&lock, &root)?;
        (self.root, self.lock) = (root, Some(lock));
        self.clear_runs();
        Ok(self)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where workers have folders of their own while they run.
    pub fn runs(&self) -> PathBuf {
        self.root.join(RUNS)
    }

    pub fn clear_runs(&self) {
        _ = fs::remove_dir_all(self.runs());
    }

    /// None if there is no such file.
    pub fn read(&self, name: &str, limit: usize) -> Result<Option<Vec<u8>>, StoreError> {
        let path = self.root.join(name);
        let read = fs::metadata(&path).and_then(|facts| match facts.is_file() {
            true => read_at_most(&path, limit),
            false => Err(io::Error::other("it is not a file")),
        });
        match read {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            read => read.map(Some).map_err(|cause| StoreError::reading(&path, cause)),
        }
    }

    /// Makes the file `name` appear, or change, only once it is whole and on the disk.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        let path = self.root.join(name);
        self.place(&path, bytes).and_then(|()| sync(&self.root)).map_err(|cause| StoreError::writing(&path, cause))
    }

    /// The same for inputs and their side files, in the folder `name`.
    pub fn write_cases<'a>(
        &self,
        name: &str,
        cases: impl Iterator<Item = (String, &'a Case)>,
    ) -> Result<(), StoreError> {
        let folder = self.root.join(name);
        let write = || {
            let side_folder = folder.join(side_file::FOLDER);
            fs::create_dir_all(&side_folder)?;
            for (name, Case { bytes, invocation }) in cases {
                if !invocation.is_plain() {
                    self.place(&side_folder.join(&name), side_file::text(invocation).as_bytes())?;
                }
                self.place(&folder.join(name), bytes)?;
            }
            sync(&side_folder).and_then(|()| sync(&folder))
        };
        write().map_err(|cause| StoreError::writing(&folder, cause))
    }

    fn place(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let partial = self.root.join(folder::PARTIAL);
        let mut file = File::create(&partial)?;
        let written = file.write_all(bytes).and_then(|()| file.sync_data()).and_then(|()| fs::rename(&partial, path));
        written.inspect_err(|_| _ = fs::remove_file(&partial))
    }
}

fn sync(folder: &Path) -> io::Result<()> {
    match File::open(folder)?.sync_all() {
        // Some file systems cannot sync a folder.
        Err(cause) if cause.kind() == ErrorKind::InvalidInput => Ok(()),
        synced => synced,
    }
}
