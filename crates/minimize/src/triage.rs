//! Sorts failing inputs into groups, ranks those, and makes one input of each small.

use crate::{Examiner, MinimizeError, Shrinking, shrink_finding};
use std::{
    cmp::Reverse,
    collections::BTreeMap,
    io,
    path::PathBuf,
    time::{Duration, Instant},
};
use unmaze_campaign::builds::Depth;
use unmaze_case::Reproducer;
use unmaze_runner::{MAX_INPUT_BYTES, Outcome};
use unmaze_store::Finding;

/// How long the input of one group is shrunk, at most.
const SHRINKING_TIME: Duration = Duration::from_secs(20);

/// Inputs that fail in the same way.
pub struct Group {
    /// As `reproducer` shows it.
    pub finding: Finding,
    pub inputs: Vec<PathBuf>,
    /// The smallest of the most severe, and what has been made of it.
    pub original: PathBuf,
    pub reproducer: Reproducer,
    /// Whether shrinking came to its end.
    pub is_minimal: bool,
}

#[derive(Default)]
pub struct Triage {
    /// The most severe first.
    pub groups: Vec<Group>,
    pub passed: Vec<(PathBuf, Outcome)>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
    /// The inputs that a stop left out.
    pub not_run: usize,
    pub has_failed_leak_check: bool,
}

/// Runs each file once, and groups those that fail. They come with their sizes.
pub fn sort_into_groups(examiner: &Examiner, files: &[(PathBuf, u64)]) -> Result<Triage, MinimizeError> {
    let paths: Vec<_> = files.iter().map(|(path, _)| path.clone()).collect();
    let mut triage = Triage { not_run: paths.len(), ..Triage::default() };
    // By signature: the best finding with its file's place, and all the files.
    let mut groups = BTreeMap::<String, (Finding, usize, Vec<PathBuf>)>::new();
    examiner.replay(&paths, Depth::Leaks, |index, run| {
        let path = paths[index].clone();
        triage.not_run -= 1;
        let run = match run {
            Ok(run) => run,
            Err(cause) => return triage.unreadable.push((path, cause)),
        };
        triage.has_failed_leak_check |= run.has_failed_leak_check;
        let Some(fault) = run.fault() else { return triage.passed.push((path, run.outcome)) };
        let (best, place, inputs) =
            groups.entry(fault.signature.clone()).or_insert_with(|| (fault.clone(), index, vec![]));
        let merit = |finding: &Finding, index: usize| (finding.evidence.severity, Reverse(files[index].1));
        if merit(fault, index) > merit(best, *place) {
            (*best, *place) = (fault.clone(), index);
        }
        inputs.push(path);
    })?;
    let mut taken = BTreeMap::<String, usize>::new();
    for (mut finding, place, inputs) in groups.into_values() {
        let original = paths[place].clone();
        let reproducer = Reproducer::read(&original, MAX_INPUT_BYTES)
            .map_err(|cause| MinimizeError::Unreadable { path: original.clone(), cause })?;
        let number = taken.entry(finding.id.clone()).and_modify(|number| *number += 1).or_insert(1);
        if *number > 1 {
            finding.id = format!("{}-{number}", finding.id);
        }
        triage.groups.push(Group { finding, inputs, original, reproducer, is_minimal: false });
    }
    triage.groups.sort_by_key(|Group { finding, inputs, .. }| {
        let kinds = [Finding::SANITIZER, Finding::CRASH, Finding::OOM, Finding::LEAK, Finding::TIMEOUT];
        (Reverse(finding.evidence.severity), kinds.iter().position(|kind| *kind == finding.kind), Reverse(inputs.len()))
    });
    Ok(triage)
}

impl Group {
    /// Makes its input smaller, within its part of the time if `groups_left` share what there is.
    pub fn shrink(&mut self, examiner: &Examiner, groups_left: usize) -> Result<(), MinimizeError> {
        let share = examiner.stop.time_left().map_or(SHRINKING_TIME, |left| left / groups_left.max(1) as u32);
        let examiner = examiner.until(Instant::now() + share.min(SHRINKING_TIME));
        match shrink_finding(&examiner, self.reproducer.clone(), Shrinking::All) {
            // An input that fails otherwise this time, or not at all, stays as it is.
            Ok(Ok(shrunk)) if shrunk.finding.signature == self.finding.signature => {
                self.finding = Finding { id: self.finding.id.clone(), ..shrunk.finding };
                (self.reproducer, self.is_minimal) = (shrunk.reproducer, shrunk.is_complete);
                Ok(())
            }
            Err(error) if !error.is_stop() => Err(error),
            _ => Ok(()),
        }
    }
}
