//! `unmaze query`: the solver alone, on SMT-LIB scripts.

use crate::{Status, flags, terminal, units};
use anyhow::{Context, ensure};
use serde::Serialize;
use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use unmaze_campaign::QueryDump;
use unmaze_solver::{Budget, Config, Solver, Stage, Statistics, Verdict};
use unmaze_term::smtlib::{Check, MAX_SCRIPT_BYTES, Script};

/// The time for one check-sat when no limit is given.
const UNLIMITED: Duration = Duration::from_secs(365 * 24 * 3600);

/// Print sat, unsat or unknown for each check-sat in SMT-LIB files of the logic QF_BV
#[derive(clap::Args)]
pub struct Arguments {
    /// The scripts. `-` is standard input
    #[arg(required = true, value_name = "FILE.smt2")]
    files: Vec<PathBuf>,
    /// After each sat, print the values of the constants
    #[arg(long)]
    model: bool,
    /// The time that SMT solvers get for one check-sat [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    solver_time: Option<Duration>,
    #[command(flatten)]
    time: flags::Time,
    /// The seed of random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    techniques: flags::Techniques,
    #[command(flatten)]
    json: flags::Json,
}

#[derive(Serialize)]
struct Report<'a> {
    checks: Vec<Outcome>,
    solver: &'a Statistics,
}

#[derive(Serialize)]
struct Outcome {
    file: String,
    result: &'static str,
    stage: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<Vec<Definition>>,
}

#[derive(Serialize)]
struct Definition {
    name: String,
    sort: String,
    value: String,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let optional = || Stage::ALL.iter().copied().filter(|stage| stage.is_optional());
    arguments.techniques.check(&optional().map(Stage::name).collect::<Vec<_>>())?;
    let disabled: Vec<Stage> =
        optional().filter(|stage| !arguments.techniques.is_on(stage.name(), stage.is_on_by_default())).collect();
    let wants_smt = !disabled.contains(&Stage::Smt);
    let mut solver = Solver::new(Config { disabled, seed: arguments.seed, ..Config::default() });
    if wants_smt && !solver.has_smt() {
        warning!("no SMT solver is on PATH, so hard queries will be unknown; install z3");
    }

    let (mut status, mut checks) = (Status::Clean, Vec::new());
    for file in &arguments.files {
        let Ok(mut script) = read(file).inspect_err(terminal::print_error) else {
            status = Status::Failed;
            continue;
        };
        for check in script.checks.clone() {
            let outcome = solve(&mut solver, &mut script, check, file, &arguments);
            for disputed in solver.take_disputes() {
                warning!("{}", QueryDump::save_dispute(Path::new("."), &disputed));
            }
            if arguments.json.json { checks.push(outcome) } else { print(&outcome) }
        }
    }
    if arguments.json.json {
        terminal::print_json(&Report { checks, solver: solver.statistics() })?;
    }
    Ok(status)
}

fn read(file: &Path) -> anyhow::Result<Script> {
    let parse = || {
        let source: Box<dyn Read> = if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
        let mut bytes = Vec::new();
        source.take(MAX_SCRIPT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= MAX_SCRIPT_BYTES, "it is over the limit of {} MiB", MAX_SCRIPT_BYTES >> 20);
        Ok(Script::parse(&String::from_utf8_lossy(&bytes))?)
    };
    parse().with_context(|| format!("cannot read {}", file.display()))
}

fn solve(solver: &mut Solver, script: &mut Script, check: Check, file: &Path, arguments: &Arguments) -> Outcome {
    let mut outcome = Outcome { file: file.display().to_string(), result: "unknown", stage: None, model: None };
    let left = arguments.time.deadline().map_or(UNLIMITED, |end| end.saturating_duration_since(Instant::now()));
    if left.is_zero() {
        return outcome;
    }
    let budget = Budget::CHEAP.exact_only().with_smt(arguments.solver_time.map_or(left, |time| time.min(left)));
    let answer = solver.solve_formula(&mut script.terms, &script.assignment, check.assertion, budget);
    outcome.stage = answer.stage.map(Stage::name);
    match answer.verdict {
        Verdict::Sat => outcome.result = "sat",
        Verdict::Unsat => outcome.result = "unsat",
        Verdict::Unknown => {}
    }
    outcome.model = answer.patch.filter(|_| arguments.model).map(|patch| {
        let mut assignment = script.assignment.clone();
        patch.apply(&mut assignment);
        let model = script.model(check, &assignment).into_iter();
        model.map(|(name, sort, value)| Definition { name: name.into(), sort, value }).collect()
    });
    outcome
}

fn print(outcome: &Outcome) {
    say!("{}", outcome.result);
    let Some(model) = &outcome.model else { return };
    say!("(");
    for Definition { name, sort, value } in model {
        let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "~!@$%^&*_-+=<>.?/".contains(letter));
        let bar = if is_plain { "" } else { "|" };
        say!("  (define-fun {bar}{}{bar} () {sort} {value})", terminal::safe(name));
    }
    say!(")");
}
