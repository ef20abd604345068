//! The schedulers, profiles, priors, and the judging of policies.

use super::{Subject, Way};
use crate::support::{Scratch, program_source};
use serde_json::Value;
use std::fs;

fn subject() -> Subject {
    Subject::new("moody", Way::Harness, &[]).with("MOOD", "lazy")
}

/// The status, the log of decisions and the prior of a new campaign.
fn fresh(subject: &Subject, flags: &str) -> (Value, String, String) {
    let _ = fs::remove_dir_all(subject.scratch.path("out"));
    let status = subject.fuzz(flags).expect_status(0).json();
    let read = |name| fs::read_to_string(subject.scratch.path("out/unmaze").join(name)).unwrap_or_default();
    (status, read("decisions.jsonl"), read("prior.json"))
}

#[test]
fn decisions_repeat_and_judge_other_policies() {
    let (subject, flags) = (subject(), "--runs 30000 --with bandit,tuning,data");
    let ((_, first_log, first_prior), (status, log, prior)) = (fresh(&subject, flags), fresh(&subject, flags));
    assert!(log == first_log && prior == first_prior);
    assert!(status["parts"]["tuning"]["other_values_tried"].as_u64().unwrap() > 0);

    let judge = |policy| subject.scratch.unmaze(&["bench", "--policy", policy, "out", "--json"]);
    let figure = |policy, name: &str| judge(policy).expect_status(0).json()[name].as_f64().unwrap();
    let decisions = (log.lines().count() - 1) as f64;
    assert!(decisions > 20.0 && status["parts"]["bandit"]["decisions_logged"] == decisions as u64);
    assert!((figure("logged", "effective_sample_size") - decisions).abs() < 0.01);
    assert!((figure("logged", "ips") - figure("logged", "logged")).abs() < 0.01);
    for policy in ["uniform", "greedy", "mutate=0.2", "out/unmaze/prior.json"] {
        assert!(figure(policy, "effective_sample_size") < decisions - 1.0, "{policy}");
    }
    judge("bold").expect_refusal(&["no policy `bold`"]);
    judge("nothing=2").expect_refusal(&["`nothing`", "mutate"]);

    assert_eq!(fresh(&subject, "--runs 2000 --without bandit").1, "");
    judge("uniform").expect_refusal(&["no decision"]);
}

#[test]
fn a_prior_steers_a_campaign_and_a_bad_one_is_refused() {
    let (subject, flags) = (subject(), "--runs 15000 --with bandit,data");
    let (cold, _, prior) = fresh(&subject, flags);
    subject.scratch.write("saved", &prior);
    fresh(&subject, "--runs 100 --prior saved");
    let head = r#""format": "unmaze prior", "version": 1"#;
    subject.scratch.write("keen", format!(r#"{{{head}, "weights": {{"data": {{"bias": 100}}, "unknown": {{}}}}}}"#));
    let (warm, ..) = fresh(&subject, &format!("{flags} --prior keen"));
    let proposed = |status: &Value| status["techniques"]["data"]["proposed"].as_u64().unwrap();
    assert!(2 * proposed(&warm) > 3 * proposed(&cold), "{} {}", proposed(&warm), proposed(&cold));

    for (text, phrase) in [
        ("{".into(), "line 1"),
        (prior.replace("\"version\": 1", "\"version\": 2"), "version 2"),
        (format!(r#"{{{head}, "parameters": {{"concolic.visits": {{"4": -1}}}}}}"#), "between 0 and 1000"),
    ] {
        subject.scratch.write("bad", text);
        subject.fuzz("--runs 100 --prior bad").expect_refusal(&["bad is no prior", phrase]);
    }
}

#[test]
fn mopt_and_power_schedules_take_the_place_of_our_own() {
    let subject = subject();
    let (status, ..) = fresh(&subject, "--runs 5000 --with mopt,power-fast");
    assert!(status["parts"]["power-fast"]["inputs_weighed"].as_u64().unwrap() > 0);
    assert!(status["parts"]["mopt"]["swarm_moves"].is_u64() && status["corpus"].as_u64().unwrap() > 1);
    subject.fuzz("--with power-coe,power-rare").expect_refusal(&["power-coe", "power-rare"]);
    subject.fuzz("--profile bold").expect_refusal(&["exact"]);
}

#[test]
fn the_exact_profile_forbids_approximations_whatever_is_asked_for() {
    let scratch = Scratch::default();
    let program = scratch.build(&program_source("techniques/contradiction.c"), &["-O1"]);
    scratch.write("seed", [b'a'; 64]);
    let fuzz = |profile| {
        let flags = "--runs 500 --jobs 1 --seed 1 --json --with tuning,optimistic,backsolver,merging,focus";
        let line = format!("fuzz -i seed -o {profile} --profile {profile} {flags} -- {program} @@");
        scratch.unmaze(&line.split(' ').collect::<Vec<_>>())
    };
    let (loose, exact) = (fuzz("balanced").json(), fuzz("exact"));
    assert!(loose["solver"]["relaxed"].as_u64().unwrap() > 0 && loose["techniques"]["merging"].is_object());
    assert!(exact.stderr.contains("`merging` stays off"), "{exact}");
    let exact = exact.json();
    assert!(exact["solver"]["queries"].as_u64().unwrap() > 0 && exact["solver"]["relaxed"] == 0);
    assert!(["merging", "focus", "sums"].iter().all(|&name| exact["techniques"][name].is_null()));
}
