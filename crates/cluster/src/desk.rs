//! What all parts of a node work with: its view, the time, and what they have for other ranks and for the user.

use crate::{Digest, Item, Loan, Rank, Ticket, View, wire::Message};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

/// What a node has to tell its user.
#[derive(Debug, PartialEq)]
pub enum Event {
    /// Another rank has published this.
    Item(Item),
    /// Each feature of an item that this rank published has been credited to another item.
    Outbid(Digest),
    /// The keys of a claim that this rank may work on. It must [settle](crate::Node::settle) the ticket.
    Granted(Ticket, FxHashSet<u64>),
    /// A rank asks for up to this many pieces of work. It waits for [`crate::Node::lend`], even of none.
    Wanted(Rank, usize),
    /// Work to [finish](crate::Node::finish).
    Borrowed(Loan, Vec<u8>),
    /// Each piece that was lent comes back exactly once: with its result, or with none if its lease has run out.
    Returned {
        work: Vec<u8>,
        result: Option<Vec<u8>>,
    },
    Stalled(Rank),
    Revived(Rank),
    /// At the root: the latest figures of another rank.
    Figures(Rank, Vec<u8>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counters {
    pub packets_sent: u64,
    pub packets_received: u64,
    pub bytes_sent: u64,
    pub items_received: u64,
    /// The results and items that were late, repeated or altered, and the packets that made no sense.
    pub rejected: u64,
    pub leases_expired: u64,
}

pub(crate) struct Desk {
    pub view: View,
    pub now: Duration,
    /// What is for the own rank comes straight back.
    pub outbox: BTreeMap<Rank, Vec<Message>>,
    pub events: VecDeque<Event>,
    pub counters: Counters,
}

impl Desk {
    pub fn send(&mut self, to: Rank, message: Message) {
        self.outbox.entry(to).or_default().push(message);
    }

    pub fn tell(&mut self, event: Event) {
        self.events.push_back(event);
    }

    pub fn reject(&mut self) {
        self.counters.rejected += 1;
    }
}
