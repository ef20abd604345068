//! The one door by which inputs from outside reach admission while a campaign runs.

use crate::{Technique, campaign::lock};
use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};
use unmaze_case::Case;
use unmaze_store::InputId;

/// The inbox is full at this many bytes, counting this much more for each input.
const MAX_BYTES: usize = 64 << 20;
const OVERHEAD_BYTES: usize = 1 << 10;

/// Hears that an input has run, with its number if it was admitted. It is called on a worker's thread, so it must not
/// wait. If the campaign ends first, it is never called.
pub type Receipt = Box<dyn FnOnce(Option<InputId>) + Send>;

/// An input that is proposed from outside. Like a seed, it is cut to the campaign's longest length.
pub struct Delivery {
    pub case: Case,
    /// What it is counted for, and named after.
    pub source: Technique,
    pub receipt: Option<Receipt>,
}

impl Delivery {
    pub fn new(source: Technique, case: Case) -> Self {
        Self { case, source, receipt: None }
    }

    fn weight(&self) -> usize {
        self.case.bytes.len() + OVERHEAD_BYTES
    }
}

#[derive(Default)]
struct Contents {
    waiting: Mutex<VecDeque<Delivery>>,
    /// The weight of those. It changes under their lock, and is read without it.
    bytes: AtomicUsize,
    holds: AtomicUsize,
}

/// Its clones are one inbox. Any thread may deliver, and any worker may take.
#[derive(Clone, Default)]
pub struct Inbox(Arc<Contents>);

/// While one lives, a campaign that has nothing left to try waits, and does not end.
pub struct Hold(Inbox);

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.0.holds.fetch_sub(1, SeqCst);
    }
}

impl Inbox {
    /// Never waits. A full inbox hands the delivery back.
    pub fn deliver(&self, delivery: Delivery) -> Result<(), Delivery> {
        let mut waiting = lock(&self.0.waiting);
        if self.is_full() {
            return Err(delivery);
        }
        self.0.bytes.fetch_add(delivery.weight(), SeqCst);
        waiting.push_back(delivery);
        Ok(())
    }

    pub fn hold(&self) -> Hold {
        self.0.holds.fetch_add(1, SeqCst);
        Hold(self.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.0.bytes.load(SeqCst) == 0
    }

    pub fn is_full(&self) -> bool {
        self.0.bytes.load(SeqCst) >= MAX_BYTES
    }

    pub(crate) fn expects_more(&self) -> bool {
        self.0.holds.load(SeqCst) > 0 || !self.is_empty()
    }

    /// Up to `most` of the oldest, all from one source.
    pub(crate) fn take(&self, most: usize) -> Vec<Delivery> {
        let mut waiting = lock(&self.0.waiting);
        let count = waiting.iter().take(most).take_while(|it| it.source == waiting[0].source).count();
        let taken: Vec<_> = waiting.drain(..count).collect();
        self.0.bytes.fetch_sub(taken.iter().map(Delivery::weight).sum(), SeqCst);
        taken
    }

    /// Returns what was taken and not run to the front, full or not.
    pub(crate) fn put_back(&self, deliveries: Vec<Delivery>) {
        let mut waiting = lock(&self.0.waiting);
        self.0.bytes.fetch_add(deliveries.iter().map(Delivery::weight).sum(), SeqCst);
        deliveries.into_iter().rev().for_each(|delivery| waiting.push_front(delivery));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delivery(source: Technique, length: usize) -> Delivery {
        Delivery::new(source, Case { bytes: vec![0; length], ..Case::default() })
    }

    fn lengths(deliveries: &[Delivery]) -> Vec<usize> {
        deliveries.iter().map(|it| it.case.bytes.len()).collect()
    }

    #[test]
    fn deliveries_keep_their_order_and_a_batch_has_one_source() {
        let inbox = Inbox::default();
        for (source, length) in [(Technique::Sync, 1), (Technique::Sync, 2), (Technique::Seed, 3)] {
            assert!(inbox.deliver(delivery(source, length)).is_ok());
        }
        let taken = inbox.take(8);
        assert_eq!(lengths(&taken), [1, 2]);
        inbox.put_back(taken);
        assert_eq!([1, 8, 8, 8].map(|most| lengths(&inbox.take(most))), [vec![1], vec![2], vec![3], vec![]]);
        assert!(!inbox.expects_more());
    }

    #[test]
    fn a_full_inbox_refuses_and_a_held_one_expects_more() {
        let inbox = Inbox::default();
        assert!(inbox.deliver(delivery(Technique::Sync, MAX_BYTES)).is_ok());
        assert!(inbox.deliver(delivery(Technique::Sync, 0)).is_err());
        let (hold, _) = (inbox.hold(), inbox.take(1));
        assert!(inbox.is_empty() && inbox.expects_more());
        drop(hold);
        assert!(!inbox.expects_more());
    }
}
