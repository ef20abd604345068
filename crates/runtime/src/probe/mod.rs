//! The hooks of the probing body. Each passes what it sees to the parts that the request asks for.

mod constants;
mod features;
mod log;

use crate::{modules, shared::shared, sys::ProcessWide};
use core::slice;
use unmaze_abi::{
    control::{COMPARED_TEXT_BYTES, ComparisonFlags, NumberComparison, TextComparison},
    hooks::TextKind,
    probing::{FeatureKind, MAX_WAIVERS, Probing},
};

pub use constants::{find_constant_data, is_constant};

static PROBING: ProcessWide<Probing> = ProcessWide::new(Probing::NOTHING);

pub fn begin_execution(probing: Probing) {
    *PROBING.get() = probing;
    features::begin_execution();
    if probing.has(Probing::LOG) {
        log::begin_execution();
    }
}

#[inline]
fn mix(hash: u64, value: u64) -> u64 {
    (hash.rotate_left(29) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// A site as one visit sees it.
#[derive(Clone, Copy)]
struct Visit {
    /// The edge of its side 0.
    site: u32,
    /// Where its function returns to, as a distance that does not depend on where the program is loaded.
    caller: u64,
}

impl Visit {
    #[inline]
    fn at(counter: usize, return_address: usize) -> Option<Self> {
        /// No object is this large, so a caller that is further off lies in another one, at any distance.
        const NEAR: usize = 1 << 30;
        let distance = counter.wrapping_sub(return_address);
        Some(Self { site: modules::edge_at(counter)?, caller: if distance < NEAR { distance as u64 } else { 0 } })
    }
}

#[inline]
fn numbers(visit: Visit, shape: u32, left: u64, right: u64) -> NumberComparison {
    NumberComparison { site: visit.site, bytes: shape as u16, flags: (shape >> 16) as u16, left, right }
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_probe_numbers(counter: usize, shape: u32, left: u64, right: u64, return_address: usize) {
    if *PROBING.get() != Probing::WAIVE {
        observe_numbers(counter, shape, left, right, return_address);
    }
}

#[inline]
fn observe_numbers(counter: usize, shape: u32, left: u64, right: u64, return_address: usize) {
    let (probing, Some(visit)) = (*PROBING.get(), Visit::at(counter, return_address)) else { return };
    if probing == Probing::LOG {
        log::numbers(numbers(visit, shape, left, right));
    } else if probing.has_features() {
        features::of_numbers(probing, visit, &numbers(visit, shape, left, right));
    }
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_probe_pair(counter: usize, shape: u32, left: u64, right: u64, return_address: usize) -> u64 {
    let probing = *PROBING.get();
    if !probing.has(Probing::WAIVE) {
        observe_numbers(counter, shape, left, right, return_address);
        return left;
    }
    let waivers = &shared().waivers;
    let is_waived = |visit: &Visit| waivers.sites[..MAX_WAIVERS.min(waivers.count as usize)].contains(&visit.site);
    let Some(visit) = Visit::at(counter, return_address).filter(is_waived) else { return left };
    if left != right && probing.has(Probing::LOG) {
        log::numbers(numbers(visit, shape, left, right));
    }
    right
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_probe_switch(counter: usize, bytes: u32, value: u64, table: *const u64, return_address: usize) {
    let probing = *PROBING.get();
    let Some(visit) = (!probing.has(Probing::WAIVE)).then(|| Visit::at(counter, return_address)).flatten() else {
        return;
    };
    if probing.has(Probing::LOG) {
        log::numbers(numbers(visit, bytes | u32::from(ComparisonFlags::SWITCH) << 16, value, 0));
    } else {
        // SAFETY: the compiler made this constant table: a count, and then that many cases.
        let cases = unsafe { slice::from_raw_parts(table.add(1), *table as usize) };
        features::of_switch(probing, visit, bytes, value, cases);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_probe_load(address: usize) {
    if PROBING.get().has(Probing::features(FeatureKind::Data))
        && let Some(place) = constants::place_of(address)
    {
        features::of_constant(place);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_probe_texts(
    counter: usize,
    kind: u32,
    left: *const u8,
    right: *const u8,
    left_limit: usize,
    right_limit: usize,
) {
    let probing = *PROBING.get();
    let Some(site) = modules::edge_at(counter).filter(|_| !left.is_null() && !right.is_null()) else { return };
    let read = || {
        let mut compared = TextComparison { site, lengths: [0; 2], texts: [[0; COMPARED_TEXT_BYTES]; 2] };
        for (side, (start, limit)) in [(left, left_limit), (right, right_limit)].into_iter().enumerate() {
            for offset in 0..limit.min(COMPARED_TEXT_BYTES) {
                // SAFETY: the program is about to give these bytes to the C library, which may read them.
                let byte = unsafe { start.add(offset).read_volatile() };
                if byte == 0 && kind == TextKind::Strings as u32 {
                    break;
                }
                compared.texts[side][offset] = byte;
                compared.lengths[side] += 1;
            }
        }
        compared
    };
    if probing == Probing::LOG && log::has_room_for(site) {
        log::texts(&read());
    } else if probing.has_features() {
        let constant = constants::place_of(right as usize).or_else(|| constants::place_of(left as usize));
        features::of_texts(probing, &read(), constant.unwrap_or(0));
    }
}
