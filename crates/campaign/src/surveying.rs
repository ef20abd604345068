//! Keeps the store's survey up to date: the covered edges, the open goals, and the biggest blockers.

use crate::{
    blockers::{Describer, stable_edge, stable_edges},
    campaign::{Campaign, lock},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use unmaze_program::{Behind, EdgeIndex, Graph, SourceLines};
use unmaze_solver::Verdict;
use unmaze_store::{Attempts, Blocker, InputId, StableEdge, Subject, SurveyNews};

const STORED_BLOCKERS: usize = 10;
/// After ranking the blockers it waits this many times as long as that took.
const RANKING_REST: u32 = 200;
/// A larger program is not ranked in a campaign's first seconds, nor once more at its end.
const QUICKLY_RANKED_EDGES: usize = 1 << 16;
const FIRST_LARGE_RANKING: Duration = Duration::from_secs(10);

/// The solver's answers for the open sides, and those of them that the store has yet to hear of.
#[derive(Default)]
pub(crate) struct Answers(Mutex<(FxHashMap<u32, Attempts>, FxHashSet<u32>)>);

impl Answers {
    pub fn note(&self, edge: u32, verdict: Verdict, input: InputId) {
        let (all, changed) = &mut *lock(&self.0);
        let attempts = all.entry(edge).or_default();
        let count = match verdict {
            Verdict::Sat => &mut attempts.sat,
            Verdict::Unsat => &mut attempts.unsat,
            Verdict::Unknown => &mut attempts.unknown,
        };
        (*count, attempts.input) = (count.saturating_add(1), Some(input.0));
        changed.insert(edge);
    }

    /// How often the solver has been asked for an open side.
    pub fn count(&self, edge: u32) -> u64 {
        lock(&self.0).0.get(&edge).map_or(0, |it| [it.sat, it.unsat, it.unknown].map(u64::from).iter().sum())
    }
}

/// Lives on the thread that writes the store.
#[derive(Default)]
pub(crate) struct Surveyor {
    /// What earlier starts stored, until the program's edges are known.
    earlier: Vec<(StableEdge, Attempts)>,
    /// How far it has read the corpus and the log of coverage.
    entries: usize,
    changes: usize,
    stored: FxHashSet<u32>,
    /// The size of the program when its subject was stored. Opening a library changes it.
    edge_count: Option<usize>,
    map: Option<(Arc<Graph>, SourceLines)>,
    ranked: Vec<(EdgeIndex, Blocker)>,
    /// How many edges were covered when they were ranked.
    ranked_at: Option<usize>,
    rests_until: Option<Instant>,
}

impl Surveyor {
    pub fn new(earlier: Vec<(StableEdge, Attempts)>) -> Self {
        Self { earlier, ..Self::default() }
    }

    /// None until the corpus has been run: before that, what is stored is nearer the truth.
    pub fn news(&mut self, campaign: &Campaign, is_last: bool) -> Option<SurveyNews> {
        if !campaign.loading.is_done() {
            return None;
        }
        let (program, is_first) = (&campaign.program, self.edge_count.is_none());
        let edge_count = program.edge_count();
        let has_grown = self.edge_count.replace(edge_count) != Some(edge_count);
        if has_grown {
            self.map = None;
        }
        self.adopt_earlier(campaign);
        let name = |edge: u32| stable_edge(program, EdgeIndex(edge));
        let covered = self.newly_covered(campaign);
        let attempts: Vec<(u32, Attempts)> = {
            let (all, changed) = &mut *lock(&campaign.answers.0);
            covered.iter().for_each(|(edge, _)| _ = all.remove(edge));
            changed.drain().filter(|edge| !self.stored.contains(edge)).map(|edge| (edge, all[&edge])).collect()
        };
        let is_small = edge_count <= QUICKLY_RANKED_EDGES;
        let is_rested = self.rests_until.is_none_or(|until| Instant::now() >= until)
            && (is_small || campaign.started.elapsed() >= FIRST_LARGE_RANKING);
        if self.ranked_at != Some(self.stored.len()) && if is_last { is_small } else { is_rested } {
            self.rank(campaign);
        }
        Some(SurveyNews {
            is_first,
            subject: has_grown.then(|| subject(campaign)),
            covered: covered.into_iter().filter_map(|(edge, input)| Some((name(edge)?, input))).collect(),
            attempts: attempts.into_iter().filter_map(|(edge, attempts)| Some((name(edge)?, attempts))).collect(),
            blockers: self.blockers(campaign),
        })
    }

    fn adopt_earlier(&mut self, campaign: &Campaign) {
        let earlier: FxHashMap<StableEdge, Attempts> = std::mem::take(&mut self.earlier).into_iter().collect();
        if earlier.is_empty() {
            return;
        }
        let known = stable_edges(&campaign.program).filter_map(|(edge, name)| Some((edge.0, *earlier.get(&name)?)));
        let known: Vec<(u32, Attempts)> = known.collect();
        let (all, changed) = &mut *lock(&campaign.answers.0);
        for (edge, before) in known {
            let now = all.entry(edge).or_default();
            *now = Attempts {
                sat: now.sat.saturating_add(before.sat),
                unsat: now.unsat.saturating_add(before.unsat),
                unknown: now.unknown.saturating_add(before.unknown),
                input: now.input.or(before.input),
            };
            changed.insert(edge);
        }
    }

    fn newly_covered(&mut self, campaign: &Campaign) -> Vec<(u32, Option<InputId>)> {
        let (entries, changes) = {
            let corpus = lock(&campaign.corpus);
            (corpus.entries[self.entries..].to_vec(), corpus.log.changed_edges()[self.changes..].to_vec())
        };
        (self.entries, self.changes) = (self.entries + entries.len(), self.changes + changes.len());
        let admitted = entries.iter().flat_map(|it| it.novelty.hits.iter().map(|hit| (hit.edge(), Some(it.id))));
        // An edge that is ignored because it varies has been taken all the same.
        let all = admitted.chain(changes.into_iter().map(|edge| (edge, None)));
        all.filter(|&(edge, _)| self.stored.insert(edge)).collect()
    }

    fn rank(&mut self, campaign: &Campaign) {
        let program = &campaign.program;
        let (graph, lines) = self.map.get_or_insert_with(|| {
            let graph = campaign.graph();
            let lines = SourceLines::new(program, &graph);
            (graph, lines)
        });
        let started = Instant::now();
        let reached = graph.reached(|edge| self.stored.contains(&edge.0));
        let ranked = Behind::new(&reached).rank(lines, &reached.open_sides().collect::<Vec<_>>(), STORED_BLOCKERS);
        let mut describer = Describer::new(program, &reached, lines);
        self.ranked =
            ranked.iter().filter_map(|it| Some((it.edge, describer.describe(it, Attempts::default())?))).collect();
        self.ranked_at = Some(self.stored.len());
        self.rests_until = Some(Instant::now() + started.elapsed() * RANKING_REST);
    }

    /// Those of the last ranking that are still open, with the latest answers.
    fn blockers(&self, campaign: &Campaign) -> Vec<Blocker> {
        let (all, _) = &*lock(&campaign.answers.0);
        let update = |(edge, blocker): &(EdgeIndex, Blocker)| {
            let attempts = all.get(&edge.0).copied().unwrap_or_default();
            Blocker { cause: attempts.cause(), attempts, ..blocker.clone() }
        };
        self.ranked.iter().filter(|(edge, _)| !self.stored.contains(&edge.0)).map(update).collect()
    }
}

fn subject(campaign: &Campaign) -> Subject {
    Subject {
        program: campaign.target.program().to_string_lossy().into_owned(),
        directory: std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned(),
        // A library that has gone since it was loaded is no reason to end the campaign.
        build: campaign.program.build_digest().map(|it| blake3::Hash::from(it).to_string()).unwrap_or_default(),
    }
}
