//! `fuzz --mpi`: gives each rank its part of the budgets and a folder, and starts its campaign.

use super::{Greeting, Job, Share, Terms, Told};
use crate::snapshots;
use anyhow::Context;
use std::{
    hash::{BuildHasher, RandomState},
    path::Path,
};
use unmaze_campaign::{CampaignError, Config, Crowding, Event, Membership};
use unmaze_mpi::{Port, machine};
use unmaze_program::Program;
use unmaze_runner::Target;

/// The part of a cgroup's memory that is left to the targets.
const TARGETS_PART: f64 = 0.75;

/// What the user has left to unmaze.
pub struct Defaults {
    pub jobs: bool,
    pub memory: bool,
}

fn terms_of(config: &Config) -> anyhow::Result<Terms> {
    let program = Program::open(Target::new(&config.program, &[])?.program())?.digest()?;
    Ok(Terms { program, varies: [config.varied.arguments, config.varied.environment], out: config.out.clone() })
}

impl Job {
    /// Runs this rank's part of a campaign. Rank 0 keeps the `snapshot`, and gets the status.
    pub fn fuzz(
        &self,
        port: Port,
        config: anyhow::Result<Config>,
        defaults: Defaults,
        snapshot: Option<&Path>,
        observe: &mut dyn FnMut(Event),
    ) -> anyhow::Result<Option<unmaze_store::Status>> {
        let ((mut config, share), (rank, ranks)) = (self.agree(config, terms_of)?, self.place());
        // Taking its share may bind it to some of these.
        let cores = machine::cores().amount;
        self.take_share(&mut config, &share, defaults);
        let (host, transport) = (machine::host_name(), Box::new(port));
        let (cpu_seconds, crowding) =
            (machine::cpu_seconds, Crowding::new(share.ranks_on_cores * config.jobs as u64, cores));
        self.link.slow_down(crowding.slowness_of_talk());
        let membership = Membership { rank, ranks, host, transport, cpu_seconds, crowding, is_scratch: false };
        if !self.is_root() {
            return self.follow(config, membership, share.is_out_taken).map(|()| None);
        }
        let ended = snapshots::keep(snapshot, config, |config| self.lead(config, membership, observe));
        if let (Err(error), false) = (&ended, self.leaves_together.replace(true)) {
            self.meet(Err(error))?;
        }
        ended.map(Some)
    }

    fn take_share(&self, config: &mut Config, share: &Share, defaults: Defaults) {
        let (rank, ranks) = (u64::from(self.link.rank.0), u64::from(self.link.ranks));
        config.jobs = self.take_cores(share, (!defaults.jobs).then_some(config.jobs));
        if let Some(limit) = machine::memory().filter(|_| defaults.memory) {
            let targets = share.ranks_on_memory * config.jobs as u64;
            config.memory = config.memory.min((limit.amount as f64 * TARGETS_PART) as u64 / targets);
        }
        config.runs = config.runs.map(|runs| runs / ranks + u64::from(rank < runs % ranks));
        config.seed ^= rank << 32;
    }

    /// The others start once rank 0 has its folder.
    fn lead(
        &self,
        config: Config,
        membership: Membership,
        observe: &mut dyn FnMut(Event),
    ) -> anyhow::Result<unmaze_store::Status> {
        let (out, stop, mut met) = (config.out.clone(), config.stop.clone(), Ok(()));
        let ended = unmaze_campaign::run_in(config, Some(membership), &mut |event| {
            if matches!(event, Event::Started(_)) {
                let mark = format!("{:016x}", RandomState::new().hash_one(()));
                // Without it, a rank that shares the folder finds it locked.
                _ = unmaze_store::leave_mark(&out, &mark);
                met = self.meet(Ok(Greeting { mark, ..Greeting::default() })).map(drop).inspect_err(|_| stop.raise());
                self.leave_together();
            }
            observe(event)
        });
        met.and(Ok(ended?))
    }

    /// A rank keeps its copy of the campaign in OUT if that is its alone, and otherwise in a temporary folder.
    fn follow(&self, mut config: Config, membership: Membership, is_out_taken: bool) -> anyhow::Result<()> {
        let greetings = self.meet(Ok(Greeting::default()))?;
        if greetings[0].failure.is_some() {
            return Err(self.refuse(Told.into()));
        }
        let is_shared = is_out_taken || unmaze_store::has_mark(&config.out, &greetings[0].mark);
        let own = is_shared.then(|| tempfile::Builder::new().prefix("unmaze-rank-").tempdir()).transpose();
        let own = own.context("cannot make a temporary folder for this rank")?;
        if let Some(own) = &own {
            // Seeds may lie around the shared folder. What rank 0 has there comes from rank 0.
            let out = std::mem::replace(&mut config.out, own.path().into()).canonicalize().unwrap_or_default();
            config.seeds.retain(|seeds| !seeds.canonicalize().is_ok_and(|seeds| out.starts_with(seeds)));
        }
        config.seeds.retain(|seeds| seeds.exists());
        // Rank 0 alone knows which findings and targets are new.
        (config.stop_on_crash, config.stop_on_reach) = (false, false);
        let membership = Membership { is_scratch: own.is_some(), ..membership };
        let ended = unmaze_campaign::run_in(config, Some(membership), &mut |event| {
            if matches!(event, Event::Started(_)) {
                self.leave_together();
            }
        });
        if matches!(ended, Err(CampaignError::RootLost | CampaignError::Link(_))) {
            self.leaves_together.set(false);
            // Rank 0 may lack some of what is there.
            if let Some(kept) = own.map(tempfile::TempDir::keep) {
                let (rank, kept) = (self.link.rank.0, kept.display());
                warning!("the inputs and findings of rank {rank} are kept in {kept}; give that to -i when you resume");
            }
        }
        Ok(ended.map(drop)?)
    }
}
