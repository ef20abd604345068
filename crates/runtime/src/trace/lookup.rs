//! Loads and stores at an address that depends on the input.

use super::{
    events::{self, Allowance, MOST_FOR_AN_INSTRUCTION},
    expression::Labelled,
    is_on, memory, nodes, objects, range, shadow, snapshot,
};
use core::ops::Range;
use unmaze_abi::trace::{EventKind, Label, LossCause, Node, NodeKind, TraceFeatures};

/// A table that is longer is cut to the part around the address.
const MAX_TABLE_BYTES: usize = 4096;
/// In a longer table, cells that depend on the input count as their values.
const MAX_LABELLED_TABLE_BYTES: usize = 256;
/// A look-up whose address comes from a chain of this many is not followed. Checksums and Huffman
/// codes make chains as long as the input, which no solver could undo.
const MAX_DEPTH: u8 = 2;
/// Of one instruction, only so many of the first loads and stores at a labelled address can be followed.
const MOST_LOOKUPS: u16 = 2048;
const MOST_SCATTERS: u16 = 8;
/// A store is followed if it can land on at most this many cells.
const MAX_SCATTER_CELLS: usize = 256;

/// The readable memory that an access of `bytes` bytes could touch with another input.
fn window(address: usize, label: Label, bytes: usize) -> Option<Range<usize>> {
    let (reach, readable) = (range::reach(label), objects::readable_around(address));
    let start = address.saturating_sub(reach.below as usize).max(readable.start);
    let end = address.saturating_add(reach.above as usize).saturating_add(bytes).min(readable.end);
    (nodes::get(label).width == 64 && address + bytes <= end && end - start > bytes).then_some(start..end)
}

/// A part of a long window, cut at fixed places so that its snapshot can be shared.
fn shortened(window: Range<usize>, address: usize) -> Range<usize> {
    const STEP: usize = MAX_TABLE_BYTES / 4;
    let middle = address - address % STEP;
    if window.len() <= MAX_TABLE_BYTES {
        window
    } else {
        window.start.max(middle - STEP)..window.end.min(middle + 2 * STEP)
    }
}

fn note_bounds(address: usize, label: Label, bytes: usize) {
    objects::note_bounds(address, label, Labelled::word(Label::CONCRETE, bytes as u64));
}

/// Counts a load by the calling instruction. If that is past all that is recorded of one, it counts as lost.
#[inline(always)]
fn earlier_loads() -> Option<u16> {
    let uses = events::uses_before(Allowance::Lookup, MOST_LOOKUPS + MOST_FOR_AN_INSTRUCTION);
    if uses >= MOST_LOOKUPS + MOST_FOR_AN_INSTRUCTION {
        events::lose(LossCause::LoadAddress);
        return None;
    }
    Some(uses)
}

/// For the instruction that computes a load's address, which needs no nodes once the load would drop them.
#[inline(always)]
pub fn has_given_up() -> bool {
    earlier_loads().is_none()
}

/// The label of `value`, which was loaded from a labelled address, and has the label `own` there.
#[inline(never)]
pub extern "C" fn load(address: usize, address_label: Label, bytes: usize, own: Label, value: u64) -> Label {
    // Most of a long trace comes here with nothing left to record.
    let Some(uses) = earlier_loads() else { return own };
    // Where the cell itself depends on the input, changing it is far easier than moving away.
    let may_follow = own.is_concrete() && uses < MOST_LOOKUPS && is_on(TraceFeatures::TABLES);
    record_load(address, address_label, bytes, (own, value), may_follow)
}

#[inline(never)]
fn record_load(
    address: usize,
    address_label: Label,
    bytes: usize,
    (own, value): (Label, u64),
    may_follow: bool,
) -> Label {
    note_bounds(address, address_label, bytes);
    let followed = if may_follow { look_up(address, address_label, bytes, value) } else { Err(LossCause::LoadAddress) };
    followed.unwrap_or_else(|cause| {
        events::pin(EventKind::Address, address_label, cause);
        own
    })
}

fn look_up(address: usize, address_label: Label, bytes: usize, value: u64) -> Result<Label, LossCause> {
    let depth = range::lookup_depth(address_label, MAX_DEPTH);
    if depth >= MAX_DEPTH {
        return Err(LossCause::LookupDepth);
    }
    let window = shortened(window(address, address_label, bytes).ok_or(LossCause::LoadAddress)?, address);
    let offset = objects::offset_from(window.start, address, address_label);
    let table =
        if window.len() <= MAX_LABELLED_TABLE_BYTES { snapshot::of(window) } else { snapshot::of_values(window) };
    if table.is_concrete() || offset.label.is_concrete() {
        return Err(LossCause::LoadAddress);
    }
    Ok(nodes::make(
        NodeKind::Lookup,
        depth + 1,
        8 * bytes as u32,
        table,
        Node::pair(offset.label, Label::CONCRETE),
        value,
    ))
}

/// The cell of `bytes` bytes at `offset` in a constant table that the C library consults.
pub fn in_table(table: Range<usize>, offset: Labelled, bytes: usize) -> Labelled {
    let value = memory::read(table.start + offset.value as usize, bytes);
    if !is_on(TraceFeatures::TABLES) {
        events::pin(EventKind::Address, offset.label, LossCause::LoadAddress);
        return value;
    }
    let (table, depth) = (snapshot::of_values(table), range::lookup_depth(offset.label, u8::MAX).saturating_add(1));
    if table.is_concrete() || offset.label.is_concrete() {
        return value;
    }
    let rest = Node::pair(offset.label, Label::CONCRETE);
    Labelled { label: nodes::make(NodeKind::Lookup, depth, value.width, table, rest, value.value), ..value }
}

/// Follows a store of `value` that is about to be made at a labelled address.
#[inline(never)]
pub fn store(address: usize, address_label: Label, value: Labelled) {
    let bytes = value.width as usize / 8;
    let uses = events::uses_before(Allowance::Scatter, MOST_SCATTERS + MOST_FOR_AN_INSTRUCTION);
    if uses >= MOST_SCATTERS + MOST_FOR_AN_INSTRUCTION {
        events::lose(LossCause::StoreAddress);
        return memory::set_label(address, bytes, value.label);
    }
    note_bounds(address, address_label, bytes);
    if !(uses < MOST_SCATTERS && is_on(TraceFeatures::TABLES) && scatter(address, address_label, value)) {
        events::pin(EventKind::Address, address_label, LossCause::StoreAddress);
        memory::set_label(address, bytes, value.label);
    }
}

/// Labels each cell that the store could land on as holding the value if it does.
fn scatter(address: usize, address_label: Label, value: Labelled) -> bool {
    let bytes = value.width as usize / 8;
    let Some(window) = window(address, address_label, bytes).filter(|window| window.len() <= MAX_SCATTER_CELLS * bytes)
    else {
        return false;
    };
    let cells = || (window.start + (address - window.start) % bytes..=window.end - bytes).step_by(bytes);
    // Input that lies in the object would be harder to solve for, each byte behind a condition.
    let is_plain = |cell: usize| {
        let label = shadow::get(cell).label();
        label.is_concrete() || nodes::get(label).kind == NodeKind::IfThenElse as u8
    };
    if !cells().all(is_plain) {
        return false;
    }
    let offset = objects::offset_from(window.start, address, address_label);
    let value = Labelled { label: nodes::or_constant(value.label, value.width, value.value), ..value };
    for cell in cells() {
        let lands_here = offset.equals(offset.like((cell - window.start) as u64));
        memory::set_label(cell, bytes, lands_here.choose(value, memory::read(cell, bytes)).label);
    }
    true
}
