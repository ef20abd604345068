//! SMT solvers that are missing, hang, die, lie or print nonsense, played by shell scripts.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use unmaze_solver::{Budget, Config, Solver, Stage, Verdict};

use crate::support::Walk;

const PATIENT: Budget = Budget::CHEAP.exact_only().with_smt(Duration::from_secs(60));
const SAT: &str = "(= (bvmul w0 w0) #x00000009)";
const UNSAT: &str = "(= (bvadd w0 w0) #x00000001)";

/// A script named like the solver `name`. Another process writes it, because a file that this one
/// holds open while a test forks cannot be run.
fn mock(folder: &TempDir, name: &str, body: &str) -> PathBuf {
    let path = folder.path().join(name);
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
    assert!(Command::new("sh").args(["-c", write]).arg(&path).arg(body).status().unwrap().success());
    path
}

/// Shell code that gives `verdict` to every check, and `model` to every request for values.
fn parrot(verdict: &str, model: &str) -> String {
    format!("while read -r line; do case $line in *check-sat*) {verdict};; *get-value*) echo '{model}';; esac; done")
}

fn config(smt_solvers: Vec<PathBuf>) -> Config {
    let disabled = Stage::ALL.iter().copied().filter(|stage| !matches!(stage, Stage::Smt | Stage::Portfolio)).collect();
    Config { smt_solvers, disabled, ..Config::default() }
}

fn verdict(solver: &mut Solver, goal: &str, budget: Budget) -> Verdict {
    Walk::new("", &[goal]).solve_last(solver, budget).verdict
}

#[test]
fn without_an_smt_solver_the_other_stages_go_on() {
    let mut solver = Solver::new(Config { smt_solvers: Vec::new(), ..Config::default() });
    assert!(!solver.has_smt());
    assert_eq!(verdict(&mut solver, "(= (bvadd w0 w4) #x00000009)", PATIENT), Verdict::Sat);
    let mut vanished = Solver::new(config(vec!["/nonexistent/z3".into()]));
    assert_eq!(verdict(&mut vanished, SAT, PATIENT), Verdict::Unknown);
}

#[test]
fn a_faulty_solver_gives_unknown_and_is_restarted() {
    let wrong_model = parrot("echo sat", "((v0 #x00) (v1 #x00) (v2 #x00) (v3 #x00))");
    let faults = [
        "exit 1",
        "kill -SEGV $$",
        &parrot("echo banana", ""),
        &parrot("echo sat", "((v0 #xzz))"),
        &wrong_model,
        "sleep 600",
    ];
    for fault in faults {
        let folder = tempfile::tempdir().unwrap();
        let script = mock(&folder, "z3", &format!("[ -e \"$0.healed\" ] && exec z3 \"$@\"\n{fault}"));
        let mut solver = Solver::new(config(vec![script.clone()]));
        let hangs = fault.starts_with("sleep");
        let budget = if hangs { PATIENT.with_smt(Duration::from_millis(30)) } else { PATIENT };
        assert_eq!(verdict(&mut solver, SAT, budget), Verdict::Unknown, "{fault}");
        assert_eq!(solver.statistics().smt_failures, u64::from(!hangs), "{fault}");
        std::fs::write(script.with_extension("healed"), "").unwrap();
        assert_eq!(verdict(&mut solver, SAT, PATIENT), Verdict::Sat, "{fault}");
        assert_eq!(verdict(&mut solver, UNSAT, PATIENT), Verdict::Unsat, "{fault}");
    }
}

#[test]
fn unsat_is_not_believed_of_a_solver_that_fails_the_conformance_set() {
    let folder = tempfile::tempdir().unwrap();
    let liar = mock(&folder, "bitwuzla", &parrot("echo unsat", ""));
    assert_eq!(verdict(&mut Solver::new(config(vec![liar.clone()])), SAT, PATIENT), Verdict::Unknown);
    assert_eq!(verdict(&mut Solver::new(config(vec![liar, "z3".into()])), SAT, PATIENT), Verdict::Sat);
}

#[test]
fn a_race_is_won_by_the_solver_that_answers_and_it_then_goes_first() {
    let folder = tempfile::tempdir().unwrap();
    let mut solver = Solver::new(config(vec![mock(&folder, "yices-smt2", "sleep 600"), "z3".into()]));
    for _ in 0..12 {
        assert_eq!(verdict(&mut solver, SAT, PATIENT), Verdict::Sat);
    }
    assert!((1..12).contains(&solver.statistics().stage(Stage::Portfolio).sat));
}

#[test]
fn a_disagreement_is_unknown_and_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    // Each waits until both have been asked. One is right on the conformance set and nowhere else.
    let meet = r#"touch "$0.asked"; until [ -e "${0%/*}/cvc5.asked" ]; do sleep 0.01; done"#;
    let honest =
        mock(&folder, "cvc5", &parrot(&format!("{meet}; echo sat"), "((v0 #x03) (v1 #x00) (v2 #x00) (v3 #x00))"));
    let reply = format!("{meet}; checks=$((checks + 1)); [ $checks = 2 ] && echo sat || echo unsat");
    let mut solver = Solver::new(config(vec![mock(&folder, "yices-smt2", &parrot(&reply, "")), honest]));
    assert_eq!(verdict(&mut solver, SAT, PATIENT), Verdict::Unknown);
    assert_eq!(solver.statistics().smt_disagreements, 1);
    assert!(solver.take_disputes()[0].contains("(check-sat)"));
}

#[test]
fn a_context_saves_a_round_and_holds_only_under_its_prefix() {
    let walk = Walk::new("", &["(bvult (bvmul w0 w4) #xf0000000)", "(= (bvmul w0 w4) (bvnot (bvlshr w8 #x00000008)))"]);
    let checks_of_a_second_query = |stages: &[Stage]| {
        let folder = tempfile::tempdir().unwrap();
        let spy =
            mock(&folder, "z3", r#"while read -r line; do echo "$line" >> "$0.log"; echo "$line"; done | z3 "$@""#);
        let disabled = Stage::ALL.iter().copied().filter(|stage| !stages.contains(stage)).collect();
        let mut solver = Solver::new(Config { disabled, ..config(vec![spy.clone()]) });
        assert_eq!(walk.solve_last(&mut solver, PATIENT).verdict, Verdict::Unsat);
        let sent = || std::fs::read_to_string(spy.with_extension("log")).unwrap().matches("(check-sat)").count();
        let before = sent();
        assert_eq!(solver.solve(&walk.terms, walk.conditions[1], PATIENT).verdict, Verdict::Unsat);
        let checks = sent() - before;
        assert_eq!(solver.solve_alone(&walk.terms, walk.conditions[1], PATIENT).verdict, Verdict::Sat);
        checks
    };
    assert_eq!(checks_of_a_second_query(&[Stage::Smt, Stage::Contexts]), 1);
    assert_eq!(checks_of_a_second_query(&[Stage::Smt]), 2);
}

#[test]
fn a_request_to_stop_ends_the_wait() {
    let folder = tempfile::tempdir().unwrap();
    let script = mock(&folder, "z3", "touch \"$0.started\"; sleep 600");
    let started = script.with_extension("started");
    let mut solver =
        Solver::new(Config { should_stop: Some(Arc::new(move || started.exists())), ..config(vec![script]) });
    assert_eq!(verdict(&mut solver, SAT, PATIENT.with_smt(Duration::from_secs(6000))), Verdict::Unknown);
}
