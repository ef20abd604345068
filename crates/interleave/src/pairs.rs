//! Finds the steps of different threads whose order may matter, and schedules that change it.

use crate::{Run, StepIndex};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use unmaze_abi::turns::StepKind;

const MAX_PAIRS: usize = 4096;
/// Of one address, the latest steps of so many threads and places are remembered.
const MAX_RIVALS: usize = 32;

/// Two steps that use one address, not both only to read, and of which neither happens before the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The same for the same two instructions in the same order, in every run of one server.
    pub key: u64,
    /// Whether they are accesses with no lock in common.
    pub is_unguarded: bool,
    /// The steps themselves, or under a common lock, where the first took it and the second gave it back.
    first: StepIndex,
    second: StepIndex,
}

/// How a pair's second step is moved up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// To just before the first, whose thread then goes on.
    Swap,
    /// The same, but its own thread goes on.
    Overtake,
    /// To just after the first, and its own thread goes on.
    Follow,
}

impl Way {
    pub const ALL: [Self; 3] = [Self::Swap, Self::Overtake, Self::Follow];
}

pub(crate) fn is_access(kind: StepKind) -> bool {
    matches!(kind, StepKind::Load | StepKind::Store | StepKind::Update)
}

pub(crate) fn is_acquisition(kind: StepKind) -> bool {
    matches!(kind, StepKind::Acquire | StepKind::AcquireShared)
}

/// Calls `visit` with each access or acquisition, after each earlier one that it could have come before.
pub(crate) fn each_conflict(run: &Run, mut visit: impl FnMut(StepIndex, StepIndex)) {
    let only_reads = |index| matches!(run.kind(index), StepKind::Load | StepKind::AcquireShared);
    let mut rivals: FxHashMap<u64, Vec<StepIndex>> = FxHashMap::default();
    for second in run.indices().filter(|&index| is_access(run.kind(index)) || is_acquisition(run.kind(index))) {
        let step = run.step(second);
        let rivals = rivals.entry(step.address).or_default();
        for &first in rivals.iter() {
            let is_alike = is_access(run.kind(first)) == is_access(run.kind(second));
            if is_alike && !(only_reads(first) && only_reads(second)) && !run.leads_to(first, second) {
                visit(first, second);
            }
        }
        rivals.retain(|&earlier| (run.step(earlier).thread, run.step(earlier).place) != (step.thread, step.place));
        rivals.drain(..(rivals.len() + 1).saturating_sub(MAX_RIVALS));
        rivals.push(second);
    }
}

/// In the order of their second steps. Of those with one key it gives the first, the second, the fourth and so on.
pub fn pairs(run: &Run) -> Vec<Pair> {
    let (mut pairs, mut counts) = (Vec::new(), FxHashMap::<u64, u32>::default());
    each_conflict(run, |first, second| {
        // Locks are often taken in one wrapper, so the place alone would not tell a nested one.
        let key = FxBuildHasher.hash_one([first, second].map(|it| (run.step(it).place, run.held(it).len())));
        let count = counts.entry(key).or_default();
        *count += 1;
        if count.is_power_of_two() && pairs.len() < MAX_PAIRS {
            pairs.extend(Pair::of(run, key, first, second));
        }
    });
    pairs
}

/// The acquisitions of a lock that keeps two steps apart.
pub(crate) fn common_lock(run: &Run, first: StepIndex, second: StepIndex) -> Option<(StepIndex, StepIndex)> {
    let mut both = run.held(first).iter().flat_map(|&one| run.held(second).iter().map(move |&other| (one, other)));
    both.find(|&(one, other)| excludes(run, one, other))
}

/// Whether two acquisitions are of one lock, and cannot both hold it.
pub(crate) fn excludes(run: &Run, one: StepIndex, other: StepIndex) -> bool {
    run.step(one).address == run.step(other).address && [one, other].iter().any(|&it| run.kind(it) == StepKind::Acquire)
}

impl Pair {
    fn of(run: &Run, key: u64, first: StepIndex, second: StepIndex) -> Option<Self> {
        let Some((one, other)) = common_lock(run, first, second) else {
            return Some(Self { key, is_unguarded: is_access(run.kind(first)), first, second });
        };
        let second = run.release_of(other).unwrap_or(second);
        (!run.leads_to(one, second)).then_some(Self { key, is_unguarded: false, first: one, second })
    }

    /// The run as far as the first step, and then only what the second needs.
    pub fn schedule(&self, run: &Run, way: Way) -> Option<String> {
        let Self { first, second, .. } = *self;
        let kept = (0..first.0 + u32::from(way == Way::Follow)).map(StepIndex);
        let needed = (first.0 + 1..=second.0).map(StepIndex).filter(|&step| run.leads_to(step, second));
        run.schedule(kept.chain(needed), run.step(if way == Way::Swap { first } else { second }).thread)
    }
}
