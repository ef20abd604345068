//! The solver's interface, the order of its stages, and the order in which it relaxes a query.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use unmaze_term::{BinaryOp, Evaluator, Node, Term, Terms, UnaryOp, Var};

use crate::path::Path;
use crate::problem::{Notes, Problem, Scope};
use crate::query::{self, Query, Untied};
use crate::reuse::{Cores, ExactCache, Key, Models, Spent};
use crate::smt::Portfolio;
use crate::stages::{Context, Excerpt};
use crate::strings::{Expr, StringQuery, StringSolver, StringVerdict};
use crate::trial::Trial;
use crate::{Answer, Budget, Config, Mark, Patch, Relaxation, Stage, Statistics, Verdict};

/// The most operands of a goal that are searched for if-then-else terms.
const MAX_BACKSOLVED_OPERANDS: usize = 1 << 11;

/// The outline of a query gets one part in this many of the time for SMT.
const OUTLINE_SHARE: u32 = 8;

/// Which stages a query gets, and whether their counters count it.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    Exact,
    Relaxed,
    /// Relaxed, and without the stages that seldom succeed.
    Quick,
}

/// One for each worker. Its SMT solvers start when they are first needed, and end with it or with
/// the thread that first needed them.
///
/// Between two calls of [`begin`](Self::begin), every call must get the same arena, which may grow.
pub struct Solver {
    config: Config,
    path: Path,
    trial: Trial,
    notes: Notes,
    portfolio: Portfolio,
    strings: Option<StringSolver>,
    excerpt: Excerpt,
    context: Context,
    cache: ExactCache,
    cores: Cores,
    models: Models,
    statistics: Statistics,
    /// Whether the current query has reached the SMT stage.
    used_smt: bool,
}

impl Solver {
    pub fn new(config: Config) -> Self {
        Self {
            portfolio: Portfolio::new(&config),
            strings: StringSolver::new(&config),
            config,
            path: Path::default(),
            trial: Trial::default(),
            notes: Notes::default(),
            excerpt: Excerpt::default(),
            context: Context::default(),
            cache: ExactCache::default(),
            cores: Cores::default(),
            models: Models::default(),
            statistics: Statistics::default(),
            used_smt: false,
        }
    }

    /// Whether there is an SMT solver to ask.
    pub fn has_smt(&self) -> bool {
        self.config.enables(Stage::Smt) && !self.portfolio.is_empty()
    }

    /// Starts a path with no constraints, on which the variables have these values.
    pub fn begin(&mut self, assignment: &[u8]) {
        self.path.clear();
        self.context.clear();
        self.cores.begin();
        self.trial.begin(assignment);
    }

    /// The values of all terms under the path's assignment.
    #[inline]
    pub fn values(&mut self, terms: &Terms) -> &Evaluator {
        self.trial.catch_up(terms);
        self.trial.base()
    }

    /// Adds a constraint to the path, if it is true under the assignment, and says whether it is.
    pub fn assume(&mut self, terms: &Terms, condition: Term) -> bool {
        self.add_constraint(terms, condition, false)
    }

    /// As [`assume`](Self::assume), for a constraint that a relaxed answer drops first.
    pub fn assume_soft(&mut self, terms: &Terms, condition: Term) -> bool {
        self.add_constraint(terms, condition, true)
    }

    fn add_constraint(&mut self, terms: &Terms, condition: Term, soft: bool) -> bool {
        let holds = terms.width(condition) == 1 && self.values(terms).value(condition) == 1;
        if holds {
            self.path.assume(terms, condition, soft);
        }
        holds
    }

    /// The end of the path so far.
    pub fn mark(&self) -> Mark {
        self.path.end()
    }

    /// Solves the truth value `goal` under all constraints so far.
    pub fn solve(&mut self, terms: &Terms, goal: Term, budget: Budget) -> Answer {
        self.solve_at(terms, self.mark(), goal, budget)
    }

    /// Solves the truth value `goal` under no constraints.
    pub fn solve_alone(&mut self, terms: &Terms, goal: Term, budget: Budget) -> Answer {
        self.solve_at(terms, Mark::START, goal, budget)
    }

    /// Solves the truth value `goal` under the constraints before `mark`.
    pub fn solve_at(&mut self, terms: &Terms, mark: Mark, goal: Term, budget: Budget) -> Answer {
        debug_assert_eq!(terms.width(goal), 1);
        self.trial.catch_up(terms);
        self.used_smt = false;
        let started = Instant::now();
        let scope = Scope::whole(mark);
        let (verdict, stage) = self.cascade(terms, scope.clone(), goal, budget, Effort::Exact);
        let patch = (verdict == Verdict::Sat).then(|| self.trial.patch());
        let mut answer = Answer { verdict, patch, relaxation: None, stage };
        if verdict != Verdict::Sat && budget.relax && mark != Mark::START {
            (answer.relaxation, answer.patch) = self.relax(terms, scope, goal, budget, verdict).unzip();
        }
        self.statistics.record_query(&answer, self.used_smt, started.elapsed());
        answer
    }

    /// Up to `count` other patches that satisfy `goal` and the constraints before `mark`, as `patch`
    /// does. They are spread over the values that the goal's bytes can have, and need no SMT.
    pub fn more_models(
        &mut self,
        terms: &Terms,
        mark: Mark,
        goal: Term,
        patch: &Patch,
        count: usize,
        budget: Budget,
    ) -> Vec<Patch> {
        self.trial.catch_up(terms);
        let Self { config, path, trial, notes, statistics, .. } = self;
        let mut problem = Problem::new(terms, (path, trial, notes), Scope::whole(mark), goal, config, budget);
        let mut models = vec![patch.clone()];
        for (stage, share) in
            [(Stage::Polytopes, count.div_ceil(2)), (Stage::Recipes, count), (Stage::Polytopes, count)]
        {
            let (started, before) = (Instant::now(), models.len());
            problem.refuel();
            if !config.enables(stage) || before > share || problem.start() == Verdict::Unsat {
                continue;
            }
            problem.trial.reset();
            patch.changes().iter().for_each(|&(var, value)| problem.trial.set(var, value));
            match stage {
                Stage::Polytopes => problem.vary_in_polytope(&mut models, share + 1),
                _ => problem.vary_by_recipe(&mut models, share + 1),
            }
            statistics.record_stage(
                stage,
                if models.len() > before { Verdict::Sat } else { Verdict::Unknown },
                started.elapsed(),
            );
        }
        models.split_off(1)
    }

    /// The query that [`solve_at`](Self::solve_at) would answer, unless it is over
    /// [`MAX_QUERY_BYTES`](crate::MAX_QUERY_BYTES). This takes time in proportion to its size.
    pub fn export(&mut self, terms: &Terms, mark: Mark, goal: Term) -> Option<Query> {
        query::export(terms, &mut self.path, &self.trial, mark, goal, &self.config)
    }

    /// Solves a query that was exported. This ends the current path.
    pub fn solve_query(&mut self, query: &Query, budget: Budget) -> Answer {
        let query = query.open();
        self.begin(&query.assignment);
        for &(constraint, soft) in &query.constraints {
            self.add_constraint(&query.terms, constraint, soft);
        }
        let answer = self.solve(&query.terms, query.goal, budget);
        self.begin(&[]);
        answer
    }

    /// Solves `formula` from any `assignment`. Those of its conjuncts that hold already are the prefix,
    /// and the others are the goal. This ends the current path.
    pub fn solve_formula(&mut self, terms: &mut Terms, assignment: &[u8], formula: Term, budget: Budget) -> Answer {
        let parts = conjuncts(terms, formula);
        let Some(mut untied) = Untied::of(terms, &parts) else {
            return self.solve_conjuncts(terms, assignment, formula, budget);
        };
        let answer = self.solve_conjuncts(&mut untied.terms, assignment, untied.formula, budget);
        self.begin(&[]);
        Answer { patch: answer.patch.map(|patch| untied.complete(assignment, &patch)), ..answer }
    }

    fn solve_conjuncts(&mut self, terms: &mut Terms, assignment: &[u8], formula: Term, budget: Budget) -> Answer {
        self.begin(assignment);
        let mut goal = Term::TRUE;
        for conjunct in conjuncts(terms, formula) {
            if !self.assume(terms, conjunct) {
                goal = terms.and(goal, conjunct);
            }
        }
        self.solve(terms, goal, budget)
    }

    /// Whether [`solve_strings`](Self::solve_strings) has a solver to ask.
    pub fn has_strings(&self) -> bool {
        self.strings.is_some()
    }

    /// Whole inputs that satisfy `goal` in the theory of strings.
    pub fn solve_strings(&mut self, query: &StringQuery, goal: Expr, time: Duration) -> (StringVerdict, Vec<Vec<u8>>) {
        let (Some(strings), started) = (&mut self.strings, Instant::now()) else {
            return (StringVerdict::Futile, Vec::new());
        };
        let (verdict, inputs) = strings.solve(query, goal, time);
        self.statistics.smt_failures += std::mem::take(&mut strings.failures);
        self.statistics.record_stage(Stage::Strings, verdict.into(), started.elapsed());
        (verdict, inputs)
    }

    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }

    /// The counters so far, which then start again from zero.
    pub fn take_statistics(&mut self) -> Statistics {
        std::mem::take(&mut self.statistics)
    }

    /// The SMT-LIB scripts on which two SMT solvers have disagreed since the last call.
    pub fn take_disputes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.portfolio.disputes)
    }

    /// Runs the stages until one has a verdict, and leaves a model in the trial.
    fn cascade(
        &mut self,
        terms: &Terms,
        scope: Scope,
        goal: Term,
        budget: Budget,
        effort: Effort,
    ) -> (Verdict, Option<Stage>) {
        use Stage::*;
        let uses_smt = !budget.smt.is_zero() && self.has_smt();
        let Self {
            config,
            path,
            trial,
            notes,
            portfolio,
            excerpt,
            context,
            cache,
            cores,
            models,
            statistics,
            used_smt,
            ..
        } = self;
        let mut problem = Problem::new(terms, (path, trial, notes), scope, goal, config, budget);
        // Enumeration is complete for one byte, and changes no other.
        let order: &[Stage] = match terms.support(goal).single() {
            Some(_) => &[Values, Enumeration, Intervals, Inversion, Cores, Cache, Models, Search, Abstraction, Smt],
            None => &[
                Values,
                Intervals,
                Orderings,
                Inversion,
                Cores,
                Cache,
                Models,
                Enumeration,
                Search,
                Meeting,
                Abstraction,
                Smt,
            ],
        };
        let mut started = Instant::now();
        let may_run = |stage| match stage {
            Abstraction | Smt => uses_smt,
            Cache => effort == Effort::Exact,
            // It can take a few milliseconds, so it waits for the pass that has time.
            Meeting => !budget.smt.is_zero(),
            Models | Search => effort != Effort::Quick,
            _ => true,
        };
        let (mut key, mut spent, mut outlasts_smt) = (None, Spent::default(), false);
        for &stage in order.iter().filter(|&&stage| config.enables(stage) && may_run(stage)) {
            if stage != Values && config.is_stopped() {
                return (Verdict::Unknown, None);
            }
            let was_tried = match stage {
                Enumeration | Search => spent.work >= budget.work,
                Meeting | Abstraction | Smt => spent.smt >= budget.smt,
                _ => false,
            };
            if key.is_some() && was_tried {
                continue;
            }
            problem.refuel();
            let verdict = match stage {
                Values => problem.start(),
                Intervals => problem.propagate(),
                Orderings => problem.refute_by_order(),
                Inversion => problem.invert(),
                Cores => cores.refute(&mut problem),
                Cache => {
                    let verdict;
                    key = Key::of(&mut problem, &mut cores.digests);
                    (verdict, spent) = key.map_or((Verdict::Unknown, spent), |key| cache.recall(key, &mut problem));
                    verdict
                }
                Models => models.propose(&mut problem),
                Enumeration => problem.enumerate(),
                Search => problem.search(),
                Meeting => problem.meet_in_the_middle(),
                Abstraction => {
                    *used_smt = true;
                    problem.refute_outline(portfolio, excerpt, Instant::now() + budget.smt / OUTLINE_SHARE)
                }
                _ => {
                    *used_smt = true;
                    portfolio.cuttable = config.enables(Patience).then_some(budget.smt);
                    let mut context = config.enables(Contexts).then_some(&mut *context);
                    let verdict = problem.ask_smt(portfolio, excerpt, &mut context, started + budget.smt, |problem| {
                        if config.enables(Models) {
                            models.record(problem);
                        }
                    });
                    portfolio.cuttable = None;
                    let events = std::mem::take(&mut portfolio.events);
                    statistics.smt_failures += events.failures;
                    statistics.smt_disagreements += events.disagreements;
                    outlasts_smt = Instant::now() >= started + budget.smt && events.failures == 0;
                    if events.was_cut {
                        statistics.record_stage(Patience, verdict, started.elapsed());
                    }
                    if context.is_some() {
                        statistics.record_stage(Contexts, verdict, started.elapsed());
                    }
                    if events.raced {
                        statistics.record_stage(Portfolio, verdict, started.elapsed());
                    }
                    verdict
                }
            };
            let was_dear = matches!(stage, Search | Meeting | Abstraction | Smt)
                || (stage == Enumeration && terms.support(goal).span() > 1);
            if was_dear && verdict == Verdict::Sat && config.enables(Models) {
                models.record(&mut problem);
            } else if was_dear && verdict == Verdict::Unsat && config.enables(Cores) {
                cores.record(&mut problem, (stage == Smt).then_some((portfolio, excerpt, started + budget.smt)));
            }
            if effort == Effort::Exact {
                let ended = Instant::now();
                statistics.record_stage(stage, verdict, ended - std::mem::replace(&mut started, ended));
            }
            if verdict != Verdict::Unknown {
                key.into_iter().for_each(|key| cache.record(key, &problem, verdict, spent));
                return (verdict, Some(stage));
            }
        }
        if let Some(key) = key {
            let smt = if outlasts_smt { budget.smt } else { spent.smt };
            cache.record(key, &problem, Verdict::Unknown, Spent { work: spent.work.max(budget.work), smt });
        }
        (Verdict::Unknown, None)
    }

    /// Drops more and more of `scope` until the goal can be met. A step is skipped if nothing that it
    /// drops took part in the exact query, which has just ended with `verdict`.
    fn relax(
        &mut self,
        terms: &Terms,
        mut scope: Scope,
        goal: Term,
        budget: Budget,
        verdict: Verdict,
    ) -> Option<(Relaxation, Patch)> {
        let cheap = budget.with_smt(Duration::ZERO).with_work(budget.work / 4);
        let solve = |solver: &mut Self, scope: &Scope, budget, effort, relaxation| {
            let stage = if relaxation == Relaxation::Backsolved { Stage::Backsolver } else { Stage::Optimistic };
            let started = solver.config.enables(stage).then(Instant::now)?;
            let (verdict, _) = solver.cascade(terms, scope.clone(), goal, budget, effort);
            solver.statistics.record_stage(stage, verdict, started.elapsed());
            (verdict == Verdict::Sat).then(|| (relaxation, solver.trial.patch()))
        };
        let (mut near_miss, used_subjects) = (self.notes.near_miss.take(), !self.notes.used.is_empty());
        // The goal itself is what is hard, and fewer constraints will not change that.
        let is_hard = verdict == Verdict::Unknown && near_miss.is_none();
        scope.prefix.with_soft = false;
        if self.notes.involve_soft(terms, &mut self.path, scope.prefix.end) {
            if let Some(found) = solve(self, &scope, cheap, Effort::Quick, Relaxation::WithoutSoft) {
                return Some(found);
            }
            near_miss = self.notes.near_miss.take().or(near_miss);
        }
        let backsolved = Scope { released: self.deciding_bytes(terms, goal), ..scope.clone() };
        if !backsolved.released.is_empty()
            && let Some(found) = solve(self, &backsolved, cheap, Effort::Quick, Relaxation::Backsolved)
        {
            return Some(found);
        }
        if let Some(patch) = near_miss.filter(|_| self.config.enables(Stage::Optimistic)) {
            self.statistics.record_stage(Stage::Optimistic, Verdict::Sat, Duration::ZERO);
            return Some((Relaxation::BytesOnly, patch));
        }
        scope.with_subjects = false;
        if used_subjects
            && !is_hard
            && let Some(found) = solve(self, &scope, cheap, Effort::Quick, Relaxation::BytesOnly)
        {
            return Some(found);
        }
        scope.prefix.end = Mark::START;
        // An SMT solver that never satisfied the goal would only run out of time on it again.
        let (budget, effort) =
            if is_hard { (cheap, Effort::Quick) } else { (cheap.with_smt(budget.smt), Effort::Relaxed) };
        solve(self, &scope, budget, effort, Relaxation::GoalAlone)
    }

    /// The bytes of the conditions that choose between values in `goal`, ascending.
    fn deciding_bytes(&mut self, terms: &Terms, goal: Term) -> Vec<Var> {
        let parts = self.notes.walker.post_order_within(terms, &[goal], MAX_BACKSOLVED_OPERANDS, |_| true);
        let condition = |&part: &Term| match terms.node(part) {
            Node::Ite(condition, ..) => Some(condition),
            // This is the normal form of a choice between one and zero.
            Node::Unary(UnaryOp::ZeroExtend, truth)
                if matches!(terms.node(truth), Node::Binary(..)) && terms.width(truth) == 1 =>
            {
                Some(truth)
            }
            _ => None,
        };
        let conditions: Vec<Term> = parts.unwrap_or_default().iter().filter_map(condition).collect();
        self.notes.walker.vars(terms, &conditions)
    }
}

/// The truth values that `formula` is the conjunction of, each once, from left to right.
fn conjuncts(terms: &Terms, formula: Term) -> Vec<Term> {
    let (mut pending, mut seen, mut conjuncts) = (vec![formula], FxHashSet::default(), Vec::new());
    while let Some(part) = pending.pop() {
        match terms.node(part) {
            _ if !seen.insert(part) => {}
            Node::Binary(BinaryOp::And, first, second) => pending.extend([second, first]),
            _ => conjuncts.push(part),
        }
    }
    conjuncts
}
