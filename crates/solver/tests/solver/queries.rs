//! Queries as bytes and as SMT-LIB.

use unmaze_solver::{Budget, Config, Query, QueryError, Solver, Verdict};
use unmaze_term::smtlib::Script;

use crate::properties::RandomPath;
use crate::support::{Walk, satisfies};

fn export(walk: &Walk) -> Query {
    let mut solver = Solver::new(Config::default());
    walk.solve_last(&mut solver, Budget::CHEAP);
    solver.export(&walk.terms, solver.mark(), *walk.conditions.last().unwrap()).unwrap()
}

#[test]
fn an_exported_query_has_the_same_answer() {
    let (mut solver, mut other) = (Solver::new(Config::default()), Solver::new(Config::default()));
    let budget = Budget::CHEAP.exact_only();
    for seed in 0..200 {
        let RandomPath { mut terms, assignment, mut conditions, .. } = RandomPath::new(seed, 12, false);
        solver.begin(&assignment);
        conditions[..5].iter().for_each(|&condition| assert!(solver.assume(&terms, condition)));
        conditions[5] = terms.not(conditions[5]);
        let direct = solver.solve(&terms, conditions[5], budget);
        let query = solver.export(&terms, solver.mark(), conditions[5]).unwrap();
        assert_eq!(Query::from_bytes(query.as_bytes()).as_ref(), Ok(&query));
        let stored = other.solve_query(&query, budget);
        assert!(stored.patch.iter().all(|patch| satisfies(&terms, &assignment, patch, &conditions)), "seed {seed}");
        let mut script = Script::parse(&query.to_smtlib()).unwrap();
        let dumped = other.solve_formula(&mut script.terms, &script.assignment, script.checks[0].assertion, budget);
        let verdicts = [direct.verdict, stored.verdict, dumped.verdict];
        assert!(!(verdicts.contains(&Verdict::Sat) && verdicts.contains(&Verdict::Unsat)), "seed {seed}");
    }
}

#[test]
fn the_digest_covers_the_slice_and_nothing_else() {
    let digest = |conditions: &[&str]| export(&Walk::new("", conditions)).digest();
    let plain = digest(&["(bvule w0 w4)", "(= w0 #x00000007)"]);
    assert_eq!(plain, digest(&["(= w32 w36)", "(bvule w0 w4)", "(= b40 #x41)", "(= w0 #x00000007)"]));
    assert_ne!(plain, digest(&["(bvule w0 w4)", "(= b5 #x41)", "(= w0 #x00000007)"]));
}

#[test]
fn queries_with_one_prefix_share_their_first_blocks() {
    let bounds: Vec<String> = (0..200).map(|count| format!("(bvugt w0 (_ bv{count} 32))")).collect();
    let upto = |count: usize| {
        let conditions: Vec<&str> = bounds[..count].iter().map(String::as_str).chain(["(= w0 #x00001000)"]).collect();
        export(&Walk::new("", &conditions))
    };
    let (short, long) = (upto(140), upto(200));
    assert_eq!(short.blocks().zip(long.blocks()).take_while(|(a, b)| a == b).count(), 2);
    assert_eq!(long.blocks().collect::<Vec<_>>().concat(), long.as_bytes());
}

#[test]
fn damaged_bytes_are_refused_or_solved_without_a_panic() {
    let query = export(&Walk::new(
        "",
        &["(bvule (bvmul w0 w8) (ite (= b9 b1) #xffffffff w4))", "(= ((_ extract 20 3) w0) (_ bv5 18))"],
    ));
    let (bytes, mut solver) = (query.as_bytes(), Solver::new(Config::default()));
    assert_eq!(Query::from_bytes(b"UMZQ\x02"), Err(QueryError::Foreign));
    for at in 5..bytes.len() {
        assert!(Query::from_bytes(&bytes[..at]).is_err());
        for value in (0..12).chain([0x7f, 0x80, 0xff]) {
            let damaged = [&bytes[..at], &[value], &bytes[at + 1..]].concat();
            if let Ok(query) = Query::from_bytes(&damaged) {
                solver.solve_query(&query, Budget::CHEAP.with_work(500));
            }
        }
    }
}
