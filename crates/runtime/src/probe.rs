//! Logs what the probing body compares.

use crate::{
    modules,
    shared::{atomic, shared},
    sys::ProcessWide,
};
use core::sync::atomic::Ordering;
use unmaze_abi::{
    control::{COMPARED_TEXT_BYTES, NumberComparison, TextComparison},
    hooks::TextKind,
};

/// One site logs at most this many distinct comparisons in an execution, so that a hot loop leaves
/// room for the code after it.
const MOST_FOR_A_SITE: u8 = 96;
const SLOTS: usize = 1 << 13;

/// Both tables are hashed with no check of the key: a collision costs a record, or repeats one.
struct Seen {
    recent: [u16; SLOTS],
    by_site: [u8; SLOTS],
}

static SEEN: ProcessWide<Seen> = ProcessWide::new(Seen { recent: [0; SLOTS], by_site: [0; SLOTS] });

pub fn begin_execution() {
    SEEN.get().recent.fill(0);
    SEEN.get().by_site.fill(0);
}

#[inline]
fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(29) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline]
fn is_exhausted(site: usize) -> bool {
    SEEN.get().by_site[site % SLOTS] >= MOST_FOR_A_SITE
}

/// The site's edge, if this comparison is worth a record.
#[inline]
fn admit(site: usize, operands: u64) -> Option<u32> {
    let (seen, hash) = (SEEN.get(), mix(operands, site as u64));
    let tag = (hash >> 32) as u16 | 1;
    if core::mem::replace(&mut seen.recent[(hash >> 51) as usize], tag) == tag {
        return None;
    }
    seen.by_site[site % SLOTS] = seen.by_site[site % SLOTS].saturating_add(1);
    modules::edge_at(site)
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_probe_numbers(site: usize, shape: u32, left: u64, right: u64) {
    if is_exhausted(site) {
        return;
    }
    let Some(site) = admit(site, mix(mix(0, left), right)) else { return };
    let memory = shared();
    let index = atomic(&mut memory.progress.number_comparisons).fetch_add(1, Ordering::Relaxed);
    if let Some(slot) = memory.number_comparisons.get_mut(index as usize) {
        *slot = NumberComparison { site, bytes: shape as u16, flags: (shape >> 16) as u16, left, right };
    }
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_probe_texts(
    site: usize,
    kind: u32,
    left: *const u8,
    right: *const u8,
    left_limit: usize,
    right_limit: usize,
) {
    if is_exhausted(site) || left.is_null() || right.is_null() {
        return;
    }
    let mut record = TextComparison { site: 0, lengths: [0; 2], texts: [[0; COMPARED_TEXT_BYTES]; 2] };
    let mut hash = 0;
    for (side, (start, limit)) in [(left, left_limit), (right, right_limit)].into_iter().enumerate() {
        for offset in 0..limit.min(COMPARED_TEXT_BYTES) {
            // SAFETY: the program is about to give these bytes to the C library, which may read them.
            let byte = unsafe { start.add(offset).read_volatile() };
            if byte == 0 && kind == TextKind::Strings as u32 {
                break;
            }
            record.texts[side][offset] = byte;
            record.lengths[side] += 1;
            hash = mix(hash, u64::from(byte) + 1);
        }
    }
    let Some(site) = admit(site, hash) else { return };
    let memory = shared();
    let index = atomic(&mut memory.progress.text_comparisons).fetch_add(1, Ordering::Relaxed);
    if let Some(slot) = memory.text_comparisons.get_mut(index as usize) {
        *slot = TextComparison { site, ..record };
    }
}
