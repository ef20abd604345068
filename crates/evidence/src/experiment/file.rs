//! Reads an experiment file, and refuses each mistake in it with its line.

use super::{
    Arm, Build, CORES, Environment, Experiment, Fuzzer, Meter, SAMPLES, TRIALS, Target, Tool, check_flags, check_name,
    syntax::{self, Table, Text, Words},
    template, within,
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::{
    collections::HashSet,
    fs::File,
    io::Read,
    ops::{Range, RangeInclusive},
    path::{Path, PathBuf},
    time::Duration,
};
use toml::Spanned;

const FORMAT: u64 = 1;
const MAX_BYTES: u64 = 1 << 20;
const OF_BUILDS: &[&str] = &["out"];
const OF_ARMS: &[&str] = &["out", "seeds", "seconds", "seed", "cores"];

/// Reads a duration as the command line does.
type DurationReader = fn(&str) -> Result<Duration, String>;

pub struct ExperimentFile {
    pub experiment: Experiment,
    pub(crate) text: String,
    /// The folder that its relative paths start from.
    pub(crate) here: PathBuf,
}

impl ExperimentFile {
    pub fn read(path: &Path, duration: DurationReader) -> Result<Self> {
        let (name, mut bytes) = (path.display(), Vec::new());
        (File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)))
            .with_context(|| format!("cannot read {name}"))?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "{name} is over 1 MiB, which is too large for an experiment");
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        let text = text.with_context(|| format!("{name} is not UTF-8, which TOML must be; save it as that"))?;
        let experiment = Reader { path, text: &text, targets: Vec::new(), builds: Vec::new() }.read(duration)?;
        let here = std::path::absolute(path)?.with_file_name("").canonicalize()?;
        Ok(Self { experiment, text, here })
    }
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    /// Those read so far, which are those that a placeholder may name.
    targets: Vec<Target>,
    builds: Vec<Build>,
}

impl Reader<'_> {
    fn read(mut self, duration: DurationReader) -> Result<Experiment> {
        let file: syntax::File = toml::from_str(self.text).map_err(|error| match error.span() {
            Some(span) if !span.is_empty() || span.start > 0 => anyhow!("{}: {}", self.place(span), error.message()),
            _ => anyhow!("{}: {}", self.path.display(), error.message()),
        })?;
        if let Some(format) = file.format.filter(|format| *format.get_ref() != FORMAT) {
            bail!("{}: this unmaze reads only format {FORMAT}", self.place(format.span()));
        }
        self.check_names(file.target.iter().map(|target| &target.name))?;
        self.check_names(file.build.iter().map(|build| &build.name))?;
        self.check_names(file.arm.iter().map(|arm| &arm.name))?;

        self.targets = file.target.iter().map(|target| self.target(target, &file.target)).collect::<Result<_>>()?;
        for build in &file.build {
            self.builds.push(self.build(build)?);
        }
        let time = self.at(&file.time, |time| duration(time).map_err(anyhow::Error::msg))?;
        let experiment = Experiment {
            millis: time.as_millis() as u64,
            trials: self.number("trials", &file.trials, TRIALS)?.unwrap_or(10) as u32,
            seed: file.seed.unwrap_or(1),
            cores: self.number("cores", &file.cores, CORES)?.unwrap_or(1) as usize,
            samples: self.number("samples", &file.samples, SAMPLES)?.unwrap_or(16) as usize,
            arms: file.arm.iter().map(|arm| self.arm(arm)).collect::<Result<_>>()?,
            meter: self.meter(file.meter)?,
            targets: self.targets,
            builds: self.builds,
        };
        experiment.check_limits().with_context(|| self.path.display().to_string())?;
        Ok(experiment)
    }

    fn target(&self, written: &syntax::Target, all: &[syntax::Target]) -> Result<Target> {
        if let Some(group) = &written.group {
            self.at(group, |group| {
                ensure!(all.iter().all(|it| it.name.get_ref() != group), "a group cannot have the name of a target");
                check_name(group)
            })?;
        }
        let mut target = Target {
            name: written.name.get_ref().clone(),
            group: written.group.as_ref().map(|group| group.get_ref().clone()),
            seeds: String::new(),
            goal: written.goal.as_ref().map(|goal| goal.0.clone()),
            variables: written.variables.clone(),
        };
        target.seeds = self.at(&written.seeds, |seeds| {
            ensure!(!seeds.is_empty(), "`seeds` must name a file or a folder");
            template::expand(seeds, &mut |name| match name {
                "here" => Ok(".".into()),
                _ => template::of_target(&target, name),
            })
        })?;
        Ok(target)
    }

    fn build(&self, written: &syntax::Build) -> Result<Build> {
        self.at(&written.reads, |reads| {
            ensure!(!reads.is_empty(), "name the build's sources in `reads`, or a change to them would go unseen");
            Ok(())
        })?;
        Ok(Build {
            name: written.name.get_ref().clone(),
            command: self.command(&written.command, OF_BUILDS)?,
            env: self.environment(&written.env, OF_BUILDS)?,
            reads: written.reads.get_ref().iter().map(|path| self.text(path, &[])).collect::<Result<_>>()?,
        })
    }

    fn arm(&self, written: &syntax::Arm) -> Result<Arm> {
        let tool = match written {
            syntax::Arm {
                program: Some(program), command: None, corpus: None, statuses: None, restart: None, ..
            } => {
                written.flags.iter().try_for_each(|flags| self.at(flags, |Words(words)| check_flags(words)))?;
                let flags = written.flags.as_ref().map(|flags| self.words(flags, OF_ARMS)).transpose()?;
                Tool::Unmaze { flags: flags.unwrap_or_default(), program: self.command(program, OF_ARMS)? }
            }
            syntax::Arm { command: Some(command), corpus: Some(corpus), program: None, flags: None, .. } => {
                Tool::Other(Fuzzer {
                    command: self.command(command, OF_ARMS)?,
                    corpus: self.text(corpus, OF_ARMS)?,
                    statuses: written.statuses.as_deref().unwrap_or(&[0]).iter().map(|&it| it.into()).collect(),
                    restart: written.restart.unwrap_or(false),
                })
            }
            _ => bail!(
                "{}: an arm has either `program` and perhaps `flags`, for unmaze, or else `command` and `corpus`",
                self.place(written.name.span())
            ),
        };
        Ok(Arm { name: written.name.get_ref().clone(), tool, env: self.environment(&written.env, OF_ARMS)? })
    }

    fn meter(&self, written: syntax::Meter) -> Result<Meter> {
        self.at(&written.command, |Words(words)| {
            let is_misplaced = |word: &String| word.contains(template::INPUTS) && word != template::INPUTS;
            ensure!(!words.iter().any(is_misplaced), "{} must be a word by itself", template::INPUTS);
            Ok(())
        })?;
        Ok(Meter {
            command: self.command(&written.command, &["inputs"])?,
            env: self.environment(&written.env, &[])?,
            ignore: written.ignore,
            llvm_cov: written.llvm_cov.unwrap_or("llvm-cov-22".into()),
            llvm_profdata: written.llvm_profdata.unwrap_or("llvm-profdata-22".into()),
        })
    }

    fn check_names<'a>(&self, mut names: impl Iterator<Item = &'a Text>) -> Result<()> {
        let mut seen = HashSet::new();
        names.try_for_each(|written| {
            self.at(written, |name| {
                ensure!(seen.insert(name.clone()), "the name `{name}` is used twice");
                check_name(name)
            })
        })
    }

    fn number(&self, key: &str, written: &Option<Spanned<u64>>, range: RangeInclusive<u64>) -> Result<Option<u64>> {
        written.as_ref().map(|written| self.at(written, |&number| within(key, number, range))).transpose()
    }

    fn command(&self, written: &Spanned<Words>, own: &[&str]) -> Result<Vec<String>> {
        ensure!(!written.get_ref().0.is_empty(), "{}: the command is empty", self.place(written.span()));
        self.words(written, own)
    }

    fn words(&self, written: &Spanned<Words>, own: &[&str]) -> Result<Vec<String>> {
        self.at(written, |Words(words)| words.iter().map(|word| self.checked(word, own)).collect())
    }

    fn environment(&self, written: &Table, own: &[&str]) -> Result<Environment> {
        written.iter().map(|(name, value)| Ok((name.clone(), self.text(value, own)?))).collect()
    }

    fn text(&self, written: &Text, own: &[&str]) -> Result<String> {
        self.at(written, |text| self.checked(text, own))
    }

    /// `text`, if each of its placeholders is one that works everywhere, or among `own`.
    fn checked(&self, text: &str, own: &[&str]) -> Result<String> {
        let plain = [&["target", "here", "unmaze"], own].concat();
        template::expand(text, &mut |name| {
            if let Some(build) = name.strip_prefix("build.") {
                let is_known = self.builds.iter().any(|known| known.name == build);
                ensure!(is_known, "there is no build `{build}`, or it comes after the build that uses it");
            } else if name.starts_with("target.") {
                self.targets.iter().try_for_each(|target| template::of_target(target, name).map(drop))?;
            } else if !plain.contains(&name) {
                bail!(
                    "there is no placeholder {{{name}}} here; choose from {{{}}}, {{build.NAME}} and {{target.KEY}}, \
                     or write a plain brace twice",
                    plain.join("}, {")
                );
            }
            Ok(String::new())
        })?;
        Ok(text.into())
    }

    fn at<T, R>(&self, written: &Spanned<T>, read: impl FnOnce(&T) -> Result<R>) -> Result<R> {
        read(written.get_ref()).with_context(|| self.place(written.span()))
    }

    fn place(&self, span: Range<usize>) -> String {
        let line = 1 + self.text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        format!("{}, line {line}", self.path.display())
    }
}
