//! One input's trace, as plain slices.

use unmaze_abi::trace::{ByteLabel, Event, EventKind, Label, Node, NodeKind};

/// The target wrote the nodes, the events and the arena, so nothing in them is taken on trust.
#[derive(Clone, Copy)]
pub struct Recording<'a> {
    pub input: &'a [u8],
    pub nodes: &'a [Node],
    pub events: &'a [Event],
    pub arena: &'a [u8],
}

/// The memory that a `Bytes` node holds.
#[derive(Clone, Copy)]
pub(crate) struct Snapshot<'a> {
    pub values: &'a [u8],
    /// Empty if every byte is concrete.
    labels: &'a [[u8; 4]],
}

impl Snapshot<'_> {
    pub fn labels(&self) -> impl Iterator<Item = ByteLabel> {
        self.labels.iter().map(|&bytes| ByteLabel(u32::from_le_bytes(bytes)))
    }

    pub fn label(&self, index: usize) -> ByteLabel {
        ByteLabel(self.labels.get(index).map_or(0, |&bytes| u32::from_le_bytes(bytes)))
    }

    pub fn is_concrete(&self) -> bool {
        self.labels.is_empty()
    }
}

impl<'a> Recording<'a> {
    #[inline]
    pub(crate) fn node(&self, label: Label) -> Option<(NodeKind, Node)> {
        let node = *self.nodes.get(label.0 as usize).filter(|_| !label.is_concrete())?;
        Some((NodeKind::from_code(node.kind).filter(|&kind| kind != NodeKind::Unwritten)?, node))
    }

    /// The event at `index`, with its kind and its node, if all three make sense.
    #[inline]
    pub(crate) fn event(&self, index: usize) -> Option<(EventKind, Event, Node)> {
        let event = *self.events.get(index)?;
        let kind = EventKind::from_code(event.kind as u8).filter(|&kind| kind != EventKind::Unwritten)?;
        Some((kind, event, self.node(event.label)?.1))
    }

    fn arena_bytes(&self, offset: u64, length: usize) -> Option<&'a [u8]> {
        self.arena.get(usize::try_from(offset).ok()?..)?.get(..length)
    }

    /// The little-endian value of a node that is wider than 64 bits.
    pub(crate) fn wide_value(&self, node: &Node) -> Option<&'a [u8]> {
        self.arena_bytes(node.value, usize::from(node.width).div_ceil(8))
    }

    pub(crate) fn snapshot(&self, label: Label) -> Option<Snapshot<'a>> {
        let (_, node) = self.node(label).filter(|&(kind, _)| kind == NodeKind::Bytes)?;
        let length = node.b().0 as usize;
        let labels_start = node.value.checked_add(length.next_multiple_of(8) as u64)?;
        let labels = if node.op == 0 { &[] } else { self.arena_bytes(labels_start, 4 * length)? };
        Some(Snapshot { values: self.arena_bytes(node.value, length)?, labels: labels.as_chunks().0 })
    }

    /// Calls `visit` with each label that a node is computed from. All of them are below its own.
    #[inline]
    pub(crate) fn each_operand(&self, label: Label, mut visit: impl FnMut(Label)) {
        use NodeKind::*;
        let mut visit = |operand: Label| {
            if !operand.is_concrete() && operand < label {
                visit(operand);
            }
        };
        match self.node(label) {
            Some((Unary | Extract | BinaryWithLeft | BinaryWithRight, node)) => visit(node.a),
            Some((Binary | IfThenElse | Lookup | Text, node)) => {
                [node.a, node.b(), node.c()].into_iter().for_each(visit)
            }
            Some((Bytes, _)) => {
                self.snapshot(label).iter().flat_map(Snapshot::labels).for_each(|byte| visit(byte.label()))
            }
            Some((Unwritten | Input | Length | Constant, _)) | None => {}
        }
    }

    /// The events at sites: the branches that depend on the input.
    pub fn branch_count(&self) -> usize {
        self.events.iter().filter(|event| event.kind as u8 == EventKind::Site as u8).count()
    }
}
