//! Chooses few runs that have all the features of many.

use rustc_hash::{FxHashMap, FxHashSet};
use std::{cmp::Reverse, collections::BinaryHeap, sync::Arc};

/// A bucket of an edge.
pub(crate) type Feature = u32;

pub(crate) struct Run {
    pub index: usize,
    pub size: u64,
    /// None of them twice.
    pub features: Vec<Feature>,
}

/// For each feature the smallest input that has it, and the one with most features. So memory goes by the
/// size of the program and not by that of the corpus, and the order of the runs does not matter.
#[derive(Default)]
pub(crate) struct Contenders(FxHashMap<Feature, [Arc<Run>; 2]>);

impl Contenders {
    pub fn enter(&mut self, run: Arc<Run>) {
        let smallness = |run: &Run| (run.size, Reverse(run.features.len()), run.index);
        let richness = |run: &Run| (Reverse(run.features.len()), run.size, run.index);
        for &feature in &run.features {
            let [smallest, richest] = self.0.entry(feature).or_insert_with(|| [run.clone(), run.clone()]);
            if smallness(&run) < smallness(smallest) {
                *smallest = run.clone();
            }
            if richness(&run) < richness(richest) {
                *richest = run.clone();
            }
        }
    }

    pub fn features(&self) -> impl Iterator<Item = Feature> {
        self.0.keys().copied()
    }

    /// Each once, by index.
    pub fn runs(&self) -> Vec<Arc<Run>> {
        let mut runs: Vec<_> = self.0.values().flatten().cloned().collect();
        runs.sort_unstable_by_key(|run| run.index);
        runs.dedup_by_key(|run| run.index);
        runs
    }

    /// The indices of runs that have every feature but those that are `had`. Each has one that no other of them has.
    pub fn choose(&self, had: &FxHashSet<Feature>) -> Vec<usize> {
        let runs = self.runs();
        let mut holders: FxHashMap<Feature, usize> = had.iter().map(|&feature| (feature, 1)).collect();
        // A run's gain only falls, so a stale one is an upper bound.
        let mut waiting: BinaryHeap<_> =
            runs.iter().enumerate().map(|(at, run)| (run.features.len(), Reverse((run.size, at)))).collect();
        let mut chosen = Vec::new();
        while let Some((stale, order @ Reverse((_, at)))) = waiting.pop() {
            let run = &runs[at];
            match run.features.iter().filter(|feature| !holders.contains_key(feature)).count() {
                0 => {}
                gain if gain < stale => waiting.push((gain, order)),
                _ => {
                    run.features.iter().for_each(|&feature| *holders.entry(feature).or_default() += 1);
                    chosen.push(run);
                }
            }
        }
        // Later choices may have made an early one needless.
        chosen.sort_by_key(|run| Reverse(run.size));
        chosen.retain(|run| {
            let is_needed = run.features.iter().any(|feature| holders[feature] == 1);
            if !is_needed {
                run.features.iter().for_each(|&feature| *holders.entry(feature).or_default() -= 1);
            }
            is_needed
        });
        chosen.iter().map(|run| run.index).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{collection::*, prelude::*, test_runner::RngSeed};
    use std::collections::BTreeSet;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn the_choice_has_all_features_and_no_needless_run_in_any_order(
            inputs in vec((0..9u64, btree_set(0..40u32, 0..9)), 0..40),
            had in btree_set(0..40u32, 0..9),
        ) {
            let choose = |order: Vec<usize>| {
                let mut contenders = Contenders::default();
                for index in order {
                    contenders.enter(Run { index, size: inputs[index].0, features: inputs[index].1.iter().copied().collect() }.into());
                }
                contenders.choose(&had.iter().copied().collect())
            };
            let union = |indices: &[usize]| indices.iter().flat_map(|&index| &inputs[index].1).chain(&had).collect::<BTreeSet<_>>();
            let all: Vec<_> = (0..inputs.len()).collect();
            let chosen = choose(all.clone());
            prop_assert_eq!(union(&chosen), union(&all));
            for at in 0..chosen.len() {
                prop_assert_ne!(union(&[&chosen[..at], &chosen[at + 1..]].concat()), union(&all));
            }
            prop_assert_eq!(choose(all.into_iter().rev().collect()), chosen);
        }
    }
}
