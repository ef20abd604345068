//! The forests of recent inputs, by content.

use crate::{Forest, Grammar};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// For all forests together. That is about 20 MB.
const MOST_STEPS: usize = 1 << 19;
/// A forest is made again when the grammar has grown by one part in this many.
const STALE_GROWTH: usize = 16;

#[derive(Default)]
pub struct Parses {
    /// Each with the number of rules that there were.
    forests: FxHashMap<Box<[u8]>, (Arc<Forest>, usize)>,
    steps: usize,
}

impl Parses {
    pub fn of(&mut self, grammar: &Grammar, input: &[u8]) -> Arc<Forest> {
        let rules = grammar.rule_count();
        match self.forests.get(input) {
            Some((forest, then)) if rules <= then + then / STALE_GROWTH => forest.clone(),
            _ => {
                if self.steps > MOST_STEPS {
                    *self = Self::default();
                }
                let forest = Arc::new(Forest::of(grammar, input));
                self.steps += forest.steps() + input.len() / 16 + 1;
                self.forests.insert(input.into(), (forest.clone(), rules));
                forest
            }
        }
    }
}
