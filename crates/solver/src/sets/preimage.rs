//! The values that an operand must have for an operation to give a wanted result.
//!
//! Every set here is necessary: no operand outside it will do. That makes it fit for proofs.

use smallvec::smallvec;
use unmaze_term::semantics::{self, mask, sign_bit, sign_extend};
use unmaze_term::{BinaryOp, Facts, Table, Term, Terms, UnaryOp};

use super::values::push_wrapping;
use super::{Ranges, ValueSet};

/// Which operand of two is sought.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

impl Side {
    /// The operand on this side, and the other one.
    pub fn order<T>(self, left: T, right: T) -> (T, T) {
        if self == Self::Left { (left, right) } else { (right, left) }
    }
}

pub struct Preimage {
    pub values: ValueSet,
    /// Whether every member that lies within the operand's own bounds gives a wanted result.
    pub exact: bool,
}

fn exact(values: ValueSet) -> Preimage {
    Preimage { values, exact: true }
}

fn unknown(width: u32) -> Preimage {
    Preimage { values: ValueSet::all(width), exact: false }
}

/// The sought operand of a binary operation.
#[derive(Clone, Copy)]
pub struct Operand {
    pub side: Side,
    pub width: u32,
    pub bounds: Facts,
    /// The bounds of the operand on the other side.
    pub other: Facts,
}

impl Operand {
    fn fixed_other(self) -> Option<u64> {
        (self.other.min == self.other.max).then_some(self.other.min)
    }
}

pub fn unary(op: UnaryOp, want: &ValueSet, from: u32) -> Preimage {
    use UnaryOp::*;
    let all = mask(from);
    let permuted = |permute: fn(u64) -> u64| Preimage {
        values: ValueSet::with_bits(permute(want.mask()) >> (64 - from), permute(want.bits()) >> (64 - from), from),
        exact: want.is_only_bits(),
    };
    match op {
        _ if want.is_empty() => exact(ValueSet::empty(from)),
        ZeroExtend if want.bits() > all => exact(ValueSet::empty(from)),
        ZeroExtend => exact(ValueSet::new(from, want.ranges().into(), want.mask(), want.bits())),
        SignExtend => exact(before_sign_extension(want, from)),
        SwapBytes => permuted(u64::swap_bytes),
        ReverseBits => permuted(u64::reverse_bits),
        LeadingZeros => {
            let counts = (0..=from).filter(|&zeros| want.contains(zeros.into()));
            let highest = |zeros| all.checked_shr(zeros).unwrap_or(0);
            let ranges = counts.map(|zeros| (highest(zeros) - highest(zeros + 1), highest(zeros))).collect();
            exact(ValueSet::new(from, ranges, 0, 0))
        }
        TrailingZeros if want.min() > from.into() => exact(ValueSet::empty(from)),
        TrailingZeros => {
            let first_one = 1u64.checked_shl(want.min() as u32).unwrap_or(0);
            let one = if want.single().is_some() { first_one } else { 0 };
            Preimage { values: ValueSet::with_bits(first_one.wrapping_sub(1) | one, one, from), exact: one != 0 }
        }
        _ => unknown(from),
    }
}

fn before_sign_extension(want: &ValueSet, from: u32) -> ValueSet {
    let (sign, all) = (sign_bit(from), mask(from));
    let copies = mask(want.width()) & !(sign - 1);
    let mut ranges = Ranges::new();
    for &(low, high) in want.ranges() {
        if want.bits() & copies == 0 {
            ranges.push((low, high.min(sign - 1)));
        }
        if want.mask() & !want.bits() & copies == 0 && high >= copies {
            ranges.push((low.max(copies) & all, high & all));
        }
    }
    ValueSet::new(from, ranges, want.mask(), want.bits())
}

/// The values of `from` bits, within `bounds`, whose field from bit `low` up is in `want`.
pub fn extract(want: &ValueSet, low: u32, from: u32, bounds: Facts) -> Preimage {
    let above = u64::MAX.checked_shl(low + want.width()).unwrap_or(0);
    let (known, bits) = (want.mask() << low, want.bits() << low);
    if want.is_only_bits() || bounds.min & above != bounds.max & above {
        return Preimage { values: ValueSet::with_bits(known, bits, from), exact: want.is_only_bits() };
    }
    let (top, below) = (bounds.min & above, (1 << low) - 1);
    let ranges = want.ranges().iter().map(|&(first, last)| (top | first << low, top | last << low | below)).collect();
    exact(ValueSet::new(from, ranges, known, bits))
}

pub fn binary(op: BinaryOp, want: &ValueSet, operand: Operand) -> Preimage {
    use BinaryOp::*;
    let Operand { side, width, bounds, other } = operand;
    let (fixed, all) = (operand.fixed_other(), mask(width));
    if want.is_empty() {
        return exact(ValueSet::empty(width));
    }
    let (ones, zeros) = (want.bits(), want.mask() & !want.bits());
    let by_bits =
        |known, bits| Preimage { values: ValueSet::with_bits(known, bits, width), exact: want.is_only_bits() };
    let shift = fixed.filter(|&by| side == Side::Left && by < width.into()).map(|by| by as u32);
    let mut found = match (op, fixed) {
        (Add, _) => moved(want, other.max.wrapping_neg(), other.max - other.min, false),
        (Sub, _) if side == Side::Left => moved(want, other.min, other.max - other.min, false),
        (Sub, _) => moved(want, other.min, other.max - other.min, true),
        (Mul, _) => factor(want, operand),
        (UDiv, _) if side == Side::Left && other.min > 0 => {
            let dividends = |&(low, high): &(u64, u64)| {
                Some((low.checked_mul(other.min)?, high.saturating_mul(other.max).saturating_add(other.max - 1)))
            };
            let values = ValueSet::new(width, want.ranges().iter().filter_map(dividends).collect(), 0, 0);
            Preimage { values, exact: want.loose_mask() == 0 }
        }
        (And, _) if ones & !other.possible != 0 => exact(ValueSet::empty(width)),
        (And, Some(kept)) if bounds.possible & !kept == 0 => exact(want.clone()),
        (And, Some(kept)) if kept != all && (kept + 1).is_power_of_two() && kept != 0 => {
            extract(&unary(UnaryOp::ZeroExtend, want, kept.count_ones()).values, 0, width, bounds)
        }
        (And, _) => by_bits(ones | zeros & fixed.unwrap_or(0), ones),
        (Or, Some(set)) if zeros & set != 0 => exact(ValueSet::empty(width)),
        (Or, _) if bounds.possible & other.possible == 0 && !want.is_only_bits() => binary(Add, want, operand),
        (Or, _) => by_bits(zeros | ones & !other.possible, ones),
        (Xor, Some(flipped)) if flipped == all => moved(want, all, 0, true),
        (Xor, Some(flipped)) => by_bits(want.mask(), ones ^ flipped),
        (Xor, None) => by_bits(want.mask() & !other.possible, ones),
        (Shl, _) if let Some(by) = shift => {
            let kept =
                unary(UnaryOp::ZeroExtend, &concatenated(want, Side::Left, width - by, Facts::exactly(0)), width - by);
            extract(&kept.values, 0, width, bounds)
        }
        (LShr | AShr, _) if let Some(by) = shift => {
            let extension = if op == LShr { UnaryOp::ZeroExtend } else { UnaryOp::SignExtend };
            extract(&unary(extension, want, width - by).values, by, width, bounds)
        }
        (Concat, _) => exact(concatenated(want, side, width, other)),
        (Eq | Ne | Ult | Ule | Slt | Sle, _) => match want.single() {
            Some(truth) => exact(compared(op, truth == 1, operand)),
            None => exact(ValueSet::all(width)),
        },
        (FloatEq | FloatLt | FloatLe, Some(bound)) if let Some(truth) = want.single() => {
            exact(compared_floats(op, truth == 1, side, bound, width))
        }
        _ => unknown(width),
    };
    found.exact &= fixed.is_some();
    found
}

/// The run of known bits at the low end.
fn low_known(want: &ValueSet) -> u64 {
    want.mask() & !want.mask().wrapping_add(1)
}

/// The members of `want`, negated if asked, plus any of `offset..=offset + slack`.
fn moved(want: &ValueSet, offset: u64, slack: u64, negate: bool) -> Preimage {
    let signed = |value: u64| if negate { value.wrapping_neg() } else { value };
    let mut ranges = Ranges::new();
    for &(low, high) in want.ranges() {
        let first = signed(if negate { high } else { low }).wrapping_add(offset);
        push_wrapping(&mut ranges, first, (high - low).saturating_add(slack), want.width());
    }
    let (known, bits) = match (slack, negate && offset == mask(want.width())) {
        (0, true) => (want.mask(), !want.bits()),
        (0, false) => (low_known(want), signed(want.bits()).wrapping_add(offset)),
        _ => (0, 0),
    };
    Preimage { values: ValueSet::new(want.width(), ranges, known, bits), exact: want.loose_mask() & !known == 0 }
}

fn factor(want: &ValueSet, operand: Operand) -> Preimage {
    let Operand { width, bounds, other, .. } = operand;
    let never_wraps = bounds.max.checked_mul(other.max).is_some_and(|product| product <= mask(width));
    let mut ranges: Ranges = smallvec![(0, mask(width))];
    if never_wraps && other.max > 0 {
        let factors =
            |&(low, high): &(u64, u64)| (low.div_ceil(other.max), high.checked_div(other.min).unwrap_or(u64::MAX));
        ranges = want.ranges().iter().map(factors).collect();
    }
    let Some(multiplier) = operand.fixed_other() else {
        return Preimage { values: ValueSet::new(width, ranges, 0, 0), exact: false };
    };
    let (known, twos) = (low_known(want), multiplier.trailing_zeros());
    if multiplier == 0 {
        return exact(if want.contains(0) { ValueSet::all(width) } else { ValueSet::empty(width) });
    } else if want.bits().trailing_zeros() < twos {
        return exact(ValueSet::empty(width));
    }
    let bits = ((want.bits() & known) >> twos).wrapping_mul(odd_inverse(multiplier >> twos));
    let exact = if never_wraps { want.loose_mask() & !known == 0 } else { want.is_only_bits() && want.mask() == known };
    Preimage { values: ValueSet::new(width, ranges, known >> twos, bits), exact }
}

/// The inverse of an odd number modulo 2^64. Each of Newton's steps doubles the bits that are right.
pub fn odd_inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))))
}

/// The part on `side`, of `width` bits, of a concatenation whose other part lies within `other`.
fn concatenated(want: &ValueSet, side: Side, width: u32, other: Facts) -> ValueSet {
    let seam = if side == Side::Left { want.width() - width } else { width };
    let (own_low, other_low) = side.order(seam, 0);
    let other_field = mask(want.width()) & !(mask(width) << own_low);
    if other.min == other.max && (other.min << other_low ^ want.bits()) & want.mask() & other_field != 0 {
        return ValueSet::empty(width);
    }
    let part = |&(low, high): &(u64, u64)| {
        let (low, high) = (low.saturating_sub(other.max << other_low), high.checked_sub(other.min << other_low)?);
        Some((low.div_ceil(1 << own_low), high >> own_low))
    };
    ValueSet::new(
        width,
        want.ranges().iter().filter_map(part).collect(),
        want.mask() >> own_low,
        want.bits() >> own_low,
    )
}

fn compared(op: BinaryOp, truth: bool, operand: Operand) -> ValueSet {
    use BinaryOp::*;
    let Operand { side, width, other, .. } = operand;
    let all = mask(width);
    if matches!(op, Eq | Ne) {
        return match operand.fixed_other() {
            Some(value) if truth == (op == Eq) => ValueSet::only(value, width),
            Some(value) => ValueSet::wrapping(value.wrapping_add(1), value.wrapping_sub(1), width),
            None if truth == (op == Eq) => ValueSet::all(width).within(other),
            None => ValueSet::all(width),
        };
    }
    let (lowest, highest) = if matches!(op, Slt | Sle) { (sign_bit(width), sign_bit(width) - 1) } else { (0, all) };
    let straddles = lowest != 0 && sign_extend(other.min, width) > sign_extend(other.max, width);
    let (min, max) = if straddles { (lowest, highest) } else { (other.min, other.max) };
    let strict = matches!(op, Ult | Slt) == truth;
    match (side == Side::Left) == truth {
        true if strict && max == lowest => ValueSet::empty(width),
        true => ValueSet::wrapping(lowest, max.wrapping_sub(strict.into()), width),
        false if strict && min == highest => ValueSet::empty(width),
        false => ValueSet::wrapping(min.wrapping_add(strict.into()), highest, width),
    }
}

/// The floats on `side` whose comparison with `bound` is `truth`.
fn compared_floats(op: BinaryOp, truth: bool, side: Side, bound: u64, width: u32) -> ValueSet {
    let (sign, infinity) = (sign_bit(width), semantics::encode_float(f64::INFINITY, width));
    // The answer can change only around the bound's magnitude, and where the numbers end.
    let magnitude = bound & (sign - 1);
    let mut cuts = [0, magnitude, magnitude + 1, infinity + 1, sign];
    cuts.sort_unstable();
    let pieces = cuts.windows(2).filter(|cut| cut[0] < cut[1]).map(|cut| (cut[0], cut[1] - 1));
    let holds = |&(low, _): &(u64, u64)| {
        let (left, right) = side.order(low, bound);
        (semantics::binary(op, left, right, width) == 1) == truth
    };
    ValueSet::new(
        width,
        pieces.flat_map(|(low, high)| [(low, high), (low | sign, high | sign)]).filter(holds).collect(),
        0,
        0,
    )
}

/// The offsets within `bounds` at which a look-up gives a member of `want`, with the values of
/// symbolic cells from `cell`. Also the number of offsets that were tried, of at most `limit`.
pub fn lookup(
    terms: &Terms,
    (table, offset): (Table, Term),
    want: &ValueSet,
    bounds: Facts,
    limit: u64,
    mut cell: impl FnMut(Term) -> u64,
) -> Option<(ValueSet, u64)> {
    let bytes = want.width() / 8;
    let mut offsets = terms.lookup_offsets(table, offset, bytes);
    let skipped = bounds.min.saturating_sub(offsets.first).div_ceil(offsets.step).min(offsets.count);
    offsets.first += skipped * offsets.step;
    let reachable = bounds.max.checked_sub(offsets.first).map_or(0, |span| (span / offsets.step).saturating_add(1));
    offsets.count = reachable.min(offsets.count - skipped);
    if offsets.count > limit {
        return None;
    }
    let mut ranges = Ranges::new();
    for at in offsets.iter().filter(|&at| want.contains(terms.read_table(table, at, bytes, &mut cell))) {
        match ranges.last_mut() {
            // The offsets between two steps cannot occur, so they may as well be members.
            Some((_, high)) if *high + offsets.step == at => *high = at,
            _ => ranges.push((at, at)),
        }
    }
    if want.contains(0) {
        ranges.push(((terms.table_len(table) as u64 + 1).saturating_sub(bytes.into()), u64::MAX));
    }
    Some((ValueSet::new(64, ranges, 0, 0), offsets.count))
}
