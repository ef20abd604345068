//! Work stealing: a rank with idle workers borrows from the neighbour that has most to spare.

use crate::{Digest, Event, Leases, Rank, Token, desk::Desk, wire::Message};
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A thief turns to another neighbour after this long.
const PATIENCE: Duration = Duration::from_millis(500);

/// What a rank tells its neighbours of its work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Appetite {
    /// The pieces that it could lend, and those that it would borrow.
    pub spare: u32,
    pub hunger: u32,
}

impl Appetite {
    /// The part that neighbours should hear of before the next heartbeat.
    pub(crate) fn gist(self) -> [bool; 2] {
        [self.spare > 0, self.hunger > 0]
    }
}

/// The right to one result for a piece of borrowed work.
#[derive(Clone, Debug, PartialEq)]
pub struct Loan {
    lender: Rank,
    token: Token,
    work: Digest,
}

/// Ties a result to its lease and its work, so that damage to any of them shows.
fn seal(token: Token, work: &Digest, result: &[u8]) -> Digest {
    blake3::Hasher::new_keyed(work).update(&token.0.to_le_bytes()).update(result).finalize().into()
}

#[derive(Default)]
pub(crate) struct Loans {
    lent: Leases<Vec<u8>>,
    /// The neighbour that has been asked, and until when it is waited for.
    asked: Option<(Rank, Duration)>,
    /// How much work has come to this rank, borrowed or given back.
    pub arrivals: u64,
}

impl Loans {
    /// Asks the richest of some neighbours, unless one has been asked. Returns whom.
    pub fn steal(&mut self, hunger: u32, spare: impl Iterator<Item = (u32, Rank)>, desk: &mut Desk) -> Option<Rank> {
        if hunger == 0 || self.asked.is_some_and(|(_, until)| desk.now < until) {
            return None;
        }
        let (_, victim) = spare.filter(|&(spare, rank)| spare > 0 && desk.view.is_live(rank)).max()?;
        self.asked = Some((victim, desk.now + PATIENCE));
        desk.send(victim, Message::Steal(hunger));
        Some(victim)
    }

    pub fn lend(&mut self, thief: Rank, work: Vec<Vec<u8>>, term: Duration, desk: &mut Desk) {
        let lease = |work: Vec<u8>| (self.lent.grant(thief, desk.now + term, work.clone()), work);
        let leases = work.into_iter().map(lease).collect();
        desk.send(thief, Message::Lend(leases));
    }

    pub fn hear_loans(&mut self, lender: Rank, leases: Vec<(Token, Vec<u8>)>, desk: &mut Desk) {
        self.asked.take_if(|(asked, _)| *asked == lender);
        for (token, work) in leases {
            self.arrivals += 1;
            desk.tell(Event::Borrowed(Loan { lender, token, work: blake3::hash(&work).into() }, work));
        }
    }

    pub fn finish(Loan { lender, token, work }: Loan, result: Vec<u8>, desk: &mut Desk) {
        desk.send(lender, Message::Return { token, seal: seal(token, &work, &result), result });
    }

    pub fn hear_return(&mut self, thief: Rank, token: Token, result: Vec<u8>, given: Digest, desk: &mut Desk) {
        match self.lent.end(token, thief, |work| given == seal(token, blake3::hash(work).as_bytes(), &result)) {
            Some(work) => self.take_back(work, Some(result), desk),
            None => desk.reject(),
        }
    }

    pub fn recall(&mut self, desk: &mut Desk) {
        for work in self.lent.recall(desk.now, &desk.view) {
            desk.counters.leases_expired += 1;
            self.take_back(work, None, desk);
        }
    }

    fn take_back(&mut self, work: Vec<u8>, result: Option<Vec<u8>>, desk: &mut Desk) {
        self.arrivals += 1;
        desk.tell(Event::Returned { work, result });
    }

    pub fn are_all_back(&self) -> bool {
        self.lent.is_empty()
    }
}
