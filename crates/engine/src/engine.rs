//! One engine over all its starts, with a private folder for its inputs, its outputs and what it prints.

use crate::{
    Kind, Spec, Subject,
    back_off::BackOff,
    process::Process,
    recipe::{self, Recipe},
    watcher::Watcher,
};
use std::{
    fs::{self, File},
    io,
    path::PathBuf,
    process::{ExitStatus, Stdio},
    time::{Duration, Instant},
};
use tempfile::TempDir;

/// A one-path command is ended when it has had this much time on one input.
const TIME_PER_PATH: Duration = Duration::from_secs(30);
/// What an engine prints is dropped when it comes to this much. Of the end, this much is quoted.
const MAX_LOG_BYTES: u64 = 1 << 20;
const QUOTED_LINES: usize = 3;
/// With these a shell says that it could not start a command.
const SHELL_FAILURES: [i32; 2] = [126, 127];

/// What an engine did in one turn.
pub struct Turn {
    pub cpu: Duration,
    /// The files that it has written. They stay until its next start.
    pub outputs: Vec<PathBuf>,
    pub ending: Option<Ending>,
}

pub enum Ending {
    /// A one-path command is done with its input.
    Finished,
    /// It took too long over it.
    CutShort,
    /// With how, its last words, and when it can start again.
    Died(String),
}

struct Run {
    process: Process,
    /// Appended to, so that it can be emptied under the engine.
    log: File,
    feed: PathBuf,
    fed: usize,
    watchers: Vec<Watcher>,
    time: Duration,
    has_written: bool,
}

pub struct Engine {
    spec: Spec,
    subject: Subject,
    /// It comes before the folder, so that it ends before that is removed.
    run: Option<Run>,
    folder: Option<TempDir>,
    back_off: BackOff,
    rests_until: Instant,
}

impl Engine {
    pub fn new(spec: Spec, subject: Subject) -> Self {
        Self { spec, subject, run: None, folder: None, back_off: BackOff::default(), rests_until: Instant::now() }
    }

    pub fn kind(&self) -> Kind {
        self.spec.kind
    }

    pub fn is_running(&self) -> bool {
        self.run.is_some()
    }

    /// Whether it has died, and may not start again yet.
    pub fn is_resting(&self) -> bool {
        Instant::now() < self.rests_until
    }

    /// Starts it in a new folder, on a thread that outlives it. Give it a turn at once. An error counts as a death.
    pub fn start(&mut self, seeds: &[&[u8]], seed: u32) -> Result<(), String> {
        self.run = None;
        let run = self.launch(seeds, seed).map_err(|cause| self.mourn(&format!("cannot start ({cause})"), "", None))?;
        self.run = Some(run);
        Ok(())
    }

    fn launch(&mut self, seeds: &[&[u8]], seed: u32) -> io::Result<Run> {
        let work = self.folder.insert(tempfile::Builder::new().prefix("unmaze-engine-").tempdir()?).path();
        let mut recipe = Recipe::new(&self.spec, &self.subject, work, seed);
        recipe.folders.iter().chain([&recipe.seeds, &recipe.feed]).try_for_each(fs::create_dir_all)?;
        recipe.markers.iter().try_for_each(|path| fs::write(path, ""))?;
        for (number, bytes) in seeds.iter().enumerate() {
            fs::write(recipe.seeds.join(recipe::name_of_seed(number)), bytes)?;
        }
        let log = File::options().read(true).append(true).create(true).open(work.join("log"))?;
        let standard_input = recipe.standard_input.map(File::open).transpose()?.map_or(Stdio::null(), Stdio::from);
        recipe.command.stdin(standard_input).stdout(log.try_clone()?).stderr(log.try_clone()?);
        Ok(Run {
            process: Process::start(&mut recipe.command)?,
            log,
            feed: recipe.feed,
            fed: 0,
            watchers: recipe.outputs.into_iter().map(Watcher::new).collect(),
            time: Duration::ZERO,
            has_written: false,
        })
    }

    /// Gives a running fuzzer one more input, and tells whether that could be written.
    pub fn feed(&mut self, input: &[u8]) -> bool {
        let Some(run) = &mut self.run else { return false };
        let is_written = fs::write(run.feed.join(recipe::name_of_fed(self.spec.kind, run.fed)), input).is_ok();
        // AFL++ stalls at a gap in the numbers.
        run.fed += usize::from(is_written);
        is_written
    }

    /// Lets it run for `time`, or until it ends or `is_called_off`, and pauses it again.
    pub fn turn(&mut self, time: Duration, is_called_off: impl Fn() -> bool) -> Turn {
        let Some(mut run) = self.run.take() else {
            return Turn { cpu: Duration::ZERO, outputs: Vec::new(), ending: None };
        };
        let (started, earlier_cpu) = (Instant::now(), run.process.cpu());
        let status = run.process.run_for(time, is_called_off);
        let (cpu, outputs) = (run.process.cpu() - earlier_cpu, run.watchers.iter_mut().flat_map(Watcher::look));
        let outputs: Vec<_> = outputs.collect();
        run.time += started.elapsed();
        run.has_written |= !outputs.is_empty();
        let ending = self.judge(&run, status);
        if ending.is_none() {
            if run.log.metadata().is_ok_and(|facts| facts.len() > MAX_LOG_BYTES) {
                _ = run.log.set_len(0);
            }
            self.run = Some(run);
        }
        Turn { cpu, outputs, ending }
    }

    fn judge(&mut self, run: &Run, status: Option<ExitStatus>) -> Option<Ending> {
        let is_one_path = self.spec.kind == Kind::OnePath;
        let Some(status) = status else {
            return (is_one_path && run.time >= TIME_PER_PATH).then_some(Ending::CutShort);
        };
        // Its status is most often that of the program, which may well refuse the input.
        if is_one_path && (run.has_written || status.code().is_some_and(|code| !SHELL_FAILURES.contains(&code))) {
            self.back_off.forgive();
            return Some(Ending::Finished);
        }
        let last_words = unmaze_child::last_lines(&run.log, QUOTED_LINES);
        Some(Ending::Died(self.mourn(&format!("ended ({status})"), &last_words, Some(run.process.cpu()))))
    }

    /// Has it rest, and words a warning.
    fn mourn(&mut self, how: &str, last_words: &str, cpu: Option<Duration>) -> String {
        let pause = self.back_off.after_death(cpu.unwrap_or_default());
        self.rests_until = Instant::now() + pause;
        let quotation = if last_words.is_empty() { String::new() } else { format!("; it said: {last_words}") };
        format!("the engine {} {how}, and starts again in {pause:?}{quotation}", self.spec.kind.name())
    }
}
