//! Makes ready all that the runs on one target need, so that a mistake shows before the first of them.

use crate::{
    builds::Builds,
    digest,
    experiment::Target,
    files,
    meter::Meter,
    running::{Input, Run},
};
use anyhow::{Context, Result, ensure};
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

pub(crate) struct Prepared {
    pub seeds: Vec<PathBuf>,
    seeds_path: PathBuf,
    seeds_digest: String,
    pub meter: Meter,
    /// The tools, the programs and the other files that commands name, with the time of their last change.
    named: BTreeMap<PathBuf, Option<SystemTime>>,
}

impl Prepared {
    pub fn new(builds: &Builds, target: &Target) -> Result<Self> {
        let seeds_path: PathBuf = builds.here.join(&target.seeds).components().collect();
        let seeds = files::visible_files(&seeds_path).with_context(|| format!("the seeds of {}", target.name))?;
        ensure!(!seeds.is_empty(), "{} holds no seeds", seeds_path.display());
        let seeds_digest = digest::of_tree(&seeds_path)?;

        let meter = Meter::new(builds, target)?;
        let inputs: Vec<_> = seeds.iter().map(|seed| Input { millis: 0, path: seed.clone() }).collect();
        meter
            .measure(&inputs, &[0], builds.host)
            .with_context(|| format!("cannot meter the seeds of {}", target.name))?;

        let mut words: Vec<String> = meter.command.iter().chain(meter.env.values()).cloned().collect();
        for arm in &builds.experiment.arms {
            // It is not started, so its folder need not exist.
            let run = Run { builds, target, arm, seed: 1, folder: Path::new("run") };
            let launch = run.launch(1, Duration::ZERO).with_context(|| format!("the arm {}", arm.name))?;
            words.extend(launch.command.into_iter().chain(launch.env.into_values()));
        }
        // A path may be the value of a flag, as in -dict=PATH.
        let paths = words.iter().flat_map(|word| [word.as_str(), word.split_once('=').map_or("", |(_, value)| value)]);
        let paths = paths.map(PathBuf::from).chain([&meter.llvm_cov, &meter.llvm_profdata].map(PathBuf::clone));
        let named = paths.filter(|path| path.is_absolute() && path.is_file());
        let named = named.map(|path| (path.clone(), modified(&path))).collect();
        Ok(Self { seeds, seeds_path, seeds_digest, meter, named })
    }

    /// Refuses to go on after a tool or a target has been rebuilt, or the seeds have changed.
    pub fn check_unchanged(&self) -> Result<()> {
        for (path, then) in &self.named {
            ensure!(modified(path) == *then, "{} has changed during the experiment", path.display());
        }
        let are_same = digest::of_tree(&self.seeds_path).is_ok_and(|now| now == self.seeds_digest);
        ensure!(are_same, "{} has changed during the experiment", self.seeds_path.display());
        Ok(())
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|found| found.modified()).ok()
}

/// The digests of all that the runs depend on, by path.
pub(crate) fn digests(prepared: &[Prepared]) -> Result<BTreeMap<String, String>> {
    let paths: BTreeSet<_> = prepared.iter().flat_map(|it| it.named.keys()).collect();
    let seeds = prepared.iter().map(|it| Ok((it.seeds_path.display().to_string(), it.seeds_digest.clone())));
    paths.into_iter().map(|path| Ok((path.display().to_string(), digest::of_tree(path)?))).chain(seeds).collect()
}
