//! Times the cascade against SMT solvers alone, on the scripts that `--dump-queries` writes.
//!
//! `cargo run --release -p unmaze-solver --example against_z3 -- [--portfolio | --ablate] DIR...`
//!
//! Each script is parsed beforehand for the cascade. A solver alone is one long-lived process that
//! gets each whole script between `push` and `pop`. Every query is solved once, in the order of the
//! file names, so whatever is learned from a query helps only later ones.
//!
//! With `--ablate`, the cascade also runs without each of the stages that save it time-outs.
//!
//! With `--portfolio`, the SMT stage runs without the cheap ones, with each solver and with all. The
//! first third of the queries is only learned from. A query with no answer scores its whole limit,
//! so a solver gains nothing by giving up early.

use std::error::Error;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use unmaze_solver::{Budget, Config, Solver, Stage, Verdict};
use unmaze_term::smtlib::Script;

/// The time that SMT solvers get for one query.
const LIMIT: Duration = Duration::from_millis(500);

type Results = Vec<(Verdict, Duration)>;

fn main() -> Result<(), Box<dyn Error>> {
    let mut files = Vec::new();
    let (flags, folders): (Vec<_>, Vec<_>) =
        std::env::args_os().skip(1).partition(|word| word == "--portfolio" || word == "--ablate");
    for folder in folders {
        files.extend(std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?);
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "smt2"));
    files.sort();
    let texts = files.iter().map(std::fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    if texts.is_empty() {
        return Err("name a folder with .smt2 files in it".into());
    }

    let is_race = flags.iter().any(|flag| flag == "--portfolio");
    let learned = if is_race { texts.len() / 3 } else { 0 };
    let mut arms = if is_race { Vec::new() } else { vec![("z3 alone".to_string(), with_z3(&texts)?)] };
    let installed = Config::default().smt_solvers;
    let mut run = |name: String, config: Config| {
        let first = if config.smt_solvers.len() > 1 { 0 } else { learned };
        with_solver(&texts[first..], config).map(|mut results| arms.push((name, results.split_off(learned - first))))
    };
    if !is_race {
        let z3_only = installed.iter().filter(|program| program.ends_with("z3")).cloned().collect();
        let cascade = Config { smt_solvers: z3_only, ..Config::default() };
        run("cascade with z3".into(), cascade.clone())?;
        for stage in [Stage::Abstraction, Stage::Patience].into_iter().filter(|_| !flags.is_empty()) {
            let disabled = [&cascade.disabled[..], &[stage]].concat();
            run(format!("without {}", stage.name()), Config { disabled, ..cascade.clone() })?;
        }
        run("cascade without SMT".into(), Config { smt_solvers: Vec::new(), ..Config::default() })?;
    } else {
        let cheap: Vec<Stage> =
            Stage::ALL.iter().copied().filter(|stage| !matches!(stage, Stage::Smt | Stage::Portfolio)).collect();
        let only_smt = |smt_solvers| Config { smt_solvers, disabled: cheap.clone(), ..Config::default() };
        for program in &installed {
            run(
                format!("SMT stage: {}", program.file_name().unwrap_or_default().display()),
                only_smt(vec![program.clone()]),
            )?;
        }
        run("SMT stage: portfolio".into(), only_smt(installed))?;
    }

    println!(
        "{:<24}{:>8}{:>8}{:>9}{:>10}{:>10}{:>10}{:>12}",
        "", "sat", "unsat", "unknown", "contrary", "total s", "score s", "median µs"
    );
    let mut any_contrary = false;
    for (name, results) in &arms {
        let count = |wanted| results.iter().filter(|&&(verdict, _)| verdict == wanted).count();
        let mut contrary = 0;
        for (index, (file, &(ours, _))) in files[learned..].iter().zip(results).enumerate() {
            let differs = |theirs: Verdict| ours != theirs && ours != Verdict::Unknown && theirs != Verdict::Unknown;
            if let Some((other, _)) = arms.iter().find(|(_, theirs)| differs(theirs[index].0)) {
                eprintln!("{name} contradicts {other} on {}", file.display());
                contrary += 1;
            }
        }
        any_contrary |= contrary > 0;
        let mut times: Vec<Duration> = results.iter().map(|&(_, time)| time).collect();
        times.sort();
        let (total, median) =
            (times.iter().sum::<Duration>().as_secs_f64(), times[times.len() / 2].as_secs_f64() * 1e6);
        let scored = |&(verdict, time): &(Verdict, Duration)| if verdict == Verdict::Unknown { LIMIT } else { time };
        let score = results.iter().map(scored).sum::<Duration>().as_secs_f64();
        let [sat, unsat, unknown] = [Verdict::Sat, Verdict::Unsat, Verdict::Unknown].map(count);
        println!("{name:<24}{sat:>8}{unsat:>8}{unknown:>9}{contrary:>10}{total:>10.3}{score:>10.3}{median:>12.0}");
    }
    if any_contrary { Err("some answers are contrary".into()) } else { Ok(()) }
}

fn with_solver(texts: &[String], config: Config) -> Result<Results, Box<dyn Error>> {
    let (mut solver, budget) = (Solver::new(config), Budget::CHEAP.exact_only().with_smt(LIMIT));
    let solve = |text: &String| {
        let mut script = Script::parse(text)?;
        let (formula, started) = (script.checks.first().ok_or("a script has no check-sat")?.assertion, Instant::now());
        let answer = solver.solve_formula(&mut script.terms, &script.assignment, formula, budget);
        Ok((answer.verdict, started.elapsed()))
    };
    texts.iter().map(solve).collect()
}

fn with_z3(texts: &[String]) -> Result<Results, Box<dyn Error>> {
    let limit = format!("-t:{}", LIMIT.as_millis());
    let mut z3 = Command::new("z3").args(["-in", &limit]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = z3.stdin.take().zip(z3.stdout.take()).ok_or("z3 has no pipes")?;
    let mut replies = BufReader::new(output).lines();
    let solve = |text: &String| {
        let body: Vec<&str> = text.lines().filter(|line| !line.starts_with("(set-")).collect();
        let (script, started) = (format!("(push)\n{}\n(pop)\n(echo \"end\")\n", body.join("\n")), Instant::now());
        input.write_all(script.as_bytes())?;
        let mut verdict = Verdict::Unknown;
        loop {
            match replies.next().ok_or("z3 has ended")??.as_str() {
                "sat" => verdict = Verdict::Sat,
                "unsat" => verdict = Verdict::Unsat,
                "end" => return Ok((verdict, started.elapsed())),
                _ => {}
            }
        }
    };
    let results = texts.iter().map(solve).collect();
    drop(input);
    z3.wait()?;
    results
}
