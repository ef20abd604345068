//! `unmaze triage`, and `replay` on plain builds and under GDB.

use crate::support::{Finished, Scratch, UNMAZE, program_source};
use serde_json::Value;
use std::fs;

fn source() -> String {
    program_source("campaign/five.c")
}

/// Writes inputs that reach each of `bugs` in turn, at many depths and among other atoms.
fn write_crashes(scratch: &Scratch, folder: &str, bugs: &str, count: usize) {
    for (number, bug) in bugs.chars().cycle().take(count).enumerate() {
        let (before, depth, after) = ("x(y)".repeat(number % 7), "(".repeat(number * 7 % 61), "z".repeat(number % 11));
        scratch.write(&format!("{folder}/id:{number:06},sig:06"), format!("{before}{depth}{bug}{after}"));
    }
}

/// Each group's severity, summary, function and count, in their order.
fn groups(report: &Value) -> Vec<String> {
    let describe = |group: &Value| {
        let (severity, title) = (group["severity"].as_str().unwrap(), group["title"].as_str().unwrap());
        format!("{severity}: {}, {}", title.split(" at ").next().unwrap(), group["count"])
    };
    report["groups"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn three_hundred_crashes_of_five_bugs_are_five_groups() {
    let scratch = Scratch::default();
    let program = scratch.build(&source(), &["-O1", "-DHARNESS", "-fsanitize=fuzzer,address"]);
    write_crashes(&scratch, "afl/default/crashes", "NARFW", 300);
    scratch.write("afl/default/crashes/README.txt", "A note of AFL++'s");
    scratch.write("afl/default/queue/id:000000", "()");
    let report = scratch.unmaze(&["triage", "--json", "afl", "--", &program]).expect_status(1).json();
    let expected = [
        "high: double-free in release, 60",
        "high: heap-buffer-overflow in store, 60",
        "medium: heap-buffer-overflow in peek, 60",
        "low: SEGV in follow, 60",
        "low: SIGABRT in check, 60",
    ];
    assert_eq!(groups(&report), expected);
    assert_eq!((&report["inputs"], &report["passed"]), (&300.into(), &Value::Array(vec![])));
    let read = |name: &str| fs::read_to_string(scratch.path(name)).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&read("unmaze-triage/triage.json")).unwrap(), report);
    let all = report["groups"].as_array().unwrap();
    assert_eq!(all.iter().map(|group| read(group["input"].as_str().unwrap())).collect::<String>(), "FWRNA");

    let (markdown, id) = (read("unmaze-triage/triage.md"), all[1]["id"].as_str().unwrap());
    assert!(markdown.contains("\n````\n```\n# broken \\u{1b}[2J\n````\n"), "{markdown}");
    let own = read(&format!("unmaze-triage/{id}/report.md"));
    for part in ["# heap-buffer-overflow in store at ", "printf 'W' > input", "allocated by thread", "five.c:10"] {
        assert!(own.contains(part) && markdown.contains(part), "no {part} in {own}");
    }
    let replay = all[1]["replay"].as_str().unwrap().replacen("unmaze", UNMAZE, 1);
    assert!(scratch.run("sh", &["-c", &replay]).expect_status(1).stdout.contains("heap-buffer-overflow in store"));
}

#[test]
fn a_plain_build_gives_the_same_groups_and_ids() {
    let scratch = Scratch::default();
    write_crashes(&scratch, "crashes", "NARFW", 10);
    scratch.write("crashes/harmless", "()");
    let triage = |words: &[&str]| {
        let report = scratch.unmaze(&[&["triage", "--json", "crashes", "--"], words].concat()).expect_status(1).json();
        let ids: Vec<_> = report["groups"].as_array().unwrap().iter().map(|group| group["id"].clone()).collect();
        assert_eq!(report["passed"], serde_json::json!(["crashes/harmless"]));
        (groups(&report), ids)
    };
    let ours = triage(&[&scratch.build(&source(), &["-O1", "-fsanitize=address"]), "@@"]);
    assert_eq!(ours.0.len(), 5);
    assert_eq!(
        triage(&[&scratch.build_plain(&source(), &["-O1", "-g", "-DHARNESS", "-fsanitize=fuzzer,address"])]),
        ours
    );
}

#[test]
fn replay_takes_a_build_with_no_sanitizer_and_a_script() {
    let scratch = Scratch::default();
    let plain = scratch.build_plain(&source(), &["-O1", "-g"]);
    ["(N", "A", "L", "()"]
        .into_iter()
        .zip(1..)
        .for_each(|(input, number)| _ = scratch.write(&format!("in/{number}"), input));
    scratch.write("script", format!("#!/bin/sh\nexec {plain} \"$@\"\n"));
    scratch.run("chmod", &["+x", "script"]).expect_status(0);
    for words in [&[plain.as_str()][..], &["./script", "@@"]] {
        let run = scratch.unmaze(&[&["replay", "--timeout", "500ms", "in", "--"], words].concat()).expect_status(1);
        let ends = ["crash: SIGSEGV in follow at", "crash: SIGABRT in check at", "time limit in value at", "status 0"];
        assert!(ends.iter().all(|end| run.stdout.contains(end)) && run.stdout.contains("3 of 4"), "{run}");
    }
}

#[test]
fn triage_says_when_it_has_nothing_to_do_and_spares_its_inputs() {
    let scratch = Scratch::default();
    let plain = scratch.build_plain(&source(), &[]);
    scratch.write("in/one", "()");
    let run = scratch.unmaze(&["triage", "in", "-o", "in/result", "--", &plain]).expect_status(0);
    assert!(run.stdout.contains("0 of 1 input failed") && run.stderr.contains("no input fails"), "{run}");
    assert_eq!(scratch.unmaze(&["triage", "--json", "in", "-o", "in/result", "--", &plain]).json()["inputs"], 1);
    scratch.unmaze(&["triage", "in", "-o", "in", "--", &plain]).expect_refusal(&["holds the inputs"]);
    scratch.unmaze(&["triage", "nothing", "--", &plain]).expect_refusal(&["cannot read nothing"]);
}

#[test]
fn gdb_stops_at_the_fault_in_every_way_of_giving_input() {
    let scratch = Scratch::default();
    scratch.write("it's $(a) crash", "((N");
    let (harness, plain) =
        (scratch.build(&source(), &["-DHARNESS", "-fsanitize=fuzzer"]), scratch.build_plain(&source(), &["-g"]));
    for words in [&[harness.as_str()][..], &[&plain], &[&plain, "@@"]] {
        let commands = fs::File::open(scratch.write("commands", "backtrace\n")).unwrap();
        let mut command = scratch.command(UNMAZE);
        let run = Finished::of(command.args(["replay", "--gdb", "it's $(a) crash", "--"]).args(words).stdin(commands));
        assert!(run.stdout.contains("SIGSEGV") && run.stdout.contains("in LLVMFuzzerTestOneInput"), "{run}");
    }
    scratch.unmaze(&["replay", "--gdb", ".", "--", &plain]).expect_refusal(&["takes one input"]);
}

#[test]
fn a_report_shows_the_fault_with_the_program_alone() {
    let scratch = Scratch::default();
    let (harness, plain) =
        (scratch.build(&source(), &["-DHARNESS", "-fsanitize=fuzzer"]), scratch.build_plain(&source(), &["-g"]));
    write_crashes(&scratch, "crashes", "A", 1);
    scratch.write("crashes/harmless", "()");
    for words in [&[harness.as_str()][..], &[&plain], &[&plain, "@@.txt"]] {
        scratch.unmaze(&[&["triage", "crashes", "--"], words].concat()).expect_status(1);
        let markdown = fs::read_to_string(scratch.path("unmaze-triage/triage.md")).unwrap();
        let script = markdown.split_once("Without unmaze:\n\n```sh\n").unwrap().1.split_once("```").unwrap().0;
        scratch.run("sh", &["-c", &format!("{script}test $? = 134")]).expect_status(0);
        assert!(markdown.ends_with("did not fail\n\n- crashes/harmless\n"), "{markdown}");
    }
}

#[test]
fn a_plain_build_that_cannot_be_loaded_passes_no_input() {
    let scratch = Scratch::default();
    scratch.run("clang-22", &["-shared", "-xc", "/dev/null", "-o", "libgone.so"]).expect_status(0);
    let plain = scratch.build_plain(&source(), &["-Wl,--no-as-needed", "-L.", "-lgone"]);
    scratch.write("input", "A");
    scratch.unmaze(&["replay", "input", "--", &plain]).expect_refusal(&["could not be loaded", "libgone.so"]);
}

#[test]
fn groups_that_fail_at_one_place_name_one_another() {
    let scratch = Scratch::default();
    let code = "void fail(void) { __builtin_trap(); }\nvoid a(void) { fail(); }\nvoid b(void) { fail(); }
        int getchar(void); int main(void) { getchar() == 'a' ? a() : b(); }";
    scratch.write("two.c", code);
    ["a", "b"].into_iter().for_each(|name| _ = scratch.write(&format!("crashes/{name}"), name));
    let report = scratch.unmaze(&["triage", "--json", "crashes", "--", &scratch.build_plain("two.c", &["-g"])]).json();
    let [first, second] = [0, 1].map(|index| report["groups"][index]["id"].as_str().unwrap());
    let text = fs::read_to_string(scratch.path(&format!("unmaze-triage/{first}/report.md"))).unwrap();
    assert!(text.contains(&format!("perhaps by the same bug: {second}\n")), "{text}");
}
