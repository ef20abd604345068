//! Decides which findings are excused, by the list of known ones and by running them on the baseline.

use crate::{
    MAX_LENGTH, builds::Depth, campaign::lock, error::Halt, grouping::is_same_bug, supervisor::Message, worker::Worker,
};
use std::{
    path::Path,
    time::{Duration, Instant},
};
use unmaze_case::{Case, Reproducer};
use unmaze_runner::Stop;
use unmaze_store::{Excuse, Finding, FindingState};

/// What the baseline gets for its start and a check for leaks. The end of the campaign does not cut that short, or an
/// old bug that was found in the last moment would fail the run.
const BASELINE_GRACE: Duration = Duration::from_secs(60);

impl Worker<'_> {
    /// Judges a fault that has just been seen, unless it adds nothing to the findings.
    pub fn excuse(&mut self, finding: &mut Finding, input: &[u8]) {
        let (excuses, registry) = (&self.campaign.config.excuses, lock(&self.campaign.findings));
        if !excuses.is_empty() && !registry.has(finding) {
            let is_known = excuses.known.has_room_for(finding, &registry.findings);
            drop(registry);
            let reproducer = Reproducer { earlier: finding.evidence.earlier.clone(), case: self.case_of(input) };
            finding.evidence.excused = self.excuse_for(finding, is_known, &reproducer);
        }
    }

    /// Of the leaks of one run, gives those that the baseline lacks if it has any of the others. One finding stands
    /// for all that an input leaks, and an old leak must not stand for a new one.
    pub fn leaks_beside_old_ones(&mut self, faults: &[Finding], input: &[u8]) -> Vec<Finding> {
        let [first @ Finding { evidence, .. }, _, ..] = faults else { return Vec::new() };
        let old = match evidence.program {
            None => self.faults_of_baseline(first, &self.case_of(input).into()),
            Some(_) => Vec::new(),
        };
        let new: Vec<_> = faults.iter().filter(|new| !old.iter().any(|old| is_same_bug(new, old))).cloned().collect();
        if new.len() < faults.len() { new } else { Vec::new() }
    }

    fn case_of(&self, input: &[u8]) -> Case {
        Case { bytes: input.into(), invocation: self.runner.invocation().clone() }
    }

    /// Judges the findings of earlier starts by this one's flags. A baseline that does not start is refused.
    pub fn excuse_stored_findings(&mut self) -> Result<(), Halt> {
        let campaign = self.campaign;
        campaign.baseline.as_ref().map(|baseline| baseline.start(campaign.stop.clone())).transpose()?;
        let stored = lock(&campaign.findings).findings.clone();
        let known = campaign.config.excuses.known.choose(&stored);
        for (index, mut finding) in stored.into_iter().enumerate().filter(|(_, it)| it.state != FindingState::Fixed) {
            self.check_stop()?;
            // One that this start has made has no file yet, and is judged already.
            let Ok(reproducer) = Reproducer::read(Path::new(&finding.input), MAX_LENGTH) else { continue };
            let excuse = self.excuse_for(&finding, known[index], &reproducer);
            if excuse != std::mem::replace(&mut finding.evidence.excused, excuse) {
                lock(&campaign.findings).findings[index] = finding.clone();
                self.send(Message::Found(finding.into(), reproducer.case.bytes));
            }
        }
        Ok(())
    }

    fn excuse_for(&mut self, finding: &Finding, is_known: bool, reproducer: &Reproducer) -> Option<Excuse> {
        if is_known {
            return Some(Excuse::Known);
        }
        let old = self.faults_of_baseline(finding, reproducer);
        old.iter().any(|old| is_same_bug(finding, old)).then_some(Excuse::Baseline)
    }

    /// What the baseline shows when it is run as is fit for `finding`.
    fn faults_of_baseline(&mut self, finding: &Finding, reproducer: &Reproducer) -> Vec<Finding> {
        let (campaign, config) = (self.campaign, &self.campaign.config);
        let Some(baseline) = &campaign.baseline else { return Vec::new() };
        let timeout = match finding.kind.as_str() {
            Finding::SLOW => config.slow_time(),
            Finding::TIMEOUT => config.timeout,
            _ => config.long_timeout(),
        };
        let depth = if finding.kind == Finding::LEAK { Depth::Leaks } else { Depth::Faults };
        self.tally.events.add("runs_of_the_baseline", 1);
        let run = baseline
            .start(Stop::new(Some(Instant::now() + timeout + BASELINE_GRACE)))
            .and_then(|mut runner| baseline.examine(runner.as_mut(), reproducer, &campaign.limits(timeout), depth));
        let failed = |cause: &_| self.warn(format!("the baseline could not run finding {}: {cause}", finding.id));
        run.inspect_err(failed).map(|run| run.faults().cloned().collect()).unwrap_or_default()
    }
}
