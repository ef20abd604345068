//! Builds the library that records the stacks of programs that have no runtime.

use std::{env, path::PathBuf};
use unmaze_abi::control::{CAPTURE_FD, MAX_FRAMES, OUTER_FRAMES, SAMPLE_SIGNAL};

fn main() {
    const SOURCE: &str = "src/plain/recorder.c";
    println!("cargo::rerun-if-changed={SOURCE}");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut compiler = cc::Build::new().inherit_rustflags(false).opt_level(2).debug(false).get_compiler().to_command();
    compiler.args([
        format!("-DRECORD_FD={CAPTURE_FD}"),
        format!("-DMAX_FRAMES={MAX_FRAMES}"),
        format!("-DOUTER_FRAMES={OUTER_FRAMES}"),
        format!("-DSAMPLE_SIGNAL={SAMPLE_SIGNAL}"),
    ]);
    compiler
        .args(["-shared", "-fPIC", "-fno-builtin", "-Wl,-z,now", SOURCE, "-ldl", "-o"])
        .arg(out.join("recorder.so"));
    assert!(compiler.status().is_ok_and(|status| status.success()), "cannot compile {SOURCE}");
}
