//! `unmaze fuzz`: runs a campaign, and prints its progress and findings.

use super::harnesses::Suite;
use crate::{
    Status, companions::Companions, flags, gate::Gate, live::Live, planning, ranks, snapshots, terminal, units,
};
use anyhow::{Context, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser};
use std::{
    path::{Path, PathBuf},
    time::Duration,
};
use unmaze_campaign::{
    Config, DEFAULT_MAX_LENGTH, DEFAULT_TIMEOUT, MAX_LENGTH, Profile, Scheduling, Technique, Varied,
};
use unmaze_concolic::{Switch, Switches};
use unmaze_engine::{Spec, SpecError};
use unmaze_runner::{Limits, Stop, Target};

/// Search for inputs that reach new code, and for bugs. Run it again on the same OUT to resume
#[derive(clap::Args)]
#[command(mut_arg("words", |words| words.required(false).required_unless_present_any(["list", "harnesses"])))]
#[command(group(clap::ArgGroup::new("targets").multiple(true)))]
#[command(override_usage = "unmaze fuzz [OPTIONS] [-i SEEDS] -o OUT -- PROG [ARGS]\n       \
                            unmaze fuzz [OPTIONS] [-i SEEDS] -o OUT --time DURATION --harnesses PATH...")]
pub struct Arguments {
    /// A file or a folder of inputs to start from; may be repeated
    #[arg(short = 'i', value_name = "SEEDS")]
    seeds: Vec<PathBuf>,
    /// The folder that keeps the campaign
    #[arg(short, value_name = "OUT", required_unless_present = "list")]
    out: Option<PathBuf>,
    /// Tokens: FILE, FILE@LEVEL, or a folder; may be repeated
    #[arg(short = 'x', value_name = "DICT")]
    dictionaries: Vec<PathBuf>,
    /// A grammar of the inputs to start from, written as `unmaze grammar` prints one
    #[arg(long, value_name = "FILE")]
    grammar: Option<PathBuf>,
    /// A judge of the learned grammar: a tree-sitter grammar's library, or a command that accepts an input with status 0
    #[arg(long, value_name = "LIBRARY|COMMAND")]
    parser: Option<std::ffi::OsString>,
    /// In place of PROG: harnesses, or folders of them, that share --time by what they find. Each has OUT/NAME
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "words")]
    harnesses: Vec<PathBuf>,
    #[command(flatten)]
    time: flags::Time,
    /// Stop after about N executions; --jobs 1 and --seed repeat it
    #[arg(long, value_name = "N")]
    runs: Option<u64>,
    /// Stop at the first new finding that --fail-on counts
    #[arg(long)]
    stop_on_crash: bool,
    /// Aim at a line or a function; may be repeated
    #[arg(long, value_name = "FILE:LINE|FUNCTION", group = "targets")]
    reach: Vec<String>,
    /// Aim at the lines that a unified diff changes
    #[arg(long, value_name = "PATCH", group = "targets")]
    reach_diff: Vec<PathBuf>,
    /// Stop once every target has been reached
    #[arg(long, requires = "targets")]
    stop_on_reach: bool,
    /// Run each admitted input on this build too, which may have another sanitizer; may be repeated
    #[arg(long, value_name = "PROG")]
    also: Vec<PathBuf>,
    /// Exchange inputs with other fuzzers under OUT, such as AFL++
    #[arg(long, conflicts_with = "harnesses")]
    sync: bool,
    /// Share the cores with afl, libfuzzer, honggfuzz, another fuzzer or a one-path command; may be repeated
    #[arg(long, value_name = "KIND[=COMMAND]", value_parser = engine, conflicts_with_all = ["harnesses", "confine", "vary"])]
    engine: Vec<Spec>,
    #[command(flatten)]
    fail_on: flags::FailOn,
    #[command(flatten)]
    gate: Gate,
    #[command(flatten)]
    jobs: flags::Jobs,
    #[command(flatten)]
    seed: flags::Seed,
    /// The time limit of one execution [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    timeout: Option<Duration>,
    /// The limit on one execution's resident memory [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    memory: Option<u64>,
    /// The most room that a campaign takes. It drops what can be made again, and then ends
    #[arg(long, value_name = "SIZE", value_parser = units::size, default_value = "10G")]
    max_disk: u64,
    /// The most bytes of an input [default: 1M]
    #[arg(long, value_name = "N", value_parser = units::size)]
    max_len: Option<u64>,
    /// Give each input a process of its own
    #[arg(long)]
    isolate: bool,
    /// Also vary `args`, `env` or both, with --confine implied
    #[arg(long, value_name = "WHAT,..", value_delimiter = ',', value_parser = ["args", "env"], hide_possible_values = true)]
    vary: Vec<String>,
    #[command(flatten)]
    techniques: flags::Techniques,
    /// Also write queries to this folder, as SMT-LIB: up to 10,000 files or 256 MiB
    #[arg(long, value_name = "DIR")]
    dump_queries: Option<PathBuf>,
    /// A set of techniques and budgets that go together
    #[arg(long, value_name = "NAME", default_value = Profile::ALL[0].name, value_parser = profile_names())]
    profile: String,
    /// Start from what another campaign has learned of the techniques: its OUT, or its prior.json
    #[arg(long, value_name = "FILE")]
    prior: Option<PathBuf>,
    /// Be one rank of a campaign that mpirun or srun starts
    #[arg(long, conflicts_with = "harnesses")]
    mpi: bool,
    /// Keep a copy of OUT in this folder, and resume from it if it is the newer
    #[arg(long, value_name = "DIR", conflicts_with = "harnesses")]
    snapshot: Option<PathBuf>,
    /// List the techniques, with their defaults
    #[arg(long = "techniques")]
    list: bool,
    #[command(flatten)]
    json: flags::Json,
    #[command(flatten)]
    target: flags::TargetCommand,
    #[command(flatten)]
    planning: planning::Planning,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    if arguments.list {
        list_techniques(profile(&arguments), arguments.json.json)?;
        return Ok(Status::Clean);
    }
    if arguments.mpi {
        return ranks::run(|job, port| run_as_rank(&arguments, job, port));
    }
    let plans = arguments.planning.settings(&arguments.techniques)?;
    let stop = Stop::new(arguments.time.deadline());
    crate::signals::stop_on_signals(&stop)?;
    let configure = |program: &Path| configure(&arguments, program, stop.clone());
    if !arguments.harnesses.is_empty() {
        let out = arguments.out.as_deref().context("-o OUT is missing")?;
        let suite =
            Suite { paths: &arguments.harnesses, out, runs: arguments.runs, stop: stop.clone(), configure: &configure };
        let results = suite.run()?;
        let status = results.print(arguments.json.json, &arguments.fail_on)?;
        return Ok(arguments.gate.check_edges(status, results.harnesses.values()));
    }
    let config = configure(arguments.target.program())?;
    let mut live = Live::new();
    let ended =
        snapshots::keep(arguments.snapshot.as_deref(), config, |config| planning::fuzz(config, plans, &mut live));
    drop(live);
    conclude(&arguments, &ended?)
}

fn run_as_rank(arguments: &Arguments, job: &ranks::Job, port: unmaze_mpi::Port) -> anyhow::Result<Status> {
    let stop = Stop::new(arguments.time.deadline());
    crate::signals::stop_on_signals(&stop)?;
    let config = terminal::quietly_if(!job.is_root(), || configure(arguments, arguments.target.program(), stop));
    let defaults = ranks::Defaults { jobs: arguments.jobs.is_default(), memory: arguments.memory.is_none() };
    let mut live = Live::new();
    let ended = job.fuzz(port, config, defaults, arguments.snapshot.as_deref(), &mut |event| live.show(event));
    drop(live);
    ended?.map_or(Ok(Status::Clean), |ended| conclude(arguments, &ended))
}

fn conclude(arguments: &Arguments, ended: &unmaze_store::Status) -> anyhow::Result<Status> {
    let status = super::status::print(ended, arguments.json.json, super::status::Detail::Screen, &arguments.fail_on)?;
    Ok(arguments.gate.check_edges(status, [ended]))
}

fn engine(text: &str) -> Result<Spec, SpecError> {
    text.parse().and_then(|spec: Spec| spec.check().map(|()| spec))
}

fn profile_names() -> PossibleValuesParser {
    PossibleValuesParser::new(Profile::ALL.iter().map(|profile| PossibleValue::new(profile.name).help(profile.summary)))
}

fn profile(arguments: &Arguments) -> &'static Profile {
    Profile::ALL.iter().find(|profile| profile.name == arguments.profile).unwrap_or(&Profile::ALL[0])
}

/// A flag wins over what the files beside the program ask for.
fn configure(arguments: &Arguments, program: &Path, stop: Stop) -> anyhow::Result<Config> {
    let switches = &arguments.techniques;
    switches.check(&all_techniques().iter().map(|(it, _)| it.name).collect::<Vec<_>>())?;
    let profile = profile(arguments);
    for name in switches.with.iter().filter(|name| profile.forbids(name)) {
        warning!("`{name}` stays off, since --profile {} forbids it", profile.name);
    }
    let is_on = |name, by_default| switches.is_on(name, profile.has_on(name, by_default)) && !profile.forbids(name);
    let prior = arguments.prior.as_deref().map(unmaze_campaign::read_prior).transpose()?.unwrap_or_default();
    let companions = Companions::of(&Target::new(program, &[])?);
    companions.announce();
    let options = &companions.options;
    let asked_length = options.max_length.map(|length| length.min(MAX_LENGTH as u64));
    let max_length = arguments.max_len.or(asked_length).map_or(DEFAULT_MAX_LENGTH, |length| length as usize);
    ensure!(max_length <= MAX_LENGTH, "--max-len can be at most {MAX_LENGTH}");
    let explored =
        arguments.out.as_ref().map(|out| out.join(unmaze_explore::QUEUE_FOLDER)).filter(|queue| queue.is_dir());
    let varies = |what: &str| arguments.vary.iter().any(|given| given == what);
    Ok(Config {
        program: program.into(),
        arguments: arguments.target.arguments().into(),
        also: arguments.also.clone(),
        sync: arguments.sync,
        engines: arguments.engine.clone(),
        out: arguments.out.clone().context("-o OUT is missing")?,
        seeds: with_companion(&with_companion(&arguments.seeds, &companions.seeds), &explored),
        dictionaries: with_companion(&arguments.dictionaries, &companions.dictionary),
        syntax: unmaze_campaign::Syntax { grammar: arguments.grammar.clone(), parser: arguments.parser.clone() },
        max_disk: arguments.max_disk,
        excuses: arguments.gate.excuses(&arguments.fail_on)?,
        jobs: arguments.jobs.count(),
        seed: arguments.seed.value(),
        techniques: Technique::switchable().filter(|it| is_on(it.name(), it.is_on_by_default())).collect(),
        switches: Switches::choose(|it| is_on(it.name, it.is_on_by_default)),
        scheduling: Scheduling::choose(profile, prior, |it| is_on(it.name, it.is_on_by_default))?,
        dump_queries: arguments.dump_queries.clone(),
        stop,
        runs: arguments.runs,
        stop_on_crash: arguments.stop_on_crash,
        stop_on_reach: arguments.stop_on_reach,
        reach: arguments.reach.clone(),
        reach_diffs: arguments.reach_diff.clone(),
        timeout: arguments.timeout.or(options.timeout).unwrap_or(DEFAULT_TIMEOUT),
        memory: arguments.memory.or(options.memory).unwrap_or(Limits::default().memory),
        max_length,
        isolate: arguments.isolate,
        confine: arguments.target.confine,
        varied: Varied { arguments: varies("args"), environment: varies("env") },
        inbox: Default::default(),
        sideline: Default::default(),
    })
}

/// The paths that the user gave, and one from beside the program unless it is among them.
fn with_companion(given: &[PathBuf], companion: &Option<PathBuf>) -> Vec<PathBuf> {
    let is_new = |path: &&PathBuf| given.iter().all(|other| other.canonicalize().ok() != path.canonicalize().ok());
    given.iter().chain(companion.iter().filter(is_new)).cloned().collect()
}

/// A row of `--techniques`, and the technique that it is part of.
type Listed = (Switch, Option<Technique>);

/// Each whole technique is followed by its parts.
fn all_techniques() -> Vec<Listed> {
    let listed = |it: Technique| {
        (Switch { name: it.name(), summary: it.summary(), is_on_by_default: it.is_on_by_default() }, it.part_of())
    };
    let schedulers = |whole| Scheduling::switches().filter(move |(_, part_of)| *part_of == whole);
    let with_parts = |whole: Technique| {
        let parts = Technique::switchable().filter(move |part| part.part_of() == Some(whole));
        let switches =
            Switches::all().filter(move |_| whole == Technique::Concolic).map(move |switch| (switch, Some(whole)));
        [whole].into_iter().chain(parts).map(listed).chain(switches).chain(schedulers(Some(whole)))
    };
    Technique::switchable()
        .filter(|technique| technique.part_of().is_none())
        .flat_map(with_parts)
        .chain(schedulers(None))
        .chain(planning::SWITCHES.map(|switch| (switch, None)))
        .collect()
}

fn list_techniques(profile: &Profile, as_json: bool) -> anyhow::Result<()> {
    let is_on = |it: Switch| profile.has_on(it.name, it.is_on_by_default) && !profile.forbids(it.name);
    if as_json {
        let describe = |(it, whole): Listed| {
            let part_of = whole.map(Technique::name);
            (it.name.into(), serde_json::json!({ "default": is_on(it), "part_of": part_of, "summary": it.summary }))
        };
        return terminal::print_json(&all_techniques().into_iter().map(describe).collect::<serde_json::Map<_, _>>());
    }
    for (it, whole) in all_techniques() {
        let (indent, default) = (if whole.is_some() { "  " } else { "" }, if is_on(it) { "on" } else { "off" });
        let (first, rest) = it.summary.split_at(1);
        say!("{:<22}{default:<5}{}{rest}", format!("{indent}{}", it.name), first.to_lowercase());
    }
    Ok(())
}
