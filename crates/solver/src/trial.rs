//! The path's assignment with some bytes changed, and the values that terms have under it.

use rustc_hash::FxHashMap;
use unmaze_term::{BigUint, Evaluator, Node, Support, Term, Terms, Var};

use crate::Patch;

/// A cached value is checked against at most this many later changes before it is given up.
const MAX_CHANGES_SINCE: usize = 6;

/// Evaluation is on demand, and costs only the terms that read a changed byte.
#[derive(Default)]
pub struct Trial {
    original: Vec<u8>,
    base: Evaluator,
    bytes: Vec<u8>,
    /// Each change that is in force, with the value before it.
    trail: Vec<(Var, u8)>,
    /// The variables on the trail, ascending.
    touched: Vec<Var>,
    /// Every variable that was changed or changed back since time `epoch`, one for each tick.
    history: Vec<Var>,
    epoch: u64,
    /// By term: the time of its evaluation, and the low word of its value.
    cache: Vec<(u64, u64)>,
    wide: FxHashMap<Term, BigUint>,
    pending: Vec<Term>,
    /// The work done so far, in evaluations of a term or their like.
    pub steps: u64,
}

impl Trial {
    pub fn begin(&mut self, assignment: &[u8]) {
        self.reset();
        assignment.clone_into(&mut self.original);
        assignment.clone_into(&mut self.bytes);
        self.base.reset();
    }

    /// Evaluates the new terms under the original assignment.
    #[inline]
    pub fn catch_up(&mut self, terms: &Terms) {
        self.base.catch_up(terms, &self.original);
        if self.bytes.len() < terms.var_limit() {
            self.original.resize(terms.var_limit(), 0);
            self.bytes.resize(terms.var_limit(), 0);
        }
    }

    /// The values under the original assignment.
    #[inline]
    pub fn base(&self) -> &Evaluator {
        &self.base
    }

    pub fn original(&self, var: Var) -> u8 {
        var.value_in(&self.original)
    }

    #[inline]
    pub fn byte(&self, var: Var) -> u8 {
        self.bytes[var.index()]
    }

    pub fn set(&mut self, var: Var, value: u8) {
        let old = std::mem::replace(&mut self.bytes[var.index()], value);
        if old != value {
            self.trail.push((var, old));
            self.history.push(var);
            self.touched.insert(self.touched.partition_point(|&other| other <= var), var);
        }
    }

    /// A point that [`undo`](Self::undo) can return to.
    pub fn checkpoint(&self) -> usize {
        self.trail.len()
    }

    pub fn undo(&mut self, checkpoint: usize) {
        for (var, old) in self.trail.drain(checkpoint..).rev() {
            self.bytes[var.index()] = old;
            self.history.push(var);
            self.touched.remove(self.touched.partition_point(|&other| other <= var) - 1);
        }
    }

    /// Returns to the original assignment.
    pub fn reset(&mut self) {
        self.undo(0);
        self.epoch += self.history.len() as u64 + 1;
        self.history.clear();
        self.wide.clear();
    }

    /// The variables that differ from the original assignment, ascending.
    pub fn changed(&self) -> impl Iterator<Item = Var> {
        let distinct = self.touched.chunk_by(|a, b| a == b).map(|run| run[0]);
        distinct.filter(|&var| self.byte(var) != self.original(var))
    }

    /// The variables that were set since `checkpoint`, ascending.
    pub fn set_since(&self, checkpoint: usize) -> Vec<Var> {
        let mut vars: Vec<Var> = self.trail[checkpoint..].iter().map(|&(var, _)| var).collect();
        vars.sort_unstable();
        vars.dedup();
        vars
    }

    /// The number whose bytes, from its low end, are `field`.
    pub fn read(&self, field: &[Var]) -> u64 {
        field.iter().rfold(0, |number, &var| number << 8 | u64::from(self.byte(var)))
    }

    pub fn patch(&self) -> Patch {
        Patch::new(self.changed().map(|var| (var, self.byte(var))).collect())
    }

    /// Whether a variable in the range `support` may have been changed.
    #[inline]
    pub fn touches(&self, support: Support) -> bool {
        let next = self.touched.partition_point(|&var| var < support.first);
        self.touched.get(next).is_some_and(|&var| var <= support.last)
    }

    #[inline]
    fn known(&self, terms: &Terms, term: Term) -> Option<u64> {
        let support = terms.support(term);
        if !self.touches(support) {
            return Some(self.base.value(term));
        }
        let &(time, value) = self.cache.get(term.index())?;
        let since = self.history.get(time.checked_sub(self.epoch)? as usize..)?;
        (since.len() <= MAX_CHANGES_SINCE && !since.iter().any(|&var| support.contains(var))).then_some(value)
    }

    fn known_big(&self, terms: &Terms, term: Term) -> Option<BigUint> {
        let low_word = self.known(terms, term)?;
        if terms.width(term) <= 64 {
            Some(low_word.into())
        } else if self.touches(terms.support(term)) {
            self.wide.get(&term).cloned()
        } else {
            Some(self.base.big_value(term))
        }
    }

    /// The low 64 bits of `root`.
    #[inline]
    pub fn value(&mut self, terms: &Terms, root: Term) -> u64 {
        self.known(terms, root).unwrap_or_else(|| self.evaluate(terms, root))
    }

    fn evaluate(&mut self, terms: &Terms, root: Term) -> u64 {
        if self.cache.len() <= root.index() {
            self.cache.resize(root.index() + 1, (0, 0));
        }
        let now = self.epoch + self.history.len() as u64;
        let mut pending = std::mem::take(&mut self.pending);
        pending.push(root);
        while let Some(&term) = pending.last() {
            let depth = pending.len();
            // An arm or a cell is only worth having once it is known to be the chosen one.
            let eager = matches!(terms.node(term), Node::Binary(..));
            let mut postpone = |operand| {
                if eager || pending.len() == depth {
                    pending.push(operand);
                }
            };
            let value = if terms.is_narrow(term) {
                let operand = |operand| self.known(terms, operand).ok_or_else(|| postpone(operand)).unwrap_or(0);
                terms.step(term, |var| self.byte(var), operand)
            } else {
                let operand =
                    |operand| self.known_big(terms, operand).ok_or_else(|| postpone(operand)).unwrap_or_default();
                let value = terms.big_step(term, |var| self.byte(var), operand);
                let low_word = value.iter_u64_digits().next().unwrap_or(0);
                self.wide.insert(term, value);
                self.steps += 8;
                low_word
            };
            if pending.len() == depth {
                self.cache[term.index()] = (now, value);
                self.steps += 1;
                pending.pop();
            }
        }
        self.pending = pending;
        self.cache[root.index()].1
    }
}
