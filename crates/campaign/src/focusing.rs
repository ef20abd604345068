//! `focus`: reaches the goals that lie past the end of a trace that was cut short.
//!
//! A survey traces the input again without the bytes that filled the last trace, until it has been
//! through them all. It builds no term, and only notes which bytes each new goal depends on. The
//! goals are then solved on traces that label just those.

use crate::{Technique, error::Halt, jobs::Job, recording, solving::is_open, worker::Worker};
use rustc_hash::FxHashSet;
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};
use unmaze_abi::{control::Hit, trace::MAX_FOCUS_RANGES};
use unmaze_concolic::{Recording, dependence, goals};
use unmaze_program::{EdgeIndex, EdgeRole};

/// The traces of one survey, and the bytes that one of them labels.
const MOST_PASSES: usize = 24;
const MOST_LABELLED_BYTES: usize = 1 << 16;
/// A byte has filled a trace if it cost this part of what the mean byte did, among those that cost anything.
const DEAR_PART: f32 = 0.25;
/// A goal that takes more nodes than this is no easier on a trace of its own.
pub(crate) const MOST_NODES_OF_A_GOAL: usize = 1 << 11;
/// Goals share a focused trace while it has no more bytes than this, and a survey ends in this many traces.
const MOST_SHARED_BYTES: usize = 128;
const MOST_FOCUSED_TRACES: usize = 8;
/// The surveys that wait. The oldest is dropped.
const MOST_SURVEYS: usize = 64;

pub(crate) struct Survey {
    pub job: Job,
    /// For each byte, whether it is still to be labelled.
    is_left: Vec<bool>,
    /// The keys of the goals that the first trace reached.
    known: FxHashSet<u64>,
    /// By key, the bytes that each of the other open goals has been seen to depend on.
    found: BTreeMap<u64, BTreeSet<usize>>,
    passes: usize,
}

impl Survey {
    /// The bytes that the next pass labels. There are none when the survey is over.
    fn next_focus(&self) -> Vec<Range<u32>> {
        let left = (0..self.is_left.len()).filter(|&offset| self.is_left[offset]);
        let mut ranges = ranges(left.take(if self.passes < MOST_PASSES { MOST_LABELLED_BYTES } else { 0 }));
        // Scraps between dear bytes wait, so that they do not keep the untouched rest of the input out.
        ranges.sort_by_key(|range| std::cmp::Reverse(range.len()));
        ranges.truncate(MAX_FOCUS_RANGES);
        ranges
    }

    /// Leaves out the bytes that filled a trace. Returns whether there were any.
    fn drop_dear_bytes(&mut self, recording: &Recording) -> bool {
        let costs = dependence::costs(recording);
        let used = costs.iter().filter(|&&cost| cost > 0.0).count();
        let bar = DEAR_PART * costs.iter().sum::<f32>() / used.max(1) as f32;
        self.is_left.iter_mut().zip(costs).for_each(|(is_left, cost)| *is_left &= cost <= bar);
        used > 0
    }

    /// The focused traces that solve what was found. Goals with few bytes come first.
    fn into_jobs(self) -> impl Iterator<Item = Job> {
        let mut sets: Vec<_> = self.found.into_values().filter(|bytes| !bytes.is_empty()).collect();
        sets.sort_by_key(BTreeSet::len);
        let mut groups: Vec<BTreeSet<usize>> = Vec::new();
        for bytes in sets {
            let fits = |group: &&mut BTreeSet<_>| group.union(&bytes).count() <= MOST_SHARED_BYTES.max(group.len());
            match groups.iter_mut().find(fits) {
                Some(group) => group.extend(bytes),
                None => groups.push(bytes),
            }
        }
        groups.truncate(MOST_FOCUSED_TRACES);
        groups.into_iter().rev().map(move |group| Job { focus: ranges(group).into(), ..self.job.clone() })
    }
}

/// Joins ascending offsets.
pub(crate) fn ranges(offsets: impl IntoIterator<Item = usize>) -> Vec<Range<u32>> {
    let mut ranges: Vec<Range<u32>> = Vec::new();
    for offset in offsets.into_iter().map(|offset| offset as u32) {
        match ranges.last_mut() {
            Some(last) if last.end == offset => last.end += 1,
            _ => ranges.push(offset..offset + 1),
        }
    }
    ranges
}

impl Worker<'_> {
    /// Plans the survey of a job whose trace was cut short.
    pub fn plan_survey(&mut self, job: &Job, recording: &Recording, hits: &[Hit]) {
        let mut known = FxHashSet::default();
        goals::each(recording, &self.campaign.program, |goal| _ = known.insert(goal.key));
        let (job, is_left) = (Job { first_event: 0, ..job.clone() }, vec![true; job.input().len()]);
        let mut found = BTreeMap::new();
        if self.campaign.config.uses(Technique::Foresight) {
            found = self.goals_with_fixed_bytes(hits, &known);
            self.tally.part(Technique::Foresight.name()).add("goals", found.len());
        }
        self.tally.events.add("focus_goals_foreseen", found.len());
        known.extend(found.keys());
        let foreseen = Survey { job: job.clone(), is_left: Vec::new(), known: FxHashSet::default(), found, passes: 0 };
        self.jobs.focused.extend(foreseen.into_jobs());
        let mut survey = Survey { job, is_left, known, found: BTreeMap::new(), passes: 0 };
        survey.drop_dear_bytes(recording);
        let surveys = &mut self.jobs.surveys;
        surveys.drain(..(surveys.len() + 1).saturating_sub(MOST_SURVEYS));
        surveys.push(survey);
    }

    /// The open sides beside `hits` whose bytes the compiler has told, so that they need no survey.
    fn goals_with_fixed_bytes(&self, hits: &[Hit], known: &FxHashSet<u64>) -> BTreeMap<u64, BTreeSet<usize>> {
        let (campaign, mut found) = (self.campaign, BTreeMap::new());
        for edge in hits.iter().filter_map(|hit| campaign.program.edge(EdgeIndex(hit.edge()))) {
            let EdgeRole::Side { site, .. } = edge.role else { continue };
            let Some(bytes) = site.record().reads.map(|(start, end)| start as usize..end as usize) else { continue };
            let sides = (0..site.sides()).map(|side| site.edge(side).0).filter(|&it| campaign.coverage.known(it) == 0);
            let keys = sides.map(u64::from).filter(|key| !known.contains(key) && bytes.len() <= MOST_SHARED_BYTES);
            found.extend(keys.map(|key| (key, bytes.clone().collect())));
        }
        found
    }

    /// A slice of `focus`: one focused trace, or one pass of the newest survey.
    pub fn focus(&mut self) -> Result<(), Halt> {
        if let Some(job) = self.jobs.focused.pop() {
            self.tally.events.add("focused_traces", 1);
            return self.solve_path(Technique::Focus, &job);
        }
        let Some(mut survey) = self.jobs.surveys.pop() else { return Ok(()) };
        let focus = survey.next_focus();
        if focus.is_empty() {
            self.tally.events.add("focus_goals_found", survey.found.len());
            self.jobs.focused.extend(survey.into_jobs());
            return Ok(());
        }
        let (campaign, job) = (self.campaign, Job { focus: focus.into(), ..survey.job.clone() });
        let trace = self.trace(&job)?;
        let recording = recording(job.input(), &trace);
        goals::each(&recording, &campaign.program, |goal| {
            if goal.visit == 0 && !survey.known.contains(&goal.key) && is_open(campaign, &goal) {
                let bytes = dependence::bytes_of(&recording, &goal, MOST_NODES_OF_A_GOAL);
                bytes.into_iter().for_each(|bytes| survey.found.entry(goal.key).or_default().extend(bytes));
            }
        });
        if !trace.is_truncated() || !survey.drop_dear_bytes(&recording) {
            job.focus.iter().for_each(|range| survey.is_left[range.start as usize..range.end as usize].fill(false));
        }
        survey.passes += 1;
        self.tally.events.add("focus_passes", 1);
        self.jobs.surveys.push(survey);
        Ok(())
    }
}
