//! `unmaze fuzz --harnesses`: a campaign for each of several harnesses, which share one budget.

use crate::{
    Status, flags,
    live::Live,
    terminal::{self, safe_lines},
};
use anyhow::{Context, bail, ensure};
use std::{
    collections::{BTreeMap, HashSet},
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use unmaze_campaign::{
    CampaignError, Config, Event,
    turns::{self, Turns},
};
use unmaze_program::{Cause, Program};
use unmaze_runner::Stop;

/// A campaign that used less than this part of its turn has ended by itself, and gets no other.
const LEAST_USE: f64 = 0.9;

pub struct Suite<'a> {
    /// Programs, and folders of them.
    pub paths: &'a [PathBuf],
    pub out: &'a Path,
    pub runs: Option<u64>,
    pub stop: Stop,
    /// The campaign of a program, as if it were the only one.
    pub configure: &'a dyn Fn(&Path) -> anyhow::Result<Config>,
}

/// The last status of each harness, and why some could not be fuzzed, by their names.
#[derive(Default, serde::Serialize)]
pub struct Results {
    pub harnesses: BTreeMap<String, unmaze_store::Status>,
    pub errors: BTreeMap<String, String>,
}

/// The programs in a folder that `unmaze cc` built, by name.
pub fn in_folder(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let children = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let is_ours = |path: &PathBuf| {
        fs::metadata(path).is_ok_and(|facts| facts.is_file() && facts.permissions().mode() & 0o111 != 0)
            && Program::open(path).err().is_none_or(|error| matches!(error.cause, Cause::OtherVersion(_)))
    };
    let mut programs: Vec<_> = children.flatten().map(|child| child.path()).filter(is_ours).collect();
    ensure!(!programs.is_empty(), "{} holds no program that `unmaze cc` built", folder.display());
    programs.sort();
    Ok(programs)
}

impl Suite<'_> {
    fn programs(&self) -> anyhow::Result<Vec<(String, PathBuf)>> {
        let mut named = BTreeMap::new();
        for path in self.paths {
            for program in if path.is_dir() { in_folder(path)? } else { vec![Path::new(".").join(path)] } {
                let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
                ensure!(!["", "unmaze"].contains(&name.as_str()), "{} needs another name", program.display());
                if named.insert(name.clone(), program).is_some() {
                    bail!("two harnesses are named {name}, and each needs a folder of that name; rename one");
                }
            }
        }
        Ok(named.into_iter().collect())
    }

    /// A folder of seeds or of other builds may have an item for each harness, under its name.
    fn config_of(&self, name: &str, program: &Path, names: &[&str]) -> anyhow::Result<Config> {
        let mut config = (self.configure)(program)?;
        let own = |path: PathBuf| match names.iter().any(|name| path.join(name).is_dir()) {
            true => Some(path.join(name)).filter(|path| path.is_dir()),
            false => Some(path),
        };
        config.seeds = config.seeds.into_iter().filter_map(own).collect();
        if let Some(folder) = config.excuses.baseline.take() {
            ensure!(folder.is_dir(), "with --harnesses, --baseline names the folder of the old harnesses");
            config.excuses.baseline = Some(folder.join(name)).filter(|old| old.exists());
        }
        ensure!(config.also.iter().all(|it| it.is_dir()), "with --harnesses, --also names a folder of other builds");
        let (also, absent): (Vec<_>, Vec<_>) = config.also.iter().map(|it| it.join(name)).partition(|it| it.exists());
        absent.iter().for_each(|path| warning!("--also has no {}", safe_lines(&path.to_string_lossy())));
        Ok(Config { also, out: self.out.join(name), ..config })
    }

    pub fn run(&self) -> anyhow::Result<Results> {
        let seconds = self.stop.time_left().map(|time| time.as_secs_f64());
        let budget = self.runs.map(|runs| runs as f64).or(seconds).context("--harnesses needs a --time to share")?;
        let is_single = unmaze_store::instance_folder(self.out)?.is_some();
        ensure!(!is_single, "{} holds the campaign of one program; give -o another folder", self.out.display());
        let programs = self.programs()?;
        let names: Vec<&str> = programs.iter().map(|(name, _)| name.as_str()).collect();
        let configs = programs.iter().map(|(name, program)| self.config_of(name, program, &names));
        let configs = configs.collect::<anyhow::Result<Vec<_>>>()?;

        let (mut turns, mut results) = (Turns::new(names.len(), budget), Results::default());
        let mut warned = vec![HashSet::new(); names.len()];
        while let Some((index, length)) = turns.choose().filter(|_| !self.stop.is_raised()) {
            let started = Instant::now();
            let turn = self.take_turn(&configs[index], length, &mut warned[index]);
            let spent = match &turn {
                _ if self.runs.is_none() => started.elapsed().as_secs_f64(),
                Ok([before, after]) => after.telemetry.executions.saturating_sub(before.telemetry.executions) as f64,
                Err(_) => 0.0,
            };
            turns.charge(index, spent, turn.as_ref().map_or(0.0, |[before, after]| turns::gain(before, after)));
            if turn.is_err() || spent < LEAST_USE * length {
                turns.retire(index);
            }
            match turn {
                Ok([before, after]) => {
                    let config = &configs[index];
                    if config.stop_on_crash && !failing(&after, config).is_subset(&failing(&before, config)) {
                        self.stop.raise();
                    }
                    results.harnesses.insert(names[index].into(), after);
                }
                Err(error) => _ = results.errors.insert(names[index].into(), error.to_string()),
            }
        }
        let had_turn = |name: &str| results.harnesses.contains_key(name) || results.errors.contains_key(name);
        names.iter().filter(|name| !had_turn(name)).for_each(|name| warning!("the run ended before {name} had a turn"));
        Ok(results)
    }

    /// Gives a campaign's status before and after. What it has `warned` of in earlier turns is not shown again.
    fn take_turn(
        &self,
        config: &Config,
        length: f64,
        warned: &mut HashSet<String>,
    ) -> Result<[unmaze_store::Status; 2], CampaignError> {
        let stop = self.stop.part(self.runs.is_none().then(|| Duration::from_secs_f64(length)));
        let config = Config { stop, runs: self.runs.map(|_| length.ceil() as u64), ..config.clone() };
        let (mut live, mut before) = (Live::new(), unmaze_store::Status::default());
        let after = unmaze_campaign::run(config, &mut |event| match event {
            Event::Warning(text) if !warned.insert(text.into()) => {}
            Event::Started(status) => {
                before.clone_from(status);
                live.show(event);
            }
            _ => live.show(event),
        })?;
        Ok([before, after])
    }
}

fn failing<'a>(status: &'a unmaze_store::Status, config: &Config) -> HashSet<&'a String> {
    status.findings.iter().filter(|it| it.fails_on(&config.excuses.failing_kinds)).map(|it| &it.id).collect()
}

impl Results {
    /// Prints them, and returns the exit status that they call for.
    pub fn print(&self, as_json: bool, fail_on: &flags::FailOn) -> anyhow::Result<Status> {
        if as_json {
            terminal::print_json(self)?;
        } else {
            say!("{}", safe_lines(&unmaze_report::harnesses(&self.harnesses)));
        }
        for (name, error) in &self.errors {
            note!("error: {}", safe_lines(&format!("{name} has failed: {error}")));
        }
        let mut findings = self.harnesses.values().flat_map(|status| &status.findings);
        Ok(match findings.any(|finding| fail_on.counts(finding)) {
            _ if !self.errors.is_empty() => Status::Failed,
            true => Status::Finding,
            false => Status::Clean,
        })
    }
}
