//! What an experiment was run with: its settings, the revision, the machine and the digests of its files.

use crate::{Experiment, digest};
use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    process::{Command, Stdio},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub unmaze_version: String,
    /// Of the repository that holds the experiment file, if one does.
    pub revision: Option<Revision>,
    pub machine: Machine,
    pub settings: Experiment,
    /// By path: the tools, the targets' programs, the seeds, and any other file that a command names.
    pub digests: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub commit: String,
    pub dirty: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Machine {
    pub processor: String,
    pub kernel: String,
    /// The runs at once.
    pub jobs: usize,
}

impl Manifest {
    pub fn new(settings: &Experiment, here: &Path, jobs: usize, digests: BTreeMap<String, String>) -> Self {
        let system = |path| fs::read_to_string(path).unwrap_or_default();
        let processors = system("/proc/cpuinfo");
        let processor = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let machine = Machine {
            processor: processor.map_or("an unknown processor", |(_, model)| model).into(),
            kernel: system("/proc/sys/kernel/osrelease").trim().into(),
            jobs,
        };
        let unmaze_version = env!("CARGO_PKG_VERSION").into();
        Self { unmaze_version, revision: revision(here), machine, settings: settings.clone(), digests }
    }

    /// Refuses to go on with other settings.
    pub fn check_settings(&self, wanted: &Experiment) -> Result<()> {
        let (ours, theirs) = (serde_json::to_value(&self.settings)?, serde_json::to_value(wanted)?);
        let differing = ours.as_object().into_iter().flatten().filter(|(key, value)| theirs[key.as_str()] != **value);
        let keys: Vec<&str> = differing.map(|(key, _)| if key == "millis" { "time" } else { key }).collect();
        if !keys.is_empty() {
            bail!("it holds an experiment with other settings ({})", keys.join(", "));
        }
        Ok(())
    }

    /// The paths that no longer hold what the runs were made with.
    pub fn changed_files(&self) -> impl Iterator<Item = &String> {
        let has_changed =
            |(path, then): &(&String, &String)| !digest::of_tree(Path::new(path)).is_ok_and(|now| now == **then);
        self.digests.iter().filter(has_changed).map(|(path, _)| path)
    }

    /// Refuses to go on with other tools, targets or seeds, or on another kind of machine. Files may have moved.
    pub fn check_conditions(&self, now: &Self) -> Result<()> {
        // A file that is still at its path must be the same, and each new path must take the place of one that is gone.
        let mut gone: Vec<_> = self.digests.iter().filter(|(path, _)| !now.digests.contains_key(*path)).collect();
        for (path, digest) in &now.digests {
            let is_same = match self.digests.get(path) {
                Some(known) => known == digest,
                None => gone.iter().position(|(_, known)| *known == digest).map(|at| gone.remove(at)).is_some(),
            };
            ensure!(is_same, "its runs were made with another {path}");
        }
        if let Some((path, _)) = gone.first() {
            bail!("its runs were made with {path}, which is gone");
        }
        if (&self.machine.processor, self.machine.jobs) != (&now.machine.processor, now.machine.jobs) {
            bail!("its runs were made with --jobs {} on {}", self.machine.jobs, self.machine.processor);
        }
        Ok(())
    }
}

fn revision(folder: &Path) -> Option<Revision> {
    let git = |arguments: &[&str]| {
        let output = Command::new("git").args(arguments).current_dir(folder).stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let commit = git(&["rev-parse", "HEAD"])?;
    Some(Revision { commit, dirty: !git(&["--no-optional-locks", "status", "--porcelain"])?.is_empty() })
}
