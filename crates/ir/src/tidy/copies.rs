//! Removes copies, and what is computed for nothing.

use crate::{BinaryOp, Function, Instruction, Liveness, Op, Operand, Promises, Register, liveness::Live};

/// How far before a copy the instruction may be that takes over its target.
const MAX_DISTANCE: usize = 64;

/// Within each block, reads the source of a copy in place of its target, while both are unchanged.
pub fn propagate(function: &mut Function) {
    #[derive(Clone, Copy, Default)]
    struct Assignment {
        time: usize,
        source: Option<Operand>,
    }
    let mut last = vec![Assignment::default(); function.registers.len()];
    let mut time = 0;
    for block in &mut function.blocks {
        let start = time;
        let look_through = |operand: &mut Operand, last: &[Assignment]| {
            let Some(copy) = operand.register().map(|register| last[register.index()]) else { return };
            let is_unchanged = |source: &Operand| source.register().is_none_or(|at| last[at.index()].time < copy.time);
            if copy.time > start {
                *operand = copy.source.filter(is_unchanged).unwrap_or(*operand);
            }
        };
        for Instruction { op, .. } in &mut block.instructions {
            time += 1;
            op.change_operands(|operand| look_through(operand, &last));
            let source = if let Op::Copy { a, .. } = op { Some(*a) } else { None };
            op.results().iter().for_each(|result| last[result.index()] = Assignment { time, source });
        }
        block.terminator.operands_mut().iter_mut().for_each(|operand| look_through(operand, &last));
    }
}

/// Drops unread results, and has an instruction assign straight to the register that its result is only copied to.
pub fn sweep(function: &mut Function, liveness: &Liveness) {
    let mut live = Live::new(function);
    for block in &mut function.blocks {
        live.start_at_end(block, liveness);
        let mut earlier = std::mem::take(&mut block.instructions);
        while let Some(mut instruction) = earlier.pop() {
            let is_unread = !instruction.op.results().iter().any(|&result| live.has(result));
            let is_needless = match &mut instruction.op {
                Op::Call(call) if is_unread => {
                    call.results.clear();
                    false
                }
                op if is_unread => only_computes(op),
                Op::Copy { to, a } => {
                    a.register().is_some_and(|from| from == *to || !live.has(from) && retarget(&mut earlier, from, *to))
                }
                _ => false,
            };
            if !is_needless {
                live.step_back(&instruction.op, liveness);
                block.instructions.push(instruction);
            }
        }
        block.instructions.reverse();
    }
}

/// Whether it has no effect and cannot fault.
fn only_computes(op: &Op) -> bool {
    use BinaryOp::*;
    match op {
        Op::Binary { op, promises, .. } => {
            *promises == Promises::default() && !op.is_shift() && !matches!(op, UDiv | SDiv | URem | SRem)
        }
        Op::Copy { .. }
        | Op::Unary { .. }
        | Op::Overflows { .. }
        | Op::Concat { .. }
        | Op::Extract { .. }
        | Op::Select { .. }
        | Op::Freeze { .. }
        | Op::Offset { .. } => true,
        _ => false,
    }
}

/// Renames `from` to `to` since its last assignment in `code`, unless something since then needs the old `to`.
fn retarget(code: &mut [Instruction], from: Register, to: Register) -> bool {
    for index in (code.len().saturating_sub(MAX_DISTANCE)..code.len()).rev() {
        let op = &mut code[index].op;
        if op.results().contains(&to) {
            return false;
        }
        if let Some(result) = op.results_mut().iter_mut().find(|result| **result == from) {
            *result = to;
            for later in &mut code[index + 1..] {
                later
                    .op
                    .change_operands(|operand| *operand = if *operand == from.into() { to.into() } else { *operand });
            }
            return true;
        }
        let mut reads_target = false;
        op.visit_operands(|operand| reads_target |= operand == to.into());
        if reads_target || op.on_unwind().is_some() {
            return false;
        }
    }
    false
}
