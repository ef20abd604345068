//! A slice of trimming: finds a shorter copy of one entry, which is faster to run and to mutate well.
//!
//! The file in `queue/` stays as it was admitted.

use crate::{Technique, error::Halt, worker::Worker};
use unmaze_abi::control::Hit;
use unmaze_mutate::trim;

/// The runs for an entry with a new edge, and for any other.
const RUNS: usize = 64;
const RUNS_IF_LESSER: usize = 24;
const SHORT_ENOUGH: usize = 8;

impl Worker<'_> {
    pub fn trim(&mut self) -> Result<(), Halt> {
        let entry = self.to_trim.pop().map(|index| self.entries[index.0 as usize].clone());
        let Some(entry) = entry.filter(|entry| entry.bytes.len() > SHORT_ENOUGH) else { return Ok(()) };
        let coverage = &self.campaign.coverage;
        let Some(own_hits) = self.hits_of(&entry)? else { return Ok(()) };
        let has = |hits: &[Hit], wanted: &Hit| {
            let found = hits.binary_search_by_key(&wanted.edge(), |hit| hit.edge());
            found.is_ok_and(|index| hits[index].bucket() == wanted.bucket())
        };
        let is_needed = |hit: &&Hit| has(&own_hits, hit) && !coverage.is_masked(hit.edge());
        let needed: Vec<&Hit> = entry.novelty.hits.iter().filter(is_needed).collect();
        if needed.is_empty() {
            return Ok(());
        }
        let runs = if entry.novelty.edges > 0 { RUNS } else { RUNS_IF_LESSER };
        let trimmed = trim(&entry.bytes, entry.focus.unwrap_or(0), runs, |variants| {
            self.judge(Technique::Trim, &entry, variants, |hits| needed.iter().all(|hit| has(hits, hit)))
        })?;
        if trimmed.bytes.len() < entry.bytes.len() {
            self.tally.events.add("trimmed_bytes", entry.bytes.len() - trimmed.bytes.len());
            entry.trimmed.get_or_init(|| trimmed);
            self.share_trimmed(&entry);
        }
        Ok(())
    }
}
