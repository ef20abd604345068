//! Items, credits and reports. With `--nocapture`, the first test prints the curve of docs/clusters.md.

use crate::network::{Network, damage, meddle_once, millis};
use proptest::prelude::*;
use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};
use unmaze_cluster::{Condition, Credit, Event, Feature, Node, Rank, Stage};

const DISCOVERIES: u32 = 40;
const EDGES_OF_A_DISCOVERY: u32 = 3;
const PAUSE: Duration = Duration::from_millis(100);

fn edges_of(discovery: u32) -> Vec<Feature> {
    (0..EDGES_OF_A_DISCOVERY).map(|name| Feature { group: 2 * discovery + name / 2, name }).collect()
}

fn credits(node: &Node) -> BTreeMap<Feature, Credit> {
    node.credits().collect()
}

/// What came of a stream of discoveries.
struct Outcome {
    /// The packets that the busiest rank sent and received, and the most bytes that any sent.
    packets: u64,
    bytes: u64,
    /// The longest that a discovery took to reach a rank that never stalled.
    slowest: Duration,
}

/// Every fourth discovery is made by two ranks at once. Two ranks stall for four seconds, and make none meanwhile.
fn discover(ranks: u32, seed: u64) -> Outcome {
    let mut network = Network::new(ranks, seed);
    let stalled = [500, 1500].map(|start| {
        let rank = Rank(network.random.u32(..ranks));
        network.stall(rank, millis(start)..millis(start + 4000));
        rank
    });
    let (mut slowest, mut outbid, mut published) = (Duration::ZERO, BTreeSet::new(), Vec::new());
    let mut held = vec![BTreeSet::new(); ranks as usize];
    for discovery in 0..DISCOVERIES + 40 {
        let finders = if discovery >= DISCOVERIES { 0 } else { 1 + u32::from(discovery % 4 == 0) };
        for _ in 0..finders {
            let drawn = std::iter::repeat_with(|| Rank(network.random.u32(..ranks))).find(|it| !stalled.contains(it));
            let finder = drawn.unwrap();
            let body = [discovery.to_le_bytes().as_slice(), &[0; 252]].concat();
            let digest = network.nodes[finder.at()].publish(edges_of(discovery), true, body);
            published.extend(digest.map(|digest| (discovery, finder, digest)));
            held[finder.at()].insert(discovery);
        }
        network.run(PAUSE, |node, event, now| match event {
            Event::Item(item) => {
                let (own, discovery) = (node.view().own(), u32::from(item.body[0]));
                assert!(held[own.at()].insert(discovery), "{own} got a discovery twice");
                slowest = slowest.max(if stalled.contains(&own) { Duration::ZERO } else { now - PAUSE * discovery });
            }
            Event::Outbid(digest) => assert!(outbid.insert(digest)),
            _ => {}
        });
    }

    assert!(held.iter().all(|held| held.len() == DISCOVERIES as usize));
    let agreed = credits(&network.nodes[0]);
    assert_eq!(agreed.len() as u32, DISCOVERIES * EDGES_OF_A_DISCOVERY);
    assert!(network.nodes.iter().all(|node| credits(node) == agreed));
    for (discovery, finder, digest) in published {
        let has_won = edges_of(discovery).iter().any(|edge| agreed[edge].finder == finder);
        assert_eq!(has_won, !outbid.contains(&digest));
    }
    assert!(network.nodes.iter().all(|node| node.view().ranks().all(|rank| node.view().is_live(rank))));
    assert!(stalled.iter().all(|&rank| network.nodes[0].view().stalls(rank) > 0));
    let counters = || network.nodes.iter().map(Node::counters);
    let packets = counters().map(|it| it.packets_sent + it.packets_received).max().unwrap();
    Outcome { packets, bytes: counters().map(|it| it.bytes_sent).max().unwrap(), slowest }
}

#[test]
fn each_edge_is_credited_once_and_the_busiest_rank_grows_with_the_logarithm() {
    let [few, some, many] = [16, 128, 1024].map(|ranks| {
        let Outcome { packets, bytes, slowest } = discover(ranks, 1);
        println!("{ranks:>5} ranks: {packets} packets, {} KiB sent, slowest delivery {slowest:?}", bytes >> 10);
        assert!(slowest < Duration::from_secs(1));
        packets
    });
    // Each step multiplies the ranks by 8. Growth by the logarithm adds the same each time, and linear growth 8 times more.
    assert!(many - some <= (some - few) * 11 / 10, "{few} {some} {many}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_number_of_ranks_agree(ranks in 3..24u32, seed: u64) {
        discover(ranks, seed);
    }

    #[test]
    fn any_packet_is_survived(packet in prop::collection::vec(0..12u8, 0..40), from in 0..5u32) {
        let mut network = Network::new(4, 1);
        network.nodes[0].hear(Rank(from), &packet, Duration::ZERO);
        network.run(millis(50), |_, _, _| {});
        prop_assert!(network.nodes[0].counters().packets_received >= 1);
    }
}

#[test]
fn an_input_travels_to_each_rank_once() {
    let mut network = Network::new(32, 1);
    network.nodes[7].publish(edges_of(0), true, vec![0; 1000]);
    network.run(millis(1000), |_, _, _| {});
    let received: Vec<_> = network.nodes.iter().map(|node| node.counters().items_received).collect();
    assert!(received.iter().enumerate().all(|(rank, &count)| count == u64::from(rank != 7)), "{received:?}");
    assert_eq!(network.nodes[3].publish(edges_of(0), true, b"the same edges".into()), None);
}

#[test]
fn an_altered_item_is_rejected_and_fetched_again() {
    let (mut network, mut bodies) = (Network::new(2, 1), Vec::new());
    network.meddler = meddle_once(b"precious", damage);
    network.nodes[0].publish(edges_of(0), true, b"precious".into());
    network
        .run(millis(4000), |_, event, _| bodies.extend(if let Event::Item(it) = event { Some(it.body) } else { None }));
    assert_eq!((bodies, network.nodes[1].counters().rejected), (vec![b"precious".to_vec()], 1));
}

#[test]
fn a_rank_that_wakes_much_later_gets_what_lasts() {
    let (mut network, mut got) = (Network::new(4, 1), 0);
    network.stall(Rank(2), millis(100)..millis(30_000));
    network.run(millis(200), |_, _, _| {});
    (0..5000).for_each(|discovery| _ = network.nodes[0].publish(edges_of(discovery), true, Vec::new()));
    network.nodes[0].publish(Vec::new(), false, b"passing".into());
    network.run(millis(40_000), |node, event, _| match event {
        Event::Item(item) if node.view().own() == Rank(2) => {
            got += u32::from(item.is_lasting) + 10_000 * item.body.len() as u32
        }
        _ => {}
    });
    assert_eq!(got, 5000);
}

#[test]
fn it_is_over_only_when_the_root_has_all_and_a_stalled_rank_is_not_waited_for() {
    let (mut network, mut figures, mut items) = (Network::new(16, 1), BTreeMap::new(), 0);
    network.stall(Rank(8), millis(100)..Duration::MAX);
    network.run(millis(200), |_, _, _| {});
    for (rank, node) in network.nodes.iter_mut().enumerate() {
        node.publish(edges_of(rank as u32), true, Vec::new());
        node.set_figures(vec![rank as u8]);
        node.set_condition(if rank == 13 { Condition::Busy } else { Condition::Ended });
    }
    network.nodes[5].end();
    let mut at_root = |node: &mut Node, event, _| match event {
        Event::Figures(rank, latest) => _ = figures.insert(rank, latest),
        Event::Item(_) if node.view().own() == Rank::ROOT => items += u32::from(node.stage() != Stage::Over),
        _ => {}
    };
    network.run(millis(5000), &mut at_root);
    assert_eq!([network.nodes[0].stage(), network.nodes[13].stage()], [Stage::Ending; 2]);

    network.nodes[13].publish(edges_of(99), true, Vec::new());
    network.nodes[13].set_figures(b"last".into());
    network.nodes[13].set_condition(Condition::Ended);
    network.run(millis(1000), &mut at_root);
    assert!(network.nodes.iter().all(|node| (node.stage() == Stage::Over) != (node.view().own() == Rank(8))));
    assert_eq!((items, figures.len(), &figures[&Rank(13)][..]), (15, 14, &b"last"[..]));
}
