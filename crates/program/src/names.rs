//! What the names of functions and files say: how to print them, and whose code they are.

use std::path::Path;
use unmaze_abi::link::{BODY_SUFFIXES, RESUMED_SUFFIX, RUST_LIBRARY_FOLDERS, SYMBOL_PREFIX};

/// Whose code a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The program under test, or a library that it uses.
    Project,
    /// The standard libraries of C, C++ and Rust, their headers, and the loader.
    System,
    Sanitizer,
    /// Our own runtime.
    Runtime,
}

const SYSTEM_OBJECTS: [&str; 12] = [
    "libc",
    "libm",
    "libdl",
    "librt",
    "libpthread",
    "libgcc_s",
    "libstdc++",
    "libc++",
    "libc++abi",
    "libunwind",
    "ld-linux-x86-64",
    "linux-vdso",
];
const SYSTEM_HEADERS: [&str; 4] =
    ["/include/c++/", "/usr/include/unmaze/", "/include/x86_64-linux-gnu/", "/lib/clang/"];
/// The crate that calls a Rust harness, and aborts when that panics.
const RUST_GLUE: &str = "/libfuzzer-sys-";
/// The start-up code in every executable, and the way to `abort` in a static one.
const SYSTEM_FUNCTIONS: [&str; 5] = ["_start", "abort", "raise", "pthread_kill", "__stack_chk_fail"];
/// The last four are the operators `new` and `delete`, which a sanitizer defines in the executable.
const SYSTEM_PREFIXES: [&str; 8] = ["__libc_", "__pthread_", "__assert_fail", "__cxa_", "_Znw", "_Zna", "_Zdl", "_Zda"];
const SANITIZER_NAMESPACES: [&str; 8] =
    ["asan", "lsan", "msan", "tsan", "ubsan", "sanitizer", "interceptor", "interception"];
/// How Rust mangles the names of the runtime's crates.
const RUNTIME_CRATES: [&str; 2] = ["unmaze_runtime", "unmaze_abi"];

/// A linkage name as the source spells it, whichever body or piece of the function it names.
pub fn demangle(name: &str) -> String {
    let suffixes = BODY_SUFFIXES.iter().chain(&[RESUMED_SUFFIX, ".llvm.", ".cold"]);
    let end = suffixes.filter_map(|suffix| name.find(suffix)).min().unwrap_or(name.len());
    // The demangler also takes bare type names, and would turn a C function `f` into `float`.
    match &name[..end] {
        name if name.starts_with("_Z") || name.starts_with("_R") => addr2line::demangle_auto(name.into(), None).into(),
        name => name.into(),
    }
}

impl Origin {
    pub(crate) fn of_object(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let stem = name.split_once(".so").map_or(name, |(stem, _)| stem);
        if stem.starts_with("libclang_rt.") {
            return Some(Self::Sanitizer);
        }
        (name.contains(".so") && SYSTEM_OBJECTS.contains(&stem) || name == "[vdso]").then_some(Self::System)
    }

    pub(crate) fn of_source(file: &str) -> Option<Self> {
        if file.contains("compiler-rt/lib/") {
            return Some(Self::Sanitizer);
        }
        let is_rusts = RUST_LIBRARY_FOLDERS.iter().any(|folder| file.starts_with(folder)) || file.contains(RUST_GLUE);
        (is_rusts || SYSTEM_HEADERS.iter().any(|folder| file.contains(folder))).then_some(Self::System)
    }

    pub(crate) fn of_symbol(name: &str) -> Option<Self> {
        if name.starts_with(SYMBOL_PREFIX) || name.starts_with("LLVMFuzzerRunDriver") || name == "LLVMFuzzerMutate" {
            return Some(Self::Runtime);
        }
        let is_system = SYSTEM_FUNCTIONS.contains(&name) || SYSTEM_PREFIXES.iter().any(|start| name.starts_with(start));
        Self::of_tool_symbol(name).or(is_system.then_some(Self::System))
    }

    /// Knows only the names that never lie among the project's own functions.
    pub(crate) fn of_tool_symbol(name: &str) -> Option<Self> {
        let is_mangled = name.starts_with("_Z") || name.starts_with("_R");
        if is_mangled && RUNTIME_CRATES.iter().any(|runtime| name.contains(runtime)) {
            return Some(Self::Runtime);
        }
        // `_ZN11__sanitizer3DieEv` is in the namespace `__sanitizer`.
        let outermost = name.strip_prefix("_ZN").map_or(name, |rest| rest.trim_start_matches(|c| c != '_'));
        let word = outermost.strip_prefix("__")?.trim_start_matches('_');
        SANITIZER_NAMESPACES.iter().any(|namespace| word.starts_with(namespace)).then_some(Self::Sanitizer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_share_one_name() {
        assert_eq!(demangle("_ZN4json5parseEi.unmaze_traced"), "json::parse(int)");
        assert_eq!(demangle("parse.unmaze_probing.llvm.77"), "parse");
        assert_eq!(demangle("f"), "f");
    }

    #[test]
    fn names_tell_whose_code_it_is() {
        for (name, origin) in [
            ("___interceptor_strlen", Some(Origin::Sanitizer)),
            ("_ZN11__sanitizer5AbortEv", Some(Origin::Sanitizer)),
            ("_ZN14unmaze_runtime5batch3run17h0123456789abcdefE", Some(Origin::Runtime)),
            ("__libc_start_main", Some(Origin::System)),
            ("_ZdaPv", Some(Origin::System)),
            ("_ZN9sanitizer5cleanEv", None),
            ("png_read_row", None),
        ] {
            assert_eq!(Origin::of_symbol(name), origin, "{name}");
        }
        assert_eq!(Origin::of_object(Path::new("/lib/libc.so.6")), Some(Origin::System));
        assert_eq!(Origin::of_object(Path::new("/lib/libcurl.so.4")), None);
    }
}
