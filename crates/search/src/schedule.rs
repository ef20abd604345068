//! Chooses the entries to mutate. It deals out time, not executions, so slow entries cannot eat a campaign.

use crate::{Power, Traits, power::Candidate, weights::Weights};
use std::time::Duration;

/// The time that an entry gets when it is chosen.
const TURN_SECONDS: f64 = 200e-6;
/// Every entry counts as having had this much time, which bounds the pull of a fresh one.
const HEAD_START_SECONDS: f64 = 2e-3;
/// How much one unit of gain from its mutants raises an entry's weight.
const FERTILITY: f64 = 0.5;
/// What is left of that gain when the time that the entry has had doubles.
const FERTILITY_KEPT: f64 = 0.5;
/// The cost of an entry's mutants is the mean over about this many of the latest.
const COST_MEMORY: f64 = 256.0;

/// An entry's place in the order of admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryIndex(pub u32);

struct Account {
    worth: f64,
    seconds: f64,
    gain: f64,
    seconds_per_mutant: f64,
    /// How many runs `seconds_per_mutant` stands for.
    samples: f64,
    mutants: f64,
    /// The weight that a power schedule has given it.
    imposed: Option<f64>,
}

impl Account {
    /// The yield to expect falls with the time already spent, so fresh entries catch up.
    fn weight(&self) -> f64 {
        self.imposed.unwrap_or(self.worth * (1.0 + FERTILITY * self.gain) / (self.seconds + HEAD_START_SECONDS))
    }
}

pub struct Schedule {
    accounts: Vec<Account>,
    weights: Weights,
    random: fastrand::Rng,
    workers: f64,
}

impl Schedule {
    pub fn new(seed: u64) -> Self {
        Self { accounts: Vec::new(), weights: Weights::default(), random: fastrand::Rng::with_seed(seed), workers: 1.0 }
    }

    /// For one of so many workers, each of whom gives an entry about as much time as this one does.
    pub fn among(self, workers: usize) -> Self {
        Self { workers: workers as f64, ..self }
    }

    /// Adds the next entry. `duration` is the time of one run of it.
    pub fn push(&mut self, worth: f64, duration: Duration) {
        let seconds_per_mutant = duration.as_secs_f64() + 0.5e-6;
        let imposed = self.accounts.last().and_then(|last| last.imposed);
        let account =
            Account { worth, seconds: 0.0, gain: 0.0, seconds_per_mutant, samples: 2.0, mutants: 0.0, imposed };
        self.weights.set(self.accounts.len(), account.weight());
        self.accounts.push(account);
    }

    /// Asks again what each entry is worth.
    pub fn revalue(&mut self, worth: impl Fn(EntryIndex) -> f64) {
        for (account, index) in self.accounts.iter_mut().zip(0..) {
            account.worth = worth(EntryIndex(index));
        }
        self.weights.rebuild(self.accounts.iter().map(Account::weight));
    }

    /// Weighs all entries by one of AFL++'s schedules, from now on. A new one is like the last until the next call.
    pub fn impose(&mut self, power: Power, traits: impl Fn(EntryIndex) -> Traits) {
        let candidate = |(account, index): (&Account, u32)| Candidate {
            traits: traits(EntryIndex(index)),
            seconds: account.seconds_per_mutant,
            mutants: account.mutants,
        };
        let candidates: Vec<_> = self.accounts.iter().zip(0..).map(candidate).collect();
        self.accounts.iter_mut().zip(power.weights(&candidates)).for_each(|(it, weight)| it.imposed = Some(weight));
        self.weights.rebuild(self.accounts.iter().map(Account::weight));
    }

    /// The next entry, how many of its mutants to run, and how long they should take.
    pub fn next_turn(&mut self) -> Option<(EntryIndex, usize, Duration)> {
        loop {
            let index = self.weights.at(self.random.f64())?;
            let cost = self.accounts[index].seconds_per_mutant;
            // An entry whose mutants take longer than a turn runs one on only some of its turns.
            let count = ((TURN_SECONDS / cost).max(1e-4) + self.random.f64()).floor();
            if count > 0.0 {
                return Some((EntryIndex(index as u32), count as usize, Duration::from_secs_f64(count * cost)));
            }
        }
    }

    /// Records that `mutants` of an entry took `time`.
    pub fn charge(&mut self, entry: EntryIndex, mutants: usize, time: Duration) {
        let (account, seconds, mutants) = (&mut self.accounts[entry.0 as usize], time.as_secs_f64(), mutants as f64);
        let of_all = seconds * self.workers;
        if account.gain > 0.0 {
            account.gain *= (1.0 + of_all / (account.seconds + HEAD_START_SECONDS)).powf(FERTILITY_KEPT.log2());
        }
        account.seconds += of_all;
        account.mutants += mutants;
        let mean = (account.seconds_per_mutant * account.samples + seconds) / (account.samples + mutants);
        (account.seconds_per_mutant, account.samples) = (mean.max(1e-7), COST_MEMORY.min(account.samples + mutants));
        self.weights.set(entry.0 as usize, account.weight());
    }

    /// Records that a mutant of an entry was admitted.
    pub fn reward(&mut self, entry: EntryIndex, gain: f64) {
        let account = &mut self.accounts[entry.0 as usize];
        account.gain += gain;
        self.weights.set(entry.0 as usize, account.weight());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays some turns, and returns the seconds that each entry got.
    fn play(schedule: &mut Schedule, micros: &[u64], turns: usize) -> Vec<f64> {
        let mut seconds = vec![0.0; micros.len()];
        for _ in 0..turns {
            let (entry, count, _) = schedule.next_turn().unwrap();
            let time = Duration::from_micros(micros[entry.0 as usize] * count as u64);
            schedule.charge(entry, count, time);
            seconds[entry.0 as usize] += time.as_secs_f64();
        }
        seconds
    }

    #[test]
    fn a_slow_entry_gets_no_more_time_than_a_fast_one() {
        let mut schedule = Schedule::new(1);
        assert_eq!(schedule.next_turn(), None);
        (0..2).for_each(|_| schedule.push(1.0, Duration::from_micros(2)));
        let seconds = play(&mut schedule, &[2, 5000], 20_000);
        assert!((0.8..1.25).contains(&(seconds[0] / seconds[1])), "{seconds:?}");
    }

    #[test]
    fn many_workers_together_favour_a_fresh_entry_as_one_does() {
        let share_of_a_newcomer = |workers: usize| {
            let mut schedule = Schedule::new(1).among(workers);
            (0..200).for_each(|_| schedule.push(1.0, Duration::from_micros(5)));
            play(&mut schedule, &[5; 200], 160_000 / workers);
            schedule.push(1.0, Duration::from_micros(5));
            let seconds = play(&mut schedule, &[5; 201], 16_000 / workers);
            seconds[200] / seconds.iter().sum::<f64>()
        };
        let ratio = share_of_a_newcomer(8) / share_of_a_newcomer(1);
        assert!((0.75..1.33).contains(&ratio), "{ratio}");
    }

    #[test]
    fn a_power_schedule_replaces_worth_and_freshness() {
        let mut schedule = Schedule::new(1);
        [100.0, 1.0].into_iter().for_each(|worth| schedule.push(worth, Duration::from_micros(5)));
        schedule.impose(Power::Explore, |entry| Traits { edges: 10, wins: 0, sharers: 1, depth: 8 * entry.0 });
        let seconds = play(&mut schedule, &[5; 2], 4000);
        assert!((2.6..3.4).contains(&(seconds[1] / seconds[0])), "{seconds:?}");
    }

    #[test]
    fn fresh_worthy_and_fertile_entries_get_more() {
        let mut schedule = Schedule::new(1);
        (0..3).for_each(|_| schedule.push(1.0, Duration::from_micros(5)));
        play(&mut schedule, &[5; 3], 3000);
        schedule.push(1.0, Duration::from_micros(5));
        schedule.revalue(|entry| if entry.0 == 1 { 4.0 } else { 1.0 });
        schedule.reward(EntryIndex(2), 5.0);
        let seconds = play(&mut schedule, &[5; 4], 500);
        assert!(seconds[1..].iter().all(|&more| more > 2.0 * seconds[0]), "{seconds:?}");
    }
}
