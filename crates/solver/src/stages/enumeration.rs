//! Trying every value of a few bytes on a tape.

use unmaze_term::{Node, Term, Var};

use super::choices::Choices;
use crate::Verdict;
use crate::problem::{Check, Problem};
use crate::tape::{LANES, Role};

/// The most operands on a tape.
const MAX_OPERANDS: usize = 1 << 11;

/// The most bytes that are enumerated together. Their sets of values must be small to get there.
const MAX_BYTES: usize = 8;

impl Problem<'_> {
    /// Compiles `roots` as functions of `vars`, which ascend, with all other bytes at the values
    /// that they have in the trial. It says whether they can be changed by `vars` alone.
    pub fn compile(&mut self, roots: &[Term], vars: &[Var]) -> Option<bool> {
        let (terms, mut tape) = (self.terms, std::mem::take(&mut self.notes.tape));
        let mut closed = true;
        let compiled = tape.compile(terms, roots, MAX_OPERANDS, |term| {
            let support = terms.support(term);
            self.trial.steps += 4;
            if vars.get(vars.partition_point(|&var| var < support.first)).is_none_or(|&var| var > support.last) {
                let value = self.value(term);
                closed = closed && (support.is_empty() || self.is_pinned_to(term, value));
                Role::Fixed(value)
            } else if matches!(terms.node(term), Node::Var(_)) {
                Role::Input
            } else {
                Role::Computed
            }
        });
        self.notes.tape = tape;
        compiled.then_some(closed)
    }

    fn is_pinned_to(&mut self, term: Term, value: u64) -> bool {
        let bounds = (self.terms.width(term) <= 64).then(|| self.bounds(term));
        bounds.is_some_and(|bounds| bounds.min == value && bounds.max == value)
    }

    /// The term of `var` on the tape, if the atoms read it.
    pub fn input_of(&self, var: Var) -> Option<Term> {
        self.notes.tape.inputs().iter().copied().find(|&input| self.terms.node(input) == Node::Var(var))
    }

    /// Enumerates the goal's bytes, and then those of the active constraints too.
    pub fn enumerate(&mut self) -> Verdict {
        let Some(own) = self.vars_of(&[self.goal], MAX_OPERANDS) else { return Verdict::Unknown };
        let verdict = self.enumerate_over(&own);
        if verdict != Verdict::Unknown {
            return verdict;
        }
        match self.vars_of(&[self.atom_terms(), vec![self.goal]].concat(), MAX_OPERANDS) {
            Some(all) if all != own => self.enumerate_over(&all),
            _ => Verdict::Unknown,
        }
    }

    fn enumerate_over(&mut self, vars: &[Var]) -> Verdict {
        self.restart();
        let (mut choices, mut free) = (Choices::default(), vars.to_vec());
        free.retain(|&var| self.byte_values(var).len() > 1);
        if free.len() > MAX_BYTES {
            return Verdict::Unknown;
        }
        free.iter().for_each(|&var| choices.add(self, var));
        let (count, mut start) = (choices.count(), 0);
        'atoms: loop {
            self.restart();
            let Some(closed) = self.compile(&self.atom_terms(), &free) else { return Verdict::Unknown };
            let cost = self.notes.tape.cost() + 24 * (free.len() + self.notes.atoms.len()) as u64;
            if (count - start).div_ceil(LANES as u64).saturating_mul(cost) > self.work.saturating_mul(4) {
                return Verdict::Unknown;
            }
            while start < count {
                // Its work is known in advance and ends in a verdict, so it counts for less.
                if !self.spend(cost / 4) {
                    return Verdict::Unknown;
                }
                let Some(hit) = self.first_hit(&choices, start) else {
                    start += LANES as u64;
                    continue;
                };
                choices.apply(hit, self.trial);
                start = hit;
                match self.check() {
                    Check::Satisfied => return Verdict::Sat,
                    Check::Activated => continue 'atoms,
                    Check::Rejected => return Verdict::Unknown,
                }
            }
            return if closed { Verdict::Unsat } else { Verdict::Unknown };
        }
    }

    /// The first of one run of combinations, from number `start` on, that satisfies the atoms.
    fn first_hit(&mut self, choices: &Choices, start: u64) -> Option<u64> {
        choices.run(start, self.terms, &mut self.notes.tape);
        let mut alive: Vec<usize> = (0..(choices.count() - start).min(LANES as u64) as usize).collect();
        for atom in &self.notes.atoms {
            let lanes = self.notes.tape.lanes(atom.term);
            alive.retain(|&lane| atom.values.contains(lanes[lane]));
        }
        alive.first().map(|&lane| start + lane as u64)
    }
}
