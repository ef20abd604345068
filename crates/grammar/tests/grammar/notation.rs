//! Reading and writing grammars.

use crate::{any_rules, grammar_of, seeded, short_strings};
use proptest::prelude::*;
use unmaze_grammar::{
    Forest, Grammar, Parse, Weights,
    notation::{self, Problem, SyntaxError},
    sentences,
};

const JSON: &str = include_str!("../../../../fuzz/corpus/grammar/json.txt");

fn rewritten(file: &str) -> String {
    notation::write(&notation::parse(file.as_bytes()).unwrap(), &Weights::default())
}

#[test]
fn groups_counts_classes_and_escapes_mean_what_they_say() {
    let grammar = notation::parse(JSON.as_bytes()).unwrap();
    let parse = |text: &str| Forest::of(&grammar, text.as_bytes()).parse();
    assert_eq!(parse(r#"{"é\n":[-12,true,{}],"":null}"#), Parse::Accepted);
    assert!(["[1,]", "\"\n\"", "--1", ""].iter().all(|text| parse(text) == Parse::Rejected));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    assert_eq!(rewritten(&format!("\u{feff}{}", JSON.replace('\n', "\r\n"))), rewritten(JSON));
}

#[test]
fn weights_order_the_sentences_and_exclude_none() {
    let grammar = notation::parse(b"s = 'a' @1000000 | 'b' @0.000001").unwrap();
    let rare = sentences(&grammar, 1).take(2000).filter(|sentence| sentence == b"b").count();
    assert!((10..100).contains(&rare), "{rare}");
}

#[test]
fn an_error_names_its_line() {
    let doubling: String = (0..30).map(|level| format!("a{level} = a{0} a{0}\n", level + 1)).collect();
    for (file, line, problem) in [
        ("# nothing\n", 1, Problem::NoRule),
        ("# unmaze grammar 2\ns = 'a'", 1, Problem::TooNew),
        ("\n'a' | 'b'", 2, Problem::NoName),
        ("s = 'a'\r\n\r\n  | t\r\n", 3, Problem::Undefined("t".into())),
        ("s = t\nt = 'a' t", 2, Problem::Endless("t".into())),
        ("s = u\nt = ('a' t)+\nu = u 'b' | t", 2, Problem::Endless("t".into())),
        (&(doubling + "a30 = 'a'"), 16, Problem::Endless("a15".into())),
        ("s = 'a'\nt = \"b", 2, Problem::Unclosed('"')),
        ("s = ('a'\n | 'b'\nt = 'c'", 1, Problem::OpenGroup),
        ("s = 'a')", 1, Problem::Unexpected(")".into())),
        ("s = 'a'**", 1, Problem::Unexpected("*".into())),
        ("s = \u{201c}a\u{201d}", 1, Problem::Unexpected("\u{201c}".into())),
        ("s = '\\q'", 1, Problem::BadEscape),
        ("s = [z-a]", 1, Problem::BadClass),
        ("s = [é]", 1, Problem::BadClass),
        ("s = 'a' @0", 1, Problem::BadWeight),
        ("s = @2 'a'", 1, Problem::BadWeight),
        (&format!("s = {}", "(".repeat(100_000)), 1, Problem::TooDeep),
        (&format!("s = {}", "[a] ".repeat(100_000)), 1, Problem::TooMany),
    ] {
        assert_eq!(notation::parse(file.as_bytes()).err(), Some(SyntaxError { line, problem }), "{file:.80}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_written_reads_as_the_same_language(rules in any_rules()) {
        let grammar = grammar_of(&rules);
        if grammar.derives_something(Grammar::START) {
            let again = notation::parse(notation::write(&grammar, &Weights::default()).as_bytes()).unwrap();
            for text in short_strings(5) {
                prop_assert_eq!(Forest::of(&again, text.as_bytes()).parse(), Forest::of(&grammar, text.as_bytes()).parse());
            }
        }
    }

    #[test]
    fn any_bytes_can_be_quoted(bytes in any::<Vec<u8>>()) {
        let grammar = notation::parse(format!("s = {}", notation::quoted(&bytes)).as_bytes()).unwrap();
        prop_assert_eq!(sentences(&grammar, 1).next(), Some(bytes));
    }
}
