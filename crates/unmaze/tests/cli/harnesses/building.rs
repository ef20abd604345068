//! OSS-Fuzz's build scripts, clang's coverage lists, and a file name that must have an extension.

use super::{fuzz, harness, unmaze};
use crate::support::{Scratch, program_source};
use std::fs;

#[test]
fn a_build_script_works_unchanged_with_libcxx() {
    let scratch = Scratch::default();
    fs::copy(program_source("harnesses/provided.cpp"), scratch.path("provided.cc")).unwrap();
    scratch.write("parse.c", "int parse(unsigned number) { return number * 2654435761u == 0x600df00d; }");
    let script = r#"#!/bin/bash -eu
        $CC $CFLAGS -Werror -c $SRC/parse.c -o $WORK/parse.o
        ar rc $WORK/libparse.a $WORK/parse.o
        $CXX $CXXFLAGS -std=c++17 -c provided.cc -o $WORK/provided.o
        $CXX $CXXFLAGS $WORK/provided.o -o $OUT/new_fuzzer $LIB_FUZZING_ENGINE $WORK/libparse.a
        $CXX $CXXFLAGS $WORK/provided.o -o $OUT/old_fuzzer -lFuzzingEngine $WORK/libparse.a
        $CC $SANITIZER_FLAGS $COVERAGE_FLAGS $FUZZER_LDFLAGS -c $SRC/parse.c -o $WORK/again.o
        test "$CCC $CXXFLAGS_EXTRA $LIB_FUZZING_ENGINE_DEPRECATED" = "$CXX -stdlib=libc++ -lFuzzingEngine"
        echo 'a name, and a number' > seed
        zip -qj $OUT/new_fuzzer_seed_corpus.zip seed"#;
    scratch.write("build.sh", script);
    assert!(
        unmaze(&scratch, "oss-fuzz build.sh -o built --src .").expect_status(0).stderr.contains("built 2 programs")
    );
    let status = fuzz(&scratch, "-o out --runs 2000 --stop-on-crash --without mutate -- built/new_fuzzer")
        .expect_status(1)
        .json();
    assert!(scratch.run("built/old_fuzzer", &[status["findings"][0]["input"].as_str().unwrap()]).aborted());
    scratch.run("built/old_fuzzer", &["-runs=1", "seed"]).expect_status(0);

    scratch.write("build.sh", "false\ntouch $OUT/late");
    unmaze(&scratch, "oss-fuzz build.sh -o built").expect_refusal(&["build.sh failed"]);
}

#[test]
fn coverage_lists_choose_the_functions() {
    let scratch = Scratch::default();
    scratch.write("lib/other.c", "int other(void) { return 1; }");
    scratch.write(
        "a.c",
        "int other(void); int hash_it(void) { return 2; } int main(void) { return other() + hash_it(); }",
    );
    let instrumented = |kind: &str, list: &str| {
        scratch.write("list", list);
        unmaze(&scratch, &format!("cc -Werror a.c lib/other.c -fsanitize-coverage-{kind}=list")).expect_status(0);
        scratch.run("./a.out", &[]).expect_status(3);
        let symbols = scratch.run("nm", &["a.out"]).stdout;
        ["hash_it", "main", "other"]
            .into_iter()
            .filter(|it| symbols.contains(&format!("{it}.unmaze_traced")))
            .collect::<Vec<_>>()
    };
    assert_eq!(instrumented("ignorelist", "# Noise\r\nfun:hash_*\r\nsrc:lib/*\r\n[address]\r\nfun:main\r\n"), ["main"]);
    assert_eq!(instrumented("allowlist", "src:lib/*\nfun:*\n"), ["other"]);
    scratch.write("list", "fun:main\nnonsense\n");
    let refused = unmaze(&scratch, "cc -c a.c -fsanitize-coverage-ignorelist=list").expect_status(1);
    assert!(refused.stderr.contains("line 2"), "{refused}");
}

#[test]
fn the_input_gets_the_extension_that_follows_the_placeholder() {
    let scratch = Scratch::default();
    let main = r#"#include <stdio.h>
        #include <string.h>
        int LLVMFuzzerTestOneInput(const char *, size_t);
        int main(int count, char **words) {
          char data[8];
          FILE *file = strstr(words[1], ".png") ? fopen(words[1], "rb") : NULL;
          return file ? LLVMFuzzerTestOneInput(data, fread(data, 1, sizeof data, file)) : 1;
        }"#;
    scratch.write("main.c", main);
    harness(&scratch, "viewer", "if (size > 3 && !memcmp(data, \"\\x89PNG\", 4)) abort();", &["main.c"]);
    fuzz(&scratch, "-o bare --runs 100 -- ./viewer @@").expect_refusal(&["never opens", "@@.png"]);
    fuzz(&scratch, "-o out --runs 5000 --stop-on-crash -- ./viewer @@.png").expect_status(1);
    unmaze(&scratch, "replay out/unmaze/crashes -- ./viewer @@.png").expect_status(1);
    let debugged = unmaze(&scratch, "replay --gdb out/unmaze/crashes -- ./viewer @@.png");
    assert!(debugged.stdout.contains("SIGABRT"), "{debugged}");
}

#[test]
fn a_harness_alone_tells_which_of_many_files_it_is_at() {
    let scratch = Scratch::default();
    harness(&scratch, "h", "if (size == 3) abort();", &[]);
    ["good", "bad"].into_iter().for_each(|name| _ = scratch.write(&format!("in/{name}"), name));
    assert_eq!(scratch.run("./h", &["in/good"]).expect_status(0).stderr, "");
    for files in [&["in"][..], &["absent", "in/bad", "in/good"]] {
        let run = scratch.run("./h", files);
        assert!(run.aborted() && run.stderr.ends_with("Running: in/bad\n"), "{run}");
    }
}
