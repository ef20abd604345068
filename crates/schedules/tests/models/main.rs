//! The search against brute force and against the litmus tests, under each model.

mod brute;
mod driver;
mod program;

use driver::Search;
use program::{Op, Op::*, Program};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use unmaze_schedules::{Model, Order, Order::*};

fn access() -> impl Strategy<Value = Op> + Clone {
    let (address, any_order) = (0..2u64, select(&[Relaxed, Acquire, Release, AcquireRelease, Sequential][..]));
    prop_oneof![
        4 => (address.clone(), select(&[Relaxed, Acquire, Sequential][..])).prop_map(|(at, order)| Load(at, order)),
        4 => (address.clone(), 1..3u8, select(&[Relaxed, Release, Sequential][..])).prop_map(|(at, value, order)| Store(at, value, order)),
        1 => (address.clone(), any_order.clone()).prop_map(|(at, order)| Add(at, order)),
        1 => (address, 0..2u8, any_order).prop_map(|(at, expected, order)| Exchange(at, expected, 2, order)),
        2 => select(&[Acquire, Release, Sequential, Sequential][..]).prop_map(Fence),
        1 => (0..2u8).prop_map(SkipIf),
    ]
}

fn locking() -> impl Strategy<Value = Vec<Op>> {
    let section = |(at, inner): (u64, Vec<Op>)| [vec![Lock(at)], inner, vec![Unlock(at)]].concat();
    let single = prop_oneof![4 => access(), 1 => (8..10u64).prop_map(Lock), 1 => Just(TryLock(8)), 1 => Just(Unlock(8)), 1 => Just(Choose)];
    let piece = prop_oneof![
        single.clone().prop_map(|op| vec![op]),
        (prop_oneof![3 => Just(8), 1 => Just(9)], vec(single, 0..2)).prop_map(section)
    ];
    vec(piece, 1..3).prop_map(|pieces| pieces.concat())
}

fn testing() -> impl Strategy<Value = Vec<Op>> {
    let rest = prop_oneof![3 => access(), 2 => (1..15u8).prop_map(TestInput), 1 => (0..2u8).prop_map(SkipIf)];
    ((0..2u64).prop_map(|at| Load(at, Relaxed)), vec(rest, 1..5)).prop_map(|(first, rest)| [vec![first], rest].concat())
}

fn agrees_with_brute_force(program: &Program, rotation: usize) -> Result<(), TestCaseError> {
    for model in Model::ALL {
        let mut found = Search::explore(program, model, rotation);
        found.sort();
        let expected: Vec<_> = brute::enumerate(program, model).into_iter().collect();
        prop_assert!(found == expected, "{model:?}: {} executions for {}", found.len(), expected.len());
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn two_threads_of_atomics_give_each_execution_once(program in vec(vec(access(), 2..6), 2), rotation in 0..2usize) {
        agrees_with_brute_force(&program, rotation)?;
    }

    #[test]
    fn more_threads_of_atomics_give_each_execution_once(program in prop_oneof![vec(vec(access(), 2..4), 3), vec(vec(access(), 1..3), 4)], rotation in 0..3usize) {
        agrees_with_brute_force(&program, rotation)?;
    }

    #[test]
    fn locks_give_each_execution_and_each_deadlock_once(program in vec(locking(), 2..4), rotation in 0..3usize) {
        agrees_with_brute_force(&program, rotation)?;
    }

    #[test]
    fn branches_on_input_give_each_execution_once(program in vec(testing(), 2..4), rotation in 0..3usize) {
        agrees_with_brute_force(&program, rotation)?;
    }
}

/// Whether each model, of `sc`, `tso` and `ra`, lets the threads read `seen`.
fn allows(program: &[&[Op]], seen: &[&[u8]]) -> [bool; 3] {
    let program: Program = program.iter().map(|code| code.to_vec()).collect();
    Model::ALL.map(|model| Search::explore(&program, model, 0).iter().any(|execution| execution.seen == seen))
}

const NONE: [bool; 3] = [false; 3];
const BOTH_WEAK: [bool; 3] = [false, true, true];
const ONLY_RA: [bool; 3] = [false, false, true];
const RELAXED: (Order, Order) = (Relaxed, Relaxed);
const PAIRED: (Order, Order) = (Release, Acquire);
const SEQUENTIAL: (Order, Order) = (Sequential, Sequential);

#[test]
fn store_buffering() {
    for ((store, load), fence, expected) in
        [(PAIRED, AcquireRelease, BOTH_WEAK), (SEQUENTIAL, Relaxed, NONE), (RELAXED, Sequential, NONE)]
    {
        let side = |own: u64| [Store(own, 1, store), Fence(fence), Load(1 - own, load)];
        assert_eq!(allows(&[&side(0), &side(1)], &[&[0], &[0]]), expected);
    }
}

#[test]
fn message_passing() {
    for ((store, load), (first, second), expected) in
        [(RELAXED, RELAXED, ONLY_RA), (PAIRED, RELAXED, NONE), (RELAXED, PAIRED, NONE)]
    {
        let (sender, receiver) = (
            [Store(0, 1, Relaxed), Fence(first), Store(1, 1, store)],
            [Load(1, load), Fence(second), Load(0, Relaxed)],
        );
        assert_eq!(allows(&[&sender, &receiver], &[&[], &[1, 0]]), expected);
    }
}

#[test]
fn load_buffering() {
    let side = |own: u64| [Load(own, Relaxed), Store(1 - own, 1, Relaxed)];
    assert_eq!(allows(&[&side(0), &side(1)], &[&[1], &[1]]), NONE);
}

#[test]
fn independent_reads_of_independent_writes() {
    for ((store, load), fence, expected) in
        [(PAIRED, Relaxed, ONLY_RA), (SEQUENTIAL, Relaxed, NONE), (RELAXED, Sequential, NONE)]
    {
        let reader = |first: u64| [Load(first, load), Fence(fence), Load(1 - first, load)];
        let program: [&[Op]; 4] = [&[Store(0, 1, store)], &[Store(1, 1, store)], &reader(0), &reader(1)];
        assert_eq!(allows(&program, &[&[], &[], &[1, 0], &[1, 0]]), expected);
    }
}

#[test]
fn two_plus_two_writes() {
    for (order, expected) in [(Release, ONLY_RA), (Sequential, NONE)] {
        let side = |first: u64| [Store(first, 1, order), Store(1 - first, 2, order), Load(1 - first, Relaxed)];
        assert_eq!(allows(&[&side(0), &side(1)], &[&[1], &[1]]), expected);
    }
}

#[test]
fn coherence_of_two_reads() {
    let program: [&[Op]; 2] = [&[Store(0, 1, Relaxed)], &[Load(0, Relaxed), Load(0, Relaxed)]];
    assert_eq!(allows(&program, &[&[], &[1, 0]]), NONE);
    assert_eq!(allows(&program, &[&[], &[0, 1]]), [true; 3]);
}
