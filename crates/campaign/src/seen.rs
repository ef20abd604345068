//! The candidates that have been run before, by digest.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const SLOTS: usize = 1 << 19;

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
        let digest = blake3::hash(input);
        let words = digest.as_bytes().as_chunks().0;
        let (slot, mark) = (u64::from_le_bytes(words[0]) as usize % SLOTS, u64::from_le_bytes(words[1]) | 1);
        self.0[slot].swap(mark, Relaxed) != mark
    }
}
