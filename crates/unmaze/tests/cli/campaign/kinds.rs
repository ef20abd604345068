//! The kinds of finding, the sanitizers behind them, and crashes that an input alone does not explain.

use super::{Subject, Way, findings};
use crate::support::{Finished, program_source};
use serde_json::Value;
use std::{fs, path::Path};

fn finding_in<'a>(status: &'a Value, function: &str) -> &'a Value {
    let has = |finding: &&Value| finding["stack"].as_array().unwrap().iter().any(|it| it["function"] == function);
    status["findings"].as_array().unwrap().iter().find(has).unwrap_or_else(|| panic!("none in {function}: {status}"))
}

#[test]
fn eight_bugs_are_eight_findings_of_their_kinds() {
    let subject = Subject::new("eight", Way::Harness, &["-fsanitize=address,signed-integer-overflow"]);
    let source = program_source("campaign/eight.c");
    let scratch = &subject.scratch;
    scratch.unmaze(&["cc", "-O1", "-DHARNESS", "-fsanitize=fuzzer,memory", &source, "-o", "memory"]).expect_status(0);
    let run = subject.fuzz("--runs 4000 --timeout 300ms --also ./memory").expect_status(1);
    let status = run.json();
    let mut found = findings(&status);
    // Nearly all of the loop's time may be in the function that it calls.
    found[7] = found[7].replace("step", "endless_loop");
    let expected = [
        "open, crash, SIGABRT, write_after_close",
        "open, leak, leak, leak",
        "open, oom, allocation-size-too-big, huge_allocation",
        "open, sanitizer, heap-buffer-overflow, overflow",
        "open, sanitizer, heap-use-after-free, use_after_free",
        "open, sanitizer, signed-integer-overflow, signed_overflow",
        "open, sanitizer, use-of-uninitialized-value, use_uninitialised",
        "open, timeout, ran past its time limit, endless_loop",
    ];
    assert_eq!(found, expected, "{run}");
    assert_eq!(finding_in(&status, "use_uninitialised")["program"], "./memory");
    assert!(run.stderr.contains(" -- ./memory\n") && run.stderr.contains("after the 1 input in "), "{run}");
    let output = finding_in(&status, "use_after_free")["output"].as_str().unwrap();
    assert!(output.split_once("freed by thread").unwrap().1.contains("use_after_free at "), "{output}");
    assert_eq!(finding_in(&status, "overflow")["severity"], "high");

    for function in ["leak", "write_after_close", "huge_allocation"] {
        let finding = finding_in(&status, function);
        let replay = format!("replay --json {}", finding["input"].as_str().unwrap());
        let replayed = Finished::of(&mut subject.command(&replay)).expect_status(1).json();
        assert_eq!(replayed["inputs"][0]["finding"]["id"], finding["id"]);
    }
    let last = finding_in(&status, "write_after_close")["input"].as_str().unwrap();
    Finished::of(&mut subject.command(&format!("minimize -i {last} -o small"))).expect_status(0);
    let pair = [".earlier/small/000000", "small"];
    assert_eq!(pair.map(|name| fs::read_to_string(scratch.path(name)).unwrap()), ["LOSE0", "RITE0"]);
    assert!(scratch.run(&subject.words[0], &pair).aborted());

    let resumed = subject.fuzz("--runs 0 --timeout 300ms --also ./memory --fail-on slow").expect_status(0).json();
    assert_eq!(findings(&resumed), findings(&status));
    scratch.unmaze(&["status", "out", "--fail-on", "slow,leak"]).expect_status(1);
}

#[test]
fn a_leak_is_found_in_a_main_program_unless_the_user_forbids_it() {
    for sanitizer in ["-fsanitize=address", "-fsanitize=leak"] {
        let subject = Subject::new("bugs", Way::File, &[sanitizer]).with("BUGS", "l");
        subject.scratch.write("seeds/one", "leak");
        subject.scratch.write("seeds/other", "fine");
        let status = subject.fuzz("-i seeds --runs 30").expect_status(1).json();
        assert_eq!(findings(&status), ["open, leak, leak, lose_memory"], "{sanitizer}");
        assert_eq!(subject.contents("crashes"), [b"leak"]);

        let suppressions = subject.scratch.write("suppressions", "leak:lose_memory\n");
        for options in ["detect_leaks=0".into(), format!("suppressions={}", suppressions.display())] {
            fs::remove_dir_all(subject.scratch.path("out")).unwrap();
            let mut command = subject.command("fuzz -i seeds -o out --runs 0 --jobs 1");
            Finished::of(command.env("LSAN_OPTIONS", options)).expect_status(0);
        }
    }
}

#[test]
fn memory_sanitizer_sees_the_programs_fault_in_every_body_and_none_of_ours() {
    for (way, level) in [(Way::Harness, "-O2"), (Way::File, "-O0")] {
        let subject = Subject::new("initialised", way, &["-fsanitize=memory", level]);
        subject.scratch.write("seeds/good", "12.5 and more");
        subject.scratch.write("seeds/bad", "U2.5 and more");
        let budget = if way == Way::Harness { "--runs 2000" } else { "--runs 60 --without mutate" };
        let status = subject.fuzz(&format!("-i seeds {budget}")).expect_status(1).json();
        assert_eq!(findings(&status), ["open, sanitizer, use-of-uninitialized-value, LLVMFuzzerTestOneInput"]);
        assert_eq!(subject.contents("crashes")[0][0], b'U');
        let events = &status["events"];
        assert!(events["traces"].as_u64() > Some(1) && events["crashed_traces"] == 0, "{events}");
        assert!(events["custom_mutator_failures"].as_u64().unwrap_or(0) == 0, "{events}");

        for (input, is_faulty) in [("seeds/good", false), ("seeds/bad", true)] {
            let traced = Finished::of(&mut subject.command(&format!("trace -i {input} --with merging")));
            assert_eq!(traced.stdout.contains("died of SIGABRT"), is_faulty, "{traced}");
            assert_eq!(subject.scratch.run(&subject.words[0], &[input]).status.success(), !is_faulty);
        }
    }
}

#[test]
fn a_slow_input_is_a_finding_that_fails_only_on_request() {
    let subject = Subject::new("bugs", Way::Harness, &[]).with("BUGS", "z");
    subject.scratch.write("seeds/one", "z");
    let run = subject.fuzz("-i seeds --runs 0 --timeout 200ms").expect_status(0);
    assert_eq!(findings(&run.json()), ["open, slow, took over 100ms, doze"]);
    assert!(run.stderr.contains("unmaze replay --timeout 100ms "), "{run}");
    subject.scratch.unmaze(&["status", "out", "--fail-on", "slow"]).expect_status(1);
    subject.scratch.unmaze(&["status", "out", "--fail-on", "timeout"]).expect_status(0);
}

#[test]
fn a_crash_that_needs_many_earlier_inputs_keeps_them() {
    let subject = Subject::new("moody", Way::Harness, &[]).with("MOOD", "counting");
    let status = subject.fuzz("--runs 1500").expect_status(1).json();
    assert_eq!(findings(&status), ["open, crash, SIGABRT, LLVMFuzzerTestOneInput"]);
    assert_eq!(status["findings"][0]["earlier_inputs"], 499);
    Finished::of(&mut subject.command("replay out/unmaze/crashes")).expect_status(1);
    let input = Path::new(status["findings"][0]["input"].as_str().unwrap());
    fs::copy(input, subject.scratch.path("alone")).unwrap();
    Finished::of(&mut subject.command("replay alone")).expect_status(0);
}

#[test]
fn a_crash_that_does_not_repeat_keeps_its_first_report_and_its_rate() {
    let subject = Subject::new("moody", Way::Harness, &["-fsanitize=address"]).with("MOOD", "once");
    let run = subject.fuzz("--runs 500").expect_status(1);
    assert_eq!(findings(&run.json()), ["flaky, sanitizer, heap-buffer-overflow, LLVMFuzzerTestOneInput"]);
    let finding = &subject.scratch.unmaze(&["status", "--json", "out"]).json()["findings"][0];
    assert!(finding["output"].as_str().unwrap().contains("WRITE of size 1"), "{finding}");
    assert_eq!(["sightings", "repeats", "replays"].map(|key| &finding["rate"][key]), [1, 0, 10]);
    assert!(run.stderr.contains("flaky: seen 1 time in "), "{run}");
}

#[test]
fn status_shows_stability_and_the_lines_that_vary() {
    let subject = Subject::new("moody", Way::Harness, &[]).with("MOOD", "random");
    let status = subject.fuzz("--runs 300 --without concolic,compare").json();
    assert!((0.1..1.0).contains(&status["stability"].as_f64().unwrap()), "{status}");
    let shown = subject.scratch.unmaze(&["status", "out"]).stdout;
    assert!(shown.contains("varies: ") && shown.contains("moody.c:20 in LLVMFuzzerTestOneInput"), "{shown}");

    let steady = Subject::new("paths", Way::Harness, &[]).fuzz("--runs 300").json();
    assert_eq!((&steady["stability"], steady["varying_lines"].as_array().unwrap().len()), (&1.0.into(), 0));
}

#[test]
fn a_build_with_thread_sanitizer_adds_its_races() {
    let subject = Subject::new("race", Way::File, &[]);
    let checked = subject.scratch.build_plain(&program_source("campaign/race.c"), &["-g", "-fsanitize=thread"]);
    subject.scratch.write("seed", "both");
    let status = subject.fuzz(&format!("-i seed --runs 0 --also {checked}")).expect_status(1).json();
    assert_eq!(findings(&status), ["open, sanitizer, data-race, count"]);
}
