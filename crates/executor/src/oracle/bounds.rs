//! The ranges that comparisons with constants leave to terms.

use rustc_hash::FxHashMap;
use unmaze_term::{
    BinaryOp::{self, *},
    Node, Term, Terms,
    semantics::{mask, sign_bit, sign_extend},
};

/// With both its ends.
pub type Range = (i128, i128);

/// A comparison of two terms of at most 64 bits, which holds.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub op: BinaryOp,
    pub a: Term,
    pub b: Term,
}

impl Comparison {
    pub fn is_signed(self) -> bool {
        matches!(self.op, Slt | Sle)
    }

    /// How far `b` is above `a` at least.
    pub fn gap(self) -> i128 {
        matches!(self.op, Ult | Slt).into()
    }
}

/// Adds the comparisons that surely hold if `condition` has this truth. It may leave some out.
pub fn add_comparisons(terms: &Terms, condition: Term, truth: bool, found: &mut Vec<Comparison>) {
    const MAX_PARTS: usize = 256;
    let mut pending = vec![(condition, truth)];
    for _ in 0..MAX_PARTS {
        let Some((term, truth)) = pending.pop() else { return };
        match (terms.node(term), truth) {
            (Node::Binary(Xor, inner, Term::TRUE), _) => pending.push((inner, !truth)),
            (Node::Binary(And, a, b), true) | (Node::Binary(Or, a, b), false) => {
                pending.extend([(a, truth), (b, truth)])
            }
            (Node::Binary(op @ (Eq | Ne | Ult | Ule | Slt | Sle), a, b), _) if terms.is_narrow(term) => {
                let opposite = [(Eq, Ne), (Ne, Eq), (Ult, Ule), (Ule, Ult), (Slt, Sle), (Sle, Slt)]
                    .into_iter()
                    .find(|pair| pair.0 == op);
                found.extend(if truth {
                    Some(Comparison { op, a, b })
                } else {
                    opposite.map(|(_, op)| Comparison { op, a: b, b: a })
                });
            }
            _ => {}
        }
    }
}

pub fn whole(width: u32, is_signed: bool) -> Range {
    if is_signed { (-i128::from(sign_bit(width)), i128::from(sign_bit(width)) - 1) } else { (0, mask(width).into()) }
}

pub fn number(bits: u64, width: u32, is_signed: bool) -> i128 {
    if is_signed { sign_extend(bits, width).into() } else { bits.into() }
}

/// By term, and by whether it is taken as signed.
#[derive(Default)]
pub struct Bounds(FxHashMap<(Term, bool), Range>);

impl Bounds {
    pub fn of(terms: &Terms, comparisons: &[Comparison]) -> Self {
        let mut bounds = Self::default();
        for &comparison @ Comparison { op, a, b } in comparisons.iter().filter(|comparison| comparison.op != Ne) {
            let (is_signed, gap) = (comparison.is_signed(), comparison.gap());
            let constant = |term| Some(number(terms.as_constant(term)?, terms.width(term), is_signed));
            match (constant(a), constant(b)) {
                (None, Some(b)) => bounds.narrow(a, is_signed, (if op == Eq { b } else { i128::MIN }, b - gap)),
                (Some(a), None) => bounds.narrow(b, is_signed, (a + gap, if op == Eq { a } else { i128::MAX })),
                _ => {}
            }
        }
        bounds
    }

    pub fn narrow(&mut self, term: Term, is_signed: bool, to: Range) {
        let range = self.0.entry((term, is_signed)).or_insert(to);
        *range = (range.0.max(to.0), range.1.min(to.1));
    }

    /// What is known of it as the other kind of number counts too, if that does not wrap around.
    pub fn range(&self, terms: &Terms, term: Term, is_signed: bool) -> Range {
        let (width, facts) = (terms.width(term), terms.facts(term));
        let within = |range: Range, to: Range| (range.0.max(to.0), range.1.min(to.1));
        let stated = |is_signed| {
            let known = if is_signed { whole(width, true) } else { (facts.min.into(), facts.max.into()) };
            self.0.get(&(term, is_signed)).map_or(known, |&range| within(range, known))
        };
        let (own, other) = (stated(is_signed), stated(!is_signed));
        let turned = (
            number(other.0 as u64 & mask(width), width, is_signed),
            number(other.1 as u64 & mask(width), width, is_signed),
        );
        if turned.1 - turned.0 == other.1 - other.0 { within(own, turned) } else { own }
    }
}
