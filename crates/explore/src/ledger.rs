//! Who holds which states. Every input is in one of them, or in a report.

use crate::{search::Lead, tally::Report};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    sync::{
        Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use unmaze_executor::{Cut, persist::Digest};

const MAX_LENT_STATES: usize = 256;

/// A state as the ledger knows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Root {
    /// `None` for the program's start, and for a state that is only counted because nothing will be resumed.
    pub digest: Option<Digest>,
    pub lead: Lead,
    /// What to say of it, if no solver has said whether it exists.
    pub doubt: Option<Box<Cut>>,
}

/// Replaces a worker's lease.
pub struct Commit {
    pub kept: Vec<Root>,
    pub offered: Vec<Root>,
    pub report: Report,
}

/// The states that are left, and the reports since the last snapshot.
pub struct Snapshot {
    pub roots: Vec<Root>,
    pub reports: Vec<Report>,
    /// Whether all workers have left, and all that was lent is back.
    pub is_last: bool,
}

struct Books {
    open: Vec<Root>,
    leases: Vec<Vec<Root>>,
    /// What other ranks hold, by the number of the lease.
    lent: BTreeMap<u64, Vec<Root>>,
    reports: Vec<Report>,
    /// The workers that have not left, and those of them that wait for states.
    present: usize,
    idle: usize,
}

impl Books {
    fn is_closed(&self) -> bool {
        self.present == 0 && self.lent.is_empty()
    }
}

pub struct Ledger {
    books: Mutex<Books>,
    for_workers: Condvar,
    for_supervisor: Condvar,
    is_wanting: AtomicBool,
}

impl Ledger {
    pub fn new(open: Vec<Root>, workers: usize) -> Self {
        let (leases, lent) = (vec![Vec::new(); workers], BTreeMap::new());
        let books = Books { open, leases, lent, reports: Vec::new(), present: workers, idle: 0 };
        Self {
            books: Mutex::new(books),
            for_workers: Condvar::new(),
            for_supervisor: Condvar::new(),
            is_wanting: false.into(),
        }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a worker waits for states.
    #[inline]
    pub fn is_wanting(&self) -> bool {
        self.is_wanting.load(Relaxed)
    }

    pub fn commit(&self, worker: usize, commit: Commit) {
        let mut books = self.books();
        books.leases[worker] = commit.kept;
        books.reports.push(commit.report);
        if !commit.offered.is_empty() {
            books.open.extend(commit.offered);
            self.is_wanting.store(false, Relaxed);
            self.for_workers.notify_all();
        }
        self.for_supervisor.notify_one();
    }

    /// Adds states to the lease of a worker that has none to run, and returns them. `None` if no more will come.
    pub fn lease(&self, worker: usize) -> Option<Vec<Root>> {
        let mut books = self.books();
        books.idle += 1;
        while books.open.is_empty() && (books.idle < books.present || !books.lent.is_empty()) {
            self.is_wanting.store(true, Relaxed);
            books = self.for_workers.wait(books).unwrap_or_else(PoisonError::into_inner);
        }
        if books.open.is_empty() {
            // It stays idle until it leaves, so the others see that nothing will come.
            self.for_workers.notify_all();
            return None;
        }
        let rest = books.open.len() - books.open.len().div_ceil(books.present);
        let taken = books.open.split_off(rest);
        books.idle -= 1;
        books.leases[worker].extend(taken.iter().cloned());
        self.is_wanting.store(books.idle > 0 && rest == 0, Relaxed);
        Some(taken)
    }

    /// Lends a share of the open states to one of so many `hungry` ranks. If there are none, workers will offer some.
    /// Doubts are not lent, since settling one may take far longer than a lease.
    pub fn lend(&self, number: u64, hungry: usize) -> Option<Vec<Root>> {
        let mut books = self.books();
        let share = books.open.len().div_ceil(books.present + hungry).min(MAX_LENT_STATES);
        let can_travel = |root: &mut Root| root.digest.is_some() && root.doubt.is_none();
        let roots: Vec<Root> = books.open.extract_if(.., can_travel).take(share).collect();
        if roots.is_empty() {
            self.is_wanting.store(true, Relaxed);
            return None;
        }
        books.lent.insert(number, roots.clone());
        Some(roots)
    }

    /// Replaces what was lent by what is `left` of it, together with what the rest gave.
    pub fn settle(&self, number: u64, left: Vec<Root>, reports: Vec<Report>) {
        self.take_back(|books| {
            if books.lent.remove(&number).is_some() {
                books.open.extend(left);
                books.reports.extend(reports);
            }
        });
    }

    /// Opens what was lent again, as it was.
    pub fn recall(&self, number: u64) {
        self.take_back(|books| books.open.extend(books.lent.remove(&number).unwrap_or_default()));
    }

    pub fn recall_all(&self) {
        self.take_back(|books| books.open.extend(std::mem::take(&mut books.lent).into_values().flatten()));
    }

    fn take_back(&self, change: impl FnOnce(&mut Books)) {
        change(&mut self.books());
        self.for_workers.notify_all();
        self.for_supervisor.notify_one();
    }

    /// Whether nothing more will change.
    pub fn is_closed(&self) -> bool {
        self.books().is_closed()
    }

    /// A worker calls this last, however it ends. Its lease stays as it last committed it.
    pub fn leave(&self) {
        self.books().present -= 1;
        self.for_workers.notify_all();
        self.for_supervisor.notify_one();
    }

    /// Waits for at most `time`, and returns `None` if nothing was committed.
    pub fn snapshot(&self, time: Duration) -> Option<Snapshot> {
        let is_quiet = |books: &mut Books| books.reports.is_empty() && !books.is_closed();
        let (mut books, _) = self
            .for_supervisor
            .wait_timeout_while(self.books(), time, is_quiet)
            .unwrap_or_else(PoisonError::into_inner);
        (!is_quiet(&mut books)).then(|| Snapshot {
            roots: books.open.iter().chain(books.leases.iter().chain(books.lent.values()).flatten()).cloned().collect(),
            reports: std::mem::take(&mut books.reports),
            is_last: books.is_closed(),
        })
    }

    /// The workers that are running states.
    pub fn busy_workers(&self) -> usize {
        let books = self.books();
        books.present.saturating_sub(books.idle)
    }
}
