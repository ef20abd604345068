//! `unmaze trace`, `unmaze solve`, and the difference that each part of solving makes.

use crate::{
    instructions::{is_solved, prepare},
    support::{Finished, Scratch, UNMAZE, program_source},
};

pub fn makes_the_difference(technique: &str, program: &str) {
    let scratch = Scratch::default();
    let [built, plain] = prepare(&scratch, program, "-O2");
    // Following other paths can stumble on what most techniques go straight to.
    let others = match technique {
        "paths" => "faults",
        "retry" => "paths,focus",
        _ => "paths",
    };
    assert!(is_solved(&scratch, [&built, &plain], &["--with", technique, "--without", others]), "with {technique}");
    assert!(
        !is_solved(&scratch, [&built, &plain], &["--without", &format!("{others},{technique}")]),
        "without {technique}"
    );
}

#[test]
fn length_lets_an_input_grow() {
    makes_the_difference("length", "techniques/input_must_grow.c");
}

#[test]
fn tables_follow_a_look_up() {
    makes_the_difference("tables", "techniques/base64_table.c");
}

#[test]
fn tables_follow_a_store() {
    makes_the_difference("tables", "techniques/symbolic_write.c");
}

#[test]
fn floats_are_solved_for() {
    makes_the_difference("floats", "instructions/float_compare.c");
}

#[test]
fn faults_find_a_zero_divisor() {
    makes_the_difference("faults", "techniques/zero_divisor.c");
}

#[test]
fn paths_walk_a_maze() {
    makes_the_difference("paths", "techniques/maze.c");
}

#[test]
fn retry_traces_a_long_run_again() {
    makes_the_difference("retry", "techniques/long_trace.c");
}

#[test]
fn focus_gets_past_work_that_fills_every_trace() {
    makes_the_difference("focus", "techniques/endless_trace.c");
}

#[test]
fn sampling_keeps_a_relation_and_varies_its_fields() {
    makes_the_difference("sampling", "techniques/many_solutions.c");
}

#[test]
fn checksums_are_repaired_in_the_solutions_of_one_path() {
    let scratch = Scratch::default();
    let [built, plain] = prepare(&scratch, "techniques/long_checksum.c", "-O2");
    let solve = |input: &str, out: &str, without: &str| {
        scratch.unmaze(&["solve", "-i", input, "-o", out, "--without", without, "--", &built, "@@"]);
        scratch.files(out).into_iter().map(|path| path.to_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let is_valid = |path: &String| std::fs::read(path).is_ok_and(|bytes| bytes.len() == 64 && bytes[56..] != [b'A'; 8]);
    let valid = solve("seed", "first", "smt").into_iter().find(is_valid).expect("an input whose sum is right");
    let aborts = |inputs: Vec<String>| inputs.iter().any(|input| scratch.run(&plain, &[input]).aborted());
    assert!(aborts(solve(&valid, "with", "smt")));
    assert!(!aborts(solve(&valid, "without", "smt,checksums,inversion")));
}

#[test]
fn a_trace_shows_each_branch_and_each_loss_with_its_line() {
    let scratch = Scratch::default();
    scratch.write("foreign.c", "unsigned foreign(unsigned value) { return value; }");
    scratch.run("clang-22", &["-c", "foreign.c"]).expect_status(0);
    let source = program_source("losses.c");
    let built = scratch.build(&source, &["-O1", "foreign.o"]);
    scratch.write("seed", [b'A'; 16]);
    let text = std::fs::read_to_string(&source).unwrap();
    let line_of = |mark: &str| 1 + text.lines().position(|line| line.ends_with(&format!("// {mark}"))).unwrap();

    let shown = scratch.unmaze(&["trace", "-i", "seed", "--", &built, "@@"]).expect_status(0).stdout;
    let is_branch = |line: &str| {
        line.contains(&format!("losses.c:{}:", line_of("branch")))
            && line.ends_with("in[0..4] != 0x11223344  [bytes 0..4]")
    };
    assert!(shown.lines().any(is_branch), "{shown}");

    let result = scratch.unmaze(&["trace", "--json", "-i", "seed", "--", &built, "@@"]).expect_status(0).json();
    assert_eq!((&result["input_bytes_read"], &result["truncated"]), (&16.into(), &false.into()));
    for cause in ["unsupported", "inline-assembly", "foreign-call"] {
        let is_there =
            |loss: &serde_json::Value| loss["cause"] == cause && loss["line"] == line_of(cause) && loss["count"] == 1;
        assert!(result["lost"].as_array().unwrap().iter().any(is_there), "{cause} in {result}");
    }

    let focused = scratch.unmaze(&["trace", "--json", "--focus", "8..12", "-i", "seed", "--", &built, "@@"]).json();
    assert_eq!((&focused["branches"], focused["lost"].as_array().unwrap().len()), (&0.into(), 1));
}

#[test]
fn solve_writes_an_input_for_each_branch_and_keeps_what_is_there() {
    let scratch = Scratch::default();
    let [built, _] = prepare(&scratch, "instructions/switch_cases.c", "-O2");
    scratch.write("out/000000", "mine");
    let plainly = "--without=recipes,polytopes";
    let solve =
        ["solve", "--json", plainly, "--dump-queries", "queries", "-i", "seed", "-o", "out", "--", &built, "@@"];
    let result = scratch.unmaze(&solve).expect_status(0).json();
    // The length, and four cases.
    assert_eq!((&result["inputs"], &result["flipped"]), (&5.into(), &5.into()), "{result}");
    assert_eq!(scratch.files("out").len(), 6);
    assert_eq!(std::fs::read(scratch.path("out/000000")).unwrap(), b"mine");
    for query in scratch.files("queries") {
        assert!(scratch.run("z3", &[query.to_str().unwrap()]).stdout.starts_with("sat"));
    }
}

#[test]
fn a_trace_survives_a_crash_and_an_endless_loop() {
    let scratch = Scratch::default();
    let source = "#include <unistd.h>\nint main(void) { char in[2]; read(0, in, 2);\n if (in[0] == 'c') *(volatile int *)8 = 0;\n while (in[0] == 'h') pause(); }";
    scratch.write("ends.c", source);
    let built = scratch.build("ends.c", &["-w"]);
    for (input, status, branches, truncated) in [("cc", 1, 1, false), ("hh", 0, 2, true)] {
        scratch.write("seed", input);
        let result = scratch
            .unmaze(&["trace", "--json", "--timeout", "500ms", "-i", "seed", "--", &built])
            .expect_status(status)
            .json();
        assert_eq!((&result["branches"], &result["truncated"]), (&branches.into(), &truncated.into()));
    }
}

#[test]
fn tracing_refuses_with_the_cause() {
    let scratch = Scratch::default();
    let [built, plain] = prepare(&scratch, "instructions/widths.c", "-O2");
    let trace = |input: &str, command: &[&str]| scratch.unmaze(&[&["trace", "-i", input, "--"], command].concat());
    trace("seed", &[&built]).expect_refusal(&["@@"]);
    trace("seed", &[&plain, "@@"]).expect_refusal(&["unmaze cc"]);
    trace("nothing", &[&built, "@@"]).expect_refusal(&["cannot read nothing"]);
    trace(".", &[&built, "@@"]).expect_refusal(&["is a folder"]);
}

#[test]
fn without_z3_there_is_a_warning_and_the_other_stages_go_on() {
    let scratch = Scratch::default();
    let [built, _] = prepare(&scratch, "instructions/nested_magic.c", "-O2");
    let fuzz = [
        "fuzz",
        "-i",
        "seed",
        "-o",
        "out",
        "-j1",
        "--seed",
        "1",
        "--runs",
        "4000",
        "--stop-on-crash",
        "--",
        &built,
        "@@",
    ];
    let run = Finished::of(scratch.command(UNMAZE).args(fuzz).env("PATH", "/nowhere")).expect_status(1);
    assert!(run.stderr.contains("z3 is not on the PATH"), "{run}");
}

#[test]
fn a_program_that_defines_the_servers_functions_does_not_reach_it() {
    let scratch = Scratch::default();
    let names = ["send", "recv", "poll", "kill", "open", "close", "write", "wait4", "clock_gettime"];
    let traps: String = names.iter().map(|name| format!("int {name}(void) {{ __builtin_trap(); }}\n")).collect();
    scratch.write(
        "mocks.c",
        traps + "int LLVMFuzzerTestOneInput(const int *data, long size) { return size > 3 && *data == 7; }",
    );
    let built = scratch.build("mocks.c", &["-w", "-fsanitize=fuzzer"]);
    let result = scratch.unmaze(&[
        "fuzz",
        "--json",
        "-o",
        "out",
        "-j1",
        "--seed",
        "1",
        "--runs",
        "2000",
        "--without",
        "concolic",
        "--",
        &built,
    ]);
    assert!(result.expect_status(0).json()["corpus"].as_u64().unwrap() >= 3);
}
