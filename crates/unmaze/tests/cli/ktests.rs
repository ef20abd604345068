//! Programs with KLEE's and SV-COMP's inputs build natively, replay `.ktest` files, and can be fuzzed.

use crate::support::{Scratch, program_source};
use std::path::PathBuf;
use unmaze_frontend::{Ktest, Subject};

const VERIFIED: &str = "#include <klee/klee.h>
    int __VERIFIER_nondet_int(void);
    void reach_error(void) { klee_assert(!\"reached\"); }
    int main(void) {
      short small;
      klee_make_symbolic(&small, sizeof small, \"small\");
      klee_assume(small != 13);
      if (small == 0x1234 && __VERIFIER_nondet_int() * 3u == 0x369d0368u) reach_error();
    }";

fn write_test(scratch: &Scratch, name: &str, arguments: &[&str], objects: &[(&str, &[u8])]) -> PathBuf {
    let test = Ktest {
        arguments: arguments.iter().map(|&argument| argument.into()).collect(),
        objects: objects.iter().map(|&(name, bytes)| (name.into(), bytes.into())).collect(),
    };
    scratch.write(name, test.encode())
}

#[test]
fn tests_replay_on_a_binary_and_on_sources() {
    let scratch = Scratch::default();
    scratch.write("a.c", VERIFIED);
    write_test(&scratch, "out/test1.ktest", &["a"], &[("small", b"\x34\x12"), ("int", b"\x78\x56\x34\x12")]);
    write_test(&scratch, "out/test2.ktest", &["a"], &[("small", b"\0\0")]);
    scratch.write("out/info", "no test");
    for program in [&scratch.build("a.c", &[]), "a.c"] {
        let replayed = scratch.unmaze(&["replay", "--json", "out", "--", program]).expect_status(1).json();
        let [failed, passed] = &replayed["inputs"].as_array().unwrap()[..] else { panic!("{replayed}") };
        let own = failed["finding"]["stack"].as_array().unwrap().iter().find(|frame| frame["in_project"] == true);
        assert_eq!(own.unwrap()["function"], "reach_error", "{failed}");
        assert!(passed["finding"].is_null(), "{passed}");
    }
    for objects in [&[][..], &[("small", &b"\0"[..])], &[("small", b"\x0d\0")]] {
        write_test(&scratch, "odd.ktest", &[], objects);
        scratch.unmaze(&["replay", "odd.ktest", "--", "./a"]).expect_refusal(&["does not hold the inputs"]);
    }
    scratch.write("cut.ktest", b"KTEST\0\0\0\x03\xff\xff\xff\xff");
    scratch.unmaze(&["replay", "cut.ktest", "--", "./a"]).expect_refusal(&["cut.ktest", "cut short"]);
}

#[test]
fn a_test_brings_its_arguments_and_its_input() {
    let scratch = Scratch::default();
    let headers = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n";
    let main =
        "int main(int n, char **v) { if (n == 3 && !strcmp(v[2], \"-x\") && getc(fopen(v[1], \"r\")) == 7) abort(); }";
    scratch.write("main.c", [headers, main].concat());
    scratch.write(
        "harness.c",
        "int LLVMFuzzerTestOneInput(const char *data, long size) { return data[0] == 7 && data[1]; }",
    );
    write_test(&scratch, "t.ktest", &["p", "@@"], &[(Ktest::INPUT, b"\x07"), (Ktest::ARGUMENT, b"-x\0rest")]);
    assert!(scratch.unmaze(&["replay", "t.ktest", "--", "main.c"]).expect_status(1).stdout.contains("SIGABRT"));
    scratch.unmaze(&["replay", "t.ktest", "--", &scratch.build("main.c", &[]), "@@", "more"]).expect_status(0);
    write_test(&scratch, "h.ktest", &["p"], &[(Ktest::INPUT, b"\x07")]);
    assert!(
        scratch
            .unmaze(&["replay", "h.ktest", "--", "harness.c"])
            .expect_status(1)
            .stdout
            .contains("heap-buffer-overflow")
    );
}

#[test]
fn without_a_test_the_inputs_are_standard_input_and_are_solved() {
    let scratch = Scratch::default();
    scratch.write("a.c", VERIFIED);
    scratch.write("seed", "AAAAAA");
    let fuzz = [
        "fuzz",
        "-i",
        "seed",
        "-o",
        "out",
        "-j1",
        "--seed",
        "1",
        "--runs",
        "2000",
        "--stop-on-crash",
        "--without",
        "mutate",
    ];
    scratch.unmaze(&[&fuzz[..], &["--", &scratch.build("a.c", &["-O2"])]].concat()).expect_status(1);
    assert_eq!(std::fs::read(&scratch.files("out/unmaze/crashes")[0]).unwrap(), b"\x34\x12\x78\x56\x34\x12");
}

#[test]
fn each_kind_of_bug_is_confirmed_by_its_tool_and_no_other_kind() {
    const PLAIN: &str = "a native run";
    const ADDRESS: &str = "AddressSanitizer";
    const UNDEFINED: &str = "UndefinedBehaviorSanitizer";
    let kinds = [
        ("assertion", PLAIN),
        ("abort", PLAIN),
        ("out-of-bounds", ADDRESS),
        ("null-dereference", PLAIN),
        ("use-after-free", ADDRESS),
        ("use-after-return", ADDRESS),
        ("use-after-scope", ADDRESS),
        ("double-free", ADDRESS),
        ("invalid-free", ADDRESS),
        ("overlapping-copy", ADDRESS),
        ("write-to-constant", PLAIN),
        ("invalid-call", PLAIN),
        ("division-by-zero", UNDEFINED),
        ("signed-overflow", UNDEFINED),
        ("over-wide-shift", UNDEFINED),
        ("uninitialised-use", "MemorySanitizer"),
        ("unreachable", UNDEFINED),
        ("undefined-behaviour", UNDEFINED),
    ];
    let (scratch, source) = (Scratch::default(), program_source("lowering/faults.c"));
    let test =
        |number: u32| write_test(&scratch, "t.ktest", &[], &[("kind", &number.to_le_bytes()), ("zero", &[0; 4])]);
    let mut native = Subject::of(&[source.clone().into()], Vec::new()).unwrap().native();
    for ((kind, tool), number) in kinds.into_iter().zip(1..) {
        assert_eq!(native.confirm(&test(number), kind, None, None).as_deref(), Some(tool), "{kind}");
        assert_eq!(native.confirm(&test(0), kind, None, None), None, "{kind}");
    }
    for (number, kind) in
        [(5, "out-of-bounds"), (11, "null-dereference"), (13, "signed-overflow"), (1, "data-race"), (19, "assertion")]
    {
        assert_eq!(native.confirm(&test(number), kind, None, None), None, "{kind}");
    }

    assert_eq!(native.confirm(&test(21), "over-wide-shift", None, None), None);
    let mut native = Subject::of(&[source.clone().into()], vec!["-fsanitize=shift".into()]).unwrap().native();
    assert_eq!(native.confirm(&test(21), "over-wide-shift", None, None).as_deref(), Some(UNDEFINED));

    let binary = scratch.path(&scratch.build(&source, &["-Ddefined_nowhere=getchar"]));
    let mut native = Subject::of(&[binary], Vec::new()).unwrap().native();
    assert_eq!(native.confirm(&test(13), "division-by-zero", None, None).as_deref(), Some(PLAIN));
    assert_eq!(native.confirm(&test(3), "out-of-bounds", None, None), None);
}
