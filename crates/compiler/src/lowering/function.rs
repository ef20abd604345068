//! Walks a function, and keeps the operands that stand for each of its values.

use super::{Leaves, Lowered, Unsupported, code::Code, unit::Unit, unsupported};
use crate::llvm::{self, Block, Opcode, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use unmaze_ir::{BlockId, Function, Op, Operand, Register, Width, names};

pub struct Lowering<'a> {
    pub unit: &'a mut Unit,
    pub code: Code,
    pub source: llvm::Function,
    /// A value that only renames or rearranges others shares their operands. No phi can be assigned again between
    /// the definition of such a value and its use, since the phi dominates the one, and that the other.
    pub values: FxHashMap<Value, Leaves>,
    /// The registers of each `alloca` that needs no memory.
    pub variables: FxHashMap<Value, Vec<Register>>,
    pub blocks: FxHashMap<Block, BlockId>,
    pub calls_setjmp: bool,
}

pub fn lower(unit: &mut Unit, source: llvm::Function) -> Lowered<Function> {
    let mut code = Code::default();
    code.place = unit.place_of(source);
    (code.function.place, code.function.is_optimised) = (code.place, !source.has_attribute("optnone"));
    let order = in_flow_order(source);
    let blocks = order.iter().map(|&block| (block, code.add_block())).collect();
    let (values, variables) = Default::default();
    let mut lowering = Lowering { unit, code, source, values, variables, blocks, calls_setjmp: false };
    lowering.receive_parameters()?;
    for phi in order.iter().flat_map(|block| block.phis()) {
        lowering.give_registers(phi)?;
    }
    for block in order {
        lowering.code.block = lowering.blocks[&block];
        block.instructions().into_iter().for_each(|instruction| lowering.instruction(instruction));
    }
    let mut function = lowering.code.function;
    unmaze_ir::tidy(&mut function, lowering.calls_setjmp);
    Ok(function)
}

/// The blocks that can be reached, each after one of its predecessors, and so after all that dominate it.
fn in_flow_order(function: llvm::Function) -> Vec<Block> {
    let mut order = vec![function.entry()];
    let (mut seen, mut done) = (FxHashSet::from_iter([function.entry()]), 0);
    while let Some(block) = order.get(done) {
        let successors = block.terminator().successors();
        order.extend(successors.into_iter().filter(|&next| seen.insert(next)));
        done += 1;
    }
    order
}

impl Lowering<'_> {
    fn receive_parameters(&mut self) -> Lowered<()> {
        let parameters = self.source.parameters();
        parameters.iter().try_for_each(|&parameter| self.give_registers(parameter))?;
        self.code.function.parameters = self.code.function.registers.len() as u32;
        for (index, parameter) in parameters.into_iter().enumerate() {
            if let Some(structure) = self.source.by_value_parameter(index) {
                let bytes = self.unit.source.size_of(structure);
                let (own, given, size) = (self.code.allocate(bytes), self.scalar(parameter)?, self.code.word(bytes));
                self.perform(names::COPY, &[own, given, size]);
                self.values.insert(parameter, vec![own]);
            }
        }
        Ok(())
    }

    pub fn widths(&mut self, ty: Type) -> Lowered<Vec<Width>> {
        Ok(self.unit.leaves(ty)?.iter().map(|leaf| leaf.width as Width).collect())
    }

    /// Of a scalar, or of a vector's lanes.
    pub fn lane_width(&self, ty: Type) -> Width {
        self.unit.source.bits_of(ty.scalar()) as Width
    }

    pub fn registers_for(&mut self, ty: Type) -> Lowered<Vec<Register>> {
        Ok(self.widths(ty)?.into_iter().map(|width| self.code.register(width)).collect())
    }

    fn give_registers(&mut self, value: Value) -> Lowered<()> {
        let registers = self.registers_for(value.ty())?;
        self.values.insert(value, registers.into_iter().map(Operand::from).collect());
        Ok(())
    }

    pub fn leaves(&mut self, value: Value) -> Lowered<Leaves> {
        if let Some(known) = self.values.get(&value) {
            return Ok(known.clone());
        }
        let (ty, widths) = (value.ty(), self.widths(value.ty())?);
        if !value.is_constant() || value.is_undefined() || widths.is_empty() {
            // No path gets past an instruction that has left no value.
            return Ok(widths.into_iter().map(|width| self.code.undefined(width)).collect());
        }
        if let Some(constant) = self.unit.fold(value) {
            return Ok(vec![self.code.constant(constant)]);
        }
        if value.is_constant_expression() {
            return self.compute(value);
        }
        let members: Option<Vec<_>> = (0..ty.members() as u32).map(|index| value.constant_member(index)).collect();
        match members.filter(|members| !members.is_empty()) {
            Some(members) => self.leaves_of_all(&members),
            None => unsupported("a special kind of constant"),
        }
    }

    pub fn leaves_of_all(&mut self, values: &[Value]) -> Lowered<Leaves> {
        Ok(values.iter().map(|&value| self.leaves(value)).collect::<Lowered<Vec<_>>>()?.concat())
    }

    pub fn scalar(&mut self, value: Value) -> Lowered<Operand> {
        match self.leaves(value)?[..] {
            [one] => Ok(one),
            _ => unsupported("a vector in place of a scalar"),
        }
    }

    /// Computes each lane from the same lane of each value. A scalar goes with every lane.
    pub fn each_lane<const N: usize>(
        &mut self,
        values: [Value; N],
        mut compute: impl FnMut(&mut Self, [Operand; N]) -> Operand,
    ) -> Lowered<Leaves> {
        let all = values.iter().map(|&value| self.leaves(value)).collect::<Lowered<Vec<_>>>()?;
        let lanes = all.iter().map(Vec::len).max().filter(|_| !all.iter().any(Vec::is_empty)).unwrap_or(0);
        Ok((0..lanes)
            .map(|lane| compute(self, std::array::from_fn(|which| all[which][lane % all[which].len()])))
            .collect())
    }

    fn instruction(&mut self, instruction: Value) {
        let place = instruction.debug_location().map(|location| self.unit.place(location));
        self.code.place = place.unwrap_or(self.code.function.place);
        let outcome = match instruction.operation() {
            Opcode::LLVMPHI => return,
            _ if instruction == instruction.block().terminator() => self.terminate(instruction),
            _ => self.compute(instruction).map(|leaves| self.set(instruction, leaves)),
        };
        self.end_path_on(outcome);
    }

    pub fn set(&mut self, instruction: Value, leaves: Leaves) {
        if !leaves.is_empty() {
            self.values.insert(instruction, leaves);
        }
    }

    pub fn end_path_on(&mut self, outcome: Lowered<()>) {
        if let Err(Unsupported(what)) = outcome {
            self.code.push(Op::Unsupported(self.unit.text(&what)));
        }
    }

    /// An instruction that is no terminator, or a constant expression.
    fn compute(&mut self, value: Value) -> Lowered<Leaves> {
        use Opcode::*;
        match value.operation() {
            LLVMCall => self.call(value, None),
            LLVMLandingPad => self.land(value),
            LLVMAlloca => self.allocate(value),
            LLVMLoad => self.load(value),
            LLVMStore => self.store(value).map(|()| Vec::new()),
            LLVMGetElementPtr => self.address(value),
            LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence => self.atomic(value),
            LLVMBitCast | LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector | LLVMExtractValue
            | LLVMInsertValue => self.rearrange(value),
            LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFRem | LLVMFNeg | LLVMFCmp | LLVMFPExt | LLVMFPTrunc
            | LLVMFPToSI | LLVMFPToUI | LLVMSIToFP | LLVMUIToFP => self.float_instruction(value),
            _ => self.integer_instruction(value),
        }
    }
}
