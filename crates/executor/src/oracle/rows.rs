//! Lists all solutions for bytes that conditions tie together, where those are few.
//!
//! A path hands its lists to its copies, and each further condition only strikes rows out. So the
//! deeper a path is, the cheaper its questions get, however hard its conditions are.

use super::{
    Solution,
    bounds::{self, Bounds},
    is_word,
    lanes::Lanes,
};
use crate::path::Path;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use unmaze_term::{BinaryOp, Node, Term, Terms, Var, Walker};

const MAX_VARS: usize = 64;
const MAX_ROWS: usize = 1 << 20;
/// A longer path is not searched for the conditions of a new list.
const MAX_CONDITIONS: usize = 1 << 11;
/// A list is not tried unless it would be cheap enough with one combination in this many left by the conditions.
const HOPED_THINNING: u64 = 1 << 8;
/// A path keeps its latest few lists.
const MAX_LISTS: usize = 4;

/// Every assignment of some variables that meets the first `seen` conditions, none of which ties them to others.
#[derive(Clone)]
pub struct Rows {
    vars: Vec<Var>,
    /// Row after row.
    cells: Vec<u8>,
    count: usize,
    seen: usize,
}

#[derive(Default)]
pub struct Lister {
    /// The variables of each condition, in ascending order.
    vars: FxHashMap<Term, Rc<[Var]>>,
    walker: Walker,
    pub lanes: Lanes,
}

/// Variables that are one number, from its low end, and the values that it can have.
type Word = (Vec<Var>, bounds::Range);

impl Rows {
    fn row(&self, index: usize) -> &[u8] {
        &self.cells[index * self.vars.len()..][..self.vars.len()]
    }

    /// Each row with each of `values`, for more variables.
    fn extend(&mut self, vars: &[Var], values: &[u64], work: &mut u64) -> Option<()> {
        let count = Some(self.count * values.len())
            .filter(|&count| count <= MAX_ROWS && self.vars.len() + vars.len() <= MAX_VARS)?;
        *work = work.checked_sub(2 * count as u64)?;
        let mut cells = Vec::with_capacity(count * (self.vars.len() + vars.len()));
        for (index, value) in (0..self.count).flat_map(|index| values.iter().map(move |value| (index, value))) {
            cells.extend_from_slice(self.row(index));
            cells.extend_from_slice(&value.to_le_bytes()[..vars.len()]);
        }
        (self.cells, self.count) = (cells, count);
        self.vars.extend(vars);
        Some(())
    }

    fn cover(&mut self, vars: &[Var], path: &Path, words: &[Word], work: &mut u64) -> Option<()> {
        for &var in vars {
            let is_new = |var: &Var| !self.vars.contains(var);
            if !is_new(&var) {
            } else if let Some((word, range)) =
                words.iter().find(|(word, _)| word.contains(&var) && word.iter().all(is_new))
            {
                *work = work.checked_sub((range.1 - range.0).max(0) as u64)?;
                let is_allowed = |value: &u64| {
                    word.iter().zip(value.to_le_bytes()).all(|(&var, byte)| path.allowed(var).contains(byte))
                };
                self.extend(
                    word,
                    &(range.0..=range.1).map(|value| value as u64).filter(is_allowed).collect::<Vec<_>>(),
                    work,
                )?;
            } else {
                self.extend(&[var], &path.allowed(var).iter().map(u64::from).collect::<Vec<_>>(), work)?;
            }
        }
        Some(())
    }

    fn matches(&self, terms: &Terms, lanes: &mut Lanes, condition: Term, work: &mut u64) -> Option<Vec<bool>> {
        let column = |var| {
            let (at, step) = (self.vars.iter().position(|&own| own == var).unwrap_or(0), self.vars.len());
            move |row: usize| self.cells[row * step + at]
        };
        lanes.matches(terms, condition, (self.count, column), work)
    }

    fn keeping(&self, matches: &[bool]) -> Self {
        let (mut cells, mut count) = (Vec::new(), 0);
        for index in (0..self.count).filter(|&index| matches[index]) {
            cells.extend_from_slice(self.row(index));
            count += 1;
        }
        Self { vars: self.vars.clone(), cells, count, seen: self.seen }
    }
}

impl Lister {
    fn vars_of(&mut self, terms: &Terms, term: Term) -> Rc<[Var]> {
        self.vars.entry(term).or_insert_with(|| self.walker.vars(terms, &[term]).into()).clone()
    }

    /// `None` if the list would take more than `work` evaluations of a term. Without `may_start`, also if the path has none to go on from.
    pub fn solve(
        &mut self,
        terms: &Terms,
        path: &mut Path,
        goal: Term,
        may_start: bool,
        mut work: u64,
    ) -> Option<Solution> {
        if path.lists.is_empty() && !may_start {
            return None;
        }
        let wanted = self.vars_of(terms, goal);
        let known = path.lists.iter().position(|rows| wanted.iter().any(|var| rows.vars.contains(var)));
        let mut rows = match known {
            Some(index) => path.lists[index].clone(),
            None => may_start.then(|| Rc::new(Rows { vars: Vec::new(), cells: Vec::new(), count: 1, seen: 0 }))?,
        };
        let (conditions, new_vars) = self.missing(terms, path, &rows, &wanted)?;
        let words = if new_vars.is_empty() { Vec::new() } else { words(terms, &conditions) };
        let values = |var: &Var| match words.iter().find(|(word, _)| word.contains(var)) {
            Some((word, range)) => {
                if word[0] == *var {
                    (range.1 - range.0 + 1) as u64
                } else {
                    1
                }
            }
            None => path.allowed(*var).len().into(),
        };
        let combinations = new_vars.iter().map(values).fold(rows.count as u64, u64::saturating_mul);
        (combinations / HOPED_THINNING <= work).then_some(())?;
        for condition in conditions {
            let vars = self.vars_of(terms, condition);
            if !vars.iter().all(|var| rows.vars.contains(var)) {
                Rc::make_mut(&mut rows).cover(&vars, path, &words, &mut work)?;
            }
            rows = Rc::new(rows.keeping(&rows.matches(terms, &mut self.lanes, condition, &mut work)?));
        }
        if rows.seen < path.conditions.len() || !wanted.iter().all(|var| rows.vars.contains(var)) {
            Rc::make_mut(&mut rows).cover(&wanted, path, &words, &mut work)?;
            Rc::make_mut(&mut rows).seen = path.conditions.len();
            let others = path.lists.iter().filter(|other| !other.vars.iter().any(|var| rows.vars.contains(var)));
            path.lists = std::iter::once(&rows).chain(others).take(MAX_LISTS).cloned().collect();
        }
        let found = rows.matches(terms, &mut self.lanes, goal, &mut work)?.into_iter().position(|meets| meets);
        Some(found.map_or(Solution::Impossible, |row| {
            Solution::Found(rows.vars.iter().copied().zip(rows.row(row).iter().copied()).collect())
        }))
    }

    /// The conditions that `rows` must still meet to answer for `wanted`, in order, and the variables that those add.
    fn missing(&mut self, terms: &Terms, path: &Path, rows: &Rows, wanted: &[Var]) -> Option<(Vec<Term>, Vec<Var>)> {
        let (mut vars, mut chosen) = (rows.vars.clone(), Vec::new());
        let add = |vars: &mut Vec<Var>, more: &[Var]| {
            more.iter().take(MAX_VARS + 1).for_each(|var| vars.extend((!vars.contains(var)).then_some(*var)));
            (vars.len() <= MAX_VARS).then_some(())
        };
        add(&mut vars, wanted)?;
        loop {
            // An earlier condition can only be about the new variables.
            let (count, skipped) = (vars.len(), if vars.len() == rows.vars.len() { rows.seen } else { 0 });
            (path.conditions.len() - skipped <= MAX_CONDITIONS).then_some(())?;
            chosen.clear();
            for (index, &condition) in (skipped..).zip(path.conditions.since(skipped)) {
                let (support, first) = (terms.support(condition), if index < rows.seen { rows.vars.len() } else { 0 });
                // A new variable starts with the values that conditions on it alone allow.
                let is_in_column = support.single().is_some_and(|var| !rows.vars.contains(&var) && !path.is_tied(var));
                if !is_in_column && vars[first..].iter().any(|&var| support.contains(var)) {
                    let own = self.vars_of(terms, condition);
                    if vars[first..].iter().any(|var| own.binary_search(var).is_ok()) {
                        add(&mut vars, &own)?;
                        chosen.push(condition);
                    }
                }
            }
            if vars.len() == count {
                return Some((chosen, vars.split_off(rows.vars.len())));
            }
        }
    }
}

/// The numbers of several bytes that `conditions` keep in a small range.
fn words(terms: &Terms, conditions: &[Term]) -> Vec<Word> {
    fn add_vars(terms: &Terms, word: Term, vars: &mut Vec<Var>) -> bool {
        match terms.node(word) {
            Node::Var(var) if !vars.contains(&var) => vars.push(var),
            Node::Binary(BinaryOp::Concat, high, low) => {
                return add_vars(terms, low, vars) && add_vars(terms, high, vars);
            }
            _ => return false,
        }
        true
    }
    let mut comparisons = Vec::new();
    conditions.iter().for_each(|&condition| bounds::add_comparisons(terms, condition, true, &mut comparisons));
    let bounds = Bounds::of(terms, &comparisons);
    let word = |term: Term| {
        let mut vars = Vec::new();
        (terms.width(term) > 8 && is_word(terms, term) && add_vars(terms, term, &mut vars)).then_some(())?;
        let range = [false, true]
            .map(|is_signed| bounds.range(terms, term, is_signed))
            .into_iter()
            .min_by_key(|range| range.1 - range.0)?;
        (range.1 - range.0 < MAX_ROWS as i128).then_some((vars, range))
    };
    comparisons.iter().flat_map(|comparison| [comparison.a, comparison.b]).filter_map(word).collect()
}
