//! Terminators, the copies that phis become, and the landing of exceptions.

use super::{Leaves, Lowered, function::Lowering, unsupported};
use crate::llvm::{Block, Opcode, Value};
use rustc_hash::FxHashMap;
use unmaze_ir::{ADDRESS_WIDTH, BinaryOp, BlockId, Op, Operand, Register, Switch, Terminator, Width, names};

pub const SELECTOR_WIDTH: Width = 32;

impl Lowering<'_> {
    pub fn terminate(&mut self, instruction: Value) -> Lowered<()> {
        use Opcode::*;
        let (from, successors) = (instruction.block(), instruction.successors());
        let terminator = match instruction.operation() {
            LLVMRet => Terminator::Return(self.leaves_of_all(&instruction.operands().collect::<Vec<_>>())?.into()),
            LLVMBr => match instruction.branch_condition() {
                Some(test) => {
                    Terminator::Branch(self.scalar(test)?, [0, 1].map(|side| self.edge(from, successors[side])))
                }
                None => Terminator::Jump(self.edge(from, successors[0])),
            },
            LLVMSwitch => self.switch(instruction, &successors)?,
            LLVMIndirectBr => {
                let (value, nowhere) = (self.scalar(instruction.operand(0))?, self.code.add_block());
                let cases = successors.iter().map(|&block| (self.unit.label(block), block)).collect();
                self.choose(from, value, cases, None, nowhere)
            }
            LLVMInvoke | LLVMCallBr => {
                let handler = instruction.is(LLVMInvoke).then(|| self.edge(from, successors[1]));
                let results = self.call(instruction, handler)?;
                self.set(instruction, results);
                Terminator::Jump(self.edge(from, successors[0]))
            }
            LLVMResume => {
                let exception = self.leaves(instruction.operand(0))?;
                self.perform(names::UNWIND, &exception[..exception.len().min(1)]);
                Terminator::Unreachable
            }
            LLVMUnreachable => Terminator::Unreachable,
            _ => return unsupported("exception handling in the style of Windows"),
        };
        self.code.end_block(terminator);
        Ok(())
    }

    /// The block to go to for the edge: its end, or a new one that gives the phis there their values.
    fn edge(&mut self, from: Block, to: Block) -> BlockId {
        let phis = to.phis();
        if phis.is_empty() {
            return self.blocks[&to];
        }
        let edge = self.code.add_block();
        let current = std::mem::replace(&mut self.code.block, edge);
        let outcome = self.assign_phis(from, &phis);
        let is_passable = outcome.is_ok();
        self.end_path_on(outcome);
        if is_passable {
            self.code.end_block(Terminator::Jump(self.blocks[&to]));
        }
        self.code.block = current;
        edge
    }

    fn assign_phis(&mut self, from: Block, phis: &[Value]) -> Lowered<()> {
        let incoming = phis.iter().filter_map(|phi| phi.incoming().into_iter().find(|edge| edge.1 == from));
        let sources = self.leaves_of_all(&incoming.map(|(value, _)| value).collect::<Vec<_>>())?;
        let targets = self.leaves_of_all(phis)?.into_iter().filter_map(Operand::register);
        let mut copies: Vec<(Register, Operand)> = targets.zip(sources).filter(|&(to, a)| a != to.into()).collect();
        // They happen at once, so a source that an earlier one overwrites is saved.
        let positions: FxHashMap<Operand, usize> =
            copies.iter().zip(0..).map(|(copy, at)| (copy.0.into(), at)).collect();
        for (position, (_, source)) in copies.iter_mut().enumerate() {
            if positions.get(source).is_some_and(|&overwritten| overwritten < position) {
                *source = self.code.copy(*source);
            }
        }
        copies.into_iter().for_each(|(to, a)| self.code.push(Op::Copy { to, a }));
        Ok(())
    }

    fn switch(&mut self, switch: Value, successors: &[Block]) -> Lowered<Terminator> {
        let (mut value, mut cases) = (self.scalar(switch.operand(0))?, Vec::new());
        if self.code.width(value) <= 64 {
            cases.extend(switch.cases().into_iter().map(Value::low_bits).zip(successors[1..].iter().copied()));
        } else {
            let wide = std::mem::replace(&mut value, self.code.word(0));
            for ((case, &block), position) in switch.cases().into_iter().zip(&successors[1..]).zip(1..) {
                let (case, number) = (self.scalar(case)?, self.code.word(position));
                let is_case = self.code.binary(BinaryOp::Eq, wide, case);
                value = self.code.select(is_case, number, value);
                cases.push((position, block));
            }
        }
        let otherwise = self.edge(switch.block(), successors[0]);
        Ok(self.choose(switch.block(), value, cases, Some(successors[0]), otherwise))
    }

    /// A switch in which the cases with one destination share a side.
    fn choose(
        &mut self,
        from: Block,
        value: Operand,
        cases: Vec<(u64, Block)>,
        default: Option<Block>,
        otherwise: BlockId,
    ) -> Terminator {
        let mut switch = Switch { value, cases: Vec::new(), targets: vec![otherwise] };
        let mut sides = FxHashMap::default();
        for (case, block) in cases.into_iter().filter(|&(_, block)| Some(block) != default) {
            let side = *sides.entry(block).or_insert_with(|| {
                switch.targets.push(self.edge(from, block));
                switch.targets.len() as u32 - 1
            });
            switch.cases.push((case, side));
        }
        switch.cases.sort_unstable();
        switch.cases.dedup();
        if switch.cases.is_empty() { Terminator::Jump(otherwise) } else { Terminator::Switch(Box::new(switch)) }
    }

    /// A landing pad gives the exception, and the selector of the first clause that takes it.
    pub fn land(&mut self, pad: Value) -> Lowered<Leaves> {
        let exception = self.ask(names::UNWINDING, &[], ADDRESS_WIDTH);
        let (none, mut always_stops) = (self.code.zero(SELECTOR_WIDTH), pad.is_cleanup());
        let mut selector = none;
        for clause in pad.operands() {
            let types = self.leaves(clause)?;
            let mut matched = if clause.ty().is_pointer() { selector } else { none };
            for &ty in &types {
                matched = self.ask(names::CATCHES, &[matched, exception, ty], SELECTOR_WIDTH);
            }
            if clause.ty().is_pointer() {
                (selector, always_stops) = (matched, always_stops || clause.is_zero());
                continue;
            }
            // An exception specification takes what none of its types does, with a negative selector.
            let taken = self.code.binary(BinaryOp::Or, selector, matched);
            let (breaks_it, negative) =
                (self.code.with(BinaryOp::Eq, taken, 0u8), self.code.number(SELECTOR_WIDTH, u32::MAX));
            selector = self.code.select(breaks_it, negative, selector);
        }
        if !always_stops {
            let (stops, sides) = (self.code.with(BinaryOp::Ne, selector, 0u8), [(); 2].map(|()| self.code.add_block()));
            self.code.end_block(Terminator::Branch(stops, sides));
            self.code.block = sides[1];
            self.perform(names::UNWIND, &[exception]);
            self.code.block = sides[0];
        }
        Ok(vec![exception, selector])
    }
}
