//! Merging: each kind of region makes the difference, is listed, and can be switched off.

use crate::{
    instructions::prepare,
    solving::makes_the_difference,
    support::{Scratch, program_source},
};
use serde_json::Value;
use std::{collections::BTreeSet, fmt::Write, fs};

const LEVELS: [&str; 2] = ["-O0", "-O2"];

fn regions(scratch: &Scratch, built: &str) -> Vec<Value> {
    let listed = scratch.unmaze(&["doctor", "--regions", "--json", "--", built]).expect_status(0).json();
    listed["regions"].as_array().unwrap().clone()
}

/// The program is solved only with merging. At each level it has a region for this `reason`, and a true trace.
fn check(program: &str, reason: &str, shown_as: &str) {
    let program = format!("techniques/{program}.c");
    makes_the_difference("merging", &program);
    for level in LEVELS {
        let scratch = Scratch::default();
        let [built, _] = prepare(&scratch, &program, level);
        let listed = scratch.unmaze(&["doctor", "--regions", "--", &built]).expect_status(0).stdout;
        assert!(listed.contains(reason), "at {level}: {listed}");
        let trace = ["trace", "--check", "--with", "merging", "-i", "seed", "--", &built, "@@"];
        let shown = scratch.unmaze(&trace).expect_status(0).stdout;
        assert!(shown.contains(shown_as) && shown.contains("Mismatches: 0"), "at {level}: {shown}");
    }
}

#[test]
fn branches_that_copy_bits() {
    check("implicit_flow", "its arms meet again", "merged branch");
}

#[test]
fn a_switch_and_nested_arms() {
    check("merged_arms", "its arms meet again", "merged branch");
}

#[test]
fn arms_with_several_exits() {
    check("merged_exits", "some of its arms meet again", "merged branch");
}

#[test]
fn melded_loads_and_divisions() {
    check("merged_melded", "its two arms are alike", "merged branch");
}

#[test]
fn melded_stores() {
    check("merged_stores", "its two arms are alike", "merged branch");
}

#[test]
fn the_rounds_of_loops() {
    check("merged_loops", "polynomials in the number of rounds", "merged loop");
}

#[test]
fn a_loop_with_a_break() {
    check("merged_breaks", "each of its 2 exits has a known round", "merged loop");
}

#[test]
fn variables_that_feed_one_another() {
    check("merged_coupled", "one affine map of 2 variables", "merged loop");
}

#[test]
fn a_region_whose_preconditions_fail_is_left_alone() {
    for level in LEVELS {
        let scratch = Scratch::default();
        let [built, _] = prepare(&scratch, "techniques/unmerged.c", level);
        let mut listed = regions(&scratch, &built);
        listed.retain(|region| region["function"] != "main");
        assert_eq!(listed, [] as [Value; 0], "at {level}");
        scratch.unmaze(&["trace", "--check", "--with", "merging", "-i", "seed", "--", &built, "@@"]).expect_status(0);
    }
}

#[test]
fn a_second_compilation_lists_the_same_regions() {
    let source = program_source("techniques/merged_exits.c");
    let text = fs::read_to_string(&source).unwrap();
    let line = text.lines().position(|line| line.contains("if (byte > 190)")).unwrap() + 1;
    for (program, level) in [(&source, "-O2"), (&program_source("building/corners.c"), "-O0")] {
        let [first, second] = [(); 2].map(|()| {
            let scratch = Scratch::default();
            regions(&scratch, &scratch.build(program, &[level, "-w", "-lm"]))
        });
        assert!(!first.is_empty());
        assert_eq!(first, second);
        let is_the_fork =
            |region: &Value| region["file"] == *source && region["line"] == line && region["kind"] == "exits";
        assert_eq!(first.iter().any(is_the_fork), *program == source, "{first:?}");
    }
}

#[test]
fn a_region_whose_solutions_diverge_stays_switched_off() {
    let scratch = Scratch::default();
    let [built, _] = prepare(&scratch, "techniques/merged_diverging.c", "-O2");
    let fuzz = || {
        let flags = ["--jobs", "1", "--seed", "1", "--runs", "2000", "--without", "mutate,paths,bandit", "--json"];
        let command = [&["fuzz", "-i", "seed", "-o", "out"], &flags[..], &["--", &built, "@@"]].concat();
        scratch.unmaze(&command).expect_status(0).json()
    };
    let first = fuzz();
    let [denied] = &first["denied_regions"].as_array().unwrap()[..] else { panic!("{first}") };
    let listed = regions(&scratch, &built);
    let misleading = listed.iter().find(|region| region["function"] == "misleading").unwrap();
    assert_eq!([&denied["site"], &denied["line"]], [&misleading["site"], &misleading["line"]]);
    assert!(first["events"]["merged_solutions_flipped"].as_u64() > Some(0), "{first}");

    // A resumed campaign has forgotten which solutions it ran, and would find them all again.
    let second = fuzz();
    let (merging, diverged) = ("/techniques/merging/cpu_seconds", "/events/merged_solutions_diverged");
    assert!(second.pointer(merging).unwrap().as_f64() > first.pointer(merging).unwrap().as_f64());
    assert_eq!(second.pointer(diverged).unwrap(), first.pointer(diverged).unwrap());
    assert_eq!(second["denied_regions"], first["denied_regions"]);
    let status = scratch.unmaze(&["status", "out"]).stdout;
    assert!(status.contains(&format!("merged_diverging.c:{} in misleading", denied["line"])), "{status}");
}

/// A function of `n` with a random affine loop. It takes the same exit for every `n` from 20 on.
fn random_loop(name: usize, mut random: impl FnMut(u64) -> u64) -> String {
    let (ty, count) = (["uint16_t", "uint32_t", "volatile uint32_t", "uint64_t"][random(4) as usize], 1 + random(3));
    let starts: Vec<String> = (0..count).map(|index| format!("v{index} = {}", random(99))).collect();
    let mut statements: Vec<String> = (0..count)
        .map(|index| match (random(3), random(count), 1 + random(9)) {
            (0, _, step) => format!("v{index} += {step}u;"),
            (1, other, step) => format!("v{index} = 5u * v{index} - 2u * v{other} + {step}u;"),
            (_, other, step) => format!("v{index} += (v{other} << 1) + {step}u;"),
        })
        .collect();
    let stop = ["", "if (i == n - 7) break;", "if (3 * i >= n + n) break;", "if (i > 2 * n + 9) break;"];
    statements.insert(random(count + 1) as usize, stop[random(4) as usize].into());
    let header =
        ["i = 0; i < n; i++", "i = 2; i <= n; i++", "i = 0, top = 2 * n; i < top; i++, top--"][random(3) as usize];
    let result: Vec<String> = (0..count).map(|index| format!("{}u * v{index}", 2 * index + 1)).collect();
    format!(
        "OPAQUE uint64_t f{name}(unsigned n) {{\n{ty} {};\n#pragma nounroll\nfor (unsigned {header}) {{ {} }}\nreturn {};\n}}\n",
        starts.join(", "),
        statements.join(" "),
        result.join(" + "),
    )
}

/// `trace --check` tests a closed form at one input only. Here it must also hold at one far away.
#[test]
fn the_closed_forms_of_random_loops_hold_for_other_inputs() {
    const LOOPS: usize = 24;
    let mut state = 1u64;
    let mut random = |below: u64| {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (state >> 33) % below
    };
    let mut source = format!("#include \"{}\"\nvolatile unsigned secret = 211;\n", program_source("input.h"));
    source.extend((0..LOOPS).map(|name| random_loop(name, &mut random)));
    _ = writeln!(source, "int main(int argc, char **argv) {{\nuint8_t in[{LOOPS}];\nREAD_INPUT(in);");
    (0..LOOPS).for_each(|name| _ = writeln!(source, "if (f{name}(in[{name}]) == f{name}(secret)) puts(\"{name}\");"));
    for level in LEVELS {
        let scratch = Scratch::default();
        scratch.write("loops.c", format!("{source}}}\n"));
        scratch.write("seed", [40; LOOPS]);
        let [built, plain] = [scratch.build("loops.c", &[level]), scratch.build_plain("loops.c", &[level])];
        let fuzz = ["fuzz", "-i", "seed", "-o", "out", "--jobs", "1", "--seed", "1", "--runs", "1000", "--json"];
        let flags = ["--without", "mutate,paths", "--", &built, "@@"];
        let status = scratch.unmaze(&[&fuzz[..], &flags].concat()).expect_status(0).json();
        let printed =
            scratch.files("out/unmaze/queue").into_iter().map(|input| scratch.run(&plain, &[input.to_str().unwrap()]));
        let reached: BTreeSet<usize> =
            printed.flat_map(|run| run.stdout.lines().map(|name| name.parse().unwrap()).collect::<Vec<_>>()).collect();
        assert_eq!(reached, (0..LOOPS).collect(), "at {level}:\n{source}");
        assert_eq!(status["events"]["merged_solutions_diverged"].as_u64().unwrap_or(0), 0, "at {level}:\n{source}");
    }
}
