//! Claims, stealing and splitting. With only the solver at work, a campaign ends when all ranks are idle.

use super::finish;
use crate::campaign::{Subject, Way};
use serde_json::Value;

const SOLVER_ALONE: &str = "-i seed --without mutate,paths,merging,retry";

fn part(status: &Value, name: &str, counter: &str) -> u64 {
    status["parts"][name][counter].as_u64().unwrap_or(0)
}

fn with_seed(name: &str, length: usize) -> Subject {
    let subject = Subject::new(name, Way::Harness, &[]);
    subject.scratch.write("seed", vec![b'.'; length]);
    subject
}

#[test]
fn claims_keep_ranks_from_solving_the_same() {
    let run = |flags: &str| {
        let subject = with_seed("spread", 32);
        let ended = finish(subject.job(4, &format!("{SOLVER_ALONE}{flags}"))).expect_status(0);
        assert!(ended.stderr.contains("nothing left to try"), "{ended}");
        subject.assert_counted_once(&ended.json(), 0);
        let (queue, words) =
            (subject.contents("queue").concat(), [0x1122_3344u32, 0x5566_7788, 0x99aa_bb0c, 0xddee_ff10]);
        assert!(words.iter().all(|word| queue.windows(4).any(|bytes| bytes == word.to_le_bytes())));
        ended.json()
    };
    let (with, without) = (run(""), run(",claims"));
    let repeated = |status: &Value| status["cluster"]["repeated_queries"].as_f64().unwrap();
    assert!(repeated(&with) < 0.05 && repeated(&without) > 0.2, "{with} {without}");
    assert!(part(&with, "claims", "refused") > 0, "{with}");
}

#[test]
fn a_long_trace_is_split_among_idle_workers() {
    let subject = Subject::new("many", Way::Harness, &["-DLONG"]);
    subject.scratch.write("seed", [b'.'; 576]);
    let status = subject.fuzz(&format!("--jobs 3 --runs 1500 {SOLVER_ALONE}")).expect_status(0).json();
    assert!(part(&status, "splitting", "parts") >= 2 && part(&status, "stealing", "within_a_process") > 0, "{status}");
    // Another worker's own trace may claim those goals first.
    assert!(status["techniques"]["focus"]["funnel"]["seen"].as_u64() >= Some(16), "{status}");
}

#[test]
fn idle_ranks_steal_from_busy_ones() {
    let subject = with_seed("many", 192);
    let status = finish(subject.job(4, SOLVER_ALONE)).expect_status(0).json();
    assert!(part(&status, "stealing", "from_other_ranks") > 0 && status["corpus"].as_u64() > Some(20), "{status}");
    subject.assert_counted_once(&status, 0);
}
