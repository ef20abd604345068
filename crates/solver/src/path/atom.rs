//! Conditions taken apart into atoms, each of which confines one term to a set of values.

use unmaze_term::{BinaryOp, Facts, Node, Term, Terms, UnaryOp, Var, check};

use crate::sets::preimage::{self, Operand, Side};
use crate::sets::{ByteSet, ValueSet};
use crate::tape::{self, Lanes, Role, Tape};

/// How many operations with a constant are undone in a row. A loop can make any number.
const MAX_PEELED: u32 = 8;

/// Says that `term` has one of `values`.
#[derive(Clone, Debug)]
pub struct Atom {
    pub term: Term,
    pub values: ValueSet,
}

impl Atom {
    pub fn holds(term: Term) -> Self {
        Self { term, values: ValueSet::only(1, 1) }
    }

    /// An equivalent atom on the only operand that is not constant, if there is one.
    fn peel(&self, terms: &Terms) -> Option<Self> {
        let (term, found) = match terms.node(self.term) {
            _ if !terms.is_narrow(self.term) => return None,
            Node::Unary(op, a) if op < UnaryOp::FloatSqrt => (a, preimage::unary(op, &self.values, terms.width(a))),
            Node::Extract(a, low) => (a, preimage::extract(&self.values, low, terms.width(a), terms.facts(a))),
            // SMT solvers are faster on a comparison of floats than on ranges of their bits.
            Node::Binary(op, left, right) if !check::takes_floats(op) => {
                let side = if terms.is_constant(right) { Side::Left } else { Side::Right };
                let (own, other) = side.order(left, right);
                let other = Facts::exactly(terms.as_constant(other)?);
                let operand = Operand { side, width: terms.width(own), bounds: terms.facts(own), other };
                (own, preimage::binary(op, &self.values, operand))
            }
            _ => return None,
        };
        found.exact.then_some(Self { term, values: found.values })
    }

    /// Two atoms that together say the same, if this one is a conjunction of any kind.
    fn halves(&self, terms: &Terms) -> Option<[Self; 2]> {
        let Node::Binary(op, a, b) = terms.node(self.term) else { return None };
        let (known, bits) = (self.values.mask(), self.values.bits());
        let part = |term, known, bits| Self { term, values: ValueSet::with_bits(known, bits, terms.width(term)) };
        let (from_a, from_b) = (terms.facts(a).possible, terms.facts(b).possible);
        match op {
            _ if !self.values.is_only_bits() => None,
            BinaryOp::And if bits == known => Some([part(a, known, bits), part(b, known, bits)]),
            // Each wanted one must have just one operand that can give it.
            BinaryOp::Or if bits & !(from_a ^ from_b) == 0 => {
                Some([part(a, known & from_a, bits), part(b, known & from_b, bits)])
            }
            BinaryOp::Concat => Some([part(a, known >> terms.width(b), bits >> terms.width(b)), part(b, known, bits)]),
            _ => None,
        }
    }

    /// Calls `emit` with atoms that together say the same as this one. `is_new` filters out the
    /// truth values that were seen before, so that shared conjunctions are walked once.
    pub fn split(self, terms: &Terms, mut is_new: impl FnMut(Term, bool) -> bool, mut emit: impl FnMut(Self)) {
        /// Words that share their operands could otherwise be split exponentially often.
        const MAX_WORD_SPLITS: u32 = 1 << 10;
        let (mut pending, mut next, mut word_splits) = (Vec::new(), Some((self, 0)), 0);
        while let Some((atom, peeled)) = next.take().or_else(|| pending.pop()) {
            let is_truth = atom.values.width() == 1;
            let seen = is_truth && atom.values.single().is_some_and(|truth| !is_new(atom.term, truth == 1));
            if seen || atom.values.covers(terms.facts(atom.term)) {
                continue;
            }
            if let Some(inner) = (peeled < MAX_PEELED).then(|| atom.peel(terms)).flatten() {
                next = Some((inner, peeled + 1));
            } else if let Some([first, second]) =
                atom.halves(terms).filter(|_| is_truth || word_splits < MAX_WORD_SPLITS)
            {
                word_splits += u32::from(!is_truth);
                pending.push((second, peeled));
                next = Some((first, peeled));
            } else {
                emit(atom);
            }
        }
    }
}

/// The variable of a term that reads only one, and is small enough to try all its values on.
#[inline]
pub fn sole_byte(terms: &Terms, term: Term) -> Option<Var> {
    terms.support(term).single().filter(|_| terms.weight(term) < u8::MAX)
}

/// The values of a term that has a [`sole_byte`], for each value of that byte.
pub fn tabulate<'a>(terms: &Terms, term: Term, tape: &'a mut Tape) -> &'a Lanes {
    let role = |term| if matches!(terms.node(term), Node::Var(_)) { Role::Input } else { Role::Computed };
    let compiled = tape.compile(terms, &[term], usize::MAX, role);
    debug_assert!(compiled, "a light term is narrow");
    tape::fill(tape.lanes_mut(tape.inputs()[0]), |lane| lane as u64);
    tape.run(terms);
    tape.lanes(term)
}

/// The values of the [`sole_byte`] of `term` for which it has one of `values`.
pub fn satisfying_bytes(terms: &Terms, term: Term, values: &ValueSet, tape: &mut Tape) -> ByteSet {
    if matches!(terms.node(term), Node::Var(_)) {
        return ByteSet::from_values(values);
    }
    let mut atom = Atom { term, values: values.clone() };
    while let Some(inner) = atom.peel(terms) {
        atom = inner;
    }
    if matches!(terms.node(atom.term), Node::Var(_)) {
        return ByteSet::from_values(&atom.values);
    }
    let lanes = tabulate(terms, atom.term, tape);
    ByteSet::from_fn(|byte| atom.values.contains(lanes[usize::from(byte)]))
}
