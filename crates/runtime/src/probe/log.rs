//! Logs what the probing body compares.

use super::mix;
use crate::{
    shared::{atomic, shared},
    sys::ProcessWide,
};
use core::sync::atomic::Ordering;
use unmaze_abi::control::{NumberComparison, TextComparison};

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
pub fn has_room_for(site: u32) -> bool {
    SEEN.get().by_site[site as usize % SLOTS] < MOST_FOR_A_SITE
}

/// Appends a comparison to `list`, unless it is a repeat.
#[inline]
fn append<T>(site: u32, operands: u64, count: &mut u32, list: &mut [T], comparison: T) {
    let (seen, hash) = (SEEN.get(), mix(operands, site.into()));
    let tag = (hash >> 32) as u16 | 1;
    if core::mem::replace(&mut seen.recent[(hash >> 51) as usize], tag) == tag {
        return;
    }
    seen.by_site[site as usize % SLOTS] = seen.by_site[site as usize % SLOTS].saturating_add(1);
    if let Some(slot) = list.get_mut(atomic(count).fetch_add(1, Ordering::Relaxed) as usize) {
        *slot = comparison;
    }
}

pub fn numbers(compared: NumberComparison) {
    if has_room_for(compared.site) {
        let (memory, hash) = (shared(), mix(mix(0, compared.left), compared.right));
        append(compared.site, hash, &mut memory.progress.number_comparisons, &mut memory.number_comparisons, compared);
    }
}

pub fn texts(compared: &TextComparison) {
    let bytes = compared.texts.iter().zip(compared.lengths).flat_map(|(text, length)| text.iter().take(length.into()));
    let (memory, hash) = (shared(), bytes.fold(0, |hash, &byte| mix(hash, u64::from(byte) + 1)));
    append(compared.site, hash, &mut memory.progress.text_comparisons, &mut memory.text_comparisons, *compared);
}
