//! Nodes that stand for a whole function of a string or a block, and the snapshots under them.

use super::{
    events::{self, Allowance, lose},
    expression::Labelled,
    memory::byte_at,
    nodes, objects, shadow, snapshot,
};
use core::ops::Range;
use unmaze_abi::trace::{ByteLabel, Label, LossCause, Node, NodeKind, TextOp};

/// A search is followed over this many bytes around the place that decided it.
pub const MAX_SEARCH_BYTES: usize = 256;
/// How far past that place another input may move it.
pub const SLACK: usize = 64;
/// One instruction takes only this many snapshots that are longer than [`SLACK`].
const MOST_LONG_TEXTS: u16 = 512;

/// The length of the string at `start`, or `limit` if that is less.
pub fn string_length(start: usize, limit: usize) -> usize {
    (0..limit).find(|&index| byte_at(start + index) == 0).unwrap_or(limit)
}

/// The bytes of the string at `start`, without its terminator.
pub fn string_at(start: usize) -> Range<usize> {
    start..start + string_length(start, usize::MAX)
}

/// Whether the calling instruction may take a snapshot of that many bytes. If not, that is a loss.
pub fn can_afford(bytes: usize) -> bool {
    let is_allowed = bytes <= SLACK || events::spend(Allowance::LongText, MOST_LONG_TEXTS);
    if !is_allowed {
        lose(LossCause::TooLarge);
    }
    is_allowed
}

/// The node of `op` on two snapshots, unless one of them could not be taken.
pub fn node(op: TextOp, snapshots: [Label; 2], value: u64, width: u32) -> Labelled {
    node_at(Label::CONCRETE, op, snapshots, value, width)
}

/// As [`node`], with the label of the text's address, which tells the host what the text moves with.
pub fn node_at(pointer: Label, op: TextOp, [a, b]: [Label; 2], value: u64, width: u32) -> Labelled {
    let value = Labelled::new(Label::CONCRETE, value, width);
    if a.is_concrete() || (b.is_concrete() && op != TextOp::StringLength) {
        return value;
    }
    let label = nodes::make(NodeKind::Text, op as u8, width, a, Node::pair(b, pointer), value.value);
    Labelled { label, ..value }
}

/// What is searched for.
#[derive(Clone)]
pub enum Pattern<'a> {
    Nothing,
    Byte(Labelled),
    Memory(Range<usize>),
    Fixed(&'a [u8]),
}

impl Pattern<'_> {
    fn has_labels(&self) -> bool {
        match self {
            Self::Byte(byte) => !byte.label.is_concrete(),
            Self::Memory(range) => shadow::has_labels(range.start, range.len()),
            Self::Nothing | Self::Fixed(_) => false,
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Nothing => 0,
            Self::Byte(_) => 1,
            Self::Memory(range) => range.len(),
            Self::Fixed(bytes) => bytes.len(),
        }
    }

    fn snapshot(&self) -> Label {
        match self {
            Self::Nothing => Label::CONCRETE,
            Self::Byte(byte) => snapshot::of_bytes(&[byte.value as u8], |_| ByteLabel::new(byte.label, 0)),
            Self::Memory(range) => snapshot::of(range.clone()),
            Self::Fixed(bytes) => snapshot::of_values(bytes.as_ptr() as usize..bytes.as_ptr() as usize + bytes.len()),
        }
    }
}

/// Bytes that a function reads from `start` on: at most `limit`, and for a string up to its end.
#[derive(Clone, Copy)]
pub struct Text {
    pub start: usize,
    pub limit: usize,
    pub is_string: bool,
}

/// What a search gave.
pub struct Found {
    pub is_missing: Labelled,
    /// From the text's start. If it is missing, the end of what was followed.
    pub offset: Labelled,
}

impl Text {
    pub fn string(start: usize) -> Self {
        Self { start, limit: usize::MAX, is_string: true }
    }

    pub fn block(start: usize, bytes: usize) -> Self {
        Self { start, limit: bytes, is_string: false }
    }

    /// How many bytes, up to `most`, could matter with another input. The first `read` are readable,
    /// and only the last of those may end a string. Past a terminator that depends on the input, a
    /// string goes on for as long as there are labels.
    pub fn reach(self, read: usize, most: usize) -> usize {
        let is_fixed_end = |offset| byte_at(self.start + offset) == 0 && shadow::get(self.start + offset).0 == 0;
        if read == 0 || read >= self.limit.min(most) || (self.is_string && is_fixed_end(read - 1)) {
            return read.min(most);
        }
        let room = (objects::readable_around(self.start + read - 1).end - self.start).min(self.limit).min(most);
        let mut has_ended = false;
        let is_last = |&offset: &usize| {
            has_ended |= byte_at(self.start + offset) == 0;
            self.is_string && has_ended && shadow::get(self.start + offset).0 == 0
        };
        (read - 1..room).find(is_last).map_or(room, |last| last + 1)
    }

    /// Follows a search that stopped at the offset `found`, or else went through all of the text.
    pub fn search(self, op: TextOp, pattern: Pattern, found: Option<usize>) -> Found {
        self.search_at(Label::CONCRETE, op, pattern, found)
    }

    /// As [`search`](Self::search), given the label of `start`.
    pub fn search_at(self, pointer: Label, op: TextOp, pattern: Pattern, found: Option<usize>) -> Found {
        const MOST_READ: usize = MAX_SEARCH_BYTES - SLACK;
        let is_sequence = matches!(op, TextOp::FindBytes | TextOp::FindString | TextOp::FindStringFolded);
        let read = match found {
            Some(offset) => offset + if is_sequence { pattern.len() } else { 1 },
            None if self.is_string => string_length(self.start, self.limit.min(MOST_READ - 1)) + 1,
            None => MOST_READ,
        }
        .min(self.limit);
        let skipped = read.saturating_sub(MOST_READ);
        let is_near_input = shadow::has_labels(self.start + skipped, (read + SLACK).min(self.limit) - skipped);
        let concrete = Found {
            is_missing: Labelled::new(Label::CONCRETE, found.is_none().into(), 1),
            offset: Labelled::fixed(found.unwrap_or(read)),
        };
        if !is_near_input && !pattern.has_labels() {
            return concrete;
        } else if pattern.len() > MOST_READ {
            lose(LossCause::TooLarge);
            return concrete;
        }
        let window = self.start + skipped..self.start + self.reach(read, read + SLACK);
        let is_followed = pattern.has_labels() || shadow::has_labels(window.start, window.len());
        // What lies past the part that a failed search is followed over would not have matched.
        if !is_followed || !can_afford(window.len() - window.len().min(SLACK)) {
            return concrete;
        }
        let none = Labelled::fixed(window.len());
        let value = found.map_or(none.value, |offset| (offset - skipped) as u64);
        let pointer = if skipped == 0 { pointer } else { Label::CONCRETE };
        let offset = node_at(pointer, op, [snapshot::of(window), pattern.snapshot()], value, 64);
        Found { is_missing: offset.equals(none), offset: offset.plus(Labelled::fixed(skipped)) }
    }
}

/// The length of the string at `start`, or `limit` if that is less, which is `length`.
pub fn length(start: usize, limit: usize, length: usize) -> Labelled {
    let text = Text { start, limit, is_string: true };
    text.search(TextOp::StringLength, Pattern::Nothing, Some(length)).offset
}
