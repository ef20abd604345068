//! Stacks of random mutations.

use proptest::prelude::*;
use unmaze_mutate::{Havoc, Hints, Parent, Shelf};

fn mutants(havoc: &mut Havoc, bytes: &[u8], focus: usize, count: usize) -> Vec<Vec<u8>> {
    (0..count).map(|_| havoc.mutate(Parent::new(bytes, focus, &Hints::default())).0.to_vec()).collect()
}

#[test]
fn tokens_and_donors_reach_the_mutants() {
    let mut havoc = Havoc::new(1, 4096);
    havoc.add_tokens(Shelf::Given, &["SELECT"]);
    havoc.add_donor(b"WHERE", 0);
    let made = mutants(&mut havoc, b"0123456789", 0, 500);
    for word in [&b"SELECT"[..], b"WHERE"] {
        assert!(made.iter().any(|mutant| mutant.windows(word.len()).any(|part| part == word)));
    }
    assert!(made.iter().filter(|mutant| *mutant == b"0123456789").count() < 25);
}

#[test]
fn mutants_grow_once_short_ones_stop_paying() {
    let mut havoc = Havoc::new(1, 1 << 20);
    let mut longest = |count| mutants(&mut havoc, b"", 0, count).iter().map(Vec::len).max().unwrap();
    assert!((32..100).contains(&longest(1000)));
    assert!(longest(100_000) > 1000);
}

#[test]
fn records_are_resized_and_borrowed_whole() {
    let mut havoc = Havoc::new(1, 4096);
    havoc.add_donor(b"\0\0\0\x05hello\0\0\0\x01!", 0);
    let made = mutants(&mut havoc, b"\0\0\0\x03abc\0\0\0\x02de", 0, 50_000);
    assert!(made.iter().any(|mutant| mutant == b"\0\0\0\x03abc\0\0\0\x05hello\0\0\0\x02de"));
    let is_grown = |mutant: &&Vec<u8>| mutant.len() > 15 && mutant.len() == 10 + usize::from(mutant[3]);
    assert!(made.iter().filter(is_grown).filter(|mutant| mutant.ends_with(b"\0\0\0\x02de")).count() > 3);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn mutants_keep_the_limit_and_follow_the_seed(
        inputs in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..40), 1..4),
        focus in 0usize..50, limit in 1usize..80, seed: u64,
    ) {
        let [first, second] = [(); 2].map(|()| {
            let mut havoc = Havoc::new(seed, limit);
            inputs[1..].iter().for_each(|donor| havoc.add_donor(donor, focus));
            havoc.add_tokens(Shelf::Mined, &inputs);
            havoc.use_hints();
            mutants(&mut havoc, &inputs[0], focus, 300)
        });
        prop_assert!(first.iter().all(|mutant| mutant.len() <= limit));
        prop_assert_eq!(first, second);
    }
}
