//! `unmaze triage`: groups any fuzzer's crashes, and writes a report and a small input for each group.

use crate::{
    Status, flags,
    terminal::{self, safe, safe_lines},
};
use anyhow::{Context, ensure};
use std::{
    env, fs,
    path::{Path, PathBuf},
};
use unmaze_campaign::{DEFAULT_TIMEOUT, builds::NO_LEAK_CHECK};
use unmaze_case::{Case, Reproducer};
use unmaze_minimize::{Examiner, Folders, Group, check_is_no_campaign, list_inputs, sort_into_groups, write_whole};
use unmaze_program::Binary;
use unmaze_report::{DirectRun, TriageGroup, TriageReport, counted, replay_command};
use unmaze_runner::{Limits, Stop, Target};
use unmaze_store::{Finding, Session};

/// Group any fuzzer's crashes, rank the groups, and write a report and a small input for each
#[derive(clap::Args)]
#[command(mut_arg("timeout", |timeout| timeout.help("The time limit of one execution [default: 2s]")))]
#[command(override_usage = "unmaze triage [OPTIONS] DIR... -- PROG [ARGS]")]
pub struct Arguments {
    /// Files, folders of them, or the output folder of unmaze or AFL++ for its crashes and hangs
    #[arg(value_name = "DIR", required = true)]
    inputs: Vec<PathBuf>,
    /// The folder for the reports and the small inputs
    #[arg(short, value_name = "OUT", default_value = "unmaze-triage")]
    out: PathBuf,
    #[command(flatten)]
    fail_on: flags::FailOn,
    #[command(flatten)]
    limits: flags::ExecutionLimits,
    #[command(flatten)]
    time: flags::Time,
    #[command(flatten)]
    jobs: flags::Jobs,
    #[command(flatten)]
    json: flags::Json,
    // Scripts give it to every command. No choice here is random.
    #[arg(long, hide = true)]
    seed: Option<u64>,
    #[command(flatten)]
    target: flags::TargetCommand,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let (stop, target, out) = (Stop::new(arguments.time.deadline()), arguments.target.target()?, &arguments.out);
    let limits = Limits { isolate: true, ..arguments.limits.of(&target, 2 * DEFAULT_TIMEOUT) };
    crate::signals::stop_on_signals(&stop)?;
    let examiner = Examiner::new(target.clone(), limits, arguments.jobs.count(), stop)?;
    let mut files = list_inputs(&arguments.inputs, Folders::Findings)?;
    files.warnings.iter().for_each(|warning| warning!("{}", safe(warning)));
    check_is_no_campaign(out)?;
    let own = fs::create_dir_all(out).and_then(|()| out.canonicalize());
    let own = own.with_context(|| format!("cannot write to {}", out.display()))?;
    let is_own = |path: &Path| path.canonicalize().is_ok_and(|path| path.starts_with(&own));
    ensure!(
        !arguments.inputs.iter().any(|it| is_own(it)),
        "{} holds the inputs; give -o another folder",
        out.display()
    );
    // An earlier triage may have written into the folder of crashes.
    files.found.retain(|(path, _)| !is_own(path));
    if files.found.is_empty() {
        warning!("there is no file to triage");
    }

    note!("running {}", counted(files.found.len() as u64, "input"));
    let mut triage = sort_into_groups(&examiner, &files.found)?;
    if triage.has_failed_leak_check {
        warning!("{NO_LEAK_CHECK}");
    }
    triage.unreadable.iter().for_each(|(path, cause)| warning!("cannot read {}: {cause}", safe(&text_of(path))));
    let count = triage.groups.len();
    for (index, group) in triage.groups.iter_mut().enumerate() {
        note!("minimising {} of {count}: {}", index + 1, safe(&unmaze_report::headline(&group.finding)));
        group.shrink(&examiner, count - index)?;
    }

    let fails = triage.groups.iter().any(|group| arguments.fail_on.counts(&group.finding));
    let session = Session {
        command: arguments.target.words.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
        timeout_millis: limits.timeout.as_millis() as u64,
        memory_bytes: limits.memory,
        confined: target.is_confined(),
        ..Session::default()
    };
    let report = TriageReport {
        format: TriageReport::FORMAT,
        version: TriageReport::VERSION,
        inputs: files.found.len() + files.unreadable.len(),
        groups: triage
            .groups
            .into_iter()
            .map(|group| write_input(group, out, &session, &target))
            .collect::<Result<_, _>>()?,
        passed: triage.passed.iter().map(|(path, _)| text_of(path)).collect(),
        unreadable: triage.unreadable.iter().chain(&files.unreadable).map(|(path, _)| text_of(path)).collect(),
        not_run: triage.not_run,
        root: text_of(&env::current_dir().unwrap_or_default()),
        command: session.command,
    };
    write_reports(&report, out)?;
    if arguments.json.json {
        terminal::print_json(&report)?;
    } else {
        say!("{}{}; see {}", safe_lines(&report.table()), report.sentence(), safe(&text_of(&out.join("triage.md"))));
    }
    if report.groups.is_empty() && !report.passed.is_empty() {
        warning!("no input fails; check the program's arguments, and that it has the sanitizer that found them");
    }
    if report.not_run > 0 {
        warning!("stopped with {} not yet run", counted(report.not_run as u64, "input"));
    }
    match fails {
        true => Ok(Status::Finding),
        false => Ok(if report.not_run + report.unreadable.len() > 0 { Status::Failed } else { Status::Clean }),
    }
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn write_input(group: Group, out: &Path, session: &Session, target: &Target) -> anyhow::Result<TriageGroup> {
    let path = out.join(&group.finding.id).join("input");
    unmaze_minimize::write_reproducer(&path, &group.reproducer)?;
    let finding = Finding { input: text_of(&path), ..group.finding };
    let (replay, inputs) = (replay_command(&finding, session), group.inputs.iter().map(|it| text_of(it)).collect());
    let (original, minimal) = (text_of(&group.original), group.is_minimal);
    let direct = direct_run(&group.reproducer, session, target);
    Ok(TriageGroup { original, minimal, direct, ..TriageGroup::new(finding, group.reproducer, replay, inputs) })
}

fn direct_run(Reproducer { earlier, case }: &Reproducer, session: &Session, target: &Target) -> DirectRun {
    if earlier.len() > DirectRun::MOST_EARLIER_INPUTS {
        return DirectRun::default();
    }
    let earlier: Vec<PathBuf> = (1..=earlier.len()).map(|number| format!("earlier-{number}").into()).collect();
    let (input, (is_harness, _)) = (target.input_name(), Binary::open(target.program()).driver_and_leak_sanitizer());
    let arguments = target.arguments_alone(&earlier, input.as_ref(), &case.invocation, is_harness);
    DirectRun {
        files: earlier.iter().map(|path| text_of(path)).chain([input]).collect(),
        words: session.command.iter().take(1).cloned().chain(arguments.iter().map(|it| text_of(it.as_ref()))).collect(),
        reads_standard_input: !is_harness && !target.takes_path(),
    }
}

fn write_reports(report: &TriageReport, out: &Path) -> anyhow::Result<()> {
    let write = |path: PathBuf, text: String| write_whole(&path, &Case { bytes: text.into(), ..Case::default() });
    report
        .groups
        .iter()
        .try_for_each(|group| write(out.join(&group.id).join("report.md"), report.bug_report(group, 1)))?;
    write(out.join("triage.md"), report.markdown())?;
    Ok(write(out.join("triage.json"), serde_json::to_string_pretty(report)? + "\n")?)
}
