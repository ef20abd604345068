//! Copies the inputs of a corpus as they appear, with their times.
//!
//! Looking only at the end would wrong some fuzzers: libFuzzer deletes an input when it finds a shorter one, and AFL++
//! rewrites those that it trims, so their early coverage would seem late.

use crate::{digest, files};
use anyhow::{Context, Result};
use std::{
    collections::HashSet,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

/// The corpus is looked at about this many times in a run, but not more often than a run wakes.
const LOOKS: u32 = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A larger file is something else that the fuzzer keeps there.
const MAX_INPUT_BYTES: u64 = 256 << 20;

pub(crate) struct Input {
    /// When it appeared, from the start of the run. Only the seeds have 0.
    pub millis: u64,
    pub path: PathBuf,
}

pub(super) struct Collector {
    corpus: PathBuf,
    copies: PathBuf,
    time: Duration,
    /// By the clock that stamps files.
    started: SystemTime,
    last_look: Duration,
    names: HashSet<OsString>,
    contents: HashSet<String>,
    seed_contents: HashSet<String>,
    inputs: Vec<Input>,
}

impl Collector {
    /// Takes the seeds, gives the fuzzer its own copy of them in `lent`, and starts the clock.
    pub fn start(corpus: &Path, copies: &Path, time: Duration, seeds: &[PathBuf], lent: &Path) -> Result<Self> {
        let mut collector = Self {
            corpus: corpus.into(),
            copies: copies.into(),
            time,
            started: SystemTime::now(),
            last_look: Duration::ZERO,
            names: HashSet::new(),
            contents: HashSet::new(),
            seed_contents: HashSet::new(),
            inputs: Vec::new(),
        };
        files::fresh_folder(lent)?;
        for (number, seed) in seeds.iter().enumerate() {
            let bytes = fs::read(seed).with_context(|| format!("cannot read {}", seed.display()))?;
            fs::write(lent.join(format!("{number:06}")), &bytes).with_context(|| files::unwritable(lent))?;
            let content = collector.add(&bytes, 0)?;
            collector.seed_contents.insert(content);
        }
        collector.started = SystemTime::now();
        Ok(collector)
    }

    /// Takes the files whose names are new.
    pub fn look_if_due(&mut self) -> Result<()> {
        let now = self.started.elapsed().unwrap_or_default();
        if now < self.last_look + (self.time / LOOKS).min(LONGEST_PAUSE) {
            return Ok(());
        }
        for entry in self.entries() {
            // An empty file may be one that is still being written.
            if !self.names.contains(&entry.file_name())
                && let Some((bytes, millis)) = self.read(&entry).filter(|(bytes, _)| !bytes.is_empty())
            {
                self.names.insert(entry.file_name());
                self.add(&bytes, millis)?;
            }
        }
        self.last_look = now;
        Ok(())
    }

    /// Reads every file once more. Gives the number of them that are no seeds, if there is a corpus, and all inputs.
    pub fn finish(mut self) -> Result<(Option<u64>, Vec<Input>)> {
        let mut kept = HashSet::new();
        for entry in self.entries() {
            if let Some((bytes, millis)) = self.read(&entry) {
                kept.insert(self.add(&bytes, millis)?);
            }
        }
        self.inputs.sort_by_key(|input| input.millis);
        Ok((self.corpus.is_dir().then(|| kept.difference(&self.seed_contents).count() as u64), self.inputs))
    }

    fn entries(&self) -> impl Iterator<Item = fs::DirEntry> + use<> {
        fs::read_dir(&self.corpus).into_iter().flatten().flatten().filter(|entry| !files::is_hidden(entry))
    }

    /// The bytes and the time of an input that was written in time, and has not just been deleted.
    fn read(&self, entry: &fs::DirEntry) -> Option<(Vec<u8>, u64)> {
        let found = fs::metadata(entry.path()).ok().filter(|it| it.is_file() && it.len() <= MAX_INPUT_BYTES)?;
        let written = found.modified().ok()?.duration_since(self.started).unwrap_or_default();
        // A file that is moved or linked here keeps an older stamp, but it was not here at the last look.
        let appeared = if self.names.contains(&entry.file_name()) { written } else { written.max(self.last_look) };
        let bytes = (appeared <= self.time).then(|| fs::read(entry.path()).ok())??;
        Some((bytes, (appeared.as_millis() as u64).max(1)))
    }

    /// Keeps an input unless it is known, and returns its digest.
    fn add(&mut self, bytes: &[u8], millis: u64) -> Result<String> {
        let content = digest::of_bytes(bytes);
        if self.contents.insert(content.clone()) {
            let path = self.copies.join(format!("{:06}", self.inputs.len()));
            fs::write(&path, bytes).with_context(|| files::unwritable(&path))?;
            self.inputs.push(Input { millis, path });
        }
        Ok(content)
    }
}
