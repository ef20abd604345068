//! What travels between ranks. A change here needs a new [`crate::VERSION`].

use crate::{Appetite, ClaimKind, Credit, Digest, Feature, Item, Rank, Ticket, Token, reports::Report};
use serde::{Deserialize, Serialize};

/// All that one rank has for another at one moment. One without messages is a heartbeat.
#[derive(Serialize, Deserialize)]
pub(crate) struct Packet {
    pub header: Header,
    pub messages: Vec<Message>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub progress: crate::reports::Progress,
    /// How much of the receiver's news the sender has dealt with.
    pub acknowledged: u64,
    pub appetite: Appetite,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    News(News),
    Fetch(Digest),
    Item(Item),
    /// The answer to a fetch of an item that has expired.
    Gone(Digest),

    Ask(Ticket, Vec<(u64, ClaimKind)>),
    Grant(Ticket, Token, Vec<u64>),
    /// Ends the lease on a grant, with the keys whose work was done.
    Settle(Token, Vec<u64>),

    Steal(u32),
    Lend(Vec<(Token, Vec<u8>)>),
    Return {
        token: Token,
        result: Vec<u8>,
        seal: Digest,
    },

    Report(Rank, Report),
}

/// What every rank is to hear. Each passes it on once, if it was new there.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum News {
    Offer(Digest, Vec<Feature>),
    Credit(Feature, Credit),
    Generation(Rank, u32),
}
