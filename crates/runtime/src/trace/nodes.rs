//! The append-only table of nodes, and the arena beside it.

use super::{counting, pages};
use crate::{
    shared::{atomic, shared},
    sys::ProcessWide,
};
use core::{
    arch::x86_64::{_MM_HINT_T0, _mm_prefetch},
    sync::atomic::Ordering,
};
use unmaze_abi::{
    op::{BinaryOp, UnaryOp},
    trace::{ARENA_BYTES, Label, MAX_NODES, Node, NodeKind},
};

const RECENT_SLOTS: usize = 1 << 12;
/// How far ahead of the newest node the table is fetched.
const PREFETCH_DISTANCE: u32 = 16;
/// Up to here, the arena's small pages cost less than a huge one would.
const SMALL_ARENA_BYTES: u32 = 1 << 18;

/// Nodes by a hash of their fields. Parsers go over the same bytes again and again, and a new node
/// costs far more in fresh memory than a look here does.
static RECENT: ProcessWide<[Label; RECENT_SLOTS]> = ProcessWide::new([Label::CONCRETE; RECENT_SLOTS]);

/// Our own copies of the limits, out of the program's easy reach.
static NODE_LIMIT: ProcessWide<u32> = ProcessWide::new(0);
static ARENA_LIMIT: ProcessWide<usize> = ProcessWide::new(0);

pub fn begin() {
    let header = &shared().trace.header;
    *NODE_LIMIT.get() = header.node_limit.min(MAX_NODES as u32);
    *ARENA_LIMIT.get() = ARENA_BYTES.min(header.arena_limit as usize);
}

#[inline(always)]
pub fn get(label: Label) -> &'static Node {
    &shared().trace.nodes[label.0 as usize % MAX_NODES]
}

/// Starts to bring a node into the cache. A long trace is far larger than that.
#[inline(always)]
pub fn prefetch(label: Label) {
    // SAFETY: every x86-64 has SSE, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(core::ptr::from_ref(get(label)).cast()) }
}

/// Appends a node. Past the limit, the value is concrete.
#[inline(always)]
pub fn make(kind: NodeKind, op: u8, width: u32, a: Label, rest: u64, value: u64) -> Label {
    make_noting(&mut Label(0), Node { kind: kind as u8, op, width: width as u16, a, rest, value })
}

/// The label is also left in `copy`, so that its caller has nothing more to do, and needs no frame.
#[inline(always)]
fn make_noting(copy: &mut Label, node: Node) -> Label {
    let trace = &mut shared().trace;
    let index = counting::next(&mut trace.header.nodes);
    if index >= *NODE_LIMIT.get() {
        return overflow();
    }
    prefetch(Label(index + PREFETCH_DISTANCE));
    (trace.nodes[index as usize % MAX_NODES], *copy) = (node, Label(index));
    if index.is_multiple_of(pages::STRIDE) { grow(index) } else { Label(index) }
}

#[cold]
extern "C" fn overflow() -> Label {
    let header = &mut shared().trace.header;
    (header.nodes, header.truncated) = (*NODE_LIMIT.get(), 1);
    Label::CONCRETE
}

#[cold]
extern "C" fn grow(index: u32) -> Label {
    let trace = &mut shared().trace;
    pages::grow(&mut trace.nodes, index, &mut trace.header.huge_node_bytes);
    Label(index)
}

/// As [`make`], but an equal node that was made lately serves again.
#[inline(always)]
fn intern(kind: NodeKind, op: u8, width: u32, a: Label, rest: u64, value: u64) -> Label {
    let hash = (rest.rotate_left(32) ^ u64::from(a.0) << 6 ^ u64::from(op)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let slot = &mut RECENT.get()[(hash >> 52) as usize];
    let known = *slot;
    // A node that is older than its operand cannot be it, which spares a read of cold memory.
    if known > a && *get(known) == (Node { kind: kind as u8, op, width: width as u16, a, rest, value }) {
        return known;
    }
    make_noting(slot, Node { kind: kind as u8, op, width: width as u16, a, rest, value })
}

/// Reserves bytes of the arena, from a multiple of eight, and gives their offset with them.
pub fn reserve(bytes: usize) -> Option<(u64, &'static mut [u8])> {
    let trace = &mut shared().trace;
    let step = |used: u32| {
        let end = used as usize + bytes.next_multiple_of(8);
        (end <= *ARENA_LIMIT.get()).then_some(end as u32)
    };
    let Ok(start) = atomic(&mut trace.header.arena_used).fetch_update(Ordering::Relaxed, Ordering::Relaxed, step)
    else {
        trace.header.truncated = 1;
        return None;
    };
    let end = start + bytes as u32;
    if end > trace.header.huge_arena_bytes.max(SMALL_ARENA_BYTES) {
        pages::ready(&mut trace.arena, start..end, &mut trace.header.huge_arena_bytes);
    }
    Some((start.into(), trace.arena.get_mut(start as usize..start as usize + bytes)?))
}

/// The low `width` bits.
#[inline(always)]
pub fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width.clamp(1, 64))
}

#[inline(always)]
pub fn sign_extend(value: u64, width: u32) -> i64 {
    let spare = 64 - width.clamp(1, 64);
    (value << spare) as i64 >> spare
}

/// `label`, or a node for `value` if that is concrete.
#[inline]
pub fn or_constant(label: Label, width: u32, value: u64) -> Label {
    if label.is_concrete() { make(NodeKind::Constant, 0, width, Label::CONCRETE, 0, value) } else { label }
}

#[inline]
pub fn unary(op: UnaryOp, width: u32, a: Label, value: u64) -> Label {
    if a.is_concrete() { a } else { intern(NodeKind::Unary, op as u8, width, a, 0, value) }
}

/// Operands of at most 64 bits, each as its label and its value.
#[inline(always)]
pub fn binary(op: BinaryOp, width: u32, (a, left): (Label, u64), (b, right): (Label, u64), value: u64) -> Label {
    match (a.is_concrete(), b.is_concrete()) {
        (true, true) => Label::CONCRETE,
        (false, true) => intern(NodeKind::BinaryWithRight, op as u8, width, a, right, value),
        (true, false) => intern(NodeKind::BinaryWithLeft, op as u8, width, b, left, value),
        (false, false) => intern(NodeKind::Binary, op as u8, width, a, Node::pair(b, Label::CONCRETE), value),
    }
}

#[inline]
pub fn extract(a: Label, lowest: u32, width: u32, value: u64) -> Label {
    if a.is_concrete() {
        return a;
    }
    let whole = get(a);
    if u32::from(whole.width) == width {
        return a;
    }
    // C widens every small value to compute with it, and narrows it again to store it.
    if lowest == 0 && whole.kind == NodeKind::Unary as u8 && whole.op <= UnaryOp::SignExtend as u8 {
        let inner = get(whole.a);
        if u32::from(inner.width) == width && inner.value == value {
            return whole.a;
        }
    }
    intern(NodeKind::Extract, 0, width, a, lowest.into(), value)
}

/// Arms of at most 64 bits, each as its label and its value.
pub fn choose(condition: Label, width: u32, then: (Label, u64), otherwise: (Label, u64), value: u64) -> Label {
    let [then, otherwise] = [then, otherwise].map(|(label, value)| or_constant(label, width, value));
    make(NodeKind::IfThenElse, 0, width, condition, Node::pair(then, otherwise), value)
}
