//! Numbers the registers and the constants of a function anew, with as few as will do.

use crate::{BlockId, Function, Liveness, Op, Operand, Register, Width};
use rustc_hash::FxHashMap;
use std::{cmp::Reverse, collections::BinaryHeap};

/// The first and the last moment at which a register holds a value, with the blocks laid end to end.
type Span = (usize, usize);

fn spans(function: &Function, liveness: &Liveness) -> Vec<Option<Span>> {
    let mut spans = vec![None; function.registers.len()];
    let mut touch = |operand: Operand, time: usize| {
        if let Some(register) = operand.register() {
            spans[register.index()].get_or_insert((time, time)).1 = time;
        }
    };
    (0..function.parameters).for_each(|parameter| touch(Register(parameter).into(), 0));
    let mut time = 0;
    for (block, id) in function.blocks.iter().zip(0..) {
        time += 1;
        liveness.at_start(BlockId(id)).iter().for_each(|&register| touch(register.into(), time));
        for instruction in &block.instructions {
            instruction.op.visit_operands(|operand| touch(operand, time));
            time += 1;
            instruction.op.results().iter().for_each(|&result| touch(result.into(), time));
            time += 1;
        }
        block.terminator.operands().iter().for_each(|&operand| touch(operand, time));
        block.successors().flat_map(|next| liveness.at_start(next)).for_each(|&register| touch(register.into(), time));
    }
    spans
}

/// Lets registers of one width share a number if their spans do not meet.
pub fn recycle_registers(function: &mut Function, liveness: &Liveness) {
    let spans = spans(function, liveness).into_iter().enumerate();
    let mut waiting: Vec<_> = spans.filter_map(|(old, span)| span.map(|(start, end)| (start, old, end))).collect();
    waiting.sort_unstable();

    let (mut renamed, mut widths) = (vec![Register(0); function.registers.len()], Vec::<Width>::new());
    let mut busy = BinaryHeap::<Reverse<(usize, Register)>>::new();
    let mut free = FxHashMap::<Width, Vec<Register>>::default();
    let sources = first_copy_sources(function);
    for (start, old, end) in waiting {
        while let Some(&Reverse((until, register))) = busy.peek()
            && until < start
        {
            busy.pop();
            free.entry(widths[register.index()]).or_default().push(register);
        }
        let width = function.registers[old];
        let candidates = free.entry(width).or_default();
        // In its source's register, a copy is no work.
        let preferred =
            sources[old].and_then(|from| candidates.iter().rposition(|&each| each == renamed[from.index()]));
        renamed[old] =
            preferred.map(|found| candidates.remove(found)).or_else(|| candidates.pop()).unwrap_or_else(|| {
                widths.push(width);
                Register(widths.len() as u32 - 1)
            });
        busy.push(Reverse((end, renamed[old])));
    }

    function.registers = widths;
    for block in &mut function.blocks {
        block.change_operands(|operand| {
            *operand = operand.register().map_or(*operand, |old| renamed[old.index()].into())
        });
        block.instructions.retain_mut(|instruction| {
            instruction.op.results_mut().iter_mut().for_each(|result| *result = renamed[result.index()]);
            !matches!(instruction.op, Op::Copy { to, a } if a == to.into())
        });
    }
}

fn first_copy_sources(function: &Function) -> Vec<Option<Register>> {
    let mut sources = vec![None; function.registers.len()];
    for instruction in function.blocks.iter().flat_map(|block| &block.instructions) {
        if let Op::Copy { to, a } = instruction.op {
            sources[to.index()] = sources[to.index()].or(a.register());
        }
    }
    sources
}

/// Keeps the constants that are read, in the order of their first use.
pub fn compact_constants(function: &mut Function) {
    let old = std::mem::take(&mut function.constants);
    let mut renamed = vec![None; old.len()];
    for block in &mut function.blocks {
        block.change_operands(|operand| {
            if operand.register().is_none() {
                let index = operand.index();
                *operand = *renamed[index].get_or_insert_with(|| {
                    function.constants.push(old[index].clone());
                    Operand::constant(function.constants.len() - 1)
                });
            }
        });
    }
}
