//! The flags of `fuzz --plan`, and the hidden command that its workers run.

use crate::{Status, flags, live::Live, terminal::safe, units};
use anyhow::{Context, anyhow, ensure};
use std::{env, path::PathBuf, sync::OnceLock, time::Duration};
use unmaze_campaign::Config;
use unmaze_concolic::Switch;
use unmaze_planner::{Endpoint, News, Outside, Settings};
use unmaze_runner::Stop;

pub const KEY_VARIABLE: &str = "UNMAZE_PLANNER_KEY";
static KEY: OnceLock<String> = OnceLock::new();

/// Takes the key out of the environment, since a program that inherited it could print it into a finding. Call it
/// before any thread starts.
pub fn hide_key() {
    env::var(KEY_VARIABLE).into_iter().for_each(|key| _ = KEY.set(key));
    // SAFETY: no other thread runs yet.
    unsafe { env::remove_var(KEY_VARIABLE) };
}

const fn switch(name: &'static str, is_on_by_default: bool, summary: &'static str) -> Switch {
    Switch { name, summary, is_on_by_default }
}

const BUILT_IN: Switch = switch("plan-builtin", true, "Under --plan, let the built-in planner make plans");
const WITNESSES: Switch = switch("plan-witnesses", true, "Under --plan, let plans start from an input that comes near");
const ARGUMENTS: Switch =
    switch("plan-arguments", true, "Under --plan, let plans choose arguments; this confines a program");
const RANDOM: Switch = switch("plan-random", false, "Under --plan, have the built-in planner choose at random");
pub const SWITCHES: [Switch; 4] = [BUILT_IN, WITNESSES, ARGUMENTS, RANDOM];

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("planner").requires("plan")))]
pub struct Planning {
    /// Plan bounded runs at what is not reached; they may add arguments
    #[arg(long, conflicts_with_all = ["harnesses", "engine", "mpi"])]
    pub plan: bool,
    /// Let plans set these variables too
    #[arg(long, value_name = "NAME,..", value_delimiter = ',', requires = "plan", value_parser = variable)]
    plan_env: Vec<String>,
    /// Also take plans from this command, which reads JSON and writes JSON. No shell runs it
    #[arg(long, value_name = "COMMAND", group = "planner")]
    planner_command: Option<String>,
    /// Also take plans from this OpenAI-compatible endpoint, which is sent source code. Its key is $UNMAZE_PLANNER_KEY
    #[arg(long, value_name = "URL", group = "planner")]
    planner_url: Option<String>,
    /// The model to ask for
    #[arg(long, value_name = "NAME", requires = "planner_url")]
    planner_model: Option<String>,
    /// The most tokens that this run spends on the endpoint
    #[arg(long, value_name = "N", default_value_t = 200_000, requires = "planner_url")]
    planner_tokens: u64,
    /// The time that an outside planner has for one reply
    #[arg(long, value_name = "DURATION", value_parser = units::duration, default_value = "2m", requires = "planner")]
    planner_timeout: Duration,
}

fn variable(name: &str) -> Result<String, &'static str> {
    unmaze_case::may_vary(name.as_bytes()).then(|| name.into()).ok_or("that variable is never varied")
}

impl Planning {
    /// None without `--plan`.
    pub fn settings(&self, techniques: &flags::Techniques) -> anyhow::Result<Option<Settings>> {
        if !self.plan {
            return Ok(None);
        }
        let is_on = |switch: Switch| techniques.is_on(switch.name, switch.is_on_by_default);
        let outside = self.outside()?;
        ensure!(is_on(BUILT_IN) || outside.is_some(), "without `{}`, --plan needs an outside planner", BUILT_IN.name);
        Ok(Some(Settings {
            uses_built_in: is_on(BUILT_IN),
            is_random: is_on(RANDOM),
            offers_witnesses: is_on(WITNESSES),
            chooses_arguments: is_on(ARGUMENTS),
            variables: self.plan_env.clone(),
            outside,
            timeout: self.planner_timeout,
        }))
    }

    fn outside(&self) -> anyhow::Result<Option<Outside>> {
        if let Some(line) = &self.planner_command {
            let words = shlex::split(line).filter(|words| !words.is_empty());
            let words = words.context("--planner-command is empty, or has a quote that is not closed")?;
            let found = unmaze_runner::Target::new(words[0].as_ref(), &[]).context("cannot use --planner-command")?;
            let program = found.program().to_string_lossy().into_owned();
            return Ok(Some(Outside::Command([&[program], &words[1..]].concat())));
        }
        let Some(url) = &self.planner_url else { return Ok(None) };
        let endpoint = Endpoint::new(url, self.planner_model.clone(), KEY.get().cloned(), self.planner_tokens);
        let endpoint = endpoint.map_err(|fault| anyhow!("cannot use --planner-url: {fault}"))?;
        if endpoint.exposes_key() {
            warning!("--planner-url is not https, so the key and the source cross the network as they are");
        }
        Ok(Some(Outside::Endpoint(endpoint.into())))
    }
}

/// Runs a campaign, with a planner if there are settings for one.
pub fn fuzz(config: Config, settings: Option<Settings>, live: &mut Live) -> anyhow::Result<unmaze_store::Status> {
    let Some(settings) = settings else { return Ok(unmaze_campaign::run(config, &mut |event| live.show(event))?) };
    Ok(unmaze_planner::run(config, settings, &mut |news| match news {
        News::Campaign(event) => live.show(event),
        News::Outcome(row) => live.print(&safe(&format!("plan {:.8}: {}", row.id, unmaze_report::plan(&row)))),
        News::Rejection(row) => live.print(&safe(&unmaze_report::rejection(&row))),
    })?)
}

pub fn work(folder: PathBuf) -> anyhow::Result<Status> {
    let stop = Stop::default();
    crate::signals::stop_on_signals(&stop)?;
    unmaze_planner::work(&folder, &stop)?;
    Ok(Status::Clean)
}
