//! Estimates, from the top few nodes of an address, where else the input could make it point.

use super::nodes::{self, mask};
use unmaze_abi::{
    op::{BinaryOp, UnaryOp},
    trace::{Label, NodeKind, TextOp},
};

const MAX_DEPTH: u32 = 6;
/// The search for earlier look-ups visits this many nodes.
const MAX_VISITS: usize = 24;

/// How far a value may lie below and above the one that it has.
#[derive(Clone, Copy)]
pub struct Reach {
    pub below: u64,
    pub above: u64,
}

impl Reach {
    const NONE: Self = Self { below: 0, above: 0 };

    fn up_to(most: u64, value: u64) -> Self {
        Self { below: value, above: most.saturating_sub(value) }
    }

    fn scaled(self, factor: u64) -> Self {
        Self { below: self.below.saturating_mul(factor), above: self.above.saturating_mul(factor) }
    }

    fn plus(self, other: Self) -> Self {
        Self { below: self.below.saturating_add(other.below), above: self.above.saturating_add(other.above) }
    }

    fn within(self, other: Self) -> Self {
        Self { below: self.below.min(other.below), above: self.above.min(other.above) }
    }

    fn negated(self) -> Self {
        Self { below: self.above, above: self.below }
    }
}

/// It only chooses what to take a snapshot of, so it need not be exact.
pub fn reach(label: Label) -> Reach {
    reach_within(label, MAX_DEPTH)
}

fn reach_within(label: Label, depth: u32) -> Reach {
    use {BinaryOp::*, NodeKind::*};
    let node = nodes::get(label);
    let (value, constant, all) = (node.value, node.rest, mask(node.width.into()));
    // Arithmetic may wrap either way.
    let unknown = Reach { below: all, above: all };
    if depth == 0 || node.width > 64 {
        return unknown;
    }
    let inner = |label| reach_within(label, depth - 1);
    let reach = match (NodeKind::from_code(node.kind), BinaryOp::from_code(node.op)) {
        (Some(Constant), _) => Reach::NONE,
        // What a search or a length gives lies within its snapshot.
        (Some(Text), _) if node.width == 64 && node.op != TextOp::Number as u8 => {
            Reach::up_to(nodes::get(node.a).b().0.into(), value)
        }
        // The other arm of a search's result is null, where nothing is read.
        (Some(IfThenElse), _) if node.width == 64 && nodes::get(node.b()).value == 0 && value != 0 => inner(node.c()),
        (Some(Unary), _) if node.op <= UnaryOp::SignExtend as u8 => {
            let operand = nodes::get(node.a);
            let all = mask(operand.width.into());
            let bias = if node.op == UnaryOp::SignExtend as u8 { all / 2 + 1 } else { 0 };
            inner(node.a).within(Reach::up_to(all, operand.value.wrapping_add(bias) & all))
        }
        (Some(Extract), _) if constant == 0 => inner(node.a),
        (Some(Binary), Some(Add | Or)) => inner(node.a).plus(inner(node.b())),
        (Some(Binary), Some(Sub)) => inner(node.a).plus(inner(node.b()).negated()),
        (Some(BinaryWithRight | BinaryWithLeft), Some(Add)) | (Some(BinaryWithRight), Some(Sub)) => inner(node.a),
        (Some(BinaryWithLeft), Some(Sub)) => inner(node.a).negated(),
        (Some(BinaryWithRight | BinaryWithLeft), Some(Mul)) => inner(node.a).scaled(constant),
        (Some(BinaryWithRight | BinaryWithLeft), Some(And)) => Reach::up_to(constant, value),
        (Some(BinaryWithRight), Some(Shl)) => inner(node.a).scaled(1 << (constant % 64)),
        (Some(BinaryWithRight), Some(LShr)) => Reach::up_to(all >> (constant % 64), value),
        (Some(BinaryWithRight), Some(URem)) => Reach::up_to(constant.wrapping_sub(1), value),
        _ => unknown,
    };
    reach.within(unknown)
}

/// The length of the longest chain of look-ups that is seen near the top of a label's nodes. The
/// search ends at the first that is `enough`.
pub fn lookup_depth(label: Label, enough: u8) -> u8 {
    // Each visit takes one label, and leaves at most three.
    let mut waiting = [label; 2 * MAX_VISITS + 2];
    let (mut count, mut depth) = (usize::from(!label.is_concrete()), 0);
    for _ in 0..MAX_VISITS {
        if count == 0 || depth >= enough {
            break;
        }
        count -= 1;
        let node = nodes::get(waiting[count]);
        let mut wait_for = |label: Label| {
            waiting[count] = label;
            count += usize::from(!label.is_concrete());
        };
        match NodeKind::from_code(node.kind) {
            Some(NodeKind::Lookup) => depth = depth.max(node.op),
            Some(NodeKind::Binary | NodeKind::IfThenElse) => {
                [node.a, node.c(), node.b()].into_iter().for_each(wait_for)
            }
            Some(NodeKind::Unary | NodeKind::Extract | NodeKind::BinaryWithLeft | NodeKind::BinaryWithRight) => {
                wait_for(node.a)
            }
            _ => {}
        }
    }
    depth
}
