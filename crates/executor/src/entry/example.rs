//! The object graph that a path's example stands for.

use super::{
    Amount, Node, Nodes,
    shapes::{Entry, Extent, Graph, GraphNode, Link, Origin},
};
use crate::{inputs::little_endian, path::Path};
use rustc_hash::FxHashMap;
use unmaze_term::Var;

impl Nodes {
    /// Just what the path has used, and what that points to. A pointer that it has not looked at is null.
    pub fn graph(&self, entry: &Entry, path: &Path) -> Graph {
        let is_root =
            |&index: &u32| self.all[index as usize].origin != Origin::Heap && self.all[index as usize].vars.is_some();
        let mut order: Vec<u32> = (0..self.all.len() as u32).filter(is_root).collect();
        let (mut numbers, mut nodes) = (FxHashMap::default(), Vec::new());
        while let Some(node) = order.get(nodes.len()).map(|&index| &self.all[index as usize]) {
            let size = node.size(entry, path);
            let mut bytes = node.vars.map_or(Vec::new(), |(first, room)| path.values(first, room));
            bytes.resize(size as usize, 0);
            let mut links = Vec::new();
            for choice in node.choices.iter().filter(|choice| choice.at + 8 <= size) {
                bytes[choice.at as usize..][..8].fill(0);
                let selector = node.selector(choice);
                if path.value(selector) == 0 || (path.allowed(selector).contains(0) && !path.is_tied(selector)) {
                    continue;
                }
                let link = choice.targets.get(usize::from(path.value(selector)) - 1).map(|&target| {
                    *numbers.entry(target).or_insert_with(|| {
                        order.push(target);
                        order.len() as u32 - 1
                    })
                });
                links.push((choice.at, link.map_or(Link::Function(choice.function), Link::Node)));
            }
            nodes.push(GraphNode { origin: node.origin, shape: node.shape, bytes, links, is_open: node.is_open });
        }
        Graph { nodes }
    }
}

impl Node {
    fn size(&self, entry: &Entry, path: &Path) -> u32 {
        let (shape, most) = (entry.shape(self.shape), self.vars.map_or(entry.bounds.length, |(_, room)| room));
        let times = |first, bytes: u32, size: u32| {
            (little_endian(&path.values(first, bytes.min(8))) as u64).saturating_mul(size.into())
        };
        let size = match (self.amount, self.vars, &shape.tail) {
            (Amount::Known, Some((_, room)), _) => room.into(),
            (_, Some((first, _)), Some(tail)) if let Extent::Counted(slot) = tail.extent => {
                times(Var(first.0 + slot.at), slot.size, tail.element_size).saturating_add(tail.at.into())
            }
            (Amount::Counted(first, bytes), _, None) => times(first, bytes, shape.size),
            (_, Some((_, room)), _) => room.into(),
            _ => return shape.size,
        };
        size.min(most.into()) as u32
    }
}
