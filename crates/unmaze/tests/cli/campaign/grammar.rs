//! Learning the grammar of inputs: `grammar`, `holes`, `--grammar`, `--parser` and `unmaze grammar`.

use super::{Subject, Way};
use crate::support::Scratch;
use serde_json::Value;
use std::fs;

const TERMS: &str = "\u{feff}term = 'unit'\r\n | 'neg(' term ')'\r\n | 'pair(' term ';' term ')'\r\n";

fn parser_of(language: &str, seed: &str) -> Subject {
    let subject = Subject::new("languages", Way::Harness, &[]).with("LANGUAGE", language);
    subject.scratch.write("seed", seed);
    subject
}

fn count(status: &Value, part: &str, counter: &str) -> u64 {
    status["parts"][part][counter].as_u64().unwrap_or(0)
}

fn sentences(scratch: &Scratch, from: &str) -> Vec<String> {
    let drawn =
        scratch.unmaze(&["grammar", from, "--sentences", "1000", "--seed", "1", "--json"]).expect_status(0).json();
    serde_json::from_value(drawn["sentences"].clone()).unwrap()
}

/// Builds tree-sitter's grammar of JSON as `json.so`.
fn build_json_grammar(scratch: &Scratch) {
    let fetch = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/fetch-crate");
    let digest = "4d727acca406c0020cffc6cf35516764f36c8e3dc4408e5ebe2cb35a947ec471";
    scratch.run(fetch, &["tree-sitter-json", "0.24.8", digest, "json"]).expect_status(0);
    scratch.run("clang-22", &["-shared", "-fPIC", "-Ijson/src", "json/src/parser.c", "-o", "json.so"]).expect_status(0);
}

#[track_caller]
fn assert_is_needed(subject: &Subject, flags: &str) -> Value {
    subject.fuzz(&format!("-i seed --stop-on-crash {flags} --without grammar")).expect_status(0);
    fs::remove_dir_all(subject.scratch.path("out")).unwrap();
    subject.fuzz(&format!("-i seed --stop-on-crash {flags}")).expect_status(1).json()
}

#[test]
fn a_nesting_is_found_from_a_seed_that_is_no_sentence() {
    let subject = parser_of("terms", "AAAAAAAAAAAAAAAA");
    let status = assert_is_needed(&subject, "--runs 60000 --without paths,retry");
    assert!(count(&status, "grammar", "rules_learned") >= 3, "{status}");
}

#[test]
fn keywords_are_unpacked_from_one_string() {
    let status = assert_is_needed(&parser_of("commands", "WHENCE FORTHWITH;"), "--runs 30000 --without concolic");
    assert!((5..20).contains(&count(&status, "grammar", "keywords_unpacked")), "{status}");
}

#[test]
fn learned_json_is_valid_and_deeper_than_its_seed_and_outlasts_a_resume() {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    let subject = parser_of("json", r#"{"name":"fox","tags":["a","b"],"n":12,"ok":true}"#);
    subject.fuzz("-i seed --runs 40000").expect_status(0);
    let valid: Vec<Value> = sentences(&subject.scratch, "out").iter().flat_map(|it| serde_json::from_str(it)).collect();
    assert!(valid.len() >= 500 && valid.iter().filter(|it| depth(it) > 2).count() >= 10, "{}", valid.len());

    // Several workers take the grammar over, and with too few runs to learn it again, it is still there.
    let learned = subject.scratch.unmaze(&["grammar", "out"]).expect_status(0).stdout;
    assert!(learned.starts_with("# unmaze grammar 1\n") && learned.contains("json_value"), "{learned}");
    subject.fuzz("--runs 1 --jobs 2").expect_status(0);
    assert_eq!(subject.scratch.unmaze(&["grammar", "out"]).stdout.lines().count(), learned.lines().count());

    build_json_grammar(&subject.scratch);
    let agreement =
        subject.scratch.unmaze(&["grammar", "out", "--parser", "json.so", "--json"]).expect_status(0).json();
    let figure = |of: &str, name: &str| agreement[of][name].as_u64().unwrap();
    assert!(figure("on_sentences", "both_accept") >= 500 && figure("on_corpus", "both_reject") > 0, "{agreement}");
    assert!(
        2 * figure("on_sentences", "shared_boundaries") > figure("on_sentences", "grammar_boundaries"),
        "{agreement}"
    );
}

#[test]
fn a_given_grammar_finishes_the_solutions_of_the_solver() {
    let subject = parser_of("terms", "pair(pair(pair(AAAAAAAAAAAAAAAA");
    subject.scratch.write("terms.txt", TERMS);
    let status = subject
        .fuzz("-i seed --runs 60000 --without paths,retry --stop-on-crash --grammar terms.txt")
        .expect_status(1)
        .json();
    assert!(count(&status, "holes", "filled") > count(&status, "holes", "broke_the_query"), "{status}");
    assert!(status["techniques"]["holes"]["admitted"].as_u64().unwrap() > 0, "{status}");
}

#[test]
fn a_parser_gets_a_rule_withdrawn_that_the_program_does_not_mind() {
    let subject = parser_of("json", "[1]");
    subject.scratch.write("lists.txt", "value = [1-9] | '[' value ']' | '[' value ',' value ']' | '[0000' [1-9] ']'");
    build_json_grammar(&subject.scratch);
    for parser in ["json.so", "./no-zeros"] {
        subject.scratch.write("no-zeros", "#!/bin/sh\n! grep -q 0000");
        subject.scratch.run("chmod", &["+x", "no-zeros"]);
        // With no edge left to find, no rule can earn protection.
        subject.fuzz("-i seed --runs 30000 --without grammar").expect_status(0);
        let status = subject
            .fuzz(&format!("-i seed --runs 40000 --grammar lists.txt --parser {parser}"))
            .expect_status(0)
            .json();
        assert!(count(&status, "grammar", "both_accept") > 0 && count(&status, "grammar", "only_grammar_accepts") > 0);
        let grammar = subject.scratch.unmaze(&["grammar", "out"]).expect_status(0).stdout;
        assert!(count(&status, "grammar", "rules_withdrawn") > 0 && !grammar.contains("0000"), "{grammar}");
        fs::remove_dir_all(subject.scratch.path("out")).unwrap();
    }
}

#[test]
fn a_binary_format_gets_next_to_none_of_it() {
    let subject = Subject::new("shallow", Way::Harness, &[]);
    subject.scratch.write("seed", [0x80, 0, 1, 0xff].repeat(16));
    let status = subject.fuzz("-i seed --runs 100000").expect_status(0).json();
    assert!(status["techniques"]["grammar"]["proposed"].as_u64().unwrap() < 2000, "{status}");
}

#[test]
fn bad_grammars_and_parsers_are_refused_before_anything_is_written() {
    let subject = parser_of("json", "1");
    let scratch = &subject.scratch;
    scratch.write("bad.txt", "start = 'a'\n  | missing\n");
    scratch.write("bad.so", "text");
    subject.fuzz("--runs 1 --grammar bad.txt").expect_refusal(&["bad.txt, line 2", "`missing` has no rule"]);
    subject.fuzz("--runs 1 --grammar none.txt").expect_refusal(&["cannot read none.txt"]);
    subject.fuzz("--runs 1 --parser bad.so").expect_refusal(&["bad.so is no tree-sitter grammar"]);
    subject.fuzz("--runs 1 --parser ./none").expect_refusal(&["cannot run the parser `./none`"]);
    assert!(!scratch.path("out").exists());
    subject.fuzz("--runs 1").expect_status(0);
    scratch.unmaze(&["grammar", "out"]).expect_refusal(&["has learned no grammar"]);

    scratch.write("terms.txt", TERMS);
    let judged = scratch.unmaze(&[
        "grammar",
        "terms.txt",
        "--sentences",
        "40",
        "--seed",
        "1",
        "--json",
        "--parser",
        "grep -q neg @@",
    ]);
    let with_neg = sentences(scratch, "terms.txt")[..40].iter().filter(|sentence| sentence.contains("neg")).count();
    assert_eq!(judged.expect_status(0).json()["on_sentences"]["both_accept"], with_neg);
}

#[test]
fn a_broken_parser_is_named_and_harms_nothing() {
    let subject = parser_of("json", "[1]");
    let scratch = &subject.scratch;
    scratch.write("terms.txt", TERMS);
    let judge = |parser| scratch.unmaze(&["grammar", "terms.txt", "--sentences", "5", "--json", "--parser", parser]);
    let strict = judge("echo no such script >&2; false").expect_status(0);
    assert!(strict.stderr.contains("rejected all of 5 inputs; it last said: no such script"), "{strict}");
    assert_eq!(judge("test -f '@@'").expect_status(0).json()["on_sentences"]["both_accept"], 5);

    build_json_grammar(scratch);
    scratch.run("sed", &["-i", "s/START_LEXER();/& __builtin_trap();/", "json/src/parser.c"]).expect_status(0);
    scratch.run("clang-22", &["-shared", "-fPIC", "-Ijson/src", "json/src/parser.c", "-o", "trap.so"]).expect_status(0);
    judge("trap.so").expect_refusal(&["the parser has crashed"]);
    let campaign = subject.fuzz("-i seed --runs 20000 --grammar terms.txt --parser trap.so").expect_status(0);
    assert!(campaign.stderr.contains("the parser has crashed, and is not asked again"), "{campaign}");
}

#[test]
fn a_resume_keeps_a_given_grammar_until_that_is_edited() {
    let subject = parser_of("json", "[1]");
    let resume = |rule: &str| {
        subject.scratch.write("given.txt", rule);
        let said = subject.fuzz("-i seed --runs 5000 --grammar given.txt").expect_status(0).stderr;
        (said.contains("learned anew"), subject.scratch.unmaze(&["grammar", "out"]).expect_status(0).stdout)
    };
    for _ in 0..2 {
        let (is_anew, grammar) = resume("start = '[' ('31337' | '2') ']'");
        assert!(!is_anew && grammar.matches("31337").count() == 1, "{grammar}");
    }
    let (is_anew, grammar) = resume("start = ('true' | 'null') | '[' ('1' | '2') ']'");
    assert!(is_anew && !grammar.contains("31337"), "{grammar}");
    assert!(fs::read_to_string(subject.scratch.path("out/unmaze/grammar.old.txt")).unwrap().contains("31337"));
}
