//! The reader of grammars.
#![no_main]

use unmaze_grammar::{Forest, Parse, Weights, notation, sentences};

/// Any file is read or refused. What is read can be written and read again, and its sentences parse in both.
fn read(file: &[u8]) {
    let grammar = match notation::parse(file) {
        Ok(grammar) => grammar,
        Err(error) => return assert!(error.line <= file.len() + 1, "{error}"),
    };
    let written = notation::write(&grammar, &Weights::default());
    let again = notation::parse(written.as_bytes()).unwrap_or_else(|error| panic!("{error} in\n{written}"));
    for sentence in sentences(&grammar, 1).take(2) {
        for grammar in [&grammar, &again] {
            assert_ne!(Forest::of(grammar, &sentence).parse(), Parse::Rejected, "{sentence:?} in\n{written}");
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| read(bytes));
