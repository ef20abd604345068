//! `unmaze replay`: runs inputs again, each in a fresh process, and says how each ended.

use crate::{
    Status, flags,
    terminal::{self, safe, safe_lines},
};
use anyhow::{Context, ensure};
use serde_json::json;
use std::path::PathBuf;
use unmaze_campaign::{DEFAULT_TIMEOUT, fault::Describer, inputs};
use unmaze_program::{Program, Symbolizer};
use unmaze_runner::{Diagnosis, Limits, MAX_INPUT_BYTES, Runner, RunnerError, Stop};
use unmaze_store::Finding;

/// Run inputs or findings again. The exit status is 1 if one crashes, hangs or takes too much memory
#[derive(clap::Args)]
#[command(mut_arg("timeout", |timeout| timeout.help("The time limit of one execution [default: 10s]")))]
pub struct Arguments {
    /// Files, or folders of them
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    limits: flags::ExecutionLimits,
    #[command(flatten)]
    time: flags::Time,
    #[command(flatten)]
    json: flags::Json,
    #[command(flatten)]
    _idle: flags::Idle,
    #[command(flatten)]
    target: flags::TargetCommand,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let target = arguments.target.target()?;
    let (program, symbolizer) = (Program::open(target.program())?, Symbolizer::default());
    let mut files = inputs::Files::default();
    for path in &arguments.inputs {
        files.add(path).with_context(|| format!("cannot read {}", path.display()))?;
    }
    files.warnings.iter().for_each(|warning| warning!("{}", safe(warning)));

    // An input that a campaign has admitted must not become a hang on a slower machine.
    let timeout = arguments.limits.timeout.unwrap_or(10 * DEFAULT_TIMEOUT);
    let limits = Limits { timeout, memory: arguments.limits.memory, isolate: true };
    let stop = Stop::new(arguments.time.deadline());
    crate::signals::stop_on_signals(&stop)?;
    let mut runner = Runner::start(&target, stop)?;
    let (mut results, mut faults) = (Vec::new(), 0);
    for (path, _) in &files.found {
        let input = inputs::read(path, MAX_INPUT_BYTES).with_context(|| format!("cannot read {}", path.display()))?;
        let run = match runner.diagnose(&input, &limits) {
            Err(RunnerError::Stopped) => break,
            run => run?,
        };
        for module in target.modules() {
            program.add_module(&module.path, module.first_edge, module.edges)?;
        }
        let describer = Describer { program: &program, symbolizer: &symbolizer, coverage: None };
        let (name, fault) = (path.to_string_lossy(), describer.describe(&run.outcome, &run.hits, &run.stderr));
        faults += usize::from(fault.is_some());
        if !arguments.json.json {
            show(&name, &run, fault.as_ref());
        }
        let fault = fault.map(|Finding { id, kind, summary, stack, signal, output, .. }| {
            json!({ "id": id, "kind": kind, "summary": summary, "stack": stack, "signal": signal, "output": output })
        });
        let (outcome, seconds) = (run.outcome.to_string(), run.duration.as_secs_f64());
        results.push(json!({ "input": name, "outcome": outcome, "seconds": seconds, "finding": fault }));
    }

    let left = files.found.len() - results.len();
    if arguments.json.json {
        terminal::print_json(&json!({ "inputs": results, "faults": faults, "not_run": left }))?;
    } else if results.len() != 1 {
        say!("{faults} of {} inputs failed", results.len());
    }
    ensure!(left == 0 || faults > 0, "stopped with {left} inputs not yet run");
    Ok(if faults > 0 { Status::Finding } else { Status::Clean })
}

fn show(name: &str, run: &Diagnosis, fault: Option<&Finding>) {
    let Some(fault) = fault else { return say!("{}: {}", safe(name), run.outcome) };
    if !fault.output.is_empty() {
        note!("{}", safe_lines(fault.output.trim_end()));
    }
    let text = format!("{}: {}\n{}", fault.kind, unmaze_report::headline(fault), unmaze_report::stack(&fault.stack));
    say!("{}: {}", safe(name), safe_lines(text.trim_end()));
}
