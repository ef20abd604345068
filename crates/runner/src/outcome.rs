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
    pub is_stack_overflow: bool,
    /// Innermost first. There are none if the program handled the signal itself.
    pub frames: Vec<Frame>,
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
}

/// The results of the first inputs of a batch, at least one.
#[derive(Clone, Debug, Default)]
pub struct Executions {
    /// Each outcome with its nanoseconds, and where its hits and its features are.
    results: Vec<(Outcome, u32, [Range<u32>; 2])>,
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
        let (outcome, nanos, [hits, features]) = &self.results[index];
        Execution {
            outcome,
            duration: Duration::from_nanos((*nanos).into()),
            hits: &self.hits[hits.start as usize..hits.end as usize],
            features: &self.features[features.start as usize..features.end as usize],
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Execution<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(crate) fn read(shared: &Shared, finished: u32, edge_limit: usize, target: &Target) -> Self {
        let results = first(&shared.results, finished);
        let features = first(&shared.features, shared.progress.features).to_vec();
        let mut this = Self { results: Vec::with_capacity(results.len()), hits: Vec::new(), features };
        let mut objects = None;
        let (mut start, mut first_feature) = (0, 0);
        for (&EntryResult { ending, detail, nanos, hits_end, features_end }, entry) in results.iter().zip(0..) {
            let before = this.hits.len() as u32;
            let end = hits_end as usize;
            if let Some(hits) = shared.hits.get(start..end).filter(|hits| hits.len() <= edge_limit) {
                start = end;
                let mut next_edge = 0;
                this.hits.extend(hits.iter().filter(|hit| {
                    let is_possible = hit.count() != 0 && (next_edge..edge_limit).contains(&(hit.edge() as usize));
                    next_edge = if is_possible { hit.edge() as usize + 1 } else { next_edge };
                    is_possible
                }));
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
            this.results.push((outcome, nanos, [before..this.hits.len() as u32, features]));
        }
        this
    }

    /// The result of one input whose hits are lost.
    pub(crate) fn bare(outcome: Outcome) -> Self {
        Self { results: vec![(outcome, 0, [0..0, 0..0])], ..Self::default() }
    }
}

fn read_crash(shared: &Shared, entry: u32, signal: i32, objects: &LoadedObjects) -> Crash {
    let is_this = |crash: &&control::Crash| crash.entry == entry && crash.signal == signal as u32;
    let Some(record) = first(&shared.crashes, shared.progress.crashes).iter().rfind(is_this) else {
        return Crash { signal, ..Crash::default() };
    };
    let addresses = first(&record.frames, record.depth.try_into().unwrap_or(0)).iter().enumerate();
    Crash {
        signal,
        fault_address: record.fault_address,
        is_stack_overflow: signal == libc::SIGSEGV
            && record.fault_address.abs_diff(record.stack_pointer) < STACK_GUARD_BYTES,
        // A return address may belong to the next line, so it is moved back into its call.
        frames: addresses.map(|(depth, &address)| objects.frame(address.wrapping_sub(u64::from(depth > 0)))).collect(),
    }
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
}

/// What a harness's own mutator made of a batch.
#[derive(Clone, Debug, Default)]
pub struct Mutants {
    pub mutants: Vec<Vec<u8>>,
    /// The calls in which it crashed or passed a limit.
    pub failures: usize,
}
