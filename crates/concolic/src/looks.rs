//! Which bytes of the input each branch looked at, and for which constant. It builds no term.

use crate::{Recording, goals::Branch};
use std::ops::Range;
use unmaze_abi::{
    op::{BinaryOp, UnaryOp},
    table::SiteKind,
    trace::{Label, Node, NodeKind, TextOp},
};
use unmaze_program::Program;

/// A branch on more bytes than this tests a sum or a number, and says nothing of tokens.
const WIDEST: usize = 16;
/// How many operations may lie between a comparison of strings and its branch.
const MOST_STEPS: usize = 4;

pub struct Look {
    pub bytes: Range<usize>,
    pub site: u32,
    pub context: u16,
    /// The constant that they were tested for, if any.
    pub wanted: Vec<u8>,
    pub is_match: bool,
}

/// The offsets that a value comes from.
#[derive(Clone, Default)]
struct Origin {
    bytes: Range<usize>,
    /// Whether it is just those bytes, perhaps extended.
    is_copy: bool,
}

struct Origins<'a> {
    recording: &'a Recording<'a>,
    of_nodes: Vec<Origin>,
}

/// Calls `visit` for each branch that a few bytes decided, in the order of the run.
pub fn each(recording: &Recording, program: &Program, mut visit: impl FnMut(Look)) {
    let mut origins = Origins { recording, of_nodes: Vec::with_capacity(recording.nodes.len()) };
    for label in (0..recording.nodes.len() as u32).map(Label) {
        let origin = origins.find(label).unwrap_or_default();
        origins.of_nodes.push(origin);
    }
    for (index, event) in recording.events.iter().enumerate() {
        let Some(branch) = Branch::at(recording, program, index) else { continue };
        let origin = origins.of(event.label);
        let is_case = matches!(branch.site.kind(), SiteKind::Switch { .. }) && branch.side != 0 && origin.is_copy;
        let tested = origins.compared_text(event.label).or_else(|| origins.compared_number(event.label));
        let (bytes, wanted, is_match) = tested.unwrap_or((origin.bytes, Vec::new(), is_case));
        if !bytes.is_empty() && (bytes.len() <= WIDEST || !wanted.is_empty()) {
            visit(Look { bytes, site: branch.site.index().0, context: event.context, wanted, is_match });
        }
    }
}

/// Some bytes, the constant that they were tested for, and whether they are that.
type Test = (Range<usize>, Vec<u8>, bool);

impl Origins<'_> {
    fn of(&self, label: Label) -> Origin {
        self.of_nodes.get(label.0 as usize).cloned().unwrap_or_default()
    }

    fn joined(&self, labels: &[Label]) -> Origin {
        let ranges = labels.iter().map(|&label| self.of(label).bytes).filter(|bytes| !bytes.is_empty());
        let bytes = ranges.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end));
        Origin { bytes: bytes.unwrap_or_default(), is_copy: false }
    }

    /// One byte of a node's value.
    fn byte_of(&self, label: Label, index: usize) -> Origin {
        let Origin { bytes, is_copy } = self.of(label);
        match bytes.clone().nth(index).filter(|_| is_copy) {
            Some(offset) => Origin { bytes: offset..offset + 1, is_copy },
            None => Origin { bytes, is_copy: false },
        }
    }

    fn find(&self, label: Label) -> Option<Origin> {
        let (kind, node) = self.recording.node(label)?;
        let bytes = usize::from(node.width / 8);
        Some(match kind {
            NodeKind::Input => {
                let start = usize::try_from(node.rest).ok()?;
                Origin { bytes: start..start.checked_add(bytes)?.min(self.recording.input.len()), is_copy: true }
            }
            NodeKind::Unary if matches!(UnaryOp::from_code(node.op)?, UnaryOp::ZeroExtend | UnaryOp::SignExtend) => {
                self.of(node.a)
            }
            NodeKind::Extract if bytes == 1 && node.rest.is_multiple_of(8) => {
                self.byte_of(node.a, node.rest as usize / 8)
            }
            NodeKind::Unary | NodeKind::Extract | NodeKind::BinaryWithLeft | NodeKind::BinaryWithRight => {
                self.joined(&[node.a])
            }
            NodeKind::Binary => self.joined(&[node.a, node.b()]),
            NodeKind::IfThenElse => self.joined(&[node.a, node.b(), node.c()]),
            NodeKind::Lookup => {
                // A cursor that depends on the input reads the input, and a table is read for its index.
                let (table, (_, offset)) = (self.recording.snapshot(node.a)?, self.recording.node(node.b())?);
                let cell = table.label(offset.value as usize);
                if cell.label().is_concrete() {
                    self.joined(&[node.b()])
                } else {
                    self.byte_of(cell.label(), cell.index() as usize)
                }
            }
            NodeKind::Unwritten | NodeKind::Length | NodeKind::Constant | NodeKind::Bytes | NodeKind::Text => {
                return None;
            }
        })
    }

    fn compared_number(&self, label: Label) -> Option<Test> {
        let (kind, node) = self.recording.node(label)?;
        let is_equality = matches!(BinaryOp::from_code(node.op), Some(BinaryOp::Eq | BinaryOp::Ne));
        let Origin { bytes, is_copy } = self.of(node.a);
        if !is_equality || !is_copy || !matches!(kind, NodeKind::BinaryWithLeft | NodeKind::BinaryWithRight) {
            return None;
        }
        let wanted = node.rest.to_le_bytes().get(..bytes.len())?.to_vec();
        Some((bytes, wanted, self.recording.node(node.a)?.1.value == node.rest))
    }

    fn text_node(&self, mut label: Label) -> Option<Node> {
        for _ in 0..MOST_STEPS {
            match self.recording.node(label)? {
                (NodeKind::Text, node) => return Some(node),
                (NodeKind::Unary | NodeKind::Extract | NodeKind::BinaryWithLeft | NodeKind::BinaryWithRight, node) => {
                    label = node.a
                }
                _ => break,
            }
        }
        None
    }

    /// Of a mismatch it gives the bytes up to the first that differs.
    fn compared_text(&self, label: Label) -> Option<Test> {
        let node = self.text_node(label)?;
        let op = TextOp::from_code(node.op)?;
        if !matches!(op, TextOp::CompareBytes | TextOp::CompareStrings | TextOp::CompareStringsFolded) {
            return None;
        }
        let (left, right) = (self.recording.snapshot(node.a)?, self.recording.snapshot(node.b())?);
        let (text, constant) = if left.is_concrete() { (right, left) } else { (left, right) };
        let wanted = constant.values.split(|&byte| byte == 0).next().filter(|_| constant.is_concrete())?;
        let first = self.byte_of(text.label(0).label(), text.label(0).index() as usize).bytes;
        let common = text.values.iter().zip(wanted).take_while(|(one, other)| one.eq_ignore_ascii_case(other)).count();
        let end = (first.start + wanted.len().min(common + 1)).min(self.recording.input.len());
        (first.len() == 1).then(|| (first.start..end, wanted.into(), node.value == 0))
    }
}
