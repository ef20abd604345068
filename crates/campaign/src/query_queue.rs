//! The hard queries that wait for a larger budget: who holds each, which is next, and what was answered.
//!
//! Every change is also noted for the store, which keeps a copy of all but the leases.

use rustc_hash::FxHashMap;
use std::{
    cmp::Reverse,
    collections::{BTreeMap, VecDeque},
    time::Duration,
};
use unmaze_store::{Block, Digest, MAX_ANSWERS, QueryAnswer, QueryChange, QueryRecord, QueryVerdict, StoredQueries};

const MAX_QUERIES: usize = 1 << 10;
/// Of distinct blocks and witnesses.
const MAX_BYTES: usize = 64 << 20;
const MAX_QUERIES_OF_A_GOAL: usize = 3;
/// An answer that changes more bytes than this is used, and not kept.
const MAX_KEPT_CHANGES: usize = 256;
/// A goal that has outlasted this many budgets is left to chance.
pub(crate) const LEVELS: u32 = 6;
const GIVEN_UP: QueryAnswer = QueryAnswer { verdict: QueryVerdict::Unknown, patch: None };

/// Each lease has a greater one than all before it, in this start or an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Token {
    epoch: u32,
    number: u64,
}

/// A query that one worker now holds. It is whole, so it can be solved anywhere.
pub(crate) struct QueryLease {
    pub token: Token,
    pub record: QueryRecord,
}

/// How a lease ended.
pub(crate) enum Ending {
    Answered(QueryAnswer),
    /// It outlasted the budget of its level.
    Outlasted,
    /// Its goal has been reached, or is not in this build.
    Needless,
}

struct Waiting {
    record: QueryRecord,
    turn: u64,
    /// The last lease on it, and when that ends.
    lease: Option<(Token, Duration)>,
}

#[derive(Default)]
pub(crate) struct QueryQueue {
    epoch: u32,
    /// If not, the queries of faults wait for a start that does.
    seeks_faults: bool,
    /// Counts turns and leases.
    ticks: u64,
    waiting: FxHashMap<Digest, Waiting>,
    /// Each with the number of its uses.
    blocks: FxHashMap<Digest, (Block, usize)>,
    bytes: usize,
    answers: FxHashMap<Digest, QueryAnswer>,
    answer_order: VecDeque<Digest>,
    changes: Vec<QueryChange>,
    /// In a cluster it leases only the queries of the goals that this rank owns.
    pub view: Option<unmaze_cluster::View>,
}

/// The digest under which the answers say that a goal was given up, so that this is stored and forgotten as they are.
fn digest_of_goal(goal: u64) -> Digest {
    blake3::derive_key("unmaze goal that was given up", &goal.to_le_bytes())
}

impl QueryQueue {
    pub fn new(stored: StoredQueries, seeks_faults: bool) -> Self {
        let mut queue = Self { epoch: stored.epoch, seeks_faults, ..Self::default() };
        stored.waiting.into_iter().for_each(|record| queue.insert(record));
        stored.answers.into_iter().for_each(|(digest, answer)| queue.remember(digest, answer));
        queue
    }

    /// What the store has not been told yet.
    pub fn take_changes(&mut self) -> Vec<QueryChange> {
        std::mem::take(&mut self.changes)
    }

    /// Makes a change that another rank has made to its own queue.
    pub fn adopt(&mut self, change: QueryChange) {
        match change {
            QueryChange::Queued(record) => self.add(*record),
            QueryChange::Raised(digest, level) => self.raise(digest, level),
            QueryChange::Dropped(digest) => self.drop_query(digest),
            QueryChange::Answered(digest, answer) => self.answer(digest, answer),
        }
    }

    pub fn waiting(&self) -> Vec<QueryRecord> {
        self.waiting.values().map(|waiting| waiting.record.clone()).collect()
    }

    /// Sets the figures that tell its present size, if the solver has any.
    pub fn show(&self, figures: &mut BTreeMap<String, u64>) {
        let sizes = [("waiting", self.waiting.len()), ("bytes", self.bytes), ("answers", self.answers.len())];
        if figures.contains_key("queries") {
            figures.extend(sizes.map(|(name, size)| (format!("store.{name}"), size as u64)));
        }
    }

    pub fn has(&self, digest: &Digest) -> bool {
        self.waiting.contains_key(digest)
    }

    pub fn has_goal(&self, goal: u64) -> bool {
        self.waiting.values().any(|waiting| waiting.record.sighting.goal == goal)
    }

    pub fn answer_to(&self, digest: &Digest) -> Option<&QueryAnswer> {
        self.answers.get(digest)
    }

    /// Takes in a query, at its goal's level if that is higher. Past a limit it pushes out its goal's
    /// oldest query, or the one that has been tried most.
    pub fn add(&mut self, mut record: QueryRecord) {
        if self.has(&record.digest) || self.answers.contains_key(&record.digest) {
            return;
        }
        let siblings = self.queries_of(record.sighting.goal);
        record.level = siblings.iter().map(|digest| self.waiting[digest].record.level).fold(record.level, u32::max);
        if record.level >= LEVELS || self.answers.contains_key(&digest_of_goal(record.sighting.goal)) {
            return self.answer(record.digest, GIVEN_UP);
        }
        let is_free = |digest: &&Digest| self.waiting[*digest].lease.is_none();
        if siblings.len() >= MAX_QUERIES_OF_A_GOAL {
            let Some(&oldest) = siblings.iter().find(is_free) else { return };
            self.drop_query(oldest);
        }
        self.changes.push(QueryChange::Queued(Box::new(record.clone())));
        self.insert(record);
        while self.waiting.len() > MAX_QUERIES || self.bytes > MAX_BYTES {
            let rank = |it: &&Waiting| (it.lease.is_none(), it.record.level, Reverse(it.turn));
            let Some(worst) = self.waiting.values().max_by_key(rank) else { break };
            self.drop_query(worst.record.digest);
        }
    }

    /// Keeps the answer to a query, which need not have waited.
    pub fn answer(&mut self, digest: Digest, answer: QueryAnswer) {
        if answer.patch.as_ref().is_some_and(|patch| patch.len() > MAX_KEPT_CHANGES) {
            return self.drop_query(digest);
        }
        self.remove(&digest);
        self.changes.push(QueryChange::Answered(digest, answer.clone()));
        self.remember(digest, answer);
    }

    /// The level of the query that would be leased at `now`.
    pub fn next_level(&self, now: Duration) -> Option<u32> {
        self.next(now).map(|waiting| waiting.record.level)
    }

    /// The least tried query that no one holds. No other gets it within `term(level)`.
    pub fn lease(&mut self, now: Duration, term: impl Fn(u32) -> Duration) -> Option<QueryLease> {
        let (digest, token) = (self.next(now)?.record.digest, Token { epoch: self.epoch, number: self.tick() });
        let waiting = self.waiting.get_mut(&digest)?;
        waiting.lease = Some((token, now + term(waiting.record.level)));
        Some(QueryLease { token, record: waiting.record.clone() })
    }

    /// Ends a lease. If the query has gone to another since, this does nothing, and says so.
    pub fn settle(&mut self, digest: Digest, token: Token, ending: Ending) -> bool {
        let is_held = |waiting: &&mut Waiting| waiting.lease.is_some_and(|(last, _)| last == token);
        let Some(waiting) = self.waiting.get_mut(&digest).filter(is_held) else { return false };
        waiting.lease = None;
        let (goal, level) = (waiting.record.sighting.goal, waiting.record.level + 1);
        match ending {
            Ending::Answered(answer) => self.answer(digest, answer),
            Ending::Needless => self.drop_query(digest),
            // A goal's queries are about as hard as each other, so they climb together, and take turns.
            Ending::Outlasted => {
                let siblings = self.queries_of(goal).into_iter().filter(|&other| other != digest);
                siblings.chain([digest]).for_each(|digest| self.raise(digest, level));
                if level >= LEVELS {
                    self.answer(digest_of_goal(goal), GIVEN_UP);
                }
            }
        }
        true
    }

    fn raise(&mut self, digest: Digest, level: u32) {
        let turn = self.tick();
        match self.waiting.get_mut(&digest).filter(|waiting| waiting.lease.is_none() && waiting.record.level < level) {
            Some(_) if level >= LEVELS => self.answer(digest, GIVEN_UP),
            Some(waiting) => {
                (waiting.record.level, waiting.turn) = (level, turn);
                self.changes.push(QueryChange::Raised(digest, level));
            }
            None => {}
        }
    }

    fn next(&self, now: Duration) -> Option<&Waiting> {
        let is_free = |waiting: &&Waiting| waiting.lease.is_none_or(|(_, until)| now >= until);
        let is_sought = |waiting: &&Waiting| self.seeks_faults || waiting.record.sighting.side.is_some();
        self.waiting
            .values()
            .filter(is_free)
            .filter(is_sought)
            .filter(|waiting| self.view.as_ref().is_none_or(|it| it.owner(waiting.record.sighting.goal) == it.own()))
            .min_by_key(|waiting| (waiting.record.level, waiting.turn))
    }

    /// In the order of their turns.
    fn queries_of(&self, goal: u64) -> Vec<Digest> {
        let mut queries: Vec<_> = self.waiting.values().filter(|it| it.record.sighting.goal == goal).collect();
        queries.sort_by_key(|waiting| waiting.turn);
        queries.into_iter().map(|waiting| waiting.record.digest).collect()
    }

    fn tick(&mut self) -> u64 {
        self.ticks += 1;
        self.ticks
    }

    fn insert(&mut self, mut record: QueryRecord) {
        for block in record.blocks.iter_mut().chain([&mut record.witness]) {
            let (shared, uses) = self.blocks.entry(block.digest).or_insert_with(|| (block.clone(), 0));
            self.bytes += if *uses == 0 { block.bytes.len() } else { 0 };
            (*block, *uses) = (shared.clone(), *uses + 1);
        }
        let turn = self.tick();
        self.waiting.insert(record.digest, Waiting { record, turn, lease: None });
    }

    fn remove(&mut self, digest: &Digest) {
        for block in self.waiting.remove(digest).iter().flat_map(|waiting| waiting.record.pieces()) {
            match self.blocks.get_mut(&block.digest) {
                Some((_, uses @ 2..)) => *uses -= 1,
                _ => self.bytes -= self.blocks.remove(&block.digest).map_or(0, |(block, _)| block.bytes.len()),
            }
        }
    }

    fn drop_query(&mut self, digest: Digest) {
        self.remove(&digest);
        self.changes.push(QueryChange::Dropped(digest));
    }

    fn remember(&mut self, digest: Digest, answer: QueryAnswer) {
        if self.answers.insert(digest, answer).is_none() {
            self.answer_order.push_back(digest);
        }
        if self.answer_order.len() > MAX_ANSWERS
            && let Some(oldest) = self.answer_order.pop_front()
        {
            self.answers.remove(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use unmaze_mutate::Random;
    use unmaze_store::{InputId, Sighting};

    const SECOND: Duration = Duration::from_secs(1);
    const UNSAT: QueryAnswer = QueryAnswer { verdict: QueryVerdict::Unsat, patch: None };

    fn query(name: u64, goal: u64) -> QueryRecord {
        let own = Block::new(&name.to_le_bytes());
        QueryRecord {
            digest: own.digest,
            blocks: vec![Block::new(&[0; 100]), own],
            witness: Block::new(b"input"),
            parent: InputId(0),
            sighting: Sighting { goal, ..Sighting::default() },
            level: 1,
        }
    }

    fn queue_of(epoch: u32, waiting: Vec<QueryRecord>) -> QueryQueue {
        QueryQueue::new(StoredQueries { epoch, waiting, answers: Vec::new() }, true)
    }

    #[test]
    fn the_query_of_a_fault_waits_while_faults_are_not_sought() {
        let mut queue = QueryQueue::new(StoredQueries { waiting: vec![query(1, 1)], ..Default::default() }, false);
        assert!(queue.lease(Duration::ZERO, |_| SECOND).is_none() && queue.has_goal(1));
    }

    #[test]
    fn a_lease_keeps_others_out_and_is_fenced_off_once_another_has_the_query() {
        let (mut queue, digest) = (queue_of(1, vec![query(1, 1)]), query(1, 1).digest);
        let late = queue.lease(Duration::ZERO, |_| SECOND).unwrap();
        assert!(queue.lease(SECOND / 2, |_| SECOND).is_none());
        let next = queue.lease(SECOND, |_| SECOND).unwrap();
        assert!(!queue.settle(digest, late.token, Ending::Needless) && queue.has(&digest));
        assert!(queue.settle(digest, next.token, Ending::Outlasted));
        assert!(!queue.settle(digest, next.token, Ending::Outlasted));

        let mut restarted = queue_of(2, vec![query(1, 1)]);
        let new = restarted.lease(Duration::ZERO, |_| SECOND).unwrap();
        assert!(new.token > next.token && !restarted.settle(digest, late.token, Ending::Needless));
    }

    #[test]
    fn the_queries_of_a_goal_take_turns_as_its_budget_grows_and_are_then_given_up() {
        let mut queue = queue_of(1, vec![query(1, 7), query(2, 7)]);
        let mut leases = Vec::new();
        while let Some(QueryLease { token, record }) = queue.lease(Duration::ZERO, |_| SECOND) {
            leases.push((record.blocks[1].bytes[0], record.level));
            queue.settle(record.digest, token, Ending::Outlasted);
        }
        assert_eq!(leases, [(1, 1), (2, 2), (1, 3), (2, 4), (1, 5)]);
        queue.add(query(1, 7));
        queue.add(query(3, 7));
        assert!(queue.waiting.is_empty() && queue.answers.values().all(|it| it.verdict == QueryVerdict::Unknown));
    }

    #[test]
    fn it_stays_within_its_limits_and_its_changes_describe_it() {
        let (mut queue, mut random, mut copy) = (queue_of(1, Vec::new()), Random::new(1), FxHashMap::default());
        for _ in 0..4000 {
            queue.add(query(random.bits() % 5000, random.bits() % 900));
            if random.bits().is_multiple_of(4) {
                let QueryLease { token, record } = queue.lease(Duration::ZERO, |_| SECOND).unwrap();
                let ending = if random.bits().is_multiple_of(2) { Ending::Outlasted } else { Ending::Answered(UNSAT) };
                assert!(queue.settle(record.digest, token, ending));
            }
            for change in queue.take_changes() {
                match change {
                    QueryChange::Queued(record) => copy.insert(record.digest, record.level),
                    QueryChange::Raised(digest, level) => copy.insert(digest, level),
                    QueryChange::Dropped(digest) | QueryChange::Answered(digest, _) => copy.remove(&digest),
                };
            }
            assert!(queue.waiting.len() <= MAX_QUERIES);
            assert_eq!(queue.bytes, 105 + 8 * queue.waiting.len());
        }
        assert!(queue.waiting.len() > MAX_QUERIES - 10);
        assert!((0..900).all(|goal| queue.queries_of(goal).len() <= MAX_QUERIES_OF_A_GOAL));
        assert_eq!(copy, queue.waiting.iter().map(|(digest, it)| (*digest, it.record.level)).collect());
    }
}
