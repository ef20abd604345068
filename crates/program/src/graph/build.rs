//! Builds the graph from the site tables.

use super::{BlockFacts, BlockIndex, FunctionSpan, Graph, Link, LinkKind, Lists, NONE};
use crate::{Function, Program};
use rustc_hash::FxHashMap;
use unmaze_abi::table::{self, SiteKind, Symbol};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Relay {
    Address(Symbol),
    CallsOfType(u32),
}

#[derive(Default)]
struct Builder {
    functions: Vec<FunctionSpan>,
    blocks: Vec<BlockFacts>,
    after_edge: Vec<u32>,
    links: Vec<(BlockIndex, Link)>,
    /// The first block of each function. Of two with one name, the loader takes the first.
    entries: FxHashMap<Symbol, BlockIndex>,
    relays: FxHashMap<Relay, BlockIndex>,
}

impl Graph {
    /// Takes time and memory in proportion to the site tables, all of which it decodes.
    pub fn new(program: &Program) -> Self {
        let functions: Vec<Function> = program.functions().filter(|it| !it.record().blocks.is_empty()).collect();
        let mut builder = Builder::default();
        let firsts: Vec<u32> = functions.iter().map(|&function| builder.add_blocks(function)).collect();
        let records = || functions.iter().map(|function| function.record()).zip(firsts.iter().copied());
        records().for_each(|(record, first)| builder.add_uses_of_pointers(record, first));
        records().for_each(|(record, first)| builder.add_calls(record, first));

        let Builder { functions, blocks, after_edge, links, relays, .. } = builder;
        let count = blocks.len() + relays.len();
        let reversed = links.iter().map(|&(from, link)| (link.block, Link { block: from, ..link }));
        let (forward, backward) = (Lists::new(count, links.iter().copied()), Lists::new(count, reversed));
        Self { functions, blocks, forward, backward, after_edge }
    }
}

impl Builder {
    /// Adds a function's blocks with their control flow, and returns the index of the first.
    fn add_blocks(&mut self, function: Function) -> u32 {
        let (record, first) = (function.record(), self.blocks.len() as u32);
        let number = self.functions.len() as u32;
        let blocks = first..first + record.blocks.len() as u32;
        self.functions.push(FunctionSpan { entry: function.entry(), blocks });
        self.entries.entry(record.symbol()).or_insert(BlockIndex(first));
        let end = (function.entry().0 + record.counters) as usize;
        self.after_edge.resize(end.max(self.after_edge.len()), NONE);
        self.after_edge[function.entry().0 as usize] = first;

        let mut sites = function.sites().peekable();
        for (block, place) in record.blocks.iter().zip(0..) {
            let index = BlockIndex(first + place);
            let mut facts = BlockFacts { function: number, edges: 0..0, has_calls: !block.callees.is_empty() };
            let mut has_sides = false;
            while let Some(site) = sites.next_if(|site| site.record().block == place) {
                let edges = site.edge(0).0..site.edge(0).0 + site.sides();
                facts.edges = if facts.edges.is_empty() { edges.clone() } else { facts.edges.start..edges.end };
                facts.has_calls |= *site.kind() == SiteKind::IndirectCall;
                has_sides = matches!(site.kind(), SiteKind::Branch | SiteKind::Switch { .. } | SiteKind::Jump { .. })
                    && edges.len() == block.successors.len();
                for (side, edge) in edges.enumerate() {
                    self.after_edge[edge as usize] = if has_sides { first + block.successors[side] } else { index.0 };
                }
            }
            for (side, successor) in block.successors.iter().enumerate() {
                let kind = match side {
                    _ if has_sides => LinkKind::Side,
                    0 => LinkKind::Next,
                    _ => LinkKind::Unwind,
                };
                self.link(index, BlockIndex(first + successor), kind);
            }
            self.blocks.push(facts);
        }
        first
    }

    fn add_uses_of_pointers(&mut self, record: &table::Function, first: u32) {
        let block = |place: u32| ((place as usize) < record.blocks.len()).then(|| BlockIndex(first + place));
        let mentions = record.links.mentions.iter().map(|&(place, symbol)| (place, Relay::Address(symbol)));
        let calls = record.links.pointer_calls.iter().map(|&(place, ty)| (place, Relay::CallsOfType(ty)));
        for (place, relay) in mentions.chain(calls) {
            let Some(from) = block(place) else { continue };
            let kind = if matches!(relay, Relay::Address(_)) { LinkKind::Address } else { LinkKind::Pointer };
            let to = self.relay(relay);
            self.link(from, to, kind);
        }
        for &(holder, held) in &record.links.holdings {
            let (from, to) = (self.relay(Relay::Address(holder)), self.relay(Relay::Address(held)));
            self.link(from, to, LinkKind::Address);
        }
    }

    /// Adds the calls that a function makes, and those that may come to it through pointers.
    fn add_calls(&mut self, record: &table::Function, first: u32) {
        for (block, index) in record.blocks.iter().zip(first..) {
            for name in &block.callees {
                let (local, global) = (Symbol::new(name, Some(record.links.unit)), Symbol::new(name, None));
                let entry = self.entries.get(&local).or_else(|| self.entries.get(&global));
                // Another name of a function, such as a C++ constructor has, is a relay.
                if let Some(&callee) = entry.or_else(|| self.relays.get(&Relay::Address(global))) {
                    self.link(BlockIndex(index), callee, LinkKind::Call);
                }
            }
        }
        if let Some(&address) = self.relays.get(&Relay::Address(record.symbol())) {
            self.link(address, BlockIndex(first), LinkKind::Address);
            if let Some(&calls) = self.relays.get(&Relay::CallsOfType(record.links.signature)) {
                self.link(calls, BlockIndex(first), LinkKind::Pointer);
            }
        }
    }

    fn relay(&mut self, relay: Relay) -> BlockIndex {
        let next = BlockIndex((self.blocks.len() + self.relays.len()) as u32);
        *self.relays.entry(relay).or_insert(next)
    }

    fn link(&mut self, from: BlockIndex, block: BlockIndex, kind: LinkKind) {
        self.links.push((from, Link { block, kind }));
    }
}
