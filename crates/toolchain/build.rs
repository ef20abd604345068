//! Builds the kit that this crate embeds: the plugin, the runtime and the harness archive.
//!
//! Stable cargo cannot depend on another package's artifact, so it is run again from here.

use std::{
    env, fs,
    hash::{DefaultHasher, Hasher},
    path::{Path, PathBuf},
    process::Command,
};
use unmaze_abi::{hooks::Hook, link};

/// What the outer build sets for this script. The inner one is the same for every outer profile,
/// and is never linted.
const OUTER_VARIABLES: [&str; 14] = [
    "CARGO_BUILD_TARGET",
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_CFG_",
    "CARGO_FEATURE_",
    "CARGO_INCREMENTAL",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "CARGO_PROFILE_",
    "CLIPPY_",
    "DEBUG",
    "OPT_LEVEL",
    "OUT_DIR",
    "PROFILE",
    "RUSTC_WORKSPACE_WRAPPER",
];

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for input in ["harness", "../abi", "../compiler", "../ir/src", "../runtime"] {
        println!("cargo::rerun-if-changed={input}");
    }
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out.
    let inner_target = out.ancestors().nth(4).expect("OUT_DIR is inside the target folder").join("kit");

    let parts = [
        ("plugin.so", build_plugin(&inner_target)),
        ("runtime.o", build_runtime(&inner_target)),
        ("harness.a", build_harness(&out)),
        ("exports.list", exports().into_bytes()),
    ];
    let mut hasher = DefaultHasher::new();
    for (name, content) in parts {
        hasher.write(&content);
        fs::write(out.join(name), content).expect("OUT_DIR is writable");
    }
    println!("cargo::rustc-env=UNMAZE_KIT_HASH={:016x}", hasher.finish());
}

fn build_plugin(target: &Path) -> Vec<u8> {
    let mut cargo = inner_cargo("build", target);
    cargo.args(["--package", "unmaze-compiler", "--release"]);
    cargo.args(["--config", "profile.release.debug=false", "--config", "profile.release.strip=true"]);
    run(
        cargo,
        "the clang plugin, which needs LLVM 22's headers and llvm-config-22 (on Debian: apt install llvm-22-dev)",
    );
    read(&target.join("release/libunmaze_compiler.so"))
}

fn build_runtime(target: &Path) -> Vec<u8> {
    let object = target.join("runtime.o");
    let mut cargo = inner_cargo("rustc", target);
    cargo.args(["--package", "unmaze-runtime", "--profile", "runtime", "--features", "standalone"]);
    cargo.args(["--crate-type", "staticlib", "--"]).arg(format!("--emit=obj={}", object.display()));
    run(cargo, "the runtime");
    read(&object)
}

fn build_harness(out: &Path) -> Vec<u8> {
    cc::Build::new()
        .files(["harness/main.c", "harness/run_driver.c"])
        .define("RUN_DRIVER", link::RUN_DRIVER)
        .define("HARNESS_MARKER", link::HARNESS_MARKER)
        .inherit_rustflags(false)
        .opt_level(2)
        .debug(false)
        .cargo_metadata(false)
        .compile("harness");
    read(&out.join("libharness.a"))
}

/// Every name is spelled out, because gold warns of each hidden symbol that a pattern matches.
fn exports() -> String {
    let names: Vec<_> = Hook::ALL.iter().map(|hook| hook.symbol()).chain(["LLVMFuzzerMutate"]).collect();
    format!("{{ {}; }};\n", names.join("; "))
}

fn inner_cargo(command: &str, target: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"));
    for (name, _) in env::vars_os() {
        if OUTER_VARIABLES.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            cargo.env_remove(name);
        }
    }
    // Flags meant for the host, such as a target CPU or coverage, must not reach users' programs. Those that take this
    // machine's paths out do, so that a package can be built again to the byte.
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let kept: Vec<_> = flags.split('\x1f').filter(|flag| flag.starts_with("--remap-path-prefix=")).collect();
    cargo.env("CARGO_ENCODED_RUSTFLAGS", kept.join("\x1f")).arg(command).arg("--target-dir").arg(target);
    cargo
}

fn run(mut cargo: Command, what: &str) {
    if !cargo.status().is_ok_and(|status| status.success()) {
        eprintln!("error: cannot build {what}");
        std::process::exit(1);
    }
}

fn read(path: &Path) -> Vec<u8> {
    fs::read(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}
