//! The side of the other ranks: runs one lease at a time on all workers, and sends back what is left of it.

use super::{
    Membership, converse,
    parcel::{Known, Order, Parcel, Yield},
};
use crate::{
    ExploreError, Settings,
    shelf::Shelf,
    supervisor::{Shared, start_worker},
};
use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};
use unmaze_cluster::{Condition, Event, Loan, Rank};
use unmaze_executor::{Code, persist::Digest};

/// A lease ends once each worker has had this many instructions, or once this long has passed and some have run.
const LEASE_STEPS: u64 = 1 << 26;
const LEASE_TIME: Duration = Duration::from_secs(1);
/// A query that needs more than this goes back to rank 0, since a lease must end soon.
const SOLVER_TIME: Duration = Duration::from_millis(800);
const TICK: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(7);

struct Borrower<'a> {
    code: &'a Code,
    settings: &'a Settings,
    shelf: Shelf,
    /// What rank 0 has, and what it has too if it has taken the result of the last lease.
    known: Known,
    unconfirmed: (u64, Vec<Digest>),
}

/// Works for rank 0 until that ends the exploration.
pub fn assist(code: &Code, settings: &Settings, membership: Membership) -> Result<(), ExploreError> {
    let ((orders, ordered), (results, finished)) = (mpsc::channel::<(Loan, Vec<u8>)>(), mpsc::channel());
    let (shelf, known, unconfirmed) = Default::default();
    let mut borrower = Borrower { code, settings, shelf, known, unconfirmed };
    thread::scope(|scope| {
        scope.spawn(move || {
            ordered.into_iter().try_for_each(|(loan, order)| results.send((loan, borrower.run(&order))).ok())
        });
        let (mut running, mut has_asked, mut failure) = (0, false, None);
        let is_over = converse(membership, &settings.stop, PATIENCE, |node| {
            while let Some(event) = node.next_event() {
                if let Event::Borrowed(loan, order) = event {
                    (running, has_asked) = (running + usize::from(orders.send((loan, order)).is_ok()), false);
                }
            }
            for (loan, result) in finished.try_iter() {
                running -= 1;
                // Rank 0 takes an empty result for none, and has the lease's states run again.
                node.finish(loan, result.map_err(|error| failure = Some(error)).unwrap_or_default());
            }
            if failure.is_some() {
                settings.stop.raise();
            }
            if running == 0 && !settings.stop.is_raised() && !std::mem::replace(&mut has_asked, true) {
                node.borrow_from(Rank::ROOT);
            }
            if running == 0 && settings.stop.is_raised() { Condition::Ended } else { Condition::Busy }
        });
        settings.stop.raise();
        drop(orders);
        if is_over? { failure.map_or(Ok(()), Err) } else { Err(ExploreError::RootLost) }
    })
}

impl Borrower<'_> {
    fn run(&mut self, order: &[u8]) -> Result<Vec<u8>, ExploreError> {
        let Order { number, last_accepted, mut parcel } =
            postcard::from_bytes(order).map_err(|_| ExploreError::Lease)?;
        let (last, sent) = std::mem::take(&mut self.unconfirmed);
        self.known.add(if last == last_accepted { sent } else { Vec::new() });
        self.known.add(parcel.unpack(&mut self.shelf).map_err(|_| ExploreError::Lease)?);
        // With a folder, workers shelve all that they commit. They never look into it.
        let (out, stop) = (Some(self.shelf.path()), self.settings.stop.part(None));
        let settings =
            Settings { out, stop, solver_time: self.settings.solver_time.min(SOLVER_TIME), ..self.settings.clone() };
        let shared = Shared::new(self.code, &settings, parcel.roots, parcel.covered, std::mem::take(&mut self.shelf));
        let (started, mut reports, mut steps) = (Instant::now(), Vec::new(), 0);
        let roots = thread::scope(|scope| {
            let workers: Vec<_> = (0..settings.jobs).map(|number| start_worker(scope, &shared, number)).collect();
            let roots = loop {
                if let Some(snapshot) = shared.ledger.snapshot(TICK) {
                    steps += snapshot.reports.iter().map(|report| report.counters.instructions).sum::<u64>();
                    reports.extend(snapshot.reports);
                    if snapshot.is_last {
                        break snapshot.roots;
                    }
                }
                let has_bug = settings.stops_at_bug && reports.iter().any(|report| !report.bugs.is_empty());
                if has_bug
                    || steps >= LEASE_STEPS * settings.jobs as u64
                    || steps > 0 && started.elapsed() >= LEASE_TIME
                {
                    settings.stop.raise();
                }
            };
            let joined: Vec<_> =
                workers.into_iter().map(|it| it?.join().map_err(|_| ExploreError::WorkerFailed)).collect();
            joined.into_iter().collect::<Result<(), _>>().map(|()| roots)
        });
        self.shelf = std::mem::take(&mut *shared.shelf());
        if let Some(error) = self.shelf.take_failure() {
            return Err(ExploreError::CannotWrite { path: self.shelf.path(), error });
        }
        let packed = Parcel::pack(roots?, shared.covered(), &mut self.shelf, &self.known);
        let (parcel, packed, _) = packed.map_err(|_| ExploreError::Lease)?;
        self.unconfirmed = (number, packed);
        postcard::to_allocvec(&Yield { parcel, reports }).map_err(|_| ExploreError::Lease)
    }
}
