//! Turns the raw figures of runs into the result of an experiment. The same runs always give the same result.

mod comparison;
mod measures;
mod tables;

use crate::{
    Experiment,
    archive::Manifest,
    experiment::{Goal, Tool},
    record::{Coverage, Record, Records},
    schedule::RunId,
    statistics::{self, Estimate},
};
use comparison::{Comparison, Pair};
use measures::Measures;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

pub(crate) const TABLE_FILES: [&str; 3] = ["result.md", "result.json", "coverage.csv"];

/// With a space, which no name has.
const ALL_TARGETS: &str = "all targets";
const BEST_PEER: &str = "best peer";

#[derive(Serialize)]
pub struct Summary {
    #[serde(skip)]
    manifest: Manifest,
    seal: String,
    runs_planned: usize,
    runs_done: usize,
    reference: String,
    sample_seconds: Vec<f64>,
    targets: Vec<TargetSummary>,
    comparisons: Vec<Comparison>,
    failed: Vec<FailedRun>,
    /// The rows of `coverage.csv`.
    #[serde(skip)]
    curves: Vec<(String, Vec<u64>)>,
}

#[derive(Serialize)]
struct TargetSummary {
    name: String,
    goal: Goal,
    /// Those that have a run that did not fail.
    arms: Vec<ArmSummary>,
}

/// Medians of the runs of one arm on one target.
#[derive(Serialize)]
struct ArmSummary {
    name: String,
    runs: usize,
    branches: Estimate,
    area: Estimate,
    seconds_to_goal: Estimate,
    reached_goal: usize,
    admitted_per_cpu_hour: Estimate,
    /// The CPU time that it used, over the time that its cores had.
    cpu_share: f64,
    /// Summed over its runs.
    unmetered: u64,
    /// At each sample.
    curve: Vec<f64>,
}

#[derive(Serialize)]
struct FailedRun {
    run: String,
    cause: String,
}

/// The measures of one target's runs: for each arm, by trial.
type Measured = Vec<BTreeMap<u32, Measures>>;

impl Summary {
    pub(crate) fn of(manifest: &Manifest, records: &Records, seal: String) -> Self {
        let experiment = &manifest.settings;
        let (targets, measured): (Vec<_>, Vec<_>) =
            (0..experiment.targets.len()).map(|target| summarise_target(experiment, records, target)).unzip();
        let named = || records.iter().map(|(run, record)| (run.name(experiment), record));
        Self {
            manifest: manifest.clone(),
            seal,
            runs_planned: experiment.run_count(),
            runs_done: records.len(),
            reference: experiment.arms[0].name.clone(),
            sample_seconds: experiment.sample_millis().iter().map(|&millis| millis as f64 / 1000.0).collect(),
            targets,
            comparisons: compare(experiment, &measured),
            failed: named().filter_map(|(run, it)| Some(FailedRun { run, cause: it.failure.clone()? })).collect(),
            curves: named().filter_map(|(run, it)| Some((run, it.coverage.as_ref()?.branches.clone()))).collect(),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.runs_done == self.runs_planned
    }

    pub fn has_failed_runs(&self) -> bool {
        !self.failed.is_empty()
    }

    /// The name and the text of each file that is made from the raw data.
    pub(crate) fn files(&self) -> serde_json::Result<Vec<(&'static str, String)>> {
        let texts = [self.markdown(), serde_json::to_string_pretty(self)? + "\n", self.csv()];
        Ok(TABLE_FILES.into_iter().zip(texts).collect())
    }
}

fn summarise_target(experiment: &Experiment, records: &Records, target: usize) -> (TargetSummary, Measured) {
    let runs_of = |arm| -> Vec<(u32, &Record, &Coverage)> {
        let runs = records.range(RunId { target, arm, trial: 0 }..=RunId { target, arm, trial: u32::MAX });
        runs.filter_map(|(run, record)| Some((run.trial, record, record.coverage.as_ref()?))).collect()
    };
    let runs: Vec<_> = (0..experiment.arms.len()).map(runs_of).collect();
    let ran = || runs.iter().enumerate().filter(|(_, runs)| !runs.is_empty());
    let branches_at = |arm: usize, sample: usize| -> Vec<f64> {
        runs[arm].iter().map(|(_, _, it)| it.branches[sample] as f64).collect()
    };
    // Without a goal of the user's, it is the most that every arm reaches in more than half of its runs.
    let common =
        ran().map(|(arm, _)| statistics::lower_median(&branches_at(arm, experiment.samples)) as u64).min().unwrap_or(0);
    let goal = experiment.targets[target].goal.clone().unwrap_or(Goal::Branches(common));

    let moments = experiment.sample_millis();
    let measure = |&(trial, record, coverage): &_| (trial, Measures::of(record, coverage, &moments, &goal));
    let measured: Measured = runs.iter().map(|runs| runs.iter().map(measure).collect()).collect();
    let arms = ran().map(|(arm, runs)| {
        let sample = |figure: fn(&Measures) -> f64| measured[arm].values().map(figure).collect::<Vec<_>>();
        let estimate = |figure| statistics::bootstrap(&sample(figure), statistics::median).map(rounded);
        let core_seconds = experiment.millis as f64 / 1000.0 * experiment.cores as f64;
        ArmSummary {
            name: experiment.arms[arm].name.clone(),
            runs: runs.len(),
            branches: estimate(|run| run.branches),
            area: estimate(|run| run.area),
            seconds_to_goal: estimate(|run| run.seconds_to_goal),
            reached_goal: measured[arm].values().filter(|run| run.seconds_to_goal.is_finite()).count(),
            admitted_per_cpu_hour: estimate(|run| run.admitted_per_cpu_hour),
            cpu_share: rounded(statistics::median(&sample(|run| run.cpu_seconds)) / core_seconds),
            unmetered: runs.iter().fold(0, |sum: u64, (_, _, coverage)| sum.saturating_add(coverage.unmetered)),
            curve: (0..=experiment.samples).map(|sample| statistics::median(&branches_at(arm, sample))).collect(),
        }
    });
    let arms = arms.collect();
    (TargetSummary { name: experiment.targets[target].name.clone(), goal, arms }, measured)
}

fn compare(experiment: &Experiment, measured: &[Measured]) -> Vec<Comparison> {
    let arms = &experiment.arms;
    // Each rival is the best of some arms, on each target anew.
    let mut rivals: Vec<(&str, Vec<usize>)> = (1..arms.len()).map(|arm| (arms[arm].name.as_str(), vec![arm])).collect();
    let peers: Vec<usize> = (1..arms.len()).filter(|&arm| matches!(arms[arm].tool, Tool::Other(_))).collect();
    if peers.len() > 1 {
        rivals.push((BEST_PEER, peers));
    }
    let first_sample = experiment.sample_millis()[1].max(1);
    let resolved = first_sample as f64 / 1000.0..=experiment.millis as f64 / 1000.0;
    let mut comparisons = Vec::new();
    for (scope, targets) in scopes(experiment) {
        for (rival, arms) in &rivals {
            let by_target: Vec<_> = targets.iter().map(|&target| pairs(&measured[target], arms)).collect();
            comparisons.extend(Comparison::of(scope, rival, &by_target, &resolved));
        }
    }
    comparisons
}

/// Each target, then each group, then all, but no set of targets twice.
fn scopes(experiment: &Experiment) -> Vec<(&str, Vec<usize>)> {
    let targets = &experiment.targets;
    let each = targets.iter().enumerate().map(|(index, target)| (target.name.as_str(), vec![index]));
    let groups = targets.iter().filter_map(|target| target.group.as_deref()).map(|group| {
        (group, (0..targets.len()).filter(|&index| targets[index].group.as_deref() == Some(group)).collect())
    });
    let mut seen = BTreeSet::new();
    let all = each.chain(groups).chain([(ALL_TARGETS, (0..targets.len()).collect())]);
    all.filter(|(_, members): &(_, Vec<usize>)| seen.insert(members.clone())).collect()
}

/// The trials in which both the reference and the best of `arms` ran to their end.
fn pairs(measured: &Measured, arms: &[usize]) -> Vec<Pair> {
    let coverage =
        |runs: &BTreeMap<u32, Measures>| statistics::median(&runs.values().map(|run| run.branches).collect::<Vec<_>>());
    let ran = arms.iter().map(|&arm| &measured[arm]).filter(|runs| !runs.is_empty());
    let best = ran.max_by(|one, other| coverage(one).total_cmp(&coverage(other)));
    best.into_iter().flatten().filter_map(|(trial, &theirs)| Some((*measured[0].get(trial)?, theirs))).collect()
}

/// Drops the digits in which the logarithms of two machines may differ.
fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}
