//! Arithmetic on offsets, lengths and pointers, as that of whole numbers which do not wrap.

use super::Translation;
use unmaze_abi::trace::{Label, Node, NodeKind};
use unmaze_solver::strings::{Expr, Op};
use unmaze_term::{BinaryOp, UnaryOp, semantics};

/// A node's value as a signed number, or as a truth value.
pub fn signed(node: &Node) -> Option<i128> {
    match u32::from(node.width) {
        1 => Some((node.value & 1).into()),
        width @ 2..=64 => Some(semantics::sign_extend(node.value & semantics::mask(width), width).into()),
        _ => None,
    }
}

impl Translation<'_, '_> {
    /// The value of a node that is no string function, if it can be said.
    pub(super) fn arithmetic(&mut self, kind: NodeKind, node: &Node) -> Option<Expr> {
        let (a, of_a) = (self.operand(node.a)?, self.recording.node(node.a)?.1);
        let value = match kind {
            NodeKind::Unary => match UnaryOp::from_code(node.op)? {
                UnaryOp::ZeroExtend => self.unsigned(a, of_a.width),
                UnaryOp::SignExtend if of_a.width == 1 => self.query.make(Op::Multiple(a, -1)),
                UnaryOp::SignExtend => a,
                _ => return None,
            },
            NodeKind::Extract if node.rest == 0 && node.width > 1 => a,
            NodeKind::IfThenElse => {
                let (then, otherwise) = (self.operand(node.b())?, self.operand(node.c())?);
                self.query.make(Op::Choice(a, then, otherwise))
            }
            NodeKind::Binary | NodeKind::BinaryWithLeft | NodeKind::BinaryWithRight => {
                let op = BinaryOp::from_code(node.op)?;
                let b = match kind {
                    NodeKind::Binary => self.operand(node.b())?,
                    _ if let Some(value) = self.of_search(op, node.a, node.rest) => return Some(value),
                    _ => self.number(signed(&Node { value: node.rest, ..of_a })?),
                };
                let (left, right) = if kind == NodeKind::BinaryWithLeft { (b, a) } else { (a, b) };
                let is_right_fixed = kind == NodeKind::BinaryWithRight;
                self.binary(op, [left, right], of_a.width, is_right_fixed.then(|| self.query.present(b)))?
            }
            _ => return None,
        };
        // A sum or a truncated pointer that has wrapped goes on from where it is.
        let error = signed(node)? - self.query.present(value);
        let has_wrapped = error != 0 && node.width > 1 && error % (1 << node.width) == 0;
        Some(if has_wrapped { self.plus(value, error) } else { value })
    }

    fn operand(&mut self, label: Label) -> Option<Expr> {
        match self.meanings.get(&label) {
            Some(meaning) => Some(meaning.value),
            None => Some(self.number(signed(&self.recording.node(label)?.1)?)),
        }
    }

    /// The operations with a constant by which the runtime makes a search's offset its result.
    fn of_search(&mut self, op: BinaryOp, operand: Label, constant: u64) -> Option<Expr> {
        let (kind, node) = self.recording.node(operand)?;
        let is_null = match (op, self.calls.get(&operand)) {
            (BinaryOp::Eq, Some(call)) if constant == call.none => return call.is_missing,
            (BinaryOp::Add, Some(call)) if self.recording.node(call.pointer)?.1.value == constant => {
                let (start, offset) = (self.meanings.get(&call.pointer)?.value, self.meanings.get(&operand)?.value);
                return Some(self.query.make(Op::Sum(start, offset)));
            }
            (BinaryOp::Eq | BinaryOp::Ne, None) if constant == 0 && kind == NodeKind::IfThenElse => {
                let (test, null) = (self.recording.node(node.a)?.1, self.recording.node(node.b())?);
                let is_result = self.calls.contains_key(&test.a) && null.0 == NodeKind::Constant && null.1.value == 0;
                let is_missing = self.meanings.get(&node.a)?.value;
                Some(is_missing).filter(|_| is_result && self.calls[&test.a].is_missing == Some(is_missing))?
            }
            _ => return None,
        };
        Some(if op == BinaryOp::Eq { is_null } else { self.query.make(Op::Not(is_null)) })
    }

    fn binary(&mut self, op: BinaryOp, [a, b]: [Expr; 2], width: u16, fixed: Option<i128>) -> Option<Expr> {
        use BinaryOp::*;
        let power = fixed.filter(|bits| (0..64).contains(bits)).map(|bits| 1i128 << bits);
        let positive = fixed.filter(|&divisor| divisor > 0);
        let op = match op {
            Eq => Op::Same(a, b),
            Ne => Op::Not(self.query.make(Op::Same(a, b))),
            Xor if width == 1 => Op::Not(self.query.make(Op::Same(a, b))),
            And if width == 1 => Op::Both(a, b),
            Or if width == 1 => {
                let [a, b] = [a, b].map(|truth| self.query.make(Op::Not(truth)));
                Op::Not(self.query.make(Op::Both(a, b)))
            }
            _ if width == 1 => return None,
            Slt => Op::Less(a, b),
            Sle => Op::Not(self.query.make(Op::Less(b, a))),
            Ult => Op::Less(self.unsigned(a, width), self.unsigned(b, width)),
            Ule => {
                let [a, b] = [a, b].map(|side| self.unsigned(side, width));
                Op::Not(self.query.make(Op::Less(b, a)))
            }
            Add => Op::Sum(a, b),
            Sub => Op::Sum(a, self.query.make(Op::Multiple(b, -1))),
            Xor if fixed == Some(-1) => Op::Sum(b, self.query.make(Op::Multiple(a, -1))),
            Mul => Op::Multiple(a, fixed?),
            Shl => Op::Multiple(a, power?),
            LShr | AShr => Op::Quotient(a, power?),
            UDiv | SDiv => Op::Quotient(a, positive?),
            URem | SRem => self.remainder(a, positive?),
            And => self.remainder(a, positive.map(|mask| mask + 1).filter(|size| size.count_ones() == 1)?),
            _ => return None,
        };
        Some(self.query.make(op))
    }

    fn remainder(&mut self, value: Expr, divisor: i128) -> Op {
        let quotient = self.query.make(Op::Quotient(value, divisor));
        Op::Sum(value, self.query.make(Op::Multiple(quotient, -divisor)))
    }

    fn plus(&mut self, value: Expr, addend: i128) -> Expr {
        let addend = self.number(addend);
        self.query.make(Op::Sum(value, addend))
    }

    /// A signed value of `width` bits, read as unsigned.
    fn unsigned(&mut self, value: Expr, width: u16) -> Expr {
        if !(2..=64).contains(&width) {
            return value;
        }
        let zero = self.number(0);
        let (is_negative, wrapped) = (self.query.make(Op::Less(value, zero)), self.plus(value, 1 << width));
        self.query.make(Op::Choice(is_negative, wrapped, value))
    }
}
