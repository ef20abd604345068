//! `call-regions`: the root deals out the call graph now and then, and each rank leans towards the inputs in its part.
//!
//! A function weighs by its backlog, the open sides in it, and by its yield, the edges that were found there of late.

use super::{
    REGIONS, Request,
    notes::Note,
    partition::{self, Region},
};
use crate::{campaign::lock, worker::Worker};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};
use unmaze_cluster::Rank;
use unmaze_program::{Graph, LinkKind};

const PERIOD: Duration = Duration::from_secs(2);
/// After making a plan it waits at least this many times as long as that took.
const REST: u32 = 200;
const REGIONS_PER_RANK: f64 = 4.0;
/// The new edges of this part of the corpus count as yield, and each as this many open sides.
const RECENT_PART: usize = 4;
const WEIGHT_OF_A_FIND: f64 = 4.0;
/// The part of an edge's weight that moves from all ranks to its owner.
const LEANING: f32 = 0.5;

/// The edges of each function that has run, in order, with their owner.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Plan {
    number: u64,
    live_ranks: u32,
    functions: Vec<(Range<u32>, Rank)>,
}

/// A plan as one rank sees it.
#[derive(Clone, Default)]
pub(crate) struct Territory {
    plan: Arc<Plan>,
    /// By edge.
    factors: Arc<[f32]>,
}

impl Territory {
    /// What an edge's weight is multiplied by here. Over all ranks that is 1 on average.
    pub fn factor(&self, edge: u32) -> f64 {
        self.factors.get(edge as usize).map_or(1.0, |&factor| factor.into())
    }

    pub(super) fn adopt(&mut self, plan: Plan, own: Rank) {
        let end = plan.functions.iter().map(|(edges, _)| edges.end as usize).max().unwrap_or(0);
        if plan.number <= self.plan.number || end > unmaze_abi::control::MAX_EDGES {
            return;
        }
        let mut factors = vec![1.0; end];
        for (edges, owner) in &plan.functions {
            let factor = 1.0 - LEANING + if *owner == own { LEANING * plan.live_ranks as f32 } else { 0.0 };
            edges.clone().for_each(|edge| factors[edge as usize] = factor);
        }
        *self = Self { plan: plan.into(), factors: factors.into() };
    }
}

impl Worker<'_> {
    pub fn territory(&self) -> Territory {
        self.campaign.sharing.among_ranks().map(|post| lock(&post.territory).clone()).unwrap_or_default()
    }

    pub(super) fn plan_regions_if_due(&mut self) {
        let (campaign, age) = (self.campaign, self.campaign.started.elapsed());
        let is_planner = self.number == 0 && campaign.sharing.own_rank() == Rank::ROOT;
        let is_due =
            is_planner && age >= self.cooperation.next_plan.max(PERIOD) && campaign.config.scheduling.shares(REGIONS);
        let Some(post) = campaign.sharing.among_ranks().filter(|_| is_due) else { return };
        let (graph, workers, started) = (campaign.graph(), lock(&post.census).searching_workers(), Instant::now());
        if !workers.is_empty() {
            let plan = self.plan(&graph, &workers, &self.territory().plan);
            campaign.sharing.request(|| Request::Publish(Note::Plan(plan.clone())));
            lock(&post.territory).adopt(plan, Rank::ROOT);
        }
        self.cooperation.next_plan = age + PERIOD.max(started.elapsed() * REST);
    }

    fn plan(&mut self, graph: &Graph, workers: &[(Rank, usize)], last: &Plan) -> Plan {
        let (program, coverage) = (&self.campaign.program, &self.campaign.coverage);
        let ran = graph.functions(program).filter(|(function, _)| coverage.known(function.entry().0) != 0);
        let mut functions: Vec<_> = ran
            .map(|(it, blocks)| {
                (it.entry().0..it.entry().0 + it.record().counters, blocks.map(|it| it.0).collect::<Vec<_>>())
            })
            .collect();
        functions.sort_by_key(|(edges, _)| edges.start);
        let place_of = |edge: u32| {
            let place = functions.partition_point(|(edges, _)| edges.end <= edge);
            functions.get(place).filter(|(edges, _)| edges.contains(&edge)).map(|_| place)
        };
        let (mut callees, mut weights) = (Vec::new(), Vec::new());
        for (_, blocks) in &functions {
            let calls = blocks.iter().flat_map(|&block| graph.links_from(block)).filter(|it| it.kind == LinkKind::Call);
            callees.push(calls.filter_map(|link| place_of(graph.entry_of(link.block)?.0)).collect());
            let open = |&block| {
                let open = graph.sides_of(block).filter(|(side, _)| coverage.known(side.0) == 0).count();
                if open < graph.sides_of(block).count() { open } else { 0 }
            };
            weights.push(1.0 + blocks.iter().map(open).sum::<usize>() as f64);
        }
        for entry in self.entries.iter().rev().take(self.entries.len() / RECENT_PART) {
            let gain = WEIGHT_OF_A_FIND * f64::from(entry.novelty.edges) / entry.novelty.hits.len() as f64;
            entry.novelty.hits.iter().filter_map(|hit| place_of(hit.edge())).for_each(|place| weights[place] += gain);
        }

        let enough = weights.iter().sum::<f64>() / (REGIONS_PER_RANK * workers.len() as f64);
        let regions = partition::regions(&callees, &weights, enough);
        let before: FxHashMap<u32, Rank> = last.functions.iter().map(|(edges, owner)| (edges.start, *owner)).collect();
        let last_owner = |region: &Region| {
            let owner = before.get(&functions[*region.functions.last()?].0.start)?;
            workers.binary_search_by_key(owner, |&(rank, _)| rank).ok()
        };
        let capacities: Vec<f64> = workers.iter().map(|&(_, count)| count as f64).collect();
        let (mut owners, mut moved) = (vec![Rank::ROOT; functions.len()], 0);
        for (region, owner) in regions.iter().zip(partition::deal(&regions, &capacities, last_owner)) {
            region.functions.iter().for_each(|&function| owners[function] = workers[owner].0);
            moved += usize::from(last_owner(region) != Some(owner));
        }
        self.tally.part(REGIONS.name).add("plans", 1);
        self.tally.part(REGIONS.name).add("regions_moved", moved);
        let functions = functions.into_iter().map(|(edges, _)| edges).zip(owners).collect();
        Plan { number: last.number + 1, live_ranks: workers.len() as u32, functions }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_weighs_more_at_its_owner_and_the_same_over_all_ranks_and_an_old_plan_is_ignored() {
        let plan = |number, owner| Plan { number, live_ranks: 3, functions: vec![(2..4, Rank(owner))] };
        let factors = [0, 1, 2].map(|rank| {
            let mut territory = Territory::default();
            [plan(2, 1), plan(1, 0)].into_iter().for_each(|plan| territory.adopt(plan, Rank(rank)));
            [0, 3, 9].map(|edge| territory.factor(edge))
        });
        assert_eq!(factors, [[1.0, 0.5, 1.0], [1.0, 2.0, 1.0], [1.0, 0.5, 1.0]]);
    }
}
