//! The campaign's inputs as the planner has replayed them: what they cover, and which of them take each edge.

use super::lab::{Lab, Run};
use crate::{PlannerError, names::Digest, snapshot::Snapshot};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};
use unmaze_case::Case;
use unmaze_mutate::Random;
use unmaze_program::EdgeIndex;
use unmaze_runner::MAX_INPUT_BYTES;

/// What loading an input costs a worker beside running it.
const OVERHEAD: Duration = Duration::from_micros(200);

pub(super) struct Input {
    pub digest: Digest,
    pub path: PathBuf,
    pub bytes: u32,
    duration: Duration,
    brought_an_edge: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct InputIndex(u32);

/// Some of the inputs that take an edge and end well.
#[derive(Clone, Copy)]
struct Takers {
    first: InputIndex,
    smallest: InputIndex,
    latest: InputIndex,
}

#[derive(Default)]
pub(super) struct Corpus {
    pub snapshot: Snapshot,
    inputs: Vec<Input>,
    by_digest: FxHashMap<Digest, InputIndex>,
    /// An edge that only crashes take has none.
    edges: FxHashMap<EdgeIndex, Option<Takers>>,
    seen: FxHashSet<PathBuf>,
}

/// The visible files of a folder, in the order of their names.
pub(super) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_input = |entry: &fs::DirEntry| {
        !entry.file_name().as_encoded_bytes().starts_with(b".") && entry.file_type().is_ok_and(|kind| kind.is_file())
    };
    let mut files: Vec<_> = entries.filter(is_input).map(|entry| entry.path()).collect();
    files.sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
    files
}

impl Corpus {
    pub fn has(&self, edge: EdgeIndex) -> bool {
        self.edges.contains_key(&edge)
    }

    pub fn edge_count(&self) -> usize {
        self.edges.len()
    }

    pub fn has_seen(&self, path: &Path) -> bool {
        self.seen.contains(path)
    }

    pub fn input(&self, digest: Digest) -> Option<&Input> {
        self.by_digest.get(&digest).map(|&index| self.at(index))
    }

    fn at(&self, index: InputIndex) -> &Input {
        &self.inputs[index.0 as usize]
    }

    pub fn takers(&self, edge: EdgeIndex) -> impl Iterator<Item = &Input> {
        let takers = self.edges.get(&edge).copied().flatten().into_iter();
        takers.flat_map(|it| [it.latest, it.smallest, it.first]).map(|index| self.at(index))
    }

    /// Inputs that together cover all that is covered, or as many of them as run in `time`.
    pub fn sample(&self, mut time: Duration, random: &mut Random) -> Vec<&Input> {
        let mut left: Vec<_> = self.inputs.iter().filter(|input| input.brought_an_edge).collect();
        let mut chosen = Vec::new();
        while !left.is_empty() && !time.is_zero() {
            let input = left.swap_remove(random.below(left.len()));
            time = time.saturating_sub(input.duration + OVERHEAD);
            chosen.push(input);
        }
        chosen
    }

    /// Replays those of the files that are new.
    pub fn take_in(&mut self, files: Vec<PathBuf>, lab: &mut Lab) -> Result<(), PlannerError> {
        for path in files {
            if self.has_seen(&path) {
                continue;
            }
            // The user may have deleted it.
            if let Ok(case) = Case::read(&path, MAX_INPUT_BYTES) {
                let digest = Digest::of_case(&case);
                if !self.snapshot.has_input(digest)
                    && let Some(run) = lab.run(&case)?
                {
                    let (bytes, duration) = (case.bytes.len() as u32, run.duration);
                    self.add(Input { digest, path: path.clone(), bytes, duration, brought_an_edge: false }, &run, lab);
                }
            }
            self.seen.insert(path);
        }
        Ok(())
    }

    fn add(&mut self, mut input: Input, run: &Run, lab: &Lab) {
        self.snapshot.add_input(input.digest);
        let index = InputIndex(self.inputs.len() as u32);
        for &edge in &run.edges {
            let slot = self.edges.entry(edge).or_insert_with(|| {
                lab.name(edge).map(|name| self.snapshot.add(name));
                None
            });
            match slot {
                _ if run.has_crashed => {}
                Some(takers) => {
                    takers.latest = index;
                    if input.bytes < self.inputs[takers.smallest.0 as usize].bytes {
                        takers.smallest = index;
                    }
                }
                None => {
                    (*slot, input.brought_an_edge) =
                        (Some(Takers { first: index, smallest: index, latest: index }), true)
                }
            }
        }
        if !run.has_crashed {
            self.by_digest.insert(input.digest, index);
            self.inputs.push(input);
        }
    }
}
