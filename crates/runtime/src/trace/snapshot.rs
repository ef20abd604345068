//! Copies of the program's memory, for the terms that are built after the run.

use super::{memory, nodes, shadow};
use crate::{probe::is_constant, shared::shared, sys::ProcessWide};
use core::{arch::x86_64::*, ops::Range};
use unmaze_abi::trace::{ByteLabel, Label, Node, NodeKind};

const CACHE_SLOTS: usize = 256;

/// Recent snapshots of concrete memory, each with its start. Unless that is constant data, a hit is
/// compared with memory before it is used.
static RECENT: ProcessWide<[(Label, usize); CACHE_SLOTS]> = ProcessWide::new([(Label::CONCRETE, 0); CACHE_SLOTS]);

/// Whether the program's memory at `start` holds `bytes`. A sanitizer would object to `memcmp`.
fn holds(start: usize, bytes: &[u8]) -> bool {
    let (blocks, rest) = bytes.as_chunks::<16>();
    // SAFETY: every x86-64 has SSE2, and callers pass ranges that are readable.
    let is_same = unsafe {
        let differences =
            blocks.iter().zip((start..).step_by(16)).fold(_mm_setzero_si128(), |all, (block, address)| {
                _mm_or_si128(
                    all,
                    _mm_xor_si128(_mm_loadu_si128(block.as_ptr().cast()), _mm_loadu_si128(address as *const __m128i)),
                )
            });
        _mm_movemask_epi8(_mm_cmpeq_epi8(differences, _mm_setzero_si128())) == 0xffff
    };
    is_same && rest.iter().zip(start + 16 * blocks.len()..).all(|(&byte, address)| byte == memory::byte_at(address))
}

fn copy_from(start: usize, to: &mut [u8]) {
    memory::copy_values(to.as_mut_ptr() as usize, start, to.len());
}

fn node(length: usize, has_labels: bool, offset: u64) -> Label {
    nodes::make(
        NodeKind::Bytes,
        has_labels.into(),
        0,
        Label::CONCRETE,
        Node::pair(Label(length as u32), Label::CONCRETE),
        offset,
    )
}

/// A snapshot of the values in a readable range, shared for as long as they do not change.
pub fn of_values(range: Range<usize>) -> Label {
    let (slot, start) = &mut RECENT.get()[(range.start ^ range.len() << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56];
    let known = nodes::get(*slot);
    let known_bytes = shared().trace.arena.get(known.value as usize..).and_then(|rest| rest.get(..range.len()));
    if !slot.is_concrete()
        && known.b().0 as usize == range.len()
        && (*start == range.start && is_constant(&range) || known_bytes.is_some_and(|bytes| holds(range.start, bytes)))
    {
        return *slot;
    }
    let Some((offset, bytes)) = nodes::reserve(range.len()) else { return Label::CONCRETE };
    copy_from(range.start, bytes);
    (*slot, *start) = (node(range.len(), false, offset), range.start);
    *slot
}

/// A snapshot of a readable range, with its labels.
pub fn of(range: Range<usize>) -> Label {
    let length = range.len();
    if !shadow::has_labels(range.start, length) {
        return of_values(range);
    }
    let labels_start = length.next_multiple_of(8);
    let Some((offset, bytes)) = nodes::reserve(labels_start + length * size_of::<ByteLabel>()) else {
        return Label::CONCRETE;
    };
    let (values, labels) = bytes.split_at_mut(labels_start);
    copy_from(range.start, &mut values[..length]);
    for ((slot, &value), address) in labels.as_chunks_mut().0.iter_mut().zip(&*values).zip(range) {
        let label = shadow::get(address);
        *slot = if label.0 != 0 && memory::is_current(label, value) { label.0 } else { 0 }.to_le_bytes();
    }
    node(length, true, offset)
}

/// A snapshot of bytes that need not lie in the program's memory.
pub fn of_bytes(values: &[u8], label_of: impl Fn(usize) -> ByteLabel) -> Label {
    let labels_start = values.len().next_multiple_of(8);
    let Some((offset, bytes)) = nodes::reserve(labels_start + values.len() * size_of::<ByteLabel>()) else {
        return Label::CONCRETE;
    };
    copy_from(values.as_ptr() as usize, &mut bytes[..values.len()]);
    for (index, slot) in bytes[labels_start..].as_chunks_mut().0.iter_mut().enumerate() {
        *slot = label_of(index).0.to_le_bytes();
    }
    node(values.len(), true, offset)
}
