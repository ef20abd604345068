//! The latest inputs that a harness's long-lived processes have run, for a crash that needs them.

use crate::Batch;
use std::{collections::VecDeque, ops::Range};

const MOST_BYTES: usize = 16 << 20;
/// More than one process ever runs.
const MOST_INPUTS: usize = 1 << 18;

/// Inputs are numbered in the order in which they ran, and the oldest are forgotten.
#[derive(Default)]
pub(crate) struct History {
    bytes: VecDeque<u8>,
    lengths: VecDeque<u32>,
    next_number: u64,
    /// If processes must not outlive their history: the bytes that the present one has had, at most.
    since_recycling: Option<usize>,
}

impl History {
    /// Adds the first `count` inputs of a batch.
    pub fn push(&mut self, batch: &Batch, count: usize) {
        let entries = &batch.entries[..count];
        let bytes = &batch.bytes[..entries.last().map_or(0, |last| (last.offset + last.length) as usize)];
        let (mut inputs_gone, mut bytes_gone) = (0, 0);
        for &length in &self.lengths {
            let (inputs, total) = (self.lengths.len() + count, self.bytes.len() + bytes.len());
            if inputs - inputs_gone <= MOST_INPUTS && total - bytes_gone <= MOST_BYTES {
                break;
            }
            (inputs_gone, bytes_gone) = (inputs_gone + 1, bytes_gone + length as usize);
        }
        self.lengths.drain(..inputs_gone);
        self.bytes.drain(..bytes_gone);
        self.lengths.extend(entries.iter().map(|entry| entry.length));
        self.bytes.extend(bytes);
        self.next_number += count as u64;
        self.since_recycling.iter_mut().for_each(|since| *since += bytes.len());
    }

    pub fn next_number(&self) -> u64 {
        self.next_number
    }

    /// Those of the inputs with these numbers that are still known.
    pub fn get(&mut self, numbers: Range<u64>) -> Vec<Vec<u8>> {
        let (first, mut rest) = (self.next_number - self.lengths.len() as u64, &*self.bytes.make_contiguous());
        let inputs = self.lengths.iter().map_while(|&length| rest.split_off(..length as usize));
        inputs.zip(first..).filter(|(_, number)| numbers.contains(number)).map(|(input, _)| input.to_vec()).collect()
    }

    pub fn keep_whole(&mut self) {
        self.since_recycling.get_or_insert(MOST_BYTES);
    }

    /// Whether the process must be replaced now for its history to stay whole.
    pub fn calls_for_new_process(&mut self) -> bool {
        self.since_recycling.as_mut().filter(|since| **since >= MOST_BYTES / 2).map(std::mem::take).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_inputs_go_and_the_others_keep_their_numbers() {
        let (mut history, mut batch) = (History::default(), Batch::default());
        for round in 0..6 {
            batch.clear();
            [&vec![round; MOST_BYTES / 4][..], &[], &[round], b"never run"].iter().for_each(|it| _ = batch.push(it));
            history.push(&batch, 3);
        }
        assert_eq!(history.get(16..18), [vec![], vec![5]]);
        assert_eq!(history.get(0..9), [vec![], vec![2]]);
        assert!(history.bytes.len() <= MOST_BYTES && !history.calls_for_new_process());
        history.keep_whole();
        assert!(history.calls_for_new_process() && !history.calls_for_new_process());
    }
}
