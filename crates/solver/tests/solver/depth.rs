//! Goals that rest on floats or on long chains of operations.

use std::sync::Arc;
use std::time::Duration;

use unmaze_solver::{Budget, Config, Solver, Stage, Verdict};
use unmaze_term::smtlib::Script;
use unmaze_term::{BinaryOp, Terms, UnaryOp, Var};

use crate::support::{Walk, satisfies, solver_with};

const CHEAP: Budget = Budget::CHEAP.exact_only();

#[test]
fn an_outline_refutes_a_deep_goal_and_never_a_possible_one() {
    let mut hash = String::from("(define-const s0 (_ BitVec 32) w0)");
    for round in 0..100 {
        let mixed = format!("(bvadd (bvxor s{round} (bvlshr s{round} #x00000007)) w{})", round % 8 * 4);
        hash += &format!("(define-const s{} (_ BitVec 32) {mixed})", round + 1);
    }
    let solve = |goal: &str| {
        let walk = Walk::new(&hash, &["(bvule (bvand w40 #x00000001) (bvor s100 w44))", goal]);
        let solver = &mut solver_with(&[Stage::Abstraction, Stage::Smt]);
        let answer = walk.solve_last(solver, CHEAP.with_smt(Duration::from_secs(60)));
        (answer.verdict, answer.stage)
    };
    let wraps = |taken| format!("(bvugt (bvsub (bvor s100 w44) {taken}) (bvor s100 w44))");
    assert_eq!(solve(&wraps("(bvand w40 #x00000001)")), (Verdict::Unsat, Some(Stage::Abstraction)));
    assert_eq!(solve(&wraps("w48")).0, Verdict::Sat);
}

/// The exponent of a 32-bit number that is made a double, moved below zero and back, and scaled.
fn exponent_is(terms: &mut Terms, wanted: u64) -> unmaze_term::Term {
    let number = terms.word(Var(0), 4);
    let mut float = terms.unary(UnaryOp::UnsignedToFloat, number, 64);
    for (op, by) in [(BinaryOp::FloatSub, 9.0f64), (BinaryOp::FloatAdd, 10.0), (BinaryOp::FloatMul, 1000.0)] {
        float = terms.binary_constant(op, float, by.to_bits());
    }
    let exponent = terms.extract(float, 52, 11);
    terms.binary_constant(BinaryOp::Eq, exponent, 1023 + wanted)
}

#[test]
fn ranges_pass_through_floats_also_in_a_dumped_query() {
    let (mut terms, mut solver) = (Terms::new(), solver_with(&[Stage::Intervals, Stage::Inversion]));
    for (exponent, verdict) in [(8, Verdict::Unsat), (20, Verdict::Sat), (42, Verdict::Unsat)] {
        let goal = exponent_is(&mut terms, exponent);
        solver.begin(&[0; 4]);
        assert_eq!(solver.solve(&terms, goal, CHEAP).verdict, verdict, "{exponent}");

        let query = solver.export(&terms, solver.mark(), goal).unwrap();
        let Script { mut terms, assignment, checks, .. } = Script::parse(&query.to_smtlib()).unwrap();
        let answer = solver.solve_formula(&mut terms, &assignment, checks[0].assertion, CHEAP);
        assert_eq!(answer.verdict, verdict, "{exponent}");
        assert!(answer.patch.iter().all(|patch| satisfies(&terms, &assignment, patch, &[checks[0].assertion])));
    }
}

#[test]
fn a_stopped_solver_starts_no_stage_and_exports_nothing() {
    let mut solver = Solver::new(Config { should_stop: Some(Arc::new(|| true)), ..Config::default() });
    let walk = Walk::new("", &["(= (bvadd w0 w4) #x00000009)"]);
    assert_eq!(walk.solve_last(&mut solver, Budget::CHEAP).verdict, Verdict::Unknown);
    assert_eq!(solver.statistics().stage(Stage::Inversion).queries(), 0);
    assert!(solver.export(&walk.terms, solver.mark(), walk.conditions[0]).is_none());
}
