//! Builds the terms of a trace's nodes, on demand and with no recursion.

use crate::{Recording, recording::Snapshot, resize::Edits, text, variables};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use unmaze_abi::trace::{Label, Node, NodeKind};
use unmaze_term::{BinaryOp, Table, Term, Terms, UnaryOp, check};

/// A snapshot longer than this is not the runtime's.
const MAX_SNAPSHOT_BYTES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unvisited,
    Lowered(Term),
    /// A snapshot, or a node that makes no sense.
    NoValue,
}

#[derive(Default)]
pub struct Lowering {
    pub terms: Terms,
    /// True conditions under which the terms so far mean what their nodes do. The caller takes them.
    pub assumptions: Vec<Term>,
    pub edits: Edits,
    /// Whether a term is missing because of a request to stop.
    pub was_stopped: bool,
    should_stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    states: Vec<State>,
    tables: FxHashMap<Label, Table>,
    pending: Vec<Label>,
}

impl Lowering {
    pub fn stopping_at(should_stop: Option<Arc<dyn Fn() -> bool + Send + Sync>>) -> Self {
        Self { should_stop, ..Self::default() }
    }

    /// Forgets the last trace, and keeps the memory.
    pub fn clear(&mut self) {
        self.terms.clear();
        self.assumptions.clear();
        self.edits = Edits::default();
        self.was_stopped = false;
        self.states.clear();
        self.tables.clear();
    }

    pub fn is_stopped(&self) -> bool {
        self.should_stop.as_ref().is_some_and(|should_stop| should_stop())
    }

    /// The term of a label, unless that has no value, its node is malformed, or this is told to stop.
    pub fn term(&mut self, recording: &Recording, label: Label) -> Option<Term> {
        recording.node(label)?;
        if self.states.len() <= label.0 as usize {
            self.states.resize(label.0 as usize + 1, State::Unvisited);
        }
        self.pending.push(label);
        let mut steps = 0u32;
        while let Some(&next) = self.pending.last() {
            // One label can rest on all the nodes of a long trace.
            steps = steps.wrapping_add(1);
            if steps.is_multiple_of(crate::STEPS_BETWEEN_STOPS) && self.is_stopped() {
                self.pending.clear();
                self.was_stopped = true;
                return None;
            }
            let waiting = self.pending.len();
            if self.states[next.0 as usize] == State::Unvisited {
                recording.each_operand(next, |operand| {
                    if self.states[operand.0 as usize] == State::Unvisited {
                        self.pending.push(operand);
                    }
                });
                if self.pending.len() > waiting {
                    continue;
                }
                self.states[next.0 as usize] = self.build(recording, next).map_or(State::NoValue, State::Lowered);
            }
            self.pending.pop();
        }
        self.known(label)
    }

    /// The term of a label that has been lowered.
    #[inline]
    pub fn known(&self, label: Label) -> Option<Term> {
        match self.states.get(label.0 as usize)? {
            State::Lowered(term) => Some(*term),
            _ => None,
        }
    }

    /// Lowers one node whose operands have been.
    fn build(&mut self, recording: &Recording, label: Label) -> Option<Term> {
        let (kind, node) = recording.node(label)?;
        let width = Some(u32::from(node.width)).filter(|&width| check::width(width))?;
        let term = match kind {
            NodeKind::Unwritten | NodeKind::Bytes => return None,
            NodeKind::Input => {
                let fits =
                    width % 8 == 0 && node.rest.saturating_add(u64::from(width / 8)) <= recording.input.len() as u64;
                fits.then(|| self.terms.word(variables::at_offset(node.rest as u32), width / 8))?
            }
            NodeKind::Length => variables::length(&mut self.terms),
            NodeKind::Constant => self.constant(recording, &node)?,
            NodeKind::Unary => {
                let (op, a) = (UnaryOp::from_code(node.op)?, self.known(node.a)?);
                check::unary(op, self.terms.width(a), width).then(|| self.terms.unary(op, a, width))?
            }
            NodeKind::Binary | NodeKind::BinaryWithRight | NodeKind::BinaryWithLeft => self.binary(kind, &node)?,
            NodeKind::Extract => {
                let a = self.known(node.a)?;
                check::extract(self.terms.width(a), node.rest, width)
                    .then(|| self.terms.extract(a, node.rest as u32, width))?
            }
            NodeKind::IfThenElse => {
                let [condition, then, otherwise] = [self.known(node.a)?, self.known(node.b())?, self.known(node.c())?];
                let [first, second, third] = [condition, then, otherwise].map(|term| self.terms.width(term));
                check::ite(first, second, third).then(|| self.terms.ite(condition, then, otherwise))?
            }
            NodeKind::Lookup => self.lookup(recording, &node)?,
            NodeKind::Text => text::lower(self, recording, &node)?,
        };
        (self.terms.width(term) == width).then_some(term)
    }

    /// What the program computed at a node.
    pub fn constant(&mut self, recording: &Recording, node: &Node) -> Option<Term> {
        Some(match u32::from(node.width) {
            0 => return None,
            width @ ..=64 => self.terms.constant(node.value, width),
            width => self.terms.constant_from_bytes(recording.wide_value(node)?, width),
        })
    }

    fn binary(&mut self, kind: NodeKind, node: &Node) -> Option<Term> {
        let (op, a) = (BinaryOp::from_code(node.op)?, self.known(node.a)?);
        let b = if kind == NodeKind::Binary {
            self.known(node.b())?
        } else {
            let own = self.terms.width(a);
            let width = if op == BinaryOp::Concat { u32::from(node.width).checked_sub(own)? } else { own };
            check::width(width).then(|| self.terms.constant(node.rest, width))?
        };
        let (left, right) = if kind == NodeKind::BinaryWithLeft { (b, a) } else { (a, b) };
        check::binary(op, self.terms.width(left), self.terms.width(right))?;
        Some(self.terms.binary(op, left, right))
    }

    fn lookup(&mut self, recording: &Recording, node: &Node) -> Option<Term> {
        let (offset, width) = (self.known(node.b())?, u32::from(node.width));
        let snapshot = recording.snapshot(node.a).filter(|snapshot| snapshot.values.len() <= MAX_SNAPSHOT_BYTES)?;
        let last = snapshot
            .values
            .len()
            .checked_sub(width as usize / 8)
            .filter(|_| check::lookup(self.terms.width(offset), width))?;
        let table = match self.tables.get(&node.a) {
            Some(&table) => table,
            None if snapshot.is_concrete() => self.terms.table_of_bytes(snapshot.values),
            None => {
                let cells: Vec<Term> = (0..snapshot.values.len()).map(|index| self.cell(&snapshot, index)).collect();
                self.terms.table(&cells)
            }
        };
        self.tables.insert(node.a, table);
        let is_inside = self.terms.binary_constant(BinaryOp::Ule, offset, last as u64);
        self.assumptions.extend((is_inside != Term::TRUE).then_some(is_inside));
        Some(self.terms.lookup(table, offset, width / 8))
    }

    /// The 8-bit term of one byte of a snapshot whose labels have been lowered.
    pub fn cell(&mut self, snapshot: &Snapshot, index: usize) -> Term {
        let label = snapshot.label(index);
        let lowest = 8 * label.index();
        match self.known(label.label()).filter(|&whole| check::extract(self.terms.width(whole), lowest.into(), 8)) {
            Some(whole) => self.terms.extract(whole, lowest, 8),
            None => self.terms.constant(snapshot.values[index].into(), 8),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use unmaze_term::Evaluator;

    fn node(kind: NodeKind, op: u8, width: u16, a: u32, rest: u64) -> Node {
        Node { kind: kind as u8, op, width, a: Label(a), rest, value: 0 }
    }

    #[test]
    fn a_chain_of_a_million_nodes_needs_no_stack() {
        let mut nodes = vec![Node::default(), node(NodeKind::Input, 0, 16, 0, 1)];
        let op = |index: u32| if index.is_multiple_of(2) { BinaryOp::Xor } else { BinaryOp::Add } as u8;
        nodes.extend((1..1_000_000).map(|index| node(NodeKind::BinaryWithRight, op(index), 16, index, 3)));
        let recording = Recording { input: &[9, 1, 2], nodes: &nodes, events: &[], arena: &[] };
        let mut lowering = Lowering::default();
        let term = lowering.term(&recording, Label(1_000_000)).unwrap();
        let expected = (1..1_000_000)
            .fold(0x0201u16, |value, index| if index % 2 == 0 { value ^ 3 } else { value.wrapping_add(3) });
        assert_eq!(
            Evaluator::of(&lowering.terms, &variables::assignment(recording.input)).value(term),
            expected.into()
        );

        let mut stopped = Lowering::stopping_at(Some(Arc::new(|| true)));
        assert_eq!(stopped.term(&recording, Label(1_000_000)), None);
        assert!(stopped.terms.count() < 10_000);
    }

    #[test]
    fn scribbled_nodes_give_a_term_of_their_width_or_none() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut lowered = 0;
        for _ in 0..300 {
            let arena: Vec<u8> = (0..256).map(|_| if random.bool() { 0 } else { random.u8(..) }).collect();
            let small =
                |random: &mut fastrand::Rng| if random.u8(..16) == 0 { random.u64(..) } else { random.u64(..24) };
            let nodes: Vec<Node> = (0..200)
                .map(|_| Node {
                    kind: random.u8(..14),
                    op: random.u8(..30),
                    width: [0, 1, 8, 8, 32, 64, 64, 128, u16::MAX][random.usize(..9)],
                    a: Label(small(&mut random) as u32),
                    rest: small(&mut random) | small(&mut random) << (32 * random.u32(..2)),
                    value: small(&mut random),
                })
                .collect();
            let recording = Recording { input: &[7; 32], nodes: &nodes, events: &[], arena: &arena };
            let mut lowering = Lowering::default();
            for label in 0..210 {
                if let Some(term) = lowering.term(&recording, Label(label)) {
                    assert_eq!(lowering.terms.width(term), nodes[label as usize].width.into());
                    lowered += 1;
                }
            }
        }
        assert!(lowered > 1000);
    }
}
