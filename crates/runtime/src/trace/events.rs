//! Events, and the count of what was lost at each instruction.

use super::{counting, expression::Labelled, pages, thread};
use crate::{modules, shared::shared, sys::ProcessWide};
use unmaze_abi::trace::{Event, EventKind, LOSS_SLOTS, Label, LossCause, MAX_EVENTS, TraceFeatures};

/// One instruction records this many events of a kind, unless it is a site.
pub const MOST_FOR_AN_INSTRUCTION: u16 = 32;
/// One region is merged this often. In a hot loop, each merge would nest in the last.
const MOST_MERGES: u16 = 256;
const VISIT_SLOTS: usize = 1 << 12;
const LOSS_PROBES: usize = 16;

static EVENT_LIMIT: ProcessWide<u32> = ProcessWide::new(0);
/// Hashed with no check of the key: a collision makes an instruction back off sooner.
static VISITS: ProcessWide<[u16; VISIT_SLOTS]> = ProcessWide::new([0; VISIT_SLOTS]);

/// What an instruction may do only a limited number of times.
#[derive(Clone, Copy)]
pub enum Allowance {
    Event(EventKind),
    Lookup,
    Scatter,
    Merge,
    LongText,
}

pub fn begin() {
    *EVENT_LIMIT.get() = shared().trace.header.event_limit.min(MAX_EVENTS as u32);
}

#[inline]
fn spread(address: u64, salt: u64) -> usize {
    ((address ^ salt << 48).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize
}

/// Whether the calling instruction has used its allowance fewer than `most` times. This is one more.
#[inline]
pub fn spend(allowance: Allowance, most: u16) -> bool {
    uses_before(allowance, most) < most
}

/// As [`spend`], and says how often it has been used, up to `most`.
#[inline]
pub fn uses_before(allowance: Allowance, most: u16) -> u16 {
    let salt = match allowance {
        Allowance::Event(kind) => kind as u64,
        Allowance::Lookup => 100,
        Allowance::Scatter => 101,
        Allowance::Merge => 99,
        Allowance::LongText => 102,
    };
    let visits = &mut VISITS.get()[spread(thread::return_address(), salt) % VISIT_SLOTS];
    let before = *visits;
    *visits += u16::from(before < most);
    before
}

#[inline]
fn record(kind: u16, label: Label, place: u64, context: u32) {
    let trace = &mut shared().trace;
    let index = counting::next(&mut trace.header.events);
    if index < *EVENT_LIMIT.get() {
        trace.events[index as usize % MAX_EVENTS] = Event { kind, context: context as u16, label, place };
        if index % pages::STRIDE == pages::STRIDE - 1 {
            pages::grow(&mut trace.events, index, &mut trace.header.huge_event_bytes);
        }
    } else {
        (trace.header.events, trace.header.truncated) = (*EVENT_LIMIT.get(), 1);
    }
}

/// Records an event at the calling instruction, unless that has had its share.
#[inline]
pub fn note(kind: EventKind, label: Label) {
    if !label.is_concrete() && spend(Allowance::Event(kind), MOST_FOR_AN_INSTRUCTION) {
        note_always(kind, label);
    }
}

/// Records an event at the calling instruction.
pub fn note_always(kind: EventKind, label: Label) {
    if !label.is_concrete() {
        record(kind as u16, label, thread::return_address(), 0);
    }
}

/// Records that a library call went the way it did because a truth value is what it is.
pub fn assume(truth: Labelled) {
    let held = if truth.value != 0 { truth } else { truth.equals(truth.like(0)) };
    note_always(EventKind::Assumption, held.label);
}

/// Counts a loss at the calling instruction.
pub fn lose(cause: LossCause) {
    let address = thread::return_address();
    let (losses, home) = (&mut shared().trace.header.losses, spread(address, cause as u64));
    let fits = |slot: &usize| {
        losses[*slot].address == 0 || (losses[*slot].address, losses[*slot].cause) == (address, cause as u32)
    };
    let slot = (home..home + LOSS_PROBES).map(|slot| slot % LOSS_SLOTS).find(fits);
    let loss = &mut losses[slot.unwrap_or((home + LOSS_PROBES - 1) % LOSS_SLOTS)];
    if loss.address == 0 {
        (loss.address, loss.cause) = (address, cause as u32);
    }
    loss.count = loss.count.saturating_add(1);
}

/// Follows only the value of a labelled address or size: records that, and counts the loss.
#[inline]
pub fn pin(kind: EventKind, label: Label, cause: LossCause) {
    if !label.is_concrete() {
        note(kind, label);
        lose(cause);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __unmaze_site(site: usize, label: Label, context: u32, is_merged: u32) {
    if !label.is_concrete()
        && let Some(edge) = modules::edge_at(site)
    {
        record(EventKind::Site as u16 | if is_merged != 0 { Event::MERGED } else { 0 }, label, edge.into(), context);
    }
}

located_hook!("__unmaze_merge" => merge);
extern "C" fn merge(site: usize, decider: Label) -> u32 {
    let is_wanted = super::is_on(TraceFeatures::MERGING) && !decider.is_concrete();
    (is_wanted && spend(Allowance::Merge, MOST_MERGES) && !is_denied(site)).into()
}

#[inline(never)]
fn is_denied(site: usize) -> bool {
    let header = &shared().trace.header;
    let denied = header.denied.get(..header.denied_regions as usize).unwrap_or_default();
    !denied.is_empty() && modules::edge_at(site).is_some_and(|edge| denied.binary_search(&edge).is_ok())
}

located_hook!("__unmaze_note" => note_hook);
extern "C" fn note_hook(kind: u32, label: Label) {
    match EventKind::from_code(kind as u8).unwrap_or(EventKind::Unwritten) {
        // It stands for the constraints of a whole region, whose merges have their own allowance.
        EventKind::Exit => note_always(EventKind::Exit, label),
        kind => note(kind, label),
    }
}

located_hook!("__unmaze_lose" => lose_hook);
extern "C" fn lose_hook(cause: u32, label: Label) {
    if !label.is_concrete() {
        lose(LossCause::from_code(cause as u8).unwrap_or(LossCause::Unsupported));
    }
}
