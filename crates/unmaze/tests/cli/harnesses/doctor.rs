//! What `doctor` warns of in a harness that runs, and yet would find little.

use super::{harness, unmaze};
use crate::support::Scratch;

/// Each warning about the program, as its subject and its detail.
fn warnings(scratch: &Scratch, line: &str) -> String {
    let report = unmaze(scratch, &format!("doctor --json {line}")).expect_status(0).json();
    let all = report["checks"].as_array().unwrap().iter().filter(|check| check["level"] == "warning");
    let wanted =
        all.filter(|check| ["sanitizer", "library", "seeds", "macro"].iter().any(|it| check["subject"] == *it));
    wanted
        .map(|check| format!("{}: {}\n", check["subject"].as_str().unwrap(), check["detail"].as_str().unwrap()))
        .collect()
}

#[test]
fn each_cause_is_named_and_goes_when_it_is_cured() {
    let scratch = Scratch::default();
    scratch.write("shared.c", "int from_shared(int x) { return x + 1; }");
    scratch.write("static.c", "int from_static(int x) { return x + 2; }");
    let body = "int from_shared(int), from_static(int);
        #ifndef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
        if (size < 2 || data[0] != '!') return 0;
        #endif
        if (size > 4) sink = from_shared(from_static(atoi(getenv(\"PATH\"))));";
    for (name, text) in [("a", "abc"), ("b", "longer"), ("c", "longer still")] {
        scratch.write(&format!("seeds/{name}"), text);
    }
    let linked = ["static.o", "-L.", "-lshared", "-Wl,-rpath,$ORIGIN"];
    let libraries = [&["-shared", "-fPIC", "shared.c", "-o", "libshared.so"][..], &["-c", "static.c"]];

    libraries.iter().for_each(|line| _ = scratch.run("clang-22", line).expect_status(0));
    harness(&scratch, "h", body, &linked);
    let found = warnings(&scratch, "-i seeds -- ./h");
    for phrase in
        ["sanitizer: none", "libshared.so is not instrumented", "(from_static)", "3 seeds and a line of text", "h.c:8"]
    {
        assert!(found.contains(phrase), "no `{phrase}` in {found}");
    }

    libraries.iter().for_each(|line| _ = scratch.unmaze(&[&["cc"], *line].concat()).expect_status(0));
    harness(
        &scratch,
        "h",
        body,
        &[&linked[..], &["-fsanitize=address", "-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION"]].concat(),
    );
    assert_eq!(warnings(&scratch, "-i seeds -- ./h"), "");
}
