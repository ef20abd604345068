//! Counts the inputs that take a path.

use crate::{
    Executor, State,
    forking::FIRST_TRY,
    inputs::{Role, little_endian},
    oracle::Solution,
    path::Path,
};
use unmaze_term::{BigUint, BinaryOp, Copier, Evaluator, Term, Terms, Var};

/// This many combinations of bytes are simply tried.
const MAX_TRIED: u64 = 1 << 16;
/// What one path's count may cost, in evaluations of a term. A query stands for many.
const MAX_WORK: u64 = 1 << 26;
const QUERY_WORK: u64 = 1 << 13;

/// `None` if there are too many to tell.
pub type Count = Option<BigUint>;

/// Variables that conditions tie together, and those conditions.
#[derive(Default)]
struct Cluster {
    vars: Vec<Var>,
    conditions: Vec<Term>,
}

impl Executor<'_> {
    /// The bytes past the end of the input do not count, nor do choices.
    pub fn count(&mut self, state: &State) -> Count {
        let sources = state.inputs.sources.since(0);
        if sources.iter().any(|source| matches!(source.role, Role::Choice | Role::Node)) {
            return None;
        }
        let vars_of = |role| {
            sources
                .iter()
                .filter(move |source| source.role == role)
                .flat_map(|source| source.first.0..source.first.0 + source.size)
        };
        let (length, input): (Vec<_>, Vec<_>) =
            (vars_of(Role::Length).map(Var).collect(), vars_of(Role::Input).map(Var).collect());
        let (mut total, mut pending, mut work) = (BigUint::ZERO, vec![state.path.clone()], MAX_WORK);
        while let Some(mut path) = pending.pop() {
            for &var in &length {
                pending.extend(self.pin(&mut path, var, &mut work)?);
            }
            let used = little_endian(&length.iter().map(|&var| path.value(var)).collect::<Vec<_>>());
            for &var in input.iter().skip(used) {
                let is_that = self.has_value(&path, var);
                self.oracle.add(&self.terms, &mut path, is_that);
            }
            total += self.count_path(&path, &mut work)?;
        }
        Some(total)
    }

    fn has_value(&mut self, path: &Path, var: Var) -> Term {
        let byte = self.terms.var(var);
        self.terms.binary_constant(BinaryOp::Eq, byte, path.value(var).into())
    }

    /// Leaves `var` just its example's value, and returns the rest of the path if there is any.
    fn pin(&mut self, path: &mut Path, var: Var, work: &mut u64) -> Option<Option<Path>> {
        *work = work.checked_sub(QUERY_WORK)?;
        let is_that = self.has_value(path, var);
        let is_other = self.terms.not(is_that);
        let rest = match self.oracle.solve(&self.terms, path, is_other, FIRST_TRY) {
            Solution::Unknown => return None,
            Solution::Impossible => None,
            Solution::Found(patch) => {
                let mut rest = path.clone();
                rest.apply(&patch);
                self.oracle.add(&self.terms, &mut rest, is_other);
                Some(rest)
            }
        };
        self.oracle.add(&self.terms, path, is_that);
        Some(rest)
    }

    fn count_path(&mut self, path: &Path, work: &mut u64) -> Count {
        let mut clusters: Vec<Cluster> = Vec::new();
        for &condition in
            path.conditions.iter().filter(|&&condition| self.oracle.on_one_byte(&self.terms, condition).is_none())
        {
            let mut joined = Cluster { vars: self.walker.vars(&self.terms, &[condition]), conditions: vec![condition] };
            let own = joined.vars.clone();
            for other in clusters.extract_if(.., |other| other.vars.iter().any(|var| own.binary_search(var).is_ok())) {
                joined.vars.extend(other.vars);
                joined.conditions.extend(other.conditions);
            }
            joined.vars.sort_unstable();
            joined.vars.dedup();
            clusters.push(joined);
        }
        let is_free = |var: &Var| clusters.iter().all(|cluster| cluster.vars.binary_search(var).is_err());
        let free: BigUint =
            (0..path.vars).map(Var).filter(is_free).map(|var| BigUint::from(path.allowed(var).len())).product();
        clusters.iter().try_fold(free, |product, cluster| Some(product * self.count_cluster(path, cluster, work)?))
    }

    /// Pins bytes, from the highest, until the rest are few enough to try.
    fn count_cluster(&mut self, path: &Path, cluster: &Cluster, work: &mut u64) -> Option<u64> {
        let (mut total, mut pending) = (0, vec![path.clone()]);
        while let Some(mut path) = pending.pop() {
            let combinations = |path: &Path| {
                cluster.vars.iter().fold(1u64, |all, &var| all.saturating_mul(path.allowed(var).len().into()))
            };
            for &var in cluster.vars.iter().rev() {
                if combinations(&path) > if total == 0 && pending.is_empty() { MAX_TRIED } else { 256 }
                    && !path.is_pinned(var)
                {
                    pending.extend(self.pin(&mut path, var, work)?);
                }
            }
            total += self.try_all(&path, cluster, combinations(&path), work)?;
        }
        Some(total)
    }

    fn try_all(&mut self, path: &Path, cluster: &Cluster, combinations: u64, work: &mut u64) -> Option<u64> {
        let (mut own, mut copier, mut all) = (Terms::new(), Copier::default(), Term::TRUE);
        for &condition in &cluster.conditions {
            let copy = copier.copy(&self.terms, condition, &mut own, usize::MAX, Terms::var)?;
            all = own.and(all, copy);
        }
        *work = work.checked_sub(combinations * own.count() as u64)?;
        let choices: Vec<Vec<u8>> = cluster.vars.iter().map(|&var| path.allowed(var).iter().collect()).collect();
        let (mut assignment, mut values) = (path.example(), Evaluator::default());
        let holds = |&combination: &u64| {
            let mut rest = combination as usize;
            for (var, choices) in cluster.vars.iter().zip(&choices) {
                (assignment[var.index()], rest) = (choices[rest % choices.len()], rest / choices.len());
            }
            values.reset();
            values.catch_up(&own, &assignment);
            values.value(all) == 1
        };
        Some((0..combinations).filter(holds).count() as u64)
    }
}
