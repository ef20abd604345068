//! Large programs, many seeds, and a cap on the disk.

use super::{fuzz, harness, unmaze};
use crate::support::Scratch;
use std::{fs, time::Duration};
use unmaze_runner::{Batch, Limits, Report, Runner, Stop, Target};

/// A unit that adds its functions to `table`. All its names are local, so it can be linked many times.
const UNIT: &str = "extern void (*table[])(int); extern int filled; extern volatile int sink;
    #define C(n) case n: sink = n;
    #define C8(n) C(n) C(n + 1) C(n + 2) C(n + 3) C(n + 4) C(n + 5) C(n + 6) C(n + 7)
    #define C64(n) C8(n) C8(n + 8) C8(n + 16) C8(n + 24) C8(n + 32) C8(n + 40) C8(n + 48) C8(n + 56)
    static void small(int x) { if (x & 1) sink = 0; }
    static void large(int x) { switch (2 * x) { C64(0) C64(64) C64(128) C64(192) C64(256) C64(320) C64(384) } }
    __attribute__((constructor)) static void add(void) { table[filled++] = small, table[filled++] = large; }";

#[test]
fn marks_give_the_same_hits_as_reading_every_counter() {
    let scratch = Scratch::default();
    scratch.write("unit.c", UNIT);
    scratch.write("table.c", "void (*table[256])(int); int filled;");
    unmaze(&scratch, "cc -c unit.c").expect_status(0);
    let body = "extern void (*table[])(int); extern int filled;
        if (size == 1) usleep(20000);
        for (size_t at = 1; at < size; at += 2) table[data[at - 1] % filled](data[at]);
        if (size == 7) abort();";
    harness(&scratch, "h", body, &[&["table.c"][..], &["unit.o"; 80]].concat());
    let target = Target::new(&scratch.path("h"), &[]).unwrap().into();
    let inputs: Vec<Vec<u8>> =
        (0..300usize).map(|n| (0..2 + n % 6).map(|at| (n * n / (at + 1) + 31 * at) as u8).collect()).collect();
    // A runner marks until its executions have been slow, and a new one always does.
    let hits = |mut inputs: &[Vec<u8>], is_slow: bool| {
        let (mut runner, mut all) = (Runner::start(&target, Stop::default()).unwrap(), Vec::new());
        assert!(runner.edge_limit() > 1 << 15);
        if is_slow {
            runner.diagnose(b"x", &Limits::default()).unwrap();
        }
        while !inputs.is_empty() {
            let mut batch = Batch::default();
            inputs.iter().for_each(|input| assert!(batch.push(input)));
            let ran = runner.run(&batch, Report::AllHits, &Limits::default(), Duration::from_secs(60)).unwrap();
            all.extend(ran.iter().map(|execution| execution.hits.to_vec()));
            inputs = &inputs[ran.len()..];
        }
        all
    };
    let marked = hits(&inputs, false);
    assert!(marked.iter().all(|hits| hits.len() > 3) && marked == hits(&inputs, true));
}

#[test]
fn the_search_does_not_wait_for_all_seeds_and_the_rest_are_reported() {
    let scratch = Scratch::default();
    harness(&scratch, "h", "if (size > 3 && data[0] == 'S') usleep(5000);", &[]);
    (0..2000).for_each(|number| _ = scratch.write(&format!("seeds/{number}"), format!("S{number:04}")));
    let run = fuzz(&scratch, "-i seeds -o out --time 3s -- ./h").expect_status(0);
    let (status, left) = (run.json(), run.json()["not_run"].as_u64().unwrap());
    let ran = status["techniques"]["seed"]["proposed"].as_u64().unwrap();
    assert!(left > 0 && ran + left >= 2000 && run.stderr.contains(&format!("{left} inputs not yet run")), "{run}");
    assert!(status["techniques"]["mutate"]["proposed"].as_u64() > Some(0), "{run}");
}

#[test]
fn a_cap_drops_what_can_be_made_again_and_nothing_else() {
    let scratch = Scratch::default();
    harness(&scratch, "h", "if (size > 1 && data[0] == 'a') sink++;\nif (size == 3) abort();", &[]);
    fuzz(&scratch, "-o out --runs 3000 -- ./h").expect_status(1);
    let kept = || [scratch.files("out/unmaze/queue"), scratch.files("out/unmaze/crashes")].concat();
    let (before, log) = (kept(), scratch.path("out/unmaze/decisions.jsonl"));
    fs::write(&log, "x".repeat(2 << 20)).unwrap();
    let run = fuzz(&scratch, "-o out --runs 0 --max-disk 1M -- ./h").expect_status(1);
    assert!(run.stderr.contains("log of decisions") && !run.stderr.contains("campaign ends") && !log.exists(), "{run}");

    let run = fuzz(&scratch, "-o out --max-disk 4K -- ./h").expect_status(1);
    assert!(run.stderr.contains("fill --max-disk") && before.iter().all(|path| kept().contains(path)), "{run}");
    assert_eq!(unmaze(&scratch, "status --json out").json()["findings"].as_array().unwrap().len(), 1);
}
