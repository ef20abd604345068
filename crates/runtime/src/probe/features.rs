//! Turns what the probing body sees into features, and reports those that beat their best score.
//!
//! Scores only rise, so nothing is cleared between executions.

use super::{Visit, mix};
use crate::{
    shared::{atomic, shared},
    sys::ProcessWide,
};
use core::sync::atomic::Ordering;
use unmaze_abi::{
    control::{ComparisonFlags, MAX_EDGES, NumberComparison, TextComparison},
    probing::{Feature, FeatureKind, FeatureKind::*, Probing, SLOTS_PER_KIND},
};

const GRAM_BITS: u32 = 21;

/// Hashes of the last three outcomes.
static HISTORY: ProcessWide<u64> = ProcessWide::new(0);

pub fn begin_execution() {
    *HISTORY.get() = 0;
}

#[inline]
fn offer(kind: FeatureKind, key: u64, score: u32) {
    let feature = Feature::new(kind, (mix(0, key) >> (64 - SLOTS_PER_KIND.ilog2())) as usize, score as u8);
    if feature.score() > shared().scores[feature.slot()] {
        report(feature);
    }
}

#[cold]
fn report(feature: Feature) {
    let memory = shared();
    let index = atomic(&mut memory.progress.features).fetch_add(1, Ordering::Relaxed);
    if let Some(slot) = memory.features.get_mut(index as usize) {
        *slot = feature;
        memory.scores[feature.slot()] = feature.score();
    }
}

/// The features that tell the same outcome apart by what led to it.
#[inline]
fn of_outcome(probing: Probing, visit: Visit, outcome: u32) {
    let outcome = mix(0, u64::from(visit.site) << 32 | u64::from(outcome));
    if probing.has(Probing::features(Context)) {
        offer(Context, mix(outcome, visit.caller), 1);
    }
    if probing.has(Probing::features(Ngram)) {
        let history = HISTORY.get();
        *history = (*history << GRAM_BITS | outcome >> (64 - GRAM_BITS)) & !(1 << 63);
        offer(Ngram, *history ^ *history >> 31, 1);
    }
}

/// How many of the `bytes` are 0 in `difference`.
#[inline]
fn equal_bytes(difference: u64, bytes: u32) -> u64 {
    difference.to_le_bytes().iter().take(bytes as usize).filter(|&&byte| byte == 0).count() as u64
}

#[inline]
pub fn of_numbers(probing: Probing, visit: Visit, compared: &NumberComparison) {
    let NumberComparison { site, left, right, .. } = *compared;
    let (has, bits) = (|flag: u16| compared.flags & flag != 0, u32::from(compared.bytes) * 8);
    let (difference, is_order) = (left ^ right, has(ComparisonFlags::ORDER));
    let common_high_bits = difference.leading_zeros().saturating_sub(64u32.saturating_sub(bits));
    if probing.has(Probing::features(Data)) {
        // Two variables, such as a loop's counter and its bound, matter only while a side is open.
        let is_open = |side: usize| shared().known.0[(site as usize + side) % MAX_EDGES] == 0;
        if has(ComparisonFlags::CONSTANT) || is_open(0) || is_open(1) {
            let nearness = if is_order { common_high_bits } else { bits.saturating_sub(difference.count_ones()) };
            offer(Data, site.into(), 1 + nearness);
        }
        return;
    }
    let sign = u64::from(has(ComparisonFlags::SIGNED)).wrapping_shl(bits.wrapping_sub(1));
    let is_less = is_order && left ^ sign < right ^ sign;
    let outcome = u32::from(difference == 0) << 1 | u32::from(is_less);
    if probing.has(Probing::features(Split)) {
        let agreeing = if is_order { u64::from(common_high_bits / 8) } else { equal_bytes(difference, bits / 8) };
        offer(Split, u64::from(site) << 32 | agreeing << 2 | u64::from(outcome), 1);
    }
    of_outcome(probing, visit, outcome);
}

/// `cases` are in ascending order.
pub fn of_switch(probing: Probing, visit: Visit, bytes: u32, value: u64, cases: &[u64]) {
    let found = cases.binary_search(&value);
    of_outcome(probing, visit, found.map_or(0, |case| case as u32 + 1));
    let (Ok(place) | Err(place)) = found;
    let above = place + usize::from(found.is_ok());
    for neighbour in [place.wrapping_sub(1), above] {
        let Some(difference) = cases.get(neighbour).map(|case| case ^ value) else { continue };
        let key = (u64::from(visit.site) << 32 | neighbour as u64) << 4;
        if probing.has(Probing::features(Data)) {
            offer(Data, key, 1 + (bytes * 8).saturating_sub(difference.count_ones()));
        }
        if probing.has(Probing::features(Split)) {
            offer(Split, key | equal_bytes(difference, bytes), 1);
        }
    }
}

/// `constant` tells apart the constants that one site compares with, such as the keywords of a table.
pub fn of_texts(probing: Probing, compared: &TextComparison, constant: u64) {
    let [left, right] = [0, 1].map(|side| compared.texts[side].iter().take(compared.lengths[side].into()));
    let matched = left.zip(right).take_while(|(one, other)| one.eq_ignore_ascii_case(other)).count() as u32;
    let key = mix(mix(0, compared.site.into()), constant);
    if probing.has(Probing::features(Data)) {
        offer(Data, key, 1 + matched + u32::from(compared.lengths == [matched as u16; 2]));
    }
    if probing.has(Probing::features(Split)) {
        offer(Split, key.wrapping_add(matched.into()), 1);
    }
}

/// The program has read constant data at `place`.
#[inline]
pub fn of_constant(place: u64) {
    offer(Data, place, 1);
}
