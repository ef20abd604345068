//! Which ranks are live, as far as one of them knows, and what follows from that: owners, neighbours and the tree.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Rank(pub u32);

impl Rank {
    /// It keeps the results, and is no master of anything else.
    pub const ROOT: Self = Self(0);

    pub fn at(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "rank {}", self.0)
    }
}

/// Views that have heard the same news are equal, in whatever order they heard it.
#[derive(Clone, Debug)]
pub struct View {
    own: Rank,
    /// For each rank, how often it has stalled or come back. So it is live while this is even.
    generations: Vec<u32>,
    /// Their sum.
    epoch: u64,
}

impl View {
    /// All are live at first. `own` must be one of the ranks.
    pub fn new(own: Rank, ranks: u32) -> Self {
        assert!(own.0 < ranks);
        Self { own, generations: vec![0; ranks as usize], epoch: 0 }
    }

    pub fn own(&self) -> Rank {
        self.own
    }

    pub fn ranks(&self) -> impl ExactSizeIterator<Item = Rank> + use<> {
        (0..self.generations.len() as u32).map(Rank)
    }

    /// Grows with each change.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn is_live(&self, rank: Rank) -> bool {
        self.generations.get(rank.at()).is_some_and(|generation| generation.is_multiple_of(2))
    }

    /// How often a rank has been found stalled.
    pub fn stalls(&self, rank: Rank) -> u32 {
        self.generation(rank).div_ceil(2)
    }

    pub(crate) fn generation(&self, rank: Rank) -> u32 {
        self.generations.get(rank.at()).copied().unwrap_or(0)
    }

    /// Tells whether this was news. The own rank stays live: it answers a stall with the next generation.
    pub(crate) fn learn(&mut self, rank: Rank, generation: u32) -> bool {
        let generation = generation.min(u32::MAX - 1);
        let generation = if rank == self.own { generation.next_multiple_of(2) } else { generation };
        let Some(known) = self.generations.get_mut(rank.at()).filter(|known| **known < generation) else {
            return false;
        };
        self.epoch += u64::from(generation - *known);
        *known = generation;
        true
    }

    /// The live rank that owns a group. A stall moves only the groups of that rank, and spreads them evenly.
    pub fn owner(&self, group: u64) -> Rank {
        self.heirs(group).find(|&rank| self.is_live(rank)).unwrap_or(self.own)
    }

    /// The owner of a group while all ranks are live.
    pub fn first_owner(&self, group: u64) -> Rank {
        self.heirs(group).next().unwrap_or(self.own)
    }

    fn heirs(&self, group: u64) -> impl Iterator<Item = Rank> {
        let count = self.generations.len() as u64;
        // The last resort is the ranks in order, so that every view finds the same one.
        let drawn = (1..=32).map(move |round| Rank((scatter(scatter(group).wrapping_add(round)) % count) as u32));
        drawn.chain(self.ranks())
    }

    /// The ranks whose distance on the ring is a power of two. Each of them has this one among its own.
    pub(crate) fn neighbours(&self) -> Vec<Rank> {
        let (own, count) = (u64::from(self.own.0), self.generations.len() as u64);
        let steps = (0..32).map(|bit| 1 << bit).take_while(|&step| step < count);
        let mut neighbours: Vec<_> =
            steps.flat_map(|step| [own + step, own + count - step]).map(|it| Rank((it % count) as u32)).collect();
        neighbours.sort_unstable();
        neighbours.dedup();
        neighbours
    }

    /// The nearest live ancestor in a binomial tree under the root.
    pub(crate) fn parent(&self) -> Option<Rank> {
        let up = |rank: &Rank| (rank.0 > 0).then(|| Rank(rank.0 & (rank.0 - 1)));
        std::iter::successors(up(&self.own), up).find(|&rank| self.is_live(rank))
    }
}

/// Lets each bit of the result depend on each bit of `value`.
fn scatter(value: u64) -> u64 {
    let product = u128::from(value ^ 0x5851_f42d_4c95_7f2d) * 0x9e37_79b9_7f4a_7c15;
    let folded = (product as u64 ^ (product >> 64) as u64).wrapping_mul(0xd6e8_feb8_6659_fd93);
    folded ^ folded >> 32
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_stall_moves_only_that_ranks_groups_and_spreads_them() {
        let (whole, mut after, mut shares) = (View::new(Rank(0), 8), View::new(Rank(1), 8), [0; 8]);
        after.learn(Rank(5), 1);
        for group in 0..7000 {
            assert!(whole.owner(group) == after.owner(group) || whole.owner(group) == Rank(5));
            shares[after.owner(group).at()] += 1;
        }
        assert!(shares.iter().enumerate().all(|(rank, share)| (900..1100).contains(share) != (rank == 5)));
    }

    #[test]
    fn a_rank_answers_the_news_of_its_own_stall() {
        let mut view = View::new(Rank(1), 2);
        assert!(view.learn(Rank(1), 1) && !view.learn(Rank(1), 2) && !view.learn(Rank(2), 1));
        assert_eq!((view.is_live(Rank(1)), view.stalls(Rank(1))), (true, 1));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn neighbours_are_mutual_and_few_and_include_the_parent(ranks in 1..3000u32, own: u32) {
            let view = View::new(Rank(own % ranks), ranks);
            let neighbours = view.neighbours();
            prop_assert!(neighbours.len() as u32 <= 2 * ranks.ilog2() + 2 && !neighbours.contains(&view.own()));
            prop_assert!(neighbours.iter().all(|&other| View::new(other, ranks).neighbours().contains(&view.own())));
            prop_assert!(view.parent().is_none_or(|parent| neighbours.contains(&parent)));
        }
    }
}
