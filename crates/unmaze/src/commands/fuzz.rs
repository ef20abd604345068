//! `unmaze fuzz`: runs a campaign, and prints its progress and findings.

use crate::{
    Status, flags,
    terminal::{self, safe, safe_lines},
    units,
};
use anyhow::{Context, ensure};
use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};
use unmaze_campaign::{Config, DEFAULT_MAX_LENGTH, DEFAULT_TIMEOUT, Event, MAX_LENGTH, Technique, Varied};
use unmaze_concolic::{Switch, Switches};
use unmaze_runner::Stop;

/// Off a terminal, the pause between lines of progress doubles up to this.
const LONGEST_PAUSE_SECONDS: f64 = 300.0;

/// Search for inputs that reach new code, and for bugs. Run it again on the same OUT to resume
#[derive(clap::Args)]
#[command(mut_arg("words", |words| words.required(false).required_unless_present("list")))]
#[command(mut_arg("timeout", |timeout| timeout.help("The time limit of one execution [default: 1s]")))]
#[command(override_usage = "unmaze fuzz [OPTIONS] [-i SEEDS] -o OUT -- PROG [ARGS]")]
pub struct Arguments {
    /// A file or a folder of inputs to start from; may be repeated
    #[arg(short = 'i', value_name = "SEEDS")]
    seeds: Vec<PathBuf>,
    /// The folder that keeps the campaign
    #[arg(short, value_name = "OUT", required_unless_present = "list")]
    out: Option<PathBuf>,
    /// A dictionary: FILE, FILE@LEVEL, or a folder with a token in each file; may be repeated
    #[arg(short = 'x', value_name = "DICT")]
    dictionaries: Vec<PathBuf>,
    #[command(flatten)]
    time: flags::Time,
    /// Stop after about this many executions. With --jobs 1, the same --seed repeats the run
    #[arg(long, value_name = "N")]
    runs: Option<u64>,
    /// Stop at the first new finding that is not a hang
    #[arg(long)]
    stop_on_crash: bool,
    #[command(flatten)]
    fail_on: flags::FailOn,
    #[command(flatten)]
    jobs: flags::Jobs,
    #[command(flatten)]
    seed: flags::Seed,
    #[command(flatten)]
    limits: flags::ExecutionLimits,
    /// The most bytes of an input [default: 1M]
    #[arg(long, value_name = "N", value_parser = units::size)]
    max_len: Option<u64>,
    /// Give each input of a harness a process of its own
    #[arg(long)]
    isolate: bool,
    /// Also vary the program's arguments, its environment, or both. This implies --confine
    #[arg(long, value_name = "WHAT,..", value_delimiter = ',', value_parser = ["args", "env"])]
    vary: Vec<String>,
    #[command(flatten)]
    techniques: flags::Techniques,
    /// Also write queries to this folder, as SMT-LIB: up to 10,000 files or 256 MiB
    #[arg(long, value_name = "DIR")]
    dump_queries: Option<PathBuf>,
    /// List the techniques, with their defaults
    #[arg(long = "techniques")]
    list: bool,
    #[command(flatten)]
    json: flags::Json,
    #[command(flatten)]
    target: flags::TargetCommand,
}

pub fn run(arguments: Arguments) -> anyhow::Result<Status> {
    if arguments.list {
        list_techniques(arguments.json.json)?;
        return Ok(Status::Clean);
    }
    let config = configure(&arguments)?;
    crate::signals::stop_on_signals(&config.stop)?;
    let mut display = Display { is_terminal: io::stderr().is_terminal(), ..Display::default() };
    let ended = unmaze_campaign::run(config, &mut |event| display.show(event));
    display.clear();
    super::status::print(&ended?, arguments.json.json, &arguments.fail_on)
}

fn configure(arguments: &Arguments) -> anyhow::Result<Config> {
    let switches = &arguments.techniques;
    switches.check(&all_techniques().iter().map(|(it, _)| it.name).collect::<Vec<_>>())?;
    let max_length = arguments.max_len.map_or(DEFAULT_MAX_LENGTH, |length| length as usize);
    ensure!(max_length <= MAX_LENGTH, "--max-len can be at most {MAX_LENGTH}");
    let varies = |what: &str| arguments.vary.iter().any(|given| given == what);
    Ok(Config {
        program: arguments.target.program().into(),
        arguments: arguments.target.arguments().into(),
        out: arguments.out.clone().context("-o OUT is missing")?,
        seeds: arguments.seeds.clone(),
        dictionaries: arguments.dictionaries.clone(),
        jobs: arguments.jobs.count(),
        seed: arguments.seed.value(),
        techniques: Technique::switchable().filter(|it| switches.is_on(it.name(), it.is_on_by_default())).collect(),
        switches: Switches::choose(|it| switches.is_on(it.name, it.is_on_by_default)),
        dump_queries: arguments.dump_queries.clone(),
        stop: Stop::new(arguments.time.deadline()),
        runs: arguments.runs,
        stop_on_crash: arguments.stop_on_crash,
        timeout: arguments.limits.timeout.unwrap_or(DEFAULT_TIMEOUT),
        memory: arguments.limits.memory,
        max_length,
        isolate: arguments.isolate,
        confine: arguments.target.confine,
        varied: Varied { arguments: varies("args"), environment: varies("env") },
    })
}

/// A row of `--techniques`, and the technique that it is part of.
type Listed = (Switch, Option<Technique>);

/// Each whole technique is followed by its parts.
fn all_techniques() -> Vec<Listed> {
    let listed = |it: Technique| {
        (Switch { name: it.name(), summary: it.summary(), is_on_by_default: it.is_on_by_default() }, it.part_of())
    };
    let with_parts = |whole: Technique| {
        let parts = Technique::switchable().filter(move |part| part.part_of() == Some(whole));
        let switches =
            Switches::all().filter(move |_| whole == Technique::Concolic).map(move |switch| (switch, Some(whole)));
        [whole].into_iter().chain(parts).map(listed).chain(switches)
    };
    Technique::switchable().filter(|technique| technique.part_of().is_none()).flat_map(with_parts).collect()
}

fn list_techniques(as_json: bool) -> anyhow::Result<()> {
    if as_json {
        let describe = |(it, whole): Listed| {
            let part_of = whole.map(Technique::name);
            (
                it.name.into(),
                serde_json::json!({ "default": it.is_on_by_default, "part_of": part_of, "summary": it.summary }),
            )
        };
        return terminal::print_json(&all_techniques().into_iter().map(describe).collect::<serde_json::Map<_, _>>());
    }
    for (it, whole) in all_techniques() {
        let (indent, default) =
            (if whole.is_some() { "  " } else { "" }, if it.is_on_by_default { "on" } else { "off" });
        let (first, rest) = it.summary.split_at(1);
        say!("{:<16}{default:<5}{}{rest}", format!("{indent}{}", it.name), first.to_lowercase());
    }
    Ok(())
}

/// Shows a campaign's events on standard error. On a terminal, progress is one line that is drawn again.
#[derive(Default)]
struct Display {
    is_terminal: bool,
    has_open_line: bool,
    /// The campaign's age at this start.
    first_seconds: f64,
    /// Its age and executions when progress was last shown.
    last: (f64, u64),
}

impl Display {
    fn show(&mut self, event: Event) {
        if !matches!(event, Event::Progress(_)) {
            self.clear();
        }
        match event {
            Event::Started(status) => {
                let (session, figures) = (&status.session, &status.telemetry);
                (self.first_seconds, self.last) = (figures.seconds, (figures.seconds, figures.executions));
                let resumed =
                    if status.corpus > 0 { format!(", resuming with {} inputs", status.corpus) } else { "".into() };
                note!(
                    "fuzzing {} with --jobs {} --seed {}{resumed}",
                    safe(&session.command[0]),
                    session.jobs,
                    session.seed
                );
            }
            Event::Progress(status) => self.show_progress(status),
            Event::Finding(finding, session) => note!("{}", safe_lines(&unmaze_report::finding(finding, session))),
            Event::Warning(warning) => warning!("{}", safe(warning)),
        }
    }

    fn show_progress(&mut self, status: &unmaze_store::Status) {
        let (seconds, executions) = (status.telemetry.seconds, status.telemetry.executions);
        let pause = seconds - self.last.0;
        if self.is_terminal || pause >= (self.last.0 - self.first_seconds - 0.5).min(LONGEST_PAUSE_SECONDS) {
            let line =
                unmaze_report::progress(status, executions.saturating_sub(self.last.1) as f64 / pause.max(0.001));
            (self.last, self.has_open_line) = ((seconds, executions), self.is_terminal);
            if self.is_terminal {
                // Wrapping is off while it is written, so that a narrow window cuts the line and does not scroll.
                terminal::write_note(format_args!("\r\x1b[K\x1b[?7l{line}\x1b[?7h"));
            } else {
                note!("{line}");
            }
        }
    }

    fn clear(&mut self) {
        if std::mem::take(&mut self.has_open_line) {
            terminal::write_note(format_args!("\r\x1b[K"));
        }
    }
}
