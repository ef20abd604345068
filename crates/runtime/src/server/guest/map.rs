//! AFL++'s map: one byte that says that the program ran, one for each edge, and on request some for data coverage.

use crate::{modules, shared::shared};
use unmaze_abi::{
    control::{MAX_EDGES, MAX_MODULES, PAGE_BYTES},
    probing::{FEATURE_SLOTS, MAX_FEATURES, SLOTS_PER_KIND},
};

/// The most that the greeting can announce.
const MAX_SIZE: usize = 1 << 23;
const DATA_BYTES_PER_EDGE: usize = 8;
const LEAST_DATA_BYTES: usize = 1 << 16;

pub struct Map {
    /// The tool's segment. It is shorter than the map only if the tool is about to start us again with a larger one.
    bytes: &'static mut [u8],
    edge_bytes: usize,
    data_bytes: usize,
}

/// Gives edges to the announced modules that have none.
pub fn place_announced() {
    let memory = shared();
    for index in memory.placed.count as usize..MAX_MODULES.min(memory.announced.count as usize) {
        let (last, mut module) = (memory.placed.modules[..index].last(), memory.announced.modules[index]);
        let first = last.map_or(0, |last| last.first_edge as usize + last.edges as usize).next_multiple_of(PAGE_BYTES);
        let Some(known) = memory.known.0.get_mut(first..first + module.edges as usize) else { return };
        // With no open side, data coverage keeps to the comparisons with constants.
        known.fill(u8::MAX);
        module.first_edge = first.min(MAX_EDGES) as u32;
        (memory.placed.modules[index], memory.placed.count) = (module, index as u32 + 1);
    }
}

/// Makes the execution that has just ended show nothing.
pub fn drop_counts() {
    modules::each_counter_array(1, |_, counters| counters.fill(0));
    take_features(|_, _| {});
}

/// Calls `visit` with the index and the best score of each feature of the last execution, and forgets them.
fn take_features(mut visit: impl FnMut(usize, usize)) {
    let memory = shared();
    let count = MAX_FEATURES.min(core::mem::take(&mut memory.progress.features) as usize);
    for feature in &memory.features[..count] {
        visit(feature.index(), core::mem::take(&mut memory.scores[feature.slot() % FEATURE_SLOTS]).into());
    }
}

impl Map {
    /// It has room for the modules that have been placed.
    pub fn new(bytes: &'static mut [u8], has_data: bool) -> Self {
        let mut edges = 0;
        modules::each_counter_array(1, |_, counters| edges += counters.len());
        let data_bytes =
            if has_data { (edges * DATA_BYTES_PER_EDGE).clamp(LEAST_DATA_BYTES, SLOTS_PER_KIND) } else { 0 };
        Self { bytes, edge_bytes: edges.clamp(1, MAX_SIZE - 1 - data_bytes), data_bytes }
    }

    pub fn size(&self) -> usize {
        1 + self.edge_bytes + self.data_bytes
    }

    /// Moves the counts of the last execution into the map, which the tool has cleared.
    pub fn take_counts(&mut self) {
        let Some((has_run, rest)) = self.bytes.split_first_mut().filter(|(_, rest)| !rest.is_empty()) else { return };
        let (edges, data) = rest.split_at_mut(self.edge_bytes.min(rest.len()));
        let (data_bytes, mut next) = (self.data_bytes.min(data.len()), 0);
        *has_run = 1;
        // A library that was opened later has no room of its own, so its edges start over at the front.
        modules::each_counter_array(1, |_, mut counters| {
            while !counters.is_empty() {
                let (part, rest) = counters.split_at_mut(counters.len().min(edges.len() - next));
                edges[next..].iter_mut().zip(&*part).for_each(|(byte, count)| *byte = byte.wrapping_add(*count));
                part.fill(0);
                (next, counters) = ((next + part.len()) % edges.len(), rest);
            }
        });
        // A score sets that many bytes in a row, so only a better one is news to the tool.
        take_features(|index, score| {
            let first = index * data_bytes / SLOTS_PER_KIND;
            data[first..data_bytes.min(first + score)].fill(1);
        });
    }
}
