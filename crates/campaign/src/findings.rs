//! Turns crashes into findings: groups them cheaply, confirms the first of each group, and keeps one input.

use crate::{
    builds::{Depth, Examined, NO_LEAK_CHECK},
    campaign::{Campaign, lock},
    corpus::Origin,
    error::Halt,
    fault::Describer,
    registry::{MAX_FINDINGS, RawStack},
    supervisor::Message,
    worker::Worker,
};
use std::{sync::atomic::Ordering::Relaxed, time::Duration};
use unmaze_abi::control::Hit;
use unmaze_runner::{Crash, Outcome};
use unmaze_store::{Finding, FindingState, Rate};

/// A crash is open if it repeats this many times in a row. Otherwise it gets this many runs, for its rate.
pub(crate) const SURE_REPEATS: u32 = 4;
pub(crate) const REPLAYS_IF_FLAKY: u32 = 10;
/// Signals that come from outside: SIGHUP, SIGINT, SIGKILL and SIGTERM.
const FOREIGN_SIGNALS: [i32; 4] = [1, 2, 9, 15];

impl Campaign {
    pub fn describer(&self) -> Describer<'_> {
        let Self { target, program, symbolizer, coverage, .. } = self;
        Describer { target, program: Some(program), symbolizer, coverage: Some(coverage) }
    }

    /// Whether a crash belongs to an open finding.
    pub fn knows_crash(&self, outcome: &Outcome, raw: RawStack) -> bool {
        if lock(&self.findings).is_settled(raw) {
            return true;
        }
        let sighted = self.describer().describe_sighting(outcome, &[]);
        let mut registry = lock(&self.findings);
        let is_known = sighted.is_some_and(|sighted| registry.has(&sighted));
        if is_known {
            registry.settle(raw);
        }
        is_known
    }
}

/// What has been found out about a crash so far.
#[derive(Default)]
struct Inquiry {
    /// As a fresh process has shown it.
    repeated: Option<Finding>,
    rate: Rate,
}

impl Worker<'_> {
    /// Deals with a run that did not end well under `timeout`. `news` may be empty if it is not known.
    pub fn handle_fault(
        &mut self,
        input: &[u8],
        outcome: &Outcome,
        news: &[Hit],
        timeout: Duration,
        origin: &Origin,
    ) -> Result<(), Halt> {
        match outcome {
            Outcome::Crashed(crash) => {
                self.note_casualty(input, news, origin);
                self.handle_crash(input, outcome, crash, origin)
            }
            Outcome::TimedOut | Outcome::OutOfMemory => self.suspect(input, outcome, news, timeout, origin),
            Outcome::Finished | Outcome::Rejected | Outcome::Exited(_) => Ok(()),
        }
    }

    fn handle_crash(&mut self, input: &[u8], outcome: &Outcome, crash: &Crash, origin: &Origin) -> Result<(), Halt> {
        let (campaign, raw) = (self.campaign, RawStack::of(crash));
        self.tally.events.add("crashes", 1);
        let sightings = lock(&campaign.findings).sight(raw);
        if sightings.is_none() && self.dodging.usual.as_ref() != Some(outcome) {
            self.dodging.usual = Some(outcome.clone());
        }
        let Some(sightings) = sightings.filter(|_| !campaign.knows_crash(outcome, raw)) else { return Ok(()) };
        let mut inquiry = Inquiry::default();
        let inquired = self.inquire(input, crash, &mut inquiry);
        // Even if the campaign ends before the crash can be confirmed, its input is kept.
        let Inquiry { repeated, rate } = inquiry;
        let limits = campaign.limits(campaign.config.long_timeout());
        if repeated.is_none() && self.runner.differs_when_restored(input, &limits).unwrap_or(false) {
            return inquired;
        }
        let sighted = || campaign.describer().describe_sighting(outcome, &[]);
        let reported = match repeated {
            Some(finding) if rate.repeats == rate.replays || finding.evidence.earlier_inputs > 0 => {
                lock(&campaign.findings).settle(raw);
                self.report(finding, input, origin)
            }
            _ if FOREIGN_SIGNALS.contains(&crash.signal) => Ok(()),
            repeated => repeated.or_else(sighted).map_or(Ok(()), |mut finding| {
                let executions = campaign.executions.load(Relaxed);
                finding.evidence.rate = Some(Rate { sightings, executions, ..rate });
                self.report(Finding { state: FindingState::Flaky, ..finding }, input, origin)
            }),
        };
        reported.and(inquired)
    }

    /// Runs the input of a crash alone, and if it never fails so, after those that its process had run.
    fn inquire(&mut self, input: &[u8], crash: &Crash, Inquiry { repeated, rate }: &mut Inquiry) -> Result<(), Halt> {
        while rate.replays < if rate.repeats == rate.replays { SURE_REPEATS } else { REPLAYS_IF_FLAKY } {
            let run = self.diagnose(&[], input, if repeated.is_none() { Depth::Full } else { Depth::Faults })?;
            let fault = run.fault().filter(|fault| fault.signal.is_some());
            (rate.replays, rate.repeats) = (rate.replays + 1, rate.repeats + u32::from(fault.is_some()));
            *repeated = repeated.take().or(fault.cloned());
            let is_known = fault.is_some_and(|fault| lock(&self.campaign.findings).has(fault));
            let is_stall = matches!(run.outcome, Outcome::TimedOut | Outcome::OutOfMemory);
            if is_known || is_stall || fault.is_none() && FOREIGN_SIGNALS.contains(&crash.signal) {
                return Ok(());
            }
        }
        if repeated.is_none() { self.find_sequence(input, crash, repeated) } else { Ok(()) }
    }

    /// Runs an input under the longer time limit, in a fresh process that has run only `earlier`.
    pub fn diagnose(&mut self, earlier: &[&[u8]], input: &[u8], depth: Depth) -> Result<Examined, Halt> {
        let campaign = self.campaign;
        self.count_executions(1);
        let limits = campaign.limits(campaign.config.long_timeout());
        let run = campaign.describer().examine(&mut self.runner, earlier, input, &limits, depth)?;
        if earlier.is_empty() {
            self.note_targets(input, &run.hits);
        }
        if matches!(run.outcome, Outcome::TimedOut | Outcome::OutOfMemory) {
            lock(&campaign.findings).stalled_edges.extend(run.hits.iter().map(|hit| hit.edge()));
        }
        if run.has_failed_leak_check && !campaign.lacks_leak_check.swap(true, Relaxed) {
            self.warn(NO_LEAK_CHECK.into());
        }
        Ok(run)
    }

    /// Reports what one run has shown. Of its leaks, one stands for all.
    pub fn report_run(&mut self, faults: Vec<Finding>, input: &[u8], origin: &Origin) -> Result<(), Halt> {
        let mut registry = lock(&self.campaign.findings);
        let is_news = |fault: &Finding| fault.kind != Finding::LEAK || registry.leaks.insert(fault.signature.clone());
        let news: Vec<_> = faults.into_iter().filter(is_news).collect();
        drop(registry);
        let first = self.leaks_beside_old_ones(&news, input).into_iter().chain(news).next();
        first.map_or(Ok(()), |finding| self.report(finding, input, origin))
    }

    /// Has a finding stored and shown, unless its group has one already.
    pub fn report(&mut self, mut finding: Finding, input: &[u8], origin: &Origin) -> Result<(), Halt> {
        self.excuse(&mut finding, input);
        let campaign = self.campaign;
        let ends_campaign = campaign.config.stop_on_crash && finding.fails_on(&campaign.config.excuses.failing_kinds);
        let (technique, parent) = (origin.technique.name().into(), origin.parent.as_ref().map(|parent| parent.id.0));
        let finding = Finding { invocation: self.runner.invocation().clone(), ..finding };
        let mut registry = lock(&campaign.findings);
        if let Some(flaky) = registry.update_rate(&finding) {
            self.send(Message::Rate(flaky.id, flaky.evidence.rate));
            return Ok(());
        }
        let Some(finding) =
            registry.enter(Finding { technique, parent, seconds: campaign.age().as_secs_f64(), ..finding })
        else {
            return Ok(());
        };
        if registry.findings.len() == MAX_FINDINGS {
            self.warn(format!(
                "there are {MAX_FINDINGS} findings; further groups are counted as crashes, but not kept"
            ));
        }
        self.send(Message::Found(finding.into(), input.into()));
        if ends_campaign {
            campaign.stop.raise();
            return Err(Halt::Stopped);
        }
        Ok(())
    }
}
