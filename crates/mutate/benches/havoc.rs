//! The time that one mutant takes: `cargo bench -p unmaze-mutate`.

use std::{hint::black_box, time::Instant};
use unmaze_mutate::{Havoc, Hints, Parent, Random, Shelf};

const MUTANTS_PER_TURN: u32 = 50;

fn main() {
    for size in [64, 512, 4096] {
        let (mut havoc, mut random) = (Havoc::new(1, 2 * size), Random::new(1));
        let corpus: Vec<Vec<u8>> = (0..1000).map(|_| (0..size).map(|_| random.byte()).collect()).collect();
        corpus.iter().for_each(|input| havoc.add_donor(input, random.below(size)));
        havoc.add_tokens(Shelf::Mined, &corpus.iter().map(|input| &input[..6]).collect::<Vec<_>>());
        let turn = |bytes: &Vec<u8>| {
            let hints = Hints::default();
            let parent = Parent::new(bytes, size / 2, &hints);
            let started = Instant::now();
            (0..MUTANTS_PER_TURN).for_each(|_| _ = black_box(havoc.mutate(parent)));
            started.elapsed() / MUTANTS_PER_TURN
        };
        // The median turn is one that no other process interrupted.
        let mut times: Vec<_> = corpus.iter().cycle().take(5000).map(turn).collect();
        times.sort_unstable();
        println!("{size:>5} bytes: {:?} a mutant", times[times.len() / 2]);
    }
}
