//! The queue of hard queries, and their answers.

use crate::open;
use std::path::Path;
use unmaze_store::{Block, InputId, QueryAnswer, QueryChange, QueryRecord, QueryVerdict, Sighting};

fn query(name: u8, blocks: &[&str]) -> QueryRecord {
    QueryRecord {
        digest: [name; 32],
        blocks: blocks.iter().map(|block| Block::new(block.as_bytes())).collect(),
        witness: Block::new(b"input"),
        parent: InputId(3),
        sighting: Sighting {
            invocation: b"\x01-a\0".into(),
            goal: u64::MAX,
            side: Some((u64::MAX, 1)),
            focus: vec![2..4, 9..10],
            ..Sighting::default()
        },
        level: 1,
    }
}

fn queued(record: &QueryRecord) -> QueryChange {
    QueryChange::Queued(Box::new(record.clone()))
}

fn database(out: &Path) -> rusqlite::Connection {
    rusqlite::Connection::open(out.join("unmaze/campaign.db")).unwrap()
}

fn blocks(out: &Path) -> u32 {
    database(out).query_row("SELECT count(*) FROM blocks", [], |row| row.get(0)).unwrap()
}

#[test]
fn queries_share_their_blocks_and_outlast_a_store_that_was_never_closed() {
    let out = tempfile::tempdir().unwrap();
    let (mut store, first) = open(out.path());
    let queries = [query(1, &["start", "one"]), query(2, &["start", "two"]), query(3, &["start", "three"])];
    store.change_queries(&queries.each_ref().map(queued)).unwrap();
    assert_eq!(blocks(out.path()), 5);
    let answer = QueryAnswer { verdict: QueryVerdict::Sat, patch: Some(vec![(4, 7), (1 << 20, 255)]) };
    store.change_queries(&[QueryChange::Raised([1; 32], 2), QueryChange::Answered([2; 32], answer.clone())]).unwrap();
    assert_eq!(blocks(out.path()), 4);
    drop(store);

    let (mut store, second) = open(out.path());
    let [one, _, three] = queries;
    assert_eq!(second.queries.waiting, [three, QueryRecord { level: 2, ..one }]);
    assert_eq!(second.queries.answers, [([2; 32], answer)]);
    assert!(second.queries.epoch > first.queries.epoch);
    store.change_queries(&[QueryChange::Dropped([1; 32]), QueryChange::Dropped([3; 32])]).unwrap();
    assert_eq!(blocks(out.path()), 0);
}

#[test]
fn a_damaged_block_costs_only_the_queries_that_have_it() {
    let out = tempfile::tempdir().unwrap();
    let queries = [query(1, &["start", "one"]), query(2, &["start", "two"])];
    open(out.path()).0.change_queries(&queries.each_ref().map(queued)).unwrap();
    database(out.path()).execute("UPDATE blocks SET bytes = x'00' WHERE bytes = ?", [b"one"]).unwrap();
    assert_eq!(open(out.path()).1.queries.waiting, queries[1..]);
    assert_eq!(blocks(out.path()), 3);
}
