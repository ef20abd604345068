//! Inputs that go to the target together.

use std::ops::Range;
use unmaze_abi::control::{Entry, MAX_BATCH_BYTES, MAX_BATCH_INPUTS};
use unmaze_case::Invocation;

/// The host's own copy of the inputs, which the target cannot overwrite.
#[derive(Clone, Default)]
pub struct Batch {
    pub(crate) entries: Vec<Entry>,
    pub(crate) bytes: Vec<u8>,
    /// Those of the first inputs.
    pub(crate) invocations: Vec<Invocation>,
}

impl Batch {
    pub const MAX_INPUTS: usize = MAX_BATCH_INPUTS;

    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes.clear();
        self.invocations.clear();
    }

    /// Adds an input, unless the batch has no room for it.
    #[inline]
    pub fn push(&mut self, input: &[u8]) -> bool {
        let fits = self.entries.len() < MAX_BATCH_INPUTS && self.bytes.len() + input.len() <= MAX_BATCH_BYTES;
        if fits {
            self.entries.push(Entry { offset: self.bytes.len() as u32, length: input.len() as u32 });
            self.bytes.extend_from_slice(input);
        }
        fits
    }

    /// Adds an input with space after it, so that it has `room` bytes to grow in.
    pub(crate) fn push_with_room(&mut self, input: &[u8], room: usize) -> bool {
        let end = self.bytes.len() + room.max(input.len()).max(1);
        let fits = end <= MAX_BATCH_BYTES && self.push(input);
        if fits {
            self.bytes.resize(end, 0);
        }
        fits
    }

    /// Gives some inputs an invocation. Call it in the order of the inputs, on a runner whose own is plain.
    #[inline]
    pub fn invoke(&mut self, inputs: Range<usize>, invocation: &Invocation) {
        if !invocation.is_plain() {
            self.invocations.resize(inputs.start, Invocation::default());
            self.invocations.resize(inputs.end, invocation.clone());
        }
    }

    /// `None` for an input that runs with the runner's invocation.
    pub fn invocation(&self, index: usize) -> Option<&Invocation> {
        self.invocations.get(index)
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The bytes of all the inputs.
    pub fn total_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn get(&self, index: usize) -> &[u8] {
        let Entry { offset, length } = self.entries[index];
        &self.bytes[offset as usize..][..length as usize]
    }
}
