//! The goals that were seen but not reached: who may solve each, and when it is tried again.

use rustc_hash::FxHashMap;
use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

/// Past this many, new goals are solved when they are seen, and not remembered.
const MAX_GOALS: usize = 1 << 18;
const MAX_WITNESSES: usize = 3;
/// A goal that has outlasted this many growing budgets is left to chance.
const MAX_RETRIES: u32 = 6;
/// A goal is often out of reach on the first few paths that come near it, and cheap to refute there.
const FREE_FAILURES: u32 = 10;
const TRIED_WORDS: usize = 1 << 19;

/// How an attempt at a goal ended.
pub enum Attempt<W> {
    /// A run has reached it, or it needs no other attempt.
    Reached,
    /// It cannot be reached from that input, or its solution went another way.
    Missed,
    /// The solver gave up on it, at this witness. It has this rank, and a higher one is tried sooner.
    TooHard(W, u32),
}

struct Open<W> {
    /// The traces that have passed it by.
    offers: u32,
    next_offer: u32,
    failures: u32,
    retries: u32,
    claimed_until: Duration,
    witnesses: Vec<W>,
    rank: u32,
    is_queued: bool,
}

/// A hard goal that one worker now holds.
pub struct Lease<W> {
    pub key: u64,
    pub witness: W,
    /// The leases on it before this one. The budget should grow with them.
    pub retries: u32,
}

/// `W` is a witness: an input, and the place on its path where the goal was seen.
pub struct Frontier<W> {
    goals: FxHashMap<u64, Open<W>>,
    /// The least tried first, among those the highest in rank, and then the newest.
    hard: BinaryHeap<(Reverse<u32>, u32, u64, u64)>,
    queued: u64,
}

impl<W> Default for Frontier<W> {
    fn default() -> Self {
        Self { goals: FxHashMap::default(), hard: BinaryHeap::new(), queued: 0 }
    }
}

impl<W: Clone> Frontier<W> {
    /// Notes that a trace has passed a goal by, and tells whether its worker should solve it. If so,
    /// no other is told the same before `until`, or before [`Self::settle`].
    pub fn claim(&mut self, key: u64, now: Duration, until: Duration) -> bool {
        if self.goals.len() >= MAX_GOALS && !self.goals.contains_key(&key) {
            return true;
        }
        let goal = self.goals.entry(key).or_insert(Open {
            offers: 0,
            next_offer: 0,
            failures: 0,
            retries: 0,
            claimed_until: Duration::ZERO,
            witnesses: Vec::new(),
            rank: 0,
            is_queued: false,
        });
        goal.offers = goal.offers.saturating_add(1);
        let is_free = goal.offers >= goal.next_offer && now >= goal.claimed_until;
        if is_free {
            goal.claimed_until = until;
        }
        is_free
    }

    /// Ends a claim or a lease. Failures make the goal skip ever more of the traces that offer it.
    pub fn settle(&mut self, key: u64, attempt: Attempt<W>) {
        if let Attempt::Reached = attempt {
            self.goals.remove(&key);
        }
        let Some(goal) = self.goals.get_mut(&key) else { return };
        goal.failures += 1;
        goal.next_offer = goal.offers.saturating_add(goal.failures.saturating_sub(FREE_FAILURES));
        goal.claimed_until = Duration::ZERO;
        if let Attempt::TooHard(witness, rank) = attempt {
            goal.rank = goal.rank.max(rank);
            goal.witnesses.drain(..(goal.witnesses.len() + 1).saturating_sub(MAX_WITNESSES));
            goal.witnesses.push(witness);
        }
        if !goal.is_queued && !goal.witnesses.is_empty() && goal.retries < MAX_RETRIES {
            (goal.is_queued, self.queued) = (true, self.queued + 1);
            self.hard.push((Reverse(goal.retries), goal.rank, self.queued, key));
        }
    }

    /// Ends a claim under which nothing was tried.
    pub fn release(&mut self, key: u64) {
        self.goals.get_mut(&key).into_iter().for_each(|goal| goal.claimed_until = Duration::ZERO);
    }

    /// Lets a goal that has backed off be claimed at its next offer.
    pub fn forgive(&mut self, key: u64) {
        self.goals.get_mut(&key).into_iter().for_each(|goal| goal.next_offer = 0);
    }

    pub fn has_hard_goals(&self) -> bool {
        !self.hard.is_empty()
    }

    /// The next hard goal that `is_open`, with its oldest witness. It is claimed until `until`.
    pub fn lease(&mut self, until: Duration, is_open: impl Fn(&W) -> bool) -> Option<Lease<W>> {
        loop {
            let (.., key) = self.hard.pop()?;
            let Some(goal) = self.goals.get_mut(&key).filter(|goal| goal.is_queued) else { continue };
            goal.is_queued = false;
            let witness = goal.witnesses.remove(0);
            if is_open(&witness) {
                (goal.retries, goal.claimed_until) = (goal.retries + 1, until);
                return Some(Lease { key, witness, retries: goal.retries - 1 });
            }
            self.goals.remove(&key);
        }
    }
}

/// The keys of work that is done once, with no lock. A collision skips some work, and the set is
/// emptied before those become common.
pub struct Tried {
    words: Box<[AtomicU64]>,
    count: AtomicUsize,
}

impl Default for Tried {
    fn default() -> Self {
        // SAFETY: zero bytes are a value of an atomic integer.
        Self { words: unsafe { Box::new_zeroed_slice(TRIED_WORDS).assume_init() }, count: AtomicUsize::new(0) }
    }
}

impl Tried {
    /// Adds a well-mixed key, and tells whether it is new.
    pub fn insert(&self, key: u64) -> bool {
        let (word, bit) = (&self.words[(key >> 6) as usize % TRIED_WORDS], 1 << (key % 64));
        let is_new = word.load(Relaxed) & bit == 0 && word.fetch_or(bit, Relaxed) & bit == 0;
        if is_new && self.count.fetch_add(1, Relaxed) % (8 * TRIED_WORDS) == 8 * TRIED_WORDS - 1 {
            self.words.iter().for_each(|word| word.store(0, Relaxed));
        }
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_claim_keeps_others_out_until_it_ends_or_expires() {
        let mut frontier = Frontier::<()>::default();
        assert!(frontier.claim(7, Duration::ZERO, SECOND));
        assert!(!frontier.claim(7, SECOND / 2, SECOND * 2));
        assert!(frontier.claim(7, SECOND, SECOND * 2));
        frontier.settle(7, Attempt::Missed);
        assert!(frontier.claim(7, SECOND, SECOND * 2));
    }

    #[test]
    fn a_failing_goal_is_tried_ever_more_seldom_but_never_given_up() {
        let mut frontier = Frontier::<()>::default();
        let mut is_tried =
            |_: &u32| frontier.claim(1, Duration::ZERO, SECOND).then(|| frontier.settle(1, Attempt::Missed)).is_some();
        let tried: Vec<u32> = (1..=40).filter(&mut is_tried).collect();
        assert_eq!(tried[9..], [10, 11, 12, 14, 17, 21, 26, 32, 39]);
    }

    #[test]
    fn hard_goals_take_turns_and_move_to_other_witnesses() {
        let mut frontier = Frontier::default();
        for (key, witness) in [(1, "a"), (1, "b"), (2, "c"), (3, "closed")] {
            frontier.claim(key, Duration::ZERO, SECOND);
            frontier.settle(key, Attempt::TooHard(witness, 0));
        }
        let mut leases = Vec::new();
        while let Some(lease) = frontier.lease(SECOND, |&witness| witness != "closed") {
            leases.push((lease.witness, lease.retries));
            frontier.settle(lease.key, Attempt::Missed);
        }
        assert_eq!(leases, [("c", 0), ("a", 0), ("b", 1)]);
    }
}
