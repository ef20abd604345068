//! What a user sees of a campaign: its counters, its screen, and its folder in AFL++'s tools.

use crate::support::{Finished, Scratch, UNMAZE, program_source};
use serde_json::Value;
use std::{collections::BTreeMap, fs, path::PathBuf};

/// Builds a harness of `tests/programs` as `./target`.
fn built(source: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch
        .unmaze(&["cc", "-O1", "-DHARNESS", "-fsanitize=fuzzer", &program_source(source), "-o", "target"])
        .expect_status(0);
    scratch
}

fn fuzz(scratch: &Scratch, flags: &str) -> Value {
    let line = format!("fuzz --json --seed 1 -o out {flags} -- ./target");
    scratch.unmaze(&line.split(' ').collect::<Vec<_>>()).json()
}

/// Checks each sum whose total the funnel has.
#[track_caller]
fn assert_adds_up(funnel: &Value) {
    let steps = funnel.as_object().unwrap();
    let sum = |is_part: &dyn Fn(&str) -> bool| -> u64 {
        steps.iter().filter(|(step, _)| is_part(step)).map(|(_, count)| count.as_u64().unwrap()).sum()
    };
    let of = |parts: &[&str]| sum(&|step| parts.contains(&step));
    assert_eq!(of(&["seen"]), sum(&|step| step.starts_with("skipped_")) + of(&["queried"]), "{funnel}");
    assert_eq!(of(&["queried"]), of(&["solved", "unsat", "unknown"]), "{funnel}");
    assert_eq!(of(&["proposed"]), of(&["duplicate", "dropped", "run"]), "{funnel}");
    assert_eq!(of(&["duplicate"]), sum(&|step| step.starts_with("duplicate_of_")), "{funnel}");
    if steps.contains_key("flipped") {
        assert_eq!(of(&["run"]), of(&["flipped", "diverged", "unjudged", "failed"]), "{funnel}");
    }
    assert!(of(&["run"]) >= of(&["new_to_worker"]) && of(&["new_to_worker"]) >= of(&["admitted"]), "{funnel}");
}

#[test]
fn the_counts_add_up_over_workers_and_resumes() {
    let scratch = built("campaign/paths.c");
    for flags in ["--jobs 1 --runs 3000", "--jobs 3 --runs 6000", "--jobs 2 --time 300ms"] {
        let status = fuzz(&scratch, flags);
        let techniques = status["techniques"].as_object().unwrap();
        assert_adds_up(&status["funnel"]);
        techniques.values().filter_map(|it| it.get("funnel")).for_each(assert_adds_up);
        let total = |key: &str| techniques.values().filter_map(|it| it["funnel"][key].as_u64()).sum::<u64>();
        assert_eq!([&status["corpus"], &status["funnel"]["seen"]], [total("admitted"), total("seen")]);
        assert!(total("duplicate") > 0 && total("solved") > 0);
        assert!(flags != "--jobs 1 --runs 3000" || total("duplicate_of_other_worker") == 0);

        // Mutation has no goals, looks for no duplicates and makes no trace.
        let (mutate, concolic) = (&techniques["mutate"], &techniques["concolic"]);
        assert!(["seen", "solved", "flipped", "duplicate"].iter().all(|step| mutate["funnel"][step].is_null()));
        assert!(mutate["phases"]["trace"].is_null() && mutate["phases"]["solve"].is_null());
        let phases: f64 = concolic["phases"].as_object().unwrap().values().filter_map(Value::as_f64).sum();
        assert!((phases - concolic["cpu_seconds"].as_f64().unwrap()).abs() < 1e-6);
        for phase in ["choose", "propose", "run", "trace", "solve", "admit", "store"] {
            assert!(status["phases"][phase].as_f64() > Some(0.0), "{phase}");
        }
    }
}

#[test]
fn every_switch_has_counters_while_it_is_on() {
    let scratch = built("campaign/parts.c");
    let listed = scratch.unmaze(&["fuzz", "--techniques", "--json"]).json();
    // Those are only on under flags of their own, or with several workers. Power schedules exclude each other,
    // and `schedules` excludes several.
    let apart = ["schedules", "orders", "vary", "reach", "stealing", "splitting", "claims", "call-regions"];
    let names: Vec<_> = listed
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .filter(|name| !apart.contains(name) && !name.starts_with("plan-"))
        .filter(|name| !name.starts_with("power-") || *name == "power-fast")
        .collect();
    let status = fuzz(&scratch, &format!("--jobs 1 --runs 2000 --with {}", names.join(",")));
    let lacking: Vec<_> =
        names.iter().filter(|name| status["techniques"][name].is_null() && status["parts"][name].is_null()).collect();
    assert!(lacking.is_empty(), "no counters for {lacking:?}");

    fs::remove_dir_all(scratch.path("out")).unwrap();
    let status = fuzz(&scratch, "--jobs 1 --runs 2000 --without mutate");
    for part in ["length", "tables", "floats", "resize", "faults"] {
        assert!(status["parts"][part]["proposed"].as_u64() > Some(0), "{part}: {}", status["parts"]);
    }
    fs::remove_dir_all(scratch.path("out")).unwrap();
    let status = fuzz(&scratch, "--jobs 1 --runs 200 --without concolic,ranking,bandit,grammar,dodge,restore");
    assert!(["parts", "funnel", "solver"].iter().all(|key| status[key].as_object().unwrap().is_empty()), "{status}");
}

/// What a shell command writes to a terminal of 60 columns and 20 rows.
fn on_terminal(scratch: &Scratch, variables: &str, command: &str) -> String {
    let line = format!("stty cols 60 rows 20; before=$(stty -g); {variables} {command}; [ $before = $(stty -g) ]");
    let mut script = scratch.command("script");
    script.args(["-qec", &line, "/dev/null"]).env("UNMAZE", UNMAZE).env("SHELL", "/bin/sh").env("TERM", "xterm");
    Finished::of(script.env_remove("NO_COLOR").env("LC_ALL", "C.UTF-8")).expect_status(0).stdout
}

#[test]
fn a_terminal_gets_the_screen_and_is_left_as_it_was() {
    let scratch = built("campaign/paths.c");
    let fuzz = "$UNMAZE fuzz -j 1 --runs 3000 -o out -- ./target";
    let coloured = on_terminal(&scratch, "", fuzz);
    assert!(
        coloured.contains("running") && coloured.contains("\x1b[J") && coloured.contains("\x1b[0;1m"),
        "{coloured}"
    );
    // No mode is ever set, so a kill has none to leave behind.
    assert!(!coloured.contains("\x1b[?"));
    let plain = on_terminal(&scratch, "NO_COLOR=1", "$UNMAZE status out");
    let screen: Vec<_> =
        plain.lines().take_while(|line| !line.starts_with("stability ") && !line.starts_with("cpu ")).collect();
    assert!(!plain.contains('\x1b') && screen.iter().all(|line| line.trim_end().chars().count() <= 60), "{plain}");
    assert!(plain.contains("techniques") && plain.contains('│'), "{plain}");
    assert!(on_terminal(&scratch, "", &fuzz.replace("-j 1", "--with luck")).contains("error: "));
    for (variables, command) in [("TERM=dumb", fuzz.into()), ("", format!("{fuzz} 2>&1 | cat"))] {
        let lines = on_terminal(&scratch, variables, &command);
        assert!(lines.contains("executions") && !lines.contains('\x1b'), "{lines}");
    }
}

#[test]
fn afl_whatsup_and_afl_plot_read_even_a_short_campaign() {
    let scratch = built("campaign/paths.c");
    fuzz(&scratch, "--jobs 1 --runs 3000");
    let whatsup = Finished::of(scratch.command("afl-whatsup").args(["-d", "out"]).env("TERM", "dumb")).expect_status(0);
    assert!(whatsup.stdout.contains(">>> target") && whatsup.stdout.contains("Total execs : 3 thousands"), "{whatsup}");
    assert!(whatsup.stderr.is_empty(), "{whatsup}");
    let plot = scratch.run("afl-plot", &["out/unmaze", "plots"]).expect_status(0);
    assert!(fs::read(scratch.path("plots/edges.png")).is_ok_and(|image| image.starts_with(b"\x89PNG")), "{plot}");
}

fn snapshot(folder: PathBuf, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        files.insert(path.clone(), fs::read(&path).unwrap_or_default());
        if path.is_dir() {
            snapshot(path, files);
        }
    }
}

#[test]
fn every_command_refuses_a_damaged_or_foreign_folder_and_leaves_it_as_it_was() {
    let scratch = built("campaign/paths.c");
    fuzz(&scratch, "--jobs 1 --runs 2000");
    let whole = fs::read(scratch.path("out/unmaze/campaign.db")).unwrap();
    let scribbled = [&whole[..4096], &vec![0xab; whole.len() - 4096]].concat();
    let mut bad_json = whole.clone();
    (0..whole.len()).filter(|&at| whole[at..].starts_with(b"{\"seconds\"")).for_each(|at| bad_json[at] = b'?');
    let own = ["fuzz --runs 9 -o out -- ./target", "status out", "why out", "report out -o page"];
    let all = [&own[..], &["replay out -- ./target", "minimize -i out -o few -- ./target"]].concat();
    for (file, content, commands, message) in [
        ("campaign.db", b"no database, but long enough to be taken for one".repeat(9), &all[..], "is damaged"),
        ("campaign.db", whole[..whole.len() / 2].into(), &all, "is damaged"),
        ("campaign.db", scribbled, &all, "is damaged"),
        ("campaign.db", bad_json, &all, "is damaged"),
        ("format", b"unmaze campaign 99\n".into(), &all, "a newer unmaze"),
        ("format", b"someone else's\n".into(), &all, "campaign"),
    ] {
        scratch.write(&format!("out/unmaze/{file}"), content);
        let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
        snapshot(scratch.path(""), &mut before);
        for command in commands {
            scratch.unmaze(&command.split(' ').collect::<Vec<_>>()).expect_refusal(&[message]);
        }
        snapshot(scratch.path(""), &mut after);
        assert!(before == after, "{file}: {message}");
    }
}
