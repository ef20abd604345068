//! Claims on keys, which their owners grant, so that no two ranks do the same work.

use crate::{Event, Leases, Rank, Token, desk::Desk, wire::Message};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};
use unmaze_search::{Attempt, Frontier};

const TERM: Duration = Duration::from_secs(30);
/// What an owner has not answered by then counts as granted: to do work twice is better than to drop it.
const PATIENCE: Duration = Duration::from_secs(10);
/// An owner remembers at least this many keys that are done, and at most twice as many.
const GENERATION: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClaimKind {
    /// Its work is done once.
    Once,
    /// One rank at a time works on it, and ever more seldom.
    Turn,
}

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    /// The keys of a group have one owner.
    pub group: u64,
    pub key: u64,
    pub kind: ClaimKind,
}

/// Names the claims that were made together. The claimant chooses it, and uses it once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket(pub u64);

/// What a rank has asked for under one ticket.
#[derive(Default)]
struct Request {
    /// By owner, the keys that have had no answer.
    unanswered: BTreeMap<Rank, Vec<u64>>,
    deadline: Duration,
    granted: FxHashSet<u64>,
    leases: Vec<(Rank, Token, Vec<u64>)>,
}

/// The side that asks.
#[derive(Default)]
pub(crate) struct Claimant {
    requests: BTreeMap<Ticket, Request>,
}

impl Claimant {
    pub fn ask(&mut self, ticket: Ticket, claims: &[Claim], desk: &mut Desk) {
        let mut by_owner: BTreeMap<Rank, Vec<_>> = BTreeMap::new();
        claims.iter().for_each(|it| by_owner.entry(desk.view.owner(it.group)).or_default().push((it.key, it.kind)));
        let mut request = Request { deadline: desk.now + PATIENCE, ..Request::default() };
        for (owner, keys) in by_owner {
            request.unanswered.insert(owner, keys.iter().map(|&(key, _)| key).collect());
            desk.send(owner, Message::Ask(ticket, keys));
        }
        request.tell_if_answered(ticket, desk);
        self.requests.insert(ticket, request);
    }

    pub fn hear_grant(&mut self, owner: Rank, ticket: Ticket, token: Token, keys: Vec<u64>, desk: &mut Desk) {
        let Some(request) = self.requests.get_mut(&ticket) else {
            return desk.send(owner, Message::Settle(token, Vec::new()));
        };
        if request.unanswered.remove(&owner).is_some() {
            request.granted.extend(&keys);
            request.tell_if_answered(ticket, desk);
        }
        request.leases.push((owner, token, keys));
    }

    pub fn stop_waiting(&mut self, desk: &mut Desk) {
        for (&ticket, request) in self.requests.iter_mut().filter(|(_, it)| !it.unanswered.is_empty()) {
            let is_lost = |owner: &Rank, _: &mut _| desk.now >= request.deadline || !desk.view.is_live(*owner);
            request.granted.extend(request.unanswered.extract_if(.., is_lost).flat_map(|(_, keys)| keys));
            request.tell_if_answered(ticket, desk);
        }
    }

    pub fn settle(&mut self, ticket: Ticket, done: &FxHashSet<u64>, desk: &mut Desk) {
        for (owner, token, mut keys) in self.requests.remove(&ticket).into_iter().flat_map(|it| it.leases) {
            keys.retain(|key| done.contains(key));
            desk.send(owner, Message::Settle(token, keys));
        }
    }
}

impl Request {
    fn tell_if_answered(&mut self, ticket: Ticket, desk: &mut Desk) {
        if self.unanswered.is_empty() {
            desk.tell(Event::Granted(ticket, std::mem::take(&mut self.granted)));
        }
    }
}

/// The side that grants.
#[derive(Default)]
pub(crate) struct Owner {
    leases: Leases<Vec<(u64, ClaimKind)>>,
    /// Of the keys that are done once: those that are leased, and the latest that are done.
    held: FxHashSet<u64>,
    done: [FxHashSet<u64>; 2],
    /// Of the others: who has each, under how many leases, and how far each has backed off.
    holders: FxHashMap<u64, (Rank, u32)>,
    turns: Frontier<()>,
}

impl Owner {
    pub fn hear_ask(&mut self, from: Rank, ticket: Ticket, mut keys: Vec<(u64, ClaimKind)>, desk: &mut Desk) {
        keys.retain(|&(key, kind)| match kind {
            ClaimKind::Once => self.done.iter().all(|done| !done.contains(&key)) && self.held.insert(key),
            ClaimKind::Turn => self.take_turn(key, from, desk.now),
        });
        let granted = keys.iter().map(|&(key, _)| key).collect();
        desk.send(from, Message::Grant(ticket, self.leases.grant(from, desk.now + TERM, keys), granted));
    }

    fn take_turn(&mut self, key: u64, rank: Rank, now: Duration) -> bool {
        let is_free =
            self.holders.get(&key).is_none_or(|&(holder, _)| holder == rank) && self.turns.claim(key, now, now);
        if is_free {
            self.holders.entry(key).or_insert((rank, 0)).1 += 1;
        }
        is_free
    }

    pub fn hear_settlement(&mut self, from: Rank, token: Token, done: Vec<u64>, desk: &mut Desk) {
        let done: FxHashSet<u64> = done.into_iter().collect();
        let were_granted = |keys: &Vec<(u64, _)>| keys.iter().filter(|it| done.contains(&it.0)).count() >= done.len();
        match self.leases.end(token, from, were_granted) {
            Some(keys) => keys.into_iter().for_each(|(key, kind)| self.free(key, kind, done.contains(&key))),
            None => desk.reject(),
        }
    }

    pub fn recall(&mut self, desk: &mut Desk) {
        for keys in self.leases.recall(desk.now, &desk.view) {
            desk.counters.leases_expired += 1;
            keys.into_iter().for_each(|(key, kind)| self.free(key, kind, false));
        }
    }

    fn free(&mut self, key: u64, kind: ClaimKind, is_done: bool) {
        match kind {
            ClaimKind::Turn => {
                match self.holders.get_mut(&key) {
                    Some((_, leases @ 2..)) => *leases -= 1,
                    _ => _ = self.holders.remove(&key),
                }
                if is_done {
                    self.turns.settle(key, Attempt::Missed);
                }
            }
            ClaimKind::Once => {
                if self.done[0].len() >= GENERATION {
                    self.done.swap(0, 1);
                    self.done[0].clear();
                }
                self.held.remove(&key);
                self.done[0].extend(is_done.then_some(key));
            }
        }
    }
}
