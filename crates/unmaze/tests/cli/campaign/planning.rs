//! `fuzz --plan`. The campaigns have no technique of their own, so unless they take over the arguments, they end when the planning does.

use super::*;
use serde_json::json;

const IDLE: &str = "-i seed --plan --without mutate,concolic";
/// With the reply that is in the file `reply`.
const ADVISED: &str = "--without plan-builtin --planner-command ./planner";

fn doors(flags: &[&str]) -> Subject {
    with_planner("planning/doors.c", flags)
}

fn with_planner(source: &str, flags: &[&str]) -> Subject {
    let scratch = Scratch::default();
    let words = vec![scratch.build(&program_source(source), &[&["-O1"], flags].concat())];
    scratch.write("seed", "shut doors");
    let script = scratch.write("planner", "#!/bin/sh\n{ cat; env; } >asked\ncat reply\n");
    fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    Subject { scratch, words, variable: ("UNMAZE_PLANNER_KEY", "made-up-key".into()) }
}

impl Subject {
    fn advised(&self, reply: Value, flags: &str) -> Finished {
        self.scratch.write("reply", reply.to_string());
        self.fuzz(&format!("{IDLE} {ADVISED} {flags}"))
    }

    /// What an outside planner is told of the target in `function`.
    fn offer(&self, function: &str) -> Value {
        self.advised(json!({ "plans": [] }), "").expect_status(0);
        let asked = fs::read_to_string(self.scratch.path("asked")).unwrap();
        assert!(!asked.contains("made-up-key"));
        let briefing: Value = serde_json::from_str(asked.lines().next().unwrap()).unwrap();
        let offer = briefing["targets"].as_array().unwrap().iter().find(|it| it["target"]["function"] == function);
        offer.unwrap_or_else(|| panic!("{briefing}")).clone()
    }

    /// Plans choose arguments and variables only on a kernel that can confine the program.
    fn can_be_confined(&self) -> bool {
        !Finished::of(&mut self.command("fuzz -o first --confine --runs 1 --jobs 1")).could_not_confine()
    }

    fn status(&self) -> Value {
        serde_json::from_str(&self.scratch.unmaze(&["status", "out", "--json"]).stdout).unwrap_or_default()
    }
}

/// Its time is only a bound: each of these runs ends when it has reached its target, or tried everything.
fn plan(offer: &Value, changes: Value) -> Value {
    let mut plan = json!({ "target": offer["target"], "mode": "harness-entry", "profile": "fuzz", "seconds": 32 });
    if changes["mode"] == "witness-guided" {
        plan["witness"] = offer["witnesses"][0]["sha256"].clone();
    }
    plan.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    plan
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    rows.as_array().map_or(Vec::new(), |rows| rows.iter().map(|row| row[key].as_str().unwrap()).collect())
}

#[test]
fn the_built_in_planner_finds_an_option_and_the_program_stays_confined() {
    let subject = doors(&[]);
    if !subject.can_be_confined() {
        return;
    }
    let status = subject.fuzz(&format!("{IDLE} --without vary --stop-on-crash --time 5m")).expect_status(1).json();
    assert_eq!(findings(&status), ["open, crash, SIGABRT, attic"]);
    assert!(status["findings"][0]["technique"] == "plan" && !subject.scratch.path("precious").exists());
    assert!(column(&status["plans"], "origin").iter().all(|&origin| origin == "built-in"));
    assert!(status["plans"].as_array().unwrap().iter().any(|plan| plan["new_functions"].as_u64() > Some(0)));
}

#[test]
fn the_campaign_takes_over_the_arguments_once_plans_have_shown_that_they_matter() {
    let subject = with_planner("planning/options.c", &[]);
    if !subject.can_be_confined() {
        return;
    }
    let plans = ["append", "backup", "compress", "digest"]
        .map(|action| plan(&subject.offer(action), json!({ "arguments": [format!("-{}", &action[..1])] })));
    let status = subject.advised(json!({ "plans": plans }), "--without vary").expect_status(0).json();
    assert_eq!(column(&status["plans"], "outcome"), ["new-reach"; 4]);

    // The plans' finds still count after a restart.
    let status = subject.advised(json!({}), "--stop-on-crash --runs 20000").expect_status(1).json();
    assert_eq!(status["findings"][0]["technique"], "vary");

    fs::remove_dir_all(subject.scratch.path("out")).unwrap();
    let ended = subject.advised(json!({ "plans": plans }), "--stop-on-crash --runs 20000").expect_status(1);
    assert!(ended.json()["findings"][0]["technique"] == "vary" && ended.stderr.contains("now varies them"), "{ended}");
    assert!(!subject.scratch.path("precious").exists());
}

#[test]
fn each_profile_reaches_its_target_and_status_and_the_report_show_it() {
    let subject = doors(&["-DINPUT_ONLY"]);
    let offer = subject.offer("vault");
    assert!(offer["source"].as_str().unwrap().contains("has_word(data, 0x6e65706f)"));
    for changes in [
        json!({}),
        json!({ "profile": "explore", "symbolic": { "input": 8 } }),
        json!({ "profile": "explore", "mode": "witness-guided", "release": "main", "symbolic": { "input": 10 } }),
        json!({ "profile": "concolic", "mode": "witness-guided" }),
        json!({ "profile": "concolic", "mode": "witness-guided", "trace": { "focus": [[0, 4]], "method": "inversion" } }),
    ] {
        fs::remove_dir_all(subject.scratch.path("out")).unwrap();
        let mut plan = plan(&offer, changes);
        plan["rationale"] = "<script>\u{1b}[2J".into();
        let status = subject.advised(json!({ "plans": [plan] }), "").expect_status(0).json();
        assert_eq!(column(&status["plans"], "outcome"), ["new-reach"], "{}", status["plans"]);
        assert!(subject.contents("queue").iter().any(|input| input.starts_with(b"open")));
        assert_eq!(status["planning"]["ended"], "nothing-admitted");
        assert_eq!(
            (&status["plans"], &status["planning"]),
            (&subject.status()["plans"], &subject.status()["planning"])
        );
    }
    assert!(subject.scratch.unmaze(&["status", "out"]).stdout.contains("concolic, witness-guided, for vault at "));
    let page = subject.scratch.unmaze(&["report", "out", "-o", "-", "--time", "2s"]).expect_status(0).stdout;
    assert!(page.contains("<td>new-reach") && page.contains("&#60;script") && !page.contains("<script"));
}

#[test]
fn two_workers_with_the_same_gain_are_credited_once() {
    let subject = doors(&["-DINPUT_ONLY"]);
    let offer = subject.offer("vault");
    let twin = |seconds| {
        plan(&offer, json!({ "profile": "concolic", "mode": "witness-guided", "trace": {}, "seconds": seconds }))
    };
    let status = subject.advised(json!({ "plans": [twin(31), twin(32)] }), "--jobs 4").expect_status(0).json();
    let mut outcomes = column(&status["plans"], "outcome");
    outcomes.sort_unstable();
    assert_eq!(outcomes, ["new-reach", "reached-no-gain"]);
}

#[test]
fn proposals_keep_their_origin_and_rejections_their_reason() {
    let subject = doors(&[]);
    if !subject.can_be_confined() {
        return;
    }
    let offer = subject.offer("garden");
    let with = |name: &str| plan(&offer, json!({ "environment": { name: "$(touch injected)" } }));
    let plans = [with("DOORS"), with("LD_PRELOAD"), plan(&offer, json!({ "command": "touch injected" }))];
    let reply = json!({ "plans": plans, "inputs": ["opengold"], "tokens": ["gold"] });
    let ended = subject.advised(reply, "--plan-env DOORS").expect_status(0);
    let status = ended.json();
    assert_eq!([column(&status["plans"], "origin"), column(&status["plans"], "outcome")], [["command"], ["new-reach"]]);
    assert_eq!(column(&status["rejections"], "kind")[..2], ["unknown-field", "environment"]);
    assert!(ended.stderr.contains("`LD_PRELOAD` is never varied") && !subject.scratch.path("injected").exists());
    assert!(status["techniques"]["advice"]["admitted"] == 1 && status["planning"]["proposed_tokens"] == 1);
}

#[test]
fn a_plan_that_is_killed_or_cannot_be_recorded_runs_again_under_its_id() {
    let subject = doors(&[]);
    let reply = json!({ "plans": [plan(&subject.offer("shed"), json!({}))] });
    subject.scratch.write("reply", reply.to_string());
    let mut command = subject.command(&format!("fuzz -o out --jobs 1 {IDLE} {ADVISED}"));
    let running = Running(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()));
    let has_engine = |run: fs::DirEntry| run.path().join("out/unmaze/queue").exists();
    wait_until(|| {
        fs::read_dir(subject.scratch.path("out/unmaze/plans/runs")).into_iter().flatten().flatten().any(has_engine)
    });
    running.signal("KILL");
    running.wait();
    wait_until(|| subject.processes() == 0);
    let before = subject.status()["plans"].clone();
    assert_eq!(column(&before, "outcome"), ["pending"]);

    subject.scratch.write("key", "");
    let obstacle = subject.scratch.write("out/unmaze/plans/.partial/obstacle", "");
    subject.advised(json!({}), "").expect_refusal(&["cannot write"]);
    assert_eq!(subject.status()["plans"], before);
    fs::remove_dir_all(obstacle.parent().unwrap()).unwrap();
    let after = subject.advised(json!({}), "").expect_status(0).json();
    assert!(column(&after["plans"], "id") == column(&before, "id") && after["plans"][0]["outcome"] != "pending");
}

#[test]
fn the_state_of_another_program_is_refused_and_left_alone() {
    let subject = doors(&[]);
    subject.offer("vault");
    let state = || fs::read(subject.scratch.path("out/unmaze/plans/state.json")).unwrap();
    let before = state();
    subject.scratch.build(&program_source("planning/doors.c"), &["-O1", "-DINPUT_ONLY"]);
    subject.fuzz(IDLE).expect_refusal(&["another program", "out/unmaze/plans"]);
    assert_eq!(state(), before);
}

#[test]
fn wrong_flags_are_refused_and_a_planner_that_fails_is_given_up() {
    let subject = doors(&[]);
    subject.fuzz("--planner-command ./planner").expect_refusal(&["--plan"]);
    subject.fuzz("--plan --planner-command ./missing").expect_refusal(&["--planner-command", "missing"]);
    subject.fuzz("--plan --planner-url nowhere").expect_refusal(&["--planner-url"]);
    subject.fuzz("--plan --plan-env LD_PRELOAD").expect_refusal(&["never varied"]);
    subject.fuzz("--plan --without plan-builtin").expect_refusal(&["outside planner"]);
    let status =
        subject.fuzz(&format!("{IDLE} --without plan-builtin --planner-command false")).expect_status(0).json();
    assert_eq!(column(&status["rejections"], "kind"), ["no-reply"; 4]);
}

#[test]
fn the_key_is_kept_from_a_program_that_runs_with_no_planner() {
    let scratch = Scratch::default();
    scratch.write("input", "");
    let mut replay = scratch.command(crate::support::UNMAZE);
    replay.args(["replay", "input", "--", "sh", "-c", "env >&2; kill -ABRT $$"]);
    let printed = Finished::of(replay.env("UNMAZE_PLANNER_KEY", "made-up-key").env("OTHER", "kept")).expect_status(1);
    assert!(printed.stderr.contains("OTHER=kept") && !printed.stderr.contains("made-up-key"), "{printed}");
}
