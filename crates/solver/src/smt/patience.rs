//! Learning not to spend a whole short budget on a class of formula that keeps running out of it.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::Features;

/// A longer budget is given on purpose, to a query that is known to be hard, and is never cut.
const LONGEST_CUT: Duration = Duration::from_secs(1);

/// Each time-out halves the time for the next formula of its class, this many times at most.
const MAX_HALVINGS: u32 = 4;

/// A class gets at least this many times what its slowest recent answer took.
const MARGIN: u32 = 2;

/// After every so many time-outs comes a whole budget again, which shows whether more time would help.
const PROBE_PERIOD: u32 = 16;

#[derive(Clone, Copy, Default)]
struct Record {
    timeouts: u32,
    slowest_answer: Duration,
}

#[derive(Default)]
pub struct Patience {
    records: FxHashMap<Features, Record>,
}

impl Patience {
    /// How much of `budget` a formula of this class gets.
    pub fn allowance(&self, class: Features, budget: Duration) -> Duration {
        let Record { timeouts, slowest_answer } = self.records.get(&class).copied().unwrap_or_default();
        let halvings = match timeouts {
            _ if budget > LONGEST_CUT || timeouts.is_multiple_of(PROBE_PERIOD) => 0,
            _ => timeouts.min(MAX_HALVINGS),
        };
        (budget / (1 << halvings)).max(MARGIN * slowest_answer).min(budget)
    }

    pub fn record_answer(&mut self, class: Features, time: Duration) {
        let record = self.records.entry(class).or_default();
        record.slowest_answer = record.slowest_answer.max(time.min(LONGEST_CUT));
    }

    pub fn record_timeout(&mut self, class: Features) {
        let record = self.records.entry(class).or_default();
        record.timeouts = record.timeouts.wrapping_add(1);
        record.slowest_answer -= record.slowest_answer / 4;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_outs_shorten_only_short_budgets_and_answers_restore_them() {
        let (mut patience, class, short) = (Patience::default(), Features::default(), Duration::from_millis(320));
        let mut allowed = Vec::new();
        for _ in 0..18 {
            allowed.push(patience.allowance(class, short).as_millis());
            patience.record_timeout(class);
        }
        assert_eq!(allowed[..6], [320, 160, 80, 40, 20, 20]);
        assert_eq!(allowed[15..], [20, 320, 20]);
        assert_eq!(patience.allowance(class, 10 * short), 10 * short);
        patience.record_answer(class, short / 4);
        assert_eq!(patience.allowance(class, short), short / 2);
    }
}
