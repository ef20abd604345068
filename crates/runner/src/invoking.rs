//! Hands a batch's invocations to the target, and takes back what it was seen to look for.

use crate::{Batch, memory::first};
use unmaze_abi::{
    control::Entry,
    invocation::{Invocations, Sought, records},
};
use unmaze_case::Invocation;

/// The options, values and variables that one run looked for.
pub type Vocabulary = Vec<(Sought, Vec<u8>)>;

/// Writes the invocation of each input: the batch's own if it has any, and else `usual`.
pub(crate) fn send(memory: &mut Invocations, batch: &Batch, usual: &Invocation) {
    let (mut last, mut span) = (&[][..], Entry::default());
    for (index, slot) in memory.spans[..batch.len()].iter_mut().enumerate() {
        let records = batch.invocation(index).unwrap_or(usual).records();
        if records != last {
            (last, span) = (records, Entry { offset: span.offset + span.length, length: records.len() as u32 });
            memory.bytes[span.offset as usize..][..records.len()].copy_from_slice(records);
        }
        *slot = span;
    }
    memory.vocabulary_bytes = 0;
}

pub(crate) fn vocabulary(memory: &Invocations) -> Vocabulary {
    let told = records(first(&memory.vocabulary, memory.vocabulary_bytes));
    told.filter_map(|(code, text)| Some((Sought::from_code(code)?, text.to_vec()))).collect()
}
