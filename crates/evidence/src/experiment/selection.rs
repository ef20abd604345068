//! What the command line changes in an experiment: its size, its targets and arms, and ablation.

use super::{Arm, Experiment, Tool};
use anyhow::{Context, Result, bail, ensure};
use std::time::Duration;

/// An empty list, or `None`, leaves the file's setting as it is.
#[derive(Default)]
pub struct Selection {
    /// Names of targets, or of their groups.
    pub targets: Vec<String>,
    /// In the order given, so the first becomes the reference.
    pub arms: Vec<String>,
    pub time: Option<Duration>,
    pub trials: Option<u32>,
    pub samples: Option<usize>,
    pub seed: Option<u64>,
    pub ablation: Option<Ablation>,
}

pub struct Ablation {
    /// Lists the techniques that can be switched under a profile, with their defaults there.
    pub known: fn(Option<&str>) -> Result<Vec<Technique>>,
    /// None stands for all.
    pub chosen: Vec<String>,
}

pub struct Technique {
    pub name: String,
    pub is_on_by_default: bool,
}

impl Selection {
    pub fn apply(&self, experiment: &mut Experiment) -> Result<()> {
        experiment.millis = self.time.map_or(experiment.millis, |time| time.as_millis() as u64);
        experiment.trials = self.trials.unwrap_or(experiment.trials);
        experiment.samples = self.samples.unwrap_or(experiment.samples);
        experiment.seed = self.seed.unwrap_or(experiment.seed);
        if !self.targets.is_empty() {
            let groups = experiment.targets.iter().flat_map(|target| &target.group);
            let known = experiment.targets.iter().map(|target| &target.name).chain(groups);
            check_known("target or group", &self.targets, known)?;
            let is_chosen = |name: &String| self.targets.contains(name);
            experiment.targets.retain(|target| is_chosen(&target.name) || target.group.as_ref().is_some_and(is_chosen));
        }
        if !self.arms.is_empty() {
            check_known("arm", &self.arms, experiment.arms.iter().map(|arm| &arm.name))?;
            experiment.arms.retain(|arm| self.arms.contains(&arm.name));
            experiment.arms.sort_by_key(|arm| self.arms.iter().position(|name| *name == arm.name));
        }
        if let Some(ablation) = &self.ablation {
            let arms = &mut experiment.arms;
            let first = arms.iter().position(|arm| matches!(arm.tool, Tool::Unmaze { .. }));
            let whole = arms.remove(first.context("--ablate needs an arm that runs unmaze")?);
            // The file's other arms cost time, so they stay only if they were asked for.
            arms.retain(|arm| self.arms.contains(&arm.name));
            let ablated = ablation.arms(&whole)?;
            if let Some(arm) = ablated.iter().find(|new| arms.iter().chain([&whole]).any(|old| old.name == new.name)) {
                bail!("--ablate would make an arm `{}`, and the file has one of that name", arm.name);
            }
            arms.splice(0..0, [whole].into_iter().chain(ablated));
        }
        experiment.check_limits()
    }
}

impl Ablation {
    /// A copy of `whole` for each technique, with that one switched the other way.
    fn arms(&self, whole: &Arm) -> Result<Vec<Arm>> {
        let Tool::Unmaze { flags, program } = &whole.tool else { return Ok(Vec::new()) };
        let known = (self.known)(profile(flags))?;
        check_known("technique", &self.chosen, known.iter().map(|technique| &technique.name))?;
        let (with, without, others) = split_switches(flags);
        let is_chosen = |technique: &&Technique| self.chosen.is_empty() || self.chosen.contains(&technique.name);
        let switched = |Technique { name, is_on_by_default }: &Technique| {
            let is_on = (*is_on_by_default || with.contains(name)) && !without.contains(name);
            let switch = if is_on { "without" } else { "with" };
            let mut flags = others.clone();
            for (kept, names) in [("with", &with), ("without", &without)] {
                flags.extend(names.iter().filter(|other| *other != name).map(|other| format!("--{kept}={other}")));
            }
            flags.push(format!("--{switch}={name}"));
            let tool = Tool::Unmaze { flags, program: program.clone() };
            Arm { name: format!("{switch}-{name}"), tool, env: whole.env.clone() }
        };
        Ok(known.iter().filter(is_chosen).map(switched).collect())
    }
}

fn profile(flags: &[String]) -> Option<&str> {
    let apart = flags.iter().skip_while(|word| *word != "--profile").nth(1).map(String::as_str);
    apart.or_else(|| flags.iter().find_map(|word| word.strip_prefix("--profile=")))
}

/// The techniques of `--with`, those of `--without`, and all other flags.
fn split_switches(flags: &[String]) -> (Vec<String>, Vec<String>, Vec<String>) {
    let (mut with, mut without, mut others) = (Vec::new(), Vec::new(), Vec::new());
    let mut words = flags.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
        let list = match flag {
            "--with" => &mut with,
            "--without" => &mut without,
            _ => {
                others.push(word.into());
                continue;
            }
        };
        list.extend(attached.or_else(|| words.next()).into_iter().flat_map(|it| it.split(',')).map(String::from));
    }
    (with, without, others)
}

fn check_known<'a>(what: &str, asked: &[String], known: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut known: Vec<&str> = known.map(String::as_str).collect();
    known.sort_unstable();
    known.dedup();
    for name in asked {
        ensure!(known.contains(&name.as_str()), "there is no {what} `{name}`; choose from {}", known.join(", "));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ablation_reverses_one_technique_and_keeps_the_other_flags() {
        let flags = "--with b --profile p --without=c".split(' ').map(String::from).collect();
        let whole = Arm { name: "u".into(), tool: Tool::Unmaze { flags, program: vec![] }, env: Default::default() };
        fn known(profile: Option<&str>) -> Result<Vec<Technique>> {
            let known = [("a", profile == Some("p")), ("b", false), ("c", true)];
            Ok(known.map(|(name, is_on_by_default)| Technique { name: name.into(), is_on_by_default }).into())
        }
        let described = |arm: Arm| match arm.tool {
            Tool::Unmaze { flags, .. } => format!("{}: {}", arm.name, flags.join(" ")),
            Tool::Other(_) => unreachable!(),
        };
        let arms = Ablation { known, chosen: vec![] }.arms(&whole).unwrap();
        assert_eq!(
            arms.into_iter().map(described).collect::<Vec<_>>(),
            [
                "without-a: --profile p --with=b --without=c --without=a",
                "without-b: --profile p --without=c --without=b",
                "with-c: --profile p --with=b --with=c",
            ]
        );
    }
}
