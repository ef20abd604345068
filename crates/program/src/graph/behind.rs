//! The code that never ran behind an open side, and the sides that hide the most of it.

use super::{BlockIndex, Reached, SourceLines};
use crate::EdgeIndex;
use std::{cmp::Reverse, collections::BinaryHeap};

/// The blocks that the first look at all open sides may visit, and the least that each side gets.
const RANKING_STEPS: usize = 1 << 24;
const FEWEST_STEPS: usize = 1 << 9;

/// Walks from sides through the blocks that never ran.
pub struct Behind<'r> {
    reached: &'r Reached<'r>,
    /// The number of the last walk that met each block. One that no walk enters has the highest.
    marks: Vec<u32>,
    walks: u32,
    found: Vec<BlockIndex>,
}

/// An open side, and what lies behind it and behind no blocker that ranks higher.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocker {
    pub edge: EdgeIndex,
    /// The source lines of which no copy has run.
    pub lines: usize,
    /// The entries of the functions, the nearest first.
    pub functions: Vec<EdgeIndex>,
}

impl<'r> Behind<'r> {
    pub fn new(reached: &'r Reached<'r>) -> Self {
        let mark = |block| if reached.has(BlockIndex(block)) { u32::MAX } else { 0 };
        Self { reached, marks: (0..reached.graph.block_count() as u32).map(mark).collect(), walks: 0, found: vec![] }
    }

    /// The blocks behind `side`, the nearest first, and no more than `limit`, which bounds the time.
    pub fn blocks(&mut self, side: EdgeIndex, limit: usize) -> &[BlockIndex] {
        let graph = self.reached.graph;
        self.walks += 1;
        self.found.clear();
        graph.block_after(side).into_iter().for_each(|block| self.meet(block));
        let mut next = 0;
        while let Some(&block) = self.found.get(next).filter(|_| self.found.len() < limit) {
            next += 1;
            for link in graph.links_from(block) {
                if self.marks[link.block.at()] < self.walks && self.reached.may_follow(block, link.block, link.kind) {
                    self.meet(link.block);
                }
            }
        }
        self.found.truncate(limit);
        &self.found
    }

    /// The edges in the first `limit` blocks behind `side`.
    pub fn edges(&mut self, side: EdgeIndex, limit: usize) -> usize {
        let graph = self.reached.graph;
        let edges = |&block: &BlockIndex| graph.edges_in(block).len() + usize::from(graph.is_entry(block));
        self.blocks(side, limit).iter().map(edges).sum()
    }

    /// Up to `count` of `sides`, by the lines behind them. A line counts for one of them only, so
    /// that ten ways into one large function do not fill the list.
    pub fn rank(mut self, lines: &SourceLines, sides: &[EdgeIndex], count: usize) -> Vec<Blocker> {
        let limit = (RANKING_STEPS / sides.len().max(1)).max(FEWEST_STEPS);
        let mark = |is_covered| if is_covered { u32::MAX } else { 0 };
        let mut marks: Vec<u32> = lines.covered(self.reached).into_iter().map(mark).collect();
        let mut queue: BinaryHeap<_> =
            sides.iter().map(|&side| (self.count_lines(side, limit, lines, &mut marks), Reverse(side), 0)).collect();
        let mut ranked = Vec::new();
        // What is left behind a side only shrinks, so one that is still first after a recount is first.
        while let Some((1.., Reverse(side), counted_at)) = queue.pop().filter(|_| ranked.len() < count) {
            if counted_at < ranked.len() {
                queue.push((self.count_lines(side, limit, lines, &mut marks), Reverse(side), ranked.len()));
                continue;
            }
            let (graph, found) = (self.reached.graph, self.count_lines(side, usize::MAX, lines, &mut marks));
            for &block in &self.found {
                self.marks[block.at()] = u32::MAX;
                lines.of_block(block).iter().for_each(|line| marks[line.0 as usize] = u32::MAX);
            }
            let entries = self.found.iter().filter(|&&block| graph.is_entry(block));
            let functions = entries.filter_map(|&block| graph.entry_of(block)).collect();
            ranked.push(Blocker { edge: side, lines: found, functions });
        }
        ranked.sort_by_key(|blocker| Reverse(blocker.lines));
        ranked
    }

    /// `marks` is to lines what the walk's own marks are to blocks.
    fn count_lines(&mut self, side: EdgeIndex, limit: usize, lines: &SourceLines, marks: &mut [u32]) -> usize {
        self.blocks(side, limit);
        let mut count = 0;
        for line in self.found.iter().flat_map(|&block| lines.of_block(block)) {
            let mark = &mut marks[line.0 as usize];
            count += usize::from(*mark < self.walks);
            *mark = self.walks.max(*mark);
        }
        count
    }

    fn meet(&mut self, block: BlockIndex) {
        if self.marks[block.at()] < self.walks {
            self.marks[block.at()] = self.walks;
            self.found.push(block);
        }
    }
}
