//! `unmaze bench`: conducts an experiment, or checks the folder of one.

use crate::{
    Status, flags,
    terminal::{self, safe, safe_lines},
    units,
};
use anyhow::{Context, bail, ensure};
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};
use unmaze_campaign::Profile;
use unmaze_evidence::{Ablation, ExperimentFile, Host, Selection, Technique};
use unmaze_runner::Stop;
use unmaze_toolchain::{Cache, Language};

/// Compare fuzzers, or settings of unmaze, in an experiment. Run it again on the same OUT to resume
#[derive(clap::Args)]
#[command(
    override_usage = "unmaze bench [OPTIONS] EXPERIMENT.toml -o OUT\n       unmaze bench --verify OUT\n       unmaze bench --policy POLICY OUT"
)]
#[command(mut_arg("jobs", |jobs| jobs.help("Runs at once, each on cores of its own [default: as many as fit]")))]
pub struct Arguments {
    /// The file that describes the experiment
    #[arg(value_name = "EXPERIMENT.toml")]
    experiment: Option<PathBuf>,
    /// The folder that keeps the manifest, the raw data and the tables
    #[arg(short, value_name = "OUT")]
    out: Option<PathBuf>,
    /// Only these targets, or groups of targets
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    targets: Vec<String>,
    /// Only these arms. The first is compared with each other one
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    arms: Vec<String>,
    /// Compare unmaze with an arm for each technique, or for each that is named, which switches it the other way
    #[arg(long, value_name = "NAME,..", num_args = 0..=1, default_missing_value = "")]
    ablate: Option<String>,
    /// The time of each run, in place of the file's
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    time: Option<Duration>,
    /// The runs of each arm on each target, in place of the file's
    #[arg(long, value_name = "N")]
    trials: Option<u32>,
    /// How often a run's coverage is taken, in place of the file's
    #[arg(long, value_name = "N")]
    samples: Option<usize>,
    /// The seed of the runs' order and of their seeds, in place of the file's
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Start no run that would end later than this from now. The same command makes the rest
    #[arg(long, value_name = "DURATION", value_parser = units::duration)]
    budget: Option<Duration>,
    #[command(flatten)]
    jobs: flags::Jobs,
    /// Make the builds and check the experiment, but run nothing
    #[arg(long)]
    build_only: bool,
    /// Check OUT against its seal, and make every table again from the raw data
    #[arg(long, conflicts_with = "build_only")]
    verify: bool,
    /// Judge another way to choose techniques by the decisions of the campaign in OUT: logged, uniform, greedy, a
    /// prior's file, or factors on the logged chances, as in concolic=2,trim=0
    #[arg(long, value_name = "POLICY", conflicts_with_all = ["verify", "build_only", "ablate"])]
    policy: Option<String>,
    #[command(flatten)]
    json: flags::Json,
    /// How an experiment calls us, to stand between itself and a fuzzer
    #[arg(long, hide = true, num_args = 1.., allow_hyphen_values = true)]
    keep: Vec<OsString>,
}

pub fn run(mut arguments: Arguments) -> anyhow::Result<Status> {
    if !arguments.keep.is_empty() {
        say!("{}", unmaze_evidence::keep(&arguments.keep)?);
        return Ok(Status::Clean);
    }
    if let Some(policy) = &arguments.policy {
        let out =
            arguments.experiment.xor(arguments.out).context("name one campaign: unmaze bench --policy POLICY OUT")?;
        return super::policy::run(policy, &out, arguments.json.json);
    }
    // In `--ablate EXPERIMENT.toml`, the file is no list of techniques.
    if let (None, Some(word)) = (&arguments.experiment, &mut arguments.ablate)
        && word.contains(['.', '/'])
    {
        arguments.experiment = Some(std::mem::take(word).into());
    }
    let read = |path: &PathBuf| ExperimentFile::read(path, units::duration);
    match (&arguments.experiment, &arguments.out) {
        (Some(out), None) if arguments.verify => verify(out, None, arguments.json.json),
        (file, Some(out)) if arguments.verify => verify(out, file.as_ref().map(read).transpose()?, arguments.json.json),
        (None, _) if arguments.verify => bail!("name the folder to check: unmaze bench --verify OUT"),
        (None, _) => bail!("name the experiment: unmaze bench EXPERIMENT.toml -o OUT"),
        (Some(_), None) if !arguments.build_only => bail!("-o OUT is missing"),
        (Some(file), _) => conduct(read(file)?, &arguments),
    }
}

fn conduct(mut file: ExperimentFile, arguments: &Arguments) -> anyhow::Result<Status> {
    let unmaze = std::env::current_exe().context("cannot find unmaze's own executable")?;
    let selection = Selection {
        targets: arguments.targets.clone(),
        arms: arguments.arms.clone(),
        time: arguments.time,
        trials: arguments.trials,
        samples: arguments.samples,
        seed: arguments.seed,
        ablation: arguments.ablate.as_deref().map(|chosen| Ablation {
            known: techniques,
            chosen: chosen.split_terminator(',').map(String::from).collect(),
        }),
    };
    selection.apply(&mut file.experiment)?;
    let stop = Stop::default();
    crate::signals::stop_on_signals(&stop)?;
    // What `unmaze cc` gives to clang has the digest of the plugin and the runtime in its paths. Without clang there
    // is nothing to tell apart, since no such build can succeed.
    let compilation = unmaze_toolchain::clang_command(Language::C, &["-fsanitize=fuzzer".into(), "any.c".into()]);
    let host = Host {
        unmaze,
        keeper_arguments: &["bench", "--keep"],
        compiler_identity: format!("{:?}", compilation.ok()),
        build_cache: Cache::open()?.folder().with_file_name("builds"),
        jobs: arguments.jobs.count(),
        deadline: arguments.budget.map(|budget| Instant::now() + budget),
        is_stopped: &|| stop.is_raised(),
        tell: &|line| note!("{}", safe(line)),
    };
    let Some(out) = arguments.out.as_ref().filter(|_| !arguments.build_only) else {
        unmaze_evidence::build_all(&file, &host)?;
        note!("the builds are in {}", safe(&host.build_cache.to_string_lossy()));
        if arguments.json.json {
            terminal::print_json(&serde_json::json!({ "builds": host.build_cache.to_string_lossy() }))?;
        }
        return Ok(Status::Clean);
    };
    let summary = unmaze_evidence::conduct(&file, out, &host)?;
    if arguments.json.json {
        terminal::print_json(&summary)?;
    } else {
        say!("{}", safe_lines(summary.markdown().trim_end()));
    }
    if !summary.is_complete() {
        note!("the experiment is not finished; the same command resumes it");
    }
    Ok(if summary.has_failed_runs() { Status::Finding } else { Status::Clean })
}

/// Those that the arms' executable lists under a profile, but for the ones that the profile forbids.
fn techniques(profile: Option<&str>) -> anyhow::Result<Vec<Technique>> {
    let name = profile.unwrap_or(Profile::ALL[0].name);
    let profile =
        Profile::ALL.iter().find(|it| it.name == name).with_context(|| format!("there is no profile `{name}`"))?;
    let listed =
        Command::new(std::env::current_exe()?).args(["fuzz", "--techniques", "--json", "--profile", name]).output()?;
    ensure!(listed.status.success(), "cannot list the techniques");
    let listed: serde_json::Map<_, _> = serde_json::from_slice(&listed.stdout)?;
    let known = listed.into_iter().map(|(name, about)| Technique { name, is_on_by_default: about["default"] == true });
    Ok(known.filter(|technique| !profile.forbids(&technique.name)).collect())
}

fn verify(out: &Path, file: Option<ExperimentFile>, as_json: bool) -> anyhow::Result<Status> {
    let found = unmaze_evidence::verify(out, file.as_ref())?;
    match (&found.seal, &found.changes[..]) {
        _ if as_json => terminal::print_json(&found)?,
        (Some(seal), []) => say!("unchanged: {} runs and {} tables\nSeal: {seal}", found.runs, found.tables),
        (_, changes) => changes.iter().for_each(|change| say!("{}", safe(change))),
    }
    Ok(if found.changes.is_empty() { Status::Clean } else { Status::Finding })
}
