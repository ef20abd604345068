//! However a program is linked, it prints what clang's build prints, and its input is followed.

use crate::support::{Finished, Scratch, program_source};
use std::fs::{self, File};

/// Runs `lines` of a build that makes `program` from `caller.c` and `library.c`.
fn check(lines: &[&str]) {
    let scratch = Scratch::default();
    for name in ["caller.c", "library.c"] {
        fs::copy(program_source(&format!("building/{name}")), scratch.path(name)).unwrap();
    }
    scratch.write("versions", "V1 { global: judge; local: *; };\n");
    scratch.write("input", "AAAA");
    let output_of = |program: &str, input| Finished::of(scratch.command(program).stdin(File::open(input).unwrap()));
    let plain = scratch.build_plain("caller.c", &["library.c"]);

    for line in lines {
        let words: Vec<_> = line.split(' ').collect();
        let step = if words[0] == "cc" { scratch.unmaze(&words) } else { scratch.run(words[0], &words[1..]) };
        assert_eq!(step.expect_status(0).stderr, "", "{line}");
    }
    let alone = output_of("./program", scratch.path("input")).expect_status(0);
    assert_eq!(alone.stdout, output_of(&plain, scratch.path("input")).stdout, "{lines:?}");

    let solved = scratch.unmaze(&["solve", "-i", "input", "-o", "solved", "--", "./program"]);
    let aborts = scratch.files("solved").into_iter().any(|input| output_of(&plain, input).aborted());
    assert!(aborts, "{lines:?}: {solved}");
}

const LINKERS: [&str; 3] = ["bfd", "gold", "lld"];

#[test]
fn each_linker_may_collect_garbage_and_strip() {
    for linker in LINKERS {
        check(&[
            "cc -O2 -ffunction-sections -fdata-sections -c caller.c library.c",
            "ar rcs libjudge.a library.o",
            &format!("cc -fuse-ld={linker} -Wl,--gc-sections -s caller.o -L. -ljudge -o program"),
        ]);
    }
}

#[test]
fn a_shared_library_may_have_a_version_script_and_forbid_undefined_symbols() {
    for linker in LINKERS {
        let strict = "-Wl,--no-undefined,--version-script=versions,-z,now";
        check(&[
            &format!("cc -O2 -fuse-ld={linker} -fPIC -shared {strict} library.c -o libjudge.so"),
            &format!("cc -fuse-ld={linker} caller.c -L. -ljudge -Wl,-rpath,$ORIGIN -o program"),
        ]);
    }
}

#[test]
fn a_library_may_be_loaded_while_the_program_runs() {
    check(&["cc -O2 -fPIC -shared library.c -o judge.so", "cc -DLIBRARY=\"./judge.so\" caller.c -o program"]);
}

#[test]
fn an_instrumented_library_works_in_a_plain_program() {
    let scratch = Scratch::default();
    let (caller, library) = (program_source("building/caller.c"), program_source("building/library.c"));
    let want = scratch.run(&scratch.build_plain(&caller, &[&library]), &[]).stdout;
    let shared = scratch.build(&library, &["-O2", "-fPIC", "-shared"]);
    assert_eq!(scratch.run(&scratch.build_plain(&caller, &[&shared]), &[]).expect_status(0).stdout, want);
}

#[test]
fn link_time_optimisation_keeps_the_instrumentation() {
    for (mode, linker) in [("full", "bfd"), ("full", "lld"), ("thin", "gold"), ("thin", "lld")] {
        check(&[
            &format!("cc -O2 -flto={mode} -c caller.c library.c"),
            &format!("cc -O2 -flto={mode} -fuse-ld={linker} caller.o library.o -o program"),
        ]);
    }
}

#[test]
fn objects_may_be_joined_first_or_pass_through_assembly_and_bitcode() {
    check(&["cc -O1 -r caller.c library.c -o both.o", "cc both.o -o program"]);
    check(&["cc -O2 -S library.c", "cc caller.c library.s -o program"]);
    check(&["cc -O2 -c -emit-llvm library.c", "cc -O2 caller.c library.bc -o program"]);
    check(&["cc -O2 -fno-integrated-as caller.c library.c -o program"]);
    check(&["cc -O2 -gdwarf-4 -save-temps caller.c library.c -o program"]);
}

#[test]
fn an_executable_may_be_static_or_have_a_fixed_address() {
    for flags in ["-static", "-static-pie", "-fno-pic -no-pie", "-fvisibility=hidden -Wl,--exclude-libs,ALL"] {
        check(&[&format!("cc -O2 {flags} caller.c library.c -o program")]);
    }
}

#[test]
fn sanitizers_and_profiling_may_be_added() {
    for flags in ["-fsanitize=address", "-fsanitize=undefined", "-fprofile-instr-generate -fcoverage-mapping"] {
        check(&[&format!("cc -O2 {flags} caller.c library.c -o program")]);
    }
}
