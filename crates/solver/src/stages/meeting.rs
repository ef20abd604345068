//! Inverting a hash by meeting in the middle: its last rounds are undone for every value of their
//! bytes, and its earlier rounds are run forwards until they give one of those states.

use rustc_hash::FxHashMap;
use unmaze_term::semantics::mask;
use unmaze_term::{BinaryOp, Node, Term, Terms, Var};

use super::choices::Choices;
use crate::Verdict;
use crate::path::atom;
use crate::problem::Problem;
use crate::sets::preimage::odd_inverse;
use crate::tape::LANES;

/// Rounds are undone until their bytes have this many combinations.
const BACKWARD: u64 = 1 << 13;

/// The most combinations that are run forwards, and the most terms that this may evaluate.
const FORWARD: u64 = 1 << 20;
const MAX_EVALUATIONS: u64 = 1 << 25;

/// A wider hash has too many states for the two halves to meet.
const MAX_WIDTH: u32 = 36;

const MAX_STEPS: usize = 64;
const MAX_MEETINGS: usize = 8;

/// A step of a hash that loses nothing of its state.
enum Step {
    /// It adds, subtracts or xors a constant, or a function of one byte.
    Mix(BinaryOp, Term),
    Multiply(u64),
    XorShiftRight(u64),
    RotateLeft(u64),
}

/// The last step of `term`, and the state before it.
fn last_step(terms: &Terms, term: Term) -> Option<(Step, Term)> {
    use BinaryOp::*;
    let Node::Binary(op, a, b) = terms.node(term) else { return None };
    let shifted =
        |op, of, term| terms.with_constant(op, term).filter(|&(inner, by)| inner == of && by < 64).map(|(_, by)| by);
    let is_small = |term| terms.is_constant(term) || atom::sole_byte(terms, term).is_some();
    [(a, b), (b, a)].into_iter().find_map(|(state, other)| match op {
        Mul => Some((Step::Multiply(terms.as_constant(other).filter(|factor| factor % 2 == 1)?), state)),
        Add if let Some(by @ 1..) = shifted(Shl, state, other) => Some((Step::Multiply(1 + (1 << by)), state)),
        Xor if let Some(by @ 1..) = shifted(LShr, state, other) => Some((Step::XorShiftRight(by), state)),
        Or => {
            let (inner, by) = terms.with_constant(Shl, state)?;
            (shifted(LShr, inner, other)?.checked_add(by) == Some(terms.width(term).into()))
                .then_some((Step::RotateLeft(by), inner))
        }
        Add | Xor | Sub if is_small(other) && !is_small(state) && (op != Sub || state == a) => {
            Some((Step::Mix(op, other), state))
        }
        _ => None,
    })
}

impl Problem<'_> {
    pub fn meet_in_the_middle(&mut self) -> Verdict {
        self.restart();
        let atoms = &self.notes.atoms[..self.notes.goal_atoms];
        let hash = atoms
            .iter()
            .find_map(|atom| Some((atom.term, atom.values.single().filter(|_| atom.values.width() <= MAX_WIDTH)?)));
        let Some((mut state, target)) = hash else { return Verdict::Unknown };
        let (terms, mut steps, mut late) = (self.terms, Vec::new(), Choices::default());
        while let Some((step, before)) = last_step(terms, state).filter(|_| steps.len() < MAX_STEPS) {
            if let Step::Mix(_, mixed) = step
                && let Some(var) = terms.support(mixed).single().filter(|var| !late.vars().contains(var))
            {
                if late.count() >= BACKWARD {
                    break;
                }
                late.add(self, var);
            }
            steps.push(step);
            state = before;
        }
        let Some(vars) = self.vars_of(&[state], 1 << 12).filter(|_| (2..=FORWARD).contains(&late.count())) else {
            return Verdict::Unknown;
        };
        let (mut early, taken) = (Choices::default(), late.vars());
        for &var in vars.iter().rev().filter(|var| !taken.contains(var)) {
            if early.count() < FORWARD {
                early.add(self, var);
            }
        }
        let states = self.states_before(&steps, &late, target, terms.width(state));
        for (first, second) in self.meetings(state, &early, &states) {
            self.restart();
            self.refuel();
            early.apply(first, self.trial);
            late.apply(second, self.trial);
            match self.repair(false) {
                Verdict::Unknown => {}
                verdict => return verdict,
            }
        }
        Verdict::Unknown
    }

    /// For each combination of `late`, the state from which `steps` lead to `target`.
    fn states_before(&mut self, steps: &[Step], late: &Choices, target: u64, width: u32) -> FxHashMap<u64, u64> {
        let mut states = vec![target; late.count() as usize];
        for step in steps {
            let mut undo = |undo: &dyn Fn(u64, u64) -> u64| {
                (0..).zip(&mut states).for_each(|(number, state)| *state = undo(number, *state) & mask(width))
            };
            match *step {
                Step::Multiply(factor) => {
                    let inverse = odd_inverse(factor);
                    undo(&|_, state| state.wrapping_mul(inverse));
                }
                Step::XorShiftRight(by) => {
                    undo(&|_, state| (0..64).step_by(by as usize).fold(0, |sum, shift| sum ^ state >> shift))
                }
                Step::RotateLeft(by) => undo(&|_, state| state >> by | state << (u64::from(width) - by)),
                Step::Mix(op, mixed) => {
                    let var: Option<Var> = self.terms.support(mixed).single();
                    let (now, table) =
                        (self.value(mixed), var.map(|_| atom::tabulate(self.terms, mixed, &mut self.notes.tape)));
                    undo(&|number, state| {
                        let byte = late.get(number).find(|&(chosen, _)| Some(chosen) == var);
                        let mixed = byte.zip(table).map_or(now, |((_, byte), table)| table[usize::from(byte)]);
                        match op {
                            BinaryOp::Add => state.wrapping_sub(mixed),
                            BinaryOp::Sub => state.wrapping_add(mixed),
                            _ => state ^ mixed,
                        }
                    });
                }
            }
        }
        states.into_iter().zip(0..).collect()
    }

    /// The first combinations of `early` that give `state` one of `states`, each with the number there.
    fn meetings(&mut self, state: Term, early: &Choices, states: &FxHashMap<u64, u64>) -> Vec<(u64, u64)> {
        let mut meetings = Vec::new();
        if self.compile(&[state], &early.vars()).is_some() {
            let affordable = MAX_EVALUATIONS / self.notes.tape.instruction_count().max(1);
            for start in (0..early.count().min(FORWARD).min(affordable)).step_by(LANES) {
                early.run(start, self.terms, &mut self.notes.tape);
                let lanes = (start..early.count()).zip(self.notes.tape.lanes(state));
                meetings.extend(lanes.filter_map(|(number, state)| Some((number, *states.get(state)?))));
                if meetings.len() >= MAX_MEETINGS {
                    break;
                }
            }
        }
        meetings.truncate(MAX_MEETINGS);
        meetings
    }
}
