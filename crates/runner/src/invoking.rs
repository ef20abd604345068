//! Hands a batch's invocations to the target, and takes back what it was seen to look for.

use crate::{Batch, Target, memory::first};
use unmaze_abi::{
    control::Entry,
    invocation::{Invocations, Sought, records},
    turns::StepLog,
};
use unmaze_case::Invocation;

/// The options, values and variables that one run looked for.
pub type Vocabulary = Vec<(Sought, Vec<u8>)>;

/// Writes the invocation of each input: the batch's own if it has any, and else `usual`.
pub(crate) fn send(memory: &mut Invocations, batch: &Batch, usual: &Invocation, target: &Target) {
    let (mut last, mut span) = (Invocation::default(), Entry::default());
    for (index, slot) in memory.spans[..batch.len()].iter_mut().enumerate() {
        let invocation = target.completed(batch.invocation(index).unwrap_or(usual));
        if invocation != last {
            last = invocation;
            let records = last.records();
            span = Entry { offset: span.offset + span.length, length: records.len() as u32 };
            memory.bytes[span.offset as usize..][..records.len()].copy_from_slice(records);
        }
        *slot = span;
    }
    memory.vocabulary_bytes = 0;
}

/// Empties the log, and names the loads that get labels of their own.
pub(crate) fn watch(log: &mut StepLog, watched: &[u32]) {
    (log.count, log.watched_count) = (0, watched.len() as u32);
    log.watched[..watched.len()].copy_from_slice(watched);
}

pub(crate) fn vocabulary(memory: &Invocations) -> Vocabulary {
    let told = records(first(&memory.vocabulary, memory.vocabulary_bytes));
    told.filter_map(|(code, text)| Some((Sought::from_code(code)?, text.to_vec()))).collect()
}
