//! The protocol between the ranks of a cluster. It does no I/O, reads no clock, and takes all payloads as bytes.
//!
//! Each rank has a [`Node`], which talks to about `2 log2(ranks)` neighbours and to the owners of what it asks for:
//!
//! - *Items* are offered by digest, fetched once, and passed on only if they bring a feature that is new here.
//! - The owner of a feature *credits* it to one item.
//! - The owner of a key grants *claims* on it, and an idle rank *borrows* work. Both are leases with fencing tokens.
//! - *Reports* climb a tree to rank 0, which also tells when all ranks have come to rest.

mod claims;
mod desk;
mod gossip;
mod leases;
mod ledger;
mod loans;
mod node;
mod reports;
mod view;
mod wire;

pub use claims::{Claim, ClaimKind, Ticket};
pub use desk::{Counters, Event};
pub use gossip::Item;
pub use leases::{Leases, Token};
pub use ledger::{Credit, Feature};
pub use loans::{Appetite, Loan};
pub use node::{Node, STALL_TIME};
pub use reports::{Condition, Stage};
pub use view::{Rank, View};

use std::{io, time::Duration};

/// Ranks of different versions must not meet.
pub const VERSION: u32 = 2;

/// A BLAKE3 hash.
pub type Digest = [u8; 32];

/// Carries packets between ranks. It may delay and reorder them, but loses none while both ends live.
pub trait Transport: Send {
    /// Never waits.
    fn send(&mut self, to: Rank, packet: Vec<u8>);

    /// The next packet and its sender, if one comes within `wait`. After an error the transport is of no more use.
    fn receive(&mut self, wait: Duration) -> io::Result<Option<(Rank, Vec<u8>)>>;
}
