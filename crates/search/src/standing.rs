//! What an entry is worth beside the others: the rare edges that it takes, and those on which it is the cheapest.

use crate::{Coverage, Traits};
use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};
use unmaze_abi::control::Hit;

/// An edge that this many entries take is common. So all entries together remember at most this
/// many times the program's edges.
const COMMON: u32 = 48;
/// The worth of an entry that has no rare edge.
const LEAST_WORTH: f64 = 0.05;
const FAVOUR: f64 = 2.0;

pub struct Standing {
    /// The edges that were rare or wanted when it was admitted. No other can become rare.
    rare_edges: Box<[u32]>,
    edges: u32,
    /// Its size times its running time.
    cost: u64,
    /// On how many edges it has the least cost.
    wins: AtomicU32,
}

impl Standing {
    pub fn is_favoured(&self) -> bool {
        self.wins.load(Relaxed) > 0
    }

    /// Each edge shares out its weight among the entries that take it.
    pub fn worth(&self, coverage: &Coverage, weight: impl Fn(u32) -> f64) -> f64 {
        let rarity: f64 =
            self.rare_edges.iter().map(|&edge| weight(edge) / f64::from(coverage.holders(edge).max(1))).sum();
        (LEAST_WORTH + rarity) * if self.is_favoured() { FAVOUR } else { 1.0 }
    }

    /// What a power schedule asks of an entry that has `depth` ancestors.
    pub fn traits(&self, coverage: &Coverage, depth: u32) -> Traits {
        let sharers = self.rare_edges.iter().map(|&edge| coverage.holders(edge)).fold(COMMON, u32::min);
        Traits { edges: self.edges, wins: self.wins.load(Relaxed), sharers, depth }
    }

    /// The edges that it is weighed by.
    pub fn edges(&self) -> &[u32] {
        &self.rare_edges
    }
}

/// The favoured set: for each edge, the smallest and fastest entry that takes it.
#[derive(Default)]
pub struct Favourites {
    winners: Vec<Option<Arc<Standing>>>,
}

impl Favourites {
    /// Ranks a new entry, whose hits `coverage` has already.
    pub fn enter(
        &mut self,
        coverage: &Coverage,
        hits: &[Hit],
        size: usize,
        duration: Duration,
        is_wanted: impl Fn(u32) -> bool,
    ) -> Arc<Standing> {
        let edges = || hits.iter().map(|hit| hit.edge());
        let standing = Arc::new(Standing {
            rare_edges: edges().filter(|&edge| coverage.holders(edge) <= COMMON || is_wanted(edge)).collect(),
            edges: hits.len() as u32,
            cost: (size as u64 + 8).saturating_mul(duration.as_nanos() as u64 + 500),
            wins: AtomicU32::new(0),
        });
        let limit = edges().max().map_or(0, |edge| edge as usize + 1);
        self.winners.resize(limit.max(self.winners.len()), None);
        for edge in edges() {
            let winner = &mut self.winners[edge as usize];
            if winner.as_ref().is_none_or(|winner| standing.cost < winner.cost) {
                standing.wins.fetch_add(1, Relaxed);
                if let Some(beaten) = winner.replace(standing.clone()) {
                    beaten.wins.fetch_sub(1, Relaxed);
                }
            }
        }
        standing
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CoverageLog;

    #[test]
    fn a_cheaper_entry_takes_the_favour_and_a_rare_edge_adds_worth() {
        let (coverage, mut log, mut favourites) = (Coverage::default(), CoverageLog::default(), Favourites::default());
        let mut enter = |edges: &[u32], size| {
            let hits: Vec<_> = edges.iter().map(|&edge| Hit::new(edge, 1)).collect();
            coverage.add(&mut log, &hits);
            favourites.enter(&coverage, &hits, size, Duration::from_micros(5), |_| false)
        };
        let (beaten, small, rare) = (enter(&[1, 2], 100), enter(&[1, 2], 10), enter(&[1, 2, 3], 900));
        assert_eq!([&beaten, &small, &rare].map(|it| it.is_favoured()), [false, true, true]);
        assert!(
            beaten.worth(&coverage, |_| 1.0) < small.worth(&coverage, |_| 1.0)
                && small.worth(&coverage, |_| 1.0) < rare.worth(&coverage, |_| 1.0)
        );
    }
}
