//! `unmaze bench`. Most arms are shell scripts that write known inputs and end, so that no figure depends on speed.

use crate::support::{Finished, Scratch, UNMAZE};
use serde_json::{Value, json};
use std::{collections::BTreeMap, fs, path::PathBuf, process::Stdio, thread, time::Duration};

/// Each of the letters a to d, first in an input, covers one branch more.
const PROGRAM: &str = r#"#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  int score = 0;
  for (int index = 1; index < argc; index++) {
    int letter = getc(fopen(argv[index], "r"));
    if (letter == 'a') score += 1;
    if (letter == 'b') score += 2;
    if (letter == 'c') score += 3;
    if (letter == 'd')
      score += 4;
    if (letter == '!') abort();
  }
  return 0;
}
"#;
/// The loop's two sides, and the false side of each test.
const SEED_BRANCHES: f64 = 7.0;

const COMMON: &str = r#"time = "1h"
trials = 1
samples = 1
[meter]
command = "{build.meter}/program {inputs}"
[[build]]
name = "meter"
command = "clang-22 -fprofile-instr-generate -fcoverage-mapping program.c -o {out}/program"
reads = ["program.c"]
[[target]]
name = "letters"
seeds = "seed"
"#;

/// An arm that runs `script` in its corpus, with its seed in `$1`.
fn arm(name: &str, script: &str) -> String {
    format!(
        "[[arm]]\nname = '{name}'\ncorpus = '{{out}}'\ncommand = ['sh', '-c', 'cd out; {script}', 'sh', '{{seed}}']\n"
    )
}

fn experiment(arms: &[String]) -> Scratch {
    let scratch = Scratch::default();
    scratch.write("program.c", PROGRAM);
    scratch.write("seed", "x");
    scratch.write("e.toml", format!("{COMMON}{}", arms.concat()));
    scratch
}

fn bench(scratch: &Scratch, flags: &str) -> Finished {
    let words = ["bench", "e.toml", "-o", "out"].into_iter().chain(flags.split_whitespace());
    scratch.unmaze(&words.collect::<Vec<_>>())
}

fn verify(scratch: &Scratch) -> Finished {
    scratch.unmaze(&["bench", "--verify", "out"])
}

fn arm_of(result: &Value, index: usize) -> &Value {
    &result["targets"][0]["arms"][index]
}

fn contents(folder: PathBuf) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|it| if it.is_dir() { contents(it) } else { [(it.clone(), fs::read(it).unwrap())].into() }).collect()
}

fn wait_until(holds: impl Fn() -> bool) {
    assert!((0..6000).any(|_| holds() || (thread::sleep(Duration::from_millis(20)), false).1), "waited in vain");
}

#[test]
fn equal_arms_are_undecided_and_a_better_one_is_not() {
    let by_luck = "echo a >1; [ $(($1 % 2)) = 0 ] || echo b >2";
    let scratch = experiment(&[arm("one", by_luck), arm("same", by_luck), arm("idle", "true")]);
    let result = bench(&scratch, "--trials 7 --json").expect_status(0).json();
    let verdicts =
        |index: usize| ["branches", "area", "time_to_goal"].map(|it| &result["comparisons"][index][it]["verdict"]);
    assert_eq!(verdicts(0), ["undecided"; 3]);
    assert_eq!(verdicts(1)[..2], ["higher"; 2]);
    assert_eq!(result["comparisons"][1]["branches"]["a12"], 1.0);
    assert_eq!(arm_of(&result, 2)["curve"], json!([SEED_BRANCHES, SEED_BRANCHES]));
    assert!(fs::read_to_string(scratch.path("out/result.md")).unwrap().contains("| undecided |"));

    // The runs of a pair share a seed, and have one core each.
    let run = |name: &str| -> Value {
        serde_json::from_slice(&fs::read(scratch.path(&format!("out/runs/letters/{name}/run.json"))).unwrap()).unwrap()
    };
    assert_eq!(run("one/1")["seed"], run("idle/1")["seed"]);
    assert_ne!(run("one/1")["seed"], run("one/2")["seed"]);
    assert_eq!(run("one/1")["cores"].as_array().unwrap().len(), 1);
}

#[test]
fn failures_crashes_and_goals_are_reported() {
    let scratch = experiment(&[
        "goal = 'program.c:11'\n".into(),
        arm("finds", "echo a >1; echo ! >2; echo d >3; echo x | tr -d \"\\n\" >4; nproc"),
        arm("misses", "echo c >1"),
        arm("breaks", "printf \"no \\033[2J luck\"; exit 3"),
    ]);
    let result = bench(&scratch, "--json").expect_status(1).json();
    let (finds, misses) = (arm_of(&result, 0), arm_of(&result, 1));
    assert_eq!((&finds["branches"]["value"], &finds["unmetered"]), (&json!(SEED_BRANCHES + 2.0), &json!(1)));
    assert_eq!(finds["area"]["value"], SEED_BRANCHES + 1.0);
    assert_eq!((&finds["reached_goal"], &misses["reached_goal"]), (&json!(1), &json!(0)));
    assert_eq!(misses["seconds_to_goal"]["value"], Value::Null);
    assert_eq!(fs::read_to_string(scratch.path("out/runs/letters/finds/1/log")).unwrap(), "1\n");
    assert!(fs::read_to_string(scratch.path("out/runs/letters/finds/1/run.json")).unwrap().contains("\"admitted\": 3"));
    let tables = fs::read_to_string(scratch.path("out/result.md")).unwrap();
    assert!(tables.contains("letters/breaks/1: ended early (exit status: 3): no  [2J luck"), "{tables}");
}

#[test]
fn any_change_is_found_and_a_damaged_folder_is_left_alone() {
    let scratch = experiment(&[arm("one", "echo a >1"), arm("two", "true")]);
    bench(&scratch, "").expect_status(0);
    assert!(verify(&scratch).expect_status(0).stdout.contains("2 runs and 3 tables"));
    assert!(
        scratch
            .command("sha256sum")
            .args(["--quiet", "-c", "seal"])
            .current_dir(scratch.path("out"))
            .status()
            .unwrap()
            .success()
    );
    let whole = contents(scratch.path("out"));
    for (path, bytes) in whole.iter().filter(|(path, _)| !path.starts_with(scratch.path("out/work"))) {
        let name = path.file_name().unwrap().to_str().unwrap();
        for is_removed in [false, true] {
            if is_removed { fs::remove_file(path) } else { fs::write(path, [b"1", &bytes[..]].concat()) }.unwrap();
            let found = verify(&scratch);
            assert!(!found.status.success() && (found.stdout.contains(name) || name == "seal"), "{found}");
            // Tables are simply made again.
            if !["result.md", "result.json", "coverage.csv"].contains(&name) {
                let damaged = contents(scratch.path("out"));
                bench(&scratch, "").expect_refusal(&["out is damaged"]);
                assert_eq!(contents(scratch.path("out")), damaged);
            }
        }
        fs::write(path, bytes).unwrap();
    }
    bench(&scratch, "--trials 2").expect_refusal(&["other settings (trials)"]);
    assert_eq!(contents(scratch.path("out")), whole);
    scratch.write("out/runs/letters/one/2/run.json", "{}");
    assert!(verify(&scratch).expect_status(1).stdout.contains("one/2/run.json is not in the seal"));
}

#[test]
fn a_foreign_folder_and_unknown_names_are_refused() {
    let scratch = experiment(&[arm("one", "true")]);
    bench(&scratch, "--arms two").expect_refusal(&["no arm `two`", "one"]);
    bench(&scratch, "--targets digits").expect_refusal(&["no target or group `digits`", "letters"]);
    bench(&scratch, "--ablate").expect_refusal(&["an arm that runs unmaze"]);
    assert!(!scratch.path("out").exists());
    let mine = scratch.write("out/manifest.json", "mine");
    bench(&scratch, "").expect_refusal(&["no experiment"]);
    verify(&scratch).expect_refusal(&["no experiment"]);
    assert_eq!(contents(scratch.path("out")), [(mine, b"mine".to_vec())].into());
}

#[test]
fn a_killed_experiment_leaves_no_process_and_resumes() {
    // The second run hangs, once, and has a helper in a session of its own.
    let script = "echo a >1; cd {here}; echo >>starts; [ $(wc -l <starts) != 2 ] || \
                  {{ setsid sleep 600 & echo $! >id; mv id helper; sleep 600; }}";
    let scratch = experiment(&[arm("one", script)]);
    let flags = "--trials 3 --jobs 1";
    let mut command = scratch.command(UNMAZE);
    command.args(["bench", "e.toml", "-o", "out"]).args(flags.split(' ')).env("TMPDIR", scratch.path(""));
    let mut running = command.stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| scratch.path("helper").exists());
    let second = bench(&scratch, flags);
    running.kill().unwrap();
    running.wait().unwrap();
    second.expect_refusal(&["in use"]);
    let helper = PathBuf::from("/proc").join(fs::read_to_string(scratch.path("helper")).unwrap().trim());
    wait_until(|| !helper.exists());
    assert!(verify(&scratch).expect_status(0).stdout.contains("1 runs"));

    scratch.write("seed", "y");
    bench(&scratch, flags).expect_refusal(&["made with another", "seed"]);
    scratch.write("seed", "x");
    assert_eq!(bench(&scratch, &format!("{flags} --json --budget 1m")).expect_status(0).json()["runs_done"], 1);
    assert_eq!(bench(&scratch, &format!("{flags} --json")).expect_status(0).json()["runs_done"], 3);
    assert_eq!(fs::read_to_string(scratch.path("starts")).unwrap().len(), 4);
    verify(&scratch).expect_status(0);
}

#[test]
fn a_run_is_stopped_at_its_time() {
    let scratch = experiment(&[arm("endless", "sleep 600")]);
    let result = bench(&scratch, "--time 100ms --json").expect_status(0).json();
    assert_eq!(arm_of(&result, 0)["branches"]["value"], SEED_BRANCHES);
}

#[test]
fn a_build_is_made_again_only_when_what_it_reads_has_changed() {
    let scratch = experiment(&[arm("one", "true")]);
    // The cache outlives the test, so the source must be one that it has not seen.
    scratch.write("program.c", format!("{PROGRAM}// {}\n", scratch.path("").display()));
    let builds = || bench(&scratch, "--build-only").expect_status(0).stderr.contains("building meter for letters");
    assert_eq!([builds(), builds()], [true, false]);
    scratch.write("program.c", "int main(void) { return oops; }");
    bench(&scratch, "").expect_refusal(&["the build `meter` for letters failed", "oops"]);
    assert!(!scratch.path("out").exists());
}

#[test]
fn ablation_runs_unmaze_without_each_technique() {
    let unmaze = "[[arm]]\nname = 'unmaze'\nprogram = './program @@'\nflags = '--runs 300 --timeout 1m'\n";
    let scratch = experiment(&[arm("peer", "true"), unmaze.into()]);
    scratch.build("program.c", &[]);
    bench(&scratch, "--ablate nothing").expect_refusal(&["no technique `nothing`", "concolic"]);
    let result = bench(&scratch, "--ablate concolic --json").expect_status(0).json();
    assert_eq!(
        [0, 1, 2].map(|index| arm_of(&result, index)["name"].as_str()),
        [Some("unmaze"), Some("without-concolic"), None]
    );
    assert!(arm_of(&result, 0)["branches"]["value"].as_f64().unwrap() > SEED_BRANCHES);
    let has_solved = |arm: &str| {
        let status = scratch.unmaze(&["status", "--json", &format!("out/work/letters/{arm}/1/out")]).json();
        status["techniques"]["concolic"]["proposed"].as_u64().is_some_and(|proposed| proposed > 0)
    };
    assert_eq!([has_solved("unmaze"), has_solved("without-concolic")], [true, false]);
    let manifest = fs::read_to_string(scratch.path("out/manifest.json")).unwrap();
    let digest = scratch.run("sha256sum", &["program"]).stdout;
    assert!(manifest.contains(&digest[..64]) && manifest.contains("llvm-cov-22\": \""), "{manifest}");
}
