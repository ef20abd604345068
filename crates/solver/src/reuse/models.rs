//! Models that were dear to find, proposed again. Each proposal is repaired and evaluated.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use unmaze_term::{Copier, Digest, Digests, Terms, Var};

use crate::problem::Problem;
use crate::stages::fields_of;
use crate::{Patch, Verdict};

/// When this many shapes have models, all are forgotten.
const MAX_SHAPES: usize = 1 << 13;
const MAX_MODELS_PER_SHAPE: usize = 3;

/// How many of the latest models, and of the numbers in them, are tried on any goal.
const MAX_RECENT: usize = 12;

/// Larger goals and patches are not kept.
const MAX_OPERANDS: usize = 1 << 9;
const MAX_BYTES: usize = 256;

#[derive(Clone)]
struct Model {
    /// The goal's bytes and their values, in the order of its shape.
    goal: Vec<(Var, u8)>,
    /// What was changed, the repairs of other bytes included.
    patch: Patch,
}

#[derive(Default)]
pub struct Models {
    /// A shape is a goal with its variables numbered in the order that it reads them. So it is the
    /// same at any offset, and in either byte order.
    by_shape: FxHashMap<Digest, Vec<Model>>,
    recent: VecDeque<Model>,
    numbers: VecDeque<u64>,
    scratch: Terms,
    copier: Copier,
    digests: Digests,
}

impl Models {
    /// The digest of the goal's shape, and its variables in their order there.
    fn shape(&mut self, problem: &Problem) -> Option<(Digest, Vec<Var>)> {
        self.scratch.clear();
        self.copier.reset();
        self.digests.reset();
        let mut vars = Vec::new();
        let shape =
            self.copier.copy(problem.terms, problem.goal, &mut self.scratch, MAX_OPERANDS, |scratch, var| {
                vars.push(var);
                scratch.var(Var(vars.len() as u32 - 1))
            })?;
        (vars.len() <= MAX_BYTES).then(|| (self.digests.of(&self.scratch, shape), vars))
    }

    /// Keeps the trial, which satisfies the goal. It may break other constraints: under another
    /// prefix, they may be absent.
    pub fn record(&mut self, problem: &mut Problem) {
        let patch = problem.trial.patch();
        let Some((shape, vars)) = self.shape(problem).filter(|_| patch.changes().len() <= MAX_BYTES) else { return };
        let model = Model { goal: vars.into_iter().map(|var| (var, problem.trial.byte(var))).collect(), patch };
        if self.by_shape.len() == MAX_SHAPES {
            self.by_shape.clear();
        }
        let models = self.by_shape.entry(shape).or_default();
        models.truncate(MAX_MODELS_PER_SHAPE - 1);
        models.insert(0, model.clone());
        self.recent.push_front(model);
        self.recent.truncate(MAX_RECENT);
        for field in fields_of(problem, &[problem.goal]) {
            if field.iter().any(|&var| problem.trial.byte(var) != problem.trial.original(var)) {
                self.numbers.push_front(problem.trial.read(&field));
            }
        }
        self.numbers.truncate(MAX_RECENT);
    }

    pub fn propose(&mut self, problem: &mut Problem) -> Verdict {
        let Some((shape, vars)) = (!self.recent.is_empty()).then(|| self.shape(problem)).flatten() else {
            return Verdict::Unknown;
        };
        let mut proposals: Vec<Vec<(Var, u8)>> = Vec::new();
        for model in self.by_shape.get(&shape).into_iter().flatten() {
            let moved: Vec<_> = vars.iter().zip(&model.goal).map(|(&var, &(_, value))| (var, value)).collect();
            if moved == model.goal
                && model.patch.changes().iter().all(|(var, _)| var.index() < problem.terms.var_limit())
            {
                proposals.push([&moved, model.patch.changes()].concat());
            }
            proposals.push(moved);
        }
        let projected = |model: &Model| model.goal.iter().copied().filter(|(var, _)| vars.contains(var)).collect();
        proposals.extend(self.recent.iter().map(projected));
        for field in fields_of(problem, &[problem.goal]).iter().take(4) {
            proposals
                .extend(self.numbers.iter().map(|number| field.iter().copied().zip(number.to_le_bytes()).collect()));
        }
        // Most proposals fail, so they get a quarter of the work.
        problem.spend(problem.work / 4 * 3);
        for proposal in proposals.into_iter().filter(|proposal| !proposal.is_empty()) {
            problem.trial.reset();
            proposal.into_iter().for_each(|(var, value)| problem.trial.set(var, value));
            problem.settle_bytes();
            if !problem.spend(8) {
                break;
            } else if problem.value(problem.goal) == 1 {
                match problem.repair(false) {
                    Verdict::Unknown => {}
                    verdict => return verdict,
                }
            }
        }
        Verdict::Unknown
    }
}
