//! Prefixes, small patches, and relaxation.

use unmaze_solver::{Budget, Config, Relaxation, Solver, Stage, Verdict};
use unmaze_term::{BinaryOp, Terms, Var};

use crate::support::{Walk, satisfies, solver_with};

#[test]
fn a_nest_of_32_checks_takes_32_queries_of_one_byte_each() {
    let conditions: Vec<String> = (0..32).map(|at| format!("(= (bvxor b{at} #x5a) (_ bv{} 8))", 100 + at)).collect();
    let mut walk = Walk::new("", &conditions.iter().map(String::as_str).collect::<Vec<_>>());
    let mut solver = Solver::new(Config::default());
    assert_eq!(walk.pass_all(&mut solver, Budget::CHEAP), [Stage::Values; 32]);
    assert_eq!((solver.statistics().total.queries(), solver.statistics().answered_without_smt), (32, 32));
    assert!(solver.statistics().latency(0.5) <= solver.statistics().latency(1.0));
}

#[test]
fn a_patch_changes_few_bytes() {
    let walk = Walk::new("", &["(bvult w0 #x41414180)", "(bvugt (bvadd w0 w4) #x82828290)"]);
    let patch = walk.solve_last(&mut Solver::new(Config::default()), Budget::CHEAP).patch.unwrap();
    assert_eq!(patch.changes().len(), 1);
}

#[test]
fn each_mark_of_a_long_loop_has_its_own_prefix() {
    let (mut terms, mut solver) = (Terms::new(), Solver::new(Config::default()));
    solver.begin(&20_000u32.to_le_bytes());
    let (mut left, mut branches) = (terms.word(Var(0), 4), Vec::new());
    for _ in 0..20_000 {
        let more = terms.binary_constant(BinaryOp::Ne, left, 0);
        branches.push((solver.mark(), terms.not(more)));
        assert!(solver.assume(&terms, more));
        left = terms.binary_constant(BinaryOp::Sub, left, 1);
    }
    for round in [19_999, 7, 300] {
        let (mark, done) = branches[round];
        let mut length = 20_000u32.to_le_bytes();
        solver.solve_at(&terms, mark, done, Budget::CHEAP).patch.unwrap().apply(&mut length);
        assert_eq!(u32::from_le_bytes(length), round as u32);
        assert_eq!(solver.solve(&terms, done, Budget::CHEAP).verdict, Verdict::Unsat);
    }
}

#[test]
fn a_constraint_that_is_false_is_refused() {
    let (walk, mut solver) = (Walk::new("", &["(= b0 #x00)"]), Solver::new(Config::default()));
    solver.begin(&walk.input);
    assert!(!solver.assume(&walk.terms, walk.conditions[0]));
    assert_eq!(solver.mark(), unmaze_solver::Mark::START);
}

#[test]
fn soft_constraints_are_dropped_first() {
    let walk = Walk::new("", &["(= b0 #x41)", "(bvult b0 #x50)", "(bvugt b0 #x4e)"]);
    let mut solver = Solver::new(Config::default());
    solver.begin(&walk.input);
    solver.assume_soft(&walk.terms, walk.conditions[0]);
    solver.assume(&walk.terms, walk.conditions[1]);
    let answer = solver.solve(&walk.terms, walk.conditions[2], Budget::CHEAP);
    assert_eq!((answer.verdict, answer.relaxation), (Verdict::Unsat, Some(Relaxation::WithoutSoft)));
    assert_eq!(answer.patch.unwrap().changes(), [(Var(0), 0x4f)]);
}

#[test]
fn the_backsolver_keeps_the_constraints_that_the_goal_alone_would_break() {
    let goal = "(= (bvadd (ite (= b0 #x78) #x80 #x00) b1) #xc8)";
    let walk = Walk::new("", &["(distinct b0 #x78)", "(bvult b1 #x50)", goal]);
    let answer = walk.solve_last(&mut solver_with(Stage::ALL), Budget::CHEAP);
    assert_eq!((answer.verdict, answer.relaxation), (Verdict::Unsat, Some(Relaxation::Backsolved)));
    assert!(satisfies(&walk.terms, &walk.input, &answer.patch.unwrap(), &walk.conditions[1..]));

    let without = |disabled| walk.solve_last(&mut Solver::new(Config { disabled, ..Config::default() }), Budget::CHEAP);
    assert_eq!(without(vec![Stage::Backsolver]).relaxation, Some(Relaxation::GoalAlone));
    assert_eq!(without(vec![Stage::Backsolver, Stage::Optimistic]).patch, None);
}
