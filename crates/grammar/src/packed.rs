//! Finds the keywords that a program keeps in one string, with nothing between them.
//!
//! A scanner that hashes its words never compares a wrong one with a right one, so no trace can complete them. But a
//! keyword takes an edge that no misspelling of it does.

use crate::{Source, Stopped, Subject};
use rustc_hash::FxHashSet;
use std::ops::RangeInclusive;

/// Longer than an alphabet.
const LEAST_RUN: usize = 48;
const MOST_BYTES: usize = 2048;
const LENGTHS: RangeInclusive<usize> = 2..=17;
const STARTS_PER_STEP: usize = 8;
/// Few keywords are longer, so longer pieces are tried only where one has an underscore.
const USUAL_LENGTH: usize = 13;
/// It gives up on a string after this many starts with no keyword.
const PATIENCE: usize = 64;

#[derive(Default)]
pub struct Unpacker {
    runs: Vec<Vec<u8>>,
    /// In the last of the runs.
    next_start: usize,
    last_find: usize,
    /// The edges that misspellings have taken.
    ordinary: FxHashSet<u32>,
}

impl Unpacker {
    /// Looks in read-only data for long runs of letters of one case.
    pub fn search(&mut self, data: &[u8]) {
        for is_letter in [u8::is_ascii_uppercase, u8::is_ascii_lowercase] {
            let is_varied = |run: &&[u8]| run.windows(2).filter(|pair| pair[0] == pair[1]).count() * 4 < run.len();
            let runs = data.split(|byte| !is_letter(byte) && *byte != b'_').filter(|run| run.len() >= LEAST_RUN);
            for run in runs.filter(is_varied) {
                let room = MOST_BYTES.saturating_sub(self.runs.iter().map(Vec::len).sum());
                if room >= LEAST_RUN && !self.runs.iter().any(|known| run.starts_with(known)) {
                    self.runs.insert(0, run[..run.len().min(room)].into());
                }
            }
        }
    }

    pub fn has_work(&self) -> bool {
        !self.runs.is_empty()
    }

    /// Tries some pieces after `prefix`, where a word can stand, and returns the keywords among them.
    pub fn step(&mut self, subject: &mut dyn Subject, source: Source, prefix: &[u8]) -> Result<Vec<Vec<u8>>, Stopped> {
        let Some(run) = self.runs.last() else { return Ok(Vec::new()) };
        let starts = self.next_start..self.next_start + STARTS_PER_STEP;
        let pieces = starts.clone().flat_map(|start| LENGTHS.filter_map(move |length| run.get(start..start + length)));
        let words: Vec<_> = pieces.filter(|piece| piece.len() <= USUAL_LENGTH || piece.contains(&b'_')).collect();
        let inputs: Vec<_> = words.iter().map(|word| [prefix, word, b" "].concat()).collect();

        let mut unusual = Vec::new();
        subject.run(source, &inputs.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut |index, run| {
            let edges: Vec<_> =
                run.hits.iter().map(|hit| hit.edge()).filter(|it| !self.ordinary.contains(it)).collect();
            unusual.extend((!edges.is_empty()).then_some((index, edges)));
        })?;
        let misspell = |(index, _): &(usize, _)| {
            let (word, input) = (words[*index], &inputs[*index]);
            [word.len() / 2, word.len().saturating_sub(2).max(1)].map(|place| {
                let mut input = input.clone();
                let letter = &mut input[prefix.len() + place];
                *letter = *letter & 0x20 | if letter.eq_ignore_ascii_case(&b'q') { b'Z' } else { b'Q' };
                input
            })
        };
        let misspelt: Vec<_> = unusual.iter().flat_map(misspell).collect();
        subject.run(source, &misspelt.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut |_, run| {
            self.ordinary.extend(run.hits.iter().map(|hit| hit.edge()));
        })?;
        unusual.retain(|(_, edges)| edges.iter().any(|edge| !self.ordinary.contains(edge)));
        let keywords: Vec<_> = unusual.iter().map(|(index, _)| words[*index].to_vec()).collect();

        self.next_start = starts.end;
        self.last_find = if keywords.is_empty() { self.last_find } else { starts.end };
        if starts.end >= run.len().min(self.last_find + PATIENCE) {
            self.runs.pop();
            (self.next_start, self.last_find) = (0, 0);
        }
        Ok(keywords)
    }
}
