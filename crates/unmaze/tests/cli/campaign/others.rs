//! `--sync` and `--engine`. The tools of AFL++ are those on the `PATH`.

use super::{Running, Subject, Way, findings, wait_until};
use crate::support::{Finished, UNMAZE, afl_tool, program_source};
use serde_json::Value;
use std::{fs, path::PathBuf, process::Stdio};

const SEED: &str = "abcdefghijkl";

fn subject(way: Way) -> Subject {
    let subject = Subject::new("beside", way, &[]);
    subject.scratch.write("seeds/seed", SEED);
    subject.scratch.write("tokens", "\"sesame\"\n");
    subject
}

/// A campaign in which only the engine proposes, and which ends at the crash.
fn fuzz_by(subject: &Subject, engine: &str) -> Finished {
    let mut command = subject.scratch.command(UNMAZE);
    command.args("fuzz -i seeds -o out --json --seed 1 --jobs 1 --time 3m --stop-on-crash".split(' '));
    command.args(["--without", "mutate,concolic", "--engine", engine, "--"]).args(&subject.words);
    Finished::of(command.env("TMPDIR", subject.scratch.path(""))).expect_status(1)
}

/// The inputs in an instance's queue that have `mark` in their name, and for which the program prints `word`.
fn inputs_that_print(subject: &Subject, instance: &str, mark: &str, word: &str) -> usize {
    let files = fs::read_dir(subject.scratch.path(&format!("out/{instance}/queue"))).into_iter().flatten().flatten();
    let marked = files.filter(|file| file.file_name().to_string_lossy().contains(mark)).map(|file| file.path());
    let prints =
        |path: &PathBuf| Finished::of(subject.scratch.command(&subject.words[0]).arg(path)).stderr.contains(word);
    marked.filter(prints).count()
}

#[track_caller]
fn assert_found_by(status: &Value, engine: &str) {
    assert_eq!(findings(status), ["open, crash, SIGABRT, LLVMFuzzerTestOneInput"]);
    let counts = &status["techniques"][engine];
    assert!(status["findings"][0]["technique"] == engine && counts["cpu_seconds"].as_f64() > Some(0.0), "{status}");
}

#[test]
fn afl_fuzz_imports_what_we_solve_and_we_import_what_it_guesses() {
    let subject = subject(Way::Harness);
    let mut afl = afl_tool(&subject.scratch, "afl-fuzz -M main -i seeds -o out -x tokens -s 1 -t 5000 -V 300");
    let afl = Running(Some(afl.args(&subject.words).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()));
    wait_until(|| subject.scratch.path("out/main/queue").is_dir());
    subject.fuzz("--runs 1").expect_refusal(&["--sync"]);

    let mut ours = subject.command("fuzz -i seeds -o out --sync --json --jobs 1 --time 5m --without mutate");
    let ours = Running(Some(ours.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()));
    wait_until(|| inputs_that_print(&subject, "unmaze", "op:sync", "guessed") > 0);
    wait_until(|| inputs_that_print(&subject, "main", "sync:unmaze", "solved") > 0);
    [&afl, &ours].iter().for_each(|running| running.signal("INT"));
    afl.wait();
    let status = ours.wait().expect_status(0).json();
    assert!(status["techniques"]["sync"]["admitted"].as_u64() > Some(0) && status["parts"]["sync"]["peers_met"] == 1);
}

#[test]
fn a_peers_crashes_are_run_and_what_is_no_input_is_passed_over() {
    let subject = subject(Way::File);
    for (name, content) in [
        ("peer/queue/id:000000", &b"....sesame...."[..]),
        ("peer/queue/id:000001", &vec![b'x'; 2 << 20]),
        ("peer/queue/id:000002,sync:unmaze,src:000000", b"an echo"),
        ("peer/queue/.state/id:000003", b"hidden"),
        (".hidden/queue/id:000000", b"hidden"),
        ("peer/crashes/README.txt", b"no input"),
        ("peer/crashes/id:000000,sig:06", b"boom!!......"),
    ] {
        subject.scratch.write(&format!("out/{name}"), content);
    }
    subject.scratch.run("mkfifo", &["out/peer/queue/id:000004"]).expect_status(0);
    let status =
        subject.fuzz("-i seeds --sync --stop-on-crash --time 3m --without mutate,concolic").expect_status(1).json();
    assert_found_by(&status, "sync");
    let counts = [&status["techniques"]["sync"]["proposed"], &status["parts"]["sync"]["files_skipped"]];
    assert_eq!(counts, [2, 1]);
    assert_eq!(inputs_that_print(&subject, "unmaze", "op:sync", "guessed"), 1);
}

#[test]
fn afl_fuzz_is_an_engine_on_our_own_build_and_leaves_nothing_behind() {
    let subject = subject(Way::Harness);
    subject.scratch.write("tokens", "\"boom!!\"\n");
    assert_found_by(&fuzz_by(&subject, "afl=-x tokens -t 5000").json(), "afl");
    wait_until(|| subject.processes() == 0);
    let names = fs::read_dir(subject.scratch.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("unmaze-")).count(), 0);
}

#[test]
fn libfuzzer_is_an_engine() {
    let subject = subject(Way::File);
    let theirs = subject.scratch.build_plain(&program_source("campaign/beside.c"), &["-DHARNESS", "-fsanitize=fuzzer"]);
    subject.scratch.write("tokens", "\"boom!!\"\n");
    assert_found_by(&fuzz_by(&subject, &format!("libfuzzer={theirs} -dict=tokens")).json(), "libfuzzer");
}

#[test]
fn a_one_path_command_gets_each_new_input_and_its_outputs_have_that_parent() {
    let subject = subject(Way::File);
    // It needs two generations, and takes the variables of SymCC for one and of SymSan for the other.
    let script = r#"
        if grep -q sesame "$SYMCC_INPUT_FILE"; then printf 'boom!!......' >"${TAINT_OPTIONS##*output_dir=}/0"
        else { cat "$1"; printf sesame; } >"$SYMCC_OUTPUT_DIR/000000"; fi; exit 1"#;
    subject.scratch.write("solver", script);
    let status = fuzz_by(&subject, "one-path=sh solver @@").json();
    assert_found_by(&status, "one-path");
    assert_eq!(inputs_that_print(&subject, "unmaze", "id:000001,src:000000", "guessed"), 1);
    assert!(status["findings"][0]["parent"] == 1 && status["parts"]["one-path"]["deaths"].is_null(), "{status}");
}

#[test]
fn a_fuzzer_that_dies_starts_again_after_longer_pauses_and_is_fed_what_is_admitted() {
    let subject = subject(Way::File);
    let script = r#"
        echo >>starts
        [ $(wc -l <starts) -gt 2 ] || { printf '\033[1;31mout of luck\033[0m\n'; exit 3; }
        printf '....sesame....' >"$2/first"
        until grep -rq sesame "$1"; do sleep 0.01; done
        printf 'boom!!......' >"$2/second"
        sleep 600"#;
    subject.scratch.write("fuzzer", script);
    let finished = fuzz_by(&subject, "fuzzer=sh fuzzer {in} {out}");
    for pause in ["500ms", "1s"] {
        let warning = format!("fuzzer ended (exit status: 3), and starts again in {pause}; it said: out of luck\n");
        assert!(finished.stderr.contains(&warning), "{finished}");
    }
    let status = finished.json();
    assert_found_by(&status, "fuzzer");
    assert_eq!([&status["parts"]["fuzzer"]["starts"], &status["parts"]["fuzzer"]["deaths"]], [3, 2]);
}

#[test]
fn an_engine_that_cannot_work_is_refused_before_anything_is_written() {
    let subject = subject(Way::File);
    subject.fuzz("--engine klee").expect_refusal(&["choose from afl, libfuzzer"]);
    subject.fuzz("--engine libfuzzer=./absent").expect_refusal(&["no executable `./absent`"]);
    subject.fuzz("--engine afl --confine").expect_refusal(&["--confine"]);
    assert!(!subject.scratch.path("out").exists());
}
