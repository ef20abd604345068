//! A walk down the tree of forks that takes each side with equal odds, so no loop can crowd out the rest.

use super::{Lead, Search, StateId};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq)]
struct NodeId(u32);

#[derive(Clone, Copy)]
enum Content {
    State(StateId),
    Fork([NodeId; 2]),
}

pub struct RandomPath {
    /// Each with its parent.
    nodes: Vec<(Option<NodeId>, Content)>,
    free: Vec<NodeId>,
    root: Option<NodeId>,
    leaves: FxHashMap<StateId, NodeId>,
    random: fastrand::Rng,
}

impl RandomPath {
    pub fn new(seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { nodes: Vec::new(), free: Vec::new(), root: None, leaves: FxHashMap::default(), random }
    }

    /// Puts `content` in a node, and points what it holds back to that.
    fn set(&mut self, node: NodeId, content: Content) {
        self.nodes[node.0 as usize].1 = content;
        match content {
            Content::State(id) => _ = self.leaves.insert(id, node),
            Content::Fork(sides) => sides.iter().for_each(|side| self.nodes[side.0 as usize].0 = Some(node)),
        }
    }

    fn add(&mut self, content: Content) -> NodeId {
        let node = self.free.pop().unwrap_or_else(|| {
            self.nodes.push((None, content));
            NodeId(self.nodes.len() as u32 - 1)
        });
        self.nodes[node.0 as usize].0 = None;
        self.set(node, content);
        node
    }

    fn fork(&mut self, sides: [Content; 2]) -> Content {
        Content::Fork(sides.map(|side| self.add(side)))
    }

    /// For states whose forks are not known.
    fn balanced(&mut self, states: &[(StateId, Lead)]) -> Option<Content> {
        match states {
            [] => None,
            [(id, _)] => Some(Content::State(*id)),
            _ => {
                let (left, right) = states.split_at(states.len() / 2);
                let sides = [self.balanced(left)?, self.balanced(right)?];
                Some(self.fork(sides))
            }
        }
    }

    /// Its sibling takes the place of their parent.
    fn remove(&mut self, leaf: NodeId) {
        self.free.push(leaf);
        match self.nodes[leaf.0 as usize].0.map(|parent| (parent, self.nodes[parent.0 as usize].1)) {
            Some((parent, Content::Fork(sides))) => {
                let sibling = sides[usize::from(sides[0] == leaf)];
                self.set(parent, self.nodes[sibling.0 as usize].1);
                self.free.push(sibling);
            }
            _ => self.root = None,
        }
    }
}

impl Search for RandomPath {
    fn replace(&mut self, gone: Option<StateId>, new: &[(StateId, Lead)]) {
        let Some(leaf) = gone.and_then(|gone| self.leaves.remove(&gone)) else {
            let Some(added) = self.balanced(new) else { return };
            match self.root {
                None => self.root = Some(self.add(added)),
                Some(root) => {
                    let both = self.fork([self.nodes[root.0 as usize].1, added]);
                    self.set(root, both);
                }
            }
            return;
        };
        // Each state is the sibling of all that were forked off after it.
        match new.iter().rev().map(|&(id, _)| Content::State(id)).reduce(|later, state| self.fork([state, later])) {
            Some(content) => self.set(leaf, content),
            None => self.remove(leaf),
        }
    }

    fn pick(&mut self) -> Option<StateId> {
        let mut node = self.root?;
        loop {
            match self.nodes[node.0 as usize].1 {
                Content::State(id) => return Some(id),
                Content::Fork(sides) => node = sides[usize::from(self.random.bool())],
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn states(ids: impl IntoIterator<Item = u32>) -> Vec<(StateId, Lead)> {
        ids.into_iter().map(|id| (StateId(id), Lead::default())).collect()
    }

    #[test]
    fn the_first_fork_gets_half_of_the_picks_and_every_state_is_picked_once() {
        let mut search = RandomPath::new(1);
        search.replace(None, &states([0]));
        search.replace(Some(StateId(0)), &states(1..50));
        let first = (0..1000).filter(|_| search.pick() == Some(StateId(1))).count();
        assert!((430..570).contains(&first), "{first}");
        search.replace(None, &states(50..60));
        let mut picked = Vec::new();
        while let Some(id) = search.pick() {
            search.replace(Some(id), &[]);
            picked.push(id.0);
        }
        picked.sort_unstable();
        assert_eq!(picked, (1..60).collect::<Vec<_>>());
    }
}
