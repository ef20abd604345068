//! Draws who gets a slice, with known probabilities, so that time comes out in given shares.
//!
//! A step of work cannot be cut short, and may outlast its slice a thousandfold. So each technique has a
//! balance of time. One that is behind is likelier to be drawn, and one that is deep in debt sits out.

/// A balance tops out at this many typical slices, and as large a debt bars a technique from the draw.
const LIMIT_SLICES: f64 = 3.0;
/// A balance at the limit multiplies a technique's chance by e to this power.
const PULL: f64 = 2.0;
/// The typical slice is the mean of about this many.
const MEMORY: f64 = 64.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Ticket {
    pub is_ready: bool,
    /// Above 0. One that is not ready earns by it too, up to the limit.
    pub share: f64,
    /// Its chance in the last draw.
    pub probability: f64,
    /// The seconds that it is owed.
    balance: f64,
}

pub(super) struct Lottery {
    pub tickets: Vec<Ticket>,
    slice_seconds: f64,
    /// More than a slice where every step is slow.
    typical_seconds: f64,
    random: fastrand::Rng,
}

impl Lottery {
    pub fn new(count: usize, slice_seconds: f64, seed: u64) -> Self {
        let (tickets, random) = (vec![Ticket::default(); count], fastrand::Rng::with_seed(seed));
        Self { tickets, slice_seconds, typical_seconds: slice_seconds, random }
    }

    pub fn draw(&mut self) -> Option<usize> {
        let limit = LIMIT_SLICES * self.typical_seconds;
        let ready = self.tickets.iter().enumerate().filter(|(_, ticket)| ticket.is_ready);
        let standing = |ticket: &Ticket| (ticket.balance + limit) / ticket.share;
        let (soonest, _) = ready.max_by(|one, other| standing(one.1).total_cmp(&standing(other.1)))?;
        let (mut debt, mut shares) = (0.0, 0.0);
        for (index, ticket) in self.tickets.iter_mut().enumerate() {
            let takes_part = index == soonest || (ticket.is_ready && ticket.balance > -limit);
            ticket.probability = takes_part.into();
            debt -= ticket.probability * ticket.balance;
            shares += ticket.probability * ticket.share;
        }
        // All earn by their shares, until those in the draw owe nothing between them.
        let (earned, mut total) = (debt.max(0.0) / shares, 0.0);
        for ticket in &mut self.tickets {
            ticket.balance = (ticket.balance + earned * ticket.share).min(limit);
            if ticket.probability > 0.0 {
                ticket.probability = ticket.share * (PULL * ticket.balance.max(-limit) / limit).exp();
                total += ticket.probability;
            }
        }
        self.tickets.iter_mut().for_each(|ticket| ticket.probability /= total);
        let mut left = self.random.f64();
        let drawn = self.tickets.iter().position(|ticket| {
            left -= ticket.probability;
            left < 0.0
        });
        drawn.or(Some(soonest))
    }

    pub fn charge(&mut self, index: usize, seconds: f64) {
        self.tickets[index].balance -= seconds;
        let counted = seconds.clamp(self.slice_seconds, LIMIT_SLICES * self.typical_seconds);
        self.typical_seconds += (counted - self.typical_seconds) / MEMORY;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn time_follows_the_shares_and_draws_follow_their_probabilities(
            arms in prop::collection::vec((0.05..1.0, 0..7), 1..7), seed: u64,
        ) {
            let mut lottery = Lottery::new(arms.len(), 1.0, seed);
            for (ticket, &(share, _)) in lottery.tickets.iter_mut().zip(&arms) {
                (ticket.is_ready, ticket.share) = (true, share);
            }
            let [mut seconds, mut drawn, mut expected] = [(); 3].map(|()| vec![0.0; arms.len()]);
            for _ in 0..20_000 {
                let index = lottery.draw().unwrap();
                lottery.tickets.iter().zip(&mut expected).for_each(|(ticket, sum)| *sum += ticket.probability);
                let time = f64::from(1 << arms[index].1);
                lottery.charge(index, time);
                seconds[index] += time;
                drawn[index] += 1.0;
            }
            let (all_seconds, all_shares): (f64, f64) = (seconds.iter().sum(), arms.iter().map(|arm| arm.0).sum());
            for (index, (share, _)) in arms.iter().enumerate() {
                let ratio = seconds[index] / all_seconds / (share / all_shares);
                prop_assert!((0.8..1.2).contains(&ratio), "{ratio}");
                prop_assert!(f64::abs(drawn[index] - expected[index]) < 5.0 * expected[index].sqrt() + 1.0);
            }
        }
    }
}
