//! A worker's counters, which it adds to the campaign's now and then.

use crate::Technique;
use std::{collections::BTreeMap, time::Duration};
use unmaze_store::{TechniqueCounts, Telemetry};

/// Named counters, which appear in the status under their names.
#[derive(Default)]
pub(crate) struct Counters(BTreeMap<&'static str, u64>);

impl Counters {
    /// Adding 0 makes a counter appear.
    pub fn add(&mut self, name: &'static str, amount: usize) {
        *self.0.entry(name).or_default() += amount as u64;
    }

    fn add_to(self, sums: &mut BTreeMap<String, u64>) {
        self.0.into_iter().for_each(|(name, amount)| *sums.entry(name.into()).or_default() += amount);
    }
}

#[derive(Default)]
pub(crate) struct Tally {
    techniques: [TechniqueCounts; Technique::COUNT],
    pub funnel: Counters,
    pub events: Counters,
}

impl Tally {
    pub fn of(&mut self, technique: Technique) -> &mut TechniqueCounts {
        &mut self.techniques[technique as usize]
    }

    pub fn spend(&mut self, technique: Technique, time: Duration) {
        self.of(technique).cpu_seconds += time.as_secs_f64();
    }

    /// Moves all counts into `total`.
    pub fn drain_into(&mut self, total: &mut Telemetry) {
        let Self { techniques, funnel, events } = std::mem::take(self);
        for (technique, counts) in Technique::all().zip(techniques).filter(|(_, it)| *it != TechniqueCounts::default())
        {
            let sum = total.techniques.entry(technique.name().into()).or_default();
            sum.cpu_seconds += counts.cpu_seconds;
            sum.proposed += counts.proposed;
            sum.admitted += counts.admitted;
        }
        funnel.add_to(&mut total.funnel);
        events.add_to(&mut total.events);
    }
}
