//! AFL++'s tools, which are those on the `PATH`, driving our builds.

use super::harness;
use crate::support::{Finished, Scratch, afl_tool, program_source};
use std::{collections::BTreeSet, fs};

/// The lines of the map that `afl-showmap` writes for one input with no server, and its exit status.
fn map_of(scratch: &Scratch, command: &str, input: &[u8], has_data: bool) -> (BTreeSet<String>, i32) {
    let file = fs::File::open(scratch.write("input", input)).unwrap();
    let mut tool = afl_tool(scratch, &format!("afl-showmap -q -t 20000 -o map -- {command}"));
    let status = Finished::of(tool.stdin(file).env("UNMAZE_AFL_DATA", if has_data { "1" } else { "0" })).status;
    (lines(scratch, "map"), status.code().unwrap())
}

fn lines(scratch: &Scratch, name: &str) -> BTreeSet<String> {
    fs::read_to_string(scratch.path(name)).unwrap().lines().map(String::from).collect()
}

#[test]
fn showmap_gives_the_same_maps_with_and_without_a_server_and_sees_crashes() {
    let inputs = [("short", &b"x"[..]), ("plain", b"abcdefghijkl"), ("word", b"....sesame....")];
    for (flags, one, many) in [
        (&["-O1"][..], "input", "@@"),
        (&["-O1", "-static"], "", ""),
        (&["-O1", "-DHARNESS", "-fsanitize=fuzzer"], "input", "@@"),
        (&["-O1", "-DHARNESS", "-fsanitize=fuzzer,address"], "", ""),
    ] {
        let scratch = Scratch::default();
        let program = scratch.build(&program_source("campaign/beside.c"), flags);
        inputs.iter().for_each(|(name, bytes)| _ = scratch.write(&format!("inputs/{name}"), bytes));
        let mut tool = afl_tool(&scratch, &format!("afl-showmap -t 20000 -i inputs -o maps -- {program} {many}"));
        Finished::of(&mut tool).expect_status(0);
        let alone = |input| map_of(&scratch, &format!("{program} {one}"), input, false);
        let maps = inputs.map(|(name, bytes)| {
            assert_eq!(alone(bytes), (lines(&scratch, &format!("maps/{name}")), 0), "{flags:?}, {name}");
            lines(&scratch, &format!("maps/{name}"))
        });
        assert_eq!(BTreeSet::from(maps).len(), inputs.len(), "{flags:?}");
        let (map, status) = alone(b"boom!!......");
        assert!(map.len() > 3 && status == 2, "{flags:?}: {map:?}, {status}");
    }
}

#[test]
fn on_request_the_map_grows_as_an_input_nears_a_constant() {
    let scratch = Scratch::default();
    harness(&scratch, "near", "if (size >= 8 && *(const uint64_t *)data == 0x3837363534333231) abort();", &[]);
    let maps = |has_data| [b"zzzzzzzz", b"1234zzzz"].map(|input| map_of(&scratch, "./near", input, has_data).0);
    let ([far, near], [far_with_data, near_with_data]) = (maps(false), maps(true));
    assert!(far == near && far.is_subset(&far_with_data));
    assert!(far_with_data.is_subset(&near_with_data) && far_with_data != near_with_data);
}

#[test]
fn a_library_that_is_opened_later_is_counted() {
    let scratch = Scratch::default();
    scratch.write("plugin.c", "volatile int sink; void look(int byte) { if (byte == 'p') sink = 1; }");
    scratch.unmaze(&["cc", "-shared", "-fPIC", "plugin.c", "-o", "plugin.so"]).expect_status(0);
    let call = "void *dlopen(const char *, int), *dlsym(void *, const char *);
        ((void (*)(int))dlsym(dlopen(\"./plugin.so\", 2), \"look\"))(data[0]);";
    harness(&scratch, "host", call, &[]);
    assert_ne!(map_of(&scratch, "./host", b"p", false), map_of(&scratch, "./host", b"q", false));
}

#[test]
fn afl_fuzz_runs_many_inputs_in_a_process_of_a_loop_and_starts_up_once() {
    for (flags, arguments) in [(&["-O1"][..], ""), (&["-O1", "-DREADS"], "@@"), (&["-O1", "-DONCE"], "")] {
        let scratch = Scratch::default();
        let program = scratch.build(&program_source("harnesses/persistent.c"), flags);
        scratch.write("seeds/seed", "x");
        let line = format!("afl-fuzz -i seeds -o out -s 1 -t 20000 -E 400 -- {program} {arguments}");
        let finished = Finished::of(&mut afl_tool(&scratch, &line)).expect_status(0);
        let (log, has_loop) = (fs::read_to_string(scratch.path("log")).unwrap(), !flags.contains(&"-DONCE"));
        assert_eq!([finished.stdout.contains("Persistent mode"), log.contains('r')], [has_loop; 2], "{finished}");
        assert!(log.matches('s').count() <= 2 && !log.contains('!'), "{flags:?}: {log}");
    }
}
