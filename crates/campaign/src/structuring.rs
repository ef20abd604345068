//! Learns from traces which fields of an input are sizes and sums, and changes inputs record by record.

use crate::{
    Technique,
    campaign::Campaign,
    corpus::{Backlog, Entry},
    error::Halt,
    recording,
    running::UNHURRIED,
    worker::Worker,
};
use std::{sync::Arc, time::Duration};
use unmaze_abi::control::Hit;
use unmaze_concolic::fields;
use unmaze_mutate::{Layout, Surveyor};
use unmaze_runner::{Report, Trace, TraceOptions};
use unmaze_search::EntryIndex;

const TRACE_NODES: usize = 1 << 18;
/// A trace may take this many times the limit of a plain run.
const TRACE_SLOWDOWN: u32 = 20;
const MAX_RECORDS: usize = 512;
const MAX_RECORD_BYTES: usize = 4096;
const CHANGES_PER_PARENT: usize = 16;
const PARENTS_PER_SLICE: usize = 8;
/// After this many traces in a row that showed no field, ever more entries are passed over.
const BARREN_TRACES: u32 = 8;
/// A patch is tried on this many inputs, among this many that are drawn.
const PATCHED_INPUTS: usize = 24;
const DRAWN_INPUTS: usize = 96;

#[derive(Default)]
pub(crate) struct Structure {
    surveyor: Surveyor,
    to_study: Backlog,
    to_patch: Backlog,
    /// The entries that have a size.
    laid_out: Vec<EntryIndex>,
    /// The records that held the change for which an entry was admitted.
    records: Vec<Box<[u8]>>,
    barren_traces: u32,
}

impl Structure {
    /// Takes note of an entry whose one-off work falls to this worker.
    pub fn learn_of(&mut self, entry: &Entry, uses: impl Fn(Technique) -> bool) {
        if entry.novelty.edges > 0 && (uses(Technique::Sizes) || uses(Technique::Sums)) {
            self.to_study.push(entry);
        }
        if entry.novelty.edges > 0 && entry.patch.is_some() && uses(Technique::Patches) {
            self.to_patch.push(entry);
        }
    }

    pub fn has_layout_work(&self) -> bool {
        !self.to_study.is_empty() || !self.laid_out.is_empty()
    }

    pub fn has_patch_work(&self) -> bool {
        !self.to_patch.is_empty()
    }
}

impl Campaign {
    /// Gives an entry its layout, for all workers here. Tells whether that is news to them.
    pub(crate) fn lay_out(&self, entry: &Entry, layout: Layout) -> bool {
        let is_news = entry.layout.set(layout).is_ok() && !entry.layout().is_empty();
        if is_news {
            self.change(|corpus| corpus.laid_out.push(entry.index));
        }
        is_news
    }
}

impl Worker<'_> {
    /// A slice of `sizes`.
    pub fn work_on_layouts(&mut self) -> Result<(), Halt> {
        let is_time_to_study = self.structure.laid_out.is_empty() || self.random.one_in(2);
        match is_time_to_study.then(|| self.structure.to_study.pop()).flatten() {
            Some(index) => self.study_fields(self.entries[index.0 as usize].clone()),
            None => (0..PARENTS_PER_SLICE).try_for_each(|_| self.restructure()),
        }
    }

    /// A trace with modest limits, of an input whose plain run takes less than `timeout`.
    pub fn trace_briefly(&mut self, input: &[u8], timeout: Duration) -> Result<Trace, Halt> {
        let config = &self.campaign.config;
        let options = TraceOptions::with_nodes(TRACE_NODES, config.switches.trace_features);
        self.count_executions(1);
        let limits = self.campaign.limits((timeout * TRACE_SLOWDOWN).min(config.long_timeout()));
        Ok(self.runner.trace(input, &options, &limits)?)
    }

    fn study_fields(&mut self, entry: Arc<Entry>) -> Result<(), Halt> {
        let config = &self.campaign.config;
        if self.random.below(self.structure.barren_traces as usize) >= BARREN_TRACES as usize {
            return Ok(());
        }
        let timeout = self.short_timeout(entry.duration);
        self.runner.invoke(&entry.invocation);
        let trace = self.trace_briefly(&entry.bytes, timeout)?;
        let recording = recording(&entry.bytes, &trace);
        let sums = if config.uses(Technique::Sums) { fields::checksum_sites(&recording) } else { Vec::new() };
        let new_sums = self.waivers.learn_of(&sums);
        self.tally.events.add("checksum_sites", new_sums);
        let uses = if config.uses(Technique::Sizes) { fields::size_uses(&recording) } else { Vec::new() };

        let mut surveyor = std::mem::take(&mut self.structure.surveyor);
        let is_waived = !sums.is_empty();
        let layout =
            surveyor.survey(&entry.bytes, &uses, |variants| self.lost_edges(&entry, &trace.hits, variants, is_waived));
        let (layout, structure) = (layout?, &mut self.structure);
        structure.surveyor = surveyor;
        structure.barren_traces = if layout.is_empty() && new_sums == 0 { structure.barren_traces + 1 } else { 0 };
        self.tally.events.add("size_fields", layout.sizes().len());
        if self.campaign.lay_out(&entry, layout) {
            self.share_layout(&entry);
        }
        Ok(())
    }

    /// Takes an entry that some worker has found sizes in as a parent, and the record with its change as a donor.
    pub fn learn_of_layout(&mut self, index: EntryIndex) {
        let (entry, structure) = (&self.entries[index.0 as usize], &mut self.structure);
        let record = entry.focus.and_then(|focus| entry.layout().record_at(focus));
        if let Some(record) = record.filter(|record| record.len() <= MAX_RECORD_BYTES) {
            if structure.records.len() == MAX_RECORDS {
                structure.records.swap_remove(self.random.below(MAX_RECORDS));
            }
            structure.records.push(entry.bytes[record].into());
        }
        structure.laid_out.push(index);
    }

    /// For each variant of an entry, the edges among `own_hits` that it does not take.
    fn lost_edges(
        &mut self,
        entry: &Arc<Entry>,
        own_hits: &[Hit],
        variants: &[Vec<u8>],
        is_waived: bool,
    ) -> Result<Vec<Vec<u32>>, Halt> {
        let (variants, timeout) =
            (&variants[..variants.len().min(self.campaign.runs_left())], self.short_timeout(entry.duration));
        let batch = self.fill_batch(variants);
        let executions = if is_waived {
            self.run_waived(&batch, Report::AllHits, timeout, UNHURRIED)?
        } else {
            self.runner.run(&batch, Report::AllHits, &self.campaign.limits(timeout), UNHURRIED)?
        };
        self.batch = batch;
        self.count_executions(executions.len());
        let coverage = &self.campaign.coverage;
        let notable = variants
            .iter()
            .zip(executions.iter())
            .filter(|(_, run)| !run.outcome.is_normal() || run.hits.iter().any(|&hit| coverage.is_news(hit)));
        self.try_candidates(Technique::Sizes, entry, notable.map(|(variant, _)| variant))?;
        let lost = |hits: &[Hit]| {
            let is_lost = |edge: &u32| hits.binary_search_by_key(edge, |hit| hit.edge()).is_err();
            own_hits.iter().map(|hit| hit.edge()).filter(is_lost).collect()
        };
        Ok(executions.iter().map(|run| lost(run.hits)).collect())
    }

    fn restructure(&mut self) -> Result<(), Halt> {
        let leaning = self.leaning().filter(|entry| !entry.layout().is_empty());
        // Newer entries lie deeper in the program.
        let laid_out = &self.structure.laid_out;
        let place = self.random.below(laid_out.len()).max(self.random.below(laid_out.len()));
        let Some(entry) = leaning.or_else(|| laid_out.get(place).map(|index| self.entries[index.0 as usize].clone()))
        else {
            return Ok(());
        };
        let change = |_| entry.layout().restructure(&entry.bytes, &self.structure.records, &mut self.random);
        let candidates: Vec<_> = (0..CHANGES_PER_PARENT).filter_map(change).collect();
        self.try_candidates(Technique::Sizes, &entry, candidates).map(drop)
    }

    /// A slice of `patches`: makes the change that solved one input to others.
    pub fn try_patch(&mut self) -> Result<(), Halt> {
        let Some(solution) = self.structure.to_patch.pop().map(|index| self.entries[index.0 as usize].clone()) else {
            return Ok(());
        };
        let mut drawn: Vec<_> = (0..DRAWN_INPUTS).map(|_| self.random.below(self.entries.len())).collect();
        drawn.sort_unstable_by(|one, other| other.cmp(one));
        drawn.dedup();
        let others = drawn.into_iter().map(|index| &self.entries[index]);
        let quick = others.filter(|other| other.duration <= solution.duration * 4);
        let patched = quick.filter_map(|other| solution.patch.as_ref()?.apply(&other.bytes));
        let candidates: Vec<_> = patched.take(PATCHED_INPUTS).collect();
        self.try_candidates(Technique::Patches, &solution, candidates).map(drop)
    }
}
