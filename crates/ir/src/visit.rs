//! What instructions read, assign and refer to.

use crate::{Block, BlockId, Constant, Definition, Op, Operand, Register, SymbolId, Terminator};

/// The body of a visitor of an instruction's operands, for shared and for exclusive references.
macro_rules! each_operand {
    ($op:expr, $visit:ident, $($mut:tt)?) => {
        match $op {
            Op::Copy { a, .. }
            | Op::Unary { a, .. }
            | Op::Extract { a, .. }
            | Op::Freeze { a, .. }
            | Op::Allocate { size: a, .. }
            | Op::Load { address: a, .. } => $visit(a),
            Op::Binary { a, b, .. }
            | Op::Overflows { a, b, .. }
            | Op::Concat { high: a, low: b, .. }
            | Op::Offset { base: a, index: b, .. }
            | Op::Store { address: a, value: b, .. }
            | Op::Update { address: a, value: b, .. } => [a, b].into_iter().for_each($visit),
            Op::Select { condition: a, then: b, otherwise: c, .. }
            | Op::Exchange { address: a, expected: b, value: c, .. } => [a, b, c].into_iter().for_each($visit),
            Op::Call(call) => {
                let crate::Call { callee, arguments, variadic, .. } = &$($mut)? **call;
                [callee].into_iter().chain(arguments).chain(variadic).for_each($visit);
            }
            Op::Fence(_) | Op::Unsupported(_) => {}
        }
    };
}

/// The same for its results.
macro_rules! results {
    ($op:expr, $one:path, $($mut:tt)?) => {
        match $op {
            Op::Copy { to, .. }
            | Op::Unary { to, .. }
            | Op::Binary { to, .. }
            | Op::Overflows { to, .. }
            | Op::Concat { to, .. }
            | Op::Extract { to, .. }
            | Op::Select { to, .. }
            | Op::Freeze { to, .. }
            | Op::Offset { to, .. }
            | Op::Allocate { to, .. }
            | Op::Load { to, .. }
            | Op::Update { to, .. }
            | Op::Exchange { to, .. } => $one(to),
            Op::Call(call) => &$($mut)? call.results[..],
            Op::Store { .. } | Op::Fence(_) | Op::Unsupported(_) => &$($mut)? [],
        }
    };
}

impl Op {
    pub fn visit_operands(&self, mut visit: impl FnMut(Operand)) {
        let mut visit = |operand: &Operand| visit(*operand);
        each_operand!(self, visit,)
    }

    pub fn change_operands(&mut self, mut change: impl FnMut(&mut Operand)) {
        each_operand!(self, change, mut)
    }

    pub fn results(&self) -> &[Register] {
        results!(self, std::slice::from_ref,)
    }

    pub fn results_mut(&mut self) -> &mut [Register] {
        results!(self, std::slice::from_mut, mut)
    }

    pub fn on_unwind(&self) -> Option<BlockId> {
        match self {
            Self::Call(call) => call.on_unwind,
            _ => None,
        }
    }
}

impl Terminator {
    pub fn operands(&self) -> &[Operand] {
        match self {
            Self::Branch(condition, _) => std::slice::from_ref(condition),
            Self::Switch(switch) => std::slice::from_ref(&switch.value),
            Self::Return(values) => values,
            Self::Jump(_) | Self::Unreachable => &[],
        }
    }

    pub fn operands_mut(&mut self) -> &mut [Operand] {
        match self {
            Self::Branch(condition, _) => std::slice::from_mut(condition),
            Self::Switch(switch) => std::slice::from_mut(&mut switch.value),
            Self::Return(values) => values,
            Self::Jump(_) | Self::Unreachable => &mut [],
        }
    }

    pub fn targets_mut(&mut self) -> &mut [BlockId] {
        match self {
            Self::Jump(target) => std::slice::from_mut(target),
            Self::Branch(_, targets) => targets,
            Self::Switch(switch) => &mut switch.targets,
            Self::Return(_) | Self::Unreachable => &mut [],
        }
    }
}

impl Block {
    /// The targets of its terminator, and then the blocks that its calls unwind to.
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        let handlers = self.instructions.iter().filter_map(|instruction| instruction.op.on_unwind());
        self.terminator.targets().iter().copied().chain(handlers)
    }

    pub fn change_operands(&mut self, mut change: impl FnMut(&mut Operand)) {
        self.instructions.iter_mut().for_each(|instruction| instruction.op.change_operands(&mut change));
        self.terminator.operands_mut().iter_mut().for_each(change);
    }
}

impl Definition {
    /// Visits each symbol whose address it holds.
    pub fn visit_symbols(&self, mut visit: impl FnMut(SymbolId)) {
        match self {
            Self::Function(function) => {
                for constant in &function.constants {
                    if let Constant::Address(symbol, _) = constant {
                        visit(*symbol);
                    }
                }
            }
            Self::Variable(variable) => variable.relocations.iter().for_each(|relocation| visit(relocation.symbol)),
            Self::Alias(symbol, _) => visit(*symbol),
            Self::Missing | Self::Unsupported(_) => {}
        }
    }

    /// Lets `change` rewrite each address that it holds, as a symbol and an offset.
    pub fn change_addresses(&mut self, mut change: impl FnMut(&mut SymbolId, &mut u64)) {
        match self {
            Self::Function(function) => {
                for constant in &mut function.constants {
                    if let Constant::Address(symbol, offset) = constant {
                        change(symbol, offset);
                    }
                }
            }
            Self::Variable(variable) => {
                variable.relocations.iter_mut().for_each(|each| change(&mut each.symbol, &mut each.offset));
            }
            Self::Alias(symbol, offset) => change(symbol, offset),
            Self::Missing | Self::Unsupported(_) => {}
        }
    }
}
