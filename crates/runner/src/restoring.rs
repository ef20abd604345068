//! Whether a program with `main` is restored in place or forked for each input, and the counts of both.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// An execution that ends its process costs a snapshot, and one that does not saves a fork. Those are about equal.
const MOST_CREDIT: i64 = 1024;
const LEAST_CREDIT: i64 = -64;
/// A runner that is out of credit forks for this many executions, and twice as many each further time.
const FIRST_REST: u64 = 2048;
const LONGEST_REST: u64 = 1 << 18;
/// The restored executions between two checks double from the first to the second.
const CHECK_PERIODS: [u64; 2] = [64, 1 << 13];

/// What all the runners of a target share.
#[derive(Default)]
pub struct Restorations {
    is_on: AtomicBool,
    restored: AtomicU64,
    ended: AtomicU64,
    checks: AtomicU64,
    differences: AtomicU64,
}

impl Restorations {
    /// Has runners restore the program from now on, until it is seen to differ from a fresh process.
    pub fn switch_on(&self) {
        self.is_on.store(true, Relaxed);
    }

    /// The counters, by name.
    pub fn counts(&self) -> [(&'static str, u64); 4] {
        let Self { restored, ended, checks, differences, .. } = self;
        [("restored", restored), ("processes_ended", ended), ("checks", checks), ("differences", differences)]
            .map(|(name, count)| (name, count.load(Relaxed)))
    }

    pub(crate) fn note_check(&self, differs: bool) {
        self.checks.fetch_add(1, Relaxed);
        if differs {
            self.differences.fetch_add(1, Relaxed);
            self.is_on.store(false, Relaxed);
        }
    }
}

/// One runner's experience.
#[derive(Default)]
pub(crate) struct Restoring {
    credit: i64,
    /// The executions that it still forks for, and how many that was at first.
    rest: u64,
    last_rest: u64,
    restored: u64,
    next_check: u64,
}

impl Restoring {
    pub fn is_on(&self, all: &Restorations) -> bool {
        self.rest == 0 && all.is_on.load(Relaxed)
    }

    pub fn has_restored(&self) -> bool {
        self.restored > 0
    }

    pub fn note_forked(&mut self, executions: usize) {
        self.rest = self.rest.saturating_sub(executions as u64);
    }

    /// Counts the executions of a restoring process, of which it outlived those that were `restored`.
    pub fn note(&mut self, all: &Restorations, executions: usize, restored: usize) {
        let ended = executions - restored;
        all.restored.fetch_add(restored as u64, Relaxed);
        all.ended.fetch_add(ended as u64, Relaxed);
        self.restored += restored as u64;
        self.credit = MOST_CREDIT.min(self.credit + restored as i64 - ended as i64);
        if self.credit < LEAST_CREDIT {
            self.last_rest = (self.last_rest * 2).clamp(FIRST_REST, LONGEST_REST);
            (self.credit, self.rest) = (0, self.last_rest);
        }
    }

    /// Whether it is time for a check. If so, the next one is planned.
    pub fn claim_check(&mut self) -> bool {
        let is_due = self.restored > self.next_check;
        if is_due {
            self.next_check = self.restored + self.restored.clamp(CHECK_PERIODS[0], CHECK_PERIODS[1]);
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a million executions, how many are tried in a restoring process if that outlives so many in a hundred.
    fn tried(outlived: usize) -> usize {
        let (all, mut restoring, mut tried) = (Restorations::default(), Restoring::default(), 0);
        all.switch_on();
        for _ in 0..10_000 {
            if restoring.is_on(&all) {
                restoring.note(&all, 100, outlived);
                tried += 100;
            } else {
                restoring.note_forked(100);
            }
        }
        tried
    }

    #[test]
    fn a_program_that_mostly_ends_its_process_is_seldom_tried() {
        assert_eq!([tried(100), tried(60)], [1_000_000; 2]);
        assert!((500..2000).contains(&tried(0)) && tried(30) < 4000);
    }
}
