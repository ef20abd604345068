//! `unmaze replay`: runs inputs again, each in a fresh process, and says how each ended.

use super::explore::replaying::{ScheduleReplayer, has_schedule};
use crate::{
    Status, flags,
    ktests::{Replayer, is_test},
    terminal::{self, safe, safe_lines},
};
use anyhow::ensure;
use serde_json::{Value, json};
use std::path::PathBuf;
use unmaze_campaign::{DEFAULT_TIMEOUT, builds::NO_LEAK_CHECK};
use unmaze_minimize::{Depth, Examined, Examiner, Folders, list_inputs};
use unmaze_report::counted;
use unmaze_runner::{Limits, Stop};
use unmaze_store::Finding;

/// Run inputs or findings again. The exit status is 1 if one crashes, leaks, hangs or takes too much memory
#[derive(clap::Args)]
#[command(mut_arg("timeout", |timeout| timeout.help("The time limit of one execution [default: 10s]")))]
pub struct Arguments {
    /// Files, folders of them, or a campaign for all its inputs and findings. A .ktest file brings its own
    /// arguments. PROG may also be source files, followed by flags for their compiler
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Run one input under GDB, which stops at the fault
    #[arg(long, conflicts_with = "json")]
    gdb: bool,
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
    let target = arguments.target.target()?;
    // An input that a campaign has admitted must not become a hang on a slower machine.
    let limits = Limits { isolate: true, ..arguments.limits.of(&target, 10 * DEFAULT_TIMEOUT) };
    if arguments.gdb {
        let files = list_inputs(&arguments.inputs, Folders::Findings)?.found;
        ensure!(files.len() == 1, "--gdb takes one input, and there are {}; name a file", files.len());
        let path = &files[0].0;
        let replayer = Replayer::new(&arguments.target, std::slice::from_ref(path), None)?;
        let (target, input) = match &replayer {
            Some(replayer) => replayer.prepare(path).map(|(target, input)| (target.into(), input))?,
            None => (arguments.target.target()?, path.clone()),
        };
        target.limit_allocations(limits.memory);
        return crate::debugger::debug(&target, &input);
    }
    let stop = Stop::new(arguments.time.deadline());
    crate::signals::stop_on_signals(&stop)?;
    let files = list_inputs(&arguments.inputs, Folders::QueueAndFindings)?;
    files.warnings.iter().for_each(|warning| warning!("{}", safe(warning)));
    let mut paths: Vec<_> = files.found.into_iter().map(|(path, _)| path).collect();
    if paths.iter().any(|path| is_test(path)) {
        // What lies beside tests in a folder describes them.
        paths.retain(|path| is_test(path) || arguments.inputs.contains(path));
    }
    if paths.is_empty() {
        warning!("there is no file to replay");
    }

    let (mut results, mut ran, mut faults) = (Vec::new(), 0, 0);
    let mut unreadable = files.unreadable;
    let total = paths.len() + unreadable.len();
    let scheduled: Vec<_> = paths.extract_if(.., |path| has_schedule(path)).collect();
    if !scheduled.is_empty() {
        let mut replayer = ScheduleReplayer::new(&arguments.target, arguments.time.deadline())?;
        for path in &scheduled {
            let name = path.to_string_lossy();
            match replayer.replay(path, &stop) {
                Ok(None) => break,
                Ok(Some(run)) => {
                    (ran, faults) = (ran + 1, faults + usize::from(run.bug.is_some()));
                    if arguments.json.json { results.push(run.describe(&name)) } else { run.print(&name) }
                }
                Err(cause) => {
                    warning!("cannot replay {}: {}", safe(&name), safe(&cause.to_string()));
                    unreadable.push((path.clone(), cause));
                }
            }
        }
    }
    let mut has_warned = false;
    let hear = |index: usize, run: std::io::Result<Examined>| {
        let name = paths[index].to_string_lossy();
        let run = match run {
            Ok(run) => run,
            Err(cause) => {
                warning!("cannot read {}: {cause}", safe(&name));
                return unreadable.push((paths[index].clone(), cause));
            }
        };
        (ran, faults) = (ran + 1, faults + usize::from(run.fault().is_some()));
        if run.has_failed_leak_check && !std::mem::replace(&mut has_warned, true) {
            warning!("{NO_LEAK_CHECK}");
        }
        if !arguments.json.json {
            return show(&name, &run);
        }
        let (outcome, seconds, fault) =
            (run.outcome.to_string(), run.duration.as_secs_f64(), run.fault().cloned().map(described));
        results.push(json!({ "input": name, "outcome": outcome, "seconds": seconds, "finding": fault }));
    };
    if paths.is_empty() && !scheduled.is_empty() {
        // Nothing is left that needs a native build.
    } else if let Some(replayer) = Replayer::new(&arguments.target, &paths, arguments.time.deadline())? {
        replayer.replay(&paths, limits, &stop, hear)?;
    } else {
        Examiner::new(target, limits, arguments.jobs.count(), stop)?.replay(&paths, Depth::Full, hear)?;
    }

    let not_run = total - ran;
    if arguments.json.json {
        let listed = unreadable
            .iter()
            .map(|(path, cause)| json!({ "input": path.to_string_lossy(), "error": cause.to_string() }));
        let listed: Vec<_> = listed.collect();
        terminal::print_json(
            &json!({ "inputs": results, "faults": faults, "not_run": not_run, "unreadable": listed }),
        )?;
    } else if ran != 1 {
        say!("{faults} of {ran} inputs failed");
    }
    if faults > 0 {
        return Ok(Status::Finding);
    }
    let left = not_run - unreadable.len();
    ensure!(left == 0, "stopped with {left} inputs not yet run");
    ensure!(unreadable.is_empty(), "{} could not be read", counted(unreadable.len() as u64, "input"));
    Ok(Status::Clean)
}

/// The keys of a finding that one run decides.
pub fn described(Finding { id, kind, summary, stack, signal, output, evidence, .. }: Finding) -> Value {
    json!({
        "id": id, "kind": kind, "severity": evidence.severity, "summary": summary, "stack": stack, "signal": signal, "output": output,
    })
}

fn show(name: &str, run: &Examined) {
    let Some(fault) = run.fault() else { return say!("{}: {}", safe(name), run.outcome) };
    if !fault.output.is_empty() {
        note!("{}", safe_lines(fault.output.trim_end()));
    }
    let text = format!("{}: {}\n{}", fault.kind, unmaze_report::headline(fault), unmaze_report::stack(&fault.stack));
    say!("{}: {}", safe(name), safe_lines(text.trim_end()));
}
