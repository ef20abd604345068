//! The parameters of techniques that `tuning`, a prior and a profile can change. None allows an approximation.

use crate::{Technique, worker::Worker};
use unmaze_search::Parameter;

#[derive(Clone, Copy)]
pub(crate) enum Knob {
    /// On one turn in this many, an entry is mutated as it was admitted though it has a trimmed copy.
    WholeTurns,
    /// Scales the runs that an entry's comparisons get.
    ComparePercent,
    /// The cheap pass over one trace stops after this long.
    PassMillis,
    /// The goals on covered sides that one trace gets.
    CoveredGoals,
    /// An open goal is tried at this many of its visits in one trace.
    Visits,
    Samples,
}

/// In the order of the enum.
pub(crate) const PARAMETERS: [Parameter<Technique>; 6] = [
    Parameter { technique: Technique::Mutate, name: "mutate.whole_turns", values: [4, 2, 16] },
    Parameter { technique: Technique::Compare, name: "compare.percent", values: [100, 40, 250] },
    Parameter { technique: Technique::Concolic, name: "concolic.pass_millis", values: [60, 20, 180] },
    Parameter { technique: Technique::Concolic, name: "concolic.covered_goals", values: [128, 32, 512] },
    Parameter { technique: Technique::Concolic, name: "concolic.visits", values: [12, 4, 36] },
    Parameter { technique: Technique::Sampling, name: "sampling.samples", values: [32, 8, 128] },
];

impl Worker<'_> {
    /// A parameter's value for the current step. Those of solving are budgets, which the profile scales.
    pub fn knob(&self, knob: Knob) -> usize {
        let is_budget = PARAMETERS[knob as usize].technique.is_solving();
        let factor = if is_budget { self.campaign.config.scheduling.profile.budgets } else { 1.0 };
        (f64::from(self.spender.tuner.value(knob as usize)) * factor).ceil() as usize
    }
}
