//! Runs one arm on one target for its time, and gathers the inputs that it keeps.

mod collector;
pub(crate) mod cores;
mod keeper;

pub(crate) use collector::Input;
pub use keeper::keep;

use crate::{
    builds::{Builds, text_of},
    experiment::{Arm, Environment, Fuzzer, Target},
    files,
    random::Random,
    record::Record,
};
use anyhow::{Context, Result};
use collector::Collector;
use keeper::Ending;
use std::{
    fs::File,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant, SystemTime},
};

/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(100);
/// A fuzzer that ends at once is started again no more often than this.
const SHORTEST_START: Duration = Duration::from_millis(50);
const MAX_LOG_BYTES: u64 = 64 << 10;

pub(crate) struct Run<'a> {
    pub builds: &'a Builds<'a>,
    pub target: &'a Target,
    pub arm: &'a Arm,
    pub seed: u32,
    /// The fuzzer's working folder, which holds its `{out}` and its copy of the seeds.
    pub folder: &'a Path,
}

pub(crate) struct Ran {
    /// Without its coverage.
    pub record: Record,
    /// The seeds, and then each different input that was ever in the corpus, in the order of their times.
    pub inputs: Vec<Input>,
    /// The end of what the fuzzer printed.
    pub log: String,
}

/// An arm's settings, with the values of their placeholders.
pub(crate) struct Launch {
    pub command: Vec<String>,
    pub env: Environment,
    corpus: PathBuf,
}

impl Run<'_> {
    pub fn launch(&self, seed: u32, time: Duration) -> Result<Launch> {
        let own = [
            ("out", text_of(&self.folder.join("out"))?),
            ("seeds", text_of(&self.folder.join("seeds"))?),
            ("seconds", time.as_secs_f64().ceil().max(1.0).to_string()),
            ("seed", seed.to_string()),
            ("cores", self.builds.experiment.cores.to_string()),
        ];
        let fuzzer = self.arm.fuzzer();
        Ok(Launch {
            command: self.builds.command(&fuzzer.command, self.target, &own)?,
            env: self.builds.environment(&self.arm.env, self.target, &own)?,
            corpus: self.folder.join(self.builds.text(&fuzzer.corpus, self.target, &own)?),
        })
    }

    /// Runs on the cores of this thread, and copies the inputs into `copies`. Gives nothing if it was stopped.
    pub fn run(&self, seeds: &[PathBuf], copies: &Path) -> Result<Option<Ran>> {
        let (time, fuzzer) = (Duration::from_millis(self.builds.experiment.millis), self.arm.fuzzer());
        for folder in [self.folder, &self.folder.join("out")] {
            files::fresh_folder(folder)?;
        }
        let log_path = self.folder.join("log");
        let log = File::create(&log_path).with_context(|| files::unwritable(&log_path))?;
        let mut launch = self.launch(self.seed, time)?;
        let mut collector = Collector::start(&launch.corpus, copies, time, seeds, &self.folder.join("seeds"))?;
        let (end, mut later_seeds) = (Instant::now() + time, Random::new(self.seed.into()));
        let mut record = Record {
            seed: self.seed,
            started_seconds: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            command: launch.command.clone(),
            ..Record::default()
        };
        let mut endings = Vec::new();
        loop {
            let started = Instant::now();
            endings.push(self.start(&launch, &log, end, &mut collector)?);
            if (self.builds.host.is_stopped)() {
                return Ok(None);
            }
            if fuzzer.restart {
                thread::sleep(SHORTEST_START.saturating_sub(started.elapsed()));
            }
            match end.checked_duration_since(Instant::now()) {
                Some(left) if fuzzer.restart => launch = self.launch(later_seeds.fuzzer_seed(), left)?,
                _ => break,
            }
        }
        let (admitted, inputs) = collector.finish()?;
        let log = files::tail(&log_path, MAX_LOG_BYTES);
        record.starts = endings.len() as u32;
        record.cpu_millis = endings.iter().map(|ending| ending.cpu_millis).sum();
        record.admitted = admitted.unwrap_or(0);
        record.failure = failure(&fuzzer, &endings, admitted).map(|cause| with_last_words(cause, &log));
        Ok(Some(Ran { record, inputs, log }))
    }

    /// Starts the fuzzer under a keeper, and watches its corpus until it has ended.
    fn start(&self, launch: &Launch, log: &File, end: Instant, collector: &mut Collector) -> Result<Ending> {
        let host = self.builds.host;
        let mut command = Command::new(&host.unmaze);
        command.args(host.keeper_arguments).args(&launch.command).envs(&launch.env).current_dir(self.folder);
        // In a group of its own, so that Ctrl-C reaches only us.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?);
        let mut keeper = command.spawn().with_context(|| format!("cannot run {}", host.unmaze.display()))?;
        let mut lifeline = keeper.stdin.take();
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(keeper.wait_with_output()));
        loop {
            let left = end.saturating_duration_since(Instant::now());
            if left.is_zero() || (host.is_stopped)() {
                drop(lifeline.take());
            }
            match receiver.recv_timeout(if lifeline.is_some() { left.min(TICK) } else { TICK }) {
                Err(RecvTimeoutError::Timeout) => collector.look_if_due()?,
                ended => {
                    let output = ended??;
                    let lost = || Ending::unstarted(format!("lost its keeper ({})", output.status));
                    return Ok(serde_json::from_slice(&output.stdout).unwrap_or_else(|_| lost()));
                }
            }
        }
    }
}

/// Why the run cannot be compared with others. `admitted` is absent if there is no corpus.
fn failure(fuzzer: &Fuzzer, endings: &[Ending], admitted: Option<u64>) -> Option<String> {
    let is_bad =
        |ending: &&Ending| !ending.was_stopped && !ending.status.is_some_and(|it| fuzzer.statuses.contains(&it));
    // A fuzzer that exits at each crash has not failed, unless it never gets anywhere.
    let is_excused = fuzzer.restart && admitted.is_some_and(|admitted| admitted > 0);
    match endings.iter().rfind(is_bad) {
        Some(ending) if !is_excused => Some(ending.description.clone()),
        _ => admitted.is_none().then(|| format!("made no folder {}", fuzzer.corpus)),
    }
}

fn with_last_words(cause: String, log: &str) -> String {
    let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
    let is_complaint = |line: &&str| ["error", "abort"].iter().any(|word| line.to_lowercase().contains(word));
    match lines().rfind(is_complaint).or_else(|| lines().next_back()) {
        Some(line) => format!("{cause}: {}", line.chars().take(200).collect::<String>()),
        None => cause,
    }
}
