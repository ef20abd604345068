//! AFL++'s macros.

use super::{fuzz, unmaze};
use crate::support::{Finished, Scratch, UNMAZE, program_source};
use std::fs::{self, File};

/// Fuzzes to the bug, sees the program alone fail on its input, and returns what the program logged in the campaign.
fn log_of_campaign(flags: &[&str], arguments: &str) -> String {
    let scratch = Scratch::default();
    let program = scratch.build(&program_source("harnesses/persistent.c"), &[&["-Wall", "-Werror"], flags].concat());
    // The solver needs so few runs that only the seeds take a process to its last round.
    (0..150).for_each(|number| _ = scratch.write(&format!("seeds/{number}"), format!("{number:064}")));
    let status = fuzz(&scratch, &format!("-i seeds -o out --runs 30000 --stop-on-crash -- {program} {arguments}"))
        .expect_status(1)
        .json();
    let (log, finding) = (fs::read_to_string(scratch.path("log")).unwrap(), &status["findings"][0]);
    let own = finding["stack"].as_array().unwrap().iter().find(|frame| frame["in_project"] == true).unwrap();
    assert!(finding["state"] == "open" && own["function"] == "main", "{finding}");
    let input = File::open(finding["input"].as_str().unwrap()).unwrap();
    assert!(Finished::of(scratch.command(&program).stdin(input)).aborted());
    scratch.run(&program, &[]).expect_status(7);
    log
}

#[test]
fn a_loop_runs_its_number_of_inputs_in_a_process_and_main_is_solved() {
    for (flags, arguments) in
        [(&["-O2", "-g"][..], ""), (&["-O0", "-DREADS"], ""), (&["-O1", "-DREADS", "-fsanitize=address"], "@@")]
    {
        let log = log_of_campaign(flags, arguments);
        assert!(log.matches('s').count() == 1 && log.contains('r') && !log.contains('!'), "{flags:?}: {log}");
    }
}

#[test]
fn what_comes_before_init_runs_once() {
    for flags in [&["-O1", "-DONCE"][..], &["-O1", "-DONCE", "-DREADS"]] {
        assert_eq!(log_of_campaign(flags, ""), "s");
    }
}

#[test]
fn a_loop_may_lie_among_destructors_and_exceptions() {
    let scratch = Scratch::default();
    let program = scratch.build(&program_source("harnesses/cxx_loop.cpp"), &["-O1", "-pedantic", "-Werror"]);
    scratch.run(&program, &[]).expect_status("short".len() as i32);
    fuzz(&scratch, &format!("-o out --runs 30000 --stop-on-crash -- {program}")).expect_status(1);
    fuzz(&scratch, &format!("-o varied --runs 1 --vary args -- {program}")).expect_refusal(&["UNMAZE_AFL_MACROS=0"]);
}

#[test]
fn only_a_source_that_names_a_macro_gets_them() {
    let scratch = Scratch::default();
    scratch.write("plain.c", "int x;");
    scratch.write("asks.c", "#include <driver.h>");
    scratch.write("include/driver.h", "#ifdef __AFL_LOOP\n#endif");
    let has_macros = |done: Finished| done.expect_status(0).stdout.contains("__AFL_INIT");
    assert!(
        !has_macros(unmaze(&scratch, "cc -E -dM plain.c"))
            && has_macros(unmaze(&scratch, "cc -E -dM -Iinclude asks.c"))
    );
    for (choice, source, expected) in [("1", "plain.c", true), ("0", "asks.c", false)] {
        let mut command = scratch.command(UNMAZE);
        command.args(["cc", "-E", "-dM", "-Iinclude", source]).env("UNMAZE_AFL_MACROS", choice);
        assert_eq!(has_macros(Finished::of(&mut command)), expected);
    }
}
