//! The reader of SMT-LIB.
#![no_main]

use unmaze_term::smtlib::{Formula, Script};
use unmaze_term::{Evaluator, Walker};

/// A short script can stand for a formula that takes long to evaluate, and that is not the reader's fault.
const MAX_CHECKED_TERMS: usize = 1 << 9;

/// Any text is read or refused, and what is read keeps its value when it is written and read again.
fn read(text: &str) {
    let script = match Script::parse(text) {
        Ok(script) => script,
        Err(error) => return assert!(error.line <= text.lines().count() + 1, "{error}"),
    };
    let (Some(&check), mut walker) = (script.checks.last(), Walker::default()) else { return };
    if walker.post_order_within(&script.terms, &[check.assertion], MAX_CHECKED_TERMS, |_| true).is_none() {
        return;
    }
    script.model(check, &script.assignment);
    let formula = Formula::new(&script.terms, &[check.assertion], &mut walker);
    let written = formula.starting_values(&script.terms, &script.assignment) + &formula.script();
    let again = Script::parse(&written).unwrap_or_else(|error| panic!("{error} in\n{written}"));
    let value = |script: &Script| {
        script.checks.last().map(|check| Evaluator::of(&script.terms, &script.assignment).value(check.assertion))
    };
    assert_eq!(value(&script), value(&again), "{written}");
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| read(&String::from_utf8_lossy(bytes)));
