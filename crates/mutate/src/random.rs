//! The random choices that mutations make.

use libafl_bolts::rands::{Rand, StdRand};
use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Random(pub(crate) StdRand);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(StdRand::with_seed(seed))
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next()
    }

    #[inline]
    pub fn byte(&mut self) -> u8 {
        (self.bits() >> 56) as u8
    }

    /// A number below `limit`, or 0 if there is none.
    #[inline]
    pub fn below(&mut self, limit: usize) -> usize {
        self.0.below_or_zero(limit)
    }

    #[inline]
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    #[inline]
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }

    /// A length from 1 to `most`, or 0 if `most` is. Each power of two is about as likely as the next.
    #[inline]
    pub fn length(&mut self, most: usize) -> usize {
        let scale = 2 << self.below((most | 1).ilog2() as usize + 1);
        (1 + self.below(most.min(scale))).min(most)
    }

    /// A piece of at most `most` of `length` bytes, which is empty only if one of those is 0.
    #[inline]
    pub fn piece(&mut self, length: usize, most: usize) -> Range<usize> {
        let size = self.length(most.min(length));
        let start = self.below(length - size + 1);
        start..start + size
    }

    /// Keeps a random `count` of the items.
    pub fn sample<T>(&mut self, items: &mut Vec<T>, count: usize) {
        if items.len() > count {
            for index in 0..count {
                let other = index + self.below(items.len() - index);
                items.swap(index, other);
            }
            items.truncate(count);
        }
    }
}
