//! Which registers may still be read where a block starts.

use crate::{Block, BlockId, Function, Op, Register};

/// A set of registers, in ascending order. Few are live at once, however many a function has.
pub type RegisterSet = Vec<Register>;

/// It knows nothing of `longjmp`, which can bring any register of a function that calls `setjmp` back to life.
pub struct Liveness {
    at_start: Vec<RegisterSet>,
}

impl Liveness {
    pub fn of(function: &Function) -> Self {
        let blocks = &function.blocks;
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            block.successors().for_each(|next| predecessors[next.index()].push(index));
        }
        let mut liveness = Self { at_start: vec![Vec::new(); blocks.len()] };
        let mut live = Live::new(function);
        let mut is_stale = vec![true; blocks.len()];
        // Blocks are mostly in the order of the flow, so each sweep from the end settles one level of loops.
        while is_stale.contains(&true) {
            for (index, block) in blocks.iter().enumerate().rev() {
                if !std::mem::take(&mut is_stale[index]) {
                    continue;
                }
                live.start_at_end(block, &liveness);
                block.instructions.iter().rev().for_each(|instruction| live.step_back(&instruction.op, &liveness));
                let found = live.take();
                // The sets only grow.
                if found.len() != liveness.at_start[index].len() {
                    liveness.at_start[index] = found;
                    predecessors[index].iter().for_each(|&earlier| is_stale[earlier] = true);
                }
            }
        }
        liveness
    }

    /// Those that may still be read before instruction `at` of a block.
    pub fn before(&self, function: &Function, block: BlockId, at: usize) -> RegisterSet {
        let (block, mut live) = (function.block(block), Live::new(function));
        live.start_at_end(block, self);
        block.instructions[at..].iter().rev().for_each(|instruction| live.step_back(&instruction.op, self));
        live.take()
    }

    pub fn at_start(&self, block: BlockId) -> &[Register] {
        &self.at_start[block.index()]
    }
}

/// The live registers during a walk back through a block.
pub(crate) struct Live {
    is_live: Vec<bool>,
    /// All that have been live in this block.
    seen: Vec<Register>,
}

impl Live {
    pub fn new(function: &Function) -> Self {
        Self { is_live: vec![false; function.registers.len()], seen: Vec::new() }
    }

    pub fn has(&self, register: Register) -> bool {
        self.is_live[register.index()]
    }

    fn add(&mut self, register: Register) {
        if !std::mem::replace(&mut self.is_live[register.index()], true) {
            self.seen.push(register);
        }
    }

    /// Starts again, just before the terminator of `block`.
    pub fn start_at_end(&mut self, block: &Block, liveness: &Liveness) {
        self.seen.drain(..).for_each(|register| self.is_live[register.index()] = false);
        let later = block.terminator.targets().iter().flat_map(|&next| liveness.at_start(next)).copied();
        let read = block.terminator.operands().iter().filter_map(|operand| operand.register());
        later.chain(read).for_each(|register| self.add(register));
    }

    pub fn step_back(&mut self, op: &Op, liveness: &Liveness) {
        op.results().iter().for_each(|result| self.is_live[result.index()] = false);
        op.visit_operands(|operand| operand.register().into_iter().for_each(|register| self.add(register)));
        if let Some(handler) = op.on_unwind() {
            liveness.at_start(handler).iter().for_each(|&register| self.add(register));
        }
    }

    fn take(&mut self) -> RegisterSet {
        let is_live = &mut self.is_live;
        let mut set: Vec<_> = self.seen.drain(..).filter(|each| std::mem::take(&mut is_live[each.index()])).collect();
        set.sort_unstable();
        set
    }
}
