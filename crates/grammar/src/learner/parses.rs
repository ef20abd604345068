//! The forests of recent inputs, by content.

use crate::{Forest, Grammar, digest};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// For all forests together. That is about 20 MB.
const MOST_STEPS: usize = 1 << 19;
/// A forest is made again when the grammar has grown by one part in this many.
const STALE_GROWTH: usize = 16;

#[derive(Default)]
pub struct Parses {
    /// Each with its input, and the number of rules that there were.
    forests: FxHashMap<u64, (Arc<Forest>, Box<[u8]>, usize)>,
    steps: usize,
}

impl Parses {
    pub fn of(&mut self, grammar: &Grammar, input: &[u8]) -> Arc<Forest> {
        let (key, rules) = (digest(input), grammar.rule_count());
        match self.forests.get(&key) {
            Some((forest, own, then)) if **own == *input && rules <= then + then / STALE_GROWTH => forest.clone(),
            _ => {
                if self.steps > MOST_STEPS {
                    *self = Self::default();
                }
                let forest = Arc::new(Forest::of(grammar, input));
                self.steps += forest.steps() + input.len() / 16 + 1;
                self.forests.insert(key, (forest.clone(), input.into(), rules));
                forest
            }
        }
    }
}
