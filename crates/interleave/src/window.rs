//! The steps of a run that one query may put in another order, and the rules that any order must keep.

use crate::{
    Run, StepIndex,
    pairs::{common_lock, each_conflict, excludes, is_access, is_acquisition},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use unmaze_abi::turns::{MAX_WATCHED, StepKind};

/// Memory that threads contend for, and always use whole.
#[derive(Debug, PartialEq, Eq)]
pub struct Cell {
    pub bytes: u8,
    pub accesses: Vec<StepIndex>,
}

/// From a lock's acquisition to its release, if that is in the window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Section {
    pub start: StepIndex,
    pub end: Option<StepIndex>,
}

/// The start of a run, without the steps that no other thread can notice.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Window {
    /// In the recorded order.
    pub steps: Vec<StepIndex>,
    /// The first step past it.
    pub end: StepIndex,
    /// Steps of which the first must come before the second.
    pub orders: Vec<(StepIndex, StepIndex)>,
    /// The steps that nothing is gained by putting off, each with the last one before it in its thread that may be.
    pub leaders: FxHashMap<StepIndex, StepIndex>,
    /// Sections that cannot overlap.
    pub exclusions: Vec<(Section, Section)>,
    pub cells: Vec<Cell>,
    /// The steps that read a cell, in the recorded order.
    pub reads: Vec<StepIndex>,
}

impl Window {
    pub const MAX_STEPS: usize = MAX_WATCHED;

    pub fn of(run: &Run) -> Self {
        let (mut contended, mut unguarded) = (FxHashSet::default(), FxHashSet::default());
        each_conflict(run, |first, second| {
            contended.insert(run.step(second).address);
            unguarded.extend(common_lock(run, first, second).is_none().then_some(run.step(second).address));
        });
        let matters = |&index: &StepIndex| match run.kind(index) {
            StepKind::Pause => false,
            kind if is_access(kind) || is_acquisition(kind) || kind == StepKind::Release => {
                contended.contains(&run.step(index).address)
            }
            _ => true,
        };
        let mut mattering = run.indices().filter(matters);
        let steps: Vec<StepIndex> = mattering.by_ref().take(Self::MAX_STEPS).collect();
        let end = mattering.next().unwrap_or(StepIndex(u32::MAX));
        let mut window = Self { steps, end, ..Self::default() };
        window.order_threads(run, &unguarded);
        let mut users: BTreeMap<u64, Vec<StepIndex>> = BTreeMap::new();
        window.steps.iter().for_each(|&index| users.entry(run.step(index).address).or_default().push(index));
        for users in users.into_values() {
            let of_kind =
                |is_it: fn(StepKind) -> bool| users.iter().copied().filter(|&it| is_it(run.kind(it))).collect();
            window.add_memory(run, of_kind(is_access));
            window.add_lock(run, of_kind(is_acquisition));
        }
        window.reads.sort_unstable();
        window
    }

    fn order_threads(&mut self, run: &Run, unguarded: &FxHashSet<u64>) {
        let (mut latest, mut previous, mut creation) = (FxHashMap::default(), FxHashMap::default(), None);
        for &index in &self.steps {
            previous.extend(latest.insert(run.step(index).thread, index).map(|earlier| (index, earlier)));
            self.orders.extend(previous.get(&index).map(|&earlier| (earlier, index)));
            let is_guarded = is_access(run.kind(index)) && !unguarded.contains(&run.step(index).address);
            let follows = is_guarded || matches!(run.kind(index), StepKind::Release | StepKind::End);
            if let Some(earlier) = previous.get(&index).filter(|_| follows) {
                self.leaders.insert(index, *self.leaders.get(earlier).unwrap_or(earlier));
            }
            // Threads would get other numbers otherwise.
            if run.kind(index) == StepKind::Create {
                self.orders.extend(creation.replace(index).map(|earlier| (earlier, index)));
            }
        }
        for &(cause, effect) in run.causes.iter().take_while(|(_, effect)| *effect < self.end) {
            self.orders.push((cause, effect));
            // A signal wakes only a thread that is waiting by then.
            let has_waited = |&&start: &&StepIndex| start < cause && run.kind(start) == StepKind::Release;
            let start = previous.get(&effect).filter(has_waited).filter(|_| run.kind(cause) == StepKind::Notify);
            self.orders.extend(start.map(|&start| (start, cause)));
        }
    }

    fn add_memory(&mut self, run: &Run, accesses: Vec<StepIndex>) {
        let Some(bytes) = accesses.first().map(|&first| run.step(first).bytes) else { return };
        if matches!(bytes, 1 | 2 | 4 | 8) && accesses.iter().all(|&index| run.step(index).bytes == bytes) {
            self.reads.extend(accesses.iter().filter(|&&index| run.kind(index) != StepKind::Store));
            self.cells.push(Cell { bytes, accesses });
        } else {
            self.orders.extend(accesses.windows(2).map(|pair| (pair[0], pair[1])));
        }
    }

    fn add_lock(&mut self, run: &Run, acquisitions: Vec<StepIndex>) {
        let section = |start| Section { start, end: run.release_of(start).filter(|&end| end < self.end) };
        for (place, &second) in acquisitions.iter().enumerate() {
            let is_rival = |&&first: &&StepIndex| {
                run.step(first).thread != run.step(second).thread && excludes(run, first, second)
            };
            let excluded = acquisitions[..place].iter().filter(is_rival);
            self.exclusions.extend(excluded.map(|&first| (section(first), section(second))));
        }
    }
}
