//! `--entry`.

use super::{explore, list, source};
use crate::support::Scratch;
use serde_json::{Value, json};

/// Each function with a flaw, and the kind and the line of that.
const FLAWS: [(&str, &str, u32); 6] = [
    ("remove_all", "use-after-free", 18),
    ("rotate_twice", "null-dereference", 29),
    ("last_of_record", "out-of-bounds", 37),
    ("keep_text", "out-of-bounds", 45),
    ("step_of", "division-by-zero", 55),
    ("moved", "division-by-zero", 61),
];

fn enter(scratch: &Scratch, function: &str, flags: &[&str]) -> Value {
    explore(scratch, &[&["--time", "5m", "--entry", function, &source("functions.c")], flags].concat())
}

fn kinds(answer: &Value) -> Vec<&str> {
    list(answer, "bugs").iter().map(|bug| bug["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_flaw_is_found_and_its_harness_and_its_graph_repeat_it() {
    let scratch = Scratch::default();
    for (function, kind, line) in FLAWS {
        let answer = enter(&scratch, function, &["-DFLAW=1", "-o", function]);
        let bug = &answer["bugs"][0];
        assert_eq!(
            (kinds(&answer), &bug["line"], &bug["under_constrained"]),
            (vec![kind], &line.into(), &true.into()),
            "{answer}"
        );
        assert!(bug["confirmed_by"].is_string(), "{function}: {bug}");
        assert_eq!(bug["assumes"]["aliases"], u32::from(function == "moved"), "{bug}");
        let again = enter(
            &scratch,
            function,
            &["-DFLAW=1", "-o", &format!("{function}.again"), "--witness", bug["graph"].as_str().unwrap()],
        );
        assert_eq!(kinds(&again), [kind], "{again}");
    }
}

#[test]
fn the_corrected_twins_have_no_finding() {
    for (function, ..) in FLAWS {
        let answer = enter(&Scratch::default(), function, &["-DFLAW=0"]);
        assert!(kinds(&answer).is_empty() && answer["paths"].as_u64().unwrap() > 1, "{answer}");
        assert!(
            list(&answer, "incomplete").iter().all(|reason| reason.as_str().unwrap().starts_with("depth: ")),
            "{answer}"
        );
    }
}

#[test]
fn a_string_that_is_read_up_to_its_bound_is_not_safe() {
    let scratch = Scratch::default();
    scratch.write(
        "copy.c",
        "#include <string.h>\nvoid copy(char *text) { char kept[100]; if (text) strcpy(kept, text); }",
    );
    let answer = explore(&scratch, &["--time", "5m", "--entry", "copy", "copy.c"]);
    assert!(answer["verdict"] == "unknown" && answer["incomplete"].to_string().contains("a string may be"), "{answer}");
}

#[test]
fn rules_state_preconditions_and_lengths() {
    let scratch = Scratch::default();
    let run = |rules: &str, out| {
        scratch.write("rules.toml", rules);
        enter(&scratch, "nth", &["-DFLAW=0", "--rules", "rules.toml", "-o", out])
    };
    assert_eq!(kinds(&run("lengths.items = \"limit\"", "a")), ["out-of-bounds", "null-dereference"]);
    let rules = "\u{feff}format = 1\r\nnot_null = [\"items\"] # so\r\nassume = [\"index >= 0\", \"limit<=20\"]\r\n[lengths]\r\nitems = \"limit\"\r\n";
    assert_eq!(run(rules, "b")["verdict"], "safe");
    scratch.write("stop.toml", "[functions]\nread_sensor = \"stop\"");
    let stopped = enter(&scratch, "step_of", &["-DFLAW=1", "--rules", "stop.toml"]);
    assert!(stopped["verdict"] == "unknown" && stopped["incomplete"].to_string().contains("no-model: `read_sensor`"));
}

#[test]
fn a_rule_names_the_record_behind_an_opaque_pointer() {
    let scratch = Scratch::default();
    assert!(enter(&scratch, "steps_of", &["-DFLAW=0"])["incomplete"].to_string().contains("debug types show none"));
    scratch.write("rules.toml", "types.opaque = \"node\"");
    let answer = enter(&scratch, "steps_of", &["-DFLAW=0", "--rules", "rules.toml", "-o", "out"]);
    assert_eq!(kinds(&answer), ["division-by-zero"], "{answer}");
}

#[test]
fn wrong_rules_graphs_and_names_are_refused() {
    let (scratch, program) = (Scratch::default(), source("functions.c"));
    let refuse = |function, flag, text: &str, phrase| {
        scratch.write("file.toml", text);
        scratch
            .unmaze(&["explore", "-DFLAW=0", "--entry", function, flag, "file.toml", &program])
            .expect_refusal(&[phrase]);
    };
    refuse("nth", "--rules", "\nassume = [\"index\"]", "file.toml, line 2: a precondition is");
    refuse("nth", "--rules", "\n\nlengths.items = \"size\"", "line 3: `size` is no integer");
    refuse("nth", "--rules", "types.items = \"knot\"", "line 1: the program defines no record `knot`");
    refuse("nth", "--rules", "bound = 1", "line 1: unknown field");
    refuse("remove_al", "--rules", "", "did you mean `remove_all`");
    refuse("remove_all", "--witness", "[arguments]\nhead = \"nothing\"", "line 2: `head` must be");
    refuse(
        "remove_all",
        "--witness",
        "[arguments]\nkey = 5000000000",
        "line 2: `key` must be a number that fits 4 bytes",
    );
}

#[test]
fn a_graph_written_by_hand_is_a_seed() {
    let scratch = Scratch::default();
    scratch.write("list.toml", "[arguments]\nhead = \"a\"\n[objects.a]\nkey = 1\nnext = \"b\"\n[objects.b]\nkey = 2\n");
    let flags = ["-DFLAW=1", "--witness", "list.toml"];
    assert!(kinds(&enter(&scratch, "remove_all", &flags)).is_empty());
    let released = enter(&scratch, "remove_all", &[&flags[..], &["--release", "remove_all", "-o", "out"]].concat());
    assert_eq!((kinds(&released), &released["bugs"][0]["assumes"]["objects"]), (vec!["use-after-free"], &json!(2)));
}

#[test]
fn a_campaign_upgrades_a_finding_that_the_whole_program_has() {
    let scratch = Scratch::default();
    scratch.write("sensor.c", "unsigned char read_sensor(void) { return 0; }");
    let program = scratch.build(&source("functions.c"), &["-DFLAW=1", "-O0", "-fsanitize=fuzzer,address", "sensor.c"]);
    scratch.unmaze(&["fuzz", "--jobs", "1", "--runs", "0", "-o", "out", "--", &program]).expect_status(0);
    let bug = &enter(&scratch, "last_of_record", &["-DFLAW=1", "-o", "out"])["bugs"][0];
    assert_eq!(bug["under_constrained"], false, "{bug}");
    assert!(std::fs::read(scratch.path(bug["whole_program"]["input"].as_str().unwrap())).unwrap().starts_with(b"REC:"));
}
