//! A recorded trace, read in place from shared memory.

use crate::{
    Execution, Frame, Outcome, Target,
    memory::{Memory, first},
    outcome::LoadedObjects,
};
use std::{cmp::Reverse, ops::Range, sync::Arc, time::Duration};
use unmaze_abi::{
    control::Hit,
    trace::{
        self, ARENA_BYTES, Event, LossCause, MAX_DENIED_REGIONS, MAX_EVENTS, MAX_FOCUS_RANGES, MAX_NODES, Node,
        TraceFeatures, TraceMemory,
    },
};

#[derive(Clone, Debug)]
pub struct TraceOptions {
    /// Past any limit the run goes on with concrete values, and the trace is marked as truncated.
    pub max_nodes: usize,
    pub max_events: usize,
    pub max_arena_bytes: usize,
    /// Bits of [`TraceFeatures`].
    pub features: u32,
    /// The only input bytes that get labels. If it is empty, all do.
    pub focus: Vec<Range<u32>>,
    /// The sites whose regions are not merged. The first [`MAX_DENIED_REGIONS`] count.
    pub denied_regions: Vec<u32>,
}

impl Default for TraceOptions {
    /// The largest limits, which keep a trace under 1 GiB.
    fn default() -> Self {
        Self {
            max_nodes: MAX_NODES / 4 * 3,
            max_events: MAX_EVENTS,
            max_arena_bytes: ARENA_BYTES,
            features: TraceFeatures::ALL,
            focus: Vec::new(),
            denied_regions: Vec::new(),
        }
    }
}

impl TraceOptions {
    /// Limits in proportion to `max_nodes`, with no focus.
    pub fn with_nodes(max_nodes: usize, features: u32) -> Self {
        Self { max_nodes, max_events: max_nodes / 4, max_arena_bytes: max_nodes * 16, features, ..Self::default() }
    }

    pub(crate) fn prepare(&self, memory: &mut TraceMemory) {
        // An event that a killed thread reserved must not be read as one of the last trace's.
        let used = (memory.header.events as usize).min(memory.header.event_limit as usize).min(MAX_EVENTS);
        memory.events[..used].fill(Event::default());
        let header = &mut memory.header;
        header.node_limit = self.max_nodes.min(MAX_NODES) as u32;
        header.event_limit = self.max_events.min(MAX_EVENTS) as u32;
        header.arena_limit = self.max_arena_bytes.min(ARENA_BYTES) as u32;
        header.features = self.features;
        (header.nodes, header.events, header.arena_used, header.truncated, header.input_bytes_read) = (1, 0, 0, 0, 0);
        header.losses.fill(trace::Loss::default());
        let denied = self.denied_regions.len().min(MAX_DENIED_REGIONS);
        header.denied_regions = denied as u32;
        header.denied[..denied].copy_from_slice(&self.denied_regions[..denied]);
        header.denied[..denied].sort_unstable();
        header.focus_ranges = self.focus.len().min(MAX_FOCUS_RANGES) as u32;
        for (slot, range) in header.focus.iter_mut().zip(&self.focus) {
            *slot = [range.start, range.end];
        }
        // The ranges that do not fit widen the last one.
        for range in self.focus.iter().skip(MAX_FOCUS_RANGES) {
            let last = &mut header.focus[MAX_FOCUS_RANGES - 1];
            *last = [last[0].min(range.start), last[1].max(range.end)];
        }
    }
}

/// One instruction at which the input stopped being followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loss {
    pub frame: Frame,
    pub cause: LossCause,
    pub count: u32,
}

/// The target wrote the nodes, the events and the arena, so their readers must check every field.
pub struct Trace {
    memory: Arc<Memory>,
    objects: LoadedObjects,
    nodes: u32,
    events: u32,
    arena: u32,
    truncated: bool,
    input_bytes_read: u32,
    input_touched: bool,
    pub outcome: Outcome,
    pub duration: Duration,
    pub hits: Vec<Hit>,
}

impl Trace {
    pub(crate) fn read(
        memory: Arc<Memory>,
        options: &TraceOptions,
        execution: Execution,
        target: &Target,
        is_harness: bool,
    ) -> Self {
        let shared = memory.read();
        let header = &shared.trace.header;
        let within = |count: u32, limit: usize| count.min(limit.try_into().unwrap_or(u32::MAX));
        Self {
            objects: LoadedObjects::read(shared, target),
            nodes: within(header.nodes, options.max_nodes),
            events: within(header.events, options.max_events),
            arena: within(header.arena_used, options.max_arena_bytes),
            truncated: header.truncated != 0 || matches!(execution.outcome, Outcome::TimedOut | Outcome::OutOfMemory),
            input_bytes_read: header.input_bytes_read,
            input_touched: is_harness || shared.progress.input_touched != 0,
            outcome: execution.outcome.clone(),
            duration: execution.duration,
            hits: execution.hits.to_vec(),
            memory,
        }
    }

    /// Indexed by label, so the first is unused.
    #[inline]
    pub fn nodes(&self) -> &[Node] {
        first(&self.memory.read().trace.nodes, self.nodes)
    }

    #[inline]
    pub fn events(&self) -> &[Event] {
        first(&self.memory.read().trace.events, self.events)
    }

    #[inline]
    pub fn arena(&self) -> &[u8] {
        first(&self.memory.read().trace.arena, self.arena)
    }

    /// Whether a limit cut it short.
    pub fn is_truncated(&self) -> bool {
        self.truncated
    }

    pub fn input_bytes_read(&self) -> u32 {
        self.input_bytes_read
    }

    /// Whether the program was seen to read its input, or to try.
    pub fn input_touched(&self) -> bool {
        self.input_touched
    }

    /// The instruction of a return address in an event.
    pub fn frame(&self, return_address: u64) -> Frame {
        self.objects.frame(return_address.wrapping_sub(1))
    }

    /// The most frequent first.
    pub fn losses(&self) -> Vec<Loss> {
        let read = |loss: &trace::Loss| {
            let cause = LossCause::from_code(loss.cause.try_into().ok()?)?;
            (loss.address != 0).then(|| Loss { frame: self.frame(loss.address), cause, count: loss.count })
        };
        let mut losses: Vec<Loss> = self.memory.read().trace.header.losses.iter().filter_map(read).collect();
        losses.sort_by_key(|loss| (Reverse(loss.count), loss.frame.address));
        losses
    }
}
