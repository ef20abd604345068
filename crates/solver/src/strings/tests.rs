//! String queries, answered by z3 and judged by the standard library's own searches.

use std::time::Duration;

use super::{Expr, Op, Place, Stretch, StringQuery, StringSolver, StringVerdict};
use crate::Config;

fn between(start: usize, end: usize) -> Stretch {
    Place::before_gap(start)..Place::past_gap(end)
}

fn solve(solver: &mut StringSolver, query: &StringQuery, goal: Expr) -> (StringVerdict, Vec<Vec<u8>>) {
    solver.solve(query, goal, Duration::from_secs(120))
}

fn has_length(query: &mut StringQuery, stretch: Stretch, length: usize) -> Expr {
    let (actual, wanted) = (query.make(Op::Length(stretch)), query.make(Op::Number(length as i128)));
    query.make(Op::Same(actual, wanted))
}

#[test]
fn a_field_takes_any_length_and_any_word_and_keeps_its_delimiter() {
    let (mut solver, mut random) = (StringSolver::new(&Config::default()).unwrap(), fastrand::Rng::with_seed(1));
    for _ in 0..12 {
        let word: Vec<u8> = (0..random.usize(1..6)).map(|_| b"\\\"u{}()\xff\x01 |"[random.usize(..11)]).collect();
        let length = word.len() + random.usize(..2) * random.usize(..900);
        let mut query = StringQuery::new(b"field;rest");
        query.open_gap(5);
        let is_one_field = query.make(Op::Avoids(between(0, 5), b";\0".into()));
        query.assume(is_one_field, false);
        let has_word = query.make(Op::Contains(between(0, 5), word.clone()));
        let is_long = has_length(&mut query, between(0, 5), length);
        let goal = query.make(Op::Both(has_word, is_long));
        let (verdict, inputs) = solve(&mut solver, &query, goal);
        assert_eq!(verdict, StringVerdict::Sat, "{word:?} {length}");
        for input in inputs {
            assert_eq!(input.iter().position(|&byte| byte == b';' || byte == 0), Some(length));
            assert!(input.ends_with(b";rest") && input.windows(word.len()).any(|window| window == word));
        }
    }
}

#[test]
fn pinned_bytes_stay_and_soft_constraints_go_last() {
    let mut solver = StringSolver::new(&Config::default()).unwrap();
    let mut query = StringQuery::new(b"abcdef");
    query.open_gap(6);
    query.pin(0..3);
    let is_as_now = has_length(&mut query, between(0, 6), 6);
    query.assume(is_as_now, true);
    let [too_short, short] = [2, 4].map(|length| has_length(&mut query, between(0, 6), length));
    assert_eq!(solve(&mut solver, &query, too_short), (StringVerdict::Unsat, Vec::new()));
    assert!(solve(&mut solver, &query, short).1[0].starts_with(b"abc"));
    let has_word = query.make(Op::Contains(between(0, 6), b"xyz".into()));
    assert_eq!(solve(&mut solver, &query, has_word).1, [b"abcxyz"]);
}
