//! Gets mutants past checksums, whatever their algorithm.
//!
//! Batches run in a probing body that lets the tests of checksums succeed. Only a candidate that shows
//! something there has its sums put right, and it is then run for real. A waived test may let the
//! program spoil its own memory, so those runs have a server of their own.

use crate::{
    Technique,
    corpus::{Entry, Origin},
    error::Halt,
    featuring::PROBING_SLOWDOWN,
    running::{Notable, UNHURRIED},
    worker::Worker,
};
use std::{sync::Arc, time::Duration};
use unmaze_abi::{
    control::{Hit, NumberComparison},
    link::Body,
    probing::MAX_WAIVERS,
};
use unmaze_mutate::put_in_place_of;
use unmaze_runner::{Batch, Executions, Outcome, Report, Runner};

/// One input gets this many probes, each of which may put several sums right.
const MOST_ROUNDS: usize = 12;
/// A site is given up when its repairs have failed this many times more than they have worked.
const PATIENCE: i32 = 12;
/// The weight of the latest find in the part of finds that needed a repair.
const MEMORY: f64 = 1.0 / 24.0;
/// The bounds on the part of batches that are waived.
const LEAST_PART: f64 = 0.02;
const MOST_PART: f64 = 0.95;
/// How long news that no repair made real is ignored.
const FUTILE_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Waivers {
    /// Each site, with how many more of its repairs have worked than failed.
    sites: Vec<(u32, i32)>,
    runner: Option<Runner>,
    /// The part of recent finds under waivers that the fast body showed only after a repair.
    need: f64,
    futile: Vec<Hit>,
    futile_until: Duration,
    is_known_stale: bool,
}

impl Default for Waivers {
    fn default() -> Self {
        let (sites, runner, futile, futile_until) = Default::default();
        Self { sites, runner, need: 0.25, futile, futile_until, is_known_stale: true }
    }
}

impl Waivers {
    /// Returns how many of the sites were not known.
    pub fn learn_of(&mut self, sites: &[u32]) -> usize {
        let (before, room) = (self.sites.len(), MAX_WAIVERS.saturating_sub(self.active().len()));
        let new: Vec<_> = sites.iter().filter(|&&site| self.sites.iter().all(|known| known.0 != site)).collect();
        self.sites.extend(new.into_iter().take(room).map(|&site| (site, 0)));
        self.sites.len() - before
    }

    fn active(&self) -> Vec<u32> {
        self.sites.iter().filter(|(_, balance)| *balance > -PATIENCE).map(|(site, _)| *site).collect()
    }

    /// The part of batches to waive. The probing body is slower, so a few needless repairs do not earn it any.
    fn part(&self) -> f64 {
        (2.0 * (self.need - 0.1)).clamp(LEAST_PART, MOST_PART)
    }

    pub fn has_sites(&self) -> bool {
        !self.active().is_empty()
    }

    /// How long its own server has spent on runs.
    pub fn running_time(&self) -> Duration {
        self.runner.as_ref().map_or(Duration::ZERO, |runner| runner.time_in(Body::Probing) + runner.time_in(Body::Fast))
    }

    pub fn forget_known(&mut self) {
        self.is_known_stale = true;
    }

    fn note_find(&mut self, needed_repair: bool) {
        self.need += MEMORY * (f64::from(needed_repair) - self.need);
    }
}

impl Worker<'_> {
    /// Whether the next batch of candidates should run with checksums waived.
    pub fn should_waive(&mut self) -> bool {
        let waivers = &self.waivers;
        !waivers.sites.is_empty() && (self.random.below(1000) as f64) < 1000.0 * waivers.part() && waivers.has_sites()
    }

    /// The server whose processes may be spoilt.
    pub fn lenient_runner(&mut self) -> Result<&mut Runner, Halt> {
        let (campaign, dodges, waivers) = (self.campaign, self.may_dodge(), &mut self.waivers);
        let mut runner = match waivers.runner.take() {
            Some(runner) => runner,
            None => Runner::start(&campaign.target, campaign.stop.clone())?,
        };
        runner.invoke(self.runner.invocation());
        runner.dodge_crashes(dodges);
        runner.set_waivers(&waivers.active());
        if std::mem::take(&mut waivers.is_known_stale) {
            if self.clock.now() > waivers.futile_until {
                waivers.futile_until = self.clock.now() + FUTILE_TIME;
                waivers.futile.clear();
            }
            let mut known = self.known.clone();
            for hit in &waivers.futile {
                known.get_mut(hit.edge() as usize).into_iter().for_each(|buckets| *buckets |= hit.bucket());
            }
            runner.set_known(&known);
        }
        Ok(waivers.runner.insert(runner))
    }

    pub fn run_waived(
        &mut self,
        batch: &Batch,
        report: Report,
        timeout: Duration,
        time: Duration,
    ) -> Result<Executions, Halt> {
        let limits = self.campaign.limits(timeout * PROBING_SLOWDOWN / 2);
        let executions = self.lenient_runner()?.run_waived(batch, report, &limits, time)?;
        self.tally.events.add("waived_runs", executions.len());
        Ok(executions)
    }

    /// Makes real what an input showed while checksums were waived, as it is or else repaired.
    pub fn settle_waived(
        &mut self,
        input: &[u8],
        seen: &Notable,
        timeout: Duration,
        origin: &Origin,
    ) -> Result<Option<Arc<Entry>>, Halt> {
        let coverage = &self.campaign.coverage;
        let unexplained = || seen.news.iter().copied().filter(|&hit| coverage.is_news(hit));
        let is_crash = matches!(seen.outcome, Outcome::Crashed(_));
        self.waivers.forget_known();
        if !is_crash && unexplained().next().is_none() {
            return Ok(None);
        }
        let (mut admitted, has_failed) = self.run_for_real(input, timeout, origin)?;
        let mut needed_repair = false;
        if !has_failed
            && (is_crash || unexplained().next().is_some())
            && let Some(repaired) = self.repair_sums(input, timeout)?
        {
            let (entry, has_failed) =
                self.run_for_real(&repaired, timeout, &Origin { technique: Technique::Sums, ..origin.clone() })?;
            self.tally.of(Technique::Sums).proposed += 1;
            needed_repair = entry.is_some() || has_failed;
            admitted = entry.or(admitted);
        }
        self.waivers.note_find(needed_repair);
        self.waivers.futile.extend(unexplained());
        Ok(admitted)
    }

    /// Runs an input in the fast body. Returns its entry if it was admitted, and whether it did not end well.
    pub fn run_for_real(
        &mut self,
        input: &[u8],
        timeout: Duration,
        origin: &Origin,
    ) -> Result<(Option<Arc<Entry>>, bool), Halt> {
        match self.observe(&[input], &self.campaign.limits(timeout), UNHURRIED)?.pop() {
            Some(Ok(run)) => Ok((self.consider(input, &self.news_to_worker(&run.hits), origin)?, false)),
            Some(Err(outcome)) => self.handle_fault(input, &outcome, &[], timeout, origin).map(|()| (None, true)),
            None => Ok((None, false)),
        }
    }

    /// The input with its checksums put right, if any was wrong and all could be.
    pub fn repair_sums(&mut self, input: &[u8], timeout: Duration) -> Result<Option<Vec<u8>>, Halt> {
        let (mut repaired, mut first_site) = (input.to_vec(), None);
        let mut is_right = false;
        for _ in 0..MOST_ROUNDS {
            let wrong = self.wrong_sums(&repaired, timeout)?;
            let Some(first) = wrong.first() else {
                is_right = true;
                break;
            };
            first_site.get_or_insert(first.site);
            let mut put_right = |sum: &&NumberComparison| {
                put_in_place_of(&mut repaired, sum.left, sum.right)
                    || put_in_place_of(&mut repaired, sum.right, sum.left)
            };
            // A sum that is short, written as text or there twice is found by a trace.
            if wrong.iter().take_while(&mut put_right).count() == 0 {
                let Some(traced) = self.repair_by_trace(&repaired, timeout)? else { break };
                repaired = traced;
            }
        }
        for (_, balance) in self.waivers.sites.iter_mut().filter(|(site, _)| Some(*site) == first_site) {
            *balance = if is_right { (*balance + 1).min(4 * PATIENCE) } else { *balance - 1 };
        }
        Ok((is_right && first_site.is_some()).then_some(repaired))
    }

    fn wrong_sums(&mut self, input: &[u8], timeout: Duration) -> Result<Vec<NumberComparison>, Halt> {
        self.count_executions(1);
        let limits = self.campaign.limits(timeout * PROBING_SLOWDOWN);
        Ok(self.lenient_runner()?.probe_waived(input, &limits)?.numbers)
    }

    fn repair_by_trace(&mut self, input: &[u8], timeout: Duration) -> Result<Option<Vec<u8>>, Halt> {
        let trace = self.trace_briefly(input, timeout)?;
        self.explorer.expect_checksums(&self.waivers.active());
        Ok(self.explorer.repair(&crate::recording(input, &trace)))
    }
}
