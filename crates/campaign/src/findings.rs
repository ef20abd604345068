//! Turns crashes into findings: groups them cheaply, confirms the first of each group, and keeps one input.

use crate::{
    MAX_LENGTH, Technique,
    campaign::{Campaign, lock},
    corpus::Origin,
    error::Halt,
    fault::Describer,
    supervisor::Message,
    worker::Worker,
};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use std::{
    hash::{Hash, Hasher},
    path::{Path, PathBuf},
    time::Duration,
};
use unmaze_abi::control::Hit;
use unmaze_case::Case;
use unmaze_runner::{Crash, Outcome};
use unmaze_store::{Finding, FindingState};

/// How many raw frames tell crashes apart before they are symbolised. Aborts and sanitizers add several.
const RAW_FRAMES: usize = 16;
const MAX_RAW_STACKS: usize = 1 << 16;
const MAX_FINDINGS: usize = 2000;
/// Signals that come from outside: SIGHUP, SIGINT, SIGKILL and SIGTERM.
const FOREIGN_SIGNALS: [i32; 4] = [1, 2, 9, 15];

/// The findings so far, and what is known to belong to them.
pub(crate) struct Registry {
    findings: Vec<Finding>,
    /// For each raw stack how often it was seen, or None once it is known to belong to an open finding.
    sightings: FxHashMap<u64, Option<u64>>,
    /// The edges that confirmed hangs and excesses of memory take.
    stalled_edges: FxHashSet<u32>,
}

impl Registry {
    pub fn new(stored: &[Finding]) -> Self {
        Self { findings: stored.to_vec(), sightings: Default::default(), stalled_edges: Default::default() }
    }

    /// Counts a raw stack, and tells whether to look into it. One that has not repeated is tried ever more rarely.
    fn is_due(&mut self, raw: u64) -> bool {
        if self.sightings.len() >= MAX_RAW_STACKS {
            self.sightings.clear();
        }
        self.sightings.entry(raw).or_insert(Some(0)).as_mut().is_some_and(|count| {
            *count += 1;
            count.is_power_of_two()
        })
    }

    pub fn is_open(&self, matches: impl Fn(&Finding) -> bool) -> bool {
        self.findings.iter().any(|finding| finding.state == FindingState::Open && matches(finding))
    }

    pub fn is_stalled(&self, edge: u32) -> bool {
        self.stalled_edges.contains(&edge)
    }

    /// Adds a finding, or lets it take the place of one of its group that is less sure. Returns it if it did either.
    fn enter(&mut self, mut finding: Finding) -> Option<Finding> {
        if let Some(known) = self.findings.iter_mut().find(|known| known.signature == finding.signature) {
            if known.state == FindingState::Open || known.state == finding.state {
                return None;
            }
            *known = Finding { id: known.id.clone(), ..finding };
            return Some(known.clone());
        }
        if self.findings.len() >= MAX_FINDINGS {
            return None;
        }
        let numbered = (2..).map(|number| format!("{}-{number}", finding.id));
        let mut ids = [finding.id.clone()].into_iter().chain(numbered);
        finding.id = ids.find(|id| self.findings.iter().all(|known| known.id != *id))?;
        self.findings.push(finding.clone());
        Some(finding)
    }
}

fn raw_stack(crash: &Crash) -> u64 {
    let mut hasher = FxHasher::default();
    crash.signal.hash(&mut hasher);
    crash.frames.iter().take(RAW_FRAMES).for_each(|frame| frame.address.hash(&mut hasher));
    hasher.finish()
}

impl Campaign {
    pub fn describer(&self) -> Describer<'_> {
        Describer { program: &self.program, symbolizer: &self.symbolizer, coverage: Some(&self.coverage) }
    }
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
            Outcome::Crashed(crash) => self.handle_crash(input, outcome, crash, origin),
            Outcome::TimedOut | Outcome::OutOfMemory => self.suspect(input, outcome, news, timeout, origin),
            Outcome::Finished | Outcome::Rejected | Outcome::Exited(_) => Ok(()),
        }
    }

    fn handle_crash(&mut self, input: &[u8], outcome: &Outcome, crash: &Crash, origin: &Origin) -> Result<(), Halt> {
        let (campaign, raw) = (self.campaign, raw_stack(crash));
        self.tally.events.add("crashes", 1);
        if !lock(&campaign.findings).is_due(raw) {
            return Ok(());
        }
        let Some(sighted) = campaign.describer().describe(outcome, &[], &[]) else { return Ok(()) };
        let settle = || _ = lock(&campaign.findings).sightings.insert(raw, None);
        if lock(&campaign.findings).is_open(|known| known.signature == sighted.signature) {
            settle();
            return Ok(());
        }
        // Even if the campaign ends before the crash can be confirmed, its input is kept.
        let diagnosed = self.diagnose(input);
        match diagnosed {
            Ok(Some(confirmed)) if confirmed.signal.is_some() => {
                settle();
                self.report(confirmed, input, origin)
            }
            _ if FOREIGN_SIGNALS.contains(&crash.signal) => diagnosed.map(drop),
            _ => self.report(Finding { state: FindingState::Flaky, ..sighted }, input, origin).and(diagnosed.map(drop)),
        }
    }

    /// Runs an input in a fresh process under the longer time limit, and describes its fault if it has one.
    pub fn diagnose(&mut self, input: &[u8]) -> Result<Option<Finding>, Halt> {
        let campaign = self.campaign;
        self.count_executions(1);
        let run = self.runner.diagnose(input, &campaign.limits(campaign.config.long_timeout()))?;
        self.note_targets(input, &run.hits);
        if matches!(run.outcome, Outcome::TimedOut | Outcome::OutOfMemory) {
            campaign.add_modules()?;
            lock(&campaign.findings).stalled_edges.extend(run.hits.iter().map(|hit| hit.edge()));
        }
        Ok(campaign.describer().describe(&run.outcome, &run.hits, &run.stderr))
    }

    /// Has a finding stored and shown, unless its group has one already.
    pub fn report(&mut self, finding: Finding, input: &[u8], origin: &Origin) -> Result<(), Halt> {
        let campaign = self.campaign;
        let ends_campaign = campaign.config.stop_on_crash && finding.fails_campaign();
        let (technique, parent) = (origin.technique.name().into(), origin.parent.as_ref().map(|parent| parent.id.0));
        let finding = Finding { invocation: self.runner.invocation().clone(), ..finding };
        let mut registry = lock(&campaign.findings);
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

    /// Reads a stored finding, and gives the runner its invocation.
    fn take_up(&mut self, path: &Path) -> Option<Vec<u8>> {
        let skip = |cause: &_| self.warn(format!("skipped {}: {cause}", path.display()));
        let Case { bytes, invocation } = Case::read(path, MAX_LENGTH).inspect_err(skip).ok()?;
        self.runner.invoke(&invocation);
        Some(bytes)
    }

    /// Runs the stored findings whose state or signature may have changed, and the files that have no record.
    pub fn recheck_findings(&mut self, is_rebuilt: bool, unexplained: &[PathBuf]) -> Result<(), Halt> {
        let campaign = self.campaign;
        let stored = lock(&campaign.findings).findings.clone();
        for (index, old) in stored.iter().enumerate().filter(|(_, it)| is_rebuilt || it.state == FindingState::Flaky) {
            let Some(input) = self.take_up(Path::new(&old.input)) else { continue };
            let now = match self.diagnose(&input)? {
                // The place of a hang depends on the coverage, which is not loaded yet.
                Some(new) if new.signal.is_none() && new.kind == old.kind => {
                    Finding { state: new.state, ..old.clone() }
                }
                Some(Finding { kind, state, summary, stack, signal, output, signature, .. }) => {
                    Finding { kind, state, summary, stack, signal, output, signature, ..old.clone() }
                }
                None if is_rebuilt && old.state == FindingState::Open => {
                    Finding { state: FindingState::Fixed, ..old.clone() }
                }
                None => continue,
            };
            if now != *old {
                lock(&campaign.findings).findings[index] = now.clone();
                self.send(Message::Found(now.into(), input));
            }
        }
        for path in unexplained {
            let Some(input) = self.take_up(path) else { continue };
            if let Some(finding) = self.diagnose(&input)? {
                let finding = Finding { input: path.to_string_lossy().into_owned(), ..finding };
                self.report(finding, &input, &Origin::new(Technique::Seed, None))?;
            }
        }
        Ok(())
    }
}
