//! The blocks that have run, inferred from the edges that have been taken.

use super::{BlockIndex, Distances, Graph, LinkKind};
use crate::EdgeIndex;

pub struct Reached<'g> {
    pub(super) graph: &'g Graph,
    blocks: Vec<bool>,
    edges: Vec<bool>,
}

impl Graph {
    /// Only sides and entries are counted, so a call is taken to return unless the next block shows that it never has.
    pub fn reached(&self, is_covered: impl Fn(EdgeIndex) -> bool) -> Reached<'_> {
        let edges = (0..self.after_edge.len() as u32).map(|edge| is_covered(EdgeIndex(edge))).collect();
        let mut reached = Reached { graph: self, blocks: vec![false; self.block_count()], edges };
        let mut waiting: Vec<BlockIndex> = (0..self.blocks.len() as u32).map(BlockIndex).collect();
        waiting.retain(|&block| self.edges_in(block).any(|edge| reached.has_edge(edge)));
        let covered = (0..self.after_edge.len() as u32).map(EdgeIndex).filter(|&edge| reached.has_edge(edge));
        waiting.extend(covered.filter_map(|edge| self.block_after(edge)));

        while let Some(block) = waiting.pop() {
            if std::mem::replace(&mut reached.blocks[block.at()], true) {
                continue;
            }
            let follows = |next: BlockIndex, kind| match self.blocks.get(next.at()) {
                Some(facts) => kind == LinkKind::Next && (facts.has_calls || facts.edges.is_empty()),
                None => true,
            };
            let links = self.links_from(block).iter();
            waiting.extend(links.filter(|link| follows(link.block, link.kind)).map(|link| link.block));
            // This finds the handlers of exceptions.
            if let [only] = self.links_to(block)
                && matches!(only.kind, LinkKind::Next | LinkKind::Unwind)
            {
                waiting.push(only.block);
            }
        }
        reached
    }

    /// The blocks that some way leads to from `starts`, as if they had run. It has no edges.
    pub fn reachable_from(&self, starts: &[BlockIndex]) -> Reached<'_> {
        let mut reached = Reached { graph: self, blocks: vec![false; self.block_count()], edges: Vec::new() };
        let mut waiting = starts.to_vec();
        while let Some(block) = waiting.pop() {
            if !std::mem::replace(&mut reached.blocks[block.at()], true) {
                // A use of a function's address leads to it already, so calls through pointers add nothing.
                let links = self.links_from(block).iter().filter(|link| link.kind != LinkKind::Pointer);
                waiting.extend(links.map(|link| link.block));
            }
        }
        reached
    }
}

impl<'g> Reached<'g> {
    pub fn graph(&self) -> &'g Graph {
        self.graph
    }

    #[inline]
    pub fn has(&self, block: BlockIndex) -> bool {
        self.blocks.get(block.at()) == Some(&true)
    }

    #[inline]
    pub fn has_edge(&self, edge: EdgeIndex) -> bool {
        self.edges.get(edge.0 as usize) == Some(&true)
    }

    /// The sides that lead to a block that never ran, from a site that has gone another way.
    pub fn open_sides(&self) -> impl Iterator<Item = EdgeIndex> {
        let blocks = (0..self.graph.blocks.len() as u32).map(BlockIndex).filter(|&block| self.has(block));
        blocks
            .filter(|&block| self.graph.sides_of(block).any(|(edge, _)| self.has_edge(edge)))
            .flat_map(|block| self.graph.sides_of(block))
            .filter_map(|(edge, next)| (!self.has(next)).then_some(edge))
    }

    /// The distances to `targets` through code that never ran. A block that has run has one only if
    /// it is the last such on its way, so those blocks are what stands before the targets.
    pub fn distances_to(&self, targets: &[BlockIndex]) -> Distances {
        self.graph.distances_by(targets, |from, to, kind| !self.has(to) && self.may_follow(from, to, kind))
    }

    /// A call through a pointer can go only to a function whose address has been used.
    pub(super) fn may_follow(&self, from: BlockIndex, to: BlockIndex, kind: LinkKind) -> bool {
        let is_from_relay = from.at() >= self.graph.blocks.len();
        !(kind == LinkKind::Pointer && is_from_relay)
            || self.graph.links_to(to).iter().any(|link| link.kind == LinkKind::Address && self.has(link.block))
    }
}
