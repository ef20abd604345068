//! One exploration on several ranks. Rank 0 has the ledger, and leases states to the others for a bounded run each.
//!
//! A lease stays in the ledger, and so in every checkpoint, until its result replaces it. The result holds the states
//! that are left together with all that the others gave, so it counts whole or not at all.

mod borrower;
mod lender;
mod parcel;

pub use borrower::assist;
pub(crate) use lender::lend;

use crate::ExploreError;
use std::time::{Duration, Instant};
use unmaze_cluster::{Condition, Node, Rank, Stage, Transport};
use unmaze_runner::Stop;

const POLL: Duration = Duration::from_millis(5);
const PACKETS_PER_ROUND: usize = 64;

/// An exploration's place in a cluster.
pub struct Membership {
    pub rank: Rank,
    pub ranks: u32,
    pub transport: Box<dyn Transport>,
}

/// What rank 0 has lent in this run.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Lending {
    pub ranks: u32,
    pub leases: u64,
    /// Those that gave no result, so that their states ran again.
    pub leases_recalled: u64,
    /// The paths that other ranks ran to the end.
    pub paths: u64,
    /// The pieces of states that were sent, and those that were not since the receiver had them.
    pub blobs_sent: u64,
    pub blobs_spared: u64,
}

/// Drives a node, with `step` between its hearing and its speaking. Once the end has been asked for, `stop` is raised,
/// and the other ranks are waited for with `patience`. Tells whether they came.
fn converse(
    membership: Membership,
    stop: &Stop,
    patience: Duration,
    mut step: impl FnMut(&mut Node) -> Condition,
) -> Result<bool, ExploreError> {
    let Membership { rank, ranks, mut transport } = membership;
    let (mut node, started, mut ending_since) = (Node::new(rank, ranks), Instant::now(), None::<Instant>);
    while node.stage() != Stage::Over && ending_since.is_none_or(|since| since.elapsed() < patience) {
        for wait in [POLL].into_iter().chain([Duration::ZERO; PACKETS_PER_ROUND]) {
            let Some((from, packet)) = transport.receive(wait).map_err(ExploreError::Link)? else { break };
            node.hear(from, &packet, started.elapsed());
        }
        let condition = step(&mut node);
        node.set_condition(condition);
        if stop.is_raised() || condition == Condition::Ended {
            node.end();
        }
        if node.stage() > Stage::Running {
            stop.raise();
            ending_since.get_or_insert_with(Instant::now);
        }
        node.speak(transport.as_mut(), started.elapsed());
    }
    Ok(node.stage() == Stage::Over)
}
