//! Whether a memory model allows a graph, and the interleaving that shows it.
//!
//! The search keeps to coherence and to the atomicity of updates by itself. What is left of each model is that
//! some order has no cycle.

use crate::{Graph, Label, Model, Order, Position, Reading};

/// Which events must come before which.
#[derive(Clone, Copy, PartialEq)]
enum Precedence {
    /// Those that an event depends on.
    Causal,
    Sequential,
    /// As they reach memory through store buffers.
    Buffered,
}

/// Whether x86 drains the store buffer for it.
fn is_locked(label: &Label) -> bool {
    match *label {
        Label::Read { reading, .. } => reading != Reading::Load,
        Label::Write { order, is_update, .. } => is_update || order.acquires(),
        Label::Fence(order) => order == Order::Sequential,
        Label::Choice(_) => false,
        Label::Spawn(_) | Label::After(_) => true,
    }
}

impl Graph {
    pub(crate) fn is_consistent(&self) -> bool {
        let is_sorted = |precedence| self.sorted(precedence).is_some();
        match self.model {
            Model::Sc => is_sorted(Precedence::Sequential),
            Model::Tso => is_sorted(Precedence::Buffered),
            Model::Ra => self.has_sequential_order(),
        }
    }

    /// Whether sequential consistency allows it.
    pub fn is_sequential(&self) -> bool {
        self.sorted(Precedence::Sequential).is_some()
    }

    /// The events in an order with few switches of thread. If there is one in which each read takes the latest write,
    /// it is such a one.
    pub fn interleaving(&self) -> Vec<Position> {
        self.sorted(Precedence::Sequential).or_else(|| self.sorted(Precedence::Causal)).unwrap_or_default()
    }

    /// How often the [interleaving](Self::interleaving) leaves a thread that could have gone on.
    pub fn preemptions(&self) -> usize {
        // A lock is taken to be held while the last write of it is an update.
        let mut is_held = vec![false; self.lines.len()];
        let is_preempted = |pair: &&[Position]| {
            let left = &self.events[pair[0]];
            if left.is_write() {
                is_held[left.line] = left.is_update();
            }
            let next = self.threads[left.id.thread.index()].get(left.id.index as usize + 1);
            next.filter(|&&next| next != pair[1]).is_some_and(|&next| match self.step(next).label {
                Label::Read { reading: Reading::Wait, .. } => !is_held[self.events[next].line],
                Label::After(ref others) => others.is_empty(),
                _ => true,
            })
        };
        self.interleaving().windows(2).filter(is_preempted).count()
    }

    fn visit_edges(&self, precedence: Precedence, mut edge: impl FnMut(Option<Position>, Option<Position>)) {
        // For each thread, the last event that its later reads wait for, and the last that only writes do.
        let mut waited = vec![(None, None); self.threads.len()];
        for (at, event) in self.events.iter().enumerate() {
            let (label, here) = (&event.step.label, Some(at));
            if precedence == Precedence::Buffered {
                let (by_all, by_writes) = &mut waited[event.id.thread.index()];
                edge(*by_all, here);
                if event.is_write() || is_locked(label) {
                    edge(by_writes.replace(at), here);
                }
                if event.is_read() || is_locked(label) {
                    *by_all = here;
                }
            } else {
                edge(event.previous, here);
            }
            if let Label::After(others) = label {
                others.iter().for_each(|&other| edge(self.position(other), here));
            }
            if event.is_read() {
                edge(event.source.filter(|&write| self.id(write).thread != event.id.thread), here);
            }
            if label.location().is_some() && precedence != Precedence::Causal {
                edge(here, self.later_writes(at).first().copied());
            }
        }
    }

    /// `None` if there is a cycle.
    fn sorted(&self, precedence: Precedence) -> Option<Vec<Position>> {
        // Each event's edges are a chain through one list.
        let (mut first, mut edges) = (vec![usize::MAX; self.len()], Vec::with_capacity(3 * self.len()));
        let mut awaited = vec![0u32; self.len()];
        self.visit_edges(precedence, |from, to| {
            if let Some((from, to)) = from.zip(to) {
                edges.push((to, first[from]));
                first[from] = edges.len() - 1;
                awaited[to] += 1;
            }
        });
        let mut ready: Vec<Position> = (0..self.len()).filter(|&at| awaited[at] == 0).collect();
        let mut sorted: Vec<Position> = Vec::with_capacity(self.len());
        loop {
            let preference = |&(_, &at): &(usize, &Position)| (self.events[at].previous != sorted.last().copied(), at);
            let Some((index, _)) = ready.iter().enumerate().min_by_key(preference) else { break };
            let at = ready.swap_remove(index);
            sorted.push(at);
            for &(to, _) in std::iter::successors(edges.get(first[at]), |&&(_, next)| edges.get(next)) {
                awaited[to] -= 1;
                if awaited[to] == 0 {
                    ready.push(to);
                }
            }
        }
        (sorted.len() == self.len()).then_some(sorted)
    }
}
