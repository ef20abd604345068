//! A slow input travels with what its finder's runs showed, so that not every rank spends that time again.
//!
//! Rank 0, whose folder is the campaign's, runs every input all the same.

use super::Name;
use crate::{
    campaign::{Campaign, lock},
    corpus::{Entry, Observation},
};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};
use std::{hash::BuildHasher, sync::Mutex, time::Duration};
use unmaze_abi::control::Hit;
use unmaze_program::EdgeIndex;

/// A quicker input costs less to run than its hits cost to send and to keep.
const SLOW: Duration = Duration::from_micros(100);
const MOST_HITS: usize = 1 << 14;

#[derive(Serialize, Deserialize)]
pub(super) struct Voucher {
    /// See [`Campaign::numbering`].
    numbering: u64,
    /// From each hit to the next. Small numbers are short on the wire.
    steps: Vec<u32>,
    duration: Duration,
}

impl Voucher {
    fn new(numbering: u64, run: &Observation) -> Self {
        let steps = run.hits.iter().scan(0, |last, hit| Some(hit.0.wrapping_sub(std::mem::replace(last, hit.0))));
        Self { numbering, steps: steps.collect(), duration: run.duration }
    }

    pub fn holds_for(&self, campaign: &Campaign) -> bool {
        self.numbering == campaign.numbering()
    }

    pub fn observation(&self) -> Observation {
        let hits = self.steps.iter().scan(0u32, |last, &step| {
            *last = last.wrapping_add(step);
            Some(Hit(*last))
        });
        Observation { hits: hits.collect(), duration: self.duration, kept_blocks: 0 }
    }
}

/// Those of the inputs that have been admitted here and not yet sent.
#[derive(Default)]
pub(super) struct Vouchers(Mutex<FxHashMap<Name, Voucher>>);

impl Vouchers {
    pub fn take(&self, entry: &Entry) -> Option<Voucher> {
        lock(&self.0).remove(&entry.provenance.name)
    }
}

impl Entry {
    /// Whether one worker's running it should spare the others.
    pub fn is_slow(&self) -> bool {
        self.duration >= SLOW
    }
}

impl Campaign {
    /// Differs between ranks that have opened libraries in another order, and so mean other edges by the same numbers.
    fn numbering(&self) -> u64 {
        let function_at = |edge| self.program.edge(EdgeIndex(edge)).map(|edge| edge.function.record().stable_id);
        let modules = self.target.modules().into_iter().map(|it| (it.first_edge, it.edges, function_at(it.first_edge)));
        FxBuildHasher.hash_one(modules.collect::<Vec<_>>())
    }

    /// Keeps the run that has just admitted an entry, if other ranks can use it.
    pub fn vouch_for(&self, entry: &Entry, run: &Observation) {
        let is_useful = entry.is_slow() && !entry.provenance.is_import && run.hits.len() <= MOST_HITS;
        if let Some(post) = self.sharing.among_ranks().filter(|_| is_useful) {
            let voucher = Voucher::new(self.numbering(), run);
            lock(&post.vouchers.0).insert(entry.provenance.name, voucher);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::notes::encode, *};

    #[test]
    fn a_run_arrives_whole_in_about_two_bytes_a_hit() {
        let hits: Vec<_> = (0..1000).map(|step| Hit::new(900_000 + 7 * step, 255 - step as u8 % 200)).collect();
        let run = Observation { hits, duration: Duration::from_millis(3), kept_blocks: 0 };
        let sent = encode(&Voucher::new(1, &run));
        let arrived = postcard::from_bytes::<Voucher>(&sent).unwrap().observation();
        assert_eq!((arrived.hits, arrived.duration), (run.hits, run.duration));
        assert!(sent.len() < 2100, "{}", sent.len());
    }
}
