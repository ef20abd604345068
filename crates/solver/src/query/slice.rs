//! The part of a path that can bear on a goal.

use rustc_hash::FxHashSet;
use unmaze_term::{Node, Term, Terms, Var, Walker};

use crate::Mark;
use crate::path::Path;

/// How many terms are walked between two questions whether to go on.
const STEPS_BETWEEN_QUESTIONS: u64 = 1 << 10;

#[derive(Default)]
pub struct Slice {
    /// The atoms that are tied to the goal by shared bytes, in the order of the path.
    pub atoms: Vec<Mark>,
    /// The variables that they and the goal read.
    pub vars: Vec<Var>,
}

/// The slice of the atoms before `end`, as long as `goes_on` agrees to the steps taken so far.
pub fn slice(terms: &Terms, path: &mut Path, end: Mark, goal: Term, goes_on: impl Fn(u64) -> bool) -> Option<Slice> {
    let (mut slice, mut roots, mut readers, mut steps) = (Slice::default(), vec![goal], Vec::new(), 0u64);
    let (mut walker, mut seen_terms, mut seen_subjects) =
        (Walker::default(), FxHashSet::default(), FxHashSet::default());
    while !roots.is_empty() {
        let mut is_cut_short = false;
        let new = walker.post_order_within(terms, &roots, usize::MAX, |term| {
            steps += 1;
            is_cut_short |= steps.is_multiple_of(STEPS_BETWEEN_QUESTIONS) && !goes_on(steps);
            !is_cut_short && seen_terms.insert(term)
        });
        let as_var = |&term: &Term| if let Node::Var(var) = terms.node(term) { Some(var) } else { None };
        let mut vars: Vec<Var> = new.filter(|_| !is_cut_short)?.iter().filter_map(as_var).collect();
        vars.sort_unstable();
        steps += path.readers_of(terms, &vars, end, &mut readers);
        readers.retain(|&id| seen_subjects.insert(id));
        let of_subjects = readers.iter().map(|&id| path.atoms_of_subject(id));
        for atoms in vars.iter().map(|&var| path.atoms_of_byte(var)).chain(of_subjects) {
            slice.atoms.extend(&atoms[..atoms.partition_point(|&at| at < end)]);
        }
        goes_on(steps + slice.atoms.len() as u64).then_some(())?;
        slice.vars.extend(vars);
        roots = readers.iter().map(|&id| path.subject_term(id)).collect();
    }
    slice.atoms.sort_unstable();
    Some(slice)
}
