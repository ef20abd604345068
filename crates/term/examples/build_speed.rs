//! Times building and evaluating the terms of a typical trace, in an arena that is used again.
//!
//! `cargo run --release -p unmaze-term --example build_speed`

use std::time::Instant;

use unmaze_term::{BinaryOp, Evaluator, Terms, Var};

const BYTES: u32 = 100_000;

/// Scans the input as a parser would: it tests each byte, hashes it, and counts the length down.
fn trace(terms: &mut Terms) {
    let length = terms.word(Var(0), 4);
    let (mut left, mut hash) = (terms.zero_extend(length, 64), terms.constant(5381, 32));
    for at in 4..4 + BYTES {
        let byte = terms.var(Var(at));
        let extended = terms.zero_extend(byte, 32);
        terms.binary_constant(BinaryOp::Eq, extended, b'"'.into());
        terms.binary_constant(BinaryOp::Ult, extended, b' '.into());
        let (scaled, shifted) =
            (terms.binary_constant(BinaryOp::Mul, hash, 33), terms.binary_constant(BinaryOp::LShr, hash, 7));
        let mixed = terms.binary(BinaryOp::Xor, scaled, shifted);
        hash = terms.binary(BinaryOp::Add, mixed, extended);
        left = terms.binary_constant(BinaryOp::Sub, left, 1);
        terms.binary_constant(BinaryOp::Ne, left, 0);
    }
}

fn main() {
    let (mut terms, mut values, input) = (Terms::new(), Evaluator::default(), vec![b'A'; BYTES as usize]);
    let (mut building, mut evaluating) = (f64::MAX, f64::MAX);
    for _ in 0..10 {
        let started = Instant::now();
        terms.clear();
        trace(&mut terms);
        let built = Instant::now();
        values.reset();
        values.catch_up(&terms, &input);
        building = building.min((built - started).as_secs_f64());
        evaluating = evaluating.min(built.elapsed().as_secs_f64());
    }
    let each = |seconds: f64| seconds * 1e9 / terms.count() as f64;
    println!(
        "{} terms: {:.0} ns to build each, {:.0} ns to evaluate it",
        terms.count(),
        each(building),
        each(evaluating)
    );
}
