//! Earlier answers put to use again, and many models from one.

use std::collections::HashSet;
use std::time::Duration;

use unmaze_solver::{Budget, Solver, Stage, Verdict};

use crate::support::{Walk, satisfies, solver_with};

const WITH_SMT: Budget = Budget::CHEAP.exact_only().with_smt(Duration::from_secs(60));

fn solve(solver: &mut Solver, conditions: &[&str]) -> (Verdict, Option<Stage>) {
    let walk = Walk::new("", conditions);
    let answer = walk.solve_last(solver, WITH_SMT);
    assert!(answer.patch.iter().all(|patch| satisfies(&walk.terms, &walk.input, patch, &walk.conditions)));
    (answer.verdict, answer.stage)
}

#[test]
fn unsat_is_reused_only_under_a_prefix_that_has_the_core() {
    let solver = &mut solver_with(&[Stage::Smt, Stage::Cores]);
    let (core, goal) = ("(bvult (bvxor w0 w4) #x00001000)", "(= (bvxor w4 w0) #x00002000)");
    assert_eq!(solve(solver, &[core, goal]), (Verdict::Unsat, Some(Stage::Smt)));
    assert_eq!(solve(solver, &["(= b9 b10)", core, goal]), (Verdict::Unsat, Some(Stage::Cores)));
    assert_eq!(solve(solver, &["(bvult (bvxor w0 w4) #x00000123)", goal]), (Verdict::Unsat, Some(Stage::Cores)));
    assert_eq!(solve(solver, &[goal]).0, Verdict::Sat);
    assert_eq!(solve(solver, &["(bvult (bvxor w0 w4) #x00002001)", goal]).0, Verdict::Sat);
    assert_eq!(solve(solver, &["(bvult (bvxor w0 w8) #x00001000)", goal]).0, Verdict::Sat);

    // The core is on the path, but after the mark.
    let (walk, start) = (Walk::new("", &[core, goal]), unmaze_solver::Mark::START);
    walk.solve_last(solver, WITH_SMT);
    assert_eq!(solver.solve_at(&walk.terms, start, walk.conditions[1], WITH_SMT).verdict, Verdict::Sat);
}

#[test]
fn the_cache_answers_only_the_same_goal_under_the_same_constraints() {
    let solver = &mut solver_with(&[Stage::Smt, Stage::Cache]);
    let (bound, goal) = ("(bvult (bvxor w0 w4) #x00001000)", "(= (bvxor w4 w0) #x00002000)");
    assert_eq!(solve(solver, &[bound, goal]), (Verdict::Unsat, Some(Stage::Smt)));
    assert_eq!(solve(solver, &["(= b20 b21)", bound, goal]), (Verdict::Unsat, Some(Stage::Cache)));
    assert_eq!(solve(solver, &["(bvult b0 #x70)", bound, goal]), (Verdict::Unsat, Some(Stage::Smt)));
    assert_eq!(solve(solver, &["(bvult (bvxor w0 w4) #x00002001)", goal]), (Verdict::Sat, Some(Stage::Smt)));
    assert_eq!(solve(solver, &[goal]), (Verdict::Sat, Some(Stage::Smt)));
    assert_eq!(solve(solver, &[goal]), (Verdict::Sat, Some(Stage::Cache)));
    assert_eq!(solver.statistics().stage(Stage::Cache).queries(), 6);
}

#[test]
fn a_cached_model_is_evaluated() {
    let solver = &mut solver_with(&[Stage::Smt, Stage::Cache]);
    let mut walk = Walk::new("", &["(= (bvxor w4 w0) #x00002000)"]);
    assert_eq!(walk.solve_last(solver, WITH_SMT).stage, Some(Stage::Smt));
    walk.input[..8].copy_from_slice(b"01234567");
    let answer = walk.solve_last(solver, WITH_SMT);
    assert!(satisfies(&walk.terms, &walk.input, &answer.patch.unwrap(), &walk.conditions));
}

#[test]
fn a_cached_unknown_saves_only_the_same_budget() {
    let solver = &mut solver_with(&[Stage::Search, Stage::Smt, Stage::Cache]);
    let (walk, cheap) = (Walk::new("", &["(= (bvmul w0 w0) #x00000002)"]), Budget::CHEAP.exact_only());
    for (budget, searches) in [(cheap, 1), (cheap, 1), (cheap.with_work(2 * cheap.work), 2), (cheap, 2)] {
        assert_eq!(walk.solve_last(solver, budget).verdict, Verdict::Unknown);
        assert_eq!(solver.statistics().stage(Stage::Search).queries(), searches);
    }
    assert_eq!(walk.solve_last(solver, WITH_SMT).verdict, Verdict::Unsat);
}

#[test]
fn a_core_that_missed_is_minimised() {
    let solver = &mut solver_with(&[Stage::Smt, Stage::Cores]);
    let (core, goal) = ("(bvult (bvxor w0 w4) #x00001000)", "(= (bvxor w4 w0) #x00002000)");
    assert_eq!(solve(solver, &["(bvult b0 #x70)", core, goal]).1, Some(Stage::Smt));
    assert_eq!(solve(solver, &["(bvult b2 #x70)", core, goal]).1, Some(Stage::Smt));
    assert_eq!(solve(solver, &["(bvult b7 #x70)", core, goal]).1, Some(Stage::Cores));
}

#[test]
fn a_model_moves_to_other_prefixes_offsets_byte_orders_and_widths() {
    let solver = &mut solver_with(&[Stage::Smt, Stage::Models]);
    let square = |field: &str| format!("(let ((x {field})) (= (bvmul x x) (_ bv{} 64)))", 51_237u64 * 51_237);
    let mut stage = |prefix: &str, field: &str| solve(solver, &[prefix, &square(field)]).1;
    assert_eq!(stage("true", "((_ zero_extend 32) w0)"), Some(Stage::Smt));
    assert_eq!(stage("(bvugt b1 #x20)", "((_ zero_extend 32) w0)"), Some(Stage::Models));
    assert_eq!(stage("true", "((_ zero_extend 32) w20)"), Some(Stage::Models));
    assert_eq!(stage("true", "((_ zero_extend 32) (concat b8 b9 b10 b11))"), Some(Stage::Models));
    assert_eq!(stage("true", "((_ zero_extend 48) h30)"), Some(Stage::Models));
}

/// How many distinct models `stage` makes of the last condition, of the 40 that are asked for.
fn models_by(stage: Stage, conditions: &[&str]) -> usize {
    let (walk, mut solver) = (Walk::new("", conditions), solver_with(&[Stage::Intervals, Stage::Inversion, stage]));
    let first = walk.solve_last(&mut solver, Budget::CHEAP.exact_only()).patch.unwrap();
    let more = solver.more_models(
        &walk.terms,
        solver.mark(),
        walk.conditions[conditions.len() - 1],
        &first,
        40,
        Budget::CHEAP,
    );
    assert!(more.iter().all(|patch| *patch != first && satisfies(&walk.terms, &walk.input, patch, &walk.conditions)));
    more.iter().collect::<HashSet<_>>().len()
}

#[test]
fn a_recipe_recomputes_the_bytes_that_depend_on_free_ones() {
    let chain = [
        "(= (bvxor w8 (bvmul w4 #x01000193)) (bvxor #x41414141 (bvmul #x41414141 #x01000193)))",
        "(= (bvadd (bvmul w0 #x00000007) w4) #x12345678)",
    ];
    assert_eq!(models_by(Stage::Recipes, &chain), 40);
    assert!(models_by(Stage::Polytopes, &chain) < 4);
}

#[test]
fn a_polytope_is_sampled_however_thin() {
    let wide = |field| format!("((_ zero_extend 32) {field})");
    let (x, y, z) = (wide("w0"), wide("w4"), wide("w8"));
    let (order, sum) =
        (format!("(bvule {x} {y})"), format!("(= (bvadd {x} {y} (bvmul {z} (_ bv3 64))) (_ bv100000 64))"));
    assert_eq!(models_by(Stage::Polytopes, &[&order, &sum]), 40);
}
