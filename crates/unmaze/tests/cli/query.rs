//! `unmaze query`.

use crate::support::{Finished, Scratch, UNMAZE};

const SCRIPT: &str = "(declare-const |the x| (_ BitVec 32))
(assert (= (bvmul |the x| #x00000003) #x0000007e))
(check-sat)
(push 1) (assert (bvugt |the x| #x00000100)) (check-sat) (pop 1)";

/// Only an SMT solver can prove that no square is 2.
const HARD: &str = "(declare-const x (_ BitVec 32)) (assert (= (bvmul x x) #x00000002)) (check-sat)";

#[test]
fn each_check_gets_a_line_and_on_request_a_model() {
    let scratch = Scratch::default();
    scratch.write("a.smt2", SCRIPT);
    scratch.write("b.smt2", HARD);
    assert_eq!(scratch.unmaze(&["query", "a.smt2", "b.smt2"]).expect_status(0).stdout, "sat\nunsat\nunsat\n");
    let with_model = scratch.unmaze(&["query", "--model", "a.smt2"]).stdout;
    assert_eq!(with_model, "sat\n(\n  (define-fun |the x| () (_ BitVec 32) #x0000002a)\n)\nunsat\n");
    let report = scratch.unmaze(&["query", "--json", "b.smt2"]).json();
    assert_eq!(report["checks"][0]["stage"], "smt");
    assert_eq!(report["solver"]["total"]["unsat"], 1);
}

#[test]
fn without_smt_a_hard_query_is_unknown() {
    let scratch = Scratch::default();
    scratch.write("hard.smt2", HARD);
    assert_eq!(scratch.unmaze(&["query", "--without", "smt", "hard.smt2"]).stdout, "unknown\n");
    let bare = Finished::of(scratch.command(UNMAZE).env("PATH", scratch.path("none")).args(["query", "hard.smt2"]));
    assert!(bare.stdout == "unknown\n" && bare.stderr.contains("install z3"), "{bare}");
}

#[test]
fn a_bad_file_is_named_with_its_line_and_the_others_are_answered() {
    let scratch = Scratch::default();
    scratch.write("bad.smt2", "(set-logic QF_BV)\r\n(assert (bvult y y))\r\n");
    scratch.write("good.smt2", SCRIPT);
    std::fs::File::create(scratch.path("huge.smt2")).unwrap().set_len(1 << 30).unwrap();
    let finished = scratch.unmaze(&["query", "bad.smt2", "missing.smt2", "huge.smt2", "good.smt2"]);
    let finished =
        finished.expect_refusal(&["bad.smt2: line 2: `y` is not defined", "missing.smt2", "limit of 64 MiB"]);
    assert_eq!(finished.stdout, "sat\nunsat\n");
}
