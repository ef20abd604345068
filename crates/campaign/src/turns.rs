//! Deals one budget out to several campaigns in turns, by the coverage that each has lately found.

use unmaze_store::Status;

/// The part of the budget that is dealt out evenly at the start.
const EVEN_PART: f64 = 1.0 / 3.0;
/// A turn begins by running the corpus again, so it is at least this part of what its campaign has had.
const GROWTH: f64 = 0.5;
/// The weight that earlier turns keep with each new one.
const MEMORY: f64 = 0.5;

#[derive(Clone, Default)]
struct Account {
    spent: f64,
    gain: f64,
    is_retired: bool,
}

/// The budget may be in any unit.
pub struct Turns {
    accounts: Vec<Account>,
    left: f64,
    shortest: f64,
}

/// What a turn brought: its new edges, less by the part of it that came after the last new input.
pub fn gain(before: &Status, after: &Status) -> f64 {
    let (start, end) = (before.telemetry.seconds, after.telemetry.seconds);
    let fruitful = ((after.last_admission_seconds - start) / (end - start).max(f64::EPSILON)).clamp(0.0, 1.0);
    after.telemetry.edges.saturating_sub(before.telemetry.edges) as f64 * fruitful
}

impl Turns {
    pub fn new(campaigns: usize, budget: f64) -> Self {
        Self {
            accounts: vec![Account::default(); campaigns],
            left: budget,
            shortest: budget * EVEN_PART / campaigns as f64,
        }
    }

    /// Whose turn it is, and its length. One that finds nothing gets a turn when others have had far more.
    pub fn choose(&self) -> Option<(usize, f64)> {
        let active = || self.accounts.iter().enumerate().filter(|(_, account)| !account.is_retired);
        let promise = |account: &Account| (1.0 + account.gain) / account.spent;
        let (index, account) = active().rev().max_by(|(_, one), (_, other)| promise(one).total_cmp(&promise(other)))?;
        let length = self.shortest.max(GROWTH * account.spent);
        let takes_all = active().count() == 1 || self.left < length + self.shortest / 2.0;
        let is_worthwhile = account.spent == 0.0 || self.left >= self.shortest / 10.0;
        is_worthwhile.then_some((index, if takes_all { self.left.max(0.0) } else { length }))
    }

    pub fn charge(&mut self, index: usize, spent: f64, gain: f64) {
        let account = &mut self.accounts[index];
        (account.spent, account.gain) = (account.spent + spent.max(f64::EPSILON), MEMORY * account.gain + gain);
        self.left -= spent;
    }

    /// Gives a campaign no further turn.
    pub fn retire(&mut self, index: usize) {
        self.accounts[index].is_retired = true;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What each campaign gets of 900, if it finds so many edges in each unit.
    fn shares(rates: [f64; 3], retired: Option<usize>) -> [f64; 3] {
        let (mut turns, mut shares) = (Turns::new(3, 900.0), [0.0; 3]);
        retired.into_iter().for_each(|index| turns.retire(index));
        while let Some((index, length)) = turns.choose() {
            shares[index] += length;
            turns.charge(index, length, length * rates[index]);
        }
        shares
    }

    #[test]
    fn all_get_a_turn_and_the_fruitful_get_the_rest() {
        assert_eq!(shares([0.0, 1.0, 0.0], None), [100.0, 700.0, 100.0]);
        assert_eq!(shares([0.0; 3], None), [300.0; 3]);
        let [first, retired, last] = shares([0.0, 1.0, 0.0], Some(1));
        assert!(retired == 0.0 && first + last == 900.0 && first.min(last) > 400.0);
    }
}
