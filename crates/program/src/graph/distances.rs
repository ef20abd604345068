//! How far each block and edge is from a set of blocks.

use super::{BlockIndex, Graph, LinkKind, NONE};
use crate::EdgeIndex;

/// A branch or a direct call on the way counts 1, a call through a pointer 4, and a use of a
/// function's address or an exception 6.
pub struct Distances {
    blocks: Vec<u32>,
    edges: Vec<u32>,
}

impl Distances {
    /// None if no way leads from the block to a target.
    pub fn of_block(&self, block: BlockIndex) -> Option<u32> {
        self.blocks.get(block.at()).copied().filter(|&distance| distance != NONE)
    }

    /// What is left to go once `edge` has been taken: 0 for one that enters a target.
    #[inline]
    pub fn of_edge(&self, edge: EdgeIndex) -> Option<u32> {
        self.edges.get(edge.0 as usize).copied().filter(|&distance| distance != NONE)
    }
}

impl LinkKind {
    /// A way through a relay has two links.
    fn cost(self) -> u32 {
        match self {
            Self::Next => 0,
            Self::Side | Self::Call => 1,
            Self::Pointer => 2,
            Self::Address => 3,
            Self::Unwind => 6,
        }
    }
}

/// Dijkstra's search, with a bucket for each distance.
struct Search {
    distances: Vec<u32>,
    buckets: Vec<Vec<BlockIndex>>,
    nearest: usize,
}

impl Search {
    fn new(graph: &Graph) -> Self {
        Self { distances: vec![NONE; graph.block_count()], buckets: Vec::new(), nearest: 0 }
    }

    fn offer(&mut self, block: BlockIndex, distance: u32) {
        if let Some(known) = self.distances.get_mut(block.at()).filter(|known| distance < **known) {
            *known = distance;
            self.buckets.resize_with(self.buckets.len().max(distance as usize + 1), Vec::new);
            self.buckets[distance as usize].push(block);
        }
    }

    fn take(&mut self) -> Option<(BlockIndex, u32)> {
        loop {
            match self.buckets.get_mut(self.nearest)?.pop() {
                Some(block) if self.distances[block.at()] == self.nearest as u32 => {
                    return Some((block, self.nearest as u32));
                }
                Some(_) => {}
                None => self.nearest += 1,
            }
        }
    }

    fn finish(self, graph: &Graph) -> Distances {
        let of = |&block: &u32| self.distances.get(block as usize).copied().unwrap_or(NONE);
        Distances { edges: graph.after_edge.iter().map(of).collect(), blocks: self.distances }
    }
}

impl Graph {
    /// The distances along ways that branch and call, and never return from the function they start in.
    pub fn distances(&self, targets: &[BlockIndex]) -> Distances {
        self.distances_by(targets, |_, _, _| true)
    }

    /// The same, along only the links that `may_follow`, given as their start, end and kind.
    pub fn distances_by(
        &self,
        targets: &[BlockIndex],
        may_follow: impl Fn(BlockIndex, BlockIndex, LinkKind) -> bool,
    ) -> Distances {
        let mut search = Search::new(self);
        targets.iter().for_each(|&target| search.offer(target, 0));
        while let Some((block, distance)) = search.take() {
            for link in self.links_to(block).iter().filter(|link| may_follow(link.block, block, link.kind)) {
                search.offer(link.block, distance + link.kind.cost());
            }
        }
        search.finish(self)
    }
}
