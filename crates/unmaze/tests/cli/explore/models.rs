//! The models of the C and C++ libraries: they do what the real ones do, fork little, and hide no fault.

use super::explore;
use crate::support::{Scratch, program_source};
use serde_json::Value;

const PRELUDE: &str = "#define _GNU_SOURCE 1
#include <assert.h>\n#include <ctype.h>\n#include <errno.h>\n#include <stdio.h>\n#include <stdlib.h>
#include <string.h>\n#include <time.h>\n#include <unistd.h>
#include <klee/klee.h>\n#ifdef __cplusplus\n#include <iostream>\n#endif
#define ANY(variable) klee_make_symbolic(&variable, sizeof variable, #variable)
#define TEXT(name, size) char name[size]; ANY(name); name[size - 1] = 0\n";

/// Explores a `main` with this body.
fn explore_body(file: &str, body: &str, flags: &[&str]) -> Value {
    let scratch = Scratch::default();
    scratch.write(file, format!("{PRELUDE}int main(int argc, char **argv) {{ {body}; return 0; }}\n"));
    explore(&scratch, &[&[file, "-fno-builtin"], flags].concat())
}

#[track_caller]
fn expect_safe(file: &str, body: &str, flags: &[&str], paths: u64) {
    let outcome = explore_body(file, body, flags);
    let found = (outcome["verdict"].as_str(), outcome["paths"].as_u64());
    assert_eq!(found, (Some("safe"), Some(paths)), "{body}\n{}\n{}", outcome["bugs"], outcome["incomplete"]);
}

#[track_caller]
fn expect_bug(file: &str, body: &str, flags: &[&str], kind: &str) {
    let bugs = &explore_body(file, body, flags)["bugs"];
    assert!(bugs[0]["kind"] == kind && bugs[1].is_null(), "{body}\n{bugs}");
    assert!(bugs[0]["file"].as_str().unwrap().ends_with(file), "{body}\n{bugs}");
}

/// The standard output of the only path.
#[track_caller]
pub fn printed(outcome: &Value) -> &str {
    assert!(outcome["verdict"] == "safe" && outcome["paths"] == 1, "{}\n{}", outcome["bugs"], outcome["incomplete"]);
    outcome["path_list"][0]["output"]["stdout"]["text"].as_str().unwrap()
}

fn expect_native_output(name: &str) {
    let (scratch, source) = (Scratch::default(), program_source(&format!("models/{name}")));
    let native =
        scratch.run(&scratch.build_plain(&source, &["-w", "-fno-builtin", "-lm"]), &[]).expect_status(0).stdout;
    let outcome = explore(&scratch, &[&source, "-fno-builtin", "--show-paths"]);
    printed(&outcome).lines().zip(native.lines()).for_each(|(modelled, real)| assert_eq!(modelled, real));
    assert_eq!(printed(&outcome).len(), native.len());
}

#[test]
fn strings_are_glibcs() {
    expect_native_output("strings.c");
}

#[test]
fn numbers_are_glibcs() {
    expect_native_output("numbers.c");
}

#[test]
fn formats_are_glibcs() {
    expect_native_output("formats.c");
}

#[test]
fn files_are_glibcs() {
    expect_native_output("files.c");
}

#[test]
fn the_rest_of_the_system_is_glibcs() {
    expect_native_output("system.c");
}

#[test]
fn exceptions_and_casts_are_libstdcxxs() {
    expect_native_output("exceptions.cpp");
}

#[test]
fn containers_and_streams_are_libstdcxxs() {
    expect_native_output("library.cpp");
}

#[test]
fn a_test_of_symbolic_text_has_the_two_paths_of_the_source() {
    for test in [
        "strlen(a) == 3",
        "strcmp(a, b) < 0",
        "!strncasecmp(a, \"abc\", 3)",
        "!memcmp(a, b, 4)",
        "strchr(a, 'x')",
        "strrchr(a, 'x')",
        "memchr(a, 'x', 6)",
        "strstr(a, \"ab\")",
        "strspn(a, \"ab\") == 2",
        "isalpha(a[0])",
        "(toupper)(a[0]) == 'A'",
        "atoi(a) == -42",
        "strtol(a, NULL, 0) == 0xabc",
    ] {
        expect_safe("a.c", &format!("TEXT(a, 6); TEXT(b, 6); if ({test}) return 1"), &[], 2);
    }
}

#[test]
fn symbolic_results_are_those_of_plain_loops() {
    let body = "TEXT(a, 5); TEXT(b, 5); int n = 0, same = 0; while (a[n]) n++; assert(strlen(a) == n);
        assert(strchr(a, 0) == a + n); assert(atoi(a) < 10000);
        while (a[same] && a[same] == b[same]) same++;
        assert(strcmp(a, b) == (unsigned char)a[same] - (unsigned char)b[same])";
    expect_safe("a.c", body, &[], 15);
    expect_safe("a.c", "short x; ANY(x); char text[7]; sprintf(text, \"%d\", x); assert(atoi(text) == x)", &[], 11);
}

#[test]
fn printing_to_the_console_neither_forks_nor_constrains() {
    let values = "TEXT(a, 6); int x; ANY(x); double d; ANY(d);";
    let test = "if ((x == 123456) & (a[3] == 'q')) return 1";
    let print = "printf(\"%d %5x %c %8s %.*s %g\\n\", x, x, a[0], a, x & 3, a, d); puts(a); fputc(x, stderr);";
    expect_safe("a.c", &format!("{values} {print} {test}"), &[], 2);
    expect_safe("a.cpp", &format!("{values} std::cout << x << a << a[0] << d << std::endl; {test}"), &[], 2);
    expect_bug("a.c", "int x; ANY(x); assert(printf(\"%d\", x) != 7)", &[], "assertion");
}

#[test]
fn faults_inside_the_library_are_found_at_the_call() {
    for (body, kind) in [
        ("char a[4]; ANY(a); strlen(a)", "out-of-bounds"),
        ("char a[4]; ANY(a); printf(\"%s\", a)", "out-of-bounds"),
        ("char a[2] = \"x\"; memcmp(a, \"abcd\", 4)", "out-of-bounds"),
        ("TEXT(a, 6); char b[5]; strcpy(b, a)", "out-of-bounds"),
        ("int x; ANY(x); char b[11]; sprintf(b, \"%d\", x)", "out-of-bounds"),
        ("char b[4]; scanf(\"%4s\", b)", "out-of-bounds"),
        ("char b[4]; fread(b, 1, 5, stdin)", "out-of-bounds"),
        ("char a[4]; a[0] = 'x'; return strlen(a) ? 1 : puts(\"\")", "uninitialised-use"),
        ("char *a = strdup(\"x\"); free(a); strchr(a, 'x')", "use-after-free"),
        ("FILE *file = tmpfile(); fclose(file); fputc('x', file)", "use-after-free"),
        ("atoi(getenv(\"ABSENT\"))", "null-dereference"),
        ("assert(time(NULL) != 2000000000)", "assertion"),
    ] {
        expect_bug("a.c", body, &["--max-len", "5"], kind);
    }
    let confused = "struct A { virtual ~A() {} } a; struct B : A { int b() { return 0; } }; static_cast<B *>(&a)->b()";
    expect_bug("a.cpp", confused, &["-fsanitize=vptr"], "undefined-behaviour");
    expect_safe("a.cpp", &confused.replace("static_cast<B *>(&a)->", "B()."), &["-fsanitize=vptr"], 1);
}

#[test]
fn no_fault_is_invented_past_an_end_that_is_symbolic() {
    let ended = "char a[4]; ANY(a); if (a[1] && a[3]) return 0;";
    expect_safe(
        "a.c",
        &format!("{ended} assert(strlen(a) < 4); strstr(a, \"xyz\"); strcmp(a, \"long text\"); puts(a)"),
        &[],
        3,
    );
    expect_safe(
        "a.c",
        "char a[8], c; ANY(c); a[0] = c; a[1] = c - 1; if (c > 1 | c < 0) return 0; assert(strlen(a) < 2)",
        &[],
        2,
    );
}

#[test]
fn the_input_has_every_length_as_a_file_and_as_standard_input() {
    let count = "int n = 0; while (getc_unlocked(file) != EOF) n++; assert(feof(file) && ftell(file) == n)";
    expect_safe("a.c", &format!("FILE *file = stdin; {count}"), &["--max-len", "3"], 4);
    expect_safe("a.c", &format!("FILE *file = fopen(argv[1], \"r\"); {count}"), &["--max-len", "3", "--", "@@"], 4);
    expect_bug("a.c", "int x; if (scanf(\"%d\", &x) == 1) assert(x != -42)", &["--max-len", "3"], "assertion");
    expect_bug("a.cpp", "int x; if (std::cin >> x) assert(x != -42)", &["--max-len", "3"], "assertion");
}

#[test]
fn what_lies_outside_the_models_makes_the_verdict_unknown() {
    for (body, phrase) in [
        ("if (fopen(\"/etc/settings\", \"r\")) abort()", "/etc/settings"),
        ("if (!access(\"lock\", F_OK)) abort()", "lock"),
        ("fork()", "fork"),
        ("char c; getchar(); read(0, &c, 1)", "read ahead"),
        ("fputs(\"x\", fopen(\"a\", \"w\")); getc(fopen(\"a\", \"r\"))", "not flushed"),
        ("double d; ANY(d); char text[400]; sprintf(text, \"%f\", d)", "one value was taken"),
    ] {
        let outcome = explore_body("a.c", body, &[]);
        assert!(
            outcome["verdict"] == "unknown" && outcome["incomplete"].to_string().contains(phrase),
            "{body}\n{outcome}"
        );
    }
}
