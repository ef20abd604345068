//! Finds the blocks of an acyclic region, and its exits.

use super::{Merger, speculation::stored_cells};
use crate::llvm::{Block, Opcode, Value};

/// Blocks count the ones that only count an edge.
const MAX_BLOCKS: usize = 40;
const MAX_EXITS: usize = 8;
pub const MAX_INSTRUCTIONS: usize = 32;

pub struct Shape {
    head: Block,
    /// The blocks that are entered only from the head and one another, each after its predecessors.
    pub arms: Vec<Block>,
    /// The other blocks that those lead to.
    pub exits: Vec<Block>,
}

impl Shape {
    fn new(head: Block) -> Self {
        let mut shape = Self { head, arms: Vec::new(), exits: Vec::new() };
        shape.open_successors(head);
        shape
    }

    fn open_successors(&mut self, block: Block) {
        for successor in block.terminator().successors() {
            if !self.exits.contains(&successor) {
                self.exits.push(successor);
            }
        }
    }

    fn contains(&self, block: Block) -> bool {
        block == self.head || self.arms.contains(&block)
    }

    /// Whether an exit could become an arm.
    fn is_ready(&self, exit: Block) -> bool {
        exit != self.head
            && is_forward(exit.terminator())
            && exit.predecessors().iter().all(|&from| self.contains(from))
    }

    fn absorb(&mut self, exit: Block) {
        self.exits.retain(|&other| other != exit);
        self.arms.push(exit);
        self.open_successors(exit);
    }

    fn is_too_large(&self) -> bool {
        self.arms.len() + self.exits.len() > MAX_BLOCKS
    }

    /// The region's blocks that lead straight to `block`.
    pub fn sources(&self, block: Block) -> Vec<Block> {
        let own = [self.head].into_iter().chain(self.arms.iter().copied());
        let predecessors = block.predecessors();
        own.filter(|from| predecessors.contains(from)).collect()
    }

    /// The arms that can be reached in more than one way.
    pub fn mixed_arms(&self) -> Vec<Block> {
        let mut mixed = Vec::new();
        for &arm in &self.arms {
            if !matches!(arm.predecessors()[..], [only] if !mixed.contains(&only)) {
                mixed.push(arm);
            }
        }
        mixed
    }

    /// The arms for true and for false, if the region is nothing but those.
    pub fn two_straight_arms(&self) -> Option<[Block; 2]> {
        let (arms, branch) = (<[Block; 2]>::try_from(&self.arms[..]).ok()?, self.head.terminator());
        let is_straight = |arm: &Block| arm.phis().is_empty() && arm.terminator().successors() == self.exits;
        let is_fork = branch.branch_condition().is_some() && branch.successors() == arms;
        (is_fork && self.exits.len() == 1 && arms.iter().all(is_straight)).then_some(arms)
    }
}

fn is_forward(terminator: Value) -> bool {
    terminator.is(Opcode::LLVMBr) || terminator.is(Opcode::LLVMSwitch)
}

/// The phis of `block` whose value depends on which of `sources` it is entered from.
pub fn differing_phis(block: Block, sources: &[Block]) -> Vec<Value> {
    let differs = |phi: &Value| {
        let mut values = phi.incoming().into_iter().filter(|(_, from)| sources.contains(from)).map(|(value, _)| value);
        values.next().is_some_and(|first| values.any(|value| value != first))
    };
    block.phis().into_iter().filter(|_| sources.len() > 1).filter(differs).collect()
}

/// The region from `head` to the first block that all its paths reach.
pub fn with_one_exit(head: Block) -> Option<Shape> {
    let mut shape = is_forward(head.terminator()).then(|| Shape::new(head))?;
    while !shape.is_too_large() {
        if shape.exits.len() == 1 {
            return Some(shape);
        }
        shape.absorb(shape.exits.iter().copied().find(|&exit| shape.is_ready(exit))?);
    }
    None
}

/// What the ways from the head to an arm have in common.
#[derive(Clone, Copy)]
struct Descent {
    /// The first block after the head that all of them pass.
    through: Block,
    /// Whether any of them stores.
    stores: bool,
}

impl Merger<'_> {
    /// The body of a block, unless an earlier merge has put into it what a copy could not use.
    pub(super) fn program_code(&self, block: Block) -> Option<Vec<Value>> {
        let (body, terminator) = (self.body_of(block), block.terminator());
        let choices = body.iter().filter(|value| value.is(Opcode::LLVMSelect)).map(|select| select.operand(0));
        let is_adopting = choices.chain(terminator.branch_condition()).any(|condition| self.is_own(condition));
        (!is_adopting).then_some(body)
    }

    /// The region from `head` to the first blocks at which its sides meet with different results.
    /// Whatever leads to none of those is an exit too.
    pub(super) fn with_exits(&self, head: Block, before: &[Value]) -> Option<Shape> {
        let mut reach = is_forward(head.terminator()).then(|| Shape::new(head))?;
        let (mut descents, mut refused, mut size) = (Vec::<Descent>::new(), Vec::new(), 0);
        // A block's descent, and whether the head's sides meet there with different results.
        let enter = |reach: &Shape, descents: &[Descent], block: Block| {
            let sources = reach.sources(block);
            let of = |from: &Block| reach.arms.iter().position(|arm| arm == from).map(|index| descents[index]);
            let ways: Vec<Descent> =
                sources.iter().map(|from| of(from).unwrap_or(Descent { through: block, stores: false })).collect();
            let is_meeting = ways.iter().any(|way| way.through != ways[0].through);
            let stores = ways.iter().any(|way| way.stores);
            // A choice of pointers alone is not worth a region: a labelled address is most often pinned.
            let has_numbers = || differing_phis(block, &sources).iter().any(|phi| !phi.ty().is_pointer());
            let is_join = is_meeting && (stores || has_numbers());
            (Descent { through: if is_meeting { block } else { ways[0].through }, stores }, is_join)
        };
        while !reach.is_too_large()
            && let Some(block) =
                reach.exits.iter().copied().find(|exit| !refused.contains(exit) && reach.is_ready(*exit))
        {
            let (descent, is_join) = enter(&reach, &descents, block);
            let body = self.program_code(block).filter(|body| !is_join && size + body.len() <= MAX_INSTRUCTIONS);
            let blocks = [&reach.arms[..], &[block]].concat();
            match body.and_then(|body| Some((body.len(), stored_cells(self.module, &blocks, &body, before)?))) {
                Some((length, cells)) => {
                    size += length;
                    descents.push(Descent { stores: descent.stores || !cells.is_empty(), ..descent });
                    reach.absorb(block);
                }
                None => refused.push(block),
            }
        }

        let mut needed: Vec<Block> =
            reach.exits.iter().copied().filter(|&exit| enter(&reach, &descents, exit).1).collect();
        if needed.is_empty() {
            return None;
        }
        for &arm in reach.arms.iter().rev() {
            if arm.terminator().successors().iter().any(|next| needed.contains(next)) {
                needed.push(arm);
            }
        }
        let mut shape = Shape::new(head);
        reach.arms.iter().filter(|arm| needed.contains(arm)).for_each(|&arm| shape.absorb(arm));
        (2..=MAX_EXITS).contains(&shape.exits.len()).then_some(shape)
    }
}
