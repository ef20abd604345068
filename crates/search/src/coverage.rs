//! The buckets that the campaign has covered, by edge, and the edges that it ignores.

use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::Relaxed};
use unmaze_abi::control::{Hit, MAX_EDGES};

/// A view that any thread reads without a lock. Every method that changes it takes the one
/// [`CoverageLog`], so whoever holds that is the only writer.
pub struct Coverage {
    buckets: Box<[AtomicU8]>,
    masks: Box<[AtomicU8]>,
    /// How many entries take each edge.
    holders: Box<[AtomicU32]>,
}

/// Each change to the buckets that are no news, so that a worker's copy can catch up cheaply.
#[derive(Default)]
pub struct CoverageLog {
    edges: Vec<u32>,
    masked: Vec<u32>,
    covered_edges: usize,
}

/// What some hits would add.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Novelty {
    /// The hits whose bucket is neither covered nor masked.
    pub hits: Vec<Hit>,
    /// How many of them are on an edge that has no covered bucket.
    pub edges: u32,
}

impl Default for Coverage {
    /// There is room for every possible edge, in pages that the kernel gives only when they are written.
    fn default() -> Self {
        // SAFETY: zero bytes are a value of these atomic integers.
        unsafe {
            Self {
                buckets: Box::new_zeroed_slice(MAX_EDGES).assume_init(),
                masks: Box::new_zeroed_slice(MAX_EDGES).assume_init(),
                holders: Box::new_zeroed_slice(MAX_EDGES).assume_init(),
            }
        }
    }
}

impl Coverage {
    /// The bucket bits that admitted inputs have shown on `edge`.
    #[inline]
    pub fn buckets(&self, edge: u32) -> u8 {
        self.buckets.get(edge as usize).map_or(0, |buckets| buckets.load(Relaxed))
    }

    #[inline]
    pub fn is_covered(&self, edge: u32) -> bool {
        self.buckets(edge) != 0
    }

    /// Whether `edge` is ignored, because it varies between runs of one input.
    #[inline]
    pub fn is_masked(&self, edge: u32) -> bool {
        self.masks.get(edge as usize).is_some_and(|mask| mask.load(Relaxed) != 0)
    }

    /// The bucket bits that would be no news on `edge`.
    #[inline]
    pub fn known(&self, edge: u32) -> u8 {
        if self.is_masked(edge) { 0xff } else { self.buckets(edge) }
    }

    #[inline]
    pub fn is_news(&self, hit: Hit) -> bool {
        hit.bucket() & !self.known(hit.edge()) != 0
    }

    pub(crate) fn holders(&self, edge: u32) -> u32 {
        self.holders[edge as usize].load(Relaxed)
    }

    pub fn novelty(&self, hits: &[Hit]) -> Novelty {
        let hits: Vec<Hit> = hits.iter().copied().filter(|&hit| self.is_news(hit)).collect();
        Novelty { edges: hits.iter().filter(|hit| !self.is_covered(hit.edge())).count() as u32, hits }
    }

    /// Adds the hits of an admitted input.
    pub fn add(&self, log: &mut CoverageLog, hits: &[Hit]) {
        for hit in hits.iter().filter(|hit| hit.count() != 0) {
            let edge = hit.edge() as usize;
            let before = self.buckets[edge].load(Relaxed);
            if hit.bucket() & !before != 0 {
                self.buckets[edge].store(before | hit.bucket(), Relaxed);
                log.edges.push(hit.edge());
                log.covered_edges += usize::from(before == 0);
            }
            self.holders[edge].store(self.holders(hit.edge()) + 1, Relaxed);
        }
    }

    pub fn mask(&self, log: &mut CoverageLog, edge: u32) {
        if self.masks.get(edge as usize).is_some_and(|mask| mask.swap(1, Relaxed) == 0) {
            log.masked.push(edge);
            log.edges.push(edge);
        }
    }

    /// Gives every masked edge another chance, since one odd run is enough to mask an edge.
    pub fn unmask_all(&self, log: &mut CoverageLog) {
        log.masked.iter().for_each(|&edge| self.masks[edge as usize].store(0, Relaxed));
        log.edges.append(&mut log.masked);
    }
}

impl CoverageLog {
    /// The edges whose known buckets have changed, in order. The list only grows.
    pub fn changed_edges(&self) -> &[u32] {
        &self.edges
    }

    pub fn covered_edges(&self) -> usize {
        self.covered_edges
    }

    pub fn masked_edges(&self) -> usize {
        self.masked.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn news_is_a_bucket_that_is_neither_covered_nor_masked() {
        let (coverage, mut log) = (Coverage::default(), CoverageLog::default());
        coverage.add(&mut log, &[Hit::new(1, 4)]);
        coverage.mask(&mut log, 3);
        let hits = [Hit::new(1, 7), Hit::new(1, 8), Hit::new(2, 1), Hit::new(3, 1)];
        assert_eq!(coverage.novelty(&hits), Novelty { hits: hits[1..3].to_vec(), edges: 1 });
        coverage.unmask_all(&mut log);
        assert_eq!(coverage.novelty(&hits).edges, 2);
        assert_eq!((log.changed_edges(), log.covered_edges(), log.masked_edges()), (&[1, 3, 3][..], 1, 0));
    }
}
