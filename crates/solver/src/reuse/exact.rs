//! What the dear stages made of a query, kept by a digest of its goal and its constraints.

use std::hash::{BuildHasher, Hash, Hasher};
use std::time::Duration;

use rustc_hash::{FxBuildHasher, FxHashMap};
use unmaze_term::Digests;

use crate::problem::{Check, Problem};
use crate::{Patch, Verdict, query};

/// The entries in each of two generations. The older one goes when the newer is full.
const GENERATION: usize = 1 << 12;

/// A query that takes more steps than this to cut out of its path is not kept, nor is a larger patch.
const MAX_SLICE_STEPS: u64 = 1 << 14;
const MAX_PATCH_BYTES: usize = 256;

/// A query's name in the cache.
#[derive(Clone, Copy)]
pub struct Key {
    /// Of the goal, and of every constraint that is tied to it by shared bytes.
    digest: [u8; 32],
    /// A hash of those bytes' present values, on which the course of a search depends.
    start: u64,
}

/// The budgets that a query has outlasted.
#[derive(Clone, Copy, Default)]
pub struct Spent {
    pub work: u64,
    pub smt: Duration,
}

#[derive(Clone)]
enum Entry {
    Sat(Patch),
    Unsat,
    Unknown { spent: Spent, start: u64 },
}

#[derive(Default)]
pub struct ExactCache {
    generations: [FxHashMap<[u8; 32], Entry>; 2],
}

/// Collects what a value feeds to a hasher, for a hash that is strong enough to rest an unsat on.
#[derive(Default)]
struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        FxBuildHasher.hash_one(&self.0)
    }
}

impl Key {
    /// The key of a problem whose scope is its whole prefix, unless that is too large.
    pub fn of(problem: &mut Problem, digests: &mut Digests) -> Option<Self> {
        let (terms, end) = (problem.terms, problem.scope.prefix.end);
        let slice = query::slice(terms, problem.path, end, problem.goal, |steps| steps <= MAX_SLICE_STEPS)?;
        let (mut query, mut start) = (Transcript::default(), Transcript::default());
        digests.of(terms, problem.goal).hash(&mut query);
        for (atom, _) in slice.atoms.into_iter().map(|at| problem.path.atom(at)) {
            (digests.of(terms, atom.term), &atom.values).hash(&mut query);
        }
        slice.vars.into_iter().for_each(|var| start.write_u8(problem.trial.original(var)));
        Some(Self { digest: blake3::hash(&query.0).into(), start: start.finish() })
    }
}

impl ExactCache {
    /// The verdict on this very query, and if there is none, the budgets that need not be spent again.
    pub fn recall(&self, key: Key, problem: &mut Problem) -> (Verdict, Spent) {
        let verdict = match self.entry(key) {
            Some(Entry::Unsat) => Verdict::Unsat,
            Some(Entry::Sat(patch)) if satisfies(patch, problem) => Verdict::Sat,
            Some(&Entry::Unknown { spent, start }) => {
                return (Verdict::Unknown, Spent { work: if start == key.start { spent.work } else { 0 }, ..spent });
            }
            _ => Verdict::Unknown,
        };
        (verdict, Spent::default())
    }

    /// Keeps a verdict: with the trial if it is `Sat`, and with what was `spent` if it is `Unknown`.
    pub fn record(&mut self, key: Key, problem: &Problem, verdict: Verdict, spent: Spent) {
        let entry = match verdict {
            Verdict::Sat if problem.trial.changed().count() > MAX_PATCH_BYTES => return,
            Verdict::Sat => Entry::Sat(problem.trial.patch()),
            Verdict::Unsat => Entry::Unsat,
            Verdict::Unknown => Entry::Unknown { spent, start: key.start },
        };
        if self.generations[0].len() == GENERATION {
            self.generations.swap(0, 1);
            self.generations[0].clear();
        }
        self.generations[0].insert(key.digest, entry);
    }

    fn entry(&self, key: Key) -> Option<&Entry> {
        self.generations.iter().find_map(|entries| entries.get(&key.digest))
    }
}

/// A patch was made for other values of the bytes that it leaves alone, so it has to be evaluated.
fn satisfies(patch: &Patch, problem: &mut Problem) -> bool {
    problem.trial.reset();
    let known = patch.changes().iter().filter(|(var, _)| var.index() < problem.terms.var_limit());
    known.for_each(|&(var, value)| problem.trial.set(var, value));
    problem.check() == Check::Satisfied
}
