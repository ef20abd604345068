//! Local search: each round tries a tape's worth of moves, and takes the one nearest to a model.

use unmaze_term::semantics::{mask, sign_bit};
use unmaze_term::{BinaryOp, Node, Term, Terms, Var, check};

use super::fields_of;
use crate::Verdict;
use crate::problem::{Check, Problem};
use crate::sets::{ByteSet, ValueSet};
use crate::tape::{LANES, Tape};

/// The most bytes that are searched over.
const MAX_BYTES: usize = 48;

/// How far below an atom its logic is followed to the comparisons.
const MAX_LOGIC_DEPTH: u32 = 4;

/// After this many rounds without progress, the search jumps to a random point.
const PATIENCE: u32 = 2;

/// After this many rounds without a new nearest point, it gives up.
const MAX_FRUITLESS_ROUNDS: u32 = 6;

type Distances = [f32; LANES];

/// The bytes of a number, as indices of the searched bytes, from its low end.
type Field = Vec<usize>;

impl Problem<'_> {
    pub fn search(&mut self) -> Verdict {
        self.restart();
        loop {
            let roots = [self.atom_terms(), vec![self.goal]].concat();
            let Some(mut vars) = self.vars_of(&roots, 1 << 11) else { return Verdict::Unknown };
            vars.retain(|&var| self.byte_values(var).len() > 1);
            if !(1..=MAX_BYTES).contains(&vars.len()) {
                return Verdict::Unknown;
            }
            let found = if self.compile(&self.atom_terms(), &vars).is_some() {
                self.descend(&vars)
            } else {
                self.try_extremes(&roots)
            };
            if !found {
                return Verdict::Unknown;
            }
            self.step_limit += self.work / 4;
            self.revert_needless_changes();
            match self.check() {
                Check::Satisfied => return Verdict::Sat,
                Check::Activated if self.spend(self.work / 4) => {}
                _ => return Verdict::Unknown,
            }
        }
    }

    /// For atoms that do not fit on a tape, such as checks for overflow in 128 bits: sets fields to
    /// extreme and random values until the atoms hold.
    fn try_extremes(&mut self, roots: &[Term]) -> bool {
        const TRIES: u32 = 48;
        let fields = fields_of(self, roots);
        for _ in 0..TRIES {
            self.trial.reset();
            for field in &fields {
                let all = mask(8 * field.len() as u32);
                let choices = [self.trial.read(field), 0, all, all >> 1, self.rng.u64(..) >> self.rng.u32(..64)];
                let number = choices[self.rng.usize(..choices.len())];
                field.iter().zip(number.to_le_bytes()).for_each(|(&var, byte)| self.trial.set(var, byte));
            }
            self.settle_bytes();
            if !self.spend(8) {
                break;
            } else if self.holds_so_far() {
                return true;
            }
        }
        false
    }

    /// Moves `vars` in the trial until the atoms on the tape hold.
    fn descend(&mut self, vars: &[Var]) -> bool {
        let inputs: Vec<Option<Term>> = vars.iter().map(|&var| self.input_of(var)).collect();
        let allowed: Vec<ByteSet> = vars.iter().map(|&var| self.byte_values(var)).collect();
        let searched = |field: Vec<Var>| field.iter().filter_map(|var| vars.binary_search(var).ok()).collect();
        let mut fields: Vec<Field> =
            fields_of(self, &[self.atom_terms(), vec![self.goal]].concat()).into_iter().map(searched).collect();
        fields.retain(|field| !field.is_empty());
        if fields.is_empty() {
            return false;
        }

        let mut point: Vec<u8> = vars.iter().map(|&var| self.trial.byte(var)).collect();
        let mut candidates = vec![0; LANES * vars.len()];
        let (mut best, mut stalled, mut next_move) = (f32::INFINITY, 0, 0);
        let cost = self.notes.tape.cost() + 128 * self.notes.atoms.len() as u64 + 16 * vars.len() as u64 + 512;
        let (mut record, mut fruitless) = (f32::INFINITY, 0);
        while fruitless < MAX_FRUITLESS_ROUNDS && self.spend(cost) {
            for (lane, candidate) in candidates.chunks_mut(vars.len()).enumerate() {
                candidate.copy_from_slice(&point);
                if stalled == PATIENCE {
                    candidate.iter_mut().for_each(|byte| *byte = if self.rng.bool() { self.rng.u8(..) } else { *byte });
                } else if lane < LANES / 2 {
                    step(&fields, next_move, candidate);
                    next_move += 1;
                } else {
                    self.leap(&fields, candidate);
                }
                for ((byte, values), &old) in candidate.iter_mut().zip(&allowed).zip(&point) {
                    *byte = if values.contains(*byte) { *byte } else { old };
                }
            }
            for (index, input) in inputs.iter().enumerate() {
                if let Some(input) = *input {
                    crate::tape::fill(self.notes.tape.lanes_mut(input), |lane| {
                        candidates[lane * vars.len() + index].into()
                    });
                }
            }
            self.notes.tape.run(self.terms);
            let mut total = [0.0; LANES];
            for atom in &self.notes.atoms {
                let distances = distances(self.terms, &self.notes.tape, atom.term, &atom.values, 0);
                total.iter_mut().zip(distances).for_each(|(sum, distance)| *sum += distance);
            }
            let lane = (1..LANES).fold(0, |nearest, lane| if total[lane] < total[nearest] { lane } else { nearest });
            if total[lane] < best || stalled == PATIENCE {
                (best, stalled) = (total[lane], 0);
                point.copy_from_slice(&candidates[lane * vars.len()..][..vars.len()]);
            } else {
                stalled += 1;
            }
            (record, fruitless) = if best < record { (best, 0) } else { (record, fruitless + 1) };
            if best == 0.0 {
                vars.iter().zip(point).for_each(|(&var, value)| self.trial.set(var, value));
                return true;
            }
        }
        false
    }

    /// Adds a random amount to one field, or to two so that they can move against each other.
    fn leap(&mut self, fields: &[Field], candidate: &mut [u8]) {
        for _ in 0..self.rng.u8(1..=2) {
            let field = &fields[self.rng.usize(..fields.len())];
            let amount = self.rng.u64(1..=mask(8 * field.len() as u32)) >> self.rng.u32(..8 * field.len() as u32);
            add(field, if self.rng.bool() { amount } else { amount.wrapping_neg() }, candidate);
        }
    }
}

fn add(field: &Field, amount: u64, candidate: &mut [u8]) {
    let value = field.iter().rfold(0, |value, &byte| value << 8 | u64::from(candidate[byte]));
    field.iter().zip(value.wrapping_add(amount).to_le_bytes()).for_each(|(&byte, new)| candidate[byte] = new);
}

/// Makes move number `number`, of those that add or subtract a power of two. Taking the best of
/// them each time is a bisection wherever the distance is monotonic.
fn step(fields: &[Field], number: usize, candidate: &mut [u8]) {
    let (field, turn) = (&fields[number % fields.len()], number / fields.len());
    let power = 1u64 << (turn / 2 % (8 * field.len()));
    add(field, if turn % 2 == 0 { power } else { power.wrapping_neg() }, candidate);
}

/// For each lane, zero if `term` is in `values`, and otherwise a measure of how far it is from them.
fn distances(terms: &Terms, tape: &Tape, term: Term, values: &ValueSet, depth: u32) -> Distances {
    use BinaryOp::*;
    let lanes = tape.lanes(term);
    let unless_met = |gap: &dyn Fn(usize) -> u64| {
        std::array::from_fn(|lane| if values.contains(lanes[lane]) { 0.0 } else { magnitude(gap(lane)) })
    };
    match terms.node(term) {
        Node::Binary(op, a, b) if values.width() == 1 && tape.has(a) && tape.has(b) => match op {
            And | Or
                if depth < MAX_LOGIC_DEPTH
                    && let Some(truth) = values.single() =>
            {
                let [x, y] = [a, b].map(|operand| distances(terms, tape, operand, values, depth + 1));
                let needs_both = (op == And) == (truth == 1);
                std::array::from_fn(|lane| if needs_both { x[lane] + y[lane] } else { x[lane].min(y[lane]) })
            }
            _ => {
                let (x, y, sign) = (tape.lanes(a), tape.lanes(b), sign_bit(terms.width(a)));
                let key = |value: u64| match op {
                    Slt | Sle => value ^ sign,
                    _ if check::takes_floats(op) && value >= sign => !value & (sign - 1),
                    _ if check::takes_floats(op) => value ^ sign,
                    _ => value,
                };
                unless_met(&|lane| key(x[lane]).abs_diff(key(y[lane])))
            }
        },
        _ => unless_met(&|lane| {
            let gap = values.nearest(lanes[lane]).unwrap_or(0).abs_diff(lanes[lane]);
            gap.min(gap.wrapping_neg() & mask(values.width()))
        }),
    }
}

/// Roughly one more than the logarithm of `gap`, so that no one atom outweighs the others.
fn magnitude(gap: u64) -> f32 {
    ((gap as f32 + 2.0).to_bits() - 1f32.to_bits()) as f32 / (1 << 23) as f32
}
