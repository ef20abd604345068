//! The hooks for loads, stores, copies and fills.

use super::{
    events::{self, lose},
    expression::Labelled,
    lookup,
    nodes::{self, mask},
    objects, shadow,
};
use crate::scheduler::accesses;
use unmaze_abi::{
    control::PAGE_BYTES,
    op::BinaryOp,
    trace::{ByteLabel, EventKind, Label, LossCause, NodeKind},
};

located_hook!("__unmaze_load1" => load::<1>);
located_hook!("__unmaze_load2" => load::<2>);
located_hook!("__unmaze_load4" => load::<4>);
located_hook!("__unmaze_load8" => load::<8>);
extern "C" fn load<const BYTES: usize>(address: usize, address_label: Label, value: u64) -> Label {
    let own = label_of_cell::<BYTES>(address, value);
    let label = if address_label.is_concrete() { own } else { lookup::load(address, address_label, BYTES, own, value) };
    if accesses::are_counted() { accesses::loaded(address, BYTES, value, label) } else { label }
}

/// As [`label_of_bytes`], and quick where they have no label or hold one whole value.
#[inline(always)]
fn label_of_cell<const BYTES: usize>(address: usize, value: u64) -> Label {
    /// Buffers are mostly read forwards, and long after their bytes were made.
    const CELLS_AHEAD: usize = 3;
    let offset = address % PAGE_BYTES;
    if offset + BYTES <= PAGE_BYTES {
        let Some(page) = shadow::page(address) else { return Label::CONCRETE };
        let labels = &page[offset..offset + BYTES];
        if !shadow::any_in(labels) {
            return Label::CONCRETE;
        }
        nodes::prefetch(page[(offset + CELLS_AHEAD * BYTES) % PAGE_BYTES].label());
        let whole = labels[0].label();
        let node = nodes::get(whole);
        let is_whole =
            labels.iter().zip(0..).fold(0, |all, (label, index)| all | label.0 ^ ByteLabel::new(whole, index).0) == 0;
        if is_whole && usize::from(node.width) == 8 * BYTES && node.value == value {
            return whole;
        }
    }
    label_of_bytes(address, BYTES, value)
}

/// Whether `label` still describes a byte that has `value`.
#[inline]
pub fn is_current(label: ByteLabel, value: u8) -> bool {
    let node = nodes::get(label.label());
    (label.index() + 1) * 8 <= node.width.into()
        && node.width <= 64
        && (node.value >> (8 * label.index())) as u8 == value
}

/// The label of the little-endian `value` that up to eight bytes at `address` hold.
#[inline(never)]
pub extern "C" fn label_of_bytes(address: usize, bytes: usize, value: u64) -> Label {
    let mut labels = [ByteLabel(0); ByteLabel::MAX_BYTES];
    let labels = &mut labels[..bytes.min(ByteLabel::MAX_BYTES)];
    labels.iter_mut().zip(address..).for_each(|(label, address)| *label = shadow::get(address));
    // One byte that changed shows that the whole value was overwritten, even where others match.
    let mut was_overwritten = false;
    for index in 0..labels.len() {
        let label = labels[index];
        if label.0 != 0 && !is_current(label, (value >> (8 * index)) as u8) {
            was_overwritten = true;
            for (stale, address) in labels.iter_mut().zip(address..).filter(|(other, _)| other.label() == label.label())
            {
                *stale = ByteLabel(0);
                shadow::set(address, ByteLabel(0));
            }
        }
    }
    if was_overwritten {
        lose(LossCause::Overwritten);
    }

    let (mut joined, mut done) = (Label::CONCRETE, 0);
    while done < labels.len() {
        let (piece, length) = first_piece(&labels[done..], value >> (8 * done));
        let (low_bits, bits) = (8 * done as u32, 8 * (done + length) as u32);
        let high = (piece, (value & mask(bits)) >> low_bits);
        joined = if done == 0 {
            piece
        } else {
            nodes::binary(BinaryOp::Concat, bits, high, (joined, value & mask(low_bits)), value & mask(bits))
        };
        done += length;
    }
    joined
}

/// The label of the longest start of `labels` that one node can stand for, and its length.
#[inline]
fn first_piece(labels: &[ByteLabel], value: u64) -> (Label, usize) {
    let first = labels[0];
    let run = |continues: &dyn Fn(ByteLabel, u32) -> bool| {
        labels.iter().zip(0..).take_while(|&(&label, index)| continues(label, index)).count()
    };
    if first.0 == 0 {
        return (Label::CONCRETE, run(&|label, _| label.0 == 0));
    }
    let input_offset = |label: ByteLabel| {
        let node = nodes::get(label.label());
        (label.0 != 0 && node.kind == NodeKind::Input as u8).then(|| node.rest + u64::from(label.index()))
    };
    if let Some(offset) = input_offset(first) {
        let length = run(&|label, index| input_offset(label) == Some(offset + u64::from(index)));
        let width = 8 * length as u32;
        let is_same = first.index() == 0 && u32::from(nodes::get(first.label()).width) == width;
        let label = if is_same {
            first.label()
        } else {
            nodes::make(NodeKind::Input, 0, width, Label::CONCRETE, offset, value & mask(width))
        };
        return (label, length);
    }
    let length = run(&|label, index| label.0 == first.0 + index && label.label() == first.label());
    let width = 8 * length as u32;
    (nodes::extract(first.label(), 8 * first.index(), width, value & mask(width)), length)
}

/// Up to eight bytes of the program's memory, which must be readable, with their label.
pub fn read(address: usize, bytes: usize) -> Labelled {
    let value = (0..bytes).fold(0, |value, index| value | u64::from(byte_at(address + index)) << (8 * index));
    let label =
        if shadow::has_labels(address, bytes) { label_of_bytes(address, bytes, value) } else { Label::CONCRETE };
    Labelled::new(label, value, 8 * bytes as u32)
}

/// A byte of the program's memory, which must be readable. No sanitizer sees the read.
#[inline(always)]
pub fn byte_at(address: usize) -> u8 {
    // SAFETY: callers pass addresses that the program uses, or that lie in the same object or page.
    unsafe { (address as *const u8).read_volatile() }
}

/// Copies bytes without their labels, between valid ranges that do not overlap. No sanitizer sees it.
pub fn copy_values(to: usize, from: usize, bytes: usize) {
    // SAFETY: callers pass our own buffers, or ranges that the program gave for just such a copy.
    unsafe {
        core::arch::asm!(
            "rep movsb",
            inout("rsi") from => _, inout("rdi") to => _, inout("rcx") bytes => _,
            options(nostack, preserves_flags),
        );
    }
}

/// The pointer in a variable that the C library has just written, and that so has no label.
pub fn written_pointer(variable: usize) -> usize {
    shadow::clear(variable, size_of::<usize>());
    read(variable, size_of::<usize>()).value as usize
}

located_hook!("__unmaze_store1" => store::<1>);
located_hook!("__unmaze_store2" => store::<2>);
located_hook!("__unmaze_store4" => store::<4>);
located_hook!("__unmaze_store8" => store::<8>);
extern "C" fn store<const BYTES: usize>(address: usize, address_label: Label, value: u64, label: Label) {
    if accesses::are_counted() {
        accesses::storing(address, BYTES);
    }
    if !address_label.is_concrete() {
        return lookup::store(address, address_label, Labelled::new(label, value, 8 * BYTES as u32));
    }
    let offset = address % PAGE_BYTES;
    match shadow::page(address) {
        Some(page) if offset + BYTES <= PAGE_BYTES => {
            let step = u32::from(!label.is_concrete());
            page[offset..offset + BYTES]
                .iter_mut()
                .zip(0..)
                .for_each(|(byte, index)| *byte = ByteLabel::new(label, index * step));
        }
        None if offset + BYTES <= PAGE_BYTES && label.is_concrete() => {}
        _ => set_label(address, BYTES, label),
    }
}

/// Labels up to eight bytes as holding one value.
#[inline(never)]
pub extern "C" fn set_label(address: usize, bytes: usize, label: Label) {
    for index in 0..bytes {
        shadow::set(
            address.wrapping_add(index),
            if label.is_concrete() { ByteLabel(0) } else { ByteLabel::new(label, index as u32) },
        );
    }
}

located_hook!("__unmaze_copy" => announce_copy);
extern "C" fn announce_copy(
    to: usize,
    from: usize,
    bytes: usize,
    to_label: Label,
    from_label: Label,
    bytes_label: Label,
) {
    copy(to, from, bytes, to_label, from_label, bytes_label);
    super::thread::current().announced_copy = [to, from, bytes];
}

/// Follows a copy of `bytes` bytes. With `from` null, what is written is concrete.
pub fn copy(to: usize, from: usize, bytes: usize, to_label: Label, from_label: Label, bytes_label: Label) {
    if to_label.0 | from_label.0 | bytes_label.0 != 0 {
        let size = Labelled::word(bytes_label, bytes as u64);
        pin_block(from, from_label, size, LossCause::LoadAddress);
        pin_block(to, to_label, size, LossCause::StoreAddress);
        events::pin(EventKind::Size, bytes_label, LossCause::Size);
    }
    if from == 0 { shadow::clear(to, bytes) } else { shadow::copy(to, from, bytes) }
}

located_hook!("__unmaze_fill" => fill);
/// Follows a fill with the low byte of a value that has `byte_label`.
pub extern "C" fn fill(to: usize, byte: u64, bytes: usize, to_label: Label, byte_label: Label, bytes_label: Label) {
    const MOST_LABELLED_BYTES: usize = 1 << 24;
    copy(to, 0, bytes, to_label, Label::CONCRETE, bytes_label);
    let label = ByteLabel::new(nodes::extract(byte_label, 0, 8, byte & 0xff), 0);
    if label.0 != 0 {
        (0..bytes.min(MOST_LABELLED_BYTES)).for_each(|index| shadow::set(to.wrapping_add(index), label));
    }
}

/// Records that a block is used where it is, and what keeps it inside its object.
fn pin_block(address: usize, label: Label, size: Labelled, cause: LossCause) {
    if !label.is_concrete() || !size.label.is_concrete() {
        objects::note_bounds(address, label, size);
    }
    events::pin(EventKind::Address, label, cause);
}
