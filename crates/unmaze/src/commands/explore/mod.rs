//! `unmaze explore`: every path, with a verdict.

mod entry;
mod json;
pub mod replaying;
mod text;
mod threads;
mod upgrade;

use crate::{Status, flags, ranks, signals, terminal, units};
use anyhow::{Context as _, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::{
    ffi::OsString,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};
use unmaze_executor::{Code, Cut, Example, MAX_INPUT_BYTES, Options, Reason, Release};
use unmaze_explore::{Found, Observer, Outcome, Program, Progress, Settings, Strategy, Tests, Verdict};
use unmaze_frontend::{Native, Subject};
use unmaze_runner::Stop;
use unmaze_solver::{Config, Stage};

const MERGE: &str = "merge";
const DEFAULT_MAX_LENGTH: u32 = 16;
/// The input's length takes variables too.
const MAX_LENGTH: u32 = MAX_INPUT_BYTES / 2;
/// For a run with no time limit.
const DEFAULT_SOLVER_TIME: Duration = Duration::from_secs(60);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

/// Explore every path of a program, and say whether it is safe, unsafe or unknown
#[derive(clap::Args)]
#[command(override_usage = "unmaze explore [OPTIONS] [-o OUT] PROG | FILE.c... [-- ARGS]")]
pub struct Arguments {
    /// C or C++ source files, or a program that `unmaze cc` has built
    #[arg(value_name = "FILE", required_unless_present = "words")]
    files: Vec<PathBuf>,
    /// The folder for tests and checkpoints. A run on the same one resumes
    #[arg(short, value_name = "OUT")]
    out: Option<PathBuf>,
    /// The paths that get a test; a bug always does [default: new, or none without OUT]
    #[arg(long, value_parser = ["all", "new", "none"])]
    tests: Option<String>,
    /// Cover each length from 0 to N of a harness's buffer, of the file `@@` or of standard input [default: 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=i64::from(MAX_LENGTH)))]
    max_len: Option<u32>,
    /// Add an argument of any text of up to N bytes. It may be repeated
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1 << 17))]
    symbolic_arg: Vec<u32>,
    /// Follow this input or .ktest file, without forking
    #[arg(long, value_name = "FILE")]
    witness: Option<PathBuf>,
    /// Explore from where the witness first comes to this
    #[arg(long, value_name = "FUNCTION|FILE:LINE", requires = "witness")]
    release: Option<String>,
    /// Start at this function, with any arguments and variables. --time is then 10s by default
    #[arg(long, value_name = "FUNCTION")]
    entry: Option<String>,
    /// A TOML file of preconditions, lengths of buffers and bounds, for --entry
    #[arg(long, value_name = "FILE", requires = "entry")]
    rules: Option<PathBuf>,
    /// The order in which states run
    #[arg(long, default_value = "mixed", value_parser = strategies())]
    search: Strategy,
    /// Print each path's branches, condition and result, and an example
    #[arg(long)]
    show_paths: bool,
    /// As --show-paths, and count each path's inputs
    #[arg(long)]
    count: bool,
    /// Stop at the first bug
    #[arg(long)]
    stop_on_crash: bool,
    /// Leave out the paths that fork more often
    #[arg(long, value_name = "N")]
    max_depth: Option<u32>,
    /// The most time for one query [default: all that --time leaves, or else 60s]
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    solver_time: Option<Duration>,
    /// The cap on resident memory. Near it, states go to disk
    #[arg(long, value_name = "SIZE", value_parser = units::size, default_value = "2G")]
    memory: u64,
    /// Be one rank of an exploration that mpirun or srun starts on many cores or machines
    #[arg(long, conflicts_with = "entry")]
    mpi: bool,
    #[command(flatten)]
    time: flags::Time,
    #[command(flatten)]
    jobs: flags::Jobs,
    #[command(flatten)]
    seed: flags::Seed,
    #[command(flatten)]
    techniques: flags::Techniques,
    #[command(flatten)]
    json: flags::Json,
    #[command(flatten)]
    threads: threads::Flags,
    #[command(flatten)]
    compiler: CompilerFlags,
    /// The program's arguments. `@@` stands for the input's path
    #[arg(last = true, value_name = "ARGS")]
    words: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For source files")]
struct CompilerFlags {
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    macros: Vec<String>,
    /// Look for headers here too
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<String>,
    /// Any of clang's -f flags, such as -fsanitize=undefined
    #[arg(short = 'f', value_name = "FLAG")]
    features: Vec<String>,
    /// Other flags for clang, separated by spaces
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Vec<String>,
}

impl CompilerFlags {
    fn all(&self) -> Vec<OsString> {
        let lettered = [('D', &self.macros), ('I', &self.includes), ('f', &self.features)];
        let lettered = lettered
            .into_iter()
            .flat_map(|(letter, values)| values.iter().map(move |value| format!("-{letter}{value}").into()));
        lettered.chain(self.cflags.iter().flat_map(|flags| flags.split_whitespace()).map(OsString::from)).collect()
    }
}

fn strategies() -> impl TypedValueParser<Value = Strategy> {
    let named =
        |name: String| Strategy::ALL.into_iter().find(|strategy| strategy.name() == name).unwrap_or(Strategy::Mixed);
    PossibleValuesParser::new(Strategy::ALL.map(Strategy::name)).map(named)
}

/// What an outcome does not say itself.
struct Context {
    abort_is_bug: bool,
    entry: Option<entry::Start>,
}

struct Watcher {
    native: Native,
    entry: Option<entry::Start>,
    deadline: Option<Instant>,
    next_line: Instant,
}

impl Observer for Watcher {
    fn confirm(&mut self, found: &Found, test: &Path) -> Option<String> {
        match &self.entry {
            Some(entry) => entry.confirm(&found.bug, test, self.deadline),
            None => threads::confirm(&mut self.native, &found.bug, test, self.deadline),
        }
    }

    fn accompany(&mut self, example: &Example, test: &Path) -> std::io::Result<()> {
        self.entry.as_ref().map_or(Ok(()), |entry| entry.write_graph(example, test))
    }

    fn progress(&mut self, progress: &Progress) {
        if Instant::now() >= self.next_line {
            self.next_line = Instant::now() + PROGRESS_INTERVAL;
            text::print_progress(progress);
        }
    }
}

pub fn run(mut arguments: Arguments) -> anyhow::Result<Status> {
    // As for the other commands, the program may follow the dashes.
    if arguments.files.is_empty() {
        arguments.files.push(arguments.words.remove(0).into());
    }
    if arguments.mpi {
        return ranks::run(|job, port| run_as_rank(&arguments, job, port));
    }
    if arguments.entry.is_some() {
        arguments.time.time.get_or_insert(entry::DEFAULT_TIME);
    }
    let (deadline, stop) = (arguments.time.deadline(), Stop::new(arguments.time.deadline()));
    signals::stop_on_signals(&stop)?;
    let campaign =
        arguments.out.as_deref().filter(|_| arguments.entry.is_some()).and_then(upgrade::Campaign::in_folder);
    let share = campaign.as_ref().and(arguments.time.time).map(upgrade::time_to_explore);
    let mut settings = arguments.settings(stop.part(share))?;
    let (mut outcome, mut context) = match arguments.load(&mut settings, deadline) {
        Ok((code, mut watcher)) => {
            let outcome = unmaze_explore::explore(&code, &settings, &mut watcher)?;
            (outcome, Context { abort_is_bug: code.abort_is_bug, entry: watcher.entry })
        }
        Err(_) if stop.is_raised() => {
            let cut = Cut::general(Reason::Time, "the program was not loaded in time");
            (Outcome::of_nothing(cut), Context { abort_is_bug: true, entry: None })
        }
        Err(error) => return Err(error),
    };
    if let Some(entry) = &mut context.entry {
        entry.rank(&mut outcome.tally.bugs);
        entry.upgrades = campaign.map(|campaign| campaign.upgrade(&outcome.tally.bugs, &stop)).unwrap_or_default();
    }
    conclude(&arguments, &outcome, &settings, &context)
}

fn run_as_rank(arguments: &Arguments, job: &ranks::Job, port: unmaze_mpi::Port) -> anyhow::Result<Status> {
    let (deadline, stop) = (arguments.time.deadline(), Stop::new(arguments.time.deadline()));
    signals::stop_on_signals(&stop)?;
    let loaded = terminal::quietly_if(!job.is_root(), || {
        let mut settings = arguments.settings(stop)?;
        Ok((arguments.load(&mut settings, deadline)?, settings))
    });
    let (((code, mut watcher), mut settings), share) = job.agree(loaded, |((code, _), settings)| {
        Ok(ranks::Terms { program: unmaze_explore::identity(code, settings), ..Default::default() })
    })?;
    settings.jobs = job.take_cores(&share, (!arguments.jobs.is_default()).then_some(settings.jobs));
    let (rank, ranks) = job.place();
    let membership = unmaze_explore::Membership { rank, ranks, transport: Box::new(port) };
    if !job.is_root() {
        settings.solver.seed ^= u64::from(rank.0) << 32;
        unmaze_explore::assist(&code, &settings, membership)?;
        job.leave_together();
        return Ok(Status::Clean);
    }
    job.leave_together();
    let outcome = unmaze_explore::explore_in(&code, &settings, &mut watcher, Some(membership))?;
    conclude(arguments, &outcome, &settings, &Context { abort_is_bug: code.abort_is_bug, entry: None })
}

fn conclude(
    arguments: &Arguments,
    outcome: &Outcome,
    settings: &Settings,
    context: &Context,
) -> anyhow::Result<Status> {
    if arguments.json.json {
        terminal::print_json(&json::describe(outcome, settings, context))?;
    } else {
        text::print(outcome, settings, context);
    }
    Ok(match outcome.verdict() {
        Verdict::Safe => Status::Clean,
        Verdict::Unsafe => Status::Finding,
        Verdict::Unknown => Status::Undecided,
    })
}

fn release(text: &str) -> Release {
    match text.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?))) {
        Some((file, line)) => Release::Line(file.into(), line),
        None => Release::Function(text.into()),
    }
}

fn read_witness(path: &Path) -> anyhow::Result<Example> {
    let failure = || format!("cannot read the witness {}", path.display());
    if fs::metadata(path).with_context(failure)?.len() > MAX_LENGTH.into() {
        bail!("the witness {} is over the limit of {} MiB", path.display(), MAX_LENGTH >> 20);
    }
    Ok(unmaze_explore::example_from(fs::read(path).with_context(failure)?))
}

impl Arguments {
    fn load(&self, settings: &mut Settings, deadline: Option<Instant>) -> anyhow::Result<(Code, Watcher)> {
        let subject = Subject::of(&self.files, self.compiler.all())?;
        let whole = if self.entry.is_some() { subject.clone().with_all_functions() } else { subject.clone() };
        let (fresh, digest) = whole.load(&unmaze_executor::is_builtin, deadline)?;
        let (program, mut module) = Program::choose(self.out.as_deref(), digest, fresh);
        settings.program = program;
        let mut entry = None;
        if let Some(function) = &self.entry {
            let (rules, types) =
                (entry::read_rules(self.rules.as_deref(), self.max_len)?, whole.debug_build(deadline)?);
            let start = entry.insert(entry::Start::new(
                subject.clone(),
                &mut module,
                &types,
                function,
                (&rules, self.rules.as_deref()),
            )?);
            settings.options.witness = self.witness.as_deref().map(|path| start.read_witness(path)).transpose()?;
        }
        let code = Code::new(
            entry.as_ref().map(|start| start.plan.entry.clone()),
            module,
            self.release.as_deref().map(release).as_ref(),
        )?;
        Ok((code, Watcher { native: subject.native(), entry, deadline, next_line: Instant::now() + PROGRESS_INTERVAL }))
    }

    fn solver(&self, stop: &Stop) -> anyhow::Result<Config> {
        let stages = Stage::ALL.iter().copied().filter(|stage| stage.is_optional());
        self.techniques.check(&std::iter::once(MERGE).chain(stages.clone().map(Stage::name)).collect::<Vec<_>>())?;
        let disabled = stages.filter(|stage| !self.techniques.is_on(stage.name(), stage.is_on_by_default())).collect();
        let stop = stop.clone();
        let config = Config {
            disabled,
            seed: self.seed.value(),
            should_stop: Some(Arc::new(move || stop.is_raised())),
            ..Config::default()
        };
        if config.smt_solvers.is_empty() {
            warning!("no SMT solver was found, so hard branches will stay unknown; install z3");
        }
        Ok(config)
    }

    fn settings(&self, stop: Stop) -> anyhow::Result<Settings> {
        let tests = match (self.tests.as_deref(), &self.out) {
            (Some("all"), _) => Tests::All,
            (Some("new"), _) | (None, Some(_)) => Tests::New,
            _ => Tests::None,
        };
        ensure!(self.memory >= 32 << 20, "--memory must be at least 32M");
        let witness = self.witness.as_deref().map(read_witness).transpose()?;
        let command = std::iter::once(self.files[0].as_os_str()).chain(self.words.iter().map(OsString::as_os_str));
        let options = Options {
            arguments: command.map(|word| word.as_bytes().into()).collect(),
            symbolic_arguments: self.symbolic_arg.clone(),
            max_length: self.max_len.unwrap_or(if witness.is_some() { 0 } else { DEFAULT_MAX_LENGTH }),
            is_concrete: witness.is_some() && self.release.is_none(),
            witness,
            keeps_story: self.show_paths || self.count,
            merges: self.techniques.is_on(MERGE, false),
            threads: self.threads.options(),
        };
        Ok(Settings {
            options,
            out: self.out.clone(),
            program: Program::default(),
            strategy: self.search,
            jobs: self.jobs.count(),
            solver: self.solver(&stop)?,
            tests,
            counts: self.count,
            max_depth: self.max_depth,
            solver_time: self.solver_time.or(self.time.time).unwrap_or(DEFAULT_SOLVER_TIME),
            memory: self.memory,
            stops_at_bug: self.stop_on_crash,
            stop,
        })
    }
}

/// The kinds of fault that every path is checked for.
fn checked(abort_is_bug: bool) -> Vec<&'static str> {
    let kinds = unmaze_executor::KINDS.into_iter();
    kinds.filter(|&kind| abort_is_bug || kind != "abort").collect()
}

/// Each reason, with the number of paths that it holds for.
fn reasons(outcome: &Outcome) -> impl Iterator<Item = String> {
    outcome
        .incomplete
        .iter()
        .map(|(cut, &count)| if count == 1 { cut.to_string() } else { format!("{cut} ({count} times)") })
}
