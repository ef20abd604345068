//! `unmaze cc` answers a build system's questions as clang does.

use crate::support::{Finished, Scratch, UNMAZE};
use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

const EMPTY_MAIN: &str = "int main(void) { return 0; }\n";
const HARNESS: &str = "#include <math.h>\n#include <stdio.h>
    int LLVMFuzzerTestOneInput(const char *data, size_t size) { printf(\"%g\\n\", cbrt(size)); return 0; }\n";

#[test]
fn probes_get_clangs_answers() {
    let scratch = Scratch::default();
    scratch.write("a.c", format!("#include <stddef.h>\n{EMPTY_MAIN}"));
    scratch.write("bad.c", "int main(void) { return absent; }\n");
    scratch.write("a.h", "int f(void);\n");
    scratch.write("a.s", ".text\nf: ret\n");
    scratch.write("b.S", "#define BACK ret\n.text\ng: BACK\n");
    for line in [
        "",
        "-v",
        "--version",
        "-dumpversion",
        "-dumpmachine",
        "-print-search-dirs",
        "-print-prog-name=ld",
        "-qversion",
        "-E a.c",
        "-E -dM -O2 a.c",
        "-M a.c",
        "-MM -MT goal a.c",
        "-Werror -fsyntax-only a.c",
        "-Werror -c a.c -MD -MF /dev/stdout",
        "-Werror -S a.c -o out.s",
        "-Werror -c out.s",
        "-Werror -c a.s b.S",
        "-Werror a.h -o a.pch",
        "-Werror -include-pch a.pch -c a.c",
        "-Werror a.o -c",
        "-Werror -m32 -ffreestanding -c a.c",
        "-c bad.c",
        "-o",
    ] {
        let arguments: Vec<_> = line.split_whitespace().collect();
        let want = scratch.run("clang-22", &arguments);
        let got = scratch.unmaze(&[&["cc"], &arguments[..]].concat());
        assert_eq!((got.status, got.stdout, got.stderr), (want.status, want.stdout, want.stderr), "{line}");
    }
}

#[test]
fn a_source_on_standard_input_is_linked_quietly() {
    let scratch = Scratch::default();
    let source = File::open(scratch.write("a.c", EMPTY_MAIN)).unwrap();
    let built = Finished::of(scratch.command(UNMAZE).args(["cc", "-Werror", "-x", "c", "-"]).stdin(source));
    assert_eq!(built.expect_status(0).stderr, "");
    assert!(unmaze_program::Program::open(&scratch.path("a.out")).is_ok());
}

#[test]
fn inputs_may_follow_two_dashes() {
    let scratch = Scratch::default();
    scratch.write("-a.c", EMPTY_MAIN);
    scratch.unmaze(&["cc", "--", "-a.c"]).expect_status(0);
    assert!(unmaze_program::Program::open(&scratch.path("a.out")).is_ok());
}

#[test]
fn the_fuzzer_sanitizer_is_ours_in_nested_response_files() {
    let scratch = Scratch::default();
    scratch.write("my harness.c", HARNESS);
    scratch.write("outer", "@inner -o harness");
    scratch.write("inner", "-fsanitize=undefined,fuzzer\r\n'my harness.c'");
    scratch.write("input", "12345678");
    scratch.unmaze(&["cc", "@outer"]).expect_status(0);
    assert_eq!(scratch.run("./harness", &["input"]).expect_status(0).stdout, "2\n");
    let symbols = scratch.run("nm", &["harness"]).stdout;
    assert!(symbols.contains("__ubsan_handle") && !symbols.contains("_ZN6fuzzer"));
}

#[test]
fn a_harness_may_lie_in_an_archive_and_a_program_may_keep_its_main() {
    let scratch = Scratch::default();
    scratch.write("harness.c", HARNESS);
    scratch.write("input", "1");
    scratch.unmaze(&["cc", "-fsanitize=fuzzer-no-link", "-c", "harness.c"]).expect_status(0);
    scratch.run("ar", &["rcs", "libharness.a", "harness.o"]).expect_status(0);
    scratch.unmaze(&["cc", "-fsanitize=fuzzer", "libharness.a"]).expect_status(0);
    assert_eq!(scratch.run("./a.out", &["input"]).stdout, "1\n");

    scratch.write("probe.c", "int main(void) { return 3; }");
    scratch.run(&scratch.build("probe.c", &["-fsanitize=fuzzer"]), &[]).expect_status(3);
}

#[test]
fn a_freestanding_program_links_without_the_runtime() {
    let scratch = Scratch::default();
    scratch.write(
        "bare.c",
        r#"int status = 4; void _start(void) { __asm__ volatile("syscall" :: "a"(60), "D"(status > 3 ? 7 : status)); }"#,
    );
    scratch.run(&scratch.build("bare.c", &["-nostdlib", "-static"]), &[]).expect_status(7);
}

#[test]
fn the_compilers_have_executables_of_their_own() {
    let scratch = Scratch::default();
    // As `cargo install` leaves them: with no `unmaze-c++`.
    let cc = Path::new(env!("CARGO_BIN_EXE_unmaze-cc"));
    scratch.run("cp", &[cc.to_str().unwrap(), "."]).expect_status(0);
    scratch.write("a.c", "#ifdef __cplusplus\nC++\n#else\nC\n#endif\n");
    assert_eq!(scratch.run("./unmaze-cc", &["-E", "-P", "a.c"]).stdout.trim(), "C");
    assert_eq!(scratch.run("./unmaze-c++", &["-E", "-P", "a.c"]).stdout.trim(), "C++");
    assert!(cc.with_file_name("unmaze-c++").exists());
}

#[test]
fn a_missing_or_wrong_clang_is_named_with_the_cure() {
    let scratch = Scratch::default();
    let with = |name: &str, value: &str| Finished::of(scratch.command(UNMAZE).args(["cc", "a.c"]).env(name, value));
    let old = scratch.write("old-clang", "#!/bin/sh\necho 'Debian clang version 14.0.6'\n");
    fs::set_permissions(old, Permissions::from_mode(0o755)).unwrap();
    with("PATH", "/nowhere").expect_refusal(&["clang 22 was not found", "apt install clang-22"]);
    with("UNMAZE_CLANG", "./absent").expect_refusal(&["UNMAZE_CLANG names ./absent"]);
    with("UNMAZE_CLANG", "./old-clang").expect_refusal(&["is clang 14", "apt install clang-22"]);
}

#[test]
fn parallel_compilers_share_a_new_cache_and_mend_a_damaged_one() {
    let scratch = Scratch::default();
    scratch.write("a.c", EMPTY_MAIN);
    let compiler = |output: usize| {
        let mut command = scratch.command(UNMAZE);
        command.args(["cc", "a.c", "-o", &output.to_string()]).env("XDG_CACHE_HOME", scratch.path("cache"));
        command
    };
    let running: Vec<_> = (0..6).map(|output| compiler(output).spawn().unwrap()).collect();
    assert!(running.into_iter().all(|mut child| child.wait().unwrap().success()));

    let kit = fs::read_dir(scratch.path("cache/unmaze")).unwrap().next().unwrap().unwrap().path();
    fs::write(kit.join("plugin.so"), "cut short").unwrap();
    Finished::of(&mut compiler(0)).expect_status(0);
}

#[test]
fn without_a_cache_a_private_temporary_folder_serves() {
    let scratch = Scratch::default();
    let not_a_folder = scratch.write("a.c", EMPTY_MAIN);
    let mut command = scratch.command(UNMAZE);
    command.args(["cc", "a.c"]).env("XDG_CACHE_HOME", not_a_folder).env("TMPDIR", scratch.path("tmp"));
    Finished::of(&mut command).expect_status(0);

    let private = fs::read_dir(scratch.path("tmp")).unwrap().next().unwrap().unwrap().path();
    fs::set_permissions(private, Permissions::from_mode(0o777)).unwrap();
    Finished::of(&mut command).expect_refusal(&["other users can change it", "XDG_CACHE_HOME"]);
}
