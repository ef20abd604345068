//! Instructions that only move the scalars and bits of vectors and aggregates about.

use super::{Leaves, Lowered, function::Lowering};
use crate::llvm::{Opcode, Value};
use unmaze_ir::{BinaryOp, Operand, Width};

impl Lowering<'_> {
    pub fn rearrange(&mut self, value: Value) -> Lowered<Leaves> {
        let (whole, widths) = (value.operand(0), self.widths(value.ty())?);
        let mut leaves = self.leaves(whole)?;
        Ok(match value.operation() {
            Opcode::LLVMExtractValue => leaves[self.unit.layouts.within(whole.ty(), &value.indices())].to_vec(),
            Opcode::LLVMInsertValue => {
                leaves.splice(self.unit.layouts.within(whole.ty(), &value.indices()), self.leaves(value.operand(1))?);
                leaves
            }
            Opcode::LLVMExtractElement => {
                let index = self.scalar(value.operand(1))?;
                vec![self.lane_at(&leaves, index)]
            }
            Opcode::LLVMInsertElement => {
                let (new, index) = (self.scalar(value.operand(1))?, self.scalar(value.operand(2))?);
                leaves.into_iter().zip(0..).map(|(old, lane)| self.where_index_is(index, lane, new, old)).collect()
            }
            Opcode::LLVMShuffleVector => {
                leaves.extend(self.leaves(value.operand(1))?);
                let undefined = self.code.undefined(widths[0]);
                value.shuffle_mask().map(|lane| lane.map_or(undefined, |lane| leaves[lane])).collect()
            }
            _ => self.regroup(&leaves, &widths),
        })
    }

    pub fn lane_at(&mut self, lanes: &[Operand], index: Operand) -> Operand {
        let beyond = self.code.undefined(self.code.width(lanes[0]));
        lanes.iter().zip(0..).fold(beyond, |other, (&value, lane)| self.where_index_is(index, lane, value, other))
    }

    fn where_index_is(&mut self, index: Operand, lane: u64, then: Operand, otherwise: Operand) -> Operand {
        match self.code.as_number(index) {
            Some(known) if known == lane => then,
            None if lane.checked_shr(self.code.width(index).into()).unwrap_or(0) == 0 => {
                let is_lane = self.code.with(BinaryOp::Eq, index, lane);
                self.code.select(is_lane, then, otherwise)
            }
            _ => otherwise,
        }
    }

    /// The bits of `parts`, lowest first, cut anew into `widths`.
    pub fn regroup(&mut self, parts: &[Operand], widths: &[Width]) -> Leaves {
        let (mut part, mut used) = (0, 0);
        let mut gather = |width: Width| {
            let (mut gathered, mut missing) = (None, width);
            while missing > 0 {
                let left = self.code.width(parts[part]) - used;
                let taken = left.min(missing);
                let piece = self.code.extract(parts[part], used, taken);
                gathered = Some(gathered.map_or(piece, |low| self.code.concat(piece, low)));
                (part, used) = if taken == left { (part + 1, 0) } else { (part, used + taken) };
                missing -= taken;
            }
            gathered
        };
        widths.iter().filter_map(|&width| gather(width)).collect()
    }
}
