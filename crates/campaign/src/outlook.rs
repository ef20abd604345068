//! What lies behind each open side, and how near it is to a target. Inputs and goals are ranked by that.

use crate::{
    Technique,
    campaign::{Campaign, lock},
    worker::Worker,
};
use rustc_hash::FxHashMap;
use std::{sync::Arc, time::Duration};
use unmaze_abi::control::Hit;
use unmaze_concolic::Goal;
use unmaze_program::{Behind, BlockIndex, EdgeIndex, Graph, LinkKind, Reached};
use unmaze_search::{MAX_COVERED_BLOCKS, PathCovers};

/// The blocks that are counted behind one side.
const HORIZON: usize = 256;
/// It is made again after about a hundred times as long as that takes, and no sooner than this.
const LEAST_PERIOD: Duration = Duration::from_millis(40);
const PERIOD_PER_EDGE: Duration = Duration::from_micros(4);
const PERIOD_PER_STEP: Duration = Duration::from_micros(1);
/// The weight of an edge that has no open side beside it. Each doubling of the code behind one adds this much.
const PLAIN_WEIGHT: f64 = 0.6;
const WEIGHT_PER_DOUBLING: f64 = 0.4;
const MOST_WEIGHT: f64 = 6.0;
/// A goal on the way to a target outranks all others.
const ROUTE_RANK: f32 = 1000.0;

/// Both lists are by edge. An open side has its own figure there, and a covered one that of the open sides of its site.
#[derive(Default)]
pub(crate) struct Outlook {
    /// The logarithm of the edges that have not run behind it.
    doublings: Vec<f32>,
    /// Its part in the work towards the targets.
    pub pulls: FxHashMap<u32, f32>,
    territory: crate::sharing::Territory,
}

impl Outlook {
    /// How much an input gains by taking `edge`, beside other edges.
    pub fn weight(&self, edge: u32) -> f64 {
        let weigh = |&doublings| (PLAIN_WEIGHT + WEIGHT_PER_DOUBLING * f64::from(doublings)).min(MOST_WEIGHT);
        self.doublings.get(edge as usize).map_or(1.0, weigh) * self.territory.factor(edge)
    }

    pub fn pull(&self, edge: u32) -> f32 {
        self.pulls.get(&edge).copied().unwrap_or(0.0)
    }
}

/// The latest outlook, and when a worker should make the next.
#[derive(Default)]
pub(crate) struct Lookout {
    pub outlook: Arc<Outlook>,
    due: Duration,
}

/// Returns the list, and the blocks that were visited for it.
fn doublings(reached: &Reached) -> (Vec<f32>, usize) {
    let (graph, mut behind) = (reached.graph(), Behind::new(reached));
    let (mut doublings, mut steps) = (vec![0.0; graph.edge_limit()], 0);
    for block in (0..graph.block_count() as u32).map(BlockIndex).filter(|&block| reached.has(block)) {
        let mut all_hidden = 0;
        for (side, _) in graph.sides_of(block).filter(|&(side, _)| !reached.has_edge(side)) {
            let hidden = 1 + behind.edges(side, HORIZON);
            doublings[side.0 as usize] = (hidden as f32).log2();
            all_hidden += hidden;
        }
        steps += all_hidden;
        for (side, _) in graph.sides_of(block).filter(|&(side, _)| all_hidden > 0 && reached.has_edge(side)) {
            doublings[side.0 as usize] = (all_hidden as f32).log2();
        }
    }
    (doublings, steps)
}

fn covers_of(graph: &Graph, entry: EdgeIndex) -> PathCovers {
    let Some(BlockIndex(first)) = graph.block_after(entry) else { return PathCovers::default() };
    let blocks = (first..).map(BlockIndex).take_while(|&block| graph.entry_of(block) == Some(entry));
    let steps = |block| {
        let sides = graph.sides_of(block).map(|(side, next)| (next, Some(side.0)));
        let links = graph.links_from(block).iter().filter(|link| link.kind == LinkKind::Next);
        sides
            .chain(links.map(|link| (link.block, None)))
            .map(|(next, side)| ((next.0 - first) as usize, side))
            .collect()
    };
    PathCovers::new(&blocks.take(MAX_COVERED_BLOCKS + 1).map(steps).collect::<Vec<_>>())
}

impl Campaign {
    /// The graph of the modules that are loaded now.
    pub fn graph(&self) -> Arc<Graph> {
        let (mut kept, edge_count) = (lock(&self.graph), self.program.edge_count());
        kept.take_if(|(count, _)| *count != edge_count);
        kept.get_or_insert_with(|| (edge_count, Arc::new(Graph::new(&self.program)))).1.clone()
    }
}

impl Worker<'_> {
    /// Makes a new outlook if one is due, and takes up the latest. Returns whether it is another.
    pub fn update_outlook(&mut self) -> bool {
        let (campaign, now) = (self.campaign, self.clock.now());
        let (is_ranking, is_directed) =
            (campaign.config.uses(Technique::Ranking), campaign.config.uses(Technique::Reach));
        let Ok(mut lookout) = campaign.lookout.try_lock() else { return false };
        let edge_count = campaign.program.edge_count();
        let period = LEAST_PERIOD + PERIOD_PER_EDGE * edge_count as u32;
        // Building the graph of a large program must not hold up an undirected start.
        if now >= lookout.due && (is_directed || is_ranking && now >= period) {
            let graph = campaign.graph();
            let reached = graph.reached(|edge| campaign.coverage.known(edge.0) != 0);
            let (doublings, steps) = if is_ranking { doublings(&reached) } else { Default::default() };
            let (pulls, searches) = if is_directed { self.pulls(&reached) } else { Default::default() };
            lookout.outlook = Arc::new(Outlook { doublings, pulls, territory: self.territory() });
            lookout.due = now + period * searches.max(1) + PERIOD_PER_STEP * steps as u32;
            if is_ranking {
                self.tally.part("ranking").add("rankings", 1);
            }
        }
        !Arc::ptr_eq(&std::mem::replace(&mut self.outlook, lookout.outlook.clone()), &self.outlook)
    }

    /// How much a goal of the input with these hits deserves the solver's time.
    pub fn rank_of(&mut self, goal: &Goal, hits: &[Hit]) -> u32 {
        let (campaign, Some(side)) = (self.campaign, goal.edge()) else { return 0 };
        let pull = self.outlook.pull(side);
        let mut rank = self.outlook.doublings.get(side as usize).copied().unwrap_or(0.0);
        rank += if pull > 0.0 { ROUTE_RANK * (1.0 + pull) } else { 0.0 };
        if let Some(edge) = campaign.program.edge(EdgeIndex(side)).filter(|_| campaign.config.uses(Technique::Covers)) {
            let entry = edge.function.entry();
            let covers = self.covers.entry(entry).or_insert_with(|| covers_of(&campaign.graph(), entry));
            let is_taken = |edge| hits.binary_search_by_key(&edge, |hit: &Hit| hit.edge()).is_ok();
            let gain = covers.gain(side, is_taken, |edge| campaign.coverage.known(edge) == 0);
            self.tally.part("covers").add("goals_on_a_cover", (gain > 0).into());
            rank += (1.0 + gain as f32).log2();
        }
        rank as u32
    }
}
