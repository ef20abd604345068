//! When a sum, a difference or a product wraps around.

use rustc_hash::FxHashMap;
use unmaze_term::{
    BinaryOp::{self, *},
    Node, Term, Terms, UnaryOp,
    semantics::{mask, sign_bit, sign_extend},
};

/// How far into a term its range is worked out. Earlier results carry that further.
const MAX_DEPTH: u32 = 6;

type Range = (i128, i128);

/// For values of at most 64 bits.
#[inline(always)]
pub fn plain(op: BinaryOp, is_signed: bool, a: u64, b: u64, width: u32) -> bool {
    if is_signed {
        let (a, b) = (sign_extend(a, width), sign_extend(b, width));
        let exact = if op == Add {
            a.checked_add(b)
        } else if op == Sub {
            a.checked_sub(b)
        } else {
            a.checked_mul(b)
        };
        exact.is_none_or(|exact| exact != sign_extend(exact as u64, width))
    } else {
        let exact = if op == Add {
            a.checked_add(b)
        } else if op == Sub {
            a.checked_sub(b)
        } else {
            a.checked_mul(b)
        };
        exact.is_none_or(|exact| exact > mask(width))
    }
}

/// Bounds on terms as signed numbers. They spare the solver most checks, since a term's own facts are unsigned.
#[derive(Default)]
pub struct SignedRanges(FxHashMap<Term, Range>);

fn whole(width: u32) -> Range {
    (-i128::from(sign_bit(width)), i128::from(sign_bit(width)) - 1)
}

/// The range of the exact result, if that fits `width` bits.
fn combine(op: BinaryOp, a: Range, b: Range, width: u32) -> Option<Range> {
    let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
    let exact = match op {
        Add => (a.0 + b.0, a.1 + b.1),
        Sub => (a.0 - b.1, a.1 - b.0),
        _ => (corners.into_iter().min()?, corners.into_iter().max()?),
    };
    (whole(width).0 <= exact.0 && exact.1 <= whole(width).1).then_some(exact)
}

impl SignedRanges {
    /// The condition under which `op` wraps around.
    pub fn overflow(&mut self, terms: &mut Terms, op: BinaryOp, is_signed: bool, a: Term, b: Term) -> Term {
        let width = terms.width(a);
        let is_known_to_fit = width <= 64
            && if is_signed {
                combine(op, self.range(terms, a, MAX_DEPTH), self.range(terms, b, MAX_DEPTH), width).is_some()
            } else {
                !plain(
                    op,
                    false,
                    if op == Sub { terms.facts(a).min } else { terms.facts(a).max },
                    terms.facts(b).max,
                    width,
                )
            };
        if is_known_to_fit {
            return Term::FALSE;
        }
        let result = terms.binary(op, a, b);
        match (op, is_signed, terms.as_constant(b)) {
            (Add, false, _) => terms.binary(Ult, result, a),
            (Sub, false, _) => terms.binary(Ult, a, b),
            (Add | Sub, true, Some(constant)) => {
                let step = i128::from(sign_extend(constant, width)) * if op == Add { 1 } else { -1 };
                let (lowest, highest) = whole(width);
                let bound = terms.constant((if step < 0 { lowest - step } else { highest - step }) as u64, width);
                if step < 0 { terms.binary(Slt, a, bound) } else { terms.binary(Slt, bound, a) }
            }
            (Add | Sub, true, None) => {
                // The result moves away from `a` the way that the sign of `b` says, unless it wraps.
                let falls = if op == Add { terms.binary(Slt, result, a) } else { terms.binary(Slt, a, result) };
                let is_negative = terms.binary_constant(Slt, b, 0);
                terms.binary(Xor, falls, is_negative)
            }
            (_, true, Some(constant)) if sign_extend(constant, width) > 0 => {
                let [lowest, highest] = <[i128; 2]>::from(whole(width))
                    .map(|end| terms.constant((end / i128::from(constant)) as u64, width));
                let parts = (terms.binary(Slt, a, lowest), terms.binary(Slt, highest, a));
                terms.or(parts.0, parts.1)
            }
            _ => {
                let extension = if is_signed { UnaryOp::SignExtend } else { UnaryOp::ZeroExtend };
                let double = (2 * width).min(unmaze_term::MAX_WIDTH);
                let [a, b, result] = [a, b, result].map(|term| terms.unary(extension, term, double));
                let exact = terms.binary(Mul, a, b);
                terms.binary(Ne, exact, result)
            }
        }
    }

    /// Of a term of at most 64 bits.
    fn range(&mut self, terms: &Terms, term: Term, depth: u32) -> Range {
        let (facts, width) = (terms.facts(term), terms.width(term));
        let by_facts = match (sign_extend(facts.min, width), sign_extend(facts.max, width)) {
            (low, high) if (low < 0) == (high < 0) => return (low.into(), high.into()),
            _ => whole(width),
        };
        if let Some(&known) = self.0.get(&term) {
            return known;
        } else if depth == 0 {
            return by_facts;
        }
        let mut range = |term| self.range(terms, term, depth - 1);
        let found = match terms.node(term) {
            Node::Unary(UnaryOp::SignExtend, inner) => Some(range(inner)),
            Node::Binary(op @ (Add | Sub | Mul), a, b) => combine(op, range(a), range(b), width),
            Node::Binary(AShr, a, count) => {
                terms.as_constant(count).map(|count| (range(a).0 >> count.min(63), range(a).1 >> count.min(63)))
            }
            Node::Ite(_, a, b) => Some((range(a).0.min(range(b).0), range(a).1.max(range(b).1))),
            _ => None,
        };
        *self.0.entry(term).or_insert(found.unwrap_or(by_facts))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};
    use unmaze_term::{Evaluator, Var};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 8192, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_condition_agrees_with_exact_arithmetic(
            op in prop::sample::select(&[Add, Sub, Mul][..]), is_signed: bool, bytes: [u8; 2], shapes in [0..4u8, 0..4u8],
        ) {
            let mut terms = Terms::new();
            let [a, b] = [0, 1].map(|side| {
                let var = terms.var(Var(side as u32));
                match shapes[side] {
                    0 => var,
                    1 => terms.constant(bytes[side].into(), 8),
                    2 => terms.binary_constant(AShr, var, 4),
                    _ => terms.binary_constant(LShr, var, 4),
                }
            });
            let wraps = SignedRanges::default().overflow(&mut terms, op, is_signed, a, b);
            let values = Evaluator::of(&terms, &bytes);
            let [x, y] = [a, b].map(|term| if is_signed { sign_extend(values.value(term), 8) } else { values.value(term) as i64 });
            let exact = if op == Add { x + y } else if op == Sub { x - y } else { x * y };
            let expected = !(if is_signed { -128..128 } else { 0..256 }).contains(&exact);
            prop_assert_eq!(values.value(wraps) == 1, expected);
            prop_assert_eq!(plain(op, is_signed, values.value(a), values.value(b), 8), expected);
        }
    }
}
