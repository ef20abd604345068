//! `unmaze lower`: sources and binaries become one verified module.

use crate::support::{Finished, Scratch, UNMAZE, program_source};
use unmaze_ir::{Definition, Module, Op};

/// The module, and its text, which must read back as it is.
fn lower(scratch: &Scratch, arguments: &[&str]) -> (Module, String) {
    let text = scratch.unmaze(&[&["lower"], arguments].concat()).expect_status(0).stdout;
    let module = unmaze_ir::parse(&text).unwrap_or_else(|error| panic!("{arguments:?}: {error}"));
    unmaze_ir::verify(&module).unwrap();
    assert!(module.to_string() == text, "{arguments:?}");
    (module, text)
}

fn unsupported(text: &str) -> Vec<&str> {
    text.lines().filter(|line| line.split(' ').take(4).any(|word| word == "unsupported")).collect()
}

/// The folder that unmaze has made in the scratch folder's own cache.
fn kit_of(scratch: &Scratch) -> std::path::PathBuf {
    std::fs::read_dir(scratch.path("cache/unmaze")).unwrap().next().unwrap().unwrap().path()
}

fn operations<'a>(module: &'a Module, name: &str) -> impl Iterator<Item = &'a Op> {
    let function = module.function(module.find(name).unwrap()).unwrap();
    function.blocks.iter().flat_map(|block| &block.instructions).map(|instruction| &instruction.op)
}

#[test]
fn every_kind_of_instruction_lowers_at_both_levels() {
    let scratch = Scratch::default();
    for entry in std::fs::read_dir(program_source("instructions")).unwrap() {
        let path = entry.unwrap().path().display().to_string();
        for level in ["-O0", "-O2"] {
            let (_, text) = lower(&scratch, &[&path, "--", level]);
            assert_eq!(
                unsupported(&text).is_empty(),
                !path.ends_with("asm_goto.c"),
                "{path} {level}: {:?}",
                unsupported(&text)
            );
        }
    }
}

#[test]
fn lowered_operations_compute_what_the_processor_does() {
    let (scratch, source) = (Scratch::default(), program_source("lowering/operations.c"));
    let has_extensions = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    let extensions: &[&str] = if has_extensions { &["-mavx2", "-mbmi", "-mbmi2"] } else { &[] };
    for level in ["-O0", "-O2"] {
        let flags = [extensions, &[level, "-lm"]].concat();
        let digests = scratch.run(&scratch.build_plain(&source, &flags), &[]).expect_status(0).stdout;
        let explore = |digests: &str| {
            let flags = format!("{} {digests}", flags.join(" "));
            scratch.unmaze(&["explore", "-j1", "-DCHECKED", "--cflags", &flags, &source])
        };
        explore(&digests).expect_status(0);
        explore(&digests.replace("extended=", "extended=1^")).expect_status(1);
    }
}

#[test]
fn scalars_become_registers_and_only_the_sources_branches_are_there() {
    let scratch = Scratch::default();
    let source = "void keep(int *);\nunsigned f(unsigned n, double x) {\n  unsigned sum = __builtin_rotateleft32(n, n);\n  \
        for (unsigned i = 0; i < n; i++) sum += (unsigned long)__builtin_fmin(x, i);\n  return sum;\n}\n\
        void g(void) { int kept = 1; keep(&kept); }";
    scratch.write("a.c", source);
    let (module, text) = lower(&scratch, &["a.c"]);
    assert!(!operations(&module, "f").any(|op| matches!(op, Op::Allocate { .. } | Op::Load { .. })), "{text}");
    assert_eq!(text.matches("  branch ").count(), 1, "{text}");
    assert!(text.contains("call @__unmaze_scope_begin") && text.contains("call @__unmaze_scope_end"), "{text}");
    assert!(!text.contains("optimised") && lower(&scratch, &["a.c", "--", "-O1"]).1.contains("optimised"));
}

#[test]
fn what_has_no_lowering_is_named_with_its_line() {
    let scratch = Scratch::default();
    scratch.write(
        "a.c",
        "int main(int count) {\n  if (count > 9)\n    __asm__ volatile(\"rdtsc\" : \"=a\"(count));\n  return count;\n}",
    );
    let (_, text) = lower(&scratch, &["a.c"]);
    let [line] = unsupported(&text)[..] else { panic!("{text}") };
    assert!(line.contains("the inline assembly `rdtsc`") && line.ends_with("; 3"), "{line}");
}

#[test]
fn only_the_models_that_a_program_needs_are_compiled_and_linked() {
    let scratch = Scratch::default();
    scratch.write("none.c", "#include <stdlib.h>\nint main() { free(malloc(1)); }");
    let mut command = scratch.command(UNMAZE);
    Finished::of(command.env("XDG_CACHE_HOME", scratch.path("cache")).args(["lower", "--models", "none.c"]))
        .expect_status(0);
    assert!(!kit_of(&scratch).join("models").exists());

    scratch.write("one.c", "#include <string.h>\nint main(int count, char **words) { return strlen(*words); }");
    let (module, _) = lower(&scratch, &["--models", "one.c"]);
    assert_eq!(["main", "strlen"].map(|name| module.symbol(module.find(name).unwrap()).is_model), [false, true]);
    assert_eq!(module.find("qsort"), None);
}

#[test]
fn files_of_both_languages_are_linked() {
    let scratch = Scratch::default();
    scratch
        .write("a.c", "#include <klee/klee.h>\nint twice(int);\nint main() { return twice(klee_int(\"x\") + STEP); }");
    scratch.write("b.cpp", "consteval int two() { return 2; }\nextern \"C\" int twice(int x) { return two() * x; }");
    scratch.write("c.c", "int twice(int x) { return x + x; }");
    let (module, _) = lower(&scratch, &["a.c", "b.cpp", "--", "-DSTEP=1", "-std=c++20", "-lm", "-fsanitize=fuzzer"]);
    assert!(operations(&module, "twice").count() > 0);
    assert_eq!(module.symbol(module.find("klee_int").unwrap()).definition, Definition::Missing);

    scratch.unmaze(&["lower", "a.c"]).expect_refusal(&["clang cannot compile a.c", "a.c:3", "STEP"]);
    scratch
        .unmaze(&["lower", "b.cpp", "c.c", "--", "-std=c++20"])
        .expect_refusal(&["c.c", "`twice` is defined more than once"]);
    scratch.unmaze(&["lower", "c.c", "--", "-m32"]).expect_refusal(&["not x86-64"]);
    scratch.unmaze(&["lower", "c.c", "--", "-E"]).expect_refusal(&["generates no code"]);
    scratch.unmaze(&["lower", "c.c", "--time", "1ms"]).expect_refusal(&["the time ran out"]);
    scratch.unmaze(&["lower", "none.c"]).expect_refusal(&["cannot read none.c"]);
    scratch.unmaze(&["lower", "c.c", "/bin/sh"]).expect_refusal(&["/bin/sh is no C or C++ source file"]);
    scratch.unmaze(&["lower", "/bin/sh"]).expect_refusal(&["was not built with `unmaze cc`"]);
}

#[test]
fn a_binary_brings_its_libraries_and_survives_a_damaged_cache() {
    let scratch = Scratch::default();
    scratch.write(
        "a.c",
        "int twice(int), __VERIFIER_nondet_int(void);\nint main() { return twice(__VERIFIER_nondet_int()); }",
    );
    scratch.write("b.c", "int twice(int x) { return x + x; }");
    scratch.unmaze(&["cc", "-O2", "-shared", "-fPIC", "b.c", "-o", "libb.so"]).expect_status(0);
    let program = scratch.build("a.c", &["-O2", "-L.", "-lb", "-Wl,-rpath,$ORIGIN"]);
    let (module, text) = lower(&scratch, &[&program]);
    assert_eq!(operations(&module, "twice").count(), 1);
    assert!(text.contains("@__VERIFIER_nondet_int strong missing"), "{text}");

    let again =
        || Finished::of(scratch.command(UNMAZE).env("XDG_CACHE_HOME", scratch.path("cache")).args(["lower", &program]));
    assert_eq!(again().stdout, text);
    let kit = kit_of(&scratch);
    let [stored] = &scratch.files(kit.join("lowered").to_str().unwrap())[..] else {
        panic!("not one file in the cache")
    };
    let mut bytes = std::fs::read(stored).unwrap();
    let name = bytes.windows(5).position(|word| word == b"twice").unwrap();
    bytes[name] = b'T';
    std::fs::write(stored, bytes).unwrap();
    assert_eq!(again().stdout, text);
}
