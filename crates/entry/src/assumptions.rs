//! How much a finding takes for granted.

use crate::{Plan, text};
use unmaze_executor::shapes::{Graph, Link, Origin, Sort};

/// Less is more likely to be a real bug. The fields are in the order of their weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Assumptions {
    /// Pointers that lead to an earlier one's object.
    pub aliases: usize,
    /// For a null dereference: arguments that are null, which callers seldom pass.
    pub null_arguments: usize,
    pub globals: usize,
    /// Calls of functions without a body.
    pub results: usize,
    pub objects: usize,
}

impl Plan {
    pub fn assumptions(&self, graph: &Graph, kind: &str) -> Assumptions {
        let count = |is_counted: fn(Origin) -> bool| graph.nodes.iter().filter(|node| is_counted(node.origin)).count();
        let objects = count(|origin| origin == Origin::Heap);
        let links =
            graph.nodes.iter().flat_map(|node| &node.links).filter(|link| matches!(link.1, Link::Node(_))).count();
        let arguments = graph.nodes.first().filter(|_| kind == "null-dereference");
        let pointers = |node| {
            text::fields(&self.entry, node).iter().filter(|field| matches!(field.sort, Sort::Pointer { .. })).count()
        };
        Assumptions {
            aliases: links.saturating_sub(objects),
            null_arguments: arguments.map_or(0, |node| pointers(node).saturating_sub(node.links.len())),
            globals: count(|origin| matches!(origin, Origin::Global(_))),
            results: count(|origin| matches!(origin, Origin::Result(_))),
            objects,
        }
    }
}
