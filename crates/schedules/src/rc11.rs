//! RC11's condition on sequentially consistent accesses and fences: `psc` has no cycle.

use crate::{Graph, Label, Order, Position};

/// An edge from or to a fence passes through other events, which so are nodes too.
#[derive(Clone, Copy)]
enum Node {
    Access(Position),
    Fence(Position),
    /// An event that a fence happens before.
    Behind(Position),
    /// An event that happens before a fence.
    Ahead(Position),
}

struct Relations<'a> {
    graph: &'a Graph,
    /// For each event, the nearest earlier and later ones of its thread that are not at its location.
    elsewhere: Vec<[Option<Position>; 2]>,
}

impl Graph {
    pub(crate) fn has_sequential_order(&self) -> bool {
        let sequential = (0..self.len()).filter(|&at| self.step(at).label.order() == Some(Order::Sequential));
        let node = |at| if matches!(self.step(at).label, Label::Fence(_)) { Node::Fence(at) } else { Node::Access(at) };
        let mut nodes: Vec<_> = sequential.map(node).collect();
        if nodes.is_empty() || self.is_sequential() {
            return true;
        }
        if nodes.iter().any(|node| matches!(node, Node::Fence(_))) {
            nodes.extend((0..self.len()).flat_map(|at| [Node::Behind(at), Node::Ahead(at)]));
        }
        let relations = Relations::of(self);
        !has_cycle(nodes.len(), |from, to| relations.has_edge(nodes[from], nodes[to]))
    }
}

impl<'a> Relations<'a> {
    fn of(graph: &'a Graph) -> Self {
        let mut relations = Self { graph, elsewhere: vec![[None; 2]; graph.len()] };
        for thread in &graph.threads {
            let forwards = thread.windows(2).map(|pair| (0, pair[1], pair[0]));
            for (side, at, neighbour) in forwards.chain(thread.windows(2).rev().map(|pair| (1, pair[0], pair[1]))) {
                let is_alike = relations.share_location(at, neighbour);
                relations.elsewhere[at][side] =
                    if is_alike { relations.elsewhere[neighbour][side] } else { Some(neighbour) };
            }
        }
        relations
    }

    fn share_location(&self, a: Position, b: Position) -> bool {
        let line = self.graph.events[a].line;
        line != usize::MAX && line == self.graph.events[b].line
    }

    fn happens_before(&self, a: Position, b: Position) -> bool {
        a != b && self.graph.before(b).has(self.graph.id(a))
    }

    /// `eco`: whether `b` sees a later state of their location than `a`.
    fn sees_later(&self, a: Position, b: Position) -> bool {
        let state = |at: Position| (self.graph.rank_seen(at), self.graph.events[at].is_read());
        self.share_location(a, b) && state(a) < state(b)
    }

    /// `scb`
    fn precedes(&self, a: Position, b: Position) -> bool {
        if self.happens_before(a, b) {
            let inner = self.elsewhere[a][1].zip(self.elsewhere[b][0]);
            self.graph.id(a).thread == self.graph.id(b).thread
                || self.share_location(a, b)
                || inner.is_some_and(|(a, b)| self.happens_before(a, b))
        } else {
            self.graph.events[b].is_write() && self.sees_later(a, b)
        }
    }

    fn has_edge(&self, from: Node, to: Node) -> bool {
        use Node::*;
        match (from, to) {
            (Fence(a), Fence(b)) => self.happens_before(a, b),
            (Fence(a), Behind(b)) | (Ahead(a), Fence(b)) => a == b || self.happens_before(a, b),
            (Access(a) | Behind(a), Access(b)) | (Access(a), Ahead(b)) => self.precedes(a, b),
            (Behind(a), Ahead(b)) => self.sees_later(a, b),
            _ => false,
        }
    }
}

fn has_cycle(nodes: usize, has_edge: impl Fn(usize, usize) -> bool) -> bool {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Due,
        Open,
        Over,
    }
    let (mut visits, mut stack) = (vec![Visit::Due; nodes], Vec::new());
    for root in 0..nodes {
        stack.extend((visits[root] == Visit::Due).then_some((root, 0..nodes)));
        while let Some((node, untried)) = stack.last_mut() {
            visits[*node] = Visit::Open;
            match untried.find(|&next| visits[next] != Visit::Over && has_edge(*node, next)) {
                Some(next) if visits[next] == Visit::Open => return true,
                Some(next) => stack.push((next, 0..nodes)),
                None => {
                    visits[*node] = Visit::Over;
                    stack.pop();
                }
            }
        }
    }
    false
}
