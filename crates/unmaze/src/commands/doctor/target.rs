//! Checks a program: how it was built, whether it starts and reads its input, and its speed.

use super::{Checks, Level, reach};
use crate::{companions::Companions, flags::TargetCommand, losses};
use anyhow::Context;
use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use unmaze_campaign::{CampaignError, DEFAULT_TIMEOUT, seeds::Seeds};
use unmaze_case::Case;
use unmaze_program::Program;
use unmaze_runner::{Batch, Limits, MAX_INPUT_BYTES, Report, Runner, Stop, Trace, TraceOptions};

const SAMPLE_INPUT: &[u8] = b"Sphinx of black quartz, judge my vow: 0123456789 (and some more)\n";
/// Generous, because the traced body is slow and a short limit would hide the other checks.
const TIME_LIMIT: Duration = DEFAULT_TIMEOUT.saturating_mul(5);
const MEASURED_FOR: Duration = Duration::from_millis(250);
const MOST_SEEDS: usize = 200;
const LISTED_LOSSES: usize = 10;
/// Executions a second below which a campaign gets little done.
const SLOW: f64 = 100.0;

pub fn check(
    checks: &mut Checks,
    command: &TargetCommand,
    inputs: &[PathBuf],
    deadline: Option<Instant>,
) -> anyhow::Result<()> {
    let limits = Limits { timeout: TIME_LIMIT, ..Limits::default() };
    let target = command.target()?;
    let program = Program::open(target.program())?;
    let companions = Companions::of(&target);
    companions.used().into_iter().for_each(|text| checks.add(Level::Ok, "beside", text));
    companions.ignored().into_iter().for_each(|text| checks.add(Level::Warning, "options", text));
    let seeds = some_seeds(if inputs.is_empty() { companions.seeds.as_slice() } else { inputs })?;
    let sample = Case { bytes: SAMPLE_INPUT.into(), ..Case::default() };
    let Case { bytes: input, invocation } = seeds.get(seeds.len() / 2).unwrap_or(&sample).clone();

    let started = Instant::now();
    let mut runner = Runner::start(&target, Stop::new(deadline))?;
    checks.add(Level::Ok, "start", format!("ready in {} ms", started.elapsed().as_millis()));
    runner.invoke(&invocation);
    if runner.threads_lost() > 0 {
        checks.add(Level::Warning, "threads", "its start-up leaves threads running, which executions will not have");
    }
    let run = runner.diagnose(&input, &limits)?;
    check_build(checks, &program, &runner)?;
    reach::check_build(checks, &program, &runner)?;
    reach::check_seeds(checks, &mut runner, &seeds, &sample, &limits)?;
    runner.invoke(&invocation);
    if !run.outcome.is_normal() {
        let advice = "give it a typical input with -i, or see the cause with `unmaze replay`";
        checks.add(Level::Warning, "run", format!("it {}; {advice}", run.outcome));
        return Ok(());
    }
    checks.add(Level::Ok, "run", format!("it {}, through {} edges", run.outcome, run.hits.len()));

    let trace = runner.trace(&input, &TraceOptions::default(), &limits)?;
    if !trace.input_touched() && trace.outcome.is_normal() {
        let unread =
            if target.takes_path() { CampaignError::InputFileUnread } else { CampaignError::StandardInputUnread };
        return Err(unread(command.program().into()).into());
    }
    let (level, remark) = match trace.input_bytes_read() {
        0 if !input.is_empty() => (Level::Warning, "; it reads them in a way that the solver does not see"),
        _ => (Level::Ok, ""),
    };
    checks.add(level, "input", format!("{} of {} bytes are followed{remark}", trace.input_bytes_read(), input.len()));
    check_losses(checks, &trace);
    check_speed(checks, &mut runner, &input, &limits)
}

/// A sample that is spread evenly over their sizes, the smallest first.
fn some_seeds(paths: &[PathBuf]) -> anyhow::Result<Vec<Case>> {
    let found = Seeds::find(paths, Path::new("/dev/null"))?.found;
    anyhow::ensure!(paths.is_empty() || !found.is_empty(), "there is no file among the seeds");
    let sample = found.iter().step_by(found.len().div_ceil(MOST_SEEDS).max(1));
    sample.map(|seed| seed.read(MAX_INPUT_BYTES)?.with_context(|| format!("cannot read {seed}"))).collect()
}

fn check_build(checks: &mut Checks, program: &Program, runner: &Runner) -> anyhow::Result<()> {
    let modules = runner.target().modules();
    for module in &modules {
        program.add_module(&module.path, module.first_edge, module.edges)?;
    }
    let kind = if runner.is_harness() { "a libFuzzer harness" } else { "a program with its own main" };
    let (functions, edges) = (program.functions().count(), program.edge_count());
    checks.add(Level::Ok, "program", format!("{kind}; functions: {functions}; edges: {edges}"));
    for library in modules.iter().filter(|module| module.path != program.path()) {
        checks.add(Level::Ok, "library", library.path.display().to_string());
    }
    let uncopied = program.functions().filter(|function| !function.record().has_all_bodies);
    for function in uncopied {
        let detail = format!("{} is not traced, because its inline assembly defines a name", function.name());
        checks.add(Level::Warning, "function", detail);
    }

    let facts = program.build_facts()?;
    match facts.sanitizer {
        Some(name) => checks.add(Level::Ok, "sanitizer", name),
        None => {
            checks.add(Level::Warning, "sanitizer", "none, so most memory errors pass unseen; add -fsanitize=address")
        }
    }
    if !facts.has_line_tables {
        checks.add(Level::Warning, "lines", "stacks will have no source lines; build without -g0, -s and strip");
    }
    Ok(())
}

fn check_losses(checks: &mut Checks, trace: &Trace) {
    if trace.is_truncated() {
        checks.add(Level::Warning, "trace", "it reached a limit, so only the start of this path can be solved");
    }
    let losses = losses::of(trace);
    if losses.is_empty() {
        return checks.add(Level::Ok, "losses", "none on this path");
    }
    let listed: String = losses.iter().take(LISTED_LOSSES).map(|loss| format!("\n{loss}")).collect();
    let rest = if losses.len() > LISTED_LOSSES { "\n`unmaze trace` lists the rest" } else { "" };
    checks.add(Level::Warning, "losses", format!("the input stops being followed here, this often:{listed}{rest}"));
}

fn check_speed(checks: &mut Checks, runner: &mut Runner, input: &[u8], limits: &Limits) -> anyhow::Result<()> {
    let mut batch = Batch::default();
    while batch.push(input) {}
    runner.target().restorations().switch_on();
    let (started, mut executions) = (Instant::now(), 0);
    while started.elapsed() < MEASURED_FOR {
        executions += runner.run(&batch, Report::News, limits, MEASURED_FOR)?.len();
    }
    let rate = executions as f64 / started.elapsed().as_secs_f64();
    let advice = if runner.is_harness() { "" } else { "; a harness built with -fsanitize=fuzzer would be faster" };
    let level = if rate < SLOW { Level::Warning } else { Level::Ok };
    checks.add(level, "speed", format!("{rate:.0} executions a second on one core{advice}"));
    Ok(())
}
