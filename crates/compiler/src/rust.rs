//! A Rust program, which reaches us as one module: its crates, and the standard library as it was precompiled.

use crate::{LEFT_OUT, llvm::Module, subjects};
use unmaze_abi::link::{RUST_LIBRARY_FOLDERS, variable};

/// The precompiled crates that work on a program's data. The others hold the system's interface, panics and backtraces.
const DATA_CRATES: [&str; 2] = ["/library/core/", "/library/alloc/"];

/// Generic code belongs to the crate that uses it, so nearly all of `std` that sees the input stays in.
pub fn prepare(module: Module) {
    let is_precompiled = |unit: &str| RUST_LIBRARY_FOLDERS.iter().any(|folder| unit.starts_with(folder));
    if !subjects(module).iter().any(|function| is_precompiled(&function.unit_path())) {
        return;
    }
    // Most of what the crates hold is never called, and the optimiser would find that out only at its end.
    module.drop_unused();
    let checks_addresses = std::env::var_os(variable::SANITIZE_RUST).is_some();
    for function in subjects(module) {
        let unit = function.unit_path();
        if !is_precompiled(&unit) {
            // Stable rustc cannot ask for it. Precompiled code goes without, since it was optimised to read ahead.
            if checks_addresses {
                function.add_attribute("sanitize_address");
            }
        } else if !DATA_CRATES.iter().any(|folder| unit.contains(folder)) {
            function.add_attribute(LEFT_OUT);
        }
    }
}
