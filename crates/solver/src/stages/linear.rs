//! Inverting maps that are linear over GF(2), such as xor-shifts and CRCs, by elimination.

use rustc_hash::FxHashSet;
use unmaze_term::semantics::mask;
use unmaze_term::{BinaryOp, Node, Term, Terms, UnaryOp};

use super::inversion::Inverter;
use crate::sets::ValueSet;
use crate::tape::{LANES, Role};

/// The most operands in the linear part of a term.
const MAX_OPERANDS: usize = 1 << 12;

/// A set of lanes, each of which flips one bit of one input.
type Flips = [u64; LANES / 64];

impl Inverter<'_, '_> {
    /// Takes `term` as a linear map of the terms below it that are not linear, and solves for them.
    /// A wrong guess about linearity only costs time, since the result is evaluated.
    pub fn eliminate(&mut self, term: Term, want: &ValueSet) -> bool {
        let (mut tape, mut amounts) = (std::mem::take(&mut self.problem.notes.tape), FxHashSet::default());
        let terms = self.problem.terms;
        let compiled = tape.compile(terms, &[term], MAX_OPERANDS, |part| {
            if self.is_frozen(part) || amounts.contains(&part) {
                return Role::Fixed(self.problem.value(part));
            } else if let Node::Binary(op, _, amount) = terms.node(part)
                && op.is_shift()
            {
                amounts.insert(amount);
            }
            if looks_linear(terms, part) { Role::Computed } else { Role::Input }
        });
        let mut unknowns = Vec::new();
        if compiled && self.problem.spend(tape.cost()) {
            for input in tape.inputs().to_vec() {
                let (bounds, value) = (self.problem.bounds(input), self.problem.value(input));
                let free = if bounds.min == bounds.max { 0 } else { bounds.possible | value };
                let lanes = tape.lanes_mut(input);
                lanes.fill(value);
                for bit in (0..64).filter(|bit| free >> bit & 1 == 1).take(LANES - unknowns.len()) {
                    lanes[unknowns.len()] ^= 1 << bit;
                    unknowns.push((input, bit));
                }
            }
            tape.run(terms);
        }
        let results = if unknowns.is_empty() { Vec::new() } else { tape.lanes(term)[..unknowns.len()].to_vec() };
        self.problem.notes.tape = tape;

        let current = self.problem.value(term);
        let Some(target) = self.target(term, want, 0) else { return false };
        let relevant = if want.is_only_bits() { want.mask() } else { mask(want.width()) };
        let effects = results.iter().map(|result| (result ^ current) & relevant);
        let Some(flips) = combination(effects, (target ^ current) & relevant) else { return false };
        let mut wanted: Vec<(Term, u64)> = Vec::new();
        for (lane, &(input, bit)) in unknowns.iter().enumerate() {
            if wanted.last().is_none_or(|&(last, _)| last != input) {
                wanted.push((input, self.problem.value(input)));
            }
            if let Some((_, value)) = wanted.last_mut() {
                *value ^= (flips[lane / 64] >> (lane % 64) & 1) << bit;
            }
        }
        self.attempt(term, want, |this| {
            wanted.iter().all(|&(input, value)| this.achieve(input, &ValueSet::only(value, terms.width(input))))
        })
    }
}

/// Some of `effects` whose exclusive or is `target`, preferring the early ones.
fn combination(effects: impl Iterator<Item = u64>, target: u64) -> Option<Flips> {
    let mut basis = [None::<(u64, Flips)>; 64];
    let reduce = |basis: &[Option<(u64, Flips)>], mut rest: u64, mut flips: Flips| {
        while let Some((row, used)) = rest.checked_ilog2().and_then(|top| basis[top as usize]) {
            rest ^= row;
            flips = std::array::from_fn(|word| flips[word] ^ used[word]);
        }
        (rest, flips)
    };
    for (lane, effect) in effects.enumerate() {
        let alone = std::array::from_fn(|word| u64::from(word == lane / 64) << (lane % 64));
        let (rest, flips) = reduce(&basis, effect, alone);
        if let Some(top) = rest.checked_ilog2() {
            basis[top as usize] = Some((rest, flips));
        }
    }
    let (rest, flips) = reduce(&basis, target, Flips::default());
    (rest == 0).then_some(flips)
}

/// Whether `term` is an affine function of its operands, or usually is in such code.
fn looks_linear(terms: &Terms, term: Term) -> bool {
    use BinaryOp::*;
    let one_bit = |term| terms.facts(term).possible.count_ones() == 1;
    match terms.node(term) {
        _ if !terms.is_narrow(term) => false,
        Node::Extract(..) => true,
        Node::Unary(op, _) => {
            matches!(op, UnaryOp::ZeroExtend | UnaryOp::SignExtend | UnaryOp::SwapBytes | UnaryOp::ReverseBits)
        }
        Node::Binary(Xor | Or | Concat | Shl | LShr | AShr, ..) => true,
        Node::Binary(And, _, b) => terms.is_constant(b),
        // Any function of one bit is affine.
        Node::Binary(_, a, b) => (terms.is_constant(a) && one_bit(b)) || (terms.is_constant(b) && one_bit(a)),
        Node::Ite(_, a, b) => {
            let differ_by_constant = |x, y| terms.with_constant(Xor, x).is_some_and(|(inner, _)| inner == y);
            (terms.is_constant(a) && terms.is_constant(b)) || differ_by_constant(a, b) || differ_by_constant(b, a)
        }
        Node::Lookup(table, offset) if terms.table_bytes(table).is_some() => {
            let bytes = terms.width(term) / 8;
            let offsets = terms.lookup_offsets(table, offset, bytes);
            let entry = |index: u64| terms.read_table(table, offsets.first + index * offsets.step, bytes, |_| 0);
            let adds_up =
                |index: u64| entry(index) ^ entry(index & (index - 1)) == entry(1 << index.trailing_zeros()) ^ entry(0);
            let samples = (1..=16).map(|number| 1 + number * 97 % (offsets.count - 1));
            offsets.step.is_power_of_two()
                && offsets.count >= 4
                && entry(0) != entry(1)
                && samples.into_iter().all(adds_up)
        }
        _ => false,
    }
}
