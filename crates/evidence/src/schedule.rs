//! The order of an experiment's runs.
//!
//! Each trial visits the targets in a new order, and on each the arms run one after another, in a new order too and
//! with one seed. So the runs of a pair meet the same state of the machine, no arm is always first or on one core,
//! and an experiment that is cut short is still balanced.

use crate::{Experiment, random::Random};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunId {
    pub target: usize,
    pub arm: usize,
    /// Counted from 1.
    pub trial: u32,
}

impl RunId {
    /// `TARGET/ARM/TRIAL`, which is also the run's folder.
    pub fn name(self, experiment: &Experiment) -> String {
        format!("{}/{}/{}", experiment.targets[self.target].name, experiment.arms[self.arm].name, self.trial)
    }
}

/// Each run, with its seed.
pub(crate) fn schedule(experiment: &Experiment) -> Vec<(RunId, u32)> {
    let (mut random, mut runs) = (Random::new(experiment.seed), Vec::new());
    for trial in 1..=experiment.trials {
        for target in random.shuffled(0..experiment.targets.len()) {
            let seed = random.fuzzer_seed();
            let arms = random.shuffled(0..experiment.arms.len());
            runs.extend(arms.into_iter().map(|arm| (RunId { target, arm, trial }, seed)));
        }
    }
    runs
}
