//! Sets of constraints that refute a goal, kept by the goal's digest.

use std::time::Instant;

use rustc_hash::FxHashMap;
use unmaze_term::{Digest, Digests, Support, Term, Var};

use crate::Verdict;
use crate::path::Atom;
use crate::problem::Problem;
use crate::sets::{ByteSet, ValueSet};
use crate::smt::Portfolio;
use crate::stages::Excerpt;

/// When this many goals have cores, all are forgotten.
const MAX_GOALS: usize = 1 << 13;
const MAX_CORES_PER_GOAL: usize = 4;

/// A larger core is unlikely to recur, and is not kept.
const MAX_PREMISES: usize = 64;

/// A constraint in a form that outlives its arena.
enum Premise {
    Byte(Var, ByteSet),
    Subject(Digest, Support, ValueSet),
}

#[derive(Default)]
pub struct Cores {
    by_goal: FxHashMap<Digest, Vec<Vec<Premise>>>,
    /// Of the current arena.
    pub digests: Digests,
}

impl Cores {
    /// Prepares for another arena.
    pub fn begin(&mut self) {
        self.digests.reset();
    }

    /// `Unsat` if the constraints in scope are at least as strict as every premise of some core.
    pub fn refute(&mut self, problem: &mut Problem) -> Verdict {
        let Self { by_goal, digests } = self;
        if by_goal.is_empty() {
            return Verdict::Unknown;
        }
        let cores = by_goal.get(&digests.of(problem.terms, problem.goal)).map_or(&[][..], Vec::as_slice);
        let mut readers = Vec::new();
        let mut is_implied = |premise: &Premise| match premise {
            Premise::Byte(var, values) => {
                let now = problem.path_values(*var);
                now & *values == now
            }
            Premise::Subject(digest, support, values) => {
                let terms = problem.terms;
                problem.path.readers_of(terms, &[support.first], problem.scope.prefix.end, &mut readers);
                readers.iter().any(|&id| {
                    let term = problem.path.subject_term(id);
                    terms.support(term) == *support
                        && digests.of(terms, term) == *digest
                        && problem.subject_values(id).is_some_and(|now| now.intersect(values) == *now)
                })
            }
        };
        if cores.iter().any(|core| core.iter().all(&mut is_implied)) { Verdict::Unsat } else { Verdict::Unknown }
    }

    /// Keeps the constraints that the refutation of `problem` rested on. If an earlier core of this
    /// goal did not apply, and there is time with `smt`, those that are not needed are taken out.
    pub fn record(&mut self, problem: &mut Problem, smt: Option<(&mut Portfolio, &mut Excerpt, Instant)>) {
        let mut bytes: Vec<(Var, ByteSet)> = problem.notes.bytes.keys().map(|&var| (var, ByteSet::ALL)).collect();
        bytes.iter_mut().for_each(|(var, values)| *values = problem.path_values(*var));
        bytes.retain(|&(_, values)| values != ByteSet::ALL);
        let used = problem.notes.used.clone();
        let as_atom =
            |id| Some(Atom { values: problem.subject_values(id)?.clone(), term: problem.path.subject_term(id) });
        let mut atoms: Vec<Atom> = used.into_iter().filter_map(as_atom).collect();
        if bytes.len() + atoms.len() > MAX_PREMISES {
            return;
        } else if self.by_goal.len() == MAX_GOALS {
            self.by_goal.clear();
        }
        let cores = self.by_goal.entry(self.digests.of(problem.terms, problem.goal)).or_default();
        if let Some((portfolio, excerpt, deadline)) = smt.filter(|_| !cores.is_empty()) {
            let mut refutes = |atoms: &[Atom], bytes: &[(Var, ByteSet)]| {
                let atoms = [atoms, &[Atom::holds(problem.goal)]].concat();
                Instant::now() < deadline && excerpt.refutes(problem.terms, &atoms, bytes, portfolio, deadline)
            };
            drop_needless(&mut atoms, |atoms| refutes(atoms, &bytes));
            drop_needless(&mut bytes, |bytes| refutes(&atoms, bytes));
        }
        let mut subject = |term: Term, values| {
            Premise::Subject(self.digests.of(problem.terms, term), problem.terms.support(term), values)
        };
        let bytes = bytes.into_iter().map(|(var, values)| Premise::Byte(var, values));
        cores.truncate(MAX_CORES_PER_GOAL - 1);
        cores.insert(0, bytes.chain(atoms.into_iter().map(|atom| subject(atom.term, atom.values))).collect());
    }
}

/// Removes all of `items`, or else each in turn, where `suffice` says that the rest do.
fn drop_needless<T>(items: &mut Vec<T>, mut suffice: impl FnMut(&[T]) -> bool) {
    if items.len() > 1 && suffice(&[]) {
        return items.clear();
    }
    for index in (0..items.len()).rev() {
        let item = items.swap_remove(index);
        if !suffice(items) {
            items.push(item);
        }
    }
}
