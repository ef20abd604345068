//! The constraints of one path, kept so that any prefix of them can be asked about.
//!
//! A condition is split into atoms. Those on one byte narrow that byte's set of values. The others
//! are grouped by the term that they confine, their *subject*, so that a loop which compares one
//! length a thousand times leaves one thing to check.

pub mod atom;
mod readers;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use unmaze_term::{BinaryOp, Marks, Node, Support, Term, Terms, Var};

use crate::sets::{ByteSet, ValueSet};
use crate::tape::Tape;
pub use atom::Atom;
use readers::Readers;

/// A point on a path. The constraints that were assumed before it are its prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mark(u32);

impl Mark {
    /// The empty prefix.
    pub const START: Self = Self(0);
}

/// Subjects are numbered in the order of their first atoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubjectId(u32);

impl SubjectId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The constraints that count.
#[derive(Clone, Copy)]
pub struct Prefix {
    pub end: Mark,
    pub with_soft: bool,
}

struct Assumed {
    atom: Atom,
    soft: bool,
}

struct Subject {
    term: Term,
    atoms: SmallVec<[Mark; 2]>,
}

/// The values that a byte can have from `from` on.
#[derive(Clone, Copy)]
struct Narrowing {
    from: Mark,
    hard: ByteSet,
    with_soft: ByteSet,
}

#[derive(Default)]
struct Byte {
    atoms: SmallVec<[Mark; 4]>,
    /// How many of the atoms are in `history`. The others wait for a query about this byte.
    applied: usize,
    history: Vec<Narrowing>,
}

#[derive(Default)]
pub struct Path {
    atoms: Vec<Assumed>,
    first_soft: Option<Mark>,
    /// The truth values that were assumed, by term, truth and softness.
    seen: Marks,
    bytes: Vec<Byte>,
    subjects: Vec<Subject>,
    subject_ids: FxHashMap<Term, SubjectId>,
    /// By subject and softness: how many of its atoms were last intersected, and the result.
    folded: FxHashMap<(SubjectId, bool), (usize, ValueSet)>,
    /// For each term, the subjects that compare it with another term.
    comparisons: FxHashMap<Term, SmallVec<[SubjectId; 4]>>,
    readers: Readers,
    /// How many subjects are in `readers` and `comparisons`, which wait for the first query.
    indexed: usize,
    tape: Tape,
}

impl Path {
    pub fn clear(&mut self) {
        self.atoms.clear();
        self.first_soft = None;
        self.seen.clear();
        self.bytes.clear();
        self.subjects.clear();
        self.subject_ids.clear();
        self.folded.clear();
        self.comparisons.clear();
        self.readers.clear();
        self.indexed = 0;
    }

    pub fn end(&self) -> Mark {
        Mark(self.atoms.len() as u32)
    }

    pub fn has_soft_before(&self, end: Mark) -> bool {
        self.first_soft.is_some_and(|first| first < end)
    }

    pub fn assume(&mut self, terms: &Terms, condition: Term, soft: bool) {
        let Self { atoms, first_soft, seen, bytes, subjects, subject_ids, .. } = self;
        let is_new = |term: Term, truth: bool| {
            let hard = 4 * term.index() + 2 * usize::from(truth);
            !seen.contains(hard) && seen.insert(hard + usize::from(soft))
        };
        Atom::holds(condition).split(terms, is_new, |atom| {
            let at = Mark(atoms.len() as u32);
            if let Some(var) = atom::sole_byte(terms, atom.term) {
                if bytes.len() <= var.index() {
                    bytes.resize_with(var.index() + 1, Byte::default);
                }
                bytes[var.index()].atoms.push(at);
            } else {
                let id = *subject_ids.entry(atom.term).or_insert_with(|| {
                    subjects.push(Subject { term: atom.term, atoms: SmallVec::new() });
                    SubjectId(subjects.len() as u32 - 1)
                });
                subjects[id.index()].atoms.push(at);
            }
            *first_soft = first_soft.or(soft.then_some(at));
            atoms.push(Assumed { atom, soft });
        });
    }

    /// The values that the atoms on `var` alone leave it.
    pub fn byte_values(&mut self, terms: &Terms, var: Var, prefix: Prefix) -> ByteSet {
        let Some(byte) = self.bytes.get_mut(var.index()) else { return ByteSet::ALL };
        while let Some(&from) = byte.atoms.get(byte.applied).filter(|&&at| at < prefix.end) {
            byte.applied += 1;
            let (hard, with_soft) =
                byte.history.last().map_or((ByteSet::ALL, ByteSet::ALL), |last| (last.hard, last.with_soft));
            let Assumed { atom, soft } = &self.atoms[from.0 as usize];
            // Every atom admits the byte's own value, so a set of one can shrink no further.
            if (if *soft { with_soft } else { hard }).len() > 1 {
                let admitted = atom::satisfying_bytes(terms, atom.term, &atom.values, &mut self.tape);
                let next = Narrowing {
                    from,
                    hard: if *soft { hard } else { hard & admitted },
                    with_soft: with_soft & admitted,
                };
                if (next.hard, next.with_soft) != (hard, with_soft) {
                    byte.history.push(next);
                }
            }
        }
        let last = byte.history[..byte.history.partition_point(|narrowing| narrowing.from < prefix.end)].last();
        last.map_or(ByteSet::ALL, |last| if prefix.with_soft { last.with_soft } else { last.hard })
    }

    /// The atom at a mark, and whether it is soft.
    pub fn atom(&self, at: Mark) -> (&Atom, bool) {
        let Assumed { atom, soft } = &self.atoms[at.0 as usize];
        (atom, *soft)
    }

    pub fn atoms_of_byte(&self, var: Var) -> &[Mark] {
        self.bytes.get(var.index()).map_or(&[], |byte| &byte.atoms)
    }

    pub fn atoms_of_subject(&self, id: SubjectId) -> &[Mark] {
        &self.subjects[id.index()].atoms
    }

    pub fn subject_of(&self, term: Term) -> Option<SubjectId> {
        self.subject_ids.get(&term).copied()
    }

    pub fn subject_term(&self, id: SubjectId) -> Term {
        self.subjects[id.index()].term
    }

    /// The values that the atoms on a subject leave it, if `prefix` has any.
    pub fn subject_values(&mut self, id: SubjectId, prefix: Prefix) -> Option<&ValueSet> {
        let marks = &self.subjects[id.index()].atoms;
        let marks = &marks[..marks.partition_point(|&at| at < prefix.end)];
        let counted = |at: &Mark| {
            let Assumed { atom, soft } = &self.atoms[at.0 as usize];
            (prefix.with_soft || !soft).then_some(&atom.values)
        };
        let first = marks.iter().find_map(counted)?;
        if marks.len() == 1 {
            return Some(first);
        }
        let (done, values) = self.folded.entry((id, prefix.with_soft)).or_insert_with(|| (0, first.clone()));
        if *done > marks.len() {
            (*done, *values) = (0, first.clone());
        }
        for more in marks[*done..].iter().filter_map(counted) {
            *values = values.intersect(more);
        }
        *done = marks.len();
        Some(values)
    }

    /// The first subject that has no atom before `end`. All before it are indexed.
    fn index_up_to(&mut self, terms: &Terms, end: Mark) -> SubjectId {
        use BinaryOp::*;
        let count = self.subjects.partition_point(|subject| subject.atoms[0] < end);
        while self.indexed < count {
            let (id, term) = (SubjectId(self.indexed as u32), self.subjects[self.indexed].term);
            self.readers.add(terms, term, id);
            if let Node::Binary(Eq | Ne | Ult | Ule | Slt | Sle | FloatLt | FloatLe, a, b) = terms.node(term) {
                [a, b]
                    .into_iter()
                    .filter(|&operand| !terms.is_constant(operand))
                    .for_each(|operand| self.comparisons.entry(operand).or_default().push(id));
            }
            self.indexed += 1;
        }
        SubjectId(count as u32)
    }

    /// Fills `found` with the subjects before `end` that may read one of `vars`, in the order of the
    /// path. `vars` ascend. It returns the work that this took.
    pub fn readers_of(&mut self, terms: &Terms, vars: &[Var], end: Mark, found: &mut Vec<SubjectId>) -> u64 {
        let end = self.index_up_to(terms, end);
        found.clear();
        let looked_at = self.readers.find(vars, end, found);
        found.sort();
        found.dedup();
        looked_at / 4
    }

    /// A few ranges that hold all the variables of `term`.
    pub fn reads(&mut self, terms: &Terms, term: Term) -> impl Iterator<Item = Support> + use<> {
        self.readers.reads(terms, term).into_iter()
    }

    /// The subjects before `end` that compare `term` with another term.
    pub fn comparisons_of(&mut self, terms: &Terms, term: Term, end: Mark) -> &[SubjectId] {
        let end = self.index_up_to(terms, end);
        self.comparisons.get(&term).map_or(&[], |ids| &ids[..ids.partition_point(|&id| id < end)])
    }
}
