//! `unmaze minimize`, and `unmaze replay` over folders.

use crate::support::{Finished, Scratch, UNMAZE, program_source};
use std::fs;

/// Builds a program of `programs/campaign` as `./NAME`.
fn built(name: &str, flags: &[&str]) -> Scratch {
    let scratch = Scratch::default();
    scratch.build(&program_source(&format!("campaign/{name}.c")), &[&["-O1"], flags].concat());
    scratch
}

const HARNESS: &[&str] = &["-DHARNESS", "-fsanitize=fuzzer"];

fn unmaze(scratch: &Scratch, line: &str) -> Finished {
    Finished::of(scratch.command(UNMAZE).args(line.split(' ')).env("BUGS", "ash"))
}

fn contents(scratch: &Scratch, folder: &str) -> Vec<Vec<u8>> {
    scratch.files(folder).iter().map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn a_corpus_keeps_its_coverage_in_fewer_files_whatever_the_jobs() {
    let scratch = built("paths", HARNESS);
    for number in 0..2000usize {
        let text: Vec<u8> = (0..number % 11).map(|at| b"abcdefx"[(number * number / (at + 1)) % 7]).collect();
        scratch.write(&format!("all/{}/{number}", number % 3), text);
    }
    let minimize =
        |flags: &str| unmaze(&scratch, &format!("minimize --json {flags} -- ./paths")).expect_status(0).json();
    let first = minimize("-i all -o few --jobs 1");
    assert!(first["inputs"] == 2000 && first["added"] == scratch.files("few").len() && scratch.files("few").len() < 40);
    minimize("-i all -o again --jobs 3");
    assert_eq!(contents(&scratch, "again"), contents(&scratch, "few"));

    // A campaign admits a seed for any new bucket, so it judges the result.
    let load =
        |seeds: &str| unmaze(&scratch, &format!("fuzz --json --runs 0 -j 1 -i {seeds} -o out -- ./paths")).json();
    let (of_few, of_all) = (load("few"), load("all"));
    assert_eq!([&of_few["corpus"], &of_few["edges"]], [&of_all["corpus"], &first["edges"]]);
    let of_campaign = minimize("-i out -o queue");
    assert_eq!([&of_campaign["inputs"], &of_campaign["features"]], [&of_all["corpus"], &first["features"]]);
    unmaze(&scratch, "minimize -i all -o out/unmaze/queue -- ./paths").expect_refusal(&["belongs to a campaign"]);
    std::os::unix::fs::symlink("out/unmaze/queue", scratch.path("link")).unwrap();
    unmaze(&scratch, "minimize -i all -o link/new -- ./paths").expect_refusal(&["belongs to a campaign"]);
}

#[test]
fn the_output_folder_keeps_its_files_and_gets_only_what_it_lacks() {
    let scratch = built("paths", &[]);
    for (name, text) in [("kept/0", "a"), ("kept/1", "a"), ("new/0", "b"), ("new/1", "a"), ("new/2", "b")] {
        scratch.write(name, text);
    }
    for added in [1, 0] {
        let done = unmaze(&scratch, "minimize --json -i new -o kept -- ./paths @@").expect_status(0).json();
        let mut kept = contents(&scratch, "kept");
        kept.sort();
        assert!(done["added"] == added && kept == [b"a", b"a", b"b"], "{done}");
    }
    unmaze(&scratch, "minimize -i new -o new -- ./paths @@").expect_refusal(&["both -i and -o"]);
    unmaze(&scratch, "minimize -i new -o new/0 -- ./paths @@").expect_refusal(&["not a folder"]);
    unmaze(&scratch, "minimize -i absent -o none -- ./paths @@").expect_refusal(&["cannot read absent"]);
    assert!(!scratch.path("none").exists());
}

#[test]
fn inputs_that_fail_are_left_out_and_fail_a_replay() {
    let scratch = built("bugs", HARNESS);
    for name in ["a", "h", "x", "y"] {
        scratch.write(&format!("all/{name}"), name);
    }
    let done = unmaze(&scratch, "minimize --json --timeout 500ms -i all -o few -- ./bugs").expect_status(0);
    assert!(done.stderr.contains("left out all/a: the program died of SIGABRT"), "{done}");
    assert_eq!(
        (done.json()["failed"][1]["input"].as_str(), contents(&scratch, "few")),
        (Some("all/h"), vec![b"x".into()])
    );
    unmaze(&scratch, "minimize --timeout 1h --time 300ms -i all -o cut -- ./bugs").expect_refusal(&["not yet run"]);

    let replay = unmaze(&scratch, "replay --jobs 3 --timeout 500ms all -- ./bugs").expect_status(1);
    let names: Vec<_> = replay.stdout.lines().filter_map(|line| line.strip_prefix("all/")?.get(..1)).collect();
    assert!(names == ["a", "h", "x", "y"] && replay.stdout.ends_with("2 of 4 inputs failed\n"), "{replay}");
    unmaze(&scratch, "replay few -- ./bugs").expect_status(0);
    std::os::unix::fs::symlink("nowhere", scratch.path("few/broken")).unwrap();
    let replay = unmaze(&scratch, "replay --json few -- ./bugs").expect_refusal(&["could not be read"]).json();
    assert!(replay["not_run"] == 1 && replay["unreadable"][0]["input"] == "few/broken", "{replay}");
    unmaze(&scratch, "replay few all/a -- ./bugs").expect_status(1);

    let status = unmaze(&scratch, "fuzz --json --runs 0 -j 1 -i all/a -i all/x -o out -- ./bugs").json();
    let replay = unmaze(&scratch, "replay --json out -- ./bugs").expect_status(1).json();
    assert!(replay["faults"] == 1 && status["corpus"] == replay["inputs"].as_array().unwrap().len() - 1, "{replay}");
}

#[test]
fn a_crash_shrinks_without_turning_into_another() {
    let scratch = built("bugs", &[]);
    // Cutting the first byte gives another crash.
    scratch.write("crash", format!("s{}", "a".repeat(3000)));
    let done = unmaze(&scratch, "minimize --json --jobs 2 -i crash -o to/small -- ./bugs @@").expect_status(0).json();
    assert_eq!(
        (fs::read(scratch.path("to/small")).unwrap(), &done["finding"]["summary"]),
        (b"s".into(), &"SIGSEGV".into())
    );

    scratch.write("good", "x");
    unmaze(&scratch, "minimize -i good -o none -- ./bugs @@")
        .expect_refusal(&["good does not fail", "exited with status 0"]);
    unmaze(&scratch, "minimize -i crash -o ./crash -- ./bugs @@").expect_refusal(&["is the input itself"]);
    assert!(!scratch.path("none").exists() && fs::read(scratch.path("crash")).unwrap().len() == 3001);
}
