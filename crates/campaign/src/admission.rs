//! Admission: an input that showed news is run again, and enters the corpus for what it shows every time.

use crate::{
    Technique,
    corpus::{Entry, Observation, Origin, first_difference},
    error::Halt,
    phases::Phase,
    running::UNHURRIED,
    supervisor::Message,
    worker::Worker,
};
use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};
use unmaze_abi::control::Hit;
use unmaze_mutate::Patch;
use unmaze_runner::Limits;
use unmaze_search::{Coverage, EntryIndex};
use unmaze_store::{InputId, InputRecord};

/// What two runs of one input have in common.
struct Agreement {
    steady: Observation,
    /// The edges on whose bucket they differ.
    varying: Vec<u32>,
}

impl Agreement {
    fn of(first: &Observation, second: &Observation, coverage: &Coverage) -> Self {
        let (mut hits, mut varying) = (Vec::with_capacity(second.hits.len()), Vec::new());
        let mut others = first.hits.iter().peekable();
        for &hit in &second.hits {
            varying.extend(std::iter::from_fn(|| others.next_if(|it| it.edge() < hit.edge())).map(|it| it.edge()));
            let other = others.next_if(|other| other.edge() == hit.edge());
            let is_steady = other.is_some_and(|other| other.bucket() == hit.bucket());
            // An edge that both runs take is new coverage, however much its count varies.
            hits.extend((is_steady || (other.is_some() && !coverage.is_covered(hit.edge()))).then_some(hit));
            varying.extend((!is_steady).then_some(hit.edge()));
        }
        varying.extend(others.map(|other| other.edge()));
        let (duration, kept_blocks) = (first.duration.min(second.duration), first.kept_blocks.min(second.kept_blocks));
        Self { steady: Observation { hits, duration, kept_blocks }, varying }
    }
}

impl Worker<'_> {
    /// Admits an input that showed `news`, if that is still news and the input shows some every time.
    pub fn consider(&mut self, input: &[u8], news: &[Hit], origin: &Origin) -> Result<Option<Arc<Entry>>, Halt> {
        if news.is_empty() {
            return Ok(None);
        }
        let is_found_here = origin.stored_as.is_none() && origin.arrival.is_none();
        self.tally.of(origin.technique).funnel.add("new_to_worker", is_found_here.into());
        let admitted = self.in_phase(Phase::Admit, |worker| worker.confirm_news(input, news, origin));
        self.learn_of_hits(news);
        admitted
    }

    fn confirm_news(&mut self, input: &[u8], news: &[Hit], origin: &Origin) -> Result<Option<Arc<Entry>>, Halt> {
        let coverage = &self.campaign.coverage;
        let unexplained = || news.iter().filter(|&&hit| coverage.is_news(hit)).map(|hit| hit.edge());
        if unexplained().next().is_none() {
            return Ok(None);
        }
        if self.runner.is_restoring() && unexplained().any(|edge| !coverage.is_covered(edge)) {
            // If it differs, the runs below are in fresh processes.
            self.runner.differs_when_restored(input, &self.campaign.limits(self.campaign.config.long_timeout()))?;
        }
        let mut admitted = None;
        // What a long-lived process does only once, such as filling a table, shows again only in a fresh one.
        let can_isolate = self.runner.is_harness() && !self.campaign.config.isolate;
        for isolate in [false, true].into_iter().take(1 + usize::from(can_isolate)) {
            let started = Instant::now();
            let Some(Agreement { steady, varying }) = self.run_until_steady(input, isolate, origin)? else { break };
            if admitted.is_none() {
                // A counted clock says nothing of slowness. This is at least one run's time.
                let duration = if self.clock.is_counted() { started.elapsed() / 2 } else { steady.duration };
                admitted = self.admit(input, &steady, origin);
                admitted
                    .iter()
                    .filter(|_| origin.arrival.is_none())
                    .try_for_each(|entry| self.seek_opinions(entry, steady.kept_blocks, duration, origin))?;
            } else {
                let more = coverage.novelty(&steady.hits).hits;
                self.campaign.change(|corpus| coverage.add(&mut corpus.log, &more));
            }
            self.mask(&varying);
            if unexplained().next().is_none() {
                return Ok(admitted);
            }
        }
        // The rest depends on earlier inputs or on chance. Unmasked, it would be news again and again.
        self.tally.events.add("unrepeated_news", 1);
        self.mask(&unexplained().collect::<Vec<_>>());
        Ok(admitted)
    }

    /// Runs an input twice. If the runs differ, the first may have been its process's first, so it tries once more.
    fn run_until_steady(&mut self, input: &[u8], isolate: bool, origin: &Origin) -> Result<Option<Agreement>, Halt> {
        let campaign = self.campaign;
        let limits = campaign.limits(campaign.config.long_timeout());
        let limits = Limits { isolate: isolate || limits.isolate, ..limits };
        let mut agreement = None;
        for _ in 0..2 {
            match &self.observe(&[input; 2], &limits, UNHURRIED)?[..] {
                [Ok(first), Ok(second)] => agreement = Some(Agreement::of(first, second, &campaign.coverage)),
                [Err(outcome), ..] | [_, Err(outcome)] => {
                    self.handle_fault(input, outcome, &[], limits.timeout, origin)?;
                    break;
                }
                _ => break,
            }
            if agreement.as_ref().is_some_and(|it| it.varying.iter().all(|&edge| campaign.coverage.is_masked(edge))) {
                break;
            }
        }
        Ok(agreement)
    }

    fn mask(&self, edges: &[u32]) {
        let coverage = &self.campaign.coverage;
        if !edges.iter().all(|&edge| coverage.is_masked(edge)) {
            self.campaign.change(|corpus| {
                edges.iter().for_each(|&edge| coverage.mask(&mut corpus.log, edge));
                corpus.varied.extend(edges);
            });
        }
    }

    /// Enters an input into the corpus, unless another has covered its news in the meantime.
    pub fn admit(&mut self, input: &[u8], run: &Observation, origin: &Origin) -> Option<Arc<Entry>> {
        let (campaign, parent) = (self.campaign, origin.parent.as_deref());
        let bytes = Box::from(input);
        let focus = origin.focus.or_else(|| parent.map(|parent| first_difference(&parent.bytes, input)));
        let inherited_layout = parent.map(|parent| parent.layout().inherited(&parent.bytes, input)).unwrap_or_default();
        let is_solved = (origin.technique.is_solving() || origin.technique == Technique::Compare)
            && campaign.config.uses(Technique::Patches);
        let patch = parent.filter(|_| is_solved).and_then(|parent| Patch::between(&parent.bytes, input));
        let entry = campaign.change(|corpus| {
            let novelty = Some(campaign.coverage.novelty(&run.hits)).filter(|novelty| !novelty.hits.is_empty())?;
            campaign.coverage.add(&mut corpus.log, &run.hits);
            let entry = Arc::new(Entry {
                index: EntryIndex(corpus.entries.len() as u32),
                id: origin.stored_as.unwrap_or(corpus.next_id),
                bytes,
                invocation: self.runner.invocation().clone(),
                technique: origin.technique,
                admitted_by: self.number,
                made_from: parent.filter(|_| origin.stored_as.is_none()).map(|parent| parent.index),
                depth: parent.map_or(0, |parent| parent.depth + 1),
                focus,
                duration: run.duration,
                novelty,
                standing: corpus.favourites.enter(&campaign.coverage, &run.hits, input.len(), run.duration, |edge| {
                    self.outlook.pull(edge) > 0.0
                }),
                trimmed: OnceLock::new(),
                hints: OnceLock::new(),
                layout: OnceLock::new(),
                inherited_layout,
                patch,
                is_traced: false.into(),
                is_probed: false.into(),
                provenance: campaign.sharing.provenance(input, self.runner.invocation(), origin, corpus.entries.len()),
                inherited_hints: parent.map(|parent| parent.hints().clone()).unwrap_or_default(),
            });
            campaign.vouch_for(&entry, run);
            corpus.entries.push(entry.clone());
            corpus.depth = corpus.depth.max(entry.depth);
            if origin.stored_as.is_none() {
                corpus.next_id = InputId(entry.id.0 + 1);
                // Sent under the lock, so that files appear in the order of their numbers.
                self.send(Message::Admitted(record(&entry, parent, campaign.age()), entry.clone()));
            }
            Some(entry)
        })?;
        self.note_targets(input, &run.hits);
        campaign.seen.propose(input, self.proposer());
        if origin.stored_as.is_none() {
            self.credit(&entry, parent.filter(|_| origin.arrival.is_none()));
        }
        Some(entry)
    }
}

fn record(entry: &Entry, parent: Option<&Entry>, time: Duration) -> InputRecord {
    InputRecord {
        id: entry.id,
        parent: parent.map(|parent| parent.id),
        technique: entry.technique.name().into(),
        time: Duration::from_millis(time.as_millis() as u64),
        has_new_edge: entry.novelty.edges > 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use unmaze_search::CoverageLog;

    #[test]
    fn runs_agree_on_equal_buckets_and_on_new_edges_that_both_take() {
        let hits = |pairs: &[(u32, u8)]| pairs.iter().map(|&(edge, count)| Hit::new(edge, count)).collect::<Vec<_>>();
        let run = |pairs| Observation { hits: hits(pairs), duration: Duration::ZERO, kept_blocks: 0 };
        let coverage = Coverage::default();
        coverage.add(&mut CoverageLog::default(), &hits(&[(3, 1)]));
        let first = run(&[(1, 1), (2, 4), (3, 1), (4, 1), (9, 1)]);
        let agreement = Agreement::of(&first, &run(&[(2, 7), (3, 2), (4, 2), (5, 1)]), &coverage);
        assert_eq!(agreement.steady.hits, hits(&[(2, 7), (4, 2)]));
        assert_eq!(agreement.varying, [1, 3, 4, 5, 9]);
    }
}
