//! The whole program as one graph of blocks, joined by control flow, calls and function pointers.
//!
//! Besides the blocks of functions there are *relays*, which hold no code: one for each function or
//! variable whose address is used, and one for each type of call through a pointer. They keep the
//! number of links linear, however many calls may go to however many functions.

mod behind;
mod build;
mod distances;
mod lines;
mod places;
mod reached;

pub use behind::{Behind, Blocker};
pub use distances::Distances;
pub use lines::{LineIndex, SourceLines};
pub use places::{Place, PlaceError};
pub use reached::Reached;

use crate::{EdgeIndex, Function, Program};
use std::ops::Range;
use unmaze_abi::table;

/// Stands for no block, and for no distance.
const NONE: u32 = u32::MAX;

/// A block of a function, or a relay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockIndex(pub u32);

impl BlockIndex {
    fn at(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LinkKind {
    /// The one block that follows.
    #[default]
    Next,
    /// A side of a branch, a switch or a computed jump.
    Side,
    /// Where a call goes on if it throws.
    Unwind,
    /// A direct call, to the function's first block.
    Call,
    /// From a use of an address to its relay, and from there to what it names or holds.
    Address,
    /// From a call through a pointer to the relay of its type, and from there to each function of
    /// that type whose address is used.
    Pointer,
}

/// A link, seen from one of its ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Link {
    /// The other end.
    pub block: BlockIndex,
    pub kind: LinkKind,
}

/// The modules that a program had when this was built. It borrows nothing, so it can be kept beside it.
pub struct Graph {
    /// In the order of their blocks.
    functions: Vec<FunctionSpan>,
    /// Relays are not among them, and are numbered after them.
    blocks: Vec<BlockFacts>,
    forward: Lists<Link>,
    backward: Lists<Link>,
    /// For each edge, the block that runs when it has been taken.
    after_edge: Vec<u32>,
}

struct FunctionSpan {
    entry: EdgeIndex,
    blocks: Range<u32>,
}

#[derive(Clone, Default)]
struct BlockFacts {
    /// An index into the graph's functions.
    function: u32,
    /// Those of all its sites. If it ends in one, its sides are the last.
    edges: Range<u32>,
    has_calls: bool,
}

/// A list for each block, all in one allocation.
struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Lists<T> {
    /// The items of each list keep their order.
    fn new(count: usize, pairs: impl Iterator<Item = (BlockIndex, T)> + Clone) -> Self {
        let mut starts = vec![0; count + 1];
        pairs.clone().for_each(|(block, _)| starts[block.at() + 1] += 1);
        (0..count).for_each(|at| starts[at + 1] += starts[at]);
        let (mut items, mut free) = (vec![T::default(); starts[count] as usize], starts.clone());
        for (block, item) in pairs {
            items[free[block.at()] as usize] = item;
            free[block.at()] += 1;
        }
        Self { starts, items }
    }

    fn of(&self, block: BlockIndex) -> &[T] {
        self.starts.get(block.at()..block.at() + 2).map_or(&[], |ends| &self.items[ends[0] as usize..ends[1] as usize])
    }
}

impl Graph {
    /// The number of blocks and relays.
    pub fn block_count(&self) -> usize {
        self.forward.starts.len() - 1
    }

    /// One past the highest index of an edge.
    pub fn edge_limit(&self) -> usize {
        self.after_edge.len()
    }

    /// The links that leave a block. Its successors come first, in the order of its sides.
    pub fn links_from(&self, block: BlockIndex) -> &[Link] {
        self.forward.of(block)
    }

    pub fn links_to(&self, block: BlockIndex) -> &[Link] {
        self.backward.of(block)
    }

    /// The block that a side or an entry leads to. For a select or a call, that is its own.
    pub fn block_after(&self, edge: EdgeIndex) -> Option<BlockIndex> {
        self.after_edge.get(edge.0 as usize).filter(|&&block| block != NONE).map(|&block| BlockIndex(block))
    }

    /// The edges of a block's sites.
    pub fn edges_in(&self, block: BlockIndex) -> impl ExactSizeIterator<Item = EdgeIndex> + use<> {
        self.blocks.get(block.at()).map_or(0..0, |facts| facts.edges.clone()).map(EdgeIndex)
    }

    /// The sides of the site that ends a block, each with the block that it leads to.
    pub fn sides_of(&self, block: BlockIndex) -> impl Iterator<Item = (EdgeIndex, BlockIndex)> {
        let links = self.links_from(block);
        let sides = &links[..links.iter().take_while(|link| link.kind == LinkKind::Side).count()];
        let edges = self.edges_in(block);
        let others = edges.len() - sides.len();
        edges.skip(others).zip(sides.iter().map(|link| link.block))
    }

    /// The entry edge of the function that has `block`. A relay has none.
    pub fn entry_of(&self, block: BlockIndex) -> Option<EdgeIndex> {
        self.span_of(block).map(|span| span.entry)
    }

    /// Whether `block` is the first of a function.
    pub fn is_entry(&self, block: BlockIndex) -> bool {
        self.span_of(block).is_some_and(|span| span.blocks.start == block.0)
    }

    /// A block's function, and what the compiler recorded of it.
    pub fn describe<'p>(&self, program: &'p Program, block: BlockIndex) -> Option<(Function<'p>, &'p table::Block)> {
        let span = self.span_of(block)?;
        let function = program.edge(span.entry)?.function;
        Some((function, function.record().blocks.get((block.0 - span.blocks.start) as usize)?))
    }

    /// Each function, with its blocks.
    pub fn functions<'p>(
        &self,
        program: &'p Program,
    ) -> impl Iterator<Item = (Function<'p>, impl Iterator<Item = (BlockIndex, &'p table::Block)>)> {
        self.functions.iter().filter_map(|span| {
            let function = program.edge(span.entry)?.function;
            Some((function, span.blocks.clone().map(BlockIndex).zip(&function.record().blocks)))
        })
    }

    fn span_of(&self, block: BlockIndex) -> Option<&FunctionSpan> {
        Some(&self.functions[self.blocks.get(block.at())?.function as usize])
    }
}
