//! What makes a state promising: nearness to an edge that is not covered, or a long way through such edges.

use super::{Lead, ranked::Ranking};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use unmaze_executor::{Code, Coverage, EdgeId};
use unmaze_ir::{BlockId, SymbolId};
use unmaze_search::PathCovers;

/// The blocks that a return is taken to be away.
const RETURN_DISTANCE: u32 = 16;

pub struct Distances<'a> {
    code: &'a Code,
    /// By the number of a block: those that jump to it or call it, and how far it is from an edge that is not covered.
    sources: Vec<Vec<u32>>,
    distances: Vec<u32>,
}

impl<'a> Distances<'a> {
    pub fn new(code: &'a Code) -> Self {
        Self { code, sources: Vec::new(), distances: Vec::new() }
    }

    fn link_blocks(&mut self) {
        let code = self.code;
        self.sources = vec![Vec::new(); code.block_count()];
        for (number, (id, _, block)) in (0..).zip(code.blocks()) {
            let callees = block.calls().filter_map(|(call, _)| code.function(id).direct_callee(call));
            let entries =
                callees.filter(|&callee| code.module.function(callee).is_some()).map(|callee| (callee, BlockId(0)));
            let landings = block.calls().filter_map(|(call, _)| call.on_unwind);
            let own = block.terminator.targets().iter().copied().chain(landings).map(|target| (id, target));
            own.chain(entries)
                .for_each(|(function, target)| self.sources[code.block_number(function, target)].push(number));
        }
    }
}

impl Ranking for Distances<'_> {
    fn refresh(&mut self, coverage: &Coverage) -> usize {
        if self.sources.is_empty() {
            self.link_blocks();
        }
        let is_open = |id, at| self.code.edges(id, at).any(|edge| !coverage.has(EdgeId(edge)));
        self.distances = self.code.blocks().map(|(id, at, _)| if is_open(id, at) { 1 } else { u32::MAX }).collect();
        let mut pending: VecDeque<usize> =
            (0..self.distances.len()).filter(|&block| self.distances[block] == 1).collect();
        while let Some(block) = pending.pop_front() {
            for source in self.sources[block].iter().map(|&source| source as usize) {
                if self.distances[source] == u32::MAX {
                    self.distances[source] = self.distances[block] + 1;
                    pending.push_back(source);
                }
            }
        }
        self.distances.len()
    }

    fn rank(&mut self, lead: &Lead, coverage: &Coverage) -> u64 {
        if lead.heading.is_some_and(|edge| !coverage.has(EdgeId(edge))) {
            return 0;
        }
        let distance = |(returns, block): (u32, &Option<u32>)| {
            Some(self.distances.get((*block)? as usize)?.saturating_add(returns * RETURN_DISTANCE))
        };
        (0..).zip(&lead.blocks).filter_map(distance).min().unwrap_or(u32::MAX).into()
    }
}

/// Minimum path covers of each function. States that are on none of their paths go by distance.
pub struct Covers<'a> {
    distances: Distances<'a>,
    /// Each function after its first edge.
    functions: Vec<(u32, SymbolId)>,
    covers: FxHashMap<SymbolId, PathCovers>,
}

impl<'a> Covers<'a> {
    pub fn new(code: &'a Code) -> Self {
        let entries = code.blocks().filter(|&(_, at, _)| at == BlockId(0));
        let functions = entries.map(|(id, at, _)| (code.edges(id, at).start, id)).collect();
        Self { distances: Distances::new(code), functions, covers: FxHashMap::default() }
    }

    fn gain(&mut self, edge: u32, coverage: &Coverage) -> Option<usize> {
        let code = self.distances.code;
        let (_, id) = self.functions[self.functions.partition_point(|&(first, _)| first <= edge).checked_sub(1)?];
        let covers = self.covers.entry(id).or_insert_with(|| {
            let steps = |(at, block): (u32, &unmaze_ir::Block)| {
                let mut edges = code.edges(id, BlockId(at));
                block.terminator.targets().iter().map(|target| (target.index(), edges.next())).collect()
            };
            PathCovers::new(&(0..).zip(&code.function(id).blocks).map(steps).collect::<Vec<_>>())
        });
        Some(covers.gain(edge, |edge| coverage.has(EdgeId(edge)), |edge| !coverage.has(EdgeId(edge))))
    }
}

impl Ranking for Covers<'_> {
    fn refresh(&mut self, coverage: &Coverage) -> usize {
        self.distances.refresh(coverage)
    }

    fn rank(&mut self, lead: &Lead, coverage: &Coverage) -> u64 {
        let gain = lead.heading.and_then(|edge| self.gain(edge, coverage)).unwrap_or(0) as u32;
        u64::from(u32::MAX - gain) << 32 | self.distances.rank(lead, coverage)
    }
}
