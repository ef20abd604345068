//! Seeded random queries against z3, and against trying every assignment.

use std::time::Duration;

use unmaze_solver::{Budget, Config, Relaxation, Solver, Stage, Verdict};
use unmaze_term::random::Generator;
use unmaze_term::{BinaryOp, Evaluator, Term, Terms, Var};

use crate::support::{Z3, satisfies, solver_with};

/// `PROPERTY_SCALE=100 cargo test` runs a hundred times as many cases.
fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("PROPERTY_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// Conditions that hold under `assignment`. Each is assumed in turn, after its negation is solved.
pub struct RandomPath {
    pub terms: Terms,
    pub assignment: Vec<u8>,
    pub conditions: Vec<Term>,
    /// Under some of these a goal and its prefix hold, so that it must not be called unsat.
    witnesses: Vec<Evaluator>,
}

impl RandomPath {
    pub fn new(seed: u64, vars: usize, hard_operations: bool) -> Self {
        let (mut terms, mut generator) = (Terms::new(), Generator::new(seed, vars, 4));
        generator.hard_operations = hard_operations;
        let mut conditions = Vec::new();
        while conditions.len() < 6 {
            let depth = generator.rng.u32(1..5);
            let sample = generator.sample(&mut terms, 1, depth);
            let (negated, holds) = (terms.not(sample.term), sample.values[0].bit(0));
            if !terms.is_constant(sample.term) {
                conditions.push(if holds { sample.term } else { negated });
            }
        }
        let assignment = generator.assignments[0].clone();
        let mut nearby =
            || assignment.iter().map(|&byte| if generator.rng.bool() { byte } else { generator.rng.u8(..) }).collect();
        let others: Vec<Vec<u8>> = (0..24).map(|_| nearby()).chain(generator.assignments).collect();
        let witnesses = others.iter().map(|other| Evaluator::of(&terms, other)).collect();
        Self { terms, assignment, conditions, witnesses }
    }

    /// Solves each branch, checks each patch, and returns the verdicts with their whole queries.
    fn flip_all(&mut self, solver: &mut Solver, budget: Budget, seed: u64) -> Vec<(Verdict, Option<Stage>, Vec<Term>)> {
        let Self { terms, assignment, conditions, witnesses } = self;
        solver.begin(assignment);
        let (mut marks, is_soft) = (Vec::new(), |index: usize| index == 1);
        for (index, &condition) in conditions.iter().enumerate() {
            marks.push(solver.mark());
            assert!(if is_soft(index) {
                solver.assume_soft(terms, condition)
            } else {
                solver.assume(terms, condition)
            });
        }
        let flip = |index: usize| {
            let goal = terms.not(conditions[index]);
            let answer = solver.solve_at(terms, marks[index], goal, budget);
            let query = [&conditions[..index], &[goal]].concat();
            let hard = (0..index).filter(|&earlier| !is_soft(earlier)).map(|earlier| conditions[earlier]);
            let promised = match answer.relaxation {
                None => query.clone(),
                Some(Relaxation::WithoutSoft) => hard.chain([goal]).collect(),
                Some(_) => vec![goal],
            };
            assert_eq!(answer.verdict == Verdict::Sat, answer.patch.is_some() && answer.relaxation.is_none());
            assert!(
                answer.patch.iter().all(|patch| satisfies(terms, assignment, patch, &promised)),
                "seed {seed}: {answer:?}"
            );
            for patch in answer.patch.iter().filter(|_| answer.verdict == Verdict::Sat) {
                let more = solver.more_models(terms, marks[index], goal, patch, 3, budget.with_work(2000));
                assert!(more.iter().all(|patch| satisfies(terms, assignment, patch, &query)), "seed {seed}");
            }
            let flips = |values: &Evaluator| (0..=index).all(|at| (values.value(conditions[at]) == 1) == (at < index));
            assert!(
                answer.verdict != Verdict::Unsat || !witnesses.iter().any(flips),
                "seed {seed}, branch {index}: {answer:?}"
            );
            (answer.verdict, answer.stage, query)
        };
        [2, 5, 0, 3, 4, 1].into_iter().map(flip).collect()
    }
}

#[test]
fn patches_keep_their_promises_and_most_queries_need_no_smt() {
    let mut solver = Solver::new(Config::default());
    for seed in seeds(600) {
        RandomPath::new(seed, [2, 4, 12][seed as usize % 3], true).flip_all(&mut solver, Budget::CHEAP, seed);
    }
    let total = solver.statistics().total;
    assert!(total.unknown < total.queries() / 4, "{:#?}", solver.statistics());
}

#[test]
fn each_stage_agrees_with_z3() {
    let (mut z3, budget) = (Z3::start(), Budget::CHEAP.with_smt(Duration::from_secs(1)).exact_only());
    let cheap = [Stage::Intervals, Stage::Inversion, Stage::Enumeration, Stage::Search];
    // These seldom decide a random query, or only after another stage has, so they run in company.
    let rare = [Stage::Enumeration, Stage::Orderings, Stage::Cores, Stage::Models, Stage::Meeting];
    let together = [
        &cheap[..],
        &rare,
        &[Stage::Smt],
        &[Stage::Contexts, Stage::Smt],
        &[Stage::Abstraction, Stage::Intervals, Stage::Cache, Stage::Cores, Stage::Smt],
    ];
    let setups = cheap.iter().map(std::slice::from_ref).chain(together);
    for stages in setups {
        let mut solver = solver_with(stages);
        for seed in seeds(if stages.contains(&Stage::Smt) { 12 } else { 60 }) {
            let mut path = RandomPath::new(seed, [2, 6][seed as usize % 2], false);
            for (verdict, stage, query) in path.flip_all(&mut solver, budget, seed) {
                if verdict == Verdict::Unsat {
                    assert_ne!(z3.is_satisfiable(&path.terms, &query), Some(true), "seed {seed}: {stage:?}");
                }
            }
        }
        let counts = solver.statistics().stage(stages[0]);
        assert!(counts.sat + counts.unsat > 0, "{stages:?} decided nothing");
        assert_eq!(solver.statistics().smt_failures, 0);
    }
}

#[test]
fn the_evaluator_and_the_smt_text_agree_with_z3() {
    let (mut z3, mut decided) = (Z3::start(), 0);
    for seed in seeds(300) {
        let (mut terms, mut generator) = (Terms::new(), Generator::new(seed, 8, 1));
        let width = generator.any_width();
        let sample = generator.sample(&mut terms, width, 1 + seed as u32 % 3);
        let (input, given) = (terms.word(Var(0), 8), terms.constant_from_bytes(&generator.assignments[0], 64));
        let (pinned, expected) = (terms.equal(input, given), terms.big_constant(&sample.values[0], width));
        let differs = terms.binary(BinaryOp::Ne, sample.term, expected);
        let verdict = z3.is_satisfiable(&terms, &[pinned, differs]);
        assert_ne!(verdict, Some(true), "seed {seed}: {}", terms.display(differs, 400, &|_, _| None));
        decided += u64::from(verdict.is_some());
    }
    assert!(decided > seeds(270).end);
}
