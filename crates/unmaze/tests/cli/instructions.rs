//! Each kind of instruction is traced truly, and solved through.
//!
//! A program in `tests/programs/instructions` aborts on a few inputs. A line `// flags: ...` adds
//! compiler flags. The solver alone must find such an input, which is then given to a plain build.

use crate::support::{Scratch, program_source};

/// Whether the solver, with `flags` and no mutation, finds an input on which the plain build aborts.
pub fn is_solved(scratch: &Scratch, [built, plain]: [&str; 2], flags: &[&str]) -> bool {
    let out = format!("out{}", flags.join(""));
    let fuzz = ["fuzz", "-i", "seed", "-o", &out, "--jobs", "1", "--seed", "1", "--runs", "4000", "--stop-on-crash"];
    let run = scratch.unmaze(&[&fuzz[..], &["--without", "mutate"], flags, &["--", built, "@@"]].concat());
    assert!(matches!(run.status.code(), Some(0 | 1)), "{run}");
    scratch
        .files(&format!("{out}/unmaze/crashes"))
        .iter()
        .any(|crash| scratch.run(plain, &[crash.to_str().unwrap()]).aborted())
}

/// Builds a program both ways, and writes the seed.
pub fn prepare(scratch: &Scratch, name: &str, level: &str) -> [String; 2] {
    let source = program_source(name);
    let text = std::fs::read_to_string(&source).unwrap();
    let own = text.lines().filter_map(|line| line.strip_prefix("// flags: ")).flat_map(str::split_whitespace);
    let flags: Vec<&str> = own.chain([level]).collect();
    scratch.write("seed", [b'A'; 64]);
    [scratch.build(&source, &flags), scratch.build_plain(&source, &flags)]
}

fn check(file: &str) {
    for level in ["-O2", "-O0"] {
        let scratch = Scratch::default();
        let [built, plain] = prepare(&scratch, &format!("instructions/{file}"), level);
        assert!(is_solved(&scratch, [&built, &plain], &[]), "{file} at {level}");
        // The input that goes all the way has the whole program in its trace.
        let crash = scratch.files("out/unmaze/crashes").remove(0);
        let trace = scratch.unmaze(&["trace", "--check", "--json", "-i", crash.to_str().unwrap(), "--", &built, "@@"]);
        assert_eq!(trace.expect_status(1).json()["mismatches"], 0, "{file} at {level}");
    }
}

macro_rules! programs {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(concat!(stringify!($name), ".c"));
        }
    )*};
}

programs! {
    asm_goto atomics bit_counts bitfield_union bswap_funnel compare_exchange computed_goto div_rem double_convert
    float_compare fork_child function_pointer inline_asm int128 jump_value nested_magic odd_widths overflow
    overlapping_moves
    pointer_casts recursion saturate select setjmp_longjmp shifts sse2_intrinsics struct_by_value struct_return
    switch_cases tail_calls thread_handoff varargs variadic_kinds vector_lanes vector_loop_sse2 widths
}

#[test]
fn exceptions() {
    check("exceptions.cpp");
}
