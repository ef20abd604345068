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
        if !self.campaign.config.excuses.is_empty() && !lock(&self.campaign.findings).has(finding) {
            let case = Case { bytes: input.into(), invocation: self.runner.invocation().clone() };
            let reproducer = Reproducer { earlier: finding.evidence.earlier.clone(), case };
            finding.evidence.excused = self.excuse_for(finding, &reproducer);
        }
    }

    /// Judges the findings of earlier starts by this one's flags. A baseline that does not start is refused.
    pub fn excuse_stored_findings(&mut self) -> Result<(), Halt> {
        let campaign = self.campaign;
        campaign.baseline.as_ref().map(|baseline| baseline.start(campaign.stop.clone())).transpose()?;
        let stored = lock(&campaign.findings).findings.clone();
        for (index, mut finding) in stored.into_iter().enumerate().filter(|(_, it)| it.state != FindingState::Fixed) {
            self.check_stop()?;
            // One that this start has made has no file yet, and is judged already.
            let Ok(reproducer) = Reproducer::read(Path::new(&finding.input), MAX_LENGTH) else { continue };
            let excuse = self.excuse_for(&finding, &reproducer);
            if excuse != std::mem::replace(&mut finding.evidence.excused, excuse) {
                lock(&campaign.findings).findings[index] = finding.clone();
                self.send(Message::Found(finding.into(), reproducer.case.bytes));
            }
        }
        Ok(())
    }

    fn excuse_for(&mut self, finding: &Finding, reproducer: &Reproducer) -> Option<Excuse> {
        let (campaign, config) = (self.campaign, &self.campaign.config);
        if config.excuses.known.has(finding) {
            return Some(Excuse::Known);
        }
        let baseline = campaign.baseline.as_ref()?;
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
        run.inspect_err(failed).ok()?.faults().any(|old| is_same_bug(finding, old)).then_some(Excuse::Baseline)
    }
}
