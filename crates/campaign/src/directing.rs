//! `reach`: gives time to the inputs and goals that stand before a target.
//!
//! What stands before it are the blocks that have run and from which a way leads to it through code
//! that has not. Each is a route. A route's pull falls with its distance and with the solver's failures
//! on it, so the others take over from one that is infeasible.

use crate::{
    Technique,
    campaign::lock,
    corpus::Entry,
    error::Halt,
    jobs::{Job, Sameness},
    mutating::Parents,
    supervisor::Message,
    worker::Worker,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{sync::Arc, time::Duration};
use unmaze_abi::control::Hit;
use unmaze_program::{BlockIndex, EdgeIndex, Reached};
use unmaze_search::{EntryIndex, Schedule};

/// Up to this many open targets get a search each, and an equal part. More share searches.
const MOST_SEARCHES: usize = 4;
const DISTANCE_POWER: f32 = 1.5;
/// This many failures halve a route's pull.
const PATIENCE: f32 = 16.0;
/// The pull of the targets that have been reached, whose bugs are still to be found.
const REACHED_PULL: f32 = 0.1;
/// One slice in this many compares or solves, if the input that is drawn has not had that.
const STUDY_TURNS: usize = 2;
/// A route that has lasted mostly waits for state that is set far from it, which exploring finds sooner. So `reach` has
/// this part of the time for sure, and earns more by new pull: for a whole unit, these seconds and this part of the age.
const STEADY_SHARE: f64 = 0.1;
const BURST: (f64, f64) = (0.5, 0.1);
/// Other techniques take one parent in this many from the routes.
const LEANING_TURNS: usize = 4;

pub(crate) struct Direction {
    /// Only the entries that take a route have a weight.
    pub schedule: Schedule,
    has_route: bool,
    /// The most that each edge has pulled.
    peaks: FxHashMap<u32, f32>,
    /// The seconds that new pull has earned, less all that were spent.
    credit: f64,
    /// The entries that have been solved for the routes, with the edge that pulled them most then.
    solved: FxHashSet<(EntryIndex, u32)>,
}

impl Direction {
    pub fn new(seed: u64) -> Self {
        Self {
            schedule: Schedule::new(seed),
            has_route: false,
            peaks: FxHashMap::default(),
            credit: 0.0,
            solved: FxHashSet::default(),
        }
    }

    pub fn has_work(&self, now: Duration) -> bool {
        self.has_route && self.credit + STEADY_SHARE * now.as_secs_f64() > 0.0
    }

    fn note_pull(&mut self, edge: u32, pull: f32, now: Duration) {
        let peak = self.peaks.entry(edge).or_default();
        self.credit += f64::from((pull - *peak).max(0.0)) * (BURST.0 + BURST.1 * now.as_secs_f64());
        *peak = peak.max(pull);
    }
}

impl Worker<'_> {
    /// The pull of each edge that has any, and how many searches that took.
    pub fn pulls(&self, reached: &Reached) -> (FxHashMap<u32, f32>, u32) {
        let (targets, mut pulls) = (&self.campaign.targets, FxHashMap::default());
        let is_open = |&number: &usize| lock(&targets.records)[number].seconds.is_none();
        let open: Vec<usize> = (0..targets.places.len()).filter(is_open).collect();
        let groups = open.chunks(open.len().div_ceil(MOST_SEARCHES).max(1));
        let searches = groups.len() as u32;
        for group in groups {
            let blocks: Vec<_> = group.iter().flat_map(|&number| &targets.places[number].blocks).copied().collect();
            let nearest = self.add_routes(reached, &blocks, &mut pulls);
            if let [number] = *group {
                lock(&targets.records)[number].distance = nearest;
            }
        }
        let signs: Vec<u32> = targets.signs().filter(|&edge| reached.has_edge(EdgeIndex(edge))).collect();
        signs.iter().for_each(|&edge| *pulls.entry(edge).or_default() += REACHED_PULL / signs.len() as f32);
        (pulls, searches)
    }

    /// Shares one unit of pull among the routes to `blocks`. Returns the distance of the nearest.
    fn add_routes(&self, reached: &Reached, blocks: &[BlockIndex], pulls: &mut FxHashMap<u32, f32>) -> Option<u32> {
        let (graph, distances) = (reached.graph(), reached.distances_to(blocks));
        let ran = (0..graph.block_count() as u32).map(BlockIndex).filter(|&block| reached.has(block));
        let routes: Vec<_> = ran.filter_map(|block| Some((block, distances.of_block(block)?))).collect();
        let leading = |block| {
            let is_leading = |&side: &EdgeIndex| !reached.has_edge(side) && distances.of_edge(side).is_some();
            graph.sides_of(block).map(|(side, _)| side).filter(is_leading)
        };
        let strength = |&(block, distance): &(BlockIndex, u32)| {
            let failures = leading(block).map(|side| self.campaign.answers.count(side.0)).min().unwrap_or(0);
            (1.0 + distance as f32).powf(-DISTANCE_POWER) / (1.0 + failures as f32 / PATIENCE)
        };
        let strengths: Vec<f32> = routes.iter().map(strength).collect();
        let total: f32 = strengths.iter().sum();
        for (&(block, _), strength) in routes.iter().zip(strengths) {
            let mut taken: Vec<_> = graph.edges_in(block).filter(|&edge| reached.has_edge(edge)).collect();
            taken.extend(graph.entry_of(block).filter(|_| taken.is_empty()));
            let shared = taken.iter().map(|&edge| (edge, strength / taken.len() as f32));
            for (edge, pull) in shared.chain(leading(block).map(|side| (side, strength))) {
                *pulls.entry(edge.0).or_default() += pull / total;
            }
        }
        routes.iter().map(|&(_, distance)| distance).min()
    }

    /// Weighs the entries by the routes that they take, and by how rare their paths are.
    pub fn revalue_for_targets(&mut self) {
        let (outlook, coverage) = (&self.outlook, &self.campaign.coverage);
        let mut takers: FxHashMap<u32, f64> = outlook.pulls.keys().map(|&edge| (edge, 0.0)).collect();
        let rarity = |entry: &Entry| (1.0 + entry.standing.worth(coverage, |_| 1.0)).sqrt();
        let mut taking = Vec::new();
        for entry in &self.entries {
            let mut weight = None;
            for edge in entry.standing.edges() {
                if let Some(sum) = takers.get_mut(edge) {
                    let weight = *weight.get_or_insert_with(|| rarity(entry));
                    *sum += weight;
                    taking.push((entry.index, *edge, weight));
                }
            }
        }
        let mut worths = vec![0.0; self.entries.len()];
        for &(index, edge, weight) in &taking {
            worths[index.0 as usize] += f64::from(outlook.pull(edge)) * weight / takers[&edge];
        }
        // The schedule gives time by the root of a worth.
        self.direction.schedule.revalue(|index| worths[index.0 as usize].powi(2));
        self.direction.has_route = !taking.is_empty();
        for (edge, _) in takers.into_iter().filter(|&(_, sum)| sum > 0.0) {
            self.direction.note_pull(edge, outlook.pull(edge), self.clock.now());
        }
    }

    fn entry_on_route(&mut self) -> Option<Arc<Entry>> {
        self.direction.schedule.next_turn().map(|(index, ..)| self.entries[index.0 as usize].clone())
    }

    /// Now and then an entry on a route, as the parent of a technique that would choose its own.
    pub fn leaning(&mut self) -> Option<Arc<Entry>> {
        let entry =
            (self.direction.has_route && self.random.one_in(LEANING_TURNS)).then(|| self.entry_on_route())??;
        self.tally.part("reach").add("parents_lent", 1);
        Some(entry)
    }

    /// A slice of `reach`. Its work counts for the technique that does it.
    pub fn approach_targets(&mut self) -> Result<(), Halt> {
        let (started, done) = (self.clock.now(), self.work_on_routes());
        // With no mutation, its work ends by itself, and the campaign must not end before.
        if self.campaign.config.uses(Technique::Mutate) {
            self.direction.credit -= (self.clock.now() - started).as_secs_f64();
        }
        done
    }

    fn work_on_routes(&mut self) -> Result<(), Halt> {
        let config = &self.campaign.config;
        self.tally.part("reach").add("slices", 1);
        let drawn = self.entry_on_route();
        if let Some(entry) = drawn.filter(|_| !config.uses(Technique::Mutate) || self.random.one_in(STUDY_TURNS)) {
            if config.uses(Technique::Concolic) && self.is_new_to_routes(&entry) {
                self.tally.part("reach").add("traces", 1);
                let job = Job { sameness: Sameness::OpenOnly, ..Job::of(entry, 0) };
                return self.in_slice(Technique::Concolic, |worker| worker.solve_path(Technique::Concolic, &job));
            }
            if config.uses(Technique::Compare) && entry.claim_probe() {
                return self.in_slice(Technique::Compare, |worker| worker.compare_entry(entry));
            }
        }
        if config.uses(Technique::Mutate) {
            return self.in_slice(Technique::Mutate, |worker| worker.mutate(Parents::OnRoutes));
        }
        // The next outlook may bring other routes.
        self.direction.has_route = self.random.below(self.entries.len() + 16) > 0;
        Ok(())
    }

    fn is_new_to_routes(&mut self, entry: &Arc<Entry>) -> bool {
        let pull = |edge: &&u32| (self.outlook.pull(**edge).to_bits(), **edge);
        let strongest = entry.standing.edges().iter().max_by_key(pull);
        strongest.is_some_and(|&edge| self.direction.solved.insert((entry.index, edge)))
    }

    /// Reports the targets that a real run, which need not have ended well, is the first to reach.
    pub fn note_targets(&self, input: &[u8], hits: &[Hit]) {
        let campaign = self.campaign;
        if campaign.targets.is_empty() {
            return;
        }
        for number in campaign.targets.note_run(hits, campaign.age().as_secs_f64()) {
            self.send(Message::Reached(number, input.into(), self.runner.invocation().clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_pull_earns_more_than_the_steady_share() {
        let (mut direction, now) = (Direction { has_route: true, ..Direction::new(1) }, Duration::from_secs(10));
        direction.note_pull(7, 1.0, Duration::ZERO);
        direction.credit -= BURST.0 + STEADY_SHARE * 10.5;
        [0.2, 1.0].into_iter().for_each(|pull| direction.note_pull(7, pull, now));
        assert!(!direction.has_work(now) && direction.has_work(now * 2));
        direction.note_pull(8, 0.5, now);
        assert!(direction.has_work(now));
    }
}
