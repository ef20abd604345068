//! A set of values of at most 64 bits: those in some ranges that also have some known bits.

use smallvec::{SmallVec, smallvec};
use unmaze_term::semantics::{mask, sign_bit};
use unmaze_term::{BinaryOp, Facts, Term, Terms};

/// Ranges of unsigned values, each with both of its ends.
pub type Ranges = SmallVec<[(u64, u64); 2]>;

/// The ranges ascend, do not overlap, and end in members. The mask includes the high bits that all
/// members share, so a set of one value knows every bit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ValueSet {
    ranges: Ranges,
    mask: u64,
    bits: u64,
    width: u32,
}

impl ValueSet {
    /// The values in any of `ranges` that equal `bits` under `known`.
    pub fn new(width: u32, mut ranges: Ranges, known: u64, bits: u64) -> Self {
        let all = mask(width);
        let (known, bits) = (known & all, bits & known & all);
        if !ranges.is_sorted() {
            ranges.sort_unstable();
        }
        // A slice does not ask at each access whether the ranges are inline.
        let (slots, mut kept) = (&mut ranges[..], 0);
        for index in 0..slots.len() {
            let (low, high) = slots[index];
            let first = next_match(low, known | !all, bits);
            let last = next_match(!high.min(all), known, !bits & known).map(|value| !value);
            let Some((low, high)) = first.zip(last).filter(|(low, high)| low <= high) else { continue };
            if kept > 0 && low <= slots[kept - 1].1.saturating_add(1) {
                slots[kept - 1].1 = slots[kept - 1].1.max(high);
            } else {
                slots[kept] = (low, high);
                kept += 1;
            }
        }
        ranges.truncate(kept);
        let mut set = Self { ranges, mask: known, bits, width };
        if !set.is_empty() {
            let shared = set.shared_prefix();
            (set.mask, set.bits) = (known | shared, bits | set.min() & shared);
        }
        set
    }

    pub fn all(width: u32) -> Self {
        Self { ranges: smallvec![(0, mask(width))], mask: 0, bits: 0, width }
    }

    pub fn empty(width: u32) -> Self {
        Self { ranges: Ranges::new(), mask: 0, bits: 0, width }
    }

    #[inline]
    pub fn only(value: u64, width: u32) -> Self {
        Self { ranges: smallvec![(value, value)], mask: mask(width), bits: value, width }
    }

    /// The values from `low` up to `high`, going past the largest to zero if need be.
    pub fn wrapping(low: u64, high: u64, width: u32) -> Self {
        let mut ranges = Ranges::new();
        push_wrapping(&mut ranges, low, high.wrapping_sub(low) & mask(width), width);
        Self::new(width, ranges, 0, 0)
    }

    pub fn with_bits(known: u64, bits: u64, width: u32) -> Self {
        Self::new(width, smallvec![(0, mask(width))], known, bits)
    }

    #[inline]
    pub fn width(&self) -> u32 {
        self.width
    }

    #[inline]
    pub fn ranges(&self) -> &[(u64, u64)] {
        &self.ranges
    }

    /// The bits that are known.
    #[inline]
    pub fn mask(&self) -> u64 {
        self.mask
    }

    /// The bits that are known to be one.
    #[inline]
    pub fn bits(&self) -> u64 {
        self.bits
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// The smallest member of a set that has one.
    #[inline]
    pub fn min(&self) -> u64 {
        self.ranges[0].0
    }

    /// The largest member of a set that has one.
    #[inline]
    pub fn max(&self) -> u64 {
        self.ranges[self.ranges.len() - 1].1
    }

    #[inline]
    pub fn single(&self) -> Option<u64> {
        (!self.is_empty() && self.min() == self.max()).then_some(self.bits)
    }

    #[inline]
    pub fn contains(&self, value: u64) -> bool {
        value & self.mask == self.bits
            && match self.ranges[..] {
                [(low, high)] => low <= value && value <= high,
                _ => self.ranges.get(self.range_from(value)).is_some_and(|&(low, _)| low <= value),
            }
    }

    /// The index of the first range that does not end below `value`.
    fn range_from(&self, value: u64) -> usize {
        self.ranges.partition_point(|&(_, high)| high < value)
    }

    fn shared_prefix(&self) -> u64 {
        !u64::MAX.checked_shr((self.min() ^ self.max()).leading_zeros()).unwrap_or(0) & mask(self.width)
    }

    /// The known bits that do not follow from the ranges.
    #[inline]
    pub fn loose_mask(&self) -> u64 {
        if self.is_empty() { 0 } else { self.mask & !self.shared_prefix() }
    }

    /// Whether the ranges add nothing to the known bits.
    #[inline]
    pub fn is_only_bits(&self) -> bool {
        self.ranges[..] == [(self.bits, self.bits | !self.mask & mask(self.width))]
    }

    /// Bounds on the members of a set that has some.
    pub fn facts(&self) -> Facts {
        Facts::new(self.min(), self.max(), self.bits | !self.mask)
    }

    /// Whether every value within `facts` is sure to be a member.
    pub fn covers(&self, facts: Facts) -> bool {
        let loose = self.loose_mask();
        let range = self.ranges.get(self.range_from(facts.min));
        loose & (self.bits | facts.possible) == 0
            && range.is_some_and(|&(low, high)| low <= facts.min && facts.max <= high)
    }

    pub fn intersect(&self, other: &Self) -> Self {
        if (self.bits ^ other.bits) & self.mask & other.mask != 0 {
            return Self::empty(self.width);
        }
        let (mut ranges, mut left, mut right) = (Ranges::new(), &self.ranges[..], &other.ranges[..]);
        while let ([(a_low, a_high), a_rest @ ..], [(b_low, b_high), b_rest @ ..]) = (left, right) {
            if a_low <= b_high && b_low <= a_high {
                ranges.push((*a_low.max(b_low), *a_high.min(b_high)));
            }
            (left, right) = if a_high < b_high { (a_rest, right) } else { (left, b_rest) };
        }
        Self::new(self.width, ranges, self.mask | other.mask, self.bits | other.bits)
    }

    /// The members that lie within `facts`.
    pub fn within(&self, facts: Facts) -> Self {
        if self.bits & !facts.possible != 0 {
            return Self::empty(self.width);
        }
        let ranges = self.ranges.iter().map(|&(low, high)| (low.max(facts.min), high.min(facts.max))).collect();
        Self::new(self.width, ranges, self.mask | !facts.possible, self.bits)
    }

    /// A member near `value`: the same but for the known bits, or else the closest.
    pub fn nearest(&self, value: u64) -> Option<u64> {
        let patched = value & !self.mask | self.bits;
        if self.contains(patched) {
            return Some(patched);
        }
        let above = self.range_from(patched);
        let ends =
            [self.ranges.get(above).map(|range| range.0), above.checked_sub(1).map(|below| self.ranges[below].1)];
        ends.into_iter().flatten().min_by_key(|end| end.abs_diff(patched))
    }

    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<u64> {
        let &(low, high) = self.ranges.get(rng.usize(..self.ranges.len().max(1)))?;
        // Values near the ends satisfy bounds elsewhere more often than uniform ones do.
        let offset = rng.u64(..=high - low) >> if rng.bool() { rng.u32(..self.width) } else { 0 };
        self.nearest(if rng.bool() { low + offset } else { high - offset })
    }

    /// The ranges, each cut in two where it crosses from positive to negative.
    pub fn ranges_by_sign(&self) -> impl Iterator<Item = (u64, u64)> {
        let sign = sign_bit(self.width);
        let halves = move |&(low, high): &(u64, u64)| [(low, high.min(sign - 1)), (low.max(sign), high)];
        self.ranges.iter().flat_map(halves).filter(|(low, high)| low <= high)
    }

    /// The truth value that says that `term` is a member.
    pub fn membership(&self, terms: &mut Terms, term: Term) -> Term {
        if self.width > 1 && self.ranges.len() == 2 && self.loose_mask() == 0 && self.covers_both_ends() {
            let gap = in_range(terms, term, self.ranges[0].1 + 1, self.ranges[1].0 - 1);
            return terms.not(gap);
        }
        if self.is_only_bits() && self.loose_mask() != 0 {
            let masked = terms.binary_constant(BinaryOp::And, term, self.mask);
            return terms.binary_constant(BinaryOp::Eq, masked, self.bits);
        }
        let mut member = Term::FALSE;
        for &(low, high) in &self.ranges {
            let inside = in_range(terms, term, low, high);
            member = terms.or(member, inside);
        }
        let masked = terms.binary_constant(BinaryOp::And, term, self.loose_mask());
        let matches = terms.binary_constant(BinaryOp::Eq, masked, self.bits & self.loose_mask());
        terms.and(member, matches)
    }

    fn covers_both_ends(&self) -> bool {
        self.min() == 0 && self.max() == mask(self.width)
    }
}

fn in_range(terms: &mut Terms, term: Term, low: u64, high: u64) -> Term {
    if low == high {
        return terms.binary_constant(BinaryOp::Eq, term, low);
    }
    let (below, upto) =
        (terms.binary_constant(BinaryOp::Ult, term, low), terms.binary_constant(BinaryOp::Ule, term, high));
    let from = terms.not(below);
    terms.and(from, upto)
}

/// Adds the values from `low` to `low + span`, wrapping around.
pub fn push_wrapping(ranges: &mut Ranges, low: u64, span: u64, width: u32) {
    let all = mask(width);
    let low = low & all;
    if span >= all {
        ranges.push((0, all));
    } else if span <= all - low {
        ranges.push((low, low + span));
    } else {
        ranges.extend([(0, low.wrapping_add(span) & all), (low, all)]);
    }
}

/// The smallest value from `value` up that equals `bits` under `known`.
#[inline]
fn next_match(value: u64, known: u64, bits: u64) -> Option<u64> {
    let wrong = (value ^ bits) & known;
    if wrong == 0 {
        return Some(value);
    }
    let top = 1 << wrong.ilog2();
    // A zero becomes one: the highest wrong bit itself, or else the first free bit above it.
    let raisable = if bits & top != 0 { top } else { !known & !value & !(top - 1) };
    let raised = (raisable != 0).then(|| 1u64 << raisable.trailing_zeros())?;
    Some(value & !(raised - 1) | raised | bits & (raised - 1))
}
