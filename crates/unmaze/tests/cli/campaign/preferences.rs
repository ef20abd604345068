//! MOpt and the power schedules: each gives its runs to what it is known to prefer.

use super::{Subject, Way};
use std::fs;

/// As `preferences.c` counts them.
#[derive(Clone, Copy, Debug)]
enum Kind {
    Plain,
    Rich,
    Crowded,
    Deep,
    Slow,
    Inverted,
}

const KINDS: usize = Kind::Inverted as usize + 1;
const SIZE: usize = 64;
/// What would make runs that no schedule has chosen.
const RIVALS: &str = "compare,data,dictionary,strings,sizes,sums,patches,trim,paths,merging,retry,ranking,grammar";

struct Trial {
    subject: Subject,
    flags: String,
}

impl Trial {
    fn new(kinds: &[Kind], flags: &str) -> Self {
        let subject = Subject::new("preferences", Way::Harness, &[]);
        for kind in kinds {
            let (letter, count) = [(b'p', 8), (b'r', 1), (b'c', 32), (b'l', 1), (b's', 1), (b'i', 1)][*kind as usize];
            for number in 0..count {
                let mut seed = [b'.'; SIZE];
                (seed[0], seed[1], seed[SIZE - 1]) = (letter, number, letter);
                subject.scratch.write(&format!("seeds/{kind:?}{number}"), seed);
            }
        }
        Self { subject, flags: format!("-i seeds {flags} --without {RIVALS}") }
    }

    /// The runs of each kind, with a technique or with none.
    fn runs(&self, technique: &str) -> [f64; KINDS] {
        let file = self.subject.scratch.write("runs", [0; 8 * KINDS]);
        let switch = if technique.is_empty() { String::new() } else { format!("--with {technique}") };
        self.subject.fuzz(&format!("{} {switch}", self.flags)).expect_status(0);
        fs::remove_dir_all(self.subject.scratch.path("out")).unwrap();
        let counts = fs::read(file).unwrap();
        std::array::from_fn(|kind| u64::from_le_bytes(counts.as_chunks().0[kind]) as f64)
    }

    /// The runs of one kind for each run of a plain input.
    fn share(&self, technique: &str, kind: Kind) -> f64 {
        let runs = self.runs(technique);
        runs[kind as usize] / runs[Kind::Plain as usize]
    }
}

#[test]
fn schedules_by_frequency_turn_from_a_common_path() {
    let trial = Trial::new(&[Kind::Plain, Kind::Crowded], "--runs 60000 --without concolic");
    let even = trial.share("power-explore", Kind::Crowded).min(trial.share("", Kind::Crowded));
    for power in ["power-fast", "power-coe", "power-lin"] {
        let share = trial.share(power, Kind::Crowded);
        assert!(2.0 * share < even, "{power}: {share} {even}");
    }
}

#[test]
fn an_input_with_many_edges_of_its_own_gets_most_from_rare_and_least_from_exploit() {
    let trial = Trial::new(&[Kind::Plain, Kind::Rich], "--runs 60000 --without concolic");
    let [exploit, explore, rare] =
        ["exploit", "explore", "rare"].map(|it| trial.share(&format!("power-{it}"), Kind::Rich));
    let own = trial.share("", Kind::Rich);
    assert!(
        [exploit, explore, own, rare].is_sorted_by(|less, more| 1.15 * less < *more),
        "{exploit} {explore} {own} {rare}"
    );
}

#[test]
fn mmopt_stays_with_the_deepest_inputs() {
    let trial = Trial::new(&[Kind::Plain, Kind::Deep], "--runs 60000");
    let [explore, mmopt] = ["power-explore", "power-mmopt"].map(|it| trial.share(it, Kind::Deep));
    assert!(1.4 * explore < mmopt, "{explore} {mmopt}");
}

#[test]
fn seek_does_not_hold_its_time_against_an_input() {
    // With one job, every run would count as equally long.
    let trial = Trial::new(&[Kind::Plain, Kind::Slow], "--runs 20000 --jobs 2 --without concolic");
    let [explore, seek] = ["power-explore", "power-seek"].map(|it| trial.share(it, Kind::Slow));
    assert!(1.5 * explore < seek, "{explore} {seek}");
}

#[test]
fn mopt_gives_turns_to_an_operator_that_our_weights_slight() {
    let trial = Trial::new(&[Kind::Inverted], "--runs 300000 --without concolic");
    let [own, mopt] = ["", "mopt"].map(|it| trial.runs(it)[Kind::Inverted as usize]);
    assert!(1.2 * own < mopt, "{own} {mopt}");
}
