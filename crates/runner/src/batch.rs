//! Inputs that go to the target together.

use unmaze_abi::control::{Entry, MAX_BATCH_BYTES, MAX_BATCH_INPUTS};

/// The host's own copy of the inputs, which the target cannot overwrite.
#[derive(Clone, Default)]
pub struct Batch {
    pub(crate) entries: Vec<Entry>,
    pub(crate) bytes: Vec<u8>,
}

impl Batch {
    pub const MAX_INPUTS: usize = MAX_BATCH_INPUTS;

    pub fn clear(&mut self) {
        self.entries.clear();
        self.bytes.clear();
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
