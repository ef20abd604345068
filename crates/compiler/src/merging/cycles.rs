//! Finds the loops that have one way round, and the comparisons that end them.

use crate::llvm::{Block, Opcode, Value};

/// Blocks count the ones that only count an edge.
const MAX_BLOCKS: usize = 12;
const MAX_TESTS: usize = 4;

/// A cycle with one way in.
pub struct Cycle {
    /// From the one that is entered.
    pub blocks: Vec<Block>,
    pub entry: Block,
    /// In the order in which a round meets them.
    pub exits: Vec<Exit>,
}

pub struct Exit {
    pub site: Value,
    /// Where it leads. Nothing else leads there.
    pub block: Block,
    /// The loop goes on if it passes all of these.
    pub tests: Vec<Test>,
}

#[derive(Clone, Copy)]
pub struct Test {
    /// Of integers or pointers.
    pub comparison: Value,
    pub stays_if_true: bool,
}

/// The blocks from the last one before `block` that has several predecessors, up to `block`.
fn straight_way_to(block: Block) -> Option<Vec<Block>> {
    let mut way = vec![block];
    while let [only] = way[0].predecessors()[..] {
        way.insert(0, Some(only).filter(|_| way.len() < MAX_BLOCKS)?);
    }
    Some(way)
}

/// Adds the comparisons that must all go their way for `condition` to be `stays_if_true`.
fn add_tests(condition: Value, stays_if_true: bool, tests: &mut Vec<Test>, depth: usize) -> Option<()> {
    let is_constant = |index: u32, truth: bool| condition.operand(index).as_unsigned() == Some(truth.into());
    let parts = match (condition.opcode().filter(|_| depth < MAX_TESTS)?, stays_if_true) {
        (Opcode::LLVMICmp, _) => {
            tests.push(Test { comparison: condition, stays_if_true });
            return Some(());
        }
        (Opcode::LLVMXor, _) if is_constant(1, true) => {
            return add_tests(condition.operand(0), !stays_if_true, tests, depth + 1);
        }
        (Opcode::LLVMAnd, true) | (Opcode::LLVMOr, false) => [0, 1],
        (Opcode::LLVMSelect, true) if is_constant(2, false) => [0, 1],
        (Opcode::LLVMSelect, false) if is_constant(1, true) => [0, 2],
        _ => return None,
    };
    parts.into_iter().try_for_each(|index| add_tests(condition.operand(index), stays_if_true, tests, depth + 1))
}

impl Cycle {
    /// The cycle whose first exit is at `site`.
    pub fn find(site: Value) -> Option<Self> {
        site.branch_condition()?;
        let header = straight_way_to(site.block())?[0];
        let [one, other] = header.predecessors()[..] else { return None };
        let round = |latch: Block, entry: Block| Some((straight_way_to(latch).filter(|way| way[0] == header)?, entry));
        let (blocks, entry) = round(one, other).or_else(|| round(other, one))?;
        let is_plain = blocks.iter().chain([&entry]).all(|block| block.terminator().is(Opcode::LLVMBr))
            && !blocks.contains(&entry)
            && blocks[1..].iter().all(|block| block.phis().is_empty());
        if !is_plain {
            return None;
        }
        let mut exits = Vec::new();
        for site in blocks.iter().map(|block| block.terminator()) {
            let Some(condition) = site.branch_condition() else { continue };
            let stays_if_true = blocks.contains(&site.successor(0));
            let mut exit = Exit { site, block: site.successor(stays_if_true.into()), tests: Vec::new() };
            add_tests(condition, stays_if_true, &mut exit.tests, 0)
                .filter(|()| exit.block.predecessors().len() == 1)?;
            exits.push(exit);
        }
        let cycle = Self { blocks, entry, exits };
        (cycle.exits.first()?.site == site && cycle.tests().count() <= MAX_TESTS).then_some(cycle)
    }

    /// Each test, with the number of its exit.
    pub fn tests(&self) -> impl Iterator<Item = (Test, u64)> {
        self.exits.iter().zip(0..).flat_map(|(exit, number)| exit.tests.iter().map(move |&test| (test, number)))
    }

    /// Which of the blocks an instruction is in.
    pub fn position(&self, value: Value) -> Option<usize> {
        value.opcode().and_then(|_| self.blocks.iter().position(|&block| block == value.block()))
    }

    /// A header phi's value from the round before, or else from outside.
    pub fn incoming(&self, phi: Value, from_inside: bool) -> Value {
        let found = phi.incoming().into_iter().find(|(_, from)| self.blocks.contains(from) == from_inside);
        found.map_or(phi, |(value, _)| value)
    }
}
