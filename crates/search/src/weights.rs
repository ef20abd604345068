//! A weighted choice among a growing list, in logarithmic time.

/// A complete binary tree of sums, with the weights as its leaves.
#[derive(Default)]
pub(crate) struct Weights {
    /// Node 1 is the root, and the children of node `n` are `2n` and `2n + 1`.
    sums: Vec<f64>,
}

impl Weights {
    fn leaves(&self) -> usize {
        self.sums.len() / 2
    }

    /// Replaces all the weights.
    pub fn rebuild(&mut self, weights: impl ExactSizeIterator<Item = f64>) {
        let leaves = (weights.len() + 1).next_power_of_two();
        self.sums.clear();
        self.sums.resize(leaves, 0.0);
        self.sums.extend(weights);
        self.sums.resize(2 * leaves, 0.0);
        for node in (1..leaves).rev() {
            self.sums[node] = self.sums[2 * node] + self.sums[2 * node + 1];
        }
    }

    /// Sets one weight. Those before it that were never set are 0.
    pub fn set(&mut self, index: usize, weight: f64) {
        if index >= self.leaves() {
            let mut weights = self.sums.split_off(self.leaves());
            weights.resize(index + 1, 0.0);
            self.rebuild(weights.into_iter());
        }
        let mut node = self.leaves() + index;
        self.sums[node] = weight;
        // Sums are made anew, so that rounding errors do not pile up.
        while node > 1 {
            node /= 2;
            self.sums[node] = self.sums[2 * node] + self.sums[2 * node + 1];
        }
    }

    /// The index at `fraction` of the way through all the weight. It never has weight 0.
    pub fn at(&self, fraction: f64) -> Option<usize> {
        let mut left = self.sums.get(1).filter(|&&total| total > 0.0)? * fraction;
        let mut node = 1;
        while node < self.leaves() {
            node *= 2;
            if left >= self.sums[node] && self.sums[node + 1] > 0.0 {
                left -= self.sums[node];
                node += 1;
            }
        }
        Some(node - self.leaves())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn each_index_gets_its_weight(changes in prop::collection::vec((0usize..40, 0u8..5), 0..60)) {
            let (mut tree, mut plain) = (Weights::default(), [0; 40]);
            for (index, weight) in changes {
                tree.set(index, weight.into());
                plain[index] = usize::from(weight);
            }
            let total: usize = plain.iter().sum();
            let mut drawn = [0; 40];
            (0..total).for_each(|unit| drawn[tree.at((unit as f64 + 0.5) / total as f64).unwrap()] += 1);
            prop_assert_eq!(drawn, plain);
            prop_assert_eq!(tree.at(1.0).is_some_and(|index| plain[index] > 0), total > 0);
        }
    }
}
