//! The causes that `why` gives, and what it does without a good campaign or program.

use super::Gates;
use crate::support::{Finished, Scratch, UNMAZE};
use serde_json::{Value, json};
use std::fs;

impl Gates {
    /// With no SMT solver on the path, no answer depends on the clock.
    fn why(&self, words: &[&str]) -> Finished {
        Finished::of(self.scratch.command(UNMAZE).args(["why", "out", "--time", "5m"]).args(words).env("PATH", ""))
    }

    fn answer(&self, words: &[&str]) -> Value {
        self.why(&[&["--json"], words].concat()).expect_status(0).json()
    }

    fn blocker(&self, name: &str) -> Value {
        self.answer(&[&self.place(name)])["blockers"][0].take()
    }
}

#[test]
fn each_kind_of_blocker_has_its_cause() {
    for level in ["-O0", "-O2"] {
        let gates = Gates::new(level);
        for cause in [
            "independent",
            "never-reached",
            "pointer",
            "unsat",
            "solvable",
            "faults",
            "timeout",
            "indirect",
            "lost",
            "diverged",
            "after-call",
        ] {
            let blocker = gates.blocker(cause);
            assert_eq!(blocker["cause"], cause, "{level}: {blocker:#}");
        }
        for (cause, related) in [
            ("unsat", "first-look"),
            ("indirect", "steering"),
            ("lost", "foreign"),
            ("signed", "signature"),
            ("after-call", "classification"),
        ] {
            assert_eq!(gates.blocker(cause)["related"][0]["line"], gates.line(related), "{level}: {cause}");
        }
        let unsat = gates.blocker("unsat");
        assert_eq!(
            (&unsat["line"], &unsat["bytes"]),
            (&json!(gates.line("second-look")), &json!([{ "start": 8, "end": 12 }]))
        );
        assert!(fs::exists(unsat["input"].as_str().unwrap()).unwrap());
        assert_eq!(gates.blocker("lost")["bytes"], json!([{ "start": 24, "end": 25 }]));
        assert_eq!(gates.blocker("solvable")["solution"]["writes"], json!([[0, "dec0ad1b"]]));
        assert_eq!(gates.blocker("signed")["solution"]["writes"], json!([[32, "0df00d60"]]));
        assert_eq!(gates.blocker("never-reached")["advice"], "Have the harness call export_all.");
        for place in [&gates.place("covered"), "inlined"] {
            assert_eq!(gates.answer(&[place])["place"]["covered"], true, "{level}: {place}");
        }
    }
}

#[test]
fn blockers_are_ranked_whatever_becomes_of_the_program() {
    let mut gates = Gates::new("-O1");
    let first = |answer: &Value| (answer["blockers"][0]["line"].clone(), answer["blockers"][0]["leads_to"].clone());
    let expected = (json!(gates.line("option")), json!(["explain"]));
    let answer = gates.answer(&[]);
    assert_eq!((first(&answer), &answer["notices"]), (expected.clone(), &json!([])));
    assert_eq!(answer["coverage"]["uncalled"][0]["function"], "export_all");
    assert_eq!(first(&gates.scratch.unmaze(&["status", "out", "--json"]).json()), expected);
    let text = gates.why(&["--top", "1"]).expect_status(0).stdout;
    assert!(text.contains(&format!("1. {} in ", gates.place("option"))) && text.contains("if (verbose)"), "{text}");
    gates.why(&["gates.c:2"]).expect_refusal(&["has no code", "nearest: gates.c:"]);
    gates.why(&["explian"]).expect_refusal(&["nearest: explain"]);

    gates.source = gates.source.replace("  inlined(7);", "  if (data[39] == 'a') sink = 0;\n  inlined(7);");
    gates.build("-O1");
    let rebuilt = gates.answer(&[]);
    assert!(rebuilt["notices"][0].as_str().unwrap().contains("has been rebuilt"), "{rebuilt:#}");
    assert_eq!(rebuilt["blockers"][0]["line"], gates.line("option"));

    fs::rename(gates.scratch.path("gates"), gates.scratch.path("moved")).unwrap();
    let gone = gates.answer(&[]);
    assert!(first(&gone) == expected && gone["notices"][0].as_str().unwrap().contains("is gone"), "{gone:#}");
    gates.why(&["explain"]).expect_refusal(&["is gone"]);
    assert_eq!(gates.answer(&["explain", "--", "./moved"])["blockers"][0]["cause"], "independent");
    assert!(gates.scratch.unmaze(&["report", "out", "-o", "-"]).expect_status(0).stdout.contains("is gone"));
    gates.scratch.unmaze(&["report", "out", "--format", "lcov"]).expect_refusal(&["is gone"]);
}

#[test]
fn a_foreign_or_damaged_folder_is_refused_and_left_alone() {
    let scratch = Scratch::default();
    scratch.write("foreign/notes", "mine");
    scratch.write("damaged/unmaze/format", "unmaze campaign 1\n");
    scratch.write("damaged/unmaze/campaign.db", [b'x'; 8192]);
    for command in ["why", "report"] {
        scratch.unmaze(&[command, "absent"]).expect_refusal(&["holds no campaign"]);
        scratch.unmaze(&[command, "foreign"]).expect_refusal(&["holds no campaign"]);
        scratch.unmaze(&[command, "damaged"]).expect_refusal(&["is damaged"]);
    }
    let entries = |folder: &str| fs::read_dir(scratch.path(folder)).unwrap().count();
    assert_eq!([".", "foreign", "damaged/unmaze"].map(entries), [2, 1, 2]);
    assert_eq!(fs::read(scratch.path("damaged/unmaze/campaign.db")).unwrap(), [b'x'; 8192]);
}
