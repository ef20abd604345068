//! The input is followed through the C library: solving alone reaches each case of `programs/libc`.

use crate::support::{Scratch, program_source};
use std::fs;

/// The executions that a case may take.
const RUNS: &str = "600";

/// The name and the starting input of each `CASE` in a source file.
fn cases(source: &str) -> Vec<(String, Vec<u8>)> {
    let parse = |line: &str| {
        let (name, rest) = line.strip_prefix("CASE(")?.split_once(", \"")?;
        let mut parts = rest.split_once("\")")?.0.split('\\');
        let mut seed = parts.next()?.as_bytes().to_vec();
        for escaped in parts {
            let (byte, rest) = match escaped.strip_prefix('n') {
                Some(rest) => (b'\n', rest),
                None => (u8::from_str_radix(&escaped[..3], 8).unwrap(), &escaped[3..]),
            };
            seed.extend([byte].iter().chain(rest.as_bytes()));
        }
        Some((name.to_owned(), seed))
    };
    let cases: Vec<_> = fs::read_to_string(source).unwrap().lines().filter_map(parse).collect();
    assert!(!cases.is_empty());
    cases
}

/// An instrumented program, and the build by clang alone that judges its inputs.
struct Subject {
    scratch: Scratch,
    source: String,
    built: String,
    plain: String,
    /// Whether the solutions of the first path must do, though the instrumented build may not fail on them.
    is_one_step: bool,
}

impl Subject {
    fn new(scratch: Scratch, name: &str, flags: &[&str], plain_flags: &[&str]) -> Self {
        let source = program_source(&format!("libc/{name}"));
        let built = scratch.build(&source, &[flags, &["-w", "-lm"]].concat());
        let plain = scratch.build_plain(&source, &[plain_flags, &["-w", "-lm"]].concat());
        Self { scratch, source, built, plain, is_one_step: false }
    }

    fn fails(&self, case: &str, input: &[u8]) -> bool {
        self.scratch.write("input", input);
        let finished = self.scratch.run(&self.plain, &["input", case]);
        finished.aborted() || finished.stderr.contains("-buffer-overflow")
    }

    fn check_trace(&self, case: &str, input: &[u8]) {
        self.scratch.write("input", input);
        let finished =
            self.scratch.unmaze(&["trace", "-i", "input", "--check", "--json", "--", &self.built, "@@", case]);
        assert_eq!(finished.json()["mismatches"], 0, "{finished}");
    }

    /// Whether solving from `seed`, with no mutation, gives an input that fails on the plain build.
    fn reaches(&self, case: &str, seed: &[u8], without: &str) -> bool {
        assert!(!self.fails(case, seed), "{case} holds from the start");
        self.check_trace(case, seed);
        _ = fs::remove_dir_all(self.scratch.path("out"));
        let (command, folder) = match self.is_one_step {
            true => (vec!["solve"], "out"),
            false => (vec!["fuzz", "--runs", RUNS, "--stop-on-crash", "--without", without], "out/unmaze/crashes"),
        };
        let rest = ["-i", "input", "-o", "out", "--jobs", "1", "--seed", "1", "--", &self.built, "@@", case];
        self.scratch.unmaze(&[&command[..], &rest].concat());
        let mut inputs = self.scratch.files(folder).into_iter().map(|file| fs::read(file).unwrap());
        inputs.rfind(|input| self.fails(case, input)).inspect(|input| self.check_trace(case, input)).is_some()
    }

    fn reaches_every_case(&self) {
        let missed: Vec<_> =
            cases(&self.source).into_iter().filter(|(case, seed)| !self.reaches(case, seed, "mutate")).collect();
        assert!(missed.is_empty(), "missed {:?}", missed.iter().map(|(case, _)| case).collect::<Vec<_>>());
    }
}

/// One test for each way of building a program.
macro_rules! in_every_build {
    ($($name:ident),*) => {$(
        mod $name {
            use super::*;

            fn reaches_every_case(flags: &[&str]) {
                Subject::new(Scratch::default(), concat!(stringify!($name), ".c"), flags, &[]).reaches_every_case();
            }

            #[test]
            fn optimised_and_fortified() {
                reaches_every_case(&["-O2", "-D_FORTIFY_SOURCE=2"]);
            }

            #[test]
            fn unoptimised() {
                reaches_every_case(&["-O0"]);
            }

            #[test]
            fn with_address_sanitizer() {
                reaches_every_case(&["-O2", "-fsanitize=address"]);
            }
        }
    )*};
}
in_every_build!(reading, strings, numbers);

fn follows_foreign_code(flags: &[&str]) {
    let (scratch, library) = (Scratch::default(), program_source("libc/library.c"));
    for output in
        [&["-c", "-o", "library.o"][..], &["-shared", "-o", "plugin.so"], &["-shared", "-fno-plt", "-o", "library.so"]]
    {
        scratch.run("clang-22", &[&["-O2", "-w", "-fPIC", &library], output].concat()).expect_status(0);
    }
    Subject::new(scratch, "foreign.c", flags, &["library.o"]).reaches_every_case();
}

#[test]
fn a_shared_library_that_clang_built_reads_the_input() {
    follows_foreign_code(&["-O2", "./library.so"]);
    follows_foreign_code(&["-O2", "./library.so", "-fsanitize=address"]);
}

#[test]
fn a_static_library_that_clang_built_reads_the_input() {
    follows_foreign_code(&["-O2", "library.o"]);
    follows_foreign_code(&["-O0", "library.o", "-fuse-ld=lld", "-Wl,-z,now"]);
}

#[test]
fn accesses_are_aimed_just_past_their_objects() {
    for flags in [&["-O1"][..], &["-O2", "-fsanitize=address", "-fdata-sections", "-Wl,--gc-sections"]] {
        let subject = Subject::new(Scratch::default(), "bounds.c", flags, &["-fsanitize=address"]);
        Subject { is_one_step: true, ..subject }.reaches_every_case();
    }
}

#[test]
fn the_bounds_of_a_global_do_not_keep_it_in_the_program() {
    let scratch = Scratch::default();
    scratch.write("unused.c", "void missing(void); void (*unused[2])(void) = {missing}; int main(void) { return 0; }");
    for linker in ["-fuse-ld=bfd", "-fuse-ld=lld"] {
        let program = scratch.build("unused.c", &[linker, "-fdata-sections", "-Wl,--gc-sections"]);
        scratch.run(&program, &[]).expect_status(0);
    }
}

#[test]
fn fields_that_must_move_need_the_theory_of_strings() {
    for (name, flags) in [("moving.c", "-O2"), ("moving.cpp", "-O1")] {
        Subject { is_one_step: true, ..Subject::new(Scratch::default(), name, &[flags], &[]) }.reaches_every_case();
    }
    let subject = Subject::new(Scratch::default(), "moving.c", &["-O0"], &[]);
    assert!(subject.reaches("distance", b"k=v;end", "mutate,paths"));
    assert!(!subject.reaches("distance", b"k=v;end", "mutate,paths,string-theory"));
}

#[test]
fn a_longer_number_needs_resizing() {
    let subject = Subject::new(Scratch::default(), "numbers.c", &["-O2"], &[]);
    assert!(subject.reaches("longer_decimal", b"7;", "mutate"));
    assert!(!subject.reaches("longer_decimal", b"7;", "mutate,resize"));
}

#[test]
fn custom_mutators_have_an_ordinary_mutation_to_call() {
    let scratch = Scratch::default();
    let program = scratch.build(&program_source("libc/mutate.c"), &[]);
    scratch.run(&program, &[]).expect_status(0);
}
