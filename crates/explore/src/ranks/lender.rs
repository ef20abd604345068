//! Rank 0's side: lends the ledger's open states to the ranks that ask, and commits what they send back.

use super::{
    Lending, Membership, converse,
    parcel::{Known, Order, Parcel, Yield},
};
use crate::{ExploreError, supervisor::Shared};
use std::{
    collections::{BTreeMap, VecDeque},
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};
use unmaze_cluster::{Condition, Event, Node, Rank};
use unmaze_executor::{EdgeId, persist::Digest};

/// A rank that stalls loses its lease long before this.
const TERM: Duration = Duration::from_secs(600);
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Borrower {
    known: Known,
    last_accepted: u64,
}

struct Lender<'a> {
    shared: &'a Shared<'a>,
    borrowers: Vec<Borrower>,
    hungry: VecDeque<Rank>,
    /// By its number, who holds each lease and the blobs that were sent with it.
    open: BTreeMap<u64, (Rank, Vec<Digest>)>,
    figures: Lending,
}

/// Returns once no state is left or the run is stopped, and all leases are back in the ledger.
pub(crate) fn lend(shared: &Shared, membership: Membership) -> Result<Lending, ExploreError> {
    /// However this ends, nobody may wait for a lease.
    struct Recall<'a>(&'a Shared<'a>);
    impl Drop for Recall<'_> {
        fn drop(&mut self) {
            self.0.settings.stop.raise();
            self.0.ledger.recall_all();
        }
    }
    let (_recall, ranks) = (Recall(shared), membership.ranks);
    let borrowers = (0..ranks).map(|_| Borrower::default()).collect();
    let figures = Lending { ranks, ..Lending::default() };
    let mut lender = Lender { shared, borrowers, hungry: VecDeque::new(), open: BTreeMap::new(), figures };
    converse(membership, &shared.settings.stop, PATIENCE, |node| lender.step(node))?;
    Ok(Lending { leases_recalled: lender.figures.leases_recalled + lender.open.len() as u64, ..lender.figures })
}

impl Lender<'_> {
    fn step(&mut self, node: &mut Node) -> Condition {
        while let Some(event) = node.next_event() {
            match event {
                Event::Wanted(rank, _) if !self.hungry.contains(&rank) => self.hungry.push_back(rank),
                Event::Returned { work, result } => {
                    let Ok((number, _)) = postcard::take_from_bytes(&work) else { continue };
                    let held = self.open.remove(&number);
                    if held.zip(result).and_then(|(held, result)| self.accept(number, held, &result)).is_none() {
                        self.figures.leases_recalled += 1;
                        self.shared.ledger.recall(number);
                    }
                }
                _ => {}
            }
        }
        while !self.shared.settings.stop.is_raised()
            && let Some(place) = self.hungry.iter().position(|&rank| node.view().is_live(rank))
            && self.serve(self.hungry[place], node)
        {
            self.hungry.remove(place);
        }
        if self.shared.ledger.is_closed() { Condition::Ended } else { Condition::Busy }
    }

    /// Tells whether there were states for it.
    fn serve(&mut self, rank: Rank, node: &mut Node) -> bool {
        let (shared, number, borrower) = (self.shared, self.figures.leases + 1, &self.borrowers[rank.at()]);
        let Some(roots) = shared.ledger.lend(number, self.hungry.len()) else { return false };
        let Ok((parcel, packed, spared)) = Parcel::pack(roots, shared.covered(), &mut shared.shelf(), &borrower.known)
        else {
            // One of rank 0's workers will find the damage, and say so.
            shared.ledger.recall(number);
            return false;
        };
        let order = Order { number, last_accepted: borrower.last_accepted, parcel };
        node.lend(rank, vec![postcard::to_allocvec(&order).unwrap_or_default()], TERM);
        self.figures.leases = number;
        self.figures.blobs_sent += packed.len() as u64;
        self.figures.blobs_spared += spared as u64;
        self.open.insert(number, (rank, packed));
        true
    }

    fn accept(&mut self, number: u64, (rank, sent): (Rank, Vec<Digest>), result: &[u8]) -> Option<()> {
        let (shared, Yield { mut parcel, reports }) = (self.shared, postcard::from_bytes(result).ok()?);
        let received = parcel.unpack(&mut shared.shelf()).ok()?;
        let borrower = &mut self.borrowers[rank.at()];
        [sent, received].into_iter().for_each(|digests| borrower.known.add(digests));
        borrower.last_accepted = number;
        parcel.covered.into_iter().for_each(|edge| _ = shared.coverage.add(EdgeId(edge)));
        let paths = reports.iter().map(|report| report.counters.paths).sum();
        self.figures.paths += paths;
        shared.paths.fetch_add(paths, Relaxed);
        shared.ledger.settle(number, parcel.roots, reports);
        Some(())
    }
}
