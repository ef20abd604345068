//! Starts the program for the commands that trace one input.

use crate::flags;
use anyhow::{Context, bail, ensure};
use std::{
    ops::Range,
    path::{Path, PathBuf},
    time::Duration,
};
use unmaze_abi::trace::TraceFeatures;
use unmaze_campaign::{CampaignError, Technique};
use unmaze_case::Case;
use unmaze_concolic::Switches;
use unmaze_program::Program;
use unmaze_runner::{Limits, MAX_INPUT_BYTES, Runner, Stop, Trace, TraceOptions};

/// A trace may take this long unless `--timeout` says otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[group(skip)]
#[command(mut_arg("timeout", |timeout| timeout.help("The time limit of one execution [default: 30s]")))]
pub struct Arguments {
    /// The input whose path is followed
    #[arg(short = 'i', value_name = "INPUT")]
    input: PathBuf,
    /// Follow only these bytes: offsets, and ranges such as 16..32
    #[arg(long, value_name = "BYTES,..", value_delimiter = ',', value_parser = byte_range)]
    focus: Vec<Range<u32>>,
    #[command(flatten)]
    limits: flags::ExecutionLimits,
    #[command(flatten)]
    time: flags::Time,
    #[command(flatten)]
    techniques: flags::Techniques,
    #[command(flatten)]
    pub json: flags::Json,
    #[command(flatten)]
    target: flags::TargetCommand,
}

fn byte_range(text: &str) -> anyhow::Result<Range<u32>> {
    let offset = |text: &str| text.trim().parse::<u32>().context("give an offset such as 7, or a range such as 16..32");
    let range = match text.split_once("..") {
        Some((start, end)) => offset(start)?..offset(end)?,
        None => offset(text)?..offset(text)?.saturating_add(1),
    };
    ensure!(!range.is_empty(), "a range must end after it starts");
    Ok(range)
}

/// A running program, and the input to trace it on.
pub struct Subject {
    pub program: Program,
    pub runner: Runner,
    pub input: Vec<u8>,
    pub switches: Switches,
    pub limits: Limits,
    pub options: TraceOptions,
    pub stop: Stop,
}

impl Subject {
    pub fn start(arguments: &Arguments) -> anyhow::Result<Self> {
        let merging = Technique::Merging.name();
        arguments.techniques.check(&Switches::all().map(|switch| switch.name).chain([merging]).collect::<Vec<_>>())?;
        let switches = Switches::choose(|switch| arguments.techniques.is_on(switch.name, switch.is_on_by_default));
        let target = arguments.target.target()?;
        let (program, case) = (Program::open(target.program())?, read_input(&arguments.input)?);
        let stop = Stop::new(arguments.time.deadline());
        crate::signals::stop_on_signals(&stop)?;
        let options = TraceOptions {
            features: switches.trace_features
                | if arguments.techniques.is_on(merging, false) { TraceFeatures::MERGING } else { 0 },
            focus: arguments.focus.clone(),
            ..TraceOptions::default()
        };
        let limits = arguments.limits.of(&target, DEFAULT_TIMEOUT);
        target.confine_for([&arguments.input]);
        let mut runner = Runner::start(&target, stop.clone())?;
        runner.invoke(&case.invocation);
        Ok(Self { program, runner, input: case.bytes, switches, limits, options, stop })
    }

    /// Traces the input. The run gets only a part of the time that is left, so that a program that
    /// does not end still gives the start of its path.
    pub fn trace(&mut self) -> anyhow::Result<Trace> {
        let timeout = self.stop.time_left().map_or(self.limits.timeout, |left| self.limits.timeout.min(left / 2));
        let trace = self.runner.trace(&self.input, &self.options, &Limits { timeout, ..self.limits })?;
        let target = self.runner.target();
        for module in target.modules() {
            self.program.add_module(&module.path, module.first_edge, module.edges)?;
        }
        // Its own arguments or variables may end a run before it comes to its input.
        let is_invoked = self.runner.invocation().changes_command();
        if !trace.input_touched() && !trace.is_truncated() && !is_invoked {
            let unread =
                if target.takes_path() { CampaignError::InputFileUnread } else { CampaignError::StandardInputUnread };
            bail!(unread(target.program().into()));
        }
        Ok(trace)
    }
}

fn read_input(path: &Path) -> anyhow::Result<Case> {
    ensure!(
        !path.is_dir(),
        "{} is a folder, but one path has one input: give a file, or use `unmaze fuzz`",
        path.display()
    );
    Case::read(path, MAX_INPUT_BYTES).with_context(|| format!("cannot read {}", path.display()))
}
