//! What executions gave, read from shared memory and checked.

use crate::{
    Target,
    memory::{first, unpadded},
};
use std::{ops::Range, path::Path, sync::Arc, time::Duration};
use unmaze_abi::{
    control::{self, Ending, EntryResult, Hit, NumberComparison, Shared, TextComparison},
    probing::Feature,
};

/// A fault this close to the stack pointer is taken for a full stack.
const STACK_GUARD_BYTES: u64 = 1 << 16;

/// An address in an ELF file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Empty if the address lies in no loaded object.
    pub object: Arc<Path>,
    pub address: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Crash {
    pub signal: i32,
    pub fault_address: u64,
    pub is_write: bool,
    pub is_stack_overflow: bool,
    /// Whether its threads took turns, and none could go on.
    pub is_deadlock: bool,
    /// Innermost first. There are none if the program handled the signal itself, and a deep stack lacks its middle.
    pub frames: Vec<Frame>,
    /// The numbers that its runner has given to the inputs that its process ran before.
    pub earlier: Range<u64>,
    /// What a sanitizer said of it, unless the run was a diagnosis.
    pub report: SanitizerText,
}

/// It names the process, so two crashes are equal whatever their reports say.
#[derive(Clone, Debug, Default, Eq)]
pub struct SanitizerText(pub Vec<u8>);

impl PartialEq for SanitizerText {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    /// The harness returned.
    #[default]
    Finished,
    /// The harness returned -1.
    Rejected,
    Exited(i32),
    Crashed(Box<Crash>),
    TimedOut,
    OutOfMemory,
}

impl Outcome {
    /// Whether the input ran to an ordinary end and may be kept.
    pub fn is_normal(&self) -> bool {
        matches!(self, Self::Finished | Self::Exited(_))
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Finished => write!(out, "finished"),
            Self::Rejected => write!(out, "rejected the input"),
            Self::Exited(status) => write!(out, "exited with status {status}"),
            Self::Crashed(crash) if crash.is_deadlock => write!(out, "ran into a deadlock"),
            Self::Crashed(crash) => write!(out, "died of {}", signal_name(crash.signal)),
            Self::TimedOut => write!(out, "ran past its time limit"),
            Self::OutOfMemory => write!(out, "went past its memory limit"),
        }
    }
}

/// `SIGSEGV`, say.
pub fn signal_name(signal: i32) -> String {
    const NAMES: [&str; 15] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM",
        "TERM",
    ];
    let name = usize::try_from(signal - 1).ok().and_then(|index| NAMES.get(index));
    name.map_or_else(|| format!("signal {signal}"), |name| format!("SIG{name}"))
}

#[derive(Clone, Copy, Debug)]
pub struct Execution<'a> {
    pub outcome: &'a Outcome,
    pub duration: Duration,
    /// In the order of their edges, which are all below the runner's limit.
    pub hits: &'a [Hit],
    /// Those that beat the best score that the target knew.
    pub features: &'a [Feature],
    /// Under LeakSanitizer, how many more heap blocks it allocated than it freed.
    pub kept_blocks: u32,
}

/// The results of the first inputs of a batch, at least one.
#[derive(Clone, Debug, Default)]
pub struct Executions {
    /// Each outcome with its nanoseconds and kept blocks, and where its hits and its features are.
    results: Vec<(Outcome, [u32; 2], [Range<u32>; 2])>,
    has_crash: bool,
    hits: Vec<Hit>,
    features: Vec<Feature>,
}

impl Executions {
    pub fn len(&self) -> usize {
        self.results.len()
    }

    pub fn is_empty(&self) -> bool {
        self.results.is_empty()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Execution<'_> {
        let (outcome, [nanos, kept_blocks], [hits, features]) = &self.results[index];
        Execution {
            outcome,
            duration: Duration::from_nanos((*nanos).into()),
            hits: &self.hits[hits.start as usize..hits.end as usize],
            features: &self.features[features.start as usize..features.end as usize],
            kept_blocks: *kept_blocks,
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Execution<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(crate) fn read(shared: &Shared, finished: u32, edge_limit: usize, target: &Target) -> Self {
        let results = first(&shared.results, finished);
        let features = first(&shared.features, shared.progress.features).to_vec();
        let mut this =
            Self { results: Vec::with_capacity(results.len()), has_crash: false, hits: Vec::new(), features };
        let mut objects = None;
        let (mut start, mut first_feature) = (0, 0);
        for (&EntryResult { ending, detail, nanos, hits_end, features_end, kept_blocks }, entry) in
            results.iter().zip(0..)
        {
            let before = this.hits.len() as u32;
            let end = hits_end as usize;
            if let Some(hits) = shared.hits.get(start..end).filter(|hits| hits.len() <= edge_limit) {
                start = end;
                append_possible(&mut this.hits, hits, edge_limit);
            }
            let outcome = match u8::try_from(ending).ok().and_then(Ending::from_code) {
                Some(Ending::Returned) => Outcome::Finished,
                Some(Ending::Rejected) | None => Outcome::Rejected,
                Some(Ending::Exited) => Outcome::Exited(detail.into()),
                Some(Ending::TimedOut) => Outcome::TimedOut,
                Some(Ending::OutOfMemory) => Outcome::OutOfMemory,
                Some(Ending::Signalled) => {
                    let objects = objects.get_or_insert_with(|| LoadedObjects::read(shared, target));
                    Outcome::Crashed(Box::new(read_crash(shared, entry, detail.into(), objects)))
                }
            };
            let features = first_feature..features_end.clamp(first_feature, this.features.len() as u32);
            first_feature = features.end;
            this.results.push((outcome, [nanos, kept_blocks], [before..this.hits.len() as u32, features]));
        }
        Self { has_crash: objects.is_some(), ..this }
    }

    /// A `main` that is restored ends as a harness that returns does, but with a status. Returns how many did.
    pub(crate) fn give_exit_statuses(&mut self, shared: &Shared) -> usize {
        let returned = self.results.iter_mut().zip(&shared.results).filter(|((it, ..), _)| *it == Outcome::Finished);
        returned.fold(0, |count, ((outcome, ..), result)| {
            *outcome = Outcome::Exited(result.detail.into());
            count + 1
        })
    }

    /// Gives each crash its part of the sanitizers' `reports`, and numbers its earlier inputs given the `first` input's.
    pub(crate) fn complete_crashes(&mut self, first: u64, reports: &[u8]) {
        if !self.has_crash {
            return;
        }
        let pieces: Vec<&[u8]> = reports.split(|&byte| byte == 0).collect();
        for ((outcome, ..), entry) in self.results.iter_mut().zip(0..) {
            let Outcome::Crashed(crash) = outcome else { continue };
            crash.earlier = (first + entry).saturating_sub(crash.earlier.end)..first + entry;
            if crash.earlier.is_empty() {
                crash.earlier = 0..0;
            }
            if pieces.len() > 2 {
                let mark = entry.to_string();
                let signed = pieces.windows(2).rfind(|pair| pair[1] == mark.as_bytes());
                crash.report = SanitizerText(signed.map_or(Vec::new(), |pair| pair[0].to_vec()));
            }
        }
    }

    /// The result of one input whose hits are lost.
    pub(crate) fn bare(outcome: Outcome) -> Self {
        Self { results: vec![(outcome, [0; 2], [0..0, 0..0])], ..Self::default() }
    }
}

/// Appends those of `hits` that have a count, and whose edges ascend below the limit.
fn append_possible(all: &mut Vec<Hit>, hits: &[Hit], edge_limit: usize) {
    // The copy is what is checked, since the target may still write. It is nearly always sound, which a test with no
    // branch shows quickly.
    let start = all.len();
    all.extend_from_slice(hits);
    let (copy, is_within) = (&all[start..], |hit: &Hit| (hit.count() != 0) & ((hit.edge() as usize) < edge_limit));
    let later = copy.get(1..).unwrap_or_default();
    let ascends = copy.iter().zip(later).fold(true, |ascends, (one, next)| ascends & (one.edge() < next.edge()));
    if !(ascends && copy.iter().fold(true, |all, hit| all & is_within(hit))) {
        let mut next_edge = 0;
        let possible = all.split_off(start).into_iter().filter(|hit| {
            let is_possible = is_within(hit) && hit.edge() >= next_edge;
            next_edge = if is_possible { hit.edge() + 1 } else { next_edge };
            is_possible
        });
        all.extend(possible);
    }
}

fn read_crash(shared: &Shared, entry: u32, signal: i32, objects: &LoadedObjects) -> Crash {
    let is_this = |crash: &&control::Crash| crash.entry == entry && crash.signal == signal as u32;
    let Some(record) = first(&shared.crashes, shared.progress.crashes).iter().rfind(is_this) else {
        return Crash { signal, ..Crash::default() };
    };
    Crash {
        signal,
        fault_address: record.fault_address,
        is_write: record.is_write != 0,
        is_stack_overflow: is_stack_overflow(signal, record.fault_address, record.stack_pointer),
        is_deadlock: record.is_deadlock != 0,
        frames: objects.frames_of(record),
        earlier: 0..record.earlier_inputs.into(),
        report: SanitizerText::default(),
    }
}

pub(crate) fn is_stack_overflow(signal: i32, fault_address: u64, stack_pointer: u64) -> bool {
    signal == libc::SIGSEGV && fault_address.abs_diff(stack_pointer) < STACK_GUARD_BYTES
}

/// The stacks that the last request's child recorded after it had passed a limit.
pub(crate) fn sampled_stacks(shared: &Shared, target: &Target) -> Vec<Vec<Frame>> {
    let records = first(&shared.crashes, shared.progress.crashes).iter();
    let mut objects = None;
    let samples = records.filter(|record| record.signal == control::SAMPLE_SIGNAL as u32);
    samples.map(|record| objects.get_or_insert_with(|| LoadedObjects::read(shared, target)).frames_of(record)).collect()
}

/// Where the target's ELF objects are in its memory.
pub(crate) struct LoadedObjects(Vec<(Range<u64>, u64, Arc<Path>)>);

impl LoadedObjects {
    pub fn read(shared: &Shared, target: &Target) -> Self {
        let objects = first(&shared.loaded, shared.loaded_count).iter();
        Self(
            objects
                .map(|object| {
                    (object.start..object.end, object.bias, target.object_path(unpadded(&object.path)).into())
                })
                .collect(),
        )
    }

    fn frames_of(&self, record: &control::Crash) -> Vec<Frame> {
        let addresses = first(&record.frames, record.depth.try_into().unwrap_or(0)).iter().enumerate();
        // A return address may belong to the next line, so it is moved back into its call.
        addresses.map(|(depth, &address)| self.frame(address.wrapping_sub(u64::from(depth > 0)))).collect()
    }

    pub fn frame(&self, address: u64) -> Frame {
        match self.0.iter().find(|(extent, ..)| extent.contains(&address)) {
            Some((_, bias, path)) => Frame { object: path.clone(), address: address.wrapping_sub(*bias) },
            None => Frame { object: Path::new("").into(), address },
        }
    }
}

/// One input's run in the probing body.
#[derive(Clone, Debug, Default)]
pub struct Comparisons {
    pub outcome: Outcome,
    pub hits: Vec<Hit>,
    /// In the order in which they ran, with few repeats. Each site is below the runner's limit.
    pub numbers: Vec<NumberComparison>,
    pub texts: Vec<TextComparison>,
}

impl Comparisons {
    pub(crate) fn read(shared: &Shared, execution: Execution, edge_limit: usize) -> Self {
        let numbers = first(&shared.number_comparisons, shared.progress.number_comparisons).iter();
        let texts = first(&shared.text_comparisons, shared.progress.text_comparisons).iter();
        let fits = |length: &u16| usize::from(*length) <= control::COMPARED_TEXT_BYTES;
        Self {
            outcome: execution.outcome.clone(),
            hits: execution.hits.to_vec(),
            numbers: numbers
                .filter(|pair| (pair.site as usize) < edge_limit && matches!(pair.bytes, 1 | 2 | 4 | 8))
                .copied()
                .collect(),
            texts: texts
                .filter(|pair| (pair.site as usize) < edge_limit && pair.lengths.iter().all(fits))
                .copied()
                .collect(),
        }
    }
}

/// One input's run in a fresh process.
#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    pub outcome: Outcome,
    pub duration: Duration,
    pub hits: Vec<Hit>,
    /// The end of what it wrote to standard error.
    pub stderr: Vec<u8>,
    /// Where it was at some moments after it had passed a limit.
    pub stacks: Vec<Vec<Frame>>,
    /// Whether a run with [`crate::Scrutiny::Heap`] could show a leak.
    pub may_leak: bool,
    /// Whether all this is of one of the earlier inputs, which ended the process.
    pub has_ended_early: bool,
}

/// What a harness's own mutator made of a batch.
#[derive(Clone, Debug, Default)]
pub struct Mutants {
    pub mutants: Vec<Vec<u8>>,
    /// The calls in which it crashed or passed a limit.
    pub failures: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impossible_hits_are_dropped() {
        let hits = |pairs: &[(u32, u8)]| pairs.iter().map(|&(edge, count)| Hit::new(edge, count)).collect::<Vec<_>>();
        let mut all = Vec::new();
        append_possible(&mut all, &hits(&[(1, 1), (8, 2)]), 10);
        append_possible(&mut all, &hits(&[(2, 1), (2, 3), (3, 0), (10, 1), (1, 1), (4, 1)]), 10);
        assert_eq!(all, hits(&[(1, 1), (8, 2), (2, 1), (4, 1)]));
    }
}
