//! Random programs from csmith give the native checksum. `CSMITH_SEEDS=FIRST-LAST` chooses others than the usual few.

use super::{explore, models::printed};
use crate::{csmith::seeds, support::Scratch};

/// What takes longer natively would take too long in the executor.
const NATIVE_TIME_LIMIT: &str = "0.2";
const INCLUDE: &str = "-I/usr/include/csmith";

/// Returns false if clang's own build does not finish.
fn check_seed(seed: u64) -> bool {
    let scratch = Scratch::default();
    scratch.write("random.c", scratch.run("csmith", &["--seed", &seed.to_string()]).expect_status(0).stdout);
    let native = scratch.run("timeout", &[NATIVE_TIME_LIMIT, &scratch.build_plain("random.c", &["-w", INCLUDE])]);
    if !native.status.success() {
        return false;
    }
    assert!(native.stdout.starts_with("checksum = "));
    for subject in [&["random.c", INCLUDE][..], &[&scratch.build("random.c", &["-O2", "-w", INCLUDE])]] {
        println!("seed {seed}: {}", subject[0]);
        let outcome = explore(&scratch, &[&["--show-paths"], subject].concat());
        assert_eq!(printed(&outcome), native.stdout);
    }
    true
}

#[test]
fn the_executor_gives_clangs_checksum() {
    let programs = seeds().filter(|&seed| check_seed(seed)).count();
    println!("{programs} of {} programs end natively, and all those agree", seeds().count());
    assert!(programs > 0);
}
