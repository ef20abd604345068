//! Leaves out what clang's coverage lists do: `-fsanitize-coverage-ignorelist` and `-allowlist`.

use crate::{
    LEFT_OUT,
    llvm::{Function, Module, SpecialCases},
};
use std::{env, fs};
use unmaze_abi::link::variable;

/// As in clang, a function needs both its source and its name on an allow list, and neither on an ignore list.
pub fn apply(module: Module, functions: &[Function]) {
    let [allowing, ignoring] = [variable::ALLOW_LISTS, variable::IGNORE_LISTS].map(|name| open(module, name));
    let passes = |kind: &str, name: &str| {
        let is_on = |lists: &[SpecialCases]| lists.iter().any(|list| list.has("coverage", kind, name));
        (allowing.is_empty() || is_on(&allowing)) && !is_on(&ignoring)
    };
    let source_passes = passes("src", &module.source_path());
    for function in functions.iter().filter(|function| !source_passes || !passes("fun", &function.name())) {
        function.add_attribute(LEFT_OUT);
    }
}

fn open(module: Module, variable: &str) -> Vec<SpecialCases> {
    let read = |path: &str| {
        let list = fs::read(path).map_err(|cause| cause.to_string()).and_then(|text| SpecialCases::parse(&text));
        list.inspect_err(|cause| module.fail(&format!("cannot use the coverage list '{path}': {cause}"))).ok()
    };
    env::var(variable).unwrap_or_default().lines().filter_map(read).collect()
}
