//! Second opinions on inputs that end well: whether they leak, are slow, or fail in the builds of `--also`.

use crate::{
    CampaignError, Config,
    builds::{Build, Depth, Examined},
    campaign::{Campaign, lock},
    corpus::{Entry, Origin},
    error::Halt,
    running::{Notable, Results},
    worker::Worker,
};
use rustc_hash::FxHashMap;
use std::{sync::atomic::Ordering::Relaxed, time::Duration};
use unmaze_case::{Case, Reproducer};
use unmaze_runner::{Diagnose, Executions, Outcome};
use unmaze_store::Finding;

/// Another build may be this many times slower before it is taken to hang.
const OTHERS_SLOWDOWN: u32 = 4;
/// Runs that keep more heap blocks than this are told apart only by the count's magnitude.
const FEW_BLOCKS: u32 = 8;

pub(crate) struct OtherBuild {
    /// As the user gave it.
    pub name: String,
    pub build: Build,
}

impl OtherBuild {
    pub fn open_all(config: &Config, is_confined: bool) -> Result<Vec<Self>, CampaignError> {
        let open = |path: &std::path::PathBuf| {
            let build = Build::open(path, &config.arguments, is_confined, config.memory)?;
            Ok(Self { name: path.to_string_lossy().into_owned(), build })
        };
        config.also.iter().map(open).collect()
    }
}

#[derive(Default)]
pub(crate) struct Opinions {
    /// For each of the campaign's other builds.
    runners: Vec<Box<dyn Diagnose + Send>>,
    /// By how many blocks they kept, the runs that have kept some.
    keepers: FxHashMap<u32, u64>,
    /// The slow runs since the last that gave a finding.
    slow_runs: u64,
}

impl Opinions {
    pub fn start(campaign: &Campaign) -> Result<Self, Halt> {
        let runners = campaign.others.iter().map(|other| other.build.start(campaign.stop.clone()));
        Ok(Self { runners: runners.collect::<Result<_, _>>()?, ..Self::default() })
    }

    /// Counts a run that has kept heap blocks. A cache does that too, so only the 1st, 4th, 16th and so on of those
    /// that kept as many are worth a check.
    fn is_worth_a_leak_check(&mut self, kept_blocks: u32) -> bool {
        let class = if kept_blocks <= FEW_BLOCKS { kept_blocks } else { kept_blocks.ilog2() + FEW_BLOCKS };
        let count = self.keepers.entry(class).or_default();
        *count += 1;
        count.is_power_of_two() && count.trailing_zeros().is_multiple_of(2)
    }
}

impl Campaign {
    pub fn has_no_leak_check(&self) -> bool {
        self.lacks_leak_check.load(Relaxed)
    }
}

impl Worker<'_> {
    /// Looks closer at an input that was just admitted, whose run took `duration` and kept so many heap blocks.
    pub fn seek_opinions(
        &mut self,
        entry: &Entry,
        kept_blocks: u32,
        duration: Duration,
        origin: &Origin,
    ) -> Result<(), Halt> {
        if kept_blocks > 0 && (entry.novelty.edges > 0 || self.opinions.is_worth_a_leak_check(kept_blocks)) {
            self.check_leaks(&entry.bytes, origin)?;
        }
        self.note_duration(&entry.bytes, duration, origin)?;
        for build in 0..self.opinions.runners.len() {
            let case = Case { bytes: entry.bytes.to_vec(), invocation: entry.invocation.clone() };
            let faults = self.faults_in_other(build, &case.into())?;
            self.report_run(faults, &entry.bytes, origin)?;
        }
        Ok(())
    }

    pub fn faults_in_other(&mut self, index: usize, reproducer: &Reproducer) -> Result<Vec<Finding>, Halt> {
        let (campaign, OtherBuild { name, build }) = (self.campaign, &self.campaign.others[index]);
        let limits = campaign.limits(campaign.config.long_timeout() * OTHERS_SLOWDOWN);
        self.tally.events.add("runs_of_other_builds", 1);
        let run = build.examine(self.opinions.runners[index].as_mut(), reproducer, &limits, Depth::Full)?;
        let mut faults: Vec<_> = run.faults().cloned().collect();
        faults.iter_mut().for_each(|fault| fault.evidence.program = Some(name.clone()));
        Ok(faults)
    }

    /// Makes the runs of a batch notable that may have leaked, and are worth a check.
    pub fn add_leak_suspects(&mut self, executions: &Executions, results: &mut Results) {
        for (index, run) in executions.iter().enumerate().filter(|(_, run)| run.kept_blocks > 0) {
            let has_ended = run.outcome.is_normal() || *run.outcome == Outcome::Rejected;
            if has_ended && self.opinions.is_worth_a_leak_check(run.kept_blocks) {
                match results.notables.binary_search_by_key(&index, |notable| notable.index) {
                    Ok(place) => results.notables[place].may_leak = true,
                    Err(place) => {
                        let notable = Notable { index, outcome: run.outcome.clone(), news: Vec::new(), may_leak: true };
                        results.notables.insert(place, notable);
                    }
                }
            }
        }
    }

    pub fn check_leaks(&mut self, input: &[u8], origin: &Origin) -> Result<(), Halt> {
        if self.campaign.has_no_leak_check() || !self.campaign.target.detects_leaks() {
            return Ok(());
        }
        self.tally.events.add("leak_checks", 1);
        let run = self.diagnose(&[], input, Depth::Leaks)?;
        self.report_run(run.faults().filter(|fault| fault.kind == Finding::LEAK).cloned().collect(), input, origin)
    }

    /// Looks into a run that ended well if it was slow, but ever more seldom while that finds nothing new.
    pub fn note_duration(&mut self, input: &[u8], duration: Duration, origin: &Origin) -> Result<(), Halt> {
        if duration <= self.campaign.config.slow_time() {
            return Ok(());
        }
        self.opinions.slow_runs += 1;
        if self.opinions.slow_runs.is_power_of_two()
            && let Some(slow) = self.slowness(input)?.filter(|slow| !lock(&self.campaign.findings).has(slow))
            && self.diagnose(&[], input, Depth::Faults)?.duration > self.campaign.config.slow_time()
        {
            self.opinions.slow_runs = 0;
            self.report(slow, input, origin)?;
        }
        Ok(())
    }

    /// The faults of a run, or if it had none and was slow, where its time goes.
    pub fn faults_or_slowness(&mut self, run: &Examined, input: &[u8]) -> Result<Vec<Finding>, Halt> {
        if run.fault().is_none() && run.duration > self.campaign.config.slow_time() {
            return Ok(self.slowness(input)?.into_iter().collect());
        }
        Ok(run.faults().cloned().collect())
    }

    /// Stops an input once it counts as slow, to see where it is.
    fn slowness(&mut self, input: &[u8]) -> Result<Option<Finding>, Halt> {
        let (campaign, time) = (self.campaign, self.campaign.config.slow_time());
        self.count_executions(1);
        let run = campaign.describer().examine(&mut self.runner, &[], input, &campaign.limits(time), Depth::Faults)?;
        let (kind, summary) = (Finding::SLOW.into(), format!("took over {}ms", time.as_millis()));
        Ok(run.fault().filter(|fault| fault.is_hang()).map(|fault| Finding { kind, summary, ..fault.clone() }))
    }
}
