//! Claims and loans.

use crate::network::{Network, damage, meddle_once, millis};
use rustc_hash::FxHashSet;
use std::{collections::BTreeMap, time::Duration};
use unmaze_cluster::{Appetite, Claim, ClaimKind, Condition, Event, Loan, Rank, Stage, Ticket};

const TERM: Duration = Duration::from_secs(30);
const HUNGRY: Appetite = Appetite { spare: 0, hunger: 1 };

fn claims(keys: std::ops::Range<u64>, kind: ClaimKind) -> Vec<Claim> {
    keys.map(|key| Claim { group: key, key, kind }).collect()
}

/// Claims for one rank, waits, and returns what is granted.
fn ask(network: &mut Network, rank: u32, ticket: u64, claims: &[Claim]) -> FxHashSet<u64> {
    let mut answers = Vec::new();
    network.nodes[rank as usize].claim(Ticket(ticket), claims);
    network.run(millis(1500), |_, event, _| {
        answers.extend(if let Event::Granted(_, it) = event { Some(it) } else { None })
    });
    assert_eq!(answers.len(), 1);
    answers.remove(0)
}

#[test]
fn a_key_that_all_ask_for_at_once_is_granted_once() {
    let (mut network, mut grants) = (Network::new(12, 1), BTreeMap::<u64, u32>::new());
    for ticket in 0..2 {
        network.nodes.iter_mut().for_each(|node| node.claim(Ticket(ticket), &claims(0..300, ClaimKind::Once)));
        network.run(millis(1000), |node, event, _| {
            if let Event::Granted(ticket, keys) = event {
                keys.iter().for_each(|&key| *grants.entry(key).or_default() += 1);
                node.settle(ticket, &keys);
            }
        });
    }
    assert_eq!(grants, (0..300).map(|key| (key, 1)).collect());
}

#[test]
fn a_turn_is_one_ranks_until_it_gives_it_back() {
    let (mut network, turn) = (Network::new(3, 1), claims(7..8, ClaimKind::Turn));
    assert_eq!([(1, 0), (2, 0), (1, 1)].map(|(rank, ticket)| ask(&mut network, rank, ticket, &turn).len()), [1, 0, 1]);
    [0, 1].into_iter().for_each(|ticket| network.nodes[1].settle(Ticket(ticket), &[7].into_iter().collect()));
    network.run(millis(300), |_, _, _| {});
    assert_eq!(ask(&mut network, 2, 1, &turn).len(), 1);
}

#[test]
fn the_claims_and_the_keys_of_a_stalled_rank_pass_to_others() {
    let (mut network, keys) = (Network::new(4, 1), claims(0..100, ClaimKind::Once));
    let held = ask(&mut network, 3, 0, &keys);
    assert_eq!((held.len(), ask(&mut network, 1, 0, &keys).len()), (100, 0));
    network.stall(Rank(3), network.now..network.now + millis(8000));
    network.run(millis(4000), |_, _, _| {});
    assert_eq!([1, 2].map(|rank| ask(&mut network, rank, 1, &keys).len()), [100, 0]);

    // Its late word that it has done them counts for nothing.
    network.nodes[3].settle(Ticket(0), &held);
    network.run(millis(3000), |_, _, _| {});
    assert!(network.nodes[..3].iter().all(|node| node.counters().rejected == 1 && node.counters().leases_expired == 1));
}

/// Rank 0 lends one piece to rank 1.
fn lend(network: &mut Network) -> Loan {
    let (mut work, mut loans) = (vec![b"work".to_vec()], Vec::new());
    network.nodes[0].set_appetite(Appetite { spare: 1, hunger: 0 });
    network.nodes[1].set_appetite(HUNGRY);
    network.run(millis(500), |node, event, _| match event {
        Event::Wanted(thief, _) => node.lend(thief, std::mem::take(&mut work), TERM),
        Event::Borrowed(loan, _) => loans.push(loan),
        _ => {}
    });
    network.nodes[1].set_appetite(Appetite::default());
    assert_eq!(loans.len(), 1);
    loans.remove(0)
}

/// The results that rank 0 gets, and how many it rejects, once rank 1 has sent one.
fn finish(mut network: Network, loan: Loan) -> (Vec<Option<Vec<u8>>>, u64) {
    let mut results = Vec::new();
    network.nodes[1].finish(loan, b"result".into());
    network.run(2 * TERM, |_, event, _| {
        if let Event::Returned { work, result } = event {
            assert_eq!(work, b"work");
            results.push(result);
        }
    });
    (results, network.nodes[0].counters().rejected)
}

#[test]
fn a_late_repeated_or_altered_result_is_rejected() {
    let with = |prepare: fn(&mut Network)| {
        let mut network = Network::new(2, 1);
        let loan = lend(&mut network);
        prepare(&mut network);
        finish(network, loan)
    };
    let result = Some(b"result".to_vec());
    assert_eq!(with(|_| {}), (vec![result.clone()], 0));
    assert_eq!(with(|it| it.meddler = meddle_once(b"result", |packet, _| vec![packet; 2])), (vec![result], 1));
    assert_eq!(with(|it| it.meddler = meddle_once(b"result", damage)), (vec![None], 1));
    assert_eq!(with(|it| it.stall(Rank(1), it.now..it.now + millis(5000))), (vec![None], 1));
}

/// Each piece of work is a node of a binary tree, whose children count once its lender has the result.
#[test]
fn a_tree_of_work_is_done_exactly_once_despite_a_stall_and_then_all_come_to_rest() {
    const DEPTH: usize = 9;
    let (mut network, mut done) = (Network::new(8, 1), BTreeMap::<Vec<u8>, u32>::new());
    let mut queues = vec![Vec::<Vec<u8>>::new(); 8];
    let mut helpers = FxHashSet::default();
    queues[0].push(Vec::new());
    network.stall(Rank(1), millis(300)..millis(5000));
    let mut commit = |work: Vec<u8>, queue: &mut Vec<Vec<u8>>| {
        queue.extend([0, 1].into_iter().filter(|_| work.len() < DEPTH).map(|side| [&work[..], &[side]].concat()));
        *done.entry(work).or_default() += 1;
    };
    while network.nodes[0].stage() == Stage::Running {
        assert!(network.now < millis(60_000));
        if let Some(work) = queues[0].pop() {
            commit(work, &mut queues[0]);
        }
        for (node, queue) in network.nodes.iter_mut().zip(&queues) {
            node.set_appetite(Appetite { spare: queue.len() as u32, hunger: 2 * u32::from(queue.is_empty()) });
            node.set_condition(if queue.is_empty() { Condition::Idle } else { Condition::Busy });
        }
        network.run(millis(20), |node, event, _| {
            let queue = &mut queues[node.view().own().at()];
            match event {
                Event::Wanted(thief, count) => {
                    node.lend(thief, queue.split_off(queue.len().saturating_sub(count)), TERM)
                }
                Event::Borrowed(loan, _) => {
                    helpers.insert(node.view().own());
                    node.finish(loan, Vec::new());
                }
                Event::Returned { work, result: Some(_) } => commit(work, queue),
                Event::Returned { work, result: None } => queue.push(work),
                _ => {}
            }
            node.set_condition(if queue.is_empty() { Condition::Idle } else { Condition::Busy });
        });
    }
    assert!(done.len() == (2 << DEPTH) - 1 && done.values().all(|&times| times == 1));
    assert!(helpers.len() >= 4);
}
