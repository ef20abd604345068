//! A search that takes the state of the best rank, and ranks again as coverage grows.

use super::{Lead, Search, StateId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use unmaze_executor::Coverage;

/// Ranking again visits all blocks and states, so it waits for one pick for each this many.
const WORK_PER_PICK: usize = 512;

pub trait Ranking {
    /// Takes in what is covered now, and says how much work that was.
    fn refresh(&mut self, coverage: &Coverage) -> usize;

    /// Lower is better.
    fn rank(&mut self, lead: &Lead, coverage: &Coverage) -> u64;
}

pub struct Ranked<'a, R> {
    ranking: R,
    coverage: &'a Coverage,
    /// Of equal ranks, the state with fewer forks goes first.
    order: BTreeSet<(u64, u32, StateId)>,
    states: FxHashMap<StateId, (u64, Lead)>,
    ranked_at: Option<u32>,
    picks_to_wait: usize,
}

impl<'a, R: Ranking> Ranked<'a, R> {
    pub fn new(ranking: R, coverage: &'a Coverage) -> Self {
        Self {
            ranking,
            coverage,
            order: BTreeSet::new(),
            states: FxHashMap::default(),
            ranked_at: None,
            picks_to_wait: 0,
        }
    }

    fn add(&mut self, id: StateId, lead: Lead) {
        let rank = self.ranking.rank(&lead, self.coverage);
        self.order.insert((rank, lead.depth, id));
        self.states.insert(id, (rank, lead));
    }
}

impl<R: Ranking> Search for Ranked<'_, R> {
    fn replace(&mut self, gone: Option<StateId>, new: &[(StateId, Lead)]) {
        if let Some((id, (rank, lead))) = gone.and_then(|gone| self.states.remove_entry(&gone)) {
            self.order.remove(&(rank, lead.depth, id));
        }
        new.iter().for_each(|&(id, lead)| self.add(id, lead));
    }

    fn pick(&mut self) -> Option<StateId> {
        self.picks_to_wait = self.picks_to_wait.saturating_sub(1);
        if self.picks_to_wait == 0 && self.states.len() > 1 && self.ranked_at != Some(self.coverage.count()) {
            self.ranked_at = Some(self.coverage.count());
            self.picks_to_wait = (self.ranking.refresh(self.coverage) + 8 * self.states.len()) / WORK_PER_PICK;
            self.order.clear();
            std::mem::take(&mut self.states).into_iter().for_each(|(id, (_, lead))| self.add(id, lead));
        }
        self.order.first().map(|&(.., id)| id)
    }
}
