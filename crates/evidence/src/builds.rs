//! Makes the builds that commands name, or finds them in the cache.
//!
//! A build's key covers its command, its environment, the files that it reads and the keys of the builds that it
//! uses, and no absolute path. So two experiments, or two clones, share what they have in common.

use crate::{
    Experiment, Host, digest,
    experiment::{Build, Environment, Target, template},
    files,
};
use anyhow::{Context, Result, ensure};
use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
    time::Duration,
};

/// Is written when a build has succeeded, and again at each use.
const DONE: &str = "done";
const KEPT_FOR: Duration = Duration::from_secs(30 * 86400);

pub(crate) struct Builds<'a> {
    pub experiment: &'a Experiment,
    pub here: &'a Path,
    pub host: &'a Host<'a>,
    /// By the names of build and target. A key is worked out once, so a source that is edited meanwhile changes nothing.
    keys: Mutex<HashMap<(String, String), String>>,
}

/// The values of the placeholders that only one kind of command has.
pub(crate) type Own<'a> = &'a [(&'a str, String)];

impl<'a> Builds<'a> {
    pub fn new(experiment: &'a Experiment, here: &'a Path, host: &'a Host<'a>) -> Self {
        Self { experiment, here, host, keys: Mutex::default() }
    }

    /// Expands `text`, and makes any build that it names.
    pub fn text(&self, text: &str, target: &Target, own: Own) -> Result<String> {
        template::expand(text, &mut |name| match (own.iter().find(|(it, _)| *it == name), name) {
            (Some((_, value)), _) => Ok(value.clone()),
            (None, "here") => text_of(self.here),
            (None, "unmaze") => text_of(&self.host.unmaze),
            (None, _) => match name.strip_prefix("build.") {
                Some(build) => text_of(&self.made(self.named(build)?, target)?),
                None => template::of_target(target, name),
            },
        })
    }

    /// Expands a command, and makes its first word the path of a program.
    pub fn command(&self, words: &[String], target: &Target, own: Own) -> Result<Vec<String>> {
        let mut words = words.iter().map(|word| self.text(word, target, own)).collect::<Result<Vec<_>>>()?;
        let first = words.first_mut().context("a command is empty")?;
        *first = text_of(&files::find_program(first, self.here)?)?;
        Ok(words)
    }

    pub fn environment(&self, env: &Environment, target: &Target, own: Own) -> Result<Environment> {
        env.iter().map(|(name, value)| Ok((name.clone(), self.text(value, target, own)?))).collect()
    }

    fn named(&self, name: &str) -> Result<&'a Build> {
        self.experiment.builds.iter().find(|build| build.name == name).with_context(|| format!("no build `{name}`"))
    }

    /// The folder that the build has filled.
    fn made(&self, build: &Build, target: &Target) -> Result<PathBuf> {
        let key = self.key(build, target).with_context(|| format!("the build `{}` for {}", build.name, target.name))?;
        let entry = self.host.build_cache.join(format!("{}-{}", build.name, &key[..20]));
        let out = entry.join("out");
        fs::create_dir_all(&entry).with_context(|| files::unwritable(&entry))?;
        // Another thread or experiment may be making it. Some file systems have no locks.
        let lock = File::open(&entry)?;
        let _ = lock.lock();
        if !entry.join(DONE).exists() {
            self.make(build, target, &out, &entry.join("log"))?;
        }
        fs::write(entry.join(DONE), key).with_context(|| files::unwritable(&entry))?;
        Ok(out)
    }

    fn make(&self, build: &Build, target: &Target, out: &Path, log: &Path) -> Result<()> {
        let own = [("out", text_of(out)?)];
        let (words, env) = (self.command(&build.command, target, &own)?, self.environment(&build.env, target, &own)?);
        ensure!(!(self.host.is_stopped)(), "stopped before all builds were made");
        (self.host.tell)(&format!("building {} for {}", build.name, target.name));
        files::fresh_folder(out)?;
        let output = File::create(log).with_context(|| files::unwritable(log))?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(env).current_dir(self.here);
        let status = command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).status();
        let status = status.with_context(|| format!("cannot run {}", words[0]))?;
        ensure!(
            status.success(),
            "the build `{}` for {} failed ({status}); {} ends:\n{}",
            build.name,
            target.name,
            log.display(),
            files::tail(log, 1500).trim_end()
        );
        Ok(())
    }

    fn key(&self, build: &Build, target: &Target) -> Result<String> {
        let names = (build.name.clone(), target.name.clone());
        let keys = || self.keys.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(key) = keys().get(&names) {
            return Ok(key.clone());
        }
        let portable = |text: &String| {
            template::expand(text, &mut |name| match (name, name.strip_prefix("build.")) {
                (_, Some(used)) => self.key(self.named(used)?, target),
                ("unmaze", _) => Ok(self.host.compiler_identity.clone()),
                ("here" | "out", _) => Ok(format!("{{{name}}}")),
                _ => template::of_target(target, name),
            })
        };
        let texts = build.command.iter().chain(build.env.values()).map(portable).collect::<Result<Vec<_>>>()?;
        // The key of another build, or of our compiler, stands for such a program already.
        let program = build.command.first().filter(|word| !word.contains("{unmaze}") && !word.contains("{build."));
        let read = build.reads.iter().chain(program).map(|path| self.digest_of(&self.text(path, target, &[])?));
        let described = (texts, build.env.keys().collect::<Vec<_>>(), read.collect::<Result<Vec<_>>>()?);
        let key = digest::of_bytes(&serde_json::to_vec(&described)?);
        keys().insert(names, key.clone());
        Ok(key)
    }

    /// Of a file or folder beside the experiment, or else of a program.
    fn digest_of(&self, name: &str) -> Result<String> {
        let path = self.here.join(name);
        match files::find_program(name, self.here) {
            Ok(program) if !path.exists() => digest::of_file(&program),
            _ => digest::of_tree(&path),
        }
    }

    /// Removes the builds that no experiment has used for a month.
    pub fn remove_old(&self) {
        for entry in fs::read_dir(&self.host.build_cache).into_iter().flatten().flatten() {
            let used = fs::metadata(entry.path().join(DONE)).or_else(|_| entry.metadata()).and_then(|it| it.modified());
            if used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                // It only takes up room, so a failure is no reason to stop.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}

pub(crate) fn text_of(path: &Path) -> Result<String> {
    path.to_str().map(String::from).with_context(|| format!("the path {} is not UTF-8", path.display()))
}
