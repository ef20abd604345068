//! Gives closed forms to the results of a loop whose variables only step.
//!
//! Each result is shown to be a polynomial of degree two at most in the number of rounds. Copies
//! of the first rounds then give its differences, and the exit's comparison gives the number.

use super::{
    Merger,
    speculation::{Cell, Speculation, stored_cells},
};
use crate::llvm::{Block, Builder, IntPredicate, Opcode, Value};
use rustc_hash::FxHashMap;
use unmaze_abi::table::Merged;

const MAX_BLOCKS: usize = 6;
const MAX_INSTRUCTIONS: usize = 40;
const MAX_VARIABLES: usize = 6;

/// A cycle with one way in and one way out.
struct Cycle {
    /// From the one that is entered.
    blocks: Vec<Block>,
    entry: Block,
    exit: Block,
    /// Whether the site's condition is true to go round again.
    stays_if_true: bool,
}

fn find(site: Value) -> Option<Cycle> {
    site.branch_condition()?;
    let walk = |side: u32| {
        let mut blocks = vec![site.successor(side)];
        while let Some(&last) = blocks.last().filter(|&&last| last != site.block()) {
            let &[next] = &last.terminator().successors()[..] else { return None };
            blocks.push(Some(next).filter(|_| blocks.len() < MAX_BLOCKS && last.terminator().is(Opcode::LLVMBr))?);
        }
        Some((blocks, side))
    };
    let (mut blocks, side) = walk(0).or_else(|| walk(1))?;
    let outside = |block: Block| {
        block.predecessors().into_iter().filter(|from| !blocks.contains(from)).map(move |from| (from, block))
    };
    let &[(entry, header)] = &blocks.iter().flat_map(|&block| outside(block)).collect::<Vec<_>>()[..] else {
        return None;
    };
    let first = blocks.iter().position(|&block| block == header)?;
    blocks.rotate_left(first);
    let exit = site.successor(1 - side);
    let is_plain = entry.terminator().is(Opcode::LLVMBr)
        && exit.predecessors().len() == 1
        && blocks[1..].iter().all(|block| block.phis().is_empty());
    is_plain.then_some(Cycle { blocks, entry, exit, stays_if_true: side == 0 })
}

/// How a value depends on the variables at the start of a round, as bits by variable: linearly on
/// those that it `reads`, and with a factor of exactly one on those that it `keeps`.
#[derive(Clone, Copy, Default)]
struct Linear {
    reads: u32,
    keeps: u32,
}

/// What one round does. A value with no form is not linear.
struct Round<'a> {
    cycle: &'a Cycle,
    forms: FxHashMap<Value, Linear>,
    /// Each variable's value for the next round: the phis', and then the cells'.
    next: Vec<Option<Linear>>,
    /// The cells where the loop can be left.
    at_exit: Vec<Option<Linear>>,
}

impl Round<'_> {
    fn form(&self, value: Value) -> Option<Linear> {
        let is_inside = value.opcode().is_some() && self.cycle.blocks.contains(&value.block());
        if is_inside { self.forms.get(&value).copied() } else { Some(Linear::default()) }
    }

    fn form_of_pure(&self, instruction: Value) -> Option<Linear> {
        use Opcode::*;
        let forms: Vec<Linear> = instruction.operands().map(|operand| self.form(operand)).collect::<Option<_>>()?;
        let reads = forms.iter().fold(0, |all, form| all | form.reads);
        let keeps = match (instruction.opcode()?, &forms[..]) {
            _ if reads == 0 => 0,
            (LLVMAdd, [a, b]) => a.keeps & !b.reads | b.keeps & !a.reads,
            (LLVMSub, [a, b]) => a.keeps & !b.reads,
            (LLVMGetElementPtr, [a, b]) if b.reads == 0 => a.keeps,
            (LLVMMul, [a, b]) if a.reads == 0 || b.reads == 0 => 0,
            (LLVMShl, [_, b]) if b.reads == 0 => 0,
            (LLVMTrunc, _) => 0,
            _ => return None,
        };
        Some(Linear { reads, keeps })
    }

    /// The degree of a value in the number of rounds, unless it is above `most`.
    fn degree(&self, form: Linear, most: u32) -> Option<u32> {
        let of_variable = |index: usize| {
            let next = self.next[index].filter(|next| next.keeps >> index & 1 != 0)?;
            Some(1 + self.degree(Linear { reads: next.reads & !(1 << index), keeps: 0 }, most.checked_sub(1)?)?)
        };
        (0..self.next.len())
            .filter(|index| form.reads >> index & 1 != 0)
            .map(of_variable)
            .try_fold(0, |highest, degree| Some(highest.max(degree?)))
    }
}

impl Merger<'_> {
    fn study<'a>(&self, site: Value, cycle: &'a Cycle, phis: &[Value], cells: &[Cell]) -> Round<'a> {
        let variable = |index: usize| Linear { reads: 1 << index, keeps: 1 << index };
        let forms = phis.iter().enumerate().map(|(index, &phi)| (phi, variable(index))).collect();
        let mut round = Round { cycle, forms, next: Vec::new(), at_exit: Vec::new() };
        let mut contents: Vec<Option<Linear>> =
            (0..cells.len()).map(|index| Some(variable(phis.len() + index))).collect();
        for &block in &cycle.blocks {
            for instruction in self.body_of(block) {
                let cell = Cell::of(instruction);
                let form = match cells.iter().position(|&known| Some(known) == cell) {
                    Some(index) if instruction.is(Opcode::LLVMStore) => {
                        contents[index] = round.form(instruction.operand(0));
                        None
                    }
                    Some(index) => contents[index],
                    None if cell.is_some() => Some(Linear::default()),
                    None => round.form_of_pure(instruction),
                };
                round.forms.extend(form.map(|form| (instruction, form)));
            }
            if block == site.block() {
                round.at_exit = contents.clone();
            }
        }
        round.next = phis.iter().map(|&phi| round.form(incoming(phi, cycle, true))).chain(contents).collect();
        round
    }

    pub(super) fn merge_loop(&mut self, site: Value) -> Option<Merged> {
        let cycle = find(site)?;
        let test = site.branch_condition().filter(|test| test.is(Opcode::LLVMICmp))?;
        let (phis, body) =
            (cycle.blocks[0].phis(), cycle.blocks.iter().flat_map(|&block| self.body_of(block)).collect::<Vec<_>>());
        let surely_run = cycle.blocks.iter().take_while(|&&block| block != site.block()).copied().chain([site.block()]);
        let proven: Vec<Value> = surely_run.flat_map(|block| self.body_of(block)).collect();
        let cells = stored_cells(self.module, &cycle.blocks, &body, &proven)?;
        if body.len() > MAX_INSTRUCTIONS || phis.len() + cells.len() > MAX_VARIABLES {
            return None;
        }
        let round = self.study(site, &cycle, &phis, &cells);
        let is_outside = |user: Value| !cycle.blocks.contains(&user.block());
        let results: Vec<Value> =
            phis.iter().chain(&body).copied().filter(|value| value.users().any(is_outside)).collect();
        let types = results
            .iter()
            .map(|result| result.ty())
            .chain(cells.iter().map(|cell| cell.ty))
            .chain([test.operand(0).ty()]);
        let are_whole = { types }.all(|ty| ty.is_integer() && ty.width() <= 64 || ty.is_flat_pointer());
        let forms = results.iter().map(|&result| round.form(result)).chain(round.at_exit.iter().copied());
        let degree = forms
            .map(|form| round.degree(form?, 2))
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .max()
            .filter(|_| are_whole)?;
        let sides = [0, 1].map(|side| round.degree(round.form(test.operand(side))?, 1));
        let moving = u32::from(sides == [Some(0), Some(1)]);
        if sides[moving as usize] != Some(1) || sides[1 - moving as usize] != Some(0) {
            return None;
        }
        let bound = Bound::of(test.int_predicate(), cycle.stays_if_true, moving == 1)?;

        let entering = cycle.entry.terminator().successors().iter().position(|&to| to == cycle.blocks[0])?;
        let detour = self.open_detour(site, cycle.entry.terminator().split_edge(entering as u32).terminator(), None);
        let mut copy = Speculation::new(&self.builder, &cells);
        // For each of the first rounds: the two sides of the test, the results and the cells.
        let mut samples: Vec<Vec<Value>> = Vec::new();
        for number in 0..=degree.max(1) {
            let starts: Vec<Value> = phis.iter().map(|&phi| copy.value(incoming(phi, &cycle, number > 0))).collect();
            phis.iter().zip(starts).for_each(|(&phi, start)| copy.define(phi, start));
            for &block in &cycle.blocks {
                self.body_of(block).into_iter().for_each(|instruction| copy.run(instruction, None));
                if block == site.block() {
                    let values =
                        [test.operand(moving), test.operand(1 - moving)].into_iter().chain(results.iter().copied());
                    let values = values.map(|value| copy.value(value)).chain(copy.contents.iter().copied());
                    samples.push(values.map(|value| self.builder.bits(value)).collect());
                }
            }
        }
        let rounds = bound.rounds(&self.builder, [samples[0][0], samples[1][0]], samples[0][1]);
        let types = results.iter().map(|result| result.ty()).chain(cells.iter().map(|cell| cell.ty));
        let closed = types.enumerate().map(|(index, ty)| {
            let bits =
                extrapolate(&self.builder, &samples.iter().map(|sample| sample[2 + index]).collect::<Vec<_>>(), rounds);
            if ty.is_pointer() { self.builder.cast(Opcode::LLVMIntToPtr, bits, ty) } else { bits }
        });
        let closed = self.close_detour(&detour, &closed.collect::<Vec<_>>());

        // A phi at the exit has one edge, and would come before the new labels.
        for phi in cycle.exit.phis() {
            phi.replace_with(phi.operand(0));
            phi.erase();
        }
        let next = cycle.exit.start();
        results
            .iter()
            .zip(&closed)
            .for_each(|(&result, &merged)| self.relabel_value(&detour, next, (result, merged), is_outside));
        cells
            .iter()
            .zip(&closed[results.len()..])
            .for_each(|(cell, &merged)| self.relabel_cell(&detour, next, cell, merged));
        self.merges.released.insert(site, detour.is_taken);
        Some(Merged::Loop { values: results.len() as u32, stores: cells.len() as u32 })
    }
}

/// A header phi's value from the round before, or else from outside.
fn incoming(phi: Value, cycle: &Cycle, from_inside: bool) -> Value {
    phi.incoming()
        .into_iter()
        .find(|(_, from)| cycle.blocks.contains(from) == from_inside)
        .map_or(phi, |(value, _)| value)
}

/// The comparison of the moving side with the fixed one, under which the loop goes on.
struct Bound(IntPredicate);

impl Bound {
    fn of(predicate: IntPredicate, stays_if_true: bool, is_swapped: bool) -> Option<Self> {
        use IntPredicate::*;
        // In each row, the next is the negation, and the one after that has the sides swapped.
        let rows = [
            [LLVMIntEQ, LLVMIntNE, LLVMIntEQ, LLVMIntNE],
            [LLVMIntULT, LLVMIntUGE, LLVMIntUGT, LLVMIntULE],
            [LLVMIntSLT, LLVMIntSGE, LLVMIntSGT, LLVMIntSLE],
        ];
        let change = usize::from(!stays_if_true) | usize::from(is_swapped) << 1;
        let found = rows.iter().find_map(|row| Some(row[row.iter().position(|&known| known == predicate)? ^ change]));
        found.filter(|&predicate| predicate != LLVMIntEQ).map(Self)
    }

    /// How often the loop goes on, as 64 bits, if the moving side starts with these two values and does not wrap.
    fn rounds(&self, builder: &Builder, [first, second]: [Value; 2], limit: Value) -> Value {
        use {IntPredicate::*, Opcode::*};
        let (zero, one) = (first.ty().zero(), first.ty().constant(1));
        let step = builder.binary(LLVMSub, second, first);
        let is_falling = builder.compare(LLVMIntSLT, step, zero);
        let along =
            |from, to| builder.select(is_falling, builder.binary(LLVMSub, from, to), builder.binary(LLVMSub, to, from));
        let (distance, stride) = (along(first, limit), builder.freeze(along(first, second)));
        let strides =
            |length| builder.binary(LLVMUDiv, length, builder.select(builder.is_not_zero(stride), stride, one));
        if self.0 == LLVMIntNE {
            return builder.resize(strides(distance), 64);
        }
        let is_strict = matches!(self.0, LLVMIntULT | LLVMIntUGT | LLVMIntSLT | LLVMIntSGT);
        let count = builder.binary(
            LLVMAdd,
            strides(if is_strict { builder.binary(LLVMSub, distance, one) } else { distance }),
            one,
        );
        builder.resize(builder.select(builder.compare(self.0, first, limit), count, zero), 64)
    }
}

/// The value in round `rounds` of the polynomial that has `samples` in rounds 0, 1 and perhaps 2.
fn extrapolate(builder: &Builder, samples: &[Value], rounds: Value) -> Value {
    use Opcode::*;
    let add_times = |sum, difference, count| {
        builder.binary(
            LLVMAdd,
            sum,
            builder.binary(LLVMMul, difference, builder.resize(count, samples[0].ty().width())),
        )
    };
    let step = builder.binary(LLVMSub, samples[1], samples[0]);
    let linear = add_times(samples[0], step, rounds);
    let Some(&third) = samples.get(2) else { return linear };
    let one = rounds.ty().constant(1);
    let pairs = builder.binary(LLVMLShr, builder.binary(LLVMMul, rounds, builder.binary(LLVMSub, rounds, one)), one);
    add_times(linear, builder.binary(LLVMSub, builder.binary(LLVMSub, third, samples[1]), step), pairs)
}
