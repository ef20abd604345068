//! Writes the closed forms of a loop's results: polynomials, and powers of an affine map.

use super::{Detour, Merger};
use crate::llvm::{Builder, IntPredicate, Opcode::*, Value};

/// No loop that goes round more often than this many bits can count will end in time.
const COUNT_BITS: u64 = 32;

/// The value in round `rounds` of the polynomial that has `samples` in rounds 0, 1 and perhaps 2.
pub fn extrapolate(builder: &Builder, samples: &[Value], rounds: Value) -> Value {
    let add_times = |sum, difference, count| {
        let count = builder.resize(count, samples[0].ty().width());
        builder.binary(LLVMAdd, sum, builder.binary(LLVMMul, difference, count))
    };
    let Some(&second) = samples.get(1) else { return samples[0] };
    let step = builder.binary(LLVMSub, second, samples[0]);
    let linear = add_times(samples[0], step, rounds);
    let Some(&third) = samples.get(2) else { return linear };
    let one = rounds.ty().constant(1);
    let pairs = builder.binary(LLVMLShr, builder.binary(LLVMMul, rounds, builder.binary(LLVMSub, rounds, one)), one);
    add_times(linear, builder.binary(LLVMSub, builder.binary(LLVMSub, third, second), step), pairs)
}

/// The sum of the products of two lists, which are not empty.
pub fn dot(builder: &Builder, factors: &[Value], values: impl IntoIterator<Item = Value>) -> Value {
    let products = factors.iter().zip(values).map(|(&factor, value)| builder.binary(LLVMMul, factor, value));
    products.reduce(|sum, product| builder.binary(LLVMAdd, sum, product)).unwrap_or(factors[0])
}

impl Merger<'_> {
    /// Where `rounds` steps of `x → matrix · x + offset` lead from 0. The matrix is given row by row.
    ///
    /// It writes a loop that squares the map for each bit of `rounds`, and applies it if the bit is
    /// set. That loop has no site, and so leaves one term that holds for any number.
    pub(super) fn repeat(&self, detour: &mut Detour, matrix: &[Value], offset: &[Value], rounds: Value) -> Vec<Value> {
        let (builder, size, before) = (&self.builder, offset.len(), detour.blocks[detour.blocks.len() - 1]);
        let [body, after] = [(); 2].map(|()| self.copies.traced.append_block());
        detour.blocks.extend([body, after]);
        builder.jump(body);
        builder.at_end(body);
        let start = |&first: &Value| {
            let phi = builder.phi(first.ty());
            phi.add_incoming(first, before);
            phi
        };
        let origin = vec![offset[0].ty().zero(); size];
        let bit = start(&rounds.ty().zero());
        let [matrix, offset, point] =
            [matrix, offset, &origin].map(|firsts| firsts.iter().map(start).collect::<Vec<_>>());

        let apply = |vector: &[Value]| -> Vec<Value> {
            let products = matrix.chunks(size).map(|row| dot(builder, row, vector.iter().copied()));
            products.zip(&offset).map(|(product, &offset)| builder.binary(LLVMAdd, product, offset)).collect()
        };
        let is_set = builder.resize(builder.binary(LLVMLShr, rounds, bit), 1);
        let moved: Vec<Value> =
            apply(&point).into_iter().zip(&point).map(|(new, &old)| builder.select(is_set, new, old)).collect();
        let column = |index: usize| matrix[index..].iter().copied().step_by(size);
        let squared: Vec<Value> =
            matrix.chunks(size).flat_map(|row| (0..size).map(|index| dot(builder, row, column(index)))).collect();
        let next_bit = builder.binary(LLVMAdd, bit, bit.ty().constant(1));
        for (phis, nexts) in [(&matrix, &squared), (&offset, &apply(&offset)), (&point, &moved)] {
            phis.iter().zip(nexts).for_each(|(phi, &next)| phi.add_incoming(next, body));
        }
        bit.add_incoming(next_bit, body);
        builder.branch(builder.compare(IntPredicate::LLVMIntULT, next_bit, bit.ty().constant(COUNT_BITS)), body, after);
        builder.at_end(after);
        moved
    }
}
