//! Tests of the form, through its text.

mod forms;
mod linking;
mod tidying;

use proptest::test_runner::{Config, RngSeed};
use unmaze_ir::Module;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A verified module, from lines that `|` may part.
#[track_caller]
fn module(lines: &str) -> Module {
    let module = unmaze_ir::parse(&format!("version 1\n{}", lines.replace('|', "\n"))).unwrap();
    unmaze_ir::verify(&module).unwrap();
    module
}
