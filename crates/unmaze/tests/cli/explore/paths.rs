//! The set of paths is the source's, however it is searched.

use super::{conditions, explore, explore_text, list, source};
use crate::support::Scratch;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/three-paths/three_paths.c");

#[test]
fn the_example_has_three_paths_of_15_and_1_and_9_inputs() {
    let scratch = Scratch::default();
    let answer = explore(&scratch, &["--count", EXAMPLE]);
    let mut counts: Vec<_> =
        list(&answer, "path_list").iter().map(|path| (path["status"].as_u64(), path["inputs"].as_u64())).collect();
    counts.sort();
    assert_eq!(counts, [(0, 15), (1, 1), (2, 9)].map(|(status, inputs)| (Some(status), Some(inputs))));
    let claimed = scratch.unmaze(&["explore", "-DCLAIM", "-o", "out", EXAMPLE]).expect_status(1).stdout;
    assert!(claimed.contains("x = 1 ") && claimed.contains("y = 2 "), "{claimed}");
    assert_eq!(explore(&scratch, &["-DCLAIM", "-DMENDED", EXAMPLE])["verdict"], "safe");
}

#[test]
fn every_search_and_any_number_of_jobs_give_the_same_paths() {
    let (scratch, program) = (Scratch::default(), source("sorting.c"));
    let paths =
        |flags: &[&str]| conditions(&explore(&scratch, &[&["--show-paths", "-DCOUNT=6", &program], flags].concat()));
    let mut expected = paths(&[]);
    expected.dedup();
    assert_eq!(expected.len(), 720);
    for search in ["depth-first", "breadth-first", "random-path", "nearest-uncovered", "path-covers"] {
        assert!(paths(&["--search", search]) == expected, "{search}");
    }
    assert!(paths(&["--jobs", "3"]) == expected);
}

#[test]
fn few_solutions_and_linear_sums_need_no_smt_solver() {
    let divisors = "int main(void) { int x = klee_range(1, 40, \"x\"), y = klee_range(1, 40, \"y\"), a = x, b = y;
        while (b) { int rest = a % b; a = b; b = rest; } assert(x % a == 0 && y % a == 0); }";
    let overlaps =
        "int main(void) { int ends[4]; for (int at = 0; at < 4; at++) ends[at] = klee_range(0, 1000000, \"end\");
        int low = ends[0] > ends[1] ? ends[0] : ends[1], high = ends[2] < ends[3] ? ends[2] : ends[3];
        if (low < high) assert(high - low + ends[0] + 1 <= ends[2] + ends[3] - ends[1]); }";
    for (text, method) in [(divisors, "by_lists"), (overlaps, "by_elimination")] {
        let answer = explore_text(&Scratch::default(), text, &["--without", "smt,abstraction"]);
        assert!(answer["verdict"] == "safe" && answer["counters"]["answered"][method] != 0, "{answer}");
    }
}

#[test]
fn merging_joins_paths_and_keeps_their_bug() {
    let (scratch, program) = (Scratch::default(), source("choices.c"));
    let run = |forbidden, out| {
        explore(&scratch, &["--with", "merge", "-DCOUNT=40", "-DSPREAD=1", forbidden, "-o", out, &program])
    };
    let safe = run("-DFORBIDDEN=41", "safe");
    assert_eq!(
        (&safe["verdict"], &safe["paths"], &safe["counters"]["merged_states"]),
        (&"safe".into(), &1.into(), &40.into())
    );
    assert_eq!(run("-DFORBIDDEN=33", "unsafe")["bugs"][0]["kind"], "assertion");
}

#[test]
fn tests_are_written_for_all_paths_or_for_new_coverage() {
    let (scratch, program) = (Scratch::default(), source("sorting.c"));
    let tests = |which| {
        explore(&scratch, &["--tests", which, "-o", which, "-DCOUNT=4", &program]);
        scratch.files(which).iter().filter(|file| file.extension().is_some_and(|end| end == "ktest")).count()
    };
    assert_eq!((tests("all"), tests("none")), (24, 0));
    assert!((2..5).contains(&tests("new")));
}
