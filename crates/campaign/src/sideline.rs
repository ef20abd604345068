//! What a campaign shares with a planner beside it: cores, tokens, and whether it has anything to do.

use crate::{campaign::lock, error::Halt, worker::Worker};
use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

const REST: Duration = Duration::from_millis(5);

#[derive(Default)]
struct Shared {
    borrowed_cores: AtomicUsize,
    /// One more than the size of the corpus, once the search has begun.
    admitted: AtomicUsize,
    was_idle: AtomicBool,
    has_tokens: AtomicBool,
    tokens: Mutex<Vec<Vec<u8>>>,
}

/// Its clones are one sideline.
#[derive(Clone, Default)]
pub struct Sideline {
    /// Whether inputs may come with arguments, so that the program need not read its input without any.
    pub chooses_arguments: bool,
    shared: Arc<Shared>,
}

impl Sideline {
    /// From now on, this many workers only run what is delivered.
    pub fn borrow_cores(&self, count: usize) {
        self.shared.borrowed_cores.store(count, SeqCst);
    }

    /// The size of the corpus. None until the search has begun.
    pub fn admitted(&self) -> Option<usize> {
        self.shared.admitted.load(SeqCst).checked_sub(1)
    }

    /// Whether no worker had anything to try, at some time since the last call.
    pub fn take_idleness(&self) -> bool {
        self.shared.was_idle.swap(false, SeqCst)
    }

    pub(crate) fn note_idleness(&self) {
        self.shared.was_idle.store(true, SeqCst);
    }

    /// Adds to the dictionary of all workers.
    pub fn add_token(&self, token: Vec<u8>) {
        lock(&self.shared.tokens).push(token);
        self.shared.has_tokens.store(true, SeqCst);
    }
}

impl Worker<'_> {
    /// Tells whether the worker has spent a moment with its core lent.
    pub fn lends_its_core(&mut self) -> Result<bool, Halt> {
        let campaign = self.campaign;
        let shared = &campaign.config.sideline.shared;
        if shared.admitted.load(SeqCst) <= self.entries.len() {
            shared.admitted.fetch_max(self.entries.len() + 1, SeqCst);
        }
        if shared.has_tokens.load(SeqCst) && shared.has_tokens.swap(false, SeqCst) {
            campaign.change(|corpus| corpus.tokens.append(&mut lock(&shared.tokens)));
        }
        let is_lent = self.number + shared.borrowed_cores.load(SeqCst) >= campaign.config.jobs;
        if is_lent && !self.take_deliveries(true)? {
            self.in_phase(None, |_| thread::sleep(REST));
        }
        Ok(is_lent)
    }
}
