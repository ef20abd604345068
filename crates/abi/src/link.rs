//! The names by which the compiler's output, the runtime and the driver find one another.

use crate::hooks::Hook;

/// One byte for each edge. The linker joins them into one array for each ELF object.
pub const COUNTER_SECTION: &str = "__unmaze_counters";
/// Page-aligned neighbours of the counters, which leave those alone on their pages.
pub const PADDING_SECTIONS: [&str; 2] = ["__unmaze_before", "__unmaze_after"];
/// The records of [`crate::table`], one for each function.
pub const TABLE_SECTION: &str = "__unmaze_table";
/// A [`GlobalBounds`] for each array or structure with static storage. The runtime finds it by the
/// section headers: GNU ld would keep every global if a symbol stood for the section's start.
pub const GLOBALS_SECTION: &str = "__unmaze_globals";
/// The sorted cases of switches, which the probing body hands to the runtime.
pub const CASES_SECTION: &str = "__unmaze_cases";
/// Each translation unit's bitcode before instrumentation, behind its length as eight bytes.
pub const BITCODE_SECTION: &str = "__unmaze_bitcode";
/// A line with `FILE:LINE` for each test of [`FUZZING_MACRO`] in a source that was compiled without it.
pub const MODE_TESTS_SECTION: &str = "__unmaze_mode_tests";
/// Present in an executable that has the runtime. It holds [`crate::VERSION`] as four bytes.
pub const RUNTIME_SECTION: &str = "__unmaze_runtime";

/// Every symbol of the runtime's interface starts with this. Executables export them, and
/// instrumented code refers to them weakly, so it also links and runs with no runtime at all.
pub const SYMBOL_PREFIX: &str = "__unmaze_";

/// Defined, as any data, in a program that calls `LLVMFuzzerRunDriver`. Such a program is served
/// from [`RUN_DRIVER`]; any other from the runtime's constructor.
pub const HARNESS_MARKER: &str = "__unmaze_is_harness";
/// `int (int *argc, char ***argv, int (*test_one)(const uint8_t *, size_t))`. It calls
/// `LLVMFuzzerInitialize` if there is one, and then serves the host or, run alone, gives
/// `test_one` each file that the arguments name.
pub const RUN_DRIVER: &str = "__unmaze_run_driver";

/// Defined, as any data, in a program that uses `__AFL_INIT`, `__AFL_LOOP` or AFL++'s test-case macros.
pub const AFL_MARKERS: [(Hook, &str); 3] = [
    (Hook::AflInit, "__unmaze_has_afl_init"),
    (Hook::AflLoop, "__unmaze_has_afl_loop"),
    (Hook::AflBuffer, "__unmaze_has_afl_buffer"),
];
/// What the name ends in of the function that holds the code of one in which the server starts.
pub const RESUMED_SUFFIX: &str = ".unmaze_resumed";

/// The macro with which sources turn off checksums and the like for a fuzzer.
pub const FUZZING_MACRO: &str = "FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION";

/// The variables by which the driver tells the plugin what clang does not. Each has an item a line.
pub mod variable {
    pub const IGNORE_LISTS: &str = "__UNMAZE_IGNORE_LISTS";
    pub const ALLOW_LISTS: &str = "__UNMAZE_ALLOW_LISTS";
    /// What goes into [`super::MODE_TESTS_SECTION`].
    pub const MODE_TESTS: &str = "__UNMAZE_MODE_TESTS";
    /// Set if the module is a Rust program that AddressSanitizer is to check.
    pub const SANITIZE_RUST: &str = "__UNMAZE_SANITIZE_RUST";
}

/// Where debug information says that the sources of Rust's standard library are, and those of its dependencies.
pub const RUST_LIBRARY_FOLDERS: [&str; 2] = ["/rustc/", "/rust/deps/"];

/// What the names of a function's other two bodies end in.
pub const BODY_SUFFIXES: [&str; 2] = [".unmaze_probing", ".unmaze_traced"];

coded_enum! {
    /// Which of a function's three bodies runs.
    pub enum Body {
        /// Counts edges.
        Fast,
        /// Also shows the runtime what it compares, and which tables it reads.
        Probing,
        /// Also labels the values that depend on the input.
        Traced,
    }
}

/// In place of a [`Body`]'s code: the fast body, after it has set its marks as the other two always do.
pub const MARKING_FAST_BODY: u8 = Body::ALL.len() as u8;

/// What each instrumented ELF object gives `__unmaze_register` when it is loaded.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Registration {
    pub version: usize,
    /// The code of the [`Body`] that the object's functions run.
    pub body: *mut u8,
    pub counters_start: *mut u8,
    pub counters_end: *mut u8,
    /// The first of the [`PADDING_SECTIONS`].
    pub padding_before: *const u8,
    /// The second of the [`PADDING_SECTIONS`].
    pub padding_after: *const u8,
    /// What to add to a counter's address, divided by `EDGES_PER_MARK`, for the address of its mark.
    pub mark_base: *mut usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct GlobalBounds {
    pub start: usize,
    pub bytes: usize,
}
