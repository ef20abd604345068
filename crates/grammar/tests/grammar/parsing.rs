//! The parser against brute force, and at its limits.

use crate::{NAMES, Piece, Rules, any_rules, grammar_of, seeded, short_strings};
use proptest::prelude::*;
use std::collections::BTreeSet;
use unmaze_grammar::{Forest, Parse, notation, sentences};

const LONGEST: usize = 6;

/// Applies all rules to all that is known until no short string is new.
fn derive_all(rules: &Rules) -> BTreeSet<String> {
    let mut languages = vec![BTreeSet::<String>::new(); NAMES.len()];
    loop {
        let before = languages.clone();
        for (owner, pieces) in rules {
            let extend = |heads: BTreeSet<String>, piece: &Piece| {
                let tails = match *piece {
                    Piece::Text(text) => [text.to_owned()].into(),
                    Piece::AnyOf(bytes) => bytes.chars().map(String::from).collect(),
                    Piece::Name(name) => before[name].clone(),
                };
                let pairs = heads.iter().flat_map(|head| tails.iter().map(move |tail| (head, tail)));
                pairs
                    .filter(|(head, tail)| head.len() + tail.len() <= LONGEST)
                    .map(|(head, tail)| head.clone() + tail)
                    .collect()
            };
            languages[*owner].extend(pieces.iter().fold([String::new()].into(), extend));
        }
        if languages == before {
            return languages.swap_remove(0);
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn it_accepts_exactly_the_short_strings_that_can_be_derived(rules in any_rules()) {
        let (grammar, language) = (grammar_of(&rules), derive_all(&rules));
        for text in short_strings(LONGEST) {
            let expected = if language.contains(&text) { Parse::Accepted } else { Parse::Rejected };
            prop_assert_eq!(Forest::of(&grammar, text.as_bytes()).parse(), expected, "{:?}", text);
        }
    }

    #[test]
    fn what_is_drawn_is_never_rejected(rules in any_rules()) {
        let grammar = grammar_of(&rules);
        for sentence in sentences(&grammar, 1).take(5) {
            prop_assert_ne!(Forest::of(&grammar, &sentence).parse(), Parse::Rejected, "{:?}", sentence);
        }
    }
}

#[test]
fn past_its_limits_it_knows_nothing() {
    let parse =
        |grammar: &str, length| Forest::of(&notation::parse(grammar.as_bytes()).unwrap(), &b"a".repeat(length)).parse();
    assert_eq!(parse("s = s s | 'a'", 40), Parse::Accepted);
    assert_eq!(parse("s = s s | 'a'", 4000), Parse::Unknown);
    assert_eq!(parse("s = 'a'*", 4000), Parse::Accepted);
    assert_eq!(parse("s = 'a'*", 1 << 20), Parse::Unknown);
}
