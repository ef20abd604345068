//! Runs a campaign with a planner beside it.

mod briefing;
pub(crate) mod child;
mod corpus;
mod disk;
mod engine;
mod lab;
mod offers;
mod rounds;
mod running;
mod worker;

pub use worker::{WORKER_COMMAND, work};

use crate::{
    Outside, PlannerError,
    admission::DEFAULT_MEMORY_MIB,
    frontier::Limits,
    ledger::{Ledger, MAX_STATE_BYTES},
    names::Digest,
    state::Binding,
};
use lab::{Lab, Subject};
use rounds::Rounds;
use std::{sync::mpsc, thread, time::Duration};
use unmaze_campaign::{Config, Event};
use unmaze_runner::RunnerError;
use unmaze_store::{PlanFolder, PlanRow, RejectionRow, Status};

const MAX_PLAN_SECONDS: u32 = 600;
/// `explore` takes no longer input.
const MAX_SYMBOLIC_BYTES: usize = 8 << 20;
/// A plan that may have arguments may also set these.
const USUAL_VARIABLES: [&str; 7] = ["COLUMNS", "LANG", "LC_ALL", "LINES", "NO_COLOR", "POSIXLY_CORRECT", "TZ"];

pub struct Settings {
    pub uses_built_in: bool,
    /// Whether the built-in planner leaves its choices to chance.
    pub is_random: bool,
    pub offers_witnesses: bool,
    pub chooses_arguments: bool,
    /// Further variables that a plan may set.
    pub variables: Vec<String>,
    pub outside: Option<Outside>,
    /// The time that an outside planner has for one reply.
    pub timeout: Duration,
}

/// What the planner has to tell while it runs.
pub enum News<'a> {
    Campaign(Event<'a>),
    Outcome(Box<PlanRow>),
    Rejection(RejectionRow),
}

/// As [`unmaze_campaign::run`]. A state that cannot be used is refused before anything is written.
pub fn run(mut config: Config, settings: Settings, tell: &mut dyn FnMut(News)) -> Result<Status, PlannerError> {
    let (lab, subject, limits) = match start_program(&config, &settings, tell) {
        Err(PlannerError::Runner(RunnerError::Stopped)) => {
            return Ok(unmaze_campaign::run(config, &mut |event| tell(News::Campaign(event)))?);
        }
        started => started?,
    };
    (config.confine, config.sideline.chooses_arguments) = (subject.is_confined, limits.arguments);
    let words = serde_json::to_vec(&subject.arguments).unwrap_or_default();
    let binding = Binding { program: Digest::of(lab.program.build_digest()?), arguments: Digest::of(words) };
    Ledger::open(PlanFolder::of(&config.out), binding, MAX_STATE_BYTES)?;

    let ((opened, is_open), (sender, news), hold) = (mpsc::channel(), mpsc::channel(), config.inbox.hold());
    let (status, rounds) = thread::scope(|scope| {
        let config = &config;
        let plan = move || -> Result<Option<Rounds>, PlannerError> {
            // The campaign makes the folder, and takes its lock first.
            let Ok(age) = is_open.recv() else { return Ok(None) };
            let ledger = Ledger::open(PlanFolder::of(&config.out).claim()?, binding, MAX_STATE_BYTES)?;
            let mut rounds = Rounds::new(config, settings, (lab, subject, limits), ledger, age, sender)?;
            rounds.run(hold).map(|()| Some(rounds))
        };
        let planner = thread::Builder::new().name("planner".into());
        let planner = planner.spawn_scoped(scope, move || plan().inspect_err(|_| config.stop.raise()));
        let planner = planner.map_err(PlannerError::Thread)?;
        let status = unmaze_campaign::run(config.clone(), &mut |event| {
            if let Event::Started(status) = event {
                _ = opened.send(status.telemetry.seconds);
            }
            news.try_iter().for_each(&mut *tell);
            tell(News::Campaign(event));
        });
        config.stop.raise();
        drop(opened);
        let rounds = planner.join().unwrap_or(Err(unmaze_campaign::CampaignError::Panic.into()));
        Ok::<_, PlannerError>((status, rounds))
    })?;
    let planning = rounds.and_then(|rounds| rounds.map(Rounds::finish).transpose());
    news.try_iter().for_each(tell);
    let status = status?;
    Ok(Status { planning: planning?, ..status })
}

/// Starts the program for replays. If plans may change its arguments or variables, it is confined from the start.
fn start_program(
    config: &Config,
    settings: &Settings,
    tell: &mut dyn FnMut(News),
) -> Result<(Lab, Subject, Limits), PlannerError> {
    let mut subject = Subject {
        program: config.program.clone().into(),
        arguments: config.arguments.clone(),
        is_confined: config.confine
            || config.varied.is_any()
            || unmaze_store::stored_files(&config.out).any(unmaze_case::side_file::changes_command),
        isolate: config.isolate,
        timeout: config.timeout,
        memory: config.memory,
        max_length: config.max_length,
    };
    let mut lab = Lab::start(&subject, config.stop.clone())?;
    let mut may_invoke = lab.can_take_arguments() && (settings.chooses_arguments || !settings.variables.is_empty());
    if may_invoke && !subject.is_confined {
        match Lab::start(&Subject { is_confined: true, ..subject.clone() }, config.stop.clone()) {
            Err(PlannerError::Runner(cause @ RunnerError::CannotConfine(_))) => {
                tell(News::Campaign(Event::Warning(&format!("plans will not choose arguments or variables: {cause}"))));
                may_invoke = false;
            }
            confined => {
                (lab, subject.is_confined) = (confined?, true);
                tell(News::Campaign(Event::Note(
                    "plans may add to the program's command, so it runs as under --confine",
                )));
            }
        }
    }
    let arguments = may_invoke && settings.chooses_arguments;
    let usual = USUAL_VARIABLES.iter().filter(|_| arguments).map(|&name| name.into());
    let limits = Limits {
        seconds: MAX_PLAN_SECONDS,
        memory_mib: DEFAULT_MEMORY_MIB.max((config.memory >> 20).try_into().unwrap_or(u32::MAX)),
        input_bytes: config.max_length.min(MAX_SYMBOLIC_BYTES) as u32,
        arguments,
        environment: usual.chain(settings.variables.iter().filter(|_| may_invoke).cloned()).collect(),
    };
    Ok((lab, subject, limits))
}
