//! A run that is cut short, or short of memory, loses nothing.

use super::{conditions, explore, source};
use crate::support::{Scratch, UNMAZE};
use std::{fs, process::Stdio, time::Duration};

const FLAGS: [&str; 5] = ["-DCOUNT=12", "-DSPREAD=400", "-DFORBIDDEN=99", "--search", "random-path"];

/// Kills a run once it has a checkpoint that holds states. Those go by the clock, so it is kept stopped most of the time.
fn kill_midway(scratch: &Scratch, flags: &[&str]) {
    let mut command = scratch.command(UNMAZE);
    let mut child = command.args(["explore", "--jobs", "2"]).args(flags).stdout(Stdio::null()).spawn().unwrap();
    let stall = format!("kill -STOP {0}; sleep 0.05; kill -CONT {0}", child.id());
    while fs::metadata(scratch.path("out/explore/checkpoint")).map_or(true, |file| file.len() < 1000) {
        assert!(child.try_wait().unwrap().is_none(), "it ended before it could be killed");
        scratch.run("sh", &["-c", &stall]).expect_status(0);
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_killed_run_resumes_to_the_same_paths_and_tests() {
    let (scratch, program) = (Scratch::default(), source("choices.c"));
    let flags = [&FLAGS[..], &["--show-paths", "--tests", "all", "-o", "out", &program]].concat();
    kill_midway(&scratch, &flags);
    let answer = explore(&scratch, &flags);
    let mut paths = conditions(&answer);
    paths.dedup();
    assert_eq!((&answer["verdict"], &answer["paths"], paths.len()), (&"safe".into(), &4096.into(), 4096));
    assert_eq!(scratch.files("out/explore/queue").len(), 4096);
    assert_eq!(explore(&scratch, &flags)["counters"], answer["counters"]);
}

#[test]
fn a_damaged_checkpoint_is_refused_and_left_as_it_is() {
    let (scratch, program) = (Scratch::default(), source("choices.c"));
    let flags = [&FLAGS[..], &["-o", "out", &program]].concat();
    kill_midway(&scratch, &flags);
    for name in ["out/explore/checkpoint", "out/explore/states-0"] {
        let whole = fs::read(scratch.path(name)).unwrap();
        let damaged: Vec<u8> =
            whole.iter().enumerate().map(|(at, byte)| if at % 500 == 499 { !byte } else { *byte }).collect();
        scratch.write(name, &damaged);
        let answer = explore(&scratch, &flags);
        assert!(
            answer["verdict"] == "unknown" && answer["incomplete"][0].as_str().unwrap().starts_with("checkpoint: "),
            "{answer}"
        );
        assert!(fs::read(scratch.path(name)).unwrap() == damaged);
        scratch.write(name, whole);
    }
    scratch.unmaze(&["explore", "-DCOUNT=3", "-o", "out", &source("sorting.c")]).expect_refusal(&["another program"]);
    assert_eq!(explore(&scratch, &flags)["paths"], 4096);
}

#[test]
fn near_the_memory_cap_states_go_to_disk_and_are_not_dropped() {
    let flags = [&FLAGS[..3], &["--search", "breadth-first", "--memory", "128M"]].concat();
    let answer = explore(&Scratch::default(), &[&flags[..], &[&source("choices.c")]].concat());
    assert_eq!((&answer["verdict"], &answer["paths"]), (&"safe".into(), &4096.into()), "{answer}");
    assert!(answer["counters"]["spilled_states"].as_u64().unwrap() > 0);
}
