//! The oracle's own methods against trying every input.

use super::{Oracle, Solution, linear, rows::Lister};
use crate::path::Path;
use proptest::{prelude::*, test_runner::RngSeed};
use unmaze_solver::Config;
use unmaze_term::{BinaryOp::*, Evaluator, Term, Terms, UnaryOp, Var};

/// A comparison of sums of two bytes, or of the number that they are together.
fn comparison(terms: &mut Terms, choices: &[u8]) -> Term {
    let mut choices = choices.iter().map(|&choice| usize::from(choice));
    let mut next = || choices.next().unwrap_or(0);
    let width = [8, 16, 32][next() % 3];
    let [a, b] = [(); 2].map(|()| {
        let parts = [(); 2].map(|()| {
            let leaf = match next() % 6 {
                0 | 1 => return terms.constant((next() as u64).wrapping_sub(100), width),
                2 if width > 8 => terms.word(Var(0), 2),
                var => terms.var(Var(var as u32 % 2)),
            };
            let leaf = terms.unary([UnaryOp::ZeroExtend, UnaryOp::SignExtend][next() % 2], leaf, width);
            terms.binary_constant(Mul, leaf, [1, 1, 1, 3][next() % 4])
        });
        terms.binary([Add, Sub][next() % 2], parts[0], parts[1])
    });
    terms.binary([Eq, Ne, Ult, Ule, Slt, Sle][next() % 6], a, b)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn lists_are_exact_and_elimination_refutes_only_what_is_impossible(example: [u8; 2], steps: [[u8; 20]; 6]) {
        let (mut terms, mut path, mut lister) = (Terms::new(), Path::default(), Lister::default());
        let (mut oracle, mut inputs) = (Oracle::new(Config::default()), (0..=u16::MAX).collect::<Vec<_>>());
        path.extend(&example);
        for choices in steps {
            let condition = comparison(&mut terms, &choices);
            let opposite = terms.not(condition);
            let values = Evaluator::of(&terms, &example);
            let (taken, goal) = if values.value(condition) == 1 { (condition, opposite) } else { (opposite, condition) };
            let meets = |bytes: [u8; 2]| super::evaluate(&terms, goal, &|var| bytes[var.index()]) == 1;
            let is_possible = inputs.iter().any(|input| meets(input.to_le_bytes()));
            match lister.solve(&terms, &mut path, goal, true, u64::MAX).unwrap() {
                Solution::Found(patch) => {
                    let mut found = example;
                    patch.apply(&mut found);
                    prop_assert!(meets(found) && inputs.contains(&u16::from_le_bytes(found)));
                }
                _ => prop_assert!(!is_possible),
            }
            let conditions: Vec<_> = path.conditions.since(0).into_iter().copied().collect();
            prop_assert!(!is_possible || !matches!(linear::examine(&terms, &values, &conditions, goal), linear::Finding::Refuted));
            inputs.retain(|input| !meets(input.to_le_bytes()));
            oracle.add(&terms, &mut path, taken);
        }
    }
}
