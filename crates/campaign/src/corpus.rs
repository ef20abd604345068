//! The admitted inputs, and the work that is done once for each.

use crate::Technique;
use std::{
    collections::{BTreeSet, BinaryHeap},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};
use unmaze_abi::control::Hit;
use unmaze_case::Invocation;
use unmaze_mutate::{Hints, Layout, Parent, Patch, Trimmed};
use unmaze_search::{CoverageLog, EntryIndex, Favourites, Novelty, Standing};
use unmaze_store::InputId;

/// The gain of an input that has only new hit counts. One with a new edge has 1.
const BUCKET_GAIN: f64 = 0.15;

/// An admitted input.
pub(crate) struct Entry {
    pub index: EntryIndex,
    pub id: InputId,
    pub bytes: Box<[u8]>,
    pub invocation: Invocation,
    pub technique: Technique,
    /// The worker that admitted it, and its parent unless it was only loaded.
    pub admitted_by: usize,
    pub made_from: Option<EntryIndex>,
    /// How many ancestors it has.
    pub depth: u32,
    /// Where it first differs from its parent.
    pub focus: Option<usize>,
    pub duration: Duration,
    /// What it was admitted for.
    pub novelty: Novelty,
    pub standing: Arc<Standing>,
    /// A shorter copy that has all of `novelty`.
    pub trimmed: OnceLock<Trimmed>,
    /// What it compares, once it has been probed. Until then its parent's hints serve.
    pub hints: OnceLock<Arc<Hints>>,
    pub inherited_hints: Arc<Hints>,
    /// Its sizes, once it has been studied. Until then what is left of its parent's serves.
    pub layout: OnceLock<Layout>,
    pub inherited_layout: Layout,
    /// What a solver changed to make it.
    pub patch: Option<Patch>,
    pub is_traced: AtomicBool,
    pub is_probed: AtomicBool,
    pub provenance: crate::sharing::Provenance,
}

impl Entry {
    /// What its admission is worth to the schedulers.
    pub fn gain(&self) -> f64 {
        if self.novelty.edges > 0 { 1.0 } else { BUCKET_GAIN }
    }

    /// Whether the caller is the first to want its trace.
    pub fn claim_trace(&self) -> bool {
        !self.is_traced.swap(true, Ordering::Relaxed)
    }

    /// Whether the caller is the first to want its comparisons.
    pub fn claim_probe(&self) -> bool {
        !self.is_probed.swap(true, Ordering::Relaxed)
    }

    pub fn hints(&self) -> &Arc<Hints> {
        self.hints.get().unwrap_or(&self.inherited_hints)
    }

    pub fn layout(&self) -> &Layout {
        self.layout.get().unwrap_or(&self.inherited_layout)
    }

    /// It or its trimmed copy, to be mutated. `anywhere` gives a focus below a limit, if it has none.
    pub fn as_parent(&self, is_trimmed: bool, anywhere: impl FnOnce(usize) -> usize) -> Parent<'_> {
        let whole =
            Parent { layout: self.layout(), patch: self.patch.as_ref(), ..Parent::new(&self.bytes, 0, self.hints()) };
        let (parent, focus) = match self.trimmed.get().filter(|_| is_trimmed) {
            Some(trimmed) => (Parent::new(&trimmed.bytes, 0, self.hints()), self.focus.and(Some(trimmed.focus))),
            None => (whole, self.focus),
        };
        Parent { focus: focus.unwrap_or_else(|| anywhere(parent.bytes.len() + 1)), ..parent }
    }
}

/// Where a candidate came from.
#[derive(Clone)]
pub(crate) struct Origin {
    pub technique: Technique,
    pub parent: Option<Arc<Entry>>,
    /// Its number, if an earlier run of the campaign has stored it.
    pub stored_as: Option<InputId>,
    /// Where it first differs from what it was made of, if that is not the parent's `bytes`.
    pub focus: Option<usize>,
    /// If another rank has admitted and examined it, the rank that does the work on it.
    pub arrival: Option<unmaze_cluster::Rank>,
}

impl Origin {
    pub fn new(technique: Technique, parent: Option<&Arc<Entry>>) -> Self {
        Self { technique, parent: parent.cloned(), stored_as: None, focus: None, arrival: None }
    }
}

pub(crate) fn first_difference(one: &[u8], other: &[u8]) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

/// A run that ended well, with all its hits in the order of their edges.
#[derive(Clone)]
pub(crate) struct Observation {
    pub hits: Vec<Hit>,
    pub duration: Duration,
    /// Under LeakSanitizer, how many more heap blocks it allocated than it freed.
    pub kept_blocks: u32,
}

/// Entries that wait for some work. Those with a new edge go first, and among them the newest.
#[derive(Default)]
pub(crate) struct Backlog(BinaryHeap<(bool, EntryIndex)>);

impl Backlog {
    pub fn push(&mut self, entry: &Entry) {
        self.0.push((entry.novelty.edges > 0, entry.index));
    }

    pub fn peek(&self) -> Option<EntryIndex> {
        self.0.peek().map(|&(_, index)| index)
    }

    pub fn pop(&mut self) -> Option<EntryIndex> {
        self.0.pop().map(|(_, index)| index)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// All that the admission lock guards.
#[derive(Default)]
pub(crate) struct Corpus {
    pub entries: Vec<Arc<Entry>>,
    pub next_id: InputId,
    pub depth: u32,
    pub log: CoverageLog,
    /// The edges that have been masked at some time.
    pub varied: BTreeSet<u32>,
    pub favourites: Favourites,
    /// The dictionary that was mined from comparisons.
    pub tokens: Vec<Vec<u8>>,
    /// The entries in which sizes have been found, in that order.
    pub laid_out: Vec<EntryIndex>,
}
