//! A slice of compare-and-replace: probes one entry, mines its operands, and tries the replacements.

use crate::{
    Technique, campaign::Campaign, corpus::Entry, error::Halt, featuring::PROBING_SLOWDOWN, tuning::Knob,
    worker::Worker,
};
use std::{collections::VecDeque, sync::Arc, time::Duration};
use unmaze_abi::control::Hit;
use unmaze_mutate::{Probe, Replacements, Sites, colourise};
use unmaze_program::{SiteIndex, SiteKind};
use unmaze_runner::Comparisons;

/// The runs that colouring may take. It is done when it should save more than that.
const COLOURING_RUNS: usize = 96;
/// The most leads that are followed from one entry, and the most bytes of them.
const MAX_LEADS: usize = 512;
const MAX_LEAD_BYTES: usize = 32 << 20;
const TIME_IF_LESSER: Duration = Duration::from_millis(8);
const TIME_PER_NEW_EDGE: Duration = Duration::from_millis(50);
const MOST_COUNTED_EDGES: u32 = 12;
const LEAST_RUNS: usize = 24;
const MAX_MINED_TOKENS: usize = 4096;

impl Sites for Campaign {
    fn cases(&self, site: u32) -> &[u64] {
        match self.program.site(SiteIndex(site)).map(|site| site.kind()) {
            Some(SiteKind::Switch { cases, .. }) => cases,
            _ => &[],
        }
    }

    fn is_covered(&self, edge: u32) -> bool {
        self.coverage.known(edge) != 0
    }
}

pub(crate) fn probe_of<'a>(input: &'a [u8], comparisons: &'a Comparisons) -> Probe<'a> {
    Probe { input, numbers: &comparisons.numbers, texts: &comparisons.texts }
}

/// How many runs an entry is worth. A slow one must not hold up the many that wait behind it.
fn affordable_runs(entry: &Entry) -> usize {
    let time = TIME_IF_LESSER + TIME_PER_NEW_EDGE * entry.novelty.edges.min(MOST_COUNTED_EDGES);
    (time.div_duration_f64(entry.duration) as usize).max(LEAST_RUNS)
}

fn most_leads(entry: &Entry) -> usize {
    MAX_LEADS.min(MAX_LEAD_BYTES / (entry.bytes.len() + 1))
}

impl Worker<'_> {
    pub fn compare(&mut self) -> Result<(), Halt> {
        let mut waiting = std::iter::from_fn(|| self.to_probe.pop()).map(|index| &self.entries[index.0 as usize]);
        let entry = waiting.find(|entry| entry.claim_probe()).cloned();
        entry.map_or(Ok(()), |entry| self.compare_entry(entry))
    }

    pub fn compare_entry(&mut self, entry: Arc<Entry>) -> Result<(), Halt> {
        let campaign = self.campaign;
        self.runner.invoke(&entry.invocation);
        let comparisons = self.probe(&entry.bytes, entry.duration)?;
        let mut found = self.replacer.study(probe_of(&entry.bytes, &comparisons), campaign);
        if campaign.config.uses(Technique::Dictionary) {
            entry.hints.get_or_init(|| Arc::new(std::mem::take(&mut found.hints)));
        }
        self.keep_tokens(&mut found);
        if !campaign.config.uses(Technique::Compare) {
            return Ok(());
        }
        let runs = affordable_runs(&entry) * self.knob(Knob::ComparePercent) / 100;
        if found.ambiguity > 2 * COLOURING_RUNS && runs > COLOURING_RUNS {
            let coloured = self.colour(&entry)?;
            let twin = self.probe(&coloured, entry.duration)?;
            self.replacer.refine(&mut found, &entry.bytes, probe_of(&coloured, &twin), campaign);
        }
        self.replacer.choose(&mut found, runs);
        self.try_candidates(Technique::Compare, &entry, found.candidates(&entry.bytes))?;
        self.follow_leads(&entry, found.leads(&entry.bytes).take(most_leads(&entry)).collect())
    }

    /// Probes candidates that were not admitted, but may have reached comparisons that no entry has.
    fn follow_leads(&mut self, entry: &Arc<Entry>, mut leads: VecDeque<Vec<u8>>) -> Result<(), Halt> {
        let campaign = self.campaign;
        let mut room = most_leads(entry) - leads.len();
        while let Some(lead) = leads.pop_front().filter(|_| campaign.runs_left() > 0) {
            self.tally.events.add("leads_followed", 1);
            let comparisons = self.probe(&lead, entry.duration)?;
            if comparisons.outcome.is_normal() {
                let mut found = self.replacer.follow(probe_of(&lead, &comparisons), campaign);
                self.keep_tokens(&mut found);
                self.replacer.choose(&mut found, affordable_runs(entry));
                self.try_candidates(Technique::Compare, entry, found.candidates(&lead))?;
                leads.extend(found.leads(&lead).take(room).inspect(|_| room -= 1));
            }
        }
        Ok(())
    }

    /// Probes an input whose parent takes `duration`.
    pub fn probe(&mut self, input: &[u8], duration: Duration) -> Result<Comparisons, Halt> {
        self.count_executions(1);
        let limits = self.campaign.limits(self.short_timeout(duration) * PROBING_SLOWDOWN);
        Ok(self.runner.probe(input, &limits)?)
    }

    pub fn keep_tokens(&self, found: &mut Replacements) {
        if !found.tokens.is_empty() && self.campaign.config.uses(Technique::Dictionary) {
            self.campaign.change(|corpus| {
                let room = MAX_MINED_TOKENS.saturating_sub(corpus.tokens.len());
                corpus.tokens.extend(found.tokens.drain(..).take(room));
            });
        }
    }

    /// An input that takes the entry's path with as many other bytes as could be found.
    fn colour(&mut self, entry: &Arc<Entry>) -> Result<Vec<u8>, Halt> {
        let coverage = &self.campaign.coverage;
        let Some(path) = self.hits_of(entry)? else { return Ok(entry.bytes.to_vec()) };
        let is_steady = |hit: &&Hit| !coverage.is_masked(hit.edge());
        let is_same_path = |hits: &[Hit]| hits.iter().filter(is_steady).eq(path.iter().filter(is_steady));
        let mut random = unmaze_mutate::Random::new(self.random.bits());
        colourise(&entry.bytes, &mut random, COLOURING_RUNS, |variants| {
            self.judge(Technique::Compare, entry, variants, is_same_path)
        })
    }

    /// All the hits of an entry, which are too many to keep.
    pub fn hits_of(&mut self, entry: &Entry) -> Result<Option<Vec<Hit>>, Halt> {
        let limits = self.campaign.limits(self.short_timeout(entry.duration));
        self.runner.invoke(&entry.invocation);
        Ok(self.observe(&[&entry.bytes], &limits, limits.timeout)?.pop().and_then(Result::ok).map(|run| run.hits))
    }
}
