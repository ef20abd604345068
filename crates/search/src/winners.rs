//! A bounded pool of the inputs that have the best score on some feature. It lies apart from the corpus.

use std::collections::BTreeMap;
use unmaze_abi::probing::{Feature, SLOTS_PER_KIND};

/// The pool holds this many bytes, counting this much more for each member.
const POOL_BYTES: usize = 32 << 20;
const MEMBER_OVERHEAD_BYTES: usize = 256;
/// A member that has had few turns is found as the freshest of this many, drawn at random.
const CONTESTANTS: usize = 3;

/// A member's number in the order of entry. No member has number 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket(u32);

#[derive(Clone, Copy, Default)]
struct Best {
    score: u8,
    /// It may have left. An entry of the corpus has no ticket.
    winner: Ticket,
}

struct Member<T> {
    ticket: Ticket,
    item: T,
    bytes: usize,
    wins: u32,
    turns: u32,
}

/// The winners of one kind of feature.
pub struct Winners<T> {
    /// Empty until there is a feature.
    best: Vec<Best>,
    members: Vec<Member<T>>,
    places: BTreeMap<Ticket, usize>,
    last_ticket: Ticket,
    bytes: usize,
    features: usize,
}

impl<T> Default for Winners<T> {
    fn default() -> Self {
        let (best, members, places) = Default::default();
        Self { best, members, places, last_ticket: Ticket::default(), bytes: 0, features: 0 }
    }
}

impl<T: Clone> Winners<T> {
    /// The inputs in the pool.
    pub fn members(&self) -> usize {
        self.members.len()
    }

    /// The features that any input has shown.
    pub fn features(&self) -> usize {
        self.features
    }

    /// The best score so far on the slot of `feature`.
    pub fn best_score(&self, feature: Feature) -> u8 {
        self.best.get(feature.index()).map_or(0, |best| best.score)
    }

    /// Records the features of an input that is kept elsewhere, so that no member holds them.
    pub fn claim(&mut self, features: &[Feature]) {
        self.award(features, Ticket::default());
    }

    /// Lets an input of `bytes` bytes in, if it beats the best score on any of its features.
    pub fn offer(&mut self, features: &[Feature], bytes: usize, item: impl FnOnce() -> T) -> bool {
        let ticket = Ticket(self.last_ticket.0.saturating_add(1));
        let wins = self.award(features, ticket);
        if wins == 0 {
            return false;
        }
        let bytes = bytes + MEMBER_OVERHEAD_BYTES;
        // The oldest have had the most turns. Their scores stand, so the same features do not come back.
        while self.bytes + bytes > POOL_BYTES
            && let Some((&oldest, _)) = self.places.first_key_value()
        {
            self.remove(oldest);
        }
        (self.last_ticket, self.bytes) = (ticket, self.bytes + bytes);
        self.places.insert(ticket, self.members.len());
        self.members.push(Member { ticket, item: item(), bytes, wins, turns: 0 });
        true
    }

    /// Gives `ticket` each feature that is strictly better, and returns how many slots it holds then.
    fn award(&mut self, features: &[Feature], ticket: Ticket) -> u32 {
        self.best.resize(SLOTS_PER_KIND, Best::default());
        let mut wins = 0;
        for feature in features {
            let before = self.best[feature.index()];
            if feature.score() <= before.score {
                continue;
            }
            self.best[feature.index()] = Best { score: feature.score(), winner: ticket };
            self.features += usize::from(before.score == 0);
            wins += u32::from(before.winner != ticket);
            if let Some(&place) = self.places.get(&before.winner) {
                self.members[place].wins -= 1;
                if self.members[place].wins == 0 {
                    self.remove(before.winner);
                }
            }
        }
        wins
    }

    fn remove(&mut self, ticket: Ticket) {
        let Some(place) = self.places.remove(&ticket) else { return };
        self.bytes -= self.members.swap_remove(place).bytes;
        if let Some(moved) = self.members.get(place) {
            self.places.insert(moved.ticket, place);
        }
    }

    /// A member to work on. `below` gives a random number under its argument.
    pub fn pick(&mut self, mut below: impl FnMut(usize) -> usize) -> Option<T> {
        let count = Some(self.members.len()).filter(|&count| count > 0)?;
        // New members are often a step on from older ones. Half the time each doubling of age is as likely as the next.
        let place = if below(2) == 0 {
            let span = 1 << below(count.ilog2() as usize + 2);
            let age = below(span) as u32;
            let newer = self.places.range(Ticket(self.last_ticket.0.saturating_sub(age))..).next();
            newer.map_or(count - 1, |(_, &place)| place)
        } else {
            (0..CONTESTANTS).map(|_| below(count)).min_by_key(|&place| self.members[place].turns)?
        };
        self.members[place].turns += 1;
        Some(self.members[place].item.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};
    use std::collections::BTreeSet;
    use unmaze_abi::probing::FeatureKind;

    fn features(pairs: &[(usize, u8)]) -> Vec<Feature> {
        pairs.iter().map(|&(index, score)| Feature::new(FeatureKind::Data, index, score)).collect()
    }

    fn items<T: Clone + Ord>(winners: &Winners<T>) -> BTreeSet<T> {
        winners.members.iter().map(|member| member.item.clone()).collect()
    }

    #[test]
    fn only_a_strictly_better_input_replaces_a_winner() {
        let mut winners = Winners::default();
        assert!(winners.offer(&features(&[(1, 5), (2, 5)]), 1, || "first"));
        assert!(!winners.offer(&features(&[(1, 5), (2, 4)]), 1, || "equal"));
        assert!(winners.offer(&features(&[(1, 6), (1, 7)]), 1, || "better"));
        assert_eq!(items(&winners), ["better", "first"].into());
        winners.claim(&features(&[(2, 6)]));
        assert_eq!((items(&winners), winners.features()), (["better"].into(), 2));
    }

    #[test]
    fn the_oldest_members_make_room_and_their_scores_stand() {
        let mut winners = Winners::default();
        (0..5).for_each(|index| assert!(winners.offer(&features(&[(index, 1)]), POOL_BYTES / 3, || index)));
        assert_eq!(items(&winners), [3, 4].into());
        assert!(!winners.offer(&features(&[(0, 1)]), 1, || 9));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_members_are_the_first_to_reach_each_best_score(
            inputs in prop::collection::vec(prop::collection::vec((0..8usize, 1..6u8), 0..4), 0..40)
        ) {
            let (mut winners, mut best) = (Winners::default(), BTreeMap::new());
            for (number, pairs) in inputs.iter().enumerate() {
                winners.offer(&features(pairs), 1, || number);
                for &(index, score) in pairs {
                    best.entry(index).and_modify(|old: &mut (u8, _)| if score > old.0 { *old = (score, number) }).or_insert((score, number));
                }
            }
            prop_assert_eq!(items(&winners), best.values().map(|&(_, number)| number).collect());
        }
    }
}
