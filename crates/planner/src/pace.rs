//! When a round begins: once the campaign has stalled, and then as often as rounds pay.

/// A campaign has stalled when this last part of its age, and at least a second, brought under this part of its edges.
const WINDOW: f64 = 0.25;
const LEAST_GROWTH: f64 = 0.02;
/// After a round that did not pay, the campaign gets this many times its length, and then twice as much each time.
const FIRST_REST: f64 = 2.0;
const LONGEST_REST: f64 = 32.0;
const SHORTEST_PLAN: u32 = 2;
const LONGEST_PLAN: u32 = 256;
/// A plan takes about this part of the campaign's age.
const PLAN_SHARE: f64 = 1.0 / 32.0;

/// Times are seconds since this start.
#[derive(Default)]
pub(crate) struct Pace {
    /// When the number of covered edges changed, and to what.
    growth: Vec<(f64, u64)>,
    rest: f64,
    rests_until: f64,
    has_paid: bool,
}

impl Pace {
    pub fn observe(&mut self, now: f64, edges: u64) {
        if self.growth.last().is_none_or(|&(_, last)| last != edges) {
            self.growth.push((now, edges));
        }
    }

    /// The edges at the start of the window and now, and the window's length. None if it began before the search.
    fn window(&self, now: f64) -> Option<(u64, u64, f64)> {
        let length = (now * WINDOW).max(1.0);
        let earlier = self.growth.iter().rfind(|&&(time, _)| time <= now - length)?;
        Some((earlier.1, self.growth.last()?.1, length))
    }

    /// Edges a second, of late.
    pub fn speed(&self, now: f64) -> f64 {
        self.window(now).map_or(0.0, |(earlier, edges, length)| edges.saturating_sub(earlier) as f64 / length)
    }

    pub fn is_rested(&self, now: f64) -> bool {
        now >= self.rests_until
    }

    pub fn is_due(&self, now: f64) -> bool {
        let is_stalled = |(earlier, edges, _)| edges as f64 <= earlier as f64 * (1.0 + LEAST_GROWTH);
        self.is_rested(now) && (self.has_paid || self.window(now).is_some_and(is_stalled))
    }

    /// A round pays if it gains, and more than `forgone`: what the campaign would have with its cores.
    pub fn note_round(&mut self, now: f64, length: f64, gain: u64, forgone: f64) {
        self.has_paid = gain as f64 > forgone;
        self.rest = if self.has_paid { 0.0 } else { (self.rest * 2.0).clamp(FIRST_REST, LONGEST_REST) };
        // Even then, the campaign gets time to work on what the round has brought.
        self.rests_until = now + length * self.rest.max(0.5);
    }
}

/// The built-in planner's budget at an age of the campaign. It doubles now and then, which makes old plans new.
pub(crate) fn plan_seconds(age: f64) -> u32 {
    1 << ((age * PLAN_SHARE) as u32).clamp(SHORTEST_PLAN, LONGEST_PLAN).ilog2()
}

/// The longest that any plan may ask for at an age. Nor does a plan begin once others have run for that long in a row.
pub(crate) fn longest_seconds(age: f64) -> u32 {
    const TIMES_THE_BUILT_IN: u32 = 16;
    TIMES_THE_BUILT_IN * plan_seconds(age)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_wait_for_a_stall_and_grow_rare_while_they_do_not_pay() {
        let mut pace = Pace::default();
        (0..=8).for_each(|second| pace.observe(second as f64, 100 * second));
        assert!(!pace.is_due(8.0) && pace.is_due(11.0));
        pace.note_round(13.0, 2.0, 0, 0.0);
        assert!(!pace.is_due(16.9) && pace.is_due(17.0));
        pace.note_round(19.0, 2.0, 3, 5.0);
        assert!(!pace.is_due(26.9) && pace.is_due(27.0));
        pace.observe(29.0, 2000);
        pace.note_round(29.0, 2.0, 1200, 5.0);
        assert!(pace.is_due(30.0));
    }

    #[test]
    fn budgets_grow_with_age() {
        assert_eq!([0.0, 127.0, 128.0, 3600.0, 1e9].map(plan_seconds), [2, 2, 4, 64, 256]);
    }
}
