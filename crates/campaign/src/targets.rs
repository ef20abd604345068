//! The places that a directed run aims at, and what has come of each.

use crate::{CampaignError, Config, campaign::lock, diff, inputs};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex};
use unmaze_abi::control::Hit;
use unmaze_program::{BlockIndex, EdgeIndex, Graph, LinkKind, Place, Program};
use unmaze_runner::{Runner, Target};
use unmaze_store::TargetRecord;

const MAX_TARGETS: usize = 4096;
const MAX_PATCH_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Targets {
    pub places: Vec<Place>,
    /// The edges that only a run through a target takes, each with the numbers of its targets.
    signs: FxHashMap<u32, Vec<usize>>,
    /// One for each place.
    pub records: Mutex<Vec<TargetRecord>>,
}

/// The edges of `block`, and those that lead to it with no further choice.
fn signs_of(graph: &Graph, block: BlockIndex) -> Vec<EdgeIndex> {
    let (mut signs, mut met, mut next) = (graph.edges_in(block).collect::<Vec<_>>(), vec![block], 0);
    while let Some(&block) = met.get(next) {
        next += 1;
        signs.extend(graph.entry_of(block).filter(|_| graph.is_entry(block)));
        for link in graph.links_to(block) {
            signs.extend(graph.sides_of(link.block).filter(|&(_, to)| to == block).map(|(side, _)| side));
            if link.kind == LinkKind::Next && !met.contains(&link.block) {
                met.push(link.block);
            }
        }
    }
    signs
}

impl Targets {
    /// Finds what the user named. `warn` hears of a patch that changes none of the program's code.
    pub fn find(
        config: &Config,
        target: &Arc<Target>,
        program: &Program,
        warn: impl Fn(String),
    ) -> Result<Self, CampaignError> {
        if !config.is_directed() {
            return Ok(Self::default());
        }
        // Only a start tells which libraries the program has.
        Runner::start(target, config.stop.clone())?;
        for module in target.modules() {
            program.add_module(&module.path, module.first_edge, module.edges)?;
        }
        let graph = Graph::new(program);
        let mut places = config.reach.iter().map(|name| graph.find(program, name)).collect::<Result<Vec<_>, _>>()?;
        for path in &config.reach_diffs {
            let text = inputs::read(path, MAX_PATCH_BYTES)
                .map_err(|cause| CampaignError::Unreadable { path: path.clone(), cause })?;
            let files = diff::changed_lines(&text).map_err(|cause| CampaignError::Patch(path.clone(), cause))?;
            let before = places.len();
            places.extend(files.iter().flat_map(|(file, lines)| graph.find_changed(program, file, lines)));
            if places.len() == before {
                warn(format!("{} changes no instrumented code of the program, so it gives no target", path.display()));
            }
        }
        let mut seen = rustc_hash::FxHashSet::default();
        places.retain(|place| seen.insert(place.name.clone()));
        if places.len() > MAX_TARGETS {
            return Err(CampaignError::TooManyTargets(places.len(), MAX_TARGETS));
        }
        let mut signs: FxHashMap<u32, Vec<usize>> = FxHashMap::default();
        for (number, place) in places.iter().enumerate() {
            let edges = place.blocks.iter().flat_map(|&block| signs_of(&graph, block));
            edges.for_each(|edge| signs.entry(edge.0).or_default().push(number));
        }
        let records = places.iter().map(|place| TargetRecord { name: place.name.clone(), ..Default::default() });
        Ok(Self { records: Mutex::new(records.collect()), places, signs })
    }

    /// Takes over what earlier starts have reached in the same build.
    pub fn adopt(&self, earlier: &[TargetRecord]) {
        let reached: FxHashMap<_, _> =
            earlier.iter().filter(|it| it.input.is_some()).map(|it| (&it.name, it)).collect();
        for record in lock(&self.records).iter_mut() {
            reached.get(&record.name).into_iter().for_each(|earlier| record.clone_from(earlier));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The edges that show a target to have run.
    pub fn signs(&self) -> impl Iterator<Item = u32> {
        self.signs.keys().copied()
    }

    /// Notes a run's hits, and returns the targets that it is the first to reach.
    pub fn note_run(&self, hits: &[Hit], seconds: f64) -> Vec<usize> {
        let numbers = hits.iter().filter_map(|hit| self.signs.get(&hit.edge())).flatten().copied();
        let is_first = |&number: &usize| {
            let record = &mut lock(&self.records)[number];
            let is_first = record.seconds.is_none();
            (record.seconds, record.distance) = (record.seconds.or(Some(seconds)), None);
            is_first
        };
        numbers.filter(is_first).collect()
    }

    pub fn are_all_reached(&self) -> bool {
        !self.is_empty() && lock(&self.records).iter().all(|record| record.seconds.is_some())
    }
}
