//! The graph of a program whose site table is written by hand.

use crate::{clang, tables};
use proptest::{prelude::*, test_runner::TestRunner};
use unmaze_abi::{
    VERSION,
    table::{self, Block, Position, Symbol},
};
use unmaze_program::{Behind, BlockIndex, EdgeIndex, Graph, PlaceError, Program, SiteKind, SourceLines};

/// Block `n` is at line `first_line + n`, and one with two successors ends in a branch.
fn function(name: &str, first_line: u32, blocks: &[(&[u32], &[&str])]) -> table::Function {
    let at = |line| Position { file: 0, line, column: 1 };
    let mut record = table::Function {
        name: name.into(),
        counters: 1,
        files: vec!["/src/lib/a.c".into()],
        position: at(first_line),
        ..Default::default()
    };
    for ((successors, callees), block) in blocks.iter().zip(0..) {
        let (callees, line) = (callees.iter().map(|&name| name.into()).collect(), first_line + block);
        record.blocks.push(Block { instructions: 1, successors: successors.to_vec(), callees, lines: vec![(0, line)] });
        if successors.len() == 2 {
            let (kind, first_counter) = (SiteKind::Branch, record.counters);
            record.sites.push(table::Site {
                kind,
                first_counter,
                block,
                position: at(line),
                merged: None,
                reads: None,
            });
            record.counters += 2;
        }
    }
    record
}

/// `main` has the edges 0 to 6, `check` 7 to 9, `large` 10 to 12, and `handler` 13.
fn sample() -> (Program, Graph) {
    const LARGE: &str = "_ZN3lib5largeEi";
    let main: [(&[u32], &[&str]); 7] = [
        (&[2, 1], &["check"]),
        (&[2], &[LARGE]),
        (&[4, 3], &[]),
        (&[4], &[LARGE]),
        (&[6, 5], &[]),
        (&[6], &[]),
        (&[], &[]),
    ];
    let mut functions = [
        function("main", 10, &main),
        function("check", 20, &[(&[1, 2], &[]), (&[], &[]), (&[], &["abort"])]),
        function(LARGE, 30, &[(&[1, 2], &[]), (&[2], &[]), (&[], &[])]),
        function("handler", 40, &[(&[], &[])]),
    ];
    functions[0].links.mentions.push((0, Symbol::new("table", None)));
    functions[0].links.pointer_calls.push((5, 7));
    functions[3].links.signature = 7;
    functions[3].links.holdings.push((Symbol::new("table", None), Symbol::new("handler", None)));

    let folder = tempfile::tempdir().unwrap();
    let source = [tables::MAIN, &tables::runtime(VERSION), &tables::table_of(&functions)].concat();
    let path = clang(folder.path(), "sample.s", &source, &[]);
    let program = Program::open(&path).unwrap();
    program.add_module(&path, 0, 64).unwrap();
    let graph = Graph::new(&program);
    (program, graph)
}

#[test]
fn places_are_found_or_their_neighbours_named() {
    let (program, graph) = sample();
    let find = |place: &str| graph.find(&program, place);
    for place in ["a.c:30", "./lib/a.c:30:7", "/src/lib/a.c:30", "large", "lib::large", "lib::large(int)"] {
        assert_eq!(find(place).unwrap().blocks, [graph.block_after(EdgeIndex(10)).unwrap()], "{place}");
    }
    let refusal = |place: &str| find(place).unwrap_err().to_string();
    assert!(refusal("a.c:18").contains("nearest: a.c:16, a.c:20"));
    assert!(refusal("ib/a.c:10").contains("nearest: /src/lib/a.c"));
    assert!(refusal("handlr").contains("nearest: handler"));
    for place in ["", "a.c:", "a.c:0", ":4", "a.c:99999999999"] {
        assert_eq!(find(place), Err(PlaceError::Malformed), "{place}");
    }
}

#[test]
fn distances_follow_branches_calls_and_pointers() {
    let (program, graph) = sample();
    let of_edges = |distances: unmaze_program::Distances, edges: &[u32]| -> Vec<Option<u32>> {
        edges.iter().map(|&edge| distances.of_edge(EdgeIndex(edge))).collect()
    };
    let line = graph.find(&program, "a.c:31").unwrap().blocks;
    assert_eq!(of_edges(graph.distances(&line), &[11, 12, 2, 1, 8]), [Some(0), None, Some(2), Some(3), None]);
    let handler = graph.find(&program, "handler").unwrap().blocks;
    assert_eq!(of_edges(graph.distances(&handler), &[6, 5]), [Some(4), None]);
}

#[test]
fn code_behind_two_sides_counts_for_one_of_them() {
    let (program, graph) = sample();
    let reached = graph.reached(|edge| [0, 1, 3, 5, 7, 8].contains(&edge.0));
    let open: Vec<EdgeIndex> = reached.open_sides().collect();
    assert_eq!(open, [2, 4, 6, 9].map(EdgeIndex));
    assert_eq!(open.iter().map(|&side| Behind::new(&reached).edges(side, 100)).collect::<Vec<_>>(), [3, 3, 1, 0]);
    let ranked = Behind::new(&reached).rank(&SourceLines::new(&program, &graph), &open, 3);
    let ranked: Vec<_> = ranked.iter().map(|it| (it.edge.0, it.lines, it.functions.len())).collect();
    assert_eq!(ranked, [(2, 4, 1), (6, 2, 1), (4, 1, 0)]);
}

#[test]
fn a_block_is_behind_a_side_just_when_the_side_has_a_distance_to_it() {
    let (_, graph) = sample();
    let check = |covered: u16| {
        let reached = graph.reached(|edge| covered >> edge.0 & 1 == 1);
        for side in reached.open_sides() {
            let behind = Behind::new(&reached).blocks(side, usize::MAX).to_vec();
            for block in (0..graph.block_count() as u32).map(BlockIndex).filter(|&block| !reached.has(block)) {
                prop_assert_eq!(behind.contains(&block), reached.distances_to(&[block]).of_edge(side).is_some());
            }
        }
        Ok(())
    };
    TestRunner::deterministic().run(&any::<u16>(), check).unwrap();
}
