//! Puts `unmaze-c++` beside the executables. Cargo cannot build one with a `+` in its name.

use std::{env, os::unix::fs::symlink, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out.
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    if let Some(executables) = Path::new(&out).ancestors().nth(3) {
        // It is there already after any earlier build, and `unmaze-cc` makes it where it is missing.
        let _ = symlink("unmaze-cc", executables.join("unmaze-c++"));
    }
}
