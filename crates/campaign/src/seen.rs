//! The candidates that have been run before, by digest, and who proposed each last.

use crate::worker::Worker;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use unmaze_case::Invocation;

const SLOTS: usize = 1 << 19;
/// A slot holds 32 bits of a digest, then the worker's number, and then this many bits of its job's.
const JOB_BITS: u32 = 20;

/// Who had proposed a candidate before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Duplicate {
    SameJob,
    SameWorker,
    OtherWorker,
}

impl Duplicate {
    /// With their names in the funnel.
    pub const ALL: [(Self, &str); 3] = [
        (Self::SameJob, "duplicate_of_same_job"),
        (Self::SameWorker, "duplicate_of_same_worker"),
        (Self::OtherWorker, "duplicate_of_other_worker"),
    ];
}

/// One job of one worker.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Proposer {
    number: u32,
    /// A digest of the invocation that its candidates run with, unless that is plain.
    invocation: Option<blake3::Hash>,
}

impl Proposer {
    fn new(worker: usize, job: u32) -> Self {
        Self { number: (worker as u32) << JOB_BITS | job & ((1 << JOB_BITS) - 1), invocation: None }
    }

    pub fn invoking(self, invocation: &Invocation) -> Self {
        Self { invocation: (!invocation.is_plain()).then(|| blake3::hash(invocation.records())), ..self }
    }
}

impl Worker<'_> {
    /// A slice is one job: one trace, or one probed input.
    pub fn proposer(&self) -> Proposer {
        Proposer::new(self.number, self.tally.slice_number()).invoking(self.runner.invocation())
    }
}

/// A bounded set without a lock. A newer digest pushes out an older one that has its slot, which
/// only costs a run.
pub(crate) struct Seen(Box<[AtomicU64]>);

impl Default for Seen {
    fn default() -> Self {
        // SAFETY: zero bytes are a value of an atomic integer.
        Self(unsafe { Box::new_zeroed_slice(SLOTS).assume_init() })
    }
}

impl Seen {
    /// Adds an input, and tells whether it is new.
    pub fn insert(&self, input: &[u8]) -> bool {
        self.propose(input, Proposer::default()).is_none()
    }

    /// Adds an input, and tells who had it last unless it is new.
    pub fn propose(&self, input: &[u8], proposer: Proposer) -> Option<Duplicate> {
        let digest =
            proposer.invocation.map_or_else(|| blake3::hash(input), |key| blake3::keyed_hash(key.as_bytes(), input));
        let words = digest.as_bytes().as_chunks().0;
        let (slot, mark) = (u32::from_le_bytes(words[0]) as usize % SLOTS, u64::from(u32::from_le_bytes(words[1]) | 1));
        let earlier = self.0[slot].swap(mark << 32 | u64::from(proposer.number), Relaxed);
        (earlier >> 32 == mark).then_some(match earlier as u32 ^ proposer.number {
            0 => Duplicate::SameJob,
            differences if differences >> JOB_BITS == 0 => Duplicate::SameWorker,
            _ => Duplicate::OtherWorker,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duplicate_is_told_by_who_had_it_last() {
        let seen = Seen::default();
        let found =
            [(0, 7), (0, 7), (0, 8), (4095, 8)].map(|(worker, job)| seen.propose(b"a", Proposer::new(worker, job)));
        assert_eq!(found, [None, Some(Duplicate::SameJob), Some(Duplicate::SameWorker), Some(Duplicate::OtherWorker)]);
        assert!(seen.insert(b"b") && !seen.insert(b"b"));
    }
}
