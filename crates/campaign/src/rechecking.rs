//! At the start of a campaign: finds out which of its stored findings are open, fixed or regressed.

use crate::{
    MAX_LENGTH, Technique,
    builds::Depth,
    campaign::lock,
    corpus::Origin,
    error::Halt,
    findings::{REPLAYS_IF_FLAKY, SURE_REPEATS},
    grouping::is_same_bug,
    supervisor::Message,
    worker::Worker,
};
use std::path::{Path, PathBuf};
use unmaze_case::Reproducer;
use unmaze_store::{Evidence, Finding, FindingState};

/// What some runs of a finding's input have shown.
#[derive(Default)]
struct Verdict {
    /// The finding as it is now, and whether each run showed it.
    same: Option<Finding>,
    is_sure: bool,
    /// The other faults of the last run.
    others: Vec<Finding>,
}

impl Worker<'_> {
    /// Runs the stored findings whose state or signature may have changed, and the files that have no record.
    pub fn recheck_findings(&mut self, is_rebuilt: bool, unexplained: &[PathBuf]) -> Result<(), Halt> {
        let campaign = self.campaign;
        let (stored, mut news) = (lock(&campaign.findings).findings.clone(), Vec::new());
        for (index, old) in stored.iter().enumerate() {
            let build = campaign.others.iter().position(|it| Some(&it.name) == old.evidence.program.as_ref());
            let (is_leak, may_have_changed) = (old.kind == Finding::LEAK, is_rebuilt || build.is_some());
            // What this start could not show is not fixed by that.
            let is_hidden =
                old.evidence.program.is_some() && build.is_none() || is_leak && !campaign.target.detects_leaks();
            if is_hidden || !(may_have_changed || is_leak || old.state == FindingState::Flaky) {
                continue;
            }
            let Some(reproducer) = self.take_up(Path::new(&old.input)) else { continue };
            let Verdict { same, is_sure, others } = self.try_finding(old, build, &reproducer)?;
            let now = match same {
                Some(new) => {
                    let leaks: Vec<_> = others.into_iter().chain([new.clone()]).filter(|_| is_leak).collect();
                    let mut added = self.leaks_beside_old_ones(&leaks, &reproducer.case.bytes);
                    if added.contains(&new) {
                        added.clear();
                    }
                    let explained = leaks.into_iter().filter(|leak| !added.contains(leak));
                    lock(&campaign.findings).leaks.extend(explained.map(|leak| leak.signature));
                    news.push((added, reproducer.clone()));
                    updated(old, new, is_sure)
                }
                None if may_have_changed && !(is_leak && campaign.has_no_leak_check()) => {
                    // The fix may have uncovered another bug.
                    news.push((others, reproducer.clone()));
                    Finding { state: FindingState::Fixed, ..old.clone() }
                }
                None => continue,
            };
            if now != *old {
                lock(&campaign.findings).findings[index] = now.clone();
                self.send(Message::Found(now.into(), reproducer.case.bytes));
            }
        }
        for path in unexplained {
            let Some(reproducer) = self.take_up(path) else { continue };
            let mut faults = self.faults_in(None, &reproducer)?;
            for build in 0..campaign.others.len() {
                if faults.is_empty() {
                    faults = self.faults_in(Some(build), &reproducer)?;
                }
            }
            faults.iter_mut().for_each(|fault| fault.input = path.to_string_lossy().into_owned());
            news.push((faults, reproducer));
        }
        // Only now do all the stored findings have this build's signatures.
        for (mut faults, Reproducer { earlier, case }) in news {
            for Finding { evidence, .. } in &mut faults {
                (evidence.earlier_inputs, evidence.earlier) = (earlier.len(), earlier.clone());
            }
            self.runner.invoke(&case.invocation);
            self.report_run(faults, &case.bytes, &Origin::new(Technique::Seed, None))?;
        }
        Ok(())
    }

    fn take_up(&self, path: &Path) -> Option<Reproducer> {
        let skip = |cause: &_| self.warn(format!("skipped {}: {cause}", path.display()));
        Reproducer::read(path, MAX_LENGTH).inspect_err(skip).ok()
    }

    fn try_finding(&mut self, old: &Finding, build: Option<usize>, reproducer: &Reproducer) -> Result<Verdict, Halt> {
        let (runs, is_flaky) = match old.state {
            FindingState::Flaky => (REPLAYS_IF_FLAKY, true),
            FindingState::Fixed => (1, false),
            _ => (2, false),
        };
        let (mut verdict, mut repeats) = (Verdict::default(), 0);
        for run in 1..=runs {
            verdict.others = self.faults_in(build, reproducer)?;
            if let Some(index) = verdict.others.iter().position(|new| is_same_bug(old, new)) {
                (verdict.same, repeats) = (Some(verdict.others.remove(index)), repeats + 1);
            }
            verdict.is_sure = repeats > 0 && !is_flaky || repeats == SURE_REPEATS;
            if verdict.is_sure || repeats > 0 && repeats < run {
                break;
            }
        }
        Ok(verdict)
    }

    /// What a case shows in the campaign's own build, or in one of the others.
    fn faults_in(&mut self, build: Option<usize>, reproducer: &Reproducer) -> Result<Vec<Finding>, Halt> {
        if let Some(build) = build {
            return self.faults_in_other(build, reproducer);
        }
        let (earlier, input): (Vec<_>, _) =
            (reproducer.earlier.iter().map(Vec::as_slice).collect(), &reproducer.case.bytes);
        self.runner.invoke(&reproducer.case.invocation);
        let run = self.diagnose(&earlier, input, Depth::Full)?;
        self.faults_or_slowness(&run, input)
    }
}

/// A finding keeps its id, its input and its origin.
fn updated(old: &Finding, new: Finding, is_sure: bool) -> Finding {
    let state = match old.state {
        FindingState::Fixed => FindingState::Regressed,
        FindingState::Flaky if is_sure => FindingState::Open,
        state => state,
    };
    let Finding { kind, summary, stack, signal, output, signature, evidence: Evidence { severity, .. }, .. } = new;
    let rate = old.evidence.rate.filter(|_| state == FindingState::Flaky);
    let evidence = Evidence { severity, rate, ..old.evidence.clone() };
    Finding { kind, state, summary, stack, signal, output, signature, evidence, ..old.clone() }
}
