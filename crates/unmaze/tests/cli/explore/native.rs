//! A built program takes natively the paths that were predicted, edge for edge.

use crate::support::{Finished, Scratch, UNMAZE, program_source};

fn script(scratch: &Scratch, name: &str, arguments: &[&str]) -> Finished {
    let path = format!("{}/../../scripts/explore/{name}", env!("CARGO_MANIFEST_DIR"));
    Finished::of(scratch.command(&path).env("UNMAZE", UNMAZE).args(arguments)).expect_status(0)
}

#[test]
fn every_example_takes_its_path_natively() {
    let scratch = Scratch::default();
    // A unit with no code must reach the executor too.
    scratch.write("table.c", "const char *const keywords[] = {\"if\", \"in\", 0};\n");
    script(&scratch, "edge-digest-cc", &["-O2", "-c", "table.c", "-o", "table.o"]);
    script(&scratch, "edge-digest-cc", &["-O2", "-c", &program_source("models/tokens.c"), "-o", "tokens.o"]);
    script(&scratch, "edge-digest-cc", &["tokens.o", "table.o", "-o", "tokens"]);

    scratch.write("seed", "if 0x1f in -7 other");
    assert_eq!(script(&scratch, "compare", &["tokens", "seed"]).stdout, "tokens on seed: 1 of 1 paths agree\n");
    // Anything that was left out would have a line of its own.
    let all = script(&scratch, "compare", &["tokens", "--max-len", "3", "--time", "1h"]).stdout;
    let paths: u32 = all.split(' ').nth(1).unwrap().parse().unwrap();
    assert!(paths > 20 && all == format!("tokens: {paths} of {paths} paths agree\n"), "{all}");
}
