//! `unmaze explore`.

mod checkpoints;
mod csmith;
mod entry;
mod faults;
mod models;
mod native;
mod paths;
mod random;
mod ranks;
mod threads;
mod verdicts;

use crate::support::{Scratch, program_source};
use serde_json::Value;

pub fn source(name: &str) -> String {
    program_source(&format!("explore/{name}"))
}

/// Its JSON, whose verdict must agree with its exit status.
pub fn explore(scratch: &Scratch, arguments: &[&str]) -> Value {
    let jobs = if arguments.contains(&"--jobs") { &[][..] } else { &["--jobs", "1"] };
    let finished = scratch.unmaze(&[&["explore", "--json", "--seed", "1"], jobs, arguments].concat());
    let answer = finished.json();
    let verdicts = [("safe", 0), ("unsafe", 1), ("unknown", 3)];
    finished.expect_status(verdicts.iter().find(|(verdict, _)| answer["verdict"] == *verdict).unwrap().1);
    answer
}

/// Explores a program that is given as text, after the usual headers.
pub fn explore_text(scratch: &Scratch, text: &str, arguments: &[&str]) -> Value {
    let head = "#include <assert.h>\n#include <stdlib.h>\n#include <klee/klee.h>\nint __VERIFIER_nondet_int(void);\n";
    scratch.write("program.c", format!("{head}{text}\n"));
    explore(scratch, &[&["program.c"], arguments].concat())
}

pub fn list<'a>(answer: &'a Value, key: &str) -> &'a [Value] {
    answer[key].as_array().unwrap_or_else(|| panic!("no list `{key}` in {answer}"))
}

/// The condition of each path, in an order of their own.
pub fn conditions(answer: &Value) -> Vec<String> {
    let mut all: Vec<_> = list(answer, "path_list").iter().map(|path| path["branches"].to_string()).collect();
    all.sort();
    all
}
