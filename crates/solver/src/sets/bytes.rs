//! A set of byte values, in 256 bits.

use std::ops::{BitAnd, BitAndAssign};

use unmaze_term::Facts;

use super::{Ranges, ValueSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub const ALL: Self = Self([u64::MAX; 4]);
    pub const EMPTY: Self = Self([0; 4]);

    pub fn from_fn(mut member: impl FnMut(u8) -> bool) -> Self {
        Self(std::array::from_fn(|word| {
            (0..64).fold(0, |bits, bit| bits | u64::from(member((64 * word + bit) as u8)) << bit)
        }))
    }

    pub fn from_words(words: [u64; 4]) -> Self {
        Self(words)
    }

    /// One bit for each value, from the lowest.
    pub fn words(self) -> [u64; 4] {
        self.0
    }

    /// The members of a set of 8-bit values.
    pub fn from_values(values: &ValueSet) -> Self {
        let mut set = Self::EMPTY;
        for &(low, high) in values.ranges() {
            for word in low / 64..=high / 64 {
                let (first, last) = (low.max(64 * word) % 64, high.min(64 * word + 63) % 64);
                set.0[word as usize] |= u64::MAX << first & u64::MAX >> (63 - last);
            }
        }
        if values.loose_mask() != 0 {
            set &= Self::from_fn(|value| u64::from(value) & values.mask() == values.bits());
        }
        set
    }

    pub fn to_values(self) -> ValueSet {
        let mut ranges = Ranges::new();
        for value in self.iter().map(u64::from) {
            match ranges.last_mut() {
                Some((_, high)) if *high + 1 == value => *high = value,
                _ => ranges.push((value, value)),
            }
        }
        ValueSet::new(8, ranges, 0, 0)
    }

    #[inline]
    pub fn contains(self, value: u8) -> bool {
        self.0[usize::from(value / 64)] >> (value % 64) & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    pub fn len(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    pub fn iter(mut self) -> impl Iterator<Item = u8> {
        let mut word = 0;
        std::iter::from_fn(move || {
            while *self.0.get(word)? == 0 {
                word += 1;
            }
            let bit = self.0[word].trailing_zeros();
            self.0[word] &= self.0[word] - 1;
            Some(64 * word as u8 + bit as u8)
        })
    }

    /// The member that differs from `value` in the fewest bits, and is the closest of those. Other
    /// fields in the same byte then tend to keep their values.
    pub fn nearest(self, value: u8) -> Option<u8> {
        if self.contains(value) {
            return Some(value);
        }
        let one_bit_away = (0..8).map(|bit| value ^ 1 << bit).find(|&other| self.contains(other));
        one_bit_away.or_else(|| self.iter().min_by_key(|&other| ((other ^ value).count_ones(), other.abs_diff(value))))
    }

    pub fn random(self, rng: &mut fastrand::Rng) -> Option<u8> {
        let guess = rng.u8(..);
        if self.contains(guess) { Some(guess) } else { self.iter().nth(rng.usize(..self.len().max(1) as usize)) }
    }

    /// Bounds on the members of a set that has some.
    pub fn facts(self) -> Facts {
        let words = || (0u64..).zip(self.0).filter(|&(_, bits)| bits != 0);
        let min = words().next().map_or(0, |(word, bits)| 64 * word + u64::from(bits.trailing_zeros()));
        let max = words().last().map_or(0, |(word, bits)| 64 * word + u64::from(bits.ilog2()));
        if min == max { Facts::exactly(min) } else { Facts::new(min, max, 0xff) }
    }
}

impl BitAnd for ByteSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitAndAssign for ByteSet {
    #[inline]
    fn bitand_assign(&mut self, other: Self) {
        *self = *self & other;
    }
}
