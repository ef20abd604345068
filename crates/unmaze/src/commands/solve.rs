//! `unmaze solve`: flips the branches of one path, and writes an input for each.

use crate::{
    Status, flags,
    subject::{self, Subject},
    terminal::{self, safe},
};
use anyhow::Context;
use serde_json::json;
use std::{
    collections::HashSet,
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    time::Duration,
};
use unmaze_campaign::{
    DEFAULT_MAX_LENGTH, QueryDump,
    one_path::{self, News, Settings},
    recording,
};
use unmaze_concolic::{Explorer, Goal, goals::Branch};
use unmaze_runner::{Batch, Limits, Outcome, Report, Runner, RunnerError, TraceOptions};
use unmaze_solver::Statistics;

/// A solution may run this many times as long as the trace did, and at least the floor.
const SLOWDOWN: u32 = 4;
const TIMEOUT_FLOOR: Duration = Duration::from_millis(100);

/// Each job builds the terms of the whole path, so a long one gets fewer jobs.
const MAX_NODES_IN_ALL_JOBS: usize = 1 << 24;

/// Flip the branches of one input's path, with no random mutation, and write a file for each
#[derive(clap::Args)]
#[command(override_usage = "unmaze solve [OPTIONS] -i INPUT -o DIR -- PROG [ARGS]")]
pub struct Arguments {
    /// The folder for the new inputs
    #[arg(short, value_name = "DIR")]
    out: PathBuf,
    /// Also write each query to this folder, as SMT-LIB
    #[arg(long, value_name = "DIR")]
    dump_queries: Option<PathBuf>,
    /// For the planner's workers: solve only the site with this stable id
    #[arg(long, hide = true)]
    site: Option<u64>,
    #[command(flatten)]
    jobs: flags::Jobs,
    #[command(flatten)]
    seed: flags::Seed,
    #[command(flatten)]
    subject: subject::Arguments,
}

/// Writes each solution at once, and runs those that could show something the input did not.
struct Judge<'a> {
    out: &'a Path,
    runner: Runner,
    /// One that knows the path's checksums, if it has any.
    repairer: Option<Explorer>,
    options: TraceOptions,
    limits: Limits,
    /// The edges that the input takes, or a solution has been seen to.
    taken: HashSet<u32>,
    next_number: usize,
    written: usize,
    run: usize,
    flipped: usize,
    repaired: usize,
    crashes: Vec<(PathBuf, Outcome)>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let mut subject = Subject::start(&arguments.subject)?;
    fs::create_dir_all(&arguments.out)
        .with_context(|| format!("cannot make the folder {}", arguments.out.display()))?;
    let dump = arguments.dump_queries.as_deref().map(QueryDump::open).transpose()?;
    let trace = subject.trace()?;
    let recording = recording(&subject.input, &trace);
    let (switches, stop, seed) = (&subject.switches, &subject.stop, arguments.seed.value());
    let mut repairer = one_path::explorer(switches, seed, DEFAULT_MAX_LENGTH, stop);
    repairer.begin(&recording);
    unmaze_campaign::missing_smt_warning(switches).into_iter().for_each(|text| warning!("{text}"));
    let mut judge = Judge {
        out: &arguments.out,
        // A runner of its own, since the solvers read the first one's trace all along.
        runner: Runner::start(subject.runner.target(), stop.clone())?,
        repairer: repairer.path_has_checksum().then_some(repairer),
        options: TraceOptions { focus: Vec::new(), ..subject.options.clone() },
        limits: Limits {
            timeout: (trace.duration * SLOWDOWN).max(TIMEOUT_FLOOR).min(subject.limits.timeout),
            ..subject.limits
        },
        taken: trace.hits.iter().map(|hit| hit.edge()).collect(),
        next_number: 0,
        written: 0,
        run: 0,
        flipped: 0,
        repaired: 0,
        crashes: Vec::new(),
    };
    judge.runner.invoke(subject.runner.invocation());
    let settings = Settings {
        program: &subject.program,
        switches,
        jobs: arguments.jobs.count().min(MAX_NODES_IN_ALL_JOBS / recording.nodes.len().max(1)).max(1),
        seed,
        max_length: DEFAULT_MAX_LENGTH,
        exports_queries: arguments.dump_queries.is_some(),
        stop,
    };
    let mut passes = one_path::plan(&recording, &settings);
    if let Some(site) = arguments.site {
        let branch = |goal: &Goal| Branch::at(&recording, &subject.program, goal.event as usize);
        passes
            .iter_mut()
            .for_each(|pass| pass.retain(|goal| branch(goal).is_some_and(|it| it.site.stable_id() == site)));
    }
    let mut statistics = Statistics::default();
    one_path::solve(&recording, &passes, &settings, |news| {
        match (news, &dump) {
            (News::Candidate { goal, input, is_exact }, _) => judge.take(&goal, input, is_exact)?,
            (News::Query(query), Some(dump)) => _ = dump.write(&query)?,
            (News::Query(_), None) => {}
            (News::Dispute(script), _) => warning!("{}", safe(&QueryDump::save_dispute(&arguments.out, &script))),
            (News::Finished(own), _) => statistics.merge(&own),
        }
        anyhow::Ok(())
    })?;

    let (branches, goals) = (recording.branch_count(), passes.iter().map(Vec::len).sum::<usize>());
    let Judge { written, run, flipped, repaired, crashes, .. } = judge;
    if arguments.subject.json.json {
        let crashes: Vec<_> = crashes
            .iter()
            .map(|(path, outcome)| json!({ "input": path.to_string_lossy(), "outcome": outcome.to_string() }))
            .collect();
        terminal::print_json(&json!({
            "branches": branches, "goals": goals, "inputs": written, "run": run, "flipped": flipped, "repaired": repaired,
            "crashes": crashes, "truncated": trace.is_truncated(), "stopped": stop.is_raised(),
            "solver": unmaze_campaign::solver_figures(&statistics),
        }))?;
    } else {
        crashes.iter().for_each(|(path, outcome)| say!("{}: {outcome}", safe(&path.to_string_lossy())));
        let total = statistics.total;
        say!(
            "branches  {branches} depend on the input{}",
            if trace.is_truncated() { ", before the trace hit a limit" } else { "" }
        );
        say!(
            "queries   {} for {goals} goals: {} sat, {} unsat, {} unknown",
            total.queries(),
            total.sat,
            total.unsat,
            total.unknown
        );
        say!(
            "inputs    {written} in {}; {flipped} took a side that the input did not",
            safe(&arguments.out.to_string_lossy())
        );
    }
    Ok(if crashes.is_empty() { Status::Clean } else { Status::Finding })
}

impl Judge<'_> {
    fn take(&mut self, goal: &Goal, mut input: Vec<u8>, is_exact: bool) -> anyhow::Result<()> {
        let outcome = match self.examine(goal, &mut input) {
            Err(RunnerError::Stopped) => None,
            outcome => outcome?,
        };
        let path = self.write(&input, is_exact)?;
        self.crashes
            .extend(outcome.filter(|outcome| matches!(outcome, Outcome::Crashed(_))).map(|outcome| (path, outcome)));
        Ok(())
    }

    /// Repairs a solution, and runs it unless its side has been taken already.
    fn examine(&mut self, goal: &Goal, input: &mut Vec<u8>) -> Result<Option<Outcome>, RunnerError> {
        if let Some(repairer) = &mut self.repairer {
            self.repaired +=
                usize::from(one_path::repair(repairer, &mut self.runner, input, (&self.options, &self.limits))?.1);
        }
        if goal.edge().is_some_and(|edge| self.taken.contains(&edge)) {
            return Ok(None);
        }
        let mut batch = Batch::default();
        batch.push(input);
        let executions = self.runner.run(&batch, Report::AllHits, &self.limits, Duration::ZERO)?;
        let Some(execution) = executions.iter().next() else { return Ok(None) };
        self.run += 1;
        if let Some(edge) = goal.edge().filter(|&edge| execution.hits.iter().any(|hit| hit.edge() == edge)) {
            self.taken.insert(edge);
            self.flipped += 1;
        }
        Ok(Some(execution.outcome.clone()))
    }

    /// Files that are in the folder already are left as they are.
    fn write(&mut self, input: &[u8], is_exact: bool) -> anyhow::Result<PathBuf> {
        loop {
            let path = self.out.join(format!("{:06}{}", self.next_number, if is_exact { "" } else { "-relaxed" }));
            self.next_number += 1;
            match fs::File::create_new(&path).and_then(|mut file| file.write_all(input)) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                written => {
                    let written = written.and_then(|()| unmaze_case::side_file::write(&path, self.runner.invocation()));
                    written.with_context(|| format!("cannot write {}", path.display()))?;
                    self.written += 1;
                    return Ok(path);
                }
            }
        }
    }
}
