//! Solves the goals of one path, with no corpus and no random mutation.

use crate::seen::Seen;
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};
use unmaze_concolic::{Aim, Explorer, Goal, Recording, Switches, goals};
use unmaze_program::Program;
use unmaze_runner::{Limits, Runner, RunnerError, Stop, Trace, TraceOptions};
use unmaze_solver::{Budget, Query, Stage, Statistics, Verdict};

/// Every visit to a place up to this one is solved, and then a thinning sample.
const DENSE_VISITS: u32 = 64;
/// The goals that the cheap stages leave get each of these in turn.
const SMT_BUDGETS: [Duration; 3] = [Duration::from_millis(25), Duration::from_millis(400), Duration::from_secs(5)];
/// With each budget, a place gets this many queries.
const SMT_QUERIES_FOR_A_PLACE: u32 = 4;
/// The first few solutions of a place come with others, which go different ways behind the branch.
const VARIED_SOLUTIONS_OF_A_PLACE: u32 = 3;
const VARIATIONS: usize = 6;
/// An input can have this many checksums put right.
const MOST_REPAIRS: usize = 8;

pub struct Settings<'a> {
    pub program: &'a Program,
    pub switches: &'a Switches,
    pub jobs: usize,
    pub seed: u64,
    pub max_length: usize,
    pub exports_queries: bool,
    pub stop: &'a Stop,
}

/// What the solvers report as they go.
pub enum News {
    /// An input that was not proposed before.
    Candidate {
        goal: Goal,
        input: Vec<u8>,
        is_exact: bool,
    },
    Query(Query),
    /// A script on which SMT solvers disagreed.
    Dispute(String),
    Finished(Box<Statistics>),
}

/// The trace of `input`, as the solver's side reads it.
pub fn recording<'a>(input: &'a [u8], trace: &'a Trace) -> Recording<'a> {
    Recording { input, nodes: trace.nodes(), events: trace.events(), arena: trace.arena() }
}

/// What to tell the user if an SMT solver is wanted and none is installed.
pub fn missing_smt_warning(switches: &Switches) -> Option<String> {
    let is_missing =
        !switches.disabled_stages.contains(&Stage::Smt) && unmaze_solver::installed_smt_solvers().is_empty();
    is_missing.then(|| {
        "z3 is not on the PATH, so only the solver's other stages run; install it with `apt-get install z3`".into()
    })
}

/// The goals of a path, in passes. The first has each goal once in each context.
pub fn plan(recording: &Recording, settings: &Settings) -> [Vec<Goal>; 2] {
    let (mut passes, mut contexts) = ([Vec::new(), Vec::new()], FxHashSet::default());
    goals::each(recording, settings.program, |goal| {
        if goal.aim != Aim::Fault || settings.switches.seeks_faults {
            if contexts.insert(goal.key_in_context()) {
                passes[0].push(goal);
            } else if goal.is_sampled(DENSE_VISITS) {
                passes[1].push(goal);
            }
        }
    });
    passes
}

/// Solves the goals of `passes` on `jobs` threads, and gives `hear` their news on this one.
pub fn solve<E>(
    recording: &Recording,
    passes: &[Vec<Goal>],
    settings: &Settings,
    hear: impl FnMut(News) -> Result<(), E>,
) -> Result<(), E> {
    let (sender, receiver) = mpsc::sync_channel(256);
    let seen = Seen::default();
    seen.insert(recording.input);
    thread::scope(|scope| {
        for job in 0..settings.jobs {
            let (sender, seen) = (sender.clone(), &seen);
            let share = passes.iter().flat_map(move |pass| pass.iter().skip(job).step_by(settings.jobs));
            scope.spawn(move || solve_share(recording, share.copied().collect(), settings, seen, &sender));
        }
        drop(sender);
        receiver.into_iter().try_for_each(hear)
    })
}

fn solve_share(
    recording: &Recording,
    mut goals: Vec<Goal>,
    settings: &Settings,
    seen: &Seen,
    sender: &mpsc::SyncSender<News>,
) {
    let mut explorer = explorer(settings.switches, settings.seed, settings.max_length, settings.stop);
    explorer.begin(recording);
    let has_smt = explorer.solver().has_smt();
    let (mut is_heard, mut solved) = (true, FxHashMap::<u64, u32>::default());
    for smt in [Duration::ZERO].into_iter().chain(SMT_BUDGETS.into_iter().filter(|_| has_smt)) {
        let mut queries: FxHashMap<u64, u32> = FxHashMap::default();
        goals.retain(|goal| {
            let count = queries.entry(goal.key).or_default();
            *count += u32::from(!smt.is_zero());
            if settings.stop.is_raised() || !is_heard || *count > SMT_QUERIES_FOR_A_PLACE {
                return true;
            }
            let query =
                (settings.exports_queries && smt.is_zero()).then(|| explorer.export(recording, settings.program, goal));
            let solved = solved.entry(goal.key).or_default();
            explorer.variations = if *solved < VARIED_SOLUTIONS_OF_A_PLACE { VARIATIONS } else { 0 };
            let solution = explorer.solve(recording, settings.program, goal, Budget::CHEAP.with_smt(smt));
            let is_exact = solution.verdict == Verdict::Sat;
            if is_exact {
                *solved += 1;
            }
            let inputs = solution.inputs.into_iter().filter(|input| seen.insert(input));
            let candidates = inputs.map(|input| News::Candidate { goal: *goal, input, is_exact });
            is_heard =
                query.flatten().map(News::Query).into_iter().chain(candidates).all(|news| sender.send(news).is_ok());
            solution.wants_more_time
        });
    }
    // If nobody listens any more, nobody wants these either.
    _ = explorer.solver().take_disputes().into_iter().try_for_each(|script| sender.send(News::Dispute(script)));
    _ = sender.send(News::Finished(Box::new(explorer.solver().take_statistics())));
}

/// An explorer whose SMT solvers give up when `stop` is raised.
pub fn explorer(switches: &Switches, seed: u64, max_length: usize, stop: &Stop) -> Explorer {
    let stop = stop.clone();
    let config =
        unmaze_solver::Config { seed, should_stop: Some(Arc::new(move || stop.is_raised())), ..Default::default() };
    Explorer::new(switches, config, max_length)
}

/// Puts the checksums of `input` right, one trace for each. Returns how many traces that took, and
/// whether it changed the input. This ends the explorer's path and the runner's trace.
pub fn repair(
    explorer: &mut Explorer,
    runner: &mut Runner,
    input: &mut Vec<u8>,
    (options, limits): (&TraceOptions, &Limits),
) -> Result<(usize, bool), RunnerError> {
    for traces in 1..=MOST_REPAIRS {
        let trace = runner.trace(input, options, limits)?;
        match explorer.repair(&recording(input, &trace)) {
            Some(repaired) => *input = repaired,
            None => return Ok((traces, traces > 1)),
        }
    }
    Ok((MOST_REPAIRS, true))
}
