//! `--mpi`: joins the other ranks, agrees with them on the program and on who uses what, and leaves with them.

use crate::{Status, snapshots, terminal};
use anyhow::{Context, anyhow};
use serde::{Deserialize, Serialize};
use std::{
    cell::Cell,
    hash::{BuildHasher, RandomState},
    os::unix::fs::MetadataExt,
    path::Path,
    time::Duration,
};
use unmaze_campaign::{CampaignError, Config, Event, Membership};
use unmaze_cluster::Rank;
use unmaze_mpi::{
    Link, Port,
    machine::{self, Affinity},
};
use unmaze_program::Program;
use unmaze_runner::Target;

/// How long rank 0 waits for the others to leave, before it ends them.
const PATIENCE: Duration = Duration::from_secs(3);
/// Of another rank's error, this much is shown.
const SHOWN_CHARACTERS: usize = 300;
/// The part of a cgroup's memory that is left to the targets.
const TARGETS_PART: f64 = 0.75;

/// What the user has left to unmaze.
pub struct Defaults {
    pub jobs: bool,
    pub memory: bool,
}

/// What a rank tells all others at the start. Names of what they may share are hashed, to bound its size.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Greeting {
    version: String,
    failure: Option<String>,
    host: String,
    program: String,
    varies: [bool; 2],
    cores: String,
    memory: String,
    out: String,
    /// At the second meeting, from rank 0: its mark in OUT.
    mark: String,
}

/// This process as one of the ranks.
pub struct Job {
    link: Link,
    /// The cores that Open MPI has bound it to by default.
    binding: Option<Affinity>,
    /// Whether all ranks know of a failure, so that they can still leave together.
    leaves_together: Cell<bool>,
}

/// Runs `command` as one rank. Only rank 0 shows a result, and the errors that all know of.
pub fn run(command: impl FnOnce(&Job, Port) -> anyhow::Result<Status>) -> anyhow::Result<Status> {
    let binding = Affinity::default_binding();
    binding.iter().for_each(|(_, launchers)| launchers.adopt());
    // SAFETY: no command has started a thread by now.
    let (link, port) = unsafe { Link::open() }?;
    let job = Job { link, binding: binding.map(|(own, _)| own), leaves_together: false.into() };
    let ended = command(&job, port);
    let (is_root, is_together) = (job.is_root(), job.leaves_together.get());
    let status = ended.unwrap_or_else(|error| {
        match error.downcast_ref::<Told>() {
            Some(_) => {}
            None if is_root => terminal::print_error(&error),
            None => terminal::print_error(&error.context(job.link.rank)),
        }
        Status::Failed
    });
    // Rank 0 may have a snapshot to write, so it alone decides when it has waited long enough.
    let patience = if is_together { is_root.then_some(PATIENCE) } else { Some(Duration::ZERO) };
    job.link.close(status as u8, patience);
    Ok(status)
}

/// A failure that rank 0 reports.
#[derive(Debug, thiserror::Error)]
#[error("rank 0 has refused to start")]
struct Told;

fn hashed(parts: &[&str]) -> String {
    blake3::hash(parts.join("\0").as_bytes()).to_hex()[..32].into()
}

/// The same for all that mean one folder on a host, whether or not it exists yet.
fn identity(out: &Path) -> String {
    let out = std::path::absolute(out).unwrap_or_default();
    let nearest = |known: &Path| {
        let (facts, rest) = (known.metadata().ok()?, out.strip_prefix(known).ok()?);
        Some(format!("{} {} {}", facts.dev(), facts.ino(), rest.display()))
    };
    out.ancestors().find_map(nearest).unwrap_or_default()
}

fn greeting_of(config: &Config) -> anyhow::Result<Greeting> {
    let (host, program) =
        (machine::host_name(), Program::open(Target::new(&config.program, &[])?.program())?.digest()?);
    Ok(Greeting {
        program: blake3::Hash::from(program).to_hex()[..32].into(),
        varies: [config.varied.arguments, config.varied.environment],
        cores: hashed(&[&host, &machine::cores().source]),
        memory: hashed(&[&host, &machine::memory().map(|memory| memory.source).unwrap_or_default()]),
        out: hashed(&[&host, &identity(&config.out)]),
        ..Greeting::default()
    })
}

/// Why the ranks that gave these greetings cannot work together, if they cannot.
fn objection(greetings: &[Greeting]) -> Option<String> {
    let (root, mut others) = (&greetings[0], (0..).map(Rank).zip(greetings));
    let who = |rank: Rank, it: &Greeting| format!("{rank} on {}", it.host);
    let unlike = |(rank, it): (Rank, &Greeting)| match () {
        () if it.version != root.version => Some(format!(
            "{} has unmaze {}, and rank 0 has {}; install one version",
            who(rank, it),
            it.version,
            root.version
        )),
        () if it.program != root.program => {
            Some(format!("{} has another program than rank 0; give all ranks copies of one build", who(rank, it)))
        }
        () => (it.varies != root.varies).then(|| format!("{} has another --vary than rank 0", who(rank, it))),
    };
    let failure = others.clone().find_map(|(rank, it)| Some(format!("{}: {}", who(rank, it), it.failure.as_ref()?)));
    failure.or_else(|| others.find_map(unlike))
}

impl Job {
    pub fn is_root(&self) -> bool {
        self.link.rank == Rank::ROOT
    }

    /// Waits for all ranks, and returns their greetings.
    fn meet(&self, own: Result<Greeting, &anyhow::Error>) -> anyhow::Result<Vec<Greeting>> {
        let failure = |error: &anyhow::Error| Some(format!("{error:#}").chars().take(SHOWN_CHARACTERS).collect());
        let own = own.unwrap_or_else(|error| Greeting { failure: failure(error), ..Greeting::default() });
        let version = format!("{} (protocol {})", env!("CARGO_PKG_VERSION"), unmaze_cluster::VERSION);
        let parts = self.link.gather(serde_json::to_vec(&Greeting { version, host: machine::host_name(), ..own })?)?;
        Ok(parts.iter().map(|part| serde_json::from_slice(part).unwrap_or_default()).collect())
    }

    /// Ends all ranks in the same way. Rank 0 says why.
    fn refuse(&self, reason: anyhow::Error) -> anyhow::Error {
        self.leaves_together.set(true);
        if self.is_root() { reason } else { Told.into() }
    }

    /// Runs this rank's part of a campaign. Rank 0 keeps the `snapshot`, and gets the status.
    pub fn fuzz(
        &self,
        port: Port,
        config: anyhow::Result<Config>,
        defaults: Defaults,
        snapshot: Option<&Path>,
        observe: &mut dyn FnMut(Event),
    ) -> anyhow::Result<Option<unmaze_store::Status>> {
        let prepared = config.and_then(|config| Ok((greeting_of(&config)?, config)));
        let (greetings, mut config) = match prepared {
            Ok((greeting, config)) => (self.meet(Ok(greeting))?, config),
            Err(error) => return self.meet(Err(&error)).and_then(|_| Err(self.refuse(error))),
        };
        if let Some(objection) = objection(&greetings) {
            return Err(self.refuse(anyhow!(objection)));
        }
        self.take_share(&mut config, &greetings, defaults);
        let (rank, ranks, transport) = (self.link.rank, self.link.ranks, Box::new(port));
        let membership =
            Membership { rank, ranks, host: machine::host_name(), transport, cpu_seconds: machine::cpu_seconds };
        if self.is_root() {
            let ended = snapshots::keep(snapshot, config, |config| self.lead(config, membership, observe));
            if let (Err(error), false) = (&ended, self.leaves_together.replace(true)) {
                self.meet(Err(error))?;
            }
            return ended.map(Some);
        }
        let is_taken = greetings[..rank.at()].iter().any(|other| other.out == greetings[rank.at()].out);
        self.follow(config, membership, is_taken).map(|()| None)
    }

    /// Divides what several ranks draw on.
    fn take_share(&self, config: &mut Config, greetings: &[Greeting], defaults: Defaults) {
        let (rank, ranks, own) = (self.link.rank, u64::from(self.link.ranks), &greetings[self.link.rank.at()]);
        let sharers = |is_same: &dyn Fn(&Greeting) -> bool| greetings.iter().filter(|it| is_same(it)).count() as u64;
        if defaults.jobs {
            config.jobs = (machine::cores().amount / sharers(&|it| it.cores == own.cores)).max(1) as usize;
        }
        self.binding.iter().filter(|bound| bound.count() == config.jobs).for_each(Affinity::adopt);
        if let Some(limit) = machine::memory().filter(|_| defaults.memory) {
            let targets = sharers(&|it| it.memory == own.memory) * config.jobs as u64;
            config.memory = config.memory.min((limit.amount as f64 * TARGETS_PART) as u64 / targets);
        }
        config.runs = config.runs.map(|runs| runs / ranks + u64::from(u64::from(rank.0) < runs % ranks));
        config.seed ^= u64::from(rank.0) << 32;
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
                self.leaves_together.set(true);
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
        let ended = unmaze_campaign::run_in(config, Some(membership), &mut |event| {
            if matches!(event, Event::Started(_)) {
                self.leaves_together.set(true);
            }
        });
        if matches!(ended, Err(CampaignError::RootLost | CampaignError::Link(_))) {
            self.leaves_together.set(false);
        }
        Ok(ended.map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_of_other_versions_are_refused_and_a_failure_comes_first() {
        let greeting = |version: &str| Greeting { version: version.into(), host: "node".into(), ..Greeting::default() };
        assert_eq!(objection(&[greeting("1"), greeting("1")]), None);
        let refusal = objection(&[greeting("1"), greeting("1"), greeting("2")]).unwrap();
        assert!(refusal.starts_with("rank 2 on node has unmaze 2, and rank 0 has 1"), "{refusal}");
        let failed = Greeting { failure: Some("no disk".into()), ..greeting("1") };
        assert_eq!(objection(&[greeting("1"), greeting("2"), failed]).unwrap(), "rank 2 on node: no disk");
    }
}
