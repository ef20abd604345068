//! Compiles the C++ part of the plugin against the headers of LLVM 22.

use std::{env, process::Command};

fn main() {
    let sources = ["src/llvm/shim.cpp", "src/llvm/resuming.cpp", "src/llvm/reading.cpp"];
    sources.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    println!("cargo::rerun-if-env-changed=UNMAZE_LLVM_CONFIG");
    let config = env::var("UNMAZE_LLVM_CONFIG").unwrap_or_else(|_| "llvm-config-22".into());
    let flags = match Command::new(&config).arg("--cxxflags").output() {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).into_owned(),
        _ => {
            println!("cargo::error=cannot run {config}: install llvm-22-dev, or set UNMAZE_LLVM_CONFIG");
            return;
        }
    };
    let mut build = cc::Build::new();
    build.cpp(true).files(sources).opt_level(1).debug(false).warnings(false).define("NDEBUG", None);
    for flag in flags.split_whitespace() {
        build.flag(flag);
    }
    build.compile("shim");
}
