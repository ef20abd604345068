//! Replays inputs on a build that no fuzzer has touched, and has `llvm-cov` count the source branches that they cover.

use crate::{
    Host,
    builds::Builds,
    experiment::{Environment, Goal, Target, template::INPUTS},
    files,
    record::Coverage,
    running::Input,
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    ffi::OsString,
    fs::File,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

/// The inputs of one process, if the program takes many.
const BATCH: usize = 256;
/// The time that one input has, and that each adds to a batch's.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const TIME_OF_EACH: Duration = Duration::from_millis(20);

pub(crate) struct Meter {
    pub command: Vec<String>,
    pub env: Environment,
    pub llvm_cov: PathBuf,
    pub llvm_profdata: PathBuf,
    ignore: Option<String>,
    goal: Option<Goal>,
}

impl Meter {
    pub fn new(builds: &Builds, target: &Target) -> Result<Self> {
        let settings = &builds.experiment.meter;
        let tool =
            |name| files::find_program(name, builds.here).context("the meter needs LLVM's tools (Debian: llvm-22)");
        Ok(Self {
            command: builds.command(&settings.command, target, &[("inputs", INPUTS.into())])?,
            env: builds.environment(&settings.env, target, &[])?,
            llvm_cov: tool(&settings.llvm_cov)?,
            llvm_profdata: tool(&settings.llvm_profdata)?,
            ignore: settings.ignore.clone(),
            goal: target.goal.clone(),
        })
    }

    /// The coverage of all inputs up to each moment. Both lists are in the order of time. A stop is an error.
    pub fn measure(&self, mut inputs: &[Input], moments: &[u64], host: &Host) -> Result<Coverage> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
        let (mut coverage, mut branches) = (Coverage::default(), 0);
        let batch = if self.takes_many() { BATCH } else { 1 };
        for &moment in moments {
            let new;
            (new, inputs) = inputs.split_at(inputs.partition_point(|input| input.millis <= moment));
            for inputs in new.chunks(batch) {
                coverage.unmetered += self.replay(inputs, scratch.path(), host)?;
            }
            if !new.is_empty() {
                let profile = self.merge(scratch.path())?;
                branches = self.covered_branches(&profile)?;
                if let (Some(Goal::Line { file, line }), None) = (&self.goal, coverage.line_millis) {
                    coverage.line_millis = self.has_run(&profile, file, *line)?.then_some(moment);
                }
            }
            coverage.branches.push(branches);
        }
        Ok(coverage)
    }

    fn takes_many(&self) -> bool {
        self.command.iter().any(|word| word == INPUTS)
    }

    /// Adds the inputs' counts to the profiles in `scratch`, and returns the number of those that crash or hang. A
    /// process that dies writes no counts, so its batch is halved until the culprit is alone.
    fn replay(&self, inputs: &[Input], scratch: &Path, host: &Host) -> Result<u64> {
        let status =
            self.run(inputs, scratch, host).with_context(|| format!("cannot run the meter {}", self.command[0]))?;
        ensure!(!(host.is_stopped)(), "stopped before all inputs were metered");
        match inputs.len() {
            _ if status.is_some_and(|status| status.success()) => Ok(0),
            // A program may well refuse its input.
            ..=1 => Ok(status.and_then(|status| status.code()).is_none().into()),
            length => {
                let (first, second) = inputs.split_at(length / 2);
                Ok(self.replay(first, scratch, host)? + self.replay(second, scratch, host)?)
            }
        }
    }

    /// Gives no status if the program had to be killed.
    fn run(&self, inputs: &[Input], scratch: &Path, host: &Host) -> Result<Option<ExitStatus>> {
        let (mut command, first) = (Command::new(&self.command[0]), &inputs[0].path);
        for word in &self.command[1..] {
            match word.as_str() {
                INPUTS => command.args(inputs.iter().map(|input| &input.path)),
                _ => command.arg(word.split("@@").map(OsString::from).collect::<Vec<_>>().join(first.as_os_str())),
            };
        }
        let is_named = self.takes_many() || self.command.iter().any(|word| word.contains("@@"));
        command.stdin(if is_named { Stdio::null() } else { File::open(first)?.into() });
        // With %m, each process adds its counts to those of the ones before.
        command.envs(&self.env).env("LLVM_PROFILE_FILE", scratch.join("%m.profraw")).current_dir(scratch);
        // In a group of its own, so that Ctrl-C is not taken for a crash.
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
        let started = Instant::now();
        while started.elapsed() < TIME_LIMIT + TIME_OF_EACH * inputs.len() as u32 && !(host.is_stopped)() {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            thread::sleep((started.elapsed() / 8).min(TIME_OF_EACH));
        }
        child.kill()?;
        child.wait()?;
        Ok(None)
    }

    fn merge(&self, scratch: &Path) -> Result<PathBuf> {
        let entries = std::fs::read_dir(scratch)?.flatten().map(|entry| entry.path());
        let raw: Vec<_> = entries.filter(|path| path.extension().is_some_and(|it| it == "profraw")).collect();
        ensure!(
            !raw.is_empty(),
            "{} wrote no profile; build it with -fprofile-instr-generate -fcoverage-mapping",
            self.command[0]
        );
        let profile = scratch.join("all.profdata");
        output_of(Command::new(&self.llvm_profdata).args(["merge", "--num-threads=1", "-o"]).arg(&profile).args(raw))?;
        Ok(profile)
    }

    fn export(&self, profile: &Path, flags: &[&str]) -> Result<String> {
        let mut command = Command::new(&self.llvm_cov);
        command.args(["export", "--num-threads=1", "--format=lcov"]).args(flags);
        output_of(command.arg("--instr-profile").arg(profile).arg(&self.command[0]))
    }

    fn covered_branches(&self, profile: &Path) -> Result<u64> {
        let ignore = self.ignore.as_ref().map(|pattern| format!("--ignore-filename-regex={pattern}"));
        let flags: Vec<&str> = ["--summary-only"].into_iter().chain(ignore.as_deref()).collect();
        let report = self.export(profile, &flags)?;
        let total = |key| report.lines().filter_map(|line| line.strip_prefix(key)?.parse::<u64>().ok()).sum::<u64>();
        ensure!(total("BRF:") > 0, "{} has no branches to count; does `ignore` match all its files?", self.command[0]);
        Ok(total("BRH:"))
    }

    fn has_run(&self, profile: &Path, file: &str, line: u32) -> Result<bool> {
        let report = self.export(profile, &["--skip-functions", "--skip-branches"])?;
        let (key, mut is_in_file, mut counts) = (format!("DA:{line},"), false, Vec::new());
        for row in report.lines() {
            match row.strip_prefix("SF:") {
                Some(path) => is_in_file = Path::new(path).ends_with(file.trim_start_matches("./")),
                None => counts.extend(row.strip_prefix(&key).filter(|_| is_in_file)),
            }
        }
        match counts[..] {
            [count] => Ok(count != "0"),
            [] => bail!("the goal {file}:{line} is not a line of code in {}", self.command[0]),
            _ => bail!("the goal {file}:{line} is in several files; give more of its path"),
        }
    }
}

fn output_of(command: &mut Command) -> Result<String> {
    let tool = command.get_program().display().to_string();
    let output = command.process_group(0).output().with_context(|| format!("cannot run {tool}"))?;
    ensure!(output.status.success(), "{tool} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
