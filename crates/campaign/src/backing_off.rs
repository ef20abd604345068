//! `back-off`: a goal on which the cheap stages keep giving up is asked about ever more seldom.

use rustc_hash::FxHashMap;

/// A goal is asked about at each chance until this many queries have come to nothing.
const FREE_FAILURES: u32 = 3;
/// Each further one doubles the chances that are passed over before the next, this many times at most.
const MOST_DOUBLINGS: u32 = 7;
/// When this many goals have failed, all are forgotten.
const MOST_GOALS: usize = 1 << 16;

#[derive(Default)]
struct Streak {
    failures: u32,
    to_skip: u32,
}

/// By the key of a goal, the queries with no verdict and no candidate since it was last solved.
#[derive(Default)]
pub(crate) struct BackOff(FxHashMap<u64, Streak>);

impl BackOff {
    /// Whether this chance to ask about a goal is passed over.
    pub fn skips(&mut self, key: u64) -> bool {
        self.0.get_mut(&key).filter(|streak| streak.to_skip > 0).map(|streak| streak.to_skip -= 1).is_some()
    }

    pub fn note_failure(&mut self, key: u64) {
        if self.0.len() == MOST_GOALS {
            self.0.clear();
        }
        let streak = self.0.entry(key).or_default();
        streak.failures = streak.failures.saturating_add(1);
        streak.to_skip = streak.failures.checked_sub(FREE_FAILURES).map_or(0, |over| 1 << over.min(MOST_DOUBLINGS));
    }

    pub fn note_solution(&mut self, key: u64) {
        self.0.remove(&key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hopeless_goal_is_asked_ever_more_seldom_until_it_is_solved() {
        let mut back_off = BackOff::default();
        let mut is_asked = |_: &u32| (!back_off.skips(7)).then(|| back_off.note_failure(7)).is_some();
        let asked: Vec<u32> = (0..600).filter(&mut is_asked).collect();
        assert_eq!(asked, [0, 1, 2, 4, 7, 12, 21, 38, 71, 136, 265, 394, 523]);
        assert!(back_off.skips(7) && !back_off.skips(8));
        back_off.note_solution(7);
        assert!(!back_off.skips(7));
    }
}
