//! Writes how often a loop passes a comparison of values that step evenly.

use super::cycles::Test;
use crate::llvm::{Builder, IntPredicate, IntPredicate::*, Opcode::*, Value};

/// The comparison under which the loop goes on.
#[derive(Clone, Copy)]
pub struct Bound(IntPredicate);

impl Bound {
    pub fn of(test: Test) -> Option<Self> {
        let opposites = [
            [LLVMIntEQ, LLVMIntNE],
            [LLVMIntULT, LLVMIntUGE],
            [LLVMIntUGT, LLVMIntULE],
            [LLVMIntSLT, LLVMIntSGE],
            [LLVMIntSGT, LLVMIntSLE],
        ];
        let (all, predicate) = (opposites.as_flattened(), test.comparison.int_predicate());
        let index = all.iter().position(|&known| known == predicate)? ^ usize::from(!test.stays_if_true);
        Some(all[index]).filter(|&predicate| predicate != LLVMIntEQ).map(Self)
    }

    /// How often it holds, as 64 bits, if nothing wraps. Each side is given in rounds 0 and 1, twice
    /// the same if it is fixed. A loop with other tests may step over this one's end, and go on.
    pub fn rounds(self, builder: &Builder, [left, right]: [[Value; 2]; 2], has_others: bool) -> Value {
        let (zero, one) = (left[0].ty().zero(), left[0].ty().constant(1));
        let minus = |a: Value, b: Value| match () {
            _ if a == b => zero,
            _ if b == zero => a,
            _ => builder.binary(LLVMSub, a, b),
        };
        let step = minus(minus(left[1], left[0]), minus(right[1], right[0]));
        let is_falling = builder.compare(LLVMIntSLT, step, zero);
        let along = |from, to| builder.select(is_falling, minus(from, to), minus(to, from));
        let (distance, stride) = (along(left[0], right[0]), builder.freeze(along(zero, step)));
        let stride = builder.select(builder.is_not_zero(stride), stride, one);
        let strides = |length| builder.binary(LLVMUDiv, length, stride);
        if self.0 == LLVMIntNE {
            let count = builder.resize(strides(distance), 64);
            let is_missed = || builder.is_not_zero(builder.binary(LLVMURem, distance, stride));
            return if has_others { builder.select(is_missed(), count.ty().all_ones(), count) } else { count };
        }
        let is_strict = matches!(self.0, LLVMIntULT | LLVMIntUGT | LLVMIntSLT | LLVMIntSGT);
        let count = builder.binary(LLVMAdd, strides(if is_strict { minus(distance, one) } else { distance }), one);
        builder.resize(builder.select(builder.compare(self.0, left[0], right[0]), count, zero), 64)
    }
}
