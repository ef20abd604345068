//! The output folder of an experiment: recognising it, reading it, and adding to it so that a kill loses one run at most.
//!
//! A run counts once the seal lists it. The seal is written last, and whole.

mod manifest;
mod seal;

pub(crate) use manifest::Manifest;
pub(crate) use seal::Seal;

use crate::{
    digest, files,
    record::{Record, Records},
    results::TABLE_FILES,
    running::{Input, Ran},
    schedule::{RunId, schedule},
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    fs::{self, File, TryLockError},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

const MARKER: &str = "format";
const MARKER_PREFIX: &str = "unmaze experiment ";
/// Tables are checked byte for byte, so a change in their figures or wording needs a new version too.
const VERSION: u32 = 1;
const MANIFEST: &str = "manifest.json";
pub(crate) const EXPERIMENT: &str = "experiment.toml";
pub(crate) const SEAL: &str = "seal";
const RUNS: &str = "runs";
const RECORD: &str = "run.json";
const INPUTS: &str = "inputs.tar";
const LOG: &str = "log";
/// The fuzzers' own folders, which no table depends on.
pub(crate) const WORK: &str = "work";

pub(crate) struct Archive {
    pub root: PathBuf,
    pub manifest: Manifest,
    pub records: Records,
    pub seal: Seal,
}

/// Whether `out` holds an experiment. If not, it is new, or holds only what a start that was killed has left.
pub(crate) fn is_started(out: &Path) -> Result<bool> {
    let name = out.display();
    if !out.exists() {
        return Ok(false);
    }
    let entries = fs::read_dir(out).with_context(|| format!("cannot read the folder {name}"))?;
    let entries: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
    let holds_only =
        |names: &[&str]| entries.iter().all(|entry| names.iter().chain(&["lost+found"]).any(|name| entry == name));
    let marker = if out.join(MARKER).is_file() { files::tail(&out.join(MARKER), 100) } else { String::new() };
    match marker.strip_prefix(MARKER_PREFIX).and_then(|version| version.trim().parse::<u32>().ok()) {
        Some(VERSION) => Ok(!holds_only(&[MARKER, MANIFEST, EXPERIMENT, files::PARTIAL])),
        Some(_) => bail!("{name} holds an experiment of another version of unmaze"),
        None if holds_only(&[files::PARTIAL]) => Ok(false),
        // Then the marker is what has changed.
        None if out.join(SEAL).is_file() && out.join(MANIFEST).is_file() && out.join(EXPERIMENT).is_file() => Ok(true),
        None => bail!("{name} holds files, but no experiment; it was left as it is"),
    }
}

/// Keeps other experiments out of `out` while the result lives. Nothing is written for it.
pub(crate) fn lock(out: &Path) -> Result<File> {
    let folder = File::open(out).with_context(|| format!("cannot read the folder {}", out.display()))?;
    // Some network file systems have no locks. An experiment must still run there.
    let is_taken = matches!(folder.try_lock(), Err(TryLockError::WouldBlock));
    ensure!(!is_taken, "{} is in use by another `unmaze bench`", out.display());
    Ok(folder)
}

impl Archive {
    pub fn create(out: &Path, manifest: Manifest, experiment_text: &str) -> Result<Self> {
        let mut archive = Self { root: out.canonicalize()?, manifest, records: Records::new(), seal: Seal::default() };
        archive.write_sealed(MARKER.into(), format!("{MARKER_PREFIX}{VERSION}\n").as_bytes())?;
        archive.write_sealed(MANIFEST.into(), &json(&archive.manifest)?)?;
        archive.write_sealed(EXPERIMENT.into(), experiment_text.as_bytes())?;
        archive.write_seal()?;
        Ok(archive)
    }

    /// Reads a started experiment, or gives a sentence for each thing that is wrong with it.
    pub fn open(out: &Path) -> Result<Self, Vec<String>> {
        let sentence = |error: anyhow::Error| vec![format!("{error:#}")];
        let seal = read_seal(out).map_err(sentence)?;
        let changes = seal.changes(out);
        if changes.is_empty() { Self::read(out, seal).map_err(sentence) } else { Err(changes) }
    }

    fn read(out: &Path, seal: Seal) -> Result<Self> {
        for name in [MARKER, MANIFEST, EXPERIMENT] {
            ensure!(seal.has(name), "the seal does not list {name}");
        }
        let manifest: Manifest = serde_json::from_slice(&fs::read(out.join(MANIFEST))?).context(MANIFEST)?;
        let (settings, mut records) = (&manifest.settings, Records::new());
        settings.check_limits().context(MANIFEST)?;
        for (run, _) in schedule(settings) {
            let names = [RECORD, INPUTS, LOG].map(|file| format!("{RUNS}/{}/{file}", run.name(settings)));
            if names.iter().any(|name| seal.has(name)) {
                let name = &names[0];
                ensure!(names.iter().all(|name| seal.has(name)), "the seal lists only a part of the run of {name}");
                let record: Record = serde_json::from_slice(&fs::read(out.join(name))?).context(name.clone())?;
                let fits = match &record.coverage {
                    Some(coverage) => coverage.branches.len() == settings.samples + 1 && record.failure.is_none(),
                    None => record.failure.is_some(),
                };
                ensure!(fits, "{name} does not fit the manifest");
                records.insert(run, record);
            }
        }
        Ok(Self { root: out.canonicalize()?, manifest, records, seal })
    }

    pub fn add_run(&mut self, run: RunId, ran: Ran) -> Result<()> {
        // They would be out of date from here on.
        for table in TABLE_FILES {
            let _ = fs::remove_file(self.root.join(table));
        }
        let folder = format!("{RUNS}/{}", run.name(&self.manifest.settings));
        files::fresh_folder(&self.root.join(&folder))?;
        let packed = self.root.join(&folder).join(INPUTS);
        pack(&ran.inputs, &packed).with_context(|| files::unwritable(&packed))?;
        self.seal.add(format!("{folder}/{INPUTS}"), digest::of_file(&packed)?);
        self.write_sealed(format!("{folder}/{LOG}"), ran.log.as_bytes())?;
        self.write_sealed(format!("{folder}/{RECORD}"), &json(&ran.record)?)?;
        self.records.insert(run, ran.record);
        self.write_seal()
    }

    fn write_sealed(&mut self, name: String, bytes: &[u8]) -> Result<()> {
        files::write_whole(&self.root.join(&name), bytes)?;
        self.seal.add(name, digest::of_bytes(bytes));
        Ok(())
    }

    fn write_seal(&self) -> Result<()> {
        files::write_whole(&self.root.join(SEAL), self.seal.text().as_bytes())
    }
}

fn read_seal(out: &Path) -> Result<Seal> {
    let path = out.join(SEAL);
    ensure!(path.is_file(), "the seal is missing");
    let text = fs::read_to_string(path).context("cannot read the seal")?;
    let seal = Seal::parse(&text)?;
    ensure!(seal.text() == text, "the seal has been edited");
    Ok(seal)
}

fn json(value: &impl serde::Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string_pretty(value)? + "\n").into_bytes())
}

/// Each input's name is its number and its time.
fn pack(inputs: &[Input], path: &Path) -> std::io::Result<()> {
    let mut packed = tar::Builder::new(BufWriter::new(File::create(path)?));
    packed.mode(tar::HeaderMode::Deterministic);
    for (number, input) in inputs.iter().enumerate() {
        packed.append_path_with_name(&input.path, format!("{number:06}-{}ms", input.millis))?;
    }
    packed.into_inner()?.flush()
}
