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
    let report = scratch.unmaze(&["query", "--json", "--without", "abstraction", "b.smt2"]).json();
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

/// Solvers that each wait until both have been asked. One passes the conformance set and then refutes
/// everything, and the other satisfies everything. They start no process, which could take longer than a query may.
const LIAR: &str = r#"#!/bin/sh
checks=0
while read -r line; do
  case $0$line in
    *yices-smt2*check-sat*)
      [ $checks != 0 ] || read -r line <"${0%/*}/meeting"
      checks=$((checks + 1))
      [ $checks = 2 ] && echo sat || echo unsat;;
    *check-sat*)
      [ $checks != 0 ] || echo >"${0%/*}/meeting"
      checks=1
      echo sat;;
    *get-value*)
      line=${line#*value*(}
      printf '(' && printf '(%s #x00)' ${line%))} && echo ')';;
  esac
done
"#;

const SQUARES: &str = "#include <stdio.h>
int main(void) { unsigned x = 0; volatile unsigned y; fread(&x, 4, 1, stdin); y = x; if (x * y == 17) puts(\"root\"); }";

#[test]
fn a_query_on_which_solvers_disagree_is_saved_by_each_command() {
    let scratch = Scratch::default();
    scratch.write("hard.smt2", HARD);
    scratch.write("seed", "seed");
    scratch.write("squares.c", SQUARES);
    scratch.write("liar", LIAR);
    let program = scratch.build("squares.c", &["-O1", "-w"]);
    // Another process makes them, because a file that this one holds open while a test forks cannot be run.
    let install = "mkdir bin; install liar bin/cvc5; install liar bin/yices-smt2; mkfifo bin/meeting";
    scratch.run("sh", &["-c", install]).expect_status(0);
    let cheap = "inversion,enumeration,local-search,meet-in-the-middle";
    let (rest, fuzzing) = (["-i", "seed", "--jobs", "1", "--without", cheap, "--", &program], ["--without", "mutate"]);
    for (command, folder) in [
        (vec!["query", "hard.smt2"], "disputes"),
        ([&["solve", "-o", "solved"], &rest[..]].concat(), "solved/disputes"),
        ([&["fuzz", "-o", "out"], &fuzzing[..], &rest].concat(), "out/unmaze/disputes"),
    ] {
        let attempt = |_| {
            scratch.run("rm", &["-rf", "out", "solved"]);
            Finished::of(scratch.command(UNMAZE).env("PATH", scratch.path("bin")).args(&command))
        };
        // The loser of a race has only milliseconds to finish, which a busy machine does not always give it.
        let finished = (0..200).map(attempt).find(|it| it.stderr.contains("solvers disagree")).expect(folder);
        assert!(finished.stderr.contains(folder), "{finished}");
        let saved = &scratch.files(folder)[0];
        assert!(scratch.run("z3", &[saved.to_str().unwrap()]).stdout.ends_with("sat\n"));
    }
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
