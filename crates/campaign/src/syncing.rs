//! `--sync`: brings what other fuzzers under OUT have found to the inbox. They read our `queue/` themselves.

use crate::{Config, DEFAULT_MAX_LENGTH, Delivery, Hold, Technique, worker::Worker};
use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use unmaze_case::Case;
use unmaze_engine::Peers;

/// Their folders are listed this often, or after this many times as long as that takes.
const LEAST_PERIOD: Duration = Duration::from_millis(500);
const REST_FACTOR: u32 = 50;
const FILES_AT_ONCE: usize = 64;

pub(crate) struct Syncing {
    peers: Peers,
    /// Their files that have not been read.
    waiting: VecDeque<PathBuf>,
    is_due: Instant,
    _hold: Hold,
}

impl Syncing {
    /// One worker looks for all.
    pub fn new(config: &Config, worker: usize) -> Option<Box<Self>> {
        (config.sync && worker == 0).then(|| {
            let (peers, _hold) = (Peers::new(&config.out), config.inbox.hold());
            Box::new(Self { peers, waiting: VecDeque::new(), is_due: Instant::now(), _hold })
        })
    }
}

impl Worker<'_> {
    pub fn look_at_peers(&mut self) {
        let Some(mut syncing) = self.syncing.take() else { return };
        let (inbox, now) = (&self.campaign.config.inbox, Instant::now());
        if now >= syncing.is_due && syncing.waiting.is_empty() {
            let known = syncing.peers.count();
            syncing.waiting = syncing.peers.look().into();
            syncing.is_due = now + LEAST_PERIOD.max(now.elapsed() * REST_FACTOR);
            self.tally.part(Technique::Sync.name()).add("peers_met", syncing.peers.count() - known);
        }
        // A long queue of theirs stays on the disk, and leaves the inbox to others.
        for _ in 0..if inbox.is_empty() { FILES_AT_ONCE } else { 0 } {
            let Some(path) = syncing.waiting.pop_front() else { break };
            let delivery = self.read_foreign(Technique::Sync, &path).map(|case| Delivery::new(Technique::Sync, case));
            if delivery.is_some_and(|delivery| inbox.deliver(delivery).is_err()) {
                syncing.waiting.push_front(path);
                break;
            }
        }
        self.syncing = Some(syncing);
    }

    /// Reads another fuzzer's file under the limits of a seed. One that is too large or gone is counted.
    pub fn read_foreign(&mut self, source: Technique, path: &Path) -> Option<Case> {
        let max_length = self.campaign.config.max_length;
        let read = unmaze_case::read_at_most(path, max_length.max(DEFAULT_MAX_LENGTH));
        let mut bytes = read.inspect_err(|_| self.tally.part(source.name()).add("files_skipped", 1)).ok()?;
        bytes.truncate(max_length);
        Some(Case { bytes, ..Case::default() })
    }
}
