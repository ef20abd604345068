//! Random programs from csmith, with their globals filled from the input, in every body and with merging.
//!
//! `CSMITH_SEEDS=FIRST-LAST` chooses other programs than the few that run by default.

use crate::{
    bodies::{check_bodies, check_trace},
    support::Scratch,
};
use std::{
    fs,
    ops::RangeInclusive,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
};

const DEFAULT_SEEDS: RangeInclusive<u64> = 1..=3;
const INPUT_BYTES: u64 = 1 << 14;
/// Some programs never end, and one that is slow natively would take too long traced.
const NATIVE_TIME_LIMIT: &str = "1";

pub fn seeds() -> RangeInclusive<u64> {
    let Ok(range) = std::env::var("CSMITH_SEEDS") else { return DEFAULT_SEEDS };
    let (first, last) = range.split_once('-').unwrap_or((&range, &range));
    first.parse().expect("a first seed")..=last.parse().expect("a last seed")
}

/// The name in a line such as `static volatile int16_t g_7[2] = ...`, unless it is a constant or a pointer.
fn integer_global(line: &str) -> Option<&str> {
    let declaration = line.strip_prefix("static ")?.split_once(" = ")?.0;
    let (ty, name) = declaration.trim_start_matches("volatile ").split_once(' ')?;
    let name = name.trim_start().split('[').next()?;
    (ty.ends_with("_t") && name.starts_with("g_")).then_some(name)
}

/// Gives a generated program a `main` that takes INPUT and OUTPUT, and that reads even if there is no global.
fn with_input(generated: &str) -> String {
    let fill = |name| format!("  fread((void *)&{name}, 1, sizeof {name}, input);\n");
    let fills: String = generated.lines().filter_map(integer_global).map(fill).collect();
    format!(
        "#define main generated_main\n{generated}\n#undef main\nint main(int argc, char **argv) {{
  FILE *input = fopen(argv[1], \"rb\");\n  freopen(argv[2], \"w\", stdout);\n  fgetc(input);\n{fills}  return generated_main(1, argv);\n}}\n"
    )
}

#[derive(Default)]
struct Nodes {
    all: u64,
    from_merging: u64,
}

/// Returns the nodes that were checked, or None if clang's own build does not finish.
fn check_seed(seed: u64) -> Option<Nodes> {
    let scratch = Scratch::default();
    let generated = scratch.run("csmith", &["--seed", &seed.to_string()]).expect_status(0).stdout;
    scratch.write("random.c", with_input(&generated));
    let scrambled = |index: u64| ((seed << 32 | index).wrapping_mul(0x9e37_79b9_7f4a_7c15).swap_bytes() % 257) as u8;
    scratch.write("input", (0..INPUT_BYTES).map(scrambled).collect::<Vec<_>>());

    let mut nodes = Nodes::default();
    for level in ["-O0", "-O2"] {
        let flags = [level, "-w", "-I/usr/include/csmith"];
        let plain = scratch.build_plain("random.c", &flags);
        scratch.run("timeout", &[NATIVE_TIME_LIMIT, &plain, "input", "want"]).status.success().then_some(())?;
        let want = fs::read_to_string(scratch.path("want")).unwrap();
        assert!(want.starts_with("checksum = "));
        let (built, what) = (scratch.build("random.c", &flags), format!("seed {seed} at {level}"));
        let unmerged = check_bodies(&scratch, &built, &want, &what);
        let merged = check_trace(&scratch, &built, &["--with", "merging"], &want, &format!("{what}, merged"));
        nodes.all += unmerged + merged;
        nodes.from_merging += merged.saturating_sub(unmerged);
    }
    Some(nodes)
}

#[test]
fn every_body_gives_clangs_checksum() {
    let waiting = Mutex::new(seeds());
    let [programs, nodes, from_merging] = [0; 3].map(AtomicU64::new);
    let next_seed = || waiting.lock().unwrap().next();
    let work = || {
        for checked in std::iter::from_fn(next_seed).filter_map(check_seed) {
            programs.fetch_add(1, Relaxed);
            nodes.fetch_add(checked.all, Relaxed);
            from_merging.fetch_add(checked.from_merging, Relaxed);
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });
    let [programs, nodes, from_merging] = [programs, nodes, from_merging].map(AtomicU64::into_inner);
    println!("{programs} of {} programs end natively, and all those agree; {nodes} nodes checked", seeds().count());
    println!("merging made {from_merging} of those nodes");
    assert!(programs > 0 && nodes > 0 && from_merging > 0);
}
