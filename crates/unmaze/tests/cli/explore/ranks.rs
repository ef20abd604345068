//! `explore --mpi` gives each path once, whatever becomes of the ranks.

use super::{conditions, explore, source};
use crate::{
    launcher::LOOPBACK,
    support::{Finished, Scratch},
};
use serde_json::Value;
use std::{
    fs,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

const CHOICES: &str = "-DCOUNT=13 -DSPREAD=400 -DFORBIDDEN=99 --search random-path -o out";

fn job(scratch: &Scratch, ranks: u32, flags: &str, program: &str) -> Command {
    let mut command = scratch.mpirun(&[], LOOPBACK);
    command.args(scratch.ranks(ranks, &format!("explore --mpi --json --jobs 1 --seed 1 {flags}"))).arg(source(program));
    command
}

/// Returns once the job has a checkpoint that holds states.
fn start(scratch: &Scratch, ranks: u32) -> Child {
    let mut command = job(scratch, ranks, CHOICES, "choices.c");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    while fs::metadata(scratch.path("out/explore/checkpoint")).map_or(true, |file| file.len() < 1000) {
        assert!(child.try_wait().unwrap().is_none(), "it ended too soon");
        thread::sleep(Duration::from_millis(2));
    }
    child
}

#[track_caller]
fn assert_all_choices(answer: &Value) {
    assert_eq!((&answer["verdict"], &answer["paths"]), (&"safe".into(), &(1 << 13).into()), "{answer}");
}

#[test]
fn three_ranks_give_the_paths_of_one_and_its_bug() {
    let scratch = Scratch::default();
    let alone = explore(&scratch, &["--show-paths", "-DCOUNT=7", &source("sorting.c")]);
    let shared = Finished::of(&mut job(&scratch, 3, "--show-paths -DCOUNT=7", "sorting.c")).expect_status(0).json();
    assert!(shared["paths"] == 5040 && conditions(&shared) == conditions(&alone) && shared["edges"] == alone["edges"]);
    assert!(shared["cluster"]["paths"].as_u64() > Some(0), "{}", shared["cluster"]);

    let flags = "-DCOUNT=10 -DSPREAD=1 -DFORBIDDEN=10 -o out";
    let faulty = Finished::of(&mut job(&scratch, 3, flags, "choices.c")).expect_status(1).json();
    assert!(faulty["paths"] == 1023 && fs::exists(scratch.path(faulty["bugs"][0]["test"].as_str().unwrap())).unwrap());
}

#[test]
fn the_states_of_a_stopped_rank_run_elsewhere() {
    let scratch = Scratch::default();
    let running = start(&scratch, 2);
    scratch.signal_rank(1, "STOP");
    let output = running.wait_with_output().unwrap();
    assert_all_choices(&serde_json::from_slice(&output.stdout).unwrap());
    assert!(output.status.success());
}

#[test]
fn after_a_rank_is_killed_another_number_of_ranks_resume() {
    let scratch = Scratch::default();
    let mut running = start(&scratch, 3);
    scratch.signal_rank(2, "KILL");
    assert!(!running.wait().unwrap().success());
    assert_all_choices(&Finished::of(&mut job(&scratch, 2, CHOICES, "choices.c")).expect_status(0).json());
}

#[test]
fn ranks_with_other_programs_are_refused() {
    let scratch = Scratch::default();
    let mut command = job(&scratch, 1, "-DCOUNT=3", "sorting.c");
    command.arg(":").args(scratch.ranks(1, "explore --mpi -DCOUNT=4")).arg(source("sorting.c"));
    Finished::of(&mut command).expect_refusal(&["rank 1 on ", "has another program"]);
}
