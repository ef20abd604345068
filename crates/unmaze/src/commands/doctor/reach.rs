//! Checks for what keeps a campaign from code: plain libraries, seeds that go nowhere, and an undefined macro.

use super::{Checks, Level};
use std::{collections::BTreeSet, path::Path};
use unmaze_abi::link::FUZZING_MACRO;
use unmaze_case::Case;
use unmaze_program::Program;
use unmaze_report::counted;
use unmaze_runner::{Limits, Runner};

const LISTED: usize = 5;

fn listed(names: &BTreeSet<String>, separator: &str) -> String {
    let shown: Vec<&str> = names.iter().take(LISTED).map(String::as_str).collect();
    let rest = if names.len() > LISTED { format!(" and {} more", names.len() - LISTED) } else { String::new() };
    shown.join(separator) + &rest
}

pub fn check_build(checks: &mut Checks, program: &Program, runner: &Runner) -> anyhow::Result<()> {
    const CURE: &str = "the search is blind there; if that is code to test, build it with unmaze-cc";
    let modules = runner.target().modules();
    let instrumented: Vec<&Path> = modules.iter().map(|module| module.path.as_path()).collect();
    for library in Program::plain_libraries(runner.loaded_objects(), &instrumented) {
        checks.add(Level::Warning, "library", format!("{} is not instrumented, so {CURE}", library.display()));
    }
    let callees = program.plain_callees()?;
    if !callees.is_empty() {
        let detail = format!("it calls linked code that is not instrumented ({}), so {CURE}", listed(&callees, ", "));
        checks.add(Level::Warning, "library", detail);
    }

    let mut tests = BTreeSet::new();
    for object in instrumented {
        tests.extend(Program::undefined_mode_tests(object)?);
    }
    if !tests.is_empty() {
        let advice = format!("so checks that it would turn off stay on; add -D{FUZZING_MACRO}");
        let detail = format!("{FUZZING_MACRO} is not defined where it is tested, {advice}\n{}", listed(&tests, "\n"));
        checks.add(Level::Warning, "macro", detail);
    }
    Ok(())
}

/// A path here is a set of edges: inputs that are all turned away at one test may still differ in their counts.
pub fn check_seeds(
    checks: &mut Checks,
    runner: &mut Runner,
    seeds: &[Case],
    junk: &Case,
    limits: &Limits,
) -> anyhow::Result<()> {
    let mut path_of = |case: &Case| -> anyhow::Result<Vec<u32>> {
        runner.invoke(&case.invocation);
        Ok(runner.diagnose(&case.bytes, limits)?.hits.iter().map(|hit| hit.edge()).collect())
    };
    let paths = seeds.iter().map(&mut path_of).collect::<anyhow::Result<BTreeSet<_>>>()?;
    let count = seeds.len() as u64;
    let (level, detail) = match paths.first() {
        None => return Ok(()),
        Some(_) if paths.len() > 1 => (Level::Ok, format!("{count} were run, and take {} paths", paths.len())),
        Some(path) if *path == path_of(junk)? => {
            let advice = "the program seems to turn them away, so check its arguments and the seeds' format";
            (
                Level::Warning,
                format!("one path is all that {} and a line of text take; {advice}", counted(count, "seed")),
            )
        }
        Some(_) if count > 1 => (Level::Warning, format!("all {count} take one path; add seeds that differ in kind")),
        Some(_) => (Level::Ok, "it takes another path than a line of text".into()),
    };
    checks.add(level, "seeds", detail);
    Ok(())
}
