//! Which bits of a result are undefined. Bit-fields need that by the bit.

use crate::value::{Cause, Rich};
use unmaze_term::{
    BinaryOp::{self, *},
    Term, Terms,
};

pub fn sign_bit(terms: &mut Terms, width: u32) -> Term {
    let one = terms.constant(1, width);
    terms.binary_constant(Shl, one, (width - 1).into())
}

/// `value`, with all its bits undefined if `condition` holds.
pub fn spoiled_if(terms: &mut Terms, value: Rich, condition: Term, cause: Cause) -> Rich {
    if condition == Term::FALSE {
        return value;
    }
    let (all, before) = (Rich::undefined(terms, terms.width(value.bits)).undefined, value.mask(terms));
    let (undefined, cause) = (terms.ite(condition, all, before), if value.is_defined() { cause } else { value.cause });
    Rich { object: value.object, ..Rich::masked(terms, value.bits, undefined, cause) }
}

/// A result that needs every bit of both operands.
pub fn of_both(terms: &mut Terms, a: Rich, b: Rich, bits: Term) -> Rich {
    let parts = (a.has_undefined(terms), b.has_undefined(terms));
    let either = terms.or(parts.0, parts.1);
    spoiled_if(terms, Rich::defined(bits), either, a.cause_with(b))
}

/// The result of `op`, whose bits are `bits`.
#[inline]
pub fn binary(terms: &mut Terms, op: BinaryOp, a: Rich, b: Rich, bits: Term) -> Rich {
    if a.is_defined() && b.is_defined() {
        return Rich::defined(bits);
    }
    let (left, right, cause) = (a.mask(terms), b.mask(terms), a.cause_with(b));
    let either = terms.or(left, right);
    let undefined = match op {
        Xor => either,
        // A defined zero decides a bit of a conjunction, and a defined one that of a disjunction.
        And | Or => {
            let [first, second] = [(a.bits, left), (b.bits, right)].map(|(bits, mask)| {
                let leaves_open = if op == And { bits } else { terms.not(bits) };
                terms.or(leaves_open, mask)
            });
            let open = terms.and(first, second);
            terms.and(open, either)
        }
        // Carries go upwards only.
        Add | Sub | Mul => {
            let zero = terms.constant(0, terms.width(either));
            let negated = terms.binary(Sub, zero, either);
            terms.or(either, negated)
        }
        Shl | LShr | AShr => {
            let (shifted, has_no_count) = (terms.binary(op, left, b.bits), b.has_undefined(terms));
            let value = Rich::masked(terms, bits, shifted, cause);
            return spoiled_if(terms, value, has_no_count, cause);
        }
        Eq | Ne => {
            let (difference, known) = (terms.binary(Xor, a.bits, b.bits), terms.not(either));
            let known_difference = terms.and(difference, known);
            let parts = (terms.binary_constant(Eq, known_difference, 0), terms.binary_constant(Ne, either, 0));
            terms.and(parts.0, parts.1)
        }
        Ult | Ule | Slt | Sle => {
            let [(a_low, a_high), (b_low, b_high)] =
                [a, b].map(|value| extremes(terms, value, matches!(op, Slt | Sle)));
            let unsigned = if matches!(op, Ult | Slt) { Ult } else { Ule };
            let (at_best, at_worst) = (terms.binary(unsigned, a_low, b_high), terms.binary(unsigned, a_high, b_low));
            terms.binary(Xor, at_best, at_worst)
        }
        _ => return of_both(terms, a, b, bits),
    };
    Rich::masked(terms, bits, undefined, cause)
}

/// The lowest and the highest that a value can be, in an order that is unsigned.
fn extremes(terms: &mut Terms, value: Rich, is_signed: bool) -> (Term, Term) {
    let (mut bits, mask) = (value.bits, value.mask(terms));
    if is_signed {
        let sign = sign_bit(terms, terms.width(bits));
        bits = terms.binary(Xor, bits, sign);
    }
    let known = terms.not(mask);
    (terms.and(bits, known), terms.or(bits, mask))
}

pub fn select(terms: &mut Terms, condition: Rich, then: Rich, otherwise: Rich) -> Rich {
    let chosen = Rich::choose(terms, condition.bits, then, otherwise);
    if condition.is_defined() {
        return chosen;
    }
    // The bits on which both agree do not need the condition.
    let masks = [then, otherwise, chosen].map(|value| value.mask(terms));
    let (difference, either) = (terms.binary(Xor, then.bits, otherwise.bits), terms.or(masks[0], masks[1]));
    let open = terms.or(difference, either);
    let undefined = terms.ite(condition.undefined, open, masks[2]);
    Rich { object: chosen.object, ..Rich::masked(terms, chosen.bits, undefined, condition.cause) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};
    use unmaze_term::semantics;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4096, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_defined_bit_never_depends_on_an_undefined_one(
            op in prop::sample::select(&[Add, Sub, Mul, UDiv, And, Or, Xor, Shl, LShr, AShr, Eq, Ne, Ult, Ule, Slt, Sle][..]),
            bits in any::<[u8; 2]>(), masks in any::<[(u8, u8); 2]>(), flips in any::<[u8; 2]>(),
        ) {
            let (terms, masks) = (&mut Terms::new(), masks.map(|(first, second)| first & second));
            let [a, b] = [0, 1].map(|side| {
                let [bits, mask] = [bits[side], masks[side]].map(|byte| terms.constant(byte.into(), 8));
                Rich::masked(terms, bits, mask, Cause::UNINITIALISED)
            });
            let computed = terms.binary(op, a.bits, b.bits);
            let undefined = binary(terms, op, a, b, computed).mask(terms);
            let [x, y] = [0, 1].map(|side| u64::from(bits[side] ^ flips[side] & masks[side]));
            let changed = semantics::binary(op, x, y, 8) ^ terms.as_constant(computed).unwrap();
            prop_assert_eq!(changed & !terms.as_constant(undefined).unwrap(), 0);
        }
    }
}
