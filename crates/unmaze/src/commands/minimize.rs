//! `unmaze minimize`: the same coverage in fewer files, or the same finding in fewer bytes.

use crate::{
    Status, flags,
    terminal::{self, safe},
};
use anyhow::{Context, bail, ensure};
use serde_json::json;
use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};
use unmaze_campaign::DEFAULT_TIMEOUT;
use unmaze_case::Reproducer;
use unmaze_minimize::{
    Examiner, Shrinking, Shrunk, check_is_no_campaign, reduce_corpus, shrink_finding, write_reproducer,
};
use unmaze_report::counted;
use unmaze_runner::{Limits, MAX_INPUT_BYTES, Stop};

/// Of the warnings about single files, this many are shown.
const SHOWN_WARNINGS: usize = 20;

/// Keep a corpus's coverage in fewer files, or a crash in fewer bytes
#[derive(clap::Args)]
#[command(mut_arg("timeout", |timeout| timeout.help("The time limit of one execution [default: 2s]")))]
#[command(override_usage = "unmaze minimize [OPTIONS] -i IN -o OUT -- PROG [ARGS]")]
pub struct Arguments {
    /// One file that fails; or a folder of inputs or a campaign, which may be repeated
    #[arg(short = 'i', value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The file to write; or the folder, whose own files stay and count
    #[arg(short, value_name = "OUT")]
    out: PathBuf,
    #[command(flatten)]
    time: flags::Time,
    #[command(flatten)]
    jobs: flags::Jobs,
    #[command(flatten)]
    limits: flags::ExecutionLimits,
    /// Give each input of a harness's corpus a process of its own
    #[arg(long)]
    isolate: bool,
    #[command(flatten)]
    json: flags::Json,
    // Scripts give it to every command. No choice here is random.
    #[arg(long, hide = true)]
    seed: Option<u64>,
    #[command(flatten)]
    target: flags::TargetCommand,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let target = arguments.target.target()?;
    // What a campaign takes for a hang, and nothing that it has admitted.
    let limits = Limits { isolate: arguments.isolate, ..arguments.limits.of(&target, 2 * DEFAULT_TIMEOUT) };
    let stop = Stop::new(arguments.time.deadline());
    crate::signals::stop_on_signals(&stop)?;
    let examiner = Examiner::new(target, limits, arguments.jobs.count(), stop)?;
    match &arguments.inputs[..] {
        [input] if input.is_file() => finding(&examiner, input, &arguments),
        _ => corpus(&examiner, &arguments),
    }
    .map(|()| Status::Clean)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|facts| (facts.dev(), facts.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

fn finding(examiner: &Examiner, input: &Path, arguments: &Arguments) -> anyhow::Result<()> {
    let is_folder = arguments.out.is_dir() || arguments.out.as_os_str().as_encoded_bytes().ends_with(b"/");
    let out = if is_folder { arguments.out.join(input.file_name().unwrap_or_default()) } else { arguments.out.clone() };
    ensure!(!is_same_file(input, &out), "{} is the input itself; give -o another name", out.display());
    check_is_no_campaign(&out)?;
    let case = Reproducer::read(input, MAX_INPUT_BYTES).with_context(|| format!("cannot read {}", input.display()))?;
    let before = case.case.bytes.len();
    examiner.confine_for([input]);
    let Shrunk { reproducer, finding, executions, is_complete } = match shrink_finding(examiner, case, Shrinking::All) {
        Err(error) if error.is_stop() => {
            bail!("stopped before {} had run once; give it more --time", input.display())
        }
        shrunk => shrunk?.or_else(|run| {
            bail!(
                "{} does not fail: the program {}; to minimise a corpus, give -i a folder",
                input.display(),
                run.outcome
            )
        })?,
    };
    write_reproducer(&out, &reproducer)?;
    let case = reproducer.case;
    if !is_complete {
        warning!("stopped early; minimising the result may make it smaller still");
    }
    if arguments.json.json {
        return terminal::print_json(&json!({
            "output": out.to_string_lossy(), "bytes_before": before, "bytes": case.bytes.len(), "executions": executions,
            "earlier_inputs": reproducer.earlier.len(), "complete": is_complete, "finding": super::replay::described(finding),
        }));
    }
    say!("{}: {}", finding.kind, safe(&unmaze_report::headline(&finding)));
    let (after, before) = (counted(case.bytes.len() as u64, "byte"), counted(before as u64, "byte"));
    say!("{}: {after}, from {before}, after {}", safe(&out.to_string_lossy()), counted(executions, "run"));
    Ok(())
}

fn corpus(examiner: &Examiner, Arguments { inputs, out, json, .. }: &Arguments) -> anyhow::Result<()> {
    // Another -i beside it is a way to add to a corpus.
    ensure!(
        !inputs.iter().all(|input| is_same_file(input, out)),
        "{} is both -i and -o, but no file is ever deleted; give -o a new folder",
        out.display()
    );
    let done = reduce_corpus(examiner, inputs, out)?;
    let failed =
        done.failed.iter().map(|(path, outcome)| format!("left out {}: the program {outcome}", path.display()));
    done.warnings.iter().cloned().chain(failed).take(SHOWN_WARNINGS).for_each(|warning| warning!("{}", safe(&warning)));
    if let more @ 1.. = (done.warnings.len() + done.failed.len()).saturating_sub(SHOWN_WARNINGS) {
        warning!("and {more} more");
    }
    if json.json {
        let describe = |(path, outcome): &(PathBuf, unmaze_runner::Outcome)| json!({ "input": path.to_string_lossy(), "outcome": outcome.to_string() });
        terminal::print_json(&json!({
            "inputs": done.inputs, "existing": done.existing, "added": done.added.len(), "added_bytes": done.added_bytes,
            "edges": done.edges, "features": done.features, "failed": done.failed.iter().map(describe).collect::<Vec<_>>(),
            "not_run": done.not_run,
        }))?;
    } else {
        let had = if done.existing > 0 { format!(" to its {}", done.existing) } else { String::new() };
        say!(
            "{}: added {} of {} ({}){had}; it covers {}",
            safe(&out.to_string_lossy()),
            done.added.len(),
            counted(done.inputs as u64, "input"),
            counted(done.added_bytes, "byte"),
            counted(done.edges as u64, "edge"),
        );
    }
    let left = done.not_run;
    ensure!(left == 0, "stopped with {left} inputs not yet run, so some coverage may be missing; give it more --time");
    Ok(())
}
