//! Writes a result as Markdown that also reads well in a terminal, and its curves as CSV.

use super::{
    ArmSummary, Summary, TargetSummary,
    comparison::{Claim, Comparison, FEWEST_PAIRS, Verdict},
};
use crate::{experiment::Goal, statistics::Estimate};

/// Of coverage over time. The other files have every sample.
const MAX_TIME_COLUMNS: usize = 8;
/// A run that had less of its cores was waiting, or was sharing them.
const FULL_CPU_SHARE: f64 = 0.8;

impl Summary {
    pub fn markdown(&self) -> String {
        let mut parts = vec!["# Result".into(), self.conditions()];
        if self.arms().next().is_some() {
            parts.extend(self.medians());
            parts.extend(["## Coverage over time".into(), "The median of the branches.".into(), self.over_time()]);
        }
        if !self.comparisons.is_empty() {
            parts.extend(self.claims("Time to the goal", |it| &it.time_to_goal, ["slower", "faster"]));
            parts.extend(self.claims("Area", |it| &it.area, ["larger", "smaller"]));
            parts.extend(self.claims("Branches", |it| &it.branches, ["more", "fewer"]));
            parts.push(format!(
                "A ratio is the geometric mean over the pairs. A claim is undecided if its interval includes 1 or its p\n\
                 is above 0.05, as it always is with fewer than {FEWEST_PAIRS} pairs."
            ));
        }
        if self.has_failed_runs() {
            // Indented, a fuzzer's words are only text.
            let lines = self.failed.iter().map(|it| format!("    {}: {}", it.run, inert(&it.cause)));
            let note = "They, and their partners in a comparison, are left out.";
            parts.extend(["## Failed runs".into(), note.into(), lines.collect::<Vec<_>>().join("\n")]);
        }
        parts.push(format!("Seal: {}", self.seal));
        parts.join("\n\n") + "\n"
    }

    pub(super) fn csv(&self) -> String {
        let rows = self.curves.iter().flat_map(|(run, curve)| {
            let run = run.replace('/', ",");
            self.sample_seconds
                .iter()
                .zip(curve)
                .map(move |(seconds, branches)| format!("{run},{seconds},{branches}\n"))
        });
        ["target,arm,trial,seconds,branches\n".to_owned()].into_iter().chain(rows).collect()
    }

    fn arms(&self) -> impl Iterator<Item = (&TargetSummary, &ArmSummary)> {
        self.targets.iter().flat_map(|target| target.arms.iter().map(move |arm| (target, arm)))
    }

    fn conditions(&self) -> String {
        let (settings, machine) = (&self.manifest.settings, &self.manifest.machine);
        let revision = self.manifest.revision.as_ref().map_or(String::new(), |revision| {
            format!(" Revision {:.12}, {}.", inert(&revision.commit), if revision.dirty { "dirty" } else { "clean" })
        });
        format!(
            "{} of {} runs, of which {} failed. Each had {} s on {} core{}, {} at a time.\n{}.{revision}",
            self.runs_done,
            self.runs_planned,
            self.failed.len(),
            settings.millis as f64 / 1000.0,
            settings.cores,
            if settings.cores == 1 { "" } else { "s" },
            machine.jobs,
            inert(&machine.processor),
        )
    }

    fn medians(&self) -> Vec<String> {
        let head = ["Target", "Arm", "Runs", "Branches", "Area", "Admitted per CPU hour", "CPU"];
        let coverage = self.arms().map(|(target, arm)| {
            let figures = [arm.branches, arm.area, arm.admitted_per_cpu_hour].map(|it| interval(it, arm.runs, whole));
            let names = [target.name.clone(), arm.name.clone(), arm.runs.to_string()];
            names.into_iter().chain(figures).chain([format!("{:.0}%", arm.cpu_share * 100.0)]).collect()
        });
        let goals = self.arms().map(|(target, arm)| {
            let goal = match &target.goal {
                Goal::Branches(branches) => format!("{} branches", whole(*branches as f64)),
                Goal::Line { file, line } => format!("`{}:{line}`", inert(file).replace(['`', '|'], "?")),
            };
            let time = interval(arm.seconds_to_goal, arm.runs, seconds);
            vec![target.name.clone(), arm.name.clone(), goal, format!("{} of {}", arm.reached_goal, arm.runs), time]
        });
        let mut parts = vec![
            "## Medians".into(),
            "With 95% intervals. The area is under the curve of branches, over the time of a run.".into(),
            table(&head, coverage),
            table(&["Target", "Arm", "Goal", "Reached", "Time to it"], goals),
        ];
        if self.arms().any(|(_, arm)| arm.cpu_share < FULL_CPU_SHARE) {
            parts.push(
                "Some arms used well under all of their CPU: they waited, ended early or had to share it.".into(),
            );
        }
        parts.extend(self.arms().filter(|(_, arm)| arm.unmetered > 0).map(|(target, arm)| {
            format!("Inputs of {} on {} that crashed or hung the meter: {}.", arm.name, target.name, arm.unmetered)
        }));
        parts
    }

    fn over_time(&self) -> String {
        let last = self.sample_seconds.len() - 1;
        let mut shown: Vec<usize> = (1..=last).rev().step_by(last.div_ceil(MAX_TIME_COLUMNS)).chain([0]).collect();
        shown.reverse();
        let times: Vec<String> = shown.iter().map(|&sample| seconds(self.sample_seconds[sample])).collect();
        let head: Vec<&str> = ["Target", "Arm"].into_iter().chain(times.iter().map(String::as_str)).collect();
        let rows = self.arms().map(|(target, arm)| {
            let curve = shown.iter().map(|&sample| whole(arm.curve[sample]));
            [target.name.clone(), arm.name.clone()].into_iter().chain(curve).collect()
        });
        table(&head, rows)
    }

    fn claims(&self, measure: &str, claim: fn(&Comparison) -> &Claim, [higher, lower]: [&str; 2]) -> [String; 2] {
        let rows = self.comparisons.iter().map(|comparison| {
            let Claim { ratio, a12, p, verdict } = claim(comparison);
            let verdict = match verdict {
                Verdict::Higher => higher,
                Verdict::Lower => lower,
                Verdict::Undecided => "undecided",
            };
            vec![
                comparison.scope.clone(),
                comparison.arm.clone(),
                comparison.pairs.to_string(),
                interval(*ratio, comparison.pairs, |ratio| format!("{ratio:.3}")),
                format!("{a12:.2}"),
                if *p < 0.001 { "under 0.001".into() } else { format!("{p:.3}") },
                verdict.into(),
            ]
        });
        let head = ["Target", "Other arm", "Pairs", "Ratio", "A12", "p", "Claim"];
        [format!("## {measure}: {} over each other arm", self.reference), table(&head, rows)]
    }
}

fn table(head: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut rows: Vec<Vec<String>> = [head.iter().map(|&cell| cell.into()).collect()].into_iter().chain(rows).collect();
    let widths: Vec<usize> =
        (0..head.len()).map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)).collect();
    rows.insert(1, widths.iter().map(|&width| "-".repeat(width)).collect());
    let line = |row: &Vec<String>| {
        row.iter().zip(&widths).map(|(cell, &width)| format!("| {cell:width$} ")).collect::<String>() + "|"
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// One value has no interval.
fn interval(estimate: Estimate, values: usize, write: fn(f64) -> String) -> String {
    match values {
        ..=1 => write(estimate.value),
        _ => format!("{} ({} to {})", write(estimate.value), write(estimate.low), write(estimate.high)),
    }
}

/// With a comma between thousands.
fn whole(value: f64) -> String {
    let mut digits = format!("{value:.0}");
    for position in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(position, ',');
    }
    digits
}

fn seconds(value: f64) -> String {
    match value {
        0.0 => "0 s".into(),
        ..1.0 => format!("{value:.2} s"),
        ..100.0 => format!("{value:.1} s"),
        f64::INFINITY => "never".into(),
        _ => format!("{} s", whole(value)),
    }
}

/// Foreign text on one line, with nothing that a terminal would act on.
fn inert(text: &str) -> String {
    text.replace(char::is_control, " ")
}
