//! Finds the open targets in the program's graph, and describes each for planners.

use super::{corpus::Corpus, lab::Lab};
use crate::{
    frontier::{Aim, Gate, Offer, Witness},
    names::EdgeName,
    plan::{Mode, Target},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;
use unmaze_campaign::blockers::Describer;
use unmaze_program::{Behind, BlockIndex, Blocker, EdgeIndex, EdgeRole, Graph, LinkKind, Program, SourceLines};
use unmaze_store::{Attempts, Cause};

const OFFERED_GATES: usize = 64;
const MOST_WITNESSES: usize = 4;
/// A run from the entry is not offered for a target that is further from it.
const FURTHEST_FROM_ENTRY: u32 = 128;
/// A line to aim at is looked for in this many blocks behind a side.
const NEAR_BLOCKS: usize = 64;
const ENTRIES: [&str; 2] = ["LLVMFuzzerTestOneInput", "main"];

pub(super) struct Map {
    /// The size of the program that it was made for. Opening a library changes that.
    pub edge_count: usize,
    graph: Graph,
    lines: SourceLines,
    distances: Vec<Option<u32>>,
}

/// What the campaign and `why` know of open sides.
#[derive(Default)]
pub(super) struct Causes {
    pub attempts: FxHashMap<EdgeName, Attempts>,
    /// None for one that `why` had no time for.
    pub examined: FxHashMap<Gate, Option<Cause>>,
}

/// Where a block is, counted in the branches and calls on the shortest way from the program's entry.
fn distances_from_entry(program: &Program, graph: &Graph) -> Vec<Option<u32>> {
    let entries = program.functions().filter(|function| ENTRIES.contains(&function.record().name.as_str()));
    let mut waiting: VecDeque<_> = entries.filter_map(|it| Some((graph.block_after(it.entry())?, 0))).collect();
    let mut distances = vec![None; graph.block_count()];
    while let Some((block, distance)) = waiting.pop_front() {
        if distances[block.0 as usize].is_some() {
            continue;
        }
        distances[block.0 as usize] = Some(distance);
        for link in graph.links_from(block) {
            match link.kind {
                LinkKind::Next => waiting.push_front((link.block, distance)),
                _ => waiting.push_back((link.block, distance + 1)),
            }
        }
    }
    distances
}

impl Map {
    pub fn of(program: &Program) -> Self {
        let graph = Graph::new(program);
        let (lines, distances) = (SourceLines::new(program, &graph), distances_from_entry(program, &graph));
        Self { edge_count: program.edge_count(), graph, lines, distances }
    }

    /// For each gate, the first function behind it if there is one, and else the gate itself. Witnesses have at most `longest` bytes.
    pub fn offers(&self, lab: &Lab, corpus: &Corpus, causes: &Causes, longest: Option<u32>) -> Vec<Offer> {
        let (program, reached) = (&lab.program, self.graph.reached(|edge| corpus.has(edge)));
        let open: Vec<_> = reached.open_sides().collect();
        let mut gates = Behind::new(&reached).rank(&self.lines, &open, OFFERED_GATES);
        // A side can hide a bug and no line, as in `if (bad) abort();`.
        let ranked: FxHashSet<_> = gates.iter().map(|gate| gate.edge).collect();
        let others = open.iter().filter(|edge| !ranked.contains(edge)).take(OFFERED_GATES - gates.len());
        gates.extend(others.map(|&edge| Blocker { edge, lines: 0, functions: Vec::new() }));

        let (mut describer, mut behind) = (Describer::new(program, &reached, &self.lines), Behind::new(&reached));
        let covered = self.lines.covered(&reached);
        let unrun_line = |blocks: &[BlockIndex]| {
            let mut lines = blocks.iter().flat_map(|&block| self.lines.of_block(block));
            let (file, line) = self.lines.locate(*lines.find(|line| !covered[line.0 as usize])?);
            Some(format!("{file}:{line}"))
        };
        let mut offer = |gate: &Blocker| {
            let (name, EdgeRole::Side { site, .. }) = (lab.name(gate.edge)?, program.edge(gate.edge)?.role) else {
                return None;
            };
            let words = describer.describe(gate, causes.attempts.get(&name).copied().unwrap_or_default())?;
            let edge = gate.functions.first().copied().unwrap_or(gate.edge);
            let (target, at) = (program.edge(edge)?, program.edge(edge)?.location());
            let witnesses = witnesses(corpus, (0..site.sides()).map(|side| site.edge(side)), longest);
            let distance = self.graph.block_after(edge).and_then(|block| self.distances[block.0 as usize]);
            let from_entry = witnesses.is_empty() || distance.is_some_and(|it| it <= FURTHEST_FROM_ENTRY);
            let modes = [(Mode::HarnessEntry, from_entry), (Mode::WitnessGuided, !witnesses.is_empty())];
            let branch = (words.line > 0).then(|| format!("{}:{}", words.file, words.line));
            Some(Offer {
                target: Target {
                    site: lab.name(edge)?,
                    function: target.function.name(),
                    file: at.map_or("", |at| at.file).into(),
                    line: at.map_or(0, |at| at.line),
                },
                distance,
                lines_behind: gate.lines as u32,
                cause: causes.examined.get(&Gate::of(&words)).copied().flatten().unwrap_or(words.cause),
                gate: Gate::of(&words),
                modes: modes.into_iter().filter_map(|(mode, is_supported)| is_supported.then_some(mode)).collect(),
                witnesses,
                releases: branch.into_iter().chain([site.function().record().name.clone()]).collect(),
                aim: Aim {
                    function: lab.name(target.function.entry())?,
                    gate: name,
                    place: unrun_line(behind.blocks(edge, NEAR_BLOCKS)),
                },
            })
        };
        gates.iter().filter_map(&mut offer).collect()
    }
}

fn witnesses(corpus: &Corpus, sides: impl Iterator<Item = EdgeIndex>, longest: Option<u32>) -> Vec<Witness> {
    let mut seen = FxHashSet::default();
    let inputs =
        sides.flat_map(|side| corpus.takers(side)).filter(|it| Some(it.bytes) <= longest && seen.insert(it.digest));
    inputs.take(MOST_WITNESSES).map(|input| Witness { sha256: input.digest, bytes: input.bytes }).collect()
}
