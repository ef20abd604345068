//! Sets and preimages at small widths, against trying every value.

use fastrand::Rng;
use unmaze_term::semantics::{self, mask};
use unmaze_term::{BinaryOp, Facts, UnaryOp, check};

use super::preimage::{self, Operand, Preimage, Side};
use super::{ByteSet, ValueSet};

/// A random set, whose members are checked against how it was made.
fn random_set(rng: &mut Rng, width: u32) -> ValueSet {
    let all = mask(width);
    let range = |rng: &mut Rng| match (rng.u8(..4), rng.u64(..=all)) {
        (0, _) => (0, all),
        (1, only) => (only, only),
        (_, low) => (low, rng.u64(low..=all)),
    };
    let ranges: Vec<_> = (0..rng.u8(1..4)).map(|_| range(rng)).collect();
    let (known, bits) =
        ([0, 0, rng.u64(..) & rng.u64(..), mask(rng.u32(1..=width))][rng.usize(..4)] & all, rng.u64(..));
    let set = ValueSet::new(width, ranges[..].into(), known, bits);
    for value in 0..=all {
        let expected = (value ^ bits) & known == 0 && ranges.iter().any(|&(low, high)| (low..=high).contains(&value));
        assert_eq!(set.contains(value), expected, "{value} in {set:?}");
    }
    set
}

fn random_bounds(rng: &mut Rng, width: u32) -> Facts {
    match (rng.u8(..3), random_set(rng, width)) {
        (0, _) => Facts::exactly(rng.u64(..=mask(width)) >> rng.u32(..width)),
        (1, set) if !set.is_empty() => set.facts(),
        _ => Facts::any(width),
    }
}

fn members(bounds: Facts) -> impl Iterator<Item = u64> + Clone {
    (bounds.min..=bounds.max).filter(move |&value| bounds.admit(value))
}

#[track_caller]
fn verify(found: Preimage, bounds: Facts, works: impl Fn(u64) -> bool, case: &dyn std::fmt::Debug) {
    for value in members(bounds) {
        let (listed, works) = (found.values.contains(value), works(value));
        assert!(if found.exact { listed == works } else { listed || !works }, "{value} of {bounds:?} in {case:?}");
    }
}

#[test]
fn operations_on_sets_keep_their_members() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let (a, b, bounds) = (random_set(&mut rng, 8), random_set(&mut rng, 8), random_bounds(&mut rng, 8));
        let (both, within, bytes) = (a.intersect(&b), a.within(bounds), ByteSet::from_values(&a));
        let round_trip = bytes.to_values();
        for value in 0..256 {
            assert_eq!(both.contains(value), a.contains(value) && b.contains(value));
            assert_eq!(within.contains(value), a.contains(value) && bounds.admit(value));
            assert_eq!([bytes.contains(value as u8), round_trip.contains(value)], [a.contains(value); 2]);
            assert_eq!(a.nearest(value).map(|near| a.contains(near)), (!a.is_empty()).then_some(true));
        }
        assert!(!a.covers(bounds) || members(bounds).all(|value| a.contains(value)));
    }
}

#[test]
fn preimages_miss_no_value_and_exact_ones_add_none() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..60_000 {
        let (op, width) = (BinaryOp::ALL[rng.usize(..BinaryOp::FloatAdd as usize)], rng.u32(1..6));
        let (side, other_width) =
            ([Side::Left, Side::Right][rng.usize(..2)], if op == BinaryOp::Concat { rng.u32(1..4) } else { width });
        let want = random_set(&mut rng, check::binary(op, width, other_width).unwrap());
        let (bounds, other) = (random_bounds(&mut rng, width), random_bounds(&mut rng, other_width));
        let gives = |own, other| {
            let ((left, right), (_, right_width)) = (side.order(own, other), side.order(width, other_width));
            want.contains(semantics::binary(op, left, right, right_width))
        };
        let found = preimage::binary(op, &want, Operand { side, width, bounds, other });
        verify(found, bounds, |own| members(other).any(|other| gives(own, other)), &(op, side, &want, other));

        let (op, wider) = (UnaryOp::ALL[rng.usize(..UnaryOp::FloatSqrt as usize)], width + rng.u32(..3));
        if check::unary(op, width, wider) {
            let want = random_set(&mut rng, wider);
            let works = |value| want.contains(semantics::unary(op, value, width, wider));
            verify(preimage::unary(op, &want, width), bounds, works, &(op, &want));
        }
        let low = rng.u32(..width);
        let bits = rng.u32(1..=width - low);
        let want = random_set(&mut rng, bits);
        let works = |value: u64| want.contains(value >> low & mask(bits));
        verify(preimage::extract(&want, low, width, bounds), bounds, works, &(low, &want));
    }
}

#[test]
fn comparisons_of_floats_invert_exactly() {
    let floats =
        [0.0, 1e-45, 1.0, 1.0000001, f32::MAX, f32::INFINITY, f32::NAN].map(|float| u64::from(float.to_bits()));
    let floats = || floats.iter().flat_map(|&bits| [bits, bits | 1 << 31]);
    for (op, side) in [BinaryOp::FloatEq, BinaryOp::FloatLt, BinaryOp::FloatLe]
        .into_iter()
        .flat_map(|op| [(op, Side::Left), (op, Side::Right)])
    {
        for (bound, truth) in floats().flat_map(|bound| [(bound, 0), (bound, 1)]) {
            let operand = Operand { side, width: 32, bounds: Facts::any(32), other: Facts::exactly(bound) };
            let found = preimage::binary(op, &ValueSet::only(truth, 1), operand).values;
            for (left, right) in floats().map(|own| side.order(own, bound)) {
                assert_eq!(found.contains(side.order(left, right).0), semantics::binary(op, left, right, 32) == truth);
            }
        }
    }
}
