//! Follows the instructions that move leaves among vectors and aggregates.

use super::{Tracer, nodes::Labelled};
use crate::llvm::{Opcode, Value};
use unmaze_abi::op::BinaryOp;

impl Tracer<'_> {
    /// The labels of the current instruction, or `None` if it is not followed.
    pub(super) fn rearrange(&mut self, opcode: Opcode) -> Option<Vec<Value>> {
        use Opcode::*;
        let instruction = self.current;
        let first = instruction.operand(0);
        let mut labels = self.labels_of(first);
        if labels.is_empty() {
            return None;
        }
        match opcode {
            LLVMExtractValue => Some(labels[self.layouts.within(first.ty(), &instruction.indices())].to_vec()),
            LLVMInsertValue => {
                let place = self.layouts.within(first.ty(), &instruction.indices());
                labels.splice(place, self.labels_of(instruction.operand(1)));
                Some(labels)
            }
            LLVMShuffleVector => {
                labels.extend(self.labels_of(instruction.operand(1)));
                Some(instruction.shuffle_mask().map(|lane| lane.map_or(self.concrete, |lane| labels[lane])).collect())
            }
            LLVMExtractElement => match instruction.operand(1).as_unsigned() {
                Some(lane) => Some(vec![*labels.get(lane as usize)?]),
                None => Some(vec![self.pick_lane(first, instruction.operand(1)).label]),
            },
            LLVMInsertElement => match instruction.operand(2).as_unsigned() {
                Some(lane) => {
                    *labels.get_mut(lane as usize)? = self.label_of(instruction.operand(1), 0);
                    Some(labels)
                }
                None => {
                    let mut lanes = 0..;
                    self.each_lane(
                        [first, instruction.operand(1), instruction.operand(2)],
                        |this, [old, new, index], out| {
                            let is_here =
                                this.binary(BinaryOp::Eq, index, this.constant(index, lanes.next().unwrap_or(0)));
                            this.choose_giving(is_here, new, old, out)
                        },
                    )
                }
            },
            LLVMBitCast => self.regroup(first, labels),
            _ => None,
        }
    }

    /// The lane of `vector` at an index that is not constant.
    fn pick_lane(&mut self, vector: Value, index: Value) -> Labelled {
        let (lanes, index) = (self.leaves(vector), self.leaf(index, 0));
        let mut picked = lanes[0];
        for (&lane, number) in lanes.iter().zip(0..).skip(1) {
            let is_here = self.binary(BinaryOp::Eq, index, self.constant(index, number));
            picked = self.choose(is_here, lane, picked);
        }
        let result = self.leaf(self.current, 0).bits;
        self.where_equal(picked, result)
    }

    /// Follows a cast that keeps the bits and may cut them into other lanes.
    fn regroup(&mut self, source: Value, labels: Vec<Value>) -> Option<Vec<Value>> {
        let targets = self.layouts.of(self.current.ty());
        if targets.len() == labels.len() {
            return Some(labels);
        }
        let (lanes, width) = (self.leaves(source), targets.first()?.width);
        let lane_width = lanes[0].width();
        let target = |index: usize| {
            let (start, end) = (index as u32 * width, (index as u32 + 1) * width);
            let pieces: Vec<Labelled> = (start / lane_width..end.div_ceil(lane_width))
                .map(|lane| {
                    let base = lane * lane_width;
                    let (low, high) = (start.max(base), end.min(base + lane_width));
                    self.extract(lanes[lane as usize], low - base, high - low)
                })
                .collect();
            let bits = self.leaf(self.current, index).bits;
            self.join_giving(&pieces, bits).label
        };
        Some((0..targets.len()).map(target).collect())
    }
}
