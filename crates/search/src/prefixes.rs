//! Under which prefixes of paths, and in which calling contexts, each open goal has been tried.
//!
//! A node of either tree is named by the hash of the way to it, so paths share the nodes of their
//! common start with no links to walk. Only the nodes at which a goal was tried are kept.

use rustc_hash::FxHashSet;

/// Each tree keeps its latest tries: at least this many, and at most twice as many.
const GENERATION: usize = 1 << 18;

#[derive(Default)]
struct Tries([FxHashSet<(u64, u64)>; 2]);

impl Tries {
    fn has(&self, node: u64, goal: u64) -> bool {
        self.0.iter().any(|generation| generation.contains(&(node, goal)))
    }

    fn insert(&mut self, node: u64, goal: u64) {
        if self.0[0].len() >= GENERATION {
            self.0.swap(0, 1);
            self.0[0].clear();
        }
        self.0[0].insert((node, goal));
    }
}

/// How a sighting of a goal relates to the tries so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acquaintance {
    /// It would be the same query again.
    SamePrefix,
    NewPrefix,
    /// It has not been tried under these callers.
    NewContext,
}

#[derive(Default)]
pub struct PrefixGraph {
    by_prefix: Tries,
    by_context: Tries,
}

impl PrefixGraph {
    pub fn acquaintance(&self, goal: u64, prefix: u64, context: u64) -> Acquaintance {
        match (self.by_prefix.has(prefix, goal), self.by_context.has(context, goal)) {
            (true, _) => Acquaintance::SamePrefix,
            (false, true) => Acquaintance::NewPrefix,
            (false, false) => Acquaintance::NewContext,
        }
    }

    pub fn note_try(&mut self, goal: u64, prefix: u64, context: u64) {
        self.by_prefix.insert(prefix, goal);
        self.by_context.insert(context, goal);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_try_is_known_under_its_prefix_and_context_until_it_is_old() {
        let mut graph = PrefixGraph::default();
        graph.note_try(1, 10, 100);
        let seen =
            [(1, 10, 100), (1, 11, 100), (1, 11, 101), (2, 10, 100)].map(|(a, b, c)| graph.acquaintance(a, b, c));
        use Acquaintance::*;
        assert_eq!(seen, [SamePrefix, NewPrefix, NewContext, NewContext]);
        (0..2 * GENERATION as u64).for_each(|prefix| graph.note_try(3, prefix, 0));
        assert_eq!(graph.acquaintance(1, 10, 100), NewPrefix);
    }
}
